"""Learning from a whole game: each step is retained with its return and its next state."""

import collections
import itertools
from collections.abc import Sequence
from typing import Any

from cbr.core import limits, records, validation
from cbr.core.backend import Key, scope_of
from cbr.core.locks import Use
from cbr.core.paths import replaced, value_at
from cbr.core.warnings import warn
from cbr.engine import Engine
from cbr.errors import InputError, Unavailable, printable, show
from cbr.index import games
from cbr.retention import receipts, retain, steps
from cbr.retention.retain import Merging
from cbr.revision import locating
from cbr.schema.schema import Schema
from cbr.storage import experiences
from cbr.storage.events import Receipt
from cbr.storage.ingest import checking, writing
from cbr.storage.ingest.checking import Checker, Entry
from cbr.storage.steps import Link, ending

_LINK = (records.STEP,)
_ROUNDING = 1e-9  # Of the range: ten rewards of 0.1 must not widen one that ends at 1.


def _check_reward_name(checker: Checker, placed: list[tuple[str, records.Record]]) -> None:
    """A misspelt reward would count as 0. Beside steps that have one, it may be another field."""
    field = checker.schema.outcome
    for place, step in placed:
        typo = checker.typo(step)
        if typo and typo[1] == field:
            message = checking.misspelt_field(place, *typo)
            if all(value_at(each, field) is None for _, each in placed):
                raise InputError(message)
            warn(message)
            return


def _placed(checker: Checker, episode: Any) -> list[tuple[str, records.Record]]:
    """Each step, with the words that locate it in a message."""
    schema = checker.schema
    steps.outcome_field(schema)
    given = records.each(episode, schema.fields, schema._typed_fields)
    listed = list(itertools.islice(given, limits.EPISODE_STEPS + 1))
    if len(listed) > limits.EPISODE_STEPS:
        raise InputError(f"The episode is past the limit of {limits.EPISODE_STEPS:,} steps.")
    placed = [
        (f"Step {at}", records.plain_record(x, f"Step {at}")) for at, x in enumerate(listed, 1)
    ]
    _check_reward_name(checker, placed)
    return placed


def _linked(
    schema: Schema, placed: list[tuple[str, records.Record]], discount: float, final: Any
) -> list[tuple[str, records.Record]]:
    """Each step with its return in place of its reward, and for planning, with what followed it.

    A step that leaves its partition has only its return, as one that ended the game.
    """
    following = None
    if final is not None and placed:
        following = records.plain_record(final, "final")
        steps.state_after(schema, placed[-1][1], following, "final")
    units, total, linked = schema.rewards, 0.0, []
    slack, plans = _ROUNDING * (units.best - units.worst), games.allows_planning(schema)
    for place, step in reversed(placed):
        reward = steps.reward_of(schema, step, place) or 0.0
        total = reward + discount * total
        validation.read(units.any_reward, total, f"{place}: its return")
        fitted = min(max(total, units.worst), units.best)
        outcome = {steps.outcome_field(schema): fitted if abs(fitted - total) <= slack else total}
        stored = ending(schema, replaced(step, outcome))
        if plans and following and steps.stays_in_partition(schema, step, following):
            link = Link(steps.features_of(schema, following), discount, reward)
            stored[records.STEP] = link.to_dict()
        linked.append((place, stored))
        following = step
    return linked[::-1]


def _need_fresh_ids(engine: Engine, entries: list[Entry]) -> None:
    """Steps that are numbered anew in each game would replace those of the game before."""
    schema = engine.store.schema
    for entry in entries:
        old = locating.look_up(engine, entry.key) if entry.has_id else None
        if old is None or old.is_merged:
            continue
        # Before format 4, a vector was stored with all its digits.
        stored = records.decode(records.body_of(old.record(schema), schema.search.vector))
        if experiences.state(stored, _LINK) != experiences.state(records.decode(entry.body), _LINK):
            raise InputError(
                f"{entry.place}: {printable(schema.id)} is {show(entry.key[1])}, as in a stored "
                "case that it would replace. Give steps ids that no other episode has, or none."
            )


def _is_retry(engine: Engine, entries: list[Entry], given: Sequence[Receipt | None]) -> bool:
    """Refuses an event id that was another episode's."""
    by_partition = collections.defaultdict(list)
    for entry, receipt in zip(entries, given, strict=True):
        if receipt:
            by_partition[entry.key[0]].append((entry.key, receipt))
    earlier = []
    for partition, own in by_partition.items():
        engine.cache.catch_up(scope_of(partition))
        known = locating.histories(engine, partition, (), [receipt.name for _, receipt in own])
        earlier += [receipts.earlier_key(engine.store, known, *each) for each in own]
    return any(earlier)


def _store_entries(
    engine: Engine, entries: list[Entry], merging: Merging, receipt_list: Sequence[Receipt | None]
) -> list[Key]:
    keys: list[Key] = []
    try:
        for entry, receipt in zip(entries, receipt_list, strict=True):
            keys.append(retain.store_entry(engine, entry, merging, [receipt] if receipt else ()))
    except Unavailable as error:
        raise Unavailable(
            f"{error} The first {len(keys):,} of {len(entries):,} steps were retained for certain."
        ) from error
    if merging.capacity is None:
        return keys
    return [locating.current_key(engine, key) for key in keys]


def retain_episode(
    engine: Engine, episode: Any, discount: float, final: Any, merging: Merging, event_id: object
) -> list[Key]:
    store = engine.store
    lock = store.lock()
    with lock:
        placed = _linked(store.schema, _placed(engine.checker, episode), discount, final)
        dimension = store.header.dimension
        entries = list(checking.checked(engine.checker, placed, dimension, distinct=True))
        receipt_list = receipts.of(entries, store.schema.id, event_id)
        scopes = {scope_of(entry.key[0]) for entry in entries}
        engine.admit(lambda: entries, scopes)
        lock.take(Use.WRITE, scopes)
        if not _is_retry(engine, entries, receipt_list):
            _need_fresh_ids(engine, entries)
        with retain.reserve_work(engine, entries, merging):
            writing.encode(store, engine.encoders, entries)
            keys = _store_entries(engine, entries, merging, receipt_list)
        retain.plan_ahead(engine, scopes)
        if placed and all(steps.lacks_solution(store.schema, step) for _, step in placed):
            warn(steps.no_solution(store.schema, "The episode"))
        return keys
