"""How far a class's rarity should count in its favour, where advice would seldom name it."""

import numpy as np

from cbr.core.arrays import Floats
from cbr.learning.accuracy import auc

_BALANCES = np.linspace(0, 1, 11)
_SELDOM = 1 / 3  # Rarer classes are advised less than this share as often as they occur.
_CLEAR = 2  # In standard errors, how far the support must tell them from the commonest.


def _macro_f1(support: Floats, truths: Floats) -> float:
    advised = np.eye(truths.shape[1])[support.argmax(1)]
    both = advised.sum(0) + truths.sum(0)
    return float(np.mean(2 * (advised * truths).sum(0)[both > 0] / both[both > 0]))


def best(support: Floats, truths: Floats, shares: Floats) -> float:
    """The balance with the best mean F1 over the classes, or 0 if advice has not collapsed.

    `support` and `truths` have a row for each held-out case, and `shares` is of all the cases.
    """
    commonest = int(shares.argmax())
    is_rare = truths[:, commonest] < 0.5
    rare, common = np.count_nonzero(is_rare), np.count_nonzero(~is_rare)
    if not common or np.count_nonzero(support.argmax(1) != commonest) >= _SELDOM * rare:
        return 0
    told_apart = auc(-support[:, commonest], is_rare, np.ones(len(truths))) - 0.5
    if told_apart < _CLEAR * np.sqrt((rare + common + 1) / (12 * rare * common)):
        return 0
    rarities = 1 / np.maximum(shares, 1e-9)
    scores = np.array([_macro_f1(support * rarities**each, truths) for each in _BALANCES])
    # The rarest classes have few cases, so each score is evened out with its neighbours'.
    evened = np.convolve(np.pad(scores, 2, "edge"), [1, 2, 2, 2, 1], "valid")
    return round(float(_BALANCES[evened.argmax()]), 1)
