"""What the cells of one column look like."""

import collections
import re
from collections.abc import Callable, Sequence
from typing import Any

from cbr.core import values
from cbr.io import cells
from cbr.io.cells import COMMA, DAY_FIRST, MONTH_FIRST, POINT
from cbr.io.options import Options
from cbr.schema.profile import is_stray

NUMBER, DATE, TRUTH, WORD, BLANK = "number", "date", "truth", "word", "blank"
PADDED, ERROR = "padded", "error"
CONVENTIONS = {NUMBER: (POINT, COMMA), DATE: (DAY_FIRST, MONTH_FIRST)}
Sighting = tuple[str, str]
"""A place, and the cell there."""
_VERSIONS = re.compile(r"(?i)(version|release|build|patch)s?$")
_SERIAL_DAYS = range(25_569, 60_000)  # From 1970 to 2064, as spreadsheets count days.


class Survey:
    def __init__(self, name: str, options: Options, spreadsheet: bool = False) -> None:
        """In a spreadsheet, a cell that is text may have been made so."""
        self.name, self.options = name, options
        self.kinds: collections.Counter[str] = collections.Counter()
        self.looks: collections.Counter[str] = collections.Counter()
        self.first: dict[str, Sighting] = {}
        """The first word, padded number, error value and cell of each look."""
        self.proof: dict[str, Sighting] = {}
        """By convention, the first cell that allows no other."""
        self.open: dict[str, Sighting] = {}
        """By kind, the first cell of two meanings."""
        self.units: dict[str, Sighting] = {}
        """By currency or percent sign, the first cell that has it."""
        self.widths: set[int] = set()
        """Those of the numbers that are spelled in a way that a code could be."""
        self.padded = 0
        self.text_cells_only = spreadsheet
        self.integers = self.whole = self.words_are_amounts = self.serial_days = True
        self.two_digits = True

    def readings(self, text: str) -> tuple[str, cells.Readings]:
        date_format = self.options.date_format
        if date_format and (found := cells.dates(text, date_format)):
            return DATE, found
        if found := cells.numbers(text):
            return NUMBER, found
        if (lowered := text.lower()) in values.BLANKS:
            return BLANK, {}
        if lowered in values.TRUTHS:
            return TRUTH, {"": values.TRUTHS[lowered]}
        return (DATE, found) if (found := cells.dates(text)) else (WORD, {})

    def see(self, column: Sequence[Any], place: Callable[[int], str]) -> None:
        def note(firsts: dict[str, Sighting], what: str, cell: str) -> None:
            if what not in firsts:
                firsts[what] = place(column.index(cell)), cell

        counts = collections.Counter(column)
        del counts[""]
        for cell, count in counts.items():
            if type(cell) is not str:
                self.kinds[TRUTH if type(cell) is bool else NUMBER] += count
                self.text_cells_only = False
                self.integers = self.integers and type(cell) is int
                self.whole = self.whole and type(cell) is int
                self._see_size(cell)
            elif not self.options.date_format and cells.is_integer(cell):
                self.kinds[NUMBER] += count
                if self.two_digits or self.serial_days:
                    self._see_size(int(cell))
            else:
                self.kinds[self._see_text(cell, count, note)] += count

    def _see_size(self, number: float) -> None:
        self.two_digits = self.two_digits and 0 <= number < 100
        self.serial_days = self.serial_days and _SERIAL_DAYS.start <= number < _SERIAL_DAYS.stop

    def _see_text(
        self, cell: str, count: int, note: Callable[[dict[str, Sighting], str, str], None]
    ) -> str:
        if look := cells.look(cell):
            self.looks[look] += count
            note(self.first, look, cell)
        self.integers = self.integers and cells.is_integer(cell)
        self.whole = self.whole and cells.whole(cell) is not None
        if POINT in self.proof and cells.is_plain_decimal(cell):
            self._see_size(float(cell))
            return NUMBER
        kind, readings = self.readings(cell)
        read_as = kind
        if kind == NUMBER:
            self._see_size(next(iter(readings.values())))
            if (padded := cells.is_padded(cell)) or look == cells.SPACED:
                self.widths.add(len(cell))
            if padded:
                self.padded += count
                note(self.first, PADDED, cell)
        elif kind == BLANK and cell.lower() in values.SPREADSHEET_ERRORS:
            note(self.first, ERROR, cell)
        elif kind == WORD:
            note(self.first, WORD, cell)
            self.words_are_amounts = self.words_are_amounts and cells.has_unit(cell)
            if amount := cells.amount(cell):
                note(self.units, amount[0], cell)
                read_as, readings = NUMBER, amount[1]
        if read_as in CONVENTIONS and len(readings) == 1:
            note(self.proof, next(iter(readings)), cell)
        elif len(set(readings.values())) > 1:
            note(self.open, read_as, cell)
        return kind

    @property
    def kind(self) -> str:
        """The type of all cells but the missing and a few strays."""
        best = max((NUMBER, DATE, TRUTH), key=self.kinds.__getitem__)
        others = self.kinds.total() - self.kinds[best] - self.kinds[BLANK]
        word = self.first.get(WORD, ("", ""))[1]
        fits = not others or (best != TRUTH and is_stray(word, others, self.kinds[best]))
        return best if self.kinds[best] and fits and not self.padded else WORD

    def only(self, kind: str) -> bool:
        """Whether every cell is of the kind, or missing."""
        return 0 < self.kinds[kind] == self.kinds.total() - self.kinds[BLANK]

    @property
    def code_like(self) -> bool:
        """Whether typing could spoil a code: version 1.10 beside 1.9, part 1E5, the country NO."""
        looks = self.looks
        if self.kind == TRUTH:
            return cells.NO in looks and cells.OTHER_TRUTH not in looks
        uneven = self.text_cells_only or cells.ONE_PLACE in looks
        return self.kind == NUMBER and (
            cells.BARE_E in looks or (cells.ZERO_END in looks and uneven)
        )

    @property
    def code(self) -> Sighting | None:
        """A cell more likely a code than a date or a number: 3-1-10, or 555 123 456 throughout."""
        if self.kinds[DATE] and not self.options.date_format:
            versions = _VERSIONS.search(self.name) and self.first.get(cells.DOTTED)
            return versions or self.first.get(cells.SHORT_DATE)
        alike = self.looks[cells.SPACED] == self.kinds[NUMBER] and len(self.widths) == 1
        return self.first.get(cells.SPACED) if alike else None
