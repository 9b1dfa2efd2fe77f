"""What the text in one cell could mean. Its column decides among the readings."""

import contextlib
import datetime as dt
import functools
import re
from collections.abc import Iterable
from typing import Any

from cbr import values

BLANKS = frozenset({"?", "n/a", "na", "#n/a", "nan", "null", "-", "\u2013", "\u2014"})
"""Missing values, but only among numbers, dates and truths: "NA" is also a continent."""
POINT, COMMA, DAY_FIRST, MONTH_FIRST = ".", ",", "day first", "month first"
Readings = dict[str, Any]
"""The value under each convention that allows the text."""

_SPACES = " \xa0\u202f'\u2019"
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,300}")
_PLAIN_DECIMAL = re.compile(r"-?[0-9]{1,300}\.([0-9]{1,2}|[0-9]{4,})")
_WITH_UNIT = re.compile(r"-?[$€£¥] ?[\d.,]+|-?[\d.,]+( ?[$€£¥%]| [^\W\d]{1,4})")
_PADDED = re.compile(r"0[0-9]+|\+[0-9]{8,}")  # Codes and telephone numbers.
ZERO_END, ONE_PLACE, BARE_E, NO, OTHER_TRUTH = "zero_end", "one_place", "bare_e", "no", "truth"
_LOOKS = re.compile(
    rf"\d+(?:[.,](?:(?P<{ONE_PLACE}>\d)|(?P<{ZERO_END}>\d0))|(?P<{BARE_E}>e\d+))"
    rf"|(?P<{NO}>no)|(?P<{OTHER_TRUTH}>yes|true|false)",
    re.I,
)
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
_CLOCK = re.compile(
    r"(?:,? +|T)(\d\d?:\d\d(?::\d\d(?:\.\d+)?)?) ?([AP]M)? ?(Z|UTC|[-+][\d:]{4,5})?$", re.I
)
_DOTTED = re.compile(r"\d\d?\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d")  # Stricter, as 3.1.10 is a version.
_PARTS = re.compile(r"(?:[a-z]+day,? |[a-z]{3}, )?(\w+)[-/ .]+(\w+)[-/ .,]+(\d+)", re.I)
_NAMED = [
    f"{order} {year}" for year in ("%Y", "%y") for order in ("%d %b", "%d %B", "%b %d", "%B %d")
]


def is_integer(text: str) -> bool:
    """Whether the text is an integer that loses nothing by becoming one."""
    return _INTEGER.fullmatch(text) is not None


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
    return _PADDED.fullmatch(text) is not None


def look(text: str) -> str:
    """A trait of the spelling that the value would not keep, or "".

    >>> [look(text) for text in ("1.10", "1,9", "1E5", "1.25")]
    ['zero_end', 'one_place', 'bare_e', '']
    """
    return str(match.lastgroup) if (match := _LOOKS.fullmatch(text)) else ""


def numbers(text: str) -> Readings:
    """
    >>> numbers("1.234,5"), numbers("1,234")
    ({',': 1234.5}, {'.': 1234, ',': 1.234})
    """
    found: Readings = {}
    for mark, (pattern, plain) in _NUMBERS.items():
        if match := pattern.fullmatch(text):
            found[mark] = (float if match[3] or match[4] else int)(text.translate(plain))
    return found


def _strptime(text: str, formats: Iterable[str]) -> dt.datetime | None:
    for each in formats:
        with contextlib.suppress(ValueError, re.error):
            return dt.datetime.strptime(text, each)
    return None


@functools.lru_cache(1 << 14)
def _days(text: str) -> dict[str, dt.datetime | None]:
    if not (match := _PARTS.fullmatch(text)):
        return {}
    spaced = re.sub(r"(?<=\d)(st|nd|rd|th)\b|(?<=sep)t\b", "", " ".join(match.groups()).lower())
    if not spaced.replace(" ", "").isdigit():
        found = _strptime(spaced, _NAMED)
    elif " " in text:
        return {}
    elif len(match[1]) == 4:
        found = _strptime(spaced, ["%Y %m %d"])
    elif "." in text:
        found = _strptime(spaced, ["%d %m %Y", "%d %m %y"]) if _DOTTED.fullmatch(text) else None
    else:
        orders = {DAY_FIRST: "%d %m", MONTH_FIRST: "%m %d"}
        return {name: _strptime(spaced, [f"{x} %Y", f"{x} %y"]) for name, x in orders.items()}
    return {DAY_FIRST: found, MONTH_FIRST: found}


def _time(clock: re.Match[str]) -> str | None:
    hour, rest = clock[1].split(":", 1)
    hours = int(hour) % 12 + 12 * (clock[2].upper() == "PM") if clock[2] else int(hour)
    zone = (clock[3] or "").upper().replace("UTC", "Z")
    try:
        return "T" + dt.time.fromisoformat(f"{hours:02}:{rest}{zone}").isoformat()
    except ValueError:
        return None


def dates(text: str, date_format: str | None = None) -> Readings:
    """As ISO text.

    >>> dates("03/04/2025")
    {'day first': '2025-04-03', 'month first': '2025-03-04'}
    >>> dates("30/Sep/21 5:20 PM")[DAY_FIRST]
    '2021-09-30T17:20:00'
    """
    if date_format and (moment := _strptime(text, [date_format])):
        timed = re.search("%[HIXc]", date_format)
        return dict.fromkeys(
            (DAY_FIRST, MONTH_FIRST), (moment if timed else moment.date()).isoformat()
        )
    if not 6 <= len(text) <= 60:
        return {}
    clock = _CLOCK.search(text)
    if (time := _time(clock) if clock else "") is None:
        return {}
    day = text[: clock.start()] if clock else text
    if date_format and (moment := _strptime(day, [date_format])):
        return dict.fromkeys((DAY_FIRST, MONTH_FIRST), moment.date().isoformat() + time)
    return {order: found.date().isoformat() + time for order, found in _days(day).items() if found}


def is_word(cell: object) -> bool:
    """Whether a cell is text that could not be a value of another type."""
    if not isinstance(cell, str) or cell.lower() in BLANKS or cell.lower() in values.TRUTHS:
        return False
    return not numbers(cell) and not dates(cell)
