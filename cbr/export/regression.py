"""Advice on a number as a graph: the counterpart of the engine's `regression.by_vote`.

The engine's ridge regression rests on an SVD, which ONNX lacks. Two orthogonalisations do the same
here, and unlike the normal equations, they hold up in float32 where features move together.
"""

import math

import numpy as np

from cbr.export import top_k
from cbr.export.cases import Experience
from cbr.export.contents import Contents
from cbr.export.estimates import Estimate
from cbr.export.float32 import LARGEST, TINY
from cbr.export.scoring import Scan
from cbr.export.tensors import Tensor, concat, constant, maximum, minimum, op, ratio, where
from cbr.export.top_k import TopK
from cbr.export.voting import vote_weights
from cbr.reuse.intervals import Z90
from cbr.reuse.regression import CLEARLY_BETTER, MOST_LEVERAGE, NEIGHBOURHOOD, PENALTIES
from cbr.schema.schema import Schema
from cbr.similarity import abilities

_NOTHING = 2e-5
"""The share of a vector's length that is put down to rounding, when the rest has been taken out."""


def _differences(scan: Scan, query: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    """Some cases' numbers less the query's, and their dissimilarity in the other features.

    The second tensor is 1 where the difference is known.
    """
    some = Scan(scan.slots, query, scan.cases.at(rows, 2))
    sloped = [
        [abilities.offsets(x.feature.measure, 0.0, np.zeros(1)) is not None] for x in scan.slots
    ]
    known = (~some.missing) & (scan.shares > 0)
    offsets = some.cases.rows([slot.at for slot in scan.slots]) - scan.asked
    differences = where(constant(sloped) > 0, offsets, 1 - some.similarities)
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
    rounding = scan.noise * 2 + (_rounding_limit(differences, real) * rates).sum(1)
    near = others & (distances <= last * (1 + 2e-6) + rounding)
    alike = where(near, (1 - distances).clip(1e-3, 1), 0)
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


def _slopes(
    differences: Tensor, targets: Tensor, real: Tensor, held_out: Tensor, features: int, n: int
) -> tuple[Tensor, Tensor]:
    """Ridge slopes and the usual held-out error. The slopes are 0 unless they clearly lower it.

    `real` is 1 for each of the `n` places that holds a case. With the cases' C = QR, and U the
    basis of the rows [R, √λ I] in the halves U₁ and U₂, the slopes are Qᵀy · U₂ᵀU₁ / √λ.
    """
    # Standardise the differences and the targets.
    count = maximum(real.sum(2), 1)
    shifted = (differences - differences.slice(0, 1, 2)) * real
    centred = (shifted - shifted.sum(2) / count) * real
    scales = centred.norm(2) / count.sqrt()
    scales = where(scales > _rounding_limit(differences, real), scales, math.inf)
    targets = (targets - targets.slice(0, 1, 2)) * real
    targets = (targets - targets.sum(2) / count) * real
    unit = maximum(abs(targets).max(2), TINY)

    # Add a second axis for the penalties, and find the slopes for each penalty.
    targets = (targets / unit).unsqueeze(1)
    cases = (centred / scales).unsqueeze(1)
    count = count.unsqueeze(1)
    real = real.unsqueeze(1)
    held_out = held_out.unsqueeze(1).swapped()
    centring = real * np.eye(n) - real * real.swapped() / count
    q, rest = _orthonormal(cases, features, centring, _NOTHING)
    roots = np.sqrt(PENALTIES)[:, None, None]
    halves = np.eye(features, 2 * features), np.eye(features, 2 * features, features)
    rows = q @ cases.swapped() @ halves[0] + roots * halves[1]
    u = _orthonormal(rows, features, constant(np.eye(2 * features)), 0)[0]
    u1 = u.slice(0, features, 3)
    spared = u.slice(features, 2 * features, 3) @ q
    missed = targets @ spared.swapped()
    slopes = missed @ u1 / roots

    # Choose the penalty with the least held-out error.
    # What no slope can reach is exactly 0 where it seems so, for the least penalty divides by it.
    beyond = _misses(targets @ rest, held_out)
    free = (rest * rest).sum(2)
    beyond = where(abs(beyond) > 1e-6, beyond, 0)
    free = where(free > 1e-10, free, 0) + (spared * spared).sum(2)
    errors = ((beyond + _misses(missed @ spared, held_out)) * real / maximum(free, TINY)).norm(3)
    usable = (free.sum(3) > count * (1 - MOST_LEVERAGE)) & (count > 4.5)
    plain = _misses(targets, held_out).norm(3)
    errors = where(usable & (errors < LARGEST), errors, LARGEST)
    trials = concat([plain * math.sqrt(CLEARLY_BETTER), errors], 1)
    chosen = (
        op("ArgMin", trials, axis=1).floats().equals(np.arange(1, len(roots) + 1)[:, None, None])
    )
    slopes = where(chosen, slopes, 0).sum(1, keep=False).transpose(0, 2, 1) * unit / scales
    error = where(chosen.floats().max(1) > 0, errors.min(1), plain) / count.sqrt()
    return slopes, error.squeeze(1) * unit


def _misses(targets: Tensor, held_out: Tensor) -> Tensor:
    return targets - targets @ held_out


def _weights(contents: Contents, top: TopK, experience: Experience) -> Tensor:
    """Each case's share of the mean: by its score, its count, and how well it did."""
    recorded = experience.recorded
    weights = vote_weights(contents.schema.reuse_settings, top.scores) * top.presence
    weights *= top.of(recorded.seen)
    if contents.learning or contents.summary.rated:
        _, wins, outcomes = experience.faded or recorded
        merited = weights * top.of(0.5 + (wins - outcomes / 2) / maximum(recorded.outcomes, 1))
        weights = where(merited.max(2) > 0, merited, weights)
    return ratio(weights, weights.sum(2))


def estimate(
    contents: Contents,
    scan: Scan,
    query: Tensor,
    losses: Tensor,
    experience: Experience,
    deviation: Tensor,
) -> Estimate:
    """`losses` is the lane of the cases that have a number, and `deviation` that of them all."""
    k, n = contents.at_most(contents.ranking.k), contents.at_most(NEIGHBOURHOOD)
    numbers = experience.solution.filled(0)
    top = TopK(scan, losses, top_k.nearly_within(scan, losses, top_k.kth(losses, k)), k)
    weights, own = _weights(contents, top, experience), top.of(numbers)

    rows, real = top_k.first(scan, losses, n, loosely=True)
    real, around = real.unsqueeze(1), numbers.take(rows, 0).unsqueeze(1)
    differences = _filled(*_differences(scan, query, rows), real)
    held_out = _held_out_mean(contents.schema, scan, differences, real, k, n)
    slopes, error = _slopes(differences, around, real, held_out, len(scan.slots), n)
    apart = _filled(*_differences(scan, query, top.rows.squeeze(1)), top.presence)
    value = (weights * own).sum(2) - (slopes * (apart * weights).sum(2)).sum(1)

    error = where((real.sum(2) > 1) & (scan.empty < 1), error, deviation)
    is_no_sample = ((top.presence > 0).floats().sum(2) > n) & abs(slopes).max(1).equals(0)
    error = where(is_no_sample, maximum(error, (weights.sqrt() * (own - value)).norm(2)), error)
    seen = concat([around, own], 2)
    counts = concat([real, top.presence], 2) > 0
    lowest, highest = where(counts, seen, LARGEST).min(2), where(counts, seen, -LARGEST).max(2)
    beyond = (value - minimum(maximum(value, lowest), highest)) / Z90
    unexplained = ratio(error, deviation) ** 2 + ratio(beyond, deviation) ** 2
    return Estimate(value.squeeze(2), unexplained.squeeze(2), top.presence.max(2, keep=False) > 0)
