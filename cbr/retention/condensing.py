"""Which case of a full partition folds into which: the one whose fold distorts least.

A case's gap is its distance to its nearest kin. Finding one takes a query, so the table keeps a
floor under each gap, and the nearest kin while that cannot have changed. Only a case whose floor is
low enough to win is looked at again. These save work and decide nothing: the choice follows from
the stored cases alone.
"""

import math
import zlib
from typing import Any, NamedTuple

import numpy as np

from cbr.core import records
from cbr.core.arrays import Floats, Rows
from cbr.engine import Engine
from cbr.index import case_outcomes
from cbr.index.table import (
    ABSORBER,
    ABSORBER_SERIAL,
    NEAREST_DISTANCE,
    SERIAL,
    STAMP,
    WINDOW_PLACE,
    Table,
)
from cbr.retrieval.scoring import custom_measures
from cbr.revision import near_duplicates
from cbr.revision.near_duplicates import CaseComparer, Neighbour
from cbr.storage.events import Experience
from cbr.storage.ingest import checking

WINDOW, TEXT_WINDOW = 256, 32
"""How many cases are weighed for a fold. With free text, each takes a search in the backend."""
_PACE = 0.25  # How many cases the window moves on by, for each experience.
_FEW_ARRIVALS = 8
_AGREED = 0.05  # What a fold costs between cases that earn the same, beside 1 for opposites.


class Condensation(NamedTuple):
    row: int
    into: int


def distortion(counts: Any, gaps: Any, apart: Any) -> Any:
    """`apart` is how far the two mean rewards differ, or NaN. Places that earn alike fold first."""
    return counts * gaps**2 * (_AGREED + np.fmax(apart**2, 0))


def mean_rewards(table: Table, rows: Rows) -> Floats:
    """Mean rewards on the scale of 0 to 1. NaN for a case without an outcome."""
    wins, counts = case_outcomes.reward_totals(table, rows)
    return wins / np.where(counts > 0, counts, np.nan)


def cost_of_arrival(table: Table, case: records.Record, past: Experience, near: Neighbour) -> float:
    """What it would distort to fold a record that is not stored yet."""
    earned, mean = past.rewards(table.schema, case), math.nan
    if count := sum(each.outcomes for each in earned):
        mean = table.schema.rewards.wins(math.fsum(each.total for each in earned), count) / count
    apart = mean - mean_rewards(table, np.array([near.row]))[0]
    return float(distortion(past.experiences, 1 - near.alike, apart))


def _window(table: Table, capacity: int, excess: int) -> Rows:
    """All the cases of a small partition. Of a large one, a sample that moves round them all."""
    size = (TEXT_WINDOW if table.schema.search.names else WINDOW) + 4 * excess
    if table.size <= size:
        return np.arange(table.size)
    lots = table.facts[WINDOW_PLACE, : table.size]
    fresh = np.flatnonzero(lots != lots)
    stems = (checking.stem(table.ids[row]).encode() for row in fresh.tolist())
    # The product spreads the checksums of ids that differ in one digit.
    lots[fresh] = [zlib.crc32(stem) * 0x9E3779B1 % 2**32 / 2**32 for stem in stems]
    start = table.counts.sum() * _PACE / capacity % 1
    end = start + size / table.size
    inside = (lots >= start) & (lots < end) if end <= 1 else (lots >= start) | (lots < end - 1)
    return np.flatnonzero(inside)


def _renew_lower_bounds(engine: Engine, table: Table, rows: Rows) -> None:
    """Keep the floors of these rows alone, and lower them for cases that have come since."""
    lower_bounds = table.facts[NEAREST_DISTANCE, : table.size]
    arrivals, known = np.flatnonzero(lower_bounds != lower_bounds), rows[lower_bounds[rows] > 0]
    kept, serials = lower_bounds[known], table.facts[ABSORBER_SERIAL, known]
    lower_bounds[:], table.facts[ABSORBER_SERIAL, : table.size] = 0, np.nan
    if len(arrivals) > _FEW_ARRIVALS:
        return
    for row in arrivals.tolist():
        case = table.case(row)
        if len(near := np.flatnonzero(near_duplicates.mergeable(table, case)[known])):
            comparer = CaseComparer(engine, table, case)
            alike = comparer.upper_bounds(known[near])
            if table.schema.search.names:
                alike = np.minimum(alike, [comparer.in_text(x) for x in known[near].tolist()])
            gaps = np.maximum(1 - alike - 1e-6, 0)
            serials[near[gaps <= kept[near]]] = np.nan
            kept[near] = np.minimum(kept[near], gaps)
    lower_bounds[known], table.facts[ABSORBER_SERIAL, known] = kept, serials


def _find_absorber(engine: Engine, table: Table, row: int) -> int:
    others = near_duplicates.mergeable(table, case := table.case(row))
    others[row] = False
    near = CaseComparer(engine, table, case).nearest(others)
    absorber, gap = (near.row, 1 - near.alike) if near else (row, math.inf)
    table.facts[[NEAREST_DISTANCE, ABSORBER, ABSORBER_SERIAL], row] = (
        gap,
        absorber,
        table.facts[SERIAL, absorber],
    )
    return absorber


def _least_among(engine: Engine, table: Table, rows: Rows, below: float) -> Condensation | None:
    """Of cases that cost the same, the newest folds."""
    _renew_lower_bounds(engine, table, rows)
    facts, counts, means = table.facts, table.counts[rows], mean_rewards(table, rows)
    absorbers = np.minimum(facts[ABSORBER, rows], table.size - 1).astype(np.intp)
    sure = facts[SERIAL, absorbers] == facts[ABSORBER_SERIAL, rows]
    costs = distortion(
        counts,
        facts[NEAREST_DISTANCE, rows],
        np.where(sure, means - mean_rewards(table, absorbers), 0),
    )
    while len(rows) and (least := costs.min()) < below:
        tied = np.flatnonzero(costs == least)
        at = int(tied[facts[STAMP, rows[tied]].argmax()])
        row = int(rows[at])
        if sure[at]:
            return Condensation(row, int(absorbers[at]))
        absorbers[at] = _find_absorber(engine, table, row)
        apart = means[at] - mean_rewards(table, absorbers[[at]])[0]
        sure[at], costs[at] = True, distortion(counts[at], facts[NEAREST_DISTANCE, row], apart)
    return None


def _with_partners(table: Table) -> Rows:
    rows = np.arange(table.size)
    groups = np.zeros(table.size, np.intp)
    for reader in near_duplicates.merge_readers(table):
        _, codes = np.unique(table.column(reader)[0][rows], return_inverse=True)
        _, groups, sizes = np.unique(
            groups * table.size + codes, return_inverse=True, return_counts=True
        )
        rows, groups = rows[sizes[groups] > 1], groups[sizes[groups] > 1]
    return rows if len(rows) > 1 else rows[:0]


def cheapest(
    engine: Engine, table: Table, capacity: int, excess: int = 0, below: float = math.inf
) -> Condensation | None:
    """The fold that distorts least, if it costs less than `below`."""
    custom_measures.notice_changes(table, engine.functions)
    rows = _window(table, capacity, excess)
    found = _least_among(engine, table, rows, below)
    if found is None and below == math.inf and len(rows) < table.size:
        rest = _with_partners(table)
        rows = rest[np.argsort(-table.facts[STAMP, rest])[:WINDOW]]
        return _least_among(engine, table, rows, below)
    return found
