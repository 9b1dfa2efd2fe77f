"""Kriging under a half-life: an old case counts as part of an observation, and fresh ones lead."""

from typing import NamedTuple

import numpy as np

from cbr.core.arrays import Floats, Mask, Rows
from cbr.index import case_times
from cbr.index.pages import Tally
from cbr.index.table import Table
from cbr.query.query import Query
from cbr.retrieval.scoring import top_k
from cbr.retrieval.scoring.scorer import Scorer
from cbr.retrieval.scoring.top_k import TopK
from cbr.reuse import near_ties, voting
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


def _worths(top: TopK, counts: Floats, model: Model) -> Floats:
    """Each case's score, less the distance that would weaken it as much as fading has."""
    worths: Floats = top.scores + np.log(np.clip(counts, 1e-300, 1)) / model.decay
    return worths


def freshest(top: TopK, counts: Floats, model: Model, neighbours: int) -> TopK:
    """The cases that are both near and recent, given their faded counts."""
    return top.only(top_k.with_ties(model.decay * _worths(top, counts, model), neighbours))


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


def class_sites(
    scorer: Scorer, model: Model, within: Mask | None, now: float
) -> tuple[Sites, Floats] | None:
    """The cases from which a class is kriged, and what each counts for."""
    query, neighbours = scorer.query, fitting.neighbours(scorer.query, "classes")
    top = voting.nearest(scorer, candidates(query, "classes"), within)
    if not len(top.rows):
        return None
    if not of_solutions(query):
        found = Sites(scorer, top, neighbours)
        return found, scorer.table.counts_of(found.top.rows)
    counts = experiences(scorer.table, query, top.rows, now)
    found = Sites(scorer, freshest(top, counts, model, neighbours), neighbours)
    return found, _beside_freshest(experiences(scorer.table, query, found.top.rows, now), counts)


def _beside_freshest(counts: Floats, candidates: Floats) -> Floats:
    """However long ago the freshest case was, it is the best that is known, and counts in full."""
    relative: Floats = np.maximum(counts / np.clip(candidates.max(), 1e-300, 1), LEAST)
    return relative


class NumberSites(NamedTuple):
    sites: Sites
    counts: Floats
    presence: Floats
    """Below 1 for a case at the edge of the neighbourhood. `counts` does not include it."""


def number_sites(
    scorer: Scorer, model: Model, within: Mask | None, now: float
) -> NumberSites | None:
    """As `class_sites`, with an edge at which no near-tie makes the estimate jump."""
    table, query = scorer.table, scorer.query
    neighbours, pool = fitting.neighbours(query, "numbers"), candidates(query, "numbers")
    top = near_ties.nearest(scorer, pool, within)
    if not len(top.rows):
        return None
    if not of_solutions(query):
        found = Sites(scorer, top, neighbours)
        presence = near_ties.presence(found.top.scores, neighbours)
        return NumberSites(found, table.counts_of(found.top.rows), presence)
    in_pool = near_ties.presence(top.scores, pool)
    counts = experiences(table, query, top.rows, now)
    worths = _worths(top, counts * in_pool, model)
    width = near_ties.width(near_ties.kth(top.scores, pool))
    presence = in_pool * near_ties.fade(near_ties.kth(worths, neighbours) - worths, width)
    found = Sites(scorer, top.only((presence > 1e-6).nonzero()[0]), neighbours)
    by_row = np.argsort(top.rows)
    kept = by_row[top.rows.searchsorted(found.top.rows, sorter=by_row)]
    return NumberSites(found, _beside_freshest(counts[kept], counts * in_pool), presence[kept])
