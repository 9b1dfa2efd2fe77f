"""The options of a categorical solution, and what a method finds out about them."""

from typing import NamedTuple

import attrs

from cbr.export.cases import Experience
from cbr.export.tensors import Tensor, first_of, int64, op, places, where
from cbr.export.top_k import BARRED

FEW_SOLUTIONS = 32


class Options:
    """The solutions that the model knows come first. Those after them have no cases.

    Unless a name says otherwise, the axes are the batch and all the options.
    """

    def __init__(self, legal: Tensor, experience: Experience, known: int | None) -> None:
        """`known` is None where the host may add solutions, so that it knows all."""
        self.legal, self.experience, self._known = legal, experience, known
        self.count = legal.length(1) if known is None else int64([known])
        self.indexes = places(self.count)
        self.has_solution = self.indexes.unsqueeze(1).equals(experience.solution).floats()
        """For each known option and each case, 1 if the case has it."""
        self.seen = self.has_solution @ experience.recorded.seen
        """For each known option, how many experiences it has."""

    def known(self, tensor: Tensor) -> Tensor:
        """The known options' part of the last axis."""
        return tensor if self._known is None else tensor.slice(0, self._known, -1)

    def widened(self, tensor: Tensor, rank: int = 2) -> Tensor:
        """From the known options in the last axis to all, with 0 for the others."""
        return (
            tensor
            if self._known is None
            else tensor.widened(self.legal.length(1) - self.count, rank)
        )

    def barred_unless(self, allowed: Tensor) -> Tensor:
        """One lane, which has the cases of the allowed options."""
        if self._known is None or self._known <= FEW_SOLUTIONS:  # A product is then the quicker.
            return (self.known(allowed) @ (self.has_solution * -BARRED) + BARRED).unsqueeze(1)
        index = self.experience.solution.filled(self.count.floats()).integers()
        padded = op("Pad", self.known(allowed), int64([0, 0, 0, 1]))
        return (BARRED - padded * BARRED).take(index, 1).unsqueeze(1)

    def one_hot(self, rows: Tensor) -> Tensor:
        """For some cases, a last axis of the known options."""
        return self.experience.solution.take(rows, 0).unsqueeze(-1).equals(self.indexes).floats()

    @property
    def rated_lanes(self) -> Tensor:
        """A lane for each known option, which has its cases with outcomes."""
        rated = (self.experience.recorded.outcomes > 0).floats()
        return BARRED - self.has_solution * (rated * BARRED)


@attrs.frozen(kw_only=True)
class Scores:
    """The counterpart of `OptionScores`."""

    figures: Tensor
    """Each option's support, or its expected reward."""
    best: Tensor
    """1 for the best option. All are 0 if no option has cases like the query."""
    near: Tensor
    """1 for each option that has."""
    chances: Tensor
    wins: Tensor
    losses: Tensor
    """These two are the belief in each option."""
    by_reward: Tensor
    """1 for a query whose figures are rewards."""

    def unless(self, condition: Tensor, other: "Scores") -> "Scores":
        """For each query that meets the condition, the other's."""
        own = attrs.asdict(self, recurse=False)
        return Scores(**{x: where(condition, getattr(other, x), own[x]) for x in own})


class Pick(NamedTuple):
    """What is to be chosen, before any chance is taken."""

    figures: Tensor
    shares: Tensor
    """The probability with which each option is chosen. All are 0 for no advice."""
    confidences: Tensor
    """The confidence that each would be advised with."""


def leading(merit: Tensor, among: Tensor, tolerance: float | Tensor) -> Tensor:
    """1 for those of some options that are within the tolerance of the best of them."""
    merit = where(among > 0, merit, -1e30)
    return among * (merit >= merit.max(-1) - tolerance).floats()


def best_by(among: Tensor, tolerance: float, *merits: Tensor) -> Tensor:
    """1 for the best of some options. Each merit settles the ties of the one before it."""
    for merit in merits:
        among = leading(merit, among, tolerance)
    return first_of(among)
