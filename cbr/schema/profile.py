"""What one field's values look like, gathered in bounded memory."""

import collections
import math
import random
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cbr.core import values
from cbr.core.arrays import Floats
from cbr.errors import InputError, ValidationError, printable, show
from cbr.schema import field_names
from cbr.schema.sentinels import likely_sentinels

_SAMPLE = 10_000
_FLATTENED, _KNOTS = 5, 11
_PROSE_WORDS, _TITLE_WORDS = 6, 3
_NUMBERS_PER_SENTENCE = 10
_TITLE_NAME = re.compile(
    r"(?i)(title|summary|subject|headline|description|note|comment|message|question|text)s?$"
)
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")  # Thai, Lao, kana and Han.
Proposal = tuple[Mapping[str, Any], str]
"""A field's entry under `[features]`, and a remark on it."""


def is_stray(first: str, words: int, numbers: int) -> bool:
    """Whether the words among a column's numbers look like typos, as opposed to its own values.

    A sentence is no typo, unless there are so many numbers that it must be misplaced.
    """
    fewest = _NUMBERS_PER_SENTENCE if len(first.split()) > 1 else 2
    return words > 0 and numbers >= fewest * words and words <= max(1, numbers // 100)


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
    if isinstance(value, (int, float)):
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
    def sample(self) -> Sequence[Any]:
        """Some of its single values. A long text is cut short."""
        return self._sample

    @property
    def span(self) -> tuple[float, float]:
        """The lowest and the highest number, or day of a date. With neither, they are inverted."""
        return self._low, self._high

    @property
    def is_label(self) -> bool:
        """Whether the values are codes, such as postal codes, even if they are numbers."""
        plain = self._kinds.keys() <= {"numeric", "word"} and self.nameable
        return plain and field_names.is_label(self.name)

    @property
    def has_only_numbers(self) -> bool:
        return self._kinds.keys() == {"numeric"}

    @property
    def has_only_words(self) -> bool:
        return self._kinds.keys() == {"word"}

    @property
    def sentinels(self) -> list[float]:
        if not self.has_only_numbers:
            return []
        return likely_sentinels(np.array(self._sample, np.float64), self.name)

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
        return titles and self.has_only_words and self.words >= fewest * self.count

    def feature(self, *, strict: bool = True) -> Proposal | None:
        """The feature to propose, or None if the field cannot be scored.

        A stray word among numbers is an error if `strict`, and otherwise makes them categories.
        """
        kinds = set(self._kinds)
        if not kinds or "nested" in kinds or ("tags" in kinds and len(kinds) > 1):
            return None
        if self.is_label:
            remark = "named like a code, so its numbers are not compared by size"
            return {"type": "categorical"}, remark if "numeric" in kinds else ""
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
        if self.is_label or not self._kinds["numeric"] > self._kinds["word"] > 0:
            return ""
        place, word = self._first_word
        return f"{place}: {printable(self.name)} is {show(word)} among numbers, so it is text."

    @property
    def counts_rows(self) -> bool:
        """Whether the values could be a data frame's own row numbers."""
        return self.has_only_numbers and self.nameable and self._low >= 0

    def _number_or_date(self, kind: str) -> Proposal:
        """Numbers or dates. Where outliers would flatten the range, they are compared by rank."""
        entry: dict[str, Any] = {"type": kind, "range": list(self._range)}
        read = values.days if kind == "date" else values.number
        column, remarks = np.array(list(map(read, self._sample)), np.float64), []
        if _has_outliers(column, self._high - self._low):
            inner = [self._sample[at] for at in _knots(column)[1:-1]]
            entry["knots"] = [self._range[0], *inner, self._range[1]]
            remarks.append("outliers would flatten the range, so values are compared by rank")
        if shown := ", ".join(map(values.spelling, self.sentinels)):
            remarks.append(
                f'likely a sentinel: if {shown} means "never", add never = [{shown}]'
                f"{' in place of the knots' * ('knots' in entry)}; "
                "if it means unknown, leave those cells empty"
            )
        return entry, "; ".join(remarks)


def id_like(profile: Profile, *, unique: bool = True) -> bool:
    """The ids of the objects in a list need not be `unique`: each list may count from 1."""
    return (
        bool(field_names.ID_NAME.search(profile.name))
        and not field_names.is_postal(profile.name)
        and (profile.unique or not unique)
        and profile.nameable
        and profile.single
    )


def _fractional(value: object) -> bool:
    return isinstance(value, float) and not value.is_integer()
