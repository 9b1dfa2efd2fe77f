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
from cbr.schema.rules import Findings
from cbr.schema.schema import Schema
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
        options = planner.values.of_options(state)
        if state.limits is not None and state.own:
            legal, _ = state.rulings()[0]
            options = {label: each for label, each in options.items() if legal.allows(label)}
        if not options:
            break
        value = max(options.values(), key=lambda x: round(x.cautious, 7))
        step = _likeliest(planner.values.consequences(state, value))
        if table.row(step.precedent.key) is None:  # An outdated state may cite a deleted case.
            break
        found.append((step, value.cautious))
    return functools.partial(_moves, planner.coordinates, query, found)


def _is_allowed(schema: Schema, state: records.Record, label: str) -> bool:
    """A forecast may lie on the other side of a rule's border than the stored state nearest it."""
    return Findings.of(schema.rule_settings, state).legal().allows(label)


def _moves(
    coordinates: Coordinates, query: Query, found: Sequence[tuple[Consequence, float]]
) -> list[Move]:
    moves: list[Move] = []
    state = query.given
    for step, value in found:
        case = records.decode(step.precedent.body)
        if moves and not _is_allowed(query.schema, case | state, step.precedent.label):
            break
        link, following = steps.link_in(case), None
        if link and step.point is not None:
            following = coordinates.state(step.point, [link.next, state, case])
        solution, (_, id) = value_at(case, query.schema.solution), step.precedent.key
        moves.append(Move(id, case, state, solution, step.reward, following, value))
        state = following or {}
    return moves
