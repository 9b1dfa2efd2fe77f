"""What each advice costs, under each truth."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import attrs

from cbr.core import validation, values
from cbr.errors import InputError, show
from cbr.index.cache import View, tables
from cbr.reuse import solutions
from cbr.schema.reuse import COSTS
from cbr.schema.schema import Schema


def with_text_keys(table: Any, place: str = "costs") -> Any:
    """With text for keys, as in a schema: Python's own may be numbers or truths."""
    if not isinstance(table, Mapping):
        return table
    keys = [validation.read(values.spelling, key, f"A key of {place}") for key in table]
    return {
        key: with_text_keys(row, f"{place}.{key}")
        for key, row in zip(keys, table.values(), strict=True)
    }


@attrs.frozen
class Costs:
    listed: Mapping[tuple[str, str], float]
    """By the labels of the truth and of the advice."""
    given: bool
    """Whether they came with the call, as opposed to the schema."""
    spellings: Mapping[str, str] = attrs.field(factory=dict)
    """By label, how it was given."""

    @classmethod
    def of(cls, schema: Schema, given: Any) -> "Costs | None":
        table = schema.reuse_settings.costs
        if given is not None:
            table = validation.check(with_text_keys(given), COSTS, "costs")
        if not table:
            return None
        label, listed = schema.role_readers["solution"].parse, dict[tuple[str, str], float]()
        for truth, row in table.items():
            for advice, cost in row.items():
                pair = (
                    validation.read(label, truth, "costs"),
                    validation.read(label, advice, "costs"),
                )
                if listed.setdefault(pair, cost) != cost:
                    raise InputError(
                        f"costs has two entries for advising {show(advice)} when the truth is "
                        f"{show(truth)}. Keep one."
                    )
        names = [name for truth, row in table.items() for name in (truth, *row)]
        return cls(listed, given is not None, {label(name): name for name in names})

    def __call__(self, truth: str, advice: str) -> float:
        return float(self.listed.get((truth, advice), truth != advice))

    def expected(self, chances: Mapping[str, float], advice: str) -> float:
        """
        >>> Costs({("bad", "good"): 5}, True).expected({"good": 0.75, "bad": 0.25}, "good")
        1.25
        """
        return math.fsum(chance * self(truth, advice) for truth, chance in chances.items())

    def fault(self, known: Collection[str], numeric: bool, view: View) -> InputError | None:
        """Why they cannot apply to these solutions, if they cannot."""
        if numeric:
            return InputError(
                "costs apply to categories, and the solution is a number to estimate. If its "
                'values are classes, set type = "categorical" under [reuse].'
            )
        ruled = view.schema.rule_options
        unknown = [x for pair in self.listed for x in pair if x not in known and x not in ruled]
        if unknown:
            return solutions.unknown_label(self.spellings[unknown[0]], tables(view), "costs")
        return None
