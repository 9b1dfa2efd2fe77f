"""The similarity-weighted vote."""

import math

from cbr.arrays import Floats, Mask, Rows
from cbr.retrieval import order
from cbr.retrieval.result import matches
from cbr.retrieval.scorer import Scorer, Top
from cbr.reuse import solutions
from cbr.reuse.advice import Option
from cbr.schema.model import Schema

EVIDENCE = 100
SMOOTHING = 0.5


def part(top: Top, chosen: Mask | Rows) -> Top:
    local = None if top.local is None else top.local[:, chosen]
    return Top(top.rows[chosen], top.scores[chosen], local)


def nearest(scorer: Scorer, k: int, within: Mask | None) -> Top:
    """The best k and their ties. A case that scores nothing is no precedent."""
    top = scorer.top(k, within, ties=True)
    return top if top.scores.min(initial=1) > 0 else part(top, top.scores > 0)


def votes(schema: Schema, scores: Floats) -> Floats:
    """Each case's say, relative to the best one's."""
    weights: Floats = (scores / scores.max(initial=0)) ** schema.reuse.get("sharpness", 1)
    return weights


def confidence(support: Floats, weights: Floats, choices: int, smoothing: float) -> Floats:
    """The winner's share, drawn towards an even split by as much as the voters are few.

    >>> import numpy as np
    >>> confidence(np.array(1.0), np.ones(3), choices=2, smoothing=1).item()
    0.875
    """
    voters = weights.sum(-1) ** 2 / (weights**2).sum(-1)  # Kish's effective sample size.
    chance: Floats = (support * voters + smoothing / max(choices, 2)) / (voters + smoothing)
    return chance


def option(scorer: Scorer, top: Top, support: float, reward: float | None = None) -> Option:
    """The option that some cases share, in the spelling of the best of them."""
    table, most = scorer.table, max(scorer.query.ranking.k, EVIDENCE)
    best = part(top, order.first(table, top.rows, top.scores, most))
    solution = table.case(best.rows[0])[table.schema.solution or ""]
    return Option(solution, support, reward, len(top.rows), matches(scorer, best))


def tally(scorer: Scorer, top: Top) -> dict[str, tuple[float, Mask]]:
    """By label, a solution's share of the votes and its voters. The winner comes first."""
    codes, labels = scorer.table.role("solution")[top.rows], solutions.labels(scorer.table)
    weights = votes(scorer.table.schema, top.scores)
    total, entries = weights.sum(), []
    for code in set(codes.tolist()):
        own = codes == code
        share, best = float(weights[own].sum() / total), float(top.scores[own].max())
        entries.append((-round(share, 12), -round(best, 12), labels[int(code)], share, own))
    return {label: (share, own) for _, _, label, share, own in sorted(entries)}


def normal_below(z: float) -> float:
    return (1 + math.erf(z / math.sqrt(2))) / 2
