"""The forms of a parsed value that are not plain numbers or labels."""

import math
from typing import Any, NamedTuple

import attrs

NEVER = math.inf
"""How a column holds a value that means "has not happened"."""


class Span(NamedTuple):
    """A query for any number from `low` to `high`."""

    low: float
    high: float


@attrs.frozen
class AnyOf:
    """A query for any of several categories."""

    labels: tuple[str, ...]


def choices(query: Any) -> tuple[Any, ...]:
    return query.labels if isinstance(query, AnyOf) else (query,)
