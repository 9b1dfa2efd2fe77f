"""Finding the case that a record repeats: one that it equals but for its id, time and outcome."""

import numpy as np
from msgspec.structs import replace

from cbr.core.arrays import Rows
from cbr.core.records import Record
from cbr.index.table import STATE, Table
from cbr.revision import near_duplicates
from cbr.storage import experiences
from cbr.storage.events import Varying

_FEW = 16


def _mark(state: bytes) -> int:
    return hash(state) >> 12  # A float holds it exactly.


def _likely(table: Table, record: Record, rows: Rows) -> Rows:
    """Those that the columns cannot tell from the record, which spares reading the others."""
    for feature in table.schema.features.values():
        if len(rows) <= _FEW:
            break
        if feature.type in ("categorical", "boolean") or not feature.reader.coded:
            rows = rows[near_duplicates.agreeing(table, record, [feature.reader], rows)]
    return rows


def _takes_repeats(table: Table, row: int) -> bool:
    history = table.histories.get(table.key(row))
    fields = history.note(Varying) if history else None
    return fields is None or replace(fields, stamp=0) == experiences.varying(table.schema)


def repeated(table: Table, record: Record, free: set[str]) -> int | None:
    """The row of such a case; of several, the first by id. The `free` fields may differ."""
    marks, state = table.facts[STATE, : table.size], experiences.state(record, free)
    for row in _likely(table, record, np.isnan(marks).nonzero()[0]).tolist():
        marks[row] = _mark(experiences.state(table.case(row), free))
    for row in sorted((marks == _mark(state)).nonzero()[0].tolist(), key=table.ids.__getitem__):
        if experiences.state(table.case(row), free) == state and _takes_repeats(table, row):
            return int(row)
    return None
