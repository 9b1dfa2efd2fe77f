"""A case base's health: contradictions, duplicates, stale cases and each case's confidence.

Each case is one query, so memory grows with the cases and not with their pairs.
"""

import collections
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from cbr.core import budget
from cbr.core.arrays import Mask
from cbr.core.backend import Partition, Point, Scope, Selection
from cbr.core.locks import Use
from cbr.core.paths import value_at
from cbr.core.progress import Progress
from cbr.engine import Engine
from cbr.index import case_outcomes
from cbr.index.table import Table
from cbr.retrieval.scoring import top_k, work
from cbr.retrieval.scoring.scorer import TopK
from cbr.reuse import solutions, voting
from cbr.revision import ageing, confirming, near_duplicates, text_duplicates
from cbr.revision.audit_report import Audit, Pair, Standing
from cbr.similarity import abilities
from cbr.storage import keys
from cbr.storage.store import allowed

_SAME_NUMBER = 0.05  # Of the span of a numeric solution.


class _Neighbours(NamedTuple):
    close: dict[int, float]
    """By row, the nearest twins in features: some that agree, and some that do not."""
    agreeing: float
    votes: float


class _Examiner:
    def __init__(self, engine: Engine, table: Table, threshold: float) -> None:
        self._engine, self._table, self._threshold = engine, table, threshold
        self._least = threshold - 1e-12
        schema = table.schema
        self._k = schema.ranking_settings.k
        self._solutions, self._tolerance = table.role("solution"), 0.0
        if schema.solution and solutions.summarise([table]).is_numeric(schema):
            self._solutions = solutions.as_numbers(table)
            self._tolerance = _SAME_NUMBER * (
                np.fmax.reduce(self._solutions) - np.fmin.reduce(self._solutions)
            )
        self._separators = [table.column(reader)[0] for reader in schema.separators]
        self._symmetric = all(
            abilities.is_symmetric(each.measure) for each in schema.features.values()
        )
        self._seen: dict[object, _Neighbours] = {}
        self._finder = None
        if schema.search.names:
            cases = map(table.case, range(table.size))
            self._finder = text_duplicates.Finder(schema.search, cases, threshold)

    def differs(self, row: int, others: Any) -> Mask:
        return np.asarray(np.abs(self._solutions[others] - self._solutions[row]) > self._tolerance)

    def neighbours(self, row: int) -> _Neighbours:
        """Cases that are equal in problem and solution share one search."""
        table = self._table
        problem = table.values[: len(table.schema.features), row].tobytes()
        labels = np.array([each[row] for each in (self._solutions, *self._separators)]).tobytes()
        mark = problem, labels, self._finder and self._finder.marks[row]
        if mark not in self._seen:
            with np.errstate(all="ignore"):
                self._seen[mark] = self._search(row)
        return self._seen[mark]

    def _search(self, row: int) -> _Neighbours:
        table, engine = self._table, self._engine
        scorer = near_duplicates.CaseComparer(engine, table, case := table.case(row)).scorer
        query = scorer.query
        if self._separators:  # Cases that are kept apart neither repeat nor contradict each other.
            scorer.keep_to(near_duplicates.agreeing(table, case, table.schema.separators))

        def both_ways(top: TopK) -> TopK:
            return TopK(top.rows, near_duplicates.mutual(scorer, top), None)

        tops, crowded = [], True
        if query.asked:
            nearest = scorer.top(self._k + 1, ties=True)
            tops, crowded = [both_ways(nearest)], nearest.scores.min() >= self._least
        if crowded and self._finder:
            # The features alone cannot single out the twins.
            for listed_rows in (self._finder.near(row), self._finder.copies(row)):
                rows = np.array(listed_rows, np.intp)
                rows = rows if scorer.allowed is None else rows[scorer.allowed[rows]]
                tops.append(both_ways(scorer.score(rows)))
        elif crowded and query.asked:
            differing = self.differs(row, slice(None))
            if not (listed := differing[nearest.rows]).any():
                tops.append(both_ways(scorer.top(1, differing)))
            if np.count_nonzero(~listed) < 2:
                tops.append(both_ways(scorer.top(2, ~differing)))
        if not tops:
            return _Neighbours({}, 0.0, 0.0)
        close = dict(pair for top in tops for pair in self._closest(row, top))
        return _Neighbours(close, *self._votes(row, tops[0]))

    def _closest(self, row: int, top: TopK) -> Iterator[tuple[int, float]]:
        """The best rows that reach the threshold, from those that disagree and from the rest."""
        differing, reaching = self.differs(row, top.rows), top.scores >= self._least
        for side in (differing, ~differing):
            rows, scores, *_ = top.part(side & reaching)
            if len(rows):
                best = top_k.ordered(self._table, rows, scores, self._k + 1)
                yield from zip(rows[best].tolist(), scores[best].tolist(), strict=True)

    def _votes(self, row: int, top: TopK) -> tuple[float, float]:
        voters, scores, *_ = top.part((top.rows != row) & (top.scores > 0))
        if not len(voters) or not self._table.schema.solution:
            return 0.0, 0.0
        weights = voting.votes(self._table.schema, scores) * scores.max()
        weights *= self._table.counts[voters]
        weights[np.isnan(self._solutions[voters] + self._solutions[row])] = 0
        return voting.total(weights[~self.differs(row, voters)]), voting.total(weights)

    def duplicate_similarity(self, row: int, other: int, alike: float) -> float | None:
        table, case = self._table, self._table.case(row)
        if self._finder:
            search, twin = table.schema.search, table.case(other)
            alike = min(
                alike, text_duplicates.similarity(search, case, twin, self._least, subjects=True)
            )
        if alike >= self._least and not self._symmetric:
            alike = near_duplicates.CaseComparer(self._engine, table, case).in_features(
                other, alike
            )
        unsolved = np.isnan(self._solutions[[row, other]])
        return alike if alike >= self._least and unsolved[0] == unsolved[1] else None

    def votes(self, row: int, around: _Neighbours) -> tuple[float, float]:
        """Those that agree with a case, and all of them."""
        own = self._table.counts[row] - 1 if self._table.schema.solution else 0  # As its twins did.
        return float(around.agreeing + own), float(around.votes + own)


def partitions(engine: Engine, scope: Scope) -> Iterator[Table]:
    """A copy of each partition, so that the handle is free while it is examined."""
    grouped: dict[Partition, list[Point]] = collections.defaultdict(list)
    everything = Selection(("case", "outcome"), scope)
    with engine.store.lock(Use.READ, (scope,)):
        for page in () if () in scope else engine.store.backend.scroll(everything):
            for point in allowed(page):
                grouped[point.partition].append(point)
    for partition in sorted(grouped):
        table = Table.of(engine.parser.schema, sorted(grouped.pop(partition), key=lambda p: p.id))
        if table.size:
            yield table


def audit(
    engine: Engine,
    scope: Scope,
    threshold: float,
    max_age: float | None,
    now: object,
    *,
    record: bool = False,
    progress: Progress | None = None,
) -> Audit:
    report, total = Audit(), None
    if progress:
        with engine.store.lock():
            total = engine.store.count(scope)
    for table in partitions(engine, scope):
        if limit := budget.current():
            limit.need(table.size**2 * len(table.schema.features) // work.PLAIN_VALUES)
            limit.calls = limit.begun + table.size
        schema, examiner = table.schema, _Examiner(engine, table, threshold)
        pairs: dict[tuple[int, int], float | None] = {}
        (rewards, outcomes), votes = case_outcomes.reward_totals(table), list[tuple[float, float]]()
        can_expire = ageing.can_expire(table)
        for row, age in enumerate(ageing.ages(table, now).tolist()):
            if limit:
                limit.begin()
            near = examiner.neighbours(row)
            for other, alike in near.close.items():
                if other != row and (pair := (min(row, other), max(row, other))) not in pairs:
                    pairs[pair] = examiner.duplicate_similarity(row, other, alike)
            key = keys.to_mapping(schema, table.key(row))
            votes.append(around := examiner.votes(row, near))
            trust = case_outcomes.confidence(*around, rewards.item(row), outcomes.item(row))
            report.cases.append(Standing(key, trust, age if age == age else None))
            if progress:
                progress("auditing", len(report.cases), total)
            if max_age is not None and age > max_age and can_expire[row]:
                report.stale.append(report.cases[-1])
        for (a, b), similarity in sorted(pairs.items()):
            if similarity is not None:
                cases = table.case(a), table.case(b)
                shown = [value_at(case, schema.solution) for case in cases]
                first, second = (keys.to_mapping(schema, table.key(row)) for row in (a, b))
                clash = examiner.differs(a, b) or text_duplicates.conflict(schema, *cases)
                listed = report.contradictions if clash else report.duplicates
                listed.append(Pair(first, second, similarity, shown))
        if record:
            confirming.record_votes(engine.store, table, votes)
    return report
