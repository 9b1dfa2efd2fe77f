"""How well a schema advises on cases that it has not seen."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any, Literal, Unpack

import attrs
import numpy as np

from cbr.core import validation
from cbr.core.paths import value_at
from cbr.core.progress import Progress, checked_progress
from cbr.core.warnings import warn, warn_directly, warnings_to
from cbr.errors import InputError, show
from cbr.index import games
from cbr.index.table import Table
from cbr.learning import accuracy, off_policy, periods, predictions, splits, tuning
from cbr.learning.cross_validation import Ask, Trial, asked_by
from cbr.learning.examples import Examples, gather
from cbr.learning.leaks import detection, provenance
from cbr.learning.periods import Scores
from cbr.learning.predictions import Prediction
from cbr.learning.report import Evaluation
from cbr.learning.splits import Split
from cbr.learning.tuning import Tuner
from cbr.reuse.policy import Policy
from cbr.schema.ranking import Ranking, RankingKeywords
from cbr.schema.schema import Schema, SchemaSource
from cbr.similarity.measure import Function

_FOLDS = validation.integer(2, 1_000_000)
_TUNED_FOLDS = 5
_FEW_TESTED = 20
_LOOKED_AT = 100  # So many queries show which fields a query function gives.


def _query_function(schema: Schema, query: Ask | None, only: Iterable[str] | None) -> Ask | None:
    if query is not None and not callable(query):
        raise validation.refuse("query", query, "a function from a case to a query")
    if only is None:
        return query
    if query is not None:
        raise InputError("query and only both say what a query holds. Give one of them.")
    names = validation.feature_names(only, "only", schema.scored, schema.fields, fewest=1)
    names += [name for name in schema.rule_fields if name not in schema.features]
    return lambda case: {name: value_at(case, name) for name in names}


def evaluate(
    records: Any,
    schema: SchemaSource,
    *,
    split: Literal["time", "random"] | None = None,
    folds: int | None = None,
    group: str | None = None,
    query: Ask | None = None,
    only: Iterable[str] | None = None,
    tune: bool = False,
    as_given: bool = False,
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

    It looks for leaks that would flatter the figures. Read the report's `warnings` first.

    Args:
        records: Cases with their solutions: mappings, a pandas or Polars frame, or a `DataFile`.
            Those of an export bring their counts and later outcomes.
        schema: The schema to measure. It needs a `solution`.
        split: With "time", each case is answered from the earlier ones, which is the default
            where the schema has a `time`. With "random", it is answered from the other folds.
        folds: At random, how many folds; by default each case is left out in turn, with its exact
            duplicates. By time, in how many periods the schema is tuned anew.
        group: A field whose cases must not answer for each other, such as a match's id. By
            default one is looked for.
        query: A function from a case to what a live system would know of it.
        only: In place of `query`, the features that a live system would know.
        tune: Whether to tune the schema inside each fold, of which there are then 5 by default.
            That is also done if the schema was tuned on these very cases.
        as_given: Only warn of such a schema and of a likely `group`, and change nothing.
        limit: Test no further fold once this many cases have been tested; by time, the latest.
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
        The warnings; the accuracy, or for a numeric solution the error, beside that of a plain
        guess; the figures by class, confidence and period; the worst errors; and every prediction.

    Raises:
        InputError: A record or a keyword is wrong, or the cases are too few for the split.

    Examples:
        >>> cases = [{"hp": hp, "move": "flee" if hp < 40 else "fight"} for hp in (1, 9, 80, 90)]
        >>> report = evaluate(cases, Schema.infer(cases, solution="move"), k=1)
        >>> report.accuracy, report.baseline
        (1.0, 0.5)
    """
    seed = validation.check(seed, tuning.SEED, "seed")
    loaded = tuning.with_costs(Schema.load(schema), costs)
    if limit is not None:
        limit = validation.check(limit, validation.integer(1), "limit")
    if folds is not None:
        folds = validation.check(folds, _FOLDS, "folds")
    as_given = validation.check(as_given, validation.Flag, "as_given")
    ask = _query_function(loaded, query, only)
    policy = Policy.of(loaded, min_confidence=min_confidence, max_novelty=max_novelty)
    plugins, progress = {"encoders": encoders, "measures": measures}, checked_progress(progress)
    examples = gather(records, loaded, group)

    found: dict[str, None] = {}
    with warnings_to(found.setdefault):
        # Look for leaks, and stop those that can be stopped.
        was_seen = not tune and provenance.has_seen(examples)
        retunes = was_seen and not as_given and len(np.unique(examples.groups)) >= _FEW_TESTED
        if was_seen:
            warn(provenance.warning(retuned=retunes))
        is_tuned = tune or retunes
        asked = _asked_fields(examples, ask, ranking.get("weights") or {}, is_tuned=is_tuned)
        examples = detection.check_for_leaks(examples, by, asked, as_given=as_given)
        is_by_time = splits.is_by_time(examples, split)
        tuner = (
            Tuner(loaded, plugins, seed, is_by_time, chooses_half_life=tune) if is_tuned else None
        )

        # Ask about each case.
        if is_by_time:
            chosen = _by_time(examples, folds, is_tuned=is_tuned)
        else:
            folds = folds or (_TUNED_FOLDS if is_tuned else None)
            chosen = splits.at_random(examples, folds, seed)
        trial = Trial(
            schema=loaded,
            split=chosen.limited(examples, limit),
            plugins=plugins,
            progress=progress,
            ask=ask,
            ranking=ranking,
            retune=tuner.within_fold if tuner else None,
        )
        _warn_of_left_out(loaded, examples.table)
        for_rewards = None
        if not is_by_time and examples.judged_by(by).rewarded:
            for_rewards = splits.for_rewards(examples, folds, seed)
        reward_split = for_rewards.limited(examples, limit) if for_rewards else trial.split
        figures = _figures(examples, trial, reward_split, policy, by)
    for warning in found:
        if " left out:" in warning:
            warn_directly(warning)
    method = chosen.method if limit is None or is_by_time else "held-out"
    return Evaluation(method=method, warnings=list(found), **figures)


def _asked_fields(
    examples: Examples, ask: Ask | None, weights: Any, *, is_tuned: bool
) -> list[str]:
    """The fields that the advice can go by."""
    schema = examples.table.schema
    ranking = Ranking.of(schema.ranking, {"weights": weights})
    unused = {x for x, y in schema.features.items() if not (is_tuned or ranking.weight_of(y))}
    names = [name for name in schema.scored if name not in unused]
    if ask is None:
        return names
    rows = np.linspace(0, examples.table.size - 1, _LOOKED_AT).astype(np.intp)
    queries = [asked_by(ask, examples.table.case(row)) for row in np.unique(rows).tolist()]
    return [name for name in names if any(value_at(x, name) is not None for x in queries)]


def _by_time(examples: Examples, folds: int | None, *, is_tuned: bool) -> Split:
    if folds and not is_tuned:
        warn(
            "folds has no effect: each case is answered from all the earlier ones. For random "
            'folds, give split="random" (--split random).'
        )
    if undated := np.count_nonzero(np.isnan(examples.table.role("time"))):
        field = show(examples.table.schema.time)
        warn(f"Cases without a {field} are not tested, and count as the earliest: {undated:,}.")
    if splits.is_backfilled(examples):
        warn(
            "Most outcomes were recorded after the last case. They count as known at once, which "
            "flatters the advice if they take time to come in. Give record_outcome their times."
        )
    split = splits.by_time(examples, (folds or _TUNED_FOLDS) if is_tuned else 1)
    assert split, "is_by_time has found that there is one"
    if is_tuned and folds and (times := split.folds.max() + 1) < folds:
        raise InputError(
            f"The cases have {times} distinct times, too few for {folds} folds. "
            "Give more cases, or ask for fewer folds."
        )
    return split


def _warn_of_left_out(schema: Schema, table: Table) -> None:
    if games.of(table) and games.allows_planning(schema):
        warn(
            "Planning was left out: the figures are of advice by the steps' stored outcomes. To "
            "judge planned advice, play some games with it."
        )
    if schema.has_plans:
        warn("The merging of plans was left out: advice is right only if it is the very same plan.")
    if schema.has_plans and schema.rules:
        warn(
            "The rules were left out: they speak of a plan's next step, and whole plans are judged."
        )
    if schema.reuse_settings.adapt:
        warn("The adapter was left out: the figures are of the advice that it would be given.")


def _figures(
    examples: Examples, trial: Trial, reward_split: Split, policy: Policy, by: str | None
) -> dict[str, Any]:
    """Run the trial. A reward needs two runs: one by the outcomes, and one by what was done."""
    for_reward, is_by_time = examples.judged_by(by), trial.split.known_from is not None

    @functools.cache
    def run(judged: Examples, split: Split, obeys_rules: bool) -> list[Prediction]:
        own = attrs.evolve(trial, split=split, obeys_rules=obeys_rules)
        return predictions.of_trial(judged, own, policy)

    has_rules = bool(trial.schema.rules)
    shown = for_reward if by else examples
    tested = accuracy.Tested(shown, run(shown, trial.split, has_rules), trial.split)
    figures = accuracy.figures(tested)
    if figures["cases"] < _FEW_TESTED:
        warn(f"Too few cases were tested for the figures to be trusted: {figures['cases']}.")
    entries = np.array([each.question.entries[0] for each in tested.predictions])
    scores = [
        Scores("error" if shown.numeric else "accuracy", entries, tested.scores, tested.counts)
    ]
    if for_reward.rewarded:
        # Numbers that are chosen among by reward are classes when imitated, too.
        imitating = attrs.evolve(examples, numeric=False) if examples.numeric else examples
        # Whoever made the logged choices may not have known the rules.
        runs = run(for_reward, reward_split, has_rules), run(imitating, reward_split, False)
        reward = off_policy.estimate(for_reward, *runs, is_by_time=is_by_time)
        figures |= reward.fields
        if reward.scores is not None:
            outcomes = examples.timeline.outcomes[reward.entries]
            scores.append(Scores("reward", reward.entries, reward.scores, outcomes))
    if is_by_time:
        figures["periods"] = periods.of(examples, scores)
    return figures
