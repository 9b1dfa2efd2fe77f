"""What a method finds out about one solution."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Belief(NamedTuple):
    """A beta distribution, which starts from a prior of half a win and half a loss."""

    wins: float = 0.0
    losses: float = 0.0

    @property
    def size(self):
        """How many outcomes the belief is worth, with its prior."""
        return self.wins + self.losses + 1

    @property
    def mean(self):
        return (self.wins + 0.5) / self.size

    def draw(self, rng):
        return rng.betavariate(self.wins + 0.5, self.losses + 0.5)


UNTRIED = Belief()


@dataclass
class Option:
    solution: object
    support: float = 0.0
    cases: list = field(default_factory=list)
    belief: Belief = UNTRIED
    probability: float = 0.0
    expected_reward: float | None = None
    expected_cost: float | None = None
