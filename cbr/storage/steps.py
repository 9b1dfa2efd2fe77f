"""A step of a game, as it is stored: a case with one more field, which says what followed it.

A step's outcome is all the reward that is known to have followed. For a step of an episode that is
its return, and the field also holds its own reward. A case without the field ended the game.
So did one in which it is empty: that only marks a reward outside `reward_range` as a game's.
"""

import math
from typing import Any, NamedTuple

import attrs

from cbr.core import values
from cbr.core.records import STEP, Record
from cbr.errors import ValidationError
from cbr.schema.features import Reader
from cbr.schema.reuse import ANY_REWARD, RewardRange
from cbr.schema.schema import Schema
from cbr.storage import events


class Link(NamedTuple):
    next: Record
    """The features of the state that followed."""
    discount: float
    reward: float | None = None
    """None if the step came alone, so that its outcome is its reward."""

    def to_dict(self) -> Record:
        return {name: value for name, value in self._asdict().items() if value is not None}


def read_link(value: Any) -> Link | None:
    fields = values.structure(value)
    if fields == {}:
        return None
    if not isinstance(fields, dict) or not isinstance(fields.get("next"), dict):
        raise ValidationError("not a step as retain stores it. Leave the field out")
    reward = None if fields.get("reward") is None else ANY_REWARD(fields["reward"])
    return Link(fields["next"], values.fraction(fields.get("discount", 1)), reward)


def link_in(case: Record) -> Link | None:
    try:
        return None if case.get(STEP) is None else read_link(case[STEP])
    except ValidationError:
        return None


def ending(schema: Schema, step: Record) -> Record:
    """The step as one that ended the game."""
    plain = {name: value for name, value in step.items() if name != STEP}
    reward = events.reward_in(schema, step)
    fits = reward is None or schema.rewards.worst <= reward <= schema.rewards.best
    return plain if fits else plain | {STEP: {}}


def _has_return(value: Any) -> float:
    link = read_link(value)
    return math.nan if link is None else float(link.reward is not None)


HAS_RETURN = Reader(STEP, _has_return, coded=False)
"""A column: 1 for a step of an episode, 0 for one that came alone, and NaN if the game ended."""


@attrs.frozen
class _Kind:
    outcome: str
    rewards: RewardRange

    def __call__(self, fields: Any) -> str:
        link, outcome = link_in(fields), fields[self.outcome]
        reward = link and link.reward
        if reward is None:
            reward = 0 if outcome is None else self.rewards.any_reward(outcome)
        return f"{link and link.reward is None} {reward > 0} {reward and math.frexp(reward)[1]}"


def kind_reader(schema: Schema) -> Reader:
    """A column that sets apart the steps that one case could not stand for.

    They differ in whether the game ended, in what their outcomes mean, or in their rewards' sizes.
    """
    outcome = schema.outcome or ""
    return Reader((STEP, outcome), _Kind(outcome, schema.rewards), coded=True)
