"""From the options' scores to one option as a graph: the counterpart of `selection.select`."""

import numpy as np

from cbr.export import chances
from cbr.export.contents import Contents
from cbr.export.float32 import STEP
from cbr.export.options import Options, Pick, Scores, best_by
from cbr.export.tensors import Tensor, first_of, int64, maximum, minimum, places, ratio, where

_TIE = 8 * STEP


def led_by(figures: Tensor, leader: Tensor) -> Tensor:
    """The figures, moved by a rounding error so that the leader's is the first of the largest."""
    largest = figures.max(1)
    behind = largest - maximum(abs(largest), 0.5) * (4 * STEP) * leader.max(1)
    return where(leader > 0, largest, minimum(figures, behind))


def _cheapest(contents: Contents, scores: Scores, options: Options) -> Tensor:
    """Unless the table says otherwise, being wrong costs 1."""
    assert contents.costs is not None
    size = len(contents.costs)
    beyond_usual = scores.chances.slice(0, size, 1) @ (contents.costs - 1 + np.eye(size))
    beyond_usual = beyond_usual.widened(options.legal.length(1) - int64([size]))
    tolerance = _TIE * max(1, contents.costs.max())
    return best_by(options.legal, tolerance, scores.chances - beyond_usual, scores.figures)


def _best(contents: Contents, scores: Scores, options: Options) -> Tensor:
    if contents.costs is not None:
        return _cheapest(contents, scores, options) * scores.best.max(1)
    balance = contents.schema.reuse_settings.balance
    if not balance:
        return scores.best
    rarity = options.widened(ratio(options.seen.sum(0), options.seen).unsqueeze(0))
    lifts = scores.figures * minimum(rarity, 1e9) ** balance * scores.near
    lifted = best_by(maximum(scores.near, scores.best), _TIE, lifts, scores.figures)
    return where(scores.by_reward > 0, scores.best, lifted)


def select(contents: Contents, scores: Scores, options: Options, explore: Tensor) -> Pick:
    legal, best = options.legal, _best(contents, scores, options)
    has_best = best.max(1)

    # An option without cases is tried if no option has any, or if all that were tried lose.
    untried = first_of(legal * (1 - scores.near))
    greedy = best
    if contents.by_reward:
        loses = ((scores.wins - scores.losses * (1 - _TIE)) * best).sum(1) < -2e-12
        greedy = where(loses & (scores.by_reward * untried.max(1) > 0), untried, best)
    any_tried = (options.known(legal) * options.seen).max(1) > 0
    greedy = where(any_tried, greedy, untried)

    confidences = scores.chances * maximum(scores.near, best) * has_best
    if contents.costs is not None:  # They leave nothing to chance.
        return Pick(scores.figures * legal, greedy, confidences)

    rate = where(has_best > 0, explore, (explore > 0).floats())
    drawn = chances.of_being_drawn(scores.wins, scores.losses, legal)
    leader = scores.best
    if contents.by_reward:
        leader = where(scores.by_reward > 0, greedy * has_best, leader)
    return Pick(led_by(scores.figures, leader), greedy + (drawn - greedy) * rate, confidences)


def drawn(pick: Pick, random: Tensor) -> dict[str, Tensor]:
    """The outputs that describe one option, drawn by a random number from 0 to 1."""
    passed = pick.shares.cumsum(1) > random.clip(0, 1 - 8 * STEP) * pick.shares.sum(1)
    chosen = first_of(passed.floats())
    return {
        "choice": (chosen @ (places(chosen.length(1)) + 1) - 1).integers(),
        "confidence": (chosen * pick.confidences).sum(1, keep=False),
        "propensity": (chosen * pick.shares).sum(1, keep=False),
    }
