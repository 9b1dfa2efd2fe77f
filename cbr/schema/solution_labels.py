"""Solutions as labels, which are equal just when the solutions are: a word, any JSON, or a plan."""

import graphlib
import json
from collections.abc import Callable
from typing import Any

import attrs

from cbr.core import records, values
from cbr.core.paths import Field
from cbr.errors import InputError, ValidationError, listing, printable, show
from cbr.schema.reuse import ReuseSettings, cased_label


@attrs.frozen
class Label:
    """Any JSON value. The order of a mapping's keys makes no difference, and nor do its nulls.

    >>> Label()(" Rush"), Label()({"to": [1.0, 2], "go": "Fly", "by": None})
    ('rush', '{"go":"fly","to":["1","2"]}')
    """

    word: Callable[[Any], str] = values.category

    def _normalised(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {
                self.word(name): self._normalised(x) for name, x in value.items() if x is not None
            }
        if isinstance(value, list):
            return [self._normalised(item) for item in value]
        return None if value is None else self.word(value)

    def __call__(self, value: Any) -> str:
        if type(value) is str and value.isalnum():  # The commonest kind.
            return self.word(value)
        nested = values.structure(value)
        if not isinstance(nested, list | dict):
            return self.word(value)
        # Text stands for a list or a mapping only as an export writes one into a cell.
        if nested is not value and records.encode(nested) != value:
            return self.word(value)
        normalised = self._normalised(records.plain(nested))
        return json.dumps(normalised, ensure_ascii=False, sort_keys=True, separators=(",", ":"))


def steps_of(plan: object) -> list[Any]:
    """A plan's steps as they were written."""
    try:
        steps = values.items(values.structure(plan))
    except ValidationError as invalid:
        raise ValidationError(f"{invalid}, as a plan of steps") from None
    if None in steps:
        raise ValidationError(f"which has no step at place {steps.index(None)}. Leave out the null")
    return steps


@attrs.frozen
class PlanLabel:
    """Reads a plan as the list of its steps' labels, in JSON."""

    step: Label

    def __call__(self, value: object) -> str:
        return records.encode([self.step(each) for each in steps_of(value)])


@attrs.frozen
class _FieldsLabel:
    label: Label
    fields: tuple[str, ...]

    def __call__(self, value: object) -> str:
        return self.label(by_field(self.fields, value))


def by_field(solution: Field | None, value: Any) -> Any:
    """A solution of several fields as a mapping. A list gives the fields in their order."""
    if not isinstance(solution, tuple):
        return value
    value = values.structure(value)
    if isinstance(value, list) and len(value) == len(solution):
        return dict(zip(solution, value, strict=True))
    if not isinstance(value, dict) or value.keys() - set(solution):
        raise ValidationError(
            f"not made of the solution's fields, {listing(solution)}. Give each option as a list "
            "or a mapping of its own"
        )
    return {name: value.get(name) for name in solution}


def label_of(reuse: ReuseSettings) -> Label:
    """What labels one value: a step of a plan, or one field of a solution."""
    return Label(cased_label if reuse.case_sensitive else values.category)


def reader(reuse: ReuseSettings, solution: Field | None) -> Callable[[Any], str]:
    label = label_of(reuse)
    if isinstance(solution, tuple):
        return _FieldsLabel(label, solution)
    return PlanLabel(label) if reuse.type == "plan" else label


def option_reader(reuse: ReuseSettings, solution: Field | None) -> Callable[[Any], str]:
    """What labels an option of `among` or of a rule: a solution, or one step of a plan."""
    return label_of(reuse) if reuse.type == "plan" else reader(reuse, solution)


def requirements(reuse: ReuseSettings) -> dict[str, dict[str, Any]]:
    """By the label of a step, the labels of its prerequisites, each with its display value."""
    label = label_of(reuse)
    by_step: dict[str, dict[str, Any]] = {}
    for step, needed in (reuse.requires or {}).items():
        listed = [needed] if isinstance(needed, str) else needed
        prerequisites = by_step.setdefault(label(values.structure(step)), {})
        prerequisites |= {label(values.structure(each)): each for each in listed}
    return by_step


def check(reuse: ReuseSettings, solution: Field | None) -> None:
    kind = reuse.type
    if isinstance(solution, tuple) and kind in ("numeric", "plan"):
        raise InputError(
            f"reuse.type is {show(kind)}, and the solution has several fields, which are voted on "
            "whole. Name one field, or remove the type."
        )
    if reuse.requires is not None and kind != "plan":
        raise InputError('reuse.requires applies to plans. Add type = "plan" under [reuse].')
    if reuse.costs and kind == "plan":
        raise InputError(
            "reuse.costs apply to categories, and the solution is a plan. Remove them."
        )
    try:
        graphlib.TopologicalSorter(requirements(reuse)).prepare()
    except graphlib.CycleError as error:
        circle = printable(" requires ".join(error.args[1][::-1][:20]))
        raise InputError(
            f"reuse.requires goes round in a circle: {circle}. Remove one of these."
        ) from None
