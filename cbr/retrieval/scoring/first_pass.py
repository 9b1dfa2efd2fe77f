"""The first pass: from the quantised codes, a lower bound on each case's loss of feature score."""

import numpy as np

from cbr.core.arrays import Costs, Floats
from cbr.index.quantised_codes import CELLS, MISSING_CELL, QuantisedCodes
from cbr.retrieval.scoring import scan
from cbr.retrieval.scoring.local_similarity import LocalScorer
from cbr.similarity import abilities
from cbr.similarity.abilities import Precision

# Limits on the cache of lower bounds. An entry takes a few percent of the memory of 20 cases.
_MOST_KEPT, _CASES_PER_BOUND = 4096, 20
# With more labels to a cell, the most similar one is too loose a bound for the others.
_MOST_LABELS = 4 * MISSING_CELL


def _upper_bounds(scorer: LocalScorer, quantised: QuantisedCodes, at: int) -> Floats | None:
    """For each cell, the most similar that a value in it can be."""
    feature = scorer.feature_set.features[at]
    column = scorer.feature_set.columns[at]
    best = np.zeros(CELLS)
    if feature.reader.coded:
        codes = np.arange(len(scorer.vocabulary(at).values))
        if len(codes) > _MOST_LABELS or isinstance(feature.measure, abilities.Costly):
            return None
        np.maximum.at(best, codes % MISSING_CELL, scorer.of_feature(at, codes.astype(np.float64)))
        return best
    if not isinstance(feature.measure, abilities.SinglePeak):
        return None
    lows, highs = quantised.lows[column], quantised.highs[column]
    filled = lows <= highs
    best[filled] = feature.measure.upper_bounds(scorer.asked[at], lows[filled], highs[filled])
    return best


def _lower_bounds(scorer: LocalScorer, quantised: QuantisedCodes, at: int) -> Floats | None:
    """For each cell, the least that it loses. Queries repeat their values, so these are kept."""
    known = quantised.losses
    key = int(scorer.feature_set.columns[at]), scorer.asked[at], len(scorer.vocabulary(at).values)
    if key not in known:
        if len(known) > min(_MOST_KEPT, scorer.table.size // _CASES_PER_BOUND):
            del known[next(iter(known))]
        best = _upper_bounds(scorer, quantised, at)
        known[key] = None if best is None else np.fmax(1 - best, 0)
    return known[key]


def losses(scorer: LocalScorer) -> Costs:
    """A lower bound on each case's loss, in the scan's units.

    Where a missing value is ignored it loses nothing here, and the true divisor is only smaller.
    """
    feature_set, table = scorer.feature_set, scorer.table
    quantised = table.quantised()
    columns = feature_set.columns
    centres = scorer.centres[:, None]
    coded = list(feature_set.coded)

    apart = np.maximum(quantised.lows[columns] - centres, centres - quantised.highs[columns])
    lower_bounds = np.fmin(np.maximum(apart, 0) / feature_set.reaches, 1)
    lower_bounds[coded] = (centres[coded] % MISSING_CELL != np.arange(CELLS)) | (centres[coded] < 0)
    direct = []  # Features whose cells give no bound, so their values are scored directly.
    for at in scorer.curved:
        if (by_cell := _lower_bounds(scorer, quantised, at)) is None:
            direct.append(at)
        else:
            lower_bounds[at] = by_cell
    lower_bounds[:, MISSING_CELL] = np.fmax(1 - feature_set.missing[:, 0], 0)
    lower_bounds[direct] = 0
    estimate = scan.losses(
        quantised, table.size, columns, lower_bounds * feature_set.shares[:, None]
    )
    for at in direct:
        local = scorer.of_feature(at, table.values[columns[at], : table.size], Precision.ROUGH)
        local[np.isnan(local)] = feature_set.missing[at, 0]
        loss = np.fmax(1 - local, 0) * (feature_set.shares[at] * scan.UNITS)
        estimate += loss.astype(np.uint16)
    return estimate
