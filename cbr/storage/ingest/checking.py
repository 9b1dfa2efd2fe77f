"""Records on their way in, checked against the schema."""

import functools
import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import attrs
import msgspec

from cbr.core import limits, paths, records, validation, values
from cbr.core.backend import DENSE, Key, Partition, Vector
from cbr.core.paths import value_at
from cbr.core.warnings import warn
from cbr.errors import InputError, ValidationError, listing, misspelt, printable, show
from cbr.schema.features import Reader
from cbr.schema.record_check import RecordCheck
from cbr.schema.schema import Schema
from cbr.similarity.measure import Parse
from cbr.storage import importing, keys, steps
from cbr.storage.events import Event, Time

_NO_HISTORY = importing.Reserved()


class Entry(msgspec.Struct, gc=False):  # An add makes one for every record.
    """A checked record, ready to be encoded and written."""

    place: str
    key: Key
    body: str
    text: str
    vectors: dict[str, Vector]
    history: list[Event] | None
    """What it brings with it, as a record from an export does."""
    has_id: bool
    """Whether it came with its id."""
    may_lose_outcome: bool
    """Whether it could replace a case whose record has an outcome, and has none itself."""
    why_blank: str
    """For a warning: why it has nothing to score. Empty if it has something."""
    superseded: records.Record | None = None
    """The note of a case that comes superseded, as from an export."""
    solution: Any = None
    rated: bool = False
    """Whether the record itself has an outcome."""
    time: Time = None
    """Its time, if that must be of the kind that its partition has."""
    typo: str = ""
    """A warning, if a field's name looks like a misspelling of one that the record lacks."""


def fresh_id(record: records.Record) -> str:
    digest = hashlib.blake2b(records.in_order(record), digest_size=6)
    return f"{digest.hexdigest()}-{os.urandom(6).hex()}"


def stem(id: str) -> str:
    """An id without its random part, if `fresh_id` may have made it."""
    return id[:12] if len(id) == 25 and id[12] == "-" else id


def _why_blank(schema: Schema, record: records.Record) -> str:
    """Why the record has nothing to score. Empty if it has something."""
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
    warn(f"{first.place}{others} has nothing to score. {first.why_blank}")


class Checker:
    """Checks records against one schema."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self._searched = bool(schema.search.names)
        self._record_check = RecordCheck(schema)
        self._known = frozenset({*schema.fields, *schema.holders, records.RESERVED, records.STEP})
        self._step_readers = tuple(attrs.evolve(each, admit=None) for each in schema.readers)
        self._typo = functools.lru_cache(256)(self._find_typo)

    def _find_typo(self, names: tuple[str, ...]) -> tuple[str, str] | None:
        schema = self.schema
        unused = {schema.id, *schema.ignore} - {schema.outcome, schema.time}
        absent = [x for x in self._known if x not in names and x not in unused]
        if schema.paths:  # What holds a given path is not absent.
            absent = [x for x in absent if not any(name.startswith(f"{x}.") for name in names)]
        for name in names:
            if name in self._known:
                continue
            holder, _, leaf = name.rpartition(".")
            beside = {x.rpartition(".")[2]: x for x in absent if x.rpartition(".")[0] == holder}
            if meant := misspelt(leaf, sorted(beside)):
                return name, beside[meant]
        return None

    def typo(self, record: records.Record) -> tuple[str, str] | None:
        """A field that the schema does not know, and the absent one that it is spelled like."""
        if holders := self.schema.holders:
            leaves = (x for name in record for x in paths.leaves(record[name], name, holders))
            return self._typo(tuple(leaves))
        return None if self._known.issuperset(record) else self._typo(tuple(record))

    def _rewards(self, record: records.Record) -> Parse:
        """A game's rewards need not be known beforehand, so `reward_range` refuses none."""
        rewards = self.schema.rewards
        return rewards if record.get(records.STEP) is None else rewards.any_reward

    def _tidied(self, given: Any, place: str) -> tuple[records.Record, importing.Reserved]:
        """A plain copy, and what the reserved field held."""
        schema = self.schema
        record = records.plain_record(given, place)
        reserved = _NO_HISTORY
        exported = record.pop(records.RESERVED, None)
        if exported not in (None, ""):
            where = f"{place}: the reserved field {records.RESERVED}"
            reserved = importing.reserved(exported, where, self._rewards(record))
        if record.get(records.STEP) is not None:
            link = validation.read(
                steps.read_link, record[records.STEP], f"{place}: {records.STEP}"
            )
            record[records.STEP] = link.to_dict() if link else {}
        paths.unshadow(record, schema.paths)
        for path in schema.paths:
            if path not in reserved.unfit:
                paths.need_open(record, path, schema.fields, place)
        return record, reserved

    def _key(self, record: records.Record, unfit: Sequence[str], place: str) -> Key:
        """An export may have a float for an id that `add` would not take as exact."""
        exact = dict(record)
        for name in unfit:
            value = value_at(record, name)
            if values.is_rounded(value):
                exact[name] = int(value)
        return keys.key(self.schema, exact, place)

    def _read(
        self, record: records.Record, readers: Iterable[Reader], place: str
    ) -> dict[str, Vector]:
        """Check each value. Gives the record's own vector, if it has one."""
        search = self.schema.search
        vectors: dict[str, Vector] = {}
        try:  # Each step sets `name` and `value`, which the error below quotes.
            for reader in readers:
                name = reader.field
                value = value_at(record, name)
                if value is not None:
                    reader.check(value)
            if search.vector:
                name = search.vector
                value = value_at(record, name)
                if value is not None:
                    vectors[DENSE] = values.vector(value)
            for name in search.fields:
                value = value_at(record, name)
                search.text({name: value})
        except ValidationError as invalid:
            field = printable(name) if isinstance(name, str) else listing(name)
            raise invalid.at(f"{place}: {field}", value) from None
        return vectors

    def entry(self, given: Any, place: str) -> Entry:
        schema = self.schema
        if self._record_check.is_plain(given):
            record, reserved = given, _NO_HISTORY
            readers = self._record_check.strict_readers
        else:
            record, reserved = self._tidied(given, place)
            readers = schema.readers if record.get(records.STEP) is None else self._step_readers
        history, note, unfit = reserved
        if unfit:
            readers = tuple(x for x in readers if set(paths.names(x.field)).isdisjoint(unfit))
        has_id = value_at(record, schema.id) is not None
        if not has_id:
            record = record | {schema.id: fresh_id(record)}
        key = self._key(record, unfit, place) if unfit else keys.key(schema, record, place)
        vectors = self._read(record, readers, place) if readers or self._searched else {}
        body = records.body_of(record, schema.search.vector) if vectors else records.encode(record)
        if (len(body) if body.isascii() else len(body.encode())) > limits.RECORD_BYTES:
            raise InputError(
                f"{place} is past the limit of {limits.RECORD_BYTES:,} bytes for a record."
            )
        text = schema.search.text(record) if schema.search.fields and not note else ""
        rated = schema.outcome is not None and value_at(record, schema.outcome) is not None
        timed = schema.time and schema.time not in unfit and not note
        typo = self.typo(record)
        return Entry(
            place=place,
            key=key,
            body=body,
            text=text,
            vectors=vectors,
            history=history,
            has_id=has_id,
            may_lose_outcome=has_id and schema.outcome is not None and not rated,
            why_blank=_why_blank(schema, record),
            superseded=note,
            solution=value_at(record, schema.solution) if schema.solution else None,
            rated=rated,
            time=value_at(record, schema.time) if timed else None,
            typo=misspelt_field(place, *typo) if typo else "",
        )


def misspelt_field(place: str, name: str, meant: str) -> str:
    return (
        f"{place} has the field {show(name)}, which the schema does not know, and lacks "
        f"{show(meant)}. Did you mean that? If not, list {show(name)} under ignore."
    )


def searchable(schema: Schema, key: Key, case: records.Record) -> Entry:
    """A stored case, to be encoded anew. Its features need not fit the schema as it is now."""
    vector = value_at(case, schema.search.vector)
    vectors: dict[str, Vector] = {} if vector is None else {DENSE: values.vector(vector)}
    return Entry(
        place=f"Case {show(key[1])}",
        key=key,
        text=schema.search.text(case),
        body=records.body_of(case, schema.search.vector),
        vectors=vectors,
        history=None,
        has_id=True,
        may_lose_outcome=False,
        why_blank="",
    )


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


def mixed_times(place: str, time: Time, other: str) -> InputError:
    """The error for a date among ticks, or the reverse. `other` describes the other time."""
    kind = "a date" if values.is_date(time) else "a tick"
    return InputError(
        f"{place} is {show(time)}, which is {kind}, and {other}. Use dates such as 2025-03-31 "
        "throughout, or ticks throughout."
    )


def _need_same_clock(schema: Schema, entry: Entry, first: Entry) -> None:
    if values.is_date(entry.time) != values.is_date(first.time):
        place = f"{entry.place}: {printable(schema.time or '')}"
        raise mixed_times(place, entry.time, f"{first.place} has {show(first.time)}")


def _need_new_key(schema: Schema, entry: Entry, digests: set[int]) -> None:
    """Refuse a key whose digest is among `digests`, and otherwise add the digest."""
    hashed = hashlib.blake2b(records.encode(entry.key).encode(), digest_size=12)
    digest = int.from_bytes(hashed.digest())
    if digest in digests:
        raise InputError(
            f"{entry.place}: {printable(schema.id)} is {show(entry.key[1])}, as in "
            "an earlier row. Give each row its own id, or remove one of the two."
        )
    digests.add(digest)


def _warn_of_repeats(schema: Schema, first: Entry, count: int) -> None:
    others = f", and so do {count - 1:,} more" if count > 1 else ""
    warn(
        f"{first.place} repeats the {printable(schema.id)} {show(first.key[1])} of an earlier "
        f"record{others}. Of those that share an id, only the last is stored. Give each its own "
        "id, or none."
    )


def checked(
    checker: Checker,
    placed: Iterable[tuple[str, Any]],
    dimension: int | None,
    skip: Callable[[InputError], object] | None = None,
    *,
    distinct: bool = False,
) -> Iterator[Entry]:
    """With `distinct`, a repeated id is an error, and not a replacement with a warning."""
    digests: set[int] = set()
    keys_seen: set[Key] = set()
    first_repeat, repeats = None, 0
    first_blank, blanks = None, 0
    first_timed: dict[Partition, Entry] = {}
    typo = ""
    for place, record in placed:
        try:
            if isinstance(record, InputError):
                raise record  # A file's reader leaves a bad row to whoever may skip it.
            entry = checker.entry(record, place)
            if entry.vectors:
                dimension = need_dimension(entry.vectors, dimension, place)
            if entry.time is not None:
                _need_same_clock(checker.schema, entry, first_timed.setdefault(entry.key[0], entry))
            if distinct:
                _need_new_key(checker.schema, entry, digests)
        except InputError as error:
            if skip is None:
                raise
            skip(error)
        else:
            typo = typo or entry.typo
            if entry.why_blank:
                first_blank = first_blank or entry
                blanks += 1
            if entry.has_id and not distinct:
                if entry.key in keys_seen:
                    first_repeat = first_repeat or entry
                    repeats += 1
                keys_seen.add(entry.key)
            yield entry
    if first_repeat:
        _warn_of_repeats(checker.schema, first_repeat, repeats)
    if typo:
        warn(typo)
    if first_blank:
        warn_of_blank(first_blank, blanks)
