"""Boards and maps, compared cell by cell."""

import itertools
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs
import cython
import numpy as np
from cython.cimports.libc.math import isnan

from cbr.core import limits, validation, values
from cbr.core.buffers import INT32, Buffer
from cbr.errors import ValidationError, show
from cbr.similarity.abilities import Exportable, Symmetric
from cbr.similarity.formula import Formula
from cbr.similarity.item_lists import ItemLists
from cbr.similarity.kernel import CodedKernel
from cbr.similarity.measure import Parse, ValueMeasure
from cbr.similarity.recipe import FeatureSettings, FeatureType, Recipe
from cbr.similarity.vocabulary import Vocabulary


class Grid(NamedTuple):
    shape: tuple[int, ...]
    cells: tuple[str | None, ...]
    """Row by row."""


def _sized(shape: Sequence[int]) -> str:
    return " by ".join(map(str, shape))


def _place(shape: Sequence[int], at: int) -> str:
    return "".join(f"[{index}]" for index in np.unravel_index(at, shape))


def flattened(rows: Any, letters: bool = False) -> tuple[tuple[int, ...], list[Any]]:
    """A grid's shape, and its cells. With `letters`, a text is a row."""
    level = [rows]
    shape: list[int] = []
    kinds = (list, tuple, str) if letters else (list, tuple)
    while True:
        sizes = [len(each) if isinstance(each, kinds) else None for each in level]
        if len(set(sizes)) > 1:
            odd = next(at for at, size in enumerate(sizes) if size != sizes[0])
            first, other = (
                "one cell" if x is None else f"{x} long" for x in (sizes[0], sizes[odd])
            )
            raise ValidationError(
                f"a ragged grid: {_place(shape, 0)} is {first}, and {_place(shape, odd)} is "
                f"{other}. Give every row the same length"
            )
        if not sizes or sizes[0] is None:
            return tuple(shape), level
        if len(level) * sizes[0] > limits.GRID_CELLS:
            raise ValidationError(f"past the limit of {limits.GRID_CELLS:,} cells")
        if isinstance(level[0], str):
            if sizes[0] == 1 and len(shape) > 1:  # The rows are split into letters already.
                return tuple(shape), level
            kinds = (list, tuple)
        shape.append(sizes[0])
        level = list(itertools.chain.from_iterable(level))


@attrs.frozen
class Cells:
    """Reads nested lists. Null is a value like any other, as on a board with empty squares."""

    label: Parse
    shape: tuple[int, ...] | None = None
    letters: bool = False

    def __call__(self, value: object) -> Grid:
        rows = values.structure(value)
        is_row_of_letters = self.letters and isinstance(rows, str)
        if not isinstance(rows, list | tuple) and not is_row_of_letters:
            if isinstance(rows, str) and ("[" in rows.strip()[1:] or "," not in rows):
                raise ValidationError(
                    "not a grid. Give its rows in JSON, or for text, set letters = true"
                )
            rows = values.items(rows, limits.GRID_CELLS)
        shape, cells = flattened(rows, self.letters)
        if not cells:
            raise ValidationError("a grid without cells. Leave it out instead")
        if self.shape not in (None, shape):
            raise ValidationError(f"a grid of {_sized(shape)}, not {_sized(self.shape or ())}")
        if odd := next((cell for cell in cells if isinstance(cell, dict)), None):
            raise ValidationError(
                f"which has the cell {show(odd)}. Give each cell a word or a number"
            )
        return Grid(shape, tuple([x if x is None else sys.intern(self.label(x)) for x in cells]))


def _items(grid: Any) -> tuple[Any, ...]:
    """The shape comes first, and is numbered as a cell is."""
    return grid.shape, *grid.cells


@cython.cclass
class GridKernel(CodedKernel):
    _lists: ItemLists
    _unseen: tuple[str, ...]
    _asked: Buffer
    """The number of each of the query's items; or -1, which equals none."""
    _seen: cython.Py_ssize_t

    def __init__(self, unseen: tuple[str, ...], vocabulary: Vocabulary) -> None:
        CodedKernel.__init__(self, vocabulary)
        self._lists = ItemLists(_items)
        self._unseen = unseen
        self._asked = Buffer([-1], INT32)
        self._seen = 0

    @cython.cfunc
    def extend(self, count: cython.Py_ssize_t) -> None:
        self._lists = self.vocabulary.indexed(ItemLists, _items)

    @cython.cfunc
    def ask(self, query: Any) -> None:
        items, numbers = _items(query), self._lists.numbers
        self._asked.reserve(len(items))
        self._seen = -1
        for at in range(len(items)):
            is_seen: cython.bint = items[at] not in self._unseen
            self._asked.int32s[at] = numbers.get(items[at], -1) if is_seen else -1
            self._seen += is_seen

    @cython.cfunc
    def compare(self, places: cython.p_double, count: cython.Py_ssize_t) -> None:
        starts, items, asked = self._lists.starts.ints, self._lists.items.int32s, self._asked.int32s
        seen: float = self._seen
        for at in range(count):
            if isnan(places[at]):
                continue
            code = cython.cast(cython.Py_ssize_t, places[at])
            start = starts[code]
            places[at] = 0
            if items[start] == asked[0]:
                equal: cython.int = 0
                for cell in range(1, starts[code + 1] - start):
                    equal += items[start + cell] == asked[cell]
                places[at] = equal / seen if seen else 1


@attrs.frozen
class EqualCells(ValueMeasure, Symmetric, Exportable):
    """The share of equal cells, among those that the query has seen. Other shapes score 0.

    >>> read = Cells(str, letters=True)
    >>> cases = [read(["xo", ".."])]
    >>> [similarities(EqualCells(x), read(["xo", "x?"]), cases)[0] for x in ((), ("?",))]
    [0.5, 0.6666666666666666]
    """

    unseen: tuple[str, ...] = ()

    @property
    def symmetric(self) -> bool:
        return not self.unseen

    @property
    def formula(self) -> Formula:
        return Formula("cells", labels=self.unseen)

    def kernel(self, vocabulary: Vocabulary) -> GridKernel:
        return GridKernel(self.unseen, vocabulary)


def _reader(settings: FeatureSettings) -> Cells:
    keys = settings.keys
    # Letter case counts by default: on a chess board, K and k are enemies.
    label = values.spelling if keys.get("case_sensitive", True) else values.normalised
    return Cells(label, keys.get("shape"), keys.get("letters", False))


def _build(settings: FeatureSettings) -> EqualCells:
    parse = _reader(settings)
    unseen = settings.keys.get("unseen")
    return EqualCells(() if unseen is None else (parse.label(unseen),), parse=parse)


_GRID = FeatureType(
    "grid",
    "other",
    _reader,
    validation.all_described(
        case_sensitive=(validation.Flag, "Compare letter case too; for a grid, true by default."),
        shape=(
            validation.many(validation.integer(1), 1, 32),
            "The only size allowed, such as [8, 8].",
        ),
        letters=(validation.Flag, "Read a text as a row, with a cell for each letter."),
    ),
)
_UNSEEN = {
    "unseen": validation.described(validation.Word, "The value of a cell that is not in view.")
}
RECIPES = [Recipe(_GRID, "cells", _build, _UNSEEN)]
