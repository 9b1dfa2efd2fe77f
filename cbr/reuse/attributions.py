"""Advice as a sum over named cases. The rows are made only when someone reads them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import attrs
import msgspec
import numpy as np

from cbr.core.arrays import Floats, Rows
from cbr.index.table import Table

MOST_NAMED = 1000
_OTHERS = "other cases"
_LEADING_CASES, _LEADING_ADJUSTMENTS = 5, 3


@attrs.frozen
class Term:
    """One row of an advice's contributions.

    Attributes:
        source: "case", "adjustment" for a feature's part in a trend, or "prior" for all else.
        name: The case's id, or the feature. A prior is the "partition", "bounds" for what keeps
            the sum in its range, "other cases" for those that matter too little to be named, or on
            a log scale, "skew" for how far the mean lies above the median. In planning it may be
            "unknown" for the caution about far cases, or "returns" for what those have shown.
        value: What it adds. For a step of a game, that is `weight * (reward + followed)`.
        weight: For a step of a game, its share in the option; else None.
        reward: For a step of a game, its immediate reward.
        followed: For a step of a game, the discounted value of the state that it leads to.
    """

    source: Literal["prior", "case", "adjustment"]
    name: str
    value: float
    weight: float | None = None
    reward: float | None = None
    followed: float | None = None

    def to_dict(self) -> dict[str, Any]:
        """Give the same as plain values.

        Returns:
            The attributes that are not None.
        """
        return {name: value for name, value in attrs.asdict(self).items() if value is not None}


def _summed(name: str, terms: Sequence[Term], source: Literal["prior", "adjustment"]) -> list[Term]:
    return [Term(source, name, math.fsum(each.value for each in terms))] if terms else []


def leading(terms: Sequence[Term]) -> list[Term]:
    """Shorten an advice's contributions for a reader. They keep their sum.

    Args:
        terms: The contributions.

    Returns:
        The five cases that matter most and the sum of the others; the three largest adjustments
        and the sum of the others; and the priors.
    """
    cases = [x for x in terms if x.source == "case"]
    unnamed = [x for x in terms if x.source == "prior" and x.name == _OTHERS]
    adjustments = [x for x in terms if x.source == "adjustment"]
    priors = [x for x in terms if x.source == "prior" and x.name != _OTHERS]
    return [
        *cases[:_LEADING_CASES],
        *_summed(_OTHERS, cases[_LEADING_CASES:] + unnamed, "prior"),
        *adjustments[:_LEADING_ADJUSTMENTS],
        *_summed("other features", adjustments[_LEADING_ADJUSTMENTS:], "adjustment"),
        *priors,
    ]


class Attribution(msgspec.Struct, frozen=True, eq=False):
    ids: Sequence[str]
    values: list[float]
    others: tuple[Term, ...] = ()
    features: Sequence[str] = ()
    adjustments: Sequence[float] = ()
    """One for each of the features."""
    named: int = MOST_NAMED
    """How many cases have rows of their own."""
    parts: Mapping[str, Sequence[float]] = {}
    """For steps of a game, by id: the weight, the reward and the value of what followed."""

    @classmethod
    def of(
        cls,
        table: Table,
        rows: Rows,
        values: Floats | list[float],
        prior: float = 0.0,
        features: Sequence[str] = (),
        adjustments: Sequence[float] = (),
        named: int = MOST_NAMED,
    ) -> "Attribution":
        others = [Term("prior", "partition", float(prior))] if prior else []
        if len(rows) > MOST_NAMED:
            values = np.asarray(values)
            # Cases that weigh the same are all named or all summed, so no order can matter.
            largest = (
                np.abs(values) > np.partition(np.abs(values), -MOST_NAMED - 1)[-MOST_NAMED - 1]
            )
            others.append(Term("prior", _OTHERS, math.fsum(values[~largest].tolist())))
            rows, values = rows[largest], values[largest]
        listed = values if isinstance(values, list) else values.tolist()
        return cls(table.shown_ids(rows), listed, tuple(others), features, adjustments, named)

    def of_steps(self, ids: Sequence[str], parts: Sequence[Sequence[float]]) -> "Attribution":
        return msgspec.structs.replace(self, parts=dict(zip(ids, parts, strict=True)))

    def plus(self, terms: Sequence[Term]) -> "Attribution":
        return msgspec.structs.replace(self, others=(*self.others, *terms))

    def bounded(self, raw: float, kept: float) -> "Attribution":
        """With the row that takes its sum from `raw` to `kept`."""
        moved = abs(kept - raw) > 1e-13 * abs(raw)
        return self.plus([Term("prior", "bounds", float(kept - raw))]) if moved else self

    def rows(self) -> list[tuple[Any, str, float]]:
        """The fields of each term: the cases, the largest first, and then the rest."""
        cases = sorted(zip(self.ids, self.values, strict=True))
        cases.sort(key=lambda case: -abs(case[1]))
        rows = [("case", id, value) for id, value in cases[: self.named] if value]
        others = [(each.source, each.name, each.value) for each in self.others]
        unnamed = [value for _, value in cases[self.named :]]
        unnamed += [value for *what, value in others if what == ["prior", _OTHERS]]
        if any(unnamed):
            rows.append(("prior", _OTHERS, math.fsum(unnamed)))
        moves = sorted(zip(self.features, self.adjustments, strict=True), key=lambda x: -abs(x[1]))
        rows += [("adjustment", name, value) for name, value in moves if value]
        return rows + [row for row in others if row[:2] != ("prior", _OTHERS)]

    def terms(self) -> list[Term]:
        rows, parts = self.rows(), self.parts
        return [Term(*row, *(parts.get(row[1], ()) if row[0] == "case" else ())) for row in rows]
