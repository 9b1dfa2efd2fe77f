"""The designer's rules as a graph: the counterpart of `Ruling`.

A condition is not worked out in the graph. The engine answers it in advance for each value that
could make a difference, and the graph looks the answer up.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from cbr.export import float32, selection
from cbr.export.contents import Contents
from cbr.export.options import Pick
from cbr.export.rule_fields import LISTS, Field
from cbr.export.tensors import Tensor, constant, first_of, int64, where
from cbr.schema.conditions import Condition
from cbr.similarity.vocabulary import Vocabulary

Test = tuple[Condition, Field]
Lookup = Callable[[Sequence[Test], Tensor], Tensor]


class Ruling(NamedTuple):
    """The axes are the batch and the options."""

    legal: Tensor
    """1 for each option that may be chosen."""
    rule: Tensor | None = None
    """The place of the rule that forces an option, or -1."""

    def enforced(self, pick: Pick) -> Pick:
        if not self.rule:
            return pick
        is_forced = self.rule >= 0
        return Pick(
            where(is_forced, selection.led_by(pick.figures, self.legal), pick.figures),
            where(is_forced, self.legal, pick.shares),
            where(is_forced, self.legal, pick.confidences),
        )


def _looked_up(tables: Sequence[Sequence[float]], indexes: Tensor) -> Tensor:
    """`indexes` has a column for each table."""
    starts = np.cumsum([0, *map(len, tables[:-1])])
    return constant(np.concatenate(tables)).take((indexes + starts).integers(), 0)


def _of_numbers(tests: Sequence[Test], query: Tensor) -> Tensor:
    """The answer is the same all the way from one edge of a condition to the next."""
    edges = [np.unique(condition.edges()) for condition, _ in tests]
    tables = []
    for (condition, _), own in zip(tests, edges, strict=True):
        below = np.column_stack([np.nextafter(own, -np.inf), own]).ravel()
        samples = np.append(below, np.nextafter(own[-1:], np.inf) if len(own) else 0)
        tables.append(condition.passes(samples, Vocabulary(())).tolist())
    most = max(1, *map(len, edges))
    padded = [np.pad(x, (0, most - len(x)), constant_values=np.nan) for x in edges]
    limits = float32.single(np.clip(padded, -3e38, 3e38))
    numbers = query.take([field.at for _, field in tests], 1).unsqueeze(2)
    passed = (numbers > limits).floats() + (numbers >= limits).floats()
    return _looked_up(tables, passed.sum(2, keep=False))


def _of_labels(tests: Sequence[Test], query: Tensor) -> Tensor:
    """Each table ends with the answer for a label that the model does not know."""
    tables = [
        [bool(condition.holds(each)) for each in field.categories]
        + [condition.is_negation if condition.reader.coded else condition.or_missing]
        for condition, field in tests
    ]
    known = np.array([len(field.categories) for _, field in tests])
    labels = query.take([field.at for _, field in tests], 1)
    return _looked_up(tables, where((labels >= 0) & (labels < known), labels, known))


def _of_lists(tests: Sequence[Test], query: Tensor) -> Tensor:
    """A list passes if it holds any of the names, or under a negation, none."""
    wanted = np.zeros((max(field.at + field.width for _, field in tests), len(tests)))
    for number, (condition, field) in enumerate(tests):
        for at, name in enumerate(field.categories, field.at + 1):
            wanted[at, number] = condition.holds([name]) != condition.is_negation
    holds_any = ((query.slice(0, len(wanted), 1) > 0).floats() @ wanted > 0).floats()
    return abs(holds_any - [condition.is_negation for condition, _ in tests])


def _lookup(field: Field) -> Lookup:
    if field.type in ("numeric", "date"):
        return _of_numbers
    return _of_lists if field.type in LISTS else _of_labels


def _holding(contents: Contents, query: Tensor) -> Tensor:
    """For each query and rule, 1 if all its conditions hold."""
    rules = contents.schema.rule_settings
    owners = [at for at, rule in enumerate(rules) for _ in rule.conditions]
    conditions = [each for rule in rules for each in rule.conditions]
    failures = query.at(0, 1).is_nan().floats() * np.zeros(len(rules))
    kinds: dict[Lookup, list[tuple[int, Test]]] = {}
    for owner, condition, field in zip(owners, conditions, contents.condition_fields, strict=True):
        if field is None:
            fails = not condition.holds(contents.identity.get(condition.field))
            failures += np.eye(len(rules))[owner] * fails
        else:
            kinds.setdefault(_lookup(field), []).append((owner, (condition, field)))
    for kind, listed in kinds.items():
        tests = [test for _, test in listed]
        is_missing = query.take([field.at for _, field in tests], 1).is_nan()
        holds = where(
            is_missing, [condition.or_missing for condition, _ in tests], kind(tests, query)
        )
        failures += (1 - holds) @ np.eye(len(rules))[[owner for owner, _ in listed]]
    return (failures < 1).floats()


def apply(contents: Contents, query: Tensor, legal: Tensor) -> Ruling:
    """In `legal`, an option between 0 and 1 is only there for a rule to force."""
    rules, listed = contents.schema.rule_settings, (legal >= 1).floats()
    if not rules:
        return Ruling(listed)
    names = np.array(
        [[label in rule.options for label in contents.labels] for rule in rules], float
    )
    forces = np.array([[rule.forces] for rule in rules])
    holding, unknown = _holding(contents, query), legal.length(1) - int64([len(contents.labels)])
    allowed = ((holding @ (names * ~forces)).widened(unknown) < 1).floats()
    possible = (allowed * legal).slice(0, len(contents.labels), 1) @ (names * forces).T
    force = first_of(holding * (possible > 0).floats())
    rule = force @ np.arange(1.0, len(rules) + 1)[:, None] - 1
    return Ruling(where(rule >= 0, (force @ names).widened(unknown), listed * allowed), rule)
