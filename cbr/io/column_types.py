"""A column's type, settled from all of its cells."""

import enum
import re
from collections.abc import Callable, Collection, Sequence
from typing import Any

import attrs

from cbr.core import values
from cbr.errors import InputError, ValidationError, printable, show
from cbr.io import cells, date_spellings
from cbr.io.cells import COMMA, POINT
from cbr.io.survey import (
    BLANK,
    CONVENTIONS,
    DATE,
    ERROR,
    NUMBER,
    PADDED,
    TRUTH,
    UNKNOWN_ZONE,
    WORD,
    Sighting,
    Survey,
)
from cbr.schema import field_names

SEMICOLONS = "semicolons"
"""Among a file's conventions: semicolons delimit it, as is usual beside decimal commas."""
_SHARE = "share"
_FIXES = {
    NUMBER: "Pass --decimal . or --decimal , to name the decimal mark",
    DATE: "Pass --date-format %d/%m/%Y or %m/%d/%Y, or write dates as 2025-03-31",
}
_CLOCK_NAMES = {"hour", "hr", "minute", "min", "second", "sec", "day", "week", "month"}
_BIRTH_NAMES = {"born", "birth", "birthday", "birthdate", "dob"}
_DATE_NAMES = {"date", "day", "at", "on", "created", "updated", "opened", "closed", "resolved"}
_DATE_NAMES |= _BIRTH_NAMES
_FUTURE_NAMES = {"due", "expiry", "expire", "expiration", "maturity", "until", "deadline", "end"}
_FUTURE_NAMES |= {"expected", "planned"}
_YEARS_AHEAD = 20
Convert = Callable[[Any], Any]


class ColumnType(enum.Enum):
    """What a schema asks of a column. A tuple lists the kinds that its cells are converted to."""

    UNKNOWN = "unknown"
    """No schema describes the column, so its cells decide."""
    UNSCORED = "unscored"
    """Converted only if all its cells are plainly of one kind."""
    EXACT = "exact"
    """Text as it is spelt, unless every cell is an integer."""
    KEY = "key"
    """As EXACT, but a column of whole numbers may have them as 155.0."""
    CLASSES = "classes"
    """As EXACT, but a column of numbers is numbers, with its marks for missing ones."""
    NUMBERS = (NUMBER,)
    SHARES = (NUMBER, _SHARE)
    """Numbers that go no higher than 1, so that 51% is 0.51."""
    DATES = (DATE,)
    TRUTHS = (TRUTH,)
    REWARDS = (NUMBER, TRUTH)
    FRACTIONS = (NUMBER, TRUTH, _SHARE)
    TIMES = (DATE, NUMBER)


UNTYPED = {
    ColumnType.UNKNOWN,
    ColumnType.UNSCORED,
    ColumnType.EXACT,
    ColumnType.KEY,
    ColumnType.CLASSES,
}
"""The wants that list no kinds."""


def as_text(cell: Any) -> Any:
    return None if cell == "" else values.spelling(cell)


def _as_whole(cell: Any) -> Any:
    return cells.whole(cell) if type(cell) is str else cell


def is_date_name(name: str) -> bool:
    return field_names.has_word(name, _DATE_NAMES)


@attrs.frozen
class Typing:
    """Chooses how a surveyed column is converted."""

    survey: Survey
    file_conventions: Collection[str]
    """The decimal marks and date orders that the rest of the file shows."""
    warn: Callable[[str], None]

    def _at(self, sighting: Sighting) -> str:
        return f"{sighting.place}: {printable(self.survey.name)} is {show(sighting.cell)}"

    def _two_ways(self, one: Sighting, other: Sighting, fix: str) -> InputError:
        return InputError(
            f"{printable(self.survey.name)} is {show(one.cell)} at {one.place}, and "
            f"{show(other.cell)} at {other.place}. {fix}."
        )

    def _check_date_format(self, given: str) -> None:
        """Refuse a date that fits the format only with its day and month swapped.

        A date that fits has one reading for both orders, so a date that proves an order did not.
        """
        swapped = re.sub("%[dm]", lambda code: "%m" if code[0] == "%d" else "%d", given)
        for sighting in filter(None, map(self.survey.proof.get, CONVENTIONS[DATE])):
            if len(cells.dates(sighting.cell, swapped)) == 2:
                raise InputError(
                    f"{self._at(sighting)}, which does not fit the date format {show(given)}. "
                    "Correct the date, or the format."
                )

    def _convention(self, kind: str) -> str:
        """The column's own evidence decides, and after it that of the rest of the file."""
        survey = self.survey
        options = survey.options
        if kind == NUMBER and options.decimal:
            return options.decimal
        if kind == DATE and options.date_format:
            self._check_date_format(options.date_format)
        choices = CONVENTIONS.get(kind, ("",))
        proven = [each for each in choices if each in survey.proof]
        if len(proven) == 2 and kind in survey.ambiguous:
            one, other = (survey.proof[each] for each in proven)
            raise self._two_ways(one, other, f"Write all its {kind}s one way")
        likely = proven or [each for each in choices if each in self.file_conventions]
        if len(likely) == 1 or kind not in survey.ambiguous:
            return (likely or choices)[0]
        sighting = survey.ambiguous[kind]
        _, readings = cells.quantity(sighting.cell) or survey.readings(sighting.cell)
        first, second = readings.values()
        ambiguity = (
            f"{self._at(sighting)}, which is ambiguous: it could be {first} or {second}, "
            "and no other row tells."
        )
        may_be_comma = COMMA in sighting.cell or SEMICOLONS in self.file_conventions
        if kind == NUMBER and not may_be_comma:
            self.warn(f"{ambiguity} It is read as {first}. {_FIXES[kind]}.")
            return POINT
        raise InputError(f"{ambiguity} {_FIXES[kind]}.")

    def _warn_of_errors_and_durations(self, kinds: Sequence[str]) -> None:
        survey = self.survey
        if error := survey.first.get(ERROR):
            self.warn(f"{self._at(error)}, a formula's error. Such cells are read as missing.")
        if cells.LONG_DURATION in survey.first and NUMBER in kinds:
            self.warn(f"{show(survey.name)} has durations. They are read as seconds.")

    def _warn_of_serial_days(self) -> None:
        survey = self.survey
        if survey.serial_days and survey.only(NUMBER) and is_date_name(survey.name):
            self.warn(
                f"{show(survey.name)} is read as numbers, which look like a spreadsheet's count of "
                "days. If they are dates, format the column as dates and save the file again."
            )

    def _years_to_move_back(self) -> list[str]:
        """Of the two-digit years that would lie ahead, those that are of the last century."""
        survey = self.survey
        this_year = int(survey.today[:4])
        later = [year for year in survey.future if int(year) > this_year + 1]
        if field_names.has_word(survey.name, _FUTURE_NAMES):
            moved = []
        elif field_names.has_word(survey.name, _BIRTH_NAMES):
            moved = list(survey.future)
        else:  # Years that run on from the present, as a loan's do, stay where they are.
            moved = later if all(int(year) > this_year + _YEARS_AHEAD for year in later) else []
        if year := max(moved or later, default=None):
            self.warn(
                f"{self._at(survey.future[year])}, whose year is read as "
                f"{int(year) - 100 * bool(moved)}. If that is the wrong century, write the "
                "column's years with four digits."
            )
        return moved

    def _with_dates_settled(self, convert: Convert) -> Convert:
        """Warn of what the column's dates leave open, and put two-digit years in their century."""
        survey = self.survey
        if zoned := survey.first.get(UNKNOWN_ZONE):
            self.warn(
                f"{self._at(zoned)}, whose zone's name does not tell its offset. Such times are "
                "read as UTC. To be exact, write the offset, such as +05:30."
            )

        moved = self._years_to_move_back()

        def in_the_past(cell: Any) -> Any:
            iso = convert(cell)
            is_moved = type(iso) is str and iso is not cell and iso[:4] in moved
            return f"19{iso[2:]}" if is_moved and survey.is_future(cell, iso) else iso

        return in_the_past if moved else convert

    def typed(self, kinds: Sequence[str], strict: bool = False) -> Convert:
        """With `strict`, a cell of another kind is an error. Without, it stays as it is."""
        survey = self.survey
        decimal_given = survey.options.decimal
        conventions = {kind: self._convention(kind) for kind in kinds}
        numeric = NUMBER in conventions and DATE not in conventions
        decimal_point = numeric and conventions[NUMBER] == POINT
        if numeric and not strict and len(survey.units) > 1:
            one, other, *_ = survey.units.values()
            raise self._two_ways(one, other, "Write all its amounts in one unit")
        self._warn_of_errors_and_durations(kinds)

        def convert(cell: Any) -> Any:
            if type(cell) is not str:
                return cell
            if decimal_point and cells.is_plain_decimal(cell):
                return float(cell)
            if numeric and cells.is_integer(cell):
                return int(cell)
            kind, readings = survey.readings(cell) if cell else (BLANK, {})
            if kind == BLANK:
                return None
            if kind == WORD and numeric and not strict:
                if (seconds := cells.duration(cell)) is not None:
                    return seconds
                if quantity := cells.quantity(cell, shares=_SHARE in kinds):
                    kind = NUMBER
                    _, readings = quantity
            if kind in conventions and conventions[kind] in readings:
                return readings[conventions[kind]]
            if kind in conventions and not (decimal_given and kind == NUMBER):
                return next(iter(readings.values()))
            if strict:
                raise ValidationError(
                    f"not a {kinds[0]} like the rest of its column. Correct it, or leave it empty"
                    + ". If its row is part of the header, remove the row" * (cell == survey.top)
                )
            return cell

        return self._with_dates_settled(convert) if DATE in kinds else convert

    def _left_as_text(self, sighting: Sighting, why: str, kind: str = NUMBER) -> Convert:
        fix = f"type = {show('numeric' if kind == NUMBER else kind)}"
        self.warn(
            f"{self._at(sighting)}{why}, so the column is read as text. If it holds {kind}s, "
            f"correct such cells, or give it {fix} in a schema."
        )
        return as_text

    def _unknown_words(self) -> Convert:
        """For a column that no schema describes, and that is not plainly of one type."""
        survey = self.survey
        kinds, looks = survey.kinds, survey.looks
        commonest = max((NUMBER, DATE), key=kinds.__getitem__)
        durations = looks[cells.DURATION] + looks[cells.LONG_DURATION]
        if looks[cells.LONG_DURATION] and survey.only(WORD) and durations == kinds[WORD]:
            return self.typed([NUMBER])
        if survey.padded and field_names.is_label(survey.name):
            return as_text
        if survey.padded:
            short = survey.only(NUMBER) and survey.two_digits and survey.widths == {2}
            if short and field_names.has_word(survey.name, _CLOCK_NAMES):
                return self.typed([NUMBER])
            mostly_numbers = kinds[NUMBER] > max(2 * survey.padded, kinds[WORD])
            if short or mostly_numbers:
                return self._left_as_text(survey.first[PADDED], ", like a code")
        elif kinds[WORD] and survey.words_have_units:
            return self._left_as_text(survey.first[WORD], " with a unit")
        elif kinds[commonest] > kinds[WORD] > 0:
            return self._left_as_text(survey.first[WORD], f" among {commonest}s", commonest)
        return as_text

    def _unknown(self) -> Convert:
        survey = self.survey
        kind = survey.kind
        if kind == WORD:
            return self._unknown_words()
        if code := survey.code:
            return self._left_as_text(code, ", like a code", kind)
        if kind == NUMBER and survey.text_cells_only and survey.code_like:
            self.warn(
                f"{show(survey.name)} has numbers as text. They stay so unless a schema says "
                "numeric."
            )
            return as_text
        self._warn_of_serial_days()
        return self.typed([kind], strict=True)

    def _unscored(self) -> Convert:
        survey = self.survey
        kind = survey.kind
        if kind == WORD or not survey.only(kind) or survey.code_like or survey.code:
            return as_text
        try:
            return self.typed([kind], strict=True)
        except InputError:
            return as_text

    def converter(self, want: ColumnType) -> Convert:
        survey = self.survey
        dated = want in (ColumnType.UNKNOWN, ColumnType.TIMES) and is_date_name(survey.name)
        compact = survey.compact_days and survey.only(NUMBER)
        if compact and (dated or want is ColumnType.DATES):
            return date_spellings.compact
        if want is ColumnType.TIMES:
            self._warn_of_serial_days()
        if isinstance(want.value, tuple):
            return self.typed(want.value)
        if want is ColumnType.UNKNOWN:
            return self._unknown()
        if want is ColumnType.UNSCORED or (want is ColumnType.CLASSES and self.survey.only(NUMBER)):
            return self._unscored()
        if self.survey.integers or (want is ColumnType.KEY and self.survey.whole):
            return _as_whole
        return as_text
