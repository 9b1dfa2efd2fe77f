"""A state's Bellman equations: each option's value, as a sum over the values of stored states.

As in fitted R-max (Jong and Stone, 2007), an option is *unknown* by as much as its precedents lie
far off, and its forecasts far from any stored state. That share of its value is a prior.
"""

import math
from collections.abc import Collection
from typing import Any, NamedTuple

import cython
from cython.cimports.libc.math import exp2, isnan, sqrt

from cbr.core.buffers import FLOAT, INT, Buffer
from cbr.reuse.bellman import states
from cbr.reuse.bellman.states import State, Transition
from cbr.schema.rules import Legal

EDGES, REWARD, DOUBT, HOPE, LOOP, FLOOR, HEAD = range(7)
"""The cells of one option's equation. After them comes a slot and a weight for each edge.

DOUBT and HOPE are the shares of the lowest and of the highest value in the cautious and in the
hopeful value. LOOP is the weight of the state's own value, and FLOOR the least that returns allow.
"""
MOST_DISCOUNT = 0.999
"""Or else a loop that earns nothing would be as good as a way to the goal."""
MOST_DOUBT = 0.05  # For each of a step's start and its end.
MOST_HOPE = 0.02  # More would look only a few steps ahead.
DOUBT_WIDTH = 2.0  # Doubt sets in this much farther out than hope.
FAR = 25.0  # Five steps, squared.
TAPER, PEAK = 0.99, 0.1  # Of a target's weight: how nearly it falls to 0, and how it is capped.
SAME = 1e-8  # A forecast lies on a state if it is so near, as a share of a step's squared length.
MOST_LEAP = 0.9  # Less than all, so that guesses still differ.

_INF = cython.declare(cython.double, math.inf)
_TARGETS = cython.declare(cython.Py_ssize_t, states.TARGETS)
_HEAD = cython.declare(cython.Py_ssize_t, HEAD)
_MOST_DISCOUNT = cython.declare(cython.double, MOST_DISCOUNT)
_MOST_DOUBT = cython.declare(cython.double, MOST_DOUBT)
_MOST_HOPE = cython.declare(cython.double, MOST_HOPE)
_DOUBT_WIDTH = cython.declare(cython.double, DOUBT_WIDTH)
_FAR = cython.declare(cython.double, FAR)
_MOST_LEAP = cython.declare(cython.double, MOST_LEAP)
_TAPER = cython.declare(cython.double, TAPER)
_PEAK = cython.declare(cython.double, PEAK)
_SAME = cython.declare(cython.double, SAME)
_EDGES = cython.declare(cython.int, EDGES)
_REWARD = cython.declare(cython.int, REWARD)
_DOUBT = cython.declare(cython.int, DOUBT)
_HOPE = cython.declare(cython.int, HOPE)
_LOOP = cython.declare(cython.int, LOOP)
_FLOOR = cython.declare(cython.int, FLOOR)


class Constants(NamedTuple):
    """What the equations take from the game as a whole."""

    step: float = 1.0
    """The usual distance that a step covers."""
    chance: float = 0.0
    """How often an option that is taken again in a state has another result."""
    span: float = 0.0
    """From the worst return to the best. Infinite if returns say nothing of what is allowed."""
    options: int = 0
    now: float = 0.0
    borrows: bool = False
    """Whether what holds in a stored state is taken to hold in near ones too."""


@cython.ccall
def strength(step: Transition, now: float) -> float:
    """What fading has left of its count."""
    if step.half_life == _INF:
        return step.strength
    halvings = min((step.as_of - now) / step.half_life, 500.0)
    return min(max(step.strength * exp2(halvings), 1e-100), step.count)


@cython.ccall
def discount(step: Transition) -> float:
    return step.discount if step.reward < 0 else min(step.discount, _MOST_DISCOUNT)


@cython.final
@cython.cclass
class EquationWriter:
    shares: Buffer
    """For each precedent of the latest state, its share in its option."""
    weights: Buffer
    """For each target of the latest forecast, its share in that."""
    _step: float
    _chance: float
    _span: float
    _options: cython.Py_ssize_t
    _now: float
    _borrows: cython.bint
    _nearest: float
    """The distance to the present state's nearest precedent, of any option."""
    _cells: Buffer
    _edges: Buffer
    """By slot, the edge that last led there."""

    def __init__(self, constants: Constants) -> None:
        self._step, self._chance, self._span, self._options, self._now, self._borrows = constants
        self._nearest = 0
        self.shares, self.weights = Buffer(1, FLOAT), Buffer(_TARGETS, FLOAT)
        self._cells, self._edges = Buffer(1, FLOAT), Buffer(1, INT)

    @cython.cfunc
    def write(self, state: State) -> Buffer:
        """The hope for the options that it has no precedent of, and then each option's equation."""
        size: cython.Py_ssize_t = len(state.precedents)
        self._cells.reserve(1 + size * (_HEAD + 2 * _TARGETS))
        self.shares.reserve(size)
        self._nearest = _INF
        for at in range(size):
            self._nearest = min(self._nearest, state.gap(at))
        length: cython.Py_ssize_t = 1
        first: cython.Py_ssize_t = 0
        options: cython.Py_ssize_t = 0
        while first < size:
            stop, equation = state.end_of_option(first), self._cells.floats_from(length)
            self._write_option(state, first, stop, equation)
            length += _HEAD + 2 * cython.cast(cython.Py_ssize_t, equation[_EDGES])
            first, options = stop, options + 1
        self._cells.floats[0] = self._untried(state, options) if options < self._options else 0
        equations = Buffer(length, FLOAT)
        for cell in range(length):
            equations.floats[cell] = self._cells.floats[cell]
        return equations

    @cython.cfunc
    def limits(self, state: State, known: Any) -> Buffer | None:
        """What the schema's rules leave of a stored state's options. None if they leave all.

        There is a row for each of its `rulings`: its share, the hope for the allowed options that
        have no precedent, and for each equation, 1 if its option is allowed.
        """
        step: Transition
        for step in state.own:
            if step.legal is not None:
                break
        else:
            return None
        labels = dict.fromkeys([step.label for step in state.precedents])
        cells: list[float] = []
        for legal, share in state.rulings():
            allowed = [1.0 if legal.allows(label) else 0.0 for label in labels]
            hope = 0.0
            if _allows_another(legal, labels, known):
                options: cython.Py_ssize_t = len(labels)
                hope = (
                    self._untried(state, options)
                    if any(allowed)
                    else self._unrepeated(state, options)
                )
            cells += [share, hope, *allowed]
        return Buffer(cells, FLOAT)

    @cython.cfunc
    def _untried(self, state: State, options: cython.Py_ssize_t) -> float:
        """Exploration tries each legal option before it repeats one. So repeats end that hope."""
        if state.radius >= 0:
            return _MOST_HOPE * self._unknown(state.radius)
        return self._unrepeated(state, options)

    @cython.cfunc
    def _unrepeated(self, state: State, options: cython.Py_ssize_t) -> float:
        repeats: float = -options
        transition: Transition
        for transition in state.own:
            repeats += strength(transition, self._now)
        return 1 / (1 + max(repeats, 0.0)) ** 2

    @cython.cfunc
    def _unknown(self, distance: float) -> float:
        """From 0 to 1, and a half at the distance of one step."""
        steps = distance / self._step
        return steps * steps / (1 + steps * steps)

    @cython.cfunc
    def _leap(self, distance: float, is_exact: cython.bint) -> float:
        """The doubt that what holds so far away holds here, or is even legal.

        On a board, the next cell may have other rules. So where something `is_exact`, the rest is
        doubted at once.
        """
        if is_exact and not self._borrows:
            return _MOST_LEAP if distance else 0
        return _MOST_LEAP * self._unknown(distance / _FAR)

    @cython.cfunc
    def _write_option(
        self,
        state: State,
        first: cython.Py_ssize_t,
        stop: cython.Py_ssize_t,
        equation: cython.p_double,
    ) -> None:
        """Precedents count by inverse squared distance, so any in this very state count alone."""
        shares, nearest = self.shares.floats, _INF
        for at in range(first, stop):
            nearest = min(nearest, state.gap(at))
        tries = 0.0
        precedent: Transition
        for at in range(first, stop):
            precedent = state.precedents[at]
            shares[at] = (
                strength(precedent, self._now)
                * precedent.boost
                * (nearest / state.gap(at) if state.gap(at) else 1)
            )
            tries += shares[at]

        equation[_EDGES] = equation[_REWARD] = equation[_LOOP] = 0
        hope, doubt = self._unknown(nearest), self._unknown(nearest / _DOUBT_WIDTH)
        astray = ended = 0.0
        for at in range(first, stop):
            precedent = state.precedents[at]
            shares[at] /= tries
            equation[_REWARD] += shares[at] * precedent.reward
            ended += shares[at] if precedent.end is None else 0
            if state.forecast_of(at) >= 0:
                targets = state.targets(state.forecast_of(at))
                hope += shares[at] * self._unknown(targets[0])
                doubt += shares[at] * self._unknown(targets[0] / _DOUBT_WIDTH)
                if targets[0] > _SAME * self._step:
                    astray += shares[at] * self._leap(targets[0], not nearest)
                self._add_edges(state, targets, shares[at] * discount(precedent), equation)

        # An option is also unknown while its tries have faded, or are too few to show its luck.
        known = min(tries, 1.0) * tries / (tries + self._chance)
        leap = self._leap(nearest - self._nearest, not self._nearest)
        # That it ended the game somewhere far off is no reason not to try it here.
        equation[_HOPE] = 1 - known * (1 - _MOST_HOPE * hope) * (1 - leap * ended)
        equation[_DOUBT] = 1 - (1 - _MOST_DOUBT * doubt) * (1 - leap) * (1 - astray)
        equation[_FLOOR] = -_INF if nearest or not self._chance else self._floor(state, first, stop)

    @cython.cfunc
    def _floor(self, state: State, first: cython.Py_ssize_t, stop: cython.Py_ssize_t) -> float:
        """An option is worth at least what it has been seen to return, less what luck explains.

        If planning finds less, states that differ look alike, and that shows as chance.
        """
        count = total = 0.0
        precedent: Transition
        for at in range(first, stop):
            precedent = state.precedents[at]
            if not state.gap(at) and not isnan(precedent.observed):
                count += strength(precedent, self._now)
                total += strength(precedent, self._now) * precedent.observed
        return total / count - self._span / sqrt(count) if count else -_INF

    @cython.cfunc
    def weigh(self, targets: cython.p_double) -> None:
        """Write `weights`. They fall to nothing at the last target, so values change smoothly."""
        weights, last, total = self.weights.floats, targets[2 * _TARGETS - 2], 0.0
        same = _SAME * self._step
        for at in range(_TARGETS):
            distance = targets[2 * at]
            if targets[0] <= same:
                weights[at] = 1 if distance <= same else 0
            elif last == _INF:
                weights[at] = targets[0] / distance
            else:
                weights[at] = (1 - _TAPER * distance / last) / (distance / last + _PEAK)
            total += weights[at]
        for at in range(_TARGETS):
            weights[at] /= total

    @cython.cfunc
    def _add_edges(
        self, state: State, targets: cython.p_double, share: float, equation: cython.p_double
    ) -> None:
        self.weigh(targets)
        for at in range(_TARGETS):
            weight = share * self.weights.floats[at]
            slot = cython.cast(cython.Py_ssize_t, targets[2 * at + 1])
            if slot == state.slot:
                equation[_LOOP] += weight
            elif weight:
                if slot >= self._edges.size:
                    self._edges.reserve(slot + 1)
                edge, count = self._edges.ints[slot], equation[_EDGES]
                if edge >= count or equation[_HEAD + 2 * edge] != slot:
                    edge = self._edges.ints[slot] = cython.cast(cython.Py_ssize_t, count)
                    equation[_EDGES] += 1
                    equation[_HEAD + 2 * edge], equation[_HEAD + 2 * edge + 1] = slot, 0
                equation[_HEAD + 2 * edge + 1] += weight


def _allows_another(legal: Legal, tried: Collection[str], known: Collection[str]) -> bool:
    others = known if legal.forced is None else [legal.forced]
    return any(label not in tried and legal.allows(label) for label in others)
