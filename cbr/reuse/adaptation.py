"""The user's own last word on advice, and a record of what it changed."""

import collections
import copy
from collections.abc import Iterator
from typing import Any

import attrs

from cbr.core import records, values
from cbr.engine import Engine
from cbr.errors import Error, Unavailable, ValidationError, printable, show
from cbr.query.query import Query
from cbr.reuse.advice import Advice, Step
from cbr.reuse.attributions import Term
from cbr.reuse.ruling import Ruling
from cbr.schema import solution_labels


def _steps(
    advice: Advice, plan: list[Any], label: solution_labels.Label, who: str
) -> Iterator[Step]:
    planned: dict[str, list[Step]] = collections.defaultdict(list)
    for each in advice.steps:
        if each.action != "removed":
            planned[label(each.step)].append(each)
    for step in plan:
        known = planned[label(step)]
        yield known.pop(0) if known else Step(step, "added", 0.0, f"Added by {who}.")
    for each in advice.steps:
        if each.action == "removed":
            yield each
        elif each in planned[label(each.step)]:
            yield attrs.evolve(each, action="removed", reason=f"Removed by {who}.")


def _changes(advice: Advice, solution: Any, query: Query, name: str) -> dict[str, Any]:
    """The parts that must move with the solution, to go on describing it."""
    who, reuse = f"the adapter {show(name)}", query.schema.reuse_settings
    found: dict[str, Any] = {
        "reason": f"{advice.reason} Then {who} changed it from {show(advice.solution)}."
    }
    if solution is None:
        found["reason"] = f"No advice: {who} returned none, in place of {show(advice.solution)}."
    if advice.interval and advice._attribution and values.is_number(solution):
        shift = values.number(solution) - advice.solution
        found["interval"] = advice.interval[0] + shift, advice.interval[1] + shift
        found["attribution"] = advice._attribution.plus([Term("adjustment", name, shift)])
    elif advice.interval:
        found["interval"] = None
    if query.schema.has_plans:
        found["steps"] = list(_steps(advice, solution or [], solution_labels.label_of(reuse), who))
    return found


def adapted(
    engine: Engine, query: Query, advice: Advice, name: str, ruling: Ruling | None
) -> Advice:
    """Advice that is withheld stays so: the adapter is not asked. Nor may it break a rule."""
    adapter = engine.plugins.adapter(name)
    if advice.solution is None:
        return advice
    try:
        # It gets a copy of the solution, so that changing that in place shows as a change.
        answer = adapter(
            dict(query.source or {}), attrs.evolve(advice, solution=copy.deepcopy(advice.solution))
        )
    except Error:
        raise
    except Exception as error:  # An adapter is other people's code, and may raise anything.
        cause = printable(f"{type(error).__name__}: {error}"[:300])
        raise Unavailable(f"The adapter {show(name)} failed. {cause}.") from error
    try:
        solution = records.plain(answer)
        if type(solution) is type(advice.solution) and solution == advice.solution:
            return advice
        if query.schema.has_plans and solution is not None:
            if not isinstance(solution, list):
                raise ValidationError("not a list of steps")
            solution_labels.steps_of(solution)
        if ruling and (rule := ruling.broken_by(solution)):
            warning = (
                f"The adapter {show(name)} was overruled: it returned {show(solution)}, which "
                f"would break {rule.title}."
            )
            return attrs.evolve(advice, warnings=[*advice.warnings, warning])
        return attrs.evolve(advice, solution=solution, **_changes(advice, solution, query, name))
    except ValidationError as invalid:
        raise invalid.at(f"What the adapter {show(name)} returned", answer) from None
