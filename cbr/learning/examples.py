"""Cases with known solutions, and the groups that a split must not tear apart."""

import hashlib
import random
from collections.abc import Iterable, Sequence
from typing import Any

import attrs
import numpy as np

from cbr import records, shapes, values
from cbr.arrays import Floats, Rows
from cbr.errors import InputError, Misfit, printable, unknown
from cbr.files.expectations import Expectation
from cbr.index.table import Table
from cbr.ingest import checking
from cbr.ingest.data_file import DataFile, good_rows
from cbr.protocols import Point
from cbr.reuse import solutions
from cbr.schema.model import Schema


@attrs.frozen(eq=False)
class Examples:
    table: Table
    groups: Rows
    """Equal for cases that share the group field's value, or that are exact duplicates."""
    numeric: bool

    @property
    def targets(self) -> Floats:
        """Amounts, or the codes of labels."""
        return solutions.amounts(self.table) if self.numeric else self.table.role("solution")

    def only(self, rows: Rows) -> "Examples":
        table = Table.of(self.table.schema, self.table.points(rows.tolist()))
        return Examples(table, self.groups[rows], self.numeric)

    def folds(self, count: int, seed: int) -> Rows:
        """Each case's fold: the largest groups first, each to the fold that is then smallest."""
        sizes = np.bincount(self.groups)
        order = np.flatnonzero(sizes).tolist()
        if len(order) < count:
            raise InputError(
                f"There are {len(order)} distinct cases or groups, too few for {count} folds. "
                "Give more cases, or ask for fewer folds."
            )
        random.Random(seed).shuffle(order)
        filled, fold_of = np.zeros(count), np.zeros(len(sizes), np.intp)
        for group in sorted(order, key=lambda group: -sizes[group]):
            fold_of[group] = filled.argmin()
            filled[fold_of[group]] += sizes[group]
        return fold_of[self.groups]


def _link(marks: Sequence[Sequence[object]]) -> Rows:
    """Number the sets of cases that are joined by any mark. None joins nothing."""
    from scipy.sparse import coo_array, csgraph

    size, edges = len(marks[0]), []
    for column in marks:
        first: dict[object, int] = {}
        edges += [
            (row, row if x is None else first.setdefault(x, row)) for row, x in enumerate(column)
        ]
    ends = np.array(edges).T
    graph = coo_array((np.ones(len(edges)), (ends[0], ends[1])), (size, size))
    return csgraph.connected_components(graph, directed=False)[1].astype(np.intp)


def gather(given: Any, schema: Schema, group: str | None) -> Examples:
    """Cases without a solution are left out, and so are outcomes."""
    if not schema.solution:
        raise InputError(
            'The schema has no solution to predict. Add solution = "your_field" to it '
            "(--solution on the command line)."
        )
    if group is not None:
        shapes.check(group, shapes.Name, "group")
    plain = {name: value for name, value in schema.to_dict().items() if name != "outcome"}
    plain["ignore"] = [*schema.ignore, *([schema.outcome] if schema.outcome else [])]
    table, points = Table(Schema.load(plain)), list[Point]()
    texts: list[bytes] = []
    labels: list[str | None] = []
    if isinstance(given, DataFile):
        placed: Iterable[tuple[str, Any]] = good_rows(given, Expectation.of(schema))
    else:
        placed = records.placed(given, schema.fields)
    for number, (place, record) in enumerate(placed):
        entry = checking.entry(schema, record, place)
        if (case := records.decode(entry.body)).get(schema.solution) is None:
            continue
        points.append(Point("case", entry.key[0], f"{number:09}", body=records.encode(case)))
        searched = [entry.key[0], entry.text, case.get(schema.search.vector or "")]
        texts.append(records.encode(searched).encode())
        try:
            labels.append(None if (x := case.get(group or "")) is None else values.spelling(x))
        except Misfit as misfit:
            raise misfit.at(f"{place}: {printable(group or '')}", x) from None
    if len(points) < 2:
        raise InputError(f"{len(points)} of the records have a solution. At least 2 are needed.")
    for start in range(0, len(points), 4096):
        table.put(points[start : start + 4096])
    if group and group not in table.fields:
        raise unknown("field", group, sorted(table.fields), "group")
    if group and len(set(labels)) == 1 and labels[0] is not None:
        raise InputError(
            f"Every case has the same {printable(group)}, so none can be held out from the rest. "
            "Group by a field that varies."
        )
    problems = table.values[: len(schema.features), : table.size].T
    twins = [
        hashlib.blake2b(row.tobytes() + text).digest()
        for row, text in zip(problems, texts, strict=True)
    ]
    return Examples(table, _link([twins, labels]), solutions.summarise([table]).is_numeric(schema))
