"""A page of a history in figures, and the sum of those of its events that lie in a period."""

import math
from collections.abc import Iterable
from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import exp2, isnan

from cbr.core import values
from cbr.core.arrays import Floats, Mask
from cbr.core.backend import Point
from cbr.core.buffers import FLOAT, Buffer
from cbr.schema.reuse import RewardRange
from cbr.storage import events
from cbr.storage.events import Merged, Outcome, Receipt, Repeat, Sum

SCALE = 100
"""Rewards are summed as whole multiples of 2**-100, so their order cannot matter."""

SORTS = ("folded", "retained", "outcome", "receipt")
"""The events that a full partition lists only so many of."""

_NAN = cython.declare(cython.double, math.nan)
_INF = cython.declare(cython.double, math.inf)
_WITH_FIRST = cython.declare(cython.double, -math.inf)
"""In place of an experience's time: the event goes with the case's first experience."""


@cython.ccall
def sort_of(event: Any) -> cython.int:
    """Its place in `SORTS`, or -1."""
    kind = type(event)
    if kind is Repeat or kind is Merged:
        return 0 if kind is Merged and event.how == "folded" else 1
    if kind is Outcome:
        return 2 if event.event_id else -1
    return 3 if kind is Receipt else -1


@cython.cfunc
def _instant(at: Any) -> float:
    if at is None:
        return _NAN
    return at if type(at) is int or type(at) is float else values.instant(at)


@cython.final
@cython.cclass
class _Row:
    """What one event adds to its case."""

    born: float
    """The time of its experience."""
    at: float
    experiences: float
    outcomes: float
    total: float

    @cython.cfunc
    def read(self, event: Any, rewards: Any) -> cython.bint:
        """False if it adds nothing."""
        kind = type(event)
        if kind is Sum:
            self.at = _instant(event.at)
            self.born = _WITH_FIRST if event.at is None else self.at
            self.experiences, self.outcomes = event.experiences, event.outcomes
            self.total = event.total
            return True
        if kind is Repeat or kind is Merged:
            self.born = self.at = _instant(event.at)
            self.experiences = 1
        elif kind is Outcome and event.event_id:
            self.born = _WITH_FIRST if event.of is None else _instant(event.since)
            self.at, self.experiences = _instant(event.at), 0
        else:
            return False
        reward = event.reward
        self.outcomes, self.total = reward is not None, 0
        if reward is not None:
            is_plain = type(reward) is float or type(reward) is int
            self.total = reward if is_plain else rewards.unbounded(reward)
        return True


@cython.final
@cython.cclass
class Page:
    """Times are minus infinity where there is none, and `earliest` is then infinity."""

    point: Point
    size: cython.Py_ssize_t
    sizes: list[int]
    """How many events it has of each of the `SORTS`."""
    oldest: list[float]
    """The lowest stamp of each."""
    notes: tuple[Any, ...]
    """Its events that add nothing, but for receipts and propensities."""
    experiences: float
    outcomes: float
    total: float
    exact_total: int
    earliest: float
    """Of the experiences that its events belong to. Minus infinity if one has no time."""
    newest: float
    seen: float
    """The time of its latest experience."""
    latest: float
    """The time of its latest event."""
    is_mixed: cython.bint
    """Whether some event lacks a time."""
    has_first: cython.bint
    """Whether some event goes with the first experience."""
    has_sums: cython.bint
    has_merged: cython.bint
    _counting: cython.Py_ssize_t
    """How many of its events add something."""
    _rewards: Any
    _rows: Buffer | None
    _half_life: float
    _faded_experiences: float
    _faded_outcomes: float
    _faded_total: float

    def __init__(self, point: Point, rewards: RewardRange) -> None:
        self.point, self._rewards, self._rows = point, rewards, None
        self.size, self.sizes, self.notes, self.exact_total = 0, [0] * len(SORTS), (), 0
        self.experiences = self.outcomes = self.total = self._half_life = 0
        self._faded_experiences = self._faded_outcomes = self._faded_total = 0
        self.earliest, self.newest, self.seen, self.latest = _INF, -_INF, -_INF, -_INF
        self.is_mixed = self.has_first = self.has_sums = self.has_merged = False
        self.oldest, self._counting = [_INF] * len(SORTS), 0

    def take_in(self, more: list[Any]) -> None:
        """Count these events too. Its point must have them by now."""
        self.size += len(more)
        self._rows, self._half_life = None, 0
        row = _Row()
        for event in more:
            sort = sort_of(event)
            if sort >= 0:
                self.sizes[sort] += 1
                self.oldest[sort] = min(self.oldest[sort], event.stamp)
            if row.read(event, self._rewards):
                self._count(row, event)
            elif sort < 0 and type(event) is not events.Propensity:
                self.notes += (event,)

    @cython.cfunc
    def _count(self, row: _Row, event: Any) -> None:
        self._counting += 1
        self.experiences += row.experiences
        self.outcomes += row.outcomes
        self.total += row.total
        if row.total:
            self.exact_total += int(math.ldexp(row.total, SCALE))
        if row.born == _WITH_FIRST:
            self.has_first = True
        elif isnan(row.born):
            self.earliest = -_INF
        else:
            self.earliest, self.newest = min(self.earliest, row.born), max(self.newest, row.born)
        self.is_mixed = self.is_mixed or isnan(row.at) or isnan(row.born)
        seen = row.at if row.experiences else _NAN
        if row.at > self.latest:
            self.latest = row.at
        self.has_merged = self.has_merged or type(event) is Merged
        if type(event) is Sum:
            self.has_sums = self.has_sums or bool(event.experiences or event.outcomes)
            seen, confirmed = _instant(event.seen), _instant(event.confirmed)
            if confirmed > self.latest:
                self.latest = confirmed
        if seen > self.seen:
            self.seen = seen

    @cython.cfunc
    def rows(self, keep: cython.bint) -> Buffer:
        """The five figures of each event's `_Row`. One that adds nothing has no row."""
        if self._rows is not None:
            return self._rows
        rows, row = Buffer(np.empty(5 * self._counting), FLOAT), _Row()
        at: cython.Py_ssize_t = 0
        for event in events.decode(self.point.body):
            if row.read(event, self._rewards):
                own = rows.floats_from(at)
                own[0], own[1], own[2] = row.born, row.at, row.experiences
                own[3], own[4] = row.outcomes, row.total
                at += 5
        if keep:
            self._rows = rows
        return rows

    @cython.cfunc
    def fade(self, half_life: float) -> None:
        """Work out what its events weigh at the time of the latest."""
        if half_life == self._half_life:
            return
        rows = self.rows(False)
        self._half_life = half_life
        self._faded_experiences = self._faded_outcomes = self._faded_total = 0
        for at in range(0, rows.size, 5):
            weight = exp2((rows.floats[at + 1] - self.latest) / half_life)
            self._faded_experiences += weight * rows.floats[at + 2]
            self._faded_outcomes += weight * rows.floats[at + 3]
            self._faded_total += weight * rows.floats[at + 4]


# The columns of `Contents.figures`.
_EARLIEST = cython.declare(cython.int, 0)
_NEWEST = cython.declare(cython.int, 1)
_LATEST = cython.declare(cython.int, 2)
_SEEN = cython.declare(cython.int, 3)
_EXPERIENCES = cython.declare(cython.int, 4)
_OUTCOMES = cython.declare(cython.int, 5)
_TOTAL = cython.declare(cython.int, 6)
_IS_MIXED = cython.declare(cython.int, 7)
_HAS_FIRST = cython.declare(cython.int, 8)
_FADED_OUTCOMES = cython.declare(cython.int, 9)
_FADED_TOTAL = cython.declare(cython.int, 10)
_FADED_EXPERIENCES = cython.declare(cython.int, 11)
_WIDTH = cython.declare(cython.int, 12)


@cython.final
@cython.cclass
class Contents:
    """The figures of a history's pages, side by side, which is far quicker to go through."""

    pages: list[Page]
    figures: Buffer
    _half_life: float

    def __init__(self, pages: Iterable[Page]) -> None:
        self.pages, self._half_life = list(pages), 0
        self.figures = Buffer(np.zeros(_WIDTH * len(self.pages)), FLOAT)
        for at in range(len(self.pages)):
            page: Page = self.pages[at]
            row = self.figures.floats_from(at * _WIDTH)
            row[_EARLIEST], row[_NEWEST] = page.earliest, page.newest
            row[_LATEST], row[_SEEN], row[_EXPERIENCES] = page.latest, page.seen, page.experiences
            row[_OUTCOMES], row[_TOTAL] = page.outcomes, page.total
            row[_IS_MIXED], row[_HAS_FIRST] = page.is_mixed, page.has_first

    @cython.cfunc
    def fade(self, half_life: float) -> None:
        if half_life != self._half_life:
            self._half_life = half_life
            for at in range(len(self.pages)):
                page: Page = self.pages[at]
                page.fade(half_life)
                row = self.figures.floats_from(at * _WIDTH)
                row[_FADED_OUTCOMES], row[_FADED_TOTAL] = page._faded_outcomes, page._faded_total
                row[_FADED_EXPERIENCES] = page._faded_experiences


@cython.final
@cython.cclass
class Period:
    """The experiences from `start` to `end`, and of their outcomes, those up to `until`."""

    start: float
    end: float
    until: float
    undated: cython.bint
    """Whether experiences without a time are in it."""

    def __init__(
        self,
        start: float = -math.inf,
        end: float = math.inf,
        until: float = math.inf,
        undated: cython.bint = True,
    ) -> None:
        self.start, self.end, self.until, self.undated = start, min(end, until), until, undated

    @cython.ccall
    def has(self, born: float) -> cython.bint:
        return self.undated if isnan(born) else self.start <= born <= self.end


@cython.final
@cython.cclass
class Tally:
    """Sums pages up. Those that lie wholly in the period, or outside it, are not read."""

    period: Period
    now: float
    experiences: float
    outcomes: float
    total: float
    seen: float
    latest: float

    def __init__(self, period: Period, now: float = 0.0) -> None:
        self.period, self.now = period, now
        self.experiences = self.outcomes = self.total = self.seen = self.latest = 0

    @cython.ccall
    def over(self, contents: Contents, with_first: cython.bint, half_life: float) -> None:
        """Start anew. `with_first` says if the first experience is in the period."""
        period, fades = self.period, half_life != _INF
        self.experiences = self.outcomes = self.total = 0
        self.seen = self.latest = -_INF
        if fades:
            contents.fade(half_life)
        for at in range(len(contents.pages)):
            page = contents.figures.floats_from(at * _WIDTH)
            has_first: cython.bint = page[_HAS_FIRST] > 0
            is_apart = page[_EARLIEST] > period.end or page[_NEWEST] < period.start
            is_inside = period.start <= page[_EARLIEST] and page[_NEWEST] <= period.end
            is_past = page[_LATEST] <= (min(period.until, self.now) if fades else period.until)
            if page[_IS_MIXED]:
                self._read(contents.pages[at], with_first, half_life)
            elif is_inside and is_past and (with_first or not has_first):
                self._add(page, half_life)
            elif not is_apart or (has_first and with_first):
                self._read(contents.pages[at], with_first, half_life)

    def of_each(self, histories: list[Any], with_first: Mask) -> Floats:
        """For each history, its `total`, `outcomes`, `latest`, `seen` and `experiences`."""
        found, firsts = Buffer(np.empty((len(histories), 5)), FLOAT), with_first.tolist()
        for at in range(len(histories)):
            self.over(histories[at].contents(), firsts[at], _INF)
            row = found.floats_from(5 * at)
            row[0], row[1], row[2] = self.total, self.outcomes, self.latest
            row[3], row[4] = self.seen, self.experiences
        return found.array

    @cython.cfunc
    def _add(self, page: cython.p_double, half_life: float) -> None:
        self.seen, self.latest = max(self.seen, page[_SEEN]), max(self.latest, page[_LATEST])
        if half_life == _INF:
            self.experiences += page[_EXPERIENCES]
            self.outcomes += page[_OUTCOMES]
            self.total += page[_TOTAL]
        else:
            weight = exp2((page[_LATEST] - self.now) / half_life)
            self.experiences += weight * page[_FADED_EXPERIENCES]
            self.outcomes += weight * page[_FADED_OUTCOMES]
            self.total += weight * page[_FADED_TOTAL]

    @cython.cfunc
    def _read(self, page: Page, with_first: cython.bint, half_life: float) -> None:
        rows, period = page.rows(True), self.period
        for at in range(0, rows.size, 5):
            born, time = rows.floats[at], rows.floats[at + 1]
            if time > period.until or not (with_first if born == _WITH_FIRST else period.has(born)):
                continue
            weight = 1.0
            if half_life != _INF and time < self.now:
                weight = exp2((time - self.now) / half_life)
            self.experiences += weight * rows.floats[at + 2]
            self.outcomes += weight * rows.floats[at + 3]
            self.total += weight * rows.floats[at + 4]
            if time > self.latest:
                self.latest = time
            if rows.floats[at + 2] and time > self.seen:
                self.seen = time
