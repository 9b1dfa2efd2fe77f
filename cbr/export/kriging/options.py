"""Each option's reward by kriging, from the outcomes of its own cases."""

from cbr.export import rewards, top_k
from cbr.export.contents import Contents
from cbr.export.kriging import sites as all_sites
from cbr.export.kriging import trend as trends
from cbr.export.kriging.estimator import Expected, Kriging, Observed
from cbr.export.kriging.fitting import Fitted
from cbr.export.kriging.sites import Sites
from cbr.export.options import Options
from cbr.export.rewards import Estimates
from cbr.export.scoring import Scan
from cbr.export.tensors import Tensor, maximum, minimum, ratio, where
from cbr.reuse.beliefs import PRIOR
from cbr.reuse.kriging import options as engine
from cbr.reuse.kriging.fading import LEAST


def _enough(scan: Scan, losses: Tensor, outcomes: Tensor, neighbours: int) -> Tensor:
    """1 for the nearest cases that have enough outcomes between them."""
    nearest, rows = losses.smallest(neighbours)
    before = (outcomes.take(rows, 0).cumsum(2) < engine.ENOUGH_OUTCOMES).floats().sum(2)
    last = before.clip(min(engine.FEWEST_CASES, neighbours) - 1, neighbours - 1).integers()
    return top_k.within(scan, losses, nearest.along(last))


def _observed(sites: Sites, options: Options, overall: Tensor) -> Observed:
    experience = options.experience
    _, totals, counts = (sites.of(each) for each in experience.faded or experience.recorded)
    counts = maximum(counts, LEAST)
    means, unfaded = (totals / counts).clip(0, 1), sites.of(experience.recorded.wins)
    is_binary = ((counts > 1) & (abs(unfaded - (unfaded + 0.5).floor()) < 1e-6)).floats()
    totals, counts = totals * sites.presence, counts * sites.presence
    won, tried = totals.sum(2), counts.sum(2)
    surprisal = -(won * overall.log() + (tried - won) * (1 - overall).log())
    return Observed(
        counts,
        means,
        scatter=(totals * (1 - means) * is_binary).sum(2),
        known=(sites.presence + (counts - sites.presence) * is_binary).sum(2),
        most_evidence=surprisal * 0.5 + 1e-9,
    )


def _worth(fit: Kriging, overall: Tensor, mean: Tensor, of_trend: Tensor, gap: Tensor) -> Tensor:
    """As many outcomes as would leave the estimate's variance, as in the engine's `_belief`."""
    inner = minimum(maximum(mean, minimum(overall, 0.5) * 0.5), 1 - minimum(1 - overall, 0.5) * 0.5)
    noise = minimum(fit.scale() * fit.noise, overall * (1 - overall))
    coin = inner * (1 - inner)
    sampling = ratio(fit.influences**2, fit.counts).sum(2)
    variance = maximum(noise * (fit.variance / fit.noise + of_trend), coin * sampling)
    return ratio(coin, variance + engine.COIN * (minimum(gap / engine.UNKNOWN_FROM, 1) ** 2) ** 2)


def estimates(contents: Contents, fitted: Fitted, options: Options, nearest: Tensor) -> Estimates:
    """`nearest` is the best score of any legal case."""
    model, scan, neighbours = fitted.model, fitted.scan, contents.neighbours("rewards")
    recorded, faded = options.experience.recorded, options.experience.faded
    losses, trend = fitted.losses + options.rated_lanes, None
    if faded:
        pool = top_k.within(scan, losses, top_k.kth(losses, max(contents.pool, neighbours)))
        worths, last = all_sites.freshest(losses, pool, faded.outcomes, model.decay, neighbours)
        sites = Sites(scan, losses, pool * (worths <= last + 1e-6).floats(), neighbours)
        total, count = ((pool @ x).reshape(0, 0, 1, 1) for x in (faded.wins, faded.outcomes))
        weight = (pool * (scan.worst - losses)) @ recorded.outcomes.unsqueeze(1)
    else:
        sites = Sites(
            scan, losses, _enough(scan, losses, recorded.outcomes, neighbours), neighbours
        )
        total, count, trend = model.sums.totals, model.sums.counts, trends.of(contents, model)
        weight = (sites.top.scores * sites.top.of(recorded.outcomes)).sum(2)

    overall = ((total + PRIOR) / (count + 2 * PRIOR)).clip(1e-7, 1 - 1e-7)
    expected = Expected(overall, overall, model.variance)
    if trend:
        design = fitted.design(trend, sites)
        expected = Expected.of(design.swapped() @ trend.coefficients + overall, model.variance)
    fit = fitted.kriging(contents, sites, _observed(sites, options, overall), expected)

    least = PRIOR / (count + 2 * PRIOR)
    mean = minimum(maximum(fit.estimates, least), 1 - least)
    of_trend = (1 - fit.influences.sum(2)) ** 2 / (count + 1)
    if trend:
        of_trend += trend.leverage(design, fit.influences)
    gap = maximum(nearest.unsqueeze(3) - (1 - sites.distances.at(0, 2)), 0) / model.distance
    worth = minimum(_worth(fit, overall, mean, of_trend, gap), count)

    # To an empty query, each option's overall record is all that there is to go by.
    is_empty = scan.empty.unsqueeze(3) > 0
    mean, worth = where(is_empty, overall, mean), where(is_empty, count, worth)
    wins = minimum(maximum(mean * (worth + 2 * PRIOR) - PRIOR, 0), worth)
    means, wins, lost = (each.squeeze(3) for each in (mean, wins, worth - wins))
    top = sites.top
    scatter = rewards.scatter(
        *(top.of(x) * top.presence for x in (recorded.wins, recorded.outcomes))
    )
    scatter = where(scan.empty > 0, scatter, 1e9)  # Kriging goes by a coin's variance.
    return Estimates(
        means, wins, lost, rewards.count(weight, nearest), scatter, top.presence.sum(2)
    )
