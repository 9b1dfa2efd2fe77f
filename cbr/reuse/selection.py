"""From the options' scores to one option: the best, the cheapest, or a try."""

import heapq

from cbr.errors import figure, show
from cbr.query.query import Query
from cbr.retrieval.explain.reasons import Code, Reason
from cbr.retrieval.scoring.scorer import Scorer
from cbr.reuse import solutions
from cbr.reuse.advice import Option, Verdict
from cbr.reuse.beliefs import CERTAIN, UNKNOWN, Belief, Draw, pick
from cbr.reuse.option_scores import OptionScores
from cbr.reuse.policy import Policy
from cbr.reuse.solutions import SolutionSummary

_MOST_WITHOUT_CASES = 100


def no_precedent(query: Query, options: list[Option], *, tried: bool) -> Verdict:
    if not tried:
        why = "No case here has a solution to reuse. Add cases, or list the options in among."
    elif minimums := query.ranking.minimums:
        named = " and ".join(f"the {name} of {figure(x, 6)}" for name, x in minimums.items())
        why = f"No precedent: no case reaches {named}."
    else:
        cases = "case that passes where" if query.where and not query.where[0].is_as_of else "case"
        cases += "" if query.as_of is None else f" up to {query.as_of}"
        why = f"No precedent: no {cases} is like the query in any way."
    return Verdict(None, 0.0, options, why)


def nothing_legal() -> Verdict:
    """The rules that are to blame are named afterwards, as they are for any other verdict."""
    return Verdict(None, 0.0, [], "No advice: the rules leave nothing legal.")


def _listed(
    scorer: Scorer, policy: Policy, scores: OptionScores, by_reward: bool
) -> dict[str, Option]:
    """The options with cases, then those without, each with its probability."""
    table, chances, among = scorer.table, scores.chances, policy.among
    options = {x: y for x, y in scores.options.items() if among is None or x in among}
    unknown = table.rewards.in_units(UNKNOWN.mean) if by_reward else None
    others = dict(among or {})
    if among is None and not by_reward and len(options) < len(chances):
        likeliest = heapq.nsmallest(
            _MOST_WITHOUT_CASES, chances.keys() - options.keys(), lambda x: (-chances[x], x)
        )
        others = {label: solutions.display_value(table, label) for label in likeliest}
    for label, solution in others.items():
        options.setdefault(label, Option(solution, scores.supports.get(label, 0.0), unknown, 0))
        options[label].solution = solution
    for label, option in options.items():
        option.probability = chances.get(label, 0.0) if chances else 1 / len(options)
    return options


def _balanced(
    options: dict[str, Option], summary: SolutionSummary, balance: float
) -> dict[str, Option]:
    """The options by their support, over a power of how common they are among all the cases."""

    def lift(label: str) -> float:
        if not options[label].cases:
            return 0
        rarity = summary.count / summary.seen.get(label, summary.count)
        return round(float(options[label].support * rarity**balance), 12)

    return {label: options[label] for label in sorted(options, key=lift, reverse=True)}


def _greedy(options: dict[str, Option], beliefs: dict[str, Belief], best: str) -> str:
    if options[best].expected_reward is not None and beliefs[best].mean < UNKNOWN.mean - 1e-12:
        # All that was tried is expected to do worse than an option of which nothing is known.
        return next((label for label, option in options.items() if not option.cases), best)
    return best


def _pick(
    query: Query,
    policy: Policy,
    options: dict[str, Option],
    beliefs: dict[str, Belief],
    best: str | None,
) -> tuple[str, Code | None, Draw]:
    """The label to advise, the reason if that is any but being the best, and how it was drawn."""
    by_chance = policy.explore or policy.sample
    if best is None and not by_chance and policy.seed is None:
        return next(iter(options)), Code.EXPLORATION, CERTAIN
    unexplored: dict[str, float] = {}
    if best is not None and policy.sample:
        unexplored = {label: option.support for label, option in options.items()}
    elif best is not None:
        unexplored = {_greedy(options, beliefs, best): 1.0}
    if unexplored and not by_chance:
        chosen, explored, draw = next(iter(unexplored)), False, CERTAIN
    else:
        rng = policy.rng(query, beliefs)
        chosen, explored, draw = pick(
            beliefs, unexplored, policy.explore, rng, sample=policy.sample
        )
    if policy.sample and not explored:
        return chosen, Code.SAMPLED, draw
    return chosen, Code.EXPLORATION if chosen != best else None, draw


def _reason(listed: list[Option], why: Code | None, rewarded: bool, what: str, where: str) -> str:
    pick, name = listed[0], show(listed[0].solution)
    if why is Code.EXPLORATION:
        known = "is uncertain" if pick.cases else "has no cases here"
        return f"Exploration: {name} {known}, and worth a try."
    share = f"{name} has {pick.support:.0%} of the nearest cases' {what}"
    if why is Code.SAMPLED:
        return f"Sampled: {share}."
    if pick.expected_cost is not None:
        reason = f"{name} has the least expected cost, {figure(pick.expected_cost, 3)}"
        if len(listed) == 1:
            return f"{reason}."
        cost = figure(listed[1].expected_cost or 0, 3)
        return f"{reason}, against {cost} for {show(listed[1].solution)}."
    if pick.expected_reward is None:
        is_outvoted = any(option.support > pick.support + 1e-12 for option in listed)
        return f"{share}, which is much for how rare it is." if is_outvoted else f"{share}."
    if not rewarded:
        return f"{share}, and no outcomes in cases like this."
    reason = f"{name} has the best expected reward, {pick.expected_reward:.2f}, "
    untried = [option for option in listed if not option.cases]
    if untried:
        first = show(untried[0].solution)
        return f"{reason}of the options with cases like this. Set explore to try {first} too."
    return f"{reason}{where}."


def select(
    scorer: Scorer,
    policy: Policy,
    scores: OptionScores,
    summary: SolutionSummary,
    *,
    by_reward: bool,
) -> Verdict:
    options = _listed(scorer, policy, scores, by_reward)
    best, schema = next(iter(scores.options), None), scorer.query.schema
    tried = bool(summary.labels & policy.among.keys() if policy.among else summary.labels)
    if not options or (best is None and tried and not policy.explore):
        return no_precedent(scorer.query, list(options.values()), tried=tried)
    if policy.costs and best is not None:
        total = sum(scores.chances.values())
        for label, option in options.items():
            option.expected_cost = policy.costs.expected(scores.chances, label) / total
        options = dict(sorted(options.items(), key=lambda x: round(x[1].expected_cost or 0, 12)))
        best = next(iter(options))
    elif best is not None and not by_reward and (balance := schema.reuse_settings.balance):
        options = _balanced(options, summary, balance)
        best = next(iter(options))
    beliefs = {label: scores.beliefs.get(label, UNKNOWN) for label in options}
    chosen, why, draw = _pick(scorer.query, policy, options, beliefs, best)
    listed = [options.pop(chosen), *options.values()]
    blind = why is Code.EXPLORATION and not listed[0].cases
    listed[0].probability = 0.0 if blind else scores.chances.get(chosen, 0.0)
    where = "over all the cases" if scorer.query.empty else "in cases like this"
    return Verdict(
        listed[0].solution,
        listed[0].probability,
        listed,
        _reason(listed, why, beliefs[chosen] != UNKNOWN, scores.what, where),
        [Reason(why, 0.0)] if why else [],
        attribution=scores.attribution(chosen),
        draw=draw,
    )
