"""A first schema, from the records themselves."""

import abc
import functools
import itertools
from collections.abc import Callable, Container, Iterable, Mapping
from typing import Any

import attrs

from cbr.core import frames, limits, paths, records, validation, values
from cbr.core.warnings import warn
from cbr.errors import InputError, unknown
from cbr.schema.id_fields import Repeats, row_counters
from cbr.schema.profile import id_like
from cbr.schema.solution_type import Tally
from cbr.schema.structure import Structure

TEXT_HEAVY_WEIGHT = 0.9
TEXT_HEAVY_WORDS = 20


def _names(given: Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else validation.read(values.drained, given, "The list")


def _solution(given: str | Iterable[str] | None) -> str | tuple[str, ...] | None:
    return given if given is None or isinstance(given, str) else tuple(_names(given))


@attrs.frozen
class Roles:
    """What the caller says of some fields. All others are inferred."""

    solution: str | tuple[str, ...] | None = attrs.field(converter=_solution)
    identity: list[str] = attrs.field(converter=_names)
    id: str | None
    ignore: list[str] = attrs.field(converter=_names)


class Untyped(abc.ABC):
    """Records whose reading depends on their roles: in a file, an id of 007 is not the number 7."""

    _exact = False
    """Whether they come from a base, so that a word among numbers is no slip."""

    @abc.abstractmethod
    def _typed_for(self, roles: Roles) -> tuple[Roles, Iterable[tuple[str, Any]]]:
        """The roles under the records' own names, and each record with its place."""


def _profiles(
    placed: Iterable[tuple[str, Any]], repeats: Repeats, see: Callable[[records.Record], None]
) -> tuple[dict[str, Structure], int]:
    profiles: dict[str, Structure] = {}
    count = 0
    for place, record in placed:
        count += 1
        repeats.see(record := records.plain_record(record, place), place)
        see(record)
        record.pop(records.RESERVED, None)
        for name, value in record.items():
            if name not in profiles:
                profiles[name] = Structure(name)
            if value is not None:
                profiles[name].see(value, place)
        if len(profiles) > 2 * limits.FEATURES:
            raise InputError(f"{place} has fields past the limit of {limits.FEATURES:,} features.")
    if not count:
        raise InputError("There are no records to infer a schema from. Give a schema instead.")
    return profiles, count


def _see_solution(tally: Tally, field: paths.Field | None, record: records.Record) -> None:
    """An exported case may stand for several experiences."""
    if (solution := paths.value_at(record, field)) is not None:
        history = values.structure(record.get(records.RESERVED))
        history = history if isinstance(history, dict) else {}
        tally.see(solution, count if type(count := history.get("count")) is int else 1)


def _id_among(free: Mapping[str, Structure], whole: Container[str], repeats: Repeats) -> str | None:
    """A field called id, or else a like-named one among the `whole`, which have no gaps."""
    called_id = [name for name in free if name.casefold() == "id"]
    spotted = [name for name, each in free.items() if id_like(each) and name in whole]
    for name in called_id + spotted:
        if name not in repeats.found:
            return name
        if name in called_id:
            warn(
                f"{repeats.found[name]}, so it is not taken for the id, and every record is kept. "
                "If it is the id, say so with --id, and name what tells them apart with --identity."
            )
    return None


def _declared(given: Any) -> dict[str, Mapping[str, Any]]:
    """The features that a frame's own column types call for."""
    found: dict[str, Mapping[str, Any]] = {}
    columns = frames.categories(frames.with_labels(given)) if frames.is_frame(given) else {}
    for name, order in columns.items():
        levels = [records.plain(level) for level in order or ()]
        ordinal = len({values.category(level) for level in levels}) == len(levels) > 1
        found[name] = {"type": "categorical"} | ({"levels": levels} if ordinal else {})
    return found


def infer(given: Any, roles: Roles) -> tuple[dict[str, Any], dict[str, str]]:
    """A schema's keys, and by dotted key, what a person should know about each."""
    if isinstance(given, Untyped):
        roles, placed = given._typed_for(roles)
    else:
        placed = records.placed(given, known=(), typed=None)
    solution, identity, id, ignore = roles.solution, roles.identity, roles.id, list(roles.ignore)
    tally, repeats = Tally(), Repeats(identity)
    outermost, count = _profiles(placed, repeats, functools.partial(_see_solution, tally, solution))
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
    unscored = row_counters(outermost)
    if isinstance(given, Untyped) and repeats.are_accidental("id"):
        repeats.found.pop("id", None)  # Adding a file stops at the row, which is the better help.
    if id is None:
        id = _id_among(free, [x for x, each in outermost.items() if each.count == count], repeats)
        unscored += [name for name in repeats.found if name.casefold() == "id"]
        if id is None and "id" in repeats.found and "id" in free:
            id = next(x for n in itertools.count() if (x := "case_id" + "_" * n) not in profiles)
    free.pop(id or "id", None)

    notes = {"": f"Inferred from {count:,} records. A weight is 1 unless you add one."}
    features, texts, declared = {}, [], _declared(given)
    strict = not (isinstance(given, Untyped) and given._exact)
    for name, profile in free.items():
        if name in declared and profile.count and name not in unscored:
            features[name] = declared[name]
        elif profile.prose:
            texts.append(name)
        elif name in unscored or id_like(profile) or not (entry := profile.feature(strict=strict)):
            ignore.append(name)
            notes["ignore"] = (
                "stored, but not scored: ids, row numbers, empty columns and values of mixed form"
            )
        else:
            features[name], notes[f"features.{name}"] = entry
        if profile.doubt and name not in (*ignore, *declared):
            warn(profile.doubt)

    keys: dict[str, Any] = {"identity": identity, "id": id, "solution": solution, "ignore": ignore}
    keys["features"] = features
    if isinstance(solution, str) and solution in profiles and profiles[solution].listed:
        notes["solution"] = 'voted on whole; for steps to merge, set type = "plan" under [reuse]'
    if tally.type:
        keys["reuse"] = {"type": tally.type}
        notes["reuse.type"] = '"categorical" chooses among the numbers; "numeric" estimates one'
    if texts:
        keys["search"] = {"fields": texts, "bm25": "english"}
        notes["search.bm25"] = 'keywords; add dense = "Xenova/all-MiniLM-L6-v2" for meaning'
        if features and sum(free[name].words for name in texts) >= TEXT_HEAVY_WORDS * count:
            keys["ranking"] = {"vector_weight": TEXT_HEAVY_WEIGHT}
            notes["ranking.vector_weight"] = "high, so that weak fields do not swamp the text"
    return {key: value for key, value in keys.items() if value}, notes
