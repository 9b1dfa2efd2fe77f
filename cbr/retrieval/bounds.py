"""The first pass: from the byte columns, a floor under what each case's feature score loses."""

import numpy as np

from cbr.arrays import Floats, Singles
from cbr.retrieval import scan
from cbr.retrieval.local import LocalScorer
from cbr.similarity.numeric import NEVER
from cbr.storage.sketch import MISSING_CODE, NEVER_CODE, TOP, Sketch

_FEWEST_STEPS = 32  # A ramp that spans fewer grid steps is bounded better by a table.


def _ceilings(scorer: LocalScorer, sketch: Sketch, at: int) -> Floats | None:
    """For each code, the most similar that a value with that code can be."""
    feature, best = scorer.shape.features[at], np.zeros(256)
    if feature.reader.coded:
        if len(scorer.vocabulary(at).values) > TOP + 1:
            return None
        by_code = scorer.by_code(at)
        best[: len(by_code)] = by_code
    elif getattr(feature.measure, "single_peak", False):
        low, high = scorer.span(at)
        nearest = np.clip(low if low > -np.inf else high, *sketch.cells(scorer.shape.columns[at]))
        best[: TOP + 1] = feature.measure(low, high, nearest)
        if feature.keys.get("never"):
            best[NEVER_CODE] = feature.measure(low, high, np.array([NEVER]))[0]
    else:
        return None
    best[MISSING_CODE] = scorer.shape.missing[at, 0]
    return best


def losses(scorer: LocalScorer) -> tuple[Singles, float]:
    """An estimate for each case, and how far at most it lies above the true loss.

    Where a missing value is ignored it loses nothing here, and the true divisor is only smaller.
    """
    shape, table = scorer.shape, scorer.table
    sketch, columns = table.sketch(), shape.columns
    steps = sketch.step[columns]
    centres = np.rint((scorer.centres - sketch.low[columns]) / steps)
    reaches = shape.reaches[:, 0] / steps
    ramps = (centres >= 0) & (centres <= TOP) & (reaches >= _FEWEST_STEPS)
    rounded = ramps.astype(np.float64)  # Rounding the case and the query costs up to one step.
    for at in shape.coded:
        ramps[at] = True
        centres[at] = centres[at] % (TOP + 1) if centres[at] >= 0 else NEVER_CODE
    if table.gaps:
        ramps &= shape.missing[:, 0] == 0
    for at in scorer.curved:
        ramps[at] = False
    slopes = shape.shares / reaches
    lookups, direct = {}, []
    chosen: slice | np.ndarray = slice(None)
    if not ramps.all():
        chosen = ramps
        for at in np.flatnonzero(~ramps).tolist():
            if (best := _ceilings(scorer, sketch, at)) is None:
                direct.append(at)
            else:
                lookups[columns[at]] = np.fmax(1 - best, 0) * shape.shares[at]
    work = scan.Work(
        columns[chosen],
        centres[chosen].astype(np.uint8),
        np.minimum(reaches[chosen], 255).astype(np.uint8),
        slopes[chosen].astype(np.float32),
        np.array(list(lookups), np.intp),
        np.array(list(lookups.values()), np.float32).reshape(-1, 256),
    )
    estimate = scan.run(sketch.codes, table.size, work)
    for at in direct:
        local = scorer.measure(at, table.values[columns[at], : table.size])
        local[np.isnan(local)] = shape.missing[at, 0]
        estimate += np.fmax(1 - local, 0) * shape.shares[at]
    float32_error = 2e-7 * (len(columns) + 4)
    return estimate, float(slopes[chosen] @ rounded[chosen]) + float32_error
