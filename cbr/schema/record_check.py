"""Which of a record's values a schema cannot read."""

from collections.abc import Iterator
from typing import Any

import cython
from cython.cimports.libc.math import isfinite

from cbr.core import paths, records, values
from cbr.core.paths import value_at
from cbr.core.records import RESERVED, Record
from cbr.errors import ValidationError
from cbr.schema import solution_labels
from cbr.schema.schema import Schema

_NUMBERS = cython.declare(cython.int, 1)
_WORDS = cython.declare(cython.int, 2)
_SHORT = cython.declare(cython.int, 99)
_LARGEST_INTEGER = 2**63


@cython.cfunc
def _is_word(value: Any) -> cython.bint:
    return type(value) is str and len(value) < _SHORT and value.isascii()


@cython.cfunc
def _kind(value: Any) -> cython.int:
    """Which kinds of plain value it is: 0 for neither, and both for None."""
    if type(value) is float:
        return _NUMBERS if isfinite(value) else 0
    if type(value) is int:
        return _NUMBERS if abs(value) < _LARGEST_INTEGER else 0
    if value is None:
        return _NUMBERS | _WORDS
    return _WORDS if type(value) is bool or _is_word(value) else 0


class RecordCheck:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._keys = (schema.id, *schema.identity)
        # By parser, the kinds of plain value that it always accepts.
        accepted: dict[object, int] = {values.number: _NUMBERS, values.category: _NUMBERS | _WORDS}
        accepted[solution_labels.label_of(schema.reuse_settings)] = _NUMBERS | _WORDS
        self.strict_readers = tuple(
            reader
            for reader in schema.readers
            if reader.parse not in accepted or not isinstance(reader.field, str)
        )
        """The readers that may refuse even a plain value of the right kind."""
        self._kinds = dict.fromkeys(schema.fields, _NUMBERS | _WORDS) | {RESERVED: 0}
        for reader in schema.readers:
            if reader not in self.strict_readers:
                self._kinds[str(reader.field)] &= accepted[reader.parse]

    def is_plain(self, record: Any) -> bool:
        """A quick look: whether only the `strict_readers` could find fault with it."""
        if type(record) is not dict or self._schema.paths:
            return False
        fields: dict[Any, Any] = record
        kinds: dict[str, int] = self._kinds
        for name, value in fields.items():
            taken: cython.int = kinds.get(name, _NUMBERS | _WORDS)
            if not (_is_word(name) and _kind(value) & taken):
                return False
        return True

    def unfit(self, case: Record) -> Iterator[str]:
        """The fields of a stored case that `add` would refuse, for they came under other rules."""
        schema = self._schema
        for reader in self.strict_readers if self.is_plain(case) else schema.readers:
            try:
                reader.check(value_at(case, reader.field))
            except ValidationError:
                yield from paths.names(reader.field)
        for path in schema.paths:
            if paths.obstacle(case, path, schema.fields):
                yield path
        for name in self._keys:
            if values.is_rounded(value_at(case, name)):
                yield name

    def marked(self, case: Record, *more: Any) -> Record:
        """The stored case with its `unfit` fields listed, so that `add` takes it as it is."""
        return records.with_unfit(case, [*self.unfit(case), *more])
