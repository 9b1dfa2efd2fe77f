"""The shapes of settings, as types that msgspec checks and describes in JSON Schema.

msgspec says whether a value fits. It names neither the value nor a mapping's key, so one that does
not fit is taken apart here until the part at fault is found.
"""

import contextlib
import io
import itertools
import os
import sys
import types
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

import msgspec
from msgspec import Meta

from cbr.core import records, values
from cbr.errors import InputError, ValidationError, printable, show, unknown

Shape = Any
"""A type. Its `title` says what is expected, and `extra["read"]` may convert other input."""
_T = TypeVar("_T")
_SCALARS = {str, int, float, bool, type(None)}
_META = ("title", "extra", "le", "min_length", "max_length")
_TABLES = itertools.count()
_FINITE = sys.float_info.max

Text = Annotated[str, Meta(title="text")]
Name = Annotated[str, Meta(min_length=1, title="a name")]
Flag = Annotated[bool, Meta(title="true or false")]
Number = Annotated[float, Meta(ge=-_FINITE, le=_FINITE, title="a number")]
Weight = Annotated[float, Meta(ge=0, le=_FINITE, title="a number of 0 or more")]
Positive = Annotated[float, Meta(gt=0, le=_FINITE, title="a number above 0")]
Word = Annotated[
    str,
    Meta(
        title="a word or a number",
        extra={"read": values.spelling},
        extra_json_schema={"type": ["string", "number", "boolean"]},
    ),
]
Share = Annotated[float, Meta(ge=0, le=1, title="a number from 0 to 1")]


def annotated(shape: Shape, **meta: Any) -> Shape:
    return Annotated[shape, Meta(**meta)]


def described(shape: Shape, description: str) -> Shape:
    return annotated(shape, description=description)


def all_described(**keys: tuple[Shape, str]) -> dict[str, Shape]:
    return {name: described(shape, text) for name, (shape, text) in keys.items()}


def choice(*options: str) -> Shape:
    return Literal[options]


def integer(low: int, high: int | None = None) -> Shape:
    return annotated(int, ge=low, le=high, title=f"a whole number of {low} or more")


Count = integer(1, 2**62)


def many(item: Shape, fewest: int = 0, most: int = 100_000) -> Shape:
    if not fewest:
        size = ""
    elif fewest == most:
        size = f" of {fewest}"
    else:
        size = f" of {fewest} to {most:,}"
    return annotated(list[item], min_length=fewest, max_length=most, title=f"a list{size}")


def named(item: Shape) -> Shape:
    """A table whose keys are the user's."""
    return dict[str, item]


def table(keys: Mapping[str, Shape], required: tuple[str, ...] = ()) -> Shape:
    """Make the shape of a table with known keys, in which None stands for a key left out.

    Args:
        keys: Each key's shape.
        required: The keys that must be there.

    Returns:
        A type for `check` and `json_schema`.
    """
    fields = [
        (name, shape, msgspec.NODEFAULT if name in required else msgspec.UNSET)
        for name, shape in keys.items()
    ]
    name = f"Table{next(_TABLES)}"  # JSON Schema tells the parts of a shape apart by their names.
    return msgspec.defstruct(name, fields, kw_only=True, forbid_unknown_fields=True)


def read(parse: Callable[[Any], _T], value: Any, place: str) -> _T:
    """Parse a value, and say where it stands if that fails."""
    try:
        return parse(value)
    except ValidationError as invalid:
        raise invalid.at(printable(place), value) from None


def feature_names(
    given: Any, place: str, known: Collection[str], fields: Iterable[str], fewest: int = 0
) -> list[str]:
    """One name or several, spelled as in `fields`. Each must be `known`."""
    several = isinstance(given, Iterable) and not isinstance(given, str)
    items = read(values.drained, given, place) if several else [given]
    listed = check(items, many(Name, fewest), place)
    names = list(records.respelled(listed, fields).values())
    for name in names:
        if name not in known:
            raise unknown("feature", name, known, place)
    return names


def path(value: Any) -> Path:
    if not isinstance(value, str | os.PathLike) or "\0" in str(value):
        raise refuse("path", value, "a file's path")
    return Path(value).expanduser()


def is_open(file: Any, to: Literal["read", "write"]) -> bool:
    """Whether this is a file of bytes that can now be read, or written."""
    if not isinstance(file, io.IOBase):
        return hasattr(file, to)
    if isinstance(file, io.TextIOBase) or file.closed:
        return False
    ways = {"read": file.readable(), "write": file.writable()}
    return ways[to] or not any(ways.values())  # A subclass may report neither.


def refuse(place: str, value: object, expected: str) -> InputError:
    return ValidationError(f"not {expected}").at(printable(place or "The schema"), value)


def check(value: Any, shape: Shape, place: str) -> Any:
    """Check a value against a type that msgspec knows.

    Args:
        value: What a user gave.
        shape: The type. The `title` of its `msgspec.Meta` says what is expected.
        place: Where the value stands, for the error.

    Returns:
        The value, with NumPy's numbers and the like made plain.

    Raises:
        InputError: It does not fit. The message names the part at fault.

    Examples:
        >>> check({"k": 3, "depth": None}, table({"k": int, "depth": int}), "ranking")
        {'k': 3}
        >>> check({"x": -1}, named(Weight), "weights")
        Traceback (most recent call last):
        cbr.errors.InputError: weights.x is -1, not a number of 0 or more.
    """
    if _fits(value, shape):
        return value
    kind, meta = _unwrapped(shape)
    if kind is Any:
        return value
    for option in get_args(kind) if get_origin(kind) in (Union, types.UnionType) else [shape]:
        if (parts := _check_parts(value, option, place)) is not None:
            return parts
    with contextlib.suppress(ValidationError):
        if values.is_number(value):
            number = values.number(value)
            if _fits(number, shape):
                return number
            if kind is int and number.is_integer() and not values.is_rounded(number):
                value = int(number)  # Godot's JSON, among others, writes 2 as 2.0.
    convert = meta.get("extra", {}).get("read", records.plain)
    simple = read(convert, value, place)
    if _fits(simple, shape):
        return simple
    if get_origin(kind) is Literal:
        raise unknown("value", value, get_args(kind), printable(place))
    if kind is int and type(simple) is int and simple > meta.get("le", simple):
        raise ValidationError(f"past the limit of {meta['le']:,}").at(printable(place), value)
    raise refuse(place, value, meta.get("title", "a table of names and values"))


def _is_plain(value: Any, seen: set[int]) -> bool:
    """Whether a value is made of built-in types alone. A repeated container is checked once."""
    if type(value) not in (dict, list, tuple):
        return type(value) in _SCALARS
    if id(value) in seen:
        return True
    seen.add(id(value))
    return all(_is_plain(x, seen) for x in (value.values() if type(value) is dict else value))


def _fits(value: Any, shape: Shape) -> bool:
    """Only plain values can fit: msgspec takes any mapping for a table, ignoring unknown keys."""
    try:
        if plain := _is_plain(value, set()):
            msgspec.convert(value, shape)
    except (msgspec.ValidationError, UnicodeError, RecursionError):
        return False
    return plain


def _unwrapped(shape: Shape) -> tuple[Any, dict[str, Any]]:
    """A shape's bare type, and what its `Meta` annotations set."""
    kind, *metas = get_args(shape) if hasattr(shape, "__metadata__") else (shape,)
    settings = ((name, getattr(meta, name)) for meta in metas for name in _META)
    return kind, {name: value for name, value in settings if value is not None}


def _check_parts(value: Any, shape: Shape, place: str) -> Any:
    """A table or a list, item by item. None if the value is not the container that is expected."""
    kind, meta = _unwrapped(shape)
    if get_origin(kind) is list and isinstance(value, list | tuple):
        if len(value) > meta["max_length"] and not meta["min_length"]:
            raise InputError(f"{place} is past the limit of {meta['max_length']:,} items.")
        if not meta["min_length"] <= len(value) <= meta["max_length"]:
            return None
        return [check(item, get_args(kind)[0], f"{place}[{at}]") for at, item in enumerate(value)]
    if not isinstance(value, Mapping) or not all(isinstance(name, str) for name in value):
        return None
    if get_origin(kind) is dict:
        return {name: check(value[name], get_args(kind)[1], f"{place}.{name}") for name in value}
    return _check_keys(value, kind, place) if hasattr(kind, "__struct_fields__") else None


def _check_keys(value: Mapping[str, Any], shape: Shape, place: str) -> dict[str, Any]:
    fields = {field.name: field for field in msgspec.structs.fields(shape)}
    result = {}
    for name, item in value.items():
        if name not in fields:
            raise unknown("key", name, fields, printable(place))
        if item is not None:
            result[name] = check(item, fields[name].type, f"{place}.{name}" if place else name)
    for name, field in fields.items():
        if field.required and name not in result:
            raise InputError(f"{printable(place)} lacks the key {show(name)}. Add it.")
    return result


def json_schema(shape: Shape) -> dict[str, Any]:
    """Describe a shape for editors and OpenAPI.

    Args:
        shape: A type, as `check` takes it.

    Returns:
        Its JSON Schema, in one piece.
    """
    (root,), parts = msgspec.json.schema_components([shape], ref_template="{name}")

    def tidy(node: Any) -> Any:
        if isinstance(node, list):
            return [tidy(item) for item in node]
        if not isinstance(node, dict):
            return node
        merged = parts.get(node.get("$ref", ""), {}) | node
        return {
            key: tidy(item)
            for key, item in merged.items()
            if key not in ("$ref", "title") and item not in (_FINITE, -_FINITE, [])
        }

    return dict(tidy(root))
