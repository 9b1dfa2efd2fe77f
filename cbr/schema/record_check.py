"""Which of a record's values a schema cannot read."""

from collections.abc import Iterator
from typing import Any

from cbr.core import paths, plain_values, records, values
from cbr.core.paths import value_at
from cbr.core.plain_values import LIST, NUMBER, WORD
from cbr.core.records import RESERVED, STEP, Record
from cbr.errors import ValidationError
from cbr.schema import solution_labels
from cbr.schema.schema import Schema


class RecordCheck:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._keys = (schema.id, *schema.identity)
        # By parser, the kinds of plain value that it always accepts.
        accepted: dict[object, int] = {values.number: NUMBER, values.category: NUMBER | WORD}
        accepted[solution_labels.label_of(schema.reuse_settings)] = NUMBER | WORD
        self.strict_readers = tuple(
            reader
            for reader in schema.readers
            if reader.parse not in accepted or not isinstance(reader.field, str)
        )
        """The readers that may refuse even a plain value of the right kind."""
        self._kinds = dict.fromkeys(schema.fields, NUMBER | WORD) | {RESERVED: 0, STEP: 0}
        for name, feature in schema.features.items():
            if feature.reader in self.strict_readers and name not in self._keys:
                self._kinds[name] |= LIST
        for reader in schema.readers:
            if reader not in self.strict_readers:
                self._kinds[str(reader.field)] &= accepted[reader.parse]

    def is_plain(self, record: Any) -> bool:
        """A quick look: whether only the `strict_readers` could find fault with it."""
        return not self._schema.paths and plain_values.is_plain(record, self._kinds)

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

    def marked(self, case: Record, *more: str) -> Record:
        """The stored case with its `unfit` fields listed, so that `add` takes it as it is."""
        return records.with_unfit(case, [*self.unfit(case), *more])
