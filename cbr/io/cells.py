"""What the text in one cell could mean. Its column decides among the readings."""

import re
from decimal import Decimal
from typing import Any

from cbr.core import values
from cbr.io import date_spellings

# The decimal marks. They and the two orders of a date are the conventions.
POINT, COMMA = ".", ","
Readings = dict[str, Any]
"""The value under each convention that allows the text."""

_SPACES = " \xa0\u202f'\u2019"
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,300}")
_PLAIN_DECIMAL = re.compile(r"-?[0-9]{1,300}\.([0-9]{1,2}|[0-9]{4,})")
_WHOLE = re.compile(rf"({_INTEGER.pattern})(?:[.,]00?)?")
_WITH_UNIT = re.compile(r"-?[$€£¥] ?[\d.,]+|-?[\d.,]+( ?[$€£¥%]| [^\W\d]{1,4})")
_CURRENCY = r"[A-Z]{0,2}\$|[¢-¥\u20a0-\u20c0]|USD|EUR|GBP|JPY|CHF|CNY|INR|CAD|AUD"
_UNIT = re.compile(
    rf"^(?P<sign>[-+\u2212]?)(?P<before>{_CURRENCY})\s?|\s?(?P<after>{_CURRENCY}|%)$"
)
_PADDED = re.compile(r"0[0-9]+|\+[0-9]{8,}")  # Codes and telephone numbers.
_DURATION = re.compile(r"([0-9]{1,9}):([0-5][0-9]):([0-5][0-9](?:\.[0-9]+)?)")
# The traits that `look` tells.
ZERO_END = "zero_end"  # 1.10
ONE_PLACE = "one_place"  # 1.9
BARE_E = "bare_e"  # 1E5
NO = "no"  # A truth, or Norway's code.
OTHER_TRUTH = "truth"  # yes, true or false
SPACED = "spaced"  # 555 123 456
SHORT_DATE = "short_date"  # 3-1-10
DURATION = "duration"  # 12:30:00, which could be a time of day.
LONG_DURATION = "long_duration"  # 26:15:00, which could not.
DOTTED = "dotted"  # 24.04.01
_LOOKS = re.compile(
    rf"\d+(?:[.,](?:(?P<{ONE_PLACE}>\d)|(?P<{ZERO_END}>\d0))|(?P<{BARE_E}>e\d+))"
    rf"|(?P<{NO}>no)|(?P<{OTHER_TRUTH}>yes|true|false)"
    rf"|(?P<{SPACED}>(?:\+\d{{1,3}}|\d{{3}})(?: \d{{3}}){{2,}})"
    rf"|(?P<{SHORT_DATE}>(?:\d-\d\d?|\d\d-\d)-\d\d)"
    rf"|(?:(?P<{DURATION}>[01]?\d|2[0-3])|(?P<{LONG_DURATION}>\d+)):[0-5]\d:[0-5]\d(?:\.\d+)?"
    rf"|(?P<{DOTTED}>\d+\.\d+\.\d\d?)",
    re.I,
)
# Full-width digits and signs, and the digits and marks of Arabic, Persian, Hindi, Bengali and Thai.
_TO_ASCII = {code: code - 0xFEE0 for code in (0xFF04, 0xFF05, *range(0xFF0B, 0xFF1B))}
_TO_ASCII |= {
    zero + n: ord("0") + n for zero in (0x660, 0x6F0, 0x966, 0x9E6, 0xE50) for n in range(10)
}
_TO_ASCII |= {0x66B: ord("."), 0x66C: ord(","), 0xFFE5: ord("¥")}
_NUMBERS = {
    mark: (
        re.compile(
            rf"[-+\u2212]?(?=[{mark}]?[0-9])([0-9]{{0,300}}|[1-9][0-9]{{0,2}}([{group}][0-9]{{3}}){{1,9}})"
            rf"([{mark}][0-9]*)?([eE][-+]?[0-9]+)?"
        ),
        str.maketrans({mark: ".", "\u2212": "-"} | dict.fromkeys(group)),
    )
    for mark, group in ((POINT, COMMA + _SPACES), (COMMA, POINT + _SPACES))
}


def in_ascii(text: str) -> str:
    return text if text.isascii() else text.translate(_TO_ASCII)


def is_integer(text: str) -> bool:
    """Whether the text is an integer that loses nothing by becoming one."""
    return _INTEGER.fullmatch(text) is not None


def whole(text: str) -> int | None:
    """
    >>> whole("155.0"), whole("155"), whole("1.10"), whole("007")
    (155, 155, None, None)
    """
    match = _WHOLE.fullmatch(text)
    return int(match[1]) if match else None


def is_plain_decimal(text: str) -> bool:
    """Whether the text has a point that can only be a decimal mark, and `float` reads it."""
    return _PLAIN_DECIMAL.fullmatch(text) is not None


def has_unit(text: str) -> bool:
    """
    >>> [has_unit(text) for text in ("$9,000", "15 %", "12 km", "A4")]
    [True, True, True, False]
    """
    return _WITH_UNIT.fullmatch(text) is not None


def is_padded(text: str) -> bool:
    """Whether the text is digits that a number would spoil: 007, or a telephone number."""
    return _PADDED.fullmatch(in_ascii(text)) is not None


def look(text: str) -> str:
    """A trait of the spelling that the value would not keep, or "".

    >>> [look(text) for text in ("1.10", "1,9", "1E5", "1.25")]
    ['zero_end', 'one_place', 'bare_e', '']
    """
    match = _LOOKS.fullmatch(text)
    return str(match.lastgroup) if match else ""


def numbers(text: str) -> Readings:
    """
    >>> numbers("1.234,5"), numbers("1,234")
    ({',': 1234.5}, {'.': 1234, ',': 1.234})
    """
    readings: Readings = {}
    text = in_ascii(text)
    for mark, (pattern, plain) in _NUMBERS.items():
        if match := pattern.fullmatch(text):
            readings[mark] = (float if match[3] or match[4] else int)(text.translate(plain))
    return readings


def quantity(text: str, shares: bool = False) -> tuple[str, Readings] | None:
    """The unit and the number of money or a percentage. With `shares`, 51% is 0.51.

    >>> quantity("($1,200.50)"), quantity("7,5 %", shares=True)
    (('$', {'.': -1200.5}), ('%', {',': 0.075}))
    """
    if len(text) > 60:
        return None
    text = in_ascii(text)
    owed = text.startswith("(") and text.endswith(")")  # As accountants write a negative number.
    text = text[1:-1] if owed else text
    if not (match := _UNIT.search(text)):
        return None
    unit = match["before"] or match["after"]
    number = _UNIT.sub(r"\g<sign>", text, count=1)
    readings = numbers("-" + number if owed else number)
    if shares and unit == "%":
        readings = {mark: float(Decimal(repr(x)) / 100) for mark, x in readings.items()}
    return (unit, readings) if readings else None


def duration(text: str) -> float | None:
    """In seconds.

    >>> duration("26:15:00")
    94500
    """
    if not (match := _DURATION.fullmatch(text)):
        return None
    seconds = float(match[3]) if "." in match[3] else int(match[3])
    return 3600 * int(match[1]) + 60 * int(match[2]) + seconds


def dates(text: str, date_format: str | None = None) -> Readings:
    """As ISO text."""
    return date_spellings.readings(in_ascii(text) if len(text) <= 80 else text, date_format)


def is_word(cell: object) -> bool:
    """Whether a cell is text that could not be a value of another type."""
    if not isinstance(cell, str) or cell.lower() in values.BLANKS or cell.lower() in values.TRUTHS:
        return False
    return not numbers(cell) and not dates(cell)
