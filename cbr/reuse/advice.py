"""What a recommendation gives back."""

import functools
from collections.abc import Callable
from typing import Any, Literal

import attrs

from cbr.core import display
from cbr.core.records import Record
from cbr.query.query import FeatureSet, Query
from cbr.retrieval.explain.reasons import Reason
from cbr.retrieval.result import Match, Plan, briefly
from cbr.retrieval.scoring.top_k import TIE_SCALE
from cbr.retrieval.trace import Trace
from cbr.reuse import comparables
from cbr.reuse.attributions import Attribution, Term, leading
from cbr.reuse.beliefs import CERTAIN, Draw
from cbr.reuse.comparables import Comparable, Grid

_COLUMNS = ("solution", "probability", "support", "expected_reward", "expected_cost", "cases")
Action = Literal["kept", "added", "removed"]


@attrs.define(eq=False)
class Option:
    """One solution that advice considered.

    Attributes:
        solution: The solution.
        support: Its share of the nearest cases' votes, or of their kriged influence.
        expected_reward: The reward that it is expected to earn here, and in a game, from here on.
            None if no case has one.
        cases: How many cases stand behind it.
        evidence: The nearest of them: ten under "auto" and otherwise a hundred, or `k` if more.
        probability: The chance that it is the right solution; or with outcomes, that it is the
            best one. The advised option's is the `confidence`, unless it is an estimate.
        expected_cost: With `costs`, what it is expected to cost as the advice; else None.
    """

    solution: Any
    support: float
    expected_reward: float | None
    cases: int
    evidence: list[Match] = attrs.field(factory=list)
    probability: float = 0.0
    expected_cost: float | None = None

    def to_dict(self) -> dict[str, Any]:
        """Give the same as plain values.

        Returns:
            The attributes, with each match's own `to_dict`.
        """
        return {
            "solution": self.solution,
            "support": self.support,
            "probability": self.probability,
            "expected_reward": self.expected_reward,
            "expected_cost": self.expected_cost,
            "cases": self.cases,
            "evidence": [match.to_dict() for match in self.evidence],
        }


@attrs.frozen(eq=False)
class Step:
    """One step of an advised plan, or one that the precedents have and the plan does not.

    Attributes:
        step: The step, as the nearest precedent spells it.
        action: "kept" from the precedents, "added" as a prerequisite or by an adapter, or
            "removed".
        support: From 0 to 1: the share of the nearest plans that have it, by their scores, counts
            and outcomes.
        reason: Why it was kept, added or removed, in a sentence.
        precedents: The ids of the cases that have it, the nearest first: up to a hundred.
    """

    step: Any
    action: Action
    support: float
    reason: str
    precedents: list[str] = attrs.field(factory=list)

    def to_dict(self) -> dict[str, Any]:
        """Give the same as plain values.

        Returns:
            The attributes.
        """
        return attrs.asdict(self)


@attrs.frozen
class Move:
    """One step of an outlook: what would be done in a state, and what would likely come of it.

    Attributes:
        id: The id of the case that it rests on.
        case: That case's stored record.
        state: The features of the state. The first is the query.
        solution: The option that would be taken there.
        reward: Its immediate reward.
        next: The features of the likeliest state to follow, or None if the game ends.
        value: The reward that is expected from this step on.
    """

    id: str
    case: Record = attrs.field(repr=False)
    state: Record
    solution: Any
    reward: float
    next: Record | None
    value: float

    def to_dict(self) -> dict[str, Any]:
        """Give the same as plain values.

        Returns:
            The attributes.
        """
        return attrs.asdict(self, recurse=False)


@attrs.frozen(eq=False)
class Verdict:
    """What a method of reuse decides. `Advice` adds how the query went."""

    solution: Any
    confidence: float
    options: list[Option]
    reason: str
    reasons: list[Reason] = attrs.field(factory=list)
    interval: tuple[float, float] | None = None
    _attribution: Attribution | None = attrs.field(default=None, repr=False)
    steps: list[Step] = attrs.field(factory=list, repr=False)
    _draw: Draw = attrs.field(default=CERTAIN, repr=False)
    _grid: Grid | None = attrs.field(default=None, repr=False)
    _course: Callable[[], list[Move]] = attrs.field(default=list, repr=False)


@attrs.frozen(eq=False, kw_only=True)
class Advice(Verdict):
    """What `recommend` gives back: a solution, and the cases behind it.

    Attributes:
        solution: The advice, or None if there is no precedent or the engine abstains.
        confidence: From 0 to 1: the chance that the solution is right, or with outcomes, that it
            is the best option. For a number, the share of the variance that is explained. For a
            plan, it is of the first step.
        options: The solutions that were considered, the advised one first.
        reason: Why this solution, or why none, in a sentence.
        reasons: Holds the code "exploration" if the advice is a try, "sampled" if it was drawn,
            "low_confidence" or "too_novel" if it is withheld, and "rule" for each rule that
            forced it or removed an option.
        interval: For a numeric solution, a span that should hold the truth nine times in ten.
        steps: For a plan, each step that was kept, added or removed. Without the removed ones,
            they are the solution, in its order.
        exact: Whether the cases behind it are the true nearest ones.
        plan: What was asked, and how it was answered.
        timings: Milliseconds, by stage.
        warnings: What was left out or is doubtful, in sentences.
        novelty: From 0 to 1: the share of the partition's cases that lie nearer to another case
            than the query does to any. None if it has only text, or features of weight 0.
        key: With `log=True`, the key of the logged decision, for `feedback`; else None.
    """

    exact: bool
    plan: Plan = attrs.field(repr=False)
    timings: dict[str, float] = attrs.field(repr=False)
    warnings: list[str]
    novelty: float | None = None
    key: dict[str, str] | None = attrs.field(default=None, repr=False)
    _feature_set: FeatureSet = attrs.field(repr=False)

    @classmethod
    def of(
        cls,
        verdict: Verdict,
        query: Query,
        feature_set: FeatureSet,
        trace: Trace,
        novelty: float | None,
    ) -> "Advice":
        return cls(
            solution=verdict.solution,
            confidence=verdict.confidence,
            options=verdict.options,
            reason=verdict.reason,
            reasons=verdict.reasons,
            interval=verdict.interval,
            attribution=verdict._attribution,
            steps=verdict.steps,
            draw=verdict._draw,
            grid=verdict._grid,
            course=verdict._course,
            feature_set=feature_set,
            exact=trace.exact,
            plan=Plan(query, trace.route),
            timings=trace.timings,
            warnings=trace.warnings,
            novelty=novelty,
        )

    @functools.cached_property
    def propensity(self) -> float | None:
        """The probability with which this solution was chosen, or of a plan, its first step.

        It is 1 unless the advice explores or samples, and None if there is no solution.
        """
        return None if self.solution is None else self._draw.propensity

    @property
    def contributions(self) -> list[Term]:
        """Rows that sum to an estimate, or to the first option's expected reward or support."""
        return self._attribution.terms() if self._attribution else []

    @property
    def weights(self) -> dict[str, float]:
        """Each queried feature's share in how alike the cases were found. They sum to 1.

        Under "auto" they are learned from the cases, unless the schema or the call has weights.
        """
        return dict(zip(self._feature_set.names, self._feature_set.shares.tolist(), strict=True))

    @property
    def comparables(self) -> list[Comparable]:
        """For a number, up to ten near cases with their adjustments, the heaviest first."""
        return self._grid.rows(self.solution) if self._grid and self.interval else []

    @property
    def outlook(self) -> list[Move]:
        """In a game, up to five likely steps from here on. Empty unless the advice is planned."""
        return self._course()

    def to_dict(self, *, brief: bool = False) -> dict[str, Any]:
        """Give the same as plain values.

        Args:
            brief: Stop after the `reason`, but for the `id` and `score` of the best `k` cases
                behind the advice, as `matches`, and any `key` and `warnings`.

        Returns:
            The JSON of `cbr recommend --json` and of the service.
        """
        verdict = {
            "solution": self.solution,
            "confidence": self.confidence,
            "novelty": self.novelty,
            "interval": self.interval and list(self.interval),
            "reason": self.reason,
        }
        if self.key:
            verdict["key"] = dict(self.key)
        if brief:
            options = self.options if self.interval or self.steps else self.options[:1]
            cases = {match._key: match for x in options for match in x.evidence}.values()
            ranked = sorted(cases, key=lambda match: (-round(match.score * TIE_SCALE), match.id))
            return verdict | briefly(ranked[: self.plan._query.ranking.k], self.warnings)
        return verdict | {
            "propensity": self.propensity,
            "reasons": [reason.to_dict() for reason in self.reasons],
            "options": [option.to_dict() for option in self.options],
            "steps": [step.to_dict() for step in self.steps],
            "contributions": [term.to_dict() for term in self.contributions],
            "weights": self.weights,
            "comparables": [row.to_dict() for row in self.comparables],
            "outlook": [move.to_dict() for move in self.outlook],
            "exact": self.exact,
            "plan": self.plan.to_dict(),
            "timings": dict(self.timings),
            "warnings": list(self.warnings),
        }

    def _rows(self) -> list[dict[str, Any]]:
        return [step.to_dict() for step in self.steps] or [
            {name: getattr(option, name) for name in _COLUMNS}
            | {"evidence": [match.id for match in option.evidence]}
            for option in self.options
        ]

    def to_frame(self) -> Any:
        """Give the same as a pandas frame.

        Returns:
            A row for each option, with the ids of its `evidence`; or of a plan, for each step.
            The column `advice` repeats the solution, which for a number is none of the options.
        """
        rows = [{"advice": self.solution} | row for row in self._rows()]
        return display.frame(rows, () if self.steps else ("advice", *_COLUMNS, "evidence"))

    def _repr_html_(self) -> str:
        names = ("solution", "confidence", "novelty", "interval")
        verdict = {name: getattr(self, name) for name in names if getattr(self, name) is not None}
        if self.interval:
            tables = [comparables.laid_out(self.comparables)]
        else:
            tables = [self._rows(), [term.to_dict() for term in leading(self.contributions)]]
        return display.page(self.reason, [verdict], *tables, warnings=self.warnings)
