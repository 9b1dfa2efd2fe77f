"""The schema of a case base."""

import functools
import hashlib
import json
import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import attrs

from cbr import limits, records, values
from cbr.errors import InputError, Misfit, NotFound, show, unknown
from cbr.schema import features, rules
from cbr.schema.features import Feature, Reader
from cbr.schema.ranking import RANKING
from cbr.schema.search import SEARCH, SearchSettings

_REUSE = {
    "type": rules.choice("categorical", "numeric").told("Vote on the solution, or estimate it."),
    "sharpness": rules.WEIGHT.told("A case's vote is its score to this power; 1 by default."),
    "smoothing": rules.POSITIVE.told("How many cases' worth of doubt confidence starts with."),
}
SCHEMA = rules.table(
    {
        "name": rules.TEXT,
        "identity": rules.many(rules.NAME, most=32).told("The fields that partition the cases."),
        "id": rules.NAME.told('The field that names a case; "id" by default.'),
        "solution": rules.NAME.told("The field that a recommendation reuses."),
        "outcome": rules.NAME.told("The field with a reward from 0 to 1."),
        "time": rules.NAME.told("The field with a date, or a number such as a game tick."),
        "salience": rules.NAME.told("The field with an importance from 0 to 1."),
        "ignore": rules.many(rules.NAME).told("Fields that are stored and never scored."),
        "features": rules.named(features.FEATURE).told("The fields that give similarity."),
        "search": SEARCH.told("Free text and vectors."),
        "ranking": RANKING.told("Defaults that a query may override."),
        "reuse": rules.table(_REUSE).told("How matches become a recommendation."),
    }
)
_ROLE_READERS = {
    "solution": lambda name: Reader(name, values.category, coded=True),
    "outcome": lambda name: Reader(name, values.fraction, coded=False),
    "time": lambda name: Reader(name, values.instant, coded=False),
    "salience": lambda name: Reader(name, values.fraction, coded=False),
}


@attrs.frozen(slots=False, kw_only=True)
class Schema:
    """The role of each field. Make one with `load` or `infer`."""

    name: str = ""
    identity: tuple[str, ...] = ()
    id: str = "id"
    solution: str | None = None
    outcome: str | None = None
    time: str | None = None
    salience: str | None = None
    ignore: tuple[str, ...] = ()
    features: Mapping[str, Feature]
    search: SearchSettings
    ranking: Mapping[str, Any] = attrs.field(factory=dict)
    reuse: Mapping[str, Any] = attrs.field(factory=dict)
    _keys: Mapping[str, Any] = attrs.field(eq=False, repr=False)

    @classmethod
    def load(cls, source: "SchemaSource") -> "Schema":
        """Read a TOML file, or a mapping of the same shape."""
        if isinstance(source, Schema):
            return source
        if isinstance(source, str | os.PathLike):
            return cls._from_file(Path(source))
        keys = SCHEMA.read(source, "")
        if len(entries := keys.get("features", {})) > limits.FEATURES:
            raise InputError(
                f"The schema has {len(entries):,} features, past the limit of {limits.FEATURES:,}."
            )
        built = {
            "features": {name: features.build(name, entry) for name, entry in entries.items()},
            "search": SearchSettings.of(keys.get("search", {})),
        }
        schema = cls(**(keys | built), keys=keys)
        schema._check_roles()
        return schema

    @classmethod
    def _from_file(cls, path: Path) -> "Schema":
        from cbr.files.text import decode

        try:
            return cls.load(tomllib.loads(re.sub("\r\n?", "\n", decode(path.read_bytes()))))
        except FileNotFoundError:
            raise NotFound(f"There is no schema file at {path}. Check the path.") from None
        except (OSError, ValueError, RecursionError) as error:
            raise InputError(f"{path}: {error}") from None

    @classmethod
    def infer(
        cls,
        records: Any,
        solution: str | None = None,
        identity: Iterable[str] = (),
        *,
        id: str | None = None,
        ignore: Iterable[str] = (),
    ) -> "Schema":
        """Derive types and ranges from records."""
        from cbr.records import placed
        from cbr.schema.inference import infer

        return infer(placed(records), solution, identity, id, ignore).schema

    def to_dict(self) -> dict[str, Any]:
        """The schema as a mapping that `load` takes."""
        return dict(records.plain(self._keys, depth=-4))

    def save(self, path: str | os.PathLike[str]) -> None:
        from cbr.schema.writing import to_toml

        try:
            Path(path).write_text(to_toml(self), encoding="utf-8")
        except OSError as error:
            raise InputError(f"Cannot write the schema to {path}: {error.strerror}.") from None

    @functools.cached_property
    def digest(self) -> str:
        spelled = json.dumps(self.to_dict(), sort_keys=True)
        return hashlib.blake2b(spelled.encode(), digest_size=8).hexdigest()

    @functools.cached_property
    def role_readers(self) -> dict[str, Reader]:
        """The column of each of solution, outcome, time and salience that the schema has."""
        names = {role: getattr(self, role) for role in _ROLE_READERS}
        return {role: _ROLE_READERS[role](name) for role, name in names.items() if name}

    @functools.cached_property
    def readers(self) -> tuple[Reader, ...]:
        """Every column that a partition needs, the features first and in order."""
        readers = [feature.reader for feature in self.features.values()]
        return tuple(dict.fromkeys([*readers, *self.role_readers.values()]))

    @functools.cached_property
    def fields(self) -> tuple[str, ...]:
        """Every field that the schema mentions."""
        scored = [reader.field for reader in self.readers]
        names = [*scored, *self.identity, self.id, *self.search.names, *self.ignore]
        return tuple(dict.fromkeys(names))

    def _check_roles(self) -> None:
        try:
            self.to_dict()
        except Misfit as misfit:
            raise InputError(f"The schema has a value that is {misfit}.") from None
        if not self.features and not self.search.names:
            raise InputError("The schema has nothing to score. Add [features] or [search].")
        if records.RESERVED in self.fields:
            raise InputError(f"The field name {show(records.RESERVED)} is reserved. Rename it.")
        if len(set(self.identity)) < len(self.identity):
            raise InputError(f"identity is {show(self.identity)}. List each field once.")
        apart = {"identity": self.identity, "id": (self.id,), "ignore": self.ignore}
        apart |= {role: (getattr(self, role),) for role in ("solution", "outcome")}
        clashes = [("features", tuple(self.features), role) for role in apart]
        clashes += [("search", self.search.names, "ignore"), ("identity", self.identity, "id")]
        for table, names, role in clashes:
            for name in sorted(set(names) & set(apart[role])):
                raise InputError(
                    f"{show(name)} is under both {role} and {table}. Give the field one role."
                )
        for name in self.ranking.get("weights", {}):
            if name not in self.features:
                raise unknown("feature", name, self.features, "ranking.weights")
        if not self.search.names and not any(each.weight for each in self.features.values()):
            raise InputError("Every weight under features is 0. Give one a weight above 0.")


SchemaSource = Schema | Mapping[str, Any] | str | os.PathLike[str]


def json_schema() -> dict[str, Any]:
    """What editors check schema files with; schemas/schema.json holds a copy."""
    draft = "http://json-schema.org/draft-07/schema#"
    return {"$schema": draft, "title": "A cbr schema", **SCHEMA.json}
