"""How well a schema predicts solutions that it has not seen."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Unpack

import attrs
import numpy as np

from cbr import opening, shapes, values
from cbr.arrays import Floats, Rows
from cbr.errors import InputError, unknown
from cbr.learning import accuracy, tuning
from cbr.learning.accuracy import Evaluation
from cbr.learning.examples import Examples, gather
from cbr.records import Record, respelled
from cbr.retrieval.pipeline import Engine, Trace
from cbr.retrieval.where import Condition
from cbr.reuse import recommendation
from cbr.reuse.advice import Advice
from cbr.reuse.choice import Choice
from cbr.schema.features import Reader
from cbr.schema.model import Schema, SchemaSource
from cbr.schema.ranking import RankingKeywords
from cbr.similarity.measure import Function
from cbr.storage import keys
from cbr.warning import warn, warnings_to

_FOLD = Reader("_cbr_fold", values.number, coded=False)
_FOLDS = shapes.integer(2, 1_000_000)
_ONLY = shapes.many(shapes.Name, 1)
Ask = Callable[[Record], Mapping[str, Any]]


def _advise(
    engine: Engine, case: Record, fold: int, ask: Ask | None, ranking: Mapping[str, Any]
) -> Advice | None:
    schema = engine.store.schema
    asked = keys.mapping(ask(dict(case)), "What query returned") if ask else case
    query = {name: case[name] for name in schema.identity} | dict(asked)
    settings = engine.parser.ranking(ranking)
    known = asked.keys() <= {*case, *schema.scored}
    wordless = all(query.get(name) in (None, "") for name in schema.search.names)
    if known and wordless and not engine.parser.features(query, settings, ()).asked:
        return None
    parsed = engine.parser.parse(query, settings)
    parsed.where = (Condition(_FOLD, "ne", (fold,), False, fold),)
    return recommendation.recommend(engine, parsed, Choice(), Trace())


def _guess(examples: Examples, advice: Advice | None) -> tuple[float, ...]:
    if advice is None or advice.solution is None:
        return (np.nan,) * 4
    if advice.interval:
        return advice.solution, advice.confidence, *advice.interval
    column = examples.table.column(examples.table.schema.role_readers["solution"])[1]
    return (
        column.vocabulary.codes[column.reader.parse(advice.solution)],
        advice.confidence,
        np.nan,
        np.nan,
    )


@contextlib.contextmanager
def _in_memory(examples: Examples, folds: Rows, **objects: Any) -> Iterator[Engine]:
    """A base of the examples, each marked with its fold. `objects` are encoders and measures."""
    table, kind = examples.table, "numeric" if examples.numeric else "categorical"
    schema = attrs.evolve(table.schema, reuse={**table.schema.reuse, "type": kind})
    with opening.open(":memory:", schema, memory_budget=1 << 60, **objects) as base:
        with warnings_to(lambda _: None):  # A case with nothing to score is counted as unanswered.
            base.add(
                table.case(row) | {schema.id: table.ids[row], _FOLD.field: fold}
                for row, fold in enumerate(folds.tolist())
            )
        yield base._engine


def _guesses(
    engine: Engine,
    examples: Examples,
    folds: Rows,
    rows: Rows,
    tuning_seed: int | None,
    ask: Ask | None,
    ranking: Mapping[str, Any],
) -> Floats:
    """Each row's advice from the other folds, on which the schema is tuned if there is a seed."""
    schema, guesses, warnings = engine.store.schema, [], dict[str, None]()
    for fold, tested in itertools.groupby(rows.tolist(), lambda row: int(folds[row])):
        if tuning_seed is not None:
            rest = examples.only(np.flatnonzero(folds != fold))
            engine.set_schema(tuning.from_examples(rest, schema, engine.functions, tuning_seed))
        for row in tested:
            advice = _advise(engine, examples.table.case(row), fold, ask, ranking)
            guesses.append(_guess(examples, advice))
            warnings |= dict.fromkeys(advice.warnings if advice else ())
    for warning in warnings:
        warn(warning)
    return np.array(guesses)


def _tested(folds: Rows, limit: int | None) -> Rows:
    """The rows fold by fold, up to the fold in which the limit is reached."""
    rows = np.argsort(folds, kind="stable")
    return (
        rows if limit is None or limit >= len(rows) else rows[folds[rows] <= folds[rows[limit - 1]]]
    )


def _asking(schema: Schema, query: Ask | None, only: Iterable[str] | None) -> Ask | None:
    if query is not None and not callable(query):
        raise shapes.refuse("query", query, "a function from a case to a query")
    if only is None:
        return query
    if query is not None:
        raise InputError("query and only both say what a query holds. Give one of them.")
    many = isinstance(only, Iterable) and not isinstance(only, str)
    listed = shapes.check(list(only) if many else [only], _ONLY, "only")
    names = respelled(listed, schema.fields).values()
    for name in names:
        if name not in schema.scored:
            raise unknown("feature", name, schema.scored, "only")
    return lambda case: {name: case.get(name) for name in names}


def evaluate(
    records: Any,
    schema: SchemaSource,
    *,
    folds: int | None = None,
    group: str | None = None,
    query: Ask | None = None,
    only: Iterable[str] | None = None,
    tune: bool = False,
    limit: int | None = None,
    seed: int = 0,
    encoders: Mapping[str, Any] | None = None,
    measures: Mapping[str, Function] | None = None,
    **ranking: Unpack[RankingKeywords],
) -> Evaluation:
    """Measure a schema by recommending a solution for each case from the others.

    Exact duplicates always share a fold, and outcomes play no part.

    Args:
        records: Cases with their solutions: mappings, a pandas or Polars frame, or a `DataFile`.
        schema: The schema to measure. It needs a `solution`.
        folds: Split the cases into this many folds. By default each is left out in turn.
        group: A field whose cases share a fold, such as a match's id.
        query: A function from a case to what a live system would know of it.
        only: In place of `query`, the features that a live system would know.
        tune: Whether to tune the schema inside each fold, of which there are then 5 by default.
        limit: Test no further fold once this many cases have been tested.
        seed: Makes the split and the tuning repeatable.
        encoders: Your own text encoders, by the names that the schema gives them.
        measures: Your own similarity functions, by the names that the schema gives them.
        **ranking: `k`, `weights` and the other `RankingKeywords`.

    Returns:
        The accuracy, or for a numeric solution the error, beside that of a plain guess.

    Raises:
        InputError: A record or a keyword is wrong, or the cases are too few for the folds.

    Example:
        >>> cases = [{"hp": hp, "move": "flee" if hp < 40 else "fight"} for hp in (1, 9, 80, 90)]
        >>> report = evaluate(cases, Schema.infer(cases, solution="move"), k=1)
        >>> report.accuracy, report.baseline
        (1.0, 0.5)
    """
    seed, loaded = shapes.check(seed, tuning.SEED, "seed"), Schema.load(schema)
    most = None if limit is None else shapes.check(limit, shapes.integer(1), "limit")
    ask, examples = _asking(loaded, query, only), gather(records, loaded, group)
    if (count := 5 if tune and folds is None else folds) is None:
        fold_of, method = examples.groups, "leave-one-out"
    else:
        fold_of, method = (
            examples.folds(shapes.check(count, _FOLDS, "folds"), seed),
            f"{count}-fold",
        )
    rows = _tested(fold_of, most)
    with _in_memory(examples, fold_of, encoders=encoders, measures=measures) as engine:
        guesses = _guesses(engine, examples, fold_of, rows, seed if tune else None, ask, ranking)
    baseline = np.fromiter(accuracy.baseline_guesses(examples, fold_of), float)[rows]
    method = method if most is None else "held-out"
    return accuracy.report(examples, method, guesses, baseline, examples.targets[rows])
