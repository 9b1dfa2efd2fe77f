"""Advice on a number as a graph: the twin of `reuse/estimation.vote`.

The engine's ridge regression rests on an SVD, which ONNX lacks. Two orthogonalisations do the same
here, and unlike the normal equations, they hold up in float32 where features move together.
"""

import math

import numpy as np

from cbr.core.arrays import Floats
from cbr.export.classification import Experience, counted, says
from cbr.export.float32 import LARGEST, TINY
from cbr.export.scoring import Scan
from cbr.export.tensors import Tensor, constant, greater, joined, lesser, op, where
from cbr.export.top_k import Leaders, picked
from cbr.reuse.regression import CLEARLY_BETTER, MOST_LEVERAGE, PENALTIES
from cbr.schema.schema import Schema
from cbr.similarity import abilities

_MOST_FEATURES = 256
_NOTHING = 2e-5
"""The share of a vector's length that is put down to rounding, when the rest has been taken out."""
_SOLVED_LANE = range(1, 2)


def _differences(leaders: Leaders) -> tuple[Tensor, Tensor]:
    """A leader's numbers less the query's, and its dissimilarity in the rest; and which it has."""
    scan = leaders.scan
    sloped = [
        [abilities.offsets(x.feature.measure, 0.0, np.zeros(1)) is not None] for x in scan.slots
    ]
    known = (~leaders.of(scan.gaps)) & (scan.shares > 0)
    offsets = leaders.of(scan.cases.rows([slot.at for slot in scan.slots])) - scan.asked
    found = where(constant(sloped) > 0, offsets, 1 - leaders.gains / scan.spans)
    return where(known, found, 0), known.floats()


def _filled(values: Tensor, known: Tensor, among: Tensor) -> Tensor:
    """A gap takes the mean of some cases. The cases are the last axis."""
    means = (values * among).sum(2) / greater((known * among).sum(2), 1)
    return values + (1 - known) * means


def _least(found: Tensor, real: Tensor) -> Tensor:
    """A feature that varies by less than this does so by rounding."""
    return abs(found * real).max(2) * 1e-6


def _held_out(schema: Schema, scan: Scan, found: Tensor, real: Tensor, k: int, n: int) -> Tensor:
    """The matrix that predicts each case from its own k nearest among the others."""
    reaches = np.array([[slot.feature.ramp or 0] for slot in scan.slots])
    ranges = where(real > 0, found, -LARGEST).max(2) - where(real > 0, found, LARGEST).min(2)
    spans = where(constant(reaches) > 0, reaches, where(ranges > _least(found, real), ranges, 1))
    apart = abs(found.widened(3) - found.widened(2)) * (scan.shares / spans).widened(3)
    others = real * real.turned(0, 2, 1) * (1 - np.eye(n)) > 0
    distances = where(others, apart.sum(1, keep=False), LARGEST)
    last = distances.least(k := min(k, n))[0].slice(k - 1, k, 2)
    near = others & (distances <= last * (1 + 2e-6) + scan.noise * 2)
    alike = where(near, op("Clip", 1 - distances, 1e-3, 1), 0)
    sharpness = min(schema.reuse_settings.sharpness, 80)
    weights = (alike / greater(alike.max(2), TINY)) ** sharpness * near.floats()
    return op("Div", weights, greater(weights.sum(2), TINY))


def _orthonormal(rows: Tensor, count: int, rest: Tensor, least: float) -> tuple[Tensor, Tensor]:
    """Gram and Schmidt's basis of the rows, and the projection on all that it leaves out.

    `rest` is that projection to start with. A row that adds nothing gives zeros.
    """
    basis = []
    for at in range(count):
        row = rows.slice(at, at + 1, -2)
        new = row @ rest @ rest  # The second pass takes out what rounding left of the first.
        length = new.norm(-1)
        basis.append(unit := new / where(length > row.norm(-1) * least, length, LARGEST))
        rest = rest - unit * unit.narrowed(-2).widened(-1)
    return joined(basis, -2), rest


def _turned(matrix: Tensor) -> Tensor:
    return matrix.turned(0, 1, 3, 2)


def _slopes(
    found: Tensor, amounts: Tensor, real: Tensor, held_out: Tensor, size: tuple[int, int]
) -> Tensor:
    """Ridge slopes, or zeros if they do not clearly lower the held-out error.

    From here on a second axis is the penalties. With the cases' C = QR, and U the basis of the
    rows [R, √λ I] in the halves U₁ and U₂, the slopes are Qᵀy · U₂ᵀU₁ / √λ.
    """
    (features, n), count = size, greater(real.sum(2), 1)
    shifted = (found - found.slice(0, 1, 2)) * real
    centred = (shifted - shifted.sum(2) / count) * real
    scales = centred.norm(2) / op("Sqrt", count)
    scales = where(scales > _least(found, real), scales, math.inf)
    amounts = (amounts - amounts.slice(0, 1, 2)) * real
    amounts = (amounts - amounts.sum(2) / count) * real
    amounts = (amounts / (unit := greater(abs(amounts).max(2), TINY))).widened(1)
    cases, count = (centred / scales).widened(1), count.widened(1)
    real, held_out = real.widened(1), _turned(held_out.widened(1))

    q, rest = _orthonormal(
        cases, features, real * np.eye(n) - real * _turned(real) / count, _NOTHING
    )
    roots = np.sqrt(PENALTIES)[:, None, None]
    halves = np.eye(features, 2 * features), np.eye(features, 2 * features, features)
    rows = q @ _turned(cases) @ halves[0] + roots * halves[1]
    u = _orthonormal(rows, features, constant(np.eye(2 * features)), 0)[0]
    u1, spared = u.slice(0, features, 3), u.slice(features, 2 * features, 3) @ q
    missed = amounts @ _turned(spared)
    slopes = missed @ u1 / roots

    # What no slope can reach is exactly 0 where it seems so, for the least penalty divides by it.
    beyond, free = _misses(amounts @ rest, held_out), (rest * rest).sum(2)
    beyond = where(abs(beyond) > 1e-6, beyond, 0)
    free = where(free > 1e-10, free, 0) + (spared * spared).sum(2)
    errors = ((beyond + _misses(missed @ spared, held_out)) * real / greater(free, TINY)).norm(3)
    usable = (free.sum(3) > count * (1 - MOST_LEVERAGE)) & (count > 4.5)
    plain = _misses(amounts, held_out).norm(3) * math.sqrt(CLEARLY_BETTER)
    trials = joined([plain, where(usable & (errors < LARGEST), errors, LARGEST)], 1)
    chosen = (
        op("ArgMin", trials, axis=1).floats().equals(np.arange(1, len(roots) + 1)[:, None, None])
    )
    return where(chosen, slopes, 0).sum(1, keep=False).turned(0, 2, 1) * unit / scales


def _misses(amounts: Tensor, held_out: Tensor) -> Tensor:
    return amounts - amounts @ held_out


def obstacle(features: int, amounts: Floats) -> str | None:
    if features > _MOST_FEATURES:
        return f"an estimate from over {_MOST_FEATURES} features"
    return "an estimate past float32's range" if (np.abs(amounts) > LARGEST).any() else None


def estimate(schema: Schema, leaders: Leaders, known: Experience, k: int, n: int) -> Tensor:
    """NaN where there is no precedent. `n` is the most cases that slopes are learned from."""
    scan, voters = leaders.scan, leaders.voters(_SOLVED_LANE, k)
    amounts = where(known.solution.is_nan(), 0, known.solution)
    weights = counted(says(schema, leaders.scores, voters)[0], leaders, known.seen)
    if known.outcomes.value is None or known.outcomes.value.any():
        merit = 0.5 + (known.wins - known.outcomes / 2) / greater(known.outcomes, 1)
        merited = weights * leaders.of(merit)
        weights = where(merited.max(2) > 0, merited, weights)
    weights = weights / greater(total := weights.sum(2), TINY)

    values, has = _differences(leaders)
    places, real = leaders.first(1, n)
    assert real, "cases are barred from this lane"
    real = real.widened(1)
    their_values, they_have = (picked(x, places).turned(0, 2, 1) for x in (values, has))
    found = _filled(their_values, they_have, real)
    held_out = _held_out(schema, scan, found, real, k, n)
    nearby = amounts.narrowed(0).take(leaders.rows.take(places, 0), 0).widened(1)
    slopes = _slopes(found, nearby, real, held_out, (len(scan.slots), n))
    shifts = slopes * (_filled(values, has, voters.floats()) * weights).sum(2)

    value = (weights * leaders.of(amounts)).sum(2) - shifts.sum(1)
    low: Tensor | float = where(amounts.min(1) < 0, -math.inf, 0)
    if schema.reuse_settings.bounds:
        low, high = schema.reuse_settings.bounds
        value = lesser(value, high)
    return where(total > 0, greater(value, low), math.nan).narrowed(2)
