"""Learning from a logged decision: it becomes an experience, under the decision's id.

Feedback is either a reward for what was done, or the right answer. A right answer is stored without
an outcome, for outcomes would make advice ignore the cases that have none.
"""

from typing import Any, NamedTuple

from msgspec.structs import replace

from cbr.core import paths, records, validation, values
from cbr.core.backend import Address, Key, Partition, Point, scope_of
from cbr.core.locks import Use
from cbr.core.records import Record
from cbr.core.warnings import warn
from cbr.decisions import reading
from cbr.engine import Engine
from cbr.errors import InputError, misspelt, show
from cbr.index import games
from cbr.index.cache import View, tables
from cbr.index.table import Table
from cbr.retention import replacing, retain, steps
from cbr.retention.retain import Merging
from cbr.retention.steps import Sequel
from cbr.reuse import solutions
from cbr.reuse.solutions import SolutionSummary
from cbr.revision import locating, outcomes
from cbr.schema import solution_labels
from cbr.schema.schema import Schema
from cbr.storage import decisions
from cbr.storage.decisions import Decision
from cbr.storage.events import FEEDBACK, Event, Outcome, Propensity
from cbr.storage.ingest.checking import Entry
from cbr.storage.steps import ending

_MOST_SPELLINGS = 200  # Among more solutions, a new one is no sign of a typo.


def _stored(engine: Engine, key: Key) -> tuple[Decision, int]:
    for point in engine.store.backend.fetch([Address("decision", *key)]):
        decision = decisions.read(point)
        if decision.erased:
            raise InputError(
                f"The query of the decision {show(key[1])} was purged, so there is nothing to "
                "learn from. Use retain for a new record."
            )
        return decision, point.stamp
    raise reading.unknown(key[1])


def _record(schema: Schema, key: Key, decision: Decision, solution: Any) -> Record:
    own: Record = {schema.id: key[1]}
    if isinstance(schema.solution, str):
        own[schema.solution] = solution
    else:
        parts = solution_labels.by_field(schema.solution, solution)
        if not isinstance(parts, dict):
            raise validation.refuse("solution", solution, f"a mapping of {show(schema.solution)}")
        own |= parts
    if schema.outcome:
        own[schema.outcome] = decision.reward
    if schema.time and decision.timed:
        own[schema.time] = decision.at
    search, asked = schema.search, decision.arguments
    if "text" in asked and search.fields and not search.text(decision.query).strip():
        own[search.fields[0]] = asked["text"]
    if "vector" in asked and search.vector:
        own[search.vector] = asked["vector"]
    for name, value in zip(schema.identity, key[0], strict=True):
        if paths.value_at(decision.query, name) is None:  # A migration added the field.
            own[name] = value
    return paths.replaced(decision.query, own)


def _follows_advice(engine: Engine, decision: Decision, entry: Entry) -> bool:
    schema, advised = engine.store.schema, decision.verdict["solution"]
    if decision.done is None or advised is None:
        return decision.done is None
    return replacing.label(schema, advised) == replacing.label(schema, entry.solution)


class _Lesson(NamedTuple):
    """What one feedback writes."""

    entry: Entry
    notes: list[Event]
    decision: Decision


def _as_step(engine: Engine, partition: Partition, record: Record, sequel: Sequel) -> Record:
    """If a game's steps are retained one by one, a record without `next` would end the game."""
    schema = engine.store.schema
    if sequel.next is not ...:
        return steps.single(schema, record, sequel.next, sequel.discount)
    with engine.store.lock(Use.QUERY, (scope_of(partition),)):
        view = engine.cache.view(scope_of(partition)) if games.allows_planning(schema) else None
        game = games.of(view) if isinstance(view, Table) else None
    if game and not game.has_returns:
        raise InputError(
            "These cases are steps of a game. Give the state that followed the decision as next, "
            "or None if the game ended."
        )
    return ending(schema, record)


class _Told(NamedTuple):
    """What the caller said of a decision."""

    reward: float | None
    solution: Any
    sequel: Sequel
    has_answers: bool
    """Whether the partition has cases, and none of them has an outcome."""


def _is_answer(schema: Schema, decision: Decision, told: _Told) -> bool:
    """Whether the feedback gives the right answer, as opposed to rating what was done."""
    if told.reward is None:
        return True
    if schema.outcome:
        return False
    is_best = told.reward == schema.rewards.best
    if not schema.reuse_settings.costs and "costs" not in decision.arguments:
        return is_best and told.solution is not None and told.has_answers
    if not is_best:
        raise InputError(
            "With costs, every stored solution counts as a right answer, so one that went badly "
            "cannot be stored. Give the right answer as solution, and leave out reward."
        )
    return True


def _was_right(engine: Engine, decision: Decision, entry: Entry) -> bool:
    """An estimate was right if its interval holds the true value."""
    if not decision.verdict["interval"]:
        return _follows_advice(engine, decision, entry)
    low, high = decision.verdict["interval"]
    return bool(low <= validation.read(values.number, entry.solution, "solution") <= high)


def _lesson(engine: Engine, key: Key, before: Decision, told: _Told) -> _Lesson:
    schema = engine.store.schema
    done = before.done if told.solution is None else told.solution
    decision = replace(before, reward=told.reward, done=done, answered=told.reward is None)
    if decision.taken is None or not schema.solution:
        raise InputError(
            f"The decision {show(key[1])} gave no advice. Say what was done, as solution."
        )
    is_answer = _is_answer(schema, decision, told)
    record = _as_step(engine, key[0], _record(schema, key, decision, decision.taken), told.sequel)
    entry = engine.checker.entry(record, "The decision")
    notes: list[Event] = []
    if told.reward is None:
        decision.reward = schema.rewards.in_units(_was_right(engine, decision, entry))
    elif not is_answer and not schema.outcome:
        notes.append(Outcome(FEEDBACK, decision.at, told.reward))
    if _follows_advice(engine, decision, entry):
        decision.done = None
        if not is_answer:
            notes.append(Propensity(decision.verdict["propensity"]))
    return _Lesson(entry, notes, decision)


def _read_reward(engine: Engine, key: Key, reward: object, sequel: Sequel) -> float:
    if sequel.next is ...:
        return outcomes.read_reward(engine, key[0], reward)
    return validation.read(engine.store.schema.rewards.any_reward, reward, "reward")


def _warn_of_typo(view: View, stored: SolutionSummary, solution: str) -> None:
    label = replacing.label(view.schema, solution)
    if label is None or label in stored.labels:
        return
    meant = misspelt(label, sorted(stored.labels))
    if meant:
        spelled = solutions.spellings(view, [meant])[meant]
        warn(f"No case had the solution {show(solution)} before. Did you mean {show(spelled)}?")


def _told(engine: Engine, key: Key, reward: object, solution: Any, sequel: Sequel) -> _Told:
    schema = engine.store.schema
    if reward is None and schema.outcome:
        raise InputError(f"Give a reward: these cases are rated by their {show(schema.outcome)}.")
    if reward is None and solution is None:
        raise InputError("Give a reward for what was done, or the right answer as solution.")
    earned = None if reward is None else _read_reward(engine, key, reward, sequel)
    if solution is None:
        return _Told(earned, None, sequel, has_answers=False)
    done = validation.read(records.plain, solution, "solution")
    view = engine.cache.view(scope_of(key[0]))
    stored = solutions.summarise(tables(view))
    if isinstance(done, str) and len(stored.labels) <= _MOST_SPELLINGS:
        _warn_of_typo(view, stored, done)
    return _Told(earned, done, sequel, has_answers=stored.count > 0 and not stored.rated)


def feedback(
    engine: Engine, key: Key, reward: object, solution: Any, sequel: Sequel, merging: Merging
) -> Key:
    store, scopes = engine.store, (scope_of(key[0]),)
    lock = store.lock()
    with lock:
        with store.lock(Use.QUERY, scopes):
            told = _told(engine, key, reward, solution, sequel)
        if engine.solution_type.is_due:  # Settling it takes the handle alone, so that comes first.
            first = _lesson(engine, key, _stored(engine, key)[0], told)
            engine.admit(lambda: [first.entry], scopes)
        lock.take(Use.WRITE, scopes)
        unwritten = [_stored(engine, key)]
        entry, notes, decision = _lesson(engine, key, unwritten[0][0], told)
        engine.time_units.admit_entries(lambda: [entry])

        def rewritten() -> list[Point]:
            """If another handle comes first, the decision is read again."""
            stored, stamp = unwritten.pop() if unwritten else _stored(engine, key)
            if stored.reward is not None and locating.locate(engine, key) is None:
                raise InputError(
                    f"The decision {show(key[1])} has had its feedback, which a full partition has "
                    "since summed with others. It can no longer be replaced."
                )
            return [decision.point(key, stamp)]

        with retain.reserve_work(engine, [entry], merging):
            return retain.store_entry(engine, entry, merging, notes, rewritten)
