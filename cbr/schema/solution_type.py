"""Whether solutions that are numbers are amounts, such as prices, or classes, such as actions."""

from typing import Any, Literal

LARGEST_CLASS = 32
_ENOUGH = 30  # So many experiences settle what fewer leave in doubt.


def look_like_classes(*, whole: bool, small: bool, repeats: float, rated: bool) -> bool:
    """`small` numbers are whole too. `repeats` is how many experiences there are for each."""
    repeated = whole and repeats >= 1.5
    return (small or repeated) if rated else (small and repeated)


class Tally:
    """The solutions that have been seen.

    >>> tally = Tally()
    >>> for solution in (0, 10, 20, 0, 10, 20):
    ...     tally.see(solution)
    >>> tally.type, tally.is_sure(may_be_rated=False)
    ('categorical', True)
    """

    def __init__(self) -> None:
        self.count = 0.0
        self.rated = self.has_words = False
        self._whole = self._small = True
        self._distinct: set[float] = set()

    def see(self, solution: Any, count: float = 1) -> None:
        if type(solution) not in (int, float):
            self.has_words = True
            return
        self.count += count
        self._whole = self._whole and solution % 1 == 0
        self._small = self._small and self._whole and abs(solution) <= LARGEST_CLASS
        if self._whole:
            self._distinct.add(solution)

    @property
    def type(self) -> Literal["categorical", "numeric"] | None:
        """None unless they are all numbers."""
        if self.has_words or not self.count:
            return None
        repeats = self.count / max(1, len(self._distinct))
        classes = look_like_classes(
            whole=self._whole, small=self._small, repeats=repeats, rated=self.rated
        )
        return "categorical" if classes else "numeric"

    def is_sure(self, *, may_be_rated: bool) -> bool:
        """Whether there is enough to go by. Numbers that look like amounts may yet repeat."""
        if self.type == "categorical":
            return len(self._distinct) > 1
        doubtful = self._small or (self._whole and (may_be_rated or self.rated))
        return self.type == "numeric" and (not doubtful or self.count >= _ENOUGH)
