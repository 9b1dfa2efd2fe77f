"""A measure as plain arithmetic, for a runtime that has no Python."""

from typing import Literal, NamedTuple

from cbr.core.arrays import Floats

Kind = Literal[
    "ramp", "curve", "line", "cycle", "table", "distance", "jaccard", "overlap", "counts", "cells"
]


class Formula(NamedTuple):
    """Each kind reads the fields that it needs. `export/losses.py` has their arithmetic."""

    kind: Kind
    below: float = 1.0
    """The reach on that side of the query; for a kind without sides, the reach."""
    above: float = 1.0
    curve: str = "linear"
    bend: float = 0.0
    """A sigmoid's steepness, or how smooth a line is."""
    period: float = 0.0
    points: tuple[Floats, Floats] | None = None
    """Numbers and their places, if numbers are compared by those."""
    never: tuple[float, ...] = ()
    horizon: float = 0.0
    margin: float = 0.0
    labels: tuple[str, ...] = ()
    """The labels that a table relates, any other being equal or not; or a grid's unseen cell."""
