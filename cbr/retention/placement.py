"""The things that can become of one retained record. `retain.py` chooses among them."""

import itertools
from collections.abc import Sequence

import msgspec

from cbr.core import records
from cbr.core.backend import Address, Key, Point, scope_of
from cbr.engine import Engine
from cbr.index.cache import Stream
from cbr.index.table import STAMP, Table
from cbr.retention import capacity, reconciling, repeats, replacing
from cbr.retention.change_set import ChangeSet
from cbr.retention.replacing import Predecessor
from cbr.revision import locating, near_duplicates, outcomes
from cbr.revision.near_duplicates import CaseComparer
from cbr.storage import events, experiences, supersession
from cbr.storage.events import Event, Merged, Outcome, Propensity, Receipt, Repeat, Sum, Time
from cbr.storage.experiences import Case
from cbr.storage.ingest import checking, writing
from cbr.storage.ingest.checking import Entry


class Placement(msgspec.Struct, eq=False, kw_only=True):
    """A record, and the partition as it now stands.

    Each public method adds to `changes`, and gives the key that stands for the record.
    """

    engine: Engine
    entry: Entry
    record: records.Record
    history: list[Event]
    """The events that go with the record, as if it were a case."""
    table: Table
    whole: bool
    """Whether `table` has every case of the partition."""
    experiences: int
    """How many the partition stands for. Ids are made from this count."""
    changes: ChangeSet
    is_feedback: bool = False
    """If so, it is the same experience as any that has its id, whatever that one's solution."""

    @classmethod
    def of(
        cls, engine: Engine, entry: Entry, threshold: float, notes: Sequence[Event]
    ) -> "Placement":
        record = records.decode(entry.body)
        view = engine.cache.view(scope_of(entry.key[0]))
        if isinstance(view, Stream):
            table, count = _relevant_cases(engine, view, entry, threshold, notes)
        else:
            table, count = view, int(view.by_solution().experiences)
        return cls(
            engine=engine,
            entry=entry,
            record=record,
            history=[*(entry.history or ()), *notes],
            table=table,
            whole=table is view,
            experiences=count,
            changes=ChangeSet(engine.store, table.histories),
        )

    @property
    def is_single(self) -> bool:
        """Whether it stands for one experience. One from an export may stand for more."""
        return not any(isinstance(event, Repeat | Merged | Sum) for event in self.history)

    def store(self) -> Key:
        """Store the record as a case."""
        entry, changes = self.entry, self.changes
        if not entry.has_id:
            key = self._new_key(checking.stem(entry.key[1]), 12)
            body = records.body_of(self._under(key), changes.schema.search.vector)
            entry = msgspec.structs.replace(entry, key=key, body=body)
        writing.encode(changes.store, self.engine.encoders, [entry])
        changes.put(writing.case_point(entry))
        if self.history:
            elsewhere = list(reconciling.gathered(changes, entry.key, self.history, ()))
            if entry.history or elsewhere:
                stored = [*changes.edits.events(entry.key), *elsewhere]
                changes.edits.set(entry.key, reconciling.joined(stored, self.history))
            else:
                changes.edits.append(entry.key, self.history)
        return entry.key

    def replace(self) -> Key | None:
        """Deal with the experience that has the record's id. None if the record is unplaced."""
        key, entry = self.entry.key, self.entry
        known = self._is_taken(key) or self.changes.store.backend.shared  # `add` may have just run.
        if not known or (old := Predecessor.of(self.changes, key)) is None:
            return None
        if not self.is_feedback and old.must_stay(entry, corrects=False):
            old.rename(self._new_key(checking.stem(key[1]), 12)[1])
            return None
        if self.is_feedback:
            self._forget_feedback(old)
        if self._must_move(old):
            taken = old.take_out(alone=True)
            inherited: list[Event] | None = old.inherited_by(entry, taken.history)
        else:
            inherited = old.give_way(entry, self.record)
        if inherited is not None:
            self.history = reconciling.joined(inherited, self.history)
            return None
        if old.listed is None:
            return self.store()
        notes = experiences.filed_under(key[1], old.listed.event.at, self.history)
        self.changes.edits.append(old.listed.case, notes)
        return key

    def _must_move(self, old: Predecessor) -> bool:
        """Whether the record cannot simply take the old one's place."""
        if old.listed:
            return bool(self.entry.history)
        if self.entry.superseded or old.has_state_of(self.record):
            return False
        if events.count(old.history()) > 1:
            return old.has_other_solution(self.entry)  # What was merged in had the old one.
        return self.repeated() is not None

    def _forget_feedback(self, old: Predecessor) -> None:
        """Also keeps it out of use, if it has been superseded since."""
        if (point := self.changes.point(old.key)) and point.kind == "superseded":
            note = supersession.split(point)[1]
            self.entry = msgspec.structs.replace(self.entry, superseded=note, text="")
        of = old.key[1] if old.listed else None

        def unless_replaced(event: Event) -> Event | None:
            is_named = isinstance(event, Outcome) and event.event_id == events.FEEDBACK
            replaced = is_named or isinstance(event, Propensity)
            return None if replaced and events.owner(event) == of else event

        case = old.listed.case if old.listed else old.key
        self.changes.edits.edit(case, unless_replaced, of=of)

    def repeated(self) -> int | None:
        """The row of a case that the record equals but for its id, time and outcome."""
        row = repeats.repeated(self.table, self.record, self.engine.free_fields)
        return row if row is not None and self.is_single and self.is_still_there(row) else None

    def is_still_there(self, row: int) -> bool:
        key = self.table.key(row)
        return not self.changes.touches(key) or self.changes.point(key) is not None

    def repeat(self, row: int) -> Key:
        """Add the record to a case that it equals. It keeps its own id, time and outcome."""
        key, schema = self._listed_key(), self.table.schema
        record = self.record if self.entry.has_id else self._under(key)
        repeat = replacing.repeat_of(schema, record, self.history, self._time())
        later = [event for event in self.history if not experiences.is_inherited(event)]
        self.changes.repeat(self._relied_on(row), repeat, later)
        return key

    def merge(self, row: int) -> Key:
        """Add the record's count and outcome to a stored case, and give up its other fields."""
        absorber, case = self._relied_on(row), Case(self.record, self.history)
        at = self._time()
        if at is None:
            at = outcomes.default_time(self.engine, absorber, self.table.case(row))
        now = capacity.now_in(self.table)
        capacity.prepare_absorber(self.changes, self.table, row)
        self.changes.merge(absorber, self._listed_key()[1], at, case, "merged", now)
        return absorber

    def _relied_on(self, row: int) -> Key:
        key = self.table.key(row)
        self.changes.rely_on(key, int(self.table.facts[STAMP, row]))
        return key

    def _time(self) -> Time:
        """Without a time field, an outcome fades by the clock."""
        return self.entry.time if self.table.schema.time else outcomes.clock()

    def _under(self, key: Key) -> records.Record:
        return self.record | {self.table.schema.id: key[1]}

    def _listed_key(self) -> Key:
        """An id that is made up for a history is short, for there may be millions."""
        return self.entry.key if self.entry.has_id else self._new_key(self.entry.key[1][:6], 1)

    def _new_key(self, stem: str, digits: int) -> Key:
        """The id is the same on every run, and never that of another handle."""
        partition = self.entry.key[0]
        keys = ((partition, f"{stem}-{n:0{digits}x}") for n in itertools.count(self.experiences))
        return next(key for key in keys if not self._is_taken(key))

    def _is_taken(self, key: Key) -> bool:
        """Whether an experience has this key, be it in use or superseded."""
        if not self.whole:
            return locating.locate(self.engine, key) is not None
        table = self.table
        return bool(table.stamp(Address("case", *key)) or table.histories.experience(key))


def _relevant_cases(
    engine: Engine, stream: Stream, entry: Entry, threshold: float, notes: Sequence[Event]
) -> tuple[Table, int]:
    """The few cases of a stream that matter to a record, and how many experiences all stand for."""
    table, count, record = Table(stream.schema), 0, records.decode(entry.body)
    ids = [id for _, id in (entry.key, *reconciling.listed_keys(entry.key, entry.history))]
    receipts = [note.name for note in notes if isinstance(note, Receipt)]
    for page in stream:
        keys = {entry.key, *locating.holders(page.histories, entry.key[0], ids, receipts)}
        rows = {*map(page.row, keys), repeats.repeated(page, record, engine.free_fields)}
        if threshold < 1:
            mergeable = near_duplicates.mergeable(page, record)
            if nearest := CaseComparer(engine, page, record).nearest(mergeable, threshold):
                rows.add(nearest.row)
        table.put(list(page.points(row for row in rows if row is not None)))
        for key in keys & page.superseded.keys():
            pages = page.histories[key].points() if key in page.histories else ()
            table.put([Point("superseded", *key, stamp=page.superseded[key]), *pages])
        count += int(page.counts.sum())
    return table, count
