"""A small vocabulary for settings. Each rule checks a value and describes it in JSON Schema."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import attrs
import numpy as np

from cbr import values
from cbr.errors import InputError, Misfit, printable, show, unknown


@attrs.frozen
class Rule:
    read: Callable[[Any, str], Any]
    json: dict[str, Any]

    def told(self, description: str) -> "Rule":
        return Rule(self.read, {**self.json, "description": description})


def refuse(place: str, value: object, expected: str) -> InputError:
    return Misfit(f"not {expected}").at(printable(place), value)


def simple(expected: str, fits: Callable[[Any], bool], **json: Any) -> Rule:
    def read(value: Any, place: str) -> Any:
        if not fits(value):
            raise refuse(place, value, expected)
        return value

    return Rule(read, json)


def parsed(parse: Callable[[Any], Any], **json: Any) -> Rule:
    def read(value: Any, place: str) -> Any:
        try:
            return parse(value)
        except Misfit as misfit:
            raise misfit.at(printable(place), value) from None

    return Rule(read, json)


def real(expected: str, low: float = -math.inf, high: float = math.inf, **json: Any) -> Rule:
    def parse(value: Any) -> float:
        if not values.is_number(value) or not low <= (number := values.number(value)) <= high:
            raise Misfit(f"not {expected}")
        return value if type(value) is int else number

    return parsed(parse, type="number", **json)


def whole(low: int, high: int) -> Rule:
    def parse(value: Any) -> int:
        if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < low:
            raise Misfit(f"not a whole number of {low} or more")
        if value > high:
            raise Misfit(f"past the limit of {high:,}")
        return int(value)

    return parsed(parse, type="integer", minimum=low, maximum=high)


def choice(*options: str) -> Rule:
    def read(value: Any, place: str) -> str:
        if not isinstance(value, str) or value not in options:
            raise unknown("value", value, options, printable(place))
        return value

    return Rule(read, {"enum": list(options)})


def many(rule: Rule, fewest: int = 0, most: int = 100_000) -> Rule:
    def read(value: Any, place: str) -> tuple[Any, ...]:
        if not isinstance(value, list | tuple) or not fewest <= len(value) <= most:
            size = f" of {fewest}" + ("" if fewest == most else f" to {most:,}") if fewest else ""
            raise refuse(place, value, f"a list{size}")
        return tuple(rule.read(item, f"{place}[{at}]") for at, item in enumerate(value))

    return Rule(read, {"type": "array", "items": rule.json, "minItems": fewest, "maxItems": most})


def _entries(value: Any, place: str) -> Iterable[tuple[str, Any]]:
    if not isinstance(value, dict | Mapping) or not all(isinstance(key, str) for key in value):
        raise refuse(place or "The schema", value, "a table of names and values")
    return value.items()


def named(rule: Rule) -> Rule:
    """A table whose keys are the user's."""

    def read(value: Any, place: str) -> dict[str, Any]:
        return {name: rule.read(item, f"{place}.{name}") for name, item in _entries(value, place)}

    return Rule(read, {"type": "object", "additionalProperties": rule.json})


def table(rules: Mapping[str, Rule], required: tuple[str, ...] = ()) -> Rule:
    """A table with known keys. None stands for a key that was left out."""

    def read(value: Any, place: str) -> dict[str, Any]:
        result = {}
        for name, item in _entries(value, place):
            if name not in rules:
                raise unknown("key", name, rules, printable(place))
            if item is not None:
                result[name] = rules[name].read(item, f"{place}.{name}" if place else name)
        for name in required:
            if name not in result:
                raise InputError(f"{printable(place)} lacks the key {show(name)}. Add it.")
        return result

    properties = {name: rule.json for name, rule in rules.items()}
    json = {"type": "object", "properties": properties, "additionalProperties": False}
    return Rule(read, json | ({"required": list(required)} if required else {}))


def either(kinds: type | tuple[type, ...], rule: Rule, otherwise: Rule) -> Rule:
    """One rule for values of the given Python types, and another for the rest."""
    return Rule(
        lambda value, place: (rule if isinstance(value, kinds) else otherwise).read(value, place),
        {"anyOf": [rule.json, otherwise.json]},
    )


TEXT = simple("text", lambda value: isinstance(value, str), type="string")
NAME = simple("a name", lambda value: isinstance(value, str) and bool(value), type="string")
FLAG = simple("true or false", lambda value: isinstance(value, bool), type="boolean")
NUMBER = real("a number")
WEIGHT = real("a number of 0 or more", 0, minimum=0)
POSITIVE = real("a number above 0", math.ulp(0), exclusiveMinimum=0)
SHARE = real("a number from 0 to 1", 0, 1, minimum=0, maximum=1)
