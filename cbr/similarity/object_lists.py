"""Lists of things with features of their own, such as a squad's units: as read, and as columns."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from cbr.core import limits, paths, values
from cbr.core.arrays import Floats, Rows
from cbr.errors import InputError, ValidationError, printable, show
from cbr.similarity.measure import Parse
from cbr.similarity.vocabulary import Vocabulary

Objects = tuple[tuple[Any, ...], ...]
"""For each object, each feature's value as its measure takes it, or None."""


class _Within(ValidationError):
    """A fault inside an object. Its place is the path there, and not the whole list."""

    def __init__(self, path: str, said: str) -> None:
        self.path, self.said = path, said

    def __str__(self) -> str:
        return f"in which {self.path}{self.said}"

    def at(self, place: str, value: object) -> InputError:
        return InputError(f"{place}{self.path}{self.said}.")


def members(value: object) -> Sequence[Any]:
    listed = values.structure(value)
    if isinstance(listed, Mapping) and all(isinstance(x, Mapping) for x in listed.values()):
        return list(listed.values())
    if not isinstance(listed, list | tuple):
        raise ValidationError("not a list of mappings")
    return listed


@attrs.frozen
class ObjectReader:
    """Reads a list of mappings, or a mapping of them by their ids."""

    parts: tuple[tuple[str, Parse], ...]
    """Each feature's name, and what reads its values."""
    nested: "tuple[tuple[int, ObjectReader], ...]" = ()
    """The places of the features that are lists of objects themselves."""

    def _one(self, given: Any, at: int) -> tuple[Any, ...]:
        if not isinstance(given, Mapping):
            raise _Within(f"[{at}]", f" is {show(given)}, not a mapping of fields to values")
        found = []
        for name, parse in self.parts:
            value = paths.value_at(given, name)
            try:
                found.append(None if value is None else parse(value))
            except _Within as inner:
                raise _Within(f"[{at}].{printable(name)}{inner.path}", inner.said) from None
            except ValidationError as invalid:
                said = f" is {show(value)}, {invalid}"
                raise _Within(f"[{at}].{printable(name)}", said) from None
            if value is None and "." in name and (why := paths.obstacle(given, name, self._names)):
                raise _Within(f"[{at}]", f": {why}")
        return tuple(found)

    @property
    def _names(self) -> list[str]:
        return [name for name, _ in self.parts]

    def count(self, objects: Objects) -> int:
        """With those inside them."""
        inner = (read.count(each[at] or ()) for at, read in self.nested for each in objects)
        return len(objects) + sum(inner)

    def __call__(self, value: object) -> Objects:
        if len(listed := members(value)) > limits.OBJECTS:
            raise ValidationError(f"past the limit of {limits.OBJECTS:,} objects")
        found = tuple([self._one(each, at) for at, each in enumerate(listed)])
        if self.count(found) > limits.SEQUENCE_ITEMS:
            raise ValidationError(
                f"past the limit of {limits.SEQUENCE_ITEMS:,} objects, with those inside"
            )
        return found


class Roster:
    """The objects of a vocabulary's lists, end to end, as a column for each of their features."""

    def __init__(self, coded: Sequence[bool]) -> None:
        self.vocabularies = [Vocabulary() for _ in coded]
        self.entries: Floats = np.empty((len(coded), 0))
        self.sizes: Rows = np.empty(0, np.intp)
        self.starts: Rows = np.empty(0, np.intp)
        self.has_missing = False
        self._coded = coded

    def extend(self, lists: Sequence[Objects]) -> None:
        objects, columns = [each for listed in lists for each in listed], []
        for at, vocabulary in enumerate(self.vocabularies):
            column = [each[at] for each in objects]
            if self._coded[at]:
                column = [x if x is None else vocabulary.code(x) for x in column]
            columns.append(column)
        fresh = np.array(columns, np.float64)
        self.has_missing = self.has_missing or bool(np.isnan(fresh).any())
        self.entries = np.concatenate([self.entries, fresh], axis=1)
        self.sizes = np.append(self.sizes, np.array([len(x) for x in lists], np.intp))
        self.starts = self.sizes.cumsum() - self.sizes
