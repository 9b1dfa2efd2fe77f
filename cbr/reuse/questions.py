"""Which feature best separates the cases that are still in play.

The cases nearest the query are sorted into a few bins by each feature. Its gain is how much better
each case's solution is then guessed from the others in its bin than from all the others. Holding
the case out keeps a feature with many values from winning by chance. Bins hide what
features do together, so a feature gets a little more for how far its own measure parts the cases.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import attrs
import numpy as np

from cbr.core.arrays import Floats, Rows, sums_by
from cbr.core.paths import is_given, value_at
from cbr.core.warnings import warn
from cbr.engine import Engine
from cbr.index import case_outcomes
from cbr.index.table import Table
from cbr.query.query import FeatureSet, Query
from cbr.retrieval.retrieve import load_whole
from cbr.retrieval.scoring import comparers, pairwise, top_k
from cbr.retrieval.scoring.scorer import Scorer
from cbr.retrieval.trace import Trace
from cbr.reuse import solutions, voting
from cbr.reuse.conversation import Question
from cbr.reuse.plans import precedents
from cbr.reuse.policy import Policy
from cbr.reuse.ruling import Ruling
from cbr.reuse.solutions import SolutionSummary
from cbr.schema.features import Feature

_IN_PLAY, _CORE = 400, 40
_MOST_CASES, _MOST_CLASSES = 20_000, 64
_BINS, _VALUES = 6, 8
_PRIOR_CASES = 2
_HUNCH = 0.05


def _in_play(scorer: Scorer, policy: Policy) -> tuple[Rows, Floats]:
    """The cases, and the weight of each: it falls to a third by about the fortieth."""
    table = scorer.table
    top = voting.nearest(
        scorer, _IN_PLAY, solutions.among(table, None if table.schema.has_plans else policy.among)
    )
    if not len(top.rows):
        return top.rows, top.scores
    top = top.part(top_k.ordered(table, top.rows, top.scores, _MOST_CASES))
    behind = top.scores[0] - top.scores
    return top.rows, np.exp(-behind / (behind[: _CORE + 1][-1] + 1e-9))


def _truths(table: Table, rows: Rows, summary: SolutionSummary, numeric: bool) -> Floats:
    """Scaled so that a blind guess in the whole partition is off by about 1."""
    if numeric:
        numbers = np.nan_to_num(solutions.as_numbers(table)[rows] - summary.mean)
        return np.asarray(numbers[:, None] / (np.sqrt(summary.variance) or 1))
    if table.schema.has_plans:
        shares = precedents.profiles(table, rows)
        return np.asarray(shares / np.sqrt(max(shares.var(0).sum(), 1e-9)))
    _, codes, counts = np.unique(
        table.role("solution")[rows], return_inverse=True, return_counts=True
    )
    impurity = 1 - sum((count / summary.count) ** 2 for count in summary.seen.values())
    return np.asarray(
        (codes[:, None] == np.argsort(-counts)[:_MOST_CLASSES]) / np.sqrt(max(impurity, 1e-9))
    )


def _bins(scorer: Scorer, feature: Feature, rows: Rows, weights: Floats) -> tuple[Rows, Rows]:
    """Each case's bin, and for each bin the position of a typical case. All have a value."""
    table, column = scorer.table, scorer.table.column(feature.reader)[0][rows]
    distinct, first, bins = np.unique(column, return_index=True, return_inverse=True)
    if len(distinct) <= _BINS or feature.type == "categorical":
        return bins, first
    if not feature.measure.coded:
        masses = np.bincount(bins, weights)
        middles = (masses.cumsum() - masses / 2) / masses.sum() * _BINS
        cuts = np.unique(middles.astype(np.intp), return_inverse=True)[1]
        off = np.abs(middles % 1 - 0.5)
        typical = [np.where(cuts == cut, off, np.inf).argmin() for cut in range(cuts[-1] + 1)]
        return cuts[bins], first[typical]
    # Values that lie on no line go to the most similar of the nearest cases' own.
    typical_rows = np.sort(first)[:_BINS]
    feature_set = FeatureSet.of(table.schema, {feature.name: 1})
    alike = pairwise.local(
        comparers.of(table, feature_set, scorer.functions), rows[typical_rows], rows
    )
    return alike.argmax(0), typical_rows


def _error(truths: Floats, weights: Floats, bins: Rows, prior: Floats) -> float:
    """The error of guessing each case from the others in its bin, or if few, from its `prior`."""
    weighted = truths * weights[:, None]
    sums = sums_by(bins, weighted)
    prior_weight = _PRIOR_CASES * (weights @ weights) / weights.sum()
    others = np.bincount(bins, weights)[bins] - weights + prior_weight
    guesses = (sums[bins] - weighted + prior_weight * prior) / others[:, None]
    return float(weights @ ((guesses - truths) ** 2).sum(1))


class _Worth(NamedTuple):
    values: list[Any]
    removed: float = 0.0
    """The share of the uncertainty that goes."""
    apart: float = 0.0
    """The feature's weight, times how unlike in it two cases in play are."""


def _worth(
    scorer: Scorer, feature: Feature, rows: Rows, weights: Floats, truths: Floats, prior: Floats
) -> _Worth:
    table = scorer.table
    known = ~np.isnan(table.column(feature.reader)[0][rows]) & (weights > 0)
    if not known.any():
        return _Worth([])
    bins, typical = _bins(scorer, feature, rows[known], weights[known])
    masses = (np.bincount(bins, weights[known], len(typical)) / weights.sum()).round(9)
    likeliest = np.lexsort((typical, -masses))[: min(_VALUES, np.count_nonzero(masses))]
    examples, masses = rows[known][typical[likeliest]], masses[likeliest]
    values = [value_at(table.case(row), feature.name) for row in examples.tolist()]
    weight = scorer.query.ranking.weight_of(feature)
    if not weight or len(values) < 2:  # No answer could move the advice.
        return _Worth(values)
    feature_set = FeatureSet.of(table.schema, {feature.name: 1})
    alike = pairwise.local(comparers.of(table, feature_set, scorer.functions), examples, examples)
    before = weights[known] @ ((truths - prior)[known] ** 2).sum(1)
    after = _error(truths[known], weights[known], bins, prior[known])
    return _Worth(
        values, (before - after) / weights.sum(), weight * (masses @ (1 - alike) @ masses)
    )


def _ranked(scorer: Scorer, unasked: list[Feature], policy: Policy) -> list[Question]:
    table, summary = scorer.table, solutions.summarise([scorer.table])
    rows, weights = _in_play(scorer, policy)
    if not len(rows):
        warn("No case is like the query, so no question can separate any.")
        return [Question(feature.name, 0.0, []) for feature in unasked]
    weights = weights * table.counts[rows]
    if summary.rated:  # Advice follows what worked, so that is what must be told apart.
        weights *= np.maximum(table.derived(case_outcomes.mean_rewards_or_half)[rows], 1e-3)
    truths = _truths(
        table, rows, summary, policy.among is None and summary.is_numeric(table.schema)
    )
    weighted = truths * weights[:, None]
    prior = (weighted.sum(0) - weighted) / np.maximum(weights.sum() - weights, 1e-12)[:, None]
    found = [_worth(scorer, feature, rows, weights, truths, prior) for feature in unasked]
    widest = max((each.apart for each in found), default=0) or 1
    gains = [round(float(x.removed + _HUNCH * x.apart / widest), 12) for x in found]
    ranked = sorted(zip(unasked, gains, found, strict=True), key=lambda x: (not x[2].apart, -x[1]))
    return [Question(x.name, min(max(gain, 0.0), 1.0), worth.values) for x, gain, worth in ranked]


def _under_rules(scorer: Scorer, unasked: list[Feature], ruling: Ruling) -> list[Question]:
    """What a rule waits for comes first. Once the rules have decided, nothing else has a gain."""
    is_decided = ruling.force or ruling.leaves_nothing
    if is_decided:
        warn(f"The cases cannot change the advice. {ruling.account()}")
    awaited = ruling.awaited()
    questions = _ranked(scorer, unasked, Policy() if is_decided else ruling.policy)
    first = [attrs.evolve(each, gain=1.0) for each in questions if each.feature in awaited]
    rest = [each for each in questions if each.feature not in awaited]
    return first + ([attrs.evolve(each, gain=0.0) for each in rest] if is_decided else rest)


def ranked(
    engine: Engine, query: Query, given: Mapping[str, Any], policy: Policy
) -> list[Question]:
    unasked = [each for name, each in query.schema.features.items() if not is_given(given, name)]
    with engine.cache.pinned(query.scope, whole=True), np.errstate(all="ignore"):
        trace = Trace()
        scorer = load_whole(engine, query, trace)
        for warning in trace.warnings:
            warn(warning)
        if not query.schema.rules:
            return _ranked(scorer, unasked, policy)
        return _under_rules(scorer, unasked, Ruling.of(query, policy, scorer.table))
