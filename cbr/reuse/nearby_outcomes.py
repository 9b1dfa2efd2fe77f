"""Whether outcomes lie near enough to a query to decide, where only some cases have any.

The nearest outcomes stand against the cases without one that are at least as near. Each outcome
outweighs `k` of those, so a stray one counts only where its case would vote.
"""

import heapq
from collections.abc import Iterable
from typing import Self

import numpy as np

from cbr.core.arrays import Floats
from cbr.index import case_outcomes
from cbr.query.query import Query
from cbr.retrieval.scoring.scorer import Scorer
from cbr.reuse import solutions
from cbr.reuse.solutions import SolutionSummary

_TIE = 1e-12


class NearbyOutcomes:
    def __init__(self, worth: int) -> None:
        self._worth = worth
        """How many cases without an outcome one outcome outweighs."""
        self._score = self._outcomes = 0.0
        """The best score of a case with outcomes, and how many the cases with that score have."""
        self._unrated: list[Floats] = []

    @classmethod
    def of(cls, query: Query, summary: SolutionSummary) -> Self | None:
        """None if so few cases lack an outcome that outcomes decide everywhere."""
        # Once two options have many rated cases to be compared by, no outcome is a stray one.
        worth = int(max([query.ranking.k, *heapq.nlargest(2, summary.tried.values())[1:]]))
        return cls(worth) if summary.unrated >= worth else None

    @property
    def _limit(self) -> int:
        return self._worth * max(1, int(self._outcomes))

    def see(self, scorer: Scorer, legal: Iterable[str] | None, *, more: bool) -> None:
        """Take in a table. If `more` may follow, its outcomes are not known to be the nearest."""
        table = scorer.table
        rated, allowed = table.by_solution().rated[: table.size], solutions.among(table, legal)
        allowed = np.ones(table.size, bool) if allowed is None else allowed
        nearest = scorer.top(1, allowed & rated, ties=True)
        if (score := float(nearest.scores.max(initial=0))) > self._score + _TIE:
            self._score, self._outcomes = score, 0.0
        if score >= self._score - _TIE:
            self._outcomes += float(case_outcomes.reward_totals(table, nearest.rows)[1].sum())
        count = table.size if more else min(self._limit, table.size)
        scores = scorer.top(count, allowed & ~rated).scores
        self._unrated.append(scores[scores >= self._score - _TIE])

    @property
    def are_near(self) -> bool:
        rivals = sum(np.count_nonzero(scores >= self._score - _TIE) for scores in self._unrated)
        return bool(rivals < self._limit)
