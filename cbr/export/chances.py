"""Each option's chance to be the best, as a graph. The axes are the batch and the options."""

import math

import numpy as np

from cbr.export.tensors import Tensor, identity, maximum, minimum, op, places, ratio, where
from cbr.reuse import best_option
from cbr.reuse.beliefs import PRIOR

_ANGLES = (np.arange(256) + 0.5) / 256 * math.pi / 2


def of_being_drawn(wins: Tensor, losses: Tensor, legal: Tensor) -> Tensor:
    """By Thompson sampling. As in `thompson`, a reward is the square of the sine of an angle."""
    logs = wins.unsqueeze(2) * (2 * np.log(np.sin(_ANGLES)))
    logs += losses.unsqueeze(2) * (2 * np.log(np.cos(_ANGLES)))
    masses = maximum(logs - logs.max(2), -30).softmax()
    below = (masses.cumsum(2) - masses * 0.5).log()
    rivals = legal.unsqueeze(1) @ below - below
    chances = (masses * rivals.clip(-40, 0).exp()).sum(2, keep=False) * legal
    return ratio(chances, chances.sum(1))


def _of_several(wins: Tensor, counts: Tensor, variance: Tensor, legal: Tensor) -> Tensor:
    """As `best_option.chances`. A second axis has its spreads."""
    spreads = np.array(best_option.SPREADS)[:, None]
    precisions, rivals = (counts / variance).unsqueeze(1), legal.unsqueeze(1)
    offsets = (ratio(wins, counts) - 0.5).unsqueeze(1)
    kept = 1 / (1 + precisions * spreads**2)
    pulls = precisions * kept
    certainty, pulled = pulls.sum(2) + 1 / best_option.MEAN_VARIANCE, (pulls * offsets).sum(2)
    evidence = (kept.log() - pulls * offsets**2).sum(2) - certainty.log() + pulled**2 / certainty
    means, deviations = offsets + kept * (pulled / certainty - offsets), kept.sqrt() * spreads

    # The last two axes are the rivals, and each option's draws.
    nodes = np.array(best_option.NODES)
    draws = (means.unsqueeze(3) + deviations.unsqueeze(3) * nodes).reshape(0, 0, 1, -1)
    ahead = (means.unsqueeze(3) - draws) * (best_option.LOGISTIC / deviations).unsqueeze(3)
    against = rivals.unsqueeze(1) @ (ahead.clip(-30, 30).exp() + 1).log()
    own = np.log1p(np.exp(-best_option.LOGISTIC * nodes))
    leads = maximum(own - against.reshape(0, 0, -1, len(nodes)), -40).exp().sum(3, keep=False)
    chances = ((evidence * 0.5).softmax(1) * leads).sum(1, keep=False) * legal
    return ratio(chances, chances.sum(1))


def _of_one(wins: Tensor, counts: Tensor) -> Tensor:
    """As `Belief.chance_above`, against an option of which nothing is known."""
    means = (wins + PRIOR) / (counts + 2 * PRIOR)
    spread = means * (1 - means) / (counts + 2 * PRIOR + 1) + 0.25 / (2 * PRIOR + 1)
    return op("Erf", (means - 0.5) / (2 * spread).sqrt()) * 0.5 + 0.5


def of_being_best(
    wins: Tensor, losses: Tensor, variance: Tensor, legal: Tensor, known: int | None
) -> Tensor:
    """`variance` is that of one outcome. `known` is how many solutions the model knows."""
    counts = wins + losses
    if known is not None and known <= best_option.CONTENDERS:
        several = _of_several(wins, counts, variance, legal)
    else:
        width = legal.length(1)
        most = minimum(width.floats(), best_option.CONTENDERS).integers()
        chosen = (-(wins + 2) / (counts + 2) * legal).smallest(most)[1]
        some = _of_several(wins.along(chosen), counts.along(chosen), variance, legal.along(chosen))
        is_chosen = chosen.floats().unsqueeze(2).equals(places(width)).floats()
        several = (some.unsqueeze(1) @ is_chosen).squeeze(1)
    return where(legal.sum(1) > 1, several, _of_one(wins, counts) * legal)


def of_highest_value(lows: Tensor, highs: Tensor, among: Tensor) -> Tensor:
    """If each value lies anywhere from its low to its high, as in `reuse/bellman/advising.py`."""
    levels = (np.arange(16) + 0.5) / 16
    widths = maximum(highs - lows, 1e-6 * (abs(lows) + 1e-3))
    gaps = lows.unsqueeze(2) - lows.unsqueeze(1)
    draws = gaps.unsqueeze(3) + widths.unsqueeze(2).unsqueeze(3) * levels
    below = (draws / widths.unsqueeze(1).unsqueeze(3)).clip(0, 1)
    rivals = among.unsqueeze(1) * (1 - identity(among.length(1)))
    wins = maximum(below, (1 - rivals).unsqueeze(3)).product(2).sum(3).reshape(0, -1) * among
    return ratio(wins, wins.sum(1))
