"""Advice by planning: the option of the highest value, and the cases behind that value."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from cbr.core.arrays import Floats
from cbr.errors import show
from cbr.query.query import Query
from cbr.retrieval.explain.reasons import Code, Reason
from cbr.retrieval.scoring.scorer import Scorer
from cbr.reuse import selection, solutions, voting
from cbr.reuse.advice import Option, Verdict
from cbr.reuse.attributions import Attribution, Term
from cbr.reuse.beliefs import CERTAIN, Draw
from cbr.reuse.bellman import outlook
from cbr.reuse.bellman.planner import Planner
from cbr.reuse.bellman.space import Space
from cbr.reuse.bellman.states import State
from cbr.reuse.bellman.value_iteration import Consequence, OptionValue
from cbr.reuse.policy import Policy

_CONTENDERS = 64  # The other options get no chance to be the best.
_NOTABLE_DOUBT = 0.05
_LEVELS = (np.arange(16) + 0.5) / 16


def _rounded(value: float) -> float:
    """Values tie if they differ by no more than value iteration may leave."""
    return float(f"{value:.7g}")


def obstacle(query: Query, policy: Policy) -> str | None:
    """What a call has that planning cannot go by."""
    if policy.costs:
        return "costs"
    if not query.asked:
        return "a query without features"
    return "an interval or a list of categories" if query.spans else None


def advise(planner: Planner, scorer: Scorer, policy: Policy) -> Verdict:
    table, query, graph = scorer.table, scorer.query, planner.graph
    planner.plan(table)
    legal = list(policy.among or sorted(graph.by_option))
    nearest = voting.nearest(scorer, query.ranking.k, solutions.among(table, policy.among))
    if not legal or (query.ranking.minimums and not len(nearest.rows) and not policy.explore):
        return selection.no_precedent(query, [], tried=True)

    # Value each option, and pick one.
    state = graph.query(planner.coordinates.of(query.given), legal, _space(planner, query.given))
    values = planner.values.of_options(state)
    consequences = {label: planner.values.consequences(state, x) for label, x in values.items()}
    lowest = planner.values.priors.lowest
    cautious = {x: _rounded(y.cautious) for x, y in values.items()}
    ranked = sorted(legal, key=lambda label: (-cautious.get(label, -math.inf), label))
    chosen, draw = ranked[0], CERTAIN
    if policy.explore:
        hopeful = _most_hopeful(planner, state, ranked, values)
        chosen, draw = policy.rng(query, {}).choice(hopeful), Draw(1 / len(hopeful))
        planner.tries[state.point.array.tobytes(), chosen] += 1

    # Explain it.
    shares, options = voting.Vote(scorer, nearest).shares, {}
    contenders = [label for label in ranked if label in values][:_CONTENDERS]
    chances = dict(zip(contenders, _chances([values[x] for x in contenders]).tolist(), strict=True))
    for label in dict.fromkeys([chosen, *ranked]):
        support = shares[label][0] if label in shares else 0.0
        option = Option(None, support, None, 0)
        if label in values:
            rows = np.array([table.row(each.precedent.key) for each in consequences[label]])
            option = voting.option(scorer, scorer.score(rows), support, values[label].cautious)
        option.solution = policy.among[label] if policy.among else option.solution
        option.probability, options[label] = chances.get(label, 0.0), option
    option = options[chosen]
    if chosen in values and cautious[chosen] == cautious[ranked[0]]:
        reasons, why = [], f"{show(option.solution)} has the best expected reward, "
        why += f"{values[chosen].cautious:.2f}, counting what would follow."
        if values[chosen].doubt > _NOTABLE_DOUBT:
            why += " That is a cautious figure, because few stored steps are like this one."
    else:
        known = "may lead to something better" if chosen in values else "has no cases here"
        reasons = [Reason(Code.EXPLORATION, 0.0)]
        why = f"Exploration: {show(option.solution)} {known}, and is worth a try."
    listed = list(options.values())
    if chosen not in values:
        return Verdict(option.solution, 0.0, listed, why, reasons, draw=draw)
    return Verdict(
        option.solution,
        option.probability,
        listed,
        why,
        reasons,
        attribution=_attribution(scorer, values[chosen], consequences[chosen], lowest),
        draw=draw,
        course=outlook.course(planner, query, table, values[chosen], consequences[chosen]),
    )


def _space(planner: Planner, given: Mapping[str, object]) -> Space:
    """The features that a query lacks make no difference."""
    space, asked = planner.graph.space, planner.coordinates.asked(given)
    if all(asked):
        return space
    pairs = zip(space.axes, asked, strict=True)
    return Space([axis if is_asked else axis._replace(length=0) for axis, is_asked in pairs])


def _most_hopeful(
    planner: Planner, state: State, legal: Sequence[str], values: Mapping[str, OptionValue]
) -> list[str]:
    """In a stored state, an option that was never taken there is wholly unknown.

    A try counts at once, though its result may come only when the episode is over. Or else the
    same advice would lead into the same wall until then. Where there is chance, states recur as a
    matter of course, and the tries count once they outnumber the stored ones.
    """
    origin, highest = state.point.array.tobytes(), planner.values.priors.highest
    stored = planner.graph.by_point.get(origin)

    def hope(label: str) -> tuple[float, float]:
        value, tries = values.get(label), float(planner.tries[origin, label])
        if tries and stored and planner.values.constants.chance:
            tries //= 1 + sum(step.count for step in stored.own if step.label == label)
        hopeful = highest if value is None else value.hopeful
        if stored and not stored.has_taken(label):
            hopeful = max(hopeful, highest)
        return -tries, _rounded(hopeful)

    hopes = {label: hope(label) for label in sorted(legal)}
    most = max(hopes.values())
    return [label for label in hopes if hopes[label] == most]


def _chances(values: Sequence[OptionValue]) -> Floats:
    """Each option's chance to be the best, if its value lies anywhere from cautious to hopeful."""
    if not values:
        return np.zeros(0)
    lows, highs = np.array([value[:2] for value in values]).T
    widths = np.maximum(highs - lows, 1e-6 * (1e-3 + np.abs(lows)))
    draws = lows[:, None] + widths[:, None] * _LEVELS
    below = ((draws[:, :, None] - lows) / widths).clip(0, 1)
    wins: Floats = (below.prod(2) / _LEVELS).sum(1)  # Each is below its own draw by its level.
    return wins / math.fsum(wins.tolist())


def _attribution(
    scorer: Scorer, value: OptionValue, consequences: Sequence[Consequence], lowest: float
) -> Attribution:
    table = scorer.table
    rows = np.array([table.row(each.precedent.key) for each in consequences])
    parts = [((1 - value.doubt) * x.share, x.reward, x.followed) for x in consequences]
    terms = [weight * (reward + followed) for weight, reward, followed in parts]
    found = Attribution.of(table, rows, terms).of_steps(table.shown_ids(rows), parts)
    planned = math.fsum(terms) + value.doubt * lowest
    if value.doubt * lowest:
        found = found.plus([Term("prior", "unknown", value.doubt * lowest)])
    if value.cautious == value.floor:
        return found.plus([Term("prior", "returns", value.floor - planned)])
    return found.bounded(planned, value.cautious)
