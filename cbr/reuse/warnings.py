"""Warnings that go with advice: what was left out, likely typos, and a query unlike the cases."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from cbr.errors import figure, misspelt, printable, show
from cbr.index import case_times
from cbr.index.cache import tables
from cbr.index.table import Table
from cbr.query.query import Query
from cbr.query.warnings import UNSEEN
from cbr.reuse import intervals, solutions
from cbr.reuse.kriging import fitting, late_dates
from cbr.reuse.novelty.assessment import UNPRECEDENTED, Novelty
from cbr.reuse.plans import typos
from cbr.reuse.policy import Policy
from cbr.reuse.task import UNFIT_COSTS, Task

UNUSUAL = "The query is unlike the cases"
REMOTE = "Never tried in a case like this"
BEYOND = "The estimate does not allow for"
OF_ONE_QUERY = UNUSUAL, REMOTE, BEYOND, late_dates.LATE, UNSEEN, UNFIT_COSTS
"""How the warnings start that depend on a query's values, or on which cases there are so far."""
LOADED_WHOLE = (
    "A game's steps are needed all at once, and these are past the memory budget. So they are "
    "loaded anew for each query, which is slow. Raise memory_budget, or retain with a capacity."
)
RETURNS_BREAK_RULES = (
    "The steps count by their observed returns, and some of those rest on moves that the rules do "
    'not allow. To plan within the rules, set backup = "bellman" under [reuse].'
)
_MOST_NAMED = 5
_WARN_FROM_CASES = 10
_MOST_SPELLINGS = 200
_MOST_CATEGORIES = 1000  # Among more, each write would make the search for typos slow.


def of_task(task: Task, policy: Policy) -> Iterator[str]:
    """The policy is the caller's, before any rule narrowed it."""
    query, summary = task.query, task.summary
    if query.ranking.diversity:
        yield "diversity was left out: advice weighs the nearest cases as they are."
    if task.numeric and policy.explore:
        yield "explore was left out: a number is estimated. List options in among."
    if summary.rated and policy.costs and not task.numeric:
        yield "The outcomes were left out: with costs, each stored solution counts as a truth."
    if query.schema.reuse_settings.method == "kriging" and not query.empty:
        cause = "plans" if query.schema.has_plans else fitting.obstacle(query)
        is_meant = cause == "text" and query.schema.reuse_settings.voters
        if (cause and not is_meant) or (task.numeric and task.by_reward):
            cause = cause or "the outcomes of numeric solutions"
            yield f"The cases voted: kriging cannot take {cause} into account."
    if policy.max_novelty < 1 and query.empty and query.given:
        yield "max_novelty was left out: the query has no feature with a weight to measure it on."
    if query.schema.has_plans:
        yield from typos.warnings(task.view, policy)
    elif policy.among:
        for option, meant in _misspelt_options(task, policy.among):
            hint = f"Did you mean {meant}?"
            yield f"No case here has the solution {option}, which among lists. {hint}"
    if query.schema.rules:
        yield from _of_rules(task)
    if query.fades and summary.count and not any(x.derived(_has_times) for x in tables(task.view)):
        field = query.schema.time
        fix = f"Give them a {show(field)}" if field else 'Add time = "your_field" to the schema'
        yield f"half_life cannot fade these cases' own outcomes, which have no times. {fix}."
    if task.numeric:
        yield from _beyond_knots(query)
        low, high = intervals.bounds(query.schema, summary)
        if summary.lowest < low or summary.highest > high:
            yield "Some stored solutions lie outside the schema's bounds, where no estimate can go."


def _beyond_knots(query: Query) -> Iterator[str]:
    """Ranks end at the outer knots, so neither the estimate nor the novelty sees past those."""
    for feature, asked in zip(query.feature_set.features, query.asked, strict=True):
        knots = feature.keys.get("knots")
        is_ranked = feature.type == "numeric" and "places" not in feature.keys
        if not knots or not is_ranked or not isinstance(asked, float):
            continue
        held = min(max(asked, knots[0]), knots[-1])
        if held != asked:
            yield (
                f"{BEYOND} {printable(feature.name)} {show(query.given[feature.name])}. The "
                f"feature is compared by rank, and its knots end at {show(held)}, so it counts "
                "as that."
            )


def of_unplanned(obstacle: str) -> str:
    return f"Nothing was planned, because of {obstacle}. The steps count by their stored outcomes."


def of_novelty(task: Task, novelty: Novelty) -> list[str]:
    if (novelty.value or 0) < UNPRECEDENTED or task.summary.count < _WARN_FROM_CASES:
        return []
    return [
        f"{UNUSUAL}: its novelty is {novelty.value:.2f}, and the best of them scores "
        f"{figure(novelty.best, 3)}. Treat the advice with care, or set max_novelty."
    ]


def of_remote_options(task: Task, labels: Sequence[str]) -> str:
    spelled = dict(task.policy.among or {})
    for table in tables(task.view) if not spelled else ():
        known = solutions.summarise([table]).seen
        shown = (x for x in labels[:_MOST_NAMED] if x in known and x not in spelled)
        spelled |= {x: solutions.display_value(table, x) for x in shown}
    names = [show(spelled[label]) for label in labels[:_MOST_NAMED]]
    more = f" and {len(labels) - len(names):,} more" if len(labels) > len(names) else ""
    return (
        f"{REMOTE}: {', '.join(names)}{more}. How well that would do here is a guess, which lowers "
        "the confidence."
    )


@functools.lru_cache(1024)
def _meant(label: str, known: frozenset[str]) -> str | None:
    return misspelt(label, sorted(known))


def _misspelt_options(task: Task, options: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Each option that no case has, with a stored one that is spelled nearly so and not listed."""
    untried = [label for label in options if label not in task.summary.seen and len(label) > 3]
    if not untried:
        return
    left_out = frozenset(task.summary.labels - options.keys())
    for label in untried[:_MOST_SPELLINGS]:
        if meant := _meant(label, left_out):
            yield show(options[label]), show(solutions.spellings(task.view, [meant])[meant])


def _misspelt_values(table: Table) -> list[str]:
    """The categories in the rules' conditions that no case has, and that look like typos."""
    found = []
    for rule in table.schema.rule_settings:
        for condition in rule.conditions:
            feature = table.schema.features.get(condition.field)
            if not feature or feature.type != "categorical" or not condition.reader.coded:
                continue
            codes = table.column(feature.reader)[1].vocabulary.codes
            unseen = [label for label in condition.operands if label not in codes]
            for label in unseen[:_MOST_SPELLINGS] if len(codes) <= _MOST_CATEGORIES else ():
                if meant := _meant(label, frozenset(codes.keys() - condition.operands)):
                    found.append(
                        f"The {printable(feature.name)} {show(label)} of {rule.title} is in no "
                        f"case here. Did you mean {show(meant)}?"
                    )
    return found


def _of_rules(task: Task) -> Iterator[str]:
    """Whether they hold or not, so that a typo shows before the day that it matters."""
    schema, summary = task.query.schema, task.summary
    if isinstance(task.view, Table):
        yield from task.view.whole.derived(_misspelt_values)
    if schema.has_plans:
        return
    for rule in schema.rule_settings:
        for option, meant in _misspelt_options(task, rule.options):
            yield f"The option {option} of {rule.title} is in no case here. Did you mean {meant}?"
    if summary.numbers and not summary.integers and "type" not in schema.reuse:
        yield (
            "The solutions were taken as options, and no number was estimated, for the schema has "
            'rules. Remove the rules, or set type = "categorical" under [reuse].'
        )


def _has_times(table: Table) -> bool:
    """Without a time in their records, only outcomes that were recorded later have any."""
    if not np.isnan(table.role("time")).all():
        return True
    later_only = np.isnan(table.role("outcome")).all()
    return bool(later_only and table.derived(case_times.latest_confirmation) > -np.inf)
