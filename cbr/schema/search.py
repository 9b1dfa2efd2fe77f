"""The `[search]` keys: which fields hold free text, and what encodes it."""

from collections.abc import Mapping
from typing import Any

import attrs

from cbr.core import records, validation, values
from cbr.core.backend import BM25, CROSS_ENCODER, DENSE, SPLADE
from cbr.core.paths import value_at
from cbr.errors import InputError

_ROLES = validation.choice("input_ids", "attention_mask", "token_type_ids", "position_ids")
_MODEL = validation.all_described(
    model=(validation.Name, "A hub name, a folder, or the name of an encoder object."),
    revision=(validation.Name, "The commit, tag or branch of a model on the hub; by default main."),
    file=(validation.Name, "The ONNX file within the model."),
    max_length=(validation.integer(3, 1_000_000), "The most tokens read of a text."),
    inputs=(validation.named(_ROLES), "For each input with an unusual name, what it takes."),
)
_DENSE = _MODEL | {
    "pooling": validation.choice("mean", "cls", "max", "lasttoken", "weightedmean"),
    "query_prefix": validation.Text,
    "document_prefix": validation.Text,
}


def _model(keys: Mapping[str, validation.Shape]) -> validation.Shape:
    return validation.annotated(
        validation.table(keys, ("model",)) | validation.Name, title="a name"
    )


SEARCH = validation.table(
    validation.all_described(
        fields=(validation.many(validation.Name), "The fields that hold free text."),
        dense=(_model(_DENSE), "The model that gives a text one vector for its meaning."),
        splade=(_model(_MODEL), "The model that gives a text learned keyword weights."),
        bm25=(validation.Name, 'The language of the keywords, such as "english", or "none".'),
        cross_encoder=(_model(_MODEL), "The model behind the rerank signal of that name."),
        vector=(validation.Name, "The field that holds your own vector, in place of dense."),
    )
)


@attrs.frozen
class SearchSettings:
    """A schema's `[search]` table, as `schema.search` holds it.

    Attributes:
        fields: The fields that hold free text.
        vector: The field that holds your own vector, if any.
        encoders: By leg, the `model` and its options.
        cross_encoder: The same for the second stage, if any. It plays no part in what is stored.
    """

    fields: tuple[str, ...] = ()
    vector: str | None = None
    encoders: Mapping[str, Mapping[str, Any]] = attrs.field(factory=dict)
    cross_encoder: Mapping[str, Any] | None = None

    @classmethod
    def of(cls, keys: Mapping[str, Any]) -> "SearchSettings":
        encoders = {
            leg: {"model": keys[leg]} if isinstance(keys[leg], str) else keys[leg]
            for leg in (DENSE, BM25, SPLADE, CROSS_ENCODER)
            if leg in keys
        }
        if DENSE in keys and "vector" in keys:
            raise InputError("search.dense and search.vector are both set. Keep one of them.")
        if encoders and not keys.get("fields"):
            raise InputError('search.fields is missing. Add fields = ["notes"], with your names.')
        cross_encoder = encoders.pop(CROSS_ENCODER, None)
        if keys.get("fields") and not encoders:
            raise InputError('search.fields has no encoder. Add bm25 = "english", or dense.')
        return cls(tuple(keys.get("fields", ())), keys.get("vector"), encoders, cross_encoder)

    def to_dict(self) -> dict[str, Any]:
        """Give the table as a schema file would.

        Returns:
            Its keys, in their shortest spelling.
        """
        models = {**self.encoders, CROSS_ENCODER: self.cross_encoder}
        keys = {"fields": list(self.fields), "vector": self.vector} | {
            leg: model["model"] if len(model) == 1 else dict(model)
            for leg, model in models.items()
            if model
        }
        return {name: value for name, value in keys.items() if value}

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.fields, self.vector) if self.vector else self.fields

    def texts(self, record: Mapping[str, Any]) -> dict[str, str]:
        by_field = {name: _words(records.plain(value_at(record, name))) for name in self.fields}
        return {name: text for name, text in by_field.items() if text.strip()}

    def text(self, record: Mapping[str, Any]) -> str:
        return "\n".join(self.texts(record).values())


def _words(value: object) -> str:
    if isinstance(value, list):
        return " ".join(map(_words, value))
    return "" if value is None else values.spelling(value)
