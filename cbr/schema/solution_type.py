"""Whether numbers as solutions are to be estimated, like prices, or are classes, like actions."""

import functools
from typing import Any, Literal

LARGEST_CLASS = 32
_REPEATS = 1.5
_FEW, _MANY = 6, 1000  # Experiences.


def look_like_classes(*, whole: bool, small: bool, repeats: float, rated: bool) -> bool:
    """`small` numbers are whole too. `repeats` is how many experiences there are for each."""
    repeated = whole and repeats >= _REPEATS
    return (small or repeated) if rated else (small and repeated)


class Tally:
    """The solutions that have been seen, and the type that they suggest.

    >>> tally = Tally()
    >>> for solution in (0, 10, 20, 0, 10, 20):
    ...     tally.see(solution)
    >>> tally.type, tally.is_sure
    ('categorical', True)
    """

    def __init__(self, *, has_outcome_field: bool = False) -> None:
        self._count = self._with_outcomes = 0.0
        self._has_outcome_field = has_outcome_field
        self._has_words = False
        self._whole = self._small = True
        self._distinct: set[float] = set()

    def see(self, solution: Any, count: float = 1, *, rated: bool = False) -> None:
        if type(solution) not in (int, float):
            self._has_words = True
            return
        self._count += count
        if rated:
            self._with_outcomes += count
        self._whole = self._whole and solution % 1 == 0
        self._small = self._small and self._whole and abs(solution) <= LARGEST_CLASS
        if self._whole:
            self._distinct.add(solution)

    @property
    def type(self) -> Literal["categorical", "numeric"] | None:
        """None if any is a word, or if they are a few numbers that outcomes would make classes."""
        if self._has_words or not self._count:
            return None
        repeats = self._count / max(1, len(self._distinct))
        classes = functools.partial(
            look_like_classes, whole=self._whole, small=self._small, repeats=repeats
        )
        if classes(rated=self._has_outcome_field or 2 * self._with_outcomes >= self._count):
            return "categorical"
        return None if len(self._distinct) <= LARGEST_CLASS and classes(rated=True) else "numeric"

    @property
    def is_sure(self) -> bool:
        """Whether more cases are unlikely to show otherwise. Whole numbers may yet repeat."""
        if self.type == "categorical":
            distinct = len(self._distinct)
            return distinct > 1 and self._count >= max(_FEW, _REPEATS * distinct)
        return self.type == "numeric" and self._count >= (_MANY if self._whole else _FEW)

    @property
    def stays_open(self) -> bool:
        """Whether it is no use waiting for more cases."""
        return self._has_words or (self._count >= _MANY and not self.is_sure)
