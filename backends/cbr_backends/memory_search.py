"""Vector search and fusion in NumPy, to the same formulas as Qdrant's."""

import collections
import functools
from collections.abc import Sequence

import numpy as np

from cbr.core.arrays import Floats, Rows
from cbr.core.backend import BM25, Hits, Key, Point, Search, Sparse, Vector, fused, idf
from cbr.core.lazy import lazy


class _Leg:
    def __init__(self, name: str, points: Sequence[Point]) -> None:
        by_key = {
            point.key: point.vectors[name]
            for point in points
            if point.vectors and name in point.vectors
        }
        self.name = name
        self.keys = sorted(by_key, key=lambda key: (key[1], key[0]))
        self.rows = {key: row for row, key in enumerate(self.keys)}
        self._vectors = [by_key[key] for key in self.keys]

    @lazy
    def _matrix(self) -> Floats:
        return np.array(self._vectors, np.float64)

    @lazy
    def _postings(self) -> dict[int, list[tuple[int, float]]]:
        postings = collections.defaultdict(list)
        for row, (terms, weights) in enumerate(self._vectors):
            for term, weight in zip(terms, weights, strict=True):
                postings[term].append((row, weight))
        return dict(postings)

    def scores(self, query: Vector) -> tuple[Floats, Rows]:
        """Every case's score, and the rows that count as found."""
        count = len(self.keys)
        if not isinstance(query, Sparse):
            cosines = np.einsum("ij,j->i", self._matrix, query) if count else np.zeros(0)
            return cosines, np.arange(count)
        scores = np.zeros(count)
        found = np.zeros(count, bool)
        for term, weight in zip(query.indices, query.values, strict=True):
            if posting := self._postings.get(term):
                if self.name == BM25:
                    weight *= idf(count, len(posting))
                rows, weights = map(np.array, zip(*posting, strict=True))
                scores[rows] += weight * weights
                found[rows] = True
        return scores, np.flatnonzero(found)

    def rows_of(self, keys: Sequence[Key]) -> list[int]:
        return [self.rows[key] for key in keys if key in self.rows]


class VectorIndex:
    """The vectors of one scope, as they were when it was made."""

    def __init__(self, points: Sequence[Point]) -> None:
        self._leg = functools.cache(lambda name: _Leg(name, points))

    def search(self, search: Search) -> Hits:
        legs = {}
        for name, query in search.legs.items():
            leg = self._leg(name)
            scores, rows = leg.scores(query)
            if search.only is not None:
                rows = rows[np.isin(rows, leg.rows_of(search.only))]
            rows = rows[~np.isin(rows, leg.rows_of(search.without))]
            best = rows[np.argsort(-scores[rows], kind="stable")[: search.limit]]
            legs[name] = {leg.keys[row]: float(scores[row]) for row in best}
        return Hits(legs, fused(legs.values(), search.fusion))
