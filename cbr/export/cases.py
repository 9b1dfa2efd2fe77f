"""A model's cases as tensors: constants in the file, or for a model that learns, inputs."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import attrs

from cbr.export.layout import Slot
from cbr.export.tensors import Tensor


@attrs.frozen
class Cases:
    """The encoded features."""

    columns: Tensor
    """Its last two axes are the model's columns and the cases."""
    roundings: dict[Slot, float]
    lacking: Collection[Slot]
    """The features that some case may lack."""

    def rows(self, columns: Sequence[int]) -> Tensor:
        known = self.columns.value
        taken = self.columns.take(columns, -2)
        return taken if known is None else attrs.evolve(taken, value=known[list(columns)])

    @property
    def size(self) -> int | None:
        """None unless it is known in advance."""
        return None if self.columns.value is None else self.columns.value.shape[-1]

    def records(self, rows: Tensor) -> Tensor:
        """Some cases, with their columns as the last axis."""
        return self.columns.transpose(1, 0).take(rows, 0)

    def at(self, rows: Tensor, rank: int) -> "Cases":
        """Some cases. `rows` has so many axes, of which the last becomes that of the cases."""
        return attrs.evolve(self, columns=self.records(rows).swapped(rank + 1))


class Tallies(NamedTuple):
    """Each tensor has an entry for each case."""

    seen: Tensor
    """How many experiences the case stands for."""
    wins: Tensor
    """The sum of the rewards, each on the scale of 0 to 1."""
    outcomes: Tensor


class Experience(NamedTuple):
    """What is known of the cases beside their features."""

    solution: Tensor
    """The solution's index, or a numeric solution itself. NaN for a case without one."""
    recorded: Tallies
    faded: Tallies | None
    """What a half-life has left of them."""
    logs: Tallies | None
    """The logarithms of that."""
