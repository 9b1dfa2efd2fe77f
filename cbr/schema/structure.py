"""What one field's lists and mappings look like, and the feature that would compare them."""

import collections
import statistics
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import numpy as np

from cbr.core import limits, values
from cbr.errors import ValidationError
from cbr.schema.field_names import ID_NAME
from cbr.schema.profile import Profile, Proposal, id_like
from cbr.similarity import grid

_MOST_KEYS = 500  # Past this, a mapping's keys are data and not the names of fields.
_SAMPLE = 200
_VECTOR = 32  # So many fractions, always as many, are more likely an embedding than a series.
_FEW_VALUES = 16
_USUAL = 0.8  # Fields of their own are there more often than this; the names in a bag are not.
_AXES = ({"x", "y"}, {"x", "z"}, {"x", "y", "z"})


def _is_count(value: object) -> bool:
    return value is None or (type(value) is int and 0 <= value <= 1e15)


def _are_numbers(items: Collection[Any]) -> bool:
    return all(type(item) in (int, float) and abs(item) < 1e150 for item in items)


def _items(value: Any) -> Collection[Any]:
    return list(value.values()) if isinstance(value, dict) else list(value)


def _rounded(number: float) -> float:
    rounded = float(f"{number:.3g}") or 1.0
    return int(rounded) if rounded.is_integer() and rounded < 1e15 else rounded


def _readings(value: Any) -> dict[Any, list[Any]] | None:
    """The readings by channel, if the value can be read as a series."""
    if isinstance(value, dict):
        channels = value if all(isinstance(x, list) for x in value.values()) else {}
    elif value and all(isinstance(x, list) and len(x) == len(value[0]) for x in value):
        channels = dict(enumerate(map(list, zip(*value, strict=True))))
    else:
        channels = {0: value}
    lengths = set(map(len, channels.values()))
    if len(lengths) != 1:
        return None
    length = lengths.pop()
    fits = 0 < length <= limits.SEQUENCE_ITEMS and length * len(channels) <= limits.GRID_CELLS
    return channels if fits and all(map(_are_numbers, channels.values())) else None


class Structure(Profile):
    """A profile that also looks inside. Each of `_fits` is a type that has read every value."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.fields: dict[str, Structure] = {}
        """The profiles of the fields inside its mappings."""
        self._members: Structure | None = None
        """The profile of the objects inside its lists."""
        self._fits = {"position", "bag", "grid", "series", "objects"}
        self._shapes: set[object] = set()
        self._channels: set[frozenset[Any]] = set()
        self._cells: set[object] = set()
        self._examples: list[Any] = []
        self._key_count = 0
        self._kinds_by_id: set[str] = set()
        """Fields such as "type_id" that repeat within a list, and so name no object."""
        self._letters: set[str] | None = set()
        """The letters of its words, while the words could be the rows of a square board."""
        self._repeats = self._fractions = self._too_many_keys = False
        self._value_types: collections.Counter[type] = collections.Counter()

    def see(self, value: Any, place: str) -> None:
        super().see(value, place)
        value = values.structure(value)
        self._value_types[type(value)] += 1
        if not isinstance(value, (list, dict)):
            return
        if value and len(self._examples) < _SAMPLE:
            self._examples.append(value)
        tests = self._fit_tests
        self._fits = {kind for kind in self._fits if tests[kind](value)}
        if isinstance(value, dict):
            self._see_fields(value, place)
        if "objects" in self._fits:
            self._see_members(_items(value), place)

    def _see_members(self, listed: Collection[dict[str, Any]], place: str) -> None:
        self._members = self._members or Structure(f"{self.name}[]")
        for each in listed:
            self._members.see(each, place)
        for name in filter(ID_NAME.search, {name for each in listed for name in each}):
            given = [repr(each[name]) for each in listed if each.get(name) is not None]
            if len(set(given)) < len(given):
                self._kinds_by_id.add(f"{self._members.name}.{name}")

    def _see_fields(self, value: Mapping[str, Any], place: str) -> None:
        self._key_count += len(value)
        for name, inner in value.items():
            if name not in self.fields and len(self.fields) >= _MOST_KEYS:
                self._too_many_keys = True
                continue
            if name not in self.fields:
                self.fields[name] = Structure(f"{self.name}.{name}")
            if inner is not None:
                self.fields[name].see(inner, place)

    @property
    def _fit_tests(self) -> dict[str, Callable[[Any], bool]]:
        """By type, a test of whether a value fits. It also notes what a proposal needs to know."""
        return {
            "position": self._try_position,
            "bag": self._try_bag,
            "grid": self._try_grid,
            "series": self._try_series,
            "objects": self._try_objects,
        }

    @staticmethod
    def _try_position(value: Any) -> bool:
        if isinstance(value, dict):
            return set(map(values.normalised, value)) in _AXES and _are_numbers(value.values())
        return len(value) in (2, 3) and _are_numbers(value)

    def _try_objects(self, value: Any) -> bool:
        # A mapping is followed both as fields and as objects, which must not double at each level.
        deep = isinstance(value, dict) and self.name.count("[]") > 1
        return (
            not deep
            and len(value) <= limits.OBJECTS
            and all(type(x) is dict for x in _items(value))
        )

    def _try_bag(self, value: Any) -> bool:
        if isinstance(value, dict):
            return len(value) <= limits.SEQUENCE_ITEMS and all(map(_is_count, value.values()))
        if len(value) > limits.SEQUENCE_ITEMS or not all(type(x) is str for x in value):
            return False
        self._repeats = self._repeats or len(set(value)) < len(value)
        square = self._letters is not None and all(len(row) == len(value) > 2 for row in value)
        self._letters = (self._letters or set()).union(*value) if square else None
        return True

    def _try_grid(self, value: Any) -> bool:
        try:
            shape, cells = grid.flattened(value)
        except ValidationError:
            return False
        self._shapes.add(shape)
        if not cells or any(isinstance(cell, dict) for cell in cells):
            return False
        self._fractions = self._fractions or any(type(x) is float and x % 1 for x in cells)
        if len(self._cells) <= _FEW_VALUES:
            self._cells.update(cells)
        return len(self._shapes) == 1

    def _try_series(self, value: Any) -> bool:
        self._channels.add(frozenset(_readings(value) or ()))
        return len(self._channels) == 1 and frozenset() not in self._channels

    def _position(self) -> Proposal:
        points = np.array([values.position(each) for each in self._examples])
        reach = _rounded(float(np.linalg.norm(np.ptp(points, axis=0))))
        return {"type": "position", "reach": reach}, ""

    def _series(self) -> Proposal:
        """The reach is the distance of a series of the usual length that is a whole span off."""
        examples = [_readings(each) or {} for each in self._examples]
        spans = {
            channel: _rounded(np.ptp(np.concatenate([each[channel] for each in examples])))
            for channel in examples[0]
        }
        length = statistics.median(len(each[next(iter(spans))]) for each in examples)
        if isinstance(self._examples[0], dict):
            reach = _rounded(length * len(spans) ** 0.5)
            return {"type": "series", "channels": spans, "reach": reach}, ""
        reach = _rounded(length * float(np.linalg.norm(list(spans.values()))))
        return {"type": "series", "reach": reach}, ""

    def _objects(self) -> Proposal | None:
        members = self._members.parts() if self._members else ()
        start = len(f"{self.name}[].")
        features = {}
        for member in members:
            is_id = member.name not in self._kinds_by_id and id_like(member, unique=False)
            if member.prose or is_id:
                continue
            if proposal := member.feature(strict=False):
                entry, _ = proposal
                features[member.name[start:]] = entry
        return ({"type": "objects", "features": features}, "") if features else None

    def _of_lists(self) -> Proposal | None:
        fits = self._fits
        words = "bag" in fits
        shape: Any = next(iter(self._shapes)) if "grid" in fits else ()
        few = len(self._cells) <= _FEW_VALUES and not self._fractions
        if "position" in fits:
            return self._position()
        if len(shape) > 1 and (few or "series" not in fits or shape[1] > 4):
            return {"type": "grid"}, ""
        if len(shape) == 1 and few and self.count > 1 and (not words or self._boardlike(*shape)):
            return {"type": "grid"}, 'type = "bag" if the places do not matter'
        if words and shape and self._letters and not "".join(self._letters).isalpha():
            return {"type": "grid", "letters": True}, ""
        if words:
            kind = "bag" if self._repeats else "tags"
            return {"type": kind}, 'type = "sequence" if the order matters'
        if "series" in fits:
            vector = len(shape) == 1 and shape[0] >= _VECTOR and self._fractions
            return None if vector else self._series()
        return self._objects() if "objects" in fits else None

    def _boardlike(self, length: int) -> bool:
        """Whether lists of words, all of one length, could be a square board row by row."""
        return self._repeats and length >= 9 and round(length**0.5) ** 2 == length

    def _of_mappings(self) -> Proposal | None:
        if "position" in self._fits:
            return self._position()
        if "series" in self._fits and len(self.fields) > 1:
            lengths = {len(each) for value in self._examples for each in value.values()}
            return self._series() if len(lengths) > 1 else None
        sparse = self._too_many_keys or self._key_count < _USUAL * len(self.fields) * self.count
        if "bag" in self._fits and sparse and len(self.fields) > 1:
            return {"type": "bag"}, "a name that is absent counts as 0"
        if "objects" in self._fits and sparse and len(self.fields) > 4:
            return self._objects()
        return None

    def _proposal(self) -> Proposal | None:
        if not self._examples:
            return None
        if self._value_types.keys() == {list}:
            return self._of_lists()
        if self._value_types.keys() == {dict}:
            return self._of_mappings()
        if self._value_types.keys() == {list, dict} and "bag" in self._fits:
            return {"type": "bag"}, ""
        return None

    def feature(self, *, strict: bool = True) -> Proposal | None:
        return self._proposal() or super().feature(strict=strict)

    @property
    def prose(self) -> bool:
        return super().prose and not self._value_types.keys() <= {list, dict}

    @property
    def listed(self) -> bool:
        return self._value_types.keys() == {list}

    def parts(self, named: Collection[str] = ()) -> Iterator["Structure"]:
        """Its fields, each opened."""
        for each in self.fields.values():
            yield from each.opened(named)

    def opened(self, named: Collection[str] = ()) -> Iterator["Structure"]:
        """Itself, or if it only holds other fields, those. One that is `named` stays whole."""
        holds = self._value_types.keys() == {dict} and self.fields and not self._too_many_keys
        wanted = self.fields and any(name.startswith(f"{self.name}.") for name in named)
        if self.name not in named and (wanted or (holds and not self._proposal())):
            yield from self.parts(named)
        else:
            yield self
