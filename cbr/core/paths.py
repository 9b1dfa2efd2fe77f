"""Fields of a nested record, named as in "me.hp". A flat field of that very name comes first."""

import contextlib
from collections.abc import Container, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from cbr.core import limits, values
from cbr.errors import InputError, ValidationError, printable, show

Field = str | tuple[str, ...]
"""One field, or several that are read together as a mapping."""


class Flat(str):
    """A name whose dots are not a path, such as the column "a.1" beside a feature "a"."""


class _Blocked(NamedTuple):
    """A value that has no fields, and the part of the path that is left."""

    value: object
    rest: str


def names(field: Field | None) -> tuple[str, ...]:
    return (field,) if isinstance(field, str) else field or ()


def prefixes(path: str) -> Iterator[str]:
    """
    >>> list(prefixes("me.base.hp"))
    ['me', 'me.base']
    """
    return (path[:at] for at, letter in enumerate(path[:-1]) if letter == "." and at)


def _opened(holder: Any) -> Any:
    """A part of a query in the form that a stored record would have. Its items are not read."""
    if isinstance(holder, Mapping) and not all(type(name) is str for name in holder):
        with contextlib.suppress(ValidationError):
            return {values.spelling(name): inner for name, inner in holder.items()}
    if isinstance(holder, np.ndarray) and holder.size <= limits.RECORD_BYTES:
        return holder.tolist()
    return values.structure(holder)


def _walk(holder: Any, path: str) -> Any:
    holder = _opened(holder)
    if isinstance(holder, list | tuple):
        place, dot, rest = path.partition(".")
        if not (place.isascii() and place.isdigit() and len(place) < 10):
            return _Blocked(holder, path)
        item = holder[int(place)] if int(place) < len(holder) else None
        return _walk(item, rest) if dot else item
    if not isinstance(holder, Mapping):
        return None if values.is_missing(holder) else _Blocked(holder, path)
    if path in holder:
        return holder[path]
    found = None
    for prefix in prefixes(path):
        if found is None and prefix in holder:
            found = _walk(holder[prefix], path[len(prefix) + 1 :])
    return found


def value_at(record: Mapping[str, Any], field: Field | None) -> Any:
    """Read a field as a schema names it.

    Args:
        record: A case or a query.
        field: A name, a path such as "me.hp", or several of them, as `schema.solution` may be.

    Returns:
        The value, or None if the record lacks it. For several, a mapping of each to its value.

    Examples:
        >>> value_at({"me": {"hp": 3, "at": [5, 6]}}, ("me.hp", "me.at.1"))
        {'me.hp': 3, 'me.at.1': 6}
    """
    if isinstance(field, str):
        value = record.get(field)
        if value is not None or "." not in field or type(field) is Flat:
            return value
        value = _walk(record, field)
        return None if type(value) is _Blocked else value
    by_name = {name: value_at(record, name) for name in field or ()}
    return by_name if any(value is not None for value in by_name.values()) else None


def is_given(record: Mapping[str, Any], path: str) -> bool:
    """Whether the record names the field, even if it gives None for the field or for its holder."""
    if path in record:
        return True
    for prefix in prefixes(path):
        if prefix in record:
            inner = _opened(record[prefix])
            if not isinstance(inner, Mapping) or is_given(inner, path[len(prefix) + 1 :]):
                return True
    return False


def obstacle(record: Mapping[str, Any], path: str, named: Container[str]) -> str | None:
    """Why a path cannot be followed, if so. Beside a `named` field "a", "a.1" may be flat."""
    blocked = _walk(record, path)
    if type(blocked) is not _Blocked:
        return None
    prefix = path[: -len(blocked.rest) - 1]
    if prefix in named:
        return None
    fix = "Make it a mapping, or leave it out"
    if isinstance(blocked.value, list | tuple):
        fix = 'Give a place in the list, such as 0, or make it a feature with type = "objects"'
    return (
        f"{printable(path)} cannot be reached: {printable(prefix)} is {show(blocked.value)}, which "
        f"has no field {show(blocked.rest)}. {fix}"
    )


def need_open(record: Mapping[str, Any], path: str, named: Container[str], place: str) -> None:
    if problem := obstacle(record, path, named):
        raise InputError(f"{place}: {problem}.")


def unshadow(record: dict[str, Any], named: Iterable[str]) -> None:
    """Drop the null of a blank column "me.hp", where it would hide the value in the column "me"."""
    for path in named:
        if record.get(path, ...) is None:
            rest = {name: value for name, value in record.items() if name != path}
            if value_at(rest, path) is not None:
                del record[path]


def replaced(record: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A copy with some values changed, each inside the mapping that holds it, if there is one.

    >>> replaced({"me": {"hp": 1, "mp": 2}}, {"me.hp": 3, "foe.hp": 4})
    {'me': {'hp': 3, 'mp': 2}, 'foe.hp': 4}
    """
    result = dict(record)
    for path, value in changes.items():
        holder = next((x for x in prefixes(path) if isinstance(result.get(x), Mapping)), None)
        if holder is None or path in result:
            result[path] = value
        else:
            result[holder] = replaced(result[holder], {path[len(holder) + 1 :]: value})
    return result


def without(record: Mapping[str, Any], fields: Iterable[str]) -> dict[str, Any]:
    """A copy that lacks some fields.

    >>> without({"me": {"hp": 1, "mp": 2}, "at": 3}, ["me.hp", "at"])
    {'me': {'mp': 2}}
    """
    result = dict(record)
    for path in fields:
        if path in result:
            del result[path]
        elif "." in path:
            for holder in prefixes(path):
                if isinstance(result.get(holder), Mapping):
                    result[holder] = without(result[holder], [path[len(holder) + 1 :]])
    return result


def leaves(value: Any, name: str, holders: Container[str]) -> Iterator[str]:
    """The paths to a value's parts. Only the mappings that `holders` lists are entered."""
    if name in holders:
        value = _opened(value)
    if name in holders and isinstance(value, Mapping):
        for part, inner in value.items():
            yield from leaves(inner, f"{name}.{part}", holders)
    else:
        yield name
