"""Making a record into a step of a game: its reward, and the state that followed it."""

from typing import Any, NamedTuple

from cbr.core import records, validation, values
from cbr.core.backend import scope_of
from cbr.core.locks import Use
from cbr.core.paths import leaves, replaced, value_at
from cbr.core.records import STEP, Record
from cbr.engine import Engine
from cbr.errors import InputError, ValidationError, listing, printable, show, unknown
from cbr.index import games
from cbr.revision import outcomes
from cbr.schema.schema import Schema
from cbr.storage import keys
from cbr.storage.steps import Link, ending


class Sequel(NamedTuple):
    """What a call says followed a record."""

    next: Any
    """None if the game ended, and an ellipsis if the call does not say that there is a game."""
    discount: float

    @classmethod
    def of(cls, following: Any, discount: object) -> "Sequel":
        rate = validation.check(discount, validation.Share, "discount")
        return cls(None if following is ... and rate != 1 else following, rate)


def outcome_field(schema: Schema) -> str:
    if not schema.outcome:
        raise InputError(
            'The schema has no field for the rewards of a game. Add outcome = "your_field".'
        )
    return schema.outcome


def reward_of(schema: Schema, step: Record, place: str) -> float | None:
    field = outcome_field(schema)
    if values.is_missing(reward := value_at(step, field)):
        return None
    return validation.read(schema.rewards.any_reward, reward, f"{place}: {printable(field)}")


def lacks_solution(schema: Schema, step: Record) -> bool:
    return schema.solution is not None and value_at(step, schema.solution) is None


def no_solution(schema: Schema, place: str) -> str:
    return (
        f"{place} has no {show(schema.solution)}, so advice cannot learn from it. A step of a game "
        "says what was done in the field that the schema names as its solution."
    )


def features_of(schema: Schema, state: Record) -> Record:
    found = {name: value_at(state, each.reader.field) for name, each in schema.features.items()}
    return {name: value for name, value in found.items() if value is not None}


def _paths(schema: Schema, record: Record) -> list[str]:
    return [path for name in record for path in leaves(record[name], name, schema.holders)]


def state_after(schema: Schema, step: Record, state: Record, place: str) -> Record:
    """Check the state that followed a step, and give its features.

    It may have any field that the schema or the step has, for a game often passes its whole state.
    """
    known = {*schema.fields, *schema.holders, *_paths(schema, step)}
    for name in _paths(schema, state):
        if name not in known:
            raise unknown("feature", name, schema.features, place)
    features = features_of(schema, state)
    if not features:
        raise InputError(
            f"{place} has none of the features: {listing(schema.features)}. If the game ended, "
            "leave it out."
        )
    for name, value in features.items():
        try:
            schema.features[name].reader.check(value)
        except ValidationError as invalid:
            raise invalid.at(f"{place}: {printable(name)}", value) from None
    return features


def stays_in_partition(schema: Schema, step: Record, state: Record) -> bool:
    """A state that lacks an identity field keeps the step's."""
    given = {name: value_at(state, name) for name in schema.identity}
    moved = replaced(step, {name: value for name, value in given.items() if value is not None})
    try:
        return keys.partition(schema, step, "") == keys.partition(schema, moved, "")
    except InputError:  # The step's own check names the fault.
        return value_at(step, schema.identity) is None


def single(schema: Schema, record: Any, following: Any, discount: float) -> Record:
    """A step that comes alone. `following` is None if the game ended."""
    step = records.plain_record(record, "The record")
    reward_of(schema, step, "The record")
    if lacks_solution(schema, step):
        raise InputError(no_solution(schema, "The record"))
    if following is None:
        return ending(schema, step)
    if not games.allows_planning(schema):
        raise InputError(
            "next is for planning, which needs features, a solution that is one of several "
            'options, and no backup = "monte_carlo". For observed returns, use retain_episode.'
        )
    state = records.plain_record(following, "next")
    features = state_after(schema, step, state, "next")
    if not stays_in_partition(schema, step, state):
        raise InputError(
            f"next has other values of {show(list(schema.identity))} than the record. Planning "
            "stays within a partition, so make a field that changes in a game a feature."
        )
    return step | {STEP: Link(features, discount).to_dict()}


def may_end_a_game(engine: Engine, record: Any) -> bool:
    """Whether a record without `next` is a last step, whose reward `reward_range` would refuse."""
    schema = engine.store.schema
    step = records.plain_record(record, "The record")
    if not schema.outcome or (reward := reward_of(schema, step, "The record")) is None:
        return False
    if schema.rewards.worst <= reward <= schema.rewards.best:
        return False
    partition = keys.partition(schema, step, "The record")
    with engine.store.lock(Use.QUERY, (scope_of(partition),)):
        return outcomes.is_of_a_game(engine, partition)
