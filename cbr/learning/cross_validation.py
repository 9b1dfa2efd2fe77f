"""Advice for each case from the others, through the same code that answers a live query."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import attrs
import numpy as np

from cbr import casebase
from cbr.core import paths, records, values
from cbr.core.arrays import Rows
from cbr.core.paths import value_at
from cbr.core.progress import Progress
from cbr.core.records import Record
from cbr.core.warnings import warn, warnings_to
from cbr.engine import Engine
from cbr.learning import tuning
from cbr.learning.examples import Examples
from cbr.query.parser import Context
from cbr.query.query import Query
from cbr.query.where import Condition
from cbr.retrieval.trace import Trace
from cbr.reuse import recommend
from cbr.reuse.advice import Advice
from cbr.reuse.policy import Policy
from cbr.reuse.warnings import REMOTE, UNUSUAL
from cbr.schema.features import Reader
from cbr.schema.record_check import RecordCheck
from cbr.schema.schema import Schema
from cbr.storage import experiences, history_fields, keys
from cbr.storage.events import Event, Sum

_FOLD = Reader("_cbr_fold", values.number, coded=False)
Ask = Callable[[Record], Mapping[str, Any]]


@attrs.frozen(kw_only=True)
class Trial:
    """How the cases are split, and how each is asked."""

    folds: Rows
    """Each case's fold."""
    rows: Rows
    """The rows to test, fold by fold."""
    ask: Ask | None
    ranking: Mapping[str, Any]
    policy: Policy
    tuning_seed: int | None
    """Set if the schema is tuned anew for each fold."""
    plugins: Mapping[str, Any]
    """The user's encoders and measures."""
    progress: Progress | None


def _anonymous(schema: Schema, history: list[Event]) -> Iterator[Event]:
    """A history as sums. The ids of its experiences could be those that the examples are given."""
    return (experiences.as_sum(schema, event) for event in history if experiences.counts(event))


def _stored(examples: Examples, row: int, fold: int) -> Record:
    table = examples.table
    history = table.history(table.key(row))
    if not examples.rewarded:
        more = int(table.counts[row]) - 1
        history = [Sum(None, 0, 0.0, more)] if more else []
    case = table.case(row) | {table.schema.id: table.ids[row], str(_FOLD.field): fold}
    if history:
        case[records.RESERVED] = history_fields.to_dict(list(_anonymous(table.schema, history)))
    # The examples have been checked, and are taken as they are.
    return records.with_unfit(case, [records.RESERVED, *table.schema.fields])


def _trial_schema(examples: Examples) -> Schema:
    """The schema without plans or an adapter; and without outcomes, unless rewards are judged."""
    schema = examples.table.schema
    if schema.reuse_settings.type == "plan":
        warn("Plans are judged whole here: advice is right only if it is the very same plan.")
    if schema.reuse_settings.adapt:
        warn("The adapter was left out: the figures are of the advice that it would be given.")
    plain = schema.to_dict()
    reuse = plain.get("reuse", {})
    plain["reuse"] = {key: reuse[key] for key in reuse if key not in ("requires", "adapt")}
    plain["reuse"]["type"] = "numeric" if examples.numeric else "categorical"
    outcome = None if examples.rewarded else plain.pop("outcome", None)
    if outcome:
        plain["ignore"] = [*plain.get("ignore", ()), outcome]
    return Schema.load(plain)


@contextlib.contextmanager
def _in_memory(examples: Examples, trial: Trial) -> Iterator[Engine]:
    """A base of the examples, each marked with its fold."""
    schema = _trial_schema(examples)
    with casebase.open(":memory:", schema, memory_budget=1 << 60, **trial.plugins) as base:
        # A case with nothing to score is asked as an empty query.
        with warnings_to(lambda _: None):
            base.add(_stored(examples, row, fold) for row, fold in enumerate(trial.folds.tolist()))
        yield base._engine


def _query(engine: Engine, case: Record, fold: int, trial: Trial) -> Query:
    asked = keys.mapping(trial.ask(dict(case)), "What query returned") if trial.ask else case
    query = {name: value_at(case, name) for name in engine.store.schema.identity} | dict(asked)
    parsed = engine.parser.parse(
        query, engine.parser.ranking(trial.ranking), Context(may_be_empty=True)
    )
    parsed.where = (Condition(_FOLD, "ne", (fold,), False, fold),)
    parsed.warnings = ()
    return parsed


def advice(examples: Examples, trial: Trial) -> Iterator[tuple[int, Advice, Engine]]:
    """Each tested row, its advice from the other folds, and the engine that gave the advice."""
    warnings: dict[str, None] = {}
    done = itertools.count(1)
    with _in_memory(examples, trial) as engine:
        schema = engine.store.schema
        record_check = RecordCheck(schema)
        for fold, tested in itertools.groupby(trial.rows.tolist(), lambda x: int(trial.folds[x])):
            if trial.tuning_seed is not None:
                rest = examples.only(np.flatnonzero(trial.folds != fold))
                tuned = tuning.from_examples(rest, schema, engine.functions, trial.tuning_seed)
                engine.set_schema(tuned)
            for row in tested:
                case = examples.table.case(row)
                unfit = dict.fromkeys(x for x in record_check.unfit(case) if x in schema.features)
                query = _query(engine, paths.replaced(case, unfit), fold, trial)
                result = recommend.recommend(engine, query, trial.policy, Trace())
                # How unusual each case is has its column among the predictions.
                reported = (x for x in result.warnings if not x.startswith((UNUSUAL, REMOTE)))
                warnings |= dict.fromkeys(reported)
                yield row, result, engine
                if trial.progress:
                    trial.progress("testing", next(done), len(trial.rows))
    for warning in warnings:
        warn(warning)
