"""A query's nearest cases, pooled by their problems. Cases with the same problem are one *site*.

Any number of cases may share a site, so they are not compared in pairs. They are sorted by a hash
of the features that the query has, and a site is a run in which that hash and a second one are
equal.
"""

import numpy as np

from cbr.export.contents import Contents
from cbr.export.scoring import Scan
from cbr.export.tensors import Tensor, concat, constant, minimum, ratio, where
from cbr.export.top_k import BARRED, TopK


def _hashes(scan: Scan, rows: Tensor, seed: int) -> Tensor:
    """Each is a sum of whole numbers that float32 holds exactly, in any order."""
    columns = [at for slot in scan.slots for at in slot.columns]
    owners = [number for number, slot in enumerate(scan.slots) for _ in slot.columns]
    values = scan.cases.rows(columns)
    scaled = ratio(values, abs(values.filled(0)).max(1)).filled(1.37)
    speeds, sizes = np.random.default_rng(seed).uniform(0.5, 1, (2, len(columns), 1))
    turns = scaled * (speeds * 1024)
    by_column: Tensor = ((turns - turns.floor()) * (sizes * (2**24 // len(columns) - 1))).floor()
    asked = (scan.shares > 0).floats().take(owners, 1).unsqueeze(1)
    return (by_column.transpose(1, 0).take(rows, 0) @ asked).squeeze(3)


def _changes(values: Tensor) -> Tensor:
    """From each to the next along the last axis. The first has changed by 1."""
    return abs(values - concat([values.at(0, -1) - 1, values.slice(0, -1, -1)], -1))


class Sites:
    """The nearest come first. When many cases tie, there are at most 2 * `neighbours`.

    The lanes of a batch are filled up with sites that are not `real`, and have no cases.
    """

    def __init__(
        self, contents: Contents, scan: Scan, losses: Tensor, presence: Tensor, neighbours: int
    ) -> None:
        # A site's first case is the one with the lowest draw, by which the engine samples sites.
        draws = None if contents.draws is None else constant(contents.draws)
        self.top = top = TopK(scan, losses, presence, neighbours, draws)
        keys = top.sort_by(_hashes(scan, top.rows, 0))
        is_new = _changes(keys) + _changes(_hashes(scan, top.rows, 1)) > 0
        starts = (is_new & (top.presence > 0)).floats()
        numbers = starts.cumsum(-1)
        count = numbers.largest().clip(1, 2 * neighbours).integers()
        own_losses = order = where(starts > 0, top.losses, BARRED)
        if draws:
            last = own_losses.smallest(count)[0].at(-1, -1)
            is_tied = (scan.tied_up_to(own_losses) >= last) & (own_losses <= scan.tied_up_to(last))
            order = where(
                is_tied & (starts > 0),
                top.of(draws) + 1,
                where(own_losses > last, BARRED, own_losses),
            )
        self.firsts = order.smallest(count)[1]
        self.losses = own_losses.along(self.firsts)
        self.real = (self.losses < BARRED / 2).floats().unsqueeze(3)
        self.size = self.real.sum(2)
        self.distances = minimum(self.losses + (1 - scan.worst), 1).unsqueeze(3)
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
