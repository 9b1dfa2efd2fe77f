"""From the words of a command to the values that the library takes."""

import itertools
import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from cbr import ANY, InputError, Schema
from cbr.cli.command import TABLES, Arguments
from cbr.frontend import (
    RANKING_SHAPES,
    number_or_text,
    respelled,
    show,
    split_list,
    unknown,
    value_at,
)

_EQUALS = re.compile("=")
_SIGNS = re.compile("<=|>=|!=|==|=|<|>")
_MOST_SIGNS = 20
_LABEL_TYPES = ("categorical", "boolean", "text")
_COMPARISONS = {"<": "lt", "<=": "lte", ">": "gt", ">=": "gte"}
_BOUNDS = {"min": "gte", "max": "lte"}


def _split(word: str, signs: re.Pattern[str], known: Collection[str]) -> tuple[str, ...] | None:
    """A name, a sign and a value. Both ends may hold signs, so the longest known name wins.

    >>> _split("Over>2.5 <= 1.5", _SIGNS, ["Over", "Over>2.5"]), _split("pay=<=50K", _SIGNS, [])
    (('Over>2.5', '<=', '1.5'), ('pay', '=', '<=50K'))
    """
    word = word.strip()
    found = filter(None, (signs.match(word, at) for at in range(1, len(word))))
    first = itertools.islice(found, _MOST_SIGNS)
    splits = [(word[: x.start()].strip(), x[0], word[x.end() :].strip()) for x in first]
    for split in reversed(splits):
        if respelled(split[:1], known)[split[0]] in known:
            return split
    # A bound is a number or a date, so if another sign follows, this one is part of the name.
    likely = (x for x in splits if x[1] not in _COMPARISONS or not signs.search(x[2]))
    return next(likely, None)


def pairs(words: Iterable[str], known: Collection[str] = ()) -> list[tuple[str, str]]:
    """Split each NAME=VALUE. A name takes the spelling that it has in `known`."""
    split = []
    for word in words:
        if not (parts := _split(word, _EQUALS, known)):
            raise InputError(f"{show(word)} is not FIELD=VALUE. Quote it if it has spaces.")
        name, _, value = parts
        split.append((name, value))
    names = respelled([name for name, _ in split], known)
    return [(names[name], value) for name, value in split]


def number_or_interval(text: str) -> Any:
    """
    >>> [number_or_interval(text) for text in ("5000..9000", "..7", "2025-03-31")]
    [{'min': 5000, 'max': 9000}, {'max': 7}, '2025-03-31']
    """
    if ".." not in text:
        return number_or_text(text)
    ends = zip(("min", "max"), map(str.strip, text.split("..", 1)), strict=True)
    return {side: number_or_text(end) for side, end in ends if end}


def known_fields(schema: Schema) -> list[str]:
    """The schema's fields, and those that its paths lead through."""
    return [*schema.fields, *sorted(schema.holders)]


def structure(text: str, place: str) -> Any:
    """A list or a mapping, if the text is one in JSON. A list may also be typed as [a, b]."""
    try:
        return json.loads(text) if text.startswith(("[", "{")) else text
    except (ValueError, RecursionError) as error:
        if re.match(r'\[?\s*\{\s*"', text):
            raise InputError(f"{place} {show(text)} is not valid JSON: {error}.") from None
        return text


def _value(name: str, text: str, schema: Schema) -> Any:
    feature = schema.features.get(name)
    if feature and feature.takes_intervals:
        return number_or_interval(text)
    if name in (schema.id, *schema.identity, *schema.search.names):
        return text
    if feature and feature.type in _LABEL_TYPES:
        return text
    return structure(text, name)


def fields(words: Iterable[str], schema: Schema, any_fields: Iterable[str] = ()) -> dict[str, Any]:
    """An identity field or a category that is given several times asks for any of those."""
    values: dict[str, Any] = {}
    for name, text in pairs(words, known_fields(schema)):
        feature = schema.features.get(name)
        if name not in values:
            values[name] = _value(name, text, schema)
        elif name in schema.identity or (feature and feature.type in _LABEL_TYPES):
            earlier = values[name] if isinstance(values[name], list) else [values[name]]
            values[name] = [*earlier, text]
        else:
            raise InputError(f"{show(name)} is given twice. Give it once.")
    for name in respelled(any_fields, schema.identity).values():
        if name not in schema.identity:
            raise unknown("identity field", name, schema.identity, "--any")
        values[name] = ANY
    return values


def identity(words: Iterable[str], schema: Schema) -> dict[str, Any]:
    """An identity field that is left out takes any value."""
    given = fields(words, schema)
    return {name: ANY for name in schema.identity if value_at(given, name) is None} | given


def ids(arguments: Arguments, schema: Schema) -> tuple[dict[str, Any], list[str]]:
    """The identity values among the words, and the ids, bare or as id=17."""
    named = [word for word in arguments.fields if "=" in word]
    given = fields(named, schema, getattr(arguments, "any", ()))
    case_ids = [word for word in arguments.fields if "=" not in word]
    if schema.id in given:
        case_ids.append(given.pop(schema.id))
    if others := given.keys() - set(schema.identity):
        raise unknown("key field", next(iter(others)), (*schema.identity, schema.id))
    return given, case_ids


def key(arguments: Arguments, schema: Schema) -> dict[str, Any]:
    identity_values, case_ids = ids(arguments, schema)
    if len(case_ids) != 1:
        raise InputError(f"Give the id of one case, not {len(case_ids)}.")
    return identity_values | {schema.id: case_ids[0]}


def record(words: Iterable[str], schema: Schema) -> dict[str, Any]:
    """A case to store. Labels and codes such as 007 stay text, and an empty value is missing."""
    values = fields(words, schema)
    numeric = {schema.outcome, schema.time, schema.salience, schema.confidence, schema.half_life}
    if not schema.has_plans:
        for name in schema.solution_fields:
            is_whole = re.fullmatch(r"-?\d+(\.0)?", str(values.get(name)))
            # A class such as 1.10 is a code.
            if is_whole or schema.reuse_settings.type != "categorical":
                numeric.add(name)
    for name, value in values.items():
        if name not in known_fields(schema):  # A typo would be stored for good, and never scored.
            raise unknown("field", name, schema.fields)
        if name in numeric and isinstance(value, str) and not re.match(r"0\d", value):
            values[name] = number_or_text(value)
    return {name: value for name, value in values.items() if value != ""}


def next_state(words: list[str] | None, schema: Schema) -> Any:
    """As `retain` takes it. The flag with no words says that the game ended."""
    return ... if words is None else record(words, schema) or None


def _from_json(word: str, flag: str) -> dict[str, Any]:
    try:
        return dict(json.loads(word))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{flag} {show(word)} is not valid JSON: {error}.") from None


def _conditions(word: str, schema: Schema) -> Iterator[tuple[str, Any]]:
    if word.lstrip().startswith("{"):
        yield from _from_json(word, "--where").items()
        return
    if not (parts := _split(word, _SIGNS, schema.fields)):
        raise InputError(f"--where {show(word)} is no condition. Write it like 'price<=9000'.")
    typed, sign, text = parts
    name = respelled([typed], schema.fields)[typed]
    feature = schema.features.get(name)
    labelled = feature and not feature.takes_intervals
    if sign in _COMPARISONS:
        yield name, {_COMPARISONS[sign]: text if labelled else number_or_text(text)}
    elif sign != "!=" and ".." in text and not labelled:
        yield name, {_BOUNDS[side]: end for side, end in number_or_interval(text).items()}
    else:
        listed: list[Any] = [part.strip() for part in text.split(",")]
        if not feature and name not in (schema.id, *schema.identity):
            # No type is declared for the field, so it may be stored as a number or as text.
            listed += [x for x in map(number_or_text, listed) if not isinstance(x, str)]
        yield name, {"not_in" if sign == "!=" else "in": listed}


def where(words: Iterable[str], schema: Schema) -> dict[str, Any] | None:
    merged: dict[str, Any] = {}
    for word in words:
        for name, tests in _conditions(word, schema):
            if name not in merged:
                merged[name] = tests
            elif (
                isinstance(merged[name], dict)
                and isinstance(tests, dict)
                and not merged[name].keys() & tests.keys()
            ):
                merged[name] |= tests
            else:
                raise InputError(f"--where has two such conditions on {show(name)}. Join them.")
    return merged or None


def ranking_of(given: Mapping[str, Any], schema: Schema) -> dict[str, Any]:
    """Ranking keywords, from the text that was typed for each."""
    keywords: dict[str, Any] = {}
    for name, value in given.items():
        if name not in RANKING_SHAPES:
            raise unknown("ranking key", name, RANKING_SHAPES)
        if value in ("none", ["none"]):
            keywords[name] = None
        elif name in TABLES:
            parts = [part for word in value for part in re.split(r"(?<=\d),", word)]
            spellings = schema.features if name == "weights" else ()
            keywords[name] = {key: number_or_text(text) for key, text in pairs(parts, spellings)}
        else:
            keywords[name] = number_or_text(value)
    return keywords


def ranking(arguments: Arguments, schema: Schema) -> dict[str, Any]:
    flags = {name: getattr(arguments, name) for name in RANKING_SHAPES}
    return ranking_of({name: text for name, text in flags.items() if text is not None}, schema)


def costs(words: list[str] | None) -> Any:
    """
    >>> costs(["bad:good=5", ">50K:<=50K=2"]), costs(["none"])
    ({'bad': {'good': 5}, '>50K': {'<=50K': 2}}, {})
    """
    if words is None:
        return None
    matrix: dict[str, Any] = {}
    for word in (word.strip() for word in words if word != "none"):
        if word.startswith("{"):
            matrix |= _from_json(word, "--costs")
            continue
        pair, _, cost = word.rpartition("=")
        if pair.count(":") != 1 or re.search(r"=[\d.]+,", pair):
            raise InputError(
                f"--costs {show(word)} is not TRUTH:ADVICE=COST. Repeat the flag for each cost, "
                """or give JSON, such as '{"bad": {"good": 5}}'."""
            )
        truth, advice = map(str.strip, pair.split(":"))
        if not isinstance(matrix.get(truth), dict):
            matrix[truth] = {}
        matrix[truth][advice] = number_or_text(cost.strip())
    return matrix


def options(words: Iterable[str], flag: str) -> list[Any]:
    """
    >>> options(["rush,flank", '{"go": 1}', "[[0, 1], [2, 2]]"], "--among")
    ['rush', 'flank', {'go': 1}, [0, 1], [2, 2]]
    """
    parsed: list[Any] = []
    for value in (structure(word.strip(), flag) for word in words):
        listed = split_list(value) if isinstance(value, str) else value
        parsed += listed if isinstance(listed, list) else [listed]
    return parsed


def names(words: Iterable[str]) -> list[str]:
    return [name for word in words for name in split_list(word)]
