"""Where a query's precedents would lead from it: `space`, `slopes` and `forecasts` as a graph.

Unless a name says otherwise, the axes are the batch, the options, the precedents and a state's own.
"""

import numpy as np

from cbr.export import losses
from cbr.export.cases import Cases
from cbr.export.game import FAR_AWAY, Game
from cbr.export.kriging import resolvent
from cbr.export.kriging.resolvent import Resolvent
from cbr.export.layout import Slot
from cbr.export.tensors import (
    Tensor,
    concat,
    constant,
    identity,
    minimum,
    op,
    places,
    ratio,
    where,
)
from cbr.reuse.bellman import forecasts, slopes

_ROUNDS = 5  # Enough to find the groups among six precedents. Among more, a few may differ.


def _coordinate(source: tuple[Slot, int] | None, query: Tensor, cases: Cases) -> Tensor:
    if source is None:
        return query.at(0, 1) * np.nan
    slot, at = source
    own = query.at(slot.at + at, 1)
    if slot.formula.never:
        return where(losses.is_never([slot], own), FAR_AWAY, own)
    if slot.encoding.width == 1 or slot.feature.type == "position":
        return own
    asked = query.take(slot.columns, 1).filled(-2).unsqueeze(2)
    is_same = asked.equals(cases.rows(slot.columns).filled(-2)).floats().min(1, keep=False)
    first = where(is_same.max(1) > 0, op("ArgMax", is_same, axis=1).floats(), -1)
    return where(own.is_nan(), own, first)


class Space:
    """The features that a query lacks make no difference. Distances are squared."""

    def __init__(self, game: Game, query: Tensor, cases: Cases) -> None:
        lengths, reaches, periods, labels = np.array(game.axes, np.float64).T
        given = concat([_coordinate(each, query, cases) for each in game.sources], 1)
        given = given.unsqueeze(1).unsqueeze(1)
        self.is_whole = given.is_nan().floats().max(3) < 1
        self._lengths = where(given.is_nan(), 0, lengths)
        self._scales = self._lengths / reaches
        self._periods, self._is_label = periods, constant(labels) > 0
        self.point = self._wrapped(given.filled(FAR_AWAY))

    def _turns(self, numbers: Tensor, start: float, axis: int = -1) -> Tensor:
        """The whole periods to take off, so that less than one is left from `start` on."""
        periods = self._periods.reshape(-1, *[1] * (-1 - axis))
        whole = (numbers / np.where(periods, periods, np.inf) - start).floor() * periods
        return where(abs(numbers) < FAR_AWAY / 2, whole, 0)

    def _wrapped(self, numbers: Tensor) -> Tensor:
        return numbers - self._turns(numbers, 0) if self._periods.any() else numbers

    def _shortest(self, differences: Tensor, axis: int = -1) -> Tensor:
        return (
            differences - self._turns(differences, -0.5, axis)
            if self._periods.any()
            else differences
        )

    def distances(self, points: Tensor, others: Tensor) -> Tensor:
        """From each point to each of the others, which are columns: a row for each point."""
        apart = abs(self._shortest(points.unsqueeze(4) - others, -2))
        gaps = minimum(apart * self._scales.unsqueeze(4), self._lengths.unsqueeze(4))
        return (gaps * gaps).sum(3, keep=False)

    def _is_name(self, *points: Tensor) -> Tensor:
        return self._is_label | (op("Max", *points) > FAR_AWAY / 2)

    def offsets(self, start: Tensor, end: Tensor) -> Tensor:
        return where(self._is_name(start, end), 0, self._shortest(end - start) * self._scales)

    def shifted(self, start: Tensor, offsets: Tensor) -> Tensor:
        stays = self._is_name(start) | self._scales.equals(0)
        return where(stays, start, self._wrapped(start + offsets / self._scales))

    def moved(self, starts: Tensor, ends: Tensor) -> Tensor:
        point = self.point
        is_taken = point.equals(starts) | self._is_name(point, starts, ends)
        moved = where(is_taken, ends, self._wrapped(point + (ends - starts)))
        return where(starts.equals(ends), point, moved)

    def differ_in_names(self, points: Tensor) -> Tensor:
        """For each two of an option's points."""
        names = where(self._is_name(points), points, 0)
        return abs(names.unsqueeze(3) - names.unsqueeze(2)).max(4, keep=False) > 0


def adapted(
    space: Space,
    width: int,
    starts: Tensor,
    ends: Tensor,
    gaps: Tensor,
    real: Tensor,
    goes_on: Tensor,
) -> Tensor:
    """Each precedent's step from the query, corrected by slopes that all the options share."""

    def overall(tensor: Tensor) -> Tensor:
        return tensor.sum(2).sum(1)

    usual_gap = ratio(overall(gaps * real), overall(real))
    weights = where(usual_gap > 0, ratio(goes_on, gaps + usual_gap), 0)
    causes = space.offsets(space.point, starts)
    centred, effects = (
        each - ratio((each * weights).sum(2), weights.sum(2))
        for each in (causes, space.offsets(starts, ends))
    )
    weighted = (centred * weights).swapped()
    products, towards = (weighted @ centred).sum(1), (weighted @ effects).sum(1)
    trace = (products * np.eye(width)).sum(3).sum(2)
    unit = where(trace > 1e-9, ratio(width / slopes.RIDGE, trace), 0)
    solver = Resolvent(
        products * unit, constant(np.eye(width)), resolvent.depth_for(width**1.5 / slopes.RIDGE)
    )
    found = solver.inverse(constant(1)) @ (towards * unit)
    return space.shifted(space.moved(starts, ends), -(causes @ found))


def gathered(space: Space, moved: Tensor, gaps: Tensor, may_join: Tensor) -> Tensor:
    """Precedents that lead to about the same place share their mean. The first of them leads."""
    apart = space.distances(moved, moved.swapped().unsqueeze(2))
    steps = space.distances(space.point, moved.swapped().unsqueeze(2))
    are_alike = (2 * apart <= forecasts.ALIKE * (steps + steps.swapped())) & ~space.differ_in_names(
        moved
    )
    numbers = places(moved.length(2))
    earlier = (
        (are_alike & (numbers < numbers.unsqueeze(1))).floats() * may_join * may_join.swapped()
    )
    leads = (earlier.sum(3) < 1).floats()
    for _ in range(_ROUNDS):
        leads = (earlier @ leads < 1).floats()
    # A row for each precedent, with a 1 for its leader.
    leaders = earlier * leads.swapped()
    leaders *= leaders.cumsum(3).equals(1).floats()
    leaders += identity(moved.length(2)) * (1 - leaders.sum(3))
    own, weights = leaders @ moved, ratio(may_join, gaps)
    together = leaders @ leaders.swapped()
    pulls = ratio(together @ (space.offsets(own, moved) * weights), together @ weights)
    return space.shifted(own, pulls)
