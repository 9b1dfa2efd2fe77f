"""Kriging, a vote or a blend, chosen by held-out error; and its calibration.

This runs on the tuned schema's own measures, as they were rounded, so it judges what will be used.
"""

import itertools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from cbr.core.arrays import Floats, Rows
from cbr.index.table import Table
from cbr.learning import blocks
from cbr.learning.sample import Sample
from cbr.query.query import FeatureSet
from cbr.retrieval.scoring import pairwise
from cbr.reuse import calibration, kriging, voting
from cbr.reuse.intervals import Z90
from cbr.reuse.regression import SPREAD_OF_MEAN_ERROR
from cbr.schema.schema import Schema
from cbr.similarity.measure import Function

_KS = np.array([1, 3, 5, 8, 12, 20, 30, 50])
_SHARPNESS = (1, 4, 12, 32, 80)
_SMOOTHING = (0.1, 0.2, 0.35, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0, 5.0)
_NOISES, _BLENDS = (1, 3, 9), (0, 0.25, 0.5, 1)
_NEIGHBOURS = 100  # More were no better, and cost with their square.
_NEARLY, _CHANCE = 1.01, 0.3
_OFTEN = 5  # A problem seen so often is likely to be asked again, and not to be new.
_MOST_CELLS, _SOME_BLOCKS = 100_000, 20
_MOST_MISSED = 0.85
_LEAST_DOUBT = 0.25  # Of such a problem's held-out error, the part that counts however often.


class _HeldOut(NamedTuple):
    """The last two axes of a guess are the problems and the columns of their truths."""

    kriged: Floats
    """For each noise."""
    widths: Floats
    """For each noise, the standard deviation that advice would claim."""
    voted: Floats
    """For each sharpness and k."""
    voters: Floats


def _voted(sample: Sample, rows: Rows, distances: Floats) -> tuple[Floats, Floats]:
    """`distances` are infinite for those that have no say. With none, the guess is the mean."""
    nearest = np.argsort(distances, 1, kind="stable")[:, : _KS[-1]]
    scores = np.maximum(1 - np.take_along_axis(distances, nearest, 1), 0)
    scores /= np.maximum(scores[:, :1], 1e-300)
    within = np.arange(nearest.shape[1]) < _KS[:, None]
    counts, centred = sample.counts[rows][nearest], sample.centred[rows][nearest]
    voted, voters = [], []
    for sharpness in _SHARPNESS:
        votes = scores**sharpness
        weights = (votes * counts)[:, None] * within
        totals = np.maximum(weights.sum(2), 1e-100)
        voted.append((weights @ centred / totals[:, :, None]).swapaxes(0, 1))
        voters.append((totals**2 / np.maximum((weights @ votes[:, :, None])[..., 0], 1e-100)).T)
    return np.array(voted), np.array(voters)[..., None]


def _kernel(sample: Sample, rows: Rows, distances: Floats, decay: float) -> Floats:
    joined, kernel = sample.related(rows)[0], np.exp(np.maximum(-decay * distances, -25))
    return kernel if joined is None else kernel * joined


def _least_noise(
    sample: Sample, some: list[tuple[Rows, Floats]], reuse: Mapping[str, Any]
) -> float:
    """What the cases cannot predict of each other is mostly noise, the more so the more it is.

    On such data the fit is apt to take chance likenesses for signal, and the noise for too low.
    """
    missed, whole, alike = 1e-12, 1e-12, []
    for rows, distances in some:
        kernel, centred = _kernel(sample, rows, distances, reuse["decay"]), sample.centred[rows]
        inverse, _ = blocks.inverse(kernel, reuse["noise"] / sample.counts[rows], sure=False)
        errors = blocks.unshared(inverse, sample.related(rows)[1], inverse @ centred)
        missed, whole = missed + np.sum(errors**2), whole + np.sum(centred**2)
        alike.append(np.exp(-reuse["decay"] * distances).mean())
    share = min(missed / whole, _MOST_MISSED)
    return float(share**2 / (1 - share) * (1 - np.mean(alike)))


def _held_out(
    sample: Sample, rows: Rows, distances: Floats, decay: float, noise: float
) -> _HeldOut:
    kernel, (joined, grouped) = _kernel(sample, rows, distances, decay), sample.related(rows)
    barred = np.eye(len(rows), dtype=bool) if grouped is None else grouped
    barred = barred if joined is None else barred | ~joined
    distances, centred = np.where(barred, np.inf, distances), sample.centred[rows]
    around = kriging.closeness(np.minimum(distances, 100))
    kriged, widths = [], []
    for factor in _NOISES:
        noises = factor * noise / sample.counts[rows]
        inverse, _ = blocks.inverse(kernel, noises, sure=False)
        errors = blocks.unshared(inverse, grouped, solved := inverse @ centred)
        kriged.append(centred - errors)
        roots = np.sqrt(inverse.diagonal())[:, None]
        variances = roots**-2 if grouped is None else np.linalg.inv(inverse * grouped).diagonal()
        scales = SPREAD_OF_MEAN_ERROR * around @ np.abs(solved[:, :1] / roots)
        widths.append(scales * np.sqrt(variances).reshape(-1, 1))
    return _HeldOut(np.array(kriged), np.array(widths), *_voted(sample, rows, distances))


def _smoothing(support: Floats, voters: Floats, truths: Floats) -> float:
    right = truths[np.arange(len(truths)), support.argmax(1)]

    def surprise(smoothing: float) -> float:
        chance = voting.confidence(support.max(1), voters, support.shape[1], smoothing)
        return -float(np.mean(right * np.log(chance) + (1 - right) * np.log(1 - chance)))

    return min(_SMOOTHING, key=surprise)


def tidy(number: float) -> float:
    return float(f"{number:.3g}")


def choose(
    sample: Sample,
    schema: Schema,
    found: list[Rows],
    functions: Mapping[str, Function],
    tick: Callable[[], object],
    *,
    may_krige: bool,
) -> tuple[int, dict[str, Any]]:
    """k and the keys of `[reuse]`. `schema` has the fitted features, decay and noise."""
    found = found[:: -(-sample.truths.size // _MOST_CELLS)]
    weights = {name: each.weight for name, each in schema.features.items() if each.weight}
    shape, measured = FeatureSet.of(schema, weights), list[tuple[Rows, Floats]]()
    for rows in found:
        table = Table.of(schema, sample.table.points(rows.tolist()))
        measured.append((rows, pairwise.distances(table, shape, np.arange(len(rows)), functions)))
    some, decay = measured[:: -(-len(measured) // _SOME_BLOCKS)], schema.reuse_settings.decay
    # Where most problems recur, so will queries, and more noise would only blur what is known.
    fresh = float(sample.counts[sample.counts < _OFTEN].sum() / sample.counts.sum())
    least = max(schema.reuse["noise"], fresh * _least_noise(sample, some, schema.reuse))
    parts = [_held_out(sample, rows, distances, decay, least) for rows, distances in measured]
    tick()
    held = _HeldOut(*(np.concatenate(each, -2) for each in zip(*parts, strict=True)))
    rows = np.concatenate(found)
    centred, stakes = sample.centred[rows], sample.weights[rows]

    def error(guesses: Floats) -> Any:
        return ((guesses - centred) ** 2).sum(-1) @ stakes

    # Of the votes that do about equally well, that with the fewest cases is easiest to check.
    errors = error(held.voted)
    k = int((errors.min(0) <= _NEARLY * errors.min() + 1e-12).argmax())
    sharpness = int(errors[:, k].argmin())
    voted, noises = held.voted[sharpness, k], range(len(_NOISES) if fresh > 0.5 else 1)
    mixes = list(itertools.product(noises, _BLENDS))

    def mixed(mix: tuple[int, float]) -> Any:
        return (1 - mix[1]) * held.kriged[mix[0]] + mix[1] * voted

    # The fitted kriging stands, unless something else does better by more than chance would.
    margin = 1 + _CHANCE / np.sqrt(len(rows))
    noise, blend = min(mixes, key=lambda x: error(mixed(x)) * (1 if x == mixes[0] else margin))
    method = "kriging" if may_krige and blend < 1 else "vote"
    blend = blend if method == "kriging" else 0
    guesses = mixed((noise, blend))
    keys = {"method": method, "decay": decay}
    keys |= {"noise": tidy(_NOISES[noise] * least), "blend": blend}
    keys["neighbours"] = schema.reuse.get("neighbours", _NEIGHBOURS)
    keys["sharpness"] = _SHARPNESS[sharpness]
    # The weights have seen these very cases, so new ones will be missed by a little more.
    optimism = 1 + len(weights) / (sample.size + len(weights))
    if centred.shape[1] == 1:
        misses = np.abs(guesses - centred) / np.maximum(held.widths[noise], 1e-9)
        ratio = np.quantile(misses, min(1, 0.9 * (1 + 1 / len(rows)))) / Z90
        keys["spread"] = tidy(np.clip(ratio * optimism, 0.25, 4))
    else:
        truths, means, counts = sample.truths[rows], sample.means[rows], sample.counts[rows]
        doubt = np.where(counts >= _OFTEN, np.maximum(_LEAST_DOUBT, 1 / np.sqrt(counts)), 1)
        support = calibration.supports(truths + doubt[:, None] * (guesses - centred))
        fitted = calibration.temperature(support, truths, sample.counts.sum())
        keys["temperature"] = tidy(fitted * optimism)
        shares = calibration.supports(voted + means)
        keys["smoothing"] = _smoothing(shares, held.voters[sharpness, k, :, 0], truths)
    return int(_KS[k]), keys
