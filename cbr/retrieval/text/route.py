"""What the planner decides. It stands apart so that a base without text need not load the rest."""

from typing import NamedTuple


class Route(NamedTuple):
    strategy: str
    legs: tuple[str, ...]
    kind: str
    confidence: float
    """How clearly the text's cues point at its kind. A rule of thumb, not a probability."""
    reason: str
    entities: tuple[str, ...] = ()
    """The text's codes, quoted phrases and tags."""
    times: tuple[str, ...] = ()
    """Its years and dates, and words such as "yesterday"."""
    others: int = 0
    """How many words it has beside those."""
