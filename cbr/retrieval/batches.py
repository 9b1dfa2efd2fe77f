"""The searches of many queries, made ahead of their other stages and shared among the cores."""

import collections
import concurrent.futures
import os
from collections.abc import Iterator, Sequence

from cbr.core import compiled
from cbr.core.backend import Scope
from cbr.engine import Engine
from cbr.index.table import Table
from cbr.query.query import FeatureSet, Query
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
    feature_set, k = queries[0].feature_set, queries[0].ranking.k
    parts = min(
        _CORES,
        len(queries),
        len(queries) * table.size * len(feature_set.features) // _CELLS_A_THREAD,
    )
    if parts < 2 or not (found := compiled_search.of(table, feature_set)):
        return
    asked = tuple(found.asked(query, engine.functions) for query in queries)
    own, *rest = (asked[at::parts] for at in range(parts))
    with concurrent.futures.ThreadPoolExecutor(parts - 1) as pool:
        helpers = [pool.submit(found.search.tops, some, k, ties) for some in rest]
        answers = [found.search.tops(own, k, ties), *(each.result() for each in helpers)]
    question = found, table.version, k, ties
    for at, some in enumerate(answers):
        for query, answer in zip(queries[at::parts], some, strict=True):
            query.ahead = answer and (question, answer)


def searched(engine: Engine, queries: Sequence[Query], *, ties: bool) -> Iterator[Query]:
    """Each query in turn; a plain one with its best k at hand. All have the same keywords."""
    for start in range(0, len(queries), _AHEAD):
        some, alike = (
            queries[start : start + _AHEAD],
            collections.defaultdict[tuple[Scope, FeatureSet], list[Query]](list),
        )
        for query in some if compiled.in_use else ():
            blended = query.text or query.vector is not None or query.ranking.rerank
            if not (blended or query.where or query.spans or query.ranking.diversity):
                alike[query.scope, query.feature_set].append(query)
        for (scope, _), group in alike.items():
            if engine.cache.holds(scope) and isinstance(view := engine.cache.view(scope), Table):
                _search(engine, view, group, ties)
        for query in some:
            yield query
            query.ahead = None  # A result keeps its query, and must not keep the table.
