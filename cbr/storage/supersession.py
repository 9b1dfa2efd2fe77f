"""A superseded case at rest: at the address of a case, under a kind of its own, with no vectors.

So one write retires it or brings it back, and no filter for cases, in a search or a keyword's
statistics, lets it through. Its note travels in its body, under the reserved field.
"""

from typing import Any

from cbr.core import records, validation
from cbr.core.backend import Key, Point
from cbr.core.records import RESERVED, Record

NOTE = "superseded"
REASON = validation.annotated(str, max_length=10_000, title="a text of up to 10,000 characters")
SHAPE = validation.table({"by": validation.named(validation.Text), "reason": REASON})


def note(by: Any = None, reason: str | None = None) -> Record:
    return {"by": by, "reason": reason}


def point(key: Key, case: Record, note: Record, stamp: int = 0) -> Point:
    body = records.encode(case | {RESERVED: {NOTE: note}})
    return Point("superseded", *key, stamp=stamp, body=body)


def as_case(stored: Point) -> Point:
    """The point as it would be if it were in use. Any other kind stays as it is."""
    if stored.kind != "superseded":
        return stored
    return Point("case", *stored.key, "", stored.stamp, records.encode(split(stored)[0]))


def split(stored: Point) -> tuple[Record, Record | None]:
    """A case's record, and if it is superseded, its note."""
    case: Record = records.decode(stored.body)
    note = case.pop(RESERVED)[NOTE] if stored.kind == "superseded" else None
    return case, note
