"""The first pass: from the byte columns, a floor under what each case's feature score loses."""

import numpy as np

from cbr.arrays import Costs, Floats
from cbr.index.byte_copy import MISSING_CODE, NEVER_CODE, TOP, ByteCopy
from cbr.retrieval import scan, scan_choice
from cbr.retrieval.local import LocalScorer
from cbr.retrieval.query import Shape
from cbr.similarity.measure import Effort

_PREPARED = 32
_MOST_FLOORS, _CASES_A_FLOOR = 1024, 50  # Each takes 2 KB, a few percent of what 50 cases do.
_FEWEST_STEPS = 32  # A ramp that spans fewer grid steps is bounded better by a table.


def _ceilings(scorer: LocalScorer, byte_copy: ByteCopy, at: int) -> Floats | None:
    """For each code, the most similar that a value with that code can be."""
    feature, best = scorer.shape.features[at], np.zeros(256)
    if feature.reader.coded:
        if (count := len(scorer.vocabulary(at).values)) > TOP + 1 or feature.measure.costly:
            return None
        best[:count] = scorer.of_feature(at, np.arange(count, dtype=np.float64))
    else:
        cells = byte_copy.cells(scorer.shape.columns[at])
        if (found := feature.measure.ceilings(scorer.asked[at], *cells)) is None:
            return None
        best[: len(found)] = found
    best[MISSING_CODE] = scorer.shape.missing[at, 0]
    return best


def _floors(scorer: LocalScorer, byte_copy: ByteCopy, at: int) -> Floats | None:
    """For each code, the least that it loses. Queries repeat their values, so these are kept."""
    known = byte_copy.losses
    key = int(scorer.shape.columns[at]), scorer.asked[at], len(scorer.vocabulary(at).values)
    if key not in known:
        if len(known) > min(_MOST_FLOORS, byte_copy.made_for // _CASES_A_FLOOR):
            del known[next(iter(known))]
        best = _ceilings(scorer, byte_copy, at)
        known[key] = None if best is None else np.fmax(1 - best, 0)
    return known[key]


class _Ramps:
    """What the scan needs of a query's shape on one byte copy, whatever the query's values."""

    def __init__(self, shape: Shape, byte_copy: ByteCopy, gaps: bool) -> None:
        self.lows, self.steps = byte_copy.low[shape.columns], byte_copy.step[shape.columns]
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


def _ramps(shape: Shape, byte_copy: ByteCopy, gaps: bool) -> _Ramps:
    if (shape, gaps) not in byte_copy.prepared:
        if len(byte_copy.prepared) >= _PREPARED:
            byte_copy.prepared.clear()
        byte_copy.prepared[shape, gaps] = _Ramps(shape, byte_copy, gaps)
    ramps: _Ramps = byte_copy.prepared[shape, gaps]
    return ramps


def losses(scorer: LocalScorer) -> tuple[Costs, float]:
    """An estimate for each case in the scan's units, and the most that it overstates a loss.

    Where a missing value is ignored it loses nothing here, and the true divisor is only smaller.
    """
    shape, table = scorer.shape, scorer.table
    byte_copy, columns = table.byte_copy(), shape.columns
    ramps = _ramps(shape, byte_copy, table.gaps)
    centres = np.rint((scorer.centres - ramps.lows) / ramps.steps)
    listed = centres.tolist()
    if ramps.all_usable and not scorer.curved and min(listed) >= 0 and max(listed) <= TOP:
        work = scan.Work(columns, centres.astype(np.uint8), ramps.caps, ramps.slopes)
        return scan_choice.run(byte_copy.codes, table.size, work), ramps.error
    chosen = ramps.usable & (ramps.coded | ((centres >= 0) & (centres <= TOP)))
    chosen[list(scorer.curved)] = False
    centres = np.where(centres < 0, NEVER_CODE, centres % (TOP + 1))  # No category has that code.
    lookups, direct = {}, []
    for at in np.flatnonzero(~chosen).tolist():
        if (floors := _floors(scorer, byte_copy, at)) is None:
            direct.append(at)
        else:
            lookups[columns[at]] = floors * shape.shares[at]
    work = scan.Work(
        columns[chosen],
        centres[chosen].astype(np.uint8),
        ramps.caps[chosen],
        ramps.slopes[chosen],
        np.array(list(lookups), np.intp),
        np.array(list(lookups.values()), np.float32).reshape(-1, 256),
    )
    estimate = scan_choice.run(byte_copy.codes, table.size, work)
    for at in direct:
        local = scorer.of_feature(at, table.values[columns[at], : table.size], Effort.ROUGH)
        local[np.isnan(local)] = shape.missing[at, 0]
        estimate += (np.fmax(1 - local, 0) * (shape.shares[at] * scan.UNITS)).astype(np.uint16)
    return estimate, ramps.error
