"""How well a schema advises on cases that it has not seen."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, Unpack

import attrs
import numpy as np

from cbr.core import validation
from cbr.core.arrays import Rows
from cbr.core.paths import value_at
from cbr.core.progress import Progress, checked_progress
from cbr.errors import InputError
from cbr.learning import accuracy, cross_validation, off_policy, tuning
from cbr.learning.cross_validation import Ask, Trial
from cbr.learning.examples import Examples, gather
from cbr.learning.report import Evaluation
from cbr.reuse.policy import Policy
from cbr.schema.ranking import RankingKeywords
from cbr.schema.schema import Schema, SchemaSource
from cbr.similarity.measure import Function

_FOLDS = validation.integer(2, 1_000_000)


def _tested_rows(folds: Rows, limit: int | None) -> Rows:
    """The rows fold by fold, up to the fold in which the limit is reached."""
    rows = np.argsort(folds, kind="stable")
    if limit is None or limit >= len(rows):
        return rows
    last_fold = folds[rows[limit - 1]]
    tested: Rows = rows[folds[rows] <= last_fold]
    return tested


def _query_function(schema: Schema, query: Ask | None, only: Iterable[str] | None) -> Ask | None:
    if query is not None and not callable(query):
        raise validation.refuse("query", query, "a function from a case to a query")
    if only is None:
        return query
    if query is not None:
        raise InputError("query and only both say what a query holds. Give one of them.")
    names = validation.feature_names(only, "only", schema.scored, schema.fields, fewest=1)
    return lambda case: {name: value_at(case, name) for name in names}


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
    by: Literal["solution", "reward"] | None = None,
    costs: Mapping[Any, Mapping[Any, float]] | None = None,
    min_confidence: float | None = None,
    max_novelty: float | None = None,
    seed: int = 0,
    encoders: Mapping[str, Any] | None = None,
    measures: Mapping[str, Function] | None = None,
    progress: Progress | None = None,
    **ranking: Unpack[RankingKeywords],
) -> Evaluation:
    """Measure a schema by recommending a solution for each case from the others.

    Exact duplicates always share a fold.

    Args:
        records: Cases with their solutions: mappings, a pandas or Polars frame, or a `DataFile`.
            Those of an export bring their counts and later outcomes.
        schema: The schema to measure. It needs a `solution`.
        folds: Split the cases into this many folds. By default each is left out in turn.
        group: A field whose cases share a fold, such as a match's id.
        query: A function from a case to what a live system would know of it.
        only: In place of `query`, the features that a live system would know.
        tune: Whether to tune the schema inside each fold, of which there are then 5 by default.
        limit: Test no further fold once this many cases have been tested.
        by: With "solution", advice imitates the cases and outcomes play no part. With "reward", it
            follows outcomes, and what it would earn is estimated. By default the accuracy is that
            of the first, and the reward is added where `tune` would go by it.
        costs: As for `recommend`.
        min_confidence: As for `recommend`.
        max_novelty: As for `recommend`.
        seed: Makes the split and the tuning repeatable.
        encoders: Your own text encoders, by the names that the schema gives them.
        measures: Your own similarity functions, by the names that the schema gives them.
        progress: Called now and then with the stage, the cases done, and the total.
        **ranking: `k`, `weights` and the other `RankingKeywords`.

    Returns:
        The accuracy, or for a numeric solution the error, beside that of a plain guess; the
        figures by class and by confidence; the worst errors; and every prediction.

    Raises:
        InputError: A record or a keyword is wrong, or the cases are too few for the folds.

    Example:
        >>> cases = [{"hp": hp, "move": "flee" if hp < 40 else "fight"} for hp in (1, 9, 80, 90)]
        >>> report = evaluate(cases, Schema.infer(cases, solution="move"), k=1)
        >>> report.accuracy, report.baseline
        (1.0, 0.5)
    """
    seed = validation.check(seed, tuning.SEED, "seed")
    loaded = tuning.with_costs(Schema.load(schema), costs)
    if limit is not None:
        limit = validation.check(limit, validation.integer(1), "limit")
    ask = _query_function(loaded, query, only)
    examples = gather(records, loaded, group)

    if tune and folds is None:
        folds = 5
    if folds is None:
        fold_of = examples.groups
        method = "leave-one-out"
    else:
        fold_of = examples.folds(validation.check(folds, _FOLDS, "folds"), seed)
        method = f"{folds}-fold"
    trial = Trial(
        folds=fold_of,
        rows=_tested_rows(fold_of, limit),
        ask=ask,
        ranking=ranking,
        policy=Policy.of(loaded, min_confidence=min_confidence, max_novelty=max_novelty),
        tuning_seed=seed if tune else None,
        plugins={"encoders": encoders, "measures": measures},
        progress=checked_progress(progress),
    )
    return Evaluation(
        method=method if limit is None else "held-out", **_figures(examples, trial, by)
    )


def _figures(examples: Examples, trial: Trial, by: str | None) -> dict[str, Any]:
    """Run the trial. Without `by`, accuracy and reward each need a pass of their own."""
    for_reward = examples.judged_by(by)
    for_accuracy = for_reward if by else examples
    predictions = []
    weights = np.zeros(examples.table.size)
    for row, advice, engine in cross_validation.advice(for_accuracy, trial):
        predictions.append(accuracy.prediction(for_accuracy, row, advice))
        if for_accuracy.rewarded:
            weights[row] = off_policy.weight(for_accuracy, row, advice, engine)

    rated = off_policy.rated_rows(for_reward, trial.rows)
    if for_reward.rewarded and not for_accuracy.rewarded and len(rated):
        rated_trial = attrs.evolve(trial, rows=rated)
        for row, advice, engine in cross_validation.advice(for_reward, rated_trial):
            weights[row] = off_policy.weight(for_reward, row, advice, engine)
    rewards = off_policy.figures(for_reward, rated, weights) if for_reward.rewarded else {}
    return accuracy.figures(for_accuracy, predictions, trial.folds) | rewards
