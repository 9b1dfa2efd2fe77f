"""What one request may cost. It imports nothing, for the command's help reads it too."""

from typing import NamedTuple

MOST_CONTAINERS = 1_000_000
"""Lists and mappings in a body. Decoding them holds the GIL."""


class Limits(NamedTuple):
    body: int = 8_000_000
    work: float = 4e9
    memory: float = 2.5e8


DEFAULT = Limits()
