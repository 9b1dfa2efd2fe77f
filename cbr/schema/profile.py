"""What one field's values look like, gathered in bounded memory."""

import collections
import math
import random
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from cbr.core import values
from cbr.core.arrays import Floats
from cbr.errors import InputError, ValidationError, printable, show

_SAMPLE = 10_000
_FLATTENED, _KNOTS = 5, 11
_PROSE_WORDS, _TITLE_WORDS = 6, 3
_NUMBERS_PER_SENTENCE = 10
_TITLE_NAME = re.compile(
    r"(?i)(title|summary|subject|headline|description|note|comment|message|question|text)s?$"
)
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")  # Thai, Lao, kana and Han.
ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key|code))$|[a-z](Id|ID)$")
Proposal = tuple[Mapping[str, Any], str]
"""A field's entry under `[features]`, and a remark on it."""


def is_stray(first: str, words: int, numbers: int) -> bool:
    """Whether the words among a column's numbers look like typos, as opposed to its own values.

    A sentence is no typo, unless there are so many numbers that it must be misplaced.
    """
    fewest = _NUMBERS_PER_SENTENCE if len(first.split()) > 1 else 2
    return words > 0 and numbers >= fewest * words and words <= max(1, numbers // 100)


def sentinels(column: Floats) -> list[float]:
    """Common values of 0 or less that lie well below an otherwise positive column."""
    rest = column[column > 0]
    marks, counts = np.unique(column[column <= 0], return_counts=True)
    distinct = np.unique(rest)
    if not 0 < len(marks) <= 2 or len(distinct) < 5:
        return []
    gap_is_wide = distinct[0] > 10 * np.median(np.diff(distinct[:20]))
    common = counts >= max(2, len(column) // 100)
    return [float(mark) for mark in marks[common] if gap_is_wide or mark in (-1, -99, -999, -9999)]


def _lone_negative(column: Floats) -> list[float]:
    """The only number below 0, if it is whole, common, and many of the rest's steps away."""
    marks, counts = np.unique(column[column < 0], return_counts=True)
    rest = np.unique(column[column >= 0])
    if len(marks) != 1 or len(rest) < 5 or counts[0] < max(2, len(column) // 100) or marks[0] % 1:
        return []
    return [float(marks[0])] if -marks[0] > 5 * np.median(np.diff(rest)) else []


def _far_sentinels(column: Floats) -> list[float]:
    """A common lowest or highest value that is much further from the rest than they are apart."""
    distinct, counts = np.unique(column, return_counts=True)
    common = counts >= max(2, len(column) // 100)
    if len(distinct) < 6:
        return []
    ends = [at for at in (0, len(distinct) - 1) if common[at] and distinct[at] % 1 == 0]
    for marked in (ends, ends[:1], ends[1:]):
        rest = np.delete(distinct, marked)
        distances = [np.abs(rest - distinct[at]).min() for at in marked]
        if distances and min(distances) > 2 * np.ptp(rest):
            return [float(distinct[at]) for at in marked]
    return []


def _has_outliers(column: Floats, span: float) -> bool:
    """Whether nine in ten of the values, or of the distinct ones, take up little of the span."""
    for sample in (column, np.unique(column)):
        low, high = np.quantile(sample, [0.05, 0.95], method="nearest")
        if 10 <= len(sample) < 20:
            low, high = np.sort(sample)[[1, -2]]
        if high > low:
            return bool(high / 2 - low / 2 < span / 2 / _FLATTENED)
    return False


def _knots(column: Floats) -> list[int]:
    """The places of values at even quantiles. A common value counts by the root of its count.

    Otherwise a column that is mostly 0 would have no knots among the rest.
    """
    _, first, counts = np.unique(column, return_index=True, return_counts=True)
    ranks = np.sqrt(counts).cumsum()
    at = ranks.searchsorted(np.linspace(0, ranks[-1], _KNOTS))
    return list(first[np.minimum(at, len(first) - 1)].tolist())


def _words(text: str) -> int:
    """In a script without spaces, about two letters make a word."""
    return len(text.split()) + (0 if text.isascii() else len(_UNSPACED.findall(text)) // 2)


def _kind(value: Any) -> str:
    if isinstance(value, bool):
        return "boolean"
    if isinstance(value, int | float):
        return "numeric"
    if isinstance(value, list):
        return "tags" if all(isinstance(item, str) for item in value) else "nested"
    if not isinstance(value, str):
        return "nested"
    if values.is_date(value):
        try:
            values.days(value)
        except ValidationError:
            return "word"
        return "date"
    return "word"


class Profile:
    def __init__(self, name: str) -> None:
        self.name = name
        self.count = self.words = 0
        self._kinds: collections.Counter[str] = collections.Counter()
        self._first_word = ("", "")
        self._sample: list[Any] = []
        self._random = random.Random(0)
        self._low, self._high = math.inf, -math.inf
        self._range: list[Any] = [None, None]
        """The lowest and the highest number or date, as they were written."""

    def see(self, value: Any, place: str) -> None:
        kind = _kind(value)
        self.count += 1
        self._kinds[kind] += 1
        if kind == "word":
            self.words += _words(value)
            if self._kinds[kind] == 1:
                self._first_word = place, value
            value = value[:200]
        elif kind in ("numeric", "date"):
            try:
                at = values.days(value) if kind == "date" else values.number(value)
            except ValidationError as invalid:
                raise invalid.at(f"{place}: {printable(self.name)}", value) from None
            if at < self._low:
                self._low = at
                self._range[0] = value
            if at > self._high:
                self._high = at
                self._range[1] = value
        elif kind != "boolean":
            return
        if len(self._sample) < _SAMPLE:  # Reservoir sampling.
            self._sample.append(value)
        elif (slot := int(self._random.random() * self.count)) < _SAMPLE:
            self._sample[slot] = value

    @property
    def unique(self) -> bool:
        return len(set(self._sample)) == len(self._sample) > 0

    @property
    def nameable(self) -> bool:
        """Whether the values could be ids: words and whole numbers."""
        return all(not isinstance(value, bool) and not _fractional(value) for value in self._sample)

    @property
    def single(self) -> bool:
        """Whether none of the values is a list or a mapping."""
        return not self._kinds.keys() & {"nested", "tags"}

    @property
    def _varied(self) -> bool:
        return 2 * len(set(self._sample)) > len(self._sample)

    @property
    def prose(self) -> bool:
        if not self.count or not self.single:
            return False
        if self.words >= _PROSE_WORDS * self.count * (1 if self._varied else 2):
            return True
        # Titles are short, but hardly any two are the same, so as categories they match nothing.
        distinct = len(set(self._sample))
        fewest = _TITLE_WORDS / (2 if _TITLE_NAME.search(self.name) else 1)
        titles = distinct > 2 and 5 * distinct >= 4 * len(self._sample)
        return titles and self._kinds.keys() == {"word"} and self.words >= fewest * self.count

    def feature(self, *, strict: bool = True) -> Proposal | None:
        """The feature to propose, or None if the field cannot be scored.

        A stray word among numbers is an error if `strict`, and otherwise makes them categories.
        """
        kinds = set(self._kinds)
        if not kinds or "nested" in kinds or ("tags" in kinds and len(kinds) > 1):
            return None
        if kinds in ({"numeric"}, {"date"}):
            return self._number_or_date(kinds.pop())
        if kinds in ({"boolean"}, {"tags"}):
            note = 'type = "sequence" if the order matters' if "tags" in kinds else ""
            return {"type": kinds.pop()}, note
        place, word = self._first_word
        if strict and is_stray(word, self._kinds["word"], self._kinds["numeric"]):
            raise InputError(
                f"{place}: {printable(self.name)} is {show(word)}, not a number like the rest. "
                "Correct it, or give a schema that makes the field categorical."
            )
        if self._varied and len(set(self._sample)) > 50:
            return {"type": "text"}, 'measure = "fuzzy" would credit near spellings'
        return {"type": "categorical"}, ""

    @property
    def warning(self) -> str:
        """What to say of words among numbers that are too many to be typos."""
        if not self._kinds["numeric"] > self._kinds["word"] > 0:
            return ""
        place, word = self._first_word
        return f"{place}: {printable(self.name)} is {show(word)} among numbers, so it is text."

    @property
    def counts_rows(self) -> bool:
        """Whether the values could be a data frame's own row numbers."""
        return self._kinds.keys() == {"numeric"} and self.nameable and self._low >= 0

    def _number_or_date(self, kind: str) -> Proposal:
        """Numbers or dates. Where outliers would flatten the range, they are compared by rank."""
        entry: dict[str, Any] = {"type": kind, "range": list(self._range)}
        read = values.days if kind == "date" else values.number
        column, remarks = np.array(list(map(read, self._sample)), np.float64), []
        if _has_outliers(column, self._high - self._low):
            inner = [self._sample[at] for at in _knots(column)[1:-1]]
            entry["knots"] = [self._range[0], *inner, self._range[1]]
            remarks.append("outliers would flatten the range, so values are compared by rank")
        if kind == "numeric" and (
            marks := sentinels(column) or _far_sentinels(column) or _lone_negative(column)
        ):
            shown = ", ".join(map(values.spelling, marks))
            remarks.append(
                f'likely a sentinel: if {shown} means "never", add never = [{shown}]'
                f"{' in place of the knots' * ('knots' in entry)}; "
                "if it means unknown, leave those cells empty"
            )
        return entry, "; ".join(remarks)


def id_like(profile: Profile, *, unique: bool = True) -> bool:
    """The ids of the objects in a list need not be `unique`: each list may count from 1."""
    return (
        bool(ID_NAME.search(profile.name))
        and (profile.unique or not unique)
        and profile.nameable
        and profile.single
    )


def _fractional(value: object) -> bool:
    return isinstance(value, float) and not value.is_integer()
