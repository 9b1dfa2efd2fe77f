"""What is noted beside a case to say how far it still holds: a confirmation, an audit's votes."""

import functools
from collections.abc import Sequence

from msgspec.structs import replace

from cbr.core import validation, values
from cbr.core.backend import Key, scope_of
from cbr.core.locks import Use
from cbr.engine import Engine
from cbr.errors import InputError, show
from cbr.index import case_times
from cbr.index.cache import tables
from cbr.index.histories import Histories
from cbr.index.history_edits import HistoryEdits
from cbr.index.table import Table
from cbr.index.time_units import Timed
from cbr.revision import locating, outcomes
from cbr.revision.examiner import Support
from cbr.storage import events
from cbr.storage.events import Confirmation, Event, Votes
from cbr.storage.store import Change, Store

_BATCH = 256


def _time(engine: Engine, key: Key, given: str | float | None) -> str | float:
    """On the partition's clock, for the case itself may have no time."""
    if given is not None:
        if engine.store.schema.time:
            engine.time_units.admit([Timed("at", key[0], given)])
        return given
    view = engine.cache.view(scope_of(key[0]))
    sample = case_times.sample_time_in(view)
    field = engine.store.schema.time
    if sample is None and field:
        raise InputError(
            f"No case here has a {show(field)}, so the time may be a date or a tick. Give it as at."
        )
    if sample is None or values.is_date(sample):
        return outcomes.clock()
    return max(
        outcomes.tick(view), *(table.derived(case_times.latest_time) for table in tables(view))
    )


def _note(edits: HistoryEdits, key: Key, kind: type[Event], note: Event | None) -> None:
    """Replace a case's one event of a kind."""
    history = edits.histories.get(key)
    old = history.note(kind) if history else None
    if (old and replace(old, stamp=0)) != note:
        if old:
            edits.edit(key, lambda x: None if isinstance(x, kind) else x, (str(old.stamp),))
        edits.append(key, [note] if note else [])


def confirm(engine: Engine, key: Key, at: object) -> str | float:
    store = engine.store
    given = None if at is None else validation.read(events.time_of, at, "at")

    def prepare() -> Change[str | float | None]:
        if (found := locating.locate(engine, key)) is None:
            return [], None
        history = found.histories.get(found.case)
        before = history.note(Confirmation) if history else None
        when = events.latest(before.at if before else None, _time(engine, found.case, given))
        edits = HistoryEdits(found.histories, store.stamp)
        _note(edits, found.case, Confirmation, Confirmation(when))
        return edits.points(), when

    if (when := store.change(key[0], prepare)) is None:
        raise locating.absent(store.schema, key)
    return when


def record_votes(store: Store, table: Table, support: Sequence[Support]) -> None:
    """For each row of a partition's copy. A case that was deleted meanwhile is passed over."""
    votes: dict[Key, Votes | None] = dict.fromkeys(map(table.key, range(len(support))))
    for row, each in enumerate(support):
        if each.total:
            checksum = events.checksum(table.schema, table.case(row))
            votes[table.key(row)] = Votes(each.agreeing, each.total, checksum)

    def prepare(keys: list[Key]) -> Change[None]:
        points = store.whole(keys[0][0], [id for _, id in keys])
        edits = HistoryEdits(Histories.of(store.schema.rewards, points), store.stamp)
        for case in points:
            if case.kind != "outcome":
                _note(edits, case.key, Votes, votes[case.key])
        return edits.points(), None

    keys = list(votes)
    for start in range(0, len(keys), _BATCH):
        batch = keys[start : start + _BATCH]
        partition, _ = batch[0]
        with store.lock(Use.WRITE, (scope_of(partition),)):
            store.change(partition, functools.partial(prepare, batch))
