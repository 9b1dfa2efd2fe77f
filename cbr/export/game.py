"""What planning has found out about a game, as arrays for a model."""

from collections.abc import Sequence

import attrs
import numpy as np

from cbr.core.arrays import Floats, Rows
from cbr.export.layout import Slot
from cbr.index.table import Table
from cbr.reuse.bellman import equations
from cbr.reuse.bellman.equations import Constants
from cbr.reuse.bellman.planner import Planner
from cbr.reuse.bellman.space import MISSING, Axis
from cbr.reuse.bellman.states import Transition, rank
from cbr.reuse.bellman.value_iteration import Priors

FAR_AWAY = 1e18
"""The coordinate of a missing value, in a range that float32 has."""


@attrs.frozen(kw_only=True)
class Game:
    """States are in the order that settles ties, and steps by option, state and their own order."""

    axes: Sequence[Axis]
    sources: Sequence[tuple[Slot, int] | None]
    """For each axis, its feature and which of its coordinates it is. None if it was left out."""
    constants: Constants
    priors: Priors
    points: Floats
    """A row for each state."""
    values: Floats
    """For each state, the cautious value and the hopeful one."""
    firsts: Floats
    counts: Floats
    """For each option and state, where its steps start and how many they are."""
    ends: Floats
    """A row for each step."""
    steps: dict[str, Floats]
    """The steps' other figures, by name."""


def _sources(planner: Planner, slots: Sequence[Slot]) -> list[tuple[Slot, int] | None]:
    by_name = {slot.feature.name: slot for slot in slots}
    return [(by_name[x], at) if x in by_name else None for x, at in planner.coordinates.owners]


def _names(
    planner: Planner, table: Table, rows: Rows, sources: Sequence[tuple[Slot, int] | None]
) -> dict[int, dict[float, float]]:
    """For each axis of labels, the model's number for each of the planner's names.

    That is the label's index, or for a value of several columns, the first case that has it.
    """
    names: dict[int, dict[float, float]] = {}
    for at, (axis, source) in enumerate(zip(planner.coordinates.axes, sources, strict=True)):
        if not axis.is_label:
            continue
        names[at] = {MISSING: MISSING}
        if source:
            stored = source[0].stored
            for case in np.unique(np.nan_to_num(stored, nan=-2), axis=1, return_index=True)[1]:
                name = planner.coordinates.of(table.case(rows[case])).array[at]
                names[at].setdefault(name, stored[0, case] if len(stored) == 1 else case)
    return names


def _in_model(points: Sequence[Floats], names: dict[int, dict[float, float]]) -> Floats:
    """A label that no case has gets a number below -1."""
    found = np.array(points, np.float64)
    for at, known in names.items():
        found[:, at] = [known.setdefault(x, -2.0 - len(known)) for x in found[:, at].tolist()]
    return found.clip(-FAR_AWAY, FAR_AWAY)


def _figures(steps: Sequence[Transition], now: float) -> dict[str, Floats]:
    order = {step: at for at, step in enumerate(sorted(steps, key=lambda step: step.order))}
    strengths = np.array([equations.strength(step, now) for step in steps]).clip(1e-20)
    observed = np.array([step.observed for step in steps])
    return {
        "order": np.array([order[step] for step in steps], np.float64),
        "goes_on": np.array([step.end is not None for step in steps], np.float64),
        "reward": np.array([step.reward for step in steps]),
        "discount": np.array([equations.discount(step) for step in steps]),
        "weight": strengths * [step.boost for step in steps],
        "returns": strengths * ~np.isnan(observed),
        "returned": strengths * np.nan_to_num(observed),
    }


def of(
    planner: Planner, table: Table, rows: Rows, slots: Sequence[Slot], labels: Sequence[str]
) -> Game:
    planner.settle(table)
    graph, values = planner.graph, planner.values
    states = sorted(graph.by_point.values(), key=lambda x: rank(x.own[0].origin))
    index = {label: at for at, label in enumerate(labels)}
    listed = [(index[x.label], at, x) for at, state in enumerate(states) for x in state.sample]
    listed.sort(key=lambda each: (*each[:2], each[2].order))
    counts = np.zeros((len(labels), len(states)))
    np.add.at(counts, tuple(np.array([each[:2] for each in listed]).T), 1)
    steps = [step for _, _, step in listed]
    sources = _sources(planner, slots)
    names = _names(planner, table, rows, sources)
    return Game(
        axes=graph.layout.axes,
        sources=sources,
        constants=values.constants,
        priors=values.priors,
        points=_in_model([state.point.array for state in states], names),
        values=values.by_slot()[[state.slot for state in states]],
        firsts=counts.cumsum().reshape(counts.shape) - counts,
        counts=counts,
        ends=_in_model(
            [(step.start if step.end is None else step.end).array for step in steps], names
        ),
        steps=_figures(steps, values.constants.now),
    )
