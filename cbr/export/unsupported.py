"""What a schema may ask for that an exported model cannot do."""

from collections.abc import Iterator
from typing import NamedTuple

from cbr.core.warnings import warn
from cbr.errors import InputError, show
from cbr.export.graph import Advises
from cbr.schema.features import Feature
from cbr.schema.ranking import Ranking
from cbr.schema.reuse import ReuseSettings
from cbr.schema.schema import Schema

VOTES_INSTEAD = (
    "In the model the nearest cases vote, so its advice may differ from the base's own. To have "
    'both vote, give k, or set method = "vote" under [reuse].'
)
RETURNS_INSTEAD = (
    "The model does not plan. It goes by the steps' observed returns, so it may play worse than "
    "the base does."
)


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


def of_settings(schema: Schema, ranking: Ranking, advises: Advises | None) -> Iterator[Obstacle]:
    reuse = schema.reuse_settings if advises else ReuseSettings()
    if schema.search.names:
        yield Obstacle("search", f"the text search of {', '.join(map(show, schema.search.names))}")
    for key in ("rerank", "diversity"):
        if getattr(ranking, key):
            yield Obstacle(f"ranking.{key}", f"ranking.{key}")
    if advises in ("reward", "estimate") and (ranking.half_life or schema.half_life):
        yield Obstacle("half_life", "the fading of outcomes by half_life")
    if schema.has_plans:
        yield Obstacle("solution", "advice as a plan")
    if reuse.method == "kriging":
        yield Obstacle("reuse.method", "kriging (in its place the nearest cases vote)")
    if reuse.costs and advises != "estimate":
        yield Obstacle("reuse.costs", "reuse.costs")
    if reuse.balance and advises == "support":
        yield Obstacle("reuse.balance", "reuse.balance")
    if reuse.adapt:
        yield Obstacle("reuse.adapt", f"the adapter {show(reuse.adapt)}")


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
