"""Sequences of steps, compared by the edits between them."""

import sys
from collections.abc import Sequence
from typing import Any

import attrs
import cython
import numpy as np

from cbr.core import validation
from cbr.core.arrays import Floats
from cbr.core.buffers import FLOAT, Buffer
from cbr.similarity.abilities import ComparesItems, Symmetric
from cbr.similarity.feature_types import CASE_SENSITIVE, Labels
from cbr.similarity.kernel import CostlyKernel
from cbr.similarity.measure import ValueMeasure
from cbr.similarity.recipe import FeatureType, Recipe
from cbr.similarity.vocabulary import Vocabulary

_PAIR_WORK = cython.declare(cython.double, 1 / 64)  # RapidFuzz takes a word of bits at a time.


class _Spellings:
    """Each sequence with a character for each step, which RapidFuzz reads ten times as fast."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}
        self.by_code: list[Any] = []

    def extend(self, sequences: Sequence[Sequence[str]]) -> None:
        numbers = self.numbers
        for steps in sequences:
            self.by_code.append(_spelled([numbers.setdefault(x, len(numbers) + 1) for x in steps]))


def _spelled(numbers: list[int]) -> Any:
    """RapidFuzz takes a number and the character with that number for the same."""
    return numbers if max(numbers, default=0) > sys.maxunicode else "".join(map(chr, numbers))


@cython.cclass
class EditKernel(CostlyKernel):
    _prefix: cython.bint
    _spellings: Any
    _query: Any

    def __init__(self, prefix: cython.bint, vocabulary: Vocabulary) -> None:
        CostlyKernel.__init__(self, vocabulary)
        self._prefix = prefix
        self._spellings = _Spellings()
        self._query = ""

    @cython.cfunc
    def extend(self, count: cython.Py_ssize_t) -> None:
        CostlyKernel.extend(self, count)
        self._spellings = self.vocabulary.indexed(_Spellings)

    @cython.cfunc
    def ask(self, query: Any) -> None:
        self.forget()
        self._query = _spelled([self._spellings.numbers.get(step, 0) for step in query])

    @cython.cfunc
    def ask_place(self, place: float) -> None:
        self.forget()
        self._query = self._spellings.by_code[cython.cast(cython.Py_ssize_t, place)]

    @cython.cfunc
    def work_out(
        self, places: cython.p_double, floors: cython.p_double, count: cython.Py_ssize_t
    ) -> None:
        by_code, asked = self._spellings.by_code, len(self._query)
        cases: dict[Any, Any] = {}
        for at in range(count):
            if not self.is_pending(places[at]):
                continue
            code = cython.cast(cython.Py_ssize_t, places[at])
            case = by_code[code][:asked] if self._prefix else by_code[code]
            # What one has more than the other takes an edit each.
            if min(asked, len(case)) >= floors[at] * max(asked, len(case)) - 1e-9:
                self.spend(_PAIR_WORK * asked * len(case))
                cases[code] = case
        if cases:
            alike = Buffer(_similarities(self._query, list(cases.values())), FLOAT)
            for at, code in enumerate(cases):
                self.note(code, alike.floats[at])


def _similarities(query: Any, cases: list[Any]) -> Floats:
    from rapidfuzz import distance, process

    scorer = distance.Levenshtein.normalized_similarity
    return process.cdist([query], cases, scorer=scorer, dtype=np.float64)


@attrs.frozen
class Edit(ValueMeasure, Symmetric, ComparesItems):
    """One minus the Levenshtein distance over the longer length.

    With `prefix`, a case is cut to the query's length first: the query is still in progress.

    >>> cases = [("pylon", "gate", "core", "robo")]
    >>> [similarities(Edit(prefix), ("pylon", "gate"), cases)[0] for prefix in (False, True)]
    [0.5, 1.0]
    """

    prefix: bool = False
    pair_work = _PAIR_WORK

    @property
    def symmetric(self) -> bool:
        return not self.prefix

    def kernel(self, vocabulary: Vocabulary) -> EditKernel:
        return EditKernel(self.prefix, vocabulary)


_SEQUENCE = FeatureType("sequence", "labels", lambda s: Labels(tuple, s.label()), CASE_SENSITIVE)
_PREFIX = {
    "prefix": validation.described(validation.Flag, "Cut each case to the query's length first.")
}
RECIPES = [
    Recipe(_SEQUENCE, "edit", lambda s: Edit(s.keys.get("prefix", False), parse=s.parse), _PREFIX),
    Recipe(_SEQUENCE, "prefix", lambda s: Edit(prefix=True, parse=s.parse)),
]
