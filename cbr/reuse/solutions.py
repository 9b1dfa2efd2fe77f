"""What kind of solutions a scope holds."""

import math
from collections.abc import Iterable

import attrs
import numpy as np

from cbr import values
from cbr.arrays import Floats, Mask
from cbr.errors import Misfit
from cbr.index.table import Table
from cbr.retrieval import signals
from cbr.schema.features import Reader
from cbr.schema.model import Schema

_LARGEST_LABEL = 32


def _true_number(value: object) -> float:
    if isinstance(value, str):
        raise Misfit("not a number")
    return values.number(value)


def amounts(table: Table) -> Floats:
    """The solutions as numbers."""
    declared = table.schema.reuse.get("type") == "numeric"
    parse = values.number if declared else _true_number
    return table.column(Reader(table.schema.solution or "", parse, coded=False))[0]


def labels(table: Table) -> list[str]:
    """The solutions' vocabulary, which the solution column holds codes into."""
    return table.column(table.schema.role_readers["solution"])[1].vocabulary.values


def solved(table: Table) -> Mask | None:
    """Which cases have a solution, or None if all do."""
    lacking = np.isnan(table.role("solution"))
    return ~lacking if lacking.any() else None


@attrs.frozen
class SolutionSummary:
    count: int = 0
    """How many experiences have a solution."""
    labels: frozenset[str] = frozenset()
    rated: bool = False
    """Whether any case has an outcome."""
    numbers: bool = True
    integers: bool = True
    small_integers: bool = True
    mean: float = 0.0
    variance: float = 0.0

    def is_numeric(self, schema: Schema) -> bool:
        """Numbers are amounts, but for whole ones that look like classes, ranks or actions."""
        if "type" in schema.reuse:
            return bool(schema.reuse["type"] == "numeric")
        small, repeated = (
            self.small_integers,
            self.integers and self.count >= 1.5 * len(self.labels),
        )
        classes = (small or repeated) if self.rated else (small and repeated)
        return self.numbers and self.count > 0 and not classes

    def surely_amounts(self, schema: Schema) -> bool:
        """Whether they are amounts, and will not turn out to be classes once they repeat."""
        doubtful = self.small_integers or (self.integers and (self.rated or bool(schema.outcome)))
        return self.is_numeric(schema) and ("type" in schema.reuse or not doubtful)


def _of_table(table: Table) -> SolutionSummary:
    codes = table.role("solution")
    present = ~np.isnan(codes)
    if not (count := int(table.counts[present].sum())):
        return SolutionSummary()
    vocabulary = labels(table)
    used = np.flatnonzero(np.bincount(codes[present].astype(np.intp))).tolist()
    rated = bool(table.histories or table.schema.outcome)
    rated = rated and bool(table.derived(signals.tallies)[1][present].any())
    summary = SolutionSummary(
        count, frozenset([vocabulary[code] for code in used]), rated, numbers=False
    )
    try:
        values.number(vocabulary[used[0]])
    except Misfit:
        return summary  # Words need no second column to tell that they are not numbers.
    found = amounts(table)[present]
    if np.isnan(found).any():
        return summary
    whole, counts = bool((found == found.round()).all()), table.counts[present]
    small = whole and bool((np.abs(found) <= _LARGEST_LABEL).all())
    with np.errstate(all="ignore"):
        mean = float(np.average(found, weights=counts))
        variance = float(np.average((found - mean) ** 2, weights=counts))
    return SolutionSummary(count, summary.labels, rated, True, whole, small, mean, variance)


def summarise(tables: Iterable[Table]) -> SolutionSummary:
    parts = [part for table in tables if (part := table.derived(_of_table)).count]
    if len(parts) < 2:
        return parts[0] if parts else SolutionSummary()
    count = sum(part.count for part in parts)
    mean = math.fsum(part.mean * part.count for part in parts) / count
    spread = sum(p.count * (p.variance + (p.mean - mean) * (p.mean - mean)) for p in parts)
    return SolutionSummary(
        count,
        frozenset().union(*(part.labels for part in parts)),
        any(part.rated for part in parts),
        all(part.numbers for part in parts),
        all(part.integers for part in parts),
        all(part.small_integers for part in parts),
        mean,
        spread / count,
    )
