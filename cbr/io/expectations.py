"""A file's columns as a schema knows them."""

from collections.abc import Mapping
from typing import Any

from cbr.core import paths, values
from cbr.core.records import RESERVED, STEP
from cbr.io.column_types import ColumnType
from cbr.schema.features import TYPES
from cbr.schema.field_names import ID_NAME, is_label
from cbr.schema.schema import Schema

_WANTS = {"number": ColumnType.NUMBERS, "date": ColumnType.DATES, "truth": ColumnType.TRUTHS}


class ExpectedColumns:
    """What each field should hold. Without a schema, only some fields' roles are known."""

    def __init__(
        self, wants: Mapping[str, ColumnType], otherwise: ColumnType = ColumnType.UNKNOWN
    ) -> None:
        self.wants = wants
        self._otherwise = otherwise
        self._nested: list[str] = []
        self._paths: tuple[str, ...] = ()

    @classmethod
    def of(cls, schema: Schema) -> "ExpectedColumns":
        solution = {
            "categorical": ColumnType.CLASSES,
            "plan": ColumnType.EXACT,
            "numeric": ColumnType.NUMBERS,
        }
        wants = dict.fromkeys(
            (RESERVED, STEP, *sorted(schema.holders), *schema.ignore), ColumnType.UNSCORED
        )
        wants |= dict.fromkeys(
            (*schema.search.names, *schema.reuse_settings.distinct), ColumnType.EXACT
        )
        wants |= dict.fromkeys((schema.id, *schema.identity), ColumnType.KEY)
        for name in schema.solution_fields:
            wants[name] = solution.get(schema.reuse_settings.type or "") or cls({}).want(name)
        roles = {
            schema.outcome: ColumnType.FRACTIONS
            if schema.rewards.best <= 1
            else ColumnType.REWARDS,
            schema.propensity: ColumnType.FRACTIONS,
            schema.salience: ColumnType.FRACTIONS,
            schema.confidence: ColumnType.FRACTIONS,
            schema.half_life: ColumnType.NUMBERS,  # A word such as "never" stays as it is.
            schema.time: ColumnType.TIMES,
        }
        wants |= {name: want for name, want in roles.items() if name}
        for name, feature in schema.features.items():
            wants[name] = _WANTS.get(TYPES[feature.type].holds, ColumnType.EXACT)
            if wants[name] is ColumnType.NUMBERS and feature.range and feature.range[1] <= 1:
                wants[name] = ColumnType.SHARES
            if feature.type == "categorical" and is_label(name):
                wants[name] = ColumnType.KEY  # pandas writes 98038.0 if any code is missing.
        expected = cls(wants, ColumnType.UNSCORED)
        # Any other field's JSON may be meant as text, and is left so.
        structured = (
            x.name for x in schema.features.values() if x.type in ("bag", "grid", "objects")
        )
        expected._nested = [*structured, *schema.holders.difference(schema.scored)]
        if schema.has_plans or isinstance(schema.solution, tuple):
            expected._nested += schema.solution_fields
        expected._paths = schema.paths
        return expected

    def unpack(self, row: dict[str, Any]) -> None:
        """Give a table's row the lists and mappings that its cells hold as JSON."""
        for name in self._nested:
            if name in row:
                row[name] = values.structure(row[name])
        paths.unshadow(row, self._paths)

    def want(self, name: str) -> ColumnType:
        """A column that is named like an id keeps its spelling, even if no schema names it."""
        if name in self.wants or not ID_NAME.search(name):
            return self.wants.get(name, self._otherwise)
        return ColumnType.EXACT if self._otherwise is ColumnType.UNSCORED else ColumnType.KEY
