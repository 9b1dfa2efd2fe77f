"""Rows of totals and averages, which sum up the cases and are not cases themselves.

A label proves nothing: Total is a company, and Average a rating. So the numbers have to agree too.
"""

import collections
import functools
import math
import re
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from cbr.errors import listing
from cbr.io import cells
from cbr.io.grids import Row

_SUM = (
    r"(grand |sub[- ]?)?totals?|totaal|totale|totalt|sum|suma|summe|gesamt(summe)?|итого|合[计計]"
)
_MEAN = r"averages?|avg|mean|median|mittelwert|durchschnitt|moyenne|promedio"
_HAS_SUM = re.compile(rf"(?i)\b({_SUM})\b")
_PLAIN_LABEL = re.compile(rf"(?i)({_SUM}|{_MEAN}) ?[:.]?")
_SUBTOTAL = re.compile(r"(?i)(grand |sub[- ]?)total")
_LABEL_COLUMNS, _LABEL_LENGTH = 3, 40
_REMEMBERED = 200
_FOOT_ROWS = 10
_MOST_MISSES = 50  # With so many labelled cases, the words are values. Checking each is slow.
_SUM_TOLERANCE, _ROUNDING = 0.0005, 0.02
Agrees = Callable[[float, list[float]], bool]
"""Whether a number sums up the numbers of its column."""


@functools.lru_cache(1024)
def is_label(text: str) -> bool:
    """Whether the text could head a row of totals, as "Average" and "North subtotal" could."""
    return len(text) <= _LABEL_LENGTH and bool(
        _HAS_SUM.search(text) or _PLAIN_LABEL.fullmatch(text)
    )


def _label_of(row: list[Any]) -> str | None:
    for cell in row[:_LABEL_COLUMNS]:
        if type(cell) is str and cell > "9:" and is_label(cell):  # Numbers sort lower.
            return cell
    return None


def _numbers(cell: Any) -> list[float]:
    if type(cell) is not str:
        return [cell]
    _, readings = cells.quantity(cell) or ("", cells.numbers(cell))
    return list(readings.values())


def _is_sum(number: float, column: list[float]) -> bool:
    return math.isclose(number, sum(column), rel_tol=_SUM_TOLERANCE)


def _is_sum_or_more(number: float, column: list[float]) -> bool:
    return _is_sum(number, column) or number > (1 - _ROUNDING) * sum(column) > 0


def _is_middle(number: float, column: list[float]) -> bool:
    middles = statistics.fmean(column), statistics.median(column)
    return any(math.isclose(number, each, rel_tol=_ROUNDING) for each in middles)


def _is_within(number: float, column: list[float]) -> bool:
    return min(column) <= number <= max(column)


def _agreements(
    row: list[Any], label: str, others: Sequence[list[Any]], agrees: Agrees
) -> list[bool]:
    """One for each number after the label. Those before it are ids, years and the like."""
    agreements = []
    for at in range(row.index(label) + 1, len(row)):
        column = [x for other in others if other[at:] for x in _numbers(other[at])[:1]]
        if any(column) and (readings := _numbers(row[at])):
            agreements.append(any(agrees(number, column) for number in readings))
    return agreements


class _Table:
    """The rows so far, by which a row of totals is told from a case."""

    def __init__(self, head: Sequence[list[Any]]) -> None:
        self._head = [row for row in head if not _label_of(row) and any(map(_numbers, row))]
        columns = zip(*self._head, strict=False)
        self._full_columns = [at for at, column in enumerate(columns) if "" not in column]
        self.recent: collections.deque[list[Any]] = collections.deque(maxlen=_REMEMBERED)
        self.count = 0
        self.count_at_subtotal = 0
        labels = collections.Counter(_label_of(row) for row in head if not self.has_gap(row))
        self.categories = {label for label, count in labels.items() if label and count > 1}
        """The labels that complete cases have, as "Average" among ratings."""

    def has_gap(self, row: list[Any]) -> bool:
        """Whether the row leaves a cell empty that the cases fill."""
        return any(row[at : at + 1] in ([], [""], ["-"]) for at in self._full_columns)

    def is_summary(self, row: list[Any], label: str, at_foot: bool) -> bool:
        texts = [x for x in row if x != label and not _numbers(x) and x.strip("-")]
        if len(texts) > 1:
            return False
        if _HAS_SUM.search(label):
            return self._is_total(row, label, at_foot, has_text=bool(texts))
        return at_foot and not texts and self._is_average(row, label)

    def _is_average(self, row: list[Any], label: str) -> bool:
        under_total = self.count == self.count_at_subtotal
        if label in self.categories or not (under_total or self.has_gap(row)):
            return False
        agrees = _is_middle if self.count <= _REMEMBERED else _is_within
        return any(_agreements(row, label, self.recent, agrees))

    def _is_total(self, row: list[Any], label: str, at_foot: bool, has_text: bool) -> bool:
        gap = self.has_gap(row)
        plain = _PLAIN_LABEL.fullmatch(label) is not None and not has_text
        if not self.count:
            return plain and gap and any(_agreements(row, label, self._head, _is_sum_or_more))
        marked = gap or _SUBTOTAL.match(label) is not None
        if not marked and (label in self.categories or has_text or not (plain or at_foot)):
            return False
        recent = list(self.recent)
        for count in (self.count, self.count - self.count_at_subtotal):
            if count < (1 if marked else 2):
                continue
            # A total may be out of date, or take in more rows than are remembered.
            if count > _REMEMBERED:
                loose = marked or (plain and at_foot)
            else:
                loose = marked and plain and at_foot and count == self.count
            found = _agreements(row, label, recent[-count:], _is_sum_or_more if loose else _is_sum)
            if any(found) and (all(found) or (plain and (marked or at_foot))):
                return True
        return False


def _labelled(rows: Iterable[Row]) -> Iterator[tuple[Row, str | None, bool]]:
    """Each row, its label, and whether it is at the foot: only labelled rows and notes follow."""
    held: list[tuple[Row, str | None]] = []
    for row in rows:
        label = _label_of(row[1])
        if label or (held and not any(map(_numbers, row[1]))):
            held.append((row, label))
            if len(held) > _FOOT_ROWS:
                yield *held.pop(0), False
            continue
        while held:
            yield *held.pop(0), False
        yield row, None, False
    for row, label in held:
        yield row, label, True


def _lines(numbers: list[int]) -> str:
    return f"{'lines' if numbers[1:] else 'line'} {listing(numbers, 5)}"


def without_totals(
    rows: Iterable[Row], head: Sequence[list[Any]], name: str, warn: Callable[[str], None]
) -> Iterator[Row]:
    """The rows that are cases. `head` holds the cells of the first of them."""
    table = _Table(head)
    left_out: list[int] = []
    doubtful: list[int] = []
    misses = 0
    for (number, row), label, at_foot in _labelled(rows):
        if label and (at_foot or misses < _MOST_MISSES):
            if table.is_summary(row, label, at_foot):
                left_out.append(number)
                table.count_at_subtotal = table.count
                continue
            misses += 1
        if label and label not in table.categories:
            gap = table.has_gap(row)
            if (gap or at_foot) and _PLAIN_LABEL.fullmatch(label):
                doubtful.append(number)
            if not gap:
                table.categories.add(label)
        table.recent.append(row)
        table.count += 1
        yield number, row
    if left_out:
        warn(
            f"{name}: the totals or averages in {_lines(left_out)} were left out. "
            "If such a row is a case, change its label."
        )
    if doubtful:
        warn(
            f"{name} has what looks like totals in {_lines(doubtful)}. "
            "Remove such a row unless it is a case."
        )
