"""Each kind of `Formula` in operators. Features of one kind are worked out together.

The last two axes are the columns and the cases, of which a query has one. Any axes before those are
broadcast, so the same arithmetic compares a query with cases, and cases with each other.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

from cbr.core.arrays import Floats
from cbr.export import float32
from cbr.export.layout import Slot
from cbr.export.tensors import Tensor, constant, int64, maximum, minimum, op, packed, where
from cbr.similarity.formula import Kind
from cbr.similarity.vocabulary import Vocabulary

STACKED = ("ramp", "curve", "line", "cycle")
"""The kinds of which several features can share a block."""
TAILED = ("exponential", "gaussian", "sigmoid")
"""The curves that never quite reach 0."""
_FAR = 3e38
_LOG_2 = math.log(2)


class Loss(NamedTuple):
    """A similarity is `(cap - raw) / span`. A plain difference is left unscaled, and so exact."""

    raw: Tensor
    cap: Any = 1.0
    span: Any = 1.0


@attrs.frozen(kw_only=True)
class Block:
    """Features that are worked out together, with their columns of the query and the cases."""

    slots: Sequence[Slot]
    asked: Tensor
    """The query, with 0 for NaN."""
    blank: Tensor
    """Where the query is NaN."""
    given: Tensor
    """The cases, with their NaN."""
    rounding: Floats
    """For each feature, how far float32 moves a stored value."""

    def each(self, field: str) -> Floats:
        """A column with this field of each feature's formula."""
        return np.array([[getattr(slot.formula, field)] for slot in self.slots], np.float64)

    def stored(self, blank: float = 0.0) -> Tensor:
        return self.given.filled(blank)

    def is_never(self, numbers: Tensor) -> Tensor:
        return is_never(self.slots, numbers)


def is_never(slots: Sequence[Slot], numbers: Tensor) -> Tensor:
    """`numbers` has a row for each slot."""
    marks = [slot.formula.never or (math.nan,) for slot in slots]
    matched = numbers.equals([[each[0]] for each in marks])
    for at in range(1, max(map(len, marks))):
        matched |= numbers.equals([[each[min(at, len(each) - 1)]] for each in marks])
    return matched


def interpolated(lines: Sequence[tuple[Floats, Floats]], numbers: Tensor) -> Tensor:
    """`np.interp`, as the sum of how far a number has come along each stretch between knots.

    `lines` has the knots and the places for each row of `numbers`.
    """
    most = max(2, *(len(knots) for knots, _ in lines))
    knots, places = (
        np.array([np.pad(x, (0, most - len(x)), "edge") for x in part])
        for part in zip(*lines, strict=True)
    )
    lows, highs = knots[:, None, :-1], knots[:, None, 1:]
    slopes = np.diff(places)[:, None] / np.where(highs > lows, highs - lows, np.inf)
    # From the place nearest to 0, for a long stretch before it would swamp the sum.
    origin = np.abs(places).argmin(1)[:, None]
    starts = np.clip(np.take_along_axis(knots, origin, 1)[..., None], lows, highs)
    along = minimum(maximum(numbers.unsqueeze(-1), lows), highs) - starts
    return op("Add", op("Mul", along, slopes).sum(-1, False), np.take_along_axis(places, origin, 1))


def _places(block: Block, blank: float = 0.0) -> tuple[Tensor, Tensor]:
    """The places of the query and of the cases. Without points, a number is its own place."""
    formula = block.slots[0].formula
    given = block.given
    if formula.points is None:
        return block.asked, block.stored(blank)
    lines = [float32.single_points(slot.formula) for slot in block.slots]
    asked, stored = (interpolated(lines, x) for x in (block.asked, block.stored()))
    if formula.never:
        asked = where(block.is_never(block.asked), 1, asked)
        stored = where(block.is_never(given), 1, stored)
    if given.value is not None:
        rows = zip(block.slots, given.value, strict=True)
        stored = packed(np.array([float32.single_places(x.formula, row) for x, row in rows]))
    return asked, where(given.is_nan(), blank, stored)


def _ramp(block: Block) -> Loss:
    """A case without a value is put far away, and so needs no more work to score 0."""
    asked, stored = _places(block, _FAR)
    reach = block.each("below")
    return Loss(minimum(abs(stored - asked), reach), reach, reach)


def _line(block: Block) -> Loss:
    asked, stored = _places(block, _FAR)
    smooth = block.each("bend")
    apart = minimum(abs(stored - asked), 1)
    return Loss(apart * (apart * smooth + (1 - smooth)) if smooth.any() else apart)


def _cycle(block: Block) -> Loss:
    ahead = block.stored() - block.asked
    period = block.each("period")
    reach = block.each("below")
    return Loss(minimum(abs(ahead - op("Round", ahead / period) * period), reach), reach, reach)


def _per(reach: Floats) -> Floats:
    return 1 / np.maximum(reach, 1e-30)


def _faded(block: Block, reaches: Tensor) -> Loss:
    """The loss by the block's curve, at a distance of so many reaches."""
    curve = block.slots[0].formula.curve
    if curve == "linear":
        return Loss(minimum(reaches, 1))
    if curve == "step":
        roundings = zip(block.slots, block.rounding, strict=True)
        slack = [[float32.slack(slot, rounded)] for slot, rounded in roundings]
        return Loss((reaches > 1 + np.array(slack)).floats())
    if curve == "sigmoid":  # Runtimes approximate their Sigmoid, worst in its tail.
        power = minimum((reaches - 0.5) * block.each("bend"), 80)
        return Loss(op("Div", -1, op("Exp", power) + 1), 0.0)
    power = reaches * (-2 * _LOG_2) if curve == "exponential" else reaches * reaches * (-4 * _LOG_2)
    return Loss(-op("Exp", power), 0.0)


def _curve(block: Block) -> Loss:
    asked, stored = _places(block)
    ahead = stored - asked
    if block.slots[0].formula.never:
        horizon, margin = block.each("horizon"), block.each("margin")
        wait, waited = (maximum(horizon - x, 0) + margin for x in (asked, stored))
        never = block.is_never(block.given)
        ahead = where(block.is_never(asked), where(never, 0, -waited), where(never, wait, ahead))
    below, above = _per(block.each("below")), _per(block.each("above"))
    return _faded(block, maximum(ahead * above, ahead * -below))


def _distance(block: Block) -> Loss:
    return _faded(block, (block.stored() - block.asked).norm(-2) * _per(block.each("below")))


def _table(block: Block) -> Loss:
    """The last row and column stand for the labels that the table lacks."""
    (slot,) = block.slots
    asked, stored = block.asked, block.stored()
    labels = slot.formula.labels
    count = len(labels)
    table = np.ones((count + 1, count + 1))
    if count:
        kernel, codes = slot.feature.measure.kernel(Vocabulary(labels)), np.arange(float(count))
        table[:-1, :-1] -= [kernel.similarities(label, codes) for label in labels]
    row, column = (where((x < 0) | (x > count), count, x).integers() for x in (asked, stored))
    loss = constant(table.ravel()).take(row * int64(count + 1) + column, 0)
    if block.given.value is not None and not (block.given.value >= count).any():
        return Loss(loss)
    return Loss(loss - where(asked < count, -1, asked).equals(stored).floats())


def _tags(block: Block) -> Loss:
    (slot,) = block.slots
    asked, stored = block.asked, block.stored()
    named = np.arange(slot.encoding.width) > 0  # Two tags without a column may not be the same.
    shared = (asked.as_row() * named) @ stored
    asked_size, stored_size = asked.sum(-2), stored.sum(-2)
    either = asked_size + stored_size - shared
    divisor = minimum(asked_size, stored_size) if slot.formula.kind == "overlap" else either
    return Loss(where(either > 0, 1 - shared / maximum(divisor, 1), 0))


def _counts(block: Block) -> Loss:
    named = np.arange(block.slots[0].encoding.width)[:, None] > 0
    known = (~block.blank).floats().as_row()
    less = minimum(block.asked * named, block.stored()).sum(-2)
    more = known @ maximum(block.asked, block.stored(1))
    return Loss(where(more > 0, (more - less) / more, 0))


def _cells(block: Block) -> Loss:
    is_cell = np.arange(block.slots[0].encoding.width) > 0  # The first column is the shape.
    seen = (~block.blank).floats().as_row() * is_cell
    equal = block.asked.equals(block.stored(-2)).floats()
    missed = (seen.sum(-1) - seen @ equal) / maximum(seen.sum(-1), 1)
    return Loss(maximum(missed, 1 - equal.at(0, -2)))


LOSSES: dict[Kind, Callable[[Block], Loss]] = {
    "ramp": _ramp,
    "curve": _curve,
    "line": _line,
    "cycle": _cycle,
    "table": _table,
    "distance": _distance,
    "jaccard": _tags,
    "overlap": _tags,
    "counts": _counts,
    "cells": _cells,
}
