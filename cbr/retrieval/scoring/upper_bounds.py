"""The first pass: from a table's sketch, a floor under what each case's feature score loses."""

import numpy as np

from cbr.core.arrays import Costs, Floats
from cbr.index.quantised_codes import CELLS, MISSING_CELL, Sketch
from cbr.retrieval.scoring import scan
from cbr.retrieval.scoring.local_similarity import LocalScorer
from cbr.similarity.measure import Effort

_MOST_KEPT, _CASES_A_FLOOR = 4096, 20  # Each takes a few percent of what 20 cases do.
_MOST_LABELS = 4 * MISSING_CELL  # With more to a cell, its best one says little of the others.


def _ceilings(scorer: LocalScorer, sketch: Sketch, at: int) -> Floats | None:
    """For each cell, the most similar that a value in it can be."""
    feature, column, best = scorer.shape.features[at], scorer.shape.columns[at], np.zeros(CELLS)
    if feature.reader.coded:
        codes = np.arange(len(scorer.vocabulary(at).values))
        if len(codes) > _MOST_LABELS or feature.measure.costly:
            return None
        np.maximum.at(best, codes % MISSING_CELL, scorer.of_feature(at, codes.astype(np.float64)))
        return best
    lows, highs = sketch.lows[column], sketch.highs[column]
    filled = lows <= highs
    if (found := feature.measure.ceilings(scorer.asked[at], lows[filled], highs[filled])) is None:
        return None
    best[filled] = found
    return best


def _floors(scorer: LocalScorer, sketch: Sketch, at: int) -> Floats | None:
    """For each cell, the least that it loses. Queries repeat their values, so these are kept."""
    known = sketch.losses
    key = int(scorer.shape.columns[at]), scorer.asked[at], len(scorer.vocabulary(at).values)
    if key not in known:
        if len(known) > min(_MOST_KEPT, scorer.table.size // _CASES_A_FLOOR):
            del known[next(iter(known))]
        best = _ceilings(scorer, sketch, at)
        known[key] = None if best is None else np.fmax(1 - best, 0)
    return known[key]


def losses(scorer: LocalScorer) -> Costs:
    """In the scan's units.

    Where a missing value is ignored it loses nothing here, and the true divisor is only smaller.
    """
    shape, table, centres = scorer.shape, scorer.table, scorer.centres[:, None]
    sketch, columns, coded = table.sketch(), shape.columns, list(shape.coded)
    apart = np.maximum(sketch.lows[columns] - centres, centres - sketch.highs[columns])
    floors = np.fmin(np.maximum(apart, 0) / shape.reaches, 1)
    floors[coded] = (centres[coded] % MISSING_CELL != np.arange(CELLS)) | (centres[coded] < 0)
    direct = []
    for at in scorer.curved:
        if (found := _floors(scorer, sketch, at)) is None:
            direct.append(at)
        else:
            floors[at] = found
    floors[:, MISSING_CELL] = np.fmax(1 - shape.missing[:, 0], 0)
    floors[direct] = 0
    estimate = scan.losses(sketch, table.size, columns, floors * shape.shares[:, None])
    for at in direct:
        local = scorer.of_feature(at, table.values[columns[at], : table.size], Effort.ROUGH)
        local[np.isnan(local)] = shape.missing[at, 0]
        estimate += (np.fmax(1 - local, 0) * (shape.shares[at] * scan.UNITS)).astype(np.uint16)
    return estimate
