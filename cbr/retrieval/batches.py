"""The searches of many queries, made ahead of their other stages and shared among the cores."""

import collections
import os
from collections.abc import Iterator, Sequence

from cbr.core import compiled
from cbr.core.backend import Scope
from cbr.engine import Engine
from cbr.index.table import Table
from cbr.query.query import FeatureSet, Query, SearchedAhead
from cbr.retrieval.result import Result
from cbr.retrieval.retrieve import retrieve
from cbr.retrieval.scoring import compiled_search
from cbr.retrieval.trace import Trace

_AHEAD = 1024
_CELLS_A_THREAD = 10_000_000  # Below this, starting a thread costs more than it saves.
_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def retrieve_many(engine: Engine, queries: Sequence[Query]) -> list[Result]:
    return [retrieve(engine, query, Trace()) for query in searched(engine, queries, ties=False)]


def _search(engine: Engine, table: Table, queries: list[Query], ties: bool) -> None:
    """Set `ahead` on queries of one feature set, if there is enough work for several threads."""
    feature_set = queries[0].feature_set
    k = queries[0].ranking.k
    cells = len(queries) * table.size * len(feature_set.features)
    threads = min(_CORES, len(queries), cells // _CELLS_A_THREAD)
    if threads < 2:
        return
    prepared = compiled_search.of(table, feature_set)
    if not prepared:
        return
    asked = tuple(prepared.asked(query, engine.functions) for query in queries)
    first, *rest = (asked[at::threads] for at in range(threads))
    from concurrent.futures import ThreadPoolExecutor  # It would slow every program's start.

    with ThreadPoolExecutor(threads - 1) as pool:
        futures = [pool.submit(prepared.search.tops, part, k, ties) for part in rest]
        by_thread = [prepared.search.tops(first, k, ties), *(each.result() for each in futures)]
    version = table.version
    for at, answers in enumerate(by_thread):
        for query, answer in zip(queries[at::threads], answers, strict=True):
            query.ahead = SearchedAhead(prepared, version, k, ties, answer) if answer else None


def _search_plain_queries(engine: Engine, queries: Sequence[Query], ties: bool) -> None:
    groups: dict[tuple[Scope, FeatureSet], list[Query]] = collections.defaultdict(list)
    for query in queries:
        blended = query.text or query.vector is not None or query.ranking.rerank
        if not (blended or query.where or query.spans or query.ranking.diversity):
            groups[query.scope, query.feature_set].append(query)
    for (scope, _), group in groups.items():
        if engine.cache.holds(scope):
            view = engine.cache.view(scope)
            if isinstance(view, Table):
                _search(engine, view, group, ties)


def searched(engine: Engine, queries: Sequence[Query], *, ties: bool) -> Iterator[Query]:
    """Each query in turn; a plain one with its best k at hand. All have the same keywords."""
    for start in range(0, len(queries), _AHEAD):
        batch = queries[start : start + _AHEAD]
        if compiled.in_use:
            _search_plain_queries(engine, batch, ties)
        for query in batch:
            yield query
            query.ahead = None  # A result keeps its query, and must not keep the table.
