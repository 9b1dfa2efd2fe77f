"""The rows of a breakdown, and for lists of objects, which object was paired with which."""

import math
from typing import Any, Literal

import attrs

from cbr.core.arrays import Rows
from cbr.retrieval.scoring.scorer import Scorer
from cbr.similarity import abilities
from cbr.similarity.abilities import FeatureShare, Paired
from cbr.similarity.measure import Measure


@attrs.frozen
class Contribution:
    """One row of a match's breakdown.

    Attributes:
        source: "feature", "leg" or "signal".
        name: The name of that feature, text leg or rerank signal.
        similarity: How well the case does on it, from 0 to 1.
        weight: Its share of the score.
        value: What it adds to the score: `similarity * weight`.
        pairing: For `objects`, which went with which; else None. The mean of their similarities
            is that of the row.
    """

    source: Literal["feature", "leg", "signal"]
    name: str
    similarity: float
    weight: float
    value: float
    pairing: "list[Pairing] | None" = attrs.field(default=None, repr=False, hash=False)

    def to_dict(self) -> dict[str, Any]:
        """Give the same as plain values.

        Returns:
            The attributes, with `pairing` only if there is one.
        """
        if self.pairing is not None:
            return attrs.asdict(
                self, filter=lambda field, value: field.name != "pairing" or value is not None
            )
        return {
            "source": self.source,
            "name": self.name,
            "similarity": self.similarity,
            "weight": self.weight,
            "value": self.value,
        }


@attrs.frozen
class Pairing:
    """An object of the query, and the case's that it was paired with.

    Attributes:
        query: Its place in the query's list, from 0; None for one that the case has over.
        case: The place in the case's list; None if the query's object found no partner.
        similarity: How alike the two are; 0 without a partner.
        breakdown: A row for each of the objects' features. The values sum to `similarity`.
    """

    query: int | None
    case: int | None
    similarity: float
    breakdown: list[Contribution]


def _contribution(share: FeatureShare) -> Contribution:
    return Contribution(
        source="feature",
        name=share.name,
        similarity=share.similarity,
        weight=share.weight,
        value=share.similarity * share.weight,
        pairing=_pairings(share.pairing),
    )


def _pairings(pairs: list[Paired] | None) -> list[Pairing] | None:
    if pairs is None:
        return None
    return [
        Pairing(pair.query, pair.case, pair.similarity, list(map(_contribution, pair.shares)))
        for pair in pairs
    ]


class LazyPairings:
    """One feature's values in the query and in some cases, from which to work out their pairing."""

    def __init__(self, scorer: Scorer, at: int, rows: Rows) -> None:
        feature_set = scorer.query.feature_set
        values = scorer.table.columns[feature_set.columns[at]].vocabulary.values
        codes = scorer.table.values[feature_set.columns[at], rows].tolist()
        self._measure = feature_set.features[at].measure
        self._asked = scorer.query.asked[at]
        self._stored = [None if math.isnan(code) else values[int(code)] for code in codes]
        self._ready: list[list[Pairing] | None] | None = None
        bound = abilities.with_functions(self._measure, scorer.functions)
        if bound is not self._measure:
            # The user's function cannot be kept for later, for a result must pickle.
            self._ready = [self._pair(bound, each) for each in self._stored]

    def _pair(self, measure: Measure, stored: Any) -> list[Pairing] | None:
        if stored is None:
            return None
        return _pairings(abilities.pairing(measure, self._asked, stored))

    def of_case(self, at: int) -> list[Pairing] | None:
        return self._ready[at] if self._ready else self._pair(self._measure, self._stored[at])
