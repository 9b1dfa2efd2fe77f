"""Advice on a category as a graph: the counterpart of `voting.Vote` and `rewards.by_vote`.

The axes are the batch, the solutions and the cases.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cbr.export.float32 import STEP, TINY
from cbr.export.tensors import Tensor, int64, maximum, minimum, op, where
from cbr.export.top_k import BARRED, TopK
from cbr.reuse.beliefs import PRIOR
from cbr.reuse.rewards import FAINT
from cbr.schema.schema import Schema

FEW_SOLUTIONS = 32
_LEGAL_LANE = range(1, 2)


class Experience(NamedTuple):
    """What is known of the cases beside their features. Each tensor has one row."""

    solution: Tensor
    """The solution's index, or a numeric solution itself. NaN for a case without one."""
    seen: Tensor
    """The case's count."""
    wins: Tensor
    """The sum of the rewards, each on the scale of 0 to 1."""
    outcomes: Tensor


def vote_weights(schema: Schema, scores: Tensor, voters: Tensor) -> tuple[Tensor, Tensor]:
    """Each voter's weight relative to the best voter's, and the best voter's score."""
    scores = where(voters, scores, 0)
    best = scores.max(2)
    sharpness = schema.reuse_settings.sharpness
    weights = (scores / maximum(best, TINY)) ** sharpness if sharpness else voters.floats()
    return weights, best


def counted(weights: Tensor, top: TopK, count: Tensor) -> Tensor:
    """The weights times the cases' counts, unless all of those are known to be 1."""
    single = count.value is not None and (count.value == 1).all()
    return weights if single else weights * top.of(count)


class Ballot:
    """The advice for each solution: its support, or if `rated`, its expected reward.

    `solutions` is how many there are, or None if the host may add some.
    """

    def __init__(
        self,
        schema: Schema,
        known: Experience,
        legal: Tensor,
        *,
        solutions: int | None,
        rated: bool,
        partly_rated: bool,
    ) -> None:
        self._schema = schema
        self._known = known
        self._legal = legal
        self._rated = rated
        self._partly_rated = partly_rated
        self._learning = solutions is None
        count = op("Shape", legal).take(1, 0) if solutions is None else int64(solutions)
        index = where(known.solution.is_nan(), count.floats(), known.solution)
        self._one_hot = op("Range", int64(0), count, int64(1)).floats().unsqueeze(1).equals(index)
        """For each solution and case, whether the case has that solution."""
        if solutions is not None and solutions <= FEW_SOLUTIONS:  # A product is the quicker.
            barred = (legal @ (self._one_hot.floats() * -BARRED)).unsqueeze(1) + BARRED
        else:
            padded = op("Pad", legal, int64([0, 0, 0, 1]))
            barred = (BARRED - padded * BARRED).take(index.integers(), 1)
        self.barred: Sequence[Tensor] = [barred]
        """The lanes for `TopK`: the legal cases, and if rated, each solution's rated cases."""
        if rated:
            self.barred = [barred, where(self._one_hot & (known.outcomes > 0), 0, BARRED)]

    def advice(self, top: TopK, k: int) -> Tensor:
        schema, known = self._schema, self._known
        voters = top.voters(_LEGAL_LANE, k)
        weights, nearest = vote_weights(schema, top.scores, voters)
        one_hot = top.of(self._one_hot.floats())
        votes = (counted(weights, top, known.seen) * one_hot).sum(2, keep=False)
        support = votes / maximum(votes.sum(1), TINY)
        best_scores = (where(voters, top.scores, 0) * one_hot).max(2, keep=False)
        tolerance = 8 * STEP * max(1, schema.reuse_settings.sharpness)
        voted = _break_ties(
            support, merit=support, tie_break=best_scores, tolerance=tolerance, margin=2 * STEP
        )
        if not self._rated:
            return voted

        units = schema.rewards
        legal = self._legal > 0
        means = where(legal, self._means(top, k, nearest), -1)
        expected = maximum(means, 0) * (units.best - units.worst) + units.worst
        tried = self._tried(top) * self._legal
        judged = _break_ties(
            expected,
            merit=means,
            tie_break=maximum(support, tried * 1e-12),
            tolerance=tolerance,
            margin=2 * STEP * max(abs(units.worst), abs(units.best)),
        )
        judged = where(legal & (tried.max(1) > 0), judged, units.worst)
        if self._partly_rated:
            judged = where(self._outcomes_are_near(top, k), judged, voted)
        if not self._learning:
            return judged
        any_outcome = where(known.solution.is_nan(), 0, known.outcomes).max(1) > 0
        return where(any_outcome, judged, voted)

    def _means(self, top: TopK, k: int, nearest: Tensor) -> Tensor:
        """Each solution's expected reward from 0 to 1, by its own nearest cases with outcomes."""
        schema = self._schema
        wins = top.of(self._known.wins)
        outcomes = top.of(self._known.outcomes)
        voters = top.voters(range(2, np.iinfo(np.int32).max), k)
        scores = where(voters, top.scores, 0)
        weights, best = vote_weights(schema, top.scores, voters)
        weights = weights * best ** min(schema.reuse_settings.sharpness, 1)
        means = ((weights * wins).sum(2) + PRIOR) / ((weights * outcomes).sum(2) + 2 * PRIOR)
        faint = (scores * outcomes).sum(2) < nearest * (FAINT - 8 * STEP)
        return where(faint, 0.5, means).squeeze(2)

    def _outcomes_are_near(self, top: TopK, k: int) -> Tensor:
        """For each query, what `NearbyOutcomes.are_near` gives in the engine."""
        scan, outcomes = top.scan, self._known.outcomes
        tried = (self._one_hot & (outcomes > 0)).floats().sum(1, keep=False)
        two_most_negated = (op("Pad", tried, int64([0, 2])) * -1).smallest(2)[0]
        worth = maximum(two_most_negated.slice(1, 2, 0) * -1, k)
        losses = scan.losses + self.barred[0]
        nearest = minimum((losses + where(outcomes > 0, 0, BARRED)).min(2), BARRED / 2)
        near = ((scan.tied_up_to(nearest) >= losses) & self._alike(top)).floats()
        rivals = where(outcomes > 0, 0, near).sum(2, keep=False)
        return rivals < maximum((near * outcomes).sum(2, keep=False), 1) * worth

    @staticmethod
    def _alike(top: TopK) -> Tensor:
        """Whether each of all the cases is like the query at all."""
        scan = top.scan
        scores = maximum(scan.worst - scan.losses, scan.empty)
        return (scores > 16 * STEP * scan.worst) & (scores >= top.lower_bound)

    def _tried(self, top: TopK) -> Tensor:
        """1 for a solution with any case like the query, which goes before one with none."""
        alike = self._alike(top).floats().squeeze(1)
        return minimum(alike @ self._one_hot.floats().transpose(1, 0), 1)


def _break_ties(
    shown: Tensor, *, merit: Tensor, tie_break: Tensor, tolerance: float, margin: float
) -> Tensor:
    """The figures, moved by a rounding error so that the first of the largest is the engine's pick.

    The engine picks the solution with most `merit`, and among those within `tolerance` of that, the
    one with most `tie_break`. The others are put at least `margin` below it.
    """
    tie_break = where(merit >= merit.max(1) - tolerance, tie_break, -1)
    largest = shown.max(1)
    picked = tie_break >= tie_break.max(1) * (1 - tolerance)
    return where(picked, largest, minimum(shown, largest - margin))
