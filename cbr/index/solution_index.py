"""Which cases have each solution, and how often it was seen: kept up write by write."""

import math

import numpy as np

from cbr.core.arrays import Floats, Mask
from cbr.index.solution_counts import by_code

_MOST_MASKS = 16


class SolutionIndex:
    """Holds views of whole rows of a table's arrays, spare room included, so it sees writes."""

    def __init__(
        self, size: int, codes: Floats, counts: Floats, own: Floats, later: Floats
    ) -> None:
        """`own` is each record's outcome, and `later` its count of further ones."""
        self._codes = codes
        self._counts = counts
        self._own = own
        self._later = later
        self._masks: dict[int, Mask] = {}
        self.solved: Mask = ~np.isnan(codes)
        self.rated: Mask = ~np.isnan(own) | (later[: len(own)] > 0)
        seen, tried, self.experiences = by_code(codes[:size], counts[:size], self.rated[:size])
        self.seen: list[float] = seen.tolist()
        """By code, how many experiences have the solution."""
        self.unsolved = size - int(np.count_nonzero(self.solved[:size]))
        self.tried: list[int] = tried.astype(np.intp).tolist()
        """By code, how many cases with the solution have outcomes."""
        self.solved_and_rated = sum(self.tried)

    def cases(self, code: int) -> Mask:
        if (mask := self._masks.get(code)) is None:
            mask = self._codes == code
            if len(self._masks) < _MOST_MASKS:
                self._masks[code] = mask
        return mask

    def enter(self, row: int) -> None:
        """Call it after the row has changed."""
        code = self._codes.item(row)
        self.solved[row] = not math.isnan(code)
        self.rated[row] = not math.isnan(self._own.item(row)) or self._later.item(row) > 0
        for known, mask in self._masks.items():
            mask[row] = known == code
        self._count(row, 1)

    def leave(self, row: int) -> None:
        """Call it before the row changes."""
        self._count(row, -1)

    def _count(self, row: int, sign: int) -> None:
        code = self._codes.item(row)
        count = sign * self._counts.item(row)
        self.experiences += count
        if math.isnan(code):
            self.unsolved += sign
            return
        self.seen += [0.0] * (int(code) + 1 - len(self.seen))
        self.tried += [0] * (int(code) + 1 - len(self.tried))
        self.seen[int(code)] += count
        self.tried[int(code)] += sign * self.rated.item(row)
        self.solved_and_rated += sign * self.rated.item(row)
