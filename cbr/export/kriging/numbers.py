"""A numeric solution by kriging: its estimate, and the error to expect.

Numbers are counted from their mean, in standard deviations, so that float32 suits any unit.
"""

from cbr.export import top_k
from cbr.export.cases import Experience
from cbr.export.contents import Contents
from cbr.export.estimates import Estimate, Spread
from cbr.export.kriging import fitting
from cbr.export.kriging import trend as trends
from cbr.export.kriging.estimator import Expected, Kriging, Observed
from cbr.export.kriging.fading import Freshness
from cbr.export.kriging.fitting import Fitted
from cbr.export.kriging.sites import Sites
from cbr.export.scoring import Question
from cbr.export.tensors import Tensor, constant, maximum, minimum, op, ratio, where
from cbr.export.top_k import BARRED
from cbr.reuse.kriging import numbers as engine
from cbr.reuse.kriging.estimator import REFINED_OPTIMISM
from cbr.reuse.kriging.fading import LEAST
from cbr.reuse.kriging.log_scale import MOST_VARIANCE


def _sites(
    contents: Contents, fitted: Fitted, experience: Experience, fades: bool
) -> tuple[Sites, Tensor]:
    """As `fading.number_sites`."""
    scan, losses, neighbours = fitted.scan, fitted.losses, contents.neighbours("numbers")
    last = top_k.kth(losses, max(contents.pool, neighbours) if fades else neighbours)
    presence = top_k.nearly_within(scan, losses, last)
    if not (fades and experience.logs):
        sites = Sites(contents, scan, losses, presence, neighbours)
        return sites, sites.of(experience.recorded.seen)
    fresh = Freshness(losses, presence, experience.logs.seen, fitted.model.decay, neighbours)
    presence *= top_k.fade(
        fresh.shortfalls - fresh.rounding, top_k.width(scan, minimum(last, scan.alike_up_to))
    )
    sites = Sites(contents, scan, losses, presence, neighbours)
    return sites, fresh.counts(sites)


def _expected(
    contents: Contents, fitted: Fitted, sites: Sites, seen: Observed, fades: bool
) -> tuple[Expected, Tensor]:
    """As the engine's `_fit`. Also gives the trend's part in `Kriging.optimism`."""
    model, shares = fitted.model, ratio(seen.counts, seen.counts.sum(2))
    first = seen.values.along(sites.firsts.at(0, 2).unsqueeze(3), 2)
    mean = first + (shares * (seen.values - first)).sum(2)
    zero = constant([[[[0]]]])
    if not model.has_trend:
        level = mean if fades else zero
        return Expected(level, level, model.variance), constant(1)
    at_sites = at_query = at_cases = freedom = zero
    if trend := trends.of(contents, model):
        levels = fitted.design(trend, sites).swapped() @ trend.coefficients
        at_sites, at_query, _ = Expected.of(levels, model.variance)
        at_cases, freedom = sites.members.swapped() @ at_sites, trend.freedom
    variance = (shares * (seen.values - mean) ** 2).sum(2)
    misses = (shares * (seen.values - at_cases) ** 2).sum(2)
    share = ratio(misses - engine.FAR_OFF * variance, engine.GIVES_WAY * variance).clip(0, 1)
    share *= (sites.size >= engine.FEWEST_TO_JUDGE).floats()
    kept, level = 1 - share, share * mean
    expected = Expected(
        kept * at_sites + level, kept * at_query + level, kept * model.variance + share * variance
    )
    count, freedom = model.sums.counts, kept * freedom
    return expected, where(freedom > 0, (count + freedom) / maximum(count - freedom, 1), 1)


def _closeness(sites: Sites) -> Tensor:
    beyond_nearest = sites.distances - sites.distances.at(0, 2)
    reach = beyond_nearest.along((sites.size - 1).clip(0, engine.NEARBY).integers(), 2)
    return (-minimum(beyond_nearest / (reach + 1e-7), 40)).exp()


def _error(
    contents: Contents, sites: Sites, seen: Observed, fit: Kriging, optimism: Tensor, fades: bool
) -> Tensor:
    assert seen.presence
    guesses, deviations = fit.held_out()
    shares = _closeness(sites) * seen.presence
    if fades:
        fresh = fit.counts.clip(LEAST**2, 1)
        least = fit.noise / maximum(op("Ceil", fit.counts), 1)
        deviations = maximum(deviations**2 - fit.noise * (1 / fresh - 1), least).sqrt()
        shares *= fresh.sqrt()
    scale = ratio((shares * abs(fit.truths - guesses) / deviations).sum(2), shares.sum(2))
    spread = engine.SPREAD_OF_MEAN_ERROR * contents.schema.reuse_settings.spread
    optimism *= 1 + fit.is_refined * (REFINED_OPTIMISM - 1)
    error = where(sites.size > 1, (scale * spread) ** 2 * (fit.variance + fit.noise) * optimism, 1)
    error = maximum(error, fit.scatter / (fit.repeats + engine.ENOUGH_REPEATS))

    # The query's own problem may have come up before, and show directly how its solution varies.
    count = fit.counts.at(0, 2)
    own = sites.members.at(0, 2) @ (seen.counts * fit.offsets**2)
    pooled = (own + engine.BORROWED * ratio(fit.scatter, fit.repeats)) / (
        count + (engine.BORROWED - 1)
    )
    direct = pooled * (1 + ratio(1, count)) + (fit.estimates - fit.truths.at(0, 2)) ** 2
    has_come_up = (sites.distances < 2e-7).floats().sum(2).equals(1) & (count > 1)
    return where(has_come_up & (fit.repeats >= engine.ENOUGH_REPEATS), direct, error)


def estimate(contents: Contents, question: Question, experience: Experience) -> Estimate:
    offset, amounts = contents.schema.reuse_settings.log_offset, experience.solution
    lacks, recorded = amounts.is_nan(), experience.recorded.seen
    targets = (where(amounts < 0, 0, amounts) + offset).log() if offset else amounts
    spread = Spread.of(targets, recorded)
    numbers = ratio(targets - spread.mean, spread.deviation)
    numbers = where(lacks | spread.deviation.equals(0), 0, numbers)
    counts = where(lacks, 0, recorded).unsqueeze(0)
    question = question._replace(barred=question.barred + lacks.floats() * BARRED)
    fitted = fitting.fit(contents, "numbers", question, counts, counts * numbers)

    fades = bool(experience.faded and contents.schema.time)
    sites, counts = _sites(contents, fitted, experience, fades)
    members = sites.members @ (sites.presence > 0).floats()
    seen = Observed(
        counts * sites.presence,
        sites.of(numbers),
        known=(sites.presence * maximum(counts, 1)).sum(2),
        presence=ratio(sites.members @ sites.presence, members),
    )
    expected, optimism = _expected(contents, fitted, sites, seen, fades)
    fit = fitted.kriging(contents, sites, seen, expected)
    error = _error(contents, sites, seen, fit, optimism, fades).reshape(-1, 1)
    value = fit.estimates.reshape(-1, 1) * spread.deviation + spread.mean

    overall = Spread.of_solutions(experience)
    if offset:
        variance = error * spread.deviation**2
        mean = (value + minimum(variance, MOST_VARIANCE) * 0.5).exp()
        growth = minimum(variance, 4 * MOST_VARIANCE).exp() - 1
        value, error = mean - offset, ratio(mean, overall.deviation) ** 2 * growth
    is_empty = question.scan.empty.squeeze(2) > 0
    has_precedent = sites.size.reshape(-1, 1) > 0
    return Estimate(where(is_empty, overall.mean, value), where(is_empty, 1, error), has_precedent)
