"""Which feature best separates the cases that are still in play.

The cases nearest the query are sorted into a few bins by each feature. Its gain is how much better
each case's solution is then guessed from the others in its bin than from all the others. Holding
the case out keeps a feature with many values from winning by chance.
"""

from collections.abc import Collection

import numpy as np

from cbr.arrays import Floats, Rows
from cbr.index.table import Table
from cbr.retrieval import order, pairs, signals
from cbr.retrieval.pipeline import Engine, Trace
from cbr.retrieval.query import Query, Shape
from cbr.retrieval.scorer import Scorer
from cbr.reuse import solutions, voting
from cbr.reuse.choice import Choice
from cbr.reuse.conversation import Question
from cbr.schema.features import Feature
from cbr.warning import warn

_IN_PLAY, _CORE = 400, 40
_MOST_CASES, _MOST_CLASSES = 20_000, 64
_BINS, _VALUES = 6, 8
_PRIOR_CASES = 2


def _in_play(scorer: Scorer, choice: Choice) -> tuple[Rows, Floats]:
    """The cases, and the say of each: it falls to a third by about the fortieth."""
    table = scorer.table
    top = voting.nearest(scorer, _IN_PLAY, solutions.among(table, choice.among))
    if not len(top.rows):
        return top.rows, top.scores
    top = voting.part(top, order.first(table, top.rows, top.scores, _MOST_CASES))
    gaps = top.scores[0] - top.scores
    return top.rows, np.exp(-gaps / (gaps[: _CORE + 1][-1] + 1e-9))


def _truths(table: Table, rows: Rows, numeric: bool) -> Floats:
    if numeric:
        amounts = np.nan_to_num(solutions.amounts(table)[rows])
        return np.asarray(amounts[:, None] / (np.abs(amounts).max() or 1))
    _, codes, counts = np.unique(
        table.role("solution")[rows], return_inverse=True, return_counts=True
    )
    return np.asarray(codes[:, None] == np.argsort(-counts)[:_MOST_CLASSES], np.float64)


def _bins(scorer: Scorer, feature: Feature, rows: Rows, says: Floats) -> tuple[Rows, Rows]:
    """Each case's bin, and for each bin the position of a typical case. All have a value."""
    table, column = scorer.table, scorer.table.column(feature.reader)[0][rows]
    distinct, first, bins = np.unique(column, return_index=True, return_inverse=True)
    if len(distinct) <= _BINS or feature.type == "categorical":
        return bins, first
    if not feature.measure.coded:
        masses = np.bincount(bins, says)
        middles = (masses.cumsum() - masses / 2) / masses.sum() * _BINS
        cuts = np.unique(middles.astype(np.intp), return_inverse=True)[1]
        off = np.abs(middles % 1 - 0.5)
        typical = [np.where(cuts == cut, off, np.inf).argmin() for cut in range(cuts[-1] + 1)]
        return cuts[bins], first[typical]
    # Values that lie on no line go to the most similar of the nearest cases' own.
    typical_rows, shape = np.sort(first)[:_BINS], Shape.of(table.schema, {feature.name: 1})
    alike = pairs.local(table, shape, 0, (rows[typical_rows], rows), scorer.local.functions)
    return alike.argmax(0), typical_rows


def _error(truths: Floats, says: Floats, bins: Rows, prior: Floats) -> float:
    """That of each case's guess from the others in its bin, or if they are few, its `prior`."""
    weighted = truths * says[:, None]
    sums = np.stack([np.bincount(bins, column) for column in weighted.T], 1)
    doubt = _PRIOR_CASES * (says @ says) / says.sum()
    others = np.bincount(bins, says)[bins] - says + doubt
    guesses = (sums[bins] - weighted + doubt * prior) / others[:, None]
    return float(says @ ((guesses - truths) ** 2).sum(1))


def _question(
    scorer: Scorer, feature: Feature, rows: Rows, says: Floats, truths: Floats
) -> tuple[float, Question]:
    """With its gain before that is held at 0, by which even poor questions have an order."""
    table = scorer.table
    known = ~np.isnan(table.column(feature.reader)[0][rows]) & (says > 0)
    if not known.any():
        return -np.inf, Question(feature.name, 0.0, [])
    weighted = truths * says[:, None]
    prior = (weighted.sum(0) - weighted) / np.maximum(says.sum() - says, 1e-12)[:, None]
    errors = says * ((truths - prior) ** 2).sum(1)
    bins, typical = _bins(scorer, feature, rows[known], says[known])
    masses = np.bincount(bins, says[known], len(typical)).round(9)
    likeliest = [typical[at] for at in np.lexsort((typical, -masses))[:_VALUES] if masses[at]]
    values = [table.case(rows[known][at])[feature.name] for at in likeliest]
    # A feature without weight could not move the advice, whatever its value.
    if not scorer.query.ranking.weights.get(feature.name, feature.weight):
        return -np.inf, Question(feature.name, 0.0, values)
    if len(values) < 2 or errors.sum() < 1e-12 or len(rows) < 2:
        return -1.0, Question(feature.name, 0.0, values)
    after = _error(truths[known], says[known], bins, prior[known])
    gain = round(float((errors[known].sum() - after) / errors.sum()), 12)
    return gain, Question(feature.name, max(gain, 0.0), values)


def ranked(engine: Engine, query: Query, asked: Collection[str], choice: Choice) -> list[Question]:
    with engine.cache.steady(query.scope, whole=True):
        view = engine.view(query, trace := Trace())
        scorer = engine.scorer(query, view, trace, lambda page: np.arange(page.table.size))
        table, summary = scorer.table, solutions.summarise([scorer.table])
        rows, says = _in_play(scorer, choice)
        says = says * table.counts[rows]
        if summary.rated:  # Advice follows what worked, so that is what must be told apart.
            says *= np.maximum(table.derived(signals.mean_rewards)[rows], 1e-3)
        numeric = choice.among is None and summary.is_numeric(table.schema)
        truths = _truths(table, rows, numeric) if len(rows) else np.zeros((0, 1))
        unasked = [each for name, each in table.schema.features.items() if name not in asked]
        with np.errstate(all="ignore"):
            found = [(*_question(scorer, x, rows, says, truths), x.weight) for x in unasked]
    if not len(rows):
        trace.warnings.append("No case is like the query, so no question can separate any.")
    for warning in trace.warnings:
        warn(warning)
    return [question for _, question, _ in sorted(found, key=lambda x: (-x[0], -x[2]))]
