"""What the order of the cases teaches: how fast old ones stop being true, and how far off the
intervals are for cases that come later. Both are measured by asking about the newest cases."""

import attrs
import numpy as np

from cbr.core.arrays import Mask
from cbr.learning import cross_validation, predictions, splits
from cbr.learning.cross_validation import Trial
from cbr.learning.examples import Examples
from cbr.learning.method_choice import three_digits
from cbr.learning.splits import Split
from cbr.reuse.policy import Policy

_NEWEST = 0.25  # The share of the experiences from which the tested ones are drawn.
_MOST_TESTED, _FEWEST_TESTED = 400, 25
_HALF_LIVES = (1 / 4, 1 / 12, 1 / 36, 1 / 108)  # As shares of the time that the cases span.
_FEWEST_FRESH = 10  # A half-life must span so many experiences.
_CLEAR = 2  # In standard errors, by how much fading must do better.
_KEPT_HALF_LIVES, _FEWEST_KEPT = 4, 300
_MOST_SPREAD = 100
_COVERAGE = 0.92  # Over nine in ten, for the measures were fitted to the tested cases too.


def _newest(examples: Examples, split: Split, seed: int) -> Split | None:
    candidates = examples.usable_entries & splits.newest(examples, _NEWEST)
    found = split.sampled(candidates, _MOST_TESTED, seed)
    return found if np.count_nonzero(found.tested) >= _FEWEST_TESTED else None


def half_life(examples: Examples, trial: Trial, seed: int) -> float | None:
    """The one that predicts the newest cases best. None unless that is clearly better than none."""
    split, times = _newest(examples, trial.split, seed), examples.timeline.times
    if split is None:
        return trial.schema.ranking_settings.half_life
    span = np.ptp(np.nanquantile(times, [0.01, 1], method="lower"))
    shares = [share for share in _HALF_LIVES if share * len(times) >= _FEWEST_FRESH]
    tried = [None, *(float(f"{share * span:.2g}") for share in shares if span)]
    losses = []
    for question, engine, query in cross_validation.questions(
        examples, attrs.evolve(trial, split=split)
    ):
        for each in tried:
            faded = attrs.evolve(query, ranking=attrs.evolve(query.ranking, half_life=each))
            prediction = predictions.predict(examples, question, engine, faded, Policy())
            losses.append(predictions.squared_error(examples, prediction))
    by_question = np.reshape(losses, (-1, len(tried)))
    gains = by_question[:, :1] - by_question
    is_clear = gains.mean(0) > _CLEAR * gains.std(0) / np.sqrt(len(gains))
    return tried[int(np.argmax(gains.mean(0) * is_clear))]


def still_true(examples: Examples, half_life: float) -> Mask:
    """The entries that have not faded away, and at least a few hundred."""
    times = examples.timeline.times
    enough = splits.newest(examples, min(1, _FEWEST_KEPT / len(times)))
    found: Mask = enough | ~(times < np.nanmax(times) - _KEPT_HALF_LIVES * half_life)
    return found


def spread(examples: Examples, trial: Trial, seed: int) -> float:
    """The schema's, or more if intervals from the older cases miss over a tenth of the newest.

    The newest do not answer for each other, as a base is often not told the truth for a while.
    """
    given, split = trial.schema.reuse_settings.spread, _newest(examples, trial.split, seed)
    if split is None or split.known_from is None:
        return given
    first = split.folds[split.tested].min()
    known_from = np.where(split.known_from <= first, split.known_from, split.folds.max() + 1)
    trial = attrs.evolve(trial, split=attrs.evolve(split, known_from=known_from))
    misses = []
    for each in predictions.of_trial(examples, trial, Policy()):
        off = examples.targets[each.question.row] - each.value
        if not np.isnan(off):
            margin = each.record["high" if off > 0 else "low"] - each.value
            misses.append(off / margin if margin else 0.0)
    if len(misses) < _FEWEST_TESTED:
        return given
    needed = float(np.quantile(misses, _COVERAGE * (1 + 1 / len(misses))))
    return three_digits(min(given * max(needed, 1), _MOST_SPREAD))
