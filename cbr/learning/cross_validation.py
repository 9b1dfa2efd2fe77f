"""Asking about each case in a base that lacks it, through the same code that answers a live query.

At random, the base has every case, and a condition hides the tested fold. By time, the base starts
empty and is written to as the cases happened.
"""

import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import attrs
import msgspec
import numpy as np

from cbr import casebase
from cbr.core import paths, records, values
from cbr.core.arrays import Rows, by_label
from cbr.core.backend import Point
from cbr.core.paths import value_at
from cbr.core.progress import Progress
from cbr.core.records import Record
from cbr.engine import Engine
from cbr.learning.examples import Examples
from cbr.learning.splits import Split
from cbr.query.parser import Context
from cbr.query.query import Query
from cbr.schema.conditions import Condition
from cbr.schema.features import Reader
from cbr.schema.record_check import RecordCheck
from cbr.schema.schema import Schema
from cbr.storage import events, keys
from cbr.storage.events import Sum
from cbr.storage.ingest import writing

_FOLD = Reader("_cbr_fold", values.number, coded=False)
_FOR_ADVICE = Context(may_be_empty=True)
Ask = Callable[[Record], Mapping[str, Any]]


@attrs.frozen(kw_only=True)
class Trial:
    """How the cases are split, and how each is asked."""

    schema: Schema
    split: Split
    plugins: Mapping[str, Any]
    """The user's encoders and measures."""
    progress: Progress | None
    ask: Ask | None = None
    ranking: Mapping[str, Any] = attrs.field(factory=dict)
    retune: Callable[[Examples], Schema] | None = None
    """Set if the schema is tuned anew for each stage, on what may answer it."""
    obeys_rules: bool = True
    """False to learn what the cases alone say: for tuning, and for how they were chosen."""


class Question(NamedTuple):
    """The tested entries of one case in one fold. They get the same advice."""

    fold: int
    row: int
    entries: Rows


def row_of(id: str) -> int:
    """The row among the examples of a case in the trial's base."""
    return int(id.partition("/")[0])


def _by_fold_and_case(examples: Examples, folds: Rows, entries: Rows) -> list[Question]:
    size = examples.table.size
    labels = folds[entries] * size + examples.timeline.rows[entries]
    return [Question(*divmod(label, size), own) for label, own in by_label(labels, entries)]


def _trial_schema(examples: Examples, schema: Schema, *, obeys_rules: bool) -> Schema:
    """The schema without plans, planning or an adapter; and without outcomes, unless those are
    judged. Rules on a plan's steps go with the plans."""
    plain = schema.to_dict()
    if schema.has_plans or not obeys_rules:
        plain.pop("rules", None)
    reuse = plain.get("reuse", {})
    plain["reuse"] = {key: reuse[key] for key in reuse if key not in ("requires", "adapt")}
    plain["reuse"]["type"] = "numeric" if examples.numeric else "categorical"
    plain["reuse"]["backup"] = "monte_carlo"
    outcome = None if examples.rewarded else plain.pop("outcome", None)
    if outcome:
        plain["ignore"] = [*plain.get("ignore", ()), outcome]
    return Schema.load(plain)


def _case_points(engine: Engine, cases: list[Record]) -> list[Point]:
    """The examples have been checked, and are taken as they are."""
    fields = [records.RESERVED, *engine.store.schema.fields]
    check = RecordCheck(engine.store.schema)
    marked = (records.with_unfit(x, fields) if any(check.unfit(x)) else x for x in cases)
    entries = [engine.checker.entry(case, "A case") for case in marked]
    writing.encode(engine.store, engine.encoders, entries)
    return list(map(writing.case_point, entries))


def _trial_history(examples: Examples, history: list[Sum]) -> list[Sum]:
    """Outcomes are left out unless rewards are judged, or the advice would follow them."""
    if examples.rewarded:
        return history
    return [msgspec.structs.replace(x, outcomes=0, total=0.0) for x in history if x.experiences]


def _write_folds(engine: Engine, examples: Examples, split: Split) -> None:
    """Store every case, marked with its fold. One with entries in several is stored for each."""
    pieces = _by_fold_and_case(examples, split.folds, np.arange(len(split.folds)))
    cases, histories = [], []
    for fold, row, entries in sorted(pieces, key=lambda piece: piece.row):
        case, history = examples.stored(row, entries.tolist())
        cases.append(case | {engine.store.schema.id: f"{row:09}/{fold}", str(_FOLD.field): fold})
        histories.append(_trial_history(examples, history))
    points = _case_points(engine, cases)
    for point, history in zip(points.copy(), histories, strict=True):
        points += events.pages(point.key, history)
    engine.store.write(points)


class _Replay:
    """Writes each entry once it is known."""

    def __init__(self, engine: Engine, examples: Examples, known_from: Rows) -> None:
        self._engine, self._examples = engine, examples
        table, id = examples.table, engine.store.schema.id
        cases = [table.case(row) | {id: f"{row:09}"} for row in range(table.size)]
        self._cases = _case_points(engine, cases)
        self._histories: dict[int, list[Sum]] = {}
        self._order = np.argsort(known_from, kind="stable")
        self._known_from = known_from[self._order]
        self._written = 0

    def advance(self, fold: int) -> None:
        timeline, end = self._examples.timeline, int(self._known_from.searchsorted(fold, "right"))
        points: list[Point] = []
        lengths: dict[int, int] = {}
        for entry in self._order[self._written : end].tolist():
            row, event = timeline.rows.item(entry), timeline.sums[entry]
            if event is None:
                points.append(self._cases[row])
            else:
                history = self._histories.setdefault(row, [])
                lengths.setdefault(row, len(history))
                history += _trial_history(self._examples, [event])
        for row, before in lengths.items():
            points += events.pages(self._cases[row].key, self._histories[row], before)
        self._engine.store.write(points)
        self._written = end


def asked_by(ask: Ask, case: Record) -> Record:
    """What the user's function says that a live system would know of a case."""
    return dict(keys.mapping(ask(dict(case)), "What query returned"))


def _query(engine: Engine, check: RecordCheck, case: Record, trial: Trial) -> Query:
    schema = engine.store.schema
    unfit = dict.fromkeys(x for x in check.unfit(case) if x in schema.features)
    case = paths.replaced(case, unfit) if unfit else case
    if trial.ask:
        asked = asked_by(trial.ask, case)
    else:
        asked = {name: value_at(case, name) for name in (*schema.scored, *schema.rule_fields)}
    query = {name: value_at(case, name) for name in schema.identity} | asked
    parsed = engine.parser.parse(query, engine.parser.ranking(trial.ranking), _FOR_ADVICE)
    parsed.warnings = ()
    return parsed


def questions(examples: Examples, trial: Trial) -> Iterator[tuple[Question, Engine, Query]]:
    """Each tested case as a query, with an engine that has just what may answer it."""
    split, stage, done = trial.split, None, itertools.count(1)
    tested = _by_fold_and_case(examples, split.folds, np.flatnonzero(split.tested))
    schema = _trial_schema(examples, trial.schema, obeys_rules=trial.obeys_rules)
    with casebase.open(":memory:", schema, memory_budget=1 << 60, **trial.plugins) as base:
        engine, check, replay = base._engine, RecordCheck(schema), None
        if split.known_from is None:
            _write_folds(engine, examples, split)
        else:
            replay = _Replay(engine, examples, split.known_from)
        for question in tested:
            fold = question.fold
            if trial.retune and stage != split.stages[question.entries[0]]:
                stage = split.stages[question.entries[0]]
                tuned = trial.retune(examples.only(split.answering(fold)))
                engine.set_schema(_trial_schema(examples, tuned, obeys_rules=trial.obeys_rules))
            query = _query(engine, check, examples.table.case(question.row), trial)
            if replay:
                replay.advance(fold)
            else:
                query.where = (Condition(_FOLD, "ne", (fold,), False, fold),)
            yield question, engine, query
            if trial.progress:
                trial.progress("testing", next(done), len(tested))
