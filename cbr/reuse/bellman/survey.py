"""What the steps say of the game as a whole: its scales, its luck and its rewards.

Each figure is rounded coarsely. A change in one makes planning redo much of its work, and so must
be rare.
"""

import bisect
import collections
import itertools
import math
from collections.abc import Sequence
from typing import Any

from cbr.reuse.bellman.equations import MOST_DISCOUNT, Constants
from cbr.reuse.bellman.graph import Layout
from cbr.reuse.bellman.space import MISSING, Axis
from cbr.reuse.bellman.states import Transition
from cbr.reuse.bellman.value_iteration import Priors

_DEVIATIONS = 4  # A number's reach, in standard deviations of the states.
_FEWEST_TO_BORROW = 32
_JOINING = 0.85  # Below so many distinct ends for each step, paths count as joining.
_OUTLIER = 256  # So many times the median size of a reward.
_HORIZON = 100  # The most steps that a prior looks ahead.


def _rounded(number: float, steps: int = 2) -> float:
    """To the nearest of so many steps in each doubling.

    >>> [_rounded(number, 1) for number in (0, 3, -0.3)]
    [0, 4.0, -0.25]
    """
    return number and math.copysign(2 ** (round(steps * math.log2(abs(number))) / steps), number)


class Survey:
    def __init__(self, axes: Sequence[Axis]) -> None:
        self._axes = axes
        self._sums = [[0.0] * 4 for _ in axes]
        """For each axis: how many states have it, their sum and their squares, and the moves."""
        self._origins = [math.nan] * len(axes)
        """What is taken from each coordinate, so that large ones keep their precision."""
        self._results: dict[Any, dict[Any, float]] = {}
        """By state and option, how often each result came."""
        self._states: collections.Counter[bytes] = collections.Counter()
        self._ends: collections.Counter[bytes] = collections.Counter()
        self._rewards: collections.Counter[float] = collections.Counter()
        self._onward_rewards: collections.Counter[float] = collections.Counter()
        self._onward = self._discounts = 0.0
        """How many steps have a next state, and the sum of their discounts."""
        self._experiences = self._visits = self._surprises = self._singles = 0.0
        self.rule_breaks = 0
        """How many steps the schema's rules would not allow."""

    def count(self, step: Transition, sign: int) -> None:
        """Take a step in (1) or out (-1)."""
        self._count_places(step, sign)
        self._count_result(step, sign)
        _add(self._states, step.origin, sign)
        _add(self._rewards, _rounded(step.reward), sign)
        if step.end is not None:
            _add(self._ends, step.order[1], sign)
            _add(self._onward_rewards, _rounded(step.reward), sign)
            self._onward += sign
            self._discounts += sign * step.discount
        self._experiences += sign * step.count
        self.rule_breaks += sign * step.breaks_a_rule()
        self._visits += sign * step.visits
        self._surprises += sign * step.varies * step.count / 2

    def _count_places(self, step: Transition, sign: int) -> None:
        starts = step.start.array.tolist()
        ends = starts if step.end is None else step.end.array.tolist()
        for at, (axis, start, end) in enumerate(zip(self._axes, starts, ends, strict=True)):
            sums = self._sums[at]
            if start == MISSING:
                continue
            if math.isnan(self._origins[at]):
                self._origins[at] = start
            move = 0 if end == MISSING else abs(end - start)
            if axis.period:
                move = min(move, axis.period - move)
            sums[0] += sign
            sums[1] += sign * (start - self._origins[at])
            sums[2] += sign * (start - self._origins[at]) ** 2
            sums[3] += sign * (min(move, 1) if axis.is_label else move)

    def _count_result(self, step: Transition, sign: int) -> None:
        label, end, _ = step.order
        results = self._results.setdefault((step.origin, label), {})
        result = end, step.reward
        self._surprises -= sum(results.values()) - max(results.values(), default=0)
        self._singles -= results.get(result) == 1
        _add(results, result, sign * step.count)
        self._singles += results.get(result) == 1
        self._surprises += sum(results.values()) - max(results.values(), default=0)
        if not results:
            del self._results[step.origin, label]

    @property
    def chance(self) -> float:
        """How often an option that is taken again in a state has another result."""
        return _rounded(self._surprises / max(self._experiences - len(self._results), 1), 1)

    @property
    def unseen(self) -> float:
        """The chance that a step has a result that none has had, by Good and Turing's estimate."""
        return self._singles / max(self._experiences, 1)

    @property
    def states_recur(self) -> bool:
        """Whether most visits are to a known state, or many steps lead where another one does."""
        paths_join = len(self._ends) < _JOINING * self._onward
        return bool(paths_join or 2 * len(self._states) <= self._visits)

    @property
    def _horizon(self) -> float:
        discount = round(self._discounts / max(self._onward, 1), 9)
        return 1 / (1 - min(discount, MOST_DISCOUNT))

    @property
    def idle(self) -> float:
        """A little more than the value of taking the cheapest step for ever."""
        return 0.8 * self._horizon * max((x for x in self._rewards if x <= 0), default=0)

    @property
    def is_endurance(self) -> bool:
        """Whether going on is as good as anything, so that there is no goal to search for."""
        usual = round(sum(self._usual_rewards(-math.inf)), 9)
        return any(self._rewards) and usual >= 0 and max(self._rewards) <= 1.5 * usual

    @property
    def _borrows(self) -> bool:
        return not self.states_recur and len(self._states) >= _FEWEST_TO_BORROW

    def layout(self) -> Layout:
        axes = []
        for axis, (count, total, squares, _) in zip(self._axes, self._sums, strict=True):
            mean, square = total / max(count, 1), squares / max(count, 1)
            varies = square - mean * mean > 1e-9 * square > 0 and not axis.is_label
            reach = _rounded(_DEVIATIONS * math.sqrt(square - mean * mean)) if varies else 1
            axes.append(Axis(axis.length, reach, axis.period, axis.is_label))
        return Layout(tuple(axes), self._borrows)

    def constants(self, axes: Sequence[Axis], span: float, options: int, now: float) -> Constants:
        step = 0.0
        for axis, (count, _, _, moves) in zip(axes, self._sums, strict=True):
            step += (axis.length * min(moves / max(count, 1) / axis.reach, 1)) ** 2
        if not self.states_recur:  # A condensed case stands for the places around it too.
            step *= self._experiences / max(self._visits, 1)
        chance = self.chance if self.states_recur else 0  # A corner that recurs says little.
        step = _rounded(step, 1) if step > 1e-18 else 1
        return Constants(step, chance, span, options, now, self._borrows)

    def _usual_rewards(self, least: float) -> tuple[float, float]:
        """The mean gain and the mean loss of the steps that led on. No loss is below `least`."""
        rewards, count = sorted(self._onward_rewards.items()), max(self._onward, 1)
        gain = sum(reward * steps for reward, steps in rewards if reward > 0)
        loss = sum(max(reward, least) * steps for reward, steps in rewards if reward < 0)
        return gain / count, loss / count

    def priors(self, best_return: float | None) -> Priors:
        """Each end is the largest single reward, beside a run of the usual ones.

        Hope goes beyond what has been seen, or a small prize nearby would end the search; and it
        covers the cost of searching. Caution clips an outlying loss, which would drown the rest.
        """
        most, worst = max([0, *self._rewards]), min([0, *self._rewards])
        sizes = sorted((abs(reward), steps) for reward, steps in self._rewards.items() if reward)
        counts = list(itertools.accumulate(steps for _, steps in sizes))
        usual = sizes[bisect.bisect_left(counts, counts[-1] / 2)][0] if sizes else 0
        least = max(worst, -_OUTLIER * usual)
        (gain, loss), horizon = self._usual_rewards(least), min(self._horizon, _HORIZON)
        highest = max(2 * most + _rounded(gain * horizon), _rounded(-loss * horizon / 4))
        lowest = least + _rounded(loss * min(horizon, len(self._states)))
        if best_return is not None:
            highest = max(highest, best_return)
        bottom = 2 * worst / (1 - MOST_DISCOUNT)
        return Priors(lowest, highest if highest > lowest else lowest + 1, bottom)


def _add(counts: dict[Any, Any], key: Any, amount: float) -> None:
    counts[key] = counts.get(key, 0) + amount
    if not counts[key]:
        del counts[key]
