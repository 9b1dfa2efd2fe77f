"""The things that can become of one retained record. `retain.py` chooses among them."""

import itertools

import msgspec
import numpy as np

from cbr.core import records
from cbr.core.backend import Address, Key, Point, scope_of
from cbr.engine import Engine
from cbr.index.cache import Stream
from cbr.index.table import Table
from cbr.retention.change_set import ChangeSet
from cbr.revision import near_duplicates, outcomes
from cbr.revision.near_duplicates import CaseComparer
from cbr.storage import events, supersession
from cbr.storage.events import CONDENSED, MERGED, MOVED, Event, Experience
from cbr.storage.ingest import checking, replacing, writing
from cbr.storage.ingest.checking import Entry


class Placement(msgspec.Struct, eq=False, kw_only=True):
    """A record, and the partition as it now stands.

    Each public method adds to `changes`, and gives the key of the case that stands for the record.
    """

    engine: Engine
    entry: Entry
    case: records.Record
    threshold: float
    table: Table
    whole: bool
    """Whether `table` has every case of the partition."""
    experiences: int
    """How many the partition stands for. Ids are made from this count."""
    changes: ChangeSet

    @classmethod
    def of(cls, engine: Engine, entry: Entry, threshold: float) -> "Placement":
        case = records.decode(entry.body)
        view = engine.cache.view(scope_of(entry.key[0]))
        if isinstance(view, Stream):
            table, experiences = _relevant_cases(engine, view, entry.key, case, threshold)
        else:
            table, experiences = view, int(view.by_solution().experiences)
        return cls(
            engine=engine,
            entry=entry,
            case=case,
            threshold=threshold,
            table=table,
            whole=table is view,
            experiences=experiences,
            changes=ChangeSet(table),
        )

    @property
    def imported(self) -> Experience:
        """The count and outcomes that the record brings, as one from an export does."""
        return self.entry.experience or Experience()

    def store(self) -> Key:
        """Store the record as a case."""
        store, entry = self.engine.store, self.entry
        if not entry.has_id:
            key, body = self._under_new_id(self.case)
            entry = msgspec.structs.replace(entry, key=key, body=body)
        writing.encode(store, self.engine.encoders, [entry])
        old = store.point(entry.key) if entry.may_lose_outcome else None
        for point in writing.points(store.schema, [entry], [old] if old else []):
            self.changes.put(point)
        return entry.key

    def replace(self, row: int) -> Key:
        """Store the record in place of the case that has its id."""
        if self._would_inherit(row):
            self._move_to_new_id(row)
        return self.store()

    def merge(self, row: int) -> Key:
        """Add the record's count and outcome to a stored case, be it a near-duplicate or not."""
        _, id = self.entry.key
        event_id = MERGED + id if self.entry.has_id else f"{MOVED}{self.experiences}"
        self._join(row, Event(event_id, None, None), repeat=False)
        return self.table.key(row)

    def try_repeat(self, has_capacity: bool) -> Key | None:
        """A record that was taken in before under its id counts once, as if it were still there.

        None if it was not, or if it no longer fits that case. Its id is then free again.
        """
        link = self.table.histories.absorber(self.entry.key)
        if link is None:
            return None
        absorber, event = link
        row = self.table.row(absorber)
        if row is not None and near_duplicates.mergeable(self.table, self.case)[row]:
            condensed = has_capacity or event.event_id.startswith(CONDENSED)
            if condensed or self._is_near_duplicate(row):
                self._join(row, event, repeat=True)
                return absorber
        self.changes.unlink(self.entry.key)
        return None

    def try_superseded(self, has_capacity: bool) -> Key | None:
        """Place a record with the id of a superseded case, or of one that such a case took in."""
        key, superseded = self.entry.key, self.table.superseded
        link = self.table.histories.absorber(key)
        if key in superseded:
            alone = self._with_only(key)
            if not near_duplicates.mergeable(alone.table, self.case).all():
                alone._move_to_new_id(0)
            placed: Key | None = alone.store()
        elif link and link[0] in superseded:
            alone = self._with_only(link[0])
            placed = alone.try_repeat(has_capacity)
        else:
            return None
        if placed:
            self.changes = alone.changes
        return placed

    def _with_only(self, superseded: Key) -> "Placement":
        """The same record, as if this superseded case were in use and the only one."""
        partition, id = superseded
        points = self.engine.store.whole(partition, [id])
        table = Table.of(self.table.schema, map(supersession.as_case, points))
        return msgspec.structs.replace(self, table=table, whole=False, changes=ChangeSet(table))

    def _is_near_duplicate(self, row: int) -> bool:
        comparer = CaseComparer(self.engine, self.table, self.case)
        (upper_bound,) = comparer.upper_bounds(np.array([row]))
        alike = comparer.alike(row, upper_bound, self.threshold)
        return alike >= self.threshold - near_duplicates.SLACK

    def _would_inherit(self, row: int) -> bool:
        """Whether replacing this case would give the record what something else has earned."""
        table, entry = self.table, self.entry
        if table.counts[row] > 1:
            return not near_duplicates.mergeable(table, self.case)[row]
        old = table.case(row)
        if not replacing.has_other_solution(table.schema, old, entry):
            return False
        return replacing.would_inherit(table.schema, old, table.experience(entry.key), entry)

    def _move_to_new_id(self, row: int) -> None:
        """Keep a stored case, with its count and outcomes, out of the record's way."""
        key = self.entry.key
        new_key, body = self._under_new_id(self.table.case(row))
        stored = self.engine.store.backend.fetch([Address("case", *key)], vectors=True)
        note = supersession.split(stored[0])[1] if stored else None
        if note:
            copy = supersession.point(new_key, records.decode(body), note)
        else:
            copy = Point("case", *new_key, body=body, vectors=stored[0].vectors if stored else None)
        self.changes.refile(key, copy)
        self.entry = msgspec.structs.replace(self.entry, may_lose_outcome=False)

    def _join(self, row: int, link: Event, *, repeat: bool) -> None:
        """`link` is the event by which the absorbing case remembers the record."""
        table, past = self.table, self.imported
        absorber = table.key(row)
        at = seen = events.time_in(table.schema, self.case)
        if at is None:
            at = outcomes.default_time(self.engine, absorber, table.case(row))
        outcome = past.own(table.schema, self.case) or link
        absorbed_id = self.entry.key[1] if self.entry.has_id else str(self.experiences)
        event = Event(link.event_id, outcome.reward, at)
        self.changes.take_in(absorber, absorbed_id, event, past, seen, repeat=repeat)

    def _under_new_id(self, case: records.Record) -> tuple[Key, str]:
        """A key and a body. The id is the same on every run, and never that of another handle."""
        partition, id = self.entry.key
        stem, schema = checking.stem(id), self.table.schema
        for number in itertools.count(self.experiences):
            key = partition, f"{stem}-{number:012x}"
            if not self._is_taken(key) and not self.table.histories.absorber(key):
                break
        return key, records.body_of(case | {schema.id: key[1]}, schema.search.vector)

    def _is_taken(self, key: Key) -> bool:
        """Whether a case has this key, be it in use or superseded."""
        if self.whole:
            return self.table.stamp(Address("case", *key)) is not None
        return self.engine.store.get(key) is not None


def _relevant_cases(
    engine: Engine, stream: Stream, key: Key, case: records.Record, threshold: float
) -> tuple[Table, int]:
    """The few cases of a stream that matter to a record, and how many experiences all stand for."""
    table, experiences = Table(stream.schema), 0
    for page in stream:
        link = page.histories.absorber(key)
        keys = {key, link[0]} if link else {key}
        rows = {page.row(each) for each in keys}
        mergeable = near_duplicates.mergeable(page, case)
        if nearest := CaseComparer(engine, page, case).nearest(mergeable, threshold):
            rows.add(nearest.row)
        table.put(list(page.points(row for row in rows if row is not None)))
        for each in keys & page.superseded.keys():
            stub = Point("superseded", *each, stamp=page.superseded[each])
            table.put([stub, *page.experience(each).points(each)])
        experiences += int(page.counts.sum())
    return table, experiences
