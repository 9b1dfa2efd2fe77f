"""A feature: its entry in a schema, and the measure that the entry describes."""

import functools
import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import attrs
from msgspec import Meta

from cbr.core import limits, records, validation, values
from cbr.core.paths import Field
from cbr.core.validation import Shape
from cbr.errors import InputError, nearest, printable, show, unknown
from cbr.similarity import abilities, custom
from cbr.similarity.measure import Measure, Parse
from cbr.similarity.recipe import FeatureSettings, FeatureType, Inner, Recipe
from cbr.similarity.registry import RECIPES

TYPES = {recipe.type.name: recipe.type for recipe in RECIPES}
_DEFAULTS: dict[str, Any] = {"type": None, "weight": 1, "missing": 0}
_NEVER_FAILS: dict[type, object] = {float: values.number, str: values.category}
_SHARED = {
    "weight": validation.described(
        validation.Weight, "The feature's share of the score; 1 by default."
    ),
    "missing": Annotated[
        validation.Share | Literal["ignore"],
        Meta(
            title='a number from 0 to 1, or "ignore"',
            description="The similarity of a case that lacks the feature; 0 by default.",
        ),
    ],
}


@attrs.frozen(cache_hash=True)
class Reader:
    """How a field becomes a column. Equal readers share one."""

    field: Field
    parse: Parse
    coded: bool
    """Whether the column holds codes into a vocabulary, as opposed to numbers."""
    admit: Parse | None = attrs.field(default=None, eq=False)
    """A stricter `parse`, for values that are not stored yet."""

    def check(self, value: object) -> None:
        """Raises `ValidationError` if a plain value cannot be read."""
        if value is not None and self.parse is not _NEVER_FAILS.get(type(value)):
            (self.admit or self.parse)(value)


@attrs.frozen
class Feature:
    """A field that gives similarity, as `schema.features` holds it.

    Attributes:
        name: The field's name.
        type: Its type, such as "numeric".
        weight: How much it counts, relative to the other features.
        missing: The similarity of a case that lacks it, or "ignore".
        keys: Its entry in the schema.
    """

    name: str
    type: str
    weight: float
    missing: float | Literal["ignore"]
    keys: Mapping[str, Any]
    reader: Reader = attrs.field(eq=False, repr=False)
    measure: Measure = attrs.field(eq=False, repr=False)

    @property
    def range(self) -> tuple[float, float] | None:
        """The ends of its range as numbers, dates in days since 1970; None without one."""
        settings = FeatureSettings("", TYPES[self.type], self.keys, _inner)
        return settings.range() if "range" in self.keys else None

    @property
    def ramp(self) -> float | None:
        """The reach, if its similarity is `1 - |difference| / reach`; 1 for equal or not."""
        return abilities.ramp(self.measure)

    @property
    def takes_intervals(self) -> bool:
        """Whether its values are numbers or dates, so that a query may give `min` and `max`."""
        return not self.measure.coded

    def to_dict(self) -> dict[str, Any]:
        """Give the feature's entry in a schema.

        Returns:
            A new mapping of keys to values, such as `{"type": "numeric", "range": [0, 9]}`.
        """
        changed = {
            name: getattr(self, name)
            for name, default in _DEFAULTS.items()
            if getattr(self, name) != self.keys.get(name, default)
        }
        return dict(records.plain(self.keys, -2, limits.SETTING_BYTES)) | changed


def _recipes(kind: FeatureType) -> dict[str, Recipe]:
    return {recipe.name: recipe for recipe in RECIPES if recipe.type is kind}


@functools.cache
def entry_shape(kind: FeatureType) -> Shape:
    """All the keys that a feature of this type may have."""
    recipes = _recipes(kind)
    keys = {
        "type": validation.choice(kind.name),
        "measure": validation.annotated(validation.Name, examples=list(recipes)),
        **_SHARED,
        **kind.keys,
    }
    for recipe in recipes.values():
        keys |= recipe.keys
    return validation.table(keys, required=("type",))


def _recipe(settings: FeatureSettings) -> Recipe:
    recipes = _recipes(settings.type)
    keys = settings.keys
    implied = [name for name, recipe in recipes.items() if recipe.implied_by in keys]
    name = keys.get("measure") or next(iter([*implied, *recipes]))
    if name in recipes:
        return recipes[name]
    # Any other name is the user's own measure, unless it is a typo or a path to code.
    typo = any(name == other.name for other in RECIPES) or nearest(name, recipes, cutoff=0.85)
    if typo or not name.replace("-", "_").isidentifier():
        raise unknown("measure", name, recipes, f"{settings.place}.measure")
    return custom.recipe(settings.type, name)


def _inner(name: str, entry: Any, within: str) -> Inner:
    feature = build(name, entry, within)
    missing = math.nan if feature.missing == "ignore" else feature.missing
    return Inner(name, feature.weight, missing, feature.measure)


def build(name: str, entry: Any, within: str = "features") -> Feature:
    place = printable(f"{within}.{name}")
    if not isinstance(entry, Mapping) or "type" not in entry:
        raise validation.refuse(
            place, entry, 'a table with a type, such as { type = "categorical" }'
        )
    kind = TYPES[validation.check(entry["type"], validation.choice(*TYPES), f"{place}.type")]
    checked = validation.check(entry, entry_shape(kind), place)
    keys: dict[str, Any] = {
        key: tuple(value) if isinstance(value, list) else value
        for key, value in records.plain_record(checked, place).items()
    }
    settings = FeatureSettings(place, kind, keys, _inner)
    recipe = _recipe(settings)
    unused = keys.keys() - {"type", "measure", *_SHARED, *kind.keys, *recipe.keys}
    if unused:
        raise InputError(
            f"{place}.{min(unused)} has no effect on the measure {show(recipe.name)}. "
            "Remove the key, or choose another measure."
        )
    measure = recipe.build(settings)
    if "range" in keys:
        settings.range()  # Checked even where a reach makes the measure do without it.
    return Feature(
        name=name,
        type=kind.name,
        weight=keys.get("weight", _DEFAULTS["weight"]),
        missing=keys.get("missing", _DEFAULTS["missing"]),
        keys=keys,
        reader=Reader(name, measure.parse, measure.coded),
        measure=measure,
    )
