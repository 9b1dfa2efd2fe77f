"""A schema as TOML that a person would keep."""

import json
import re
from collections.abc import Mapping
from typing import Any

from cbr.errors import printable
from cbr.schema.model import Schema


def _inline(value: Any) -> str:
    if isinstance(value, Mapping):
        pairs = ", ".join(_pair(name, item) for name, item in value.items())
        return f"{{ {pairs} }}" if pairs else "{}"
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    # What JSON writes for a scalar is valid TOML, but for DEL, which TOML wants escaped.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _pair(name: str, value: Any) -> str:
    return f"{name if re.fullmatch(r'[A-Za-z0-9_-]+', name) else _inline(name)} = {_inline(value)}"


def to_toml(schema: Schema, notes: Mapping[str, str] | None = None) -> str:
    """One line a key. `notes` are comments by dotted key, and the one under "" comes first."""
    notes = notes or {}

    def line(name: str, value: Any, table: str = "") -> str:
        note = notes.get(table + name)
        return _pair(name, value) + (f"  # {printable(note)}" if note else "")

    keys = schema.to_dict()
    tables = {name: value for name, value in keys.items() if isinstance(value, dict)}
    lines = [f"# {printable(text)}" for text in notes.get("", "").splitlines()]
    lines += [line(name, value) for name, value in keys.items() if name not in tables]
    for table, entries in tables.items():
        lines += ["", f"[{table}]", *(line(*entry, f"{table}.") for entry in entries.items())]
    return "\n".join(lines).strip() + "\n"
