"""`where`: the caller's explicit constraints, checked on the columns."""

import contextlib
import math
import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from cbr.core import limits, records, validation, values
from cbr.core.arrays import Floats, Mask
from cbr.core.paths import value_at
from cbr.errors import InputError, ValidationError, nearest, printable, show, unknown
from cbr.index.table import Table
from cbr.index.window import Window
from cbr.schema import solution_labels
from cbr.schema.features import TYPES, Reader
from cbr.schema.schema import Schema
from cbr.similarity import abilities
from cbr.similarity.bag import Counts
from cbr.similarity.tags import SharedTags
from cbr.storage import keys

_ORDERS = {"lt": operator.lt, "lte": operator.le, "gt": operator.gt, "gte": operator.ge}
_OPERATORS = ("eq", "ne", "in", "not_in", *_ORDERS)
_NEGATIONS = ("ne", "not_in")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_LARGEST_EXACT = 2**53


def _is_day(value: object) -> bool:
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


@attrs.frozen
class Condition:
    reader: Reader
    operator: str
    operands: tuple[Any, ...]
    or_missing: bool
    given: Any
    """All that `where` gave for this field, as it was written."""
    asked: tuple[Any, ...] = ()
    """The operands as they were written, where a float does not say all that they mean."""

    is_as_of: bool = False
    """Whether it stands for `as_of`, which also leaves out later outcomes."""

    @property
    def field(self) -> str:
        return str(self.reader.field)

    def is_own(self, schema: Schema) -> bool:
        """Whether it is on a field in which the experiences of one case may differ."""
        return self.field in (schema.id, schema.time, schema.outcome)

    def span(self) -> tuple[float, float] | None:
        """The least and the greatest value that pass, if it bounds a number or a date."""
        is_day = bool(self.asked) and self.reader.parse is values.days
        if self.operator not in _ORDERS or self.reader.parse not in (values.days, values.number):
            return None
        if self.asked and not is_day:
            return None
        first = float(self.operands[0])
        after = first + 1 if is_day else math.nextafter(first, math.inf)
        edge = after if self.operator in ("lte", "gt") else first
        if self.operator in ("gt", "gte"):
            return edge, math.inf
        return -math.inf, math.nextafter(edge, -math.inf)

    def _by_day(self, stored: Floats) -> Mask:
        """A date without a time stands for its whole day."""
        days = np.floor(stored)
        if self.operator in _ORDERS:
            ordered: Mask = _ORDERS[self.operator](days, self.operands[0])
            return ordered
        whole = [values.days(each) for each in self.asked if _is_day(each)]
        among = np.isin(days, whole) | np.isin(stored, self.operands)
        return among ^ (self.operator in _NEGATIONS)

    def _holds_exactly(self, value: Any) -> bool:
        """For a case whose number rounds to the same float as an operand."""
        stored = _unrounded(value)
        asked = list(map(_unrounded, self.asked))
        if self.operator in _ORDERS:
            return bool(_ORDERS[self.operator](stored, asked[0]))
        return (stored in asked) != (self.operator in _NEGATIONS)

    def passes(self, table: Table) -> Mask:
        stored, column = table.column(self.reader)
        missing = np.isnan(stored)
        if self.asked and self.reader.parse is values.days:
            passed = self._by_day(stored)
        elif self.operator in _ORDERS:
            passed = _ORDERS[self.operator](stored, self.operands[0])
        else:
            wanted: Any = self.operands
            if isinstance(self.reader.parse, _Labels):
                kernel = SharedTags().kernel(column.vocabulary)
                shared = kernel.similarities(frozenset(wanted), column.vocabulary.entries)
                wanted = np.flatnonzero(shared) if wanted else []
            elif self.reader.coded:
                wanted = [column.vocabulary.codes.get(value, -1) for value in wanted]
            passed = np.isin(stored, wanted, invert=self.operator in _NEGATIONS)
        if self.asked and self.reader.parse is values.number:
            for row in np.flatnonzero(np.isin(stored, self.operands)).tolist():
                passed[row] = self._holds_exactly(value_at(table.case(row), self.reader.field))
        return passed | missing if self.or_missing else passed & ~missing


def _readers(schema: Schema, field: str, ordered: bool, sample: object) -> tuple[Reader, Any]:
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
    if untyped and any(map(_is_day, sample if isinstance(sample, list) else [sample])):
        return Reader(field, _Days(label), True), label
    return Reader(field, _Labels(label, holds == "labels"), True), label


def _operands(test: str, operand: Any) -> list[Any]:
    if isinstance(operand, list) != (test in ("in", "not_in")):
        raise ValidationError("not one value" if isinstance(operand, list) else "not a list")
    operands = operand if isinstance(operand, list) else [operand]
    if None in operands:
        raise ValidationError('which is missing. Give a value, and "or_missing": true if you like')
    return operands


def _conditions(schema: Schema, field: str, given: Any) -> Iterator[Condition]:
    place = f"where.{printable(field)}"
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
            has_day = read is values.days and any(map(_is_day, operands))
            may_round = read is values.number and any(abs(x) >= _LARGEST_EXACT for x in wanted)
            yield Condition(
                reader=reader,
                operator=name,
                operands=wanted,
                or_missing=or_missing,
                given=given,
                asked=tuple(operands) if has_day or may_round else (),
            )
        except ValidationError as invalid:
            raise invalid.at(f"{place}.{name}", operand) from None


def parse(schema: Schema, where: object) -> tuple[Condition, ...]:
    given = records.plain_record(keys.mapping(where, "where"), "where", limits.SETTING_BYTES)
    return tuple(each for field in given for each in _conditions(schema, field, given[field]))


def last_instant(time: str | float) -> float:
    """A date without a time stands for its whole day."""
    first = values.instant(time)
    return math.nextafter(first + 1, -math.inf) if _is_day(time) else first


def as_of(schema: Schema, time: str | float) -> Condition:
    if not schema.time:
        raise InputError(
            'as_of needs to know when each case happened. Add time = "your_field" to the schema.'
        )
    reader = Reader(schema.time, values.days if values.is_date(time) else values.number, False)
    asked = (time,) if _is_day(time) else ()
    return Condition(reader, "lte", (values.instant(time),), True, time, asked, is_as_of=True)


def allowed(conditions: Sequence[Condition], table: Table) -> Mask | None:
    """Which cases pass every condition, or None if there are no conditions."""
    mask = None
    if isinstance(table, Window):
        mask = table.present
        conditions = [each for each in conditions if not each.is_own(table.schema)]
    for condition in conditions:
        mask = condition.passes(table) if mask is None else mask & condition.passes(table)
    return mask


def unknown_fields(conditions: Sequence[Condition], table: Table) -> Iterator[str]:
    """Warn of fields that no case has, and refuse those that look like typos."""
    known: Mapping[str, None] = dict.fromkeys([*table.schema.fields, *sorted(table.fields)])
    for field, reader in {
        each.field: each.reader for each in conditions if not each.is_as_of
    }.items():
        if table.size and field not in known and np.isnan(table.column(reader)[0]).all():
            if nearest(field, known, cutoff=0.8):
                raise unknown("field", field, known, "where")
            yield f"No case here has the field {show(field)}, which where names."
