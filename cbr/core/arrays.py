"""Names for the arrays that the engine passes around, and ways to pick and group their rows."""

import itertools
import math
import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]
Codes = NDArray[np.uint8]
Costs = NDArray[np.uint16]


def picker(rows: list[int]) -> Callable[[Any], Sequence[Any]]:
    """A function that takes these rows from a list. Unlike a loop, it overlaps the cache misses.

    >>> [picker(rows)("abc") for rows in ([2, 0], [1], [])]
    [('c', 'a'), ['b'], []]
    """
    return operator.itemgetter(*rows) if len(rows) > 1 else lambda items: [items[x] for x in rows]


def numbered(labels: Iterable[Hashable]) -> Rows:
    """Number the distinct labels from 0, in order of appearance, and give each label's number."""
    seen: dict[Hashable, int] = {}
    return np.array([seen.setdefault(label, len(seen)) for label in labels], np.intp)


def by_label(labels: Rows, items: Rows) -> Iterable[tuple[int, Rows]]:
    """Each distinct label, from the lowest, with its items in their order.

    >>> [(x, y.tolist()) for x, y in by_label(np.array([5, 2, 5]), np.array([7, 8, 9]))]
    [(2, [8]), (5, [7, 9])]
    """
    order = np.argsort(labels, kind="stable")
    distinct, starts = np.unique(labels[order], return_index=True)
    ordered, spans = items[order], itertools.pairwise([*starts.tolist(), len(order)])
    return zip(distinct.tolist(), (ordered[start:end] for start, end in spans), strict=True)


def share_below(numbers: Floats, others: Floats) -> Floats:
    """For each number, the share of the sorted others below it. A tie counts half.

    >>> share_below(np.array([2.0, 9.0]), np.array([1.0, 2.0])).tolist()
    [0.75, 1.0]
    """
    below = others.searchsorted(numbers) + others.searchsorted(numbers, "right")
    return below / (2 * max(len(others), 1))


def sums_by(owners: Rows, values: Floats) -> Floats:
    """For each owner, the sum of its rows."""
    return np.stack([np.bincount(owners, column) for column in values.T], 1).astype(np.float64)


def firsts(codes: Floats, values: Sequence[Any]) -> dict[Any, int]:
    """By value, the first position of its code. NaN stands for a missing value, and is skipped.

    >>> firsts(np.array([1, np.nan, 0, 1]), ["a", "b"])
    {'a': 2, 'b': 0}
    """
    distinct, places = np.unique(codes, return_index=True)
    pairs = zip(distinct.tolist(), places.tolist(), strict=True)
    return {values[int(code)]: at for code, at in pairs if not math.isnan(code)}
