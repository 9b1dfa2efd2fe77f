"""Learning a schema's weights, measures and method from cases."""

import itertools
from collections.abc import Callable, Mapping
from typing import Any, Literal

import attrs
import numpy as np

from cbr.core import validation
from cbr.core.progress import Progress, checked_progress
from cbr.errors import InputError
from cbr.learning import blocks, likelihood, method_choice, sample, terms
from cbr.learning.examples import FEWEST_CASES, Examples, gather
from cbr.learning.metric import Metric
from cbr.reuse import costs as costing
from cbr.reuse import linear_algebra
from cbr.schema.schema import Schema, SchemaSource
from cbr.similarity.measure import Function

MOST_PROBLEMS = 16_000
SEED = validation.integer(0)
_MOST_CELLS = 300_000  # Problems times features. Each takes about a kilobyte.
_USELESS = 0.02  # Of the largest weight, but never enough to move the kernel by over 1%.
_TICKS = likelihood.STEPS + likelihood.LAST_STEPS
_LEARNED = ("method", "decay", "noise", "blend", "temperature", "spread", "sharpness", "smoothing")


def _with_features(schema: Schema, entries: Mapping[str, tuple[terms.Entry, float]]) -> Schema:
    keys, top = schema.to_dict(), max(weight for _, weight in entries.values())
    features = {name: entry | {"weight": 0} for name, entry in keys["features"].items()}
    useful = {name: each for name, each in entries.items() if each[1] >= _USELESS * min(top, 0.5)}
    for name, (entry, weight) in useful.items():
        features[name] = {"type": None, "weight": method_choice.tidy(10 * weight / top), **entry}
    ranking = {name: value for name, value in schema.ranking.items() if name != "weights"}
    decay = method_choice.tidy(min(max(sum(weight for _, weight in useful.values()), 1e-3), 1e4))
    # A person's comments stay. The remarks of `infer` were about the measures before tuning.
    return attrs.evolve(
        schema, features=features, ranking=ranking, reuse={**schema.reuse, "decay": decay}, notes={}
    )


def _ticker(progress: Progress | None) -> Callable[[], object]:
    steps = itertools.count(1)
    return lambda: progress and progress("tuning", min(next(steps), _TICKS - 1), _TICKS)


def _need_variety(examples: Examples, drawn: sample.Sample, found: terms.Terms) -> None:
    if np.ptp(drawn.truths, axis=0).max() < 1e-12 or not found:
        target = "rewards" if examples.rewarded else "solution"
        raise InputError(f"There is nothing to tune: the features or the {target} never vary.")


def from_examples(
    examples: Examples,
    schema: Schema,
    functions: Mapping[str, Function],
    seed: int,
    progress: Progress | None = None,
) -> Schema:
    if (size := examples.usable) < FEWEST_CASES:
        having = "an outcome" if examples.rewarded else "a solution"
        raise InputError(
            f"Tuning needs at least {FEWEST_CASES} cases with {having}, and has {size}."
        )

    most = max(blocks.SIZE, min(MOST_PROBLEMS, _MOST_CELLS // max(1, len(schema.features))))
    drawn, tick = (
        sample.draw(examples, costing.Costs.of(schema, None), most, seed),
        _ticker(progress),
    )
    with np.errstate(all="ignore"), linear_algebra.one_thread():
        _need_variety(examples, drawn, found := terms.of(drawn, functions))
        metric = Metric(found, drawn.size)
        point = likelihood.fit(drawn, metric, tick)
        fitted = _with_features(schema, metric.entries(point))
        fitted = attrs.evolve(fitted, reuse={**fitted.reuse, "noise": float(point.noise)})
        wordless = not schema.search.names and not schema.ranking_settings.rerank
        k, learned = method_choice.choose(
            drawn,
            fitted,
            blocks.split(point, drawn.strata, drawn.size),
            functions,
            tick,
            may_krige=wordless
            and not schema.has_plans
            and not (examples.numeric and examples.rated),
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
    given = {"costs": costing.with_text_keys(costs)} if costing.Costs.of(schema, costs) else {}
    return attrs.evolve(schema, reuse=reuse | given)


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
    loaded, seed = with_costs(Schema.load(schema), costs), validation.check(seed, SEED, "seed")
    examples = gather(records, loaded, group).judged_by(by)
    return from_examples(examples, loaded, measures or {}, seed, checked_progress(progress))
