"""Cases by the page, in a fixed order, and those that hold some words."""

import heapq
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import attrs

from cbr import allowance, records, shapes, values
from cbr.index.cache import tables
from cbr.index.table import Table
from cbr.protocols import Partition, Scope
from cbr.records import Record
from cbr.retrieval import where
from cbr.retrieval.pipeline import Engine
from cbr.retrieval.where import Condition
from cbr.schema.model import Schema
from cbr.storage import supersession
from cbr.warning import warn

_HOLDERS = {dict, list}
_SEARCH = shapes.annotated(str, max_length=1000, title="a text of up to 1,000 characters")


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


class Sought(NamedTuple):
    words: Sequence[str]
    """Folded."""
    conditions: Sequence[Condition]
    superseded: bool

    @classmethod
    def of(cls, schema: Schema, search: object, given: object, superseded: object) -> "Sought":
        text = shapes.read(values.valid_text, shapes.check(search, _SEARCH, "search"), "search")
        conditions = () if given is None else where.parse(schema, given)
        retired = shapes.check(superseded, shapes.Flag, "superseded")
        return cls(values.folded(text).split(), conditions, retired)


def _text(holder: Any) -> str:
    """The values in a mapping or a list, a line each."""
    parts = holder.values() if type(holder) is dict else holder
    return "\n".join([_text(x) if type(x) in _HOLDERS else str(x) for x in parts if x is not None])


def _holding(words: Sequence[str], bodies: list[str], rows: Sequence[int]) -> Iterator[int]:
    """A look at the JSON rules out most cases. It has the fields' names too, which do not count."""
    plain = [word for word in words if records.encode(word)[1:-1] == word]
    for row in rows:
        body = values.folded(bodies[row]) if plain else ""
        if all(word in body for word in plain):
            text = values.folded(_text(records.decode(bodies[row])))
            if all(word in text for word in words):
                yield row


def _tables(engine: Engine, scope: Scope, superseded: bool) -> Iterator[Table]:
    if not superseded:
        return iter(tables(engine.cache.view(scope)))
    pages = engine.store.pages(scope, kinds=("superseded",))
    return (Table.of(engine.store.schema, map(supersession.as_case, page)) for page in pages)


def _found(table: Table, sought: Sought) -> list[tuple[Partition, bool, int, str, str]]:
    """Each as its place in the order, and then its record. Whole numbers go by their size."""
    passing, bodies = where.allowed(sought.conditions, table), table.all_bodies()
    rows = range(table.size) if passing is None else passing.nonzero()[0].tolist()
    allowance.spend(len(rows) * len(sought.words))
    partitions, ids = table.partitions, table.ids
    return [
        (
            partitions[row],
            not (whole := (id := ids[row]).isdigit()),
            whole * len(id),
            id,
            bodies[row],
        )
        for row in (_holding(sought.words, bodies, rows) if sought.words else rows)
    ]


def browse(engine: Engine, scope: Scope, sought: Sought, offset: int, limit: int) -> Shortlist:
    count, first, doubts = 0, list[Any](), None
    for table in _tables(engine, scope, sought.superseded):
        found, own = _found(table, sought), set(where.unknown_fields(sought.conditions, table))
        count, first = count + len(found), heapq.nsmallest(offset + limit, first + found)
        doubts = own if doubts is None else doubts & own
    for doubt in sorted(doubts or ()):
        warn(doubt)
    bodies = [each[-1] for each in first[offset:]]
    allowance.hold(sum(map(allowance.weight, bodies)))
    return Shortlist(count, list(map(records.decode, bodies)))
