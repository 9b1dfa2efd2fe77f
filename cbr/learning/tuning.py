"""Learning a schema's weights, measures and k from cases."""

import itertools
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from cbr import shapes
from cbr.arrays import Floats
from cbr.errors import InputError
from cbr.learning import candidate_measures, vote_settings, weight_fitting
from cbr.learning.candidate_measures import Candidate
from cbr.learning.examples import Examples, gather
from cbr.schema.model import Schema, SchemaSource
from cbr.similarity.measure import Function

MOST_CASES, MOST_ANCHORS = 8_000, 2_500
FEWEST_CASES = 10
SEED = shapes.integer(0)
_USELESS = 0.01  # Of the largest influence.


def _learn(
    around: weight_fitting.Neighbourhoods, options: list[Candidate]
) -> tuple[list[Candidate], Floats]:
    """Fit all candidate measures side by side, keep each feature's strongest, and fit again."""
    families = [
        list(group)
        for _, group in itertools.groupby(range(len(options)), lambda at: options[at].name)
    ]
    weights = np.concatenate([np.full(len(family), 1 / len(family)) for family in families])
    for _ in range(2):
        weights, spread = weight_fitting.fit(around, options, weights)
    influence = weights * spread
    best = [max(family, key=influence.__getitem__) for family in families]
    chosen = [options[at] for at in best]
    weights = np.array([influence[family].sum() for family in families]) / np.maximum(
        spread[best], 1e-6
    )
    for _ in range(2):
        weights, spread = weight_fitting.fit(around, chosen, weights)
    useful = np.flatnonzero(weights >= _USELESS * weights.max())
    return [chosen[at] for at in useful], weights[useful]


def from_examples(
    examples: Examples, schema: Schema, functions: Mapping[str, Function], seed: int
) -> Schema:
    size = examples.table.size
    if size < FEWEST_CASES:
        raise InputError(
            f"Tuning needs at least {FEWEST_CASES} cases with a solution, and has {size}."
        )
    sample = examples.only(np.random.default_rng(seed).permutation(size)[:MOST_CASES])
    around = weight_fitting.Neighbourhoods(sample, min(size, MOST_ANCHORS), seed)
    with np.errstate(all="ignore"):
        options = [
            candidate
            for feature in schema.features.values()
            for candidate in candidate_measures.of_feature(
                feature, sample, around.anchors, functions
            )
        ]
        if not options or len(np.unique(sample.targets)) < 2:
            raise InputError("There is nothing to tune: the features or the solution never vary.")
        chosen, weights = _learn(around, options)
        cases, distances = around.nearest(chosen, weights / weights.sum(), max(vote_settings.KS))
        k, reuse = vote_settings.choose(
            sample, cases, np.maximum(1 - distances.astype(float), 0), weights.sum()
        )
    keys = schema.to_dict()
    keys["features"] = {name: entry | {"weight": 0} for name, entry in keys["features"].items()}
    for candidate, weight in zip(chosen, (10 * weights / weights.max()).tolist(), strict=True):
        keys["features"][candidate.name] = {
            "type": None,
            "weight": round(weight, 2),
            **candidate.keys,
        }
    ranking = {name: value for name, value in keys.get("ranking", {}).items() if name != "weights"}
    changes = {"features": keys["features"], "ranking": ranking | {"k": k}}
    # A person's comments stay. The remarks of `infer` were about the measures before tuning.
    return attrs.evolve(schema, **changes, reuse={**schema.reuse, **reuse}, notes={})


def tune(
    records: Any,
    schema: SchemaSource,
    *,
    group: str | None = None,
    seed: int = 0,
    measures: Mapping[str, Function] | None = None,
) -> Schema:
    """Learn the weights, measures and `k` under which the nearest cases best predict the solution.

    Args:
        records: Cases with their solutions: mappings, a pandas or Polars frame, or a `DataFile`.
        schema: The schema to start from. It needs a `solution`.
        group: A field whose cases must not count as each other's neighbours, such as a match's id.
        seed: Makes the sampling of a large set repeatable.
        measures: Your own similarity functions, by the names that the schema gives them.

    Returns:
        An ordinary schema, in which useless features have weight 0. It keeps the file's comments.

    Raises:
        InputError: A record is wrong, there are fewer than 10 cases, or nothing varies.
    """
    loaded, seed = Schema.load(schema), shapes.check(seed, SEED, "seed")
    return from_examples(gather(records, loaded, group), loaded, measures or {}, seed)
