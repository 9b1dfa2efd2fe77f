"""From guesses to figures: accuracy, error and calibration, beside a plain guess."""

import collections
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from cbr.arrays import Floats, Mask, Rows
from cbr.learning.examples import Examples

_BINS = 10


@attrs.frozen(kw_only=True)
class Evaluation:
    """What `evaluate` gives back.

    Attributes:
        method: "leave-one-out", a count such as "5-fold", or with a `limit`, "held-out".
        cases: How many cases were tested.
        unanswered: Cases with no precedent. They count as wrong, or as the baseline's guess.
        baseline: The accuracy of the commonest solution, or the error of the other folds' mean.
        accuracy: For a categorical solution, the share of cases that were advised their own.
        calibration_error: For a categorical one, the mean gap between confidence and accuracy.
        error: For a numeric solution, the mean absolute error.
        interval_coverage: For a numeric one, the share of truths inside their 90% interval.
    """

    method: str
    cases: int
    unanswered: int
    baseline: float
    accuracy: float | None = None
    calibration_error: float | None = None
    error: float | None = None
    interval_coverage: float | None = None

    def to_dict(self) -> dict[str, Any]:
        """Give the same as plain values.

        Returns:
            The attributes that are not None.
        """
        return attrs.asdict(self, filter=lambda _, value: value is not None)


def calibration_error(confidence: Floats, right: Mask) -> float:
    """The gap between confidence and accuracy, averaged over ten bins of equal width.

    >>> calibration_error(np.array([0.75, 0.75, 1.0, 1.0]), np.array([True, False, True, True]))
    0.125
    """
    bins = np.minimum(confidence * _BINS, _BINS - 1).astype(np.intp)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))


def baseline_guesses(examples: Examples, folds: Rows) -> Iterator[float]:
    """For each case, the mean of its partition's other folds, or its partition's commonest label.

    Leaving the case out of the count would make that label always wrong on balanced classes.
    """
    rows = list(
        zip(examples.table.partitions, folds.tolist(), examples.targets.tolist(), strict=True)
    )
    seen: dict[object, collections.Counter[Any]] = collections.defaultdict(collections.Counter)
    for partition, fold, target in rows:
        for counts in (seen[partition], seen[partition, fold]):
            counts.update({"sum": target, "count": 1} if examples.numeric else {target: 1})
    for partition, fold, _ in rows:
        overall, own = seen[partition], seen[partition, fold]
        if not examples.numeric:
            yield max(overall, key=overall.__getitem__)
        elif count := overall["count"] - own["count"]:
            yield (overall["sum"] - own["sum"]) / count
        else:
            yield float(examples.targets.mean())


def report(
    examples: Examples, method: str, guesses: Floats, baseline: Floats, truth: Floats
) -> Evaluation:
    """`guesses` has a row for each case: the solution, its confidence, and its interval."""
    guess, confidence, low, high = guesses.T
    shared: dict[str, Any] = {
        "method": method,
        "cases": len(truth),
        "unanswered": int(np.isnan(guess).sum()),
    }
    if examples.numeric:
        return Evaluation(
            **shared,
            baseline=float(np.abs(baseline - truth).mean()),
            error=float(np.abs(np.where(np.isnan(guess), baseline, guess) - truth).mean()),
            interval_coverage=float(((low <= truth) & (truth <= high)).mean()),
        )
    return Evaluation(
        **shared,
        baseline=float((baseline == truth).mean()),
        accuracy=float((guess == truth).mean()),
        calibration_error=calibration_error(np.nan_to_num(confidence), guess == truth),
    )
