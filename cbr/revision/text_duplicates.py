"""How alike two cases are in their free text and their own vectors."""

import bisect
import collections
import contextlib
from collections.abc import Iterable

import numpy as np

from cbr.core import values
from cbr.core.paths import value_at
from cbr.core.records import Record
from cbr.errors import ValidationError
from cbr.revision import text_conflicts
from cbr.schema.schema import Schema
from cbr.schema.search import SearchSettings
from cbr.similarity import abilities


def _plain(search: SearchSettings, case: Record) -> str:
    return " ".join(search.text(case).casefold().split())


def fuzzy_fields(schema: Schema) -> list[str]:
    """The features that are compared letter by letter."""
    return [
        name
        for name, feature in schema.features.items()
        if isinstance(feature.measure, abilities.CountsLetters)
        and schema.ranking_settings.weight_of(feature)
    ]


def _unequal(schema: Schema, first: Record, second: Record) -> list[tuple[str, str]]:
    pairs = [(value_at(first, name), value_at(second, name)) for name in fuzzy_fields(schema)]
    pairs.append((_plain(schema.search, first), _plain(schema.search, second)))
    return [(str(a), str(b)) for a, b in pairs if None not in (a, b) and a != b]


def conflict(schema: Schema, first: Record, second: Record) -> bool:
    """Whether any of their texts say different things."""
    return any(text_conflicts.conflict(*pair) for pair in _unequal(schema, first, second))


def discounted(schema: Schema, first: Record, second: Record, alike: float) -> float:
    """Texts that say different things are half as alike as their letters are.

    The closer a denial comes to a statement, the more surely it is its opposite.
    """
    if not conflict(schema, first, second):
        return alike
    denied = any(text_conflicts.denial(*pair) for pair in _unequal(schema, first, second))
    return min(alike / 2, 1 - alike) if denied else alike / 2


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
