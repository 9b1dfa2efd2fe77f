"""Reasons: the main causes of a score or of advice, as codes that a program can act on."""

import enum
import operator
from collections.abc import Sequence
from typing import Any, Literal

import attrs
import msgspec

from cbr.core.backend import DENSE
from cbr.schema.schema import Schema

LEAST_SHARE = 0.10
"""A cause with a smaller share of the score is not given as a reason."""
_MOST_REASONS = 3
_BY_VALUE = operator.attrgetter("value")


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


class TaggedRow(msgspec.Struct, gc=False):  # The quickest class to make.
    """The figures of a `Contribution`, and the code of the reason that it supports, if any."""

    source: Literal["feature", "leg", "signal"]
    name: str
    similarity: float
    weight: float
    value: float
    code: Code | None


_NEUTRAL_AT_A_HALF = ("outcome", "confidence")
_SIGNAL_CODES = {
    "temporal": Code.RECENT,
    "salience": Code.SALIENT,
    "outcome": Code.PROVEN_OUTCOME,
    "confidence": Code.TRUSTED,
    "cross_encoder": Code.SEMANTIC_MATCH,
    "text_match": Code.KEYWORD_MATCH,
    "vector_match": Code.SEMANTIC_MATCH,
}


def code_of_leg(leg: str) -> Code:
    return Code.SEMANTIC_MATCH if leg == DENSE else Code.KEYWORD_MATCH


def code_of_signal(name: str, level: float) -> Code | None:
    """Outcomes and confidence speak for a case only above a half."""
    return _SIGNAL_CODES[name] if name not in _NEUTRAL_AT_A_HALF or level > 0.5 else None


def _fields_read(schema: Schema, name: str) -> Sequence[str]:
    """The fields that a leg or a signal reads."""
    by_signal = {
        "temporal": schema.time,
        "salience": schema.salience,
        "outcome": schema.outcome,
        "confidence": schema.confidence or schema.outcome,
    }
    if name not in by_signal:
        return schema.search.names
    field = by_signal[name]
    return [field] if field else []


def main_reasons(schema: Schema, rows: list[TaggedRow]) -> list[Reason]:
    """Sum the rows that add to the score by their codes, and give the largest sums."""
    total = 0.0
    sums: dict[Code, float] = {}
    fields: dict[Code, dict[str, None]] = {}
    for row in sorted(rows, key=_BY_VALUE, reverse=True):
        if row.value <= 0:
            break
        total += row.value
        code = row.code
        if code is None:
            continue
        if code not in sums:
            sums[code] = 0.0
            fields[code] = {}
        sums[code] += row.value
        if row.source == "feature":
            fields[code][row.name] = None
        else:
            fields[code] |= dict.fromkeys(_fields_read(schema, row.name))
    # Shares are compared to twelve decimals, and the code settles a tie.
    ranked = sorted([(-round(value / total * 1e12), code) for code, value in sums.items()])
    return [
        Reason(code, sums[code] / total, {"fields": list(fields[code])})
        for negated_share, code in ranked[:_MOST_REASONS]
        if -negated_share >= LEAST_SHARE * 1e12
    ]
