"""Amounts that are kriged as their logarithms, for prices differ by shares rather than by sums.

An offset is added first. It lets an amount be 0, and keeps small ones from counting for too much.
"""

import math

import msgspec
import numpy as np

from cbr.core.arrays import Floats
from cbr.index.table import Table
from cbr.reuse import solutions
from cbr.reuse.attributions import Attribution, Term
from cbr.reuse.intervals import Estimate

MOST_VARIANCE = 1.0
"""Of a logarithm. Past this, the mean of a log-normal truth would rest on its far tail alone."""


def logs(amounts: Floats, offset: float) -> Floats:
    """An amount below 0 counts as 0."""
    return np.log(np.maximum(amounts, 0) + offset)


def targets(table: Table) -> Floats:
    """The numeric solutions on the scale that kriging uses."""
    numbers, offset = solutions.as_numbers(table), table.schema.reuse_settings.log_offset
    return logs(numbers, offset) if offset else numbers


def _rate(start: Floats, change: Floats) -> Floats:
    """What an amount gains for each unit of its logarithm, on the way from `start`."""
    change = np.where(change == 0, 1e-12, change)
    rate: Floats = np.exp(start) * np.expm1(change) / change
    return rate


def _in_amounts(attribution: Attribution, log: float, value: float, offset: float) -> Attribution:
    """Each term keeps its share of the way from the prior to the estimate."""
    prior = math.fsum(each.value for each in attribution.others if each.name == "partition")
    rate = _rate(np.array(prior), np.array(log - prior)).item()
    others = [Term(x.source, x.name, rate * x.value) for x in attribution.others]
    others = [each for each in others if each.name != "partition"]
    others.append(Term("prior", "partition", math.exp(prior) - offset))
    others.append(Term("prior", "skew", value + offset - math.exp(log)))
    return msgspec.structs.replace(
        attribution,
        values=[rate * each for each in attribution.values],
        adjustments=[rate * each for each in attribution.adjustments],
        others=tuple(others),
    )


def back_transformed(estimate: Estimate, amounts: Floats, offset: float) -> Estimate:
    """An estimate of the logarithm as one of the amount. `amounts` are those of its grid's cases.

    The value is the mean of a log-normal truth, which lies above its median.
    """
    variance, grid = min(estimate.error, MOST_VARIANCE), estimate.grid
    mean = math.exp(estimate.value + variance / 2)
    moves = grid.adjustments * _rate(grid.values, grid.adjustments.sum(1))[:, None]
    return estimate._replace(
        value=mean - offset,
        error=mean * mean * math.expm1(min(estimate.error, 4 * MOST_VARIANCE)),
        attribution=_in_amounts(estimate.attribution, estimate.value, mean - offset, offset),
        grid=msgspec.structs.replace(grid, values=amounts, adjustments=moves),
        log_offset=offset,
    )
