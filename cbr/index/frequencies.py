"""In how many of a table's cases each keyword stands."""

import collections
from collections.abc import Callable, Sequence

_ENTRY_BYTES = 70  # Python's overheads.


class DocumentFrequencies:
    """Follows a table by comparing bodies, so that only the changed ones are read again."""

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
        for added in filter(None, map(terms, current - self._bodies)):
            self.documents += 1
            self.by_term.update(added)
        for removed in filter(None, map(terms, self._bodies - current)):
            self.documents -= 1
            self.by_term.subtract(removed)
        self._bodies = current
