"""Cases with known solutions, and the groups that a split must not tear apart."""

import hashlib
import random
from collections.abc import Iterable, Sequence
from typing import Any

import attrs
import numpy as np

from cbr.core import records, validation, values
from cbr.core.arrays import Floats, Rows, numbered
from cbr.core.backend import Point
from cbr.core.paths import value_at
from cbr.errors import InputError, ValidationError, printable, unknown
from cbr.index import case_outcomes
from cbr.index.table import Table
from cbr.io.expectations import Expectation
from cbr.reuse import solutions
from cbr.reuse.costs import Costs
from cbr.schema.record_check import RecordCheck
from cbr.schema.schema import Schema
from cbr.storage.ingest import checking
from cbr.storage.ingest.data_file import DataFile, good_rows

FEWEST_CASES = 10
_BY = validation.choice("solution", "reward")


@attrs.frozen(eq=False)
class Examples:
    table: Table
    groups: Rows
    """Equal for cases that share the group field's value, or that are exact duplicates."""
    twins: Rows
    """Equal for exact duplicates alone."""
    numeric: bool
    """Whether the solutions are amounts."""
    rated: bool
    """Whether any case has an outcome."""
    places: Rows
    """Each case's number among the records, from 1; negative if it came without an id."""
    rewarded: bool = False
    """Whether rewards are to be predicted, as opposed to solutions."""

    @property
    def targets(self) -> Floats:
        """Amounts, or the codes of labels."""
        return solutions.as_numbers(self.table) if self.numeric else self.table.role("solution")

    @property
    def usable(self) -> int:
        """How many experiences there are to learn from."""
        table = self.table
        return int(
            (table.derived(case_outcomes.reward_totals)[1] if self.rewarded else table.counts).sum()
        )

    def case(self, row: int) -> records.Record:
        """The record, without an id that was made up for it."""
        made_up = self.table.schema.id if self.places[row] < 0 else None
        return {name: value for name, value in self.table.case(row).items() if name != made_up}

    def key(self, row: int) -> records.Record:
        """How a report names a case."""
        schema, case = self.table.schema, self.case(row)
        identity = (
            {"identity": {x: value_at(case, x) for x in schema.identity}} if schema.identity else {}
        )
        place = int(self.places[row])
        return identity | ({"id": value_at(case, schema.id)} if place > 0 else {"row": -place})

    def only(self, rows: Rows) -> "Examples":
        table = Table.of(self.table.schema, self.table.points(rows.tolist()))
        parts = {name: getattr(self, name)[rows] for name in ("groups", "twins", "places")}
        return attrs.evolve(self, table=table, **parts)

    def judged_by(self, by: object) -> "Examples":
        """By default by reward, wherever advice would follow outcomes that can tell anything."""
        if by is not None and validation.check(by, _BY, "by") == "solution":
            return self
        table, rewarded = self.table, attrs.evolve(self, rewarded=True, numeric=False)
        if not self.rated:
            fault = "no case has an outcome. Set outcome in the schema, or record some"
        elif solutions.summarise([table]).is_numeric(table.schema):
            fault = 'the solutions are amounts. If they are actions, set reuse.type = "categorical"'
        elif table.schema.has_plans:
            fault = "the solutions are plans, which seldom recur whole. Go by the solution"
        elif table.schema.reuse_settings.costs:
            fault = "costs judge advice by the stored solutions. Give one or the other"
        else:
            wins, counts = table.derived(case_outcomes.reward_totals)
            varied = np.ptp(wins[counts > 0] / counts[counts > 0]) > 1e-12
            return rewarded if by or (varied and rewarded.usable >= FEWEST_CASES) else self
        if by:
            raise InputError(f'by is "reward", but {fault}.')
        return self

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
    """Superseded cases and those without a solution are left out. The rest are numbered."""
    if not schema.solution:
        raise InputError(
            'The schema has no solution to predict. Add solution = "your_field" to it '
            "(--solution on the command line)."
        )
    if group is not None:
        validation.check(group, validation.Name, "group")
    table, points, pasts, places = Table(schema), list[Point](), list[Point](), list[int]()
    texts: list[bytes] = []
    labels: list[str | None] = []
    if isinstance(given, DataFile):
        placed: Iterable[tuple[str, Any]] = good_rows(given, Expectation.of(schema))
    else:
        placed = records.placed(given, schema.fields, schema._typed_fields)
    if isinstance(given, records.Stored):
        marked = RecordCheck(schema).marked
        placed = ((place, marked(case)) for place, case in placed)
    checker = checking.Checker(schema)
    for number, (place, record) in enumerate(placed, 1):
        entry = checker.entry(record, place)
        if entry.superseded or entry.solution is None:
            continue
        case = records.decode(entry.body)
        points.append(Point("case", entry.key[0], f"{len(points):09}", body=entry.body))
        pasts += entry.experience.points(points[-1].key) if entry.experience else ()
        places.append(number if entry.named else -number)
        searched = [entry.key[0], entry.text, value_at(case, schema.search.vector)]
        texts.append(records.encode(searched).encode())
        try:
            labels.append(None if (x := value_at(case, group)) is None else values.spelling(x))
        except ValidationError as invalid:
            raise invalid.at(f"{place}: {printable(group or '')}", x) from None
    if len(points) < 2:
        raise InputError(f"{len(points)} of the records have a solution. At least 2 are needed.")
    for start in range(0, len(points), 4096):
        table.put(points[start : start + 4096])
    table.put(pasts)
    if group and group not in table.fields and not any(labels):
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
    summary = solutions.summarise([table])
    numeric = attrs.evolve(summary, rated=False).is_numeric(schema)
    if (costs := Costs.of(schema, None)) and (fault := costs.fault(summary.labels, numeric, table)):
        raise fault
    groups = _link([twins, labels])
    return Examples(table, groups, numbered(twins), numeric, summary.rated, np.array(places))
