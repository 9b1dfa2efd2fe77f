"""From a feature's keys in the schema to the measure that they describe."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import attrs

from cbr import values
from cbr.errors import InputError, Misfit, show
from cbr.similarity.categorical import Lookup, Ordinal, Taxonomy
from cbr.similarity.numeric import SHAPES, Curve, Cyclic, Quantile, WithNever
from cbr.similarity.position import Distance
from cbr.similarity.sequences import Edit, Fuzzy, TimeWarp
from cbr.similarity.tags import SharedTags

NEVER_MARGIN = 0.1  # Of the range's width.


@attrs.frozen
class Settings:
    """One feature's keys, each already checked alone."""

    place: str
    keys: Mapping[str, Any]

    def need(self, key: str, example: str) -> Any:
        if key not in self.keys:
            raise InputError(f"{self.place} lacks the key {show(key)}. Add {key} = {example}.")
        return self.keys[key]

    def wrong(self, key: str, problem: str) -> InputError:
        return Misfit(problem).at(f"{self.place}.{key}", self.keys[key])

    def numbers(self, key: str) -> tuple[float, ...]:
        read = values.days if self.keys["type"] == "date" else values.number
        return tuple(map(read, self.keys.get(key, ())))

    @property
    def label(self) -> Callable[[object], str]:
        if self.keys.get("case_sensitive"):
            return values.spelling
        return values.folded if self.keys["type"] == "text" else values.category

    def range(self) -> tuple[float, float]:
        self.need("range", "[low, high]")
        low, high = self.numbers("range")
        if not 0 <= high - low < math.inf:
            raise self.wrong("range", "not [low, high]. Put the lower end first")
        return low, high

    def curve(self, shape: str, default: float | None = None) -> Curve:
        reach = self.keys.get("reach", {})
        sides = reach if isinstance(reach, Mapping) else {"below": reach, "above": reach}
        if len(sides) < 2 and default is None:
            low, high = self.range()
            default = high - low
        below, above = (float(sides.get(side, default or 0)) for side in ("below", "above"))
        return Curve(shape, below, above, self.keys.get("steepness", 12.0))

    def radius(self, shape: str) -> Curve:
        self.need("reach", "the distance at which two values have nothing in common")
        return self.curve(shape)


@attrs.frozen
class Recipe:
    build: Callable[[Settings], Any]
    keys: tuple[str, ...] = ()


def _curved(shape: str, build: Callable[[Settings, str], Any], *keys: str) -> Recipe:
    steep = ("steepness",) if shape == "sigmoid" else ()
    return Recipe(lambda settings: build(settings, shape), ("reach", *keys, *steep))


def _number(settings: Settings, shape: str) -> Curve | WithNever:
    curve = settings.curve(shape)
    if not settings.keys.get("never"):
        return curve
    low, high = settings.range()
    return WithNever(curve, high, NEVER_MARGIN * (high - low) or 1.0)


def _cyclic(settings: Settings) -> Cyclic:
    period = settings.keys.get("period")
    if period is None and "range" in settings.keys:
        low, high = settings.range()
        period = high - low
    period = period or settings.need("period", "24 for hours, or 360 for degrees")
    reach = settings.keys.get("reach", period / 2)
    if isinstance(reach, Mapping) or not reach:
        raise settings.wrong("reach", "not one number above 0, as a cyclic measure needs")
    return Cyclic(period, reach)


def _quantile(settings: Settings) -> Quantile:
    settings.need("knots", "[lowest, ..., highest], at evenly spaced quantiles")
    knots = settings.numbers("knots")
    if list(knots) != sorted(knots):
        raise settings.wrong("knots", "not in rising order. Sort them")
    return Quantile(knots, settings.curve("linear", default=1.0))


def _table(settings: Settings) -> Lookup:
    rows: dict[str, dict[str, float]] = {}
    pairs = [
        (settings.label(asked), settings.label(stored), similarity)
        for asked, row in settings.need("table", "{ van = { bus = 0.5 } }").items()
        for stored, similarity in row.items()
    ]
    mirrored = [(stored, asked, similarity) for asked, stored, similarity in pairs]
    for asked, stored, similarity in mirrored * settings.keys.get("symmetric", True) + pairs:
        rows.setdefault(asked, {})[stored] = similarity
    return Lookup(rows)


def _ordinal(settings: Settings) -> Ordinal:
    levels = tuple(map(settings.label, settings.need("levels", '["low", "middle", "high"]')))
    if len(set(levels)) < len(levels):
        raise settings.wrong("levels", "which repeats a level. List each once")
    return Ordinal(levels)


def _taxonomy(settings: Settings) -> Taxonomy:
    paths: dict[str, tuple[str, ...]] = {}

    def walk(branch: Any, path: tuple[str, ...]) -> None:
        if isinstance(branch, list | tuple):
            for child in branch:
                walk(child, path)
            return
        for name, children in branch.items() if isinstance(branch, Mapping) else [(branch, ())]:
            if (label := settings.label(name)) in paths:
                raise settings.wrong("taxonomy", f"which has {show(name)} twice. Rename one")
            paths[label] = (*path, label)
            walk(children, paths[label])

    try:
        walk(settings.need("taxonomy", '{ fruit = ["apple", "pear"] }'), ())
    except Misfit:
        raise settings.wrong("taxonomy", "not made of tables, lists and names") from None
    return Taxonomy(paths)


EQUAL = Recipe(lambda _: None)
"""Plain equality needs no object: the scorer compares codes."""

NUMBERS = {shape: _curved(shape, _number, "range", "never") for shape in SHAPES} | {
    "cyclic": Recipe(_cyclic, ("period", "range", "reach")),
    "quantile": Recipe(_quantile, ("knots", "range", "reach")),
}
CATEGORIES = {
    "equal": EQUAL,
    "table": Recipe(_table, ("table", "symmetric")),
    "ordinal": Recipe(_ordinal, ("levels",)),
    "taxonomy": Recipe(_taxonomy, ("taxonomy",)),
}
TEXTS = {"equal": EQUAL, "fuzzy": Recipe(lambda _: Fuzzy())}
TAGS = {"jaccard": Recipe(lambda _: SharedTags()), "overlap": Recipe(lambda _: SharedTags(True))}
POSITIONS = {
    shape: _curved(shape, lambda settings, shape: Distance(settings.radius(shape)))
    for shape in SHAPES
}
SEQUENCES = {
    "edit": Recipe(lambda settings: Edit(settings.keys.get("prefix", False)), ("prefix",)),
    "prefix": Recipe(lambda _: Edit(prefix=True)),
}
SERIES = {"dtw": Recipe(lambda settings: TimeWarp(settings.radius("linear")), ("reach",))}
