"""Learning a schema's weights, measures and k from cases."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from cbr.arrays import Floats
from cbr.errors import InputError
from cbr.learning import channels, fitting, polling
from cbr.learning.channels import Channel
from cbr.learning.examples import Examples, gather
from cbr.schema import rules
from cbr.schema.model import Schema, SchemaSource
from cbr.similarity.custom import Function

MOST_CASES, MOST_ANCHORS = 8_000, 2_500
FEWEST_CASES = 10
SEED = rules.whole(0, 2**64)
_USELESS = 0.01  # Of the largest influence.


def _learn(around: fitting.Neighbourhoods, options: list[Channel]) -> tuple[list[Channel], Floats]:
    """Fit all candidate measures side by side, keep each feature's strongest, and fit again."""
    families = [
        list(group)
        for _, group in itertools.groupby(range(len(options)), lambda at: options[at].name)
    ]
    weights = np.concatenate([np.full(len(family), 1 / len(family)) for family in families])
    for _ in range(2):
        weights, spread = fitting.fit(around, options, weights)
    influence = weights * spread
    best = [max(family, key=influence.__getitem__) for family in families]
    chosen = [options[at] for at in best]
    weights = np.array([influence[family].sum() for family in families]) / np.maximum(
        spread[best], 1e-6
    )
    for _ in range(2):
        weights, spread = fitting.fit(around, chosen, weights)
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
    around = fitting.Neighbourhoods(sample, min(size, MOST_ANCHORS), seed)
    with np.errstate(all="ignore"):
        options = [
            channel
            for feature in schema.features.values()
            for channel in channels.candidates(feature, sample, around.anchors, functions)
        ]
        if not options or len(np.unique(sample.targets)) < 2:
            raise InputError("There is nothing to tune: the features or the solution never vary.")
        chosen, weights = _learn(around, options)
        cases, distances = around.nearest(chosen, weights / weights.sum(), max(polling.KS))
        k, reuse = polling.settings(
            sample, cases, np.maximum(1 - distances.astype(float), 0), weights.sum()
        )
    keys = schema.to_dict()
    keys["features"] = {name: entry | {"weight": 0} for name, entry in keys["features"].items()}
    for channel, weight in zip(chosen, (10 * weights / weights.max()).tolist(), strict=True):
        keys["features"][channel.name] = {"type": None, "weight": round(weight, 2), **channel.keys}
    ranking = {name: value for name, value in keys.get("ranking", {}).items() if name != "weights"}
    return Schema.load(
        keys | {"ranking": ranking | {"k": k}, "reuse": keys.get("reuse", {}) | reuse}
    )


def tune(
    records: Any,
    schema: SchemaSource,
    *,
    group: str | None = None,
    seed: int = 0,
    measures: Mapping[str, Function] | None = None,
) -> Schema:
    """A schema whose nearest cases predict the solution better.

    Cases that share a value of the field `group` do not count as each other's neighbours.
    """
    loaded, seed = Schema.load(schema), SEED.read(seed, "seed")
    return from_examples(gather(records, loaded, group), loaded, measures or {}, seed)
