"""A query's nearest cases, pooled by their problems. Cases with the same problem are one *site*.

Any number of cases may share a site, so they are not compared in pairs. They are sorted by a hash
of the features that the query has, and a site is a run of equal hashes with equal scores.
"""

import numpy as np

from cbr.export import top_k
from cbr.export.scoring import Scan
from cbr.export.tensors import Tensor, concat, minimum, ratio, where
from cbr.export.top_k import BARRED, TopK

_SAME_LOSS = 1e-6


def _hashes(scan: Scan) -> Tensor:
    """Each is a sum of whole numbers that float32 holds exactly, in any order."""
    columns = [at for slot in scan.slots for at in slot.columns]
    owners = [number for number, slot in enumerate(scan.slots) for _ in slot.columns]
    values = scan.cases.rows(columns)
    scaled = ratio(values, abs(values.filled(0)).max(1)).filled(1.37)
    turns = scaled * np.random.default_rng(0).uniform(512, 1024, (len(columns), 1))
    by_column = ((turns - turns.floor()) * (2**24 // len(columns) - 1)).floor()
    return (scan.shares > 0).floats().take(owners, 1).as_row() @ by_column


def _changes(values: Tensor) -> Tensor:
    """From each to the next along the last axis. The first has changed by 1."""
    return abs(values - concat([values.at(0, -1) - 1, values.slice(0, -1, -1)], -1))


def freshest(
    losses: Tensor, presence: Tensor, counts: Tensor, decay: Tensor, neighbours: int
) -> tuple[Tensor, Tensor]:
    """The losses with what fading adds to them, and the last of the neighbours by those."""
    weakened = (counts * presence).clip(1e-37, 1).log() / decay.reshape(-1, 1, 1)
    faded = where(presence > 0, losses - weakened, 1e30)
    return faded, top_k.kth(faded, neighbours)


class Sites:
    """The nearest come first. When many cases tie, there are at most 2 * `neighbours`.

    The lanes of a batch are filled up with sites that are not `real`, and have no cases.
    """

    def __init__(self, scan: Scan, losses: Tensor, presence: Tensor, neighbours: int) -> None:
        self.top = top = TopK(scan, losses, presence, neighbours, _hashes(scan))
        is_new = (_changes(top.keys) > 0) | (_changes(top.losses) > _SAME_LOSS)
        starts = (is_new & (top.presence > 0)).floats()
        numbers = starts.cumsum(-1)
        count = numbers.largest().clip(1, 2 * neighbours).integers()
        own_losses, self.firsts = where(starts > 0, top.losses, BARRED).smallest(count)
        self.real = (own_losses < BARRED / 2).floats().unsqueeze(3)
        self.size = self.real.sum(2)
        self.distances = minimum(own_losses + (1 - scan.worst), 1).unsqueeze(3)
        """From each site to the query."""
        self.rows = top.rows.along(self.firsts)
        is_member = numbers.along(self.firsts).unsqueeze(3).equals(numbers.unsqueeze(2))
        self.members = is_member.floats() * self.real
        """A row for each site, and a column for each of the top cases."""
        self.presence = top.presence.unsqueeze(3) * self.members.sum(2).swapped()
        """A row for each top case: 0 also if its site was not sampled."""

    def of(self, by_case: Tensor) -> Tensor:
        """A row for each top case."""
        return self.top.of(by_case).unsqueeze(3)
