"""The order of cases: by score to 12 decimals, then id, then identity values."""

import numpy as np

from cbr.core.arrays import Floats, Rows
from cbr.index.table import PLACE, Table

_MANY_TIES = 256
_FEW = 48  # So few are sorted in less time than a call to NumPy takes.


def rounded(scores: Floats) -> Floats:
    """Scores in units of the twelfth decimal."""
    return np.rint(scores * 1e12)


def _earliest(table: Table, rows: Rows, count: int) -> Rows:
    """Positions among many tied rows, that include the first `count` by id."""
    places = table.facts[PLACE].take(rows)
    if np.count_nonzero(places < 0) > _MANY_TIES:
        table.sort_places()
        places = table.facts[PLACE].take(rows)
    count += int(np.count_nonzero(places < 0))
    return np.argpartition(places, count - 1)[:count] if count < len(rows) else np.arange(len(rows))


def kth_largest(entries: Floats, k: int) -> float:
    if len(entries) <= _FEW:
        return float(sorted(entries.tolist())[-k])
    return float(np.partition(entries, -k)[-k])


def _leading(units: Floats, k: int) -> Rows:
    if len(units) <= k:
        return np.arange(len(units))
    return (units >= kth_largest(units, k)).nonzero()[0]


def with_ties(scores: Floats, k: int) -> Rows:
    """The positions of the best k, and of all that tie with the last of them."""
    return _leading(rounded(scores), k)


def tied(scores: Floats, cuts: list[tuple[float, int]]) -> int:
    """How many cases share the last of these scores, or 0 if none of them was left out.

    `cuts` has scores, each with a count of cases that were left out with it.

    >>> tied(np.array([1.0, 0.5, 0.5]), [(0.5, 7), (0.25, 3)])
    9
    """
    units = [round(score * 1e12) for score in scores.tolist()]
    more = sum([count for score, count in cuts if count and round(score * 1e12) == units[-1]])
    return more + units.count(units[-1]) if more else 0


def ordered(table: Table, rows: Rows, scores: Floats, k: int) -> Rows:
    """The positions of the best k, best first."""
    units = rounded(scores)
    chosen = _leading(units, k)
    units = units[chosen]
    if len(chosen) > k + _MANY_TIES:
        tied = units == units.min()
        above, last_place = chosen[~tied], chosen[tied]
        chosen = np.concatenate(
            [above, last_place[_earliest(table, rows[last_place], k - len(above))]]
        )
        units = rounded(scores[chosen])
    ids, partitions = table.ids, table.partitions
    entries = zip(units.tolist(), rows[chosen].tolist(), chosen.tolist(), strict=True)
    ranked = sorted([(-unit, ids[row], partitions[row], at) for unit, row, at in entries])
    return np.array([at for _, _, _, at in ranked[:k]], np.intp)
