"""What a purge or a deletion means for a partition's log: which records in it are the purged's."""

import re
from collections.abc import Callable, Iterator, Sequence

import attrs

from cbr.core import paths, records, values
from cbr.core.backend import Partition, scope_of
from cbr.core.lazy import lazy
from cbr.core.records import Record
from cbr.query import windows
from cbr.retention.removing import Gone
from cbr.schema.conditions import Condition
from cbr.schema.schema import Schema
from cbr.storage import experiences
from cbr.storage.decisions import Decision
from cbr.storage.store import EVERY_CASE, Store

_MOVED_ASIDE = re.compile(r"~\d+$|-[0-9a-f]{12}$")  # What a replaced case's id gains.


def _named(wanted: object) -> list[object]:
    """The values in one field's part of a `where`."""
    if not isinstance(wanted, dict):
        return list(wanted) if isinstance(wanted, list) else [wanted]
    return [
        x for name in ("eq", "ne", "in", "not_in") if name in wanted for x in _named(wanted[name])
    ]


def situation(schema: Schema, id: str, decision: Decision) -> Record:
    """All that a decision says of its situation, as a record. Its id field lists every id."""
    wanted = {name: _named(each) for name, each in decision.arguments.get("where", {}).items()}
    record: Record = {name: x[0] if len(x) == 1 else x for name, x in wanted.items() if x}
    own = {schema.time: decision.at if decision.timed else None, schema.outcome: decision.reward}
    if schema.search.fields:
        own[schema.search.fields[0]] = decision.arguments.get("text")
    if isinstance(schema.solution, str):
        own[schema.solution] = decision.taken
    record |= {name: value for name, value in own.items() if name and value is not None}
    record |= {name: value for name, value in decision.query.items() if value is not None}
    ids = [id, paths.value_at(decision.query, schema.id), *wanted.get(schema.id, ())]
    return record | {
        schema.id: [values.spelling(x) for x in ids if isinstance(x, str | int | float)]
    }


@attrs.define(slots=False)
class Erasure:
    store: Store
    partition: Partition
    gone: Gone
    conditions: Sequence[Condition] = ()
    """A logged query or case that meets these is erased, even if no stored case did."""
    deletes: Callable[[Decision], bool] | None = None
    """If given, which of the decisions that meet the conditions are deleted whole."""
    is_personal: bool = True
    """Whether the cases go for what they say, and not for being old or superseded."""

    def _problem(self, record: Record) -> bytes:
        scored = {name: paths.value_at(record, name) for name in self.store.schema.scored}
        return experiences.state(scored, ())

    def _solution(self, record: Record) -> bytes:
        return records.in_order(paths.value_at(record, self.store.schema.solution))

    def _remaining(self) -> Iterator[Record]:
        for page in self.store.pages(scope_of(self.partition), kinds=EVERY_CASE):
            yield from (records.decode(x.body) for x in page if x.id not in self._gone_whole)

    @lazy
    def _gone_whole(self) -> set[str]:
        return {experiences.id_in(self.store.schema, case) for case in self.gone.cases}

    @lazy
    def _private(self) -> tuple[dict[bytes, Record], set[bytes]]:
        """The problems, each with its case, and the solutions that no remaining case has."""
        cases = self.gone.cases if self.is_personal else []
        problems = {self._problem(case): case for case in cases}
        solutions = set(map(self._solution, cases))
        for case in self._remaining() if cases else ():
            problems.pop(self._problem(case), None)
            solutions.discard(self._solution(case))
        problems.pop(self._problem({}), None)
        return problems, solutions

    @property
    def solutions(self) -> set[bytes]:
        """As JSON, those that only the purged had."""
        return self._private[1]

    def verdicts(self, given: Sequence[Record]) -> list[bool | None]:
        """Whether each meets the conditions. None if it has none of their fields.

        Another id sets no record apart, for every decision has one.
        """
        schema = self.store.schema
        passed = windows.passing(self.conditions, schema, given).tolist()
        fields = [each.field for each in self.conditions]
        found: list[bool | None] = []
        for record, passes in zip(given, passed, strict=True):
            had = {field for field in fields if paths.value_at(record, field) is not None}
            found.append(passes if had and (passes or had != {schema.id}) else None)
        return found

    def seems_theirs(self, query: Record) -> bool:
        """Whether a query has a problem that only a purged case had, and no other value."""
        schema = self.store.schema
        if (case := self._private[0].get(self._problem(query))) is None:
            return False
        said = paths.without(query, filter(None, [schema.time, schema.outcome, *schema.identity]))
        return all(
            case.get(name) == x for name, x in said.items() if not isinstance(x, dict | None)
        )

    @lazy
    def former_ids(self) -> dict[str, set[bytes]]:
        """The fields of the cases that were moved aside, by how their earlier ids start."""
        found: dict[str, set[bytes]] = {}
        schema = self.store.schema
        for case in self.gone.cases:
            start, moved = _MOVED_ASIDE.subn("", experiences.id_in(schema, case))
            if moved:
                found.setdefault(start, set()).add(self._fields(case))
        return found

    def _fields(self, case: Record) -> bytes:
        schema = self.store.schema
        return experiences.state(case, filter(None, [schema.id, schema.search.vector]))

    def was_moved_aside(self, id: str, read: Callable[[], Record]) -> bool:
        """Whether a logged case is one of the purged, under the id that it had then."""
        known = self.former_ids.get(id) or self.former_ids.get(_MOVED_ASIDE.sub("", id))
        return known is not None and self._fields(read()) in known
