"""The measures that a feature could have, each as a distance between any two sampled cases."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import attrs
import numpy as np

from cbr import values
from cbr.arrays import Floats, Rows, Singles
from cbr.learning.examples import Examples
from cbr.retrieval.local import LocalScorer
from cbr.retrieval.parser import Parser
from cbr.schema.features import Feature
from cbr.schema.ranking import Ranking
from cbr.similarity.curves import never_margin
from cbr.similarity.measure import NEVER, Function
from cbr.similarity.quantile import mid_ranks

_KNOTS = 17
_SHORT = 0.25  # Of the full reach.
_MOST_LABELS = 24
_PRIOR_CASES = 5
Distance = Callable[[Rows, Rows], Singles]
"""Between query rows and case rows, which broadcast against each other."""


@attrs.frozen(eq=False)
class Candidate:
    name: str
    keys: Mapping[str, Any]
    """The feature's entry in a schema, but for its weight."""
    raw: Distance
    absent: np.ndarray | None

    def __call__(self, queries: Rows, cases: Rows) -> Singles:
        distances = self.raw(queries, cases)
        if self.absent is not None:
            missing = self.keys.get("missing", 0)
            distances = np.where(self.absent[cases], np.float32(1 - missing), distances)
            distances = np.where(self.absent[queries], np.float32(0), distances)
        return distances


def _along(places: Floats) -> Distance:
    """Places are counted in reaches."""
    line = np.nan_to_num(places - np.nanmedian(places)).clip(-1e30, 1e30).astype(np.float32)
    return lambda queries, cases: np.minimum(np.abs(line[queries] - line[cases]), np.float32(1))


def _looked_up(table: Floats, asked: Rows, stored: Rows) -> Distance:
    flat, width = table.astype(np.float32).ravel(), table.shape[1]
    return lambda queries, cases: flat.take(asked[queries] * width + stored[cases])


def _as_given(
    feature: Feature, examples: Examples, anchors: int, functions: Mapping[str, Function]
) -> Distance:
    table = examples.table
    column = table.column(feature.reader)[0]
    if reach := feature.ramp:
        return _along(column / reach)
    distinct, first, codes = np.unique(column, return_index=True, return_inverse=True)
    needed, asked = np.unique(codes[:anchors], return_inverse=True)
    parser, ranking = Parser(table.schema), Ranking(weights={feature.name: 1})
    distances = np.zeros((len(needed), len(distinct)), np.float32)
    for at, row in enumerate(first[needed].tolist()):
        query = parser.stored_case({feature.name: table.case(row).get(feature.name)}, ranking)
        if query.asked:
            distances[at] = 1 - np.nan_to_num(
                LocalScorer(query, table, functions).of_feature(0, distinct)
            )
    return _looked_up(distances.astype(float), asked, codes)


def _tidy(number: float, scale: float) -> float:
    """With no more digits than matter beside `scale`."""
    rounded = round(float(number), 3 - int(np.floor(np.log10(scale))))
    return int(rounded) if rounded.is_integer() and abs(rounded) < 1e15 else rounded


def _curves(feature: Feature, column: Floats) -> Iterator[tuple[dict[str, Any], Distance]]:
    """Linear and quantile, each at full and at short reach, and with a likely "never"."""
    known = column[np.isfinite(column)]
    distinct, counts = np.unique(known, return_counts=True)
    if len(distinct) < 3:
        return

    def spelled(numbers: Any) -> list[Any]:
        if feature.type == "date":
            return [
                (values.EPOCH + float(x) * values.DAY)
                .isoformat()
                .removesuffix("+00:00")
                .removesuffix("T00:00:00")
                for x in numbers
            ]
        return [int(x) if x.is_integer() and abs(x) < 1e15 else float(x) for x in numbers]

    def linear(rest: Floats, never: list[Any]) -> Iterator[tuple[dict[str, Any], Distance]]:
        low, high = rest.min(), rest.max()
        keys = {"range": spelled([low, high])} | ({"never": never} if never else {})
        margin = never_margin(low, high) if never else 0
        places = np.where(np.isin(column, rest) | np.isnan(column), column, high + margin)
        for reach in (high - low, _tidy(_SHORT * (high - low), high - low)):
            yield keys | ({"reach": reach} if reach != high - low else {}), _along(places / reach)

    if (column == NEVER).any():
        yield from linear(known, list(feature.keys["never"]))
        return
    yield from linear(known, [])
    if distinct[0] <= 0 < distinct[1] and counts[0] > max(1, len(known) / 50) and len(distinct) > 5:
        yield from linear(known[known > 0], spelled(distinct[:1]))
    knots = spelled(np.quantile(known, np.linspace(0, 1, _KNOTS), method="nearest"))
    keys = {"measure": "quantile", "knots": knots}
    number = values.days if feature.type == "date" else values.number
    ranks = np.interp(column, *mid_ranks(tuple(map(number, knots))))
    yield keys, _along(ranks)
    yield keys | {"reach": _SHORT}, _along(ranks / _SHORT)


def _tables(feature: Feature, examples: Examples) -> Iterator[tuple[dict[str, Any], Distance]]:
    """Stanfill and Waltz (1986): two categories are alike as far as their solutions are."""
    column, held = examples.table.column(feature.reader)
    labels, present = held.vocabulary.values, ~np.isnan(column)
    if not 3 <= len(labels) <= min(_MOST_LABELS, present.sum() / (2 * _PRIOR_CASES)):
        return
    codes, targets = np.nan_to_num(column).astype(np.intp), examples.targets[present]
    traits = targets[:, None] if examples.numeric else targets[:, None] == np.unique(targets)[:200]
    members = (codes[present] == np.arange(len(labels))[:, None]).astype(float)
    means = members @ traits + _PRIOR_CASES * traits.mean(0)
    means /= members.sum(1, keepdims=True) + _PRIOR_CASES
    distances = np.abs(means[:, None] - means).sum(2)
    if distances.max() > 1e-9 * np.abs(means).max():
        alike = (1 - distances / distances.max()).round(2)
        rows = {
            label: {
                labels[other]: float(alike[at, other]) for other in range(at) if alike[at, other]
            }
            for at, label in enumerate(labels)
        }
        table = {label: row for label, row in rows.items() if row}
        if table:
            yield {"table": table}, _looked_up(1 - alike, codes, codes)


def of_feature(
    feature: Feature, examples: Examples, anchors: int, functions: Mapping[str, Function]
) -> list[Candidate]:
    """The schema's own measure first. Only the first `anchors` rows may be queries."""
    column = examples.table.column(feature.reader)[0]
    absent = np.isnan(column)
    if len(np.unique(column[~absent])) < 2:
        return []
    given = {name: value for name, value in feature.keys.items() if name != "weight"}
    found = [(given, _as_given(feature, examples, anchors, functions))]
    kept = {name: given[name] for name in ("type", "case_sensitive", "missing") if name in given}
    if feature.type in ("numeric", "date") and feature.measure.single_peak:
        others = list(_curves(feature, column))
        if others and feature.ramp and "reach" not in given:
            found = []  # The first of the others is the same, with the range that the cases have.
        found += [(kept | keys, distance) for keys, distance in others]
    elif feature.type == "categorical":
        found += [(kept | keys, distance) for keys, distance in _tables(feature, examples)]
    candidates = []
    for keys, distance in found:
        if absent.any():
            # A case that lacks the value is as near as an average one.
            rows = np.flatnonzero(~absent)
            asked = rows[rows < anchors][:200, None]
            mean = float(distance(asked, rows[None, -200:]).mean()) if len(asked) else 1.0
            keys = keys | {"missing": round(1 - mean, 2)}
        candidates.append(Candidate(feature.name, keys, distance, absent if absent.any() else None))
    return candidates
