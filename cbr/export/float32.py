"""What float32 does to a feature's similarity, and so how near two scores must be to tie."""

import math

import numpy as np
from numpy.typing import NDArray

from cbr.core.arrays import Floats
from cbr.export.layout import Slot
from cbr.similarity.formula import Formula

STEP = 2.0**-23
"""From 1 to the next float32."""
PROMISED = 1e-5
"""How far off a model's similarity may be without a warning."""
LARGEST, TINY = 1e30, 1e-37
_USUAL_REACHES = 16  # How far from 0 numbers are taken to lie, where nothing else tells.
_STEEPEST = {"linear": 1.0, "step": 1.0, "exponential": 1.4, "gaussian": 1.5}


def single(numbers: Floats) -> Floats:
    """The numbers rounded to float32."""
    return np.asarray(numbers, np.float32).astype(np.float64)


def single_points(formula: Formula) -> tuple[Floats, Floats]:
    assert formula.points, "only a formula with points has places"
    return single(formula.points[0]), formula.points[1]


def single_places(formula: Formula, numbers: NDArray[np.float32] | Floats) -> Floats:
    """The numbers' places as a model finds them, so that a query equal to a case has its place."""
    places = np.interp(numbers, *single_points(formula))
    return np.where(np.isin(numbers, single(np.array(formula.never))), 1, places)


def _reach(formula: Formula) -> float:
    return min((x for x in (formula.below, formula.above) if x), default=math.inf)


def fits(slot: Slot) -> bool:
    """Whether the numbers are in float32's range, with room for their sums."""
    formula, stored = slot.formula, slot.stored
    knots = formula.points[0] if formula.points else np.zeros(0)
    reaches = [x for x in (formula.below, formula.above) if 0 < x < math.inf]
    sizes = [*reaches, *(1 / x for x in reaches), *formula.never, formula.period, formula.horizon]
    largest = math.sqrt(LARGEST) if formula.kind == "distance" else LARGEST
    return not any((np.abs(each) > largest).any() for each in (stored, knots, np.array(sizes)))


def _stored_rounding(formula: Formula, numbers: Floats) -> float:
    """How far float32 moves these numbers at most, in reaches."""
    exact, rounded = numbers, single(numbers)
    if formula.points:
        exact = np.interp(numbers, *formula.points)
        rounded = single_places(formula, rounded)
    return float(np.abs(exact - rounded).max(initial=0)) / _reach(formula)


def _any_rounding(slot: Slot, numbers: Floats) -> float:
    """How far float32 may move any number of the feature's usual size, in reaches."""
    formula = slot.formula
    reach = _reach(formula)
    if formula.points:
        knots, places = formula.points
        sizes = np.minimum(np.abs(knots[:-1]), np.abs(knots[1:]))
        steps = np.spacing(sizes.astype(np.float32)) * np.diff(places) / np.diff(knots)
        return float(steps.max(initial=0)) / 2 / reach
    known = np.abs(np.append(numbers, slot.feature.range or ()))
    size = known.max() if len(known) else min(_USUAL_REACHES * reach, LARGEST)
    return float(np.spacing(np.float32(min(size, LARGEST)))) / 2 / reach


def _has_numbers(slot: Slot) -> bool:
    return not slot.feature.measure.coded or slot.formula.kind == "distance"


def _numbers(slot: Slot) -> Floats:
    stored = slot.stored
    numbers: Floats = stored[~np.isnan(stored) & ~np.isin(stored, slot.formula.never)]
    return numbers


def rounding(slot: Slot, *, learning: bool) -> float:
    """How far float32 moves a case's number at most, in reaches.

    To a model that is `learning`, the host may add a case with any number.
    """
    if not _has_numbers(slot):
        return 0.0
    numbers = _numbers(slot)
    stored = _stored_rounding(slot.formula, numbers)
    return max(stored, _any_rounding(slot, numbers)) if learning else stored


def _steepness(formula: Formula) -> float:
    return _STEEPEST.get(formula.curve, formula.bend / 4)


def error(slot: Slot, rounded: float, *, sloped: bool) -> float:
    """How far off a similarity may be.

    If `sloped`, an estimate uses the differences too, and their error counts as a share of the
    span of the cases' numbers.
    """
    if not _has_numbers(slot):
        return 0.0
    numbers = _numbers(slot)
    # Even where the cases have whole numbers, a query need not.
    similarity_error = (2 * rounded or _any_rounding(slot, numbers)) * _steepness(slot.formula)
    span = float(np.ptp(numbers)) if sloped and len(numbers) else 0
    if span:
        return max(similarity_error, 2 * float(np.abs(numbers - single(numbers)).max()) / span)
    return similarity_error


def noise(slot: Slot, rounded: float) -> float:
    """How far apart two similarities may come out that the engine has equal."""
    if slot.formula.kind == "ramp" and slot.feature.measure.coded:
        return 0.0
    least = STEP if slot.formula.kind == "ramp" and not slot.formula.points else 1.5 * STEP
    return min(4 * rounded * _steepness(slot.formula) + least, PROMISED / 2)


def slack(slot: Slot, rounded: float) -> float:
    """How far past a step's edge a number may seem to lie that is on it, in reaches."""
    size = np.nan_to_num(np.abs(slot.stored)).max(initial=0) / _reach(slot.formula)
    return 2 * rounded + STEP * (2 + min(float(size), 64))
