"""What a recommendation gives back."""

from typing import Any

import attrs

from cbr.retrieval.explanation import Reason
from cbr.retrieval.result import Match, Plan


@attrs.define(eq=False)
class Option:
    solution: Any
    support: float
    """Its share of the nearest cases' votes."""
    expected_reward: float | None
    cases: int
    """How many cases stand behind it. `evidence` lists the best hundred, or k if that is more."""
    evidence: list[Match] = attrs.field(factory=list)

    def to_dict(self) -> dict[str, Any]:
        return {
            "solution": self.solution,
            "support": self.support,
            "expected_reward": self.expected_reward,
            "cases": self.cases,
            "evidence": [match.to_dict() for match in self.evidence],
        }


@attrs.frozen(eq=False)
class Verdict:
    solution: Any
    confidence: float
    options: list[Option]
    reason: str
    """Why this solution, or why none, in a sentence."""
    reasons: list[Reason] = attrs.field(factory=list)
    interval: tuple[float, float] | None = None
    """For a numeric solution, a span that should hold the truth nine times in ten."""


@attrs.frozen(eq=False, kw_only=True)
class Advice(Verdict):
    """A solution and the cases behind it. `solution` is None when there is no precedent."""

    exact: bool
    plan: Plan = attrs.field(repr=False)
    timings: dict[str, float] = attrs.field(repr=False)
    warnings: list[str]

    def to_dict(self) -> dict[str, Any]:
        return {
            "solution": self.solution,
            "confidence": self.confidence,
            "interval": self.interval and list(self.interval),
            "reason": self.reason,
            "reasons": [reason.to_dict() for reason in self.reasons],
            "options": [option.to_dict() for option in self.options],
            "exact": self.exact,
            "plan": self.plan.to_dict(),
            "timings": dict(self.timings),
            "warnings": list(self.warnings),
        }
