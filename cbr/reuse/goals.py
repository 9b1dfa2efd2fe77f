"""The advice that `what_if` is asked to reach: a label, a range of numbers, or steps of a plan."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from cbr.core import records, validation, values
from cbr.core.arrays import Mask
from cbr.errors import InputError, show, unknown
from cbr.index.table import Table
from cbr.reuse import solutions
from cbr.reuse.plans import precedents
from cbr.schema import solution_labels
from cbr.similarity.asked import Span
from cbr.similarity.curves import Curve


class Goal(NamedTuple):
    is_reached: Callable[[Any], bool]
    """Whether a solution is the wanted one."""
    cases: Mask
    """The cases that have such a solution, whose values are tried first."""


def of_number(table: Table, wanted: Any, current: float | None) -> Goal:
    span = validation.read(Curve("linear", 1, 1).parse_query, wanted, "solution")
    if not isinstance(span, Span):
        upwards = current is None or span >= current
        span = Span(span, math.inf) if upwards else Span(-math.inf, span)
    numbers = solutions.as_numbers(table)
    cases = (span.low <= numbers) & (numbers <= span.high)
    if not cases.any():  # A case beyond the goal may still lend a value that leads into it.
        cases = numbers > span.high if current is None or current < span.low else numbers < span.low
    return Goal(lambda x: values.is_number(x) and span.low <= x <= span.high, cases)


def of_label(table: Table, wanted: Any, among: Mapping[str, Any] | None) -> Goal:
    parse = table.schema.role_readers["solution"].parse
    wanted = validation.read(records.plain, wanted, "solution")
    label = validation.read(parse, wanted, "solution")
    if among and label not in among:
        raise InputError(f"solution is {show(wanted)}, which among does not list. Add it there.")
    if not among and label not in solutions.first_rows(table).keys() | table.schema.rule_options:
        raise solutions.unknown_label(solutions.name(wanted), [table])
    cases = solutions.among(table, [label])
    return Goal(lambda x: parse(x) == label, np.ones(table.size, bool) if cases is None else cases)


def of_plan(table: Table, wanted: Any) -> Goal:
    """A plan that includes these steps."""
    reuse = table.schema.reuse_settings
    label = solution_labels.label_of(reuse)
    given = validation.read(records.plain, wanted, "solution")
    listed = given if isinstance(given, list) else [given]
    sought = set(map(label, validation.read(solution_labels.steps_of, listed, "solution")))
    known = precedents.known_steps(table).union(*solution_labels.requirements(reuse).values())
    known = known.union(table.schema.rule_options)
    if sought - known and not reuse.adapt:  # An adapter may add any step.
        raise unknown("step", min(sought - known), sorted(known), "solution")
    rows = np.flatnonzero(~np.isnan(table.role("solution")))
    cases = np.zeros(table.size, bool)
    cases[rows] = [sought <= set(plan) for plan in precedents.of_rows(table, rows)]
    return Goal(lambda plan: isinstance(plan, list) and sought <= set(map(label, plan)), cases)
