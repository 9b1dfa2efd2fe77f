"""Which steps a plan may hold, and what must come before each."""

import collections
import graphlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from cbr.schema.rules import Legal


class Placed(NamedTuple):
    step: str
    needed_by: str | None = None
    """The step that it was put in front of, if it was."""
    added: bool = False
    """Whether the plan lacked it altogether."""


class Constraints:
    def __init__(
        self,
        requires: Mapping[str, Mapping[str, Any]],
        done: Iterable[str],
        among: Collection[str] | None,
        next_step: Legal | None = None,
    ) -> None:
        self.done = collections.Counter(done)
        self.requires, self._among, self.next_step = requires, among, next_step
        self._lacking: dict[str, str] = {}
        """By step, one that it needs and that is not allowed."""
        if among is None:
            return
        for step in graphlib.TopologicalSorter(requires).static_order():
            for need in requires.get(step, ()):
                barred = None if need in self.done else self.obstacle(need)
                if barred is not None:
                    self._lacking.setdefault(step, barred)

    def obstacle(self, step: str) -> str | None:
        """The step itself, or one that it needs, which `among` leaves out."""
        return (
            step if self._among is not None and step not in self._among else self._lacking.get(step)
        )

    def bars(self, plan: Collection[str]) -> bool:
        """Whether the plan has steps left, and none of them is allowed."""
        if (self._among is None and self.next_step is None) or self.remaining(plan):
            return False
        return bool(collections.Counter(plan) - self.done)

    def must_wait(self, plan: Collection[str]) -> bool:
        """Whether the plan has allowed steps left, and the schema's rules let none come next."""
        return bool(self._allowed(plan)) and not self.remaining(plan)

    def remaining(self, plan: Iterable[str]) -> tuple[str, ...]:
        """The steps to take. The first that the schema's rules let come next is moved to the front.

        >>> Constraints({}, [], None, Legal(forbidden=frozenset("a"))).remaining("abc")
        ('b', 'a', 'c')
        """
        left, legal = self._allowed(plan), self.next_step
        if legal is None:
            return tuple(left)
        first = legal.forced or next((x for x in left if legal.allows(self.head(x))), None)
        if first is None:
            return ()
        if first in left:
            left.remove(first)
        return first, *left

    def head(self, step: str) -> str:
        """What has to come first on the way to a step: itself, or a prerequisite."""
        return next(self.completed([step])).step

    def _allowed(self, plan: Iterable[str]) -> list[str]:
        """Each step that is done uses up its first occurrence."""
        unspent, left = dict(self.done), []
        for step in plan:
            if unspent.get(step):
                unspent[step] -= 1
            elif self.obstacle(step) is None:
                left.append(step)
        return left

    def completed(self, plan: Collection[str]) -> Iterator[Placed]:
        """With every prerequisite before its step: moved up if the plan has it later, or added.

        >>> requires = {"dragoon": {"core": "Core"}, "core": {"gateway": "Gateway"}}
        >>> constraints = Constraints(requires, ["pylon"], None)
        >>> [(x.step, x.added) for x in constraints.completed(["dragoon", "gateway"])]
        [('gateway', False), ('core', True), ('dragoon', False)]
        """
        had, planned = set(self.done), set(plan)
        moved: set[str] = set()
        for step in plan:
            if step in moved:
                moved.remove(step)
                continue
            waiting = [Placed(step)]
            while waiting:
                last = waiting[-1].step
                need = next((x for x in self.requires.get(last, ()) if x not in had), None)
                if need is None:
                    had.add(last)
                    yield waiting.pop()
                else:
                    moved.add(need)
                    waiting.append(Placed(need, last, need not in planned))
