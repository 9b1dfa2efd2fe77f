"""Sentinels: numbers such as -1 and 9999 that stand for "never" or "unknown" in a column."""

import re

import numpy as np

from cbr.core.arrays import Floats
from cbr.schema import field_names

_NINES = re.compile(r"-?9{2,}(\.9+|\.0)")
_PRICES = {"price", "preis", "precio", "prix", "salary", "wage", "rent"}
_CHANGES = {"change", "diff", "delta", "cut", "drop", "increase", "count", "num", "n"}
_SPIKE = 5
_FEW_VALUES = 8


def sentinels(column: Floats) -> list[float]:
    """Common values of 0 or less that lie well below an otherwise positive column."""
    rest = column[column > 0]
    marks, counts = np.unique(column[column <= 0], return_counts=True)
    distinct = np.unique(rest)
    if not 0 < len(marks) <= 2 or len(distinct) < 5:
        return []
    gap_is_wide = distinct[0] > 10 * np.median(np.diff(distinct[:20]))
    common = counts >= max(2, len(column) // 100)
    return [float(mark) for mark in marks[common] if gap_is_wide or mark in (-1, -99, -999, -9999)]


def _lone_negative(column: Floats) -> list[float]:
    """The only number below 0, if it is whole, common, and many of the rest's steps away."""
    marks, counts = np.unique(column[column < 0], return_counts=True)
    rest = np.unique(column[column >= 0])
    if len(marks) != 1 or len(rest) < 5 or counts[0] < max(2, len(column) // 100) or marks[0] % 1:
        return []
    return [float(marks[0])] if -marks[0] > 5 * np.median(np.diff(rest)) else []


def _far_sentinels(column: Floats) -> list[float]:
    """A common lowest or highest value that is much further from the rest than they are apart."""
    distinct, counts = np.unique(column, return_counts=True)
    common = counts >= max(2, len(column) // 100)
    if len(distinct) < 6:
        return []
    ends = [at for at in (0, len(distinct) - 1) if common[at] and distinct[at] % 1 == 0]
    for marked in (ends, ends[:1], ends[1:]):
        rest = np.delete(distinct, marked)
        distances = [np.abs(rest - distinct[at]).min() for at in marked]
        if distances and min(distances) > 2 * np.ptp(rest):
            return [float(distinct[at]) for at in marked]
    return []


def _zero_spike(column: Floats, is_price: bool) -> list[float]:
    """0, if it is common in an amount that is seldom small. A count has ones beside its zeros."""
    zeros = np.count_nonzero(column == 0)
    rest = column[column > 0]
    if zeros < max(2, len(column) // 50) or len(np.unique(rest)) < 3 or column.min() < 0:
        return []
    if is_price:
        return [0.0]
    typical = np.median(rest)
    small = np.count_nonzero(rest <= max(typical / 10, 2))
    is_amount = typical >= 10 and len(np.unique(rest)) >= _FEW_VALUES
    return [0.0] if is_amount and small <= len(rest) // 20 and zeros > 2 * small else []


def _nines(column: Floats) -> list[float]:
    """Numbers such as 999 that are much commoner than the others, or common and past their end."""
    distinct, counts = np.unique(column, return_counts=True)
    marks = []
    for at in np.flatnonzero(counts >= max(2, len(column) // 100)):
        mark = float(distinct[at])
        if not _NINES.fullmatch(repr(mark)) or len(distinct) < _FEW_VALUES:
            continue
        rest = np.delete(distinct, at)
        is_spike = counts[at] >= _SPIKE * np.delete(counts, at)[rest > 0].max(initial=1)
        if is_spike or abs(mark) > 2 * np.abs(rest).max():
            marks.append(mark)
    return marks


def likely_sentinels(column: Floats, name: str) -> list[float]:
    """All that are worth a remark. Tuning acts only on the surer `sentinels`."""
    marks = sentinels(column) or _far_sentinels(column) or _lone_negative(column)
    rest = column[~np.isin(column, marks)]
    is_price = field_names.has_word(name, _PRICES) and not field_names.has_word(name, _CHANGES)
    return sorted([*marks, *_zero_spike(rest, is_price), *_nines(rest)])
