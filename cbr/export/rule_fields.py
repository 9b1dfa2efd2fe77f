"""Where a model finds the fields that the schema's rules read.

A feature's own columns serve where they can settle a condition. Any other field gets columns after
the features', and a condition on the identity is settled at the export.
"""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from cbr.core import values
from cbr.errors import ValidationError
from cbr.export.layout import Slot, words
from cbr.schema.conditions import Condition
from cbr.schema.features import TYPES, Feature
from cbr.schema.schema import Schema

LISTS = "tags", "bag"


class Field(NamedTuple):
    """It is encoded as a feature of its type is."""

    name: str
    type: str
    at: int
    width: int = 1
    categories: Sequence[Any] = ()

    def to_dict(self) -> dict[str, Any]:
        described = {"name": self.name, "type": self.type, "at": self.at, "width": self.width}
        labelled = {"categories": list(self.categories), "case_sensitive": False}
        return described | (labelled if self.categories else {})


def _conditions(schema: Schema) -> Iterator[Condition]:
    return (each for rule in schema.rule_settings for each in rule.conditions)


def _operands(condition: Condition) -> Iterator[Any]:
    """As they were written."""
    given = condition.given
    return words(given[condition.operator] if isinstance(given, Mapping) else given)


def named_labels(schema: Schema, feature: Feature) -> dict[str, Any]:
    """The labels of a feature that rules name. A model must know them, even if no case has them."""
    named: dict[str, Any] = {}
    for condition in _conditions(schema):
        if condition.field == feature.name and condition.reader.coded:
            for word in _operands(condition):
                with contextlib.suppress(ValidationError):
                    is_list = feature.type in LISTS
                    parsed = feature.measure.parse([word] if is_list else word)
                    labels = (
                        dict(parsed) if feature.type == "bag" else parsed if is_list else [parsed]
                    )
                    named |= dict.fromkeys(labels, word)
    return named


def _type(schema: Schema, condition: Condition) -> str:
    """That which a field needs for the condition, unless a feature's columns serve."""
    if condition.reader.parse in (values.days, values.number):
        return "date" if condition.reader.parse is values.days else "numeric"
    feature = schema.features.get(condition.field)
    is_list = feature and TYPES[feature.type].holds not in ("label", "truth", "text")
    return "tags" if is_list else "categorical"


def _of_slot(slot: Slot, wanted: str) -> Field | None:
    kind, facts = slot.feature.type, slot.encoding.facts
    has_labels = bool(slot.encoding.labels) or kind in LISTS
    if kind != wanted and (wanted in ("numeric", "date") or not has_labels):
        return None
    return Field(slot.feature.name, kind, slot.at, slot.encoding.width, facts.get("categories", ()))


def place(schema: Schema, slots: Sequence[Slot]) -> tuple[list[Field | None], list[Field]]:
    """For each condition in turn its field, or None for the identity; and the fields to add."""
    by_name = {slot.feature.name: slot for slot in slots}
    keys = [(x.field, _type(schema, x)) for x in _conditions(schema)]
    found = {x: _of_slot(by_name[x[0]], x[1]) if x[0] in by_name else None for x in keys}
    at, added = slots[-1].columns.stop, []
    for (name, kind), field in found.items():
        if field or name in schema.identity:
            continue
        labels: dict[str, Any] = {}
        for key, condition in zip(keys, _conditions(schema), strict=True):
            if key == (name, kind) and kind in ("tags", "categorical"):
                labels |= {values.category(word): word for word in _operands(condition)}
        width = 1 + len(labels) if kind == "tags" else 1
        added.append(Field(name, kind, at, width, list(labels.values())))
        found[name, kind], at = added[-1], at + width
    return [found[key] for key in keys], added
