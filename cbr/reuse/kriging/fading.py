"""Kriging under a half-life: an old case counts as part of an observation, and fresh ones lead."""

import numpy as np

from cbr.core.arrays import Floats, Mask, Rows
from cbr.index import case_times
from cbr.index.pages import Tally
from cbr.index.table import Table
from cbr.query.query import Query
from cbr.retrieval.scoring import top_k
from cbr.retrieval.scoring.scorer import Scorer
from cbr.retrieval.scoring.top_k import TopK
from cbr.reuse import voting
from cbr.reuse.kriging import fitting
from cbr.reuse.kriging.model import Model
from cbr.reuse.kriging.sites import Sites
from cbr.reuse.kriging.statistics import Target

LEAST = 1e-9
"""What a case that has faded away still counts for."""


def of_solutions(query: Query) -> bool:
    """Whether classes and numbers fade. Unlike outcomes, they have no time but their case's."""
    return query.fades and query.schema.time is not None


def candidates(query: Query, target: Target) -> int:
    """How many of the nearest cases are looked at."""
    count = fitting.neighbours(query, target)
    fades = query.fades if target == "rewards" else of_solutions(query)
    return max(count, query.ranking.pool) if fades else count


def freshest(top: TopK, counts: Floats, model: Model, neighbours: int) -> TopK:
    """The cases that are both near and recent, given their faded counts."""
    worth = np.log(np.clip(counts, 1e-300, 1)) + model.decay * top.scores
    return top.only(top_k.with_ties(worth, neighbours))


def experiences(table: Table, query: Query, rows: Rows, now: float) -> Floats:
    """What is left of each case's count."""
    lives = case_times.half_lives(table, query.ranking, rows)
    counts = case_times.strength(table.role("time")[rows], lives, now)
    tally = Tally(table.period, now)
    for at in (table.whole.counts_of(rows) > 1).nonzero()[0].tolist():
        row = rows.item(at)
        tally.over(table.history_at(row).contents(), table.has_first(row), lives.item(at))
        counts[at] = counts[at] * table.has_first(row) + tally.experiences
    return counts


def sites(
    scorer: Scorer, model: Model, target: Target, within: Mask | None, now: float
) -> tuple[Sites, Floats] | None:
    """The cases from which a class or a number is kriged, and what each counts for."""
    query, neighbours = scorer.query, fitting.neighbours(scorer.query, target)
    top = voting.nearest(scorer, candidates(query, target), within)
    if not len(top.rows):
        return None
    if not of_solutions(query):
        found = Sites(scorer, top, neighbours)
        return found, scorer.table.counts_of(found.top.rows)
    counts = experiences(scorer.table, query, top.rows, now)
    found = Sites(scorer, freshest(top, counts, model, neighbours), neighbours)
    # However long ago the freshest case was, it is the best that is known, and counts in full.
    unit = np.clip(counts.max(), 1e-300, 1)
    return found, np.maximum(experiences(scorer.table, query, found.top.rows, now) / unit, LEAST)
