"""The rows of a breakdown, and the main reasons that they add up to, as plain values."""

from collections.abc import Sequence
from typing import Any, Literal

import cython
from cython.cimports.libc.math import isnan

from cbr.core.arrays import Floats
from cbr.core.buffers import FLOAT, Buffer
from cbr.query.query import FeatureSet
from cbr.retrieval.explain.reasons import Code
from cbr.similarity.aggregation import contributions

Source = Literal["feature", "leg", "signal"]
_LEAST_SHARE = cython.declare(cython.double, 0.10)  # Of the score, for a cause to be a reason.
_MOST_REASONS = 3
_EXACT, _CLOSE, _RELATED = (
    each.value for each in (Code.EXACT_MATCH, Code.CLOSE_VALUE, Code.RELATED_CATEGORY)
)


@cython.final
@cython.cclass
class Row:
    """The figures of a `Contribution`, and the reason that it supports."""

    source: Source
    name: str
    similarity: float
    weight: float
    value: float
    code: str | None
    fields: Sequence[str]
    """Those that it comes from."""

    def __init__(
        self,
        source: Source,
        name: Any,
        similarity: float,
        weight: float,
        code: Any,
        fields: Sequence[str],
    ) -> None:
        self.source = source
        self.name = name
        self.similarity = similarity
        self.weight = weight
        self.value = similarity * weight
        self.code = code
        self.fields = fields


def feature_rows(feature_set: FeatureSet, local: Floats, weight: float) -> list[list[Row]]:
    """For each case, those of its features. `weight` is their part of the score."""
    counted, shares = contributions(local, feature_set.weights, feature_set.missing)
    given, alike, share = Buffer(local, FLOAT), Buffer(counted, FLOAT), Buffer(shares, FLOAT)
    cases: cython.Py_ssize_t = local.shape[1]
    rows: list[list[Row]] = [[] for _ in range(cases)]
    at: cython.Py_ssize_t = 0
    for name, is_related, ignores_missing in feature_set.explained:
        near, fields = _RELATED if is_related else _CLOSE, (name,)
        for case in range(cases):
            similarity = given.floats[at]
            if not (isnan(similarity) and ignores_missing):
                code = _EXACT if similarity >= 1 else near if similarity >= 0.5 - 1e-12 else None
                row = Row(
                    "feature", name, alike.floats[at], weight * share.floats[at], code, fields
                )
                rows[case].append(row)
            at += 1
    return rows


def plain(rows: list[Row]) -> list[dict[str, Any]]:
    return [
        {
            "source": row.source,
            "name": row.name,
            "similarity": row.similarity,
            "weight": row.weight,
            "value": row.value,
        }
        for row in rows
    ]


@cython.cfunc
def _largest_first(rows: list[Row]) -> list[Row]:
    """Those that add to the score. Equal ones keep their order."""
    keyed = [(-row.value, at) for at, row in enumerate(rows) if row.value > 0]
    keyed.sort()
    return [rows[at] for _, at in keyed]


def main_reasons(rows: list[Row]) -> list[dict[str, Any]]:
    """Sum the rows that add to the score by their codes, and give the largest sums."""
    total = 0.0
    by_code: dict[str, list[Row]] = {}
    row: Row
    for row in _largest_first(rows):
        total += row.value
        if row.code is not None:
            by_code.setdefault(row.code, []).append(row)
    ranked = []
    for code, own in by_code.items():
        value = 0.0
        fields: dict[str, None] = {}
        for row in own:
            value += row.value
            for field in row.fields:
                fields[field] = None
        units = round(value / total * 1e12)  # Twelve decimals count, and the code settles a tie.
        if units >= _LEAST_SHARE * 1e12:
            ranked.append((-units, code, value / total, list(fields)))
    ranked.sort()
    return [
        {"code": code, "weight": share, "context": {"fields": names}}
        for _, code, share, names in ranked[:_MOST_REASONS]
    ]
