"""The `[ranking]` keys: defaults in a schema, and keywords of a query."""

from collections.abc import Mapping
from typing import Any, Literal, TypedDict

import attrs

from cbr import limits
from cbr.protocols import BM25, DENSE, SPLADE
from cbr.schema import rules

Fusion = Literal["rrf", "dbsf", "convex"]
Strategy = Literal["auto", "hybrid", "semantic", "lexical", "cascading"]

KEYS = {
    "k": rules.whole(1, limits.K).told("How many cases to return."),
    "weights": rules.named(rules.WEIGHT).told("Feature weights, overriding the schema's by name."),
    "min_score": rules.NUMBER.told("Leave out cases that score less."),
    "vector_weight": rules.SHARE.told("The text score's share of relevance."),
    "fusion": rules.choice("rrf", "dbsf", "convex").told("How several text legs combine."),
    "leg_weights": rules.table(dict.fromkeys((DENSE, BM25, SPLADE), rules.WEIGHT)).told(
        "Each leg's weight in convex fusion."
    ),
    "depth": rules.whole(1, limits.K).told("How many cases each text leg brings."),
    "strategy": rules.choice("auto", "hybrid", "semantic", "lexical", "cascading").told(
        "Which text legs run."
    ),
    "rerank": rules.named(rules.NUMBER).told("The weight of each rerank signal."),
    "half_life": rules.POSITIVE.told("The age, in days or ticks, at which a case counts half."),
    "salience_decay": rules.WEIGHT.told("How fast salience fades with age."),
    "diversity": rules.SHARE.told("How much to prefer cases unlike those already picked."),
}
RANKING = rules.table(KEYS)


class RankingKeywords(TypedDict, total=False):
    k: int
    weights: Mapping[str, float] | None
    min_score: float | None
    vector_weight: float
    fusion: Fusion
    leg_weights: Mapping[str, float] | None
    depth: int
    strategy: Strategy
    rerank: Mapping[str, float] | None
    half_life: float | None
    salience_decay: float
    diversity: float | None


@attrs.frozen
class Ranking:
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

    @property
    def pool(self) -> int:
        return max(self.depth, self.k)

    @classmethod
    def of(cls, defaults: Mapping[str, Any], keywords: Mapping[str, Any]) -> "Ranking":
        given = RANKING.read(keywords, "")
        for name in ("weights", "leg_weights"):
            if name in given and name in defaults:
                given[name] = defaults[name] | given[name]
        return cls(**{**defaults, **given})
