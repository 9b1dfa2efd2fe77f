"""Keeping experience: outcomes, merging near-duplicates, and making room."""

import secrets
import time
from typing import Any

import attrs
import numpy as np

from cbr import records, values
from cbr.errors import NotFound, show
from cbr.protocols import Key, scope_of
from cbr.retrieval import likeness, order, signals
from cbr.retrieval.pipeline import Engine, Trace
from cbr.retrieval.scorer import Scorer
from cbr.reuse import twins
from cbr.schema.ranking import Ranking
from cbr.storage import adding, events, intake, keys
from cbr.storage.cache import tables
from cbr.storage.events import Event
from cbr.storage.intake import Entry
from cbr.storage.table import STAMP, Table

_CONFIRMATION = "confirmed"
_WEAKEST = 16  # How many cases are examined for each eviction.
_CANDIDATES = 64


def _present(engine: Engine, key: Key, case: records.Record) -> str | float | None:
    """The time of an event that was given none: the clock's, or the partition's latest tick."""
    field = engine.store.schema.time
    if field and case.get(field) is None:
        return None
    if field and not values.is_date(case[field]):
        view = engine.store.cache.view(scope_of(key[0]))
        latest = max(
            (each.derived(signals.latest_confirmation) for each in tables(view)), default=0.0
        )
        return latest if np.isfinite(latest) else None
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time()))


def record_outcome(engine: Engine, key: Key, reward: object, at: object, event_id: object) -> str:
    store = engine.store
    id = secrets.token_hex(12) if event_id is None else events.EVENT_ID.read(event_id, "event_id")
    event = Event(
        id, events.REWARD.read(reward, "reward"), None if at is None else events.TIME.read(at, "at")
    )
    if (case := store.get(key)) is None:
        host = _merged_into(engine, key)
        fix = f"It was merged into {show(host[1])}; use that id" if host else "Add it first"
        raise NotFound(f"There is no case {show(keys.spelled(store.schema, key))}. {fix}.")
    if at is None:
        event = event._replace(at=_present(engine, key, case))
    elif store.schema.time:
        signals.need_same_clock("at", event.at, case.get(store.schema.time))
    store.write([event.point(key)])
    return event.event_id


def _same_solution(table: Table, case: records.Record) -> Any:
    if not (reader := table.schema.role_readers.get("solution")):
        return np.ones(table.size, bool)
    codes, column = table.column(reader)
    if case.get(reader.field) is None:
        return np.isnan(codes)
    return codes == column.vocabulary.codes.get(values.category(case[reader.field]), -1)


def _text_neighbours(engine: Engine, entry: Entry, table: Table, case: records.Record) -> list[int]:
    """Features alone cannot single out a twin among cases that differ only in their text."""
    search = table.schema.search
    if not entry.text and not entry.vectors:
        return []
    asked = {name: case.get(name) for name in (*search.names, *table.schema.identity)}
    query = engine.parser.parse(asked, Ranking(k=_CANDIDATES, strategy="hybrid"))
    rows = (table.row(match._key) for match in engine.retrieve(query, Trace()))
    return [row for row in rows if row is not None]


def _twin(
    engine: Engine, entry: Entry, case: records.Record, threshold: float, host: Key | None
) -> Key | None:
    """The nearest twin with the same solution. A `host` that is still one comes first."""
    query, found = engine.parser.features(case, Ranking(), ()), []
    for table in tables(engine.store.cache.view(scope_of(entry.key[0]))):
        scorer, same = Scorer(query, table, engine.functions), _same_solution(table, case)
        others = _text_neighbours(engine, entry, table, case)
        if host and (hosting := table.row(host)) is not None:
            others.append(hosting)
        rows = np.union1d(scorer.top(_CANDIDATES, same).rows, others).astype(np.intp)
        with np.errstate(all="ignore"):
            top = scorer.score(rows[same[rows]])
        for row, alike in zip(top.rows.tolist(), twins.mutual(scorer, top).tolist(), strict=True):
            if alike >= threshold - 1e-12 and table.schema.search.names:
                alike = min(
                    alike, twins.of_texts(table.schema.search, case, table.case(row), threshold)
                )
            if alike >= threshold - 1e-12:
                found.append((table.key(row) != host, -round(alike, 12), table.ids[row]))
    return (entry.key[0], min(found)[2]) if found else None


@attrs.frozen(order=True)
class _Worth:
    usefulness: float
    confirmed: float
    stamp: float
    key: Key


def _weakest(engine: Engine, table: Table, spared: Key) -> list[_Worth]:
    """Usefulness is merit times novelty, and novelty is measured only where merit is lowest."""
    rewards, counts = table.derived(signals.tallies)
    merit = (rewards + 0.5) / (counts + 1) * (1 + np.log1p(counts))
    confirmed = np.nan_to_num(signals.confirmations(table), nan=-np.inf)
    stamps = table.facts[STAMP, : table.size]
    worths = []
    for row in np.lexsort((stamps, confirmed, order.rounded(merit)))[: _WEAKEST + 1].tolist():
        if table.key(row) != spared:
            case = table.case(row)
            others = _same_solution(table, case)
            others[row] = False
            query = likeness.as_query(engine.parser, case, Ranking())
            nearest = Scorer(query, table, engine.functions).top(1, others).scores
            novelty = 1 - nearest[0] if len(nearest) else 2  # A solution's last case goes last.
            usefulness = round(float(merit[row] * (0.1 + novelty)), 12)
            worths.append(_Worth(usefulness, confirmed[row], stamps[row], table.key(row)))
    return worths


def _make_room(engine: Engine, spared: Key, capacity: int) -> None:
    while True:
        view = engine.store.cache.view(scope_of(spared[0]))
        if sum(table.size for table in tables(view)) <= capacity:
            return
        engine.store.delete(
            min(w for table in tables(view) for w in _weakest(engine, table, spared)).key
        )


def _merged_id(key: Key) -> str:
    return f"merged:{key[1]}"


def _merged_into(engine: Engine, key: Key) -> Key | None:
    """The case that took in a record with this id before, so that a repeat counts once."""
    for table in tables(engine.store.cache.view(scope_of(key[0]))):
        for other, held in table.events.items():
            if _merged_id(key) in held and table.row(other) is not None:
                return other
    return None


def retain(engine: Engine, record: Any, threshold: float, capacity: int | None) -> Key:
    store, schema = engine.store, engine.store.schema
    entry = intake.entry(schema, record, "The record")
    case = records.decode(entry.body)
    named = not values.is_missing(keys.mapping(record, "The record").get(schema.id))
    twin = None
    if not (named and store.get(entry.key)):
        host = _merged_into(engine, entry.key) if named else None
        twin = _twin(engine, entry, case, threshold, host)
    if twin is None:
        adding.store_entries(store, engine.encoders, [entry])
    else:
        own = events.first(schema, case)
        at = case.get(schema.time) if schema.time else None
        at = _present(engine, twin, store.get(twin) or case) if at is None else at
        id = _merged_id(entry.key)
        event = Event(id, own.reward, at) if own else Event(_CONFIRMATION, None, at)
        later = [each._replace(event_id=f"{id}:{each.event_id}") for each in entry.events]
        store.write([each.point(twin) for each in (event, *later)])
    if capacity is not None:
        _make_room(engine, twin or entry.key, capacity)
    return twin or entry.key
