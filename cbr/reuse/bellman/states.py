"""The steps that planning goes by, and the states in which they were taken."""

import math
from typing import Any

import cython
import numpy as np
import xxhash

from cbr.core.buffers import FLOAT, Buffer
from cbr.schema.rules import Legal
from cbr.storage.steps import Link

TARGETS = 8
"""A forecast takes its value from so many stored states."""
_LISTED = cython.declare(cython.Py_ssize_t, 2 * TARGETS)
_MOST_RESULTS = 256
_NOTHING = cython.declare(Buffer, Buffer(1, FLOAT))


def rank(origin: bytes) -> int:
    """Of states that are equally near, the one with the lower rank goes first."""
    return xxhash.xxh3_64_intdigest(origin) >> 11


@cython.final
@cython.no_gc  # A large game has so many that the garbage collector would cost it a frame.
@cython.cclass
class Transition:
    """One stored case: an option that was taken in a state, and what came of it."""

    key: Any
    body: Any
    label: Any
    start: Buffer
    end: Buffer | None
    """None if the game ended."""
    origin: Any
    """The bytes of `start`."""
    order: Any
    """It sorts transitions by option, and then by where they led."""
    discount: float
    reward: float
    observed: float
    """Its mean return, or NaN if only its reward is known."""
    count: float
    """How many experiences it stands for."""
    visits: float
    """How many of those are known to have happened in this very state."""
    varies: cython.bint
    """Whether they are known to differ in their rewards."""
    strength: float
    """What fading had left of `count` at the time `as_of`."""
    as_of: float
    half_life: float
    draw: float
    """A hash of its id, from 0 to 1."""
    boost: float
    """How many times it counts, if it is in a sample of its state's steps."""
    has_own_reward: cython.bint
    legal: Any
    """What the schema's rules allow where it was taken, as a `Legal`. None if they allow all."""

    def __init__(
        self, key: Any, body: str, label: str, start: Buffer, end: Buffer | None, link: Link | None
    ) -> None:
        self.key, self.body, self.label, self.start, self.end = key, body, label, start, end
        self.origin = start.array.tobytes()
        self.order = label, b"" if end is None else end.array.tobytes(), key
        self.draw = (xxhash.xxh3_64_intdigest(key[1].encode()) + 1) / 2.0**64
        self.discount = link.discount if link else 1
        self.has_own_reward = link is not None and link.reward is not None
        self.reward, self.observed, self.varies = (link and link.reward) or 0, math.nan, False
        self.count = self.visits = self.strength = self.boost = 1
        self.as_of, self.half_life, self.legal = 0, math.inf, None

    def breaks_a_rule(self) -> bool:
        return self.legal is not None and not self.legal.allows(self.label)

    def earn(self, mean: float, first: float) -> None:
        """Take the mean of its case's outcomes, and the first of them or NaN."""
        if self.has_own_reward or self.end is None:
            self.observed = mean
        if not self.has_own_reward:
            self.reward, self.varies = mean, abs(mean - first) > 1e-9 * abs(mean)


@cython.final
@cython.no_gc
@cython.cclass
class State:
    slot: cython.Py_ssize_t
    """-1 for a query."""
    point: Buffer
    own: tuple[Transition, ...]
    """The steps that were taken here."""
    sample: tuple[Transition, ...]
    """The same, or of an option with very many results, some of them."""
    precedents: tuple[Transition, ...]
    """The steps that it goes by. Those of one option stand together."""
    radius: float
    """The distance within which it borrows precedents, or -1 if it does not."""
    links: Buffer
    """For each precedent: its distance, and the number of its forecast, or -1 if it has none."""
    forecasts: Buffer
    """For each: a point, and the list of the stored states that are nearest to that."""
    forecast_count: cython.Py_ssize_t
    is_outdated: cython.bint
    """Whether it was linked under another layout of the graph."""
    equations: Buffer | None
    version: cython.Py_ssize_t
    """That of the constants in `equations`, or -1 if they have to be written anew."""
    limits: Buffer | None
    """What the schema's rules leave of its options. None if they leave all."""

    def __init__(self, slot: cython.Py_ssize_t, point: Buffer) -> None:
        self.slot, self.point, self.own, self.precedents = slot, point, (), ()
        self.sample = ()
        self.links = self.forecasts = _NOTHING
        self.radius = self.version = -1
        self.forecast_count, self.is_outdated, self.equations = 0, False, None
        self.limits = None

    @cython.cfunc
    def gap(self, precedent: cython.Py_ssize_t) -> float:
        return self.links.floats[2 * precedent]

    @cython.cfunc
    def forecast_of(self, precedent: cython.Py_ssize_t) -> cython.Py_ssize_t:
        return cython.cast(cython.Py_ssize_t, self.links.floats[2 * precedent + 1])

    @cython.cfunc
    def forecast(self, number: cython.Py_ssize_t) -> cython.p_double:
        return self.forecasts.floats_from(number * (self.point.size + _LISTED))

    @cython.cfunc
    def targets(self, number: cython.Py_ssize_t) -> cython.p_double:
        return self.forecasts.floats_from(number * (self.point.size + _LISTED) + self.point.size)

    @cython.ccall
    def end_of_option(self, first: cython.Py_ssize_t) -> cython.Py_ssize_t:
        """The place after the last precedent that has the same option as this one."""
        leader: Transition = self.precedents[first]
        other: Transition
        for at in range(first + 1, len(self.precedents)):
            other = self.precedents[at]
            if other.label != leader.label:
                return at
        return len(self.precedents)

    def draw_sample(self) -> None:
        """By priority sampling (Duffield, Lund and Thorup, 2007), which keeps sums unbiased."""
        step: Transition
        by_option: dict[Any, list[Transition]] = {}
        for step in self.own:
            step.boost = 1
            by_option.setdefault(step.label, []).append(step)
        sample = []
        for steps in by_option.values():
            if len(steps) > _MOST_RESULTS:
                priorities = np.array([step.count / step.draw for step in steps])
                threshold = np.partition(priorities, -_MOST_RESULTS - 1)[-_MOST_RESULTS - 1]
                steps[:] = [steps[at] for at in (priorities > threshold).nonzero()[0].tolist()]
                for step in steps:
                    step.boost = max(threshold / step.count, 1.0)
            sample += steps
        self.sample = tuple(sample)

    def rulings(self) -> list[tuple[Legal, float]]:
        """What the rules allow here, with the share of the visits in which they did, largest first.

        There are several only if a rule reads a field that is no part of the state.
        """
        visits: dict[Any, float] = {}
        step: Transition
        for step in self.own:
            legal = step.legal or Legal()
            visits[legal] = visits.get(legal, 0.0) + step.count
        total = sum(visits.values())
        return sorted([(legal, count / total) for legal, count in visits.items()], key=_commonest)

    @cython.ccall
    def has_taken(self, label: Any) -> cython.bint:
        transition: Transition
        for transition in self.own:  # noqa: SIM110 (A compiled method cannot hold a generator.)
            if transition.label == label:
                return True
        return False


def _commonest(ruling: tuple[Legal, float]) -> tuple[float, str, list[str]]:
    """Ties do not depend on the order in which the steps came."""
    legal, share = ruling
    return -share, legal.forced or "", sorted(legal.forbidden)
