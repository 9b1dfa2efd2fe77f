"""Learning a schema's weights, measures and method from cases."""

import itertools
from collections.abc import Callable, Mapping
from typing import Any, Literal

import attrs
import numpy as np

from cbr.core import validation
from cbr.core.progress import Progress, checked_progress
from cbr.errors import InputError
from cbr.learning import (
    feature_terms,
    kernel_blocks,
    likelihood,
    linear_algebra,
    method_choice,
    training_set,
)
from cbr.learning.distance_model import DistanceModel
from cbr.learning.examples import FEWEST_CASES, Examples, gather
from cbr.reuse import costs as costing
from cbr.schema.schema import Schema, SchemaSource
from cbr.similarity.measure import Function

MOST_PROBLEMS = 16_000
SEED = validation.integer(0)
_MOST_CELLS = 300_000  # Problems times features. Each takes about a kilobyte.
_USELESS = 0.02  # Of the largest weight, but never enough to move the kernel by over 1%.
_TICKS = likelihood.STEPS + likelihood.LAST_STEPS
_LEARNED = ("method", "decay", "noise", "blend", "temperature", "spread", "sharpness", "smoothing")


def _with_features(
    schema: Schema, entries: Mapping[str, tuple[feature_terms.Entry, float]]
) -> Schema:
    """The schema with the fitted features and decay. Useless features get a weight of 0."""
    largest = max(weight for _, weight in entries.values())
    least_useful = _USELESS * min(largest, 0.5)
    features = {name: entry | {"weight": 0} for name, entry in schema.to_dict()["features"].items()}
    useful_weights = []
    for name, (entry, weight) in entries.items():
        if weight >= least_useful:
            scaled = method_choice.three_digits(10 * weight / largest)
            features[name] = {"type": None, "weight": scaled, **entry}
            useful_weights.append(weight)
    ranking = {name: value for name, value in schema.ranking.items() if name != "weights"}
    decay = method_choice.three_digits(min(max(sum(useful_weights), 1e-3), 1e4))
    # A person's comments stay. The remarks of `infer` were about the measures before tuning.
    return attrs.evolve(
        schema, features=features, ranking=ranking, reuse={**schema.reuse, "decay": decay}, notes={}
    )


def _ticker(progress: Progress | None) -> Callable[[], object]:
    """A function to call after each step. It stops short of the total, which marks the end."""
    steps = itertools.count(1)

    def tick() -> None:
        if progress:
            progress("tuning", min(next(steps), _TICKS - 1), _TICKS)

    return tick


def _may_krige(examples: Examples, schema: Schema) -> bool:
    uses_text = schema.search.names or schema.ranking_settings.rerank
    rated_numbers = examples.numeric and examples.rated
    return not (uses_text or schema.has_plans or rated_numbers)


def _need_variety(
    examples: Examples, training: training_set.TrainingSet, terms: feature_terms.Terms
) -> None:
    if np.ptp(training.truths, axis=0).max() < 1e-12 or not terms:
        target = "rewards" if examples.rewarded else "solution"
        raise InputError(f"There is nothing to tune: the features or the {target} never vary.")


def from_examples(
    examples: Examples,
    schema: Schema,
    functions: Mapping[str, Function],
    seed: int,
    progress: Progress | None = None,
) -> Schema:
    size = examples.usable
    if size < FEWEST_CASES:
        having = "an outcome" if examples.rewarded else "a solution"
        raise InputError(
            f"Tuning needs at least {FEWEST_CASES} cases with {having}, and has {size}."
        )

    most = max(kernel_blocks.SIZE, min(MOST_PROBLEMS, _MOST_CELLS // max(1, len(schema.features))))
    training = training_set.draw(examples, costing.Costs.of(schema, None), most, seed)
    tick = _ticker(progress)
    with np.errstate(all="ignore"), linear_algebra.one_thread():
        # Fit the distance.
        terms = feature_terms.of(training, functions)
        _need_variety(examples, training, terms)
        model = DistanceModel(terms, training.size)
        distance = likelihood.fit(training, model, tick)
        fitted = _with_features(schema, model.entries(distance))
        fitted = attrs.evolve(fitted, reuse={**fitted.reuse, "noise": float(distance.noise)})

        # Choose the method that does best under it.
        blocks = kernel_blocks.split(distance, training.strata, training.size)
        k, learned = method_choice.choose(
            training, fitted, blocks, functions, tick, may_krige=_may_krige(examples, schema)
        )

    reuse = {name: value for name, value in schema.reuse.items() if name not in _LEARNED}
    if not schema.has_plans:
        reuse["type"] = "numeric" if examples.numeric else "categorical"
    if examples.numeric and examples.targets.min() >= 0:
        reuse.setdefault("bounds", [0, "inf"])
    if examples.rewarded:
        del learned["spread"]
    if progress:
        progress("tuning", _TICKS, _TICKS)
    return attrs.evolve(fitted, ranking={**fitted.ranking, "k": k}, reuse=reuse | learned)


def with_costs(schema: Schema, costs: Any) -> Schema:
    """A caller's costs take the place of the schema's."""
    if costs is None or not schema.solution:
        return schema
    reuse = {name: value for name, value in schema.reuse.items() if name != "costs"}
    if costing.Costs.of(schema, costs):
        reuse["costs"] = costing.with_text_keys(costs)
    return attrs.evolve(schema, reuse=reuse)


def tune(
    records: Any,
    schema: SchemaSource,
    *,
    group: str | None = None,
    by: Literal["solution", "reward"] | None = None,
    costs: Mapping[Any, Mapping[Any, float]] | None = None,
    seed: int = 0,
    measures: Mapping[str, Function] | None = None,
    progress: Progress | None = None,
) -> Schema:
    """Learn the weights, measures and method under which the nearest cases give the best advice.

    Args:
        records: Cases with their solutions: mappings, a pandas or Polars frame, or a `DataFile`.
            Those of an export bring their counts and later outcomes.
        schema: The schema to start from. It needs a `solution`.
        group: A field whose cases must not count as each other's neighbours, such as a match's id.
        by: Predict the "solution" that was chosen, or the "reward" that each solution earns. By
            default the reward, given categories, no costs, and ten outcomes that are not all equal.
        costs: As for `recommend`. Errors weigh by them, and the tuned schema advises by them.
        seed: Makes the sampling of a large set repeatable.
        measures: Your own similarity functions, by the names that the schema gives them.
        progress: Called now and then with the stage, the steps done, and their total.

    Returns:
        An ordinary schema, in which useless features have weight 0. It keeps the file's comments.

    Raises:
        InputError: A record or a keyword is wrong, the cases are fewer than 10, or nothing varies.
    """
    loaded = with_costs(Schema.load(schema), costs)
    seed = validation.check(seed, SEED, "seed")
    examples = gather(records, loaded, group).judged_by(by)
    return from_examples(examples, loaded, measures or {}, seed, checked_progress(progress))
