"""What a command works on: a case base, or a file that is read into one."""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs

from cbr import opening, wiring
from cbr.base import CaseBase
from cbr.cli import terminal, words
from cbr.cli.command import Arguments
from cbr.errors import InputError, NotFound, listing, printable
from cbr.files import reading
from cbr.files.columns import Want
from cbr.files.documents import Placed
from cbr.files.fields import Expectation
from cbr.files.options import Options
from cbr.files.reading import DataFile
from cbr.records import respelled
from cbr.schema import inference
from cbr.schema.model import Schema
from cbr.storage import adding, intake
from cbr.storage.header import Header
from cbr.storage.intake import Spool


@attrs.frozen
class Import:
    """A file, and what the command line says of it."""

    file: DataFile
    arguments: Arguments

    def _placed(self, expected: Expectation) -> Iterator[Placed]:
        constants = dict(
            words.pairs(getattr(self.arguments, "set", ()), [*expected.wants, *self.file.names])
        )
        for place, record in self.file.placed(expected):
            yield place, record if isinstance(record, InputError) else record | constants

    def draft(self) -> inference.Draft:
        given = self.arguments
        known = [*self.file.names, *(name for name, _ in words.pairs(getattr(given, "set", ())))]

        def named(*listed: str | None) -> list[str]:
            whole = [[word] if word in known else words.names([word]) for word in listed if word]
            return list(respelled([name for names in whole for name in names], known).values())

        identity, ignore = named(*given.identity), named(*given.ignore)
        id, solution = (next(iter(named(word)), None) for word in (given.id, given.solution))
        wants = dict.fromkeys(ignore, Want.UNSCORED) | dict.fromkeys(
            [*identity, id or "id"], Want.EXACT
        )

        def good() -> Iterator[Placed]:
            for place, record in self._placed(
                Expectation({x: wants[x] for x in wants if x in known})
            ):
                if not isinstance(record, InputError):
                    yield place, record
                elif not given.skip_invalid:
                    raise record

        return inference.infer(good(), solution, identity, id, ignore)

    def _numbered(self, schema: Schema, suffix: str) -> Iterator[Placed]:
        width = len(str(self.file.count))
        for number, (place, record) in enumerate(self._placed(Expectation.of(schema)), 1):
            if not isinstance(record, InputError) and record.get(schema.id) in (None, ""):
                record[schema.id] = f"{number:0{width}}{suffix}"
            yield place, record

    def _check_columns(self, schema: Schema) -> None:
        given = [name for name, _ in words.pairs(getattr(self.arguments, "set", ()))]
        present = set(respelled([*self.file.names, *given], schema.fields).values())
        scored = [*schema.features, *schema.search.names]
        if self.file.count and self.file.names and not present.intersection(scored):
            raise InputError(
                f"The file has none of the schema's features. Its columns are: "
                f"{listing(self.file.names)}. Check the schema, and the file's header."
            )
        if self.file.count and (
            absent := [x for x in (*scored, schema.solution) if x and x not in present]
        ):
            terminal.warn(f"The file has no column for: {listing(absent)}.")

    def checked(self, schema: Schema, dimension: int | None = None, suffix: str = "") -> Spool:
        """Every row, checked and set aside, before any base is created or written to."""

        def skip(error: InputError) -> None:
            terminal.tell(f"skipped: {error}")

        self._check_columns(schema)
        skipping = skip if self.arguments.skip_invalid else None
        placed = self._numbered(schema, suffix)
        entries = intake.checked(schema, placed, dimension, skipping, distinct=True)
        with terminal.progress() as progress:
            return Spool(
                adding.told(intake.batches(entries), "Checking", self.file.count, progress)
            )


def store(base: CaseBase, spool: Spool) -> int:
    with contextlib.closing(spool), terminal.progress() as progress:
        return len(adding.store_spool(base._store, base._engine.encoders, spool, progress))


@contextlib.contextmanager
def importing(path: str, arguments: Arguments) -> Iterator[Import]:
    options = Options(**{name: getattr(arguments, name) for name in attrs.fields_dict(Options)})
    with reading.opened(path, options, terminal.warn) as file:
        yield Import(file, arguments)


def is_base(source: str) -> bool:
    return wiring.is_address(source) or Path(source).expanduser().is_dir()


def with_roles(schema: Schema, arguments: Arguments) -> Schema:
    """The role flags, on a schema that was not inferred."""
    keys: dict[str, Any] = schema.to_dict()
    ignore = words.names(getattr(arguments, "ignore", ()))
    solution = getattr(arguments, "solution", None)
    settled: Mapping[str, tuple[object, object]] = {
        "id": (getattr(arguments, "id", None), schema.id),
        "identity": (tuple(words.names(getattr(arguments, "identity", ()))), schema.identity),
    }
    for name, (given, own) in settled.items():
        if given and given != own:
            raise InputError(
                f"--{name} applies when the schema is inferred. Set {name} in the schema."
            )
    if not ignore and not solution:
        return schema
    keys["features"] = {
        n: x for n, x in keys.get("features", {}).items() if n not in (*ignore, solution)
    }
    keys |= {
        "solution": solution or schema.solution,
        "ignore": [*dict.fromkeys([*schema.ignore, *ignore])],
    }
    return Schema.load(keys)


def open_base(arguments: Arguments, backend: Any = None) -> CaseBase:
    """An existing base. Nothing is created, even with --schema."""
    backend = backend or wiring.backend(arguments.source, arguments.collection)
    try:
        if (header := backend.read_header()) is None:
            raise NotFound(
                f"There is no case base at {printable(backend.name)}. "
                "Check the location, or create one with `cbr add`."
            )
        path = getattr(arguments, "schema", None)
        schema = Schema.load(path) if path else Header.loads(header, backend.name).schema
        return opening.open(backend, with_roles(schema, arguments))
    except BaseException:
        backend.close()
        raise


def open_source(arguments: Arguments) -> CaseBase:
    source = arguments.source
    if is_base(source):
        return open_base(arguments)
    if source != "-" and not Path(source).expanduser().exists():
        raise NotFound(f"There is no file or case base at {printable(source)}. Check the path.")
    given = arguments.schema and with_roles(Schema.load(arguments.schema), arguments)
    with importing(source, arguments) as job:
        base = opening.open(":memory:", given or job.draft().schema, memory_budget=1 << 60)
        store(base, job.checked(base.schema))
    return base
