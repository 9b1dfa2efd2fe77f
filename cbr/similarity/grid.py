"""Boards and maps, compared cell by cell."""

import collections
import itertools
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from cbr.core import limits, validation, values
from cbr.core.arrays import Floats
from cbr.errors import ValidationError, show
from cbr.similarity.abilities import Exportable, Symmetric
from cbr.similarity.formula import Formula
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


class _Boards:
    """A vocabulary's grids, as a matrix of cell codes for each shape."""

    def __init__(self) -> None:
        self.cells = Vocabulary()
        self.by_shape: dict[tuple[int, ...], tuple[list[int], NDArray[Any]]] = {}
        self._count = 0

    def extend(self, grids: Sequence[Grid]) -> None:
        fresh = collections.defaultdict(list)
        for code, grid in enumerate(grids, self._count):
            fresh[grid.shape].append(code)
            for cell in set(grid.cells).difference(self.cells.codes):
                self.cells.code(cell)
        kind = np.min_scalar_type(len(self.cells.values))
        code_of = self.cells.codes.__getitem__
        for shape, codes in fresh.items():
            rows = np.array([list(map(code_of, grids[x - self._count].cells)) for x in codes], kind)
            before, matrix = self.by_shape.get(shape, ([], rows[:0]))
            self.by_shape[shape] = before + codes, np.concatenate([matrix, rows])
        self._count += len(grids)


@attrs.frozen
class EqualCells(ValueMeasure, Symmetric, Exportable):
    """The share of equal cells, among those that the query has seen. Other shapes score 0.

    >>> read = Cells(str, letters=True)
    >>> cases = Vocabulary([read(["xo", ".."])])
    >>> [EqualCells(unseen)(read(["xo", "x?"]), cases).item() for unseen in ((), ("?",))]
    [0.5, 0.6666666666666666]
    """

    unseen: tuple[str, ...] = ()

    @property
    def symmetric(self) -> bool:
        return not self.unseen

    @property
    def formula(self) -> Formula:
        return Formula("cells", labels=self.unseen)

    def __call__(self, query: Grid, vocabulary: Vocabulary) -> Floats:
        boards = vocabulary.indexed(_Boards)
        result = np.zeros(len(vocabulary.values))
        if query.shape not in boards.by_shape:
            return result
        codes, matrix = boards.by_shape[query.shape]
        known = boards.cells.codes
        asked = np.array([known.get(cell, len(known)) for cell in query.cells])
        equal = matrix == asked.astype(np.min_scalar_type(len(known)))
        if self.unseen:
            equal = equal[:, [cell not in self.unseen for cell in query.cells]]
        result[codes] = np.count_nonzero(equal, axis=1) / equal.shape[1] if equal.size else 1
        return result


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
