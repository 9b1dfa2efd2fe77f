"""Storing a case, or merging it into its twin."""

from typing import Any

import numpy as np

from cbr import records, values
from cbr.index.cache import tables
from cbr.index.table import Table
from cbr.ingest import checking, writing
from cbr.ingest.checking import Entry
from cbr.protocols import Key, scope_of
from cbr.retention import eviction, outcomes, twins
from cbr.retrieval.pipeline import Engine, Trace
from cbr.retrieval.scorer import Scorer
from cbr.schema.ranking import Ranking
from cbr.storage import events, keys
from cbr.storage.events import Event

_CONFIRMATION = "confirmed"
_CANDIDATES = 64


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
    for table in tables(engine.cache.view(scope_of(entry.key[0]))):
        scorer, same = Scorer(query, table, engine.functions), twins.same_solution(table, case)
        others = _text_neighbours(engine, entry, table, case)
        if host and (hosting := table.row(host)) is not None:
            others.append(hosting)
        rows = np.union1d(scorer.top(_CANDIDATES, same).rows, others).astype(np.intp)
        with np.errstate(all="ignore"):
            top = scorer.score(rows[same[rows]])
            both_ways = twins.mutual(scorer, top)
        for row, alike in zip(top.rows.tolist(), both_ways.tolist(), strict=True):
            if alike >= threshold - 1e-12 and table.schema.search.names:
                alike = min(
                    alike, twins.of_texts(table.schema.search, case, table.case(row), threshold)
                )
            if alike >= threshold - 1e-12:
                found.append((table.key(row) != host, -round(alike, 12), table.ids[row]))
    return (entry.key[0], min(found)[2]) if found else None


def retain(engine: Engine, record: Any, threshold: float, capacity: int | None) -> Key:
    store, schema = engine.store, engine.store.schema
    entry = checking.entry(schema, record, "The record")
    if entry.doubt:
        checking.warn_of_blank(entry)
    case = records.decode(entry.body)
    named = not values.is_missing(keys.mapping(record, "The record").get(schema.id))
    twin = None
    if not (named and store.get(entry.key)):
        host = outcomes.merged_into(engine, entry.key) if named else None
        twin = _twin(engine, entry, case, threshold, host)
    if twin is None:
        writing.store_entries(store, engine.encoders, [entry])
    else:
        own = events.first(schema, case)
        at = case.get(schema.time) if schema.time else None
        at = outcomes.default_time(engine, twin, store.get(twin) or case) if at is None else at
        id = outcomes.merge_event_id(entry.key)
        event = Event(id, own.reward, at) if own else Event(_CONFIRMATION, None, at)
        later = [each._replace(event_id=f"{id}:{each.event_id}") for each in entry.events]
        store.write([each.point(twin) for each in (event, *later)])
    if capacity is not None:
        eviction.make_room(engine, twin or entry.key, capacity)
    return twin or entry.key
