"""A sample of the cases. It depends on the cases alone, so that two copies of a base agree."""

import zlib

import numpy as np

from cbr.core.arrays import Floats, Rows
from cbr.index.cache import View
from cbr.index.table import DRAW, Table

SAMPLE_SIZE = 256


def draw(table: Table, row: int) -> int:
    text = table.bodies[row].replace(table.ids[row], "")
    return zlib.crc32(text.encode()) * 0x9E3779B1 % 2**32


def draws(table: Table) -> Floats:
    """A pseudo-random number for each case: a hash of its fields, without the id."""
    numbers = table.facts[DRAW, : table.size]
    if fresh := np.isnan(numbers).nonzero()[0].tolist():
        numbers[fresh] = [draw(table, row) for row in fresh]
    return numbers


def sample_rows(table: Table) -> Rows:
    if table.size <= SAMPLE_SIZE:
        return np.arange(table.size)
    numbers = draws(table)
    # The draws are uniform, so the lowest SAMPLE_SIZE are almost surely below this threshold.
    threshold = 1.5 * SAMPLE_SIZE / table.size * 2**32
    rows = (numbers < threshold).nonzero()[0]
    if len(rows) < SAMPLE_SIZE:
        rows = np.arange(table.size)
    return np.sort(rows[numbers[rows].argpartition(SAMPLE_SIZE - 1)[:SAMPLE_SIZE]])


def sample(view: View) -> tuple[Table, Rows]:
    """A table, and the rows of the sampled cases in it."""
    if isinstance(view, Table):
        return view, view.derived(sample_rows)
    kept = Table(view.schema)
    for page in view:
        points = [*kept.points(range(kept.size)), *page.points(sample_rows(page).tolist())]
        joined = Table.of(view.schema, points)
        kept = Table.of(view.schema, joined.points(sample_rows(joined).tolist()))
    return kept, np.arange(kept.size)
