"""For the audit: each case's near-duplicates, and how far its neighbours agree with it."""

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cbr.core.arrays import Mask, Rows
from cbr.engine import Engine
from cbr.index.table import Table
from cbr.retrieval.scoring import top_k
from cbr.retrieval.scoring.scorer import Scorer
from cbr.retrieval.scoring.top_k import TopK
from cbr.reuse import solutions, voting
from cbr.revision import near_duplicates, text_duplicates

_SAME_NUMBER = 0.05  # Of the span of a numeric solution.
_MOST_SIDES = 32


class Support(NamedTuple):
    """The votes of a case's neighbours."""

    agreeing: float = 0.0
    total: float = 0.0


class Neighbours(NamedTuple):
    close: dict[int, float]
    """By row, the nearest duplicates in features: some that agree, and some that do not."""
    support: Support


class Examiner:
    def __init__(self, engine: Engine, table: Table, threshold: float) -> None:
        self._engine, self._table = engine, table
        self._least = threshold - near_duplicates.SLACK
        schema = table.schema
        self._k = schema.ranking_settings.k
        self._solutions, self._tolerance = table.role("solution"), 0.0
        if schema.solution and solutions.summarise([table]).is_numeric(schema):
            self._solutions = solutions.as_numbers(table)
            self._tolerance = _SAME_NUMBER * (
                np.fmax.reduce(self._solutions) - np.fmin.reduce(self._solutions)
            )
        self._separators = [table.column(reader)[0] for reader in schema.separators]
        self._whole = engine.parser.whole_feature_set
        self._sides = functools.lru_cache(_MOST_SIDES)(self._make_sides)
        self._seen: dict[object, Neighbours] = {}
        self._finder = None
        if schema.search.names:
            cases = map(table.case, range(table.size))
            self._finder = text_duplicates.Finder(schema.search, cases, threshold)

    def _differs(self, row: int, others: Rows) -> Mask:
        return np.asarray(np.abs(self._solutions[others] - self._solutions[row]) > self._tolerance)

    def _make_sides(self, solution: float) -> tuple[Mask, Mask]:
        """The cases that disagree with a solution, and the rest."""
        differing = np.abs(self._solutions - solution) > self._tolerance
        return differing, ~differing

    def neighbours(self, row: int) -> Neighbours:
        """Cases that are equal in problem and solution share one search."""
        table = self._table
        problem = table.values[: len(table.schema.features), row].tobytes()
        labels = np.array([each[row] for each in (self._solutions, *self._separators)]).tobytes()
        mark = problem, labels, self._finder and self._finder.marks[row]
        if mark not in self._seen:
            with np.errstate(all="ignore"):
                self._seen[mark] = self._search(row)
        return self._seen[mark]

    def _search(self, row: int) -> Neighbours:
        table, engine = self._table, self._engine
        case = table.case(row)
        query = engine.parser.stored_case(case, engine.parser.pair_ranking)
        scorer = Scorer(query, table, engine.functions)
        if self._separators:  # Cases that are kept apart neither repeat nor contradict each other.
            scorer.keep_to(near_duplicates.agreeing(table, case, table.schema.separators))

        def both_ways(top: TopK) -> TopK:
            return TopK(top.rows, near_duplicates.mutual(scorer, top, self._whole), None)

        tops, crowded = [], True
        if query.asked:
            nearest = scorer.top(self._k + 1, ties=True)
            tops.append(both_ways(nearest))
            crowded = nearest.scores.min() >= self._least  # More duplicates may lie beyond.
        if crowded and self._finder:
            # The features alone cannot single out the near-duplicates.
            for listed_rows in (self._finder.near(row), self._finder.copies(row)):
                rows = np.array(listed_rows, np.intp)
                rows = rows if scorer.allowed is None else rows[scorer.allowed[rows]]
                tops.append(both_ways(scorer.score(rows)))
        elif crowded and query.asked:
            differing, agreeing = self._sides(self._solutions.item(row))
            listed = differing[nearest.rows]
            if not listed.any():
                tops.append(
                    both_ways(scorer.top(1, differing, least=self._least - near_duplicates.SLACK))
                )
            if np.count_nonzero(~listed) < 2:
                tops.append(
                    both_ways(scorer.top(2, agreeing, least=self._least - near_duplicates.SLACK))
                )
        if not tops:
            return Neighbours({}, Support())
        close = dict(pair for top in tops for pair in self._closest(row, top))
        return Neighbours(close, self._votes(row, tops[0]))

    def _closest(self, row: int, top: TopK) -> Iterator[tuple[int, float]]:
        """The best rows that reach the threshold, from those that disagree and from the rest."""
        reaching = (top.scores >= self._least).nonzero()[0]
        rows, scores = top.rows[reaching], top.scores[reaching]
        if len(rows) <= self._k + 1:  # None has to be left out.
            yield from zip(rows.tolist(), scores.tolist(), strict=True)
            return
        differing = self._differs(row, rows)
        for side in (differing, ~differing):
            best = top_k.ordered(self._table, rows[side], scores[side], self._k + 1)
            yield from zip(rows[side][best].tolist(), scores[side][best].tolist(), strict=True)

    def _votes(self, row: int, top: TopK) -> Support:
        voting_cases = ((top.rows != row) & (top.scores > 0)).nonzero()[0]
        own = self._solutions.item(row)
        if not len(voting_cases) or math.isnan(own):
            return Support()
        voters, scores = top.rows[voting_cases], top.scores[voting_cases]
        weights = voting.vote_weights(self._table.schema, scores) * scores.max()
        weights *= self._table.counts[voters]
        apart = np.abs(self._solutions[voters] - own)  # NaN for a case without a solution.
        return Support(
            voting.total(weights[apart <= self._tolerance]), voting.total(weights[apart >= 0])
        )

    def duplicate_similarity(self, row: int, other: int, alike: float) -> float | None:
        table = self._table
        if self._finder:
            search, case, second = table.schema.search, table.case(row), table.case(other)
            alike = min(
                alike, text_duplicates.similarity(search, case, second, self._least, subjects=True)
            )
        if alike >= self._least and not self._whole.symmetric:
            alike = near_duplicates.CaseComparer(self._engine, table, table.case(row)).in_features(
                other, alike
            )
        unsolved = math.isnan(self._solutions.item(row)), math.isnan(self._solutions.item(other))
        return alike if alike >= self._least and unsolved[0] == unsolved[1] else None

    def contradict(self, row: int, other: int) -> bool:
        """Whether two near-duplicates differ in their solutions, or in what their texts say."""
        if abs(self._solutions.item(row) - self._solutions.item(other)) > self._tolerance:
            return True
        table, fuzzy = self._table, self._whole.fuzzy
        if not fuzzy and not table.schema.search.fields:
            return False
        both = (
            text_duplicates.texts(table.schema.search, fuzzy, table.case(x)) for x in (row, other)
        )
        return text_duplicates.conflict(*both)

    def support(self, row: int, neighbours: Neighbours) -> Support:
        """The records that were merged into a case vote for it too."""
        merged = self._table.counts[row] - 1 if self._table.schema.solution else 0
        agreeing, total = neighbours.support
        return Support(float(agreeing + merged), float(total + merged))
