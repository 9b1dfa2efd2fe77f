"""Taking what was purged out of the decision log."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from cbr.core import paths, records
from cbr.core.backend import Address, Partition, Point, scope_of, tombstone
from cbr.core.lazy import lazy
from cbr.core.records import Record
from cbr.query import windows
from cbr.query.where import Condition
from cbr.schema.schema import Schema
from cbr.storage import decisions, events, experiences
from cbr.storage.decisions import Cited, Decision
from cbr.storage.store import EVERY_CASE, LOG, Change, Store

_BATCH = 64
_PERSONAL = ("text", "vector", "where")  # Of a decision's arguments.
_FEW_IDS = 16


class Erasure(NamedTuple):
    """What a purge or a deletion means for one partition's log."""

    ids: set[str]
    """Of the experiences that are gone."""
    cases: Sequence[Record] = ()
    """The records of the cases that are gone with all their repeats."""
    conditions: Sequence[Condition] = ()
    """A logged query or case that meets these is erased, even if no stored case did."""
    deletes: Callable[[Decision], bool] | None = None
    """Whether a decision that meets the conditions is deleted whole."""


def _as_record(schema: Schema, decision: Decision) -> Record:
    """All that a decision says of its situation."""
    wanted = decision.arguments.get("where", {}).items()
    record = {name: x.get("eq", x.get("in")) if isinstance(x, dict) else x for name, x in wanted}
    own = {schema.time: decision.at if decision.timed else None, schema.outcome: decision.reward}
    if schema.search.fields:
        own[schema.search.fields[0]] = decision.arguments.get("text")
    if isinstance(schema.solution, str):
        own[schema.solution] = (
            decision.verdict["solution"] if decision.done is None else decision.done
        )
    record |= {name: value for name, value in own.items() if name and value is not None}
    return record | {name: value for name, value in decision.query.items() if value is not None}


def _problem(schema: Schema, record: Record) -> bytes:
    return experiences.state({name: paths.value_at(record, name) for name in schema.scored}, ())


def _meeting(
    schema: Schema, conditions: Sequence[Condition], given: Sequence[Record]
) -> list[bool]:
    """A record that has none of the fields says nothing of the person."""
    passed = windows.passing(conditions, schema, given).tolist()
    has_any = (any(paths.value_at(x, each.field) is not None for each in conditions) for x in given)
    return [passes and has for passes, has in zip(passed, has_any, strict=True)]


def _erased(schema: Schema, decision: Decision) -> Decision:
    identity = {name: paths.value_at(decision.query, name) for name in schema.identity}
    arguments = {name: x for name, x in decision.arguments.items() if name not in _PERSONAL}
    return replace(decision, query=identity, arguments=arguments, erased=True)


class Eraser:
    def __init__(self, store: Store, partition: Partition, erasure: Erasure) -> None:
        self._store, self._partition, self._erasure = store, partition, erasure
        self._schema = store.schema
        self._problems = {_problem(self._schema, case) for case in erasure.cases}
        self._problems.discard(_problem(self._schema, {}))

    @lazy
    def _still_held(self) -> set[bytes]:
        """The purged problems that another case has too. A query of one may be anybody's."""
        pages = self._store.pages(scope_of(self._partition), kinds=EVERY_CASE)
        kept = (x for page in pages for x in page if x.id not in self._erasure.ids)
        return self._problems & {_problem(self._schema, records.decode(x.body)) for x in kept}

    def _is_of_the_purged(self, id: str, record: Record) -> bool:
        ids, own = self._erasure.ids, paths.value_at(record, self._schema.id)
        named = id in ids or (own is not None and experiences.id_in(self._schema, record) in ids)
        problem = _problem(self._schema, record)
        return named or (problem in self._problems and problem not in self._still_held)

    def _judged(self, points: Sequence[Point]) -> Iterable[tuple[Point, Decision | None]]:
        """The decisions that change, each with what is left of it."""
        schema, erasure = self._schema, self._erasure
        read = [decisions.read(point) for point in points]
        asked = [_as_record(schema, decision) for decision in read]
        met = _meeting(schema, erasure.conditions, asked)
        for point, decision, record, meets in zip(points, read, asked, met, strict=True):
            if erasure.deletes:
                if (meets or not erasure.conditions) and erasure.deletes(decision):
                    yield point, None
                    continue
                meets = False
            if not decision.erased and (meets or self._is_of_the_purged(point.id, record)):
                yield point, _erased(schema, decision)

    def _without_the_purged(self, point: Point) -> Point | None:
        """The evidence, if it changes."""
        erasure, evidence = self._erasure, decisions.evidence(point)
        cited = [each for option in evidence.cited for each in option if each.id is not None]
        gone = {each.id for each in cited} & erasure.ids
        if erasure.conditions and not erasure.deletes:
            cases = [msgspec.json.decode(each.case) for each in cited]
            met = _meeting(self._schema, erasure.conditions, cases)
            gone |= {each.id for each, meets in zip(cited, met, strict=True) if meets}

        def is_gone(id: str | None) -> bool:
            return id in gone or id in erasure.ids

        for option in evidence.cited:
            blank = msgspec.Raw(b"null")
            option[:] = [
                Cited(None, x.score, x.count, blank, None) if is_gone(x.id) else x for x in option
            ]
        evidence.terms = [
            (source, "" if source == "case" and is_gone(name) else name, value)
            for source, name, value in evidence.terms
        ]
        for step in evidence.rest["steps"]:
            step["precedents"] = [id for id in step["precedents"] if not is_gone(id)]
        changed = evidence.point(point.key, point.stamp)
        if changed.body == point.body:
            return None
        evidence.rest["warnings"] = []  # One may quote a stored value.
        return evidence.point(point.key, point.stamp)

    def _changes(self, points: Sequence[Point]) -> tuple[list[Point], int]:
        """Also gives how many decisions are deleted or erased."""
        grounds = {point.key: point for point in points if point.kind == "evidence"}
        changes = []
        judged = list(self._judged([point for point in points if point.kind == "decision"]))
        for point, left in judged:
            changes.append(
                left.point(point.key, point.stamp)
                if left
                else tombstone(point.address, point.stamp)
            )
            if old := grounds.pop(point.key, None):
                changes.append(tombstone(old.address, old.stamp))
        changes += filter(
            None, map(self._without_the_purged, filter(self._may_cite, grounds.values()))
        )
        return changes, len(judged)

    def _may_cite(self, point: Point) -> bool:
        ids, erasure = self._erasure.ids, self._erasure
        if (erasure.conditions and not erasure.deletes) or len(ids) > _FEW_IDS:
            return True
        return any(events.mention(id) in point.body for id in ids)

    def _prepare(self, ids: Sequence[str], dry_run: bool) -> Change[int]:
        kinds = ("decision",) if dry_run else LOG
        wanted = [Address(kind, self._partition, id) for id in ids for kind in kinds]
        changes, count = self._changes(self._store.backend.fetch(wanted))
        return [] if dry_run else changes, count

    def erase(self, *, dry_run: bool = False) -> int:
        """Gives how many decisions are deleted or have their queries erased."""
        pages = self._store.pages(scope_of(self._partition), bodies=False, kinds=LOG)
        ids = sorted({point.id for page in pages for point in page})
        count = 0
        for start in range(0, len(ids), _BATCH):
            prepare = functools.partial(self._prepare, ids[start : start + _BATCH], dry_run)
            count += prepare()[1] if dry_run else self._store.change(self._partition, prepare)
        return count
