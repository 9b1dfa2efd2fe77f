"""Every case's score as a graph.

The engine ties scores that agree to 12 decimals, and orders them by id. Here the cases stand in
that order, and two scores tie if float32 cannot tell them apart. The search is by what a case
loses, not by what it scores: the nearest lose little, and small numbers have digits to spare.
"""

import collections
import copy
import math
from collections.abc import Hashable, Sequence
from operator import methodcaller
from typing import Any, NamedTuple

import numpy as np

from cbr.core.arrays import Floats
from cbr.export import float32
from cbr.export.cases import Cases
from cbr.export.layout import Slot
from cbr.export.losses import LOSSES, STACKED, TAILED, Block
from cbr.export.tensors import Tensor, concat, for_some, marked, minimum, ratio, where

TILE_CELLS = 1 << 16
_MOST_TILES = 64


def _block_key(slot: Slot) -> Hashable:
    """Equal for features that can share a block."""
    formula = slot.formula
    if formula.kind not in STACKED:
        return slot
    return formula.kind, formula.curve, formula.points is None, not formula.never


def _blocks(slots: Sequence[Slot]) -> list[list[Slot]]:
    groups: dict[Hashable, list[Slot]] = collections.defaultdict(list)
    for slot in slots:
        groups[_block_key(slot)].append(slot)
    return list(groups.values())


def in_order(slots: Sequence[Slot]) -> list[Slot]:
    """In the order that the features' axis of every tensor has."""
    return [slot for block in _blocks(slots) for slot in block]


def column(values: Sequence[Any]) -> Floats:
    return np.array(values, np.float64).reshape(-1, 1)


def _tile_by_tile(losses: Tensor, size: int, width: int) -> Tensor:
    """Each operator passes over its whole input, so that had better stay in the CPU's cache."""
    step = max(TILE_CELLS // width, size // _MOST_TILES + 1)
    parts = (methodcaller("slice", start, start + step, -1) for start in range(0, size, step))
    return concat([for_some(losses, part) for part in parts], -1)


class Comparison:
    """Queries against cases, feature by feature. The last two axes are the features and the cases.

    A similarity is `worst - raw / spans`. It means nothing where either side lacks the feature.
    """

    def __init__(self, slots: Sequence[Slot], query: Tensor, cases: Cases) -> None:
        """`query` has the model's columns as its last axis."""
        self.slots, self.cases = in_order(slots), cases
        # In a curve's tail it is the scores that are small, so the search is by their negatives.
        self.worst = 0.0 if any(slot.formula.curve in TAILED for slot in slots) else 1.0
        query = query.unsqueeze(-1)
        blank = query.is_nan()
        asked = where(blank, 0, query)
        firsts = [slot.at for slot in self.slots]
        self.asked, self.blank = asked.take(firsts, -2), blank.take(firsts, -2)
        self.missing = cases.rows(firsts).is_nan()
        raws, spans = [], []
        for block in _blocks(slots):
            columns = [at for slot in block for at in slot.columns]
            raw, cap, span = LOSSES[block[0].formula.kind](
                Block(
                    slots=block,
                    asked=self.asked if columns == firsts else asked.take(columns, -2),
                    blank=blank.take(columns, -2),
                    given=cases.rows(columns),
                    rounding=np.array([cases.roundings[slot] for slot in block]),
                )
            )
            raws.append(raw + (self.worst * span - cap))
            spans += np.broadcast_to(span, (len(block), 1)).ravel().tolist()
        self.raw, self.spans = concat(raws, -2), column(spans)


class Scan(Comparison):
    """Each case's loss against each query, which is `worst` less its score.

    To an empty query every case is a perfect match.
    """

    losses: Tensor
    shares: Tensor
    """The weights, as shares among the features that the query has."""

    def __init__(self, slots: Sequence[Slot], query: Tensor, cases: Cases) -> None:
        super().__init__(slots, query, cases)
        lacking = [slot for slot in self.slots if slot in cases.lacking]
        ignored = column([x in lacking and x.feature.missing == "ignore" for x in self.slots])
        self.counted = 1 - self.missing.floats() * ignored if ignored.any() else None
        if any(x.feature.missing or x.formula.kind not in ("ramp", "line") for x in lacking):
            stand_ins = [x.feature.missing for x in self.slots]
            losses = column([0 if x == "ignore" else self.worst - x for x in stand_ins])
            missing = self.missing.floats()
            self.raw = self.raw * (1 - missing) + missing * (losses * self.spans)
        given = column([slot.weight for slot in self.slots])
        self._weigh(where(self.blank, 0, given / given.max()))

    def under(self, weights: Tensor) -> "Scan":
        """The same under other weights, which are 0 for the features that the query lacks."""
        other = copy.copy(self)
        other._weigh(marked(weights, "query"))
        return other

    def _weigh(self, weights: Tensor) -> None:
        total = weights.sum(-2)
        self.empty = total.equals(0).floats()
        self.shares = weights / (total + self.empty)
        self.rates = self.shares / self.spans
        self.losses = self.rates.as_row() @ self.raw
        if self.counted:
            self.possible = self.shares.as_row() @ self.counted
            unscored = self.worst - self.empty
            self.losses = where(self.possible > 0, self.losses / self.possible, unscored)
        elif not self.worst:
            self.losses -= self.empty
        self.noise = self._noise(tailed=False)
        size, width = self.cases.size or 0, sum(slot.encoding.width for slot in self.slots)
        if size * width > 2 * TILE_CELLS:
            self.losses = _tile_by_tile(self.losses, size, width)

    def _noise(self, *, tailed: bool) -> Tensor:
        """What rounding may add to a score, from the features with a tail or from the others."""
        noise = column([float32.noise(x, self.cases.roundings[x]) for x in self.slots])
        noise *= column([(x.formula.curve in TAILED) == tailed for x in self.slots])
        if self.counted:
            return where(self.shares > 0, noise, 0).max(-2)
        return noise.T @ self.shares

    @property
    def similarities(self) -> Tensor:
        return self.worst - self.raw / self.spans

    @property
    def contributions(self) -> Tensor:
        """What each feature adds to each score."""
        parts = (self.worst * self.spans - self.raw) * self.rates
        return ratio(parts * self.counted, self.possible) if self.counted else parts

    @property
    def alike_up_to(self) -> Tensor:
        """The greatest loss of a case that is like the query in any way."""
        return self.worst * (1 - 16 * float32.STEP) - float32.TINY - self.noise

    def tied_up_to(self, losses: Tensor) -> Tensor:
        """The greatest loss that ties with each."""
        relative = (1.5 + math.sqrt(len(self.slots)) / 2) * float32.STEP
        if self.worst:
            return losses * (1 + relative) + self.noise
        fading = minimum(self._noise(tailed=True), abs(losses) * 1e-4)
        return losses + abs(losses) * relative + self.noise + fading + 5e-13


class Question(NamedTuple):
    query: Tensor
    scan: Scan
    barred: Tensor
    """For the cases that are under the schema's least score."""
    asked: Tensor
    """1 for each feature that advice is to go by."""
