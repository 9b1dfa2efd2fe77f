"""A query's values, as each feature's measure takes them."""

from collections.abc import Mapping
from typing import Any

import cython
from cython.cimports.libc.math import isfinite

from cbr.core import plain_values, records, values
from cbr.errors import ValidationError, printable
from cbr.schema.features import Feature
from cbr.similarity.asked import AnyOf, Span
from cbr.similarity.measure import Parse

_MOST_WORDS = cython.declare(cython.Py_ssize_t, 4096)


@cython.final
@cython.cclass
class _FeatureReader:
    name: Any
    takes_floats: cython.bint
    """Whether it takes a finite float as it is."""
    words: dict[Any, Any]
    """Words as they were given and as they were read, for queries repeat them."""
    _parse: Parse
    _parse_query: Parse

    def __init__(self, feature: Feature, words: dict[Any, Any]) -> None:
        self.name = feature.name
        self.takes_floats = feature.reader.parse is values.number
        self.words = words
        self._parse = feature.reader.parse
        self._parse_query = feature.measure.parse_query

    @cython.cfunc
    def read(self, value: Any, given: dict[Any, Any]) -> Any:
        """Also notes a plain copy in `given`. None for a value that means missing."""
        kind = plain_values.kind(value)
        try:
            if kind == plain_values.NUMBER:
                asked = self._parse(value)
            elif kind == plain_values.WORD:
                if len(self.words) >= _MOST_WORDS:
                    self.words.clear()
                asked = self.words[value] = self._parse(value)
            else:
                value = value.copy() if kind else records.plain(value)
                if value is None:
                    return None
                asked = self._parse_query(value)
        except ValidationError as invalid:
            raise invalid.at(f"The query: {printable(self.name)}", value) from None
        given[self.name] = value
        return asked


@cython.final
@cython.cclass
class QueryReader:
    _readers: list[_FeatureReader]

    def __init__(self, features: Mapping[str, Feature]) -> None:
        # Features that read a label in the same way share what they have read.
        shared: dict[Any, Any] = {values.category: {}, values.boolean: {}, values.days: {}}
        self._readers = [
            _FeatureReader(each, shared.get(each.reader.parse, {})) for each in features.values()
        ]

    def read(self, query: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any], bool]:
        """The values as read and as given, and whether any is an interval or a list of labels."""
        fields: dict[Any, Any] = query if type(query) is dict else dict(query)
        asked: list[Any] = []
        given: dict[Any, Any] = {}
        spans = False
        reader: _FeatureReader
        for reader in self._readers:
            value = fields.get(reader.name)
            if value is None:
                continue
            read: Any = None
            if type(value) is str or type(value) is bool:
                read = reader.words.get(value)
            elif reader.takes_floats:
                if type(value) is float and isfinite(value):
                    read = value
                elif type(value) is int and -(2**29) < value < 2**29:
                    read = float(value)
            if read is not None:
                given[reader.name] = value
            else:
                read = reader.read(value, given)
                if read is None:
                    continue
                spans = spans or type(read) is Span or type(read) is AnyOf
            asked.append(read)
        return asked, given, spans
