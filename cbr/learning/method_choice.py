"""Kriging, a vote or a blend, chosen by held-out error; and its calibration.

This runs on the tuned schema's own measures, as they were rounded, so it judges what will be used.
"""

import itertools
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from cbr.core.arrays import Floats, Rows
from cbr.index.table import Table
from cbr.learning import kernel_blocks, vote_choice
from cbr.learning.splits import OFTEN
from cbr.learning.training_set import TrainingSet
from cbr.query.query import FeatureSet
from cbr.retrieval.scoring import comparers, pairwise
from cbr.reuse import calibration
from cbr.reuse.intervals import Z90
from cbr.reuse.kriging import numbers
from cbr.schema.schema import Schema
from cbr.similarity.measure import Function

_KS = np.array([1, 3, 5, 8, 12, 20, 30, 50])
_SHARPNESS = (1, 4, 12, 32, 80)
_NOISES = (1, 3, 9)  # As multiples of the least noise.
_BLENDS = (0, 0.25, 0.5, 1)
_NEIGHBOURS = 100  # More were no better, and cost with their square.
_NEARLY = 1.01  # A vote does about as well as the best if its error is within this factor.
_CHANCE = 0.3  # Over the root of the number of problems, the share of an error that may be luck.
_LEAST_ERROR_SHARE = 0.25  # The part of a recurring problem's held-out error that always counts.
_MOST_CELLS = 100_000  # Problems times the columns of their truths.
_NOISE_BLOCKS = 20  # The least noise is estimated from at most so many blocks.
_MOST_MISSED = 0.85


class Block(NamedTuple):
    rows: Rows
    distances: Floats
    """Between each two of the rows."""


class _HeldOut(NamedTuple):
    """Centred guesses. The last two axes are the problems and the columns of their truths."""

    kriged: Floats
    """For each noise."""
    widths: Floats
    """For each noise, the standard deviation that advice would report."""
    voted: Floats
    """For each sharpness and k."""
    voters: Floats
    """For each sharpness and k, the effective number of voters."""


class _Mix(NamedTuple):
    noise_at: int
    """An index into `_NOISES`."""
    blend: float


def _voted(training: TrainingSet, rows: Rows, distances: Floats) -> tuple[Floats, Floats]:
    """`_HeldOut.voted` and `_HeldOut.voters` for one block.

    The distance is infinite to a problem that may not vote. With no voter, the guess is the mean.
    """
    nearest = np.argsort(distances, 1, kind="stable")[:, : _KS[-1]]
    scores = np.maximum(1 - np.take_along_axis(distances, nearest, 1), 0)
    counts, centred = training.counts[rows][nearest], training.centred[rows][nearest]
    return vote_choice.votes(scores, counts, centred, _SHARPNESS, _KS)


def kernel_of(training: TrainingSet, block: Block, decay: float) -> Floats:
    kernel = np.exp(np.maximum(-decay * block.distances, -25))
    same_stratum = training.same_stratum(block.rows)
    return kernel if same_stratum is None else kernel * same_stratum


def _least_noise(training: TrainingSet, blocks: list[Block], decay: float, noise: float) -> float:
    """A lower bound on the noise, which grows with what the cases cannot predict of each other.

    That part is mostly noise. Where it is large, the fit is apt to take chance likenesses for
    signal, and so to put the noise too low.
    """
    missed = total = 1e-12
    mean_kernels = []
    for block in blocks:
        rows = block.rows
        centred = training.centred[rows]
        kernel = kernel_of(training, block, decay)
        inverse, _ = kernel_blocks.inverse(
            kernel, noise / training.counts[rows], is_covariance=False
        )
        same_group = training.same_group(rows)
        errors = kernel_blocks.leave_group_out(inverse, same_group, inverse @ centred)
        missed += np.sum(errors**2)
        total += np.sum(centred**2)
        mean_kernels.append(np.exp(-decay * block.distances).mean())
    share = min(missed / total, _MOST_MISSED)
    return float(share**2 / (1 - share) * (1 - np.mean(mean_kernels)))


def _held_out(training: TrainingSet, block: Block, decay: float, noise: float) -> _HeldOut:
    rows = block.rows
    kernel = kernel_of(training, block, decay)
    centred = training.centred[rows]
    same_group = training.same_group(rows)
    same_stratum = training.same_stratum(rows)
    barred = np.eye(len(rows), dtype=bool) if same_group is None else same_group
    if same_stratum is not None:
        barred = barred | ~same_stratum
    distances = np.where(barred, np.inf, block.distances)
    closeness = numbers.closeness(np.minimum(distances, 100))
    kriged, widths = [], []
    for factor in _NOISES:
        noises = factor * noise / training.counts[rows]
        inverse, _ = kernel_blocks.inverse(kernel, noises, is_covariance=False)
        solved = inverse @ centred
        kriged.append(centred - kernel_blocks.leave_group_out(inverse, same_group, solved))
        roots = np.sqrt(inverse.diagonal())[:, None]
        if same_group is None:
            variances = roots**-2
        else:
            variances = np.linalg.inv(inverse * same_group).diagonal()
        scales = numbers.SPREAD_OF_MEAN_ERROR * closeness @ np.abs(solved[:, :1] / roots)
        widths.append(scales * np.sqrt(variances).reshape(-1, 1))
    voted, voters = _voted(training, rows, distances)
    return _HeldOut(np.array(kriged), np.array(widths), voted, voters)


def three_digits(number: float) -> float:
    return float(f"{number:.3g}")


def measured(
    training: TrainingSet, schema: Schema, block_rows: list[Rows], functions: Mapping[str, Function]
) -> list[Block]:
    """The distances under the schema, within enough of the blocks."""
    weights = {name: each.weight for name, each in schema.features.items() if each.weight}
    features, blocks = FeatureSet.of(schema, weights), []
    for rows in block_rows[:: math.ceil(training.truths.size / _MOST_CELLS)]:
        table = Table.of(schema, training.table.points(rows.tolist()))
        comparer = comparers.of(table, features, functions)
        blocks.append(Block(rows, pairwise.distances(comparer, np.arange(len(rows)))))
    return blocks


class _Candidates:
    """The held-out guesses of every candidate method, for the problems of some blocks."""

    def __init__(
        self, training: TrainingSet, blocks: list[Block], decay: float, noise: float
    ) -> None:
        parts = [_held_out(training, block, decay, noise) for block in blocks]
        self.held_out = _HeldOut(*(np.concatenate(each, -2) for each in zip(*parts, strict=True)))
        self._training = training
        self._rows = np.concatenate([block.rows for block in blocks])
        self._centred = training.centred[self._rows]
        self._weights = training.weights[self._rows]

    def _error(self, guesses: Floats) -> Any:
        return ((guesses - self._centred) ** 2).sum(-1) @ self._weights

    def best_vote(self) -> tuple[int, int]:
        """Indexes into `_SHARPNESS` and `_KS`."""
        # Of the votes that do about equally well, that with the fewest cases is easiest to check.
        errors = self._error(self.held_out.voted)
        k_at = int((errors.min(0) <= _NEARLY * errors.min() + 1e-12).argmax())
        return int(errors[:, k_at].argmin()), k_at

    def mixed(self, mix: _Mix, voted: Floats) -> Any:
        return (1 - mix.blend) * self.held_out.kriged[mix.noise_at] + mix.blend * voted

    def best_mix(self, voted: Floats, *, may_raise_noise: bool) -> _Mix:
        """The fitted kriging stands, unless something else does better by more than chance."""
        noises = range(len(_NOISES) if may_raise_noise else 1)
        mixes = [_Mix(noise_at, blend) for noise_at, blend in itertools.product(noises, _BLENDS)]
        margin = 1 + _CHANCE / np.sqrt(len(self._rows))

        def handicapped_error(mix: _Mix) -> Any:
            return self._error(self.mixed(mix, voted)) * (1 if mix == mixes[0] else margin)

        return min(mixes, key=handicapped_error)

    def spread(self, guesses: Floats, mix: _Mix) -> Any:
        """The factor on the intervals' widths under which 90% of them hold the truth."""
        widths = np.maximum(self.held_out.widths[mix.noise_at], 1e-9)
        misses = np.abs(guesses - self._centred) / widths
        return np.quantile(misses, min(1, 0.9 * (1 + 1 / len(self._rows)))) / Z90

    def temperature(self, guesses: Floats) -> float:
        truths = self._training.truths[self._rows]
        counts = self._training.counts[self._rows]
        if_recurring = np.maximum(_LEAST_ERROR_SHARE, 1 / np.sqrt(counts))
        error_shares = np.where(counts >= OFTEN, if_recurring, 1)
        support = calibration.supports(truths + error_shares[:, None] * (guesses - self._centred))
        return calibration.temperature(support, truths, self._training.counts.sum(), steps=4)

    def smoothing(self, sharpness_at: int, k_at: int) -> float:
        voted = self.held_out.voted[sharpness_at, k_at]
        voters = self.held_out.voters[sharpness_at, k_at, :, 0]
        support = calibration.supports(voted + self._training.means[self._rows])
        return vote_choice.smoothing(support, voters, self._training.truths[self._rows])


def choose(
    training: TrainingSet,
    schema: Schema,
    blocks: list[Block],
    tick: Callable[[], object],
    *,
    may_krige: bool,
    may_vote: bool,
) -> tuple[int, dict[str, Any]]:
    """k and the keys of `[reuse]`. `schema` has the fitted features, decay and noise."""
    settings = schema.reuse_settings
    assert settings.noise is not None, "the noise has been fitted"
    assert settings.decay is not None, "and so has the decay"

    # Where most problems recur, so will queries, and more noise would only blur what is known.
    rare_share = float(training.counts[training.counts < OFTEN].sum() / training.counts.sum())
    sampled = blocks[:: math.ceil(len(blocks) / _NOISE_BLOCKS)]
    least_noise = rare_share * _least_noise(training, sampled, settings.decay, settings.noise)
    noise = max(settings.noise, least_noise)

    # Choose the vote, and then how to mix it with kriging.
    candidates = _Candidates(training, blocks, settings.decay, noise)
    tick()
    sharpness_at, k_at = candidates.best_vote()
    voted = candidates.held_out.voted[sharpness_at, k_at]
    mix = candidates.best_mix(voted, may_raise_noise=rare_share > 0.5)
    kriged = may_krige and (mix.blend < 1 or not may_vote)
    if not kriged:
        mix = mix._replace(blend=0)
    keys = {
        "method": "kriging" if kriged else "vote",
        "decay": settings.decay,
        "noise": three_digits(_NOISES[mix.noise_at] * noise),
        "blend": mix.blend,
        "neighbours": settings.neighbours or _NEIGHBOURS,
        "sharpness": _SHARPNESS[sharpness_at],
    }

    # Calibrate. The weights have seen these very cases, so new ones will be missed by a bit more.
    weighted = sum(bool(each.weight) for each in schema.features.values())
    optimism = 1 + weighted / (training.size + weighted)
    guesses = candidates.mixed(mix, voted)
    if training.truths.shape[1] == 1:
        keys["spread"] = three_digits(np.clip(candidates.spread(guesses, mix) * optimism, 0.25, 4))
    else:
        keys["temperature"] = three_digits(candidates.temperature(guesses) * optimism)
        keys["smoothing"] = candidates.smoothing(sharpness_at, k_at)
    return int(_KS[k_at]), keys
