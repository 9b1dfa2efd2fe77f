"""Identity values and ids, as callers give them."""

from collections.abc import Mapping
from collections.abc import Set as AbstractSet
from typing import Any

import numpy as np

from cbr.core import records, validation, values
from cbr.core.backend import Key, Partition, Scope
from cbr.core.paths import leaves, value_at
from cbr.errors import InputError, ValidationError, nearest, printable, show, unknown
from cbr.schema.schema import Schema


def mapping(value: Any, place: str) -> Mapping[str, Any]:
    if type(value) is dict:
        return value
    if not hasattr(value, "items"):
        raise InputError(f"{place} is {show(value)}, not a mapping of fields to values.")
    return dict(value.items())


def _simple_key(value: object) -> str | None:
    """A fast path: the text of a short ASCII key or an integer. None if it needs all checks."""
    if type(value) is str:
        return value if len(value) < 99 and value.isascii() and value.strip() else None
    return str(value) if type(value) is int and value.bit_length() < 99 else None


def _exact(value: object, name: str, place: str) -> str:
    try:
        return values.key(records.plain(value))
    except ValidationError as invalid:
        raise invalid.at(f"{place}: {printable(name)}", value) from None


def _field(record: Mapping[str, Any], name: str, place: str, role: str, fix: str) -> Any:
    value = value_at(record, name)
    if type(value) is not str and values.is_missing(value):
        close = nearest(name, map(str, record.keys() - {name}), cutoff=0.8)
        hint = f" It has {show(close)}." if close else ""
        raise InputError(f"{place} lacks the {role} field {show(name)}.{hint} {fix}")
    if value is values.ANY and role == "id":
        raise InputError(f"{place}: {printable(name)} is cbr.ANY. Give one id.")
    return value


def partition(schema: Schema, record: Mapping[str, Any], place: str) -> Partition:
    identity = []
    for name in schema.identity:
        if plain := _simple_key(record.get(name)):
            identity.append(plain)
            continue
        value = _field(record, name, place, "identity", "Give it a value.")
        if value is values.ANY:
            raise InputError(f"{place}: {printable(name)} is cbr.ANY. Give one value here.")
        identity.append(_exact(value, name, place))
    return tuple(identity)


def key(schema: Schema, record: Any, place: str = "The key") -> Key:
    id = _simple_key(record.get(schema.id)) if type(record) is dict else None
    if id:
        return (partition(schema, record, place) if schema.identity else ()), id
    if not hasattr(record, "items"):
        example = ", ".join(f"{show(name)}: ..." for name in (*schema.identity, schema.id))
        raise InputError(f"{place} is {show(record)}. Give a mapping, such as {{{example}}}.")
    record = mapping(record, place)
    id = _field(record, schema.id, place, "id", "Give it a value.")
    return partition(schema, record, place), _exact(id, schema.id, place)


def to_mapping(schema: Schema, key: Key) -> dict[str, str]:
    """A key as the mapping that callers pass."""
    return dict(zip((*schema.identity, schema.id), (*key[0], key[1]), strict=True))


def scope(schema: Schema, query: Mapping[str, Any], place: str) -> Scope:
    if not schema.identity:
        return ()
    wanted: list[tuple[str, ...] | None] = []
    for name in schema.identity:
        if plain := _simple_key(query.get(name)):
            wanted.append((plain,))
            continue
        fix = 'Give a value, a list, or cbr.ANY (--any on the command line, {"any": true} in JSON).'
        value = _field(query, name, place, "identity", fix)
        if value is values.ANY or (type(value) is dict and value == {"any": True}):
            wanted.append(None)
        elif isinstance(value, list | tuple | AbstractSet | np.ndarray):
            listed = validation.read(values.drained, value, f"{place}: {name}")
            wanted.append(tuple(sorted({_exact(item, name, place) for item in listed})))
        else:
            wanted.append((_exact(value, name, place),))
    return tuple(wanted)


def named_scope(schema: Schema, identity: Any) -> Scope:
    """The scope of a call that takes identity values alone. None stands for the whole base."""
    if identity is None:
        return (None,) * len(schema.identity)
    given = mapping(identity, "The identity")
    holders = schema.holders.difference(schema.identity)
    for name, value in given.items():
        for path in leaves(value, name, holders):
            if path not in schema.identity:  # Ignoring it would select more cases than were meant.
                raise unknown("identity field", path, schema.identity)
    return scope(schema, given, "The identity")


def scope_in(schema: Schema, query: Any) -> Scope:
    """As `named_scope`, for a call that changes and returns nothing: a whole query will do."""
    if query is None:
        return named_scope(schema, None)
    return scope(schema, mapping(query, "The identity"), "The identity")


def _wanted_to_json(wanted: tuple[str, ...] | None) -> Any:
    if wanted is None:
        return {"any": True}
    return wanted[0] if len(wanted) == 1 else list(wanted)


def scope_to_json(schema: Schema, scope: Scope) -> dict[str, Any]:
    return {
        name: _wanted_to_json(wanted) for name, wanted in zip(schema.identity, scope, strict=True)
    }
