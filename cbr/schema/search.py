"""The `[search]` keys: which fields hold free text, and what encodes it."""

from collections.abc import Mapping
from typing import Any

import attrs

from cbr import records, values
from cbr.errors import InputError
from cbr.protocols import BM25, DENSE, SPLADE
from cbr.schema import rules

_MODEL = {
    "model": rules.NAME.told("A hub name, a folder, or the name of an encoder object."),
    "file": rules.NAME.told("The ONNX file within the model."),
    "max_length": rules.whole(3, 1_000_000).told("The most tokens read of a text."),
    "inputs": rules.named(rules.choice("input_ids", "attention_mask", "token_type_ids")).told(
        "For each input of the model that has an unusual name, what it takes."
    ),
}
_DENSE = _MODEL | {
    "pooling": rules.choice("mean", "cls"),
    "query_prefix": rules.TEXT,
    "document_prefix": rules.TEXT,
}
SEARCH = rules.table(
    {
        "fields": rules.many(rules.NAME).told("The fields that hold free text."),
        DENSE: rules.either(Mapping, rules.table(_DENSE, ("model",)), rules.NAME),
        SPLADE: rules.either(Mapping, rules.table(_MODEL, ("model",)), rules.NAME),
        BM25: rules.NAME.told('The language of the keywords, such as "english".'),
        "vector": rules.NAME.told("The field that holds your own vector, in place of dense."),
    }
)


@attrs.frozen
class SearchSettings:
    fields: tuple[str, ...] = ()
    vector: str | None = None
    encoders: Mapping[str, Mapping[str, Any]] = attrs.field(factory=dict)
    """By leg: the `model`, and its options."""

    @classmethod
    def of(cls, keys: Mapping[str, Any]) -> "SearchSettings":
        encoders = {
            leg: {"model": keys[leg]} if isinstance(keys[leg], str) else keys[leg]
            for leg in (DENSE, BM25, SPLADE)
            if leg in keys
        }
        if DENSE in keys and "vector" in keys:
            raise InputError("search.dense and search.vector are both set. Keep one of them.")
        if encoders and not keys.get("fields"):
            raise InputError('search.fields is missing. Add fields = ["notes"], with your names.')
        if keys.get("fields") and not encoders:
            raise InputError('search.fields has no encoder. Add bm25 = "english", or dense.')
        return cls(keys.get("fields", ()), keys.get("vector"), encoders)

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.fields, self.vector) if self.vector else self.fields

    def texts(self, record: Mapping[str, Any]) -> dict[str, str]:
        found = {name: _words(records.plain(record.get(name))) for name in self.fields}
        return {name: text for name, text in found.items() if text.strip()}

    def text(self, record: Mapping[str, Any]) -> str:
        return "\n".join(self.texts(record).values())


def _words(value: object) -> str:
    if isinstance(value, list):
        return " ".join(map(_words, value))
    return "" if value is None else values.spelling(value)
