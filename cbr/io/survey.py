"""What the cells of one column look like."""

import collections
import datetime as dt
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from cbr.core import values
from cbr.io import cells, date_spellings
from cbr.io.cells import COMMA, POINT
from cbr.io.date_spellings import DAY_FIRST, MONTH_FIRST
from cbr.io.options import ReadOptions
from cbr.schema.profile import is_stray

# The kinds of cell.
NUMBER = "number"
DATE = "date"
TRUTH = "truth"
WORD = "word"
BLANK = "blank"
# Further keys of `Survey.first`.
PADDED = "padded"
ERROR = "error"
UNKNOWN_ZONE = "unknown_zone"

CONVENTIONS = {NUMBER: (POINT, COMMA), DATE: (DAY_FIRST, MONTH_FIRST)}
_VERSIONS = re.compile(r"(?i)(version|release|build|patch)s?$")
_SERIAL_DAYS = range(25_569, 60_000)  # From 1970 to 2064, as spreadsheets count days.


class Sighting(NamedTuple):
    place: str
    cell: str


class Survey:
    """Counts a column's cells by kind, and keeps the examples that warnings and errors quote."""

    def __init__(self, name: str, options: ReadOptions, spreadsheet: bool = False) -> None:
        """In a spreadsheet, a number that is stored as text may be meant as text."""
        self.name = name
        self.options = options
        self.kinds: collections.Counter[str] = collections.Counter()
        self.looks: collections.Counter[str] = collections.Counter()
        self.first: dict[str, Sighting] = {}
        """The first word, padded number, error value and cell of each look."""
        self.proof: dict[str, Sighting] = {}
        """By convention, the first cell that allows no other."""
        self.ambiguous: dict[str, Sighting] = {}
        """By kind, the first cell of two meanings."""
        self.units: dict[str, Sighting] = {}
        """By currency or percent sign, the first cell that has it."""
        self.widths: set[int] = set()
        """The lengths of the numbers that are padded or spaced, as a code could be."""
        self.top: Any = None
        """The cell just under the header."""
        self.padded = 0
        self.future: dict[str, Sighting] = {}
        """By year, the first date of a two-digit year that would lie after `today`."""
        self.today = dt.date.today().isoformat()
        # Each of these holds until a cell contradicts it.
        self.text_cells_only = spreadsheet
        self.integers = True
        self.whole = True
        self.words_have_units = True
        self.serial_days = True
        self.two_digits = True
        self.compact_days = True

    def readings(self, text: str) -> tuple[str, cells.Readings]:
        """A cell's kind, and its value under each convention."""
        date_format = self.options.date_format
        readings = cells.dates(text, date_format) if date_format else None
        if readings:
            return DATE, readings
        if readings := cells.numbers(text):
            return NUMBER, readings
        if (lowered := text.lower()) in values.BLANKS:
            return BLANK, {}
        if lowered in values.TRUTHS:
            return TRUTH, {"": values.TRUTHS[lowered]}
        if readings := cells.dates(text):
            return DATE, readings
        return WORD, {}

    def see(self, column: Sequence[Any], place: Callable[[int], str]) -> None:
        """Take in a batch of cells. `place` names the line of the cell at an index."""

        def note(firsts: dict[str, Sighting], what: str, cell: str) -> None:
            if what not in firsts:
                firsts[what] = Sighting(place(column.index(cell)), cell)

        if self.top is None and column:
            self.top = column[0]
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
                if self.two_digits or self.serial_days or self.compact_days:
                    self._see_size(int(cell))
            else:
                self.kinds[self._see_text(cell, count, note)] += count

    def _see_size(self, number: float) -> None:
        self.two_digits = self.two_digits and 0 <= number < 100
        self.serial_days = self.serial_days and _SERIAL_DAYS.start <= number < _SERIAL_DAYS.stop
        self.compact_days = self.compact_days and date_spellings.compact(number) is not None

    def is_future(self, cell: str, iso: str) -> bool:
        """Whether a date lies ahead, and its cell does not say in which century."""
        return iso[:10] > self.today and iso[:4] not in cells.in_ascii(cell)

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
            self.compact_days = False
            padded = cells.is_padded(cell)
            if padded or look == cells.SPACED:
                self.widths.add(len(cell))
            if padded:
                self.padded += count
                note(self.first, PADDED, cell)
        elif kind == DATE:
            iso = max(readings.values())
            if self.is_future(cell, iso):
                note(self.future, iso[:4], cell)
            if date_spellings.has_unknown_zone(cell):
                note(self.first, UNKNOWN_ZONE, cell)
        elif kind == BLANK and cell.lower() in values.SPREADSHEET_ERRORS:
            note(self.first, ERROR, cell)
        elif kind == WORD:
            note(self.first, WORD, cell)
            self.words_have_units = self.words_have_units and cells.has_unit(cell)
            if quantity := cells.quantity(cell):
                unit, readings = quantity
                note(self.units, unit, cell)
                read_as = NUMBER
        if read_as in CONVENTIONS and len(readings) == 1:
            note(self.proof, next(iter(readings)), cell)
        elif len(set(readings.values())) > 1:
            note(self.ambiguous, read_as, cell)
        return kind

    @property
    def kind(self) -> str:
        """The type of all cells but the missing and a few strays."""
        best = max((NUMBER, DATE, TRUTH), key=self.kinds.__getitem__)
        others = self.kinds.total() - self.kinds[best] - self.kinds[BLANK]
        word = self.first[WORD].cell if WORD in self.first else ""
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
        if _VERSIONS.search(self.name) and self.code_like and cells.ZERO_END in self.first:
            return self.first[cells.ZERO_END]
        alike = self.looks[cells.SPACED] == self.kinds[NUMBER] and len(self.widths) == 1
        return self.first.get(cells.SPACED) if alike else None
