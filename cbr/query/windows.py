"""`as_of`, and conditions on the id, the time and the outcome: each experience is judged."""

import functools
import math
from collections.abc import Iterable, Iterator, Sequence

import attrs
import numpy as np

from cbr.core import records, values
from cbr.core.arrays import Mask
from cbr.core.backend import Key, Point
from cbr.core.records import Record
from cbr.errors import show
from cbr.index import case_times
from cbr.index.cache import View
from cbr.index.histories import Histories, History
from cbr.index.pages import Period
from cbr.index.table import Table
from cbr.index.window import Window, births
from cbr.query import where
from cbr.schema.conditions import Condition
from cbr.schema.schema import Schema
from cbr.storage import events
from cbr.storage.events import Event, Merged, Repeat, Sum

APPROXIMATE = "where is approximate"
_BLOCK = 4096
_FEW_IDS = 64
_NO_KEY: Key = (), ""


def passing(conditions: Sequence[Condition], schema: Schema, given: Sequence[Record]) -> Mask:
    """Which of some records, which need not be stored, pass every condition."""
    found = np.ones(len(given), bool)
    for start in range(0, len(given) if conditions else 0, _BLOCK):
        numbered = enumerate(given[start : start + _BLOCK])
        points = (Point("case", (), str(at), body=records.encode(x)) for at, x in numbered)
        found[start : start + _BLOCK] = where.allowed(conditions, Table.of(schema, points))
    return found


def _own_fields(schema: Schema, event: Repeat | Merged | Sum) -> Record:
    own: tuple[object, ...]
    if isinstance(event, Sum):
        own = None, event.at, event.mean if event.outcomes else None
    else:
        own = event.id, event.at, event.reward
    names = schema.id, schema.time, schema.outcome
    return {name: value for name, value in zip(names, own, strict=True) if name}


def passing_events(
    conditions: Sequence[Condition], schema: Schema, histories: Iterable[History]
) -> Iterator[tuple[list[Event], list[Repeat | Merged | Sum]]]:
    """For each history, its `_likely_events`, and the experiences among those that pass.

    A sum is judged by its mean time and reward, and has no id.
    """
    remaining = iter(histories)
    while block := _next_block(conditions, schema, remaining):
        listed = [[x for x in each if isinstance(x, Repeat | Merged | Sum)] for each in block]
        fields = [_own_fields(schema, event) for each in listed for event in each]
        passed = iter(passing(conditions, schema, fields).tolist())
        for history, own in zip(block, listed, strict=True):
            yield history, [event for event in own if next(passed)]


def _next_block(
    conditions: Sequence[Condition], schema: Schema, histories: Iterator[History]
) -> list[list[Event]]:
    """Short histories are judged together, for a table takes a while to make."""
    block, size = [], 0
    for history in histories:
        block.append(_likely_events(conditions, schema, history))
        size += len(block[-1])
        if size >= _BLOCK:
            break
    return block


def _likely_events(
    conditions: Sequence[Condition], schema: Schema, history: History
) -> list[Event]:
    """A history without the pages that cannot have any of the ids that a condition asks for."""
    pages = [page.point for page in history.pages.values()]
    for each in conditions:
        names_ids = each.field == schema.id and each.operator in ("eq", "in")
        are_few = len(each.operands) <= _FEW_IDS and all(type(x) is str for x in each.operands)
        if names_ids and are_few and not each.or_missing:
            marks = tuple(mark for id in each.operands for mark in events.marks_of(id))
            pages = [page for page in pages if events.is_marked(page.body, marks)]
    return events.in_order(pages)


def _narrowed(
    conditions: tuple[Condition, ...], schema: Schema, histories: list[History]
) -> list[History]:
    """Each with the experiences that pass and their events, and those of the case's own record."""
    mark = mark_of(conditions)
    stale = [each for each in histories if each.passing is None or each.passing[0] != mark]
    for whole, (near, passed) in zip(stale, passing_events(conditions, schema, stale), strict=True):
        ids = set(map(events.owner, passed)) - {None}
        kept = [x for x in near if events.owner(x) in ids]
        kept += (x for x in passed if isinstance(x, Sum))
        kept += (x for x in whole.events_of_first() if x not in whole.notes)
        pages = events.pages(_NO_KEY, [*kept, *whole.notes])
        whole.passing = mark, Histories.of(schema.rewards, pages).get(_NO_KEY) or History()
    return [each.passing[1] for each in histories if each.passing]


def mark_of(conditions: Sequence[Condition]) -> tuple[object, ...]:
    return tuple(
        [(x.reader, x.operator, x.operands, x.or_missing, x.asked, x.is_as_of) for x in conditions]
    )


def _latest(table: Table) -> dict[object, Window]:
    """Through `Table.derived`: the place of the table's last window, for a like query."""
    return {}


def _opened(conditions: Sequence[Condition], table: Table) -> Window:
    schema, others = table.schema, []
    start, end, until, undated = -math.inf, math.inf, math.inf, True
    dated = values.is_date(table.derived(case_times.sample_time))
    for each in conditions:
        span = each.span() if each.field == schema.time else None
        if span and each.is_as_of:
            case_times.check_now(each.given, table, "as_of")
            until = span[1]
        elif span and dated == (each.reader.parse is values.days):
            start, end = max(start, span[0]), min(end, span[1])
            undated = undated and each.or_missing
        else:
            others.append(each)
    period = Period(start, end, until, undated)
    if not others:
        return Window(table, period)
    narrowed = functools.partial(_narrowed, tuple(others), schema)
    return Window(table, period, where.allowed(others, table), narrowed)


def of_table(conditions: Sequence[Condition], table: Table) -> Table:
    own = [each for each in conditions if each.is_own(table.schema)]
    if not own or not (table.histories or own[-1].is_as_of):
        return table
    place, mark = table.derived(_latest), mark_of(own)
    if mark not in place:
        place.clear()
        place[mark] = _opened(own, table)
    return place[mark]


def of(conditions: Sequence[Condition], view: View) -> View:
    """The cases, each with its experiences that pass. `where.allowed` picks the cases."""
    if isinstance(view, Table):
        return of_table(conditions, view)
    return attrs.evolve(view, window=functools.partial(of_table, conditions))


def _undated(table: Table) -> int:
    return int(np.count_nonzero(table.derived(births) == -np.inf))


def approximations(conditions: Sequence[Condition], table: Table) -> Iterator[str]:
    """What is approximate, if experiences were merged or summed."""
    if not table.histories.condensed:
        return
    schema = table.schema
    exact = {*schema.identity, *schema.solution_fields, *schema.reuse_settings.distinct}
    if any(not each.is_own(schema) and each.field not in exact for each in conditions):
        yield (
            f"{APPROXIMATE}: some experiences here were merged, and are judged by the fields of "
            "the case that took them in."
        )
    own = [each for each in conditions if each.is_own(schema)]
    if own and (own[-1].is_as_of or table.histories.summed):
        name = "as_of" if own[-1].is_as_of else "where"
        parts = ["merged ones have the fields of the case that took them in"] * own[-1].is_as_of
        parts += ["summed ones have no id, and the mean time and reward of their sum"] * bool(
            table.histories.summed
        )
        yield f"{name} is approximate: of the experiences here, {', and '.join(parts)}."


def warnings(conditions: Sequence[Condition], table: Table) -> Iterator[str]:
    yield from approximations(conditions, table)
    if conditions[-1].is_as_of and (count := table.whole.derived(_undated)):
        field = show(table.schema.time)
        yield f"as_of cannot leave out what has no {field}. Such cases here: {count:,}."
