"""Advice on a category as a graph: the twin of `reuse/voting.py` and of `rewards.judge`.

The axes are the batch, the solutions and the cases.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cbr.export.float32 import STEP, TINY
from cbr.export.tensors import Tensor, greater, lesser, op, where, whole
from cbr.export.top_k import BARRED, Leaders
from cbr.reuse.rewards import FAINT, PRIOR
from cbr.schema.schema import Schema

FEW_SOLUTIONS = 32
_LEGAL_LANE = range(1, 2)


class Experience(NamedTuple):
    """Each has one row."""

    solution: Tensor
    """Its index, or its amount. NaN without one."""
    seen: Tensor
    """The case's count."""
    wins: Tensor
    """The sum of the rewards, each on the scale of 0 to 1."""
    outcomes: Tensor


def says(schema: Schema, scores: Tensor, voters: Tensor) -> tuple[Tensor, Tensor]:
    """Each voter's say relative to the best one's, and the best one's score."""
    scores = where(voters, scores, 0)
    best, sharpness = scores.max(2), schema.reuse_settings.sharpness
    return (scores / greater(best, TINY)) ** sharpness if sharpness else voters.floats(), best


def counted(weights: Tensor, leaders: Leaders, count: Tensor) -> Tensor:
    single = count.value is not None and (count.value == 1).all()
    return weights if single else weights * leaders.of(count)


class Ballot:
    """`solutions` is how many there are, or None if the host may add some."""

    def __init__(
        self,
        schema: Schema,
        known: Experience,
        legal: Tensor,
        solutions: int | None,
        rated: bool,
        partly_rated: bool,
    ) -> None:
        self._schema, self._known, self._legal = schema, known, legal
        self._rated, self._learning = rated, solutions is None
        count = op("Shape", legal).take(1, 0) if solutions is None else whole(solutions)
        index = where(known.solution.is_nan(), count.floats(), known.solution)
        self._own = op("Range", whole(0), count, whole(1)).floats().widened(1).equals(index)
        if solutions is not None and solutions <= FEW_SOLUTIONS:  # A product is the quicker.
            barred = (legal @ (self._own.floats() * -BARRED)).widened(1) + BARRED
        else:
            padded = op("Pad", legal, whole([0, 0, 0, 1]))
            barred = (BARRED - padded * BARRED).take(index.integers(), 1)
        self.barred: Sequence[Tensor] = [barred]
        self._partly_rated = partly_rated
        if rated:
            self.barred = [barred, where(self._own & (known.outcomes > 0), 0, BARRED)]

    def advice(self, leaders: Leaders, k: int) -> Tensor:
        schema, known = self._schema, self._known
        voters = leaders.voters(_LEGAL_LANE, k)
        weights, nearest = says(schema, leaders.scores, voters)
        own = leaders.of(self._own.floats())
        votes = (counted(weights, leaders, known.seen) * own).sum(2, keep=False)
        support = votes / greater(votes.sum(1), TINY)
        bests = (where(voters, leaders.scores, 0) * own).max(2, keep=False)
        blur = 8 * STEP * max(1, schema.reuse_settings.sharpness)
        voted = _settled(support, support, bests, blur, 2 * STEP)
        if not self._rated:
            return voted
        units, legal = schema.rewards, self._legal > 0
        means = where(legal, self._means(leaders, k, nearest), -1)
        expected = greater(means, 0) * (units.best - units.worst) + units.worst
        gap = 2 * STEP * max(abs(units.worst), abs(units.best))
        tried = self._tried(leaders) * self._legal
        then = greater(support, tried * 1e-12)
        judged = _settled(expected, means, then, blur, gap)
        judged = where(legal & (tried.max(1) > 0), judged, units.worst)
        if self._partly_rated:
            judged = where(self._outcomes_are_near(leaders, k), judged, voted)
        if not self._learning:
            return judged
        return where(where(known.solution.is_nan(), 0, known.outcomes).max(1) > 0, judged, voted)

    def _means(self, leaders: Leaders, k: int, nearest: Tensor) -> Tensor:
        """Each solution's expected reward from 0 to 1, by its own nearest cases with outcomes."""
        schema, wins, outcomes = self._schema, *map(leaders.of, self._known[2:])
        voters = leaders.voters(range(2, np.iinfo(np.int32).max), k)
        scores, sharpness = where(voters, leaders.scores, 0), schema.reuse_settings.sharpness
        weights, best = says(schema, leaders.scores, voters)
        weights = weights * best ** min(sharpness, 1)
        means = ((weights * wins).sum(2) + PRIOR) / ((weights * outcomes).sum(2) + 2 * PRIOR)
        faint = (scores * outcomes).sum(2) < nearest * (FAINT - 8 * STEP)
        return where(faint, 0.5, means).narrowed(2)

    def _outcomes_are_near(self, leaders: Leaders, k: int) -> Tensor:
        """For each query, as `Nearness`."""
        scan, outcomes = leaders.scan, self._known.outcomes
        tried = (self._own & (outcomes > 0)).floats().sum(1, keep=False)
        two = (op("Pad", tried, whole([0, 2])) * -1).least(2)[0]
        worth = greater(two.slice(1, 2, 0) * -1, k)
        losses = scan.losses + self.barred[0]
        nearest = lesser((losses + where(outcomes > 0, 0, BARRED)).min(2), BARRED / 2)
        near = ((scan.tied_up_to(nearest) >= losses) & self._alike(leaders)).floats()
        rivals = where(outcomes > 0, 0, near).sum(2, keep=False)
        return rivals < greater((near * outcomes).sum(2, keep=False), 1) * worth

    @staticmethod
    def _alike(leaders: Leaders) -> Tensor:
        """Whether each of all the cases is like the query at all."""
        scan = leaders.scan
        scores = greater(scan.worst - scan.losses, scan.empty)
        return (scores > 16 * STEP * scan.worst) & (scores >= leaders.floor)

    def _tried(self, leaders: Leaders) -> Tensor:
        """1 for a solution with any case like the query, which goes before one with none."""
        alike = self._alike(leaders).floats().narrowed(1)
        return lesser(alike @ self._own.floats().turned(1, 0), 1)


def _settled(shown: Tensor, merit: Tensor, then: Tensor, blur: float, gap: float) -> Tensor:
    """The figures, moved by a rounding error so that the first of the largest is the engine's pick.

    That is the one with most `merit`, and among those that tie, with most of `then`.
    """
    then = where(merit >= merit.max(1) - blur, then, -1)
    top = shown.max(1)
    return where(then >= then.max(1) * (1 - blur), top, lesser(shown, top - gap))
