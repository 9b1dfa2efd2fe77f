"""Tuning for features: their weights and measures, the solution's scale, and then the method."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import attrs
import numpy as np

from cbr.learning import (
    feature_terms,
    kernel_blocks,
    likelihood,
    linear_algebra,
    method_choice,
    scale_choice,
    training_set,
)
from cbr.learning.distance_model import DistanceModel
from cbr.learning.examples import Examples
from cbr.learning.method_choice import Block
from cbr.learning.training_set import TrainingSet
from cbr.reuse.costs import Costs
from cbr.schema.schema import Schema
from cbr.similarity.measure import Function

MOST_PROBLEMS = 16_000
_MOST_CELLS = 300_000  # Problems times features. Each takes about a kilobyte.
_USELESS = 0.02  # Of the largest weight, but never enough to move the kernel by over 1%.
_Tick = Callable[[], object]


class _Fit(NamedTuple):
    training: TrainingSet
    schema: Schema
    """With the fitted features, decay and noise."""
    blocks: list[Block]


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


def _fit(
    examples: Examples,
    functions: Mapping[str, Function],
    seed: int,
    tick: _Tick,
    log_offset: float | None,
) -> _Fit | None:
    schema = examples.table.schema
    most = max(kernel_blocks.SIZE, min(MOST_PROBLEMS, _MOST_CELLS // max(1, len(schema.features))))
    training = training_set.draw(examples, Costs.of(schema, None), most, seed, log_offset)
    terms = feature_terms.of(training, functions)
    if not terms or np.ptp(training.truths, axis=0).max() < 1e-12:
        return None
    model = DistanceModel(terms, training.size)
    distance = likelihood.fit(training, model, tick)
    fitted = _with_features(schema, model.entries(distance))
    fitted = attrs.evolve(fitted, reuse={**fitted.reuse, "noise": float(distance.noise)})
    rows = kernel_blocks.split(distance, training.strata, training.size)
    return _Fit(training, fitted, method_choice.measured(training, fitted, rows, functions))


def _may_krige(examples: Examples) -> bool:
    schema = examples.table.schema
    rated_numbers = examples.numeric and examples.rated
    return not (schema.ranking_settings.rerank or schema.has_plans or rated_numbers)


def tuned(
    examples: Examples, functions: Mapping[str, Function], seed: int, tick: _Tick
) -> Schema | None:
    """The examples' schema, tuned on its features. None if they or the answers never vary."""
    schema, may_krige = examples.table.schema, _may_krige(examples)
    with np.errstate(all="ignore"), linear_algebra.one_thread():
        # Fit the distance. For skewed amounts, that is first done on the likeliest scale.
        offsets = []
        if examples.numeric and may_krige:
            offsets = scale_choice.offsets(examples.targets, examples.table.counts)
        offset = next(iter(offsets), None)
        fit = _fit(examples, functions, seed, tick, offset)
        if fit and offsets:
            offset = scale_choice.best(fit.training, fit.blocks, fit.schema.reuse_settings, offsets)
            if offset != offsets[0]:
                fit = _fit(examples, functions, seed, tick, offset)
        if fit is None:
            return None

        # Choose the method that does best under it. A plain vote has no scale, and ignores time.
        has_dates = any(each.type == "date" for each in schema.features.values())
        fades = bool(schema.ranking_settings.half_life) and not examples.rewarded
        may_vote = not (offset or fades or (examples.numeric and has_dates))
        k, learned = method_choice.choose(*fit, tick, may_krige=may_krige, may_vote=may_vote)
    if examples.rewarded:
        del learned["spread"]
    if examples.numeric and learned["method"] == "kriging":
        learned["trend"] = True
    if offset:
        learned["log_offset"] = offset
    ranking = {**fit.schema.ranking, "k": k}
    return attrs.evolve(fit.schema, ranking=ranking, reuse={**schema.reuse, **learned})
