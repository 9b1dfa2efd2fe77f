"""Every case's score as a graph.

The engine ties scores that agree to 12 decimals, and orders them by id. Here the cases stand in
that order, and two scores tie if float32 cannot tell them apart. The search is by what a case
loses, not by what it scores: the nearest lose little, and small numbers have digits to spare.
"""

import collections
import math
from collections.abc import Hashable, Sequence
from operator import methodcaller
from typing import Any

import attrs
import numpy as np

from cbr.core.arrays import Floats
from cbr.export import float32
from cbr.export.layout import Slot
from cbr.export.losses import LOSSES, STACKED, TAILED, Block
from cbr.export.tensors import Tensor, concat, for_some, minimum, op, packed, where

TILE_CELLS = 1 << 16
_MOST_TILES = 64


@attrs.frozen
class Cases:
    """The encoded cases, as constants or from an input. Each case is a column of `given`."""

    given: Floats | Tensor
    roundings: dict[Slot, float]

    def rows(self, columns: Sequence[int]) -> Tensor:
        given = self.given
        return given.take(columns, 0) if isinstance(given, Tensor) else packed(given[columns])

    @property
    def size(self) -> int | None:
        return None if isinstance(self.given, Tensor) else self.given.shape[1]

    def may_lack(self, slot: Slot) -> bool:
        """Whether the feature may be missing from any case."""
        return isinstance(self.given, Tensor) or bool(np.isnan(self.given[slot.at]).any())


def _block_key(slot: Slot) -> Hashable:
    """Equal for features that can share a block."""
    formula = slot.formula
    if formula.kind not in STACKED:
        return slot
    return formula.kind, formula.curve, formula.points is None, not formula.never


def _column(values: Sequence[Any]) -> Floats:
    return np.array(values, np.float64)[:, None]


def _tile_by_tile(losses: Tensor, size: int, width: int) -> Tensor:
    """Each operator passes over its whole input, so that had better stay in the CPU's cache."""
    step = max(TILE_CELLS // width, size // _MOST_TILES + 1)
    parts = (methodcaller("slice", start, start + step, -1) for start in range(0, size, step))
    return concat([for_some(losses, part) for part in parts], 2)


class Scan:
    """Every case's loss against each query.

    `slots` are in the order of their blocks, as the features' axis of each tensor is.
    """

    losses: Tensor
    """For each query and case: `worst` less the score."""

    def __init__(self, slots: Sequence[Slot], query: Tensor, cases: Cases) -> None:
        groups: dict[Hashable, list[Slot]] = collections.defaultdict(list)
        for slot in slots:
            groups[_block_key(slot)].append(slot)
        self.slots = [slot for group in groups.values() for slot in group]
        self.cases = cases
        self._width = sum(slot.encoding.width for slot in slots)
        # In a curve's tail it is the scores that are small, so the search is by their negatives.
        self.worst = 0.0 if any(slot.formula.curve in TAILED for slot in slots) else 1.0
        query = query.unsqueeze(2)
        blank = query.is_nan()
        asked = where(blank, 0, query)
        firsts = [slot.at for slot in self.slots]
        self.asked = self._columns(asked, firsts)
        self.missing = cases.rows(firsts).is_nan()
        self._add_feature_losses([self._block(group, asked, blank) for group in groups.values()])
        self._add_weights(self._columns(blank, firsts))
        self.noise = self._noise(tailed=False)
        self.tiled = (cases.size or 0) * self._width > 2 * TILE_CELLS
        if self.tiled:
            self.losses = _tile_by_tile(self.losses, cases.size or 0, self._width)

    def _columns(self, query: Tensor, columns: list[int]) -> Tensor:
        return query if columns == list(range(self._width)) else query.take(columns, 1)

    def _block(self, slots: list[Slot], asked: Tensor, blank: Tensor) -> Block:
        columns = [column for slot in slots for column in slot.columns]
        return Block(
            slots=slots,
            asked=self._columns(asked, columns),
            blank=self._columns(blank, columns),
            given=self.cases.rows(columns),
            rounding=np.array([self.cases.roundings[slot] for slot in slots]),
        )

    def _add_feature_losses(self, blocks: list[Block]) -> None:
        """Set each feature's `raw` loss and span, and `counted` if any may be ignored."""
        raws, spans = [], []
        for block in blocks:
            raw, cap, span = LOSSES[block.slots[0].formula.kind](block)
            raws.append(raw + (self.worst * span - cap))
            spans += np.broadcast_to(span, (len(block.slots), 1)).ravel().tolist()
        self.raw = concat(raws, 1)
        self.spans = _column(spans)
        lacking = [slot for slot in self.slots if self.cases.may_lack(slot)]
        ignored = _column([x in lacking and x.feature.missing == "ignore" for x in self.slots])
        self.counted = 1 - self.missing.floats() * ignored if ignored.any() else None
        if any(x.feature.missing or x.formula.kind not in ("ramp", "line") for x in lacking):
            stand_ins = [x.feature.missing for x in self.slots]
            losses = _column([0 if x == "ignore" else self.worst - x for x in stand_ins])
            missing = self.missing.floats()
            self.raw = self.raw * (1 - missing) + missing * (losses * self.spans)

    def _add_weights(self, blank: Tensor) -> None:
        """Set the weights' `shares` among the features that the query has, and the `losses`."""
        given = _column([slot.weight for slot in self.slots])
        weights = where(blank, 0, given / given.max())
        total = weights.sum(1)
        self.empty = total.equals(0).floats()
        self.shares = weights / (total + self.empty)
        self.rates = self.shares / self.spans
        self.losses = self.rates.transpose(0, 2, 1) @ self.raw
        if self.counted:
            self.possible = self.shares.transpose(0, 2, 1) @ self.counted
            self.losses = where(self.possible > 0, self.losses / self.possible, self.worst)

    def _noise(self, *, tailed: bool) -> Tensor:
        """What rounding may add to a score, from the features with a tail or from the others."""
        noise = _column([float32.noise(x, self.cases.roundings[x]) for x in self.slots])
        noise *= _column([(x.formula.curve in TAILED) == tailed for x in self.slots])
        if self.counted:
            return where(self.shares > 0, noise, 0).max(1)
        return op("MatMul", noise.T, self.shares)

    def tied_up_to(self, losses: Tensor) -> Tensor:
        """The greatest loss that ties with each."""
        relative = (1.5 + math.sqrt(len(self.slots)) / 2) * float32.STEP
        if self.worst:
            return losses * (1 + relative) + self.noise
        fading = minimum(self._noise(tailed=True), abs(losses) * 1e-4)
        return losses + abs(losses) * relative + self.noise + fading + 5e-13
