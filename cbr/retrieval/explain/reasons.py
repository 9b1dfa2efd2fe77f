"""Reasons: the main causes of a score or of advice, as codes that a program can act on."""

import enum
from collections.abc import Sequence
from typing import Any

import attrs

from cbr.core.backend import DENSE
from cbr.schema.schema import Schema


class Code(enum.StrEnum):
    """The kind of a `Reason`. Each member equals its name in lower case.

    They are "exact_match", "close_value" and "related_category" from features; "semantic_match" and
    "keyword_match" from text; "recent", "salient", "proven_outcome" and "trusted" from signals;
    "diversity", "exploration" and "sampled" from those keywords; "low_confidence" and
    "too_novel" from `min_confidence` and `max_novelty`; and "rule" from the schema's rules.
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
    RULE = "rule"


@attrs.frozen
class Reason:
    """One cause of a score or of advice, for a program to put into its own words.

    Attributes:
        code: Its kind.
        weight: Its share of what the breakdown adds to the score.
        context: Under "fields", the fields that it comes from. A rule also gives its number as
            "rule", its "name", and its options as "force" or "forbid".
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


def fields_read(schema: Schema, name: str) -> Sequence[str]:
    """The fields that a signal reads."""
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
