"""Four bits for each value, for the first pass of a query: which of sixteen cells it lies in."""

from collections.abc import Hashable, Sequence

import numpy as np

from cbr.core import compiled
from cbr.core.arrays import Codes, Floats
from cbr.schema.features import Feature
from cbr.similarity.measure import NEVER

CELLS, MISSING_CELL = 16, 15
_BLOCK = 64  # The compiled scan reads so many cases at a time.
_SAMPLE = 1024


def _edges(feature: Feature, sample: Floats) -> Floats:
    """Spaced half by rank and half by range, so that neither a crowd nor an outlier has them all.

    >>> from cbr.schema.features import build
    >>> _edges(build("x", {"type": "numeric", "range": [0, 9]}), np.array([1.0, 2, 2, 9]))[:3]
    array([1., 2., 9.])
    """
    if feature.reader.coded:
        return np.full(MISSING_CELL - 1, np.nan)
    edges = np.full(MISSING_CELL - 1, np.finfo(float).max)  # What never happened lies above.
    distinct, counts = np.unique(sample[np.isfinite(sample)], return_counts=True)
    cells = MISSING_CELL - (NEVER in sample)
    if len(distinct) >= cells:
        ranged = np.clip(distinct, *(feature.range or (-np.inf, np.inf))) / 2
        ranged -= ranged[0]
        places = (counts.cumsum() - counts / 2) / counts.sum() + ranged / (ranged[-1] or 1)
        spans = (places - places[0]) * (cells / (places[-1] - places[0]))
        distinct = distinct[spans.searchsorted(np.arange(1, cells)) - 1]
    edges[: len(distinct)] = distinct
    return edges


def _width(capacity: int) -> int:
    return -(-capacity // _BLOCK) * _BLOCK


class QuantisedCodes:
    """Numbers fall between edges, and a vocabulary's codes take the cells in turn."""

    def __init__(self, features: Sequence[Feature], values: Floats, size: int) -> None:
        sample = values[:, : size : size // _SAMPLE + 1]
        count = len(features)
        self.edges: Floats = np.array([_edges(x, sample[at]) for at, x in enumerate(features)])
        self.codes: Codes = np.zeros(((count + 1) // 2, _width(values.shape[1])), np.uint8)
        """A row for each two columns, with the even one in the low bits."""
        self.lows = np.full((count, CELLS), np.inf)
        self.highs = np.full((count, CELLS), -np.inf)
        """By column and cell, the lowest and the highest value that has been in the cell."""
        self.losses: dict[Hashable, Floats | None] = {}
        """By column and queried value, the least that a case in each cell loses."""
        self.encode(values, 0, size)

    @property
    def arrays(self) -> tuple[Codes, Floats, Floats]:
        return self.codes, self.lows, self.highs

    def reserve(self, capacity: int) -> None:
        self.codes = np.pad(self.codes, ((0, 0), (0, _width(capacity) - self.codes.shape[1])))

    def encode(self, values: Floats, start: int, stop: int) -> None:
        """Take in some rows of a table's values."""
        if compiled.in_use:
            widened = compiled.native.encode(self.arrays, self.edges, values, start, stop)
        else:
            spans = [(at, min(at + _SAMPLE, stop)) for at in range(start, stop, _SAMPLE)]
            widened = any([self._encode(values, *span) for span in spans])  # noqa: C419
        if widened:
            self.losses.clear()

    def _encode(self, values: Floats, start: int, stop: int) -> bool:
        """Gives whether any cell's range of values grew."""
        block = values[: len(self.edges), start:stop]
        coded = np.isnan(self.edges[:, 0])
        cells = (block > self.edges.T[:, :, None]).sum(0, np.uint8)
        cells[coded] = np.nan_to_num(block[coded]) % MISSING_CELL
        cells[np.isnan(block)] = MISSING_CELL
        self.codes[:, start:stop] = cells[::2]
        self.codes[: len(cells) // 2, start:stop] |= cells[1::2] << 4
        places = (cells + CELLS * np.arange(len(cells))[:, None]).ravel()
        lows, highs = self.lows.ravel(), self.highs.ravel()
        entries = block.ravel()
        outside = (entries < lows[places]) | (entries > highs[places])
        np.minimum.at(lows, places[outside], entries[outside])
        np.maximum.at(highs, places[outside], entries[outside])
        return bool(outside.any())
