"""The text scores of one query, by case."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np

from cbr.core.arrays import Floats, Mask, Rows
from cbr.core.backend import Key
from cbr.index.table import Table
from cbr.retrieval.text.fusion import Parts

MENTIONS = "mentions"


class _ByRow:
    """Scores in one table's order. A query asks for them anew after each round of settling."""

    def __init__(self, table: Table, keys: list[Key]) -> None:
        self.table, self.version = table, table.version
        self.new_keys = keys
        """The cases that have yet to be entered."""
        self.totals = np.zeros(table.size)
        self.found = np.zeros(table.size, bool)
        self.known = np.zeros(table.size, bool)


class TextScores:
    """A case without parts scores 0, unless there is a `lookup`.

    With one, such a case is pending: it scores at most `upper_bound` more than is known, and
    `settle` finds it out.
    """

    cosines: "TextScores | None" = None
    """The same query on the absolute scale, where these scores are relative to the best hits."""
    judged: Mapping[Key, float] = {}
    """The cross-encoder's scores of the cases that it read."""
    keyword_weight = 0.0
    """On the absolute scale, the share that is the keywords' cosine and not the vectors'."""
    _mentions: Mapping[Key, float] = {}
    _mention_weight = 0.0
    _laid_out: _ByRow | None = None

    def __init__(
        self,
        legs: Sequence[str],
        parts: Parts,
        listed: Mapping[str, Iterable[Key]],
        upper_bound: float = 0.0,
        lookup: Callable[[Sequence[Key]], Parts] | None = None,
    ) -> None:
        self.listed = listed
        self.upper_bound = upper_bound
        self._legs = legs
        self._parts = parts
        self._lookup = lookup
        self._settled: set[Key] = set()

    @property
    def absolute(self) -> "TextScores":
        return self.cosines or self

    def add_mentions(self, shares: Mapping[Key, float], weight: float) -> None:
        """One more part, for which the legs make room. Only cases that a leg listed have it."""
        self._mentions, self._mention_weight = shares, weight
        self.upper_bound *= 1 - weight
        self._laid_out = None

    def parts(self, key: Key) -> Iterator[tuple[str, float, float]]:
        """The name, similarity and weight of each leg, and of the mentions."""
        nothing = ((0.0, 1 / len(self._legs)),) * len(self._legs)
        for leg, (alike, share) in zip(self._legs, self._parts.get(key, nothing), strict=True):
            yield leg, alike, share * (1 - self._mention_weight)
        if self._mention_weight:
            yield MENTIONS, self._mentions.get(key, 0.0), self._mention_weight

    def _total(self, key: Key) -> float:
        legs = sum([similarity * weight for similarity, weight in self._parts.get(key, ())])
        return legs + self._mention_weight * (self._mentions.get(key, 0.0) - legs)

    def only(self, keys: Iterable[Key]) -> "TextScores":
        """Some settled cases' parts, with no hold on the backend."""
        kept = TextScores(self._legs, {x: self._parts[x] for x in keys if x in self._parts}, {})
        kept.add_mentions(self._mentions, self._mention_weight)
        return kept

    def settle(self, keys: Sequence[Key]) -> None:
        if self._lookup and keys:
            self._parts |= self._lookup(keys)
            self._settled.update(keys)
            if self._laid_out:
                self._laid_out.new_keys += keys

    def at(self, table: Table, rows: Rows) -> Floats:
        """The exact scores of a few rows."""
        keys = list(map(table.key, rows.tolist()))
        self.settle([key for key in keys if key not in self._parts and key not in self._settled])
        return np.array(list(map(self._total, keys)), np.float64)

    def over(self, table: Table) -> tuple[Floats, Mask, Mask | None]:
        """Each row's score, whether a leg found it, and whether it is pending."""
        laid = self._laid_out
        if laid is None or laid.table is not table or laid.version != table.version:
            laid = self._laid_out = _ByRow(table, [*self._parts, *self._settled])
        rows = {key: row for key in laid.new_keys if (row := table.row(key)) is not None}
        hits = {row: self._total(key) for key, row in rows.items() if key in self._parts}
        laid.totals[list(hits)] = list(hits.values())
        laid.found[list(hits)] = True
        laid.known[list(rows.values())] = True
        laid.new_keys = []
        return laid.totals.copy(), laid.found.copy(), ~laid.known if self._lookup else None


class Computed(TextScores):
    """Scores that are worked out in the client, by a function of some rows, or of all for None."""

    keyword_weight = 1.0

    def __init__(self, compute: Callable[[Table, Rows | None], Floats]) -> None:
        super().__init__((), {}, {})
        self._compute = compute

    def at(self, table: Table, rows: Rows) -> Floats:
        return self._compute(table, rows)

    def over(self, table: Table) -> tuple[Floats, Mask, Mask | None]:
        totals = self._compute(table, None)
        return totals, totals > 0, None


class Blended(TextScores):
    """The weighted mean of the vectors' cosines and the keywords'."""

    def __init__(self, vectors: TextScores, keywords: Computed, weight: float) -> None:
        super().__init__((), {}, {}, (1 - weight) * vectors.upper_bound)
        self._vectors = vectors
        self._keywords = keywords
        self.keyword_weight = weight

    def _mean(self, vectors: Floats, keywords: Floats) -> Floats:
        return (1 - self.keyword_weight) * vectors + self.keyword_weight * keywords

    def settle(self, keys: Sequence[Key]) -> None:
        self._vectors.settle(keys)

    def at(self, table: Table, rows: Rows) -> Floats:
        return self._mean(self._vectors.at(table, rows), self._keywords.at(table, rows))

    def over(self, table: Table) -> tuple[Floats, Mask, Mask | None]:
        totals, found, pending = self._vectors.over(table)
        keywords, shared, _ = self._keywords.over(table)
        return self._mean(totals, keywords), found | shared, pending
