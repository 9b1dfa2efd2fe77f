"""A column's type, settled from all of its cells."""

import collections
import enum
import re
from collections.abc import Callable, Collection, Sequence
from typing import Any

from cbr import values
from cbr.errors import InputError, Misfit, printable, show
from cbr.files import cells
from cbr.files.cells import COMMA, DAY_FIRST, MONTH_FIRST, POINT
from cbr.files.options import Options
from cbr.schema.profile import is_stray

NUMBER, DATE, TRUTH, WORD, BLANK = "number", "date", "truth", "word", "blank"
_CONVENTIONS = {NUMBER: (POINT, COMMA), DATE: (DAY_FIRST, MONTH_FIRST)}
_FIXES = {
    NUMBER: "Pass --decimal . or --decimal , to name the decimal mark",
    DATE: "Pass --date-format %d/%m/%Y or %m/%d/%Y, or write dates as 2025-03-31",
}
Convert = Callable[[Any], Any]


class Want(enum.Enum):
    """What is known of a column before its cells are: the kinds that a schema asks for."""

    UNKNOWN = "unknown"
    UNSCORED = "unscored"
    EXACT = "exact"
    NUMBERS = (NUMBER,)
    DATES = (DATE,)
    TRUTHS = (TRUTH,)
    REWARDS = (NUMBER, TRUTH)
    TIMES = (DATE, NUMBER)


def _as_text(cell: Any) -> Any:
    return None if cell == "" else values.spelling(cell)


class Survey:
    def __init__(self, name: str, options: Options, spreadsheet: bool = False) -> None:
        """In a spreadsheet, a cell that is text may have been made so."""
        self.name, self._options = name, options
        self._text_cells_only = spreadsheet
        self._looks: set[str] = set()
        self.kinds: collections.Counter[str] = collections.Counter()
        self.integers, self.padded = True, 0
        self.proof: dict[str, tuple[str, str]] = {}
        """By convention, the first cell that allows no other, with its place."""
        self._open: dict[str, tuple[str, str]] = {}  # By kind, the first cell of two meanings.
        self._first_word = self._first_padded = ("", "")
        self._units = True

    def _readings(self, text: str) -> tuple[str, cells.Readings]:
        date_format = self._options.date_format
        if date_format and (found := cells.dates(text, date_format)):
            return DATE, found
        if found := cells.numbers(text):
            return NUMBER, found
        if (lowered := text.lower()) in cells.BLANKS:
            return BLANK, {}
        if lowered in values.TRUTHS:
            return TRUTH, {"": values.TRUTHS[lowered]}
        return (DATE, found) if (found := cells.dates(text)) else (WORD, {})

    def see(self, column: Sequence[Any], place: Callable[[int], str]) -> None:
        counts = collections.Counter(column)
        del counts[""]
        for cell, count in counts.items():
            if type(cell) is not str:
                self.kinds[TRUTH if type(cell) is bool else NUMBER] += count
                self.integers, self._text_cells_only = self.integers and type(cell) is int, False
                continue
            if not self._options.date_format and cells.is_integer(cell):
                self.kinds[NUMBER] += count
                continue
            self._looks.add(cells.look(cell))
            if POINT in self.proof and cells.is_plain_decimal(cell):
                self.kinds[NUMBER] += count
                continue
            kind, readings = self._readings(cell)
            self.integers = self.integers and cells.is_integer(cell)
            if kind == NUMBER and cells.is_padded(cell):
                if not self.padded:
                    self._first_padded = place(column.index(cell)), cell
                self.padded += count
            self._units = self._units and (kind != WORD or cells.has_unit(cell))
            if kind == WORD and not self.kinds[WORD]:
                self._first_word = place(column.index(cell)), cell
            elif kind in _CONVENTIONS and len(readings) == 1:
                if (convention := next(iter(readings))) not in self.proof:
                    self.proof[convention] = place(column.index(cell)), cell
            elif len(set(readings.values())) > 1 and kind not in self._open:
                self._open[kind] = place(column.index(cell)), cell
            self.kinds[kind] += count

    @property
    def kind(self) -> str:
        """The type of all cells but the missing and a few strays."""
        best = max((NUMBER, DATE, TRUTH), key=self.kinds.__getitem__)
        others = self.kinds.total() - self.kinds[best] - self.kinds[BLANK]
        fits = not others or (best != TRUTH and is_stray(others, self.kinds[best]))
        return best if self.kinds[best] and fits and not self.padded else WORD

    @property
    def _code_like(self) -> bool:
        """Whether typing could spoil a code: version 1.10 beside 1.9, part 1E5, the country NO."""
        looks = self._looks
        if self.kind == TRUTH:
            return cells.NO in looks and cells.OTHER_TRUTH not in looks
        uneven = self._text_cells_only or cells.ONE_PLACE in looks
        return self.kind == NUMBER and (
            cells.BARE_E in looks or (cells.ZERO_END in looks and uneven)
        )

    def _check_date_format(self, given: str) -> None:
        """A date that fits the format gives both orders one reading, so what is left did not."""
        swapped = re.sub("%[dm]", lambda code: "%m" if code[0] == "%d" else "%d", given)
        for place, cell in filter(None, map(self.proof.get, _CONVENTIONS[DATE])):
            if len(cells.dates(cell, swapped)) == 2:
                raise InputError(
                    f"{place}: {printable(self.name)} is {show(cell)}, which does not fit the date "
                    f"format {show(given)}. Correct the date, or the format."
                )

    def _convention(self, kind: str, customs: Collection[str]) -> str:
        """The column's own evidence decides, and after it that of the rest of the file."""
        if kind == NUMBER and self._options.decimal:
            return self._options.decimal
        if kind == DATE and self._options.date_format:
            self._check_date_format(self._options.date_format)
        choices = _CONVENTIONS.get(kind, ("",))
        proven = [each for each in choices if each in self.proof]
        if len(proven) == 2 and kind in self._open:
            (first, one), (second, other) = (self.proof[each] for each in proven)
            raise InputError(
                f"{printable(self.name)} is {show(one)} at {first}, and {show(other)} at {second}. "
                f"Write all its {kind}s one way."
            )
        likely = proven or [each for each in choices if each in customs]
        if len(likely) == 1 or kind not in self._open:
            return (likely or choices)[0]
        place, cell = self._open[kind]
        if kind == NUMBER and COMMA not in cell and "semicolons" not in customs:
            return POINT
        one, other = self._readings(cell)[1].values()
        raise InputError(
            f"{place}: {printable(self.name)} is {show(cell)}, which is ambiguous: it could be "
            f"{one} or {other}, and no other row tells. {_FIXES[kind]}."
        )

    def typed(
        self, kinds: Sequence[str], customs: Collection[str], strict: bool = False
    ) -> Convert:
        conventions = {kind: self._convention(kind, customs) for kind in kinds}
        forced = self._options.decimal
        plain = NUMBER in conventions and DATE not in conventions
        pointed = plain and conventions[NUMBER] == POINT

        def convert(cell: Any) -> Any:
            if type(cell) is not str:
                return cell
            if pointed and cells.is_plain_decimal(cell):
                return float(cell)
            if plain and cells.is_integer(cell):
                return int(cell)
            kind, readings = self._readings(cell) if cell else (BLANK, {})
            if kind == BLANK:
                return None
            if kind in conventions and conventions[kind] in readings:
                return readings[conventions[kind]]
            if kind in conventions and not (forced and kind == NUMBER):
                return next(iter(readings.values()))
            if strict:
                raise Misfit(
                    f"not a {kinds[0]} like the rest of its column. Correct it, or leave it empty"
                )
            return cell

        return convert

    def _explain_text(self, warn: Callable[[str], None]) -> None:
        typed = max((NUMBER, DATE), key=self.kinds.__getitem__)
        if self.padded:
            if 2 * self.padded < self.kinds[NUMBER] > self.kinds[WORD]:
                (place, word), name = self._first_padded, printable(self.name)
                warn(
                    f"{place}: {name} is {show(word)}, like a code, so the column is read as text."
                )
        elif self.kinds[WORD] and (self._units or self.kinds[typed] > self.kinds[WORD]):
            (place, word), name = self._first_word, printable(self.name)
            why = "with a unit" if self._units else f"among {typed}s"
            warn(f"{place}: {name} is {show(word)} {why}, so the column is read as text.")

    def converter(
        self, want: Want, customs: Collection[str], warn: Callable[[str], None]
    ) -> Convert:
        if isinstance(want.value, tuple):
            return self.typed(want.value, customs)
        kind = self.kind
        clean = self.kinds.total() == self.kinds[kind] + self.kinds[BLANK]
        if want is Want.EXACT:
            return self.typed([NUMBER], customs, True) if self.integers else _as_text
        if kind == WORD or (want is Want.UNSCORED and (not clean or self._code_like)):
            if want is Want.UNKNOWN:
                self._explain_text(warn)
            return _as_text
        if kind == NUMBER and self._text_cells_only and self._code_like:
            warn(
                f"{show(self.name)} has numbers as text. They stay so unless a schema says numeric."
            )
            return _as_text
        try:
            return self.typed([kind], customs, strict=True)
        except InputError:
            if want is Want.UNSCORED:
                return _as_text
            raise
