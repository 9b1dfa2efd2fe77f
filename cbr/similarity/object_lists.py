"""Lists of things with features of their own, such as a squad's units, as they are read."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from cbr.core import limits, paths, values
from cbr.errors import InputError, ValidationError, printable, show
from cbr.similarity.measure import Parse

Objects = tuple[tuple[Any, ...], ...]
"""For each object, each feature's value as its measure takes it, or None."""


class _InnerError(ValidationError):
    """A fault inside an object. Its place is the path there, and not the whole list."""

    def __init__(self, path: str, problem: str) -> None:
        self.path = path
        self.problem = problem

    def __str__(self) -> str:
        return f"in which {self.path}{self.problem}"

    def at(self, place: str, value: object) -> InputError:
        return InputError(f"{place}{self.path}{self.problem}.")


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
            raise _InnerError(f"[{at}]", f" is {show(given)}, not a mapping of fields to values")
        parsed = []
        for name, parse in self.parts:
            value = paths.value_at(given, name)
            try:
                parsed.append(None if value is None else parse(value))
            except _InnerError as inner:
                raise _InnerError(f"[{at}].{printable(name)}{inner.path}", inner.problem) from None
            except ValidationError as invalid:
                problem = f" is {show(value)}, {invalid}"
                raise _InnerError(f"[{at}].{printable(name)}", problem) from None
            if value is None and "." in name:
                obstacle = paths.obstacle(given, name, self._names)
                if obstacle:
                    raise _InnerError(f"[{at}]", f": {obstacle}")
        return tuple(parsed)

    @property
    def _names(self) -> list[str]:
        return [name for name, _ in self.parts]

    def count(self, objects: Objects) -> int:
        """How many objects there are, counting those inside them."""
        inner = (read.count(each[at] or ()) for at, read in self.nested for each in objects)
        return len(objects) + sum(inner)

    def __call__(self, value: object) -> Objects:
        listed = members(value)
        if len(listed) > limits.OBJECTS:
            raise ValidationError(f"past the limit of {limits.OBJECTS:,} objects")
        parsed = tuple([self._one(each, at) for at, each in enumerate(listed)])
        if self.count(parsed) > limits.SEQUENCE_ITEMS:
            raise ValidationError(
                f"past the limit of {limits.SEQUENCE_ITEMS:,} objects, with those inside"
            )
        return parsed
