"""The dates that a cell's text could mean, as ISO text.

dateutil makes a date of almost any text, and settles 01/02/2024 without a word. So it is given only
text that has a day, a month and a year, and is asked once for each order of day and month.
"""

import contextlib
import datetime as dt
import functools
import re

DAY_FIRST, MONTH_FIRST = "day first", "month first"
Readings = dict[str, str]
"""The date under each order that allows the text."""

_COMPACT = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")
_ISO = re.compile(r"\d{4}-\d\d-\d\d($|[T ]\d\d:\d\d)|\d{8}T\d{4}")
_IN_DIGITS = re.compile(r"\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/])\d\d?\2(\d\d|\d{4})")
_DOTTED = re.compile(r"\d\d?\. ?\d\d?\. ?\d{4}|\d\d\.\d\d\.\d\d")  # Stricter: 3.1.10 is a version.
_MONTH = re.compile(r"(?<![a-z])(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)", re.I)
_WEEKDAY = re.compile(r"(mon|tue|wed|thu|fri|sat|sun)([a-z]{0,3}day)?,? +(?=\d)", re.I)
_CLOCK = re.compile(
    r"(?:,? +(?:at )?|T|:)(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?)"
    r"(?:\s?(?P<half>[AP])\.?M\.?)?"
    r"(?P<year> \d{4}(?= ))?"  # As git writes it.
    r"(?: ?(?:GMT|UTC)?(?P<sign>[-+])(?P<offset>\d\d?(?::?\d\d)?))?"
    r"(?: ?(?P<zone>Z|UTC?|GMT|(?-i:[A-Z]{1,3}T|MSK)))?(?: \([\w ]+\))?"
    r"(?P<last_year> \d{4})?$",  # As the Unix command `date` ends.
    re.I,
)
# RFC 2822's names, and Europe's. Others, such as IST and BST, each stand for several zones.
_ZONES = {"Z": 0, "UT": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2}
_ZONES |= {"EEST": 3, "EDT": -4, "EST": -5, "CDT": -5, "CST": -6, "MDT": -6, "MST": -7}
_ZONES |= {"PDT": -7, "PST": -8}
_NO_YEAR = dt.datetime(4, 1, 1)


def _in_both_orders(iso: str) -> Readings:
    return {DAY_FIRST: iso, MONTH_FIRST: iso}


def _strptime(text: str, date_format: str) -> dt.datetime | None:
    with contextlib.suppress(ValueError, re.error):
        return dt.datetime.strptime(text, date_format)
    return None


def _day(text: str, day: str, year: str, *, dayfirst: bool = False) -> str | None:
    """The date, unless dateutil could only make one by taking other numbers for day and year."""
    from dateutil import parser

    try:
        found = parser.parse(text, default=_NO_YEAR, dayfirst=dayfirst, ignoretz=True)
        if len(year) == 2:  # dateutil's century changes with the clock, and strptime's does not.
            year = str(dt.datetime.strptime(year, "%y").year)
            found = found.replace(year=int(year)) if found.year % 100 == int(year) % 100 else found
    except (ValueError, OverflowError):
        return None
    fits = len(year) == 4 and (found.day, found.year) == (int(day), int(year))
    return found.date().isoformat() if fits and found.time() == dt.time() else None


@functools.lru_cache(1 << 16)
def _days(text: str) -> Readings:
    """The readings of a date without a time."""
    if weekday := _WEEKDAY.match(text):
        text = text[weekday.end() :]
    numbers = re.findall("[0-9]+", text)
    orders: dict[str, str | None] = {}
    if len(numbers) == 2 and _MONTH.search(text):
        day, year = reversed(numbers) if len(numbers[0]) == 4 else numbers
        orders = dict.fromkeys((DAY_FIRST, MONTH_FIRST), _day(text, day, year, dayfirst=True))
    elif len(numbers) == 3:
        first, second, third = numbers
        slashed = "/".join(numbers)
        if _DOTTED.fullmatch(text):
            only = _day(slashed, first, third, dayfirst=True)
            orders = dict.fromkeys((DAY_FIRST, MONTH_FIRST), only)
        elif _IN_DIGITS.fullmatch(text) and len(first) == 4:
            orders = dict.fromkeys((DAY_FIRST, MONTH_FIRST), _day(slashed, third, first))
        elif _IN_DIGITS.fullmatch(text):
            orders[DAY_FIRST] = _day(slashed, first, third, dayfirst=True)
            orders[MONTH_FIRST] = _day(slashed, second, third)
    return {order: iso for order, iso in orders.items() if iso}


def _time(clock: re.Match[str]) -> str | None:
    """A match of `_CLOCK` as the ISO text that follows a date, or None if it is no valid time."""
    hour, rest, half, _, sign, offset, zone, _ = clock.groups()
    hours = int(hour)
    if half:
        hours = hours % 12 + (12 if half in "Pp" else 0)
    shift = ""
    if offset:
        shift = sign + offset.replace(":", "").zfill(4 if len(offset) > 2 else 2)
    elif zone and zone.upper() in _ZONES:
        shift = f"{_ZONES[zone.upper()]:+03}"
    try:
        return "T" + dt.time.fromisoformat(f"{hours:02}{rest}{shift}").isoformat()
    except ValueError:
        return None


def readings(text: str, date_format: str | None = None) -> Readings:
    """The time is read apart from the day, because a column's days repeat and can be cached.

    >>> readings("03/04/2025")
    {'day first': '2025-04-03', 'month first': '2025-03-04'}
    >>> readings("Thu Sep 30 17:20:00 EDT 2021")[DAY_FIRST]
    '2021-09-30T17:20:00-04:00'
    """
    if date_format and (moment := _strptime(text, date_format)):
        timed = re.search("%[HIXc]", date_format)
        return _in_both_orders((moment if timed else moment.date()).isoformat())
    if not 6 <= len(text) <= 80:
        return {}
    if _ISO.match(text):
        with contextlib.suppress(ValueError):
            moment = dt.datetime.fromisoformat(text)
            return _in_both_orders(text if len(text) == 10 else moment.isoformat())
    clock = _CLOCK.search(text) if ":" in text else None
    time = _time(clock) if clock else ""
    if time is None:
        return {}
    day = text[: clock.start()] + (clock["year"] or clock["last_year"] or "") if clock else text
    if date_format and (moment := _strptime(day, date_format)):
        return _in_both_orders(moment.date().isoformat() + time)
    return {order: iso + time for order, iso in _days(day).items()}


def compact(cell: object) -> str | None:
    """Eight digits as the date that they could be.

    >>> compact("20141013"), compact(20140231)
    ('2014-10-13', None)
    """
    if _COMPACT.fullmatch(str(cell)):
        with contextlib.suppress(ValueError):
            return dt.date.fromisoformat(str(cell)).isoformat()
    return None


def has_unknown_zone(text: str) -> bool:
    """Whether the time has a zone's name that tells no offset, and is read without it."""
    clock = _CLOCK.search(text) if text[-1] in "TK" or text[-6:-4] in ("T ", "K ") else None
    return bool(clock and clock["zone"] and not clock["offset"] and clock["zone"] not in _ZONES)
