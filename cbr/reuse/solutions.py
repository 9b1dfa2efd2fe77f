"""What kind of solutions a scope holds."""

import collections
import functools
import math
import operator
from collections.abc import Iterable, KeysView, Mapping
from typing import Any

import attrs
import numpy as np

from cbr.core import records, values
from cbr.core.arrays import Floats, Mask, firsts
from cbr.core.records import STEP
from cbr.errors import InputError, ValidationError, unknown
from cbr.index.cache import View, tables
from cbr.index.table import Table
from cbr.schema.features import Reader
from cbr.schema.schema import Schema
from cbr.schema.solution_type import LARGEST_CLASS, look_like_classes

_FEW_LEGAL = 16


def _true_number(value: object) -> float:
    if isinstance(value, str):
        raise ValidationError("not a number")
    return values.number(value)


def _is_number(label: str) -> bool:
    try:
        values.number(label)
    except ValidationError:
        return False
    return True


def as_numbers(table: Table) -> Floats:
    """The solutions as numbers."""
    declared = table.schema.reuse_settings.type == "numeric"
    parse = values.number if declared else _true_number
    return table.column(Reader(table.schema.solution or "", parse, coded=False))[0]


def labels(table: Table) -> list[str]:
    """The solutions' vocabulary, which the solution column holds codes into."""
    return table.labels().values


def solved(table: Table) -> Mask | None:
    """Which cases have a solution, or None if all do."""
    index = table.by_solution()
    return index.solved[: table.size] if index.unsolved else None


def with_number(table: Table) -> Mask | None:
    """Which cases have a number as their solution, or None if all do."""
    lacking = np.isnan(as_numbers(table))
    return ~lacking if lacking.any() else None


def first_rows(table: Table) -> dict[str, int]:
    """By label, a case that has it."""
    return firsts(table.role("solution"), labels(table))


def display_value(table: Table, label: str) -> Any:
    """A solution as some case spells it."""
    if len(labels(table)) > _FEW_LEGAL:
        return table.solution(table.derived(first_rows)[label])
    return table.solution(int(table.by_solution().cases(table.labels().codes[label]).argmax()))


def spellings(view: View, wanted: Iterable[str] | None = None) -> dict[str, Any]:
    """By label and in that order, the display value of each stored solution, or of some."""
    found: dict[str, Any] = {}
    for table in tables(view):
        known = summarise([table]).labels
        lacking = (known if wanted is None else known & wanted) - found.keys()
        found |= {label: display_value(table, label) for label in lacking}
    return dict(sorted(found.items()))


def name(solution: Any) -> str:
    """A solution as text, for a message or the key of a table."""
    nested = isinstance(solution, list | dict)
    return records.encode(solution) if nested else values.spelling(solution)


def unknown_label(label: str, pages: Iterable[Table], place: str = "") -> InputError:
    """Offers the solutions as the cases spell them."""
    known = {x: name(display_value(table, x)) for table in pages for x in table.derived(first_rows)}
    return unknown("solution", label, sorted(known.values()), place)


def among(table: Table, wanted: Iterable[str] | None) -> Mask | None:
    """Which cases have one of these labels, or any for None. None if all do."""
    if wanted is None:
        return solved(table)
    codes = table.labels().codes
    legal = [codes[label] for label in wanted if label in codes]
    if len(legal) == len(codes):
        return solved(table)
    if not 0 < len(legal) <= _FEW_LEGAL:
        return np.isin(table.role("solution"), legal)
    mask: Mask = functools.reduce(operator.or_, map(table.by_solution().cases, legal))
    return mask[: table.size]


@attrs.frozen(kw_only=True)
class SolutionSummary:
    count: int = 0
    """How many experiences have a solution."""
    seen: Mapping[str, float] = attrs.field(factory=dict)
    """By label, how many of them."""
    rated: bool = False
    """Whether any case has an outcome."""
    numbers: bool = True
    integers: bool = True
    small_integers: bool = True
    mean: float = 0.0
    variance: float = 0.0
    lowest: float = math.inf
    highest: float = -math.inf
    tried: Mapping[str, float] = attrs.field(factory=dict)
    """By label, how many cases have outcomes. Empty if none do."""
    unrated: int = 0
    """How many cases have a solution and no outcome."""
    is_of_a_game: bool = False
    """Whether some cases have a next state, or rewards beyond the schema's range."""

    @property
    def labels(self) -> KeysView[str]:
        return self.seen.keys()

    def is_numeric(self, schema: Schema) -> bool:
        """Numbers are estimated, but for whole ones that look like classes, ranks or actions."""
        if schema.reuse_settings.type:
            # A partition of words alone is voted on, whatever the others hold.
            some = not self.count or any(map(_is_number, self.seen))
            return bool(schema.reuse_settings.type == "numeric" and some)
        if not self.numbers or not self.count:
            return False
        return not look_like_classes(
            whole=self.integers,
            small=self.small_integers,
            repeats=self.count / len(self.labels),
            rated=self.rated and (bool(schema.outcome) or sum(self.tried.values()) >= self.unrated),
        )

    def surely_numeric(self, schema: Schema) -> bool:
        """Whether they are numeric, and will not turn out to be classes once they repeat."""
        doubtful = self.small_integers or (self.integers and (self.rated or bool(schema.outcome)))
        return self.is_numeric(schema) and (bool(schema.reuse_settings.type) or not doubtful)


def _summed(parts: Iterable[Mapping[str, float]]) -> dict[str, float]:
    seen: dict[str, float] = collections.defaultdict(float)
    for part in parts:
        for label, total in part.items():
            seen[label] += total
    return dict(seen)


def _of_table(table: Table) -> SolutionSummary:
    index = table.by_solution()
    seen = {label: total for label, total in zip(labels(table), index.seen, strict=False) if total}
    if not (count := int(sum(seen.values()))):
        return SolutionSummary()
    rated = index.solved_and_rated > 0
    tried = {}
    if rated:
        tried = {x: cases for x, cases in zip(labels(table), index.tried, strict=False) if cases}
    unrated = table.size - index.unsolved - index.solved_and_rated
    summary = SolutionSummary(
        count=count,
        seen=seen,
        rated=rated,
        numbers=False,
        tried=tried,
        unrated=unrated,
        is_of_a_game=STEP in table.fields or table.rewards != table.schema.rewards,
    )
    if not _is_number(next(iter(seen))):
        return summary  # Words need no second column to tell that they are not numbers.
    present: Mask | slice = index.solved[: table.size] if index.unsolved else slice(None)
    found = as_numbers(table)[present]
    if np.isnan(found).any():
        return summary
    whole, counts = bool((found == found.round()).all()), table.counts[present]
    small = whole and bool((np.abs(found) <= LARGEST_CLASS).all())
    with np.errstate(all="ignore"):
        mean = float(np.average(found, weights=counts))
        variance = float(np.average((found - mean) ** 2, weights=counts))
    return attrs.evolve(
        summary,
        numbers=True,
        integers=whole,
        small_integers=small,
        mean=mean,
        variance=variance,
        lowest=float(found.min()),
        highest=float(found.max()),
    )


def summarise(pages: Iterable[Table]) -> SolutionSummary:
    parts = []
    for table in pages:
        part = table.derived(_of_table)
        if part.count:
            parts.append(part)
    if len(parts) < 2:
        return parts[0] if parts else SolutionSummary()
    count = sum(part.count for part in parts)
    mean = math.fsum(part.mean * part.count for part in parts) / count
    spread = sum(p.count * (p.variance + (p.mean - mean) * (p.mean - mean)) for p in parts)
    return SolutionSummary(
        count=count,
        seen=_summed(part.seen for part in parts),
        rated=any(part.rated for part in parts),
        numbers=all(part.numbers for part in parts),
        integers=all(part.integers for part in parts),
        small_integers=all(part.small_integers for part in parts),
        mean=mean,
        variance=spread / count,
        lowest=min(part.lowest for part in parts),
        highest=max(part.highest for part in parts),
        tried=_summed(part.tried for part in parts),
        unrated=sum(part.unrated for part in parts),
        is_of_a_game=any(part.is_of_a_game for part in parts),
    )
