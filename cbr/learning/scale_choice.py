"""Whether skewed amounts are better kriged on a log scale, and with which offset."""

import numpy as np

from cbr.core.arrays import Floats
from cbr.learning import kernel_blocks
from cbr.learning.method_choice import Block, kernel_of, three_digits
from cbr.learning.training_set import TrainingSet
from cbr.reuse import solutions
from cbr.reuse.kriging import log_scale
from cbr.schema.reuse import ReuseSettings

_LEAST_SKEWNESS = 0.5
_OFFSETS = (1, 0.1)  # As shares of the median. The first is halfway to a linear scale.
_CLEARLY_BETTER = 0.9  # A few outliers decide the loss, so the likeliest offset gets this factor.
_LARGEST = 1e100


def offsets(amounts: Floats, counts: Floats) -> list[float]:
    """Those worth trying, the likeliest first. There are none unless the amounts are skewed."""
    median = float(np.quantile(amounts, 0.5, method="inverted_cdf", weights=counts))
    if amounts.min() < 0 or not 1 / _LARGEST < median <= amounts.max() < _LARGEST:
        return []
    centred = (amounts - np.average(amounts, weights=counts)) / median
    variance, third = (np.average(centred**power, weights=counts) for power in (2, 3))
    is_skewed = third > _LEAST_SKEWNESS * variance**1.5
    return [three_digits(share * median) for share in _OFFSETS] if is_skewed else []


def best(
    training: TrainingSet, blocks: list[Block], fitted: ReuseSettings, tried: list[float]
) -> float | None:
    """The offset under which held-out amounts are missed least. None for a linear scale.

    The absolute and the squared error count alike. The second alone would go by a few outliers.
    """
    assert fitted.decay
    assert fitted.noise
    amounts = solutions.as_numbers(training.table)
    scaled = np.column_stack([amounts, *(log_scale.logs(amounts, offset) for offset in tried)])
    misses = []
    for block in blocks:
        kernel = kernel_of(training, block, fitted.decay)
        noises = fitted.noise / training.counts[block.rows]
        inverse, _ = kernel_blocks.inverse(kernel, noises, is_covariance=False)
        solved = inverse @ (scaled[block.rows] - scaled.mean(0))
        misses.append(
            kernel_blocks.leave_group_out(inverse, training.same_group(block.rows), solved)
        )
    rows, errors = np.concatenate([block.rows for block in blocks]), np.concatenate(misses)
    variances = np.minimum(np.mean(errors[:, 1:] ** 2, 0), log_scale.MOST_VARIANCE)
    guesses = np.exp(scaled[rows, 1:] - errors[:, 1:] + variances / 2) - tried
    errors[:, 1:] = amounts[rows, None] - guesses
    losses = np.abs(errors).mean(0) * np.sqrt(np.square(errors).mean(0))
    losses[1] *= _CLEARLY_BETTER
    return [None, *tried][int(losses.argmin())]
