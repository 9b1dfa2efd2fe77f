"""Off-policy evaluation: what advice would have earned, from a log of what was done instead.

The estimate is doubly robust (Dudík, Langford and Li, 2011). It starts from the reward that is
expected of the advice in every case. Where the advice happened to be followed, the real reward
corrects that, weighted by one over the *propensity*: the chance that it would be followed there.
The result is right if either the expectations or the propensities are.

Neither can be where the advice was never tried. Such cases widen the error, and past a share of
them there is no estimate.
"""

from typing import Any, NamedTuple

import numpy as np

from cbr.core.arrays import Floats, Mask, Rows
from cbr.core.warnings import warn
from cbr.errors import show
from cbr.learning import splits
from cbr.learning.examples import Examples
from cbr.learning.predictions import Prediction

_ALMOST_NEVER = 0.02  # A propensity.
_ENOUGH_TRIES = 20  # So many support the advice, however small their share is.
# If a rule made the choices, an estimated propensity below this is really 0. It only looks higher
# because the rule's border is not known exactly.
_UNDER_A_RULE = 0.3
_SUREST_SHARE, _FEW_EXCEPTIONS = 0.25, 0.02
_MOST_UNSUPPORTED = 0.1
_UNKNOWN_ERROR = 0.35  # The standard error of an expected reward that nothing corrects.
_ESTIMATED = 0.3  # The share of the variance that estimated propensities add.
_LINE_TRIES = 50  # How many tries the straight line of `_smoothed` counts for.
_UNCORRECTED = 0.07  # The bias that estimated propensities may leave, by how much they vary.
_FEWEST_FOLLOWED = 10
_MOST_ERROR = 0.3  # With more, the interval would span every possible reward.
_RIDGE = 2.0  # In cases, on each term that adjusts the expected rewards.
_MOST_OPTIONS = 30


class _Log(NamedTuple):
    """The tested entries that have outcomes. Rewards are on the scale of 0 to 1."""

    entries: Rows
    outcomes: Floats
    rewards: Floats
    logged: Floats
    """The propensity of what was done, or NaN."""
    advice: Floats
    """The code of the advised label. NaN for none, in which case the entry keeps its reward."""
    followed: Mask
    expected: Floats
    confidence: Floats
    likelihood: Floats
    """How likely the advice was to be what was done, going by the other cases."""
    predictability: Floats
    """The probability of the solution that was likeliest to be chosen."""
    surprising: Mask
    """Whether another was chosen."""


class Estimate(NamedTuple):
    fields: dict[str, Any]
    """Those of an `Evaluation`."""
    entries: Rows
    scores: Floats | None
    """For each entry, in the user's units. The reward is their mean, weighted by the outcomes."""


def _log(examples: Examples, advised: list[Prediction], imitated: list[Prediction]) -> _Log:
    timeline, figures = examples.timeline, []
    overall = timeline.wins.sum() / timeline.outcomes.sum()
    for own, usual in zip(advised, imitated, strict=True):
        chances = usual.probabilities
        likeliest = max(chances, key=chances.__getitem__, default=np.nan)
        of_advice = own.value, own.rewards.get(own.value, overall), own.confidence
        figures.append(
            (*of_advice, chances.get(own.value, 0), likeliest, chances.get(likeliest, 0))
        )
    entries = np.concatenate([each.question.entries for each in advised])
    columns = np.repeat(figures, [len(each.question.entries) for each in advised], axis=0)
    rated = timeline.outcomes[entries] > 0
    advice, expected, confidence, likelihood, likeliest_codes, predictability = columns[rated].T
    entries = entries[rated]
    done = examples.targets[timeline.rows[entries]]
    return _Log(
        entries=entries,
        outcomes=timeline.outcomes[entries],
        rewards=timeline.wins[entries] / timeline.outcomes[entries],
        logged=timeline.propensities[entries],
        advice=advice,
        followed=advice == done,
        expected=expected,
        confidence=confidence,
        likelihood=likelihood,
        predictability=predictability,
        surprising=likeliest_codes != done,
    )


def _calibrated(log: _Log) -> tuple[Floats, Floats]:
    """Estimated propensities: how often advice of each likelihood was really followed.

    They come from an isotonic regression. Also gives how many tries each one rests on.
    """
    from scipy.optimize import isotonic_regression

    levels = np.unique(log.likelihood.round(3), return_inverse=True)[1]
    totals = np.bincount(levels, log.outcomes)
    fit = isotonic_regression(
        np.bincount(levels, log.outcomes * log.followed) / totals, weights=totals
    )
    return fit.x[levels], (fit.x * np.repeat(fit.weights, np.diff(fit.blocks)))[levels]


def _smoothed(log: _Log, chances: Floats, tries: Floats) -> Floats:
    """The estimated propensities, with the low ones raised towards a straight line.

    A low one that rests on few tries is mostly chance, and would give those tries a great weight.
    """
    root = np.sqrt(log.outcomes)
    design = np.column_stack([np.ones(len(chances)), log.likelihood])
    line = design @ np.linalg.lstsq(root[:, None] * design, root * log.followed)[0]
    shortfall = np.maximum(np.minimum(line, 1) - chances, 0)
    found: Floats = chances + shortfall * _LINE_TRIES / (_LINE_TRIES + tries)
    return found


def _follows_a_rule(log: _Log) -> bool:
    """Whether nothing seems to have been left to chance: where a choice was clear, it was made."""
    surest = log.predictability >= np.quantile(log.predictability, 1 - _SUREST_SHARE)
    exceptions, choices = log.outcomes[surest] @ log.surprising[surest], log.outcomes[surest].sum()
    return bool(exceptions <= 1 + _FEW_EXCEPTIONS * choices)


def _unsupported(log: _Log, chances: Floats, tries: Floats) -> Mask:
    rare = (chances < _ALMOST_NEVER) & (tries < _ENOUGH_TRIES)
    ruled_out = log.logged > 1 - 1e-9
    if _follows_a_rule(log):
        ruled_out |= np.isnan(log.logged) & (chances < _UNDER_A_RULE)
    found: Mask = ~log.followed & (rare | ruled_out)
    return found


def _adjusted(log: _Log, chances: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The expected rewards after a weighted regression on the followed entries, and the residuals.

    The closer the expectations, the less the weights add to the error. Each residual is as if its
    entry had been left out.
    """
    codes, counts = np.unique(log.advice, return_counts=True)
    commonest = codes[np.argsort(-counts, kind="stable")[:_MOST_OPTIONS]]
    terms = np.column_stack(
        [log.expected, log.confidence, chances, log.advice[:, None] == commonest]
    )
    design = np.column_stack([np.ones(len(terms)), terms - terms.mean(0)])
    shares = weights * weights.sum() / (weights @ weights)  # They sum to the effective count.
    ridge = np.diag([1e-9, *[_RIDGE / 16] * 3, *[_RIDGE * 4] * len(commonest)])
    inverse = np.linalg.inv(design.T @ (shares[:, None] * design) + ridge)
    coefficients = inverse @ (design.T @ (shares * (log.rewards - log.expected)))
    fitted = log.expected + design @ coefficients
    leverages = shares * np.einsum("ij,jk,ik->i", design, inverse, design)
    fitted = np.clip(fitted, 0, 1)
    return fitted, (log.rewards - fitted) / (1 - np.minimum(leverages, 0.9))


def _doubly_robust(log: _Log, chances: Floats, parts: Rows) -> tuple[Floats, float]:
    """Each entry's score, and the variance of their sum, in which each counts for its outcomes."""
    propensities = np.where(np.isnan(log.logged), chances, log.logged)
    weights = log.outcomes * log.followed / np.maximum(propensities, 1e-12)
    weights *= log.outcomes.sum() / weights.sum()
    fitted, residuals = _adjusted(log, chances, weights)
    scores = fitted + weights / log.outcomes * (log.rewards - fitted)

    about_mean = log.outcomes * (fitted - np.average(scores, weights=log.outcomes))
    seen = np.square(np.bincount(parts, about_mean + weights * residuals)).sum()
    # A few heavy entries that happen to agree must not look certain. So the variance is at least
    # that of such weights on usual residuals, to which a coin's is added as one more.
    squares = np.square(residuals[log.followed]) @ log.outcomes[log.followed]
    usual = (squares + 0.25) / (np.count_nonzero(log.followed) + 1)
    least = about_mean @ about_mean + usual * (weights**2 / log.outcomes).sum()
    return scores, float(max(seen, least))


def _standard_error(
    log: _Log, chances: Floats, variance: float, unsupported: float, *, is_by_time: bool
) -> float:
    """With an allowance for bias, which no number of cases would remove.

    At random, two cases' rewards each sway the other's advice, which can double the variance.
    """
    unlogged = np.average(np.isnan(log.logged), weights=log.outcomes * log.followed)
    bias = _UNKNOWN_ERROR * unsupported + _UNCORRECTED * unlogged * chances.std()
    return float(np.sqrt(((1 if is_by_time else 2) + _ESTIMATED * unlogged) * variance + bias**2))


def _why_no_estimate(log: _Log, unsupported: float) -> str | None:
    if unsupported > _MOST_UNSUPPORTED:
        return (
            f"in {unsupported:.0%} of the cases, the advice was almost never tried in a case like "
            "that one. The log cannot show what it would earn there. Gather more cases in which "
            "the other options are tried, as they are with explore"
        )
    if (followed := int(log.outcomes @ log.followed)) < _FEWEST_FOLLOWED:
        return f"the advice was what was done in only {followed} cases with outcomes. Gather more"
    return None


def estimate(
    examples: Examples, advised: list[Prediction], imitated: list[Prediction], *, is_by_time: bool
) -> Estimate:
    """Both lists are of the same questions: one by the outcomes, and one by what was done."""
    whole, units = _log(examples, advised, imitated), examples.table.rewards
    fields: dict[str, Any] = {"followed": int(np.count_nonzero(whole.followed))}
    answered, total = ~np.isnan(whole.advice), whole.outcomes.sum()
    if total:
        fields["baseline_reward"] = units.in_units(float(whole.outcomes @ whole.rewards / total))
    if (field := examples.table.schema.propensity) and np.isnan(whole.logged).all():
        warn(f"No tested case has a {show(field)}, so the propensities were estimated.")
    if not answered.any():
        warn("No reward is estimated: no tested case has both advice and an outcome.")
        return Estimate(fields, whole.entries, None)

    log = _Log(*(column[answered] for column in whole))  # type: ignore[arg-type]
    chances, tries = _calibrated(log)
    unsupported = float(log.outcomes @ _unsupported(log, chances, tries) / total)
    fields["unsupported"] = unsupported
    if why := _why_no_estimate(log, unsupported):
        warn(f"No reward is estimated: {why}.")
        return Estimate(fields, whole.entries, None)

    scores = whole.rewards.copy()
    parts = splits.independent_parts(examples)[log.entries]
    scores[answered], variance = _doubly_robust(log, _smoothed(log, chances, tries), parts)
    reward = float(np.clip(whole.outcomes @ scores / total, 0, 1))
    variance += np.square(whole.outcomes * (scores - reward))[~answered].sum()
    error = _standard_error(log, chances, variance / total**2, unsupported, is_by_time=is_by_time)
    if error > _MOST_ERROR:
        warn("No reward is estimated: it would rest on a few cases with very low propensities.")
        return Estimate(fields, whole.entries, None)
    span = units.best - units.worst
    fields |= {"reward": units.in_units(reward), "reward_error": error * span}
    return Estimate(fields, whole.entries, units.worst + scores * span)
