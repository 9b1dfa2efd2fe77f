"""Each option's reward by kriging, from the outcomes of its own cases."""

from cbr.export import rewards, top_k
from cbr.export.contents import Contents
from cbr.export.kriging import trend as trends
from cbr.export.kriging.estimator import Expected, Kriging, Observed
from cbr.export.kriging.fading import Freshness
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
        means - 0.5,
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
    _, recorded, faded, logs = options.experience
    losses, trend = fitted.losses + options.rated_lanes, None
    if faded and logs:
        pool = top_k.within(scan, losses, top_k.kth(losses, max(contents.pool, neighbours)))
        fresh = Freshness(losses, pool, logs.outcomes, model.decay, neighbours)
        sites = Sites(contents, scan, losses, pool * fresh.kept(), neighbours)
        total, count = ((pool @ x).reshape(0, 0, 1, 1) for x in (faded.wins, faded.outcomes))
        weight = (pool * (scan.worst - losses)) @ recorded.outcomes.unsqueeze(1)
    else:
        presence = _enough(scan, losses, recorded.outcomes, neighbours)
        sites = Sites(contents, scan, losses, presence, neighbours)
        total, count, trend = model.sums.totals, model.sums.counts, trends.of(contents, model)
        weight = (sites.top.scores * sites.top.of(recorded.outcomes)).sum(2)

    overall = ((total + PRIOR) / (count + 2 * PRIOR)).clip(1e-7, 1 - 1e-7)
    overall_lead = (total - count * 0.5) / (count + 2 * PRIOR)
    expected = Expected(overall_lead, overall_lead, model.variance)
    if trend:
        design = fitted.design(trend, sites)
        expected = Expected.of(design.swapped() @ trend.coefficients + overall_lead, model.variance)
    fit = fitted.kriging(contents, sites, _observed(sites, options, overall), expected)

    most = count * 0.5 / (count + 2 * PRIOR)
    lead = minimum(maximum(fit.estimates, -most), most)
    of_trend = (1 - fit.influences.sum(2)) ** 2 / (count + 1)
    if trend:
        of_trend += trend.leverage(design, fit.influences)
    gap = maximum(nearest.unsqueeze(3) - (1 - sites.distances.at(0, 2)), 0) / model.distance
    worth = minimum(_worth(fit, overall, lead + 0.5, of_trend, gap), count)

    # To an empty query, each option's overall record is all that there is to go by.
    is_empty = scan.empty.unsqueeze(3) > 0
    lead, worth = where(is_empty, overall_lead, lead), where(is_empty, count, worth)
    wins = minimum(maximum(lead * (worth + 2 * PRIOR) + worth * 0.5, 0), worth)
    top = sites.top
    scatter = rewards.scatter(*(top.of(x) * top.presence for x in recorded[1:]))
    return Estimates(
        leads=lead.squeeze(3),
        wins=wins.squeeze(3),
        losses=(worth - wins).squeeze(3),
        counts=rewards.count(weight, nearest),
        scatter=where(scan.empty > 0, scatter, 1e9),  # Kriging goes by a coin's variance.
        cases=top.presence.sum(2),
    )
