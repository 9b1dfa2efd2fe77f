"""The similarity-weighted vote."""

import math
from typing import TypeVar

from cbr.arrays import Floats, Mask
from cbr.retrieval import order
from cbr.retrieval.result import matches
from cbr.retrieval.scorer import Scorer, Top
from cbr.reuse import solutions
from cbr.reuse.advice import Option
from cbr.schema.model import Schema

EVIDENCE = 100
SMOOTHING = 0.5
_Amount = TypeVar("_Amount", float, Floats)


def total(terms: Floats) -> float:
    """A sum that is the same in any order, as the rows of two copies of a base may have."""
    return math.fsum(terms.tolist())


def nearest(scorer: Scorer, k: int, within: Mask | None) -> Top:
    """The best k and their ties. A case that scores nothing is no precedent."""
    top = scorer.top(k, within, ties=True)
    return top if top.scores.min(initial=1) > 0 else top.part(top.scores > 0)


def votes(schema: Schema, scores: Floats) -> Floats:
    """The say of each of a case's experiences, relative to the best case's."""
    weights: Floats = (scores / scores.max(initial=0)) ** schema.reuse.get("sharpness", 1)
    return weights


def voters(weights: Floats, counts: Floats) -> float:
    """Kish's effective sample size, with a voter for each experience."""
    return total(counts * weights) ** 2 / total(counts * weights**2)


def confidence(support: _Amount, voters: _Amount, choices: int, smoothing: float) -> _Amount:
    """The winner's share, drawn towards an even split by as much as the voters are few.

    >>> confidence(1.0, voters=3, choices=2, smoothing=1)
    0.875
    """
    return (support * voters + smoothing / max(choices, 2)) / (voters + smoothing)


def option(scorer: Scorer, top: Top, support: float, reward: float | None = None) -> Option:
    """The option that some cases share, in the spelling of the best of them."""
    table, most = scorer.table, max(scorer.query.ranking.k, EVIDENCE)
    best = top.part(order.first(table, top.rows, top.scores, most))
    solution = table.solution(best.rows[0])
    return Option(solution, support, reward, len(top.rows), matches(scorer, best))


def tally(scorer: Scorer, top: Top) -> dict[str, tuple[float, Mask]]:
    """By label, a solution's share of the votes and its voters. The winner comes first."""
    codes, labels = scorer.table.role("solution")[top.rows], solutions.labels(scorer.table)
    weights = votes(scorer.table.schema, top.scores) * scorer.table.counts[top.rows]
    whole, entries = total(weights), []
    for code in set(codes.tolist()):
        own = codes == code
        share, best = total(weights[own]) / whole, float(top.scores[own].max())
        entries.append((-round(share, 12), -round(best, 12), labels[int(code)], share, own))
    return {label: (share, own) for _, _, label, share, own in sorted(entries)}


def normal_below(z: float) -> float:
    return (1 + math.erf(z / math.sqrt(2))) / 2
