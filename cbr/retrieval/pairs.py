"""How alike a table's own cases are to each other, over the features of a query's shape."""

from collections.abc import Mapping

import numpy as np

from cbr.arrays import Floats, Rows
from cbr.index.table import Table
from cbr.retrieval.query import Shape
from cbr.similarity.aggregation import contributions
from cbr.similarity.measure import Function
from cbr.similarity.vocabulary import Vocabulary

_FEW_LABELS = 64
_CHUNK_CELLS = 1 << 16


def local(
    table: Table, shape: Shape, at: int, rows: tuple[Rows, Rows], functions: Mapping[str, Function]
) -> Floats:
    """One feature's similarities: a row for each case that asks. NaN where either lacks it."""
    column, measure = shape.columns[at], shape.features[at].measure
    asking, stored = (table.values[column].take(each) for each in rows)
    if line := measure.line:
        return line.similarity(np.abs(line.place(asking)[:, None] - line.place(stored)))
    labels = table.columns[column].vocabulary.values
    if measure.coded and len(labels) <= _FEW_LABELS:
        grid = _grid(table, shape, at, functions)
        places = [np.fmin(each, len(labels)).astype(np.intp) for each in (asking, stored)]
        return np.asarray(grid[places[0]][:, places[1]])
    (asked, down), (held, across) = (np.unique(x, return_inverse=True) for x in (asking, stored))
    grid = np.full((len(asked), len(held)), np.nan)
    asked, held = asked[asked == asked], held[held == held]  # NaN sorts last.
    queries, vocabulary = asked.tolist(), Vocabulary()
    if measure.coded:
        queries = [labels[int(code)] for code in queries]
        vocabulary = Vocabulary([labels[int(code)] for code in held.tolist()])
        held = np.arange(len(held), dtype=np.float64)
    measure = measure.using(functions)
    for row, query in enumerate(queries):
        grid[row, : len(held)] = measure.against(query, vocabulary)(held)
    return np.asarray(grid[down][:, across])


def _grid(table: Table, shape: Shape, at: int, functions: Mapping[str, Function]) -> Floats:
    """The similarity of each label to each, by code. The last row and column are for a gap."""
    column = table.columns[shape.columns[at]]
    labels = column.vocabulary.values
    if column.grid is None or len(column.grid) != len(labels) + 1:
        measure = shape.features[at].measure.using(functions)
        grid, codes = np.full((len(labels) + 1,) * 2, np.nan), np.arange(float(len(labels)))
        for code, label in enumerate(labels):
            grid[code, :-1] = measure.against(label, column.vocabulary)(codes)
        column.grid = grid
    return column.grid


def scores(
    table: Table, shape: Shape, asking: Rows, stored: Rows, functions: Mapping[str, Function]
) -> Floats:
    """What each stored case scores, with each asking case as the query."""
    step = max(1, _CHUNK_CELLS // max(1, len(shape.features) * len(stored)))
    parts = []
    for start in range(0, len(asking), step):
        some = asking[start : start + step]
        asked = table.values.take(some, 1).take(shape.columns, 0)
        held = table.values.take(stored, 1).take(shape.columns, 0)
        with np.errstate(all="ignore"):
            alike = np.abs(asked[:, :, None] - held[:, None])
            alike /= shape.reaches[:, None]
            np.maximum(1 - alike, 0, out=alike)
            for at in shape.curved:
                alike[at] = local(table, shape, at, (some, stored), functions)
        weights, missing = shape.weights[:, None], None
        if table.gaps:
            weights, missing = weights * (asked == asked)[:, :, None], shape.missing[:, None]
        parts.append(contributions(alike, weights, missing).mean)
    return np.concatenate(parts)


def distances(table: Table, shape: Shape, rows: Rows, functions: Mapping[str, Function]) -> Floats:
    """1 less the similarity of each two cases, as the mean of its two directions.

    A gap on either side counts as the feature's `missing`, or as half alike where that is "ignore".
    """
    from scipy.spatial.distance import pdist, squareform

    values = table.values.take(rows, 1).take(shape.columns, 0)
    whole = (values == values).all(1).tolist()
    varied = (values != values[:, :1]).any(1).tolist()
    result, left, right, straight = np.zeros((len(rows),) * 2), [], [], []
    ones = np.ones((len(rows), 1))
    for at, (feature, share) in enumerate(zip(shape.features, shape.shares.tolist(), strict=True)):
        measure, gap = feature.measure, 0.5 if feature.missing == "ignore" else feature.missing
        count = len(table.columns[shape.columns[at]].vocabulary.values)
        if not varied[at] and measure.single_peak:
            continue
        if measure.coded and count <= _FEW_LABELS:
            # A row of losses times a row that marks a label: one product serves all such features.
            grid = _grid(table, shape, at, functions)
            codes = np.fmin(values[at], count).astype(np.intp)
            losses = share * (1 - np.where(grid == grid, grid, gap))
            left.append((losses if measure.symmetric else (losses + losses.T) / 2).take(codes, 0))
            right.append(np.eye(count + 1).take(codes, 0))
            continue
        if (line := measure.line) and whole[at]:
            places = line.place(values[at])
            places = (places - places.min())[:, None]
            if places.max() <= 1:
                straight.append(share * (1 - line.smooth) * places)
                if line.smooth:  # (a - b)² is a² - 2ab + b².
                    bent = share * line.smooth * places
                    left += [bent * places, -2 * bent, ones]
                    right += [ones, places, bent * places]
                continue
        alike = local(table, shape, at, (rows, rows), functions)
        alike = np.where(alike == alike, alike, gap)
        result += share * (1 - (alike if measure.symmetric else (alike + alike.T) / 2))
    if left:
        result += np.concatenate(left, 1) @ np.concatenate(right, 1).T
    if straight:
        result += squareform(pdist(np.concatenate(straight, 1), "cityblock"), checks=False)
    np.fill_diagonal(result, 0)
    return result
