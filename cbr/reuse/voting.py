"""The similarity-weighted vote."""

import collections
import itertools
import math
import operator
from typing import TypeVar

import numpy as np

from cbr.core.arrays import Floats, Mask, picker
from cbr.query.query import Query
from cbr.retrieval.matching import matches
from cbr.retrieval.scoring import top_k
from cbr.retrieval.scoring.scorer import Scorer
from cbr.retrieval.scoring.top_k import TIE_SCALE, TopK
from cbr.reuse.advice import Option
from cbr.reuse.attributions import Attribution
from cbr.schema.schema import Schema

EVIDENCE, AUTO_EVIDENCE = 100, 10
_Number = TypeVar("_Number", float, Floats)


def total(terms: Floats) -> float:
    """A sum that is the same in any order, as the rows of two copies of a base may have."""
    return math.fsum(terms.tolist())


def nearest(scorer: Scorer, k: int, within: Mask | None) -> TopK:
    """The best k and their ties. A case that scores nothing is no precedent."""
    top = scorer.top(k, within, ties=True)
    if not len(top.rows):
        return top
    lowest = top.scores.item(-1) if top.ordered else top.scores.min()
    return top if lowest > 1e-12 else top.part(top.scores > 0)


def vote_weights(schema: Schema, scores: Floats) -> Floats:
    """The weight of each of a case's experiences, relative to the best case's."""
    weights: Floats = (scores / scores.max(initial=0)) ** schema.reuse_settings.sharpness
    return weights


def voters(weights: Floats, counts: Floats) -> float:
    """Kish's effective sample size, with a voter for each experience."""
    return total(counts * weights) ** 2 / total(counts * weights**2)


def confidence(support: _Number, voters: _Number, choices: int, smoothing: float) -> _Number:
    """The winner's share, drawn towards an even split by as much as the voters are few.

    >>> confidence(1.0, voters=3, choices=2, smoothing=1)
    0.875
    """
    return (support * voters + smoothing / max(choices, 2)) / (voters + smoothing)


def most_evidence(query: Query) -> int:
    """How many matches an option lists."""
    ranking = query.ranking
    is_auto = query.schema.reuse_settings.method == "auto" and not ranking.is_k_given
    return max(ranking.k, AUTO_EVIDENCE if is_auto else EVIDENCE)


def option(scorer: Scorer, top: TopK, support: float, reward: float | None = None) -> Option:
    """The option that some cases share, in the spelling of the best of them."""
    table, best = scorer.table, top
    most = most_evidence(scorer.query)
    if not top.ordered or len(top.rows) > most:
        best = top.part(top_k.ordered(table, top.rows, top.scores, most))
    solution = table.solution(best.rows.item(0))
    return Option(solution, support, reward, len(top.rows), matches(scorer, best))


class Vote:
    """The vote of some cases. They are mostly so few that lists are quicker than arrays."""

    def __init__(self, scorer: Scorer, top: TopK) -> None:
        self._scorer, self._top = scorer, top
        table, scores = scorer.table, top.scores.tolist()
        self.best_score = best = float(max(scores, default=0))
        weights = [score / best for score in scores]
        sharpness = table.schema.reuse_settings.sharpness
        if sharpness != 1:
            weights = [weight**sharpness for weight in weights]
        self._weights = weights
        """For each case, the weight of one of its experiences."""
        self._votes = weights
        """For each case, the weight of all of them."""
        if table.histories:
            self._votes = list(map(operator.mul, weights, table.counts.take(top.rows).tolist()))
        self.total = math.fsum(self._votes)

        places: dict[float, list[int]] = collections.defaultdict(list)
        for at, code in enumerate(table.role("solution").take(top.rows).tolist()):
            places[code].append(at)
        labels, ranked = table.labels().values, []
        for code, voters in places.items():
            pick = picker(voters)
            share = math.fsum(pick(self._votes)) / self.total
            # A tie goes to the solution with the nearest case, and then to the first label.
            rank = -round(share * TIE_SCALE), -round(max(pick(scores)) * TIE_SCALE)
            ranked.append((rank, labels[int(code)], share, voters))
        ranked.sort()
        self.shares = {label: (share, voters) for _, label, share, voters in ranked}
        """By label, a solution's share and the places of its voters. The winner comes first."""

    @property
    def voters(self) -> float:
        """As the function `voters`."""
        return self.total**2 / math.fsum(map(operator.mul, self._votes, self._weights))

    def options(self, count: int | None = None) -> dict[str, Option]:
        """By label, the first so many."""
        scorer, top = self._scorer, self._top
        shares = itertools.islice(self.shares.items(), count)
        if not top.ordered or len(top.rows) > most_evidence(scorer.query):
            return {
                label: option(scorer, top.part(np.array(voters)), share)
                for label, (share, voters) in shares
            }
        # The matches are made once, and shared out.
        found, options = matches(scorer, top), {}
        for label, (share, voters) in shares:
            solution = scorer.table.solution(top.rows.item(voters[0]))
            options[label] = Option(solution, share, None, len(voters), [found[x] for x in voters])
        return options

    def attribution(self, label: str) -> Attribution | None:
        if label not in self.shares:
            return None
        _, voters = self.shares[label]
        values = [self._votes[at] / self.total for at in voters]
        return Attribution.of(self._scorer.table, self._top.rows.take(voters), values)
