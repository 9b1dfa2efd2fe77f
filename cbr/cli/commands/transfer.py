"""The commands that move cases between files and bases."""

import sys
from pathlib import Path

import cbr
from cbr import CaseBase, InputError, Schema
from cbr.cli import command, parsing, plugins, sources, terminal
from cbr.cli.command import Arguments, Command, flag
from cbr.cli.terminal import counted
from cbr.frontend import is_address, listing, printable, show, value_at


def init(arguments: Arguments) -> None:
    """Print a first schema for a file.

    cbr init cars.csv --solution price > cars.toml
    cbr init games.xlsx --id game --identity tenant --ignore player
    """
    with sources.data_file(arguments.file, arguments) as file:
        print(sources.inferred_schema(file, arguments).to_toml(), end="")


def add(arguments: Arguments) -> None:
    """Add a file's records to a base, which is created if need be.

    cbr add saves/cars cars.csv
    cbr add saves/tactics battles.xlsx --schema skirmish.toml --set tenant=acme
    cbr add http://localhost:6333 cases.jsonl --collection cars
    """
    given = sources.given_schema(arguments)
    collection = arguments.collection
    with sources.data_file(arguments.file, arguments) as file, terminal.progress() as progress:
        if stored := sources.stored_schema(arguments.source, collection):
            schema = given or sources.with_roles(stored, arguments)
        else:
            # A first file that fails must not leave an empty base with its schema behind.
            schema = stored = given or sources.inferred_schema(file, arguments)
            file.check(schema, progress=progress)
        with sources.open_at(arguments.source, schema, arguments, collection=collection) as base:
            differs = base.schema.digest != stored.digest
            count = len(base.add(file, progress=progress))
            total = len(base)
    if differs:
        terminal.warn("The base keeps its schema. `cbr migrate BASE --schema FILE` stores another.")
    skipped = f", skipped {len(file) - count:,}" if count < len(file) else ""
    print(f"Added {counted(count)}{skipped}. The base holds {total:,}.")


def export(arguments: Arguments) -> None:
    """Write out cases: as JSON Lines or a table, with their outcomes; or as an ONNX model.

    cbr export saves/cars > cars.jsonl
    cbr export saves/tactics tenant=acme -o acme.xlsx
    cbr export saves/tactics tenant=acme -o tactics.onnx --where patch=3
    """
    output, format = arguments.output, arguments.format
    if not format and output and Path(output).suffix.lower() == ".onnx":
        format = "onnx"
    model = {name: getattr(arguments, name) for name in ("k", "learning", "capacity", "leave_out")}
    is_set = [value is not None and value is not False for value in model.values()]
    if format != "onnx" and (arguments.where or any(is_set)):
        raise InputError(
            "-k, --where, --learning, --capacity and --leave-out are for a model. "
            "Give -o FILE.onnx."
        )
    if format in ("xlsx", "onnx") and not output and sys.stdout.isatty():
        raise InputError(
            f"{'Excel' if format == 'xlsx' else 'ONNX'} is not for a terminal. Name a file with -o."
        )
    inputs = [path for path in (arguments.source, arguments.schema) if path]
    if output:
        sources.need_apart(Path(output), *inputs)
    if output and format == "onnx":
        sources.need_apart(Path(f"{output}.json"), *inputs)
    is_file = arguments.source == "-" or Path(arguments.source).expanduser().is_file()
    open_source = sources.open_source if is_file else sources.open_to_read
    with open_source(arguments) as base:
        identity = parsing.identity(arguments.fields, base.schema)
        if format == "onnx":
            where = parsing.where(arguments.where, base.schema) or None
            base.to_onnx(output or sys.stdout.buffer, identity, where=where, **model)
        else:
            base.export(output or sys.stdout.buffer, identity, format=format)


def save(arguments: Arguments) -> None:
    """Write a whole base as one small file, which commands that only read take as their source.

    cbr save saves/tactics -o slot-1.cbr
    cbr save saves/tactics tenant=acme -o acme.cbr
    """
    if not arguments.output and sys.stdout.isatty():
        raise InputError("A saved base is not for a terminal. Name a file with -o.")
    with sources.open_to_read(arguments) as base:
        identity = parsing.identity(arguments.fields, base.schema)
        base.save(arguments.output or sys.stdout.buffer, identity)


def _need_empty_partitions(base: CaseBase, saved: CaseBase) -> None:
    """Refuse if the base has any case, even a superseded one, in a partition of the saved file."""
    superseded = saved.cases(superseded=True)
    names = saved.schema.identity
    identities = [partition.identity for partition in saved.info().partitions]
    identities += [{name: value_at(case, name) for name in names} for case in superseded]
    for identity in {repr(each): each for each in identities}.values():
        if base.count(identity) or base.cases(identity, limit=1, superseded=True):
            raise InputError(
                f"The base has cases in {show(identity) if identity else 'it'} "
                "already, and a mix would count some experiences twice. Load into a new "
                "folder, or first use `cbr delete --all`."
            )


def load(arguments: Arguments) -> None:
    """Restore a saved file into a base, which is created if need be. Nothing is overwritten.

    cbr load slot-1.cbr saves/tactics
    """
    file = sys.stdin.buffer if arguments.file == "-" else arguments.file
    collection = arguments.collection
    with cbr.load(file, check_measures=False, **plugins.load(arguments.plugin)) as saved:
        schema = sources.stored_schema(arguments.source, collection) or saved.schema
        if schema.identity != saved.schema.identity:
            raise InputError(
                f"The file has the identity fields {show(saved.schema.identity)}, and the base "
                f"has {show(schema.identity)}. Load into a new folder, and then migrate that."
            )
        with sources.open_at(arguments.source, schema, arguments, collection=collection) as base:
            _need_empty_partitions(base, saved)
            with terminal.progress() as progress:
                count = saved.migrate(base, progress=progress)
    print(f"Loaded {counted(count)}, with their counts and outcomes.")


def _same_place(arguments: Arguments) -> bool:
    if is_address(arguments.source):
        names = {arguments.collection or "cbr", arguments.to_collection or "cbr"}
        return arguments.source.rstrip("/") == arguments.target.rstrip("/") and len(names) == 1
    return Path(arguments.source).resolve() == Path(arguments.target).resolve()


def migrate(arguments: Arguments) -> None:
    """Copy a base, with new identity fields or encoders if you like; or store a new schema in it.

    cbr migrate saves/cars http://localhost:6333 --to-collection cars
    cbr migrate saves/cars saves/cars-2 --schema by-dealer.toml --set dealer=north
    cbr migrate saves/cars --schema tuned.toml
    """
    schema = Schema.load(arguments.schema) if arguments.schema else None
    arguments.schema = None  # It is the new schema. The source opens with its stored one.
    if arguments.target is None and (schema is None or arguments.set):
        raise InputError("Give a TARGET to copy to, or just --schema to store one in the base.")
    if arguments.target is not None and _same_place(arguments):
        raise InputError("The target is the source. Name another folder or collection.")
    with sources.open_base(arguments) as source:
        if arguments.target is None:
            source.set_schema(schema)
            print(f"Stored the schema. It applies to all {counted(len(source))}.")
            return
        schema = schema or source.schema
        collection = arguments.to_collection
        constants = dict(parsing.pairs(arguments.set, schema.fields))
        with (
            sources.open_at(arguments.target, schema, arguments, collection=collection) as target,
            terminal.progress() as progress,
        ):
            count = source.migrate(target, constants=constants, progress=progress)
    print(f"Copied {counted(count)} and their outcomes. The source is unchanged.")


def rescue(arguments: Arguments) -> None:
    """Copy what can still be read from a damaged folder into a new one, and report the rest.

    cbr rescue saves/tactics -o saves/rescued
    cbr rescue saves/tactics -o saves/rescued --schema skirmish.toml
    """
    encoders = plugins.load(arguments.plugin)["encoders"]
    with terminal.progress() as progress:
        report = cbr.rescue(
            arguments.folder,
            arguments.output,
            schema=arguments.schema,
            encoders=encoders,
            progress=progress,
        )
    if arguments.json:
        terminal.print_json(report.to_dict())
        return
    print(f"Damage: {listing(report.damage) or 'none was found'}.")
    print(f"Copied {counted(report.cases)} to {printable(arguments.output)}.")
    if report.lost:
        print(f"Could not read {counted(report.lost, 'record')}: cases, or their outcomes.")
    if report.lost_cases:
        print(f"Among the lost cases: {listing(map(show, report.lost_cases))}.")
    if report.complete:
        print("Nothing was lost.")
    elif report.complete is None:
        print("The folder has no record of what it held, so some cases may be missing.")


_EXPORT = (
    flag("-o", "--output", metavar="FILE", help="its ending gives the format"),
    flag(
        "--format", choices=["jsonl", "csv", "tsv", "xlsx", "onnx"], help="by default, JSON Lines"
    ),
    flag("-k", "--k", type=int, metavar="N", help="how many cases a model returns, and lets vote"),
    command.WHERE,
    flag("--learning", action="store_true", help="make the cases inputs of the model"),
    flag("--capacity", type=int, metavar="N", help="how many new experiences such a model keeps"),
    flag("--leave-out", action="store_true", help="do without what a model cannot hold"),
)
_SAVE = flag("-o", "--output", metavar="FILE", help="by default, standard output")
_LOAD = flag("file", metavar="FILE", help="what `cbr save` wrote, or - for standard input")
_MIGRATE = (
    flag("target", nargs="?", metavar="TARGET", help="a folder, or a server's address"),
    flag("--to-collection", metavar="NAME", help="the target's collection"),
    flag(
        "--set", action="append", default=[], metavar="FIELD=VALUE", help="for cases that lack it"
    ),
)
_RESCUE = (
    flag("folder", metavar="FOLDER", help="the damaged base, which is not changed"),
    flag("-o", "--output", required=True, metavar="NEW", help="a new or empty folder"),
    flag("--schema", metavar="FILE", help="for when the base's own is lost or has changed"),
)
COMMANDS = (
    Command("init", init, (command.FILE, command.SET, command.roles, command.reading)),
    Command("add", add, (command.BASE, command.FILE, *command.OPENING)),
    Command("export", export, (command.SOURCE, command.IDENTITY, *_EXPORT, *command.OPENING)),
    Command("save", save, (*command.STORED, command.IDENTITY, _SAVE)),
    Command("load", load, (_LOAD, *command.STORED)),
    Command("migrate", migrate, (*command.STORED, command.SCHEMA, *_MIGRATE)),
    Command("rescue", rescue, (*_RESCUE, command.PLUGIN, command.JSON)),
)
