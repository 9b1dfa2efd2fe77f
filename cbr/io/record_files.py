"""Files whose values have types. Their names follow the schema's, and their blanks a table's."""

import collections
import contextlib
import functools
import hashlib
import re
from collections.abc import Callable, Iterator

from cbr.core import records, values
from cbr.core.records import respelled
from cbr.errors import InputError, ValidationError, show
from cbr.io import cells, continuations
from cbr.io.column_types import UNTYPED, ColumnType, Convert, Typing
from cbr.io.expectations import ExpectedColumns
from cbr.io.options import ReadOptions
from cbr.io.record_formats import LocatedRecord
from cbr.io.survey import Survey
from cbr.schema import field_names

_LONG_INTEGER = re.compile(r"-?[0-9]{16,}")  # Quoted on purpose: a float would lose its end.


class _Blank:
    """The kind of a text that may stand for a missing value."""


def _is_quantity(text: str) -> bool:
    return bool(cells.numbers(text)) and not (
        cells.is_padded(text) or _LONG_INTEGER.fullmatch(text)
    )


class RecordFile:
    """Text stays as it is, except in a field of numbers or dates, or one that the schema types."""

    def __init__(
        self,
        source: Callable[[], Iterator[LocatedRecord]],
        options: ReadOptions,
        warn: Callable[[str], None],
        *,
        loose: bool = False,
        exact: bool = False,
    ) -> None:
        """Writers of a `loose` format put dates in quotes, and numbers too.

        Nothing is guessed about an `exact` file.
        """
        self._rows = source
        self._options = options
        self._warn = warn
        self._loose = loose and not exact
        self.exact = exact
        self._not_numbers: set[str] = set()
        self._not_dates: set[str] = set()
        self._blanks: dict[str, str] = {}
        self.count = 0
        digest = hashlib.blake2b(digest_size=6)
        self._kinds: dict[str, set[type]] = collections.defaultdict(set)
        for place, record in self._source():
            self.count += 1
            if not isinstance(record, InputError):
                digest.update(records.encode(record).encode())
                for name, value in record.items():
                    kind = self._see(name, value, place) if type(value) is str else type(value)
                    self._kinds[name].add(kind)
        self.digest = digest.hexdigest()
        self.names = list(self._kinds)

    def _source(self) -> Iterator[LocatedRecord]:
        return continuations.joined(self._rows())

    def _see(self, name: str, text: str, place: str) -> type:
        """Note what a text rules out for its field, and give its kind: `str` or `_Blank`."""
        if not text or text.lower() in values.BLANKS:
            if text and name not in self._blanks:
                self._blanks[name] = f"{place}: {show(name)} is {show(text)}"
            return _Blank
        if name not in self._not_numbers and not _is_quantity(text):
            self._not_numbers.add(name)
        if name not in self._not_dates and not self._is_date(text):
            self._not_dates.add(name)
        return str

    def _is_date(self, text: str) -> bool:
        """Whether it is plainly a date. A program wrote it, so 24.04.01 is likelier a version."""
        given = self._options.date_format
        if not given and cells.look(text) == cells.DOTTED:
            return False
        return values.is_iso(text) or bool(cells.dates(text.strip(), given))

    def _guess(self, name: str) -> ColumnType | None:
        """For a field that no schema describes. UNKNOWN reads its texts as a table's cells."""
        kinds = self._kinds[name] - {_Blank, type(None)}
        if kinds & {int, float} and str not in kinds:
            return ColumnType.NUMBERS
        if self._loose and kinds == {str} and name not in self._not_dates:
            return ColumnType.DATES
        quoted = str in kinds and kinds <= {str, int, float} and name not in self._not_numbers
        is_amount = self._loose and quoted and not field_names.is_label(name)
        return ColumnType.UNKNOWN if is_amount else None

    def _surveys(self, names: list[str]) -> dict[str, Survey]:
        if not names:
            return {}
        surveys = {name: Survey(name, self._options) for name in names}
        for place, record in self._source():
            for name, survey in surveys.items():
                if isinstance(record, dict) and self._needs_reading(record, name):
                    survey.see([record[name].strip()], functools.partial("{}".format, place))
        return surveys

    def _guessed(self, typing: Typing, want: ColumnType) -> Convert | None:
        """Text that turns out to be ambiguous is left as it came."""
        name = typing.survey.name
        if typing.survey.code:
            return None
        try:
            convert = typing.converter(want)
        except InputError as error:
            self._warn(f"{error} As it is, {show(name)} stays text.")
            return None
        if name in self._blanks:
            among = "dates" if want is ColumnType.DATES else "numbers"
            self._warn(f"{self._blanks[name]} among {among}. Such values are read as missing.")
        return convert

    def _converters(self, expected: ExpectedColumns, names: dict[str, str]) -> dict[str, Convert]:
        given = {name: expected.want(names[name]) for name in self._kinds}
        guessed = {
            name: self._guess(name)
            for name, want in given.items()
            if want is ColumnType.UNKNOWN and not self.exact
        }
        typed = {name: want for name, want in given.items() if want not in UNTYPED}
        wants = {
            name: want
            for name, want in (typed | guessed).items()
            if want and self._kinds[name] & {str, _Blank}
        }
        surveys = self._surveys(list(wants))
        conventions = {convention for each in surveys.values() for convention in each.proof}
        converters = {}
        for name, want in wants.items():
            typing = Typing(surveys[name], conventions, self._warn)
            convert = self._guessed(typing, want) if name in guessed else typing.converter(want)
            if convert:
                converters[name] = convert
        return converters

    def _needs_reading(self, record: records.Record, name: str) -> bool:
        """Whether a value is text to convert. ISO dates and an export's values stay unchanged."""
        value = record.get(name)
        if not isinstance(value, str) or values.is_iso(value) or name in records.unfit(record):
            return False
        if self.exact:
            with contextlib.suppress(ValidationError):
                values.number(value)
                return False
        return not self.exact or values.truth(value) is None

    def placed(self, expected: ExpectedColumns) -> Iterator[LocatedRecord]:
        names = respelled(self.names, expected.wants)
        converters = self._converters(expected, names)
        renamed = any(old != new for old, new in names.items())
        for place, record in self._source():
            if not isinstance(record, InputError):
                for name, convert in converters.items():
                    if self._needs_reading(record, name):
                        record[name] = convert(record[name].strip())
                if renamed:
                    record = {names[name]: value for name, value in record.items()}
            yield place, record
