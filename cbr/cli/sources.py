"""What a command works on: a case base, or a file that is read into one."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import attrs

import cbr
from cbr import CaseBase, DataFile, InputError, NotFound, Schema, frontend
from cbr.cli import parsing, plugins, terminal
from cbr.cli.command import Arguments
from cbr.frontend import format_of, is_address, is_saved, printable
from cbr.types import ReadKeywords

_FILE_ENDING = re.compile(r"\.(cbr|[ct]sv|txt|(nd)?jsonl?|xls[xmb]?|ods|parquet|arff|gz|zip)", re.I)


def is_base(source: str) -> bool:
    return is_address(source) or Path(source).expanduser().is_dir()


def need_no_save(path: Any) -> None:
    if isinstance(path, str) and is_saved(path):
        raise InputError(
            f"{printable(path)} is a saved base, which this command does not take. Make a folder "
            "of it with `cbr load FILE BASE`."
        )


def need_writable(output: Path, *inputs: str) -> None:
    """Check the output's format and place before the work, and not after it."""
    format_of(output, None)
    need_apart(output, *inputs)


def need_apart(output: Path, *inputs: str) -> None:
    """Refuse an output that is one of the inputs."""
    if any(output.expanduser().resolve() == Path(each).expanduser().resolve() for each in inputs):
        raise InputError(f"{printable(str(output))} is also read. Write to another file.")


def data_file(path: str, arguments: Arguments, *, short_ids: bool = False) -> DataFile:
    def skip(error: InputError) -> None:
        terminal.tell(f"skipped: {error}")

    need_no_save(path)
    # Only checked here. The values are passed as typed, since the rows' ids depend on them.
    parsing.pairs(arguments.set)
    return DataFile(
        path,
        constants=dict(word.split("=", 1) for word in arguments.set),
        on_invalid=skip if arguments.skip_invalid else None,
        short_ids=short_ids,
        **{name: getattr(arguments, name) for name in ReadKeywords.__annotations__},
    )


def inferred_schema(file: DataFile, arguments: Arguments) -> Schema:
    roles = ("solution", "identity", "id", "ignore", "outcome", "time")
    return Schema.infer(file, **{name: getattr(arguments, name) for name in roles})


def with_roles(schema: Schema, arguments: Arguments) -> Schema:
    """Apply the role flags, such as --solution, to a schema that was not inferred."""
    identity = tuple(parsing.names(getattr(arguments, "identity", ())))
    single = {name: getattr(arguments, name, None) for name in ("id", "outcome", "time")}
    for name, given in (single | {"identity": identity}).items():
        if given and given != getattr(schema, name):
            raise InputError(
                f"--{name} applies when the schema is inferred. Set {name} in the schema."
            )
    ignore = parsing.names(getattr(arguments, "ignore", ()))
    solution = getattr(arguments, "solution", None)
    if not ignore and not solution:
        return schema
    parts: list[Any] = [solution]
    if solution and solution not in schema.fields:
        parts = parsing.names(parts)
    if len(parts) > 1:
        solution = tuple(parts)
    elif not solution:
        solution = schema.solution
    reuse = dict(schema.reuse)
    if schema.solution not in (None, solution) and not schema.has_plans:
        reuse.pop("type", None)  # It was the type of the earlier solution field.
    keeps_rules = solution == schema.solution
    if schema.rules and not keeps_rules:
        terminal.warn("The rules were left out: they are about the schema's own solution.")
    return attrs.evolve(
        schema,
        reuse=reuse,
        rules=schema.rules if keeps_rules else [],
        features={name: x for name, x in schema.features.items() if name not in (*ignore, *parts)},
        solution=solution,
        ignore=tuple(dict.fromkeys([*schema.ignore, *ignore])),
    )


def given_schema(arguments: Arguments) -> Schema | None:
    path = getattr(arguments, "schema", None)
    return with_roles(Schema.load(path), arguments) if path else None


def open_at(
    location: Any, schema: Schema, arguments: Arguments, *, scores: bool = False, **keywords: Any
) -> CaseBase:
    """Open or create a base. Only a command that `scores` needs the user's measures."""
    user_code = plugins.load(arguments.plugin)
    return cbr.open(location, schema, check_measures=scores, **user_code, **keywords)


def stored_schema(location: Any, collection: str | None) -> Schema | None:
    need_no_save(location)
    return frontend.stored_schema(location, collection)


def open_base(
    arguments: Arguments,
    *,
    scores: bool = False,
    backend: Callable[[], Any] | None = None,
    **keywords: Any,
) -> CaseBase:
    """An existing base. Nothing is created, even with --schema."""
    location = backend or (lambda: arguments.source)
    collection = arguments.collection
    if (stored := stored_schema(location(), collection)) is None:
        on_server = is_address(arguments.source)
        within = f", in the collection {collection or 'cbr'}" if on_server else ""
        raise NotFound(
            f"There is no case base at {printable(arguments.source)}{within}. "
            "Check the location, or create one with `cbr add`."
        )
    schema = given_schema(arguments) or with_roles(stored, arguments)
    return open_at(location(), schema, arguments, scores=scores, collection=collection, **keywords)


def open_to_learn(arguments: Arguments) -> CaseBase:
    """With --schema the base is created if need be, since a game starts from nothing."""
    if (schema := given_schema(arguments)) is None:
        return open_base(arguments, scores=True)
    need_no_save(arguments.source)
    return open_at(
        arguments.source, schema, arguments, scores=True, collection=arguments.collection
    )


def create_if_absent(arguments: Arguments) -> None:
    """For a command that serves writes: with --schema, a base is made where there is none yet.

    A path that ends like a data file's is more likely a typo than a new folder.
    """
    source = arguments.source
    path = Path(source).expanduser()
    is_new_folder = source != "-" and not path.exists() and not _FILE_ENDING.fullmatch(path.suffix)
    if not (is_new_folder or is_base(source)) or not arguments.schema:
        return
    if stored_schema(source, arguments.collection) is None:
        open_to_learn(arguments).close()
        terminal.tell(f"Created an empty base at {source}.")


def open_to_read(arguments: Arguments, *, scores: bool = False) -> CaseBase:
    """An existing base, or a saved one."""
    if not is_saved(arguments.source):
        return open_base(arguments, scores=scores)
    base = cbr.load(arguments.source, check_measures=False, **plugins.load(arguments.plugin))
    base.set_schema(given_schema(arguments) or with_roles(base.schema, arguments))
    return base


def open_source(arguments: Arguments, *, scores: bool = False) -> CaseBase:
    """A base, a saved base, or a data file that is read into memory."""
    source = arguments.source
    if is_base(source) or is_saved(source):
        return open_to_read(arguments, scores=scores)
    if source != "-" and not Path(source).expanduser().exists():
        raise NotFound(f"There is no file or case base at {printable(source)}. Check the path.")
    given = given_schema(arguments)
    with data_file(source, arguments, short_ids=True) as file, terminal.progress() as progress:
        schema = given or inferred_schema(file, arguments)
        base = open_at(":memory:", schema, arguments, scores=scores, memory_budget=1 << 60)
        base.add(file, progress=progress)
    return base
