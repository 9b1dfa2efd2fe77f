"""The nearest cases, as a graph. All that follows the scan is about them alone.

The axes are the batch, the lanes and the cases. A *lane* is one search, such as that among the
cases of one option. Its losses have `BARRED` added for the cases that it passes over.
"""

from cbr.export.scoring import Scan
from cbr.export.tensors import Tensor, maximum, minimum, ratio, where
from cbr.reuse import near_ties

BARRED = 8.0
"""Added to a loss, it puts a case behind all others."""
_LAST = 2.0**25


def kth(losses: Tensor, k: int) -> Tensor:
    return -kth_largest(-losses, k)


def kth_largest(scores: Tensor, k: int) -> Tensor:
    return scores.greatest(k)[0].at(-1, -1)


def width(scan: Scan, last: Tensor) -> Tensor:
    """As `near_ties.width`, from the k-th loss."""
    return minimum(
        (scan.worst - last) * near_ties.OF_SCORE, (last + (1 - scan.worst)) * near_ties.OF_LOSS
    )


def fade(shortfalls: Tensor, width: Tensor) -> Tensor:
    """As `near_ties.fade`."""
    return ((1 - ratio(shortfalls, width)) * (1 / (1 - near_ties.WHOLE))).clip(0, 1)


def within(scan: Scan, losses: Tensor, last: Tensor) -> Tensor:
    """1 for each case that is no farther off than the `last`, and like the query in some way."""
    return (losses <= minimum(scan.tied_up_to(last), scan.alike_up_to)).floats()


def nearly_within(scan: Scan, losses: Tensor, last: Tensor) -> Tensor:
    """As `within`, but cases fade out past the last, as in `near_ties.presence`."""
    faded = fade(losses - last, width(scan, last))
    return maximum(faded * (losses <= scan.alike_up_to).floats(), within(scan, losses, last))


class TopK:
    """The cases that are present in each lane, side by side.

    The lanes of a batch are as long as the longest needs, and at least `least`. What fills up the
    others has no `presence`. Cases stay in their order, or go by a `key` from 0 to 1.
    """

    def __init__(
        self, scan: Scan, losses: Tensor, presence: Tensor, least: int, key: Tensor | None = None
    ) -> None:
        present = (presence > 0).floats()
        self._length = maximum(present.sum(-1).largest(), least).integers()
        self.rows = (present if key is None else present * (2 - key)).greatest(self._length)[1]
        self.losses, self.presence = losses.along(self.rows), presence.along(self.rows)
        self.scores = maximum(scan.worst - self.losses, 0) * (self.presence > 0).floats()

    def sort_by(self, keys: Tensor) -> Tensor:
        """Sort the cases anew, and give their keys. Those with equal keys stay in their order."""
        keys, order = where(self.presence > 0, keys, _LAST).smallest(self._length)
        self.rows, self.losses = self.rows.along(order), self.losses.along(order)
        self.presence, self.scores = self.presence.along(order), self.scores.along(order)
        return keys

    def of(self, by_case: Tensor) -> Tensor:
        return by_case.take(self.rows, 0)


def nearest(scan: Scan, losses: Tensor, k: int) -> TopK:
    """The best k and their ties. A case that scores nothing is no precedent."""
    return TopK(scan, losses, within(scan, losses, kth(losses, k)), k)


def first(scan: Scan, losses: Tensor, k: int, *, loosely: bool = False) -> tuple[Tensor, Tensor]:
    """Of one lane, the rows of the best k in order, and 1 for each that holds a case.

    Cases that tie go by their rows. If `loosely`, so do those that nearly tie with the last.
    """
    limits = scan.tied_up_to(losses.smallest(k)[0])
    last = limits.at(-1, -1)
    if loosely:
        margin = maximum(width(scan, last), 0) * near_ties.WHOLE
        last += margin
        limits = where(limits >= last - 2 * margin, last, limits)
    top = TopK(scan, losses, (losses <= minimum(last, BARRED / 2)).floats(), k)
    behind = (limits.swapped(3) < top.losses).floats().sum(1)
    places = (behind + (1 - top.presence) * (k + 1)).smallest(k)[1]
    return top.rows.along(places).squeeze(1), top.presence.along(places).squeeze(1)
