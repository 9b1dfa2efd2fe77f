"""What a schema may ask for that an exported model cannot do."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cbr.core import limits
from cbr.core.arrays import Floats
from cbr.core.warnings import warn
from cbr.errors import InputError, show
from cbr.export.contents import Advises
from cbr.export.float32 import LARGEST
from cbr.index import games
from cbr.index.table import Table
from cbr.schema.features import Feature
from cbr.schema.ranking import Ranking
from cbr.schema.schema import Schema

_MOST_FEATURES = 256


class Obstacle(NamedTuple):
    key: str
    """Where it stands in the schema."""
    what: str


def of_feature(feature: Feature, why: str = "") -> Obstacle:
    measure = ""
    if "measure" in feature.keys:
        measure = f", by the measure {show(feature.keys['measure'])}"
    what = f"the feature {show(feature.name)} ({why or feature.type + measure})"
    return Obstacle(f"features.{feature.name}", what)


def of_search(schema: Schema) -> Iterator[Obstacle]:
    if schema.search.names:
        yield Obstacle("search", f"the text search of {', '.join(map(show, schema.search.names))}")


def of_solutions(
    features: int, by_case: Floats, kinds: int, advises: Advises | None
) -> Obstacle | None:
    if kinds * len(by_case) > limits.MODEL_CELLS:
        return Obstacle("solution", f"advice among {kinds:,} solutions")
    if advises == "estimate" and features > _MOST_FEATURES:
        return Obstacle("solution", f"an estimate from over {_MOST_FEATURES} features")
    if advises == "estimate" and (np.abs(by_case) > LARGEST).any():
        return Obstacle("solution", "an estimate past float32's range")
    return None


def of_settings(
    schema: Schema, ranking: Ranking, advises: Advises | None, *, learning: bool
) -> Iterator[Obstacle]:
    yield from of_search(schema)
    for key in ("rerank", "diversity"):
        if getattr(ranking, key):
            yield Obstacle(f"ranking.{key}", f"ranking.{key}")
    if advises and learning and schema.half_life:
        yield Obstacle("half_life", "each case's own half_life, if it is to learn")
    if advises and learning and ranking.half_life and not schema.time:
        yield Obstacle("ranking.half_life", "a half_life with no time field, if it is to learn")
    if schema.has_plans:
        yield Obstacle("solution", "advice as a plan")
    if advises and schema.reuse_settings.adapt:
        yield Obstacle("reuse.adapt", f"the adapter {show(schema.reuse_settings.adapt)}")


def of_learning_a_game(table: Table) -> Iterator[Obstacle]:
    """Values are found before the export, so a model that learns cannot plan."""
    game = games.of(table)
    if game and game.has_returns:
        warn(
            "A model that learns does not plan. It goes by the steps' observed returns, so it may "
            "play worse than the base does."
        )
    else:
        yield Obstacle(
            "reuse.backup", "planning over steps that have no returns, if it is to learn"
        )


def named(obstacles: list[Obstacle], most: int = 12) -> str:
    listed = [each.what for each in obstacles[:most]]
    if len(obstacles) > most:
        listed.append(f"{len(obstacles) - most} more")
    return "; ".join(listed)


def refuse_or_warn(obstacles: list[Obstacle], leave_out: bool) -> None:
    if not obstacles:
        return
    if not leave_out:
        raise InputError(
            f"An ONNX model cannot hold {named(obstacles)}. To export all the rest, set "
            "leave_out=True (--leave-out on the command line)."
        )
    warn(
        f"The model leaves out {named(obstacles)}. Its answers are those of a schema without that."
    )
