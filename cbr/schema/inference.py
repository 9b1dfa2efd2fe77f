"""A first schema, from the records themselves."""

import abc
from collections.abc import Iterable
from typing import Any

import attrs

from cbr import limits, paths, records
from cbr.errors import InputError, unknown
from cbr.schema.profile import id_like
from cbr.schema.structure import Structure

TEXT_HEAVY_WEIGHT = 0.9
TEXT_HEAVY_WORDS = 20


def _names(given: Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def _solution(given: str | Iterable[str] | None) -> str | tuple[str, ...] | None:
    return given if given is None or isinstance(given, str) else tuple(given)


@attrs.frozen
class Roles:
    """What the caller says of some fields. All others are inferred."""

    solution: str | tuple[str, ...] | None = attrs.field(converter=_solution)
    identity: list[str] = attrs.field(converter=_names)
    id: str | None
    ignore: list[str] = attrs.field(converter=_names)


class Untyped(abc.ABC):
    """Records whose reading depends on their roles: in a file, an id of 007 is not the number 7."""

    @abc.abstractmethod
    def _typed_for(self, roles: Roles) -> tuple[Roles, Iterable[tuple[str, Any]]]:
        """The roles under the records' own names, and each record with its place."""


def _profiles(placed: Iterable[tuple[str, Any]]) -> tuple[dict[str, Structure], int]:
    profiles: dict[str, Structure] = {}
    count = 0
    for place, record in placed:
        count += 1
        for name, value in records.plain_record(record, place).items():
            if name not in profiles:
                profiles[name] = Structure(name)
            if value is not None:
                profiles[name].see(value, place)
        if len(profiles) > 2 * limits.FEATURES:
            raise InputError(f"{place} has fields past the limit of {limits.FEATURES:,} features.")
    if not count:
        raise InputError("There are no records to infer a schema from. Give a schema instead.")
    profiles.pop(records.RESERVED, None)
    return profiles, count


def infer(given: Any, roles: Roles) -> tuple[dict[str, Any], dict[str, str]]:
    """A schema's keys, and by dotted key, what a person should know about each."""
    if isinstance(given, Untyped):
        roles, placed = given._typed_for(roles)
    else:
        placed = records.placed(given)
    solution, identity, id, ignore = roles.solution, roles.identity, roles.id, list(roles.ignore)
    outermost, count = _profiles(placed)
    solved = solution if isinstance(solution, tuple) else (solution,)
    taken = [name for name in (*solved, id, *identity, *ignore) if name is not None]
    opened = (part for each in outermost.values() for part in each.opened(taken))
    # Where a path and a flat field share a name, the flat one is what is read.
    profiles = {each.name: outermost.get(each.name, each) for each in opened}
    for name in taken:
        holders = [x for x in paths.prefixes(name) if x in profiles]
        if name not in profiles and name not in outermost and not holders:
            raise unknown("field", name, profiles)
        if name in (*solved, id, *identity):  # What holds a solution must not be scored.
            ignore += [x for x in holders if x not in (*taken, *ignore)]
    free = {name: profile for name, profile in profiles.items() if name not in (*taken, *ignore)}
    if id is None:
        called_id = [name for name in free if name.casefold() == "id"]
        spotted = [name for name, each in free.items() if id_like(each) and each.count == count]
        spotted = [name for name in spotted if name in outermost]
        id = next(iter(called_id + spotted), None)
    free.pop(id or "id", None)

    notes = {"": f"Inferred from {count:,} records. A weight is 1 unless you add one."}
    features, texts = {}, []
    for name, profile in free.items():
        if profile.prose:
            texts.append(name)
        elif id_like(profile) or not (entry := profile.feature()):
            ignore.append(name)
            notes["ignore"] = "stored, but not scored: ids, empty columns and values of mixed form"
        else:
            features[name], notes[f"features.{name}"] = entry

    keys: dict[str, Any] = {"identity": identity, "id": id, "solution": solution, "ignore": ignore}
    keys["features"] = features
    if isinstance(solution, str) and solution in profiles and profiles[solution].listed:
        notes["solution"] = 'voted on whole; for steps to merge, set type = "plan" under [reuse]'
    if texts:
        keys["search"] = {"fields": texts, "bm25": "english"}
        notes["search.bm25"] = 'keywords; add dense = "Xenova/all-MiniLM-L6-v2" for meaning'
        if features and sum(free[name].words for name in texts) >= TEXT_HEAVY_WORDS * count:
            keys["ranking"] = {"vector_weight": TEXT_HEAVY_WEIGHT}
            notes["ranking.vector_weight"] = "high, so that weak fields do not swamp the text"
    return {key: value for key, value in keys.items() if value}, notes
