"""Each feature as a few terms: a 1 for the bin of its value, and for a number, its size."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cbr.export import float32, losses
from cbr.export.layout import Slot
from cbr.export.scoring import column
from cbr.export.tensors import Tensor, concat, minimum, where
from cbr.reuse.kriging import axes
from cbr.reuse.kriging.axes import Line

MISSING = -2
"""The bin of a missing value, and of "never"."""


class Term(NamedTuple):
    slot: Slot
    bin: int | None
    """A label's index, the bin of a number, or MISSING. None for a number's size."""


class Axes:
    """Reads the model's columns, which are the last axis but one, as terms."""

    def __init__(self, slots: Sequence[Slot], most_labels: int | None = None) -> None:
        """The labels from `most_labels` on share a bin."""
        self.slots, self._most_labels = slots, most_labels
        weighted = [slot for slot in slots if slot.weight]
        lines = {slot: axes.line_of(slot.feature) for slot in weighted}
        self.lines: dict[Slot, Line] = {slot: line for slot, line in lines.items() if line}
        self.labelled = [slot for slot in weighted if axes.has_labels(slot.feature)]
        self._straight = [slot for slot, line in self.lines.items() if not line.period]
        self._cyclic = [slot for slot, line in self.lines.items() if line.period]

    def owners(self, terms: Sequence[Term]) -> list[int]:
        """For each term, the place of its feature."""
        places = {slot: at for at, slot in enumerate(self.slots)}
        return [places[term.slot] for term in terms]

    def read(self, columns: Tensor, terms: Sequence[Term]) -> Tensor:
        """A row for each term. The sizes come last among the terms."""
        bins, sizes = [], None
        if self._straight:
            place, is_missing = self._places(columns)
            sizes = where(is_missing, 0, place.clip(-axes.BEYOND, 1 + axes.BEYOND) - 0.5)
            bins.append(where(is_missing, MISSING, self._bins(place)))
        if self._cyclic:
            turns = self._rows(columns, self._cyclic)
            turns /= column([self.lines[slot].period for slot in self._cyclic])
            bins.append(where(turns.is_nan(), MISSING, self._bins(turns - turns.floor())))
        if self.labelled:
            labels = self._rows(columns, self.labelled).filled(MISSING)
            bins.append(labels if self._most_labels is None else minimum(labels, self._most_labels))

        binned, found = [term for term in terms if term.bin is not None], []
        if binned:
            order = [*self._straight, *self._cyclic, *self.labelled]
            own = concat(bins, -2).take([order.index(term.slot) for term in binned], -2)
            found.append(own.equals(column([term.bin for term in binned])).floats())
        if sizes and len(binned) < len(terms):
            found.append(
                sizes.take([self._straight.index(x.slot) for x in terms[len(binned) :]], -2)
            )
        return concat(found, -2)

    @staticmethod
    def _rows(columns: Tensor, slots: Sequence[Slot]) -> Tensor:
        return columns.take([slot.at for slot in slots], -2)

    @staticmethod
    def _bins(places: Tensor) -> Tensor:
        # A number on the edge of a bin belongs to the upper one, however it is rounded.
        return (places * axes.BINS + 8 * float32.STEP).clip(0, axes.BINS - 1).floor()

    def _places(self, columns: Tensor) -> tuple[Tensor, Tensor]:
        numbers = self._rows(columns, self._straight)
        is_missing = numbers.is_nan()
        if any(slot.formula.never for slot in self._straight):
            is_missing |= losses.is_never(self._straight, numbers)
        lines = [self.lines[slot] for slot in self._straight]
        if any(slot.formula.points for slot in self._straight):
            points = [(float32.single(line.knots), line.places) for line in lines]
            return losses.interpolated(points, numbers), is_missing
        lows = column([np.interp(0, line.places, line.knots) for line in lines])
        rates = column([np.ptp(line.places) / np.ptp(line.knots) for line in lines])
        return (numbers - lows) * rates, is_missing
