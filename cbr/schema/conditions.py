"""Conditions on a field's value, as `where` and a rule's `when` write them, and what each means."""

import contextlib
import functools
import math
import operator
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, Protocol

import attrs
import numpy as np

from cbr.core import records, validation, values
from cbr.core.arrays import Floats, Mask
from cbr.errors import InputError, ValidationError, printable, show, unknown
from cbr.schema import solution_labels
from cbr.schema.features import TYPES, Feature, Reader
from cbr.schema.reuse import ReuseSettings, RewardRange
from cbr.similarity import abilities
from cbr.similarity.bag import Counts
from cbr.similarity.tags import SharedTags
from cbr.similarity.vocabulary import Vocabulary

_ORDERS = {"lt": operator.lt, "lte": operator.le, "gt": operator.gt, "gte": operator.ge}
_OPERATORS = ("eq", "ne", "in", "not_in", *_ORDERS)
_NEGATIONS = ("ne", "not_in")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_LARGEST_EXACT = 2**53
_FINITE = sys.float_info.max
_SCALARS = (str, int, bool)


class Roles(Protocol):
    """What conditions and rules need of a `Schema`. That class imports them, to check itself."""

    @property
    def features(self) -> Mapping[str, Feature]: ...
    @property
    def id(self) -> str: ...
    @property
    def identity(self) -> tuple[str, ...]: ...
    @property
    def time(self) -> str | None: ...
    @property
    def outcome(self) -> str | None: ...
    @property
    def ignore(self) -> tuple[str, ...]: ...
    @property
    def solution(self) -> str | tuple[str, ...] | None: ...
    @property
    def solution_fields(self) -> tuple[str, ...]: ...
    @property
    def has_plans(self) -> bool: ...
    @property
    def rewards(self) -> RewardRange: ...
    @property
    def reuse_settings(self) -> ReuseSettings: ...


def is_day(value: object) -> bool:
    return isinstance(value, str) and _DAY.fullmatch(value.strip()) is not None


def _unrounded(value: Any) -> float:
    with contextlib.suppress(ValueError):
        return int(value) if isinstance(value, int | str) else value
    return values.number(value)


@attrs.frozen
class _Labels:
    """Reads a value as a set of labels, so that a list matches what it holds."""

    label: Callable[[Any], str]
    split: bool = False

    def __call__(self, value: object) -> frozenset[str]:
        many = self.split or isinstance(value, list)
        return frozenset(map(self.label, values.items(value) if many else [value]))


@attrs.frozen
class _Names(_Labels):
    """Reads a bag as the names whose count is above 0."""

    def __call__(self, value: object) -> frozenset[str]:
        return frozenset(name for name, count in Counts(self.label)(value) if count)


@attrs.frozen
class _Days(_Labels):
    """A date with a time also bears the label of its day."""

    def __call__(self, value: object) -> frozenset[str]:
        listed = value if isinstance(value, list) else [value]
        times = (each for each in listed if isinstance(each, str) and values.is_iso(each))
        days = (np.datetime64(math.floor(values.days(each)), "D") for each in times)
        return _Labels.__call__(self, value).union(map(str, days))


def _is_among(read: Any, wanted: Collection[Any]) -> Any:
    """For a column, for one value, or for the labels of one value."""
    if isinstance(read, np.ndarray):
        return np.isin(read, list(wanted))
    return not read.isdisjoint(wanted) if type(read) is frozenset else read in wanted


def _agreed(answers: Iterable[bool | None]) -> bool | None:
    distinct = set(answers)
    return distinct.pop() if len(distinct) == 1 else None


@attrs.frozen
class Condition:
    reader: Reader
    operator: str
    operands: tuple[Any, ...]
    or_missing: bool
    given: Any
    """All that was given for this field, as it was written."""
    asked: tuple[Any, ...] = ()
    """The operands as they were written, where a float does not say all that they mean."""

    is_as_of: bool = False
    """Whether it stands for `as_of`, which also leaves out later outcomes."""
    is_identity: bool = False
    """Whether its field is one of identity, for which a query's list names several partitions."""

    @property
    def field(self) -> str:
        return str(self.reader.field)

    def is_own(self, schema: Roles) -> bool:
        """Whether it is on a field in which the experiences of one case may differ."""
        return self.field in (schema.id, schema.time, schema.outcome)

    def span(self) -> tuple[float, float] | None:
        """The least and the greatest value that pass, if it bounds a number or a date."""
        if self.operator not in _ORDERS or self.reader.parse not in (values.days, values.number):
            return None
        if self.asked and not self._is_by_day:
            return None
        first = float(self.operands[0])
        after = first + 1 if self._is_by_day else math.nextafter(first, math.inf)
        edge = after if self.operator in ("lte", "gt") else first
        if self.operator in ("gt", "gte"):
            return edge, math.inf
        return -math.inf, math.nextafter(edge, -math.inf)

    @property
    def is_negation(self) -> bool:
        return self.operator in _NEGATIONS

    @property
    def takes_lists(self) -> bool:
        """Whether a list is one value, which matches what it holds, and not a list of choices."""
        return isinstance(self.reader.parse, _Labels) and not self.is_identity

    @property
    def may_round(self) -> bool:
        """Whether a float cannot tell an operand from the whole numbers beside it."""
        return bool(self.asked) and self.reader.parse is values.number

    @property
    def _is_by_day(self) -> bool:
        return bool(self.asked) and self.reader.parse is values.days

    @functools.cached_property
    def _wanted(self) -> frozenset[Any]:
        return frozenset(map(_unrounded, self.asked) if self.may_round else self.operands)

    @functools.cached_property
    def _whole_days(self) -> frozenset[float]:
        return frozenset(values.days(each) for each in self.asked if is_day(each))

    def edges(self) -> list[float]:
        """Of a condition on numbers, dates or levels, the places where its answer may change."""
        return [*self.operands, *(day + 1 for day in self._whole_days)]

    def _accepts(self, read: Any, wanted: Collection[Any]) -> Any:
        """The meaning of the operators, for one value as the reader gives it or for a column.

        A date without a time stands for its whole day.
        """
        if self.operator in _ORDERS:
            (bound,) = wanted
            return _ORDERS[self.operator](np.floor(read) if self._is_by_day else read, bound)
        among = _is_among(read, wanted)
        if self._is_by_day:
            among |= _is_among(np.floor(read), self._whole_days)
        return among ^ self.is_negation

    def passes(self, stored: Floats, vocabulary: Vocabulary) -> Mask:
        """Which entries of the reader's column pass. See also `may_round`."""
        wanted: Any = self.operands
        if isinstance(self.reader.parse, _Labels):
            kernel = SharedTags().kernel(vocabulary)
            shared = kernel.similarities(frozenset(wanted), vocabulary.entries)
            wanted = np.flatnonzero(shared).tolist() if wanted else []
        elif self.reader.coded:
            wanted = [vocabulary.codes.get(value, -1) for value in wanted]
        passed: Mask = self._accepts(stored, wanted)
        missing = np.isnan(stored)
        return passed | missing if self.or_missing else passed & ~missing

    def holds(self, value: Any) -> bool | None:
        """Whether one value of its field passes, as a record or a query gives it.

        None if that cannot be checked: the value is missing or unreadable, or it is an interval or
        a list of choices that passes only in part. `or_missing` makes all of those True.
        """
        try:
            if type(value) not in _SCALARS:
                value = None if value is values.ANY else records.plain(value)
            answer = self._answer(value)
        except ValidationError:
            answer = None
        return True if answer is None and self.or_missing else answer

    def _answer(self, value: Any) -> bool | None:
        if value is None:
            return None
        if type(value) is list and not self.takes_lists:
            return _agreed(map(self._answer, value))
        if type(value) is dict and not self.reader.coded:
            return _agreed(bool(self._accepts(x, self._wanted)) for x in self._samples(value))
        read = self.reader.parse(value)
        return bool(self._accepts(_unrounded(value) if self.may_round else read, self._wanted))

    def _samples(self, interval: dict[str, Any]) -> Iterator[float]:
        """Numbers of a query's interval that between them get every answer that any of it would."""
        if not interval or interval.keys() - {"min", "max"}:
            raise ValidationError("not an interval")
        low, high = (
            default if interval.get(name) is None else self.reader.parse(interval[name])
            for name, default in (("min", -_FINITE), ("max", _FINITE))
        )
        yield from (low, high)
        for edge in self.edges():
            for each in (math.nextafter(edge, -math.inf), edge, math.nextafter(edge, math.inf)):
                # On a cycle, an interval may run from its min round to its max.
                if low <= each <= high or (low > high and not high < each < low):
                    yield each


def _readers(schema: Roles, field: str, ordered: bool, sample: object) -> tuple[Reader, Any]:
    """How the stored values are read, and how the operands are."""
    feature = schema.features.get(field)
    holds = TYPES[feature.type].holds if feature else None
    if feature and (feature.type in ("grid", "objects") or (feature.type == "bag" and ordered)):
        raise ValidationError(
            f"and the field's type is {feature.type}. Give a path to one value inside it, such as "
            f"{show(field + ('.NAME' if feature.type == 'bag' else '.0.NAME'))}"
        )
    if ordered and feature and isinstance(feature.measure, abilities.Ordered):
        rank = feature.measure.rank
        return Reader(field, rank, False), rank
    if field == schema.outcome and not feature:  # True is the best reward, and False the worst.
        return Reader(field, schema.rewards.unbounded, False), schema.rewards.unbounded
    if holds == "date" or (holds != "number" and ordered and values.is_date(sample)):
        return Reader(field, values.days, False), values.days
    if holds == "number" or ordered:
        return Reader(field, values.number, False), values.number
    if feature and holds in ("label", "truth"):
        return feature.reader, feature.reader.parse
    is_key = field in (schema.id, *schema.identity)
    exact = is_key or (feature and feature.keys.get("case_sensitive"))
    label: Callable[[Any], str] = values.spelling if exact else values.category
    if field in schema.solution_fields:
        label = solution_labels.label_of(schema.reuse_settings)
        holds = "labels" if schema.has_plans else holds
    if feature and feature.type == "bag":
        return Reader(field, _Names(label), True), label
    untyped = not feature and not is_key and field not in schema.solution_fields
    if untyped and any(map(is_day, sample if isinstance(sample, list) else [sample])):
        return Reader(field, _Days(label), True), label
    return Reader(field, _Labels(label, holds == "labels"), True), label


def _operands(test: str, operand: Any) -> list[Any]:
    if isinstance(operand, list) != (test in ("in", "not_in")):
        raise ValidationError("not one value" if isinstance(operand, list) else "not a list")
    operands = operand if isinstance(operand, list) else [operand]
    if None in operands:
        raise ValidationError('which is missing. Give a value, and "or_missing": true if you like')
    return operands


def _of_field(schema: Roles, field: str, given: Any, place: str) -> Iterator[Condition]:
    if isinstance(given, dict):
        tests = given
    else:
        tests = {"in": given} if isinstance(given, list) else {"eq": given}
    or_missing = validation.check(
        tests.get("or_missing", False), validation.Flag, f"{place}.or_missing"
    )
    if not tests.keys() - {"or_missing"}:
        raise InputError(f"{place} has no condition. Give one of: {', '.join(_OPERATORS)}.")
    for name, operand in tests.items():
        if name == "or_missing":
            continue
        if name not in _OPERATORS:
            raise unknown("operator", name, (*_OPERATORS, "or_missing"), place)
        try:
            operands = _operands(name, operand)
            reader, read = _readers(schema, field, name in _ORDERS, operand)
            wanted = tuple(map(read, operands))
            feature = schema.features.get(field)
            if name not in _ORDERS and feature and isinstance(feature.measure, abilities.Grouped):
                wanted = tuple(x for each in wanted for x in feature.measure.members(each))
            has_day = read is values.days and any(map(is_day, operands))
            may_round = read is values.number and any(abs(x) >= _LARGEST_EXACT for x in wanted)
            yield Condition(
                reader=reader,
                operator=name,
                operands=wanted,
                or_missing=or_missing,
                given=given,
                asked=tuple(operands) if has_day or may_round else (),
                is_identity=field in schema.identity,
            )
        except ValidationError as invalid:
            raise invalid.at(f"{place}.{name}", operand) from None


def parse(schema: Roles, given: Mapping[str, Any], place: str) -> tuple[Condition, ...]:
    """`given` holds plain values by field, and `place` is its name in errors."""
    return tuple(
        each
        for field, tests in given.items()
        for each in _of_field(schema, field, tests, f"{place}.{printable(field)}")
    )
