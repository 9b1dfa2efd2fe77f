"""Cases with known solutions, and the groups that a split must not tear apart."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Any

import attrs
import msgspec
import numpy as np

from cbr.core import paths, records, validation, values
from cbr.core.arrays import Floats, Mask, Rows, by_label, numbered
from cbr.core.backend import Point
from cbr.core.paths import value_at
from cbr.errors import InputError, ValidationError, printable, unknown
from cbr.index import case_outcomes
from cbr.index.table import Table
from cbr.io.expectations import ExpectedColumns
from cbr.learning.timeline import Timeline
from cbr.reuse import solutions
from cbr.reuse.costs import Costs
from cbr.schema.record_check import RecordCheck
from cbr.schema.schema import Schema
from cbr.storage import events
from cbr.storage.events import Sum
from cbr.storage.ingest import checking
from cbr.storage.ingest.data_file import DataFile, good_rows

FEWEST_CASES = 10
_BY = validation.choice("solution", "reward")


@attrs.frozen(eq=False)
class Examples:
    table: Table
    timeline: Timeline
    entities: Rows
    """Equal for cases that share the group field's value."""
    groups: Rows
    """Equal for cases of one entity, and for exact duplicates."""
    problems: Rows
    """A number for each case's problem, which is equal for exact duplicates alone."""
    numeric: bool
    """Whether the solutions are numbers."""
    rated: bool
    """Whether any case has an outcome."""
    places: Rows
    """Each case's number among the records, from 1; negative if it came without an id."""
    group: str | None = None
    """The field that names the entities."""
    rewarded: bool = False
    """Whether rewards are to be predicted, as opposed to solutions."""

    @property
    def targets(self) -> Floats:
        """The numeric solutions, or the codes of the labels."""
        return solutions.as_numbers(self.table) if self.numeric else self.table.role("solution")

    @property
    def usable(self) -> int:
        """How many experiences there are to learn from."""
        if self.rewarded:
            return int(self.table.derived(case_outcomes.reward_totals)[1].sum())
        return int(self.table.counts.sum())

    @property
    def usable_entries(self) -> Mask:
        """The entries of the timeline that have what is to be predicted."""
        return (self.timeline.outcomes if self.rewarded else self.timeline.counts) > 0

    def case(self, row: int) -> records.Record:
        """The record, without an id that was made up for it."""
        made_up = self.table.schema.id if self.places[row] < 0 else None
        return {name: value for name, value in self.table.case(row).items() if name != made_up}

    def key(self, row: int) -> records.Record:
        """How a report names a case."""
        schema = self.table.schema
        case = self.case(row)
        key: records.Record = {}
        if schema.identity:
            key["identity"] = {name: value_at(case, name) for name in schema.identity}
        place = int(self.places[row])
        return key | ({"id": value_at(case, schema.id)} if place > 0 else {"row": -place})

    def stored(self, row: int, entries: Iterable[int]) -> tuple[records.Record, list[Sum]]:
        """The record and the history of a case that has only some of its entries."""
        first, *history = (self.timeline.sums[entry] for entry in entries)
        case = self.table.case(row)
        if first is None:
            return case, history
        # The record stands for one of the experiences, and has lost its own outcome.
        first = msgspec.structs.replace(first, experiences=max(first.experiences - 1, 0))
        return paths.without(case, paths.names(self.table.schema.outcome)), [first, *history]

    def only(self, entries: Mask) -> "Examples":
        """What would be known with only these entries of the timeline."""
        table, timeline = self.table, self.timeline.only(entries)
        points = []
        for row, own in by_label(timeline.rows, np.flatnonzero(entries)):
            case, history = self.stored(row, own.tolist())
            body = records.body_of(case, table.schema.search.vector)
            points.append(Point("case", *table.key(row), body=body))
            points += events.pages(table.key(row), history)
        rows, renumbered = np.unique(timeline.rows, return_inverse=True)
        return attrs.evolve(
            self,
            table=Table.of(table.schema, points),
            timeline=attrs.evolve(timeline, rows=renumbered),
            entities=self.entities[rows],
            groups=self.groups[rows],
            problems=self.problems[rows],
            places=self.places[rows],
        )

    def under(self, schema: Schema) -> "Examples":
        """The same cases, with features that are compared in another way."""
        return attrs.evolve(self, table=Table.under(schema, self.table))

    def grouped_by(self, field: str, labels: Sequence[object]) -> "Examples":
        """Cases with the same label are one entity. None is a case's own label."""
        entities = _connected_groups([labels])
        groups = _connected_groups([labels, self.problems.tolist()])
        return attrs.evolve(self, entities=entities, groups=groups, group=field)

    def judged_by(self, by: object) -> "Examples":
        """The same examples, set to predict what `by` names: the "solution" or the "reward".

        The default is the reward, if advice would follow outcomes, and enough of them differ.
        """
        if by is not None and validation.check(by, _BY, "by") == "solution":
            return self
        table = self.table
        rewarded = attrs.evolve(self, rewarded=True, numeric=False)
        if not self.rated:
            fault = "no case has an outcome. Set outcome in the schema, or record some"
        elif solutions.summarise([table]).is_numeric(table.schema):
            fault = 'the solutions are numeric. If they are actions, set reuse.type = "categorical"'
        elif table.schema.has_plans:
            fault = "the solutions are plans, which seldom recur whole. Go by the solution"
        elif table.schema.reuse_settings.costs:
            fault = "costs judge advice by the stored solutions. Give one or the other"
        else:
            means = case_outcomes.mean_rewards(table)
            varied = np.ptp(means[~np.isnan(means)]) > 1e-12
            return rewarded if by or (varied and rewarded.usable >= FEWEST_CASES) else self
        if by:
            raise InputError(f'by is "reward", but {fault}.')
        return self


def _connected_groups(columns: Sequence[Sequence[object]]) -> Rows:
    """Number the sets of cases that are joined by an equal value in any column, other than None."""
    from scipy.sparse import coo_array, csgraph

    size = len(columns[0])
    edges = []
    for column in columns:
        first_row: dict[object, int] = {}
        for row, value in enumerate(column):
            edges.append((row, row if value is None else first_row.setdefault(value, row)))
    ends = np.array(edges).T
    graph = coo_array((np.ones(len(edges)), (ends[0], ends[1])), (size, size))
    return csgraph.connected_components(graph, directed=False)[1].astype(np.intp)


@attrs.define
class _Cases:
    """The usable records. Each list but `histories` has an item for each."""

    points: list[Point] = attrs.field(factory=list)
    histories: list[Point] = attrs.field(factory=list)
    places: list[int] = attrs.field(factory=list)
    """As in `Examples`."""
    searched: list[bytes] = attrs.field(factory=list)
    """What tells problems apart beside their features: the partition, the text and the vector."""
    group_labels: list[str | None] = attrs.field(factory=list)


def _placed_records(given: Any, schema: Schema) -> Iterable[tuple[str, Any]]:
    """Each record, after the place by which an error would name it."""
    if isinstance(given, DataFile):
        return good_rows(given, ExpectedColumns.of(schema))
    placed = records.placed(given, schema.fields, schema._typed_fields)
    if isinstance(given, records.Stored):
        marked = RecordCheck(schema).marked
        return ((place, marked(case)) for place, case in placed)
    return placed


def _read(given: Any, schema: Schema, group: str | None) -> _Cases:
    cases = _Cases()
    placed = _placed_records(given, schema)
    checker = checking.Checker(schema)
    for number, (place, record) in enumerate(placed, 1):
        entry = checker.entry(record, place)
        if entry.superseded or entry.solution is None:
            continue
        case = records.decode(entry.body)
        point = Point("case", entry.key[0], f"{len(cases.points):09}", body=entry.body)
        cases.points.append(point)
        if entry.history:
            cases.histories += events.pages(point.key, entry.history)
        cases.places.append(number if entry.has_id else -number)
        searched = [entry.key[0], entry.text, value_at(case, schema.search.vector)]
        cases.searched.append(records.encode(searched).encode())
        label = value_at(case, group)
        try:
            cases.group_labels.append(None if label is None else values.spelling(label))
        except ValidationError as invalid:
            raise invalid.at(f"{place}: {printable(group or '')}", label) from None
    return cases


def _check_group(group: str, labels: list[str | None], table: Table) -> None:
    if group not in table.fields and not any(labels):
        raise unknown("field", group, sorted(table.fields), "group")
    if len(set(labels)) == 1 and labels[0] is not None:
        raise InputError(
            f"Every case has the same {printable(group)}, so none can be held out from the rest. "
            "Group by a field that varies."
        )


def _problem_digests(table: Table, searched: list[bytes]) -> list[bytes]:
    features = table.values[: len(table.schema.features), : table.size].T
    return [
        hashlib.blake2b(row.tobytes() + rest).digest()
        for row, rest in zip(features, searched, strict=True)
    ]


def gather(given: Any, schema: Schema, group: str | None) -> Examples:
    """Superseded cases and those without a solution are left out. The rest are numbered."""
    if not schema.solution:
        raise InputError(
            'The schema has no solution to predict. Add solution = "your_field" to it '
            "(--solution on the command line)."
        )
    if group is not None:
        validation.check(group, validation.Name, "group")
    table = Table(schema)
    cases = _read(given, schema, group)
    count = len(cases.points)
    if count < 2:
        raise InputError(f"{count} of the records have a solution. At least 2 are needed.")
    for start in range(0, count, 4096):
        table.put(cases.points[start : start + 4096])
    table.put(cases.histories)
    if group:
        _check_group(group, cases.group_labels, table)

    problems = numbered(_problem_digests(table, cases.searched))
    summary = solutions.summarise([table])
    numeric = attrs.evolve(summary, rated=False).is_numeric(schema)
    costs = Costs.of(schema, None)
    fault = costs.fault(summary.labels, numeric, table) if costs else None
    if fault:
        raise fault
    examples = Examples(
        table=table,
        timeline=Timeline.of(table),
        entities=np.arange(count),
        groups=problems,
        problems=problems,
        numeric=numeric,
        rated=summary.rated,
        places=np.array(cases.places),
    )
    return examples.grouped_by(group, cases.group_labels) if group else examples
