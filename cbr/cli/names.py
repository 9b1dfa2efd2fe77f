"""What people know a case by: its name or title, since an id may be only a row's number."""

import functools
import re
from collections.abc import Mapping, Sequence
from typing import Any

from cbr import ANY, CaseBase, Schema
from cbr.cli.terminal import brief
from cbr.frontend import value_at
from cbr.types import Record

_SAMPLE = 200
_FEWEST = 3
"""Among fewer cases, any category may happen to differ on each."""
_IN_A_COLUMN, _IN_A_LIST = 40, 24
_NAME_WORDS = re.compile(r"(name|title|summary|subject|headline)(?![a-z])", re.I)
_NOT_WORDS = re.compile(r"[\W\d_]*|\d{4}-\d\d-\d\dT\S+|[\da-f-]{16,}|\w+://\S*", re.I)
"""A number, a date, a hash or an address."""


def _is_words(value: Any) -> bool:
    return isinstance(value, str) and not _NOT_WORDS.fullmatch(value)


def name_field(cases: Sequence[Record], schema: Schema) -> str | None:
    """The text field that differs from case to case, if there is one.

    A field that is called a name or a title comes first, and may repeat more often. Next come
    short texts, from left to right, and then long ones.
    """
    cases = cases[:_SAMPLE]
    roles = {schema.id, schema.time, *schema.identity, *schema.solution_fields}
    fields = dict.fromkeys([*(name for case in cases for name in case), *schema.fields])
    ranks = {}
    for field in (name for name in fields if name not in roles):
        texts = list(filter(_is_words, (value_at(case, field) for case in cases)))
        is_called_so = bool(_NAME_WORDS.search(field))
        enough = len(cases) / 2 if is_called_so else max(0.9 * len(cases), _FEWEST - 1)
        if len(set(texts)) > enough:
            is_long = sum(map(len, texts)) > _IN_A_COLUMN * len(texts)
            ranks[field] = (not is_called_so, is_long, field in schema.features)
    return min(ranks, key=ranks.__getitem__, default=None)


class Names:
    """Names the cases of the partitions that `fields` gives, or else those of the whole base.

    The base must be open when this is made, and for the methods that take an id or a key alone.
    """

    def __init__(self, base: CaseBase, fields: Mapping[str, Any]) -> None:
        self._base = base
        self.schema = base.schema
        self._identity = {name: value_at(fields, name) for name in self.schema.identity}
        self._identity |= {name: ANY for name, value in self._identity.items() if value is None}
        self.field = name_field(base.cases(self._identity, limit=_SAMPLE), self.schema)
        self.heading = [self.field] if self.field else []

    def _name(self, case: Record | None, longest: int) -> str:
        name = value_at(case, self.field) if case and self.field else None
        return "" if name is None else brief(name, longest)

    def cells(self, case: Record | None) -> list[str]:
        """What stands under `heading` in a table."""
        return [self._name(case, _IN_A_COLUMN)] if self.field else []

    def label(self, id: str, case: Record | None) -> str:
        """The id and the name, such as `3 "War Axe"`."""
        name = self._name(case, _IN_A_LIST)
        return f'{id} "{name}"' if name else id

    def case(self, key: Mapping[str, Any]) -> Record | None:
        """The case whose key is among these fields."""
        names = (*self.schema.identity, self.schema.id)
        return self._base.get({name: key[name] for name in names})

    def row(self, key: Mapping[str, str]) -> Record:
        """The key, with the case's name and solution."""
        case = self.case(key) or {}
        shown = (*self.heading, *self.schema.solution_fields)
        return {**key, **{name: brief(value_at(case, name), _IN_A_COLUMN) for name in shown}}

    def by_key(self, key: Mapping[str, str]) -> str:
        return self.label("/".join(key.values()), self.case(key) if self.field else None)

    def by_id(self, id: str) -> str:
        if not self.field:
            return id
        if all(isinstance(value, str) for value in self._identity.values()):
            return self.label(id, self.case(self._identity | {self.schema.id: id}))
        return self.label(id, self._across_partitions.get(id))

    @functools.cached_property
    def _across_partitions(self) -> dict[str, Record | None]:
        """The cases by id. An id that several partitions have names none of them."""
        found: dict[str, Record | None] = {}
        for case in self._base.cases(self._identity):
            id = str(value_at(case, self.schema.id))
            found[id] = None if id in found else case
        return found
