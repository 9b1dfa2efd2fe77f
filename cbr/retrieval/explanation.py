"""Why a case scored as it did. Nothing here runs until someone reads it."""

import collections
import enum
import math
from collections.abc import Iterator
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

    def to_dict(self) -> dict[str, Any]:
        return {
            "source": self.source,
            "name": self.name,
            "similarity": self.similarity,
            "weight": self.weight,
            "value": self.value,
        }


@attrs.frozen
class Reason:
    code: Code
    weight: float
    context: dict[str, Any] = attrs.field(factory=dict)

    def to_dict(self) -> dict[str, Any]:
        return {"code": self.code.value, "weight": self.weight, "context": dict(self.context)}


Tagged = tuple[Contribution, Code | None]


def _feature_code(kind: str, similarity: float) -> Code | None:
    if similarity >= 1:
        return Code.EXACT_MATCH
    if similarity >= 0.5 - 1e-12:
        return Code.RELATED_CATEGORY if kind in ("categorical", "tags") else Code.CLOSE_VALUE
    return None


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
        absent = np.isnan(self._local[:, at])
        return float(self.query.shape.shares[~absent].sum()) if absent.any() else 1.0

    def _features(self, at: int) -> Iterator[Tagged]:
        shape = self.query.shape
        columns = zip(
            shape.features, shape.weights[:, 0].tolist(), self._local[:, at].tolist(), strict=True
        )
        counted = [each for each in columns if each[2] == each[2] or each[0].missing != "ignore"]
        total = math.fsum([weight for _, weight, _ in counted])
        for feature, weight, local in counted:
            similarity = local if local == local else float(feature.missing)
            share = self._weights[1] * weight / total
            row = Contribution("feature", feature.name, similarity, share, similarity * share)
            yield row, _feature_code(feature.type, local)

    def tagged(self, at: int, key: Key) -> list[Tagged]:
        relevance, _, text_weight = self._weights
        rows = list(self._features(at)) if relevance else []
        for leg, similarity, share in self.text.parts(key) if self.text and relevance else ():
            weight = share * text_weight
            row = Contribution("leg", leg, similarity, weight, similarity * weight)
            rows.append((row, Code.SEMANTIC_MATCH if leg == DENSE else Code.KEYWORD_MATCH))
        for name, weight, signal in self._signals:
            level = float(signal[at])
            row = Contribution("signal", name, level, weight, level * weight)
            rows.append((row, None if name == "outcome" and level <= 0.5 else _SIGNAL_CODES[name]))
        return rows

    def reasons(self, rows: list[Tagged]) -> list[Reason]:
        schema = self.query.schema
        roles = {"temporal": schema.time, "salience": schema.salience, "outcome": schema.outcome}
        gains = sorted(
            (each for each in rows if each[0].value > 0), key=lambda each: -each[0].value
        )
        total = math.fsum([row.value for row, _ in gains])
        grouped = collections.defaultdict(list)
        for row, code in gains:
            if code:
                grouped[code].append(row)
        reasons = []
        for code, members in grouped.items():
            fields: list[str | None] = []
            for row in members:
                if row.source == "feature":
                    fields.append(row.name)
                else:
                    fields += [roles[row.name]] if row.name in roles else schema.search.names
            context = {"fields": [name for name in dict.fromkeys(fields) if name]}
            reasons.append(Reason(code, math.fsum([row.value for row in members]) / total, context))
        reasons.sort(key=lambda reason: (-round(reason.weight, 12), reason.code))
        return [each for each in reasons if each.weight >= _LEAST_REASON - 1e-12][:_MOST_REASONS]
