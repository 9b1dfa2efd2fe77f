"""What the stored steps say would follow from each stored state.

A state's *precedents* are the steps that were taken there. In a game whose states seldom recur, it
also borrows those of the nearest states. The graph follows from the steps alone, whatever order
they came in, and a write mends only the states that it affects.
"""

import operator
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import cython
from cython.cimports.libc.math import sqrt

from cbr.core import budget
from cbr.core.buffers import FLOAT, Buffer
from cbr.reuse.bellman import states
from cbr.reuse.bellman.forecasts import Forecaster
from cbr.reuse.bellman.space import Axis, Space
from cbr.reuse.bellman.state_tree import Points, StateTree
from cbr.reuse.bellman.states import State, Transition

_TARGETS = cython.declare(cython.Py_ssize_t, states.TARGETS)
_BORROWED = cython.declare(cython.Py_ssize_t, 12)  # By a stored state, for all its options.
PER_OPTION = 6  # States that lend to a query.
_PER_OPTION = cython.declare(cython.Py_ssize_t, PER_OPTION)
_WITNESSES = 8  # The nearest steps, which decide what is legal.
_SMALL = 128  # A graph of so few states takes a new layout at once.
_RENEWALS = 4  # A larger one links so many states anew for each change, or each query.
_by_order = operator.attrgetter("order")


class Layout(NamedTuple):
    axes: tuple[Axis, ...]
    borrows: bool


@cython.final
@cython.cclass
class Graph:
    layout: Layout
    space: Space
    states: list[State | None]
    """By slot."""
    by_point: dict[bytes, State]
    by_option: dict[str, StateTree]
    """The states in which each option was taken."""
    _points: Points
    _tree: StateTree
    _forecaster: Forecaster
    _lenders: Buffer
    _reaches: Buffer
    """By slot, the distance beyond which no other state can matter to this one."""
    _free: list[int]
    _outdated: list[State]
    """The states that still have to take a new layout."""
    _freed: list[int]
    """Slots that those may still point to."""
    _sources: dict[State, None]
    """The states whose own steps have changed."""
    _to_link: dict[State, None]
    _changed: dict[State, None]
    _is_bulk: cython.bint
    """Whether so much has changed that all the states are linked anew."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self.space = layout, Space(layout.axes)
        self.states, self.by_point, self.by_option = [], {}, {}
        self._points = Points(self.space.width)
        self._tree = StateTree(self._points)
        self._forecaster = Forecaster(self._tree, self.space.width)
        self._lenders = Buffer(2 * max(_BORROWED + 1, _PER_OPTION), FLOAT)
        self._reaches, self._is_bulk, self._sources = Buffer(1, FLOAT), False, {}
        self._free, self._outdated, self._freed, self._to_link, self._changed = [], [], [], {}, {}

    @property
    def is_outdated(self) -> bool:
        """Whether some states have yet to take the present layout."""
        return bool(self._outdated)

    def update(self, changes: dict[Transition, int], layout: Layout) -> Collection[State]:
        """Add (1), remove (-1) or read again (0) some steps. Gives the states that are affected."""
        is_bulk = self._is_bulk = len(changes) > len(self.by_point) // 8
        at_once = is_bulk or len(self.by_point) <= _SMALL
        if is_bulk or (layout != self.layout and (at_once or not self._outdated)):
            self._take_layout(layout)
        transition: Transition
        for transition, change in changes.items():
            if change > 0:  # First, so that a state whose step is replaced keeps its value.
                self._add(transition)
        for transition, change in changes.items():
            if change < 0:
                self._remove(transition)
            elif not change:
                self._pass_on(self.by_point[transition.origin], 0)
        for _ in range(len(self._outdated) if at_once else _RENEWALS * max(len(changes), 1)):
            if self._outdated:
                self._to_link[self._outdated.pop()] = None
        state: State
        for state in self._sources:
            state.draw_sample()
        for number, state in enumerate(self._to_link):
            if number % 256 == 255:
                budget.pause()
            if state.own:
                self._link(state)
        if not self._outdated:
            self._free, self._freed = self._free + self._freed, []
        changed = [state for state in self._changed if state.own]
        self._sources, self._to_link, self._changed = {}, {}, {}
        return changed

    @cython.cfunc
    def _take_layout(self, layout: Any) -> None:
        self.layout, self.space = layout, Space(layout.axes)
        self._outdated = list(self.by_point.values())
        state: State
        for state in self._outdated:
            state.is_outdated = True

    @cython.cfunc
    def _add(self, transition: Transition) -> None:
        state: State | None = self.by_point.get(transition.origin)
        is_new = state is None
        if state is None:
            slot: cython.Py_ssize_t = self._free.pop() if self._free else len(self.states)
            state = self.by_point[transition.origin] = State(slot, transition.start)
            self.states[slot : slot + 1] = [state]
            self._points.put(slot, state.point.floats, states.rank(transition.origin))
            self._tree.add(self.space, slot)
            self._reaches.reserve(slot + 1)
            self._reaches.floats[slot] = -1
        if not state.has_taken(transition.label):
            if transition.label not in self.by_option:
                self.by_option[transition.label] = StateTree(self._points)
            tree: StateTree = self.by_option[transition.label]
            tree.add(self.space, state.slot)
        state.own += (transition,)
        self._pass_on(state, 1 if is_new else 0)

    @cython.cfunc
    def _remove(self, transition: Transition) -> None:
        state: State = self.by_point[transition.origin]
        at = state.own.index(transition)
        state.own = state.own[:at] + state.own[at + 1 :]
        if not state.has_taken(transition.label):
            tree: StateTree = self.by_option[transition.label]
            tree.remove(self.space, state.slot)
            if not tree.size:
                del self.by_option[transition.label]
        if not state.own:
            del self.by_point[transition.origin]
            self.states[state.slot], self._reaches.floats[state.slot] = None, -1
            self._freed.append(state.slot)
            self._tree.remove(self.space, state.slot)
        self._pass_on(state, 0 if state.own else -1)

    @cython.cfunc
    def _pass_on(self, source: State, arrival: cython.int) -> None:
        """Tell the states in reach that one has come (1), gone (-1) or changed its steps (0)."""
        self._to_link[source] = self._sources[source] = None
        if self._is_bulk or not (arrival or self.layout.borrows):
            return
        state: State | None
        point, reaches, width = source.point.floats, self._reaches.floats, self.space.width
        for slot in range(len(self.states)):
            distance = self.space.distance(
                point, self._points.coordinates.floats_from(slot * width)
            )
            if distance <= reaches[slot]:
                state = self.states[slot]
                assert state is not None
                if distance <= state.radius:
                    self._to_link[state] = None
                if arrival and not state.is_outdated:
                    self._mend_forecasts(state, source, arrival)

    @cython.cfunc
    def _mend_forecasts(self, state: State, source: State, arrival: cython.int) -> None:
        for number in range(state.forecast_count):
            forecast, targets = state.forecast(number), state.targets(number)
            distance = self.space.distance(forecast, source.point.floats)
            if distance > targets[2 * _TARGETS - 2]:
                continue
            if arrival > 0:
                self._points.offer(targets, _TARGETS, source.slot, distance)
            else:
                self._tree.find(self.space, forecast, targets, _TARGETS)
            self._note_change(state)

    @cython.cfunc
    def _note_change(self, state: State) -> None:
        state.version = -1
        self._changed[state] = None
        reach = sqrt(max(state.radius, 0.0))
        for number in range(state.forecast_count):
            step = self.space.distance(state.point.floats, state.forecast(number))
            reach = max(reach, sqrt(step) + sqrt(state.targets(number)[2 * _TARGETS - 2]))
        self._reaches.floats[state.slot] = reach * reach * (1 + 1e-9)

    @cython.cfunc
    def _link(self, state: State) -> None:
        first: Transition = state.own[0]
        state.radius = -1
        precedents = list(state.sample)
        if self.layout.borrows and len(precedents) == 1 and first.visits == 1:
            precedents += self._borrow(state)
        state.precedents = tuple(sorted(precedents, key=_by_order))
        self._forecaster.forecast(self.space, state)
        self._note_change(state)

    @cython.cfunc
    def _borrow(self, state: State) -> list[Any]:
        """The steps of the nearest states, of the options that seem to be legal here too.

        No step says which options were legal. One counts as legal in a state if it was taken on
        both sides of it, in states that have the same labels. If the schema's rules do not
        allow the state's own step, it takes any other that they do, as a query there would.
        """
        lenders, point = self._lenders.floats, state.point.floats
        self._tree.find(self.space, point, lenders, _BORROWED + 1)
        offered: list[Transition] = []
        for at in range(1, min(_BORROWED + 1, self._tree.size)):
            lender: State | None = self.states[cython.cast(cython.Py_ssize_t, lenders[2 * at + 1])]
            assert lender is not None
            state.radius = lenders[2 * at]
            if self.space.differ_in_numbers_alone(point, lender.point.floats):
                offered += lender.sample
            if len(offered) >= _BORROWED:
                break
        own: Transition = state.own[0]
        legal = {own.label}
        nearest: dict[str, Transition] = {}
        step: Transition
        if own.breaks_a_rule():
            return [step for step in offered if own.legal.allows(step.label)]
        for step in offered[:_WITNESSES]:
            first: Transition = nearest.setdefault(step.label, step)
            sides = self.space.distance(point, first.start.floats)
            sides += self.space.distance(point, step.start.floats)
            if self.space.distance(first.start.floats, step.start.floats) > sides * (1 + 1e-9):
                legal.add(step.label)
        return [step for step in offered if step.label in legal]

    def surprise(self, step: Transition) -> list[float] | None:
        """On each axis, how far a step went past where the nearest others of its option point.

        None if it ended the game, or there is nothing to go by.
        """
        tree: StateTree = self.by_option[step.label]
        state, found = State(-1, step.start), self._lenders.floats
        tree.find(self.space, step.start.floats, found, _BORROWED + 1)
        others: list[Transition] = []
        for at in range(1, min(_BORROWED + 1, tree.size)):
            lender: State | None = self.states[int(found[2 * at + 1])]
            assert lender is not None
            others += [x for x in lender.sample if x.label == step.label and x.end is not None]
        if step.end is None or not others:
            return None
        state.precedents = tuple(sorted(others, key=_by_order))
        self._forecaster.forecast(self.space, state)
        surprises = [0.0] * self.space.width
        for at in range(len(others)):
            forecast = state.forecast(state.forecast_of(at))
            for axis in range(self.space.width):
                gap = self.space.offset(axis, forecast[axis], step.end.floats[axis])
                surprises[axis] += gap / len(others)
        return surprises

    def effect(self, step: Transition) -> list[float]:
        """On each axis, how far a step that led on went."""
        assert step.end is not None
        start, end = step.start.floats, step.end.floats
        return [self.space.offset(axis, start[axis], end[axis]) for axis in range(self.space.width)]

    def query(self, point: Buffer, labels: Sequence[str], space: Space) -> State:
        """A state that is not stored, with the nearest precedents of each of these options."""
        state, found = State(-1, point), self._lenders.floats
        precedents: list[Transition] = []
        for label in labels:
            tree: StateTree | None = self.by_option.get(label)
            if tree is None:
                continue
            tree.find(space, point.floats, found, _PER_OPTION)
            offered: list[Transition] = []
            for at in range(min(_PER_OPTION, tree.size)):
                lender: State | None = self.states[int(found[2 * at + 1])]
                if lender is not None and (found[0] or not found[2 * at]):
                    offered += [step for step in lender.sample if step.label == label]
            precedents += sorted(offered, key=_by_order)
        state.precedents = tuple(precedents)
        self._forecaster.forecast(space, state)
        return state
