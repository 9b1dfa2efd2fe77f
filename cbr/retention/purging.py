"""Deleting experiences: one, those that meet a condition, or those that are past an age."""

import collections
import functools
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import attrs
import numpy as np

from cbr.core import paths, records, validation, values
from cbr.core.backend import (
    Key,
    Partition,
    Point,
    Scope,
    Selection,
    scope_of,
    sole_partition,
)
from cbr.core.warnings import warn
from cbr.engine import Engine
from cbr.errors import InputError, show
from cbr.index import case_times
from cbr.index.table import Table
from cbr.index.times import latest_date
from cbr.query import where, windows
from cbr.retention import erasing, removing
from cbr.retention.change_set import ChangeSet
from cbr.retention.erasure import Erasure
from cbr.retention.removing import Gone, Removal
from cbr.revision import ageing, locating
from cbr.schema.conditions import Condition
from cbr.schema.schema import Schema
from cbr.storage import decisions, events, keys, supersession
from cbr.storage.decisions import Decision
from cbr.storage.experiences import Case
from cbr.storage.ingest import checking
from cbr.storage.store import EVERY_CASE, Change, Store

_BATCH = 256


class Purged(int):
    """What `purge` gives back: how many experiences were deleted, or in a dry run, would be.

    Attributes:
        cases: The key of each, ordered by identity and id. Summed experiences have none.
        decisions: How many logged decisions were deleted, or had their queries erased.
    """

    cases: list[dict[str, str]]
    decisions: int

    def __new__(cls, cases: Iterable[dict[str, str]], decisions: int = 0, summed: int = 0) -> Self:
        listed = list(cases)
        self = super().__new__(cls, len(listed) + summed)
        self.cases, self.decisions = listed, decisions
        return self

    def to_dict(self) -> dict[str, Any]:
        """Give the same as plain values.

        Returns:
            The `count`, the `cases` and the `decisions`.
        """
        return {"count": int(self), "cases": list(self.cases), "decisions": self.decisions}

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.cases, self.decisions, self - len(self.cases)


def _table(store: Store, points: Iterable[Point]) -> Table:
    """Superseded cases are judged as the others are."""
    return Table.of(store.schema, map(supersession.as_case, points))


@attrs.frozen
class Rule:
    conditions: tuple[Condition, ...]
    max_age: float | None
    now: Any
    superseded: bool
    """Whether only superseded cases are meant."""
    decisions: bool
    """Whether only logged decisions are meant."""

    @classmethod
    def of(
        cls, schema: Schema, given: Any, max_age: Any, now: Any, superseded: Any, decisions: Any
    ) -> "Rule":
        if now is not None and max_age is None:
            raise InputError("now says what ages count from, and there is no max_age. Give one.")
        rule = cls(
            () if given is None else where.parse(schema, given),
            None if max_age is None else validation.check(max_age, validation.Weight, "max_age"),
            None if now is None else validation.read(events.time_of, now, "now"),
            validation.check(superseded, validation.Flag, "superseded"),
            validation.check(decisions, validation.Flag, "decisions"),
        )
        if rule.superseded and rule.decisions:
            raise InputError("A decision is never superseded. Give superseded or decisions.")
        if not rule.conditions and rule.max_age is None and not (rule.superseded or rule.decisions):
            raise InputError(
                "purge has no condition. Give where, max_age or superseded; or to delete whole "
                "partitions, use drop (`cbr delete --all` on the command line)."
            )
        return rule

    def removals(self, table: Table, points: Iterable[Point], now: float) -> list[Removal]:
        """By case, in order."""
        if self.decisions or not table.size:
            return []
        schema, everything = table.schema, np.ones(table.size, bool)
        own = [each for each in self.conditions if each.is_own(schema)]
        shared = where.allowed([x for x in self.conditions if not x.is_own(schema)], table)
        chosen = everything if shared is None else shared
        if self.max_age is not None:
            chosen = chosen & ageing.can_expire(table)
        if self.superseded:
            retired = {point.key for point in points if point.kind == "superseded"}
            chosen = chosen & [table.key(row) in retired for row in range(table.size)]
        firsts = where.allowed(own, table) if own else everything
        assert firsts is not None
        oldest = math.inf if self.max_age is None else now - self.max_age
        old = everything if self.max_age is None else ageing.times(table) < oldest
        divisible = (table.counts > 1) & bool(own or self.max_age is not None)
        whole = np.flatnonzero(chosen & firsts & old & ~divisible).tolist()
        found = [Removal(table.key(row), whole=True) for row in whole]
        rows = np.flatnonzero(chosen & divisible).tolist()
        by_id = any(each.field == schema.id for each in own)
        judged = windows.passing_events(own, schema, map(table.history_at, rows))
        for row, (_, passed) in zip(rows, judged, strict=True):
            first = bool(firsts[row])
            if self.max_age is not None:
                time = ageing.by_experience(table, row)
                first, passed = (
                    first and time(None) < oldest,
                    [x for x in passed if time(x) < oldest],
                )
            if first or passed:
                found.append(
                    Removal(table.key(row), first=first, listed=passed, erases_fields=by_id)
                )
        return sorted(found, key=lambda removal: removal.case)

    def erasure(self, store: Store, partition: Partition, gone: Gone, now: float) -> Erasure:
        """`now` is the time that decisions' ages count from."""
        if self.superseded:
            return Erasure(store, partition, gone, is_personal=False)
        if self.max_age is None and not self.decisions:
            return Erasure(store, partition, gone, self.conditions)
        oldest = math.inf if self.max_age is None else now - self.max_age

        def is_old(decision: Decision) -> bool:
            return self.max_age is None or values.instant(decision.at) < oldest

        return Erasure(store, partition, gone, self.conditions, is_old, is_personal=False)


class _Survey(NamedTuple):
    """What a rule would do in one partition."""

    partition: Partition
    removals: list[Removal]
    gone: Gone
    now: float
    """The time that ages count from."""
    unknown: set[str]
    """Warnings of fields that no case has."""
    approximate: list[str]


def _survey(store: Store, partition: Partition, rule: Rule) -> _Survey:
    everything = Selection((*EVERY_CASE, "outcome"), scope_of(partition))
    points = [point for page in store.backend.scroll(everything) for point in page]
    table = _table(store, points)
    if rule.now is not None:
        case_times.check_now(rule.now, table)
    # A case may have been superseded for its wrong date, which must not age all the others.
    rows = (table.row(point.key) for point in points if point.kind == "case")
    in_use = [row for row in rows if row is not None]
    now = ageing.latest(table, in_use) if rule.now is None else values.instant(rule.now)
    removals, gone = rule.removals(table, points, now), Gone()
    for removal in removals:
        if (row := table.row(removal.case)) is not None:
            gone.note(removal, Case(table.case(row), table.history(removal.case)))
    unknown = set(where.unknown_fields(rule.conditions, table))
    approximate = [] if rule.decisions else list(windows.approximations(rule.conditions, table))
    return _Survey(partition, removals, gone, now, unknown, approximate)


def _latest_decision(store: Store, survey: _Survey, rule: Rule) -> float:
    """The time that decisions' ages count from."""
    if rule.max_age is None:
        return survey.now
    pages = store.pages(scope_of(survey.partition), kinds=("decision",))
    logged = (decisions.read(point) for page in pages for point in page)
    times = [each.at for each in logged if each.timed or rule.now is not None]
    if rule.now is None:
        moments = np.array([survey.now, *map(values.instant, times)])
        return latest_date(moments) if times and values.is_date(times[0]) else float(moments.max())
    if times and all(values.is_date(at) != values.is_date(rule.now) for at in times):
        raise checking.mixed_times(
            "now", rule.now, f"the decisions have times such as {show(times[0])}"
        )
    return survey.now


def delete(engine: Engine, key: Key) -> bool:
    """The log is erased first: once the record is gone, a second try cannot tell what to erase."""
    store, partition = engine.store, key[0]

    def prepare() -> Change[Gone]:
        changes = ChangeSet(store, locating.histories(engine, partition, [key[1]]))
        gone = removing.remove_one(changes, key)
        return changes.points(), gone

    if store.has_any(scope_of(partition), "decision"):
        engine.cache.catch_up(scope_of(partition))
        _, gone = prepare()
        gone.ids.add(key[1])
        erasing.erase(Erasure(store, partition, gone))
    return bool(store.change(partition, prepare).ids)


def _prepare(store: Store, batch: Sequence[Key], rule: Rule, now: float) -> Change[Gone]:
    """The rule is tried again, for another handle may have changed a case since the survey."""
    points = store.whole(batch[0][0], [id for _, id in batch])
    table = _table(store, points)
    changes, gone = ChangeSet(store, table.histories), Gone()
    removals = rule.removals(table, points, now)
    heirs = {removal.case for removal in removals if removal.first}  # An heir needs the vectors.
    for point in points:
        if point.kind != "outcome" and point.key not in heirs:
            changes.take_as_read(point)
    changes.read(heirs)
    for removal in removals:
        removing.remove(changes, removal, gone)
    return changes.points(), gone


def _delete_surveyed(store: Store, survey: _Survey, rule: Rule) -> Gone:
    deleted = Gone()
    for start in range(0, len(survey.removals), _BATCH):
        batch = [removal.case for removal in survey.removals[start : start + _BATCH]]
        gone = store.change(
            survey.partition, functools.partial(_prepare, store, batch, rule, survey.now)
        )
        deleted.ids |= gone.ids
        deleted.summed += gone.summed
    return deleted


def _learned_from(erasure: Erasure) -> list[str]:
    """A query may have its own id, and the experience that feedback made of it has another."""
    store, partition = erasure.store, erasure.partition
    if erasure.deletes or all(each.field != store.schema.id for each in erasure.conditions):
        return []
    pages = store.pages(scope_of(partition), kinds=("decision",))
    logged = ((point.id, decisions.read(point)) for page in pages for point in page)
    fed_back = [
        (id, x.query) for id, x in logged if x.reward is not None and id not in erasure.gone.ids
    ]
    met = erasure.verdicts([query for _, query in fed_back])
    return [
        id
        for (id, query), meets in zip(fed_back, met, strict=True)
        if meets and paths.value_at(query, store.schema.id) is not None
    ]


def _forget_successors(store: Store, partition: Partition, ids: set[str]) -> Change[None]:
    """Take purged ids out of the notes of superseded cases."""
    gone = [keys.to_mapping(store.schema, (partition, id)) for id in ids]
    named, changed = {records.in_order(key) for key in gone}, []
    for page in store.pages(scope_of(partition), kinds=("superseded",)):
        for point in page:
            case, note = supersession.split(point)
            if note and records.in_order(note["by"]) in named:
                changed.append(
                    supersession.point(point.key, case, note | {"by": None}, point.stamp)
                )
    return changed, None


def _warn(surveys: Sequence[_Survey]) -> None:
    counts = collections.Counter(warning for survey in surveys for warning in survey.unknown)
    for warning in sorted(each for each, count in counts.items() if count == len(surveys)):
        # With or_missing, a typo in a name would match every case.
        if any(survey.removals for survey in surveys):
            raise InputError(f"{warning} Nothing was deleted.")
        warn(warning)
    for warning in sorted({each for survey in surveys for each in survey.approximate}):
        warn(warning)


def purge(engine: Engine, scope: Scope, rule: Rule, *, dry_run: bool) -> Purged:
    store = engine.store
    enough = None if sole_partition(scope) is None else 1
    listing = store.pages(scope, bodies=False, kinds=(*EVERY_CASE, "decision"), limit=enough)
    partitions = sorted({x.partition for page in itertools.islice(listing, enough) for x in page})
    surveys = [_survey(store, partition, rule) for partition in partitions]
    _warn(surveys)
    erasures = [
        rule.erasure(store, x.partition, x.gone, _latest_decision(store, x, rule)) for x in surveys
    ]
    deleted, erased, summed = [], 0, 0
    for survey, erasure in zip(surveys, erasures, strict=True):
        partition, learned = survey.partition, _learned_from(erasure)
        if not dry_run:
            learned = [id for id in learned if delete(engine, (partition, id))]
            erased += len(learned)  # Each took its decision's query with it.
        erased += len(erasing.erase(erasure, dry_run=dry_run))
        gone = survey.gone if dry_run else _delete_surveyed(store, survey, rule)
        ids = gone.ids.union(learned)
        if ids and not dry_run:
            store.change(partition, functools.partial(_forget_successors, store, partition, ids))
        deleted += [keys.to_mapping(store.schema, (partition, id)) for id in sorted(ids)]
        summed += gone.summed
    return Purged(deleted, erased, summed)
