"""Things that are counted, such as an army's units."""

import collections
import contextlib
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from cbr.core import limits, values
from cbr.core.arrays import Floats
from cbr.errors import ValidationError, show
from cbr.similarity.abilities import Exportable
from cbr.similarity.feature_types import CASE_SENSITIVE
from cbr.similarity.formula import Formula
from cbr.similarity.measure import Parse, ValueMeasure
from cbr.similarity.recipe import FeatureType, Recipe
from cbr.similarity.vocabulary import Packed, Vocabulary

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
        totals: dict[str, float] = collections.defaultdict(float)
        for name, count in _entries(value):
            totals[self.label(name)] += math.nan if count is None else count
        return tuple(
            (name, None if math.isnan(total) else total)
            for name, total in sorted(totals.items())
            if total
        )


def _pack(bags: Sequence[Bag]) -> Packed:
    names = np.array([hash(name) for bag in bags for name, _ in bag], np.int64)
    counts = np.array([count for bag in bags for _, count in bag], np.float64)
    return names, counts, np.array([len(bag) for bag in bags], np.intp)


@attrs.frozen
class SharedCounts(ValueMeasure, Exportable):
    """The sum of the lesser counts over that of the greater.

    A count that the query does not know is in neither. One that the case does not know is unlike.

    >>> cases = Vocabulary([(("marine", 4), ("tank", 4))])
    >>> [SharedCounts()((("marine", 2), ("tank", n)), cases).item() for n in (0, None)]
    [0.25, 0.5]
    """

    formula = Formula("counts")

    def __call__(self, query: Any, vocabulary: Vocabulary) -> Floats:
        names, counts, sizes = vocabulary.packed(_pack)
        sought, wanted, _ = _pack([query])
        # For each name in each stored bag: which bag it is in, and the query's count of it.
        owners = np.repeat(np.arange(len(sizes)), sizes)
        asked = np.zeros(len(names))
        if len(sought):
            order = sought.argsort()
            at = order[np.minimum(sought.searchsorted(names, sorter=order), len(order) - 1)]
            asked = np.where(sought[at] == names, wanted[at], 0)

        def total(terms: Floats) -> Floats:
            return np.bincount(owners, np.fmax(terms, 0), len(sizes)).astype(np.float64)

        # Summed in the order that `total` takes, so that equal bags leave exactly nothing over.
        unmet = np.fmax(wanted, 0).cumsum()[-1:].sum() - total(asked)
        greater = total(np.maximum(asked, np.nan_to_num(counts, nan=1))) + np.maximum(unmet, 0)
        lesser = total(np.minimum(asked, counts))
        return np.asarray(np.divide(lesser, greater, out=np.ones(len(sizes)), where=greater > 0))


_BAG = FeatureType("bag", "labels", lambda s: Counts(s.label()), CASE_SENSITIVE)
RECIPES = [Recipe(_BAG, "counts", lambda settings: SharedCounts(parse=settings.parse))]
