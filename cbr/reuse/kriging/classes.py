"""A categorical solution by kriging: each class is a channel of 0 and 1."""

from collections.abc import Collection
from typing import Any

import cython
import numpy as np

from cbr.core.buffers import FLOAT, INT, Buffer
from cbr.retrieval.matching import matches
from cbr.retrieval.scoring.scorer import Scorer
from cbr.retrieval.scoring.top_k import TIE_SCALE, TopK
from cbr.reuse import calibration, option_scores, solutions, voting
from cbr.reuse.advice import Option
from cbr.reuse.attributions import Attribution
from cbr.reuse.beliefs import Belief
from cbr.reuse.kriging import fading
from cbr.reuse.kriging.estimator import Kriging, Observed
from cbr.reuse.kriging.model import Model
from cbr.reuse.kriging.sites import Sites
from cbr.reuse.kriging.trend import Trend
from cbr.reuse.option_scores import OptionScores
from cbr.reuse.solutions import SolutionSummary

WHOLE_QUERY = 0.8  # The share of the weight from which a query is like a whole case.


@cython.cfunc
def _classes(scorer: Scorer, top: TopK, places: dict[str, int]) -> Buffer:
    """Each case's class, as its place among the labels."""
    names: list[str] = solutions.labels(scorer.table)
    codes = Buffer(scorer.table.role("solution").take(top.rows), FLOAT)
    found = Buffer(codes.size, INT)
    for at in range(codes.size):
        found.ints[at] = places[names[cython.cast(cython.Py_ssize_t, codes.floats[at])]]
    return found


@cython.cfunc
def _nearby(scorer: Scorer, top: TopK, classes: Buffer, width: cython.Py_ssize_t) -> list[Any]:
    """For each class, an option with its cases' count and its evidence, or None if it has none."""
    most: cython.Py_ssize_t = voting.most_evidence(scorer.query)
    cases, shown = Buffer(width, INT), Buffer(classes.size, INT)
    count: cython.Py_ssize_t = 0
    for at in range(classes.size):
        cases.ints[classes.ints[at]] += 1
        shown.ints[count] = at
        count += cases.ints[classes.ints[at]] <= most
    found = matches(scorer, top if count == classes.size else top.part(shown.array[:count]))
    options: list[Any] = [None] * width
    for at in range(count):
        place = classes.ints[shown.ints[at]]
        if options[place] is None:
            solution = scorer.table.solution(top.rows.item(shown.ints[at]))
            options[place] = Option(solution, 0.0, None, cases.ints[place], [])
        options[place].evidence.append(found[at])
    return options


def _temperature(scorer: Scorer, model: Model, fit: Kriging, count: float) -> float:
    """The schema's, or else the one that best predicts each neighbour's class from the others."""
    given: float | None = scorer.query.schema.reuse_settings.temperature
    if given is not None and model.asked >= WHOLE_QUERY:  # A tuned one holds for whole cases only.
        return given
    truths, guesses, _ = fit.held_out()
    return calibration.temperature(calibration.supports(guesses), truths, count)


def score(
    scorer: Scorer,
    model: Model,
    legal: Collection[str] | None,
    summary: SolutionSummary,
    now: float,
) -> OptionScores:
    table, labels = scorer.table, tuple(sorted(legal or summary.labels))
    trend: Trend = model.trend(labels)
    seen: list[float] = trend.means.array.tolist()
    if len(seen) - seen.count(0) < 2:
        return option_scores.by_vote(scorer, legal, summary)
    found = fading.class_sites(scorer, model, solutions.among(table, legal), now)
    if found is None:
        return OptionScores()
    sites: Sites = found[0]
    counts = found[1]
    places = {label: at for at, label in enumerate(labels)}
    classes = _classes(scorer, sites.top, places)
    observed = Observed(counts, None, classes.array)
    if fading.of_solutions(scorer.query):  # The trend of all time would bring back what has faded.
        totals = np.bincount(classes.array, counts, len(labels)) + trend.means.array
        trend = Trend(totals / totals.sum(), totals.sum())
        observed = observed._replace(known=np.maximum(counts, 1).sum())
    fit = Kriging(scorer, sites, observed, trend, model)

    support = calibration.supports(fit.estimates)
    temperature = _temperature(scorer, model, fit, trend.count)
    chances = calibration.probabilities(support, temperature, trend.count).tolist()
    shares: list[float] = support.tolist()
    nearby = _nearby(scorer, sites.top, classes, len(labels))
    ranks = [
        (-round(shares[at] * TIE_SCALE), -nearby[at].cases if nearby[at] else 0, at)
        for at in range(len(labels))
    ]
    ranks.sort()
    voters = 1 / (fit.variance + fit.noise / fit.observations)
    options: dict[str, Option] = {}
    beliefs = {}
    for _, _, at in ranks:
        option, share = nearby[at], shares[at]
        # A class with no case nearby is listed only if it leads.
        if option is None and share and seen[at] and not options:
            option = Option(solutions.display_value(table, labels[at]), 0.0, None, 0)
        if option is not None:
            option.support, options[labels[at]] = share, option
            beliefs[labels[at]] = Belief(share * voters, (1 - share) * voters)

    def attribution(label: str) -> Attribution | None:
        if label not in places:
            return None
        place = places[label]
        return fit.attribution(place).bounded(fit.estimates.item(place), shares[place])

    return OptionScores(
        options=options,
        beliefs=beliefs,
        chances=dict(zip(labels, chances, strict=True)),
        attribution=attribution,
        what="support",
        supports=dict(zip(labels, shares, strict=True)),
    )
