"""A query's novelty as a graph: the counterpart of `reuse/novelty/`.

A sampled case's nearest other case depends on which features the query has, and a model has no time
to search for each. So the export lists each one's *candidates*: its nearest cases under some sets
of features, which include the whole. A model that learns searches for a much smaller sample.
"""

import collections
import itertools
import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cbr.core.arrays import Floats, Rows
from cbr.engine import Engine
from cbr.export.float32 import STEP
from cbr.export.layout import Slot
from cbr.export.scoring import Scan, column, in_order
from cbr.export.tensors import Tensor, constant, int64, maximum, minimum, op, places, ratio, where
from cbr.export.top_k import BARRED
from cbr.index import sampling
from cbr.index.table import Table
from cbr.retrieval.scoring import comparers, pairwise
from cbr.reuse.novelty import assessment, reference
from cbr.reuse.novelty.features import FeatureSimilarity

_FEW_FEATURES, _FEATURE_SETS = 6, 56
_LEARNING_SAMPLE = 20
_FARTHEST = int(assessment.OUTLYING * sampling.SAMPLE_SIZE) + 2  # All that the quantile can need.


class Sample(NamedTuple):
    """Rows of the model."""

    rows: Rows
    candidates: Rows
    """A row for each sampled case."""
    distances: Floats
    """For each feature, the mean of what two cases lose in it."""


def _feature_sets(slots: Sequence[Slot]) -> list[tuple[Slot, ...]]:
    """Of a few features, every set. Of more: the whole, single ones, the usual, and others."""
    if len(slots) <= _FEW_FEATURES:
        sizes = range(1, len(slots) + 1)
        return [some for size in sizes for some in itertools.combinations(slots, size)]
    has = ~np.isnan([slot.stored[0] for slot in slots]).T
    usual = collections.Counter(map(tuple, has[:: len(has) // 4096 + 1].tolist()))
    found = dict.fromkeys([tuple(slots), *((slot,) for slot in slots[: _FEATURE_SETS // 3])])
    for kept, _ in usual.most_common(_FEATURE_SETS // 3):
        found[tuple(itertools.compress(slots, kept)) or tuple(slots)] = None
    rng = random.Random(0)
    while len(found) < _FEATURE_SETS:
        some = rng.sample(slots, round(len(slots) ** rng.random()))
        found[tuple(slot for slot in slots if slot in some)] = None
    return list(found)


def sample(engine: Engine, table: Table, rows: Rows, slots: Sequence[Slot]) -> Sample | None:
    """`rows` are all those of the table, in the model's order. None if there is only one."""
    if table.size < 2:
        return None
    weighted = [slot for slot in slots if slot.weight]
    in_model = np.argsort(rows)
    sampled = rows[np.sort(in_model[sampling.sample_rows(table)])]
    parser, nearest = engine.parser, []
    for some in _feature_sets(weighted):
        features = parser.feature_set(tuple(x.feature.name for x in some), parser.pair_ranking)
        found = FeatureSimilarity(engine, table, features).nearest(table, sampled)
        nearest.append([row for _, row in found])
    own = in_model[sampled]
    lists = [
        sorted(set(others) - {row}) or [(row + 1) % table.size]
        for row, others in zip(own.tolist(), in_model[nearest].T.tolist(), strict=True)
    ]
    most = max(map(len, lists))
    candidates = np.array([each + each[-1:] * (most - len(each)) for each in lists])

    few, distances = reference.few(table)[1], []
    for slot in in_order(slots):
        alone = parser.feature_set((slot.feature.name,), parser.pair_ranking)
        apart = pairwise.distances(comparers.of(table, alone, engine.functions), few)
        distances.append(apart.sum() / (len(few) * (len(few) - 1)))
    return Sample(own, candidates, column(distances))


class Novelty:
    """The axes of each tensor are the batch and, if it has another, the sampled cases."""

    def __init__(self, scan: Scan, absent: Tensor | None, known: Sample | None) -> None:
        """`absent` bars the blank cases of a model that learns."""
        self._scan = scan
        losses = scan.losses + absent if absent else scan.losses
        self._best = losses.min(2, keep=False)
        if absent:
            self._reference, self._count, self._typical = self._searched(absent)
        elif known:
            self._reference, self._count, self._typical = self._listed(known)
        else:
            self._reference, self._count, self._typical = map(constant, ([[BARRED]], [0], [0]))
        noise = scan.noise.squeeze(2)
        tied = scan.tied_up_to(self._reference.unsqueeze(1)).squeeze(1)
        nearer = ratio((tied < self._best).floats().sum(1), self._count)
        is_alike = self._best <= scan.alike_up_to.squeeze(2)
        unlike = where(is_alike & (self._count > 1), nearer, 1)
        perfect = 0 if scan.worst else 2 * STEP - 1  # The loss of an equal case.
        self.value = where(self._best <= noise + perfect, 0, unlike)

    def _listed(self, known: Sample) -> tuple[Tensor, Tensor, Tensor]:
        """All but the weights is the same for every query, and worked out as the model loads."""
        scan, size = self._scan, len(known.rows)
        rows, candidates = (constant(x).integers() for x in known[:2])
        pairs = Scan(scan.slots, scan.cases.records(rows), scan.cases.at(candidates, 2))
        has = (~pairs.blank).floats()
        counted = has * pairs.counted if pairs.counted else has

        def weighed(by_feature: Tensor) -> Tensor:
            flat = by_feature.transpose(1, 2, 0).reshape(len(scan.slots), -1)
            return (scan.shares.as_row() @ flat).reshape(0, -1, size)

        lost, possible = weighed(pairs.raw / pairs.spans * has), weighed(counted)
        lost = lost if pairs.counted else lost.min(1)
        nearest = where(possible > 0, lost / possible, scan.worst).min(1, keep=False)
        return nearest, constant([size]), (known.distances.T @ scan.shares).squeeze(2)

    def _between(self, rows: Tensor) -> Tensor:
        """Some cases' losses, as queries of the features that the batch's queries have."""
        scan = self._scan
        sampled = Scan(scan.slots, scan.cases.records(rows), scan.cases)
        weighed = sampled.under(scan.shares.unsqueeze(1) * (~sampled.blank).floats())
        return (weighed.losses + weighed.empty).squeeze(2)

    def _searched(self, absent: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        present = 1 - absent / BARRED
        size = present.sum(0)
        count = minimum(size, _LEARNING_SAMPLE)
        steps = constant(np.arange(_LEARNING_SAMPLE) + 0.5)
        is_sampled = steps < count
        rows = where(is_sampled, ratio(steps * size, count).floor(), 0)
        others = present * (1 - rows.unsqueeze(1).equals(places(absent.length(0))).floats())
        losses = self._between(rows.integers())
        nearest = where(
            is_sampled, (losses + (BARRED - others * BARRED)).min(2, keep=False), BARRED
        )
        apart = ((losses * others).sum(2, keep=False) * is_sampled.floats()).sum(1)
        return nearest, count, ratio(apart, count * (size - 1)) + (1 - self._scan.worst)

    def remoteness(self) -> Tensor:
        """How far the query lies beyond nearly every case, in distances between two cases."""
        real = where(self._reference < BARRED / 2, self._reference, -BARRED)
        padded = op("Pad", real, int64([0, 0, 0, _FARTHEST]), -BARRED)
        farthest = padded.greatest(_FARTHEST)[0]
        place = assessment.OUTLYING * (self._count - 1)
        shares = maximum(1 - abs(place - np.arange(_FARTHEST)), 0)
        outlying = where(self._count > 1, (farthest * shares).sum(1), self._scan.worst - 1)
        excess = maximum(self._best - outlying - self._scan.noise.squeeze(2) - 1e-6, 0)
        distances = where(self._typical > 0, ratio(excess, self._typical), (excess > 0).floats())
        return where(self.value > assessment.REMOTE_FROM, distances, 0)
