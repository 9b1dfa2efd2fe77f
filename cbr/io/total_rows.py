"""Rows of totals and averages, which sum up the cases and are not cases themselves."""

import collections
import functools
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from cbr.errors import listing
from cbr.io import cells
from cbr.io.grids import Row

_SUM = (
    r"(grand |sub[- ]?)?totals?|totaal|totale|totalt|sum|suma|summe|gesamt(summe)?|итого|合[计計]"
)
_MEAN = r"averages?|avg|mean|mittelwert|durchschnitt|moyenne|promedio"
_PLAIN_LABEL = re.compile(rf"(?i)({_SUM}|{_MEAN}|median) ?[:.]?")
_LABEL = re.compile(rf"(?i)\b({_SUM}|(?P<mean>{_MEAN}|median))\b")
_LABEL_COLUMNS, _LABEL_LENGTH = 3, 40
_REMEMBERED = 200


@functools.lru_cache(1024)
def is_label(text: str) -> bool:
    """Whether the text could head a row of totals, as "Total" and "North subtotal" could."""
    return len(text) <= _LABEL_LENGTH and _LABEL.search(text) is not None


def _numbers(cell: Any) -> list[float]:
    if type(cell) is not str:
        return [cell]
    _, readings = cells.quantity(cell) or ("", cells.numbers(cell))
    return list(readings.values())


def _agreements(row: list[Any], above: Sequence[list[Any]], mean: bool, whole: bool) -> list[bool]:
    """For each number in a row, whether it is the sum or the mean of the numbers above it.

    Unless `above` is the `whole` of what is summed, a sum can only be seen to be large enough.
    """
    agreements = []
    for at, cell in enumerate(row):
        column = [x for other in above if other[at:] for x in _numbers(other[at])[:1]]
        if not any(column) or not _numbers(cell):
            continue
        expected = sum(column) / (len(column) if mean else 1)
        tolerance = 0.02 if mean else 0.0005
        agreements.append(
            any(
                math.isclose(x, expected, rel_tol=tolerance) if whole else x > expected > 0
                for x in _numbers(cell)
            )
        )
    return agreements


class _Table:
    """The rows so far, by which a row of totals is told from a case such as the company Total."""

    def __init__(self, head: Sequence[list[Any]]) -> None:
        self._head = head
        self.recent: collections.deque[list[Any]] = collections.deque(maxlen=_REMEMBERED)
        self.count = 0
        self.count_at_subtotal = 0

    @functools.cached_property
    def _full_columns(self) -> list[int]:
        """The columns that no unlabelled row at the table's head leaves empty."""
        columns = zip(*(row for row in self._head if _label_of(row) is None), strict=False)
        return [at for at, column in enumerate(columns) if "" not in column]

    def is_category(self, row: list[Any], label: str) -> bool:
        """Whether the label is a value of its column, as "Average" is among ratings."""
        at = row.index(label)
        alike = [other for other in self._head if other[at : at + 1] == [label]]
        return len(alike) > 1 and not all(map(self._gaps, alike)) and not _is_subtotal(label)

    def _gaps(self, row: list[Any]) -> list[int]:
        return [at for at in self._full_columns if row[at : at + 1] in ([], [""])]

    def _holds_numbers(self, at: int) -> bool:
        return any(_numbers(row[at]) for row in self._head if row[at:])

    def is_summary(self, row: list[Any], label: str) -> bool:
        texts = [x for x in row if x != label and not _numbers(x) and x.strip("-")]
        if len(texts) > 1 or not any(map(_numbers, row)) or self.is_category(row, label):
            return False
        plain = _PLAIN_LABEL.fullmatch(label) is not None
        mean = any(match["mean"] for match in _LABEL.finditer(label))
        # An "Average" with a missing number may well be a rating.
        gaps = [at for at in self._gaps(row) if not (mean and self._holds_numbers(at))]
        if plain and (_is_subtotal(label) or (gaps and not texts)):
            return True
        recent = list(self.recent)
        for count in (self.count, self.count - self.count_at_subtotal):
            whole = count <= len(recent)
            if count < (1 if plain and not mean else 2) or (mean and not whole):
                continue
            agreements = _agreements(row, recent[-count:], mean, whole)
            if any(agreements) and ((plain and not texts) or all(agreements)):
                return True
        return False


def _is_subtotal(label: str) -> bool:
    return label.lower().startswith(("grand", "sub"))


def _label_of(row: list[Any]) -> str | None:
    for cell in row[:_LABEL_COLUMNS]:
        if type(cell) is str and cell > "9:" and is_label(cell):  # Numbers sort lower.
            return cell
    return None


def without_totals(
    rows: Iterable[Row], head: Sequence[list[Any]], name: str, warn: Callable[[str], None]
) -> Iterator[Row]:
    """The rows that are cases. `head` holds the cells of the first of them."""
    table = _Table(head)
    left_out: list[int] = []
    label = None
    number = 0
    for number, row in rows:
        label = _label_of(row)
        if label and table.is_summary(row, label):
            left_out.append(number)
            table.count_at_subtotal = table.count
            label = None
            continue
        table.recent.append(row)
        table.count += 1
        yield number, row
    if left_out:
        lines = "lines" if left_out[1:] else "line"
        warn(
            f"{name}: the totals or averages in {lines} {listing(left_out, 5)} were left out. "
            "If such a row is a case, change its label."
        )
    if label and _PLAIN_LABEL.fullmatch(label) and not table.is_category(row, label):
        warn(f"{name} line {number} looks like totals. Remove it unless it is a case.")
