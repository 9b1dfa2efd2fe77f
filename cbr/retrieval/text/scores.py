"""The text scores of one query, by case."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np

from cbr.arrays import Floats, Mask
from cbr.index.table import Table
from cbr.protocols import Key
from cbr.retrieval.text.fusion import Parts


class TextScores:
    """A case without parts scores 0, unless there is a `lookup`.

    With one, such a case is pending: its score is at most `ceiling`, and `settle` finds it out.
    """

    def __init__(
        self,
        legs: Sequence[str],
        parts: Parts,
        listed: Mapping[str, Iterable[Key]],
        ceiling: float = 0.0,
        lookup: Callable[[Sequence[Key]], Parts] | None = None,
    ) -> None:
        self.listed, self.ceiling = listed, ceiling
        self._legs, self._parts, self._lookup = legs, parts, lookup
        self._settled: set[Key] = set()

    def parts(self, key: Key) -> Iterator[tuple[str, float, float]]:
        nothing = ((0.0, 1 / len(self._legs)),) * len(self._legs)
        for leg, part in zip(self._legs, self._parts.get(key, nothing), strict=True):
            yield leg, *part

    def only(self, keys: Iterable[Key]) -> "TextScores":
        """Some settled cases' parts, with no hold on the backend."""
        parts = {key: self._parts[key] for key in keys if key in self._parts}
        return TextScores(self._legs, parts, {})

    def settle(self, keys: Sequence[Key]) -> None:
        if self._lookup and keys:
            self._parts |= self._lookup(keys)
            self._settled.update(keys)

    def over(self, table: Table) -> tuple[Floats, Mask, Mask | None]:
        """Each row's score, whether a leg found it, and whether it is pending."""
        totals, found = np.zeros(table.size), np.zeros(table.size, bool)
        known = {
            row: sum([similarity * weight for similarity, weight in parts])
            for key, parts in self._parts.items()
            if (row := table.row(key)) is not None
        }
        totals[list(known)], found[list(known)] = list(known.values()), True
        if self._lookup is None:
            return totals, found, None
        pending = ~found
        pending[[row for row in map(table.row, self._settled) if row is not None]] = False
        return totals, found, pending
