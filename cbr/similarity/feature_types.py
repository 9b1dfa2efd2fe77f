"""The types that several measures share. A type with one measure stands in that measure's file."""

from collections.abc import Callable
from typing import Any

import attrs

from cbr.core import validation, values
from cbr.similarity.measure import Parse
from cbr.similarity.recipe import FeatureType

CASE_SENSITIVE = {
    "case_sensitive": validation.described(
        validation.Flag, "Compare letter case, spaces and Unicode form too."
    )
}


@attrs.frozen
class Labels:
    """Reads a list of labels into a tuple or a set."""

    collect: Callable[[Any], Any]
    label: Parse

    def __call__(self, value: object) -> Any:
        return self.collect(map(self.label, values.items(value)))


CATEGORICAL = FeatureType("categorical", "label", lambda s: s.label(), CASE_SENSITIVE, related=True)
TEXT = FeatureType("text", "label", lambda s: s.label(values.normalised), CASE_SENSITIVE)
BOOLEAN = FeatureType("boolean", "truth", lambda _: values.boolean)
NUMERIC = FeatureType("numeric", "number", lambda _: values.number)
DATE = FeatureType("date", "date", lambda _: values.days)

POINTS = {
    NUMERIC: validation.Number,
    DATE: validation.annotated(str, title="a date such as 2025-03-31"),
}
"""For each type that lies on a line, how a schema writes one of its values."""
