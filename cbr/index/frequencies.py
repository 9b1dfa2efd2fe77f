"""In how many of a table's cases each keyword stands."""

import collections
from collections.abc import Callable, Sequence

_ENTRY_BYTES = 70  # Python's overheads.


class DocumentFrequencies:
    """It follows a table by its bodies, so a write costs only the reading of what changed."""

    def __init__(self) -> None:
        self.version = (-1, -1)
        self.documents = 0
        """How many cases have any keyword."""
        self.by_term: collections.Counter[int] = collections.Counter()
        self._bodies: set[str] = set()

    @property
    def nbytes(self) -> int:
        return _ENTRY_BYTES * (len(self._bodies) + len(self.by_term))

    def follow(self, bodies: Sequence[str], terms: Callable[[str], Sequence[int]]) -> None:
        """No two bodies are equal, for each has its key."""
        current = set(bodies)
        for changed, sign in ((current - self._bodies, 1), (self._bodies - current, -1)):
            for found in filter(None, map(terms, changed)):
                self.documents += sign
                (self.by_term.update if sign > 0 else self.by_term.subtract)(found)
        self._bodies = current
