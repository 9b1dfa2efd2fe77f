"""A case base's health: contradictions, duplicates, stale cases and each case's confidence.

Each case is one query, so memory grows with the cases and not with their pairs.
"""

import collections
import functools
import math
from collections.abc import Iterator

from cbr.core import budget
from cbr.core.backend import Partition, Point, Scope
from cbr.core.locks import Use
from cbr.core.progress import Progress
from cbr.engine import Engine
from cbr.index import case_outcomes
from cbr.index.table import Table
from cbr.retrieval.scoring import work
from cbr.revision import ageing, confirming
from cbr.revision.audit_report import Audit, Pair, Standing
from cbr.revision.examiner import Examiner
from cbr.storage import keys
from cbr.storage.store import within_budget

_Pairs = dict[tuple[int, int], float | None]
"""By two rows, their similarity; or None if they turned out not to be near-duplicates."""


def audit(
    engine: Engine,
    scope: Scope,
    threshold: float,
    *,
    max_age: float | None = None,
    now: object = None,
    record: bool = False,
    progress: Progress | None = None,
) -> Audit:
    report, total = Audit(), None
    if progress:
        with engine.store.lock():
            total = engine.store.count(scope)
    for table in _partitions(engine, scope):
        limit = budget.current()
        if limit:
            limit.need(table.size**2 * len(table.schema.features) // work.PLAIN_VALUES)
            limit.calls = limit.begun + table.size
        examiner = Examiner(engine, table, threshold)
        rewards, outcomes = case_outcomes.reward_totals(table)
        can_expire = ageing.can_expire(table)
        pairs: _Pairs = {}
        supports = []
        for row, age in enumerate(ageing.ages(table, now).tolist()):
            if limit:
                limit.begin()
            neighbours = examiner.neighbours(row)
            _note_pairs(pairs, examiner, row, neighbours.close)
            support = examiner.support(row, neighbours)
            supports.append(support)
            confidence = case_outcomes.confidence(
                support.agreeing, support.total, rewards.item(row), outcomes.item(row)
            )
            key = keys.to_mapping(table.schema, table.key(row))
            report.cases.append(Standing(key, confidence, None if math.isnan(age) else age))
            if progress:
                progress("auditing", len(report.cases), total)
            if max_age is not None and age > max_age and can_expire[row]:
                report.stale.append(report.cases[-1])
        _report_pairs(report, table, examiner, pairs)
        if record:
            confirming.record_votes(engine.store, table, supports)
    return report


def _partitions(engine: Engine, scope: Scope) -> Iterator[Table]:
    """A copy of each partition, so that the handle is free while it is examined."""
    grouped: dict[Partition, list[Point]] = collections.defaultdict(list)
    with engine.store.lock(Use.READ, (scope,)):
        for page in engine.store.pages(scope, kinds=("case", "outcome")):
            for point in within_budget(page):
                grouped[point.partition].append(point)
    for partition in sorted(grouped):
        table = Table.of(engine.parser.schema, sorted(grouped.pop(partition), key=lambda p: p.id))
        if table.size:
            yield table


def _note_pairs(pairs: _Pairs, examiner: Examiner, row: int, close: dict[int, float]) -> None:
    for other, alike in close.items():
        pair = min(row, other), max(row, other)
        if other != row and pair not in pairs:
            pairs[pair] = examiner.duplicate_similarity(row, other, alike)


def _report_pairs(report: Audit, table: Table, examiner: Examiner, pairs: _Pairs) -> None:
    schema, solution = table.schema, functools.cache(table.solution)
    for (a, b), similarity in sorted(pairs.items()):
        if similarity is None:
            continue
        pair = Pair(
            a=keys.to_mapping(schema, table.key(a)),
            b=keys.to_mapping(schema, table.key(b)),
            similarity=similarity,
            solutions=[solution(a), solution(b)],
        )
        if examiner.contradict(a, b):
            report.contradictions.append(pair)
        else:
            report.duplicates.append(pair)
