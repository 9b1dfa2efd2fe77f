"""Raising the hits that hold what a query names: a code, a quoted phrase, a year or a date."""

import contextlib
import datetime as dt
import math
import re
from collections.abc import Callable
from typing import NamedTuple

from cbr.core import values
from cbr.core.backend import Key
from cbr.core.records import Record
from cbr.index.cache import View, tables
from cbr.retrieval.text.route import Route
from cbr.schema.schema import Schema
from cbr.storage import events
from cbr_models import words

# The mentions' share of the score of a text that is all names. A case that holds the names then
# ranks above any that holds none.
_SHARE = 0.5
_MOST_NAMES = 32
_PERIOD = re.compile(r"(\d{4})(?:[-/](\d\d?)(?:[-/](\d\d?))?)?")


def _period(time: str) -> tuple[float, float] | None:
    """The days since 1970 at which a year, a month or a day starts and ends.

    >>> _period("1971"), _period("1970-12"), _period("1970/1/3"), _period("1/2/1970")
    ((365.0, 730.0), (334.0, 365.0), (2.0, 3.0), None)
    """
    if parts := _PERIOD.fullmatch(time):
        year, month, day = (int(each or 0) for each in parts.groups())
        with contextlib.suppress(ValueError):
            start = dt.date(year, month or 1, day or 1)
            if day:
                end = start + dt.timedelta(1)
            else:
                end = (start + dt.timedelta(31 if month else 366)).replace(day=1)
            return values.days(start.isoformat()), values.days(end.isoformat())
    return None


class _Name(NamedTuple):
    size: int
    """In words."""
    is_in: Callable[[str], bool]
    period: tuple[float, float] | None

    @classmethod
    def of(cls, name: str, period: tuple[float, float] | None) -> "_Name":
        return cls(len(words.words(name, query=True)), words.phrase_matcher(name), period)

    def is_mentioned(self, text: str, day: float) -> bool:
        return bool(self.period and self.period[0] <= day < self.period[1]) or self.is_in(text)


class Mentions:
    """The names in a query's text.

    With `keywords_only`, a name of one word is left out, for the keyword leg already matches it.
    """

    def __init__(self, route: Route, schema: Schema, *, keywords_only: bool) -> None:
        dates = [time for time in route.times if time[0].isdigit()]
        names = [
            _Name.of(name, _period(name) if schema.time and name in dates else None)
            for name in [*dates, *route.entities][:_MOST_NAMES]
        ]
        self._schema = schema
        shortest = 2 if keywords_only else 1
        self._names = [name for name in names if name.size >= shortest or name.period]
        self._dated = any(name.period for name in names)
        self._size = sum(name.size for name in self._names)
        length = route.others + sum(name.size for name in names)
        self.weight = _SHARE * self._size / (length or 1)
        """The names' share of the text score: half of their share of the text's words."""

    def _share_in(self, case: Record) -> float:
        time = events.time_in(self._schema, case) if self._dated else None
        day = values.instant(time) if time is not None and values.is_date(time) else math.nan
        text = words.unaccented(self._schema.search.text(case))
        return sum([name.size for name in self._names if name.is_mentioned(text, day)]) / self._size

    def among(self, view: View, hits: set[Key]) -> dict[Key, float]:
        """For each hit that holds any of the names, the share of their words that it holds."""
        if not self._size:
            return {}
        shares = {}
        for table in tables(view):
            for key in hits:
                row = table.row(key)
                if row is None:
                    continue
                if share := self._share_in(table.case(row)):
                    shares[key] = share
        return shares
