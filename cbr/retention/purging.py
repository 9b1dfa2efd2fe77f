"""Deleting cases: one, those that meet a condition, or those that are past an age."""

import collections
import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import attrs
import numpy as np

from cbr.core import validation, values
from cbr.core.backend import (
    Key,
    Partition,
    Point,
    Scope,
    Selection,
    scope_of,
    sole_partition,
    tombstone,
)
from cbr.core.warnings import warn
from cbr.engine import Engine
from cbr.errors import InputError
from cbr.index import case_times
from cbr.index.cache import tables
from cbr.index.table import Table
from cbr.query import where
from cbr.query.where import Condition
from cbr.retention.change_set import ChangeSet
from cbr.revision import ageing
from cbr.schema.schema import Schema
from cbr.storage import events, keys, supersession
from cbr.storage.events import CONDENSED, MERGED
from cbr.storage.store import EVERY_CASE, Change, Store

_BATCH = 256


class Purged(int):
    """What `purge` gives back: how many cases were deleted, or in a dry run, would be.

    Attributes:
        cases: The key of each, ordered by identity and id.
    """

    cases: list[dict[str, str]]

    def __new__(cls, cases: Iterable[dict[str, str]]) -> Self:
        listed = list(cases)
        self = super().__new__(cls, len(listed))
        self.cases = listed
        return self

    def to_dict(self) -> dict[str, Any]:
        """Give the same as plain values.

        Returns:
            The `count` and the `cases`.
        """
        return {"count": int(self), "cases": list(self.cases)}

    def __getnewargs__(self) -> tuple[Any, ...]:
        return (self.cases,)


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

    @classmethod
    def of(cls, schema: Schema, given: Any, max_age: Any, now: Any, superseded: Any) -> "Rule":
        if now is not None and max_age is None:
            raise InputError("now says what ages count from, and there is no max_age. Give one.")
        rule = cls(
            () if given is None else where.parse(schema, given),
            None if max_age is None else validation.check(max_age, validation.Weight, "max_age"),
            None if now is None else validation.read(events.time_of, now, "now"),
            validation.check(superseded, validation.Flag, "superseded"),
        )
        if not rule.conditions and rule.max_age is None and not rule.superseded:
            raise InputError(
                "purge has no condition. Give where, max_age or superseded; or to delete whole "
                "partitions, use drop (`cbr delete --all` on the command line)."
            )
        return rule

    def met(self, table: Table, points: Iterable[Point], now: float) -> list[Key]:
        chosen = where.allowed(self.conditions, table)
        chosen = np.ones(table.size, bool) if chosen is None else chosen
        if self.max_age is not None:
            chosen &= (now - ageing.times(table) > self.max_age) & ageing.can_expire(table)
        found = set(map(table.key, np.flatnonzero(chosen).tolist()))
        if self.superseded:
            found &= {point.key for point in points if point.kind == "superseded"}
        return sorted(found)


class _Survey(NamedTuple):
    """What a rule would do in one partition."""

    keys: list[Key]
    now: float
    """The time that ages count from."""
    warnings: set[str]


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
    return _Survey(
        rule.met(table, points, now), now, set(where.unknown_fields(rule.conditions, table))
    )


def _absorbers(engine: Engine, partition: Partition, absorbed_keys: set[Key]) -> set[Key]:
    """The cases that have taken in an earlier record with one of these keys."""
    scope = scope_of(partition)
    if engine.cache.holds(scope):
        links = (
            x.histories.absorber(key)
            for x in tables(engine.cache.view(scope))
            for key in absorbed_keys
        )
        return {link[0] for link in links if link}
    names = {prefix + id for _, id in absorbed_keys for prefix in (MERGED, CONDENSED)}
    pages = engine.store.pages(scope, bodies=False, kinds=("outcome",))
    return {point.key for page in pages for point in page if point.event in names}


def _removal(engine: Engine, points: Sequence[Point]) -> list[Point]:
    """What deletes these points of one partition's cases.

    The links from their ids to other cases go too, or those would get outcomes that come late.
    """
    if not points:
        return []
    partition, gone = points[0].partition, {point.key for point in points}
    changes = [tombstone(point.address, point.stamp) for point in points]
    if absorbers := _absorbers(engine, partition, gone) - gone:
        held = engine.store.whole(partition, sorted(id for _, id in absorbers))
        change_set = ChangeSet(_table(engine.store, held))
        for key in sorted(gone):
            change_set.unlink(key)
        changes += change_set.points()
    return changes


def delete(engine: Engine, key: Key) -> bool:
    def prepare() -> Change[bool]:
        points = engine.store.whole(key[0], [key[1]])
        return _removal(engine, points), bool(points)

    return engine.store.change(key[0], prepare)


def _prepare(engine: Engine, batch: Sequence[Key], rule: Rule, now: float) -> Change[list[Key]]:
    """The rule is tried again, for another handle may have changed a case since the survey."""
    points = engine.store.whole(batch[0][0], [id for _, id in batch])
    gone = set(rule.met(_table(engine.store, points), points, now))
    return _removal(engine, [x for x in points if x.key in gone]), sorted(gone)


def purge(engine: Engine, scope: Scope, rule: Rule, *, dry_run: bool) -> Purged:
    store = engine.store
    enough = None if sole_partition(scope) is None else 1
    pages = itertools.islice(
        store.pages(scope, bodies=False, kinds=EVERY_CASE, limit=enough), enough
    )
    partitions = sorted({point.partition for page in pages for point in page})
    surveys = [_survey(store, partition, rule) for partition in partitions]
    chosen = [key for survey in surveys for key in survey.keys]
    counts = collections.Counter(warning for survey in surveys for warning in survey.warnings)
    for warning in sorted(each for each, count in counts.items() if count == len(surveys)):
        if chosen:  # With or_missing, a typo in a name would match every case.
            raise InputError(f"{warning} Nothing was deleted.")
        warn(warning)
    if not dry_run:
        chosen = [key for survey in surveys for key in _delete_surveyed(engine, survey, rule)]
    return Purged(keys.to_mapping(store.schema, key) for key in chosen)


def _delete_surveyed(engine: Engine, survey: _Survey, rule: Rule) -> list[Key]:
    deleted = []
    for start in range(0, len(survey.keys), _BATCH):
        batch = survey.keys[start : start + _BATCH]
        partition, _ = batch[0]
        prepare = functools.partial(_prepare, engine, batch, rule, survey.now)
        deleted += engine.store.change(partition, prepare)
    return deleted
