"""Advice on a number as a graph: the counterpart of the engine's `regression.by_vote`.

The engine's ridge regression rests on an SVD, which ONNX lacks. Two orthogonalisations do the same
here, and unlike the normal equations, they hold up in float32 where features move together.
"""

import math

import numpy as np

from cbr.core.arrays import Floats
from cbr.export.classification import Experience, counted, vote_weights
from cbr.export.float32 import LARGEST, TINY
from cbr.export.scoring import Scan
from cbr.export.tensors import Tensor, concat, constant, maximum, minimum, op, where
from cbr.export.top_k import TopK, picked
from cbr.reuse.regression import CLEARLY_BETTER, MOST_LEVERAGE, PENALTIES
from cbr.schema.schema import Schema
from cbr.similarity import abilities

_MOST_FEATURES = 256
_NOTHING = 2e-5
"""The share of a vector's length that is put down to rounding, when the rest has been taken out."""
_SOLVED_LANE = range(1, 2)


def _differences(top: TopK) -> tuple[Tensor, Tensor]:
    """Each top case's numbers less the query's, and its dissimilarity in the other features.

    The second tensor is 1 where the difference is known.
    """
    scan = top.scan
    sloped = [
        [abilities.offsets(x.feature.measure, 0.0, np.zeros(1)) is not None] for x in scan.slots
    ]
    known = (~top.of(scan.missing)) & (scan.shares > 0)
    offsets = top.of(scan.cases.rows([slot.at for slot in scan.slots])) - scan.asked
    differences = where(constant(sloped) > 0, offsets, 1 - top.gains / scan.spans)
    return where(known, differences, 0), known.floats()


def _filled(values: Tensor, known: Tensor, among: Tensor) -> Tensor:
    """A missing value takes the mean of the cases in `among`. The cases are the last axis."""
    means = (values * among).sum(2) / maximum((known * among).sum(2), 1)
    return values + (1 - known) * means


def _rounding_limit(differences: Tensor, real: Tensor) -> Tensor:
    """A feature that varies by less than this does so by rounding."""
    return abs(differences * real).max(2) * 1e-6


def _held_out_mean(
    schema: Schema, scan: Scan, differences: Tensor, real: Tensor, k: int, n: int
) -> Tensor:
    """The matrix that predicts each case from its own k nearest among the others."""
    reaches = np.array([[slot.feature.ramp or 0] for slot in scan.slots])
    highest = where(real > 0, differences, -LARGEST).max(2)
    lowest = where(real > 0, differences, LARGEST).min(2)
    ranges = highest - lowest
    ranges = where(ranges > _rounding_limit(differences, real), ranges, 1)
    rates = scan.shares / where(constant(reaches) > 0, reaches, ranges)
    apart = abs(differences.unsqueeze(3) - differences.unsqueeze(2)) * rates.unsqueeze(3)
    others = real * real.transpose(0, 2, 1) * (1 - np.eye(n)) > 0
    distances = where(others, apart.sum(1, keep=False), LARGEST)
    k = min(k, n)
    last = distances.smallest(k)[0].slice(k - 1, k, 2)
    near = others & (distances <= last * (1 + 2e-6) + scan.noise * 2)
    alike = where(near, op("Clip", 1 - distances, 1e-3, 1), 0)
    sharpness = min(schema.reuse_settings.sharpness, 80)
    weights = (alike / maximum(alike.max(2), TINY)) ** sharpness * near.floats()
    return op("Div", weights, maximum(weights.sum(2), TINY))


def _orthonormal(rows: Tensor, count: int, rest: Tensor, least: float) -> tuple[Tensor, Tensor]:
    """Gram and Schmidt's basis of the rows, and the projection on all that it leaves out.

    `rest` is that projection to start with. A row that adds nothing gives zeros.
    """
    basis = []
    for at in range(count):
        row = rows.slice(at, at + 1, -2)
        new = row @ rest @ rest  # The second pass takes out what rounding left of the first.
        length = new.norm(-1)
        unit = new / where(length > row.norm(-1) * least, length, LARGEST)
        basis.append(unit)
        rest = rest - unit * unit.squeeze(-2).unsqueeze(-1)
    return concat(basis, -2), rest


def _transposed(matrix: Tensor) -> Tensor:
    return matrix.transpose(0, 1, 3, 2)


def _slopes(
    differences: Tensor, targets: Tensor, real: Tensor, held_out: Tensor, features: int, n: int
) -> Tensor:
    """Ridge slopes, or zeros if they do not clearly lower the held-out error.

    `real` is 1 for each of the `n` places that holds a case. With the cases' C = QR, and U the
    basis of the rows [R, √λ I] in the halves U₁ and U₂, the slopes are Qᵀy · U₂ᵀU₁ / √λ.
    """
    # Standardise the differences and the targets.
    count = maximum(real.sum(2), 1)
    shifted = (differences - differences.slice(0, 1, 2)) * real
    centred = (shifted - shifted.sum(2) / count) * real
    scales = centred.norm(2) / op("Sqrt", count)
    scales = where(scales > _rounding_limit(differences, real), scales, math.inf)
    targets = (targets - targets.slice(0, 1, 2)) * real
    targets = (targets - targets.sum(2) / count) * real
    unit = maximum(abs(targets).max(2), TINY)

    # Add a second axis for the penalties, and find the slopes for each penalty.
    targets = (targets / unit).unsqueeze(1)
    cases = (centred / scales).unsqueeze(1)
    count = count.unsqueeze(1)
    real = real.unsqueeze(1)
    held_out = _transposed(held_out.unsqueeze(1))
    centring = real * np.eye(n) - real * _transposed(real) / count
    q, rest = _orthonormal(cases, features, centring, _NOTHING)
    roots = np.sqrt(PENALTIES)[:, None, None]
    halves = np.eye(features, 2 * features), np.eye(features, 2 * features, features)
    rows = q @ _transposed(cases) @ halves[0] + roots * halves[1]
    u = _orthonormal(rows, features, constant(np.eye(2 * features)), 0)[0]
    u1 = u.slice(0, features, 3)
    spared = u.slice(features, 2 * features, 3) @ q
    missed = targets @ _transposed(spared)
    slopes = missed @ u1 / roots

    # Choose the penalty with the least held-out error.
    # What no slope can reach is exactly 0 where it seems so, for the least penalty divides by it.
    beyond = _misses(targets @ rest, held_out)
    free = (rest * rest).sum(2)
    beyond = where(abs(beyond) > 1e-6, beyond, 0)
    free = where(free > 1e-10, free, 0) + (spared * spared).sum(2)
    errors = ((beyond + _misses(missed @ spared, held_out)) * real / maximum(free, TINY)).norm(3)
    usable = (free.sum(3) > count * (1 - MOST_LEVERAGE)) & (count > 4.5)
    plain = _misses(targets, held_out).norm(3) * math.sqrt(CLEARLY_BETTER)
    trials = concat([plain, where(usable & (errors < LARGEST), errors, LARGEST)], 1)
    chosen = (
        op("ArgMin", trials, axis=1).floats().equals(np.arange(1, len(roots) + 1)[:, None, None])
    )
    return where(chosen, slopes, 0).sum(1, keep=False).transpose(0, 2, 1) * unit / scales


def _misses(targets: Tensor, held_out: Tensor) -> Tensor:
    return targets - targets @ held_out


def obstacle(features: int, targets: Floats) -> str | None:
    if features > _MOST_FEATURES:
        return f"an estimate from over {_MOST_FEATURES} features"
    return "an estimate past float32's range" if (np.abs(targets) > LARGEST).any() else None


def estimate(schema: Schema, top: TopK, known: Experience, k: int, n: int) -> Tensor:
    """NaN where there is no precedent. `n` is the most cases that slopes are learned from."""
    scan = top.scan
    voters = top.voters(_SOLVED_LANE, k)
    targets = where(known.solution.is_nan(), 0, known.solution)
    weights = counted(vote_weights(schema, top.scores, voters)[0], top, known.seen)
    if known.outcomes.value is None or known.outcomes.value.any():
        merit = 0.5 + (known.wins - known.outcomes / 2) / maximum(known.outcomes, 1)
        merited = weights * top.of(merit)
        weights = where(merited.max(2) > 0, merited, weights)
    total = weights.sum(2)
    weights = weights / maximum(total, TINY)

    values, present = _differences(top)
    places, real = top.first(1, n)
    assert real, "cases are barred from this lane"
    real = real.unsqueeze(1)
    nearby_values = picked(values, places).transpose(0, 2, 1)
    nearby_present = picked(present, places).transpose(0, 2, 1)
    differences = _filled(nearby_values, nearby_present, real)
    held_out = _held_out_mean(schema, scan, differences, real, k, n)
    nearby_targets = targets.squeeze(0).take(top.rows.take(places, 0), 0).unsqueeze(1)
    slopes = _slopes(differences, nearby_targets, real, held_out, len(scan.slots), n)
    shifts = slopes * (_filled(values, present, voters.floats()) * weights).sum(2)

    value = (weights * top.of(targets)).sum(2) - shifts.sum(1)
    low: Tensor | float = where(targets.min(1) < 0, -math.inf, 0)
    if schema.reuse_settings.bounds:
        low, high = schema.reuse_settings.bounds
        value = minimum(value, high)
    return where(total > 0, maximum(value, low), math.nan).squeeze(2)
