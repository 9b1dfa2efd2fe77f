"""How a step's effect changes with the state that it starts from, by local ridge regression.

Two options' precedents lie in different places. Where a game moves fast, that hides the difference
between the options themselves. So all options share one set of slopes, which carries each
precedent's effect over to the state in question.
"""

import cython

from cbr.core.buffers import FLOAT, Buffer
from cbr.reuse.bellman.space import Space
from cbr.reuse.bellman.states import State, Transition

RIDGE = 0.05  # Of the mean variance of the precedents' places.
_RIDGE = cython.declare(cython.double, RIDGE)


@cython.final
@cython.cclass
class Slopes:
    """A row is a precedent's offset from the state on each axis, and then its effect on each."""

    _width: cython.Py_ssize_t
    _rows: Buffer
    _means: Buffer
    _system: Buffer
    """The normal equations: a row for each axis, which ends with its slopes once it is solved."""

    def __init__(self, width: cython.Py_ssize_t) -> None:
        self._width, self._rows = width, Buffer(1, FLOAT)
        self._means, self._system = Buffer(2 * width, FLOAT), Buffer(2 * width * width, FLOAT)

    @cython.cfunc
    def adjust(self, space: Space, state: State, moved: cython.p_double) -> None:
        """Correct the points that a state's precedents lead to, which lie end to end in `moved`."""
        width, size = self._width, len(state.precedents)
        self._rows.reserve(2 * width * size)
        rows, system = self._rows.floats, self._system.floats
        for cell in range(2 * width * width):
            system[cell] = 0
        usual_gap = 0.0
        for at in range(size):
            usual_gap += state.gap(at) / size
        first: cython.Py_ssize_t = 0
        while usual_gap and first < size:
            stop = state.end_of_option(first)
            self._add_option(space, state, first, stop, usual_gap)
            first = stop
        if not self._solve():
            return
        precedent: Transition
        for at in range(size):
            precedent = state.precedents[at]
            for axis in range(0 if precedent.end is None else width):
                shift = 0.0
                for cause in range(width):
                    shift -= rows[2 * width * at + cause] * system[(2 * cause + 1) * width + axis]
                moved[at * width + axis] = space.shifted(axis, moved[at * width + axis], shift)

    @cython.cfunc
    def _add_option(
        self,
        space: Space,
        state: State,
        first: cython.Py_ssize_t,
        stop: cython.Py_ssize_t,
        usual_gap: float,
    ) -> None:
        """Its rows count by how they differ from their own mean."""
        width, means, system = self._width, self._means.floats, self._system.floats
        total = 0.0
        precedent: Transition
        for cell in range(2 * width):
            means[cell] = 0
        for at in range(first, stop):
            precedent, row = state.precedents[at], self._rows.floats_from(2 * width * at)
            if precedent.end is None:
                continue
            for axis in range(width):
                start = precedent.start.floats[axis]
                row[axis] = space.offset(axis, state.point.floats[axis], start)
                row[width + axis] = space.offset(axis, start, precedent.end.floats[axis])
            weight = 1 / (state.gap(at) + usual_gap)
            total += weight
            for cell in range(2 * width):
                means[cell] += (row[cell] - means[cell]) * (weight / total)
        for at in range(first, stop):
            precedent, row = state.precedents[at], self._rows.floats_from(2 * width * at)
            for axis in range(0 if precedent.end is None else width):
                weighted = (row[axis] - means[axis]) / (state.gap(at) + usual_gap)
                for cell in range(2 * width):
                    system[2 * width * axis + cell] += weighted * (row[cell] - means[cell])

    @cython.cfunc
    def _solve(self) -> cython.bint:
        """By Gauss-Jordan elimination. False if no option has precedents in two places."""
        width, system, trace = self._width, self._system.floats, 0.0
        for axis in range(width):
            trace += system[(2 * width + 1) * axis]
        if trace < 1e-12:
            return False
        for axis in range(width):
            system[(2 * width + 1) * axis] += _RIDGE * trace / width
        for axis in range(width):
            own = self._system.floats_from(2 * width * axis)
            pivot = own[axis]
            for cell in range(2 * width):
                own[cell] /= pivot
            for other in range(width):
                factor = 0.0 if other == axis else system[2 * width * other + axis]
                for cell in range(2 * width):
                    system[2 * width * other + cell] -= factor * own[cell]
        return True
