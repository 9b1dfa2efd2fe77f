"""A plan's steps, each with the precedents behind it and why it is in or out."""

import collections
from collections.abc import Iterator, Sequence
from typing import Any

from cbr.errors import show
from cbr.reuse.advice import Action, Step
from cbr.reuse.plans import merging
from cbr.reuse.plans.merging import Precedent
from cbr.reuse.plans.prerequisites import Constraints, Placed

_MOST_OUTVOTED = 100


def the_nearest(count: int) -> str:
    return f"the {count:,} nearest plans" if count > 1 else "the nearest plan"


class StepReasons:
    """The whole plans that voted, from which each occurrence of a step gets its reason."""

    def __init__(
        self,
        plans: Sequence[Precedent],
        ids: Sequence[str],
        spellings: dict[str, Any],
        constraints: Constraints,
    ) -> None:
        self._plans, self._ids, self._spellings, self._constraints = (
            plans,
            ids,
            spellings,
            constraints,
        )
        self._holders = merging.holders(plans)

    def _name(self, step: str) -> str:
        return show(self._spellings[step])

    def _having(self, step: str, before: int) -> str:
        some = f"{len(self._holders[step, before]):,} of " if len(self._plans) > 1 else ""
        return f"In {some}{the_nearest(len(self._plans))}"

    def _step(self, step: str, before: int, action: Action, reason: str) -> Step:
        holders = self._holders.get((step, before), [])
        support = merging.share(self._plans, holders)
        return Step(
            self._spellings[step], action, support, reason, [self._ids[x] for x in holders[:100]]
        )

    def _left_out(self, step: str, before: int) -> Step:
        reason = f"{self._having(step, before)}, but outvoted."
        if before < self._constraints.done[step]:
            reason = "Already done."
        elif (barred := self._constraints.obstacle(step)) is not None:
            reason = "Not among the steps that are allowed."
            if barred != step:
                reason = f"It requires {self._name(barred)}, which is neither done nor allowed."
        return self._step(step, before, "removed", reason)

    def steps(self, plan: Sequence[Placed]) -> Iterator[Step]:
        """Those that are done, then the plan in its order, and then the rest by their support."""
        taken = collections.Counter(self._constraints.done)
        yield from (self._left_out(*each) for each in self._holders if each[1] < taken[each[0]])
        for step, needed_by, is_prerequisite in plan:
            added = is_prerequisite or (step, taken[step]) not in self._holders
            reason = "A prerequisite" if added else self._having(step, taken[step])
            if needed_by is not None:
                moved = "" if added else ", and moved up"
                reason += f"{moved}: {self._name(needed_by)} requires it"
            yield self._step(step, taken[step], "added" if added else "kept", f"{reason}.")
            taken[step] += 1
        rest = [each for each in self._holders if each[1] >= taken[each[0]]]
        commonest = sorted(rest, key=lambda each: -len(self._holders[each]))[:_MOST_OUTVOTED]
        yield from sorted(
            (self._left_out(*each) for each in commonest), key=lambda x: -round(x.support, 12)
        )
