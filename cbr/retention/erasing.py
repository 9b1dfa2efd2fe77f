"""Taking what was purged out of the decision log."""

import functools
from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import replace

from cbr.core import paths, records
from cbr.core.backend import Address, Point, scope_of, tombstone
from cbr.retention.erasure import Erasure, situation
from cbr.schema.schema import Schema
from cbr.storage import decisions, events
from cbr.storage.decisions import Cited, Decision, Evidence
from cbr.storage.store import LOG, Change

_BATCH = 64
_PERSONAL = ("text", "vector", "where")  # Of a decision's arguments.
_FEW_MARKS = 16
_NO_CASE = msgspec.Raw(b"null")


def _erased(schema: Schema, decision: Decision) -> Decision:
    identity = {name: paths.value_at(decision.query, name) for name in schema.identity}
    arguments = {name: x for name, x in decision.arguments.items() if name not in _PERSONAL}
    return replace(decision, query=identity, arguments=arguments, erased=True)


def _judged(erasure: Erasure, points: Sequence[Point]) -> Iterator[tuple[Point, Decision | None]]:
    """The decisions that change, each with what is left of it."""
    schema = erasure.store.schema
    read = [decisions.read(point) for point in points]
    asked = [situation(schema, x.id, y) for x, y in zip(points, read, strict=True)]
    verdicts = erasure.verdicts(asked)
    for point, decision, record, meets in zip(points, read, asked, verdicts, strict=True):
        if erasure.deletes and (meets or not erasure.conditions) and erasure.deletes(decision):
            yield point, None
        elif not decision.erased and (
            (meets and not erasure.deletes)
            or not erasure.gone.ids.isdisjoint(record[schema.id])
            or (meets is None and erasure.seems_theirs(decision.query))
        ):
            yield point, _erased(schema, decision)


def _purged_among(erasure: Erasure, cited: Sequence[Cited]) -> set[str | None]:
    """The ids that they were logged under."""
    gone: set[str | None] = set()
    for each in cited:
        if erasure.was_moved_aside(
            each.id or "", functools.partial(msgspec.json.decode, each.case)
        ):
            gone.add(each.id)
    if erasure.conditions and not erasure.deletes:
        met = erasure.verdicts([msgspec.json.decode(each.case) for each in cited])
        gone.update(each.id for each, meets in zip(cited, met, strict=True) if meets)
    return gone


def _scrub(erasure: Erasure, evidence: Evidence) -> None:
    also = _purged_among(erasure, [x for option in evidence.cited for x in option if x.id])

    def is_gone(id: str | None) -> bool:
        return id in also or id in erasure.gone.ids

    for cited in evidence.cited:
        cited[:] = [
            Cited(None, x.score, x.count, _NO_CASE, None) if is_gone(x.id) else x for x in cited
        ]
    for option in evidence.rest["options"]:
        if records.in_order(option["solution"]) in erasure.solutions:
            option["solution"] = None
    evidence.terms = [
        (source, "" if source == "case" and is_gone(name) else name, value)
        for source, name, value in evidence.terms
    ]
    evidence.comparables = [row for row in evidence.comparables if not is_gone(row[0])]
    for step in evidence.rest["steps"]:
        step["precedents"] = [id for id in step["precedents"] if not is_gone(id)]


def _scrubbed(erasure: Erasure, points: Sequence[Point]) -> Iterator[Point]:
    """Those points of evidence that change."""
    if not points:
        return
    marks = [records.encode(id)[:-1] for id in (*erasure.gone.ids, *erasure.former_ids)]
    marks += (each.decode() if each[:1] not in b"[{" else "" for each in erasure.solutions)
    reads_all = len(marks) > _FEW_MARKS or (erasure.conditions and not erasure.deletes)
    for point in points:
        if reads_all or events.is_marked(point.body, tuple(marks)):
            _scrub(erasure, evidence := decisions.evidence(point))
            if evidence.point(point.key).body != point.body:
                evidence.rest["warnings"] = []  # One may quote a stored value.
                yield evidence.point(point.key, point.stamp)


def _prepare(erasure: Erasure, ids: Sequence[str], dry_run: bool) -> Change[list[str]]:
    kinds = ("decision",) if dry_run else LOG
    wanted = [Address(kind, erasure.partition, id) for id in ids for kind in kinds]
    points = erasure.store.backend.fetch(wanted)
    grounds = {point.key: point for point in points if point.kind == "evidence"}
    changes, changed = [], []
    for point, left in _judged(erasure, [point for point in points if point.kind == "decision"]):
        changed.append(point.id)
        changes.append(
            left.point(point.key, point.stamp) if left else tombstone(point.address, point.stamp)
        )
        if old := grounds.pop(point.key, None):
            changes.append(tombstone(old.address, old.stamp))
    return [*changes, *_scrubbed(erasure, list(grounds.values()))], changed


def erase(erasure: Erasure, *, dry_run: bool = False) -> list[str]:
    """Gives the ids of the decisions that are deleted, or have their queries erased."""
    store, partition = erasure.store, erasure.partition
    pages = store.pages(scope_of(partition), bodies=False, kinds=LOG)
    ids, changed = sorted({point.id for page in pages for point in page}), []
    for start in range(0, len(ids), _BATCH):
        prepare = functools.partial(_prepare, erasure, ids[start : start + _BATCH], dry_run)
        changed += prepare()[1] if dry_run else store.change(partition, prepare)
    return changed
