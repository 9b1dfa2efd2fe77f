"""Copying what can still be read from a damaged folder into a new one."""

import collections
import contextlib
import itertools
import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import attrs

from cbr.core import progress, validation
from cbr.core.backend import Key, Point
from cbr.engine import Engine, Plugins
from cbr.errors import InputError, Unavailable, listing, printable, show
from cbr.index import snapshots
from cbr.retention import add
from cbr.schema.schema import Schema, SchemaSource
from cbr.storage import history_fields, journal, keys, locations, supersession
from cbr.storage.header import Header
from cbr.storage.ingest import checking
from cbr.storage.ingest.checking import Entry
from cbr.storage.store import EVERY_CASE, LOG

if TYPE_CHECKING:
    from cbr_backends.salvage import Salvage


@attrs.frozen
class Rescue:
    """What `rescue` gives back.

    Attributes:
        cases: How many cases were copied, superseded ones among them.
        lost: How many stored records could not be read. Each was a case, an outcome or a note on
            one. If `complete` is None, more may be missing.
        complete: Whether everything was copied. None where that cannot be told, for the folder has
            no record of what it held: as after a crash, or if that record is what was damaged.
        lost_cases: The keys of those lost cases whose ids are still legible.
        damage: What is wrong with the folder, in words.
    """

    cases: int
    lost: int
    complete: bool | None
    lost_cases: list[dict[str, str]]
    damage: list[str]

    def to_dict(self) -> dict[str, Any]:
        """Give the same as plain values.

        Returns:
            The JSON of `cbr rescue --json`.
        """
        return attrs.asdict(self)


def _schema(salvaged: "Salvage", given: SchemaSource | None, name: str) -> Schema:
    try:
        stored = Header.loads(salvaged.header or "", name).schema
    except Unavailable as error:
        if given is None:
            raise InputError(
                f"The schema of {name} is lost or has changed. Give the one that it was made with, "
                "as schema (--schema on the command line)."
            ) from error
        return Schema.load(given)
    return stored if given is None else Schema.load(given)


def _points(salvaged: "Salvage") -> list[Point]:
    """What is stored, once the changes that a crash cut short are carried out."""
    points = {point.address: point for point in salvaged.points.values()}
    for unfinished in [x for x in points.values() if x.kind == "journal" and x.stamp > 0]:
        points.update((point.address, point) for point in journal.points_in(unfinished))
    return list(points.values())


def _by_case(points: list[Point]) -> dict[Key, list[Point]]:
    by_case = collections.defaultdict(list)
    for point in points:
        if point.kind in (*EVERY_CASE, "outcome"):
            by_case[point.key].append(point)
    return by_case


def _entries(schema: Schema, cases: Mapping[Key, list[Point]]) -> Iterator[Entry]:
    for key, points in sorted(cases.items(), key=lambda item: min(x.stamp for x in item[1])):
        case, note = supersession.split(next(x for x in points if x.kind != "outcome"))
        if len(key[0]) != len(schema.identity):
            raise InputError(
                f"The cases have {len(key[0])} identity values, and the schema has the fields "
                f"{show(schema.identity)}. Give the schema that the base was made with."
            )
        entry = checking.searchable(schema, key, case)
        entry.history = history_fields.stored([x for x in points if x.kind == "outcome"])
        if note:
            entry.superseded, entry.text = note, ""
        yield entry


def _need_new(output: str | os.PathLike[str]) -> None:
    path = validation.path(output)
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        held = listing(x.name for x in itertools.islice(path.glob("*"), 3)) or "a file"
        raise InputError(f"{printable(str(path))} holds {held}. Rescue into a new or empty folder.")


def rescue(
    folder: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    schema: SchemaSource | None = None,
    encoders: Mapping[str, Any] | None = None,
    progress: progress.Progress | None = None,
) -> Rescue:
    """Copy what can still be read from a damaged folder into a new one, and report the rest.

    The damaged folder is not changed. A record that fails its checksum is left out. Text is
    encoded anew, and all the records are in memory meanwhile.

    Args:
        folder: The damaged base.
        output: A new or empty folder.
        schema: The base's schema, for when its own is lost or has changed.
        encoders: Your own text encoders, by the names that the schema gives them.
        progress: Called now and then with the stage, the records done, and the total.

    Returns:
        What was copied, what was lost, and what is wrong with the folder.

    Raises:
        InputError: The output is not empty, or the schema is lost and none was given.
        NotFound: There is no base in the folder.
        Unavailable: Another handle holds the folder, or a model failed.
    """
    from cbr_backends import salvage

    source = validation.path(folder)
    _need_new(output)
    if source.resolve() in validation.path(output).resolve().parents:
        raise InputError("The output is inside the damaged folder. Name a place beside it.")
    salvaged = salvage.read(source)
    loaded = _schema(salvaged, schema, printable(str(folder)))
    for copy in salvaged.copies:
        for point in snapshots.points(loaded, copy):
            salvaged.take(point)
    expected = salvaged.stored if salvaged.expected is None else salvaged.expected
    lost = max(0, expected - len(salvaged.points))
    points = _points(salvaged)
    cases = _by_case(points)
    orphans = sorted(key for key, own in cases.items() if all(x.kind == "outcome" for x in own))
    lost += sum(len(cases.pop(key)) for key in orphans)
    plugins = Plugins.of(encoders, None, None, required=False)
    target = validation.path(output)
    engine = Engine.open(lambda: locations.open_backend(target, None, None), loaded, plugins)
    with contextlib.closing(engine.store):
        add.store_entries(engine, _entries(loaded, cases), progress)
        engine.store.write([point for point in points if point.kind in LOG])
    complete = None if salvaged.expected is None and not lost else not lost
    harmed = {key for key in salvaged.unreadable if key and len(key[0]) == len(loaded.identity)}
    lost_cases = [
        keys.to_mapping(loaded, key) for key in sorted({*orphans, *harmed} - cases.keys())
    ]
    return Rescue(len(cases), lost, complete, lost_cases, salvaged.faults)
