"""Advice where the solution is a plan: the steps still to take, merged from the nearest plans."""

import math
from typing import Any

import numpy as np

from cbr.core.arrays import Rows
from cbr.errors import show
from cbr.query.query import Query
from cbr.retrieval.explain.reasons import Code, Reason
from cbr.retrieval.matching import matches
from cbr.retrieval.scoring.scorer import Scorer
from cbr.reuse import selection, voting
from cbr.reuse.advice import Option, Verdict
from cbr.reuse.attributions import Attribution
from cbr.reuse.beliefs import CERTAIN, Belief, Draw, pick
from cbr.reuse.plans import merging, precedents
from cbr.reuse.plans.merging import Backing, Precedent
from cbr.reuse.plans.prerequisites import Constraints, Placed
from cbr.reuse.plans.steps import StepReasons, the_nearest
from cbr.reuse.policy import Policy
from cbr.reuse.solutions import SolutionSummary


def _pick(
    query: Query, policy: Policy, sides: dict[str | None, Backing], may_stop: bool
) -> tuple[str | None, Code | None, Draw]:
    """The next step, the reason if that is any but being the strongest, and how it was drawn."""
    best = next(step for step in sides if may_stop or step is not None)
    if not policy.explore and not policy.sample:
        return best, None, CERTAIN
    beliefs = {x: Belief(y.wins, y.outcomes - y.wins) for x, y in sides.items()}
    rng = policy.rng(query, {str(step): belief for step, belief in beliefs.items()})
    unexplored = {x: y.strength for x, y in sides.items()} if policy.sample else {best: 1.0}
    step, explored, draw = pick(beliefs, unexplored, policy.explore, rng, sample=policy.sample)
    if policy.sample and not explored:
        return step, Code.SAMPLED, draw
    return step, Code.EXPLORATION if step != best else None, draw


def _reason(plan: list[Any], support: float, count: int, why: Code | None) -> str:
    start = {Code.EXPLORATION: "Exploration: ", Code.SAMPLED: "Sampled: "}.get(why) if why else ""
    among = f"a support of {support:.0%} from {the_nearest(count)}"
    if not plan:
        return f"{start}Nothing is left to do: plans with no allowed step left have {among}."
    steps = "1 step" if len(plan) == 1 else f"{len(plan):,} steps"
    return f"{start}{steps} to take. {show(plan[0])} comes first, with {among}."


def _plan(
    left: list[Precedent], leading: Rows, constraints: Constraints, *, drawn: bool
) -> list[Placed]:
    """The merged plan that starts as the `leading` ones do. If they were `drawn`, of them alone."""
    if not left[leading[0]].steps:
        return []
    firsts = merging.next_step_votes((left[at].steps[0], left[at].backing) for at in leading)
    plans = [left[at] for at in leading] if drawn else left
    return list(constraints.completed(list(merging.merged(plans, next(iter(firsts))))))


def advise(scorer: Scorer, policy: Policy, now: float, summary: SolutionSummary) -> Verdict:
    """There is an option for each next step. Only the advised one is merged from several plans."""
    table, query = scorer.table, scorer.query
    constraints = precedents.constraints_of(table, policy)
    top = precedents.nearest_cases(scorer, constraints)
    if not len(top.rows):
        if not summary.count:
            return Verdict(None, 0.0, [], "No case here has a plan to reuse. Add cases.")
        return selection.no_precedent(query, [], tried=True)
    top, whole = precedents.weighed(scorer, top, policy.done, now)
    left = [Precedent(constraints.remaining(steps), backing) for steps, backing in whole]
    heads = [constraints.head(x.steps[0]) if x.steps else None for x in left]
    sides = merging.next_step_votes(zip(heads, (x.backing for x in left), strict=True))
    head, why, draw = _pick(
        query, policy, sides, may_stop=not merging.common_steps(left, merging.holders(left))
    )
    backers = {step: np.flatnonzero([x == step for x in heads]) for step in (head, *sides)}
    if head is None and any(constraints.must_wait(whole[at].steps) for at in backers[head]):
        return selection.nothing_legal()
    placed = _plan(
        left, backers[head], constraints, drawn=head != next(iter(sides)) and why is not None
    )
    names = precedents.spellings(table, top, policy, constraints)
    total = math.fsum(x.strength for x in sides.values())
    weights = np.array([x.backing.weight for x in whole])
    counts = table.counts[top.rows]
    voters = voting.voters(weights / counts, counts)

    def option(step: str | None, own: Rows) -> Option:
        plan = placed if step == head else constraints.completed(left[own[0]].steps)
        support = sides[step].strength / total
        earned = query.schema.rewards.in_units(sides[step].mean) if summary.rated else None
        evidence = matches(scorer, top.part(own[: voting.most_evidence(query)]))
        # Witten and Bell (1991): the more next steps were seen, the likelier one that was not.
        chance = support * voters / (voters + len(sides))
        return Option([names[x.step] for x in plan], support, earned, len(own), evidence, chance)

    options = [option(*each) for each in backers.items()]
    support, own = options[0].support, backers[head]
    reasons = StepReasons(whole, list(table.shown_ids(top.rows)), names, constraints)
    return Verdict(
        list(options[0].solution),
        options[0].probability,
        options,
        _reason(options[0].solution, support, len(whole), why),
        [Reason(why, 0.0)] if why else [],
        attribution=Attribution.of(
            table, top.rows[own], support * weights[own] / (weights[own].sum() or 1)
        ),
        steps=list(reasons.steps(placed)),
        draw=draw,
    )
