"""Vector search and fusion in NumPy, to the same formulas as Qdrant's."""

import array
import collections
import heapq
import threading
from collections.abc import Iterable, Sequence

import numpy as np

from cbr.core.arrays import Floats, Mask
from cbr.core.backend import BM25, Hits, Key, Point, Search, Sparse, Vector, fused, idf

_SPARE_ROWS = 64


class _Leg:
    """A row for each vector that was put in. One that is removed keeps its row, out of use."""

    def __init__(self, name: str, points: Iterable[Point]) -> None:
        self._name = name
        self._keys: list[Key] = []
        self._rows: dict[Key, int] = {}
        self._in_use = bytearray()
        self._dense = array.array("d")
        self._postings: dict[int, tuple[array.array[int], array.array[float]]] = (
            collections.defaultdict(lambda: (array.array("q"), array.array("d")))
        )
        """By term, the rows that have it and its weight in each."""
        for point in points:
            self.add(point)

    @property
    def is_mostly_waste(self) -> bool:
        return len(self._keys) > 2 * len(self._rows) + _SPARE_ROWS

    def add(self, point: Point) -> None:
        vector = (point.vectors or {}).get(self._name)
        if vector is None:
            return
        row = self._rows[point.key] = len(self._keys)
        self._keys.append(point.key)
        self._in_use.append(True)
        if not isinstance(vector, Sparse):
            self._dense.frombytes(vector.astype(np.float64).tobytes())
            return
        for term, weight in zip(vector.indices, vector.values, strict=True):
            rows, weights = self._postings[term]
            rows.append(row)
            weights.append(weight)

    def remove(self, key: Key) -> None:
        if key in self._rows:
            self._in_use[self._rows.pop(key)] = False

    def _scores(self, query: Vector) -> tuple[Floats, Mask]:
        """Every row's score, and which count as found."""
        in_use = np.array(self._in_use, bool)
        if not isinstance(query, Sparse):
            matrix = np.frombuffer(self._dense).reshape(len(in_use), len(query))
            return np.einsum("ij,j->i", matrix, query), in_use
        scores = np.zeros(len(in_use))
        found = np.zeros(len(in_use), bool)
        for term, weight in zip(query.indices, query.values, strict=True):
            if posting := self._postings.get(term):
                rows, weights = map(np.array, posting)
                if self._name == BM25:
                    weight *= idf(len(self._rows), int(np.count_nonzero(in_use[rows])))
                scores[rows] += weight * weights
                found[rows] = True
        return scores, found & in_use

    def _rows_of(self, keys: Sequence[Key]) -> list[int]:
        return [self._rows[key] for key in keys if key in self._rows]

    def best(self, query: Vector, search: Search) -> dict[Key, float]:
        """Ties go to the first by id."""
        scores, found = self._scores(query)
        found[self._rows_of(search.without)] = False
        rows = np.flatnonzero(found)
        if search.only is not None:
            rows = rows[np.isin(rows, self._rows_of(search.only))]
        if len(rows) > search.limit:
            least = np.partition(scores[rows], -search.limit)[-search.limit]
            rows = rows[scores[rows] >= least]
        hits = zip([self._keys[row] for row in rows.tolist()], scores[rows].tolist(), strict=True)
        return dict(heapq.nsmallest(search.limit, hits, lambda hit: (-hit[1], hit[0][::-1])))


class VectorIndex:
    """The vectors of one scope's cases. Each leg is indexed by its first search."""

    def __init__(self, cases: Sequence[Point]) -> None:
        self._cases = {case.key: case for case in cases}
        self._legs: dict[str, _Leg] = {}
        self._lock = threading.Lock()

    def put(self, key: Key, point: Point | None) -> None:
        """Take note of what is now at a case's address."""
        with self._lock:
            legs = self._legs
            self._cases.pop(key, None)
            for leg in legs.values():
                leg.remove(key)
            if point and point.kind == "case":
                self._cases[key] = point
                for leg in legs.values():
                    leg.add(point)
            self._legs = {name: leg for name, leg in legs.items() if not leg.is_mostly_waste}

    def search(self, search: Search) -> Hits:
        hits = {}
        with self._lock:
            for name, query in search.legs.items():
                if name not in self._legs:
                    self._legs[name] = _Leg(name, self._cases.values())
                hits[name] = self._legs[name].best(query, search)
        return Hits(hits, fused(hits.values(), search.fusion))
