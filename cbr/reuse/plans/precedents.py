"""The stored plans: their steps, and the weight that each has for a query."""

import collections
from collections.abc import Sequence
from typing import Any

import numpy as np

from cbr.core import records, values
from cbr.core.arrays import Floats, Rows
from cbr.index.table import Table
from cbr.retrieval.scoring import top_k
from cbr.retrieval.scoring.scorer import Scorer
from cbr.retrieval.scoring.top_k import TopK
from cbr.reuse import rewards, solutions, voting
from cbr.reuse.plans.merging import Backing, Precedent
from cbr.reuse.plans.prerequisites import Constraints
from cbr.reuse.policy import Policy
from cbr.schema import solution_labels

MOST_PLANS = 1000
_PER_EDIT = 0.25
_EARLY, _MOST_STEPS = 0.9, 100
Steps = tuple[str, ...]


class _Decoded:
    """The solutions' vocabulary, as the labels of each plan's steps."""

    def __init__(self) -> None:
        self.plans: list[Steps] = []
        self.steps: frozenset[str] = frozenset()

    def extend(self, labels: Sequence[str]) -> None:
        fresh = [tuple(records.decode(label)) for label in labels]
        self.plans += fresh
        self.steps = self.steps.union(*fresh)


def _decoded(table: Table) -> _Decoded:
    return table.labels().indexed(_Decoded)


def known_steps(table: Table) -> frozenset[str]:
    return _decoded(table).steps


def of_rows(table: Table, rows: Rows) -> list[Steps]:
    plans = _decoded(table).plans
    return [plans[int(code)] for code in table.role("solution")[rows].tolist()]


def profiles(table: Table, rows: Rows) -> Floats:
    """Each plan as shares of the commonest steps, larger for earlier ones. The last is all else."""
    plans = of_rows(table, rows)
    seen = collections.Counter(step for plan in plans for step in dict.fromkeys(plan))
    places = {step: at for at, (step, _) in enumerate(seen.most_common(_MOST_STEPS))}
    found = np.zeros((len(plans), len(places) + 1))
    for row, plan in zip(found, plans, strict=True):
        columns = [places.get(step, -1) for step in plan] or [-1]
        np.add.at(row, columns, _EARLY ** np.arange(len(columns)))
    return np.asarray(found / found.sum(1, keepdims=True))


def constraints_of(table: Table, policy: Policy) -> Constraints:
    requires = solution_labels.requirements(table.schema.reuse_settings)
    return Constraints(requires, policy.done, policy.among, policy.next_step)


def nearest_cases(scorer: Scorer, constraints: Constraints) -> TopK:
    """A plan that is barred altogether takes no place among them, unless every plan is."""
    table, k = scorer.table, scorer.query.ranking.k
    top = voting.nearest(scorer, k, solutions.among(table, None))
    if not any(map(constraints.bars, of_rows(table, top.rows))):
        return top
    usable = [code for code, plan in enumerate(_decoded(table).plans) if not constraints.bars(plan)]
    others = voting.nearest(scorer, k, np.isin(table.role("solution"), usable))
    return others if len(others.rows) else top


def _agreement(plans: Sequence[Steps], done: Steps, units: Floats) -> Floats:
    """A factor for how much less like `done` each plan begins than another that is as near.

    A step that came at another time is an edit, and one that did not come at all is two. The
    nearest plans answer to no other, so new information can always change the advice.
    """
    from rapidfuzz import distance, process

    starts, taken = [plan[: len(done)] for plan in plans], set(done)
    edits = process.cdist([done], starts, scorer=distance.OSA.distance)[0].astype(np.float64)
    edits += [len(taken.difference(start)) for start in starts]
    least = np.minimum.accumulate(edits)[np.searchsorted(-units, -units, side="right") - 1]
    return np.asarray(_PER_EDIT ** np.minimum(edits - least, 50))


def weighed(scorer: Scorer, top: TopK, done: Steps, now: float) -> tuple[TopK, list[Precedent]]:
    """The cases in the order of their weight, and their whole plans."""
    table, ranking = scorer.table, scorer.query.ranking
    top = top.part(top_k.ordered(table, top.rows, top.scores, len(top.rows)))
    plans, units = of_rows(table, top.rows), top_k.rounded(top.scores)
    weights = voting.vote_weights(table.schema, top.scores)
    if (over := len(units) - ranking.k) > 0:  # Or a crowd of ties would drown the nearer ones.
        weights[units == units[-1]] *= 1 - over / np.count_nonzero(units == units[-1])
    if done:
        weights *= _agreement(plans, done, units)
    weights /= weights.max()
    kept = np.argsort(-top_k.rounded(weights), kind="stable")[: max(ranking.k, MOST_PLANS)]
    earned = rewards.faded(table, top.rows, now, scorer.query)
    backings = (np.array([table.counts[top.rows], *earned]) * weights).T.tolist()
    return top.part(kept), [Precedent(plans[at], Backing(*backings[at])) for at in kept]


def spellings(table: Table, top: TopK, policy: Policy, constraints: Constraints) -> dict[str, Any]:
    """By label, a step as `among` spells it, or else the nearest plan, `requires` or a rule."""
    found: dict[str, Any] = {}
    for row, plan in zip(top.rows.tolist(), of_rows(table, top.rows), strict=True):
        if not found.keys() >= set(plan):
            for label, step in zip(
                plan, solution_labels.steps_of(table.solution(row)), strict=True
            ):
                found.setdefault(label, step)
    needs = constraints.requires.values()
    required = {label: values.structure(step) for each in needs for label, step in each.items()}
    return table.schema.rule_options | required | found | dict(policy.among or {})
