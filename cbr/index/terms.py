"""How often each case has each keyword. A case is read when it is first asked for."""

import array
from collections.abc import Callable, Mapping

_CASE_BYTES, _TERM_BYTES = 150, 110  # Python's overheads.


class Terms:
    def __init__(self) -> None:
        self.columns: dict[int, int] = {}
        """A small number for each term's id."""
        self.nbytes = 0
        self._cases: dict[str, bytes] = {}

    def __len__(self) -> int:
        return len(self._cases)

    def packed(self, counts: Mapping[int, int]) -> bytes:
        """Pairs of a column and a count, as 32-bit integers."""
        columns = self.columns
        known = len(columns)
        pairs: list[int] = []
        for term, count in counts.items():
            pairs += columns.setdefault(term, len(columns)), count
        self.nbytes += _TERM_BYTES * (len(columns) - known)
        return array.array("i", pairs).tobytes()

    def of(self, body: str, count: Callable[[str], Mapping[int, int]]) -> bytes:
        if (pairs := self._cases.get(body)) is None:
            pairs = self._cases[body] = self.packed(count(body))
            self.nbytes += _CASE_BYTES + len(pairs)
        return pairs
