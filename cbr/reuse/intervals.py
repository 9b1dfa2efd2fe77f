"""From an estimate and its error to a verdict: a 90% interval and a confidence, within bounds."""

import math
from typing import NamedTuple

from cbr.errors import figure
from cbr.reuse.advice import Option, Verdict
from cbr.reuse.attributions import Attribution
from cbr.reuse.comparables import Grid
from cbr.reuse.solutions import SolutionSummary
from cbr.schema.schema import Schema

Z90 = 1.645
ENOUGH = 9  # So many equal solutions make a tenth like them nine times in ten.


class Estimate(NamedTuple):
    value: float
    error: float
    """The squared error to expect of a query that is like the cases."""
    cases: float
    """How many cases that was measured on. One that has faded counts in part."""
    options: list[Option]
    reason: str
    attribution: Attribution
    grid: Grid
    may_skew: bool = False
    log_offset: float | None = None
    """Set if it was made on a log scale."""


def bounds(schema: Schema, summary: SolutionSummary) -> tuple[float, float]:
    """The schema's, or else from 0 up if no solution is below 0, or the scale is a log."""
    reuse = schema.reuse_settings
    return reuse.bounds or (0.0 if summary.lowest >= 0 or reuse.log_offset else -math.inf, math.inf)


def _is_skewed(summary: SolutionSummary) -> bool:
    """Whether the solutions are amounts above 0 with a long upper tail, as prices are."""
    above, below = summary.highest - summary.mean, summary.mean - summary.lowest
    return summary.lowest > 0 and above > 2 * below


def _log_normal_margins(mean: float, margin: float) -> tuple[float, float]:
    """Below and above the mean, for a log-normal truth with the variance of a normal one's margin.

    >>> [round(x, 1) for x in _log_normal_margins(100, 1) + _log_normal_margins(100, 120)]
    [1.0, 1.0, 72.4, 136.6]
    """
    deviation = math.sqrt(math.log1p(min(margin / Z90 / mean, 1e9) ** 2))
    median = mean * math.exp(-(deviation**2) / 2)
    return mean - median / math.exp(Z90 * deviation), median * math.exp(Z90 * deviation) - mean


def verdict(estimate: Estimate, schema: Schema, summary: SolutionSummary, remote: float) -> Verdict:
    """Errors among the cases say nothing of a `remote` query, so its error grows as a walk's would.

    Two cases at the usual distance differ by twice the variance; a trend adds the square.
    """
    if 0 < summary.variance < math.inf and summary.lowest < summary.highest:
        error = estimate.error + 2 * summary.variance * remote * (1 + remote)
        margin = Z90 * math.sqrt(error) * (1 + 2 / estimate.cases)
        explained = 1 - error / summary.variance
    elif summary.lowest < summary.highest:  # Their squares are past what a float holds.
        margin, explained = summary.highest - summary.lowest, 0.0
    else:  # Equal solutions give no scale but their own size.
        uncertainty = (summary.count < ENOUGH) / summary.count + remote
        margin, explained = (abs(estimate.value) or 1) * uncertainty, 1 - uncertainty
    low, high = bounds(schema, summary)
    value = min(max(estimate.value, low), high)
    below = above = margin
    if estimate.log_offset and value + estimate.log_offset > 0:
        below, above = _log_normal_margins(value + estimate.log_offset, margin)
        above = max(above, below)
    elif estimate.may_skew and value > 0 and _is_skewed(summary):
        # Real amounts stray low more often than a log-normal, so that end goes only halfway.
        below, above = _log_normal_margins(value, margin)
        below, above = (below + min(margin, value)) / 2, max(above, margin)
    held = (
        ""
        if value == estimate.value
        else f" It is held at the bound, from {figure(estimate.value, 5)}."
    )
    return Verdict(
        value,
        max(0.0, explained),
        estimate.options,
        estimate.reason + held,
        interval=(max(value - below, low), min(value + above, high)),
        attribution=estimate.attribution.bounded(estimate.value, value),
        grid=estimate.grid,
    )
