"""A case base's health: contradictions, duplicates, stale cases and each case's confidence.

Each case is one query, so memory grows with the cases and not with their pairs.
"""

import collections
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from cbr import values
from cbr.arrays import Floats, Mask
from cbr.protocols import Partition, Point, Scope, Selection
from cbr.retrieval import likeness, signals
from cbr.retrieval.pipeline import Engine
from cbr.retrieval.scorer import Scorer
from cbr.reuse import census, twins, voting
from cbr.schema.ranking import Ranking
from cbr.storage import keys
from cbr.storage.table import STAMP, Table

_SAME_AMOUNT = 0.05  # Of the span of a numeric solution.
_DAY_MICROSECONDS = 86_400e6


@attrs.frozen
class Pair:
    a: dict[str, str]
    b: dict[str, str]
    similarity: float
    solutions: list[Any]


@attrs.frozen
class Standing:
    key: dict[str, str]
    confidence: float
    """The share of its neighbours' votes and its own outcomes that speak for the case."""
    age: float | None
    """The days or ticks since it happened or last had an outcome."""


@attrs.frozen
class Audit:
    contradictions: list[Pair] = attrs.field(factory=list)
    duplicates: list[Pair] = attrs.field(factory=list)
    stale: list[Standing] = attrs.field(factory=list)
    cases: list[Standing] = attrs.field(factory=list, repr=False)

    def to_dict(self) -> dict[str, Any]:
        return attrs.asdict(self)


class _Examiner:
    def __init__(self, engine: Engine, table: Table, threshold: float) -> None:
        self._engine, self._table, self._threshold = engine, table, threshold
        schema = table.schema
        self._k = schema.ranking.get("k", Ranking().k)
        self._solutions, self._tolerance = table.role("solution"), 0.0
        if schema.solution and census.take([table]).is_numeric(schema):
            self._solutions = census.amounts(table)
            self._tolerance = _SAME_AMOUNT * (
                np.fmax.reduce(self._solutions) - np.fmin.reduce(self._solutions)
            )
        self._seen: dict[bytes, dict[int, float]] = {}
        self._same_text: dict[str, list[int]] = collections.defaultdict(list)
        self._texts = [self._text(row) for row in range(table.size)] if schema.search.names else []
        for row, text in enumerate(self._texts):
            self._same_text[text].append(row)

    def _text(self, row: int) -> str:
        case, search = self._table.case(row), self._table.schema.search
        return values.category(" ".join(search.text(case).split())) + str(
            case.get(search.vector or "")
        )

    def differs(self, row: int, others: Any) -> Mask:
        return np.asarray(np.abs(self._solutions[others] - self._solutions[row]) > self._tolerance)

    def neighbours(self, row: int) -> dict[int, float]:
        """The nearest cases, with the nearest twin that agrees and the nearest that does not."""
        table = self._table
        mark = (
            table.values[: len(table.schema.features), row].tobytes()
            + self._solutions[row].tobytes()
        )
        mark += self._texts[row].encode() if self._texts else b""
        if mark not in self._seen:
            self._seen[mark] = self._search(row)
        return {other: alike for other, alike in self._seen[mark].items() if other != row}

    def _search(self, row: int) -> dict[int, float]:
        table, engine = self._table, self._engine
        case = table.case(row)
        scorer = Scorer(likeness.as_query(engine.parser, case, Ranking()), table, engine.functions)
        tops = [scorer.top(self._k + 1)] if scorer.query.asked else []
        if tops and tops[0].scores[-1] >= self._threshold - 1e-12:
            differing = self.differs(row, slice(None))
            if not (listed := differing[tops[0].rows]).any():
                tops.append(scorer.top(1, differing))
            if np.count_nonzero(~listed) < 2:
                tops.append(scorer.top(2, ~differing))
        if self._texts and len(same := self._same_text[self._texts[row]]) > 1:
            with np.errstate(all="ignore"):
                tops.append(scorer.score(np.array(same[:64])))
        found: dict[int, float] = {}
        for top in tops:
            scores = (
                twins.mutual(scorer, top) if table.gaps or not scorer.query.asked else top.scores
            )
            found |= dict(zip(top.rows.tolist(), scores.tolist(), strict=True))
        return found

    def twinship(self, row: int, other: int, alike: float) -> float | None:
        table = self._table
        if alike >= self._threshold - 1e-12 and self._texts:
            cases = table.case(row), table.case(other)
            alike = min(alike, twins.of_texts(table.schema.search, *cases, self._threshold))
        return alike if alike >= self._threshold - 1e-12 else None

    def confidence(self, row: int, near: dict[int, float]) -> float:
        rewards, counts = self._table.derived(signals.tallies)
        voters = [
            other for other in sorted(near, key=lambda x: -near[x])[: self._k] if near[other] > 0
        ]
        agreeing = total = 0.0
        if voters and self._table.schema.solution:
            scores = np.array([near[other] for other in voters])
            weights = voting.votes(self._table.schema, scores) * scores[0]
            weights[np.isnan(self._solutions[voters] + self._solutions[row])] = 0
            agreeing, total = weights[~self.differs(row, voters)].sum(), weights.sum()
        return float((agreeing + rewards[row] + 0.5) / (total + counts[row] + 1))


def _ages(table: Table, now: object) -> Floats:
    """Without a time field, a case dates from when it was stored."""
    times = signals.confirmations(table)
    if not table.schema.time:
        times = np.fmax(times, table.facts[STAMP, : table.size] / _DAY_MICROSECONDS)
    if now is not None:
        signals.check_now(now, table)
    return np.maximum((np.fmax.reduce(times) if now is None else values.instant(now)) - times, 0)


def partitions(engine: Engine, scope: Scope) -> Iterator[Table]:
    """A copy of each partition, so that the handle is free while it is examined."""
    grouped: dict[Partition, list[Point]] = collections.defaultdict(list)
    with engine.store as store:
        for page in (
            () if () in scope else store.backend.scroll(Selection(("case", "outcome"), scope))
        ):
            for point in page:
                grouped[point.partition].append(point)
    for partition in sorted(grouped):
        table = Table.of(engine.parser.schema, sorted(grouped.pop(partition), key=lambda p: p.id))
        if table.size:
            yield table


def audit(
    engine: Engine, scope: Scope, threshold: float, max_age: float | None, now: object
) -> Audit:
    report = Audit()
    for table in partitions(engine, scope):
        schema, examiner = table.schema, _Examiner(engine, table, threshold)
        pairs: dict[tuple[int, int], float | None] = {}
        for row, age in enumerate(_ages(table, now).tolist()):
            near = examiner.neighbours(row)
            for other, alike in near.items():
                if (
                    alike >= threshold - 1e-12
                    and (pair := (min(row, other), max(row, other))) not in pairs
                ):
                    pairs[pair] = examiner.twinship(row, other, alike)
            key = keys.spelled(schema, table.key(row))
            report.cases.append(
                Standing(key, examiner.confidence(row, near), age if age == age else None)
            )
            if max_age is not None and age > max_age:
                report.stale.append(report.cases[-1])
        for (a, b), similarity in sorted(pairs.items()):
            if similarity is not None:
                solutions = [table.case(row).get(schema.solution or "") for row in (a, b)]
                first, second = (keys.spelled(schema, table.key(row)) for row in (a, b))
                listed = report.contradictions if examiner.differs(a, b) else report.duplicates
                listed.append(Pair(first, second, similarity, solutions))
    return report
