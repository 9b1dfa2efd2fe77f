"""Each feature's similarity, laid over the values that the cases have."""

import math
from typing import Any

import attrs
import numpy as np

from cbr.core import values
from cbr.core.arrays import Floats, Rows
from cbr.core.paths import value_at
from cbr.core.records import Record
from cbr.engine import Engine
from cbr.index.table import Table
from cbr.query.query import Query
from cbr.retrieval.retrieve import load
from cbr.retrieval.trace import Trace
from cbr.schema.features import Feature
from cbr.similarity import abilities
from cbr.similarity.asked import NEVER, Span
from cbr.similarity.measure import Measure

_STEPS, _LABELS = 100, 12


@attrs.frozen
class Curve:
    """How alike one feature's values are to one of them, and how many cases have each.

    Attributes:
        feature: Its name.
        at: The query's value; or without one, the cases' median or commonest. None if no case
            has one either.
        points: Each a `value`, its `similarity` to `at`, and how many `cases` have it. Numbers and
            dates are up to about a hundred even steps, each with the cases that lie nearest to
            it. Any other type has its twelve commonest values.
        others: How many cases have a value beyond the points: an outlier, or a rarer one.
        never: How many have a value that means "has not happened".
        missing: How many have no value.
    """

    feature: str
    at: Any
    points: list[Record]
    others: int
    never: int
    missing: int

    def to_dict(self) -> dict[str, Any]:
        """Give the same as plain values.

        Returns:
            The attributes.
        """
        return attrs.asdict(self)


def _step(numbers: Floats, width: float) -> float:
    """A round step. For whole numbers it is whole, so that every step spans as many of them.

    >>> _step(np.array([0.5]), 1.7), _step(np.array([0.0]), 1.7), _step(np.array([0.0]), 4100)
    (0.02, 1.0, 50.0)
    """
    least = max(width / _STEPS, 1e-300, float((numbers == numbers.round()).all()))
    power = 10.0 ** math.floor(math.log10(least))
    return next(each * power for each in (1, 2, 5, 10) if each * power >= least)


def _line(numbers: Floats, asked: Any) -> tuple[Floats, Rows]:
    """Even steps through the query's value, and the count of numbers at each."""
    ends = [x for x in (asked if isinstance(asked, Span) else [asked]) if math.isfinite(x)]
    low, high = np.quantile(numbers, (0.01, 0.99), method="nearest").tolist()
    margin = high / 2 - low / 2  # Past it lie outliers, which would flatten the rest.
    if not margin:
        apart = np.abs(numbers[numbers != low] - low)
        if len(apart):
            margin = 2 * float(np.quantile(apart, 0.5, method="lower"))
    near = numbers[(numbers >= low - margin) & (numbers <= high + margin)]
    low, high = min([near.min(), *ends]), max([near.max(), *ends])
    if low == high or not math.isfinite(high - low):
        return np.array([low]), np.array([np.count_nonzero(numbers == low)])
    origin = ends[0] if ends else low
    step = _step(near, high - low)
    first, last = (math.floor((x - origin) / step + 0.5) for x in (low, high))
    places = np.floor((near - origin) / step + 0.5).astype(np.intp) - first
    counts = np.bincount(places, minlength=last - first + 1)
    return (origin + step * np.arange(first, last + 1)).clip(low, high), counts


def _display_value(feature: Feature, number: float) -> Any:
    if feature.type == "date":
        moment = np.datetime64(round(number * 86_400), "s")
        return values.iso(moment.astype("datetime64[D]") if number.is_integer() else moment)
    return int(number) if number.is_integer() else float(f"{number:.15g}")


def _curve(table: Table, feature: Feature, measure: Measure, given: Any) -> Curve:
    stored, column = table.column(feature.reader)
    rows = np.isfinite(stored).nonzero()[0]
    never = int((stored == NEVER).sum())
    missing = int(np.isnan(stored).sum())
    if not len(rows):
        return Curve(feature.name, given, points=[], others=0, never=never, missing=missing)

    def stored_value(at: int) -> Any:
        return value_at(table.case(rows.item(at)), feature.reader.field)

    if measure.coded:
        codes, firsts, counts = np.unique(stored[rows], return_index=True, return_counts=True)
        labels = column.vocabulary.values
        least_count = np.sort(counts)[-_LABELS:][0]
        common = np.flatnonzero(counts >= least_count).tolist()
        common = sorted(common, key=lambda x: (-counts[x], str(labels[int(codes[x])])))[:_LABELS]
        entries, counts = codes[common], counts[common]
        shown = list(map(stored_value, firsts[common]))
        at = shown[0] if given is None else given
        asked = measure.parse(at) if given is None else measure.parse_query(at)
    else:
        at = given
        if given is None:
            middle = len(rows) // 2
            at = stored_value(stored[rows].argpartition(middle).item(middle))
        asked = measure.parse_query(at)
        entries, counts = _line(stored[rows], asked)
        shown = [_display_value(feature, x) for x in entries.tolist()]
        if "never" in feature.keys:  # A step may fall on such a value.
            entries = np.array(list(map(measure.parse, shown)))
    alike = measure.kernel(column.vocabulary).similarities(asked, entries)
    points = [
        {"value": value, "similarity": similarity, "cases": int(count)}
        for value, similarity, count in zip(shown, alike.tolist(), counts.tolist(), strict=True)
    ]
    others = len(rows) - int(counts.sum())
    return Curve(feature.name, at, points, others=others, never=never, missing=missing)


def curves(engine: Engine, query: Query, trace: Trace) -> list[Curve]:
    with engine.cache.pinned(query.scope, whole=True), np.errstate(all="ignore"):
        table = load(engine, query, trace)
        assert isinstance(table, Table)
        return [
            _curve(
                table,
                each,
                abilities.with_functions(each.measure, engine.functions),
                query.given.get(name),
            )
            for name, each in query.schema.features.items()
        ]
