"""Where a state's precedents would lead from that state.

Each precedent is adapted: it changes this state as it changed its own. Precedents of one option
that lead to about the same place share one *forecast*, at their mean. Those that do not, as where
there is chance in a move, each have their own.
"""

import cython

from cbr.core.buffers import FLOAT, Buffer
from cbr.reuse.bellman import states
from cbr.reuse.bellman.slopes import Slopes
from cbr.reuse.bellman.space import Space
from cbr.reuse.bellman.state_tree import StateTree
from cbr.reuse.bellman.states import State, Transition

ALIKE = 0.99  # Just below 1, so that on a board the ends of two moves at right angles differ.
_ALIKE = cython.declare(cython.double, ALIKE)
_TARGETS = cython.declare(cython.Py_ssize_t, states.TARGETS)


@cython.final
@cython.cclass
class Forecaster:
    _tree: StateTree
    _width: cython.Py_ssize_t
    _slopes: Slopes
    _moved: Buffer
    """For each precedent, the point that it leads to."""
    _means: Buffer
    """For each forecast, its point."""

    def __init__(self, tree: StateTree, width: cython.Py_ssize_t) -> None:
        self._tree, self._width, self._slopes = tree, width, Slopes(width)
        self._moved, self._means = Buffer(1, FLOAT), Buffer(1, FLOAT)

    @cython.cfunc
    def forecast(self, space: Space, state: State) -> None:
        """Write a state's `links` and `forecasts`, from its precedents."""
        size: cython.Py_ssize_t = len(state.precedents)
        self._moved.reserve(size * self._width)
        self._means.reserve(size * self._width)
        state.links, state.version = Buffer(2 * size, FLOAT), -1
        links, point = state.links.floats, state.point.floats
        precedent: Transition
        for at in range(size):
            precedent = state.precedents[at]
            links[2 * at], links[2 * at + 1] = space.distance(point, precedent.start.floats), -1
            if precedent.end is not None:
                moved = self._moved.floats_from(at * self._width)
                space.move(point, precedent.start.floats, precedent.end.floats, moved)
        self._slopes.adjust(space, state, self._moved.floats)
        first: cython.Py_ssize_t = 0
        count: cython.Py_ssize_t = 0
        while first < size:
            stop = state.end_of_option(first)
            count, first = self._gather(space, state, first, stop, count), stop
        self._find_targets(space, state, count)

    @cython.cfunc
    def _gather(
        self,
        space: Space,
        state: State,
        first: cython.Py_ssize_t,
        stop: cython.Py_ssize_t,
        count: cython.Py_ssize_t,
    ) -> cython.Py_ssize_t:
        """Give one option its forecasts, after the `count` so far. Gives the new count.

        If it was taken in this very state, the precedents from elsewhere get none.
        """
        width, is_exact = self._width, False
        for at in range(first, stop):
            is_exact = is_exact or not state.gap(at)
        precedent: Transition
        for at in range(first, stop):
            precedent = state.precedents[at]
            if precedent.end is None or state.forecast_of(at) >= 0 or (is_exact and state.gap(at)):
                continue
            mean, own = self._means.floats_from(count * width), self._moved.floats_from(at * width)
            for axis in range(width):
                mean[axis] = own[axis]
            state.links.floats[2 * at + 1] = count
            total = 0.0 if is_exact else 1 / state.gap(at)
            for later in range(at + 1, stop):
                precedent, other = state.precedents[later], self._moved.floats_from(later * width)
                if precedent.end is None or state.forecast_of(later) >= 0:
                    continue
                if is_exact:  # Steps with the same end stand together.
                    if state.gap(later) or space.distance(own, other):
                        break
                    state.links.floats[2 * later + 1] = count
                elif _are_alike(space, state.point.floats, own, other):
                    state.links.floats[2 * later + 1] = count
                    total += 1 / state.gap(later)
                    for axis in range(width):
                        pull = space.offset(axis, mean[axis], other[axis]) / state.gap(later)
                        mean[axis] = space.shifted(axis, mean[axis], pull / total)
            count += 1
        return count

    @cython.cfunc
    def _find_targets(self, space: Space, state: State, count: cython.Py_ssize_t) -> None:
        """A forecast that the state had before keeps its list, which the graph has kept true."""
        width, stride = self._width, self._width + 2 * _TARGETS
        old, old_count = state.forecasts, 0 if state.is_outdated else state.forecast_count
        state.forecasts, state.forecast_count = Buffer(count * stride, FLOAT), count
        state.is_outdated = False
        likeliest: cython.Py_ssize_t = 0
        for number in range(count):
            forecast = state.forecast(number)
            for axis in range(width):
                forecast[axis] = self._means.floats[number * width + axis]
            for tried in range(old_count):
                before = old.floats_from((likeliest + tried) % old_count * stride)
                if not space.distance(forecast, before):
                    for cell in range(width, stride):
                        forecast[cell] = before[cell]
                    likeliest += tried + 1
                    break
            else:
                self._tree.find(space, forecast, state.targets(number), _TARGETS)


@cython.cfunc
def _are_alike(
    space: Space, start: cython.p_double, one: cython.p_double, other: cython.p_double
) -> cython.bint:
    """Whether two ends are nearer to each other than to their start."""
    steps = space.distance(start, one) + space.distance(start, other)
    return 2 * space.distance(one, other) <= _ALIKE * steps and space.differ_in_numbers_alone(
        one, other
    )
