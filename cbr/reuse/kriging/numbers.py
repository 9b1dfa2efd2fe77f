"""A numeric solution by kriging: its estimate, the error to expect, and its comparables."""

import numpy as np

from cbr.core.arrays import Floats
from cbr.retrieval.matching import matches
from cbr.retrieval.scoring import top_k
from cbr.retrieval.scoring.scorer import Scorer
from cbr.retrieval.scoring.top_k import TopK
from cbr.reuse import comparables, regression, solutions
from cbr.reuse.comparables import Grid
from cbr.reuse.intervals import Estimate
from cbr.reuse.kriging import fading, log_scale
from cbr.reuse.kriging.estimator import Kriging, Observed
from cbr.reuse.kriging.model import Model
from cbr.reuse.kriging.sites import Sites
from cbr.reuse.kriging.trend import Trend
from cbr.reuse.solutions import SolutionSummary

SPREAD_OF_MEAN_ERROR = 1.2533
"""A normal error's standard deviation over its mean size."""
ENOUGH_REPEATS = 8  # Fewer cannot show how far the solutions of one problem vary.
BORROWED = 8  # How many repeats the other problems' scatter counts for, beside the query's own.
NEARBY = 20
FAR_OFF = 3  # A trend gives way where its errors are so many times the neighbours' variance.
GIVES_WAY = 0.25  # It does so by degrees, until they are so many times more.
FEWEST_TO_JUDGE = 8  # With fewer sites, that variance is too uncertain.


def closeness(distances: Floats) -> Floats:
    """Shares along the last axis, most of which go to the nearest twenty or so."""
    beyond_nearest = distances - distances.min(-1, keepdims=True)
    kth = min(NEARBY, beyond_nearest.shape[-1] - 1)
    reach = np.partition(beyond_nearest, kth)[..., kth, None]
    weights = np.exp(-beyond_nearest / (np.minimum(reach, 1) + 1e-9))
    shares: Floats = weights / weights.sum(-1, keepdims=True)
    return shares


def _error(scorer: Scorer, sites: Sites, seen: Observed, fit: Kriging, variance: float) -> float:
    """The squared error to expect. `variance` is that of all the solutions."""
    truths, guesses, deviations = fit.held_out()
    distances, at_query = sites.distances.array, sites.site.array == 0
    if (
        np.count_nonzero(distances < 1e-12) == 1
        and fit.counts[0] > 1
        and fit.repeats >= ENOUGH_REPEATS
    ):
        # The query's own problem has come up before, and shows directly how its solution varies.
        own = (seen.counts * (seen.values - truths[0, 0]) ** 2)[at_query].sum()
        pooled = (own + BORROWED * fit.scatter / fit.repeats) / (fit.counts[0] - 1 + BORROWED)
        return float(pooled * (1 + 1 / fit.counts[0]) + (fit.estimates[0] - truths[0, 0]) ** 2)
    error = variance
    if len(truths) > 1:
        shares = closeness(distances) * (1 if seen.presence is None else seen.presence)
        if fading.of_solutions(scorer.query):
            # A faded case is trusted less, but its own miss is still that of one observation.
            fresh = np.minimum(fit.counts, 1)
            excess = fit.noise * (1 / fresh - 1)
            deviations = np.sqrt(
                np.maximum(deviations**2 - excess, fit.noise / np.ceil(fit.counts))
            )
            shares = shares * np.sqrt(fresh)
        scale = shares @ (np.abs(truths - guesses)[:, 0] / deviations) / shares.sum()
        error = float((SPREAD_OF_MEAN_ERROR * scale) ** 2) * (fit.variance + fit.noise)
        error *= scorer.table.schema.reuse_settings.spread**2 * fit.optimism()
    return max(error, fit.scatter / (fit.repeats + ENOUGH_REPEATS))


def _fit(scorer: Scorer, sites: Sites, seen: Observed, numbers: Floats, model: Model) -> Kriging:
    """The neighbours' own mean replaces a trend that is far off here, as an outlier makes it.

    It also replaces the mean of all time, where cases fade.
    """
    trend, count = model.trend(("",)), seen.counts.sum()
    mean = numbers[0] + seen.counts @ (numbers - numbers[0]) / count
    if model.has_trend and sites.size >= FEWEST_TO_JUDGE:
        variance = seen.counts @ (numbers - mean) ** 2 / count
        misses = numbers - trend.levels(scorer.table, sites.top.rows, scorer.query.asked)
        excess = seen.counts @ misses**2 / count - FAR_OFF * variance
        if excess > 0:
            share = min(excess / (GIVES_WAY * variance or excess), 1)
            usual = model.noise_prior.variance
            prior = model.noise_prior.with_variance((1 - share) * usual + share * variance)
            return Kriging(scorer, sites, seen, trend.towards(mean, share), model, prior)
    if not model.has_trend and fading.of_solutions(scorer.query):
        trend = Trend([mean], count)
    return Kriging(scorer, sites, seen, trend, model)


def _adjustments(scorer: Scorer, top: TopK, numbers: Floats, model: Model) -> Floats:
    """For each case, by feature. There are none if the trend would spread the cases far apart."""
    found = model.trend(("",), sloped=True).differences(scorer.table, top.rows, scorer.query.asked)
    return 0 * found if np.var(numbers + found.sum(1)) > FAR_OFF * np.var(numbers) else found


def estimate(scorer: Scorer, model: Model, summary: SolutionSummary, now: float) -> Estimate | None:
    table, query = scorer.table, scorer.query
    found = fading.number_sites(scorer, model, table.derived(solutions.with_number), now)
    if found is None:
        return None
    sites, counts, presence = found
    top, offset = sites.top, query.schema.reuse_settings.log_offset
    numbers = table.derived(log_scale.targets).take(top.rows)
    by_site = np.bincount(sites.site.array, presence) / np.bincount(sites.site.array)
    known = float(presence @ np.maximum(counts, 1))
    seen = Observed(counts * presence, numbers, known=known, presence=by_site)
    fit = _fit(scorer, sites, seen, numbers, model)
    variance = model.noise_prior.variance if offset else summary.variance
    few = np.arange(min(len(numbers), comparables.MOST))
    listed = top_k.with_ties(top.scores, max(query.ranking.k, comparables.MOST))
    kriged = Estimate(
        value=fit.estimates.item(0),
        error=_error(scorer, sites, seen, fit, variance),
        cases=float(np.sqrt(np.minimum(counts, 1)) @ presence),
        options=regression.options(scorer, top.part(listed)),
        reason=f"Kriged from the {len(numbers)} nearest cases.",
        attribution=fit.attribution(0),
        grid=Grid(
            matches(scorer, top.part(few)),
            numbers[few],
            fit.influences[few],
            query.feature_set.names,
            _adjustments(scorer, top, numbers, model)[few],
        ),
        may_skew=True,
    )
    if not offset:
        return kriged
    return log_scale.back_transformed(
        kriged, solutions.as_numbers(table).take(top.rows[few]), offset
    )
