"""Rules that can never hold, or that contradict each other.

Conditions name only a few values, so a few *examples* of a field get every answer that any value
could: those named, their neighbours, and one that is none of them. The conditions themselves judge
the examples, so nothing here knows what an operator means.
"""

import contextlib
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
_ByField = dict[str, list[Condition]]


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


def _lists(given: Sequence[Condition], wanted: Sequence[Condition]) -> Iterator[list[Any]]:
    """The longest list that the given conditions allow, also without each wanted one's labels."""
    named = {_UNNAMED}.union(*(each.operands for each in (*given, *wanted)))
    longest = named.difference(*(each.operands for each in given if each.is_negation))
    yield list(longest)
    for each in wanted:
        yield list(longest.difference(each.operands))


def _examples(
    given: Sequence[Condition], wanted: Sequence[Condition], feature: Feature | None
) -> Iterator[Any]:
    """Values of one field. If any meets the given conditions and not the wanted, one of these does.

    None stands for every value that cannot be checked.
    """
    for condition in (*given, *wanted):
        if not condition.reader.coded:
            yield from _beside_edges(condition)
            continue
        yield from condition.operands
        if feature is None:  # Without a type, a day is also the label of each of its moments.
            yield from (f"{day}T00:00:01" for day in condition.operands if values.is_iso(day))
    yield from (None, _UNNAMED, True, False, 0, values.date_text(0))
    yield from feature.keys.get("levels", ()) if feature else ()
    of_lists = [[each for each in part if each.takes_lists] for part in (given, wanted)]
    if any(of_lists):
        yield from _lists(*of_lists)


def _hold(conditions: Sequence[Condition], value: Any) -> bool:
    return all(each.holds(value) for each in conditions)


def _implies(one: _ByField, other: _ByField, features: Mapping[str, Feature]) -> bool:
    """Whether the other conditions hold wherever the first do."""
    for field, wanted in other.items():
        given = one.get(field, [])
        if given == wanted:
            continue
        for value in _examples(given, wanted, features.get(field)):
            if not _hold(wanted, value) and _hold(given, value):
                return False
    return True


def _by_field(rule: Rule, features: Mapping[str, Feature]) -> _ByField:
    by_field: _ByField = {}
    for condition in rule.conditions:
        by_field.setdefault(condition.field, []).append(condition)
    for field, own in by_field.items():
        if not any(_hold(own, value) for value in _examples(own, [], features.get(field))):
            raise InputError(
                f"In {rule.title}: when can never hold, for no value of {show(field)} meets "
                f"{show(own[0].given)}. All of a rule's conditions must hold, so for one or "
                "another, write two rules."
            )
    return by_field


def _are_equivalent(one: _ByField, other: _ByField, features: Mapping[str, Feature]) -> bool:
    return _implies(other, one, features) and _implies(one, other, features)


def check(rules: Sequence[Rule], features: Mapping[str, Feature]) -> None:
    read = [(rule, _by_field(rule, features)) for rule in rules]
    for (force, when), (other, other_when) in itertools.permutations(read, 2):
        if not force.forces:
            continue
        ((label, option),) = force.options.items()
        forbids_it = not other.forces and label in other.options
        is_rival = other.forces and label not in other.options and force.number < other.number
        if forbids_it and _implies(when, other_when, features):
            raise InputError(
                f"The rules contradict each other: {force.title} forces {show(option)}, and "
                f"wherever it holds, {other.title} forbids that. Change the conditions of one."
            )
        if is_rival and _are_equivalent(when, other_when, features):
            raise InputError(
                f"The rules contradict each other: {force.title} forces {show(option)} and "
                f"{other.title} forces {show(*other.options.values())}, under the same "
                "conditions. Remove one, or change its conditions."
            )
