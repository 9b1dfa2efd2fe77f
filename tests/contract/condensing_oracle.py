"""What `retain` does to a full partition, in plain loops. It shares no code with the engine.

One case is condensed into another, the absorbing case, which takes over its count and outcomes.
This holds for features without text, in partitions of up to 256 cases. Lists of cases have the
oldest first.
"""

import math
from dataclasses import replace
from typing import NamedTuple

from tests.contract import oracle
from tests.contract.advice_oracle.cases import Case, read_case


class Step(NamedTuple):
    """One way to make room, and how much it would distort the partition."""

    cost: float
    case: Case
    absorbing: Case


def one_way_likeness(schema, asking, stored):
    """A feature that only one of the cases has counts as unlike. One that both lack is left out."""
    gained = total = 0
    for name, keys in schema["features"].items():
        asked, held = asking.record.get(name), stored.record.get(name)
        if asked is None and held is None:
            continue
        total += keys.get("weight", 1)
        if asked is not None and held is not None:
            gained += keys.get("weight", 1) * oracle.local(keys, asked, held)
    return gained / total if total else 1.0


def likeness(schema, a, b):
    return round(min(one_way_likeness(schema, a, b), one_way_likeness(schema, b, a)), 12)


def distortion(case, absorbing, distance):
    """Cases that are rare, near and earn alike go first, so wins and losses blur last."""
    difference = 0
    if case.outcomes and absorbing.outcomes:
        difference = case.wins / len(case.outcomes) - absorbing.wins / len(absorbing.outcomes)
    return case.count * distance**2 * (0.05 + difference**2)


def compatible(schema, case, cases):
    """The other cases that agree with this one in the `distinct` fields."""
    names = schema["reuse"].get("distinct", [])
    return [
        other
        for other in cases
        if other is not case and all(other.record.get(x) == case.record.get(x) for x in names)
    ]


def into_nearest(schema, case, cases):
    """The step into the nearest case with the same solution, or None. A tie goes by id."""
    candidates = [x for x in compatible(schema, case, cases) if x.solution == case.solution]
    if not candidates:
        return None
    absorbing = min(candidates, key=lambda other: (-likeness(schema, case, other), other.id))
    return Step(distortion(case, absorbing, 1 - likeness(schema, case, absorbing)), case, absorbing)


def cheapest(steps):
    """The first of the steps that cost least, or None if there is no step."""
    return min((step for step in steps if step), key=lambda step: step.cost, default=None)


def within_a_solution(schema, cases):
    """The cheapest step that changes no solution. Of equal ones, the newest case goes."""
    return cheapest(into_nearest(schema, case, cases) for case in reversed(cases))


def between_numeric_solutions(schema, cases):
    """The cheapest step when no two cases share a solution, and solutions are numbers.

    The difference of two solutions, as a share of their span, is one more dimension of the
    distance. The 12 most crowded cases are tried, each against the 32 with the nearest solutions.
    """
    if schema["reuse"].get("type") != "numeric":
        return None
    solutions = [case.solution for case in cases]
    span = max(solutions) - min(solutions) or 1

    def apart(a, b):
        return abs(a.solution - b.solution) / span

    def crowding(case):
        next_solution = min(apart(case, other) for other in cases if other is not case)
        return case.count * next_solution**2, case.solution

    def best_step(case):
        # The absorbing case is chosen by one direction of likeness, and the step is costed by both.
        def cost(other, measure):
            distance = math.hypot(1 - measure(schema, case, other), apart(case, other))
            return distortion(case, other, distance)

        candidates = sorted(compatible(schema, case, cases), key=lambda x: apart(case, x))[:32]
        absorbing = min(candidates, key=lambda other: cost(other, one_way_likeness))
        return Step(cost(absorbing, likeness), case, absorbing)

    movable = [case for case in cases if compatible(schema, case, cases)]
    return cheapest(best_step(case) for case in sorted(movable, key=crowding)[:12])


class Partition:
    def __init__(self, schema, records=()):
        self.schema = schema
        self.cases = [read_case(schema, record) for record in records]
        self.absorbed_by = {}

    def retain(self, record, capacity, threshold=0.98):
        """Give the id of the case that now stands for the record."""
        new = read_case(self.schema, record)
        step = self.first_step(new, capacity, threshold)
        self.cases.append(new)
        if step:
            self.condense(step)
        while len(self.cases) > capacity:
            step = within_a_solution(self.schema, self.cases)
            step = step or between_numeric_solutions(self.schema, self.cases)
            if step is None:
                break
            self.condense(step)
        return self.standing_for(new.id)

    def first_step(self, new, capacity, threshold):
        """The step that the new record causes before it can absorb any case, or None.

        A near-duplicate always merges. In a full partition, the new record is condensed unless
        another step costs less.
        """
        own = into_nearest(self.schema, new, self.cases)
        if own and likeness(self.schema, new, own.absorbing) >= threshold:
            return own
        if len(self.cases) < capacity:
            return None
        return cheapest([own, within_a_solution(self.schema, self.cases)])

    def condense(self, step):
        _, case, absorbing = step
        count, outcomes = absorbing.count + case.count, absorbing.outcomes + case.outcomes
        self.cases[self.cases.index(absorbing)] = replace(absorbing, count=count, outcomes=outcomes)
        self.cases.remove(case)
        self.absorbed_by[case.id] = absorbing.id

    def standing_for(self, id):
        while id in self.absorbed_by:
            id = self.absorbed_by[id]
        return id
