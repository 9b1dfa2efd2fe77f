"""A schema as TOML that a person would keep: what did not change stays as it was written."""

import itertools
import re
import unicodedata
from collections.abc import Mapping
from typing import Any

import tomlkit
from tomlkit.items import AoT, Array, InlineTable, Item, Table

from cbr.errors import printable, show

# tomlkit counts the comments above a header as the end of the table before it, and would add keys
# below them or delete them with that table. So they are lifted out while the keys are edited.
_ABOVE_HEADER = re.compile(
    r"^((?:[ \t]*(?:#.*)?\n)*)([ \t]*\[[^\],\n]+\]\]?[ \t]*(?:#.*)?$|\Z)", re.MULTILINE
)

# Every rule has the same header, so each is numbered meanwhile, for its comments to find it again.
_OF_A_RULE = re.compile(r"\s*\[\[?\s*[\"']?rules\b")
_NUMBER = re.compile(r" #\ue000\d+$", re.MULTILINE)


def _same(old: Any, value: Any) -> bool:
    return isinstance(old, Item) and bool(old.unwrap() == value)


def _array(items: list[Any], old: Any) -> Array:
    """Items that stay in their order keep their lines, and so their comments."""
    array = tomlkit.array(old.as_string()) if isinstance(old, Array) else tomlkit.array()
    for at, item in reversed(list(enumerate(array.unwrap()))):
        if item not in items:
            del array[at]
    if array.unwrap() != items[: len(array)] or not array:
        array = tomlkit.array()
    array.extend(map(_inline, items[len(array) :]))
    return array


def _inline(value: Any, old: Any = None) -> Item:
    if _same(old, value) and not isinstance(old, Table):
        return tomlkit.value(old.as_string())
    if isinstance(value, list):
        return _array(value, old)
    if not isinstance(value, Mapping):
        return tomlkit.item(value)  # type: ignore[no-any-return]
    table = tomlkit.inline_table()
    before = old if isinstance(old, Mapping) else {}
    table.update({name: _inline(item, before.get(name)) for name, item in value.items()})
    return tomlkit.value(f"{{ {table.as_string()[1:-1]} }}") if value else table


def _rules(rules: list[Mapping[str, Any]], old: AoT | None) -> AoT:
    """A rule keeps the table that it came from: an equal one, or else one with the same key."""
    unused = list(old or ())
    tables: dict[int, Table] = {}
    for key in (None, "name", "when", "force", "forbid"):
        for at, rule in enumerate(rules):
            alike = (
                place
                for place, table in enumerate(unused)
                if (
                    key in rule and table.unwrap().get(key) == rule[key]
                    if key
                    else _same(table, rule)
                )
            )
            if at not in tables and (place := next(alike, None)) is not None:
                tables[at] = unused.pop(place)
    listed = tomlkit.aot()
    for at, rule in enumerate(rules):
        table = tables[at] if at in tables else tomlkit.table()
        _update(table, rule, {}, "rules.")
        listed.append(table)
    return listed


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
        elif path + name == "rules" and not isinstance(old, Array) and not _same(old, value):
            table[name] = _rules(value, old)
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
    lifted: dict[str, str] = {}
    numbers = itertools.count()

    def lift(match: re.Match[str]) -> str:
        if not match.start():  # The file's own heading stays on top.
            return match[0]
        header = f"{match[2]} #\ue000{next(numbers)}" if _OF_A_RULE.match(match[2]) else match[2]
        lifted.setdefault(header, match[1])
        return header

    heading = f"# {printable(notes[''])}\n" if "" in notes else ""
    document = tomlkit.parse(_ABOVE_HEADER.sub(lift, f"{heading}{written}\n".lstrip()))
    _update(document, keys, notes)
    text = document.as_string().rstrip() + "\n"
    restored = _ABOVE_HEADER.sub(lambda x: lifted.pop(x[2], x[1] or "\n") + x[2], text)
    return _NUMBER.sub("", restored).strip() + "\n"


def explained(error: ValueError, text: str) -> str:
    """A syntax error with its line, and with what pasting may have put there unseen."""
    if not (at := re.search(r"at line (\d+), column (\d+)", str(error))):
        return str(error)
    line = text.split("\n")[int(at[1]) - 1]
    message = f"{error}, in {show(line)}."
    column = int(at[2]) - 1
    letter = line[column:][:1]
    if not letter.isascii():
        return f"{message} Replace its {unicodedata.name(letter, 'character there').lower()}."
    if line.startswith("```"):
        return f"{message} Remove the Markdown fence."
    return message
