"""A grid as typed records. One pass surveys the columns, and each later pass converts them."""

import collections
import functools
import hashlib
import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

from cbr.core import records
from cbr.core.records import TYPES, respelled
from cbr.errors import InputError, ValidationError, printable
from cbr.io.cells import POINT
from cbr.io.column_types import SEMICOLONS, ColumnType, Convert, Typing, as_text
from cbr.io.expectations import ExpectedColumns
from cbr.io.grids import Row
from cbr.io.options import ReadOptions
from cbr.io.record_formats import LocatedRecord
from cbr.io.survey import WORD, Survey
from cbr.io.table_bounds import TableRows

_BATCH_CELLS = 100_000


class _Column(NamedTuple):
    at: int
    name: str
    want: ColumnType


def _all_named(headers: list[str]) -> Iterator[str]:
    """An unnamed column is column_1 or the like, with underscores if a header has that name."""
    taken = set(headers)
    for at, header in enumerate(headers, 1):
        spare = (f"column_{at}" + "_" * count for count in itertools.count())
        yield header or next(name for name in spare if name not in taken)


class TableFile:
    exact = False

    def __init__(
        self,
        grid: Callable[[], Iterator[Row]],
        name: str,
        options: ReadOptions,
        delimiter: str | None,
        warn: Callable[[str], None],
        *,
        exported: bool = False,
        decimal_point: bool = False,
    ) -> None:
        """A spreadsheet has no `delimiter`. An `exported` file spells its keys as a base did.

        With `decimal_point`, the file is known to have a point for its decimal mark.
        """
        self._rows: Callable[[], TableRows] = lambda: TableRows(
            grid(), name, options.header, warn, exported=exported
        )
        self._name = name
        self._warn = warn
        self._exported = exported
        rows = self._rows()
        given = rows.names
        surveys = [
            Survey(column, options, spreadsheet=delimiter is None) for column in _all_named(given)
        ]
        self.count, self.digest = self._survey(rows, surveys)
        self._surveys = {
            at: each
            for at, each in enumerate(surveys)
            if (given[at] or each.kinds) and each.name != TYPES
        }
        headed = any(given)
        for at in self._surveys:
            if headed and at and not given[at]:
                warn(
                    f"{name}: column {at + 1} has values and no name. Name it, or if the line "
                    "taken for the header is a title, remove that."
                )
        counts = collections.Counter(survey.name for survey in self._surveys.values())
        self.names = list(counts)
        self._lists = {name for name, count in counts.items() if count > 1}
        self._conventions = {mark for each in surveys if each.kind != WORD for mark in each.proof}
        if delimiter == ";":
            self._conventions.add(SEMICOLONS)
        elif (delimiter == "," or decimal_point) and "," not in self._conventions:
            self._conventions.add(POINT)

    def _survey(self, rows: TableRows, surveys: list[Survey]) -> tuple[int, str]:
        """Show each column's cells to its survey. Gives the number of rows, and their digest."""
        count = 0
        digest = hashlib.blake2b(records.encode(rows.names).encode(), digest_size=6)
        remaining = iter(rows)
        while batch := list(itertools.islice(remaining, _BATCH_CELLS // len(rows.names) + 1)):
            count += len(batch)
            good = [(number, row) for number, row in batch if isinstance(row, list)]
            digest.update(records.encode([row for _, row in good]).encode())
            place = functools.partial(self._place, [number for number, _ in good])
            columns = zip(*(row for _, row in good), strict=True)
            for survey, column in zip(surveys, columns, strict=False):
                survey.see(column, place)
        return count, digest.hexdigest()

    def _place(self, numbers: list[int], at: int) -> str:
        return f"{self._name} line {numbers[at]}"

    def _columns(self, expected: ExpectedColumns) -> Iterator[_Column]:
        names = respelled(self.names, expected.wants)
        for at, survey in self._surveys.items():
            name = names[survey.name]
            want = expected.want(name)
            yield _Column(
                at, name, ColumnType.EXACT if want is ColumnType.KEY and self._exported else want
            )

    def placed(self, expected: ExpectedColumns) -> Iterator[LocatedRecord]:
        # Plain tuples, which unpack fastest in the loop over every cell.
        converters: list[tuple[int, str, Convert]] = []
        lists: dict[str, list[int]] = collections.defaultdict(list)
        for column in self._columns(expected):
            survey = self._surveys[column.at]
            if survey.name in self._lists:
                lists[column.name].append(column.at)
                convert: Convert = as_text
            else:
                convert = Typing(survey, self._conventions, self._warn).converter(column.want)
            cached = functools.lru_cache(256, typed=True)(convert)
            converters.append((column.at, column.name, cached))
        for number, row in self._rows():
            place = f"{self._name} line {number}"
            if isinstance(row, InputError):
                yield place, row
                continue
            record = {}
            try:
                for at, name, convert in converters:
                    record[name] = convert(row[at])
            except ValidationError as invalid:
                yield place, invalid.at(f"{place}: {printable(name)}", row[at])
            else:
                for name, places in lists.items():
                    record[name] = [as_text(row[at]) for at in places if row[at] != ""]
                expected.unpack(record)
                yield place, record
