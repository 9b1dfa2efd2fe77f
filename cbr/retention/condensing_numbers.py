"""Folding where the solutions are amounts, such as prices, and no two cases share one."""

import math

import numpy as np

from cbr.core.arrays import Floats, Rows
from cbr.engine import Engine
from cbr.index.table import STAMP, Table
from cbr.retention import condensing
from cbr.retention.condensing import Condensation
from cbr.reuse import solutions
from cbr.revision import near_duplicates
from cbr.revision.near_duplicates import CaseComparer

_CANDIDATES, _ABSORBERS = (
    12,
    32,
)  # How many cases are tried, and against how many of the nearest amounts.


def _crowded(table: Table, places: Floats, rows: Rows) -> Rows:
    """The rows by their count, times the square of the step to the next amount up or down."""
    rows = rows[np.lexsort((table.facts[STAMP, rows], places[rows]))]
    steps = np.diff(places[rows], prepend=-np.inf, append=np.inf)
    costs = table.counts[rows] * np.minimum(steps[:-1], steps[1:]) ** 2
    return rows[np.argsort(costs, kind="stable")]


def _best_absorber(
    engine: Engine, table: Table, places: Floats, row: int
) -> tuple[float, int] | None:
    within = near_duplicates.agreeing(table, case := table.case(row), table.schema.separators)
    within[row] = False
    if not len(absorbers := np.flatnonzero(within & (places == places))):
        return None
    steps = np.abs(places - places[row])
    absorbers = absorbers[
        np.lexsort((table.facts[STAMP, absorbers], steps[absorbers]))[:_ABSORBERS]
    ]
    comparer, means = (
        CaseComparer(engine, table, case),
        condensing.mean_rewards(table, np.r_[row, absorbers]),
    )
    upper_bounds, apart = comparer.upper_bounds(absorbers), means[1:] - means[0]
    at = int(condensing.distortion(1, np.hypot(1 - upper_bounds, steps[absorbers]), apart).argmin())
    absorber = int(absorbers[at])
    gap = math.hypot(1 - comparer.alike(absorber, upper_bounds[at], 0), steps[absorber])
    return float(condensing.distortion(table.counts[row], gap, apart[at])), absorber


def cheapest(engine: Engine, table: Table) -> Condensation | None:
    """A fold between cases that are near in their features and in their amounts."""
    if not table.schema.solution or not solutions.summarise([table]).surely_numeric(table.schema):
        return None
    halves = solutions.as_numbers(table) / 2  # So that no difference overflows.
    if not len(rows := np.flatnonzero(halves == halves)):
        return None
    least = halves[rows].min()
    places = (halves - least) / (halves[rows].max() - least or 1)
    found: list[tuple[float, int, int]] = []
    for row in _crowded(table, places, rows)[: condensing.WINDOW].tolist():
        if best := _best_absorber(engine, table, places, row):
            found.append((best[0], row, best[1]))
        if len(found) == _CANDIDATES:
            break
    return Condensation(*min(found, key=lambda each: each[0])[1:]) if found else None
