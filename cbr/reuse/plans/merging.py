"""Several plans as one, a step at a time.

Plans vote for the first of their steps that is still to take. The winner is appended, and uses up
one of its occurrences in each. Only the plans that have kept closest to the result go on leading
it, so that it does not string together rival strategies. The others can still put in what most
plans have.
"""

import collections
import functools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

Occurrence = tuple[str, int]
"""A step, and how often it has come before."""
_MAJORITY = 0.5 + 1e-12
_STAKES = 4  # A step that earns twice as much ties with one that is taken sixteen times as often.


class Backing(NamedTuple):
    """What speaks for a plan, or for several."""

    weight: float = 0.0
    wins: float = 0.0
    outcomes: float = 0.0

    @classmethod
    def total(cls, parts: Iterable["Backing"]) -> "Backing":
        return cls(*map(math.fsum, zip(*parts, strict=True)))

    @property
    def mean(self) -> float:
        """The reward to expect, from 0 to 1, on a prior of half a win and half a loss."""
        return (self.wins + 0.5) / (self.outcomes + 1)

    @property
    def strength(self) -> float:
        return self.weight * self.mean**_STAKES


class Precedent(NamedTuple):
    steps: tuple[str, ...]
    backing: Backing


def share(plans: Sequence[Precedent], places: Iterable[int]) -> float:
    """The strength of some plans, against that of the rest."""
    own = set(places)
    pro = Backing.total(plans[at].backing for at in own).strength
    contra = Backing.total(x.backing for at, x in enumerate(plans) if at not in own).strength
    return pro / (pro + contra) if pro else 0.0


def next_step_votes(heads: Iterable[tuple[str | None, Backing]]) -> dict[str | None, Backing]:
    """By next step, or None for stopping, the strongest first. A tie goes to the nearest plan."""
    sides: dict[str | None, list[Backing]] = collections.defaultdict(list)
    for step, backing in heads:
        sides[step].append(backing)
    totals = {step: Backing.total(each) for step, each in sides.items()}
    top = max(each.strength for each in totals.values()) or 1
    return dict(sorted(totals.items(), key=lambda side: -round(side[1].strength / top, 12)))


def occurrences(steps: Iterable[str]) -> Iterator[Occurrence]:
    seen: dict[str, int] = {}
    for step in steps:
        seen[step] = seen.get(step, -1) + 1
        yield step, seen[step]


def holders(plans: Sequence[Precedent]) -> dict[Occurrence, list[int]]:
    """The places of the plans that have each."""
    found = collections.defaultdict(list)
    for at, plan in enumerate(plans):
        for each in occurrences(plan.steps):
            found[each].append(at)
    return dict(found)


def common_steps(plans: Sequence[Precedent], held: dict[Occurrence, list[int]]) -> set[Occurrence]:
    """What most plans have, both by their weight alone and with their outcomes. See `holders`."""
    half = math.fsum(plan.backing.weight for plan in plans) * _MAJORITY
    usual = (
        x for x, own in held.items() if math.fsum(plans[at].backing.weight for at in own) > half
    )
    return {each for each in usual if share(plans, held[each]) > _MAJORITY}


def merged(plans: Sequence[Precedent], first: str | None = None) -> Iterator[str]:
    """The plans come nearest first. `first` is a step to start with, whatever the vote says.

    >>> for listed in (["axc", "abc", "abcd"], ["abd", "acd", "bcd"], ["ab", "ac", "ad", "x", "x"]):
    ...     print(*merged([Precedent(tuple(steps), Backing(1)) for steps in listed]))
    a b c
    a b c d
    a b
    """
    held, taken = holders(plans), collections.Counter[str]()
    common = common_steps(plans, held)
    whole = [collections.deque(occurrences(plan.steps)) for plan in plans]
    usual = [collections.deque(filter(common.__contains__, steps)) for steps in whole]
    matched = [0] * len(plans)

    def head(queue: collections.deque[Occurrence]) -> Occurrence | None:
        while queue and queue[0][1] < taken[queue[0][0]]:
            queue.popleft()
        return queue[0] if queue else None

    def advance(at: int, reached: Occurrence) -> None:
        """The moment has passed for the plan's earlier steps, but for the common ones."""
        matched[at] += 1
        queue = whole[at]
        if reached in queue:
            passed = [queue.popleft() for _ in range(queue.index(reached))]
            queue.extendleft(each for each in reversed(passed) if each in common)

    def votes() -> Iterator[tuple[str | None, Backing]]:
        most = max(matched)
        led = functools.cache(lambda each: any(matched[at] == most for at in held[each]))
        for at, plan in enumerate(plans):
            if matched[at] < most:
                next_common = head(usual[at])
                if next_common and not led(next_common):
                    yield next_common[0], plan.backing
            elif next_step := head(whole[at]):
                yield next_step[0], plan.backing
            elif not common:
                yield None, plan.backing

    step = next(iter(next_step_votes(votes()))) if first is None else first
    while step is not None:
        yield step
        for at in held[step, taken[step]]:
            advance(at, (step, taken[step]))
        common.discard((step, taken[step]))
        taken[step] += 1
        step = next(iter(next_step_votes(votes())))
