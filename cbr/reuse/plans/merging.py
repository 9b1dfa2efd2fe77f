"""Several plans as one, a step at a time.

Each plan votes for the first of its steps that is still to take. The winner is appended, and uses
up one of its occurrences in every plan. A plan that lacks it loses half its say, so that the result
follows plans that agree with each other, and does not string together all that anyone ever did.
"""

import collections
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import attrs

_LOYALTY = 0.5
_STAKES = 4  # A step that earns twice as much outvotes one that was taken sixteen times as often.


class Backing(NamedTuple):
    """What speaks for a plan, or for several."""

    say: float = 0.0
    wins: float = 0.0
    outcomes: float = 0.0

    @classmethod
    def total(cls, parts: Iterable["Backing"]) -> "Backing":
        return cls(*map(math.fsum, zip(*parts, strict=True)))

    def times(self, factor: float) -> "Backing":
        return Backing(self.say * factor, self.wins * factor, self.outcomes * factor)

    @property
    def mean(self) -> float:
        """The reward to expect, from 0 to 1, on a prior of half a win and half a loss."""
        return (self.wins + 0.5) / (self.outcomes + 1)

    @property
    def strength(self) -> float:
        return self.say * self.mean**_STAKES


class Precedent(NamedTuple):
    steps: tuple[str, ...]
    backing: Backing


def share(plans: Sequence[Precedent], holders: Iterable[int]) -> float:
    """The strength of some plans, against that of the rest."""
    own = set(holders)
    sides = (
        Backing.total(x.backing for at, x in enumerate(plans) if (at in own) == side).strength
        for side in (True, False)
    )
    pro, contra = sides
    return pro / (pro + contra) if pro else 0.0


def standings(heads: Iterable[tuple[str | None, Backing]]) -> dict[str | None, Backing]:
    """By next step, or None for stopping, the strongest first. A tie goes to the nearest plan."""
    sides: dict[str | None, list[Backing]] = collections.defaultdict(list)
    for step, backing in heads:
        sides[step].append(backing)
    totals = {step: Backing.total(each) for step, each in sides.items()}
    top = max(each.strength for each in totals.values()) or 1
    return dict(sorted(totals.items(), key=lambda side: -round(side[1].strength / top, 12)))


@attrs.define
class _Voter:
    steps: Sequence[str]
    backing: Backing
    left: collections.Counter[str]
    owed: collections.Counter[str] = attrs.field(factory=collections.Counter)
    """Steps further on that were taken out of turn."""
    at: int = 0

    @property
    def head(self) -> str | None:
        return self.steps[self.at] if self.at < len(self.steps) else None

    def follow(self, step: str) -> None:
        if not self.left.get(step):
            self.backing = self.backing.times(_LOYALTY)
            return
        self.left[step] -= 1
        self.owed[step] += 1
        while (head := self.head) is not None and self.owed.get(head):
            self.owed[head] -= 1
            self.at += 1


def _overlooked(voters: Sequence[_Voter], plans: Sequence[Precedent]) -> str | None:
    """The first step that most plans still have, though they differ on what comes next."""
    holders: dict[str, list[int]] = collections.defaultdict(list)
    for at, voter in enumerate(voters):
        for step in dict.fromkeys(voter.steps[voter.at :]):
            holders[step] += [at] * bool(voter.left[step])
    now = [Precedent(x.steps, voter.backing) for x, voter in zip(plans, voters, strict=True)]
    shared = (step for step, own in holders.items() if len(own) > 1)
    return next((step for step in shared if share(now, holders[step]) > 0.5 + 1e-12), None)


def merged(plans: Sequence[Precedent], first: str | None = None) -> Iterator[str]:
    """The plans come nearest first. `first` is a step to start with, whatever the vote says.

    >>> plans = [Precedent(tuple(steps), Backing(1)) for steps in ("axc", "abc", "abcd")]
    >>> "".join(merged(plans))
    'abc'
    """
    voters = [_Voter(steps, backing, collections.Counter(steps)) for steps, backing in plans]
    while True:
        step = (
            next(iter(standings((x.head, x.backing) for x in voters))) if first is None else first
        )
        if step is None and (step := _overlooked(voters, plans)) is None:
            return
        yield step
        first = None
        for voter in voters:
            voter.follow(step)
        # Halving must not leave every plan with nothing.
        if (top := max(voter.backing.say for voter in voters)) < 1e-100:
            for voter in voters:
                voter.backing = voter.backing._replace(say=voter.backing.say / top)
