"""Why a case scored as it did. Nothing here runs until someone reads it."""

import enum
import math
import operator
from collections.abc import Sequence
from typing import Any, Literal

import attrs
import numpy as np

from cbr.protocols import DENSE, Key
from cbr.retrieval.scorer import Scorer, Top

_LEAST_REASON, _MOST_REASONS = 0.10, 3


class Code(enum.StrEnum):
    EXACT_MATCH = "exact_match"
    CLOSE_VALUE = "close_value"
    RELATED_CATEGORY = "related_category"
    SEMANTIC_MATCH = "semantic_match"
    KEYWORD_MATCH = "keyword_match"
    RECENT = "recent"
    SALIENT = "salient"
    PROVEN_OUTCOME = "proven_outcome"
    DIVERSITY = "diversity"
    EXPLORATION = "exploration"


_SIGNAL_CODES = {
    "temporal": Code.RECENT,
    "salience": Code.SALIENT,
    "outcome": Code.PROVEN_OUTCOME,
    "text_match": Code.KEYWORD_MATCH,
    "vector_match": Code.SEMANTIC_MATCH,
}


@attrs.frozen
class Contribution:
    """One row of a breakdown: `value` is `similarity * weight`."""

    source: Literal["feature", "leg", "signal"]
    name: str
    similarity: float
    weight: float
    value: float


@attrs.frozen
class Reason:
    code: Code
    weight: float
    context: dict[str, Any] = attrs.field(factory=dict)

    def to_dict(self) -> dict[str, Any]:
        return {"code": self.code.value, "weight": self.weight, "context": dict(self.context)}


Tagged = tuple[Any, str, float, float, float, Code | None]
"""The fields of a contribution, and the reason that it supports. A tuple is quickest to make."""
_NEAR = {"categorical": Code.RELATED_CATEGORY, "tags": Code.RELATED_CATEGORY}
_VALUE = operator.itemgetter(4)
_EXACT, _CLOSE = Code.EXACT_MATCH, Code.CLOSE_VALUE


class Explanation:
    """What was known of some scored cases, copied so that later writes cannot change it."""

    __slots__ = ("_local", "_signals", "_weights", "query", "text")

    def __init__(self, scorer: Scorer, top: Top) -> None:
        self.query, self.text = scorer.query, scorer.text
        if (local := top.local) is None:
            with np.errstate(all="ignore"):
                local = scorer.local.similarities(top.rows)
        self._local = local
        self._weights = scorer.relevance, scorer.feature_weight, scorer.text_weight
        self._signals = [(name, weight, all[top.rows]) for name, weight, all in scorer.signals]

    def coverage(self, at: int) -> float:
        local = self._local[:, at]
        if not math.isnan(sum(local.tolist())):
            return 1.0
        return float(self.query.shape.shares[~np.isnan(local)].sum())

    def _features(self, at: int) -> list[Tagged]:
        shape = self.query.shape
        rows: list[Tagged] = []
        weights, similarities = shape.weights[:, 0].tolist(), self._local[:, at].tolist()
        counted = list(zip(shape.features, weights, similarities, strict=True))
        if math.isnan(sum(similarities)):
            counted = [
                each for each in counted if each[2] == each[2] or each[0].missing != "ignore"
            ]
            weights = [weight for _, weight, _ in counted]
        total, outer = math.fsum(weights), self._weights[1]
        for feature, weight, local in counted:
            share, code = outer * weight / total, None
            if local >= 0.5 - 1e-12:
                code = _EXACT if local >= 1 else _NEAR.get(feature.type, _CLOSE)
            elif local != local:
                local = float(feature.missing)
            rows.append(("feature", feature.name, local, share, local * share, code))
        return rows

    def tagged(self, at: int, key: Key) -> list[Tagged]:
        relevance, _, text_weight = self._weights
        rows = self._features(at) if relevance else []
        for leg, similarity, share in self.text.parts(key) if self.text and relevance else ():
            weight = share * text_weight
            code = Code.SEMANTIC_MATCH if leg == DENSE else Code.KEYWORD_MATCH
            rows.append(("leg", leg, similarity, weight, similarity * weight, code))
        for name, weight, signal in self._signals:
            level = float(signal[at])
            earned = _SIGNAL_CODES[name] if name != "outcome" or level > 0.5 else None
            rows.append(("signal", name, level, weight, level * weight, earned))
        return rows

    def _fields(self, name: str) -> Sequence[str]:
        """The fields that a leg or a signal reads."""
        schema = self.query.schema
        roles = {"temporal": schema.time, "salience": schema.salience, "outcome": schema.outcome}
        return [x for x in [roles[name]] if x] if name in roles else schema.search.names

    def reasons(self, rows: list[Tagged]) -> list[Reason]:
        total = 0.0
        sums: dict[Code, float] = {}
        fields: dict[Code, dict[str, None]] = {}
        for source, name, _, _, value, code in sorted(rows, key=_VALUE, reverse=True):
            if value <= 0:
                break
            total += value
            if code is None:
                continue
            if code not in sums:
                sums[code], fields[code] = 0.0, {}
            sums[code] += value
            if source == "feature":
                fields[code][name] = None
            else:
                fields[code] |= dict.fromkeys(self._fields(name))
        ranked = sorted([(-round(each / total, 12), code) for code, each in sums.items()])
        return [
            Reason(code, sums[code] / total, {"fields": list(fields[code])})
            for share, code in ranked[:_MOST_REASONS]
            if -share >= _LEAST_REASON
        ]
