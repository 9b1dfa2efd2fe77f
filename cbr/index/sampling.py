"""Some cases that stand for them all. Which they are depends on the cases alone, so that two
copies of a base agree."""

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
    """A number for each case that looks random, and rests on its fields but for the id."""
    found = table.facts[DRAW, : table.size]
    if len(fresh := (found != found).nonzero()[0].tolist()):
        found[fresh] = [draw(table, row) for row in fresh]
    return found


def sample_rows(table: Table) -> Rows:
    if table.size <= SAMPLE_SIZE:
        return np.arange(table.size)
    found = draws(table)
    # The draws are even, so those sought are almost surely among the lowest so many.
    if len(rows := (found < 1.5 * SAMPLE_SIZE / table.size * 2**32).nonzero()[0]) < SAMPLE_SIZE:
        rows = np.arange(table.size)
    return np.sort(rows[found[rows].argpartition(SAMPLE_SIZE - 1)[:SAMPLE_SIZE]])


def sample(view: View) -> tuple[Table, Rows]:
    """A table, and the probes in it."""
    if isinstance(view, Table):
        return view, view.derived(sample_rows)
    held = Table(view.schema)
    for page in view:
        points = [*held.points(range(held.size)), *page.points(sample_rows(page).tolist())]
        joined = Table.of(view.schema, points)
        held = Table.of(view.schema, joined.points(sample_rows(joined).tolist()))
    return held, np.arange(held.size)
