"""What is believed of each option's reward, and drawing an option by that."""

import math
import random
from collections.abc import Mapping, Sequence
from typing import TypeVar

import msgspec

from cbr.reuse import thompson

_T = TypeVar("_T")
PRIOR = 0.5  # Half a win and half a loss: Jeffreys' prior.


class Belief(msgspec.Struct, frozen=True, gc=False):
    """A beta distribution over an option's reward."""

    wins: float = 0.0
    losses: float = 0.0

    @property
    def alpha_beta(self) -> tuple[float, float]:
        return self.wins + PRIOR, max(self.losses, 0) + PRIOR

    @property
    def mean(self) -> float:
        wins, losses = self.alpha_beta
        return wins / (wins + losses)

    def chance_above(self, other: "Belief") -> float:
        """By the normal approximation."""
        spread = sum(x.mean * (1 - x.mean) / (sum(x.alpha_beta) + 1) for x in (self, other))
        return (1 + math.erf((self.mean - other.mean) / math.sqrt(2 * spread))) / 2


UNKNOWN = Belief()


def _thompson_sample(beliefs: Mapping[_T, Belief], rng: random.Random) -> _T:
    """Thompson (1933): each option is picked as often as it is likely to be the best."""
    return max(beliefs, key=lambda option: rng.betavariate(*beliefs[option].alpha_beta))


class Draw(msgspec.Struct, frozen=True):
    """How an option came to be chosen, from which its propensity follows."""

    otherwise: float = 1.0
    """Its chance when nothing is explored."""
    explore: float = 0.0
    own: Belief = UNKNOWN
    others: Sequence[Belief] = ()

    @classmethod
    def of(
        cls, chosen: _T, beliefs: Mapping[_T, Belief], explore: float, otherwise: float
    ) -> "Draw":
        others = [belief for option, belief in beliefs.items() if option != chosen]
        return cls(otherwise, explore, beliefs[chosen], others)

    @property
    def propensity(self) -> float:
        if not self.explore:
            return self.otherwise
        tried = thompson.chance(self.own.alpha_beta, [each.alpha_beta for each in self.others])
        return self.explore * tried + (1 - self.explore) * self.otherwise


CERTAIN = Draw()


def pick(
    beliefs: Mapping[_T, Belief],
    unexplored: Mapping[_T, float],
    explore: float,
    rng: random.Random,
    *,
    sample: bool,
) -> tuple[_T, bool, Draw]:
    """An option, whether it was drawn to explore, and how.

    Otherwise it is the first of `unexplored`, or with `sample`, one in proportion to their weights.
    """
    explored = not unexplored or rng.random() < explore
    if explored:
        chosen = _thompson_sample(beliefs, rng)
    elif sample:
        chosen = rng.choices(list(unexplored), list(unexplored.values()))[0]
    else:
        chosen = next(iter(unexplored))
    otherwise = unexplored.get(chosen, 0.0) / (math.fsum(unexplored.values()) or 1)
    return chosen, explored, Draw.of(chosen, beliefs, explore if unexplored else 1.0, otherwise)
