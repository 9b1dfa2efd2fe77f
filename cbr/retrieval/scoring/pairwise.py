"""How alike a table's own cases are to each other, over the features of a query's shape."""

from collections.abc import Mapping

import numpy as np

from cbr.core.arrays import Floats, Rows
from cbr.index.table import Table
from cbr.query.query import FeatureSet
from cbr.similarity import abilities
from cbr.similarity.aggregation import contributions
from cbr.similarity.measure import Function

_FEW_LABELS = 64
_CHUNK_CELLS = 1 << 16


def local(
    table: Table,
    feature_set: FeatureSet,
    at: int,
    rows: tuple[Rows, Rows],
    functions: Mapping[str, Function],
) -> Floats:
    """One feature's similarities: a row for each case that asks. NaN where either lacks it."""
    column, measure = feature_set.columns[at], feature_set.features[at].measure
    asking, stored = (table.values[column].take(each) for each in rows)
    if line := abilities.line(measure):
        return line.similarity(np.abs(line.place(asking)[:, None] - line.place(stored)))
    labels = table.columns[column].vocabulary.values
    if measure.coded and not isinstance(measure, abilities.Costly) and len(labels) <= _FEW_LABELS:
        grid = _grid(table, feature_set, at, functions)
        places = [np.fmin(each, len(labels)).astype(np.intp) for each in (asking, stored)]
        return np.asarray(grid[places[0]][:, places[1]])
    (asked, down), (held, across) = (np.unique(x, return_inverse=True) for x in (asking, stored))
    grid = np.full((len(asked), len(held)), np.nan)
    asked, held = asked[asked == asked], held[held == held]  # NaN sorts last.
    queries = [labels[int(x)] if measure.coded else x for x in asked.tolist()]
    if queries and len(held):
        found = abilities.between(
            abilities.with_functions(measure, functions),
            queries,
            table.columns[column].vocabulary,
            held,
        )
        grid[: len(queries), : len(held)] = found
    return np.asarray(grid[down][:, across])


def _grid(
    table: Table, feature_set: FeatureSet, at: int, functions: Mapping[str, Function]
) -> Floats:
    """The similarity of each label to each, by code. The last row and column are for a gap."""
    column = table.columns[feature_set.columns[at]]
    labels = column.vocabulary.values
    if column.grid is not None and len(column.grid) == len(labels) + 1:
        return np.asarray(column.grid)
    measure = abilities.with_functions(feature_set.features[at].measure, functions)
    grid, codes = np.full((len(labels) + 1,) * 2, np.nan), column.vocabulary.entries
    for code, label in enumerate(labels):
        grid[code, :-1] = measure.against(label, column.vocabulary)(codes)
    if measure is feature_set.features[at].measure:  # A user's own function may change its results.
        column.grid = grid
    return grid


def entries(table: Table, feature_set: FeatureSet, rows: Rows) -> Floats:
    """A row for each of the shape's features."""
    return table.values.take(rows, 1).take(feature_set.columns, 0)


def scores(
    table: Table,
    feature_set: FeatureSet,
    asking: Rows,
    stored: Rows,
    functions: Mapping[str, Function],
) -> Floats:
    """What each stored case scores, with each asking case as the query."""
    step = max(1, _CHUNK_CELLS // max(1, len(feature_set.features) * len(stored)))
    held, parts = entries(table, feature_set, stored), []
    for start in range(0, len(asking), step):
        asked = entries(table, feature_set, some := asking[start : start + step])
        with np.errstate(all="ignore"):
            alike = asked[:, :, None] - held[:, None]
            np.abs(alike, out=alike)
            alike /= feature_set.reaches[:, None]
            np.maximum(np.subtract(1, alike, out=alike), 0, out=alike)
            for at in feature_set.curved:
                alike[at] = local(table, feature_set, at, (some, stored), functions)
        weights, missing = feature_set.weights[:, None], None
        if table.has_missing:
            weights, missing = weights * (asked == asked)[:, :, None], feature_set.missing[:, None]
        parts.append(contributions(alike, weights, missing).mean)
    return np.concatenate(parts) if len(parts) > 1 else parts[0]


def _losses(alike: Floats, feature_set: FeatureSet, at: int) -> Floats:
    feature = feature_set.features[at]
    alike = np.where(alike == alike, alike, 0.5 if feature.missing == "ignore" else feature.missing)
    even = alike if abilities.is_symmetric(feature.measure) else (alike + alike.T) / 2
    return np.asarray(feature_set.shares[at] * (1 - even))


def distances(
    table: Table, feature_set: FeatureSet, rows: Rows, functions: Mapping[str, Function]
) -> Floats:
    """1 less the similarity of each two cases, as the mean of its two directions.

    A gap on either side counts as the feature's `missing`, or as half alike where that is "ignore".
    Features are taken together wherever a sum or a product of matrices can stand for them all.
    """
    from scipy.spatial.distance import pdist, squareform

    values = entries(table, feature_set, rows)
    with np.errstate(all="ignore"):
        places = (values - values.min(1, keepdims=True)) / feature_set.reaches
    spans, equal = places.max(1), np.zeros(len(values), bool)  # A gap makes a span NaN.
    equal[list(feature_set.coded)] = True
    equal &= spans == spans
    ramps = (spans <= 1) & ~equal
    ramps[list(feature_set.curved)] = False
    straight, left, right = [places[ramps] * feature_set.shares[ramps, None]], [], []
    result, ones = np.zeros((len(rows), len(rows))), np.ones(len(rows))
    for at in np.flatnonzero(~(ramps | equal)).tolist():
        measure, share = feature_set.features[at].measure, feature_set.shares[at]
        count = len(table.columns[feature_set.columns[at]].vocabulary.values)
        if measure.coded and not isinstance(measure, abilities.Costly) and count <= _FEW_LABELS:
            # A row of losses times one that marks a label.
            codes = np.fmin(values[at], count).astype(np.intp)
            left.append(
                _losses(_grid(table, feature_set, at, functions), feature_set, at).take(codes, 1)
            )
            right.append(codes == np.arange(count + 1)[:, None])
        elif (line := abilities.line(measure)) and np.ptp(found := line.place(values[at])) <= 1:
            found -= found[0]
            straight.append(share * (1 - line.smooth) * found)
            if line.smooth:  # (a - b)² is a² - 2ab + b².
                bent = share * line.smooth * found
                left += [bent * found, -2 * bent, ones]
                right += [ones, found, bent * found]
        else:
            result += _losses(
                local(table, feature_set, at, (rows, rows), functions), feature_set, at
            )
    if left:
        result += np.vstack(left).T @ np.vstack(right, dtype=np.float64)
    condensed = pdist(np.ascontiguousarray(np.vstack(straight).T), "cityblock")
    if (equal := equal & (spans > 0)).any():
        shares = feature_set.shares[equal]
        condensed += shares.sum() * pdist(values[equal].T.copy(), "hamming", w=shares)
    result += squareform(condensed, checks=False)
    np.fill_diagonal(result, 0)
    return result
