"""Condensing where the solutions are numbers, such as prices, and no two cases share one."""

import math
from typing import NamedTuple

import numpy as np

from cbr.core.arrays import Floats, Rows
from cbr.engine import Engine
from cbr.index.case_outcomes import mean_rewards
from cbr.index.table import STAMP, Table
from cbr.retention import condensing
from cbr.retention.condensing import Condensation
from cbr.reuse import solutions
from cbr.revision import near_duplicates
from cbr.revision.near_duplicates import CaseComparer

_CANDIDATES = 12  # How many cases are tried.
_ABSORBERS = 32  # Each is tried against so many cases with the nearest solutions.


class _Candidate(NamedTuple):
    cost: float
    condensation: Condensation


def cheapest(engine: Engine, table: Table) -> Condensation | None:
    """Of two cases that are near in their features and in their solutions."""
    if not table.schema.solution or not solutions.summarise([table]).surely_numeric(table.schema):
        return None
    halves = solutions.as_numbers(table) / 2  # So that no difference overflows.
    rows = np.flatnonzero(~np.isnan(halves))
    if not len(rows):
        return None
    least = halves[rows].min()
    places = (halves - least) / (halves[rows].max() - least or 1)  # From 0 to 1.
    candidates: list[_Candidate] = []
    for row in _by_crowding(table, places, rows)[: condensing.WINDOW].tolist():
        if candidate := _with_best_absorber(engine, table, places, row):
            candidates.append(candidate)
        if len(candidates) == _CANDIDATES:
            break
    return min(candidates, key=lambda each: each.cost).condensation if candidates else None


def _by_crowding(table: Table, places: Floats, rows: Rows) -> Rows:
    """The rows by their count, times the square of the step to the next solution up or down."""
    rows = rows[np.lexsort((table.facts[STAMP, rows], places[rows]))]
    steps = np.diff(places[rows], prepend=-np.inf, append=np.inf)
    costs = table.counts[rows] * np.minimum(steps[:-1], steps[1:]) ** 2
    return rows[np.argsort(costs, kind="stable")]


def _with_best_absorber(
    engine: Engine, table: Table, places: Floats, row: int
) -> _Candidate | None:
    case = table.case(row)
    allowed = near_duplicates.agreeing(table, case, table.schema.separators) & ~np.isnan(places)
    allowed[row] = False
    absorbers = np.flatnonzero(allowed)
    if not len(absorbers):
        return None
    steps = np.abs(places - places[row])
    absorbers = absorbers[
        np.lexsort((table.facts[STAMP, absorbers], steps[absorbers]))[:_ABSORBERS]
    ]
    means = mean_rewards(table, np.r_[row, absorbers])
    reward_differences = means[1:] - means[0]

    # Choose by the features' upper bounds, and work out the distance of the best alone.
    comparer = CaseComparer(engine, table, case)
    upper_bounds = comparer.upper_bounds(absorbers)
    distances = np.hypot(1 - upper_bounds, steps[absorbers])
    best = int(condensing.distortion(1, distances, reward_differences).argmin())
    absorber = int(absorbers[best])
    distance = math.hypot(1 - comparer.alike(absorber, upper_bounds[best], 0), steps[absorber])
    cost = condensing.distortion(table.counts[row], distance, reward_differences[best])
    return _Candidate(float(cost), Condensation(row, absorber))
