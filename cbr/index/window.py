"""A table as it would be with only some of its experiences: those of a period, or that pass a test.

A window keeps every row, so that it shares the table's columns and kernels. What it changes is
worked out when it is first asked for, and only for the cases that lie partly in it.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from cbr.core import records, values
from cbr.core.arrays import Floats, Mask, Rows
from cbr.core.backend import Key
from cbr.core.lazy import lazy
from cbr.index.columns import Column
from cbr.index.histories import History
from cbr.index.pages import Period, Tally
from cbr.index.quantised_codes import QuantisedCodes
from cbr.index.table import CONFIRMED, COUNT, EARLIEST, OUTCOMES, REWARDS, SEEN, Table
from cbr.schema.features import Reader
from cbr.storage import events, experiences
from cbr.storage.events import Repeat, Varying

_TALLIED = [REWARDS, OUTCOMES, CONFIRMED, SEEN, COUNT]


def births(table: Table) -> Floats:
    """When each case first happened. Minus infinity if one of its experiences has no time."""
    own = np.fmax(table.role("time"), -np.inf)
    return np.minimum(own, table.facts[EARLIEST, : table.size])


class _Scratch:
    """A copy of a table's facts, which each window in turn writes its own into."""

    def __init__(self, table: Table) -> None:
        self._table, self._facts = table, table.facts.copy()
        self._changed = np.zeros(0, np.intp)

    def with_figures(self, rows: Rows, figures: Floats) -> Floats:
        for fact, column in zip(_TALLIED, figures.T, strict=True):
            self._facts[fact, self._changed] = self._table.facts[fact].take(self._changed)
            self._facts[fact, rows] = column
        self._changed = rows
        return self._facts


def _with_histories(table: Table) -> Rows:
    facts = table.facts[:, : table.size]
    return np.flatnonzero((facts[COUNT] > 1) | (facts[OUTCOMES] > 0) | (facts[SEEN] > -np.inf))


class Window(Table):
    """To be read, and only until the table is written or another window is opened on it."""

    def __init__(
        self,
        table: Table,
        period: Period,
        firsts: Mask | None = None,
        narrowed: Callable[[list[History]], list[History]] | None = None,
    ) -> None:
        """`firsts` and `narrowed` give the records and the events that pass some further test."""
        self.__dict__.update(table.__dict__)
        del self.__dict__["facts"]
        self._derived, self._by_solution = {}, None
        self._whole, self.period, self._passing, self._narrowed = table, period, firsts, narrowed
        self._role_rows: dict[str, Floats] = {}
        self._counts: dict[int, float] = {}

    @property
    def whole(self) -> Table:
        return self._whole

    @lazy
    def known(self) -> Mask:
        """The cases that had happened by `until`, whatever else is asked of them."""
        return self._whole.derived(births) <= self.period.until

    @lazy
    def _firsts(self) -> Mask:
        period, own = self.period, self._whole.role("time")
        if self._is_plain:
            return ~(own > period.end)
        inside = (own >= period.start) & (own <= period.end)
        if period.undated:
            inside |= np.isnan(own)
        return inside if self._passing is None else inside & self._passing

    @property
    def _is_plain(self) -> bool:
        """Whether it leaves out nothing but the future."""
        period = self.period
        to_the_end = period.start == -math.inf and period.end == period.until
        return to_the_end and period.undated and self._passing is None

    @lazy
    def present(self) -> Mask:
        """The cases that have an experience in it."""
        if self._is_plain:
            return self.known
        found = self._firsts.copy()
        rows, figures = self._cut
        found[rows[figures[:, -1] > 0]] = True
        return found

    def has_first(self, row: int) -> bool:
        return bool(self._firsts[row])

    def history_at(self, row: int) -> History:
        return self._histories([row])[0]

    def _histories(self, rows: list[int]) -> list[History]:
        partitions, ids = self.partitions, self.ids
        found = [self.histories[partitions[row], ids[row]] for row in rows]
        if self._narrowed:
            several = np.flatnonzero(self._whole.facts[COUNT].take(rows) > 1).tolist()
            for at, history in zip(
                several, self._narrowed([found[at] for at in several]), strict=True
            ):
                found[at] = history
        return found

    def row(self, key: Key) -> int | None:
        return self._whole.row(key)

    @lazy
    def _cut(self) -> tuple[Rows, Floats]:
        """The cases whose histories are not wholly in it, each with its `_TALLIED` facts."""
        rows, period = self._whole.derived(_with_histories), self.period
        confirmed, seen, count, earliest = self._whole.facts[CONFIRMED : EARLIEST + 1].take(rows, 1)
        firsts = self._firsts.take(rows)
        latest = np.fmax(confirmed, seen)
        overlaps = (earliest <= period.end) & ~(latest < period.start)
        is_inside = firsts & ~(latest > period.end)
        if period.start > -math.inf or not period.undated:
            is_inside &= earliest > period.start
        has_later = firsts & (latest > period.until)
        is_cut = (firsts | overlaps | (earliest == -np.inf)) & (~is_inside | bool(self._narrowed))
        cut = np.where(count > 1, is_cut, has_later)
        rows, firsts = rows[cut], firsts[cut]
        histories = self._histories(rows.tolist())
        figures = Tally(period).of_each(histories, firsts)
        figures[:, -1] += firsts
        for at, history in enumerate(histories):
            if history.has_timed_notes:
                self._add_notes(rows.item(at), history, figures[at])
        figures[figures == -np.inf] = np.nan
        return rows, figures

    def _add_notes(self, row: int, history: History, figures: Floats) -> None:
        if self.has_first(row) and (first := history.first(self._whole.has_own_outcome(row))):
            figures[:2] += first.reward or 0, 1
        if history.confirmed_at() <= self.period.until:
            figures[3] = max(figures[3], history.confirmed_at())

    @lazy
    def facts(self) -> Floats:
        """A case that is not `present` keeps the table's."""
        if not self.histories or not len(self._cut[0]):
            return self._whole.facts
        rows, figures = self._cut
        kept = figures[:, -1] > 0
        return self._whole.derived(_Scratch).with_figures(rows[kept], figures[kept])

    def partial_rows(self) -> Rows:
        return self._cut[0] if self.histories else super().partial_rows()

    def counts_of(self, rows: Rows) -> Floats:
        counts, known = self._whole.counts_of(rows).tolist(), self._counts
        listed = rows.tolist()
        if fresh := [
            row for row, count in zip(listed, counts, strict=True) if count > 1 and row not in known
        ]:
            firsts = self._firsts.take(fresh)
            tallied = Tally(self.period).of_each(self._histories(fresh), firsts)
            known.update(zip(fresh, (tallied[:, -1] + firsts).tolist(), strict=True))
        return np.array([known.get(row, 1.0) for row in listed])

    def role(self, name: str) -> Floats:
        """A case that is yet to happen has no solution. A record that is left out has no time and
        no outcome, which matters only if its case is in the window by another experience."""
        if name not in (("time", "outcome", "solution") if self.histories else ("solution",)):
            return self._whole.role(name)
        if name not in self._role_rows:
            kept = self.known if name == "solution" else self._firsts
            if name != "solution" and not self._is_plain:
                kept = kept | (self.known & ~self.present)
            self._role_rows[name] = np.where(kept, self._whole.role(name), np.nan)
        return self._role_rows[name]

    def _role_with_room(self, name: str) -> Floats:
        return self.role(name)

    def column(self, reader: Reader) -> tuple[Floats, Column]:
        stored, column = self._whole.column(reader)
        self.values = self._whole.values
        if reader.field == self.schema.solution:
            stored = np.where(self.known, stored, np.nan)
        return stored, column

    def quantised(self) -> QuantisedCodes:
        return self._whole.quantised()

    def _stand_in(self, row: int) -> Repeat | None:
        """The first of a case's repeats that is in the window, if its own record is not."""
        if self.has_first(row) or self.key(row) not in self.histories:
            return None
        period = self.period
        for _, page in sorted(self.history_at(row).pages.items()):
            if page.earliest <= period.end and (page.is_mixed or page.newest >= period.start):
                for event in events.decode(page.point.body):
                    if isinstance(event, Repeat) and period.has(events.instant(event.at)):
                        return event
        return None

    def shown_ids(self, rows: Rows) -> Sequence[str]:
        if not self.histories:
            return super().shown_ids(rows)
        found = ((row, self._stand_in(row)) for row in rows.tolist())
        return [values.spelling(x.id) if x else self.ids[row] for row, x in found]

    def shown(self, row: int) -> tuple[str, str] | None:
        """The id and the body of the repeat that results give in place of the case's record."""
        if (repeat := self._stand_in(row)) is None:
            return None
        fields = self.histories[self.key(row)].note(Varying) or experiences.varying(self.schema)
        record = experiences.record_of(self.case(row), fields, repeat)
        return values.spelling(repeat.id), records.body_of(record, self.schema.search.vector)
