"""Records on their way in, checked against the schema."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import msgspec

from cbr import compiled, limits, paths, records, values
from cbr.errors import InputError, Misfit, listing, printable, show
from cbr.paths import value_at
from cbr.protocols import DENSE, Key, Vector
from cbr.schema.features import Reader
from cbr.schema.model import Schema
from cbr.storage import importing, keys
from cbr.storage.events import Experience
from cbr.warning import warn

_NEVER_FAILS: dict[type, object] = {float: values.number, str: values.category}  # Once plain.
_NUMBERS, _WORDS = 1, 2
in_order = msgspec.json.Encoder(order="sorted").encode


class Entry(msgspec.Struct, gc=False):  # An add makes one for every record.
    place: str
    key: Key
    body: str
    text: str
    vectors: dict[str, Vector]
    experience: Experience | None
    named: bool
    """Whether it came with its id."""
    may_lose_outcome: bool
    """Whether it could replace a case whose record has an outcome, and has none itself."""
    doubt: str
    """Why it has nothing to score, if that is so."""
    superseded: records.Record | None = None
    """The note of a case that comes superseded, as from an export."""


def _fresh_id(record: records.Record) -> str:
    digest = hashlib.blake2b(in_order(record), digest_size=6)
    return f"{digest.hexdigest()}-{os.urandom(6).hex()}"


def stem(id: str) -> str:
    """An id without the part that chance may have made up."""
    return id[:12] if len(id) == 25 and id[12] == "-" else id


def _doubt(schema: Schema, record: records.Record) -> str:
    for name in schema.scored:
        if value_at(record, name) is not None:
            return ""
    filled = [name for name in record if name != schema.id and record[name] is not None]
    nested = not schema.holders.isdisjoint(filled)
    if filled and not nested and all(isinstance(record[name], dict) for name in filled):
        return (
            f"Its fields ({listing(filled, 3)}) all hold mappings, and a mapping is taken for one "
            "record. For several records, give a list: list(records.values())."
        )
    return (
        f"It has values for: {listing(filled) or 'nothing'}. Scored are: {listing(schema.scored)}."
    )


def warn_of_blank(first: Entry, count: int = 1) -> None:
    others = f", like {count - 1:,} more," if count > 1 else ""
    warn(f"{first.place}{others} has nothing to score. {first.doubt}")


class Checker:
    """Checks records against one schema."""

    def __init__(self, schema: Schema) -> None:
        self.schema, self._searched = schema, bool(schema.search.names)
        sure: dict[object, int] = {values.number: _NUMBERS, values.category: _NUMBERS | _WORDS}
        self._doubted = tuple(
            x for x in schema.readers if x.parse not in sure or not isinstance(x.field, str)
        )
        """The readers that may refuse even a plain value of the right kind."""
        self._kinds = dict.fromkeys(schema.fields, _NUMBERS | _WORDS) | {records.RESERVED: 0}
        for reader in schema.readers:
            if reader not in self._doubted:
                self._kinds[str(reader.field)] &= sure[reader.parse]

    def _tidied(
        self, given: Any, place: str
    ) -> tuple[records.Record, Experience | None, records.Record | None]:
        """A plain copy, and what the reserved field held."""
        schema, record = self.schema, records.plain_record(given, place)
        past = note = None
        if (exported := record.pop(records.RESERVED, None)) not in (None, ""):
            reserved = f"{place}: the reserved field {records.RESERVED}"
            past, note = importing.reserved(exported, reserved, schema.rewards)
        paths.unshadow(record, schema.paths)
        for path in schema.paths:
            paths.need_open(record, path, schema.fields, place)
        return record, past, note

    def _read(
        self, record: records.Record, readers: Iterable[Reader], place: str
    ) -> dict[str, Vector]:
        """Try each value. Gives the record's own vector, if it has one."""
        search, vectors = self.schema.search, dict[str, Vector]()
        try:
            for reader in readers:
                value = value_at(record, name := reader.field)
                if value is not None and reader.parse is not _NEVER_FAILS.get(type(value)):
                    reader.parse(value)
            if (name := search.vector or "") and (value := value_at(record, name)) is not None:
                vectors[DENSE] = values.vector(value)
            for name in search.fields:
                search.text({name: (value := value_at(record, name))})
        except Misfit as misfit:
            field = printable(name) if isinstance(name, str) else listing(name)
            raise misfit.at(f"{place}: {field}", value) from None
        return vectors

    def entry(self, given: Any, place: str) -> Entry:
        schema = self.schema
        if compiled.in_use and not schema.paths and compiled.native.is_plain(given, self._kinds):
            record, past, note, readers = given, None, None, self._doubted
        else:
            (record, past, note), readers = self._tidied(given, place), schema.readers
        if not (named := value_at(record, schema.id) is not None):
            record = record | {schema.id: _fresh_id(record)}
        key = keys.key(schema, record, place)
        vectors = self._read(record, readers, place) if readers or self._searched else {}
        body = records.body_of(record, schema.search.vector) if vectors else records.encode(record)
        if (len(body) if body.isascii() else len(body.encode())) > limits.RECORD_BYTES:
            raise InputError(
                f"{place} is past the limit of {limits.RECORD_BYTES:,} bytes for a record."
            )
        text = schema.search.text(record) if schema.search.fields and not note else ""
        bare = named and schema.outcome is not None and value_at(record, schema.outcome) is None
        doubt = _doubt(schema, record)
        return Entry(place, key, body, text, vectors, past, named, bare, doubt, note)


def searchable(schema: Schema, key: Key, case: records.Record) -> Entry:
    """A stored case, to be encoded anew. Its features need not fit the schema as it is now."""
    own = value_at(case, schema.search.vector)
    vectors: dict[str, Vector] = {} if own is None else {DENSE: values.vector(own)}
    text, place = schema.search.text(case), f"Case {show(key[1])}"
    body = records.body_of(case, schema.search.vector)
    return Entry(place, key, body, text, vectors, None, True, False, "")


def need_dimension(vectors: Mapping[str, Vector], dimension: int | None, place: str) -> int | None:
    """The dimension that all dense vectors share, once there is one."""
    if DENSE not in vectors:
        return dimension
    if dimension not in (None, len(vectors[DENSE])):
        raise InputError(
            f"{place} has a vector of dimension {len(vectors[DENSE])}, and the others have "
            f"dimension {dimension}. Use one model throughout, or see `cbr migrate`."
        )
    return len(vectors[DENSE])


def checked(
    checker: Checker,
    placed: Iterable[tuple[str, Any]],
    dimension: int | None,
    skip: Callable[[InputError], object] | None = None,
    *,
    distinct: bool = False,
) -> Iterator[Entry]:
    """With `distinct`, a repeated id is an error, and not a replacement with a warning."""
    seen: set[int | Key] = set()
    first_repeat, repeats = None, 0
    first_blank, blanks = None, 0
    for place, record in placed:
        try:
            if isinstance(record, InputError):
                raise record  # A file's reader leaves a bad row to whoever may skip it.
            found = checker.entry(record, place)
            if found.vectors:
                dimension = need_dimension(found.vectors, dimension, place)
            if distinct:
                digest = hashlib.blake2b(records.encode(found.key).encode(), digest_size=12)
                if (mark := int.from_bytes(digest.digest())) in seen:
                    raise InputError(
                        f"{place}: {printable(checker.schema.id)} is {show(found.key[1])}, as in "
                        "an earlier row. Give each row its own id, or remove one of the two."
                    )
                seen.add(mark)
        except InputError as error:
            if skip is None:
                raise
            skip(error)
        else:
            if found.doubt:
                first_blank, blanks = first_blank or found, blanks + 1
            if found.named and not distinct:
                if found.key in seen:
                    first_repeat, repeats = first_repeat or found, repeats + 1
                seen.add(found.key)
            yield found
    if first_repeat:
        others = f", and so do {repeats - 1:,} more" if repeats > 1 else ""
        warn(
            f"{first_repeat.place} repeats the {printable(checker.schema.id)} "
            f"{show(first_repeat.key[1])} of an earlier record{others}. Of those that share an id, "
            "only the last is stored. Give each its own id, or none."
        )
    if first_blank:
        warn_of_blank(first_blank, blanks)
