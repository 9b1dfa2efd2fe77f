"""How much of the answer's variance one field explains on cases that it has not seen."""

import numpy as np

from cbr.core.arrays import Floats, Rows, share_below, sums_by


def ranks(numbers: Floats) -> Floats:
    """From 0 to 1, the same for equal numbers. NaN stays."""
    known = np.sort(numbers[~np.isnan(numbers)])
    return np.where(np.isnan(numbers), np.nan, share_below(numbers, known))


def explained(guesses: Floats, answers: Floats) -> float:
    """Both have a row for each case."""
    total = np.square(answers - answers.mean(0)).sum()
    return float(1 - np.square(answers - guesses).sum() / total) if total > 1e-12 else 0.0


def by_level(levels: Rows, answers: Floats) -> float:
    """Each case is guessed from the others of its level, or without any, from all."""
    others = np.bincount(levels)[levels, None] - 1
    sums = sums_by(levels, answers)[levels] - answers
    return explained(np.where(others > 0, sums / np.maximum(others, 1), answers.mean(0)), answers)


def agreement(levels: Rows, answers: Floats) -> float:
    """The intraclass correlation: 1 where the cases of each level agree, and 0 by chance."""
    sizes, variance = np.bincount(levels), answers.var(0, ddof=1).sum()
    freedom = len(levels) - np.count_nonzero(sizes)
    within = answers - sums_by(levels, answers)[levels] / sizes[levels, None]
    return float(1 - np.square(within).sum() / freedom / variance) if freedom and variance else 0.0
