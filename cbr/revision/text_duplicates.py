"""How alike two cases are in their free text and their own vectors."""

import bisect
import collections
import contextlib
from collections.abc import Iterable, Sequence

import numpy as np

from cbr.core import values
from cbr.core.paths import value_at
from cbr.core.records import Record
from cbr.errors import ValidationError
from cbr.revision import text_conflicts
from cbr.schema.search import SearchSettings

Texts = list[str | None]
"""What a case says, in its fuzzy features and in its free text."""


def _plain(search: SearchSettings, case: Record) -> str:
    return " ".join(search.text(case).casefold().split())


def texts(search: SearchSettings, fuzzy_fields: Sequence[str], case: Record) -> Texts:
    found: Texts = []
    for name in fuzzy_fields:
        value = value_at(case, name)
        found.append(None if value is None else str(value))
    return [*found, _plain(search, case)] if search.fields else found


def conflict(first: Texts, second: Texts) -> bool:
    """Whether any of their texts say different things."""
    for one, other in zip(first, second):  # noqa: B905 (A keyword doubles the time of a call.)
        if one is not None and other is not None and text_conflicts.conflict(one, other):
            return True
    return False


def discounted(first: Texts, second: Texts, alike: float, least: float) -> float:
    """Texts that say different things are half as alike as their letters are.

    The closer a denial comes to a statement, the more surely it is its opposite. Anything below
    `least` may stand for less.
    """
    if not conflict(first, second):
        return alike
    if alike / 2 < least or alike / 2 <= 1 - alike:
        return alike / 2
    pairs = zip(first, second, strict=True)
    denied = any(text_conflicts.denial(a, b) for a, b in pairs if a is not None and b is not None)
    return 1 - alike if denied else alike / 2


def similarity(
    search: SearchSettings, first: Record, second: Record, least: float, *, subjects: bool = False
) -> float:
    """Below `least` it may be 0. With `subjects`, figures and negations are passed over."""
    alike = 1.0
    if search.fields:
        from rapidfuzz.distance import Indel

        pairs = [(_plain(search, first), _plain(search, second))]
        if subjects:
            pairs.append((text_conflicts.subject(pairs[0][0]), text_conflicts.subject(pairs[0][1])))
        cutoff = max(least - 1e-6, 0)
        alike = max(Indel.normalized_similarity(*pair, score_cutoff=cutoff) for pair in pairs)
    if search.vector and value_at(first, search.vector) != value_at(second, search.vector):
        try:
            one, other = (values.vector(value_at(case, search.vector)) for case in (first, second))
        except ValidationError:
            return 0.0
        alike = min(alike, max(float(one @ other), 0))
    return alike


class Finder:
    """Finds the cases that may be near-duplicates by their text, or else by their own vectors."""

    def __init__(self, search: SearchSettings, cases: Iterable[Record], least: float) -> None:
        self._least = least - 1e-6
        self.marks: list[tuple[str, bytes]] = []
        """Equal for cases with the same text and the same vector."""
        self._rows: dict[str, list[int]] = collections.defaultdict(list)
        self._copies: dict[str, list[int]] = collections.defaultdict(list)
        self._subjects: list[str] = []
        for row, case in enumerate(cases):
            vector = b""
            with contextlib.suppress(ValidationError):
                vector = values.vector(value_at(case, search.vector)).astype(np.float32).tobytes()
            text = _plain(search, case)
            self.marks.append((text, vector))
            self._subjects.append(text_conflicts.subject(text))
            self._rows[self._subjects[-1]].append(row)
            self._copies[text].append(row)
        self._texts = sorted(self._rows, key=len)
        width = max(len(vector) for _, vector in self.marks)
        joined = b"".join(vector.ljust(width, b"\0") for _, vector in self.marks)
        self._vectors = np.frombuffer(joined, np.float32).reshape(len(self.marks), width // 4)

    def copies(self, row: int) -> list[int]:
        """The cases with the very same text, which a crowd on its subject must not hide."""
        text = self.marks[row][0]
        return self._copies[text] if text else []

    def near(self, row: int) -> list[int]:
        from rapidfuzz import process
        from rapidfuzz.distance import Indel

        text, vector = self._subjects[row], self.marks[row][1]
        if vector and not text:
            return np.flatnonzero(self._vectors @ self._vectors[row] >= self._least).tolist()
        # Texts whose lengths differ by more than this ratio cannot be alike enough.
        ratio = max(self._least / (2 - self._least), 1e-9)
        start = bisect.bisect_left(self._texts, len(text) * ratio, key=len)
        end = bisect.bisect_right(self._texts, len(text) / ratio, key=len)
        found = process.extract(
            text,
            self._texts[start:end],
            scorer=Indel.normalized_similarity,
            score_cutoff=max(self._least, 0),
            limit=None,
        )
        return [other for alike, _, _ in found for other in self._rows[alike]]
