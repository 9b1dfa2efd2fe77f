"""A categorical solution by kriging: each class is a channel of 0 and 1."""

import numpy as np

from cbr.export import top_k, voting
from cbr.export.contents import Contents
from cbr.export.kriging import trend as trends
from cbr.export.kriging.estimator import Expected, Kriging, Observed
from cbr.export.kriging.fading import Freshness
from cbr.export.kriging.fitting import Fitted
from cbr.export.kriging.sites import Sites
from cbr.export.options import Options, Scores, best_by
from cbr.export.tensors import Tensor, constant, maximum, ratio, where
from cbr.reuse import calibration
from cbr.reuse.kriging.classes import WHOLE_QUERY

_TIE = 2e-6
_TEMPERATURES = calibration.HOTTEST / 2.0 ** np.arange(calibration.HALVINGS)


def _sites(
    contents: Contents, fitted: Fitted, losses: Tensor, options: Options
) -> tuple[Sites, Tensor]:
    """With what each of the top cases counts for."""
    scan, experience, neighbours = fitted.scan, options.experience, contents.neighbours("classes")
    if not (experience.logs and contents.schema.time):
        presence = top_k.within(scan, losses, top_k.kth(losses, neighbours))
        sites = Sites(contents, scan, losses, presence, neighbours)
        return sites, sites.of(experience.recorded.seen) * sites.presence
    pool = top_k.within(scan, losses, top_k.kth(losses, max(contents.pool, neighbours)))
    fresh = Freshness(losses, pool, experience.logs.seen, fitted.model.decay, neighbours)
    sites = Sites(contents, scan, losses, pool * fresh.kept(), neighbours)
    return sites, fresh.counts(sites) * sites.presence


def _supports(scores: Tensor, classes: Tensor) -> Tensor:
    shares = (maximum(scores, 0) + 1e-20) * classes
    return ratio(shares, shares.sum(3))


def _logits(supports: Tensor, classes: Tensor, cases: Tensor) -> Tensor:
    added = ratio(calibration.UNSHOWN + ratio(calibration.UNSHOWN_CASES, cases), classes.sum(3))
    return (supports + added.clip(0, 1e9)).log() + (classes - 1) * 1e3


def _temperature(fit: Kriging, options: Options, classes: Tensor, cases: Tensor) -> Tensor:
    """As `calibration.temperature`. The lanes' axis has the temperatures that are tried."""
    logits = _logits(_supports(options.widened(fit.held_out()[0], 4), classes), classes, cases)
    chances = (logits / _TEMPERATURES[:, None, None]).softmax()
    likelihoods = options.widened(fit.truths, 4) * (chances + calibration.MISLABELLED).log()
    prior = calibration.PRIOR_PRECISION * np.log(_TEMPERATURES / calibration.USUAL) ** 2
    shares: Tensor = (likelihoods.reshape(0, 0, -1).sum(2, keep=False) - prior).softmax()
    return (shares @ constant(np.log(_TEMPERATURES))).exp().reshape(-1, 1, 1, 1)


def scores(
    contents: Contents, fitted: Fitted, losses: Tensor, options: Options, allowed: Tensor
) -> Scores:
    """Among the `allowed` classes. `losses` is their lane."""
    model, sums, reuse = fitted.model, fitted.model.sums, contents.schema.reuse_settings
    classes = allowed.unsqueeze(1).unsqueeze(1)
    totals = sums.totals * options.known(classes)
    count = totals.sum(3)
    means = ratio(totals, count)
    sites, counts = _sites(contents, fitted, losses, options)
    observed = Observed(counts, options.one_hot(sites.top.rows))
    expected = Expected(means, means, model.variance)
    if options.experience.faded and contents.schema.time:
        totals = counts.swapped() @ observed.values + means
        count = totals.sum(3)
        expected = Expected(ratio(totals, count), ratio(totals, count), model.variance)
        observed = observed._replace(known=(maximum(counts, 1) * sites.presence).sum(2))
    elif trend := trends.of(contents, model):
        # A regression over all the classes says nothing of a choice among some of them.
        is_whole = (sums.totals - totals).max(3).equals(0).floats()
        coefficients = trend.coefficients * is_whole
        levels = fitted.design(trend, sites).swapped() @ coefficients + means
        expected = Expected.of(levels, model.variance)
    fit = fitted.kriging(contents, sites, observed, expected)

    support = _supports(options.widened(fit.estimates, 4), classes)
    given = reuse.temperature
    if given and reuse.method == "auto":
        temperature = constant(given)
    else:
        temperature = _temperature(fit, options, classes, count)
        temperature = (
            where(model.share >= WHOLE_QUERY - 1e-6, given, temperature) if given else temperature
        )
    chances = (_logits(support, classes, count) / temperature).softmax()

    def flat(tensor: Tensor) -> Tensor:
        return tensor.reshape(0, -1)

    # Where only one class has cases, or the query is empty, the engine lets the cases vote.
    has_cases = options.widened((flat(totals) > 0).floats())
    is_empty = fitted.scan.empty.squeeze(2) > 0
    is_vote = is_empty | (has_cases.sum(1) < 2)
    nearby = options.widened(flat(sites.presence.swapped() @ observed.values))
    near = (nearby > 0).floats()
    support = where(is_vote, options.widened(flat(means)), flat(support)) * near.max(1)
    vote = voting.Turnout.among(contents, sites.top, options.experience)
    best = best_by(maximum(near, has_cases * (support > 1e-9).floats()), _TIE, support, nearby)
    voters = flat(1 / (fit.variance + ratio(fit.noise, fit.observations)))
    voters = where(is_vote, vote.total, voters) * maximum(near, best)
    return Scores(
        figures=support,
        best=best,
        near=near,
        chances=where(is_vote, vote.chances(reuse, support, allowed), flat(chances)),
        wins=support * voters,
        losses=(1 - support) * voters,
        by_reward=constant([[0]]),
    )
