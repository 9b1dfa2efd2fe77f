"""Advice where the solution is a plan: the steps still to take, merged from the nearest plans."""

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
from cbr.retrieval.explanation import Code, Reason
from cbr.retrieval.query import Query
from cbr.retrieval.result import matches
from cbr.retrieval.scorer import Scorer, Top
from cbr.reuse import deciding, merging, rewards, solutions, voting
from cbr.reuse.accounts import Account
from cbr.reuse.advice import Option, Verdict
from cbr.reuse.choice import Choice
from cbr.reuse.merging import Backing, Precedent
from cbr.reuse.prerequisites import Rules
from cbr.reuse.rewards import Belief
from cbr.reuse.steps import Ledger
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
    """Cases that tie share their say by how like `done` their plans begin. Its sum stays."""
    from rapidfuzz import distance, process

    starts = [plan[: len(done)] for plan in plans]
    edits = process.cdist([tuple(done)], starts, scorer=distance.OSA.distance)[0].astype(np.float64)
    levels = np.unique(order.rounded(top.scores), return_inverse=True)[1]
    least = np.full(levels.max() + 1, np.inf)
    np.minimum.at(least, levels, edits)
    factors = _PER_EDIT ** np.minimum(edits - least[levels], 50)
    sums = np.bincount(levels, counts) / np.bincount(levels, counts * factors)
    return np.asarray(factors * sums[levels])


def _precedents(scorer: Scorer, choice: Choice, now: float) -> tuple[Top, list[Precedent]]:
    """The cases that have a say, the greatest first, and their whole plans."""
    table, ranking = scorer.table, scorer.query.ranking
    top = voting.nearest(scorer, ranking.k, solutions.among(table, None))
    if not len(top.rows):
        return top, []
    top = voting.part(top, order.first(table, top.rows, top.scores, len(top.rows)))
    plans, counts = of_rows(table, top.rows), table.counts[top.rows]
    weights = voting.votes(table.schema, top.scores)
    if choice.done:
        weights = weights * _openings(plans, list(choice.done), top, counts)
    kept = np.argsort(-order.rounded(weights / weights.max()), kind="stable")[
        : max(ranking.k, MOST_PLANS)
    ]
    wins, outcomes = rewards.faded(table, top.rows, now, ranking.half_life)
    # A vote may be sharpened, but no case is more evidence than its own outcomes are.
    backings = np.array([counts, wins, outcomes]) * (weights / weights.max())
    return voting.part(top, kept), [
        Precedent(plans[at], Backing(*backings[:, at].tolist())) for at in kept
    ]


def _spellings(
    table: Table, top: Top, plans: Sequence[Precedent], choice: Choice
) -> dict[str, Any]:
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


def _pick(
    query: Query, choice: Choice, sides: dict[str | None, Backing]
) -> tuple[str | None, Code | None]:
    """The next step, and if it is taken for any reason but being the strongest, that reason."""
    best = next(iter(sides))
    if not choice.explore and not choice.sample:
        return best, None
    beliefs = {x: Belief(y.wins, y.outcomes - y.wins) for x, y in sides.items()}
    dice = choice.dice(query, {str(step): belief for step, belief in beliefs.items()})
    if dice.random() < choice.explore:
        drawn = max(beliefs, key=lambda step: dice.betavariate(*beliefs[step].shape))
        return drawn, Code.EXPLORATION if drawn != best else None
    if choice.sample:
        return dice.choices(list(sides), [x.strength for x in sides.values()])[0], Code.SAMPLED
    return best, None


def _reason(plan: list[Any], support: float, count: int, why: Code | None) -> str:
    start = {Code.EXPLORATION: "Exploration: ", Code.SAMPLED: "Sampled: "}.get(why) if why else ""
    among = f"{support:.0%} of the say among the {count:,} nearest plans"
    if not plan:
        return f"{start}Nothing is left to do: plans with no allowed step left have {among}."
    steps = f"{len(plan):,} step{'s' * (len(plan) > 1)}"
    return f"{start}{steps} to take. {show(plan[0])} comes first, with {among}."


def advise(
    scorer: Scorer, choice: Choice, now: float, summary: solutions.SolutionSummary
) -> Verdict:
    table, schema = scorer.table, scorer.table.schema
    top, whole = _precedents(scorer, choice, now)
    if not whole:
        return deciding.no_precedent(scorer.query, [], summary.count > 0)
    rules = Rules(reading.requirements(schema.reuse), choice.done, choice.among)
    left = [Precedent(rules.remaining(steps), backing) for steps, backing in whole]
    # A plan's next step is a prerequisite, where its own first step lacks one.
    heads = [next(rules.completed(x.steps[:1])).step if x.steps else None for x in left]
    sides = merging.standings(zip(heads, (x.backing for x in left), strict=True))
    head, why = _pick(scorer.query, choice, sides)
    leading = [x for x, own in zip(left, heads, strict=True) if own == head]
    first = (
        next(iter(merging.standings((x.steps[0], x.backing) for x in leading)))
        if head is not None
        else None
    )
    placed = list(rules.completed(list(merging.merged(left, first)) if head is not None else []))
    spellings, total = (
        _spellings(table, top, whole, choice),
        sum(x.strength for x in sides.values()),
    )
    counts = table.counts[top.rows]
    says = np.array([each.backing.say for each in whole])
    voters, smoothing = (
        voting.voters(says / counts, counts),
        schema.reuse.get("smoothing", voting.SMOOTHING),
    )
    options, own = [], {}
    for step, backing in ({head: sides[head]} | sides).items():
        own[step] = at = np.flatnonzero([each == step for each in heads])
        plan = placed if step == head else rules.completed(left[at[0]].steps)
        evidence = matches(
            scorer, voting.part(top, at[: max(scorer.query.ranking.k, voting.EVIDENCE)])
        )
        earned = schema.rewards.spelled(backing.mean) if summary.rated else None
        support = backing.strength / total
        options.append(
            Option([spellings[x.step] for x in plan], support, earned, len(at), evidence, support)
        )
    support, at = options[0].support, own[head]
    return Verdict(
        list(options[0].solution),
        voting.confidence(support, voters, len(sides) + 1, smoothing),
        options,
        _reason(options[0].solution, support, len(whole), why),
        [Reason(why, 0.0)] if why else [],
        account=Account.of(table, top.rows[at], support * says[at] / (says[at].sum() or 1)),
        steps=list(Ledger(whole, [table.ids[x] for x in top.rows], spellings, rules).steps(placed)),
    )
