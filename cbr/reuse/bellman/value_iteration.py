"""Each stored state's values, by Gauss-Seidel value iteration that a call takes up where it stood.

A state has two. The *cautious* value expects the worst of what is unknown, and the *hopeful* one
the best. Sweeps run from the newest state to the oldest, so that one carries a reward back through
a whole episode.

A state's value is that of the best option which the schema's rules allow there.
"""

import math
from collections.abc import Collection
from typing import Any, NamedTuple

import cython
from cython.cimports.libc.math import fabs

from cbr.core import budget
from cbr.core.arrays import Floats
from cbr.core.buffers import FLOAT, Buffer
from cbr.reuse.bellman import equations, states
from cbr.reuse.bellman.equations import Constants, EquationWriter
from cbr.reuse.bellman.graph import Graph
from cbr.reuse.bellman.states import State, Transition

_INF = cython.declare(cython.double, math.inf)
_TARGETS = cython.declare(cython.Py_ssize_t, states.TARGETS)
_HEAD = cython.declare(cython.Py_ssize_t, equations.HEAD)
_EDGES = cython.declare(cython.int, equations.EDGES)
_REWARD = cython.declare(cython.int, equations.REWARD)
_DOUBT = cython.declare(cython.int, equations.DOUBT)
_HOPE = cython.declare(cython.int, equations.HOPE)
_LOOP = cython.declare(cython.int, equations.LOOP)
_FLOOR = cython.declare(cython.int, equations.FLOOR)
_TOLERANCE = cython.declare(cython.double, 1e-10)  # Of a value.
_WRITING = cython.declare(cython.double, 20)  # So many times the work of a backup.


class Priors(NamedTuple):
    lowest: float
    highest: float
    bottom: float
    """No value is lower, not even that of a loop which loses for ever."""


class OptionValue(NamedTuple):
    cautious: float
    hopeful: float
    first: int
    stop: int
    """Where its precedents stand among the state's."""
    doubt: float
    floor: float


class Consequence(NamedTuple):
    """What one precedent adds to an option's cautious value: share * (reward + followed)."""

    precedent: Transition
    share: float
    reward: float
    followed: float
    """The discounted value of the state that it leads to."""
    point: list[float] | None
    """That state. None if the game ends."""
    nearest: State | None
    """The stored state that is most like it."""


@cython.final
@cython.cclass
class Values:
    priors: Priors
    constants: Constants
    _graph: Graph
    _writer: EquationWriter
    _version: cython.Py_ssize_t
    _values: Buffer
    """By slot, the cautious value and the hopeful one."""
    _lowest: float
    _highest: float
    _bottom: float
    _cursor: cython.Py_ssize_t
    _quiet: cython.Py_ssize_t
    """How many slots in a row a sweep has left as they were."""
    _cautious: float
    _hopeful: float
    """These two are the results of `_evaluate` and `_choose`."""

    def __init__(self, graph: Graph) -> None:
        self.priors, self.constants = Priors(0, 0, 0), Constants()
        self._graph, self._writer = graph, EquationWriter(self.constants)
        self._values = Buffer(2, FLOAT)
        self._version = self._cursor = self._quiet = 0
        self._lowest = self._highest = self._bottom = self._cautious = self._hopeful = 0

    def update(self, changed: Collection[State], constants: Constants, priors: Priors) -> None:
        if changed or constants != self.constants or priors != self.priors:
            self._quiet = 0
        if constants != self.constants:
            self.constants, self._writer = constants, EquationWriter(constants)
            self._version += 1
        self.priors = priors
        self._lowest, self._highest, self._bottom = priors
        self._values.reserve(2 * len(self._graph.states))
        state: State
        for state in changed:
            if state.equations is None:
                self._values.floats[2 * state.slot] = self._lowest
                self._values.floats[2 * state.slot + 1] = self._highest
        for _ in range(3):  # The game goes on from these states, so they cannot wait for a sweep.
            for state in changed:
                self._back_up(state)

    def rewrite(self) -> None:
        """Have every state's equations written anew."""
        self._version += 1
        self._quiet = 0

    def sweep(self, work: float) -> None:
        """Back up one state after another, until all are settled or so many cells are read."""
        listed = self._graph.states
        count: cython.Py_ssize_t = len(listed)
        state: State | None
        while work > 0 and self._quiet < count:
            self._cursor = (self._cursor or count) - 1
            self._quiet += 1
            if self._cursor % 4096 == 4095:
                budget.pause()
            state = listed[self._cursor]
            if state is not None and state.equations is not None:
                work -= state.equations.size * (1 if state.version == self._version else _WRITING)
                if self._back_up(state):
                    self._quiet = 0

    @cython.cfunc
    def _back_up(self, state: State) -> cython.bint:
        """Tells whether its values have changed."""
        if state.equations is None or state.version != self._version:
            state.equations, state.version = self._writer.write(state), self._version
            state.limits = self._writer.limits(state, self._graph.by_option)
        if state.limits is None:
            self._choose(state.equations, state.equations.floats[0], cython.NULL)
            cautious, hopeful = self._cautious, self._hopeful
        else:
            cautious = hopeful = 0.0
            row: cython.Py_ssize_t = 0
            while row < state.limits.size:
                share, hope = state.limits.floats[row], state.limits.floats[row + 1]
                row += 2 + self._choose(state.equations, hope, state.limits.floats_from(row + 2))
                cautious, hopeful = (
                    cautious + share * self._cautious,
                    hopeful + share * self._hopeful,
                )
        values, at = self._values.floats, 2 * state.slot
        change = max(fabs(values[at] - cautious), fabs(values[at + 1] - hopeful))
        values[at], values[at + 1] = cautious, hopeful
        return change > _TOLERANCE * (fabs(cautious) + fabs(hopeful) + 1e-3 * fabs(self._lowest))

    @cython.cfunc
    def _choose(self, written: Buffer, hope: float, allowed: cython.p_double) -> cython.Py_ssize_t:
        """Work out the values of the best allowed option. Gives how many options there are.

        `hope` is that for the untried ones. If only those are allowed, nothing is known of what
        follows. If not even those are, the state is a dead end.
        """
        cautious = hopeful = -_INF
        at: cython.Py_ssize_t = 1
        options: cython.Py_ssize_t = 0
        while at < written.size:
            at = self._evaluate(written.floats, at)
            if allowed == cython.NULL or allowed[options]:
                cautious, hopeful = max(cautious, self._cautious), max(hopeful, self._hopeful)
            options += 1
        if cautious == -_INF:
            cautious = hopeful = self._lowest if hope else min(self._lowest, self._bottom)
        self._cautious, self._hopeful = cautious, hopeful + hope * max(self._highest - hopeful, 0.0)
        return options

    @cython.cfunc
    def _evaluate(self, cells: cython.p_double, at: cython.Py_ssize_t) -> cython.Py_ssize_t:
        """Work out the equation that starts here. Gives where the next one starts."""
        values, cell = self._values.floats, at + _HEAD
        stop = cell + 2 * cython.cast(cython.Py_ssize_t, cells[at + _EDGES])
        cautious = hopeful = cells[at + _REWARD]
        while cell < stop:
            target = 2 * cython.cast(cython.Py_ssize_t, cells[cell])
            cautious += cells[cell + 1] * values[target]
            hopeful += cells[cell + 1] * values[target + 1]
            cell += 2
        loop, least = cells[at + _LOOP], max(cells[at + _FLOOR], self._bottom)
        self._cautious = max(_solved(cautious, loop, cells[at + _DOUBT], self._lowest), least)
        self._hopeful = max(_solved(hopeful, loop, cells[at + _HOPE], self._highest), least)
        return stop

    def by_slot(self) -> Floats:
        """A row for each state: its cautious value and its hopeful one."""
        found: Floats = self._values.array[: 2 * len(self._graph.states)].reshape(-1, 2)
        return found

    def of_options(self, state: State) -> dict[str, OptionValue]:
        """By label. Until the next call, `consequences` can explain them."""
        written = self._writer.write(state)
        found, cells = {}, written.floats
        at: cython.Py_ssize_t = 1
        first: cython.Py_ssize_t = 0
        while at < written.size:
            doubt, floor = cells[at + _DOUBT], cells[at + _FLOOR]
            at, stop = self._evaluate(cells, at), state.end_of_option(first)
            value = OptionValue(self._cautious, self._hopeful, first, stop, doubt, floor)
            found[state.precedents[first].label], first = value, stop
        return found

    def of_best_steps(self) -> dict[Transition, float]:
        """The precedents of each state's best allowed option, with its cautious value."""
        found: dict[Transition, float] = {}
        state: State | None
        for state in self._graph.states:
            if state is None or state.equations is None:
                continue
            at: cython.Py_ssize_t = 1
            first: cython.Py_ssize_t = 0
            best: cython.Py_ssize_t = 0
            most, legal = -_INF, None if state.limits is None else state.rulings()[0][0]
            while at < state.equations.size:
                at = self._evaluate(state.equations.floats, at)
                is_allowed = legal is None or legal.allows(state.precedents[first].label)
                if is_allowed and self._cautious > most + 1e-8 * fabs(self._cautious):
                    best, most = first, self._cautious
                first = state.end_of_option(first)
            for at in range(best, state.end_of_option(best) if most > -_INF else 0):
                found[state.precedents[at]] = most
        return found

    def consequences(self, state: State, option: OptionValue) -> list[Consequence]:
        found = []
        precedent: Transition
        at: cython.Py_ssize_t
        for at in range(option.first, option.stop):
            precedent, share = state.precedents[at], self._writer.shares.floats[at]
            if share:
                ahead = self._ahead(state, state.forecast_of(at), equations.discount(precedent))
                found.append(Consequence(precedent, share, precedent.reward, *ahead))
        return found

    @cython.cfunc
    def _ahead(self, state: State, forecast: cython.Py_ssize_t, discount: float) -> Any:
        if forecast < 0:
            return 0.0, None, None
        targets, point, value = state.targets(forecast), state.forecast(forecast), 0.0
        self._writer.weigh(targets)
        for at in range(_TARGETS):
            slot = cython.cast(cython.Py_ssize_t, targets[2 * at + 1])
            value += self._writer.weights.floats[at] * self._values.floats[2 * slot]
        nearest = self._graph.states[cython.cast(cython.Py_ssize_t, targets[1])]
        return discount * value, [point[axis] for axis in range(state.point.size)], nearest


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _solved(known: float, loop: float, unknown: float, prior: float) -> float:
    """The value v of `v = (1 - unknown) * (known + loop * v) + unknown * prior`."""
    value = known + unknown * (prior - known)
    return value / max(1 - (1 - unknown) * loop, 1e-12) if loop else value
