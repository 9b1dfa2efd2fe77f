"""Running a query's legs on the backend, under `where`."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from cbr.core.arrays import Mask, Singles
from cbr.core.backend import DENSE, Backend, Hits, Key, Scope, Search, Sparse, Vector
from cbr.core.lazy import lazy
from cbr.errors import InputError
from cbr.index.cache import View, tables
from cbr.index.table import Table
from cbr.retrieval.text.fusion import FUSIONS, Parts
from cbr.retrieval.text.scores import TextScores
from cbr.schema.ranking import Ranking

MOST_IDS = 20_000
"""The longest list of ids in one request."""
Legs = Mapping[str, Vector | None]
"""None for a leg that can find nothing, as on a base that has no vectors yet."""


class TextQuery(NamedTuple):
    """The text side of a query."""

    text: str | None
    vector: Singles | None
    scope: Scope
    ranking: Ranking
    where: Callable[[Table], Mask | None] | None
    """Which of a table's cases may be returned."""


class Searcher:
    def __init__(self, backend: Backend, query: TextQuery, view: View) -> None:
        self._backend = backend
        self._query = query
        self._view = view

    @lazy
    def _split_by_where(self) -> tuple[list[Key], list[Key]]:
        """The cases that pass `where`, and those that do not."""
        passed: list[Key] = []
        failed: list[Key] = []
        for table in tables(self._view):
            mask = self._query.where(table) if self._query.where else None
            if mask is not None:
                passed += map(table.key, mask.nonzero()[0].tolist())
                failed += map(table.key, (~mask).nonzero()[0].tolist())
        return passed, failed

    def _send(self, legs: Legs, search: Search) -> Hits:
        live = {
            leg: vector
            for leg, vector in legs.items()
            if vector is not None and not (isinstance(vector, Sparse) and not vector.indices)
        }
        if not live or () in search.scope or search.only == []:
            return Hits({leg: {} for leg in legs}, {})
        hits = self._backend.search(search._replace(legs=live))
        return Hits({leg: hits.legs.get(leg, {}) for leg in legs}, hits.fused)

    def _page_until_enough(self, legs: Legs, search: Search, passed: set[Key]) -> list[Key]:
        """Ask for ever more hits, until each leg has enough that pass `where`. Gives their keys."""
        limit = 4 * search.limit
        while True:
            found = self._send(legs, search._replace(limit=limit, fusion=None)).legs.values()
            kept = [[key for key in hits if key in passed][: search.limit] for hits in found]
            pairs = zip(kept, found, strict=True)
            if all(len(keys) == search.limit or len(hits) < limit for keys, hits in pairs):
                return list({key for keys in kept for key in keys})
            limit *= 4

    def best(self, legs: Legs, limit: int, *, fuse: bool = False) -> Hits:
        fusion = self._query.ranking.fusion
        search = Search(
            self._query.scope, {}, limit, fusion if fuse and fusion != "convex" else None
        )
        if not self._query.where:
            return self._send(legs, search)
        passed, failed = self._split_by_where
        if min(len(passed), len(failed)) > MOST_IDS:
            search = search._replace(only=self._page_until_enough(legs, search, set(passed)))
        elif len(passed) <= len(failed):
            search = search._replace(only=passed)
        else:
            search = search._replace(without=failed)
        return self._send(legs, search)

    def _by_id(self, leg: str, vector: Vector | None, keys: Sequence[Key]) -> dict[Key, float]:
        found: dict[Key, float] = {}
        for start in range(0, len(keys), MOST_IDS):
            only = list(keys[start : start + MOST_IDS])
            search = Search(self._query.scope, {}, len(only), only=only)
            found |= self._send({leg: vector}, search).legs[leg]
        return found

    def _bounded(
        self, leg: str, vector: Vector | None, hits: dict[Key, float], limit: int
    ) -> TextScores:
        """From a leg's best `limit`, exact for every case: the last hit bounds all the others."""
        top = 1.0 if leg == DENSE else max(hits.values(), default=1.0)

        def lookup(keys: Sequence[Key]) -> Parts:
            return _scaled(self._by_id(leg, vector, keys), top)

        parts = _scaled(hits, top)
        listed = {leg: list(hits)[: self._query.ranking.pool]}
        if len(hits) < limit:
            return TextScores([leg], parts, listed)
        lowest = min(similarity for ((similarity, _),) in parts.values())
        return TextScores([leg], parts, listed, upper_bound=lowest, lookup=lookup)

    def single(self, leg: str, vector: Vector | None) -> TextScores:
        limit = self._query.ranking.pool + 1
        return self._bounded(leg, vector, self.best({leg: vector}, limit).legs[leg], limit)

    def fused(self, legs: Legs) -> TextScores:
        ranking = self._query.ranking
        if ranking.fusion == "convex" and not any(ranking.leg_weights.get(leg, 1) for leg in legs):
            raise InputError("leg_weights are all 0. Give one leg a weight above 0.")
        hits = self.best(legs, ranking.pool, fuse=True)
        parts = FUSIONS[ranking.fusion](hits, ranking.leg_weights)
        scores = TextScores(list(legs), parts, hits.legs)
        if DENSE in legs:
            scores.cosines = self._bounded(DENSE, legs[DENSE], hits.legs[DENSE], ranking.pool)
        return scores

    def cascade(self, legs: Legs) -> TextScores | None:
        """Keywords narrow and vectors order. None if no keyword hits."""
        sparse = {leg: vector for leg, vector in legs.items() if leg != DENSE}
        listed = self.best(sparse, self._query.ranking.pool).legs
        if not (keys := sorted({key for hits in listed.values() for key in hits})):
            return None
        cosines = self._by_id(DENSE, legs[DENSE], keys)
        parts = _scaled(dict.fromkeys(keys, 0.0) | cosines, 1.0)
        scores = TextScores([DENSE], parts, {**listed, DENSE: cosines})
        scores.cosines = self.single(DENSE, legs[DENSE])
        return scores


def _scaled(hits: Mapping[Key, float], top: float) -> Parts:
    if top <= 0:
        return dict.fromkeys(hits, ((0.0, 1.0),))
    return {key: ((min(max(score / top, 0.0), 1.0), 1.0),) for key, score in hits.items()}
