"""The kernel of lists of objects: the best one-to-one pairing, sought only where it can matter."""

import math
from collections.abc import Sequence
from typing import Any

import cython

from cbr.core.arrays import Floats, Rows
from cbr.core.buffers import FLOAT, INT, Buffer
from cbr.similarity import abilities
from cbr.similarity.comparer import Comparer, WeightedKernel
from cbr.similarity.kernel import CostlyKernel
from cbr.similarity.object_lists import Objects
from cbr.similarity.recipe import Inner
from cbr.similarity.vocabulary import Vocabulary

_NAN = cython.declare(cython.double, math.nan)
_MOST_OBJECTS = cython.declare(cython.Py_ssize_t, 1024)  # Keeps a batch in a core's own cache.
_ROUNDING = cython.declare(cython.double, 1e-9)


def best_pairs(cells: Floats) -> tuple[Rows, Rows]:
    from scipy.optimize import linear_sum_assignment

    rows, columns = linear_sum_assignment(cells, maximize=True)
    return rows, columns


@cython.final
@cython.cclass
class ObjectColumns:
    """The objects of a vocabulary's lists, end to end, as a column for each of their features."""

    vocabularies: list[Vocabulary]
    columns: list[Buffer]
    starts: Buffer
    """A list's objects lie from its start to the next one's."""
    _coded: Sequence[bool]
    _count: cython.Py_ssize_t

    def __init__(self, coded: Sequence[bool]) -> None:
        self.vocabularies = [Vocabulary() for _ in coded]
        self.columns = [Buffer([], FLOAT) for _ in coded]
        self.starts = Buffer([0], INT)
        self._coded = coded
        self._count = 0

    def extend(self, lists: Sequence[Objects]) -> None:
        self.starts.reserve(self._count + len(lists) + 1)
        objects = [each for listed in lists for each in listed]
        first = self.starts.ints[self._count]
        column: Buffer
        for feature, column in enumerate(self.columns):
            entries = [each[feature] for each in objects]
            if self._coded[feature]:
                code = self.vocabularies[feature].code
                entries = [None if value is None else code(value) for value in entries]
            column.reserve(first + len(objects))
            for at in range(len(objects)):
                column.floats[first + at] = _NAN if entries[at] is None else entries[at]
        for listed in lists:
            self.starts.ints[self._count + 1] = self.starts.ints[self._count] + len(listed)
            self._count += 1


@cython.cclass
class AssignmentKernel(CostlyKernel):
    _features: Sequence[Inner]
    _columns: ObjectColumns
    _comparer: Comparer | None
    _query: list[list[Any]]
    _objects: Buffer
    """The stored objects of a batch of lists."""
    _cells: Buffer
    """How alike they are to the query's objects, with a row for each of those."""
    _prices: Buffer

    def __init__(self, features: Sequence[Inner], vocabulary: Vocabulary) -> None:
        CostlyKernel.__init__(self, vocabulary)
        self._features = features
        self._comparer = None
        self._query = []
        self._objects = Buffer([], INT)
        self._cells, self._prices = Buffer([], FLOAT), Buffer([], FLOAT)

    @cython.cfunc
    def extend(self, count: cython.Py_ssize_t) -> None:
        CostlyKernel.extend(self, count)
        coded = tuple([each.measure.coded for each in self._features])
        columns = self.vocabulary.indexed(ObjectColumns, coded)
        if self._comparer is None or columns is not self._columns:
            self._columns = columns
            parts = zip(self._features, columns.vocabularies, columns.columns, strict=True)
            self._comparer = Comparer([_weighted(at, *part) for at, part in enumerate(parts)])

    @cython.ccall
    def objects(self) -> Comparer:
        """Compares one object with the stored ones. There must be a stored list."""
        self.follow()
        assert self._comparer is not None
        return self._comparer

    @cython.cfunc
    def ask(self, query: Any) -> None:
        self.forget()
        self._query = list(map(list, query))

    @cython.cfunc
    def work_out(
        self, places: cython.p_double, floors: cython.p_double, count: cython.Py_ssize_t
    ) -> None:
        asked = len(self._query)
        batch: dict[Any, Any] = {}  # By code, the lowest of its floors.
        width: cython.Py_ssize_t = 0
        for at in range(count):
            if not self.is_pending(places[at]):
                continue
            code = cython.cast(cython.Py_ssize_t, places[at])
            size = self._columns.starts.ints[code + 1] - self._columns.starts.ints[code]
            if min(asked, size) < floors[at] * max(asked, size) - _ROUNDING:
                continue
            if not asked or not size:
                self.note(code, asked == size)
            elif code in batch:
                batch[code] = min(batch[code], floors[at])
            else:
                batch[code] = floors[at]
                width += size
                if width >= _MOST_OBJECTS:
                    self._pair_up(batch, width)
                    batch, width = {}, 0
        if batch:
            self._pair_up(batch, width)

    @cython.cfunc
    def _pair_up(self, batch: dict[Any, Any], width: cython.Py_ssize_t) -> None:
        """`width` is how many objects the lists have in all."""
        asked, starts, comparer = len(self._query), self._columns.starts.ints, self.objects()
        self._objects.reserve(width)
        self._cells.reserve(asked * width)
        code: cython.Py_ssize_t
        first: cython.Py_ssize_t = 0
        for code in batch:
            for at in range(starts[code], starts[code + 1]):
                self._objects.ints[first] = at
                first += 1
        for row in range(asked):
            self.spend(len(self._features) * width)
            comparer.ask(self._query[row])
            comparer.score(self._objects.ints, width, None, self._cells.floats_from(row * width))
        first = 0
        for code, floor in batch.items():
            size = starts[code + 1] - starts[code]
            longer = max(asked, size)
            cells = self._cells.floats_from(first)
            if asked <= size:
                bound = self._upper_bound(cells, asked, size, width, 1)
            else:
                bound = self._upper_bound(cells, size, asked, 1, width)
            if min(asked, size) == 1:
                self.note(code, bound / longer)
            elif bound >= floor * longer - _ROUNDING:
                self.note(code, self._best_gain(first, size, width) / longer)
            first += size

    @cython.cfunc
    def _upper_bound(
        self,
        cells: cython.p_double,
        rows: cython.Py_ssize_t,
        columns: cython.Py_ssize_t,
        down: cython.Py_ssize_t,
        across: cython.Py_ssize_t,
    ) -> float:
        """The most that a pairing can gain, where the rows are no more than the columns.

        Each row gains its best entry at most. Rows that want the same column cannot all have it,
        and all but one of them must then fall back on their second best or worse. `down` and
        `across` are the steps from one cell to the next.
        """
        self._prices.reserve(columns)
        prices = self._prices.floats
        for column in range(columns):
            prices[column] = 0
        total = 0.0
        for row in range(rows):
            best = second = 0.0
            wanted: cython.Py_ssize_t = 0
            for column in range(columns):
                cell = cells[row * down + column * across]
                second = max(second, min(best, cell))
                wanted = column if cell > best else wanted
                best = max(best, cell)
            if rows == 1:
                return best
            total += second
            prices[wanted] = max(prices[wanted], best - second)
        for column in range(columns):
            total += prices[column]
        return total

    @cython.cfunc
    def _best_gain(
        self, first: cython.Py_ssize_t, size: cython.Py_ssize_t, width: cython.Py_ssize_t
    ) -> float:
        every = self._cells.array[: len(self._query) * width].reshape(-1, width)
        cells = every[:, first : first + size]
        return math.fsum(cells[best_pairs(cells)].tolist())


def _weighted(
    column: int, feature: Inner, vocabulary: Vocabulary, entries: Buffer
) -> WeightedKernel:
    kernel, symmetric = feature.measure.kernel(vocabulary), abilities.is_symmetric(feature.measure)
    return WeightedKernel(kernel, feature.weight, feature.missing, symmetric, column, entries)
