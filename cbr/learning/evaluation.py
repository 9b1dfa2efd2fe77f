"""How well a schema predicts solutions that it has not seen."""

import collections
import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Unpack

import attrs
import numpy as np

from cbr import opening, values
from cbr.arrays import Floats, Mask, Rows
from cbr.base import CaseBase
from cbr.learning import tuning
from cbr.learning.examples import Examples, gather
from cbr.records import Record
from cbr.retrieval.pipeline import Trace
from cbr.retrieval.where import Condition
from cbr.reuse import recommending
from cbr.reuse.advice import Advice
from cbr.schema import rules
from cbr.schema.features import Reader
from cbr.schema.model import Schema, SchemaSource
from cbr.schema.ranking import RankingKeywords
from cbr.similarity.custom import Function
from cbr.storage import keys

_FOLD = Reader("_cbr_fold", values.number, coded=False)
_FOLDS = rules.whole(2, 1_000_000)
_BINS = 10
Ask = Callable[[Record], Mapping[str, Any]]


@attrs.frozen(kw_only=True)
class Evaluation:
    """`accuracy` is set for a categorical solution, and `error` for a numeric one."""

    method: str
    cases: int
    unanswered: int
    """Cases with no precedent. They count as wrong, or for a number, as the baseline's guess."""
    baseline: float
    """The accuracy of the commonest solution, or the error of the other folds' mean."""
    accuracy: float | None = None
    calibration_error: float | None = None
    error: float | None = None
    """The mean absolute error."""
    interval_coverage: float | None = None

    def to_dict(self) -> dict[str, Any]:
        return attrs.asdict(self, filter=lambda _, value: value is not None)


def calibration_error(confidence: Floats, right: Mask) -> float:
    """The gap between confidence and accuracy, averaged over ten bins of equal width.

    >>> calibration_error(np.array([0.75, 0.75, 1.0, 1.0]), np.array([True, False, True, True]))
    0.125
    """
    bins = np.minimum(confidence * _BINS, _BINS - 1).astype(np.intp)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))


def _advise(
    base: CaseBase, case: Record, fold: int, ask: Ask | None = None, **ranking: Any
) -> Advice | None:
    schema, engine = base.schema, base._engine
    asked = keys.mapping(ask(dict(case)), "What query returned") if ask else case
    query = {name: case[name] for name in schema.identity} | dict(asked)
    settings = engine.parser.ranking(ranking)
    known = asked.keys() <= {*case, *schema.features, *schema.search.names}
    wordless = all(query.get(name) in (None, "") for name in schema.search.names)
    if known and wordless and not engine.parser.features(query, settings, ()).asked:
        return None
    parsed = engine.parser.parse(query, settings)
    parsed.where = (Condition(_FOLD, "ne", (fold,), False, fold),)
    return recommending.recommend(engine, parsed, recommending.Choice(), Trace())


def _baseline(examples: Examples, folds: Rows) -> Iterator[float]:
    """For each case, the mean of its partition's other folds, or its partition's commonest label.

    Leaving the case out of the count would make that label always wrong on balanced classes.
    """
    rows = list(
        zip(examples.table.partitions, folds.tolist(), examples.targets.tolist(), strict=True)
    )
    seen: dict[object, collections.Counter[Any]] = collections.defaultdict(collections.Counter)
    for partition, fold, target in rows:
        for counts in (seen[partition], seen[partition, fold]):
            counts.update({"sum": target, "count": 1} if examples.numeric else {target: 1})
    for partition, fold, _ in rows:
        whole, own = seen[partition], seen[partition, fold]
        if not examples.numeric:
            yield max(whole, key=whole.__getitem__)
        elif count := whole["count"] - own["count"]:
            yield (whole["sum"] - own["sum"]) / count
        else:
            yield float(examples.targets.mean())


def _report(
    examples: Examples, method: str, guesses: Floats, baseline: Floats, truth: Floats
) -> Evaluation:
    """`guesses` has a row for each case: the solution, its confidence, and its interval."""
    guess, confidence, low, high = guesses.T
    shared: dict[str, Any] = {
        "method": method,
        "cases": len(truth),
        "unanswered": int(np.isnan(guess).sum()),
    }
    if examples.numeric:
        return Evaluation(
            **shared,
            baseline=float(np.abs(baseline - truth).mean()),
            error=float(np.abs(np.where(np.isnan(guess), baseline, guess) - truth).mean()),
            interval_coverage=float(((low <= truth) & (truth <= high)).mean()),
        )
    return Evaluation(
        **shared,
        baseline=float((baseline == truth).mean()),
        accuracy=float((guess == truth).mean()),
        calibration_error=calibration_error(np.nan_to_num(confidence), guess == truth),
    )


def _guess(examples: Examples, advice: Advice | None) -> tuple[float, ...]:
    if advice is None or advice.solution is None:
        return (np.nan,) * 4
    if advice.interval:
        return advice.solution, advice.confidence, *advice.interval
    column = examples.table.column(examples.table.schema.role_readers["solution"])[1]
    return (
        column.vocabulary.codes[values.category(advice.solution)],
        advice.confidence,
        np.nan,
        np.nan,
    )


def on_folds(
    examples: Examples,
    folds: Rows,
    method: str,
    *,
    tune: bool,
    seed: int,
    only: Sequence[int] | None = None,
    advise: Callable[[CaseBase, Record, int], Advice | None] = _advise,
    **objects: Any,
) -> Evaluation:
    """Test on every fold, or `only` on some. `objects` are the user's encoders and measures."""
    table = examples.table
    kind = {"type": "numeric" if examples.numeric else "categorical"}
    schema = Schema.load(table.schema.to_dict() | {"reuse": {**table.schema.reuse, **kind}})
    rows = np.argsort(folds, kind="stable")
    rows = rows if only is None else rows[np.isin(folds[rows], only)]
    guesses = []
    with opening.open(":memory:", schema, memory_budget=1 << 60, **objects) as base:
        base.add(
            table.case(row) | {schema.id: table.ids[row], _FOLD.field: fold}
            for row, fold in enumerate(folds.tolist())
        )
        for fold, tested in itertools.groupby(rows.tolist(), lambda row: int(folds[row])):
            if tune:
                rest = examples.only(np.flatnonzero(folds != fold))
                base.set_schema(tuning.from_examples(rest, schema, base._engine.functions, seed))
            guesses += [_guess(examples, advise(base, table.case(row), fold)) for row in tested]
    baseline = np.fromiter(_baseline(examples, folds), float)
    return _report(examples, method, np.array(guesses), baseline[rows], examples.targets[rows])


def evaluate(
    records: Any,
    schema: SchemaSource,
    *,
    folds: int | None = None,
    group: str | None = None,
    query: Ask | None = None,
    tune: bool = False,
    seed: int = 0,
    encoders: Mapping[str, Any] | None = None,
    measures: Mapping[str, Function] | None = None,
    **ranking: Unpack[RankingKeywords],
) -> Evaluation:
    """Recommend a solution for each case from the others: all of them, or the other `folds`.

    Exact duplicates, and cases that share a value of the field `group`, stay in one fold.
    `query` turns a case into what a live system would know of it. With `tune`, the schema is
    tuned inside each fold, of which there are then five by default.
    """
    seed = tuning.SEED.read(seed, "seed")
    if query is not None and not callable(query):
        raise rules.refuse("query", query, "a function from a case to a query")
    examples = gather(records, Schema.load(schema), group)
    count = 5 if tune and folds is None else folds
    return on_folds(
        examples,
        examples.groups if count is None else examples.folds(_FOLDS.read(count, "folds"), seed),
        "leave-one-out" if count is None else f"{count}-fold",
        tune=tune,
        seed=seed,
        advise=functools.partial(_advise, ask=query, **ranking),
        encoders=encoders,
        measures=measures,
    )
