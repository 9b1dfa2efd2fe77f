"""A feature: its type, its weight, how its values are read and how they are compared."""

import math
from collections.abc import Callable, Mapping
from typing import Any, Literal

import attrs

from cbr import records, values
from cbr.errors import InputError, nearest, printable, show, unknown
from cbr.schema import measures, rules
from cbr.schema.measures import Recipe, Settings
from cbr.similarity.custom import Custom
from cbr.similarity.numeric import NEVER, Curve


@attrs.frozen(cache_hash=True)
class Reader:
    """How a field becomes a column. Equal readers share one."""

    field: str
    parse: Callable[[Any], Any]
    coded: bool
    """Whether the column holds codes into a vocabulary, as opposed to numbers."""


@attrs.frozen
class _Collection:
    collect: Callable[[Any], Any]
    label: Callable[[Any], str]

    def __call__(self, value: object) -> Any:
        return self.collect(map(self.label, values.items(value)))


@attrs.frozen
class _OrNever:
    parse: Callable[[Any], float]
    never: tuple[float, ...]

    def __call__(self, value: object) -> float:
        return NEVER if (number := self.parse(value)) in self.never else number


@attrs.frozen
class Feature:
    name: str
    type: str
    weight: float
    missing: float | Literal["ignore"]
    keys: Mapping[str, Any]
    """The feature's entry in the schema."""
    reader: Reader = attrs.field(eq=False, repr=False)
    measure: Any = attrs.field(eq=False, repr=False)
    range: tuple[float, float] | None = attrs.field(eq=False, repr=False)

    @property
    def ramp(self) -> float | None:
        """The reach, if similarity is `1 - |difference| / reach`. Equal codes are such a ramp."""
        measure = self.measure
        if measure is None:
            return 1.0
        plain = isinstance(measure, Curve) and measure.shape == "linear"
        even = plain and 0 < measure.below == measure.above < math.inf
        return float(measure.below) if even else None


@attrs.frozen
class _Type:
    recipes: Mapping[str, Recipe]
    """By the measure's name, the default first."""
    keys: Mapping[str, rules.Rule]
    parser: Callable[[Callable[[Any], str]], Callable[[Any], Any]]
    """Given the way that labels are read, the way that a value is."""
    coded: bool = True


def _date(value: object) -> object:
    values.days(value)
    return records.plain(value)


_DISTANCE = rules.simple(
    "a distance of 0 or more",
    lambda value: values.is_number(value) and value >= 0,
    type="number",
    minimum=0,
)
_SIDE = rules.Rule(
    lambda value, place: "inf" if value in ("inf", math.inf) else _DISTANCE.read(value, place),
    {"anyOf": [_DISTANCE.json, {"const": "inf"}]},
)
_REACH = rules.either(Mapping, rules.table({"below": _SIDE, "above": _SIDE}), rules.WEIGHT)
_LABEL = rules.parsed(values.spelling, type=["string", "number", "boolean"])
_CASE = {"case_sensitive": rules.FLAG.told("Compare letter case, spaces and Unicode form too.")}
_STEEP = {"steepness": rules.POSITIVE.told("How sharply the sigmoid falls; 12 by default.")}
_RADIUS = {"reach": rules.WEIGHT.told("The distance at which linear similarity reaches 0.")}


def _number_keys(point: rules.Rule) -> dict[str, rules.Rule]:
    return _STEEP | {
        "range": rules.many(point, 2, 2).told("[low, high]. Its width is the default reach."),
        "reach": _REACH.told("The distance at which linear similarity reaches 0, or one a side."),
        "never": rules.many(point).told('Values that mean "has not happened".'),
        "period": rules.POSITIVE.told("The length of one cycle."),
        "knots": rules.many(point, 2).told("The values at evenly spaced quantiles."),
    }


_CATEGORY_KEYS = _CASE | {
    "table": rules.named(rules.named(rules.SHARE)).told("Query value, case value, similarity."),
    "symmetric": rules.FLAG.told("Whether the table also applies backwards; true by default."),
    "levels": rules.many(_LABEL, 2).told("The levels, in order."),
    "taxonomy": rules.parsed(records.plain, type=["object", "array"]).told("Nested groups."),
}
_DATE = rules.parsed(_date, type="string")
_PREFIX = {"prefix": rules.FLAG.told("Cut each case to the query's length first.")}
TYPES = {
    "categorical": _Type(measures.CATEGORIES, _CATEGORY_KEYS, lambda label: label),
    "numeric": _Type(measures.NUMBERS, _number_keys(rules.NUMBER), lambda _: values.number, False),
    "date": _Type(measures.NUMBERS, _number_keys(_DATE), lambda _: values.days, False),
    "boolean": _Type({"equal": measures.EQUAL}, {}, lambda _: values.boolean),
    "text": _Type(measures.TEXTS, _CASE, lambda label: label),
    "tags": _Type(measures.TAGS, _CASE, lambda label: _Collection(frozenset, label)),
    "position": _Type(measures.POSITIONS, _RADIUS | _STEEP, lambda _: values.position),
    "sequence": _Type(measures.SEQUENCES, _CASE | _PREFIX, lambda label: _Collection(tuple, label)),
    "series": _Type(measures.SERIES, _RADIUS, lambda _: values.series),
}
_SHARED = {
    "weight": rules.WEIGHT.told("The feature's share of the score; 1 by default."),
    "missing": rules.either(str, rules.choice("ignore"), rules.SHARE).told(
        "The similarity of a case that lacks the feature; 0 by default."
    ),
}
_IMPLIED = {"table": "table", "levels": "ordinal", "taxonomy": "taxonomy"} | {
    "period": "cyclic",
    "knots": "quantile",
}
_TABLES = {
    name: rules.table(
        {"type": rules.choice(name), **_SHARED, **kind.keys}
        | {"measure": rules.Rule(rules.NAME.read, {"type": "string", "examples": [*kind.recipes]})},
        required=("type",),
    )
    for name, kind in TYPES.items()
}


def _read_keys(entry: Any, place: str) -> Any:
    if not isinstance(entry, Mapping) or "type" not in entry:
        raise rules.refuse(place, entry, 'a table with a type, such as { type = "categorical" }')
    return _TABLES[rules.choice(*TYPES).read(entry["type"], f"{place}.type")].read(entry, place)


FEATURE = rules.Rule(_read_keys, {"oneOf": [rule.json for rule in _TABLES.values()]})


def _measure(kind: _Type, settings: Settings) -> Any:
    keys = settings.keys
    implied = [measure for key, measure in _IMPLIED.items() if key in keys]
    name = keys.get("measure") or next(iter([*implied, *kind.recipes]))
    # Any other name is the user's own measure, unless it is a typo or a path to code.
    built_in = any(name in other.recipes for other in TYPES.values())
    typo = built_in or nearest(name, kind.recipes, cutoff=0.85)
    if name not in kind.recipes and (typo or not name.replace("-", "_").isidentifier()):
        raise unknown("measure", name, kind.recipes, f"{settings.place}.measure")
    recipe = kind.recipes.get(name) or Recipe(lambda _: Custom(name), ("range",))
    for key in sorted(keys.keys() & kind.keys.keys() - {"case_sensitive", *recipe.keys}):
        raise InputError(
            f"{settings.place}.{key} has no effect on the measure {show(name)}. "
            "Remove the key, or choose another measure."
        )
    return recipe.build(settings)


def build(name: str, keys: Mapping[str, Any]) -> Feature:
    kind, settings = TYPES[keys["type"]], Settings(printable(f"features.{name}"), keys)
    parse = kind.parser(settings.label)
    if keys.get("never"):
        parse = _OrNever(parse, settings.numbers("never"))
    return Feature(
        name,
        keys["type"],
        keys.get("weight", 1),
        keys.get("missing", 0),
        keys,
        Reader(name, parse, kind.coded),
        _measure(kind, settings),
        settings.range() if "range" in keys else None,
    )
