"""The commands that put cases into a base, and take them out."""

import collections
import contextlib
import hashlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from cbr import opening, records, wiring
from cbr.cli import command, sources, terminal, words
from cbr.cli.command import Arguments, Command, flag
from cbr.cli.terminal import Page
from cbr.errors import InputError, NotFound, listing, show, unknown
from cbr.files.writing import WRITERS
from cbr.protocols import Selection
from cbr.schema.model import Schema
from cbr.schema.writing import to_toml
from cbr.storage import header, keys, transfer

_LISTED = 20


def _cases(count: int) -> str:
    return f"{count:,} case{'s' * (count != 1)}"


def init(arguments: Arguments) -> None:
    """Print a first schema for a file.

    cbr init cars.csv --solution price > cars.toml
    cbr init games.xlsx --id game --identity tenant --ignore player
    """
    with sources.importing(arguments.file, arguments) as job:
        draft = job.draft()
    print(to_toml(draft.schema, draft.notes), end="")


def add(arguments: Arguments) -> None:
    """Add a file's records to a base, which is created if need be.

    cbr add saves/cars cars.csv
    cbr add saves/tactics battles.xlsx --schema skirmish.toml --set tenant=acme
    cbr add http://localhost:6333 cases.jsonl --collection cars
    """
    given = arguments.schema and sources.with_roles(Schema.load(arguments.schema), arguments)
    with (
        contextlib.closing(wiring.backend(arguments.source, arguments.collection)) as backend,
        sources.importing(arguments.file, arguments) as job,
    ):
        marked = records.encode([job.file.digest, sorted(arguments.set)]).encode()
        suffix = f"-{hashlib.blake2b(marked, digest_size=6).hexdigest()}"
        if backend.read_header() is not None:
            base = sources.open_base(arguments, backend)
            spool = job.checked(base.schema, base._store.header.dimension, suffix)
        else:
            # A first file that fails must not leave an empty base with its schema behind.
            schema = given or job.draft().schema
            spool = job.checked(schema, None, suffix)
            base = opening.open(backend, schema)
        with base:
            count = sources.store(base, spool)
            if given and given.digest != base._store.header.schema.digest:
                terminal.warn(
                    "The base keeps its schema. `cbr migrate BASE --schema FILE` stores another."
                )
            skipped = f", skipped {job.file.count - count:,}" * (count < job.file.count)
            print(f"Added {_cases(count)}{skipped}. The base holds {len(base):,}.")


@contextlib.contextmanager
def _output(path: str | None) -> Iterator[IO[bytes]]:
    """An export that fails leaves an earlier one as it was."""
    if path is None:
        yield sys.stdout.buffer
        return
    if Path(path).exists() and not Path(path).is_file():
        with Path(path).open("wb") as file:
            yield file
        return
    if not Path(path).parent.is_dir():
        raise InputError(f"There is no folder {show(str(Path(path).parent))}. Create it first.")
    draft = Path(f"{path}.partial")
    try:
        with draft.open("wb") as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def export(arguments: Arguments) -> None:
    """Write out a base's cases. JSON Lines keeps everything, outcomes included.

    cbr export saves/cars > cars.jsonl
    cbr export saves/tactics tenant=acme -o acme.xlsx
    """
    suffix = Path(arguments.output or "").suffix.lower().lstrip(".")
    kind = arguments.format or suffix or "jsonl"
    if kind not in WRITERS:
        raise unknown("format", kind, WRITERS)
    if kind == "xlsx" and not arguments.output and sys.stdout.isatty():
        raise InputError("Excel is not for a terminal. Name a file with -o.")
    with sources.open_base(arguments) as base, base._store as store:
        scope = keys.named_scope(
            base.schema, words.fields(arguments.fields, base.schema), complete=False
        )
        with _output(arguments.output) as file:
            WRITERS[kind](lambda: transfer.export(store, scope), file)
        if (
            kind != "jsonl"
            and () not in scope
            and store.backend.count(Selection(("outcome",), scope))
        ):
            terminal.warn("A table leaves out the outcomes recorded later. JSON Lines keeps them.")


def info(arguments: Arguments) -> None:
    """Describe a base: its size, partitions and schema.

    cbr info saves/cars
    cbr info saves/cars --print-schema > cars.toml
    """
    with sources.open_source(arguments) as base, base._store as store:
        schema, outcomes = base.schema, store.backend.count(Selection(("outcome",)))
        pages = store.backend.scroll(Selection(("case",)), bodies=False)
        sizes = collections.Counter(point.partition for page in pages for point in page)
    ranked = sorted(sizes.items(), key=lambda entry: (-entry[1], entry[0]))
    if arguments.json:
        partitions = [
            {"identity": dict(zip(schema.identity, each, strict=True)), "cases": size}
            for each, size in ranked
        ]
        terminal.print_json(
            {
                "cases": sizes.total(),
                "outcomes": outcomes,
                "format": header.FORMAT,
                "partitions": partitions,
                "schema": schema.to_dict(),
            }
        )
        return
    if not arguments.print_schema:
        page = Page(arguments)
        page.line(f"{_cases(sizes.total())}, {outcomes:,} later outcomes, format {header.FORMAT}")
        if schema.identity:
            page.line(
                f"Partitions: {len(sizes):,}"
                + f", the largest {_LISTED} of them:" * (len(sizes) > _LISTED)
            )
            page.table(
                [*schema.identity, "cases"],
                [[*each, f"{size:,}"] for each, size in ranked[:_LISTED]],
            )
        print()
    print(to_toml(schema), end="")


def delete(arguments: Arguments) -> None:
    """Delete cases, or a whole partition, with their outcomes.

    cbr delete saves/cars 17 18
    cbr delete saves/tactics tenant=acme id=17
    cbr delete saves/tactics tenant=acme --all
    """
    with sources.open_base(arguments) as base:
        schema = base.schema
        given = words.fields(
            [word for word in arguments.fields if "=" in word], schema, arguments.any
        )
        ids = [word for word in arguments.fields if "=" not in word]
        ids += [given.pop(schema.id)] if schema.id in given else []
        for name in given.keys() - set(schema.identity):
            raise unknown("key field", name, (*schema.identity, schema.id))
        if bool(ids) == arguments.all:
            raise InputError("Give the ids of the cases to delete, or else --all for a partition.")
        if absent := [show(id) for id in ids if base.get(given | {schema.id: id}) is None]:
            raise NotFound(f"There is no case {listing(absent)} there. Nothing was deleted.")
        count = (
            base.drop(given)
            if arguments.all
            else sum(base.delete(given | {schema.id: id}) for id in ids)
        )
    print(f"Deleted {_cases(count)}.")


def _same_place(arguments: Arguments) -> bool:
    if wiring.is_address(arguments.source):
        names = {arguments.collection or "cbr", arguments.to_collection or "cbr"}
        return arguments.source.rstrip("/") == arguments.target.rstrip("/") and len(names) == 1
    return Path(arguments.source).resolve() == Path(arguments.target).resolve()


def migrate(arguments: Arguments) -> None:
    """Copy a base, with new identity fields or encoders if you like; or store a new schema in it.

    cbr migrate saves/cars http://localhost:6333 --to-collection cars
    cbr migrate saves/cars saves/cars-2 --schema by-dealer.toml --set dealer=north
    cbr migrate saves/cars --schema tuned.toml
    """
    path, arguments.schema = arguments.schema, None
    schema = Schema.load(path) if path else None
    if arguments.target is None and (schema is None or arguments.set):
        raise InputError("Give a TARGET to copy to, or just --schema to store one in the base.")
    if arguments.target is not None and _same_place(arguments):
        raise InputError("The target is the source. Name another folder or collection.")
    with sources.open_base(arguments) as source:
        if arguments.target is None:
            source.set_schema(schema)
            print(f"Stored the schema. It applies to all {_cases(len(source))}.")
            return
        schema = schema or source.schema
        constants = dict(words.pairs(arguments.set, schema.fields))
        with (
            opening.open(arguments.target, schema, collection=arguments.to_collection) as target,
            terminal.progress() as progress,
        ):
            count = transfer.migrate(
                source._store, target._store, target._engine.encoders, constants, progress
            )
            target.set_schema()
    print(f"Copied {_cases(count)} and their outcomes. The source is unchanged.")


_BASE = (command.BASE, command.COLLECTION)
_EXPORT = (
    flag("-o", "--output", metavar="FILE", help="its ending gives the format"),
    flag("--format", choices=list(WRITERS)),
)
_DELETE = (
    flag("fields", nargs="*", metavar="ID|FIELD=VALUE", help="ids, and the identity values"),
    flag("--all", action="store_true", help="delete the whole partition"),
    flag(
        "--any", action="append", default=[], metavar="FIELD", help="with --all, every value of it"
    ),
)
_MIGRATE = (
    flag("target", nargs="?", metavar="TARGET", help="a folder, or a server's address"),
    flag("--to-collection", metavar="NAME", help="the target's collection"),
    flag(
        "--set", action="append", default=[], metavar="FIELD=VALUE", help="for cases that lack it"
    ),
)
_PRINT_SCHEMA = flag("--print-schema", action="store_true", help="print the schema alone")
COMMANDS = (
    Command("init", init, (command.FILE, command.SET, command.roles, command.reading)),
    Command("add", add, (command.BASE, command.FILE, *command.OPENING)),
    Command("export", export, (*_BASE, command.IDENTITY, *_EXPORT)),
    Command("info", info, (command.SOURCE, command.JSON, _PRINT_SCHEMA, *command.OPENING)),
    Command("delete", delete, (*_BASE, *_DELETE)),
    Command("migrate", migrate, (*_BASE, command.SCHEMA, *_MIGRATE)),
)
