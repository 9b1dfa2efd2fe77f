"""Condensing in a planned game whose states recur, as on a board.

There a near step is a poor stand-in, for it may be the one beside a wall. So the partition keeps
the best option of each state that leads somewhere, and spends the rest of its room on the latest
steps, from which exploration knows what it has just tried.
"""

import numpy as np

from cbr.engine import Engine
from cbr.index import games
from cbr.index.table import STAMP, Table
from cbr.retention.condensing import Condensation
from cbr.reuse.bellman import planner as planners
from cbr.reuse.bellman.planner import Planner
from cbr.revision import near_duplicates
from cbr.revision.near_duplicates import CaseComparer

_CANDIDATES = _MOST_AT_ONCE = 32


def planner_of(engine: Engine, table: Table) -> Planner | None:
    """None unless the partition is a planned game whose states recur."""
    if not games.keeps_links(table):
        return None
    parser = engine.parser
    query = parser.stored_case({}, parser.ranking({}))
    features = parser.feature_set(tuple(table.schema.features), query.ranking)
    planner = planners.of(query, features, table, planners.latest(query, table))
    return planner if planner.states_recur else None


def cheapest(engine: Engine, table: Table) -> list[Condensation]:
    """All the results of an option in a state go together, or the rest would have false odds."""
    if (planner := planner_of(engine, table)) is None:
        return []
    planner.plan(table)
    worths = planner.worths(table)
    for first in np.lexsort((table.facts[STAMP, : table.size], worths))[:_CANDIDATES].tolist():
        rows, found = planner.rows_of_same_move(table, first)[:_MOST_AT_ONCE], []
        for row in rows:
            case = table.case(row)
            others = near_duplicates.mergeable(table, case)
            others[rows] = False
            if nearest := CaseComparer(engine, table, case).nearest(others):
                found.append(Condensation(row, nearest.row))
        if len(found) == len(rows):
            return found
    return []
