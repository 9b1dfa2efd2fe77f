"""Whether two cases pose nearly the same problem."""

import bisect
import collections
import contextlib
from collections.abc import Iterable

import numpy as np

from cbr import values
from cbr.arrays import Floats, Mask
from cbr.errors import Misfit
from cbr.index.table import Table
from cbr.records import Record
from cbr.retrieval.scorer import Scorer, Top
from cbr.schema.search import SearchSettings
from cbr.similarity.aggregation import contributions


def mutual(scorer: Scorer, top: Top) -> Floats:
    """Feature scores both ways: a feature that just one of the two cases has counts as unlike."""
    table, shape = scorer.table, scorer.query.shape
    weights = np.array([feature.weight for feature in table.schema.features.values()], float)
    if not table.gaps and 0 < len(shape.features) == np.count_nonzero(weights):
        return top.scores
    local = np.where(np.isnan(table.values[: len(weights), top.rows]), np.nan, 0)
    local[shape.columns] = scorer.local.similarities(top.rows) if top.local is None else top.local
    missing = np.full((len(weights), 1), np.nan)  # What both lack is left out.
    missing[shape.columns] = np.fmax(shape.missing, 0)
    parts = contributions(local, weights[:, None], missing)
    return np.where(parts.weights.any(0), parts.mean, 1.0)


def same_solution(table: Table, case: Record) -> Mask:
    """Which of the table's cases have the solution that this one has."""
    if not (reader := table.schema.role_readers.get("solution")):
        return np.ones(table.size, bool)
    codes, column = table.column(reader)
    if case.get(reader.field) is None:
        return np.isnan(codes)
    code = column.vocabulary.codes.get(values.category(case[reader.field]), -1)
    return np.asarray(codes == code)


def _plain(search: SearchSettings, case: Record) -> str:
    return " ".join(search.text(case).casefold().split())


def of_texts(search: SearchSettings, first: Record, second: Record, least: float) -> float:
    """How alike two cases are in their text and their own vectors. Below `least` it may be 0."""
    alike = 1.0
    if search.fields:
        from rapidfuzz.distance import Indel

        one, other = _plain(search, first), _plain(search, second)
        alike = Indel.normalized_similarity(one, other, score_cutoff=least)
    if search.vector and first.get(search.vector) != second.get(search.vector):
        try:
            cosine = values.vector(first.get(search.vector)) @ values.vector(
                second.get(search.vector)
            )
        except Misfit:
            return 0.0
        alike = min(alike, float(cosine))
    return alike


class Finder:
    """Finds the cases that may be twins by their text, or without text, by their own vectors."""

    def __init__(self, search: SearchSettings, cases: Iterable[Record], least: float) -> None:
        self._least = least - 1e-6
        self.marks: list[tuple[str, bytes]] = []
        """Equal for cases with the same text and the same vector."""
        self._rows: dict[str, list[int]] = collections.defaultdict(list)
        for row, case in enumerate(cases):
            vector = b""
            with contextlib.suppress(Misfit):
                vector = values.vector(case.get(search.vector or "")).astype(np.float32).tobytes()
            self.marks.append((text := _plain(search, case), vector))
            self._rows[text].append(row)
        self._texts = sorted(self._rows, key=len)
        width = max(len(vector) for _, vector in self.marks)
        joined = b"".join(vector.ljust(width, b"\0") for _, vector in self.marks)
        self._vectors = np.frombuffer(joined, np.float32).reshape(len(self.marks), width // 4)

    def near(self, row: int) -> list[int]:
        from rapidfuzz import process
        from rapidfuzz.distance import Indel

        text, vector = self.marks[row]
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
