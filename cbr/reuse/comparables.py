"""An estimate as an appraiser sets it out: a few like cases, each adjusted for how it differs."""

import collections
import math
from collections.abc import Sequence
from typing import Any

import attrs
import msgspec
import numpy as np

from cbr.core.arrays import Floats
from cbr.core.records import Record
from cbr.retrieval.result import Match

MOST = 10
OTHER = "other"
_ROUNDING = 1e-12


@attrs.frozen
class Comparable:
    """One row of an estimate's grid. The estimate is the weighted mean of the `adjusted` values.

    Attributes:
        id: The case's id.
        case: The stored record.
        value: Its solution.
        adjustments: By feature, what to add because the query differs from the case in it. What no
            feature accounts for is under "other".
        weight: Its share of the estimate, from 0 to 1.
    """

    id: str
    case: Record = attrs.field(repr=False)
    value: float
    adjustments: dict[str, float]
    weight: float

    @property
    def adjusted(self) -> float:
        """The value with all its adjustments: what this case alone suggests."""
        total = self.value + math.fsum(self.adjustments.values())
        return total if abs(total) > _ROUNDING * abs(self.value) else 0.0

    def to_dict(self) -> dict[str, Any]:
        """Give the same as plain values.

        Returns:
            The attributes, and `adjusted`.
        """
        return attrs.asdict(self, recurse=False) | {"adjusted": self.adjusted}


class Grid(msgspec.Struct, frozen=True, eq=False):
    """What the rows are made from, when someone reads them."""

    matches: Sequence[Match]
    values: Floats
    weights: Floats
    """They need not sum to 1, and those below 0 count as 0."""
    features: Sequence[str]
    adjustments: Floats
    """A row for each match, and a column for each feature."""

    def _rest(self, estimate: float, weights: Floats, moves: Floats) -> Floats:
        """What no feature accounts for: the same for all, unless it would take a price below 0."""
        adjusted = self.values + moves
        wanted = adjusted + (estimate - math.fsum((weights * adjusted).tolist()))
        if estimate >= 0 and self.values.min() >= 0 and wanted.min() < 0:
            wanted = np.maximum(wanted, 0)
            wanted *= estimate / (weights @ wanted or 1)
        rest: Floats = wanted - adjusted
        return rest

    def rows(self, estimate: float) -> list[Comparable]:
        """The heaviest first. Those without any weight are left out."""
        weights = np.maximum(self.weights, 0)
        weights = weights / weights.sum() if weights.any() else np.ones(len(weights)) / len(weights)
        adjustments = np.nan_to_num(self.adjustments, posinf=0, neginf=0)
        others = self._rest(estimate, weights, adjustments.sum(1))
        negligible = _ROUNDING * max(abs(estimate), np.abs(self.values).max())
        found = []
        for at in np.argsort(-weights.round(12), kind="stable")[: np.count_nonzero(weights)]:
            moves = dict(zip(self.features, adjustments[at].tolist(), strict=True))
            moves[OTHER] = moves.get(OTHER, 0.0) + others.item(at)
            moves = {name: move for name, move in moves.items() if abs(move) > negligible}
            match, value = self.matches[at], self.values.item(at)
            found.append(Comparable(match.id, match.case, value, moves, weights.item(at)))
        return found


def laid_out(rows: Sequence[Comparable], most_features: int = 6) -> list[dict[str, Any]]:
    """Set out comparables as a table.

    Args:
        rows: An advice's comparables.
        most_features: How many features get a column: those that move the values most. The rest
            are summed under "other".

    Returns:
        For each, its `case`, `value`, adjustments as "± feature", `adjusted` value and `weight`.
    """
    sizes: dict[str, float] = collections.defaultdict(float)
    for row in rows:
        for name, move in row.adjustments.items():
            sizes[name] += row.weight * abs(move)
    sizes.pop(OTHER, None)
    shown = sorted(sizes, key=lambda name: -sizes[name])[:most_features]
    table = []
    for row in rows:
        moves = {f"± {name}": row.adjustments.get(name) for name in shown}
        rest = [move for name, move in row.adjustments.items() if name not in shown]
        moves[f"± {OTHER}"] = math.fsum(rest) if rest else None
        last = {"adjusted": row.adjusted, "weight": row.weight}
        table.append({"case": row.id, "value": row.value} | moves | last)
    return table
