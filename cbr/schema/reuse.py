"""The keys under `[reuse]`, and how they have rewards and solutions read."""

import json
import math
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

import attrs
from msgspec import Meta

from cbr.core import records, validation, values
from cbr.errors import ValidationError, figure

LARGEST_REWARD = 1e15
_END = validation.annotated(
    float, ge=-LARGEST_REWARD, le=LARGEST_REWARD, title="a number from -1e15 to 1e15"
)


def _bound(value: object) -> object:
    return str(value) if isinstance(value, float) and math.isinf(value) else records.plain(value)


_BOUND = Annotated[
    validation.Number | Literal["inf", "-inf"],
    Meta(title='a number, "inf" or "-inf"', extra={"read": _bound}),
]
_COST = validation.annotated(float, ge=0, le=1e15, title="a cost from 0 to 1e15")
COSTS = validation.annotated(
    validation.named(
        validation.annotated(validation.named(_COST), title="a table of advice and its costs")
    ),
    title='a table of truths, such as {"bad": {"good": 5}}',
)


def _between(low: float, high: float) -> validation.Shape:
    return validation.annotated(float, ge=low, le=high, title=f"a number from {low:g} to {high:g}")


_TYPE = validation.choice("categorical", "numeric", "plan")
_STEP = validation.annotated(validation.Name | int, title="a step's name or number")
_STEPS = validation.annotated(validation.many(_STEP) | validation.Name, title="a list of steps")
_NAMES = validation.many(validation.Name)
_HASHES = validation.annotated(str, pattern="^([0-9a-f]{8})*$", title="hashes as tune wrote them")
_TUNED_ON = validation.table(
    {"cases": _HASHES, "fields": _NAMES, "tables": _NAMES}, ("cases", "fields")
)
REUSE = validation.table(
    validation.all_described(
        method=(
            validation.choice("auto", "vote", "kriging"),
            'How cases get their say; "auto" by default, or "vote" if sharpness is set.',
        ),
        bounds=(
            validation.many(_BOUND, 2, 2),
            "[lowest, highest] of an estimate and its interval.",
        ),
        costs=(COSTS, "By truth and advice, a cost; 1 when wrong and 0 when right by default."),
        decay=(_between(1e-3, 1e4), "Kriging's kernel is exp(-decay * (1 - similarity))."),
        noise=(_between(1e-6, 1e4), "The variance of one case, where the kernel's is 1."),
        neighbours=(
            validation.integer(1, 1000),
            "How many cases kriging weighs; by default as the method says.",
        ),
        blend=(validation.Share, "The vote's share in kriged advice; 0 by default."),
        temperature=(_between(0.01, 100), "Below 1, kriged probabilities are bolder than support."),
        spread=(_between(0.01, 100), "A factor on the width of a kriged interval; 1 by default."),
        trend=(validation.Flag, 'Whether "kriging" fits a trend to numbers, as "auto" does.'),
        log_offset=(validation.Positive, "If set, kriging estimates log(solution + log_offset)."),
        balance=(validation.Share, "How far a class's rarity counts in its favour; 0 by default."),
        voters=(validation.integer(1, 1000), "How many cases vote on text, unless a call gives k."),
        tuned_on=(_TUNED_ON, "Written by tune: hashes of some of its cases, and its own tables."),
        type=(_TYPE, "Vote on the solution whole, estimate it, or merge its steps."),
        requires=(
            validation.named(_STEPS),
            "By step of a plan, the steps that must come before it.",
        ),
        adapt=(validation.Name, "The name of your own function that has the last word on advice."),
        sharpness=(validation.Weight, "A case's vote is its score to this power; 1 by default."),
        smoothing=(validation.Positive, "How many cases' worth of doubt confidence starts with."),
        reward_range=(validation.many(_END, 2, 2), "[worst, best] of a reward; [0, 1] by default."),
        backup=(
            validation.choice("bellman", "monte_carlo"),
            "Whether a game's steps are valued by planning, or by their observed returns.",
        ),
        case_sensitive=(validation.Flag, "Whether solutions that differ in letter case are two."),
        distinct=(_NAMES, "Records that differ in these are never merged."),
    )
)


SolutionType = Literal["categorical", "numeric", "plan"]


def _as_bounds(ends: Sequence[float | str] | None) -> tuple[float, float] | None:
    """A schema writes an open end as "inf" or "-inf"."""
    return None if ends is None else (float(ends[0]), float(ends[1]))


@attrs.frozen(kw_only=True)
class ReuseSettings:
    """The keys of `REUSE` as the engine reads them. Each default stands here and nowhere else."""

    method: Literal["auto", "vote", "kriging"] = "auto"
    type: SolutionType | None = None
    """None until the first cases have settled it."""
    case_sensitive: bool = False
    distinct: Sequence[str] = ()
    reward_range: Sequence[float] = (0, 1)
    backup: Literal["bellman", "monte_carlo"] | None = None
    """None for planning, except in the games where observed returns do better."""
    bounds: tuple[float, float] | None = attrs.field(default=None, converter=_as_bounds)
    costs: Mapping[str, Mapping[str, float]] | None = None
    requires: Mapping[str, Any] | None = None
    adapt: str | None = None
    balance: float = 0
    tuned_on: Mapping[str, Any] | None = None

    # For a vote.
    voters: int | None = None
    """For a query with text. None for the ranking's k."""
    sharpness: float = 1
    smoothing: float = 0.5

    # For kriging. Where a key is None, "auto" learns it and "kriging" takes the default below.
    decay: float | None = None
    noise: float | None = None
    neighbours: int | None = None
    blend: float = 0
    temperature: float | None = None
    """None has it fitted for each query."""
    spread: float = 1
    trend: bool = False
    log_offset: float | None = None

    @classmethod
    def of(cls, keys: Mapping[str, Any]) -> "ReuseSettings":
        implied: dict[str, Any] = {"method": "vote"} if "sharpness" in keys else {}
        return cls(**implied | dict(keys))


AUTO_NEIGHBOURS = 48
AUTO_REWARD_NEIGHBOURS = 24  # For each option.
DEFAULT_NEIGHBOURS = 64
DEFAULT_DECAY = 4.0
DEFAULT_NOISE = 0.2
DEFAULT_REWARD_NOISE = 4.0  # One outcome is mostly luck.


def _round_up(number: float) -> float:
    """To a power of the square root of 2."""
    if not number:
        return 0
    doublings = math.copysign(1, number) * 2 * math.log2(abs(number))
    return math.copysign(2 ** (math.copysign(1, number) * math.ceil(doublings - 1e-9) / 2), number)


@attrs.frozen
class RewardRange:
    """Reads a reward, in the user's own units. True is the best one, and false the worst.

    >>> [RewardRange(-1, 1)(reward) for reward in (-0.5, "yes", False)]
    [-0.5, 1.0, -1.0]
    """

    worst: float = attrs.field(converter=float)
    best: float = attrs.field(converter=float)

    def __call__(self, value: object) -> float:
        reward = self.unbounded(value)
        if not self.worst <= reward <= self.best:
            raise ValidationError(
                f"not a number from {figure(self.worst, 15)} to {figure(self.best, 15)}. "
                "For other units, set reward_range under [reuse]"
            )
        return reward

    def any_reward(self, value: object) -> float:
        """A reward that is stored, or that a game gave. It may lie outside the range."""
        reward = self.unbounded(value)
        if abs(reward) > LARGEST_REWARD:
            raise ValidationError("not a number from -1e15 to 1e15")
        return reward

    def unbounded(self, value: object) -> float:
        if (truth := values.truth(value)) is None:
            return values.number(value)
        return self.best if truth else self.worst

    def widened(self, least: float, most: float) -> "RewardRange":
        """With room for these rewards. An end moves in large steps, so that it seldom moves.

        >>> RewardRange(0, 1).widened(-1, 3)
        RewardRange(worst=-1.0, best=4.0)
        """
        worst = self.worst if least >= self.worst else -_round_up(-least)
        return RewardRange(worst, self.best if most <= self.best else _round_up(most))

    def in_units(self, share: float) -> float:
        """A point on the scale of 0 to 1, in the user's units."""
        return self.worst + share * (self.best - self.worst)


ANY_REWARD = RewardRange(-LARGEST_REWARD, LARGEST_REWARD)


def cased_label(value: object) -> str:
    """A solution under `case_sensitive`. Outer spaces and Unicode form still make no difference."""
    return unicodedata.normalize("NFC", values.spelling(value)).strip()


def any_label(value: object) -> str:
    """A value of a `distinct` field, which has no declared type."""
    nested = isinstance(value, list | dict)
    return json.dumps(value, sort_keys=True) if nested else values.category(value)
