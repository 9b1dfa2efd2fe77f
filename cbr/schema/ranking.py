"""The `[ranking]` keys: defaults in a schema, and keywords of a query."""

import contextlib
import math
from collections.abc import Mapping
from typing import Any, Literal, TypedDict

import attrs

from cbr.core import limits, records, validation, values
from cbr.core.backend import BM25, DENSE, SPLADE
from cbr.errors import ValidationError
from cbr.schema.features import Feature

Fusion = Literal["rrf", "dbsf", "convex"]
Strategy = Literal["auto", "hybrid", "semantic", "lexical", "cascading"]


class RankingKeywords(TypedDict, total=False):
    """The keywords that say how cases are ranked. Each overrides the schema's `[ranking]`.

    None turns off a schema's `weights`, `min_score`, `min_similarity`, `leg_weights`, `rerank`,
    `half_life` or `diversity`. For the other keys it is the same as leaving them out.

    Attributes:
        k: How many cases to return; 5 by default. Given to `recommend`, so many cases vote.
        weights: Feature weights by name. Features that are not named keep the schema's.
        min_score: Leave out cases that score less.
        min_similarity: Leave out cases whose `similarity` is less. With text, this is the one that
            tells a real precedent from the best of a bad lot.
        vector_weight: The text score's share of relevance, from 0 to 1; 0.5 by default.
        keyword_weight: Beside a dense leg, the keywords' share of a text's `similarity`, from 0
            (the default) to 1. It changes no score.
        fusion: How several text legs combine: "rrf" (the default), "dbsf" or "convex".
        leg_weights: The weight of "dense", "bm25" and "splade" in convex fusion; 1 each.
        depth: How many cases each text leg brings, and `diversity` picks among; 100 by default.
        strategy: Which text legs run: "auto" (the default), "hybrid", "semantic", "lexical" or
            "cascading".
        rerank: The weight of each signal: "relevance", "temporal", "salience", "outcome",
            "confidence", "text_match", "vector_match" and "cross_encoder".
        rerank_depth: How many of the leading cases the cross-encoder reads; 20 by default.
        half_life: The age, in days or ticks, at which a case or an outcome counts half.
        salience_decay: How fast salience fades with age; 0 by default.
        diversity: From 0 (the default) to 1, how much to prefer cases unlike those already picked.
    """

    k: int
    weights: Mapping[str, float] | None
    min_score: float | None
    min_similarity: float | None
    vector_weight: float
    keyword_weight: float
    fusion: Fusion
    leg_weights: Mapping[str, float] | None
    depth: int
    strategy: Strategy
    rerank: Mapping[str, float] | None
    rerank_depth: int
    half_life: float | None
    salience_decay: float
    diversity: float | None


MINIMUMS = ("min_score", "min_similarity")
_CLEARED_BY_NONE = {"weights", *MINIMUMS, "leg_weights", "rerank", "half_life", "diversity"}
_LEGS = validation.table(dict.fromkeys((DENSE, BM25, SPLADE), validation.Weight))
KEYS = validation.all_described(
    k=(validation.integer(1, limits.K), "How many cases to return."),
    weights=(
        validation.named(validation.Weight),
        "Feature weights, overriding the schema's by name.",
    ),
    min_score=(validation.Number, "Leave out cases that score less."),
    min_similarity=(
        validation.Share,
        "Leave out cases that are less similar, on an absolute scale.",
    ),
    vector_weight=(validation.Share, "The text score's share of relevance."),
    keyword_weight=(
        validation.Share,
        "Beside a dense leg, the keywords' share of a text's similarity.",
    ),
    fusion=(Fusion, "How several text legs combine."),
    leg_weights=(_LEGS, "Each leg's weight in convex fusion."),
    depth=(validation.integer(1, limits.K), "How many cases each text leg brings."),
    strategy=(Strategy, "Which text legs run."),
    rerank=(validation.named(validation.Number), "The weight of each rerank signal."),
    rerank_depth=(validation.integer(1, 1000), "How many leading cases the cross-encoder reads."),
    half_life=(validation.Positive, "The age, in days or ticks, at which a case counts half."),
    salience_decay=(validation.Weight, "How fast salience fades with age."),
    diversity=(validation.Share, "How much to prefer cases unlike those already picked."),
)
RANKING = validation.table(KEYS)


def half_life(value: object) -> float:
    """Read a case's own half-life from its record.

    >>> half_life(30), half_life("Never")
    (30.0, inf)
    """
    if isinstance(value, str) and values.normalised(value) in ("never", "none", "inf"):
        return math.inf
    with contextlib.suppress(ValidationError):
        if (length := values.number(value)) > 0:
            return length
    raise ValidationError('not a half-life. Give days or ticks above 0, or "never"')


@attrs.frozen
class Ranking:
    """The ranking keys as the engine reads them. Each default stands here and nowhere else."""

    k: int = 5
    weights: Mapping[str, float] = attrs.field(factory=dict)
    min_score: float | None = None
    vector_weight: float = 0.5
    fusion: Fusion = "rrf"
    leg_weights: Mapping[str, float] = attrs.field(factory=dict)
    depth: int = 100
    strategy: Strategy = "auto"
    rerank: Mapping[str, float] = attrs.field(factory=dict)
    half_life: float | None = None
    salience_decay: float = 0.0
    diversity: float = 0.0
    min_similarity: float | None = None
    keyword_weight: float = 0.0
    rerank_depth: int = 20
    is_k_given: bool = False
    """Whether the call names `k`, as opposed to the schema. That asks advice for a vote."""

    @property
    def minimums(self) -> dict[str, float]:
        """Those of `min_score` and `min_similarity` that are set."""
        both = {"min_score": self.min_score, "min_similarity": self.min_similarity}
        return {name: least for name, least in both.items() if least is not None}

    @property
    def pool(self) -> int:
        """How many cases each text leg brings, and `diversity` picks among."""
        return max(self.depth, self.k)

    def weight_of(self, feature: Feature) -> float:
        """The feature's weight, unless `weights` overrides it."""
        return self.weights.get(feature.name, feature.weight)

    @classmethod
    def of(cls, defaults: Mapping[str, Any], keywords: Mapping[str, Any]) -> "Ranking":
        given = records.plain_record(validation.check(keywords, RANKING, ""), "The ranking")
        for name in ("weights", "leg_weights"):
            if name in given and name in defaults:
                given[name] = defaults[name] | given[name]
        cleared = _CLEARED_BY_NONE & keywords.keys() - given.keys()
        kept = {name: defaults[name] for name in defaults.keys() - cleared}
        return cls(**kept | given, is_k_given="k" in given)
