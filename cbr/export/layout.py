"""Which of a model's columns each feature takes, and how its values become numbers there.

A feature's first column is NaN where it has no value. docs/shipping.md gives the rest, for hosts.
"""

import contextlib
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from cbr.core.arrays import Floats, Rows, firsts
from cbr.core.lazy import lazy
from cbr.core.paths import value_at
from cbr.errors import ValidationError
from cbr.index.table import Table
from cbr.schema.features import Feature
from cbr.similarity import abilities
from cbr.similarity.asked import NEVER
from cbr.similarity.formula import Formula

SPARE = 32
"""In a model that learns, how many new names each set of tags and each bag has room for."""


@attrs.frozen
class Encoding:
    width: int = 1
    row: Callable[[Any], Sequence[float | None]] | None = None
    """Gives the columns of a value that the measure has read. None if the table has the numbers."""
    facts: Mapping[str, Any] = attrs.field(factory=dict)
    """What a host must know to encode a value."""
    labels: Mapping[str, int] = attrs.field(factory=dict)
    """The index of each of its `categories`, by label."""


@attrs.frozen(eq=False, slots=False)
class Slot:
    """One feature's place in the model: `encoding.width` columns from `at` on."""

    feature: Feature
    formula: Formula
    weight: float
    at: int
    encoding: Encoding
    _entries: Floats
    _values: Sequence[Any]

    @property
    def columns(self) -> range:
        return range(self.at, self.at + self.encoding.width)

    @lazy
    def stored(self) -> Floats:
        """A row for each of its columns, and a column for each case."""
        if (row := self.encoding.row) is None:
            never = self.formula.never[0] if self.formula.never else np.nan
            return np.where(self._entries == NEVER, never, self._entries)[None]
        codes, places = np.unique(self._entries, return_inverse=True)
        blank = [None] * self.encoding.width
        rows = [blank if math.isnan(x) else row(self._values[int(x)]) for x in codes.tolist()]
        return np.array(rows, np.float64).reshape(-1, self.encoding.width)[places].T

    def to_dict(self) -> dict[str, Any]:
        feature = self.feature
        facts = dict(self.encoding.facts)
        if "categories" in facts:
            facts["case_sensitive"] = feature.keys.get("case_sensitive", feature.type == "grid")
        place = {"at": self.at, "width": self.encoding.width}
        return {"name": feature.name, "type": feature.type} | place | facts


def words(keys: Any) -> Iterator[Any]:
    """Every key and plain value within nested mappings and lists."""
    if isinstance(keys, Mapping):
        keys = [*keys, *keys.values()]
    if isinstance(keys, list | tuple):
        yield from (word for each in keys for word in words(each))
    else:
        yield keys


def _categories(feature: Feature, formula: Formula, in_cases: Mapping[str, Any]) -> Encoding:
    """The labels that a table relates come first. Each is shown as a case has it, or the schema.

    `in_cases` has the display value of each label that the cases have.
    """
    is_boolean = feature.type == "boolean"
    in_schema: dict[str, Any] = {"false": False, "true": True} if is_boolean else {}
    for word in words([x for x in feature.keys.values() if not isinstance(x, str | float | int)]):
        with contextlib.suppress(ValidationError):
            if (label := feature.measure.parse(word)) in formula.labels:
                in_schema.setdefault(label, word)
    shown = {**in_cases, **in_schema} if is_boolean else {**in_schema, **in_cases}
    labels = [*formula.labels, *sorted(shown.keys() - set(formula.labels))]
    index = {label: at for at, label in enumerate(labels)}
    facts = {"categories": [shown[x] for x in labels]}
    return Encoding(1, lambda label: [index[label]], facts, index)


def _counts(
    bags: Sequence[Any], read: Callable[[Any], dict[str, Any]], named: Iterable[str], spare: int
) -> Encoding:
    """The first column counts the names that have no column of their own."""
    names = sorted({name for bag in bags for name in read(bag)}.union(named))
    index = {name: at for at, name in enumerate(names, 1)}
    width = 1 + len(names) + spare

    def row(bag: Any) -> list[float | None]:
        counts: list[float | None] = [0] * width
        for name, count in read(bag).items():
            counts[index[name]] = count
        return counts

    return Encoding(width, row, {"categories": names}, index)


def _grids(feature: Feature, formula: Formula, grids: Sequence[Any]) -> Encoding:
    """The first column says which shape the grid has. Its cells follow, with NaN where unseen."""
    declared = [tuple(feature.keys["shape"])] if "shape" in feature.keys else []
    shapes = sorted({*declared, *(grid.shape for grid in grids)})
    seen = {cell for grid in grids for cell in grid.cells} - set(formula.labels)
    cells = sorted(seen, key=lambda cell: (cell is not None, cell))
    index = {cell: at for at, cell in enumerate(cells)}
    width = 1 + max(map(math.prod, shapes), default=1)

    def row(grid: Any) -> list[float | None]:
        unused = [None] * (width - 1 - len(grid.cells))
        return [shapes.index(grid.shape), *map(index.get, grid.cells), *unused]

    facts = {"categories": cells, "shapes": shapes, "letters": feature.keys.get("letters", False)}
    return Encoding(width, row, facts | {"unseen": list(formula.labels)})


def slot(
    table: Table,
    rows: Rows,
    feature: Feature,
    weight: float,
    at: int,
    named: Mapping[str, Any],
    *,
    learning: bool,
) -> Slot:
    """The feature's columns from `at` on, for the cases in these rows. It must have a formula.

    `named` has labels that it must know though no case may have them, with their display values.
    """
    formula = abilities.formula(feature.measure)
    assert formula, "what has none was left out"
    entries, column = table.column(feature.reader)
    entries = entries[rows]
    values = column.vocabulary.values
    spare = SPARE if learning else 0
    first_cases = firsts(entries, values) if feature.measure.coded else {}
    if not feature.measure.coded:
        encoding = Encoding()
    elif feature.type == "position":
        encoding = Encoding(3, list)
    elif feature.type == "grid":
        encoding = _grids(feature, formula, list(first_cases))
    elif feature.type == "bag":
        encoding = _counts(list(first_cases), dict, named, spare)
    elif feature.type == "tags":
        encoding = _counts(list(first_cases), lambda tags: dict.fromkeys(tags, 1), named, spare)
    else:
        field = feature.reader.field
        in_cases = {label: value_at(table.case(rows[x]), field) for label, x in first_cases.items()}
        encoding = _categories(feature, formula, {**named, **in_cases})
    return Slot(feature, formula, weight, at, encoding, entries, values)
