"""A schema as TOML that a person would keep: what did not change stays as it was written."""

from collections.abc import Mapping
from typing import Any

import tomlkit
from tomlkit.items import InlineTable, Item

from cbr.errors import printable


def _same(old: Any, value: Any) -> bool:
    return isinstance(old, Item) and bool(old.unwrap() == value)


def _inline(value: Any, old: Any = None) -> Item:
    if _same(old, value):
        return tomlkit.value(old.as_string())
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(_inline, value))
        return array
    if not isinstance(value, Mapping):
        return tomlkit.item(value)  # type: ignore[no-any-return]
    table, before = tomlkit.inline_table(), old if isinstance(old, Mapping) else {}
    table.update({name: _inline(item, before.get(name)) for name, item in value.items()})
    return tomlkit.value(f"{{ {table.as_string()[1:-1]} }}") if value else table


def _update(table: Any, keys: Mapping[str, Any], notes: Mapping[str, str], path: str = "") -> None:
    for name in [name for name in table if name not in keys]:
        del table[name]
    for name, value in keys.items():
        if isinstance(value, Mapping) and not path and name not in table:
            table[name] = tomlkit.table()
        old = table.get(name)
        headed = isinstance(old, Mapping) and not isinstance(old, InlineTable)
        if headed and isinstance(value, Mapping):
            _update(old, value, notes, f"{path}{name}.")
        elif not _same(old, value):
            item = _inline(value, old)
            if note := notes.get(path + name):
                item.comment(printable(note))
                item.trivia.comment_ws = "  "
            table[name] = item


def dumps(keys: Mapping[str, Any], written: str, notes: Mapping[str, str]) -> str:
    """Bring the text that was `written` up to date with `keys`.

    `notes` are comments for new lines, by dotted key. The one under "" heads the file.
    """
    document = tomlkit.parse(f"# {printable(notes[''])}\n{written}" if "" in notes else written)
    _update(document, keys, notes)
    return document.as_string().strip() + "\n"
