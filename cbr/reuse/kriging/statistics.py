"""Running sums over the cases, from which kriging takes its weights, its means and its trend.

A case is taken in or out in constant time, and sums do not depend on the order of their terms. So
a new case counts at once, with no pass over the others.

What is summed is a case's *target*: 1 for its class, its number, or its rewards. Each class has a
*channel* of sums, and so has each option with rewards. A *group* is the cases that are estimated
together: those of one option if there are rewards, and otherwise all.
"""

from typing import Any, Literal

import cython
import numpy as np
from cython.cimports.libc.math import fabs, floor, isnan

from cbr.core import budget
from cbr.core.arrays import Floats, Mask, Rows
from cbr.core.buffers import BOOL, FLOAT, INT, Buffer
from cbr.index import case_outcomes
from cbr.index.table import Table
from cbr.reuse import solutions
from cbr.reuse.kriging import log_scale
from cbr.reuse.kriging.axes import Axis, LabelAxis, axis_of
from cbr.schema.schema import Schema

Target = Literal["classes", "numbers", "rewards"]

# Products of two features are summed within these limits.
_MOST_LABELS = cython.declare(cython.Py_ssize_t, 16)
_MOST_FEATURES = 100
_MOST_CELLS = 2_000_000
_PRECISION_LOST = 1e9


@cython.ccall
def is_whole(total: float) -> cython.bint:
    """A case keeps only the total of its rewards. A whole one is taken for wins and losses."""
    return fabs(total - floor(total + 0.5)) < 1e-9


@cython.final
@cython.cclass
class Sums:
    """A row for each channel or group. It grows both ways."""

    cells: Buffer
    width: cython.Py_ssize_t
    height: cython.Py_ssize_t

    def __init__(self) -> None:
        self.cells, self.width, self.height = Buffer(np.zeros((1, 1)), FLOAT), 1, 1

    @cython.cfunc
    def row(self, at: cython.Py_ssize_t, width: cython.Py_ssize_t) -> cython.p_double:
        """A row with at least so many cells. Pointers taken before are void."""
        if at >= self.height or width > self.width:
            taller = at + at // 4 + 1 - self.height if at >= self.height else 0
            wider = width + width // 4 - self.width if width > self.width else 0
            self.cells = Buffer(np.pad(self.cells.array, [(0, taller), (0, wider)]), FLOAT)
            self.height, self.width = self.height + taller, self.width + wider
        return self.cells.floats_from(at * self.width)


@cython.final
@cython.cclass
class Statistics:
    target: str
    by_option: cython.bint
    """Whether each channel is a group of its own."""
    learns: cython.bint
    """Whether a trend is needed: under "auto", and for the comparables of any estimate."""
    axes: list[Axis]
    owners: list[int]
    """For each slot, the feature that it is a bin of, or -1. Slot 0 is the whole of the cases."""
    channels: dict[str, int]
    """By the solution's label."""
    counts: Sums
    """By group and slot, the sum of the term over all observations."""
    sums: Sums
    """By channel and slot, the sum of the term times the target."""
    pair_counts: Sums
    pair_sums: Sums
    """The same for the product of two terms, in a triangle: places a > b are at a(a + 1)/2 + b."""
    paired: list[int]
    """The slots that have a place in that triangle, in its order."""
    has_pairs: cython.bint
    cases: float
    """How many there are. One with several wins and losses counts once for each of them."""
    squares: float
    """The sum of the squared targets."""
    rewards: Any
    """The range of which rewards are summed as shares."""
    origin: float
    """What is taken from each number, so that large ones keep their precision."""
    models: dict[Any, Any]
    """What has been worked out from the sums as they are now."""
    included: Buffer
    """Which rows of the table have been taken in."""
    _entered: Buffer
    """For each of those, its channel, its count and its total."""
    _places: Buffer
    """By slot, one more than its place in `paired`, or 0."""
    _terms: Buffer
    _sizes: Buffer
    _most_squares: float
    _version: Any
    """The table's version, if the sums cover all its cases; otherwise None."""
    _partial: Any
    """The rows that were taken in with only some of their experiences."""

    def __init__(self, schema: Schema, target: Target) -> None:
        self.target, self.owners = target, [-1]
        self.learns = schema.reuse_settings.method == "auto" or target == "numbers"
        self.by_option = target == "rewards"
        self.axes = [axis_of(x, at, self.owners) for at, x in enumerate(schema.features.values())]
        self.channels = {"": 0} if target == "numbers" else {}
        self.counts, self.sums = Sums(), Sums()
        self.pair_counts, self.pair_sums, self.paired = Sums(), Sums(), []
        self.has_pairs = self._has_room(1)
        for axis in self.axes:
            axis.is_paired = self.has_pairs and bool(axis.slots)
        self.cases, self.squares, self.origin, self._most_squares = 0, 0, np.nan, 0
        self.models, self.rewards = {}, None
        self.included, self._entered = Buffer([], BOOL), Buffer([], FLOAT)
        self._places = Buffer([], INT)
        self._terms = Buffer(3 * len(self.axes), INT)
        self._sizes = Buffer(len(self.axes), FLOAT)
        self._version, self._partial = None, np.zeros(0, np.intp)

    @property
    def nbytes(self) -> int:
        held: list[Sums] = [self.counts, self.sums, self.pair_counts, self.pair_sums]
        return 8 * (sum([each.width * each.height for each in held]) + self._entered.size)

    def _has_room(self, channels: int) -> bool:
        """It judges by the most labels that features may have, so that no later one can matter."""
        terms = sum([_MOST_LABELS if isinstance(x, LabelAxis) else len(x.slots) for x in self.axes])
        fits = len(self.axes) <= _MOST_FEATURES and channels * terms * terms <= 2 * _MOST_CELLS
        return self.learns and fits

    def needs_rebuild(self) -> bool:
        """Whether removed cases have cost the sums their precision, or their pairs."""
        whole = self.sums.row(0, 1)[0]
        spread = self.squares - whole * whole / (self.counts.row(0, 1)[0] or 1)
        if self.target == "numbers" and not self._most_squares <= _PRECISION_LOST * spread:
            return True
        if not self.has_pairs:
            held = self.sums if self.target == "classes" else self.counts
            return self._has_room(max(1, int(np.count_nonzero(held.cells.array[:, 0]))))
        for axis in self.axes:
            if axis.slots and not axis.is_paired:
                self.counts.row(0, len(self.owners))
                if self.counts.cells.array[:, axis.slots[1:]].any(0).sum() <= _MOST_LABELS:
                    return True
        return False

    def holds(self, table: Table) -> bool:
        """Whether it is known to hold just the cases of this table, as they are now."""
        return bool(self._version == table.version)

    def follow(self, table: Table, allowed: Mask | None) -> None:
        """Come to hold the allowed cases of a table, or all."""
        self.rewards = table.rewards if self.by_option else None
        self.included.reserve(table.size)
        self._entered.reserve(3 * table.size)
        included = self.included.array[: table.size]
        rows = (~included if allowed is None else included != allowed).nonzero()[0]
        if len(self._partial) or table is not table.whole:
            partial = table.partial_rows()
            rows = np.union1d(rows, np.concatenate([partial, self._partial]))
            rows, self._partial = rows[rows < table.size], partial
        self._version = None
        if len(rows):
            self._enter(table, rows, allowed)
        if allowed is None:
            self._version = table.version

    def take_page(self, page: Table, allowed: Mask | None) -> None:
        """Add a page of a stream, for good."""
        self.included, self._entered = Buffer([], BOOL), Buffer([], FLOAT)
        self.follow(page, allowed)

    def release(self, table: Table, row: cython.Py_ssize_t) -> None:
        """The table calls it before a row changes. The next `follow` takes that row in again."""
        self._version = None
        if row < self.included.size and self.included.bytes[row]:
            self._replace(self._turn_to(table), table.values.shape[1], row, 0, 0, 0)
            self.included.bytes[row] = False

    @cython.cfunc
    def _turn_to(self, table: Table) -> Buffer:
        axis: Axis
        for axis in self.axes:
            axis.turn_to(table.columns[axis.column].vocabulary)
        return Buffer(table.whole.values, FLOAT)

    def _targets(self, table: Table, rows: Rows) -> tuple[Floats, Floats]:
        """Each case's count of observations, and their total."""
        if self.target == "rewards":
            totals, counts = case_outcomes.reward_totals(table, rows)
            return counts, totals
        counts = table.counts.take(rows)
        if self.target == "classes":
            return counts, counts
        numbers = table.derived(log_scale.targets).take(rows)
        if isnan(self.origin):
            self.origin = next(iter(numbers[~np.isnan(numbers)]), np.nan)
        with np.errstate(over="ignore"):
            return counts, counts * (numbers - self.origin)

    def _enter(self, table: Table, rows: Rows, allowed: Mask | None) -> None:
        found = self._targets(table, rows)
        counts, totals = Buffer(found[0], FLOAT), Buffer(found[1], FLOAT)
        listed, codes = Buffer(rows, INT), Buffer(table.role("solution").take(rows), FLOAT)
        wanted = Buffer(np.ones(len(rows), bool) if allowed is None else allowed.take(rows), BOOL)
        entries, labels = self._turn_to(table), solutions.labels(table)
        width: cython.Py_ssize_t = entries.array.shape[1]
        for at in range(listed.size):
            if at % 1024 == 1023:
                budget.pause()
            row, count, total = listed.ints[at], counts.floats[at], totals.floats[at]
            channel: cython.Py_ssize_t = 0
            if not (wanted.bytes[at] and count) or isnan(codes.floats[at]) or isnan(total):
                count = total = 0
            elif self.target != "numbers":
                channel = self._channel(labels[cython.cast(cython.Py_ssize_t, codes.floats[at])])
            self._replace(entries, width, row, channel, count, total)
            self.included.bytes[row] = wanted.bytes[at]

    @cython.cfunc
    def _channel(self, label: Any) -> cython.Py_ssize_t:
        if label not in self.channels:
            self.channels[label] = len(self.channels)
            if self.has_pairs and not self._has_room(len(self.channels)):
                self.has_pairs, self.pair_counts, self.pair_sums = False, Sums(), Sums()
                for axis in self.axes:
                    axis.is_paired = False
        return self.channels[label]

    @cython.cfunc
    def _replace(
        self,
        entries: Buffer,
        width: cython.Py_ssize_t,
        row: cython.Py_ssize_t,
        channel: cython.Py_ssize_t,
        count: float,
        total: float,
    ) -> None:
        """Have a row count for so much, in place of what it did."""
        entered = self._entered.floats_from(3 * row)
        old_count, old_total = entered[1], entered[2]
        if count == old_count and total == old_total:
            return
        if old_count:
            channel = cython.cast(cython.Py_ssize_t, entered[0])
            self._add_squares(-1, old_count, old_total)
        if count:
            self._add_squares(1, count, total)
        self._most_squares = max(self._most_squares, self.squares)
        entered[0], entered[1], entered[2] = channel, count, total
        axis: Axis
        for axis in self.axes:
            axis.read(entries.floats[axis.column * width + row])
        self._add_terms(channel, count - old_count, total - old_total)
        if self.has_pairs:
            self._add_products(channel, count - old_count, total - old_total)
        if self.models:
            self.models.clear()

    @cython.cfunc
    def _add_squares(self, sign: float, count: float, total: float) -> None:
        if self.by_option and is_whole(total):
            self.cases += sign * count
            self.squares += sign * total
        else:
            self.cases += sign
            self.squares += sign * total * total / count

    @cython.cfunc
    def group(self, channel: cython.Py_ssize_t) -> cython.Py_ssize_t:
        return channel if self.by_option else 0

    @cython.cfunc
    def _add_terms(self, channel: cython.Py_ssize_t, count: float, total: float) -> None:
        counts = self.counts.row(self.group(channel), len(self.owners))
        sums = self.sums.row(channel, len(self.owners))
        counts[0] += count
        sums[0] += total
        axis: Axis
        for axis in self.axes:
            if axis.slot >= 0:
                counts[axis.slot] += count
                sums[axis.slot] += total
            if not isnan(axis.size):
                counts[axis.slope] += count * axis.size
                counts[axis.slope + 1] += count * axis.size * axis.size
                sums[axis.slope] += total * axis.size

    @cython.cfunc
    def _place(self, slot: cython.Py_ssize_t) -> cython.Py_ssize_t:
        if slot >= self._places.size or not self._places.ints[slot]:
            self._places.reserve(slot + 1)
            self.paired.append(slot)
            self._places.ints[slot] = len(self.paired)
        return self._places.ints[slot] - 1

    @cython.cfunc
    def place(self, slot: cython.Py_ssize_t) -> cython.Py_ssize_t:
        """A slot's place in `paired`, or -1."""
        return self._places.ints[slot] - 1 if slot < self._places.size else -1

    @cython.cfunc
    def _add_products(self, channel: cython.Py_ssize_t, count: float, total: float) -> None:
        """Weights need each bin times each other. The trend needs the sizes times its own terms."""
        width = len(self.axes)
        places, sizes = self._terms.ints, self._sizes.floats
        bins: cython.Py_ssize_t = 0
        slopes: cython.Py_ssize_t = 0
        indicators: cython.Py_ssize_t = 0
        axis: Axis
        for axis in self.axes:
            if axis.is_paired and len(axis.slots) > 1 + _MOST_LABELS:
                axis.is_paired = False
            if not axis.is_paired:
                continue
            places[bins] = self._place(axis.slot)
            if isnan(axis.size):
                places[2 * width + indicators] = places[bins]
                indicators += 1
            else:
                places[width + slopes], sizes[slopes] = self._place(axis.slope), axis.size
                slopes += 1
            bins += 1

        cells = len(self.paired) * (len(self.paired) + 1) // 2
        counts = self.pair_counts.row(self.group(channel), cells)
        sums = self.pair_sums.row(channel, cells)
        for one in range(bins):
            for other in range(one):
                at = _cell(places[one], places[other])
                counts[at] += count
                sums[at] += total
        for one in range(slopes):
            place, amount = places[width + one], count * sizes[one]
            for other in range(one):
                counts[_cell(place, places[width + other])] += amount * sizes[other]
            for other in range(indicators):
                counts[_cell(place, places[2 * width + other])] += amount


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _cell(one: cython.Py_ssize_t, other: cython.Py_ssize_t) -> cython.Py_ssize_t:
    later = max(one, other)
    return (later * (later + 1) >> 1) + min(one, other)
