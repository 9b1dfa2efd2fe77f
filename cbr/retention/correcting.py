"""Changing some fields of a stored record, without undoing what others changed meanwhile."""

import contextlib
from collections.abc import Mapping
from typing import Any

from cbr.core import paths, records, values
from cbr.core.backend import Key, scope_of
from cbr.core.locks import Use
from cbr.core.records import Record
from cbr.core.warnings import warn
from cbr.engine import Engine
from cbr.errors import Conflict, InputError, Unavailable, ValidationError, misspelt, printable, show
from cbr.retention.add import replace_if_unchanged
from cbr.revision import locating
from cbr.schema.schema import Schema
from cbr.storage import keys, supersession

_MOST_TRIES = 100


def correct(engine: Engine, key: Key, changes: object, expected: object) -> Record:
    """Each round reads the record anew, and only another's write to it causes a further round."""
    schema = engine.store.schema
    new = _fields(changes, "changes")
    old = {} if expected is None else _fields(expected, "expected")
    for _ in range(_MOST_TRIES):
        stored = _stored(engine, key)
        _need_expected(stored, old)
        record = _changed(stored, new)
        _need_same_key(schema, record, key)
        _need_outcome_kept(schema, stored, record)
        if replace_if_unchanged(engine, stored, record):
            _warn_of_typos(schema, stored, new)
            return record
    raise Unavailable(f"Others kept changing the case {show(key[1])}, so it was not corrected.")


def _fields(given: object, place: str) -> Record:
    fields = keys.mapping(given, place)
    return dict.fromkeys(fields) | records.plain_record(fields, place)


def _stored(engine: Engine, key: Key) -> Record:
    schema = engine.store.schema
    with engine.store.lock(Use.QUERY, (scope_of(key[0]),)):
        found = locating.look_up(engine, key)
        if found is None or found.is_merged:
            raise locating.absent(schema, key)
        if supersession.split(found.point)[1]:
            raise InputError(f"The case {show(key[1])} is superseded. Reinstate it to correct it.")
        return found.record(schema)


def _is_same(stored: Any, expected: Any) -> bool:
    """A command line has only text, so "7" is the same as 7."""
    with contextlib.suppress(ValidationError):
        return values.spelling(stored) == values.spelling(expected)
    return bool(stored == expected)


def _need_expected(stored: Record, expected: Mapping[str, Any]) -> None:
    for name, value in expected.items():
        found = paths.value_at(stored, name)
        if not _is_same(found, value):
            raise Conflict(
                f"{printable(name)} is {show(found)}, not the expected {show(value)}, so nothing "
                "was changed. Read the case again, and decide whether your change still holds."
            )


def _changed(stored: Record, changes: Mapping[str, Any]) -> Record:
    for name in changes:
        holders = () if name in stored else paths.prefixes(name)
        if any(isinstance(paths.value_at(stored, holder), list) for holder in holders):
            raise InputError(f"{printable(name)} is inside a list. Give the whole list.")
    removed = [name for name, value in changes.items() if value is None]
    kept = {name: value for name, value in changes.items() if value is not None}
    return paths.replaced(paths.without(stored, removed), kept)


def _need_outcome_kept(schema: Schema, stored: Record, record: Record) -> None:
    """A replaced record's outcome stays in the case's history, where it would go on counting."""
    before, after = (paths.value_at(each, schema.outcome) for each in (stored, record))
    if not values.is_missing(before) and values.is_missing(after):
        raise InputError(
            f"A correction cannot remove the outcome {printable(str(schema.outcome))}. Give it "
            'another value, or delete it from the case\'s outcomes, where its event id is "".'
        )


def _warn_of_typos(schema: Schema, stored: Record, changes: Mapping[str, Any]) -> None:
    known = [*schema.fields, *stored]
    for name in changes:
        is_new = name not in known and not paths.is_given(stored, name)
        if is_new and (meant := misspelt(name, known)):
            warn(f"The case had no field {show(name)}. Did you mean {show(meant)}?")


def _need_same_key(schema: Schema, record: Record, key: Key) -> None:
    if keys.key(schema, record, "The corrected record") != key:
        raise InputError(
            "A correction cannot change a case's id or identity. Add it under the new key, and "
            "delete the old one."
        )
