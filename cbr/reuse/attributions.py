"""Advice as a sum over named cases. The rows are made only when someone reads them."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import attrs
import msgspec
import numpy as np

from cbr.core.arrays import Floats, Rows
from cbr.index.table import Table

MOST_NAMED = 1000


@attrs.frozen
class Term:
    """One row of an advice's contributions.

    Attributes:
        source: "case", "adjustment" for a feature's slope, or "prior" for all else.
        name: The case's id, or the feature. A prior is the "partition", "bounds" for what keeps
            the sum in its range, or "other cases" for those past the largest thousand.
        value: What it adds.
    """

    source: Literal["prior", "case", "adjustment"]
    name: str
    value: float

    def to_dict(self) -> dict[str, Any]:
        """Give the same as plain values.

        Returns:
            The attributes.
        """
        return {"source": self.source, "name": self.name, "value": self.value}


class Attribution(msgspec.Struct, frozen=True, eq=False):
    ids: Sequence[str]
    values: list[float]
    others: tuple[Term, ...] = ()

    @classmethod
    def of(
        cls, table: Table, rows: Rows, values: Floats | list[float], prior: float = 0.0
    ) -> "Attribution":
        others = [Term("prior", "partition", float(prior))] if prior else []
        if len(rows) > MOST_NAMED:
            values = np.asarray(values)
            # Cases that weigh the same are all named or all summed, so no order can matter.
            named = np.abs(values) > np.partition(np.abs(values), -MOST_NAMED - 1)[-MOST_NAMED - 1]
            others.append(Term("prior", "other cases", math.fsum(values[~named].tolist())))
            rows, values = rows[named], values[named]
        listed = values if isinstance(values, list) else values.tolist()
        return cls(table.shown_ids(rows), listed, tuple(others))

    def plus(self, terms: Sequence[Term]) -> "Attribution":
        return Attribution(self.ids, self.values, (*self.others, *terms))

    def bounded(self, raw: float, kept: float) -> "Attribution":
        """With the row that takes its sum from `raw` to `kept`."""
        moved = abs(kept - raw) > 1e-13 * abs(raw)
        return self.plus([Term("prior", "bounds", float(kept - raw))]) if moved else self

    def terms(self) -> list[Term]:
        """The cases, the largest first, and then the rest."""
        cases = sorted(zip(self.ids, self.values, strict=True))
        cases.sort(key=lambda case: -abs(case[1]))
        return [*(Term("case", id, value) for id, value in cases if value), *self.others]
