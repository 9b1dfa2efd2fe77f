"""`where`: the caller's explicit constraints, checked on the columns."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from cbr.core import limits, records, values
from cbr.core.arrays import Mask
from cbr.core.paths import value_at
from cbr.errors import InputError, nearest, show, unknown
from cbr.index.table import Table
from cbr.index.window import Window
from cbr.schema.conditions import Condition, is_day
from cbr.schema.conditions import parse as parse_conditions
from cbr.schema.features import Reader
from cbr.schema.schema import Schema
from cbr.storage import keys


def parse(schema: Schema, where: object) -> tuple[Condition, ...]:
    given = records.plain_record(keys.mapping(where, "where"), "where", limits.SETTING_BYTES)
    return parse_conditions(schema, given, "where")


def last_instant(time: str | float) -> float:
    """A date without a time stands for its whole day."""
    first = values.instant(time)
    return math.nextafter(first + 1, -math.inf) if is_day(time) else first


def as_of(schema: Schema, time: str | float) -> Condition:
    if not schema.time:
        raise InputError(
            'as_of needs to know when each case happened. Add time = "your_field" to the schema.'
        )
    reader = Reader(schema.time, values.days if values.is_date(time) else values.number, False)
    asked = (time,) if is_day(time) else ()
    return Condition(reader, "lte", (values.instant(time),), True, time, asked, is_as_of=True)


def _passes(condition: Condition, table: Table) -> Mask:
    stored, column = table.column(condition.reader)
    passed = condition.passes(stored, column.vocabulary)
    if condition.may_round:  # The column cannot decide where it has the same float as an operand.
        for row in np.flatnonzero(np.isin(stored, condition.operands)).tolist():
            passed[row] = condition.holds(value_at(table.case(row), condition.field))
    return passed


def allowed(conditions: Sequence[Condition], table: Table) -> Mask | None:
    """Which cases pass every condition, or None if there are no conditions."""
    mask = None
    if isinstance(table, Window):
        mask = table.present
        conditions = [each for each in conditions if not each.is_own(table.schema)]
    for condition in conditions:
        mask = _passes(condition, table) if mask is None else mask & _passes(condition, table)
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
