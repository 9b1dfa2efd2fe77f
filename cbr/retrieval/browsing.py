"""Cases by the page, in a fixed order, and those that hold some words."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import attrs

from cbr.core import budget, records, validation, values
from cbr.core.backend import Key, Partition, Scope
from cbr.core.records import Record
from cbr.core.warnings import warn
from cbr.engine import Engine
from cbr.index.cache import tables
from cbr.index.table import Table
from cbr.index.window import Window
from cbr.query import where, windows
from cbr.schema.conditions import Condition
from cbr.schema.schema import Schema
from cbr.storage import supersession

_SEARCH = validation.annotated(str, max_length=1000, title="a text of up to 1,000 characters")


@attrs.frozen
class Shortlist:
    """What `browse` gives back.

    Attributes:
        count: How many cases were found, on all the pages.
        cases: Copies of the records on this page.
    """

    count: int
    cases: list[Record]

    def to_dict(self) -> dict[str, Any]:
        """Give the same as plain values.

        Returns:
            The JSON of `cbr browse --json` and of the service.
        """
        return {"count": self.count, "cases": list(self.cases)}


class Filter(NamedTuple):
    words: Sequence[str]
    """The words to search for, normalised."""
    conditions: Sequence[Condition]
    superseded: bool

    @classmethod
    def of(cls, schema: Schema, search: object, given: object, superseded: object) -> "Filter":
        text = validation.read(
            values.valid_text, validation.check(search, _SEARCH, "search"), "search"
        )
        conditions = () if given is None else where.parse(schema, given)
        retired = validation.check(superseded, validation.Flag, "superseded")
        return cls(values.normalised(text).split(), conditions, retired)


def _text(holder: Any) -> str:
    """The values in a mapping or a list, a line each."""
    parts = holder.values() if type(holder) is dict else holder
    return "\n".join([_SPELLINGS.get(type(x), str)(x) for x in parts if x is not None])


_SPELLINGS: dict[type, Callable[[Any], str]] = {dict: _text, list: _text, float: records.encode}


def _holding(words: Sequence[str], bodies: list[str], rows: Sequence[int]) -> Iterator[int]:
    """A look at the JSON rules out most cases. It has the fields' names too, which do not count."""
    plain = [word for word in words if records.encode(word)[1:-1] == word]
    for row in rows:
        body = values.normalised(bodies[row]) if plain else ""
        if all(word in body for word in plain):
            text = values.normalised(_text(records.decode(bodies[row])))
            if all(word in text for word in words):
                yield row


def _tables(engine: Engine, scope: Scope, wanted: Filter) -> Iterator[Table]:
    if not wanted.superseded:
        return iter(tables(windows.of(wanted.conditions, engine.cache.view(scope))))
    pages = engine.store.pages(scope, kinds=("superseded",))
    return (Table.of(engine.store.schema, map(supersession.as_case, page)) for page in pages)


def _sort_keys(table: Table, wanted: Filter) -> list[tuple[Partition, bool, int, str]]:
    """A key for each case that is found. Ids that are whole numbers come first, by their size."""
    passing = where.allowed(wanted.conditions, table)
    rows = range(table.size) if passing is None else passing.nonzero()[0].tolist()
    budget.spend(len(rows) * len(wanted.words))
    matching = _holding(wanted.words, table.all_bodies(), rows) if wanted.words else rows
    partitions, ids = table.partitions, table.ids
    sort_keys = []
    for row in matching:
        id = ids[row]
        is_number = id.isdigit()
        sort_keys.append((partitions[row], not is_number, len(id) if is_number else 0, id))
    return sort_keys


def _fetched(pages: Iterator[Table], keys: list[Key]) -> list[Record]:
    if not keys:
        return []
    bodies = {}
    for table in pages:
        for key in keys:
            if (row := table.row(key)) is not None:
                budget.hold(budget.weight(table.bodies[row]))
                shown = table.shown(row) if isinstance(table, Window) else None
                bodies[key] = shown[1] if shown else table.bodies[row]
    return [records.decode(bodies[key]) for key in keys if key in bodies]


def browse(engine: Engine, scope: Scope, wanted: Filter, offset: int, limit: int) -> Shortlist:
    """Cases that are streamed are read twice, so that only one page of records is ever held."""
    count = 0
    earliest: list[Any] = []
    last_table = Table(engine.store.schema)
    for table in _tables(engine, scope, wanted):
        sort_keys = _sort_keys(table, wanted)
        count += len(sort_keys)
        earliest = heapq.nsmallest(offset + limit, earliest + sort_keys)
        table.fields |= last_table.fields
        if table.size:
            last_table = table
    if not count:
        for warning in where.unknown_fields(wanted.conditions, last_table):
            warn(warning)
    keys = [(partition, id) for partition, _, _, id in earliest[offset:]]
    return Shortlist(count, _fetched(_tables(engine, scope, wanted), keys))
