"""Rules that can never hold, or that contradict each other.

Conditions name only a few values, so a few *examples* of a field get every answer that any value
could: those named, their neighbours, and one that is none of them. The conditions themselves judge
the examples, so nothing here knows what an operator means.
"""

import contextlib
import functools
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from cbr.core import values
from cbr.errors import InputError, show
from cbr.schema.conditions import Condition
from cbr.schema.features import Feature
from cbr.schema.rules import Rule

_UNNAMED = "\0other"
_MOMENT = 1e-9  # In days: under a millisecond.


def _beside_edges(condition: Condition) -> Iterator[Any]:
    for edge in condition.edges():
        if condition.reader.parse is values.days:
            for day in (edge - _MOMENT, edge, edge + _MOMENT):
                with contextlib.suppress(OverflowError):
                    yield values.date_text(day)
        else:
            yield from (math.nextafter(edge, -math.inf), edge, math.nextafter(edge, math.inf))
    for written in condition.asked if condition.may_round else ():
        with contextlib.suppress(ValueError):
            yield from (int(written) + step for step in (-1, 0, 1))


def _examples(conditions: Sequence[Condition], feature: Feature | None) -> Iterator[Any]:
    """Single values of one field. None stands for every value that cannot be checked."""
    for condition in conditions:
        if not condition.reader.coded:
            yield from _beside_edges(condition)
            continue
        yield from condition.operands
        if feature is None:  # Without a type, a day is also the label of each of its moments.
            yield from (f"{day}T00:00:01" for day in condition.operands if values.is_iso(day))
    yield from (None, _UNNAMED, "true", "false", 0, values.date_text(0))
    yield from feature.keys.get("levels", ()) if feature else ()


class _Demand:
    """What one rule asks of one field."""

    def __init__(self, conditions: Sequence[Condition], feature: Feature | None) -> None:
        self.conditions = conditions
        self._of_lists = [each for each in conditions if each.takes_lists]
        self._meets = functools.cache(self._holds)  # Every other rule may bring the same values.
        examples = dict.fromkeys(_examples(conditions, feature))
        self._passing = [each for each in examples if self._meets(each)]
        self._failing = [each for each in examples if not self._meets(each)]

    def _holds(self, value: Any) -> bool:
        return all(each.holds(value) for each in self.conditions)

    def _lists(self, other: "_Demand") -> Iterator[list[Any]]:
        """The longest list that it allows, also without the labels of each other condition."""
        if both := self._of_lists + other._of_lists:
            named = {_UNNAMED}.union(*(each.operands for each in both))
            longest = named.difference(*(x.operands for x in self._of_lists if x.is_negation))
            yield list(longest)
            yield from (list(longest.difference(each.operands)) for each in other._of_lists)

    def can_be_met(self) -> bool:
        return bool(self._passing) or any(map(self._holds, self._lists(self)))

    def implies(self, other: "_Demand") -> bool:
        return (
            all(map(other._meets, self._passing))
            and not any(map(self._meets, other._failing))
            and all(other._holds(x) or not self._holds(x) for x in self._lists(other))
        )


_When = dict[str, _Demand]


def _when(rule: Rule, features: Mapping[str, Feature]) -> _When:
    when = {}
    for field, own in itertools.groupby(rule.conditions, lambda each: each.field):
        when[field] = _Demand(list(own), features.get(field))
        if not when[field].can_be_met():
            raise InputError(
                f"In {rule.title}: when can never hold, for no value of {show(field)} meets "
                f"{show(when[field].conditions[0].given)}. All of a rule's conditions must hold, "
                "so for one or another, write two rules."
            )
    return when


def _implies(one: _When, other: _When) -> bool:
    """Whether the other conditions hold wherever the first do."""
    return other.keys() <= one.keys() and all(one[x].implies(y) for x, y in other.items())


def check(rules: Sequence[Rule], features: Mapping[str, Feature]) -> None:
    read = [(rule, _when(rule, features)) for rule in rules]
    for (force, when), (other, other_when) in itertools.permutations(read, 2):
        if not force.forces:
            continue
        ((label, option),) = force.options.items()
        forbids_it = not other.forces and label in other.options
        is_rival = other.forces and label not in other.options and force.number < other.number
        if forbids_it and _implies(when, other_when):
            raise InputError(
                f"The rules contradict each other: {force.title} forces {show(option)}, and "
                f"wherever it holds, {other.title} forbids that. Change the conditions of one."
            )
        if is_rival and _implies(when, other_when) and _implies(other_when, when):
            raise InputError(
                f"The rules contradict each other: {force.title} forces {show(option)} and "
                f"{other.title} forces {show(*other.options.values())}, under the same "
                "conditions. Remove one, or change its conditions."
            )
