"""Arguments that an agent sent as text: models often quote a number, a truth or a whole query."""

from typing import Any

import msgspec

from cbr.integrations.tools import JsonSchema


def _options(described: JsonSchema) -> list[JsonSchema]:
    return [described, *(x for each in described.get("anyOf", ()) for x in _options(each))]


def _allows(option: JsonSchema, kind: str) -> bool:
    kinds = option.get("type", ())
    return kind == kinds if isinstance(kinds, str) else kind in kinds


def _decoded(text: str, options: list[JsonSchema]) -> Any:
    """What the text spells in JSON. Where any text will do, only a list or a mapping is read."""
    is_truth = text.strip().lower() in ("true", "false")
    try:
        value = msgspec.json.decode(text.lower() if is_truth else text)
    except (ValueError, RecursionError):
        return text
    if isinstance(value, dict | list):
        kind = "object" if isinstance(value, dict) else "array"
        return value if any(_allows(option, kind) for option in options) else text
    is_typed = any("type" in option for option in options)
    takes_text = any(_allows(option, "string") and "enum" not in option for option in options)
    return value if is_typed and not takes_text else text


def unquoted(value: Any, described: JsonSchema) -> Any:
    """The value, with each text read as JSON where its JSON Schema asks for something else.

    >>> unquoted(["2", "two"], {"type": "array", "items": {"type": "integer"}})
    [2, 'two']
    """
    options = _options(described)
    if isinstance(value, str):
        value = _decoded(value, options)
    for option in options:
        if isinstance(value, list) and option.get("items"):
            return [unquoted(item, option["items"]) for item in value]
        if isinstance(value, dict) and _allows(option, "object"):
            named, others = option.get("properties", {}), option.get("additionalProperties") or {}
            return {name: unquoted(item, named.get(name, others)) for name, item in value.items()}
    return value
