"""What the planner decides. It stands apart so that a base without text need not load the rest."""

from typing import NamedTuple


class Route(NamedTuple):
    strategy: str
    legs: tuple[str, ...]
    kind: str
    confidence: float
    """How clearly the text's cues point at its kind. A rule of thumb, not a probability."""
    reason: str
