"""Where advice expects a game to go: the likeliest result of each step, and the best option there.

The steps are found at once, for the values change with the next write. They are put into words
only when someone reads them.
"""

import functools
from collections.abc import Callable, Sequence

from cbr.core import records
from cbr.core.paths import value_at
from cbr.index.table import Table
from cbr.query.query import Query
from cbr.reuse.advice import Move
from cbr.reuse.bellman.coordinates import Coordinates
from cbr.reuse.bellman.planner import Planner
from cbr.reuse.bellman.value_iteration import Consequence, OptionValue
from cbr.storage import steps

_STEPS = 5


def _likeliest(consequences: Sequence[Consequence]) -> Consequence:
    """The weightiest precedent of the likeliest result."""
    chances: dict[object, float] = {}
    for each in consequences:
        chances[each.nearest] = chances.get(each.nearest, 0) + each.share
    return max(consequences, key=lambda x: (round(chances[x.nearest], 9), round(x.share, 9)))


def course(
    planner: Planner,
    query: Query,
    table: Table,
    value: OptionValue,
    consequences: Sequence[Consequence],
) -> Callable[[], list[Move]]:
    """After the first step, each goes on from the stored state that is nearest to its forecast."""
    found = [(_likeliest(consequences), value.cautious)]
    while len(found) < _STEPS and (state := found[-1][0].nearest):
        value = max(planner.values.of_options(state).values(), key=lambda x: round(x.cautious, 7))
        step = _likeliest(planner.values.consequences(state, value))
        if table.row(step.precedent.key) is None:  # An outdated state may cite a deleted case.
            break
        found.append((step, value.cautious))
    return functools.partial(_moves, planner.coordinates, query, found)


def _moves(
    coordinates: Coordinates, query: Query, found: Sequence[tuple[Consequence, float]]
) -> list[Move]:
    moves, state = [], query.given
    for step, value in found:
        case = records.decode(step.precedent.body)
        link, following = steps.link_in(case), None
        if link and step.point is not None:
            following = coordinates.state(step.point, [link.next, state, case])
        solution, (_, id) = value_at(case, query.schema.solution), step.precedent.key
        moves.append(Move(id, case, state, solution, step.reward, following, value))
        state = following or {}
    return moves
