"""The rows of a breakdown, and the main reasons that they add up to, as plain values."""

import operator
from collections.abc import Sequence
from typing import Any, Literal

import cython
from cython.cimports.libc.math import floor, isnan

from cbr.core.arrays import Floats
from cbr.core.buffers import FLOAT, Buffer
from cbr.query.query import FeatureSet
from cbr.retrieval.explain.reasons import Code
from cbr.similarity.aggregation import contributions

Source = Literal["feature", "leg", "signal"]
_LEAST_SHARE = cython.declare(cython.double, 0.10)  # Of the score, for a cause to be a reason.
# Each allows for rounding, as between 0.1 and 24.1 o'clock.
_SAME = cython.declare(cython.double, 1 - 1e-14)
_NEAR = cython.declare(cython.double, 0.5 - 1e-12)
_MOST_REASONS = 3
_FEW_ROWS = 64  # So few are sorted by insertion in less time than `sorted` takes.
_BY_VALUE = operator.attrgetter("value")
_BLANK = cython.declare(dict, dict.fromkeys(("source", "name", "similarity", "weight", "value")))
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
    fields: Sequence[str] | None
    """Those that a leg or a signal reads."""

    @cython.cfunc
    def fill(self, source: Any, name: Any, similarity: float, weight: float, code: Any) -> "Row":
        self.source, self.name, self.code, self.fields = source, name, code, None
        self.similarity, self.weight, self.value = similarity, weight, similarity * weight
        return self


def other_row(
    source: Source,
    name: Any,
    similarity: float,
    weight: float,
    code: Code | None,
    fields: Sequence[str],
) -> Row:
    """That of a text leg, or of a signal."""
    row: Row = Row().fill(source, name, similarity, weight, code and code.value)
    row.fields = fields
    return row


def feature_rows(feature_set: FeatureSet, local: Floats, weight: float) -> list[list[Row]]:
    """For each case, those of its features. `weight` is their part of the score."""
    counted, shares = contributions(local, feature_set.weights, feature_set.missing)
    given, alike, share = Buffer(local, FLOAT), Buffer(counted, FLOAT), Buffer(shares, FLOAT)
    cases: cython.Py_ssize_t = local.shape[1]
    rows: list[list[Row]] = [[] for _ in range(cases)]
    at: cython.Py_ssize_t = 0
    for name, is_related, ignores_missing in feature_set.explained:
        near = _RELATED if is_related else _CLOSE
        for case in range(cases):
            similarity = given.floats[at]
            if not (isnan(similarity) and ignores_missing):
                code = _EXACT if similarity >= _SAME else near if similarity >= _NEAR else None
                row: Row = Row.__new__(Row)
                row.fill("feature", name, alike.floats[at], weight * share.floats[at], code)
                rows[case].append(row)
            at += 1
    return rows


def coverages(feature_set: FeatureSet, local: Floats) -> list[float]:
    """For each case, the share of the weight that it has values for."""
    given, shares = Buffer(local, FLOAT), Buffer(feature_set.shares, FLOAT)
    cases: cython.Py_ssize_t = local.shape[1]
    found = []
    for case in range(cases):
        covered, is_whole = 0.0, True
        for feature in range(shares.size):
            if isnan(given.floats[feature * cases + case]):
                is_whole = False
            else:
                covered += shares.floats[feature]
        found.append(1.0 if is_whole else covered)
    return found


def plain(rows: list[Row]) -> list[dict[str, Any]]:
    found = []
    for row in rows:
        each = _BLANK.copy()  # A copy has its keys in place already.
        each["source"], each["name"], each["value"] = row.source, row.name, row.value
        each["similarity"], each["weight"] = row.similarity, row.weight
        found.append(each)
    return found


@cython.final
@cython.cclass
class _Cause:
    """The rows that share a code."""

    code: str
    value: float
    fields: list[str]


@cython.cfunc
def _largest_first(rows: list[Any]) -> list[Any]:
    """Those that add to the score. Equal ones keep their order."""
    ranked: list[Any] = [each for each in rows if cython.cast(Row, each).value > 0]
    if len(ranked) > _FEW_ROWS:
        return sorted(ranked, key=_BY_VALUE, reverse=True)
    for taken in range(1, len(ranked)):
        row: Row = ranked[taken]
        at = taken
        while at and cython.cast(Row, ranked[at - 1]).value < row.value:
            ranked[at] = ranked[at - 1]
            at -= 1
        ranked[at] = row
    return ranked


def main_reasons(rows: list[Row]) -> list[dict[str, Any]]:
    """Sum the rows that add to the score by their codes, and give the largest sums."""
    total = 0.0
    causes: dict[Any, Any] = {}
    row: Row
    cause: _Cause
    for row in _largest_first(rows):
        total += row.value
        if row.code is None:
            continue
        if row.code not in causes:
            cause = causes[row.code] = _Cause()
            cause.code, cause.value, cause.fields = row.code, 0, []
        cause = causes[row.code]
        cause.value += row.value
        if row.fields is None:
            cause.fields.append(row.name)
        else:
            cause.fields += [field for field in row.fields if field not in cause.fields]
    ranked = []
    for cause in causes.values():
        share = cause.value / total
        units = floor(share * 1e12 + 0.5)  # Twelve decimals count, and the code settles a tie.
        if units >= _LEAST_SHARE * 1e12:
            reason = {"code": cause.code, "weight": share, "context": {"fields": cause.fields}}
            ranked.append((-units, cause.code, reason))
    ranked.sort()
    return [each[2] for each in ranked[:_MOST_REASONS]]
