"""From the nearest cases to one solution."""

from collections.abc import Mapping

import attrs
import numpy as np

from cbr.arrays import Mask, Rows
from cbr.errors import InputError, show
from cbr.index.cache import tables
from cbr.index.table import Table
from cbr.retrieval import signals
from cbr.retrieval.explanation import Code, Reason
from cbr.retrieval.pipeline import Engine, Trace
from cbr.retrieval.query import Query
from cbr.retrieval.result import Plan
from cbr.retrieval.scorer import Scorer
from cbr.reuse import estimation, rewards, solutions, voting
from cbr.reuse.advice import Advice, Option, Verdict
from cbr.reuse.choice import Choice
from cbr.reuse.rewards import Belief
from cbr.reuse.solutions import SolutionSummary

_Standing = tuple[dict[str, Option], dict[str, Belief], float]
"""By label, the options from best to worst and what is believed of each; then the confidence."""


def _legal(table: Table, choice: Choice) -> Mask | None:
    if choice.among is None:
        return table.derived(solutions.solved)
    codes = table.column(table.schema.role_readers["solution"])[1].vocabulary.codes
    wanted = [codes[label] for label in choice.among if label in codes]
    if len(wanted) == len(codes):
        return table.derived(solutions.solved)
    return np.isin(table.role("solution"), wanted)


def _by_vote(scorer: Scorer, choice: Choice, summary: SolutionSummary) -> _Standing:
    schema = scorer.table.schema
    top = voting.nearest(scorer, scorer.query.ranking.k, _legal(scorer.table, choice))
    if not len(top.rows):
        return {}, {}, 0.0
    shares, weights = voting.tally(scorer, top), voting.votes(schema, top.scores)
    options = {
        label: voting.option(scorer, voting.part(top, own), share)
        for label, (share, own) in shares.items()
    }
    counts = scorer.table.counts[top.rows]
    total = voting.total(weights * counts)
    beliefs = {label: Belief(x * total, (1 - x) * total) for label, (x, _) in shares.items()}
    support = next(iter(options.values())).support
    smoothing = schema.reuse.get("smoothing", voting.SMOOTHING)
    choices = len(choice.among or summary.labels)
    chance = voting.confidence(support, voting.voters(weights, counts), choices, smoothing)
    return options, beliefs, chance


def _by_reward(scorer: Scorer, choice: Choice, summary: SolutionSummary, now: float) -> _Standing:
    top = voting.nearest(scorer, scorer.query.ranking.k, _legal(scorer.table, choice))
    shares = {label: share for label, (share, _) in voting.tally(scorer, top).items()}
    nearest = top.scores.max(initial=0)
    options, beliefs = {}, {}
    for label in sorted(
        summary.labels if choice.among is None else summary.labels & choice.among.keys()
    ):
        belief, own = rewards.judge(scorer, label, now, nearest)
        if len(own.rows):
            beliefs[label] = belief
            expected = scorer.table.schema.rewards.spelled(belief.mean)
            options[label] = voting.option(scorer, own, shares.get(label, 0.0), expected)
    ranked = sorted(
        options, key=lambda x: (-round(beliefs[x].mean, 12), -round(options[x].support, 12))
    )
    return (
        {label: options[label] for label in ranked},
        beliefs,
        _lead(ranked[0], beliefs) if ranked else 0.0,
    )


def _lead(label: str, beliefs: Mapping[str, Belief]) -> float:
    """The chance that an option is better than its closest rival, or than an untried one."""
    rivals = [belief for other, belief in beliefs.items() if other != label] or [Belief()]
    return min(map(beliefs[label].chance_above, rivals))


def _no_precedent(query: Query, options: list[Option], tried: bool) -> Verdict:
    if not tried:
        why = "No case here has a solution to reuse. Add cases, or list the options in among."
    elif query.ranking.min_score is not None:
        why = f"No precedent: no case reaches the min_score of {query.ranking.min_score:g}."
    else:
        cases = "case that passes where" if query.where else "case"
        why = f"No precedent: no {cases} is like the query in any way."
    return Verdict(None, 0.0, options, why)


def _pick(
    query: Query, choice: Choice, standing: _Standing, best: str | None, tried: bool
) -> tuple[str | None, Code | None]:
    """The label to advise; and if it is advised for any reason but being the best, that reason."""
    options, beliefs, _ = standing
    if not options or (best is None and tried and not choice.explore):
        return None, None
    if best is None and not choice.explore and not choice.sample and choice.seed is None:
        return next(iter(options)), Code.EXPLORATION
    if best is None or choice.explore or choice.sample:
        dice = choice.dice(query, beliefs)
        if best is None or dice.random() < choice.explore:
            # Thompson (1933): each option is picked as often as it is likely to be the best.
            drawn = max(beliefs, key=lambda label: dice.betavariate(*beliefs[label].shape))
            return drawn, Code.EXPLORATION if drawn != best else None
        if choice.sample:
            supports = [option.support for option in options.values()]
            return dice.choices(list(options), supports)[0], Code.SAMPLED
    if options[best].expected_reward is not None and beliefs[best].mean < Belief().mean - 1e-12:
        # All that was tried is expected to do worse than an option of which nothing is known.
        for label in (label for label, option in options.items() if not option.cases):
            return label, Code.EXPLORATION
    return best, None


def _choose(scorer: Scorer, choice: Choice, summary: SolutionSummary, now: float) -> Verdict:
    query, among = scorer.query, choice.among or {}
    options, beliefs, confidence = (
        _by_reward(scorer, choice, summary, now)
        if summary.rated
        else _by_vote(scorer, choice, summary)
    )
    best = next(iter(options), None)
    unknown = query.schema.rewards.spelled(Belief().mean) if summary.rated else None
    for label, solution in among.items():
        options.setdefault(label, Option(solution, 0.0, unknown, 0))
        options[label].solution = solution
    beliefs = {label: beliefs.get(label, Belief()) for label in options}
    tried = bool(summary.labels & among.keys() if among else summary.labels)
    chosen, why = _pick(query, choice, (options, beliefs, confidence), best, tried)
    if chosen is None:
        return _no_precedent(query, list(options.values()), tried)
    pick = options.pop(chosen)
    listed, name = [pick, *options.values()], show(pick.solution)
    if why is Code.SAMPLED:
        reason = f"Sampled: {name} has {pick.support:.0%} of the nearest cases' votes."
        chance = _lead(chosen, beliefs) if summary.rated else min(pick.support, confidence)
        return Verdict(pick.solution, chance, listed, reason, [Reason(why, 0.0)])
    if why is Code.EXPLORATION:
        known = "is uncertain" if pick.cases else "has no cases here"
        reason = f"Exploration: {name} {known}, and worth a try."
        chance = _lead(chosen, beliefs) if pick.cases else 0.0
        return Verdict(pick.solution, chance, listed, reason, [Reason(Code.EXPLORATION, 0.0)])
    if summary.rated and beliefs[chosen] != Belief():
        reason = f"{name} has the best expected reward, {pick.expected_reward:.2f}, "
        untried = [show(option.solution) for option in listed if not option.cases]
        reason += (
            f"of the options with cases like this. Set explore to try {untried[0]} too."
            if untried
            else "in cases like this."
        )
    else:
        reason = f"{name} has {pick.support:.0%} of the nearest cases' votes"
        reason += ", and no outcomes in cases like this." if summary.rated else "."
    return Verdict(pick.solution, confidence, listed, reason)


def recommend(engine: Engine, query: Query, choice: Choice, trace: Trace) -> Advice:
    schema, k = query.schema, query.ranking.k
    if not schema.solution:
        raise InputError(
            'The schema has no solution to recommend. Add solution = "your_field" to it '
            "(--solution on the command line)."
        )
    view = engine.view(query, trace)
    summary = solutions.summarise(tables(view))
    numeric = choice.among is None and not choice.sample and summary.is_numeric(schema)
    if query.ranking.diversity:
        trace.warnings.append(
            "diversity was left out: advice weighs the nearest cases as they are."
        )
    if numeric and choice.explore:
        trace.warnings.append("explore was left out: a number is estimated. List options in among.")
    now = engine.now(query, view, signals.latest_confirmation) if query.ranking.half_life else 0.0

    def keep(page: Scorer) -> Rows:
        count = max(k, estimation.NEIGHBOURHOOD) if numeric else k
        tops = [page.top(count, _legal(page.table, choice), ties=True)]
        if summary.rated and not numeric:
            tops += [rewards.own_cases(page, label) for label in solutions.labels(page.table)]
        return np.unique(np.concatenate([top.rows for top in tops]))

    scorer = engine.scorer(query, view, trace, keep)
    if numeric:
        verdict = estimation.estimate(scorer, summary, now) or _no_precedent(
            query, [], summary.count > 0
        )
    else:
        verdict = _choose(scorer, choice, summary, now)
    trace.lap("score")
    return Advice(
        *attrs.astuple(verdict, recurse=False),
        exact=trace.exact,
        plan=Plan(query, trace.route),
        timings=trace.timings,
        warnings=trace.warnings,
    )
