"""Why a case scored as it did. Nothing here runs until someone reads it."""

import enum
import operator
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import attrs
import numpy as np

from cbr.core import compiled
from cbr.core.arrays import Floats, Rows
from cbr.core.backend import DENSE, Key
from cbr.retrieval.scoring.scorer import Scorer, TopK
from cbr.retrieval.text.scores import TextScores
from cbr.similarity import abilities
from cbr.similarity.abilities import Paired, Share
from cbr.similarity.aggregation import contributions
from cbr.similarity.measure import Measure

_LEAST_REASON, _MOST_REASONS = 0.10, 3


class Code(enum.StrEnum):
    """The kind of a `Reason`. Each member equals its name in lower case.

    They are "exact_match", "close_value" and "related_category" from features; "semantic_match" and
    "keyword_match" from text; "recent", "salient", "proven_outcome" and "trusted" from signals;
    "diversity", "exploration" and "sampled" from those keywords; and "low_confidence" and
    "too_novel" from `min_confidence` and `max_novelty`.
    """

    EXACT_MATCH = "exact_match"
    CLOSE_VALUE = "close_value"
    RELATED_CATEGORY = "related_category"
    SEMANTIC_MATCH = "semantic_match"
    KEYWORD_MATCH = "keyword_match"
    RECENT = "recent"
    SALIENT = "salient"
    PROVEN_OUTCOME = "proven_outcome"
    TRUSTED = "trusted"
    DIVERSITY = "diversity"
    EXPLORATION = "exploration"
    SAMPLED = "sampled"
    LOW_CONFIDENCE = "low_confidence"
    TOO_NOVEL = "too_novel"


_EVEN_AT_A_HALF = ("outcome", "confidence")
_SIGNAL_CODES = {
    "temporal": Code.RECENT,
    "salience": Code.SALIENT,
    "outcome": Code.PROVEN_OUTCOME,
    "confidence": Code.TRUSTED,
    "cross_encoder": Code.SEMANTIC_MATCH,
    "text_match": Code.KEYWORD_MATCH,
    "vector_match": Code.SEMANTIC_MATCH,
}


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
            return attrs.asdict(self, filter=lambda x, y: x.name != "pairing" or y is not None)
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


def _pairing(found: list[Paired] | None) -> list[Pairing] | None:
    def row(share: Share) -> Contribution:
        name, alike, weight, inner = share
        return Contribution("feature", name, alike, weight, alike * weight, _pairing(inner))

    if found is None:
        return None
    return [Pairing(*each[:3], list(map(row, each.shares))) for each in found]


@attrs.frozen
class Reason:
    """One cause of a score or of advice, for a program to put into its own words.

    Attributes:
        code: Its kind.
        weight: Its share of what the breakdown adds to the score.
        context: Under "fields", the fields that it comes from.
    """

    code: Code
    weight: float
    context: dict[str, Any] = attrs.field(factory=dict)

    def to_dict(self) -> dict[str, Any]:
        """Give the same as plain values.

        Returns:
            The `code` as text, the `weight` and the `context`.
        """
        return {"code": self.code.value, "weight": self.weight, "context": dict(self.context)}


Tagged = tuple[Any, str, float, float, float, Code | None]
"""The fields of a contribution, and the reason that it supports. A tuple is quickest to make."""
_VALUE = operator.itemgetter(4)
# Looking up an enum's member is slow.
_EXACT, _CLOSE, _RELATED = Code.EXACT_MATCH, Code.CLOSE_VALUE, Code.RELATED_CATEGORY


class _Parts:
    """One feature's values in the query and in some cases, from which to work out their pairing."""

    def __init__(self, scorer: Scorer, at: int, rows: Rows) -> None:
        feature_set, values = scorer.query.feature_set, scorer.local.vocabulary(at).values
        codes = scorer.table.values[feature_set.columns[at], rows].tolist()
        self._measure, self._asked = feature_set.features[at].measure, scorer.query.asked[at]
        self._stored = [values[int(code)] if code == code else None for code in codes]
        self._found: list[list[Pairing] | None] | None = None
        if (bound := scorer.local.measure(at)) is not self._measure:
            # The user's function cannot be kept for later, for a result must pickle.
            self._found = [self._of(bound, each) for each in self._stored]

    def _of(self, measure: Measure, stored: Any) -> list[Pairing] | None:
        with np.errstate(all="ignore"):
            return (
                None
                if stored is None
                else _pairing(abilities.pairing(measure, self._asked, stored))
            )

    def pairing(self, at: int) -> list[Pairing] | None:
        return self._found[at] if self._found else self._of(self._measure, self._stored[at])


class Explanation:
    """What was known of some scored cases, copied so that later writes cannot change it."""

    text: TextScores | None = None
    _by_case: Floats | None = None
    _cosines: tuple[float, Floats] | None = None
    _has_missing = False
    _signals: Sequence[tuple[str, float, Floats]] = ()
    _parts: Mapping[str, _Parts] = {}

    def __init__(self, scorer: Scorer, top: TopK) -> None:
        self.query = scorer.query
        if (local := top.local) is None:
            with np.errstate(all="ignore"):
                local = scorer.local.similarities(top.rows)
        self._local = local
        self._weights = scorer.relevance, scorer.feature_weight, scorer.text_weight
        if scorer.text:
            self.text = scorer.text.only(map(scorer.table.key, top.rows.tolist()))
            self._cosines = scorer.blend, scorer.text.absolute.at(scorer.table, top.rows)
        if scorer.signals:
            self._signals = [(name, weight, all[top.rows]) for name, weight, all in scorer.signals]
        if costly := self.query.feature_set.costly:
            features = self.query.feature_set.features
            self._parts = {features[at].name: _Parts(scorer, at, top.rows) for at in costly}

    def pairings(self, at: int) -> dict[str, list[Pairing] | None]:
        """By feature, for those that may have one."""
        return {name: parts.pairing(at) for name, parts in self._parts.items()}

    def _figures(self) -> Floats:
        """By feature and case: the local similarity, what it counts as, and its weight."""
        if self._by_case is None:  # One pass serves all the matches of a result.
            feature_set, local, figures = (
                self.query.feature_set,
                self._local,
                np.empty((3, *self._local.shape)),
            )
            figures[:2], figures[2] = local, self._weights[1] * feature_set.shares[:, None]
            if has_missing := bool(np.count_nonzero(np.isnan(local))):
                parts = contributions(local, feature_set.weights, feature_set.missing)
                figures[1], figures[2] = parts.similarities, self._weights[1] * parts.shares
            self._has_missing, self._by_case = has_missing, figures
        return self._by_case

    def similarity(self, at: int, score: float) -> float:
        if not (self.text or self._signals):
            return score
        feature_set, features = self.query.feature_set, float(self.query.empty)
        if self.query.asked:
            local = self._local[:, at : at + 1].copy()
            features = contributions(local, feature_set.weights, feature_set.missing).mean.item()
        if self._cosines is None:
            return features
        blend, cosines = self._cosines
        return (1 - blend) * features + blend * float(cosines[at])

    def coverage(self, at: int) -> float:
        figures = self._figures()
        if not self._has_missing or (present := figures[0, :, at] == figures[0, :, at]).all():
            return 1.0
        return float(self.query.feature_set.shares[present].sum())

    def _features(self, at: int) -> list[Tagged]:
        rows: list[Tagged] = []
        listed = zip(self.query.feature_set.rows, *self._figures()[:, :, at].tolist(), strict=True)
        for (name, _, related, ignored), local, counted, weight in listed:
            code = None
            if local >= 0.5 - 1e-12:
                code = _EXACT if local >= 1 else _RELATED if related else _CLOSE
            elif local != local and ignored:
                continue
            rows.append(("feature", name, counted, weight, counted * weight, code))
        return rows

    def described(self, at: int) -> tuple[list[dict[str, Any]], list[dict[str, Any]]] | None:
        """The breakdown and the reasons as plain values, if there is a quick way to them."""
        plain = self.query.asked and self._weights[0] and not (self.text or self._signals)
        if not compiled.in_use or not plain or self._parts:
            return None
        return compiled.native.describe(
            self.query.feature_set.rows, self._figures(), at, _LEAST_REASON
        )

    def tagged(self, at: int, key: Key) -> list[Tagged]:
        relevance, _, text_weight = self._weights
        rows = self._features(at) if relevance else []
        for leg, similarity, share in self.text.parts(key) if self.text and relevance else ():
            weight = share * text_weight
            code = Code.SEMANTIC_MATCH if leg == DENSE else Code.KEYWORD_MATCH
            rows.append(("leg", leg, similarity, weight, similarity * weight, code))
        for name, weight, signal in self._signals:
            level = float(signal[at])
            earned = _SIGNAL_CODES[name] if name not in _EVEN_AT_A_HALF or level > 0.5 else None
            rows.append(("signal", name, level, weight, level * weight, earned))
        return rows

    def _fields(self, name: str) -> Sequence[str]:
        """The fields that a leg or a signal reads."""
        schema = self.query.schema
        roles = {"temporal": schema.time, "salience": schema.salience, "outcome": schema.outcome}
        roles["confidence"] = schema.confidence or schema.outcome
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
        ranked = sorted([(-round(each / total * 1e12), code) for code, each in sums.items()])
        return [
            Reason(code, sums[code] / total, {"fields": list(fields[code])})
            for share, code in ranked[:_MOST_REASONS]
            if -share >= _LEAST_REASON * 1e12
        ]
