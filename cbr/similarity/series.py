"""How a series of readings is read."""

import itertools
from collections.abc import Mapping
from typing import Any

import attrs

from cbr.core import limits, values
from cbr.errors import ValidationError, listing

Series = tuple[float, ...] | tuple[tuple[float, ...], ...]
"""For each step a reading, or with several channels, a reading of each."""


@attrs.frozen
class Readings:
    """Reads a list of steps, each a number, a list or a mapping; or a mapping of channels' lists.

    >>> Readings(("gold", "army"), (100, 1))({"army": [1, 2], "gold": [50, 300]})
    ((0.5, 1.0), (3.0, 2.0))
    """

    names: tuple[str, ...] = ()
    units: tuple[float, ...] = ()

    def _named(self, given: Mapping[str, Any]) -> list[Any]:
        if not self.names:
            raise ValidationError(
                "which names its channels. List them in the schema, as channels = [...]"
            )
        if absent := [name for name in self.names if given.get(name) is None]:
            raise ValidationError(f"which lacks the channel {listing(absent)}")
        return [given[name] for name in self.names]

    def __call__(self, value: object) -> Series:
        value = values.structure(value)
        if isinstance(value, Mapping):
            channels = [values.series(each) for each in self._named(value)]
            if len(set(map(len, channels))) > 1:
                raise ValidationError(
                    "whose channels differ in length. Give each a reading for every step"
                )
            value = list(zip(*channels, strict=True))
        steps = values.items(value)
        if not self.names and not (steps and isinstance(steps[0], list | tuple | Mapping)):
            return values.series(steps)
        steps = [self._named(x) if isinstance(x, Mapping) else x for x in steps]
        rows = [values.series(x if isinstance(x, list | tuple) else [x]) for x in steps or [()]]
        width = len(self.names) or len(rows[0])
        for at, row in enumerate(rows):
            if len(row) != width:
                raise ValidationError(
                    f"which has {len(row)} channels at step {at}, and not {width}"
                )
        if width * len(rows) > limits.GRID_CELLS:
            raise ValidationError(f"past the limit of {limits.GRID_CELLS:,} readings")
        if self.units:
            rows = [
                values.series([x / y for x, y in zip(r, self.units, strict=True)]) for r in rows
            ]
        return tuple(rows) if width > 1 else tuple(itertools.chain.from_iterable(rows))
