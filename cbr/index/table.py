"""The cases of one scope as columns, kept up to date in place."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from cbr.core import paths, records
from cbr.core.arrays import Floats, Rows, picker
from cbr.core.backend import Address, Key, Partition, Point
from cbr.index import columns
from cbr.index.case_rows import FEW, ROW_BYTES, CaseRows, Unread
from cbr.index.columns import Column
from cbr.index.frequencies import DocumentFrequencies
from cbr.index.histories import Histories, History
from cbr.index.pages import Period
from cbr.index.quantised_codes import QuantisedCodes
from cbr.index.solution_index import SolutionIndex
from cbr.index.terms import Terms
from cbr.schema.features import Reader
from cbr.schema.reuse import RewardRange
from cbr.schema.schema import Schema
from cbr.similarity.comparer import Comparer
from cbr.similarity.vocabulary import Vocabulary
from cbr.storage.events import Event, Votes, checksum

_T = TypeVar("_T")
_BLOCK = 4095  # How many records are decoded at a time.
_MOST_SPARE = 16_384
_COLUMN_BYTES = 399  # Python's overheads.

# The rows of `Table.facts`, which has a column for each case.
STAMP = 0  # When the case's point was written, in microseconds since 1970.
SERIAL = 1  # The number of the write that put it in this table. No two writes share one.
WINDOW_PLACE = 2  # A hash of its id, from 0 to 1, that places it in condensing's moving window.
NEAREST_DISTANCE = 3  # A lower bound on the distance to its nearest mergeable case; NaN if new.
ABSORBER = 4  # The row of that nearest case, which would absorb this one in condensing.
ABSORBER_SERIAL = 5  # That case's SERIAL when it was found. ABSORBER holds while the two agree.
DRAW = 6  # A hash of its fields. The cases with the lowest draws make up the sample.
STATE = 7  # A hash of all that its repeats have in common with it.
# The rows from here on sum up the case's history, and are written together by `_tally`.
REWARDS = 8  # The sum of its rewards, without the outcome in the record itself.
OUTCOMES = 9  # How many rewards that sum holds.
CONFIRMED = 10  # The latest time of a later experience or outcome.
SEEN = 11  # The latest time of a later experience, or of a confirmation.
COUNT = 12  # How many experiences it stands for.
EARLIEST = 13  # The time of the earliest experience in its history; infinity for none.
AGREEING = 14  # Of the votes around it in a recorded audit, the weight of those that agree.
VOTES = 15  # The weight of all those votes.

_BLANK = np.zeros(VOTES + 1)
"""The facts of a new case. NaN stands for no time, or for what is worked out on first use."""
_BLANK[[COUNT, EARLIEST]] = 1, np.inf
_BLANK[[WINDOW_PLACE, NEAREST_DISTANCE, ABSORBER_SERIAL, DRAW, STATE, CONFIRMED, SEEN]] = np.nan


def _widened(array: Floats, blank: float | Floats, more: int) -> Floats:
    return np.concatenate([array, np.broadcast_to(blank, (len(array), more))], axis=1)


def _reward_range(table: "Table") -> RewardRange:
    totals, counts = table.facts[REWARDS : OUTCOMES + 1, : table.size]
    later = np.divide(totals, counts, out=np.full(table.size, np.nan), where=counts > 0)
    declared, seen = table.schema.rewards, np.concatenate([table.role("outcome"), later.round(9)])
    least, most = np.fmin.reduce(seen, initial=np.inf), np.fmax.reduce(seen, initial=-np.inf)
    found = declared.widened(float(least), float(most))
    table._may_exceed = found != declared
    return found


class Table(CaseRows):
    period = Period()
    """The experiences that it stands for: all, unless it is a `Window`."""

    def __init__(self, schema: Schema) -> None:
        super().__init__()
        self.schema = schema
        self.fields: set[str] = set()
        self.histories = Histories(schema.rewards)
        self.superseded: dict[Key, int] = {}
        """The stamps of the cases out of use. They have no row, but their ids are taken."""
        self.columns = [Column(reader) for reader in schema.readers]
        self._distinct = [column.vocabulary.values for column in self.columns]
        self.values: Floats = np.empty((len(self.columns), 0))
        """A row for each of `columns`, and a column for each case, with spare room at the end."""
        self.facts: Floats = np.empty((len(_BLANK), 0))
        """What else is known of each case, laid out likewise. The rows are listed above."""
        self.has_missing = False
        """Whether any case has ever lacked a feature."""
        self.has_invalid_values = False
        """Whether any column has an `invalid_value`."""
        self._may_exceed = True
        """False if every outcome is known to lie in the schema's range."""
        self.novelty_references: dict[Hashable, Any] = {}
        """What novelty has worked out, by a query's feature set."""
        self.terms = Terms()
        self.frequencies = DocumentFrequencies()
        self.comparers: dict[Hashable, Comparer] = {}
        """The kernels that have been made ready, by a query's feature set."""
        self.statistics: list[Any] = []
        """The sums that advice keeps over the cases. Each is told before a row changes."""
        self._at = {reader: at for at, reader in enumerate(schema.readers)}
        self._roles = {role: self._at[reader] for role, reader in schema.role_readers.items()}
        self._quantised: QuantisedCodes | None = None
        self._quantised_until = 0
        self._by_solution: SolutionIndex | None = None
        self._derived: dict[Callable[[Table], Any], Any] = {}
        self._writes = 0

    @classmethod
    def of(cls, schema: Schema, points: Iterable[Point]) -> "Table":
        table = cls(schema)
        table.put(list(points))
        return table

    @classmethod
    def laid_out(
        cls,
        schema: Schema,
        partition: Partition,
        ids: list[str],
        bodies: Unread,
        values: Floats,
        labels: Sequence[list[str] | None],
    ) -> "Table":
        """From columns that are at hand. Those whose `labels` are None are read anew."""
        table = cls(schema)
        size = len(ids)
        table._start_from(partition, ids, bodies)
        table._writes = size
        table.values = values
        table.facts = np.repeat(_BLANK[:, None], size, axis=1)
        table.facts[SERIAL] = np.arange(size)
        for column, known in zip(table.columns, labels, strict=True):
            for label in known or ():
                column.vocabulary.add(label)
        table._complete([at for at, known in enumerate(labels) if known is None])
        return table

    @classmethod
    def under(cls, schema: Schema, other: "Table") -> "Table":
        """Another table's cases under this schema: to be read, and only until that one changes."""
        table = cls(schema)
        table._share(other)
        table.fields = other.fields
        table.histories = other.histories
        if schema.rewards != other.schema.rewards:  # True and False stand for the range's ends.
            table.histories = Histories.of(schema.rewards, other.histories.points())
        table.terms = other.terms
        table.frequencies = other.frequencies
        table.superseded = other.superseded
        table._writes = other._writes
        table.values = np.empty((len(table.columns), other.size))
        table.facts = other.facts[:, : other.size].copy()
        for at, column in enumerate(table.columns):
            if column.reader in other._at:
                table.values[at], known = other.column(column.reader)
                column.vocabulary = known.vocabulary.lent()
                column.invalid_value = known.invalid_value
        table._complete([at for at, x in enumerate(table.columns) if x.reader not in other._at])
        table.has_missing = bool(np.isnan(table.values[: len(schema.features)]).any())
        for key in table.histories:
            table._tally(key)
        return table

    def _complete(self, unread: list[int]) -> None:
        """Read from the records the columns that were not at hand."""
        if unread:
            self.values[unread] = self._read([self.columns[at] for at in unread])
        self.has_invalid_values = any(column.invalid_value for column in self.columns)

    def prepare_for_writes(self) -> None:
        """Do now the work that the next few writes would otherwise wait for."""
        self.reserve(self.size + self.size // 32)
        self.all_bodies()
        self.row(((), ""))  # The first look-up indexes the ids.
        self.by_solution()
        self.histories.index()

    def _read(self, wanted: Sequence[Column]) -> Floats:
        values = np.full((len(wanted), self.values.shape[1]), np.nan)
        for start in range(0, self.size, _BLOCK):
            bodies = self.all_bodies()[start : start + _BLOCK]
            values[:, start : start + len(bodies)] = columns.block(wanted, bodies, set())
        return values

    def points(self, rows: Iterable[int]) -> Iterator[Point]:
        for row in rows:
            key = self.key(row)
            yield Point("case", *key, "", int(self.facts[STAMP, row]), self.bodies[row])
            if key in self.histories:
                yield from self.histories[key].points()

    def history(self, key: Key) -> list[Event]:
        return self.histories[key].events() if key in self.histories else []

    def history_at(self, row: int) -> History:
        return self.histories[self.key(row)]

    @property
    def whole(self) -> "Table":
        """The table that it is a `Window` on, or itself."""
        return self

    def partial_rows(self) -> Rows:
        """The cases of which a `Window` leaves out some experiences or outcomes."""
        return np.zeros(0, np.intp)

    def counts_of(self, rows: Rows) -> Floats:
        counts: Floats = self.facts[COUNT].take(rows)
        return counts

    def shown_ids(self, rows: Rows) -> Sequence[str]:
        """The ids by which results name these cases."""
        return picker(rows.tolist())(self.ids)

    def has_first(self, row: int) -> bool:
        """Whether the case's own record is among the experiences that the table stands for."""
        return True

    def stamp(self, address: Address) -> int | None:
        """The stamp of the point that the table holds for an address."""
        if address.kind != "case":
            return self.histories.stamp(address)
        key = address.partition, address.id
        row = self.row(key)
        return self.superseded.get(key) if row is None else int(self.facts[STAMP, row])

    @property
    def counts(self) -> Floats:
        """How many experiences each case stands for."""
        return self.facts[COUNT, : self.size]

    @property
    def rewards(self) -> RewardRange:
        """The schema's range of rewards, widened to hold each case's mean outcome."""
        table = self.whole
        return table.derived(_reward_range) if table._may_exceed else self.schema.rewards

    @property
    def version(self) -> tuple[int, int]:
        """Changes when a case is written or removed. Every SERIAL is below its first number."""
        return self._writes, self.size

    @property
    def nbytes(self) -> int:
        distinct = sum([column.vocabulary.nbytes for column in self.columns])
        arrays = self.values.nbytes * 17 // 16 + self.facts.nbytes + self.histories.nbytes
        arrays += ROW_BYTES * len(self.superseded) + self.terms.nbytes + self.frequencies.nbytes
        arrays += sum([each.nbytes for each in self.statistics])
        return arrays + self._bytes + distinct + _COLUMN_BYTES * len(self.columns)

    @property
    def needs_reload(self) -> bool:
        """Whether vocabularies hold so many values of removed cases that a reload would pay."""
        most = 2 * self.size + 4096
        return self._writes > most and any(len(each) > most for each in self._distinct)

    def column(self, reader: Reader) -> tuple[Floats, Column]:
        """A field's values. One that the schema does not name is read on first use."""
        if reader not in self._at:
            column = Column(reader)
            if isinstance(reader.field, str) and not self.may_have(reader.field):
                return np.full(self.size, np.nan), column
            self.values = np.concatenate([self.values, self._read([column])])
            self._let_go_of_arrays()
            self._at[reader] = len(self.columns)
            self.columns.append(column)
            self._distinct.append(column.vocabulary.values)
        at = self._at[reader]
        return self.values[at, : self.size], self.columns[at]

    def may_have(self, field: str) -> bool:
        """Whether some case has the field, or what it would be a part of."""
        return field in self.fields or not self.fields.isdisjoint(paths.prefixes(field))

    def solution(self, row: int) -> Any:
        return paths.value_at(self.case(row), self.schema.solution)

    def role(self, name: str) -> Floats:
        at = self._roles.get(name)
        return np.full(self.size, np.nan) if at is None else self.values[at, : self.size]

    def labels(self) -> Vocabulary:
        """The vocabulary of the solutions."""
        return self.columns[self._roles["solution"]].vocabulary

    def derived(self, compute: Callable[["Table"], _T]) -> _T:
        """A function of the table, remembered until the next write."""
        if compute not in self._derived:
            self._derived[compute] = compute(self)
        value: _T = self._derived[compute]
        return value

    def quantised(self) -> QuantisedCodes:
        """The features' quantised codes, made anew once most cases may be newer than the cells."""
        if self._quantised is None:
            features = list(self.schema.features.values())
            vocabularies = [column.vocabulary for column in self.columns]
            self._quantised = QuantisedCodes(features, vocabularies, self.values, self.size)
            self._quantised_until = self._writes + 2 * self.size
        return self._quantised

    def by_solution(self) -> SolutionIndex:
        if self._by_solution is None:
            self._by_solution = SolutionIndex(
                self.size,
                codes=self._role_with_room("solution"),
                counts=self.facts[COUNT],
                own=self._role_with_room("outcome"),
                later=self.facts[OUTCOMES],
            )
        return self._by_solution

    def _role_with_room(self, name: str) -> Floats:
        """As `role`, with the spare room that later cases will fill."""
        if name in self._roles:
            return self.values[self._roles[name], :]
        return np.broadcast_to(np.nan, self.values.shape[1])

    def _let_go_of_arrays(self) -> None:
        """Drop whatever holds a view of `values` or `facts`, which have been reallocated."""
        self.comparers.clear()
        self._by_solution = None

    def put(self, points: Sequence[Point]) -> None:
        self._derived.clear()
        cases = {(x.partition, x.id): x for x in points if x.kind == "case"}
        if cases:
            if self.superseded:
                for key in cases:
                    self.superseded.pop(key, None)
            self._put_cases(list(cases.values()))
            self.has_invalid_values = self.has_missing and any(
                [column.invalid_value for column in self.columns]  # noqa: C419 (a list is quicker)
            )
        touched = {key for key in cases if key in self.histories} if self.histories else set()
        if len(points) > len(cases):  # Some points may be of other kinds.
            for point in points:
                if point.was == "case":
                    self._forget(point.key)
                    self.superseded.pop(point.key, None)
                elif point.kind == "superseded":
                    self._forget(point.key)
                    self.superseded[point.key] = point.stamp
            touched |= self.histories.put(x for x in points if (x.was or x.kind) == "outcome")
        for key in touched:
            self._tally(key)

    def _put_cases(self, points: Sequence[Point]) -> None:
        old_size = self.size
        self.reserve(old_size + len(points))
        rows = self._list(points)
        if self.statistics:
            self._release([row for row in rows if row < old_size])
        first_serial = self._writes
        self._writes += len(points)
        if self._quantised and self._writes > self._quantised_until:
            self._quantised = None
        if len(points) <= FEW:
            for serial, (row, point) in enumerate(zip(rows, points, strict=True), first_serial):
                self.facts[SERIAL, row] = serial
                if self._by_solution and row < old_size:
                    self._by_solution.leave(row)
                self._put_one(row, point.stamp, records.decode(point.body))
            return
        self._by_solution, self._may_exceed = None, True
        block = columns.block(self.columns, [point.body for point in points], self.fields)
        at: slice | Rows = slice(old_size, self.size)
        if self.size - old_size < len(points):
            at = np.array(rows)
        self.values[:, at] = block
        self.facts[STAMP, at] = [point.stamp for point in points]
        self.facts[SERIAL, at] = np.arange(first_serial, self._writes)
        self.facts[NEAREST_DISTANCE, at] = self.facts[DRAW : STATE + 1, at] = np.nan
        if not self.has_missing:
            self.has_missing = bool(np.isnan(block[: len(self.schema.features)]).any())
        if self._quantised:
            self._quantised.encode(self.values, old_size, self.size)
            for row in rows:
                if row < old_size:
                    self._quantised.encode(self.values, row, row + 1)

    def _release(self, rows: Iterable[int]) -> None:
        for row in rows:
            for each in self.statistics:
                each.release(self, row)

    def _put_one(self, row: int, stamp: int, case: records.Record) -> None:
        self.fields.update(case)
        numbers = columns.row(self.columns, case)
        self.values[:, row] = numbers
        if "outcome" in self._roles:
            self._notice_reward(numbers[self._roles["outcome"]])
        self.facts[STAMP, row] = stamp
        self.facts[NEAREST_DISTANCE, row] = self.facts[DRAW, row] = np.nan
        self.facts[STATE, row] = np.nan
        if not self.has_missing:
            self.has_missing = any(map(math.isnan, numbers[: len(self.schema.features)]))
        if self._quantised:
            self._quantised.encode(self.values, row, row + 1)
        if self._by_solution:
            self._by_solution.enter(row)

    def _notice_reward(self, reward: float) -> None:
        if reward < self.schema.rewards.worst or reward > self.schema.rewards.best:
            self._may_exceed = True

    def reserve(self, size: int) -> None:
        """Make room for so many cases, and if that takes a copy, for some more."""
        if size <= self.values.shape[1]:
            return
        more = size + max(min(size // 2, _MOST_SPARE), size // 16) - self.values.shape[1]
        values = _widened(self.values, np.nan, more)
        facts = _widened(self.facts, _BLANK[:, None], more)
        self.values, self.facts = values, facts  # Together, for their widths must agree.
        self._let_go_of_arrays()
        if self._quantised:
            self._quantised.reserve(self.values.shape[1])

    def has_own_outcome(self, row: int) -> bool:
        return "outcome" in self._roles and not math.isnan(self.values[self._roles["outcome"], row])

    def _votes(self, row: int, history: History) -> tuple[float, float]:
        votes = history.note(Votes) if history.notes else None
        if votes and votes.checksum == checksum(self.schema, self.case(row)):
            return votes.agreeing, votes.total
        return 0, 0

    def _tally(self, key: Key) -> None:
        """Write a case's history into its facts."""
        if (row := self.row(key)) is None:
            return
        figures: Any = _BLANK[REWARDS:]
        if history := self.histories.get(key):
            figures = *history.summary(self.has_own_outcome(row)), *self._votes(row, history)
            self._notice_reward(figures[0] / figures[1] if figures[1] else math.nan)
        self._release([row])
        if self._by_solution:
            self._by_solution.leave(row)
        self.facts[REWARDS:, row] = figures
        if self._by_solution:
            self._by_solution.enter(row)

    def _forget(self, key: Key) -> None:
        """Remove a case. The last row moves into its place."""
        if (row := self.row(key)) is None:
            return
        last = self.size - 1
        self._release([row, last])
        if self._by_solution:
            for changing in {row, last}:
                self._by_solution.leave(changing)
        self._unlist(row)
        self.values[:, row] = self.values[:, last]
        self.facts[:, row] = self.facts[:, last]
        if self._quantised:
            codes = self._quantised.codes.array
            codes[:, row] = codes[:, last]
        self.facts[:, last] = _BLANK
        if self._by_solution and row < last:
            self._by_solution.enter(row)
