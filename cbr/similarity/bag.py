"""Things that are counted, such as an army's units."""

import collections
import contextlib
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

import attrs
import cython
from cython.cimports.libc.math import isnan

from cbr.core import limits, values
from cbr.core.buffers import FLOAT, Buffer
from cbr.errors import ValidationError, show
from cbr.similarity.abilities import Exportable
from cbr.similarity.feature_types import CASE_SENSITIVE
from cbr.similarity.formula import Formula
from cbr.similarity.item_lists import ItemKernel, NumberLists
from cbr.similarity.measure import Parse, ValueMeasure
from cbr.similarity.recipe import FeatureType, Recipe
from cbr.similarity.vocabulary import Vocabulary

_NAN = cython.declare(cython.double, math.nan)
Bag = tuple[tuple[str, float | None], ...]
"""Names in order, each with its count, or None where that is not known."""
_COUNTED = re.compile(r"(.+?)\s*[:=]\s*(-?[\d.]+(?:[eE][-+]?\d+)?)")
_MOST = 1e15


def _count(name: object, given: object) -> float | None:
    if given is None:
        return None
    with contextlib.suppress(ValidationError):
        count = float(given) if type(given) is bool else values.number(given)
        if 0 <= count <= _MOST:
            return count
    raise ValidationError(f"which has {show(given)} of {show(name)}. Give a count from 0 to 1e15")


def _entries(value: object) -> Iterator[tuple[object, float | None]]:
    value = values.structure(value)
    if isinstance(value, Mapping):
        if len(value) > limits.SEQUENCE_ITEMS:
            raise ValidationError(f"past the limit of {limits.SEQUENCE_ITEMS:,} items")
        yield from ((name, _count(name, count)) for name, count in value.items())
        return
    if isinstance(value, str) and value.lstrip().startswith("{"):
        raise ValidationError('not valid JSON. Write it like {"marine": 2}, or marine:2')
    for item in values.items(value):
        typed = _COUNTED.fullmatch(item) if isinstance(value, str) else None
        yield (typed[1], _count(*typed.groups())) if typed else (item, 1)


@attrs.frozen
class Counts:
    """Reads a list with repeats, names with their counts, or text such as "marine:3, tank".

    >>> Counts(values.category)(["Tank", "marine", "tank"]) == Counts(str)("tank: 2, marine")
    True
    """

    label: Parse

    def __call__(self, value: object) -> Bag:
        totals: collections.defaultdict[str, float] = collections.defaultdict(float)
        for name, count in _entries(value):
            totals[self.label(name)] += math.nan if count is None else count
        return tuple(
            (name, None if math.isnan(total) else total)
            for name, total in sorted(totals.items())
            if total
        )


def _names(bag: Bag) -> list[str]:
    return [name for name, _ in bag]


def _counts(bag: Bag) -> list[float | None]:
    return [count for _, count in bag]


@cython.cclass
class BagKernel(ItemKernel):
    """A count that is not known is NaN."""

    _counts: Buffer
    """That of each stored item."""
    _total: float
    """Of the query's known counts."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        ItemKernel.__init__(self, _names, vocabulary)
        self._counts = Buffer([], FLOAT)
        self._total = 0

    @cython.cfunc
    def extend(self, count: cython.Py_ssize_t) -> None:
        ItemKernel.extend(self, count)
        self._counts = self.vocabulary.indexed(NumberLists, _counts).numbers

    @cython.cfunc
    def ask(self, query: Any) -> None:
        self.unmark()
        self._total = 0
        for name, count in query:
            self.mark(self.lists.numbers.get(name), _NAN if count is None else count)
            self._total += count or 0

    @cython.cfunc
    def ask_place(self, place: float) -> None:
        self.ask(self.values[cython.cast(cython.Py_ssize_t, place)])

    @cython.cfunc
    def similarity(self, start: cython.Py_ssize_t, end: cython.Py_ssize_t) -> float:
        items, wanted, counts = self.lists.items.int32s, self.wanted.floats, self._counts.floats
        lesser = greater = met = 0.0
        for at in range(start, end):
            asked, stored = wanted[items[at]], counts[at]
            if not isnan(asked):
                lesser += 0.0 if isnan(stored) else min(asked, stored)
                greater += max(asked, 1.0 if isnan(stored) else stored)
                met += asked
        # Both are summed in the order of the names, so equal bags leave exactly nothing unmet.
        greater += max(self._total - met, 0.0)
        return lesser / greater if greater > 0 else 1


@attrs.frozen
class SharedCounts(ValueMeasure, Exportable):
    """The sum of the lesser counts over that of the greater.

    A count that the query does not know is in neither. One that the case does not know is unlike.

    >>> cases = [(("marine", 4), ("tank", 4))]
    >>> [similarities(SharedCounts(), (("marine", 2), ("tank", n)), cases)[0] for n in (0, None)]
    [0.25, 0.5]
    """

    formula = Formula("counts")

    def kernel(self, vocabulary: Vocabulary) -> BagKernel:
        return BagKernel(vocabulary)


_BAG = FeatureType("bag", "labels", lambda s: Counts(s.label()), CASE_SENSITIVE)
RECIPES = [Recipe(_BAG, "counts", lambda settings: SharedCounts(parse=settings.parse))]
