"""The first pass: from the byte columns, a floor under what each case's feature score loses."""

import numpy as np

from cbr.arrays import Costs, Floats
from cbr.retrieval import scan
from cbr.retrieval.local import LocalScorer
from cbr.retrieval.query import Shape
from cbr.similarity.numeric import NEVER
from cbr.storage.sketch import MISSING_CODE, NEVER_CODE, TOP, Sketch

_PREPARED = 32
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


class _Ramps:
    """What the scan needs of a query's shape on one sketch, whatever the query's values."""

    def __init__(self, shape: Shape, sketch: Sketch, gaps: bool) -> None:
        self.lows, self.steps = sketch.low[shape.columns], sketch.step[shape.columns]
        reaches = shape.reaches[:, 0] / self.steps
        self.coded = np.zeros(len(reaches), bool)
        self.coded[list(shape.coded)] = True
        self.usable = (self.coded | (reaches >= _FEWEST_STEPS)) & (
            not gaps or shape.missing[:, 0] == 0
        )
        self.all_usable = bool(self.usable.all())
        self.caps = np.minimum(reaches, 255).astype(np.uint8)
        self.slopes = (shape.shares / reaches).astype(np.float32)
        # Rounding the case and the query costs up to one step; float32 costs a little more.
        rounding = (shape.shares / reaches)[self.usable & ~self.coded].sum()
        self.error = float(rounding) + 2e-7 * (len(reaches) + 4)


def _ramps(shape: Shape, sketch: Sketch, gaps: bool) -> _Ramps:
    if (shape, gaps) not in sketch.prepared:
        if len(sketch.prepared) >= _PREPARED:
            sketch.prepared.clear()
        sketch.prepared[shape, gaps] = _Ramps(shape, sketch, gaps)
    ramps: _Ramps = sketch.prepared[shape, gaps]
    return ramps


def losses(scorer: LocalScorer) -> tuple[Costs, float]:
    """An estimate for each case in the scan's units, and the most that it overstates a loss.

    Where a missing value is ignored it loses nothing here, and the true divisor is only smaller.
    """
    shape, table = scorer.shape, scorer.table
    sketch, columns = table.sketch(), shape.columns
    ramps = _ramps(shape, sketch, table.gaps)
    centres = np.rint((scorer.centres - ramps.lows) / ramps.steps)
    listed = centres.tolist()
    if ramps.all_usable and not scorer.curved and min(listed) >= 0 and max(listed) <= TOP:
        work = scan.Work(columns, centres.astype(np.uint8), ramps.caps, ramps.slopes)
        return scan.run(sketch.codes, table.size, work), ramps.error
    chosen = ramps.usable & (ramps.coded | ((centres >= 0) & (centres <= TOP)))
    chosen[list(scorer.curved)] = False
    centres = np.where(centres < 0, NEVER_CODE, centres % (TOP + 1))  # No category has that code.
    lookups, direct = {}, []
    for at in np.flatnonzero(~chosen).tolist():
        if (best := _ceilings(scorer, sketch, at)) is None:
            direct.append(at)
        else:
            lookups[columns[at]] = np.fmax(1 - best, 0) * shape.shares[at]
    work = scan.Work(
        columns[chosen],
        centres[chosen].astype(np.uint8),
        ramps.caps[chosen],
        ramps.slopes[chosen],
        np.array(list(lookups), np.intp),
        np.array(list(lookups.values()), np.float32).reshape(-1, 256),
    )
    estimate = scan.run(sketch.codes, table.size, work)
    for at in direct:
        local = scorer.measure(at, table.values[columns[at], : table.size])
        local[np.isnan(local)] = shape.missing[at, 0]
        estimate += (np.fmax(1 - local, 0) * (shape.shares[at] * scan.UNITS)).astype(np.uint16)
    return estimate, ramps.error
