"""The compiled module. Its source is in native/."""

from typing import Any

from cbr.core.arrays import Codes, Floats, Mask, Rows

_Quantised = tuple[Codes, Floats, Floats]

class Search:
    def __init__(
        self,
        features: tuple[tuple[int, int, float, float, float, Any], ...],
        values: Floats,
        quantised: _Quantised | None,
        ids: list[str],
        partitions: list[tuple[str, ...]],
        /,
    ) -> None:
        """A feature is its kind, column, weight, share, `missing`, and what its kind needs."""

    def top(
        self, asked: list[Any], k: int, within: Mask | None, ties: bool, /
    ) -> tuple[bytearray, bytearray, bytearray | None, int]:
        """Rows, scores, local similarities, and how many that tie for the last were left out.

        They are in order, unless there are so many ties that the similarities are None.
        """

    def tops(
        self, batch: tuple[list[Any], ...], k: int, ties: bool, /
    ) -> list[tuple[bytearray, bytearray, bytearray | None, int] | None]:
        """As `top` for each query, but None where hundreds tie. Other threads run meanwhile."""

    def scores(self, asked: list[Any], /) -> bytearray:
        """The scores of all the cases that `values` has room for."""

def encode(quantised: _Quantised, edges: Floats, values: Floats, start: int, stop: int, /) -> bool:
    """Put some rows into their cells, and tell whether any cell had to widen."""

def losses(quantised: _Quantised, size: int, columns: Rows, lower_bounds: Floats, /) -> bytearray:
    """As `scan.losses`, and filled up to a whole block."""

def read_query(
    query: dict[str, Any], readers: dict[str, Any], /
) -> tuple[list[Any], dict[str, Any]] | None:
    """The features' values as read and as given, or None unless all are plain.

    By feature, `readers` has `float`, or the labels that have been read before, or None.
    """

def is_plain(record: object, kinds: dict[str, int], /) -> bool:
    """Whether it is a flat dict of finite numbers, truths, short ASCII texts and None.

    `kinds` limits some fields: 1 to numbers, 2 to texts and truths, and 0 to being absent.
    """

def chances(
    options: list[tuple[float, float, int]],
    variance: float,
    mean_variance: float,
    spreads: Floats,
    nodes: Floats,
    /,
) -> list[float]:
    """As `_chances` in `cbr.reuse.calibration`."""

def describe(
    features: tuple[tuple[str, dict[str, Any], bool, bool], ...],
    figures: Floats,
    at: int,
    least_reason: float,
    /,
) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """One match's breakdown and reasons, from `FeatureSet.rows` and `Explanation`'s figures."""

def use_scanner(name: str | None, /) -> bool:
    """Scan with "avx512", "avx2", "neon" or "plain" if the processor can; for None, the fastest."""
