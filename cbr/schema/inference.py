"""A first schema, from the records themselves."""

import abc
import collections
import functools
from collections.abc import Callable, Container, Iterable, Mapping
from typing import Any, NamedTuple

import attrs

from cbr.core import frames, limits, paths, records, validation, values
from cbr.core.warnings import warn
from cbr.errors import InputError, listing, printable, unknown
from cbr.schema.id_fields import KeyCheck, row_counters
from cbr.schema.language import language_remark
from cbr.schema.profile import Profile, id_like
from cbr.schema.reuse import RewardRange
from cbr.schema.solution_type import Tally
from cbr.schema.structure import Structure
from cbr.schema.unscored import why_unscored

TEXT_HEAVY_WEIGHT = 0.9
TEXT_HEAVY_WORDS = 20


def _names(given: Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else validation.read(values.drained, given, "The list")


def _solution(given: str | Iterable[str] | None) -> str | tuple[str, ...] | None:
    return given if given is None or isinstance(given, str) else tuple(_names(given))


@attrs.frozen
class Roles:
    """The roles that the caller gives to some fields. All others are inferred."""

    solution: str | tuple[str, ...] | None = attrs.field(converter=_solution)
    identity: list[str] = attrs.field(converter=_names)
    id: str | None
    ignore: list[str] = attrs.field(converter=_names)
    outcome: str | None
    time: str | None

    @property
    def active(self) -> list[str]:
        """The fields that have a role other than being ignored."""
        solution = self.solution if isinstance(self.solution, tuple) else (self.solution,)
        names = (*solution, self.id, *self.identity, self.outcome, self.time)
        return [name for name in names if name is not None]

    @property
    def named(self) -> list[str]:
        return [*self.active, *(name for name in self.ignore if name is not None)]


class Untyped(abc.ABC):
    """Records whose reading depends on their roles: in a file, an id of 007 is not the number 7."""

    _exact = False
    """Whether they come from a base, so that a word among numbers is no typo."""
    _stops_at_bad_rows = True

    @abc.abstractmethod
    def _typed_for(self, roles: Roles) -> tuple[Roles, Iterable[tuple[str, Any]]]:
        """The roles under the records' own names, and each record with its place."""


def _profiles(
    placed: Iterable[tuple[str, Any]], keys: KeyCheck, see: Callable[[records.Record], None]
) -> tuple[dict[str, Structure], int]:
    profiles: dict[str, Structure] = {}
    count = 0
    for place, given in placed:
        count += 1
        record = records.plain_record(given, place)
        keys.see(record, place)
        see(record)
        record.pop(records.RESERVED, None)
        record.pop(records.STEP, None)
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
        count = history.get("count") if isinstance(history, dict) else None
        tally.see(solution, count if type(count) is int else 1, case=record.copy)


def _id_among(
    free: Mapping[str, Structure], complete: Container[str], faults: Mapping[str, str]
) -> str | None:
    """A field called id, or else one with a like name that is `complete`: no record lacks it."""
    called_id = [name for name in free if name.casefold() == "id"]
    spotted = [name for name, each in free.items() if id_like(each) and name in complete]
    for name in called_id + spotted:
        if name not in faults:
            return name
        if name in called_id:
            warn(
                f"{faults[name]}, so it is not taken for the id, and every record is kept. If a "
                "row is there twice, remove one. If ids repeat across tenants or the like, name "
                "that field with --identity."
            )
    return None


def _declared_features(given: Any) -> dict[str, Mapping[str, Any]]:
    """The features that a frame's own column types call for."""
    features: dict[str, Mapping[str, Any]] = {}
    columns = frames.categories(frames.with_labels(given)) if frames.is_frame(given) else {}
    for name, order in columns.items():
        levels = [records.plain(level) for level in order or ()]
        ordinal = len({values.category(level) for level in levels}) == len(levels) > 1
        features[name] = {"type": "categorical"} | ({"levels": levels} if ordinal else {})
    return features


def _opened(outermost: Mapping[str, Structure], roles: Roles) -> dict[str, Structure]:
    """The profiles by path, with each mapping that only holds other fields replaced by those."""
    named = roles.named
    opened = (part for each in outermost.values() for part in each.opened(named))
    # Where a path and a flat field share a name, the flat one is what is read.
    profiles = {each.name: outermost.get(each.name, each) for each in opened}
    for name in named:
        is_held = any(prefix in profiles for prefix in paths.prefixes(name))
        if name not in profiles and name not in outermost and not is_held:
            raise unknown("field", name, profiles)
    return profiles


def _ignored(profiles: Container[str], roles: Roles) -> list[str]:
    """The fields to ignore. One that holds a field with a role must not be scored."""
    named = roles.named
    ignore = list(roles.ignore)
    for name in roles.active:
        holders = [prefix for prefix in paths.prefixes(name) if prefix in profiles]
        ignore += [holder for holder in holders if holder not in (*named, *ignore)]
    return ignore


def _unused_id(profiles: Container[str]) -> str:
    name = "case_id"
    while name in profiles:
        name += "_"
    return name


class _Uses(NamedTuple):
    """What becomes of the fields that have no role."""

    features: dict[str, Mapping[str, Any]]
    texts: list[str]
    ignored: dict[str, str]
    """By field, why it is not scored."""
    notes: dict[str, str]


def _uses(given: Any, free: Mapping[str, Structure], unscored: Mapping[str, str]) -> _Uses:
    uses = _Uses(features={}, texts=[], ignored={}, notes={})
    declared = _declared_features(given)
    strict = not (isinstance(given, Untyped) and given._exact)
    for name, profile in free.items():
        if name in declared and profile.count and name not in unscored:
            uses.features[name] = declared[name]
        elif name in unscored:
            uses.ignored[name] = unscored[name]
        elif profile.prose:
            uses.texts.append(name)
        elif id_like(profile):
            uses.ignored[name] = "ids"
        elif proposal := profile.feature(strict=strict):
            uses.features[name], uses.notes[f"features.{name}"] = proposal
        else:
            uses.ignored[name] = "values of mixed form" if profile.count else "empty"
        if profile.warning and name not in (*uses.ignored, *declared):
            warn(profile.warning)
    if uses.ignored:
        uses.notes["ignore"] = f"stored, but not scored: {_by_reason(uses.ignored)}"
    return uses


def _by_reason(ignored: Mapping[str, str]) -> str:
    names = collections.defaultdict(list)
    for name, reason in ignored.items():
        names[reason].append(name)
    return "; ".join(f"{reason} ({listing(each, 3)})" for reason, each in names.items())


def _unscored(free: Mapping[str, Structure], known: Mapping[str, str]) -> dict[str, str]:
    """By field, why it says nothing of how alike cases are. `known` has those found already."""
    reasons = {name: why for name, each in free.items() if (why := why_unscored(each))}
    others = (each for name, each in free.items() if name not in reasons and name not in known)
    has_more = any(each.count and not id_like(each) for each in others)
    return (reasons if has_more else {}) | dict(known)  # A poor feature is better than none.


def _solution_notes(profile: Structure, kind: str | None) -> dict[str, str]:
    if profile.listed:
        return {"solution": 'voted on whole; for steps to merge, set type = "plan" under [reuse]'}
    marks = ", ".join(map(values.spelling, profile.sentinels)) if kind == "numeric" else ""
    if not marks:
        return {}
    advice = f"if {marks} means unknown, leave those cells empty, or it will enter the estimates"
    warn(f"The solution {printable(profile.name)} has a likely sentinel: {advice}.")
    return {"solution": f"likely a sentinel: {advice}"}


def _solution_type(tally: Tally, profile: Profile | None) -> str | None:
    is_code = profile is not None and profile.is_label and profile.has_only_numbers
    return "categorical" if is_code else tally.type


def _need_readable(profile: Profile, read: Callable[[Any], object], role: str) -> None:
    for value in profile.sample:
        validation.read(read, value, f"The {role} {printable(profile.name)}")


def _reward_range(outcome: Profile) -> list[float] | None:
    """The span of the outcomes, if the default of 0 to 1 does not hold them."""
    _need_readable(outcome, RewardRange(0, 1).any_reward, "outcome")
    low, high = outcome.span
    if low >= 0 and high <= 1:
        return None
    return [int(end) if end % 1 == 0 else end for end in (min(0, low), max(1, high))]


def infer(given: Any, roles: Roles) -> tuple[dict[str, Any], dict[str, str]]:
    """A schema's keys, and by dotted key, what a person should know about each."""
    if isinstance(given, Untyped):
        roles, placed = given._typed_for(roles)
    else:
        placed = records.placed(given, known=(), typed=None)
    solution = roles.solution

    # Read the records.
    tally = Tally()
    check = KeyCheck(roles.identity, roles.id)
    outermost, count = _profiles(placed, check, functools.partial(_see_solution, tally, solution))
    profiles = _opened(outermost, roles)
    if isinstance(given, Untyped) and given._stops_at_bad_rows:
        check.need_sound_choice()  # Or the file could not be added with its own draft.
    ignore = _ignored(profiles, roles)
    taken = (*roles.named, *ignore)
    free = {name: profile for name, profile in profiles.items() if name not in taken}

    # Find the id.
    id = roles.id
    unscored = dict.fromkeys(row_counters(outermost), "row numbers")
    if id is None:
        complete = [name for name, profile in outermost.items() if profile.count == count]
        id = _id_among(free, complete, check.faults)
        if id is None and ("id" in check.faults or "id" in roles.identity):
            id = _unused_id({*profiles, *outermost})
    unscored |= {name: "ids that repeat" for name in check.faults if name.casefold() == "id"}
    free.pop(id or "id", None)

    # Give each other field its use, and write the keys.
    uses = _uses(given, free, _unscored(free, unscored))
    features, texts = uses.features, uses.texts
    notes = {"": f"Inferred from {count:,} records. A weight is 1 unless you add one."} | uses.notes
    keys: dict[str, Any] = {
        "identity": roles.identity,
        "id": id,
        "solution": solution,
        "outcome": roles.outcome,
        "time": roles.time,
        "ignore": [*ignore, *uses.ignored],
        "features": features,
    }
    tally.features = features
    solution_profile = profiles.get(solution) if isinstance(solution, str) else None
    if kind := _solution_type(tally, solution_profile):
        keys["reuse"] = {"type": kind}
        notes["reuse.type"] = '"categorical" chooses among the numbers; "numeric" estimates one'
    if solution_profile:
        notes |= _solution_notes(solution_profile, kind)
    if roles.outcome in profiles and (rewards := _reward_range(profiles[roles.outcome])):
        keys.setdefault("reuse", {})["reward_range"] = rewards
        notes["reuse.reward_range"] = "the worst and best outcome; widen it to allow for more"
    if roles.time in profiles:
        _need_readable(profiles[roles.time], values.instant, "time")
        if kind == "numeric" and (proposal := profiles[roles.time].feature()):
            features[roles.time] = proposal[0]
            notes[f"features.{roles.time}"] = "a feature too, for the trend"
    if texts:
        keys["search"] = {"fields": texts, "bm25": "english"}
        notes["search.fields"] = 'by keywords; add dense = "Xenova/all-MiniLM-L6-v2" for meaning'
        notes["search.bm25"] = language_remark(free[name].sample for name in texts)
        if features and sum(free[name].words for name in texts) >= TEXT_HEAVY_WORDS * count:
            keys["ranking"] = {"vector_weight": TEXT_HEAVY_WEIGHT}
            notes["ranking.vector_weight"] = "high, so that weak fields do not swamp the text"
    return {key: value for key, value in keys.items() if value}, notes
