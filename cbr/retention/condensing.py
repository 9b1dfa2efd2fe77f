"""Which case of a full partition is condensed into which: the one whose loss distorts least.

The cost rests on a case's distance to the nearest case that could absorb it. Finding that one takes
a query, so the table keeps a lower bound on each distance, and the absorbing case while that cannot
have changed. Only a case whose bound is low enough to win is looked at again. This saves work and
decides nothing: the choice follows from the stored cases alone.
"""

import math
import zlib
from typing import Any, NamedTuple

import numpy as np

from cbr.core.arrays import Rows
from cbr.engine import Engine
from cbr.index.case_outcomes import mean_rewards, wins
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
from cbr.storage import events, experiences
from cbr.storage.experiences import Case
from cbr.storage.ingest import checking

WINDOW, TEXT_WINDOW = 256, 32
"""How many cases are weighed each time. With free text, each takes a search in the backend."""
_PACE = 0.25  # How many cases the window moves on by, for each experience.
_FEW_ARRIVALS = 8
_AGREED = 0.05  # The cost between cases that earn the same, beside 1 for opposites.


class Condensation(NamedTuple):
    row: int
    into: int


def cheapest(
    engine: Engine, table: Table, capacity: int, excess: int = 0, below: float = math.inf
) -> Condensation | None:
    """The one that distorts least, if it costs less than `below`."""
    custom_measures.notice_changes(table, engine.functions)
    rows = _window(table, capacity, excess)
    best = _cheapest_among(engine, table, rows, below)
    if best is None and below == math.inf and len(rows) < table.size:
        # No case in the window can be absorbed, so try the newest of those that can.
        rows = _with_partners(table)
        newest = rows[np.argsort(-table.facts[STAMP, rows])[:WINDOW]]
        return _cheapest_among(engine, table, newest, below)
    return best


def look_ahead(engine: Engine, table: Table, capacity: int) -> None:
    """Make the searches that the first condensing needs, shared among the cases that still fit."""
    room = capacity - table.size
    if room >= min(WINDOW, table.size):
        return
    custom_measures.notice_changes(table, engine.functions)
    rows = _window(table, capacity, 0)
    _renew_lower_bounds(engine, table, rows)
    unknown = rows[table.facts[NEAREST_DISTANCE, rows] == 0]
    for row in unknown[: len(unknown) // (room + 1)].tolist():
        _find_absorber(engine, table, row)


def distortion(counts: Any, distances: Any, reward_differences: Any) -> Any:
    """Cases that earn alike are condensed first. A difference is NaN if either has no outcome."""
    return counts * distances**2 * (_AGREED + np.fmax(reward_differences**2, 0))


def cost_of_arrival(table: Table, case: Case, nearest: Neighbour) -> float:
    """What it would distort to condense a record that is not stored yet."""
    count, total = experiences.earnings(table.schema, *case)
    mean = math.nan
    if count:
        scale = table.rewards
        mean = wins(total, count, scale.worst, scale.best) / count
    difference = mean - mean_rewards(table, np.array([nearest.row]))[0]
    return float(distortion(events.count(case.history), 1 - nearest.alike, difference))


def _window(table: Table, capacity: int, excess: int) -> Rows:
    """All the cases of a small partition. Of a large one, a sample that moves round them all."""
    size = (TEXT_WINDOW if table.schema.search.names else WINDOW) + 4 * excess
    if table.size <= size:
        return np.arange(table.size)
    places = table.facts[WINDOW_PLACE, : table.size]
    fresh = np.flatnonzero(np.isnan(places))
    stems = (checking.stem(table.ids[row]).encode() for row in fresh.tolist())
    # The product spreads the checksums of ids that differ in one digit.
    places[fresh] = [zlib.crc32(stem) * 0x9E3779B1 % 2**32 / 2**32 for stem in stems]
    start = table.counts.sum() * _PACE / capacity % 1
    end = start + size / table.size
    if end <= 1:
        return np.flatnonzero((places >= start) & (places < end))
    return np.flatnonzero((places >= start) | (places < end - 1))


def _cheapest_among(engine: Engine, table: Table, rows: Rows, below: float) -> Condensation | None:
    """Of cases that cost the same, the newest is condensed."""
    _renew_lower_bounds(engine, table, rows)
    facts = table.facts
    counts, means = table.counts[rows], mean_rewards(table, rows)
    absorbers = np.minimum(facts[ABSORBER, rows], table.size - 1).astype(np.intp)
    exact = facts[SERIAL, absorbers] == facts[ABSORBER_SERIAL, rows]  # The rest are lower bounds.
    differences = np.where(exact, means - mean_rewards(table, absorbers), 0)
    costs = distortion(counts, facts[NEAREST_DISTANCE, rows], differences)
    while (least := costs.min(initial=math.inf)) < below:
        tied = np.flatnonzero(costs == least)
        at = int(tied[facts[STAMP, rows[tied]].argmax()])
        row = int(rows[at])
        if exact[at]:
            return Condensation(row, int(absorbers[at]))
        absorbers[at] = _find_absorber(engine, table, row)
        difference = means[at] - mean_rewards(table, absorbers[[at]])[0]
        costs[at] = distortion(counts[at], facts[NEAREST_DISTANCE, row], difference)
        exact[at] = True
    return None


def _renew_lower_bounds(engine: Engine, table: Table, rows: Rows) -> None:
    """Keep the bounds of these rows alone, and lower them for the cases that have come since."""
    all_bounds = table.facts[NEAREST_DISTANCE, : table.size]
    all_serials = table.facts[ABSORBER_SERIAL, : table.size]
    arrivals = np.flatnonzero(np.isnan(all_bounds))
    known = rows[all_bounds[rows] > 0]
    bounds, serials = all_bounds[known], all_serials[known]
    all_bounds[:], all_serials[:] = 0, np.nan
    if len(arrivals) > _FEW_ARRIVALS:
        return
    for row in arrivals.tolist():
        case = table.case(row)
        affected = np.flatnonzero(near_duplicates.mergeable(table, case)[known])
        if not len(affected):
            continue
        comparer = CaseComparer(engine, table, case)
        alike = comparer.upper_bounds(known[affected])
        may_be_nearer = 1 - alike - 1e-6 <= bounds[affected]
        affected = affected[may_be_nearer]
        alike = comparer.lowered_by_text(known[affected], alike[may_be_nearer])
        distances = np.maximum(1 - alike - 1e-6, 0)
        serials[affected[distances <= bounds[affected]]] = np.nan
        bounds[affected] = np.minimum(bounds[affected], distances)
    all_bounds[known], all_serials[known] = bounds, serials


def _find_absorber(engine: Engine, table: Table, row: int) -> int:
    """Note the nearest case that could absorb this one, and give its row."""
    case = table.case(row)
    others = near_duplicates.mergeable(table, case)
    others[row] = False
    nearest = CaseComparer(engine, table, case).nearest(others)
    absorber, distance = (nearest.row, 1 - nearest.alike) if nearest else (row, math.inf)
    table.facts[NEAREST_DISTANCE, row] = distance
    table.facts[ABSORBER, row] = absorber
    table.facts[ABSORBER_SERIAL, row] = table.facts[SERIAL, absorber]
    return absorber


def _with_partners(table: Table) -> Rows:
    """The cases that share their solution and `distinct` fields with some other."""
    rows = np.arange(table.size)
    groups = np.zeros(table.size, np.intp)
    for reader in near_duplicates.merge_readers(table):
        _, codes = np.unique(table.column(reader)[0][rows], return_inverse=True)
        _, groups, sizes = np.unique(
            groups * table.size + codes, return_inverse=True, return_counts=True
        )
        shared = sizes[groups] > 1
        rows, groups = rows[shared], groups[shared]
    return rows if len(rows) > 1 else rows[:0]
