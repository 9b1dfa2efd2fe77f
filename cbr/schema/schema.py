"""The schema of a case base. What reads, infers and writes one is imported on first use."""

import functools
import hashlib
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from cbr.core import limits, paths, records, validation, values
from cbr.errors import InputError, NotFound, show, unknown
from cbr.schema import contradictions, features, rules, solution_labels
from cbr.schema.features import Feature, Reader
from cbr.schema.ranking import RANKING, Ranking, half_life
from cbr.schema.reuse import REUSE, ReuseSettings, RewardRange, any_label
from cbr.schema.rules import RULES, Rule
from cbr.schema.search import SEARCH, SearchSettings

_SOLUTION = validation.annotated(
    validation.Name | validation.many(validation.Name, 1, 100), title="a name, or a list"
)
_KEYS = {"name": validation.Text} | validation.all_described(
    identity=(validation.many(validation.Name, most=32), "The fields that partition the cases."),
    id=(validation.Name, 'The field that names a case; "id" by default.'),
    solution=(_SOLUTION, "The field that a recommendation reuses, or several."),
    outcome=(validation.Name, "The field with a reward, from 0 to 1 or in reuse.reward_range."),
    propensity=(validation.Name, "The field with the chance with which the solution was chosen."),
    time=(validation.Name, "The field with a date, or a number such as a game tick."),
    salience=(validation.Name, "The field with an importance from 0 to 1."),
    confidence=(validation.Name, "The field that says how far a case is trusted, from 0 to 1."),
    half_life=(validation.Name, 'The field with a case\'s own half-life: a number, or "never".'),
    ignore=(validation.many(validation.Name), "Fields that are stored and never scored."),
    features=(validation.named(Any), "The fields that give similarity."),  # Each by its type.
    search=(SEARCH, "Free text and vectors."),
    ranking=(RANKING, "Defaults that a query may override."),
    reuse=(REUSE, "How matches become a recommendation."),
    rules=(RULES, "Options that advice must take, or must not, where the query meets conditions."),
)
_SCHEMA = validation.table(_KEYS)
_BLANK: dict[str, Any] = (
    dict.fromkeys(_KEYS)
    | {"name": "", "id": "id", "identity": (), "ignore": (), "rules": []}
    | {name: {} for name in ("features", "search", "ranking", "reuse")}
)


def _plain(keys: object) -> Any:
    """A feature's own values lie four levels deep, and may be nested as a record's are."""
    return records.plain(keys, depth=-4, most=limits.SETTING_BYTES)


def _built_features(entries: Mapping[str, Any]) -> dict[str, Feature]:
    if len(entries) > limits.FEATURES:
        raise InputError(
            f"The schema has {len(entries):,} features, past the limit of {limits.FEATURES:,}."
        )
    built = {name: features.build(name, entry) for name, entry in entries.items()}
    for name, feature in built.items():
        stem, _, number = name.rpartition(".")
        if stem in built and number.isdigit():  # Beside a feature "hp", "hp.1" is not a path.
            reader = attrs.evolve(feature.reader, field=paths.Flat(name))
            built[name] = attrs.evolve(feature, reader=reader)
    return built


@attrs.frozen(slots=False, kw_only=True)
class Schema:
    """The role of each field, and how each feature is compared.

    Make one with `load` or `infer`. It never changes: `attrs.evolve(schema, solution="move")`
    gives a checked copy, and takes values as the attributes or a schema file hold them.

    Attributes:
        name: A label for people.
        identity: The fields that partition the cases.
        id: The field that names a case within its partition.
        solution: The field that a recommendation reuses, or a tuple of several.
        outcome: The field with a reward.
        propensity: The field with the chance with which the solution was chosen, for `evaluate`.
        time: The field with a date, or a number such as a game tick.
        salience: The field with an importance from 0 to 1.
        confidence: The field that says how far a case is trusted, from 0 to 1.
        half_life: The field with a case's own half-life: days or ticks, or "never".
        ignore: Fields that are stored and never scored.
        features: The fields that give similarity, by name.
        search: The fields of free text, and what encodes them.
        ranking: Defaults for the ranking keys.
        reuse: How matches become advice, and which records may be merged.
        rules: What advice must or must not be, each as a mapping with `when`, and `force` or
            `forbid`.
    """

    name: str = ""
    identity: tuple[str, ...] = ()
    id: str = "id"
    solution: str | tuple[str, ...] | None = None
    outcome: str | None = None
    propensity: str | None = None
    time: str | None = None
    salience: str | None = None
    confidence: str | None = None
    half_life: str | None = None
    ignore: tuple[str, ...] = ()
    features: Mapping[str, Feature] = attrs.field(factory=dict)
    search: SearchSettings = attrs.field(factory=SearchSettings)
    ranking: Mapping[str, Any] = attrs.field(factory=dict)
    reuse: Mapping[str, Any] = attrs.field(factory=dict)
    rules: Sequence[Mapping[str, Any]] = attrs.field(factory=list)
    _keys: Mapping[str, Any] = attrs.field(factory=dict, eq=False, repr=False)
    """The keys in the order and spelling that they were given, on which the digest rests."""
    _text: str = attrs.field(default="", eq=False, repr=False)
    """The file that it was loaded from, for the sake of its comments."""
    _notes: Mapping[str, str] = attrs.field(factory=dict, eq=False, repr=False)
    """The remarks of `infer`, by dotted key."""

    def __attrs_post_init__(self) -> None:
        keys = dict(validation.check(self._as_written(), _SCHEMA, ""))
        built = _built_features(keys.get("features", {}))
        if built:
            keys["features"] = {name: feature.to_dict() for name, feature in built.items()}
        if keys.get("rules"):
            keys["rules"] = rules.checked(keys["rules"])
        else:
            keys.pop("rules", None)
        keys = validation.read(_plain, keys, "The schema")
        settled = _BLANK | keys | {"_keys": keys, "features": built}
        settled |= {name: tuple(settled[name]) for name in ("identity", "ignore")}
        settled |= {name: dict(settled[name]) for name in ("ranking", "reuse")}
        settled["rules"] = _plain(settled["rules"])
        if isinstance(settled["solution"], list):
            settled["solution"] = tuple(settled["solution"])
        settled["search"] = SearchSettings.of(settled["search"])
        for name, value in settled.items():
            object.__setattr__(self, name, value)
        self._check_roles()
        self._check_settings()
        contradictions.check(self.rule_settings, self.features)

    def _as_written(self) -> dict[str, Any]:
        """The attributes as a file would give them. A default is left out, unless it was given."""
        given = {name: getattr(self, name) for name in (*self._keys, *_KEYS)}
        if isinstance(self.features, Mapping):
            given["features"] = {
                name: each.to_dict() if isinstance(each, Feature) else each
                for name, each in self.features.items()
            }
        if isinstance(self.search, SearchSettings):
            written = self._keys.get("search", {})
            same = SearchSettings.of(written) == self.search
            given["search"] = written if same else self.search.to_dict()
        return {
            name: value
            for name, value in given.items()
            if name in self._keys
            or not isinstance(value, type(_BLANK[name]))
            or value != _BLANK[name]
        }

    @classmethod
    def load(cls, source: "SchemaSource") -> "Schema":
        """Read a schema, and check it.

        Args:
            source: The path of a TOML file, a mapping with the same keys, or a `Schema`.

        Returns:
            The schema. One from a file keeps its comments for `save`.

        Raises:
            InputError: A key is unknown or its value is wrong. The message names the key.
            NotFound: There is no such file.

        Examples:
            >>> Schema.load({"features": {"map": {"type": "categorical"}}}).fields
            ('map', 'id')
        """
        if isinstance(source, Schema):
            return source
        if isinstance(source, str | os.PathLike):
            return cls._from_file(Path(source))
        return cls._from_keys(source)

    @classmethod
    def _from_keys(cls, source: object, **remarks: Any) -> "Schema":
        keys = validation.check(source, _SCHEMA, "")
        return cls(**keys, keys=keys, **remarks)

    @classmethod
    def _from_file(cls, path: Path) -> "Schema":
        import tomllib

        from cbr.core import charsets, warnings

        try:
            with path.open("rb") as file:
                encoding = charsets.encoding_of(file, str(path), "save it as UTF-8", warnings.warn)
            text = path.read_text(encoding)
            return cls._from_keys(tomllib.loads(text), text=text)
        except FileNotFoundError:
            raise NotFound(f"There is no schema file at {path}. Check the path.") from None
        except tomllib.TOMLDecodeError as error:
            from cbr.schema import toml

            raise InputError(f"{path}: {toml.explained(error, text)}") from None
        except UnicodeError as error:
            raise InputError(f"{path} is not text: {error}. Save it as UTF-8.") from None
        except (OSError, ValueError, RecursionError) as error:
            raise InputError(f"{path}: {error}") from None

    @classmethod
    def infer(
        cls,
        records: Any,
        solution: str | Iterable[str] | None = None,
        identity: Iterable[str] = (),
        *,
        id: str | None = None,
        ignore: Iterable[str] = (),
        outcome: str | None = None,
        time: str | None = None,
    ) -> "Schema":
        """Derive a first schema from records: each field's type, and each number's range.

        Args:
            records: Mappings, which may be nested; a pandas or Polars frame; or a `DataFile`.
            solution: The field to recommend, or several.
            identity: The fields that partition the cases.
            id: The field that names a case. By default it is "id" unless that repeats, or else a
                unique column with a name such as "GameID".
            ignore: Fields to store and never score.
            outcome: The field that says how well the solution worked, where higher is better.
            time: The field with each case's date or tick.

        Returns:
            The schema. Saved, it has comments on likely sentinels and outliers.

        Raises:
            InputError: There are no records, one is malformed, or none has a named field.

        Examples:
            >>> Schema.infer([{"hp": 10, "move": "flee"}, {"hp": 90}], "move").to_dict()
            {'solution': 'move', 'features': {'hp': {'type': 'numeric', 'range': [10, 90]}}}
        """
        from cbr.schema import inference

        roles = inference.Roles(solution, identity, id, ignore, outcome, time)
        keys, notes = inference.infer(records, roles)
        return cls._from_keys(keys, notes=notes)

    def to_dict(self) -> dict[str, Any]:
        """Give the schema as plain values.

        Returns:
            A new mapping, which `load` takes and JSON can hold.
        """
        return dict(_plain(self._keys))

    def to_toml(self) -> str:
        """Give the schema as the text of a file.

        Returns:
            TOML, with the comments and layout of the file that the schema came from.
        """
        from cbr.schema import toml

        return toml.dumps(self.to_dict(), self._text, self._notes)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `to_toml` to a file, in UTF-8.

        Args:
            path: The file, which is replaced if it exists.

        Raises:
            InputError: The file cannot be written.
        """
        try:
            validation.path(path).write_text(self.to_toml(), encoding="utf-8")
        except OSError as error:
            raise InputError(f"Cannot write the schema to {path}: {error.strerror}.") from None

    @functools.cached_property
    def digest(self) -> str:
        """A short hash of the keys, by which a result names the schema that it was scored with."""
        encoded = json.dumps(self.to_dict(), sort_keys=True)
        return hashlib.blake2b(encoded.encode(), digest_size=8).hexdigest()

    @functools.cached_property
    def reuse_settings(self) -> ReuseSettings:
        """`reuse` with its defaults filled in."""
        # Rules name options, so numbers are then no longer guessed to be quantities.
        implied = {"type": "categorical"} if self.rules else {}
        return ReuseSettings.of({**implied, **self.reuse})

    @functools.cached_property
    def rule_settings(self) -> tuple[Rule, ...]:
        """`rules` with their conditions and options read."""
        return rules.parse(self, self.rules)

    @functools.cached_property
    def rule_options(self) -> dict[str, Any]:
        """By label, every option that a rule names. No case need have it."""
        return {x: y for rule in self.rule_settings for x, y in rule.options.items()}

    @functools.cached_property
    def rule_fields(self) -> tuple[str, ...]:
        """The fields that the rules read in a query. For a path inside a field, that field."""
        named = (each.field for rule in self.rule_settings for each in rule.conditions)
        return tuple(dict.fromkeys(rules.holder(self, field) for field in named))

    @functools.cached_property
    def _has_weights(self) -> bool:
        """Whether it gives some feature a weight above 0, if only the usual 1."""
        return any(each.to_dict().get("weight") for each in self.features.values())

    @functools.cached_property
    def ranking_settings(self) -> Ranking:
        """`ranking` with its defaults filled in."""
        return Ranking(**self.ranking)

    @functools.cached_property
    def role_readers(self) -> dict[str, Reader]:
        """The column of each role that the schema has: solution, outcome, time and so on."""
        label = solution_labels.reader(self.reuse_settings, self.solution)
        readers = {
            "solution": Reader(self.solution or "", label, coded=True),
            "outcome": Reader(self.outcome or "", self.rewards.any_reward, False, self.rewards),
            "propensity": Reader(self.propensity or "", values.propensity, coded=False),
            "time": Reader(self.time or "", values.instant, coded=False),
            "salience": Reader(self.salience or "", values.fraction, coded=False),
            "confidence": Reader(self.confidence or "", values.fraction, coded=False),
            "half_life": Reader(self.half_life or "", half_life, coded=False),
        }
        return {role: reader for role, reader in readers.items() if reader.field}

    @functools.cached_property
    def rewards(self) -> RewardRange:
        """The units of a reward: its `worst` and its `best`."""
        return RewardRange(*self.reuse_settings.reward_range)

    @functools.cached_property
    def separators(self) -> tuple[Reader, ...]:
        """The column of each field under `reuse.distinct`."""
        return tuple(
            self.features[name].reader if name in self.features else Reader(name, any_label, True)
            for name in self.reuse_settings.distinct
        )

    @functools.cached_property
    def readers(self) -> tuple[Reader, ...]:
        """Every column that a partition needs, the features first and in order."""
        readers = [feature.reader for feature in self.features.values()]
        return tuple(dict.fromkeys([*readers, *self.role_readers.values()]))

    @functools.cached_property
    def scored(self) -> tuple[str, ...]:
        """The fields that a query is compared with: the features and the search fields."""
        return (*self.features, *self.search.names)

    @functools.cached_property
    def fields(self) -> tuple[str, ...]:
        """Every field that the schema mentions."""
        read = [name for reader in self.readers for name in paths.names(reader.field)]
        names = [*read, *self.identity, self.id, *self.search.names, *self.ignore]
        return tuple(map(str, dict.fromkeys([*names, *self.reuse_settings.distinct])))

    @functools.cached_property
    def _typed_fields(self) -> dict[str, bool]:
        """The fields that may hold numbers, dates or truths, and whether each is sure to."""
        typed = {
            name for each in self.readers if not each.coded for name in paths.names(each.field)
        }
        typed |= {name for name, each in self.features.items() if each.type == "boolean"}
        solution_fields = () if self.has_plans else self.solution_fields
        is_numeric = self.reuse_settings.type == "numeric"
        return dict.fromkeys(solution_fields, is_numeric) | dict.fromkeys(typed, True)

    @functools.cached_property
    def solution_fields(self) -> tuple[str, ...]:
        """The fields of the solution, whether there are none, one or several."""
        return paths.names(self.solution)

    @property
    def has_plans(self) -> bool:
        """Whether a solution is a list of steps, which advice merges."""
        return self.reuse_settings.type == "plan"

    @functools.cached_property
    def paths(self) -> tuple[str, ...]:
        """The fields in use whose names may lead into a nested record."""
        with_roles = {
            name for each in self.role_readers.values() for name in paths.names(each.field)
        }
        flat = {
            name for name, each in self.features.items() if type(each.reader.field) is paths.Flat
        }
        not_paths = (set(self.ignore) - with_roles) | flat
        return tuple(name for name in self.fields if "." in name and name not in not_paths)

    @functools.cached_property
    def holders(self) -> frozenset[str]:
        """What the paths lead through: "me" for "me.hp"."""
        return frozenset(prefix for name in self.fields for prefix in paths.prefixes(name))

    def _typed_like(self, other: "Schema") -> "Schema":
        """This schema, with the other's solution type if it has none and the solutions agree."""
        kind = other.reuse_settings.type
        is_settled = "type" in self.reuse or kind in (None, "plan", self.reuse_settings.type)
        if is_settled or self.solution != other.solution:
            return self
        return attrs.evolve(self, reuse={**self.reuse, "type": kind})

    def _check_roles(self) -> None:
        if not self.features and not self.search.names:
            raise InputError("The schema has nothing to score. Add [features] or [search].")
        if reserved := {records.RESERVED, records.STEP}.intersection(self.fields):
            raise InputError(f"The field name {show(min(reserved))} is reserved. Rename it.")
        for role, names in (("identity", self.identity), ("solution", self.solution_fields)):
            if len(set(names)) < len(names):
                raise InputError(f"{role} is {show(names)}. List each field once.")
        solution_labels.check(self.reuse_settings, self.solution)
        apart = {"identity": self.identity, "id": (self.id,), "ignore": self.ignore}
        apart |= {"solution": self.solution_fields, "outcome": paths.names(self.outcome)}
        apart |= {"propensity": paths.names(self.propensity)}
        clashes = [("features", tuple(self.features), role) for role in apart]
        clashes += [("search", self.search.names, "ignore"), ("identity", self.identity, "id")]
        for table, names, role in clashes:
            if both := set(names) & set(apart[role]):
                raise InputError(
                    f"{show(min(both))} is under both {role} and {table}. Give the field one role."
                )

    def _check_settings(self) -> None:
        ranking = self.ranking_settings
        bounds = self.reuse_settings.bounds
        for name in ranking.weights:
            if name not in self.features:
                raise unknown("feature", name, self.features, "ranking.weights")
        if not self.rewards.worst < self.rewards.best:
            expected = "[worst, best]. Put the lower end first"
            raise validation.refuse("reuse.reward_range", self.reuse["reward_range"], expected)
        if bounds and not bounds[0] < bounds[1]:
            expected = "[lowest, highest]. Put the lower end first"
            raise validation.refuse("reuse.bounds", self.reuse["bounds"], expected)
        if not self.search.names and not any(map(ranking.weight_of, self.features.values())):
            raise InputError("Every weight under features is 0. Give one a weight above 0.")


SchemaSource = Schema | Mapping[str, Any] | str | os.PathLike[str]


def json_schema() -> dict[str, Any]:
    """What editors check schema files with; schemas/schema.json holds a copy."""
    dialect = "http://json-schema.org/draft-07/schema#"
    described = validation.json_schema(_SCHEMA)
    entries = [
        validation.json_schema(features.entry_shape(kind)) for kind in features.TYPES.values()
    ]
    described["properties"]["features"]["additionalProperties"] = {"oneOf": entries}
    described["properties"]["rules"]["items"] = rules.json_schema()
    return {"$schema": dialect, "title": "A cbr schema", **described}
