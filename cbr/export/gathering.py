"""From a partition to the contents of its model: what it holds, and by which method it advises."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

from cbr.core import budget, limits
from cbr.core.arrays import Floats, Mask, Rows, firsts
from cbr.core.warnings import warn
from cbr.engine import Engine
from cbr.errors import InputError, figure, listing, show
from cbr.export import float32, game, layout, novelty, rule_fields, unsupported
from cbr.export.contents import Advises, Contents
from cbr.export.layout import Slot
from cbr.export.rule_fields import Field
from cbr.export.unsupported import Obstacle
from cbr.index import case_outcomes
from cbr.index.table import Table
from cbr.query.query import Query
from cbr.retrieval.trace import Trace
from cbr.reuse import recommend, rewards, solutions
from cbr.reuse.costs import Costs
from cbr.reuse.kriging import fading, fitting, late_dates, sites
from cbr.reuse.kriging.statistics import Target
from cbr.reuse.policy import Policy
from cbr.reuse.task import Task
from cbr.similarity import abilities

_CELL_BYTES = 40  # While the model is being made.


class Subset(NamedTuple):
    """The cases to export."""

    table: Table
    allowed: Mask | None
    rows: Rows
    """Those that are allowed, in the order of their ids."""
    identity: dict[str, Any]


class Gathered(NamedTuple):
    contents: Contents
    solutions: list[Any]
    """As the cases or the rules spell them."""
    left_out: list[str]
    only_forced: Sequence[int] = ()
    """The places of the solutions that no case has."""
    fields: Sequence[Field] = ()
    """Those that only rules read."""


def _need_room(cells: int, what: str, earlier: int = 0) -> None:
    """Reserve memory for `cells` more. With the `earlier` ones, they must be within the limit."""
    total = earlier + cells
    if total > limits.MODEL_CELLS:
        raise InputError(
            f"The model would have {total:,} {what}, past the limit of {limits.MODEL_CELLS:,}. "
            "Export fewer cases, or give the widest features a weight of 0."
        )
    budget.hold(_CELL_BYTES * cells)


def _slots(query: Query, cases: Subset, learning: bool) -> tuple[list[Slot], list[Obstacle]]:
    """A slot for each feature that a model can hold, and an obstacle for each other with weight."""
    table, rows = cases.table, cases.rows
    slots: list[Slot] = []
    obstacles: list[Obstacle] = []
    at = 0
    for feature in table.schema.features.values():
        weight = query.ranking.weight_of(feature)
        formula = abilities.formula(feature.measure)
        if formula is None:
            if weight:
                obstacles.append(unsupported.of_feature(feature))
            continue
        named = rule_fields.named_labels(table.schema, feature)
        slot = layout.slot(table, rows, feature, weight, at, named, learning=learning)
        name = show(feature.name)
        cells = slot.encoding.width * len(rows)
        _need_room(cells, f"numbers by the feature {name}", earlier=at * len(rows))
        _need_room(len(formula.labels) ** 2, f"pairs in the table of {name}")
        why_not = _why_not_held(slot, learning)
        if why_not is None:
            slots.append(slot)
            at = slot.columns.stop
        elif weight:
            obstacles.append(unsupported.of_feature(feature, why_not))
    if not any(slot.weight for slot in slots):
        listed = unsupported.named([*obstacles, *unsupported.of_search(table.schema)])
        raise InputError(f"An ONNX model cannot hold {listed}, and nothing else has a weight.")
    return slots, obstacles


def _why_not_held(slot: Slot, learning: bool) -> str | None:
    if slot.feature.type == "grid" and learning and not slot.encoding.facts["shapes"]:
        return "a grid with no shape yet"
    return None if float32.fits(slot) else "its numbers are past float32's range"


def _whole_query(engine: Engine, query: Query, slots: Sequence[Slot], learning: bool) -> Query:
    """A query of every feature that the model holds, under the settings that it holds."""
    ranking = attrs.evolve(query.ranking, rerank={}, diversity=0)
    if learning and not query.schema.time:
        ranking = attrs.evolve(ranking, half_life=None)
    features = engine.parser.feature_set(tuple(slot.feature.name for slot in slots), ranking)
    asked = [math.nan] * len(features.features)
    return attrs.evolve(query, ranking=ranking, feature_set=features, asked=asked, empty=False)


def _advises(task: Task, cases: Subset, learning: bool) -> Advises | None:
    if task.numeric:
        return "estimate"
    has_solutions = np.any(~np.isnan(cases.table.role("solution")[cases.rows]))
    if not (has_solutions or learning or task.query.schema.rules):
        return None
    return "reward" if (task.summary.rated or learning) and not task.policy.costs else "support"


def _solutions(cases: Subset, advises: Advises | None) -> tuple[Floats, dict[str, Any]]:
    """Each case's solution as the model has it, and the solutions that those index, by label."""
    table, rows = cases.table, cases.rows
    if advises == "estimate":
        return solutions.as_numbers(table)[rows], {}
    if not advises:
        return np.full(len(rows), np.nan), {}
    codes, labels = table.role("solution")[rows], table.labels()
    first_cases = sorted(firsts(codes, labels.values).items())
    index = {labels.codes[label]: at for at, (label, _) in enumerate(first_cases)}
    shown = {label: table.solution(rows[first]) for label, first in first_cases}
    return np.array([index.get(code, np.nan) for code in codes.tolist()], np.float64), shown


def _faded(task: Task, cases: Subset) -> Floats | None:
    table, rows = cases.table, cases.rows
    if not task.query.fades:
        return None
    seen = fading.experiences(table, task.query, rows, task.now)
    return np.array([seen, *rewards.faded(table, rows, task.now, task.query)])


def _roundings(slots: list[Slot], *, learning: bool, sloped: bool) -> dict[Slot, float]:
    """How far float32 moves each feature's numbers. It warns where that is too far."""
    roundings = {slot: float32.rounding(slot, learning=learning) for slot in slots}
    errors = {
        slot.feature.name: float32.error(slot, roundings[slot], sloped=sloped)
        for slot in slots
        if slot.weight
    }
    if coarse := [name for name, error in errors.items() if error > float32.PROMISED]:
        warn(
            f"float32 is too coarse for {listing(coarse)}: a similarity may be off by up to "
            f"{figure(min(1, max(errors.values())), 2)}. Whole days are exact, and so are whole "
            "numbers up to 16 million. Others do better when counted from a nearer zero."
        )
    return roundings


def _too_fine(contents: Contents) -> Iterator[str]:
    """What else float32 blurs, beside the features."""
    for rule in contents.schema.rule_settings:
        edges = [edge for each in rule.conditions if not each.reader.coded for edge in each.edges()]
        if largest := max((abs(edge) for edge in edges if abs(edge) > 2**24), default=0):
            yield (
                f"float32 is too coarse for {rule.title}: it may hold or fail wrongly within "
                f"{figure(largest * float32.STEP, 2)} of its limit. Count from a nearer zero."
            )
    solution, _, wins, outcomes = contents.experience
    numbers, what = wins[outcomes > 0] / outcomes[outcomes > 0], "rewards. Narrow reward_range"
    if contents.advises == "estimate":
        numbers, what = solution[~np.isnan(solution)], "solutions. Count them from a nearer zero"
    if len(numbers) and 0 < np.ptp(numbers) < 1e3 * float32.STEP * np.abs(numbers).max():
        yield f"float32 is too coarse for the differences among the {what}."


def _kriged_targets(task: Task, contents: Contents) -> list[Target]:
    learning, summary = contents.learning, task.summary
    is_young = learning and summary.count < 2 * contents.neighbours("classes")
    if not (summary.count or learning):
        return []
    if not (task.may_krige or (is_young and fitting.applies(task.query))):
        return []
    if task.numeric:
        return ["numbers"] if contents.partly_rated or not task.by_reward else []
    if not contents.by_reward:
        return ["classes"]
    # Where every experience has an outcome, a model that learns leaves the odd exception to a vote.
    lacks_outcomes = summary.unrated >= task.query.ranking.k or not task.query.schema.outcome
    return ["rewards", "classes"] if contents.partly_rated and lacks_outcomes else ["rewards"]


def _last_dates(query: Query, table: Table, slots: Sequence[Slot]) -> Mapping[int, float]:
    places = {slot.feature.name: slot.at for slot in slots}
    lasts = {at: late_dates.stored_span(query, table, at)[1] for at in query.feature_set.dated}
    names = query.feature_set.names
    return {places[names[at]]: last if last > -math.inf else math.inf for at, last in lasts.items()}


def _sample(engine: Engine, cases: Subset, slots: Sequence[Slot]) -> novelty.Sample | None:
    """Novelty is measured against the cases that the model holds."""
    table, allowed, rows, _ = cases
    if allowed is not None:
        table = Table.of(table.schema, table.whole.points(rows.tolist()))
        rows = np.arange(len(rows))
    return novelty.sample(engine, table, rows, slots)


def _with_method(engine: Engine, task: Task, cases: Subset, contents: Contents) -> Contents:
    (table, allowed, rows, _), query, slots = cases, task.query, contents.slots
    kriges = _kriged_targets(task, contents)
    dates = _last_dates(query, table, slots) if kriges or task.may_krige else {}
    if contents.learning:
        return attrs.evolve(contents, kriges=kriges, last_dates=dates)
    contents = attrs.evolve(contents, sample=_sample(engine, cases, slots), last_dates=dates)
    if planner := recommend.planner_for(engine, task, Trace()):
        found = game.of(planner, table, rows, slots, contents.labels)
        return attrs.evolve(contents, game=found, last_dates={})
    statistics = {each: fitting.statistics_of(query, table, each, allowed) for each in kriges}
    draws = np.unique(sites.draws_of(table, rows), return_inverse=True)[1] / len(rows)
    return attrs.evolve(contents, kriges=kriges, statistics=statistics, draws=draws)


def _costs(costs: Costs | None, labels: Sequence[str]) -> Floats | None:
    if not (costs and labels):
        return None
    return np.array([[costs(truth, advice) for advice in labels] for truth in labels])


def _task(engine: Engine, query: Query, table: Table) -> Task | None:
    """None if the schema has no solution that a model can advise."""
    schema = query.schema
    if not schema.solution or schema.has_plans:
        return None
    return Task.of(engine, query, Policy(costs=Costs.of(schema, None)), table, Trace())


def _with_rules(gathered: Gathered) -> Gathered:
    """A model must know the options that rules name, and have columns for the fields they read."""
    contents = gathered.contents
    known = len(contents.labels)
    shown = dict(zip(contents.labels, gathered.solutions, strict=True))
    shown |= {x: y for x, y in contents.schema.rule_options.items() if x not in shown}
    by_condition, fields = rule_fields.place(contents.schema, contents.slots)
    width = sum(field.width for field in fields)
    columns = np.pad(contents.columns, [(0, width), (0, 0)], constant_values=np.nan)
    return gathered._replace(
        contents=attrs.evolve(
            contents, labels=list(shown), condition_fields=by_condition, columns=columns
        ),
        solutions=list(shown.values()),
        only_forced=range(known, len(shown)),
        fields=fields,
    )


def gather(
    engine: Engine, query: Query, cases: Subset, *, learning: bool, leave_out: bool
) -> Gathered:
    # Encode the cases, and settle what is left out.
    table, rows = cases.table, cases.rows
    slots, obstacles = _slots(query, cases, learning)
    whole = _whole_query(engine, query, slots, learning)
    task = _task(engine, whole, table)
    advises = _advises(task, cases, learning) if task else None
    solution, shown = _solutions(cases, advises)
    if why_not := unsupported.of_solutions(len(slots), solution, len(shown), advises):
        obstacles.append(why_not)
        advises, (solution, shown) = None, _solutions(cases, None)
    obstacles += unsupported.of_settings(table.schema, query.ranking, advises, learning=learning)
    if task and advises and learning and recommend.planner_for(engine, task, Trace()):
        obstacles += unsupported.of_learning_a_game(table)
    unsupported.refuse_or_warn(obstacles, leave_out)

    tallies = table.counts[rows], *case_outcomes.reward_totals(table, rows)
    contents = Contents(
        query=task.query if task else whole,
        slots=slots,
        identity=cases.identity,
        columns=np.concatenate([slot.stored for slot in slots]),
        roundings=_roundings(slots, learning=learning, sloped=advises == "estimate"),
        learning=learning,
        advises=advises,
        labels=list(shown),
        experience=np.array([solution, *tallies]),
        rewards=table.rewards,
    )
    gathered = Gathered(contents, list(shown.values()), [each.key for each in obstacles])
    if not (task and advises):
        return gathered

    # Add what its advice needs.
    if table.schema.rules:
        gathered = _with_rules(gathered)
    costs = _costs(task.policy.costs, gathered.contents.labels) if advises == "support" else None
    contents = attrs.evolve(
        gathered.contents, summary=task.summary, faded=_faded(task, cases), costs=costs
    )
    for warning in _too_fine(contents):
        warn(warning)
    return gathered._replace(contents=_with_method(engine, task, cases, contents))
