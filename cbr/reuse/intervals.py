"""From an estimate and its error to a verdict: a 90% interval and a confidence, within bounds."""

import math
from typing import NamedTuple

from cbr.reuse.advice import Option, Verdict
from cbr.reuse.attributions import Attribution
from cbr.reuse.solutions import SolutionSummary
from cbr.schema.schema import Schema

Z90 = 1.645
_ENOUGH = 9  # So many equal solutions make a tenth like them nine times in ten.


class Estimate(NamedTuple):
    value: float
    error: float
    """The squared error to expect of a query that is like the cases."""
    cases: int
    """How many cases that was measured on."""
    options: list[Option]
    reason: str
    attribution: Attribution


def bounds(schema: Schema, summary: SolutionSummary) -> tuple[float, float]:
    """The schema's, or else from 0 up if no solution is below 0."""
    return schema.reuse_settings.bounds or (0.0 if summary.lowest >= 0 else -math.inf, math.inf)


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
        uncertainty = (summary.count < _ENOUGH) / summary.count + remote
        margin, explained = (abs(estimate.value) or 1) * uncertainty, 1 - uncertainty
    low, high = bounds(schema, summary)
    value = min(max(estimate.value, low), high)
    held = (
        "" if value == estimate.value else f" It is held at the bound, from {estimate.value:.5g}."
    )
    return Verdict(
        value,
        max(0.0, explained),
        estimate.options,
        estimate.reason + held,
        interval=(max(value - margin, low), min(value + margin, high)),
        attribution=estimate.attribution.bounded(estimate.value, value),
    )
