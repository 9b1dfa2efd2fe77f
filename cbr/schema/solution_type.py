"""Whether numbers as solutions are to be estimated, like prices, or are classes, like actions."""

import collections
import functools
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, Literal

import numpy as np

from cbr.core.arrays import Floats
from cbr.core.paths import value_at
from cbr.core.records import Record

LARGEST_CLASS = 32
_REPEATS = 1.5
_FEW, _MANY = 6, 1000  # Experiences.
_FEW_CLASSES = 10  # So many whole numbers are classes, even if they come in an order.
_EXAMPLES, _LABELS = 50, 8
_SIGNIFICANT, _UNLIKELY = 16, 0.005


def look_like_classes(*, whole: bool, small: bool, repeats: float, rated: bool) -> bool:
    """`small` numbers are whole too. `repeats` is how many experiences there are for each."""
    repeated = whole and repeats >= _REPEATS
    return (small or repeated) if rated else (small and repeated)


def _columns(cases: Sequence[Record], features: Collection[str]) -> Iterator[Floats]:
    """Each numeric feature, and for the commonest words of the others, whether a case has it."""
    for name in features:
        found = [value_at(case, name) for case in cases]
        numbers = [x if type(x) in (int, float, bool) and abs(x) < 1e100 else None for x in found]
        yield np.array(numbers, np.float64)
        for word, _ in collections.Counter(x for x in found if type(x) is str).most_common(_LABELS):
            yield np.array([x == word for x in found], np.float64)


def _rises_with(column: Floats, solutions: Floats, tried: int = 1) -> bool:
    """Whether a straight line explains most of how a feature differs from solution to solution.

    That is so for amounts, and not for the arbitrary numbers of classes. Those may line up with
    one of the `tried` columns by chance, the more easily the fewer they are.

    >>> numbers = np.repeat(np.arange(12.0), 3)
    >>> _rises_with(numbers // 2, numbers), _rises_with(numbers * 5 % 12, numbers)
    (True, False)
    """
    known = ~np.isnan(column)
    column, solutions = column[known], solutions[known]
    if not known.any() or not np.ptp(column) or len(np.unique(solutions)) <= _FEW_CLASSES:
        return False
    centred, which = column - column.mean(), np.unique(solutions, return_inverse=True)[1]
    between = np.sum(np.bincount(which, centred) ** 2 / np.bincount(which)) / (centred @ centred)
    straight = np.corrcoef(column, solutions)[0, 1] ** 2
    if straight * len(column) < _SIGNIFICANT or straight < between / 2:
        return False
    by_chance = max(1 - straight / between, 0) ** ((which.max() - 1) / 2)
    return bool(tried * by_chance < _UNLIKELY)


class Tally:
    """The solutions that have been seen, and the type that they suggest.

    >>> tally = Tally()
    >>> for solution in (0, 10, 20, 0, 10, 20):
    ...     tally.see(solution)
    >>> tally.type, tally.is_sure
    ('categorical', True)
    """

    def __init__(self, *, has_outcome_field: bool = False, features: Collection[str] = ()) -> None:
        self.features = features
        self._examples: dict[float, list[Record]] = collections.defaultdict(list)
        self._count = self._with_outcomes = 0.0
        self._has_outcome_field = has_outcome_field
        self._has_words = False
        self._whole = self._small = True
        self._distinct: set[float] = set()

    def see(
        self,
        solution: Any,
        count: float = 1,
        *,
        rated: bool = False,
        case: Callable[[], Record] = dict,
    ) -> None:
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
        if self._small and len(self._examples[solution]) < _EXAMPLES:
            self._examples[solution].append(case())

    @property
    def _are_amounts(self) -> bool:
        """Whether many small whole numbers follow some feature, as a bonus follows a level."""
        if len(self._distinct) <= _FEW_CLASSES:
            return False
        solutions = np.array([x for x, cases in self._examples.items() for _ in cases], np.float64)
        cases = [case for each in self._examples.values() for case in each]
        columns = [x for x in _columns(cases, self.features) if not np.isnan(x).all()]
        return any(_rises_with(column, solutions, len(columns)) for column in columns)

    @property
    def type(self) -> Literal["categorical", "numeric"] | None:
        """None if any is a word, or if they are a few numbers that outcomes would make classes."""
        if self._has_words or not self._count:
            return None
        repeats = self._count / max(1, len(self._distinct))
        classes = functools.partial(
            look_like_classes, whole=self._whole, small=self._small, repeats=repeats
        )
        rated = self._has_outcome_field or 2 * self._with_outcomes >= self._count
        if classes(rated=rated):
            return "numeric" if not rated and self._are_amounts else "categorical"
        return None if len(self._distinct) <= LARGEST_CLASS and classes(rated=True) else "numeric"

    @property
    def is_sure(self) -> bool:
        """Whether more cases are unlikely to show otherwise. Whole numbers may yet repeat."""
        if self.type == "categorical":
            distinct = len(self._distinct)
            return distinct > 1 and self._count >= max(_FEW, _REPEATS * distinct)
        may_yet_repeat = self._whole and self._count < _MANY
        if self._small and self._count >= _REPEATS * len(self._distinct):
            may_yet_repeat = False
        return self.type == "numeric" and self._count >= _FEW and not may_yet_repeat

    @property
    def stays_open(self) -> bool:
        """Whether it is no use waiting for more cases."""
        return self._has_words or (self._count >= _MANY and not self.is_sure)
