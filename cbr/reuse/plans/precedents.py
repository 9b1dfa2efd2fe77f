"""The stored plans: their steps, and the say that each has on a query."""

import collections
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from cbr import records
from cbr.arrays import Floats, Rows
from cbr.errors import nearest, show
from cbr.index.cache import View, tables
from cbr.index.table import Table
from cbr.retrieval import order
from cbr.retrieval.scorer import Scorer, Top
from cbr.reuse import rewards, solutions, voting
from cbr.reuse.choice import Choice
from cbr.reuse.plans.merging import Backing, Precedent
from cbr.schema import solutions as reading

MOST_PLANS = 1000
_PER_EDIT = 0.25  # Of two plans that tie, the say of one whose opening is an edit further off.
_EARLY, _MOST_STEPS = 0.9, 100


def of_rows(table: Table, rows: Rows) -> list[tuple[str, ...]]:
    """Each case's plan, as the labels of its steps."""
    labels, codes = solutions.labels(table), table.role("solution")[rows].tolist()
    return [tuple(records.decode(labels[int(code)])) for code in codes]


def profiles(table: Table, rows: Rows) -> Floats:
    """Each plan as shares of the commonest steps, larger for earlier ones. The last is all else."""
    plans = of_rows(table, rows)
    seen = collections.Counter(step for plan in plans for step in dict.fromkeys(plan))
    places = {step: at for at, (step, _) in enumerate(seen.most_common(_MOST_STEPS))}
    found = np.zeros((len(plans), len(places) + 1))
    for row, plan in zip(found, plans, strict=True):
        np.add.at(
            row,
            [places.get(x, -1) for x in plan] or -1,
            _EARLY ** np.arange(len(plan)) if plan else 1,
        )
    return np.asarray(found / found.sum(1, keepdims=True))


def _openings(
    plans: Sequence[tuple[str, ...]], done: Sequence[str], top: Top, counts: Floats
) -> Floats:
    """Cases that tie share their say by how like `done` their plans begin. Its sum stays.

    A step that came at another time is an edit, and one that did not come at all is two.
    """
    from rapidfuzz import distance, process

    starts, taken = [plan[: len(done)] for plan in plans], set(done)
    edits = process.cdist([tuple(done)], starts, scorer=distance.OSA.distance)[0].astype(np.float64)
    edits += [len(taken.difference(start)) for start in starts]
    levels = np.unique(order.rounded(top.scores), return_inverse=True)[1]
    least = np.full(levels.max() + 1, np.inf)
    np.minimum.at(least, levels, edits)
    factors = _PER_EDIT ** np.minimum(edits - least[levels], 50)
    sums = np.bincount(levels, counts) / np.bincount(levels, counts * factors)
    return np.asarray(factors * sums[levels])


def nearest_plans(scorer: Scorer, choice: Choice, now: float) -> tuple[Top, list[Precedent]]:
    """The cases that have a say, the greatest first, and their whole plans."""
    table, ranking = scorer.table, scorer.query.ranking
    top = voting.nearest(scorer, ranking.k, solutions.among(table, None))
    if not len(top.rows):
        return top, []
    top = voting.part(top, order.first(table, top.rows, top.scores, len(top.rows)))
    plans, counts = of_rows(table, top.rows), table.counts[top.rows]
    weights = voting.votes(table.schema, top.scores)
    units = order.rounded(top.scores)
    if (over := len(units) - ranking.k) > 0:  # Or a crowd of ties would drown the nearer ones.
        weights[units == units[-1]] *= 1 - over / np.count_nonzero(units == units[-1])
    if choice.done:
        weights = weights * _openings(plans, list(choice.done), top, counts)
    weights = weights / weights.max()
    kept = np.argsort(-order.rounded(weights), kind="stable")[: max(ranking.k, MOST_PLANS)]
    wins, outcomes = rewards.faded(table, top.rows, now, ranking.half_life)
    backings = np.array([counts, wins, outcomes]) * weights
    return voting.part(top, kept), [
        Precedent(plans[at], Backing(*backings[:, at].tolist())) for at in kept
    ]


def spellings(table: Table, top: Top, plans: Sequence[Precedent], choice: Choice) -> dict[str, Any]:
    """By label, a step as `among` spells it, or else the nearest plan, or else `requires`."""
    found: dict[str, Any] = {}
    for row, plan in zip(top.rows.tolist(), plans, strict=True):
        if not found.keys() >= set(plan.steps):
            own = zip(plan.steps, reading.steps_of(table.solution(row)), strict=True)
            found = dict(reversed(list(own))) | found
    needs = reading.requirements(table.schema.reuse).values()
    return {x: y for each in needs for x, y in each.items()} | found | dict(choice.among or {})


def _vocabulary(table: Table) -> set[str]:
    """Every step of any plan."""
    return {step for label in solutions.labels(table) for step in records.decode(label)}


def slips(view: View, choice: Choice) -> Iterator[str]:
    """Steps in `done` or `among` that no plan has, and that are spelled nearly like one."""
    if not choice.done and not choice.among:
        return
    needs = reading.requirements(view.schema.reuse)
    known = set(needs).union(*needs.values(), *(each.derived(_vocabulary) for each in tables(view)))
    for name, given in (("done", choice.done), ("among", choice.among or ())):
        for step in [x for x in dict.fromkeys(given) if x not in known][:20]:
            if close := nearest(step, sorted(known), cutoff=0.8):
                hint = f"Did you mean {show(close)}?"
                yield f"No plan here has the step {show(step)}, which {name} lists. {hint}"
