"""The similarity-weighted vote."""

import collections
import itertools
import math
import operator
from typing import TypeVar

import numpy as np

from cbr.core.arrays import Floats, Mask, picker
from cbr.retrieval.result import matches
from cbr.retrieval.scoring import top_k
from cbr.retrieval.scoring.scorer import Scorer, TopK
from cbr.reuse.advice import Option
from cbr.reuse.attributions import Attribution
from cbr.schema.schema import Schema

EVIDENCE = 100
_Number = TypeVar("_Number", float, Floats)


def total(terms: Floats) -> float:
    """A sum that is the same in any order, as the rows of two copies of a base may have."""
    return math.fsum(terms.tolist())


def nearest(scorer: Scorer, k: int, within: Mask | None) -> TopK:
    """The best k and their ties. A case that scores nothing is no precedent."""
    top = scorer.top(k, within, ties=True)
    if not len(top.rows) or (top.scores.item(-1) if top.ordered else top.scores.min()) > 1e-12:
        return top
    return top.part(top.scores > 0)


def votes(schema: Schema, scores: Floats) -> Floats:
    """The say of each of a case's experiences, relative to the best case's."""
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


def option(scorer: Scorer, top: TopK, support: float, reward: float | None = None) -> Option:
    """The option that some cases share, in the spelling of the best of them."""
    table, most, best = scorer.table, max(scorer.query.ranking.k, EVIDENCE), top
    if not top.ordered or len(top.rows) > most:
        best = top.part(top_k.ordered(table, top.rows, top.scores, most))
    solution = table.solution(best.rows.item(0))
    return Option(solution, support, reward, len(top.rows), matches(scorer, best))


class Vote:
    """The vote of some cases. They are mostly so few that lists are quicker than arrays."""

    def __init__(self, scorer: Scorer, top: TopK) -> None:
        self._scorer, self._top, table = scorer, top, scorer.table
        scores, sharpness = top.scores.tolist(), table.schema.reuse_settings.sharpness
        self.best = best = float(max(scores, default=0))
        says = [score / best for score in scores]
        self._weights = says = says if sharpness == 1 else [say**sharpness for say in says]
        if table.histories:
            says = list(map(operator.mul, says, table.counts.take(top.rows).tolist()))
        self.says, self.total = says, math.fsum(says)
        places: dict[float, list[int]] = collections.defaultdict(list)
        for at, code in enumerate(table.role("solution").take(top.rows).tolist()):
            places[code].append(at)
        entries, labels = [], table.labels().values
        for code, own in places.items():
            pick = picker(own)
            share, best = math.fsum(pick(says)) / self.total, max(pick(scores))
            entries.append(
                (-round(share * 1e12), -round(best * 1e12), labels[int(code)], share, own)
            )
        entries.sort()
        self.shares = {label: (share, own) for _, _, label, share, own in entries}
        """By label, a solution's share and the places of its voters. The winner comes first."""

    @property
    def voters(self) -> float:
        """As the function `voters`."""
        return self.total**2 / math.fsum(map(operator.mul, self.says, self._weights))

    def options(self, count: int | None = None) -> dict[str, Option]:
        """By label, the first so many."""
        scorer, top, shares = self._scorer, self._top, itertools.islice(self.shares.items(), count)
        if not top.ordered or len(top.rows) > EVIDENCE:
            return {x: option(scorer, top.part(np.array(own)), share) for x, (share, own) in shares}
        found, rows, spelled = matches(scorer, top), top.rows.tolist(), scorer.table.solution
        return {
            label: Option(spelled(rows[own[0]]), share, None, len(own), [found[at] for at in own])
            for label, (share, own) in shares
        }

    def attribution(self, label: str) -> Attribution | None:
        if label not in self.shares:
            return None
        own = self.shares[label][1]
        total, says = self.total, picker(own)(self.says)
        values = [say / total for say in says]
        return Attribution.of(self._scorer.table, self._top.rows.take(own), values)


def normal_below(z: float) -> float:
    return (1 + math.erf(z / math.sqrt(2))) / 2
