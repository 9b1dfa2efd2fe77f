"""How alike a table's own cases are to each other, over a query's feature set."""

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
    column = feature_set.columns[at]
    measure = feature_set.features[at].measure
    asking, stored = (table.values[column].take(each) for each in rows)
    if line := abilities.line(measure):
        return line.similarity(np.abs(line.place(asking)[:, None] - line.place(stored)))
    labels = table.columns[column].vocabulary.values
    if measure.coded and not isinstance(measure, abilities.Costly) and len(labels) <= _FEW_LABELS:
        grid = _grid(table, feature_set, at, functions)
        places = [np.fmin(each, len(labels)).astype(np.intp) for each in (asking, stored)]
        return np.asarray(grid[places[0]][:, places[1]])
    asked, down = np.unique(asking, return_inverse=True)
    distinct, across = np.unique(stored, return_inverse=True)
    grid = np.full((len(asked), len(distinct)), np.nan)
    # NaN sorts last, so the other values keep their places in the grid.
    asked = asked[~np.isnan(asked)]
    distinct = distinct[~np.isnan(distinct)]
    queries = [labels[int(entry)] if measure.coded else entry for entry in asked.tolist()]
    if queries and len(distinct):
        bound = abilities.with_functions(measure, functions)
        vocabulary = table.columns[column].vocabulary
        alike = abilities.between(bound, queries, vocabulary, distinct)
        grid[: len(queries), : len(distinct)] = alike
    return np.asarray(grid[down][:, across])


def _grid(
    table: Table, feature_set: FeatureSet, at: int, functions: Mapping[str, Function]
) -> Floats:
    """The similarity of each label to each, by code. The last row and column mean missing."""
    column = table.columns[feature_set.columns[at]]
    labels = column.vocabulary.values
    if column.grid is not None and len(column.grid) == len(labels) + 1:
        return np.asarray(column.grid)
    measure = abilities.with_functions(feature_set.features[at].measure, functions)
    grid = np.full((len(labels) + 1,) * 2, np.nan)
    codes = column.vocabulary.entries
    for code, label in enumerate(labels):
        grid[code, :-1] = measure.against(label, column.vocabulary)(codes)
    if measure is feature_set.features[at].measure:  # A user's own function may change its results.
        column.grid = grid
    return grid


def entries(table: Table, feature_set: FeatureSet, rows: Rows) -> Floats:
    """The cases' stored entries, with a row for each feature of the set."""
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
    stored_entries = entries(table, feature_set, stored)
    parts = []
    for start in range(0, len(asking), step):
        chunk = asking[start : start + step]
        asked = entries(table, feature_set, chunk)
        with np.errstate(all="ignore"):
            alike = asked[:, :, None] - stored_entries[:, None]
            np.abs(alike, out=alike)
            alike /= feature_set.reaches[:, None]
            np.maximum(np.subtract(1, alike, out=alike), 0, out=alike)
            for at in feature_set.curved:
                alike[at] = local(table, feature_set, at, (chunk, stored), functions)
        weights = feature_set.weights[:, None]
        missing = None
        if table.has_missing:
            weights = weights * ~np.isnan(asked)[:, :, None]
            missing = feature_set.missing[:, None]
        parts.append(contributions(alike, weights, missing).mean)
    return np.concatenate(parts) if len(parts) > 1 else parts[0]


def _losses(alike: Floats, feature_set: FeatureSet, at: int) -> Floats:
    feature = feature_set.features[at]
    if_missing = 0.5 if feature.missing == "ignore" else feature.missing
    alike = np.where(np.isnan(alike), if_missing, alike)
    even = alike if abilities.is_symmetric(feature.measure) else (alike + alike.T) / 2
    return np.asarray(feature_set.shares[at] * (1 - even))


def distances(
    table: Table, feature_set: FeatureSet, rows: Rows, functions: Mapping[str, Function]
) -> Floats:
    """1 less the similarity of each two cases, as the mean of its two directions.

    A value that either case lacks counts as the feature's `missing`, or for "ignore", as 0.5.
    Features are taken together wherever a sum or a product of matrices can stand for them all.
    """
    from scipy.spatial.distance import pdist, squareform

    values = entries(table, feature_set, rows)
    with np.errstate(all="ignore"):
        places = (values - values.min(1, keepdims=True)) / feature_set.reaches
    spans = places.max(1)  # NaN where any value is missing.

    # Equal-or-not features make a Hamming distance, and ramps within one reach a city-block one.
    equal = np.zeros(len(values), bool)
    equal[list(feature_set.coded)] = True
    equal &= ~np.isnan(spans)
    ramps = (spans <= 1) & ~equal
    ramps[list(feature_set.curved)] = False
    straight = [places[ramps] * feature_set.shares[ramps, None]]

    # The other features add to `straight`, to the product `left.T @ right`, or to the result.
    left, right = [], []
    result = np.zeros((len(rows), len(rows)))
    ones = np.ones(len(rows))
    for at in np.flatnonzero(~(ramps | equal)).tolist():
        measure = feature_set.features[at].measure
        share = feature_set.shares[at]
        count = len(table.columns[feature_set.columns[at]].vocabulary.values)
        if measure.coded and not isinstance(measure, abilities.Costly) and count <= _FEW_LABELS:
            # A label's row of losses, times the row that marks the cases with that label.
            codes = np.fmin(values[at], count).astype(np.intp)
            by_label = _losses(_grid(table, feature_set, at, functions), feature_set, at)
            left.append(by_label.take(codes, 1))
            right.append(codes == np.arange(count + 1)[:, None])
            continue
        line = abilities.line(measure)
        on_line = line.place(values[at]) if line else None
        if line and on_line is not None and np.ptp(on_line) <= 1:
            on_line -= on_line[0]
            straight.append(share * (1 - line.smooth) * on_line)
            if line.smooth:  # (a - b)² is a² - 2ab + b².
                bent = share * line.smooth * on_line
                left += [bent * on_line, -2 * bent, ones]
                right += [ones, on_line, bent * on_line]
        else:
            alike = local(table, feature_set, at, (rows, rows), functions)
            result += _losses(alike, feature_set, at)

    if left:
        result += np.vstack(left).T @ np.vstack(right, dtype=np.float64)
    condensed = pdist(np.ascontiguousarray(np.vstack(straight).T), "cityblock")
    equal &= spans > 0
    if equal.any():
        shares = feature_set.shares[equal]
        condensed += shares.sum() * pdist(values[equal].T.copy(), "hamming", w=shares)
    result += squareform(condensed, checks=False)
    np.fill_diagonal(result, 0)
    return result
