"""A person's file on its way into a base, a row at a time."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Self, Unpack

from cbr.core import paths, records, values
from cbr.core.progress import Progress
from cbr.core.records import Record, respelled
from cbr.core.warnings import warn
from cbr.errors import InputError, listing, printable, show
from cbr.io import reading
from cbr.io.column_types import ColumnType
from cbr.io.expectations import ExpectedColumns
from cbr.io.options import ReadKeywords, ReadOptions
from cbr.io.record_formats import LocatedRecord
from cbr.schema.inference import Roles, Untyped
from cbr.schema.schema import Schema, SchemaSource
from cbr.storage.ingest import checking, numbering, writing
from cbr.storage.ingest.spool import Spool, batches


class DataFile(Untyped, writing.SelfChecking):
    """A file that stands wherever a call takes records. Close it, or use it in a `with`.

    Unlike the list that `cbr.read` gives, it is never in memory whole, its errors give line
    numbers, and a repeated id is an error. Rows without an id are numbered, with a digest of the
    file, so adding it twice makes no duplicates. `len(file)` counts its rows.

    Args:
        path: A CSV, TSV, JSON, JSON Lines, Excel, ARFF or Parquet file; "-" is standard input.
        constants: Values to give every record, such as a tenant. Like cells, they lose their
            outer spaces. One that replaces a column's own values gets a warning.
        on_invalid: Takes the error of each bad row, which is then skipped. By default a bad row
            stops the call, and nothing is stored.
        short_ids: Number the rows without the digest, for a base that holds this file alone.
        **keywords: `sheet`, `encoding` and the other `ReadKeywords`.

    Raises:
        InputError: The file is malformed or ambiguous, or a keyword is unknown.
        NotFound: There is no such file.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        constants: Mapping[str, Any] | None = None,
        on_invalid: Callable[[InputError], object] | None = None,
        short_ids: bool = False,
        **keywords: Unpack[ReadKeywords],
    ) -> None:
        given = records.plain_record(constants or {}, "constants")
        self._mark = sorted(f"{name}={value}" for name, value in given.items())  # Part of the ids.
        self._constants = {
            name.strip(): value.strip() if type(value) is str else value
            for name, value in given.items()
        }
        self._on_invalid = on_invalid
        self._short_ids = short_ids
        self._checked: tuple[tuple[str, int | None], Spool] | None = None
        self._stack = contextlib.ExitStack()
        self._file = self._stack.enter_context(reading.opened(path, ReadOptions.of(keywords), warn))
        self._closed = False
        self._exact = self._file.exact
        self._stops_at_bad_rows = on_invalid is None
        self._overwritten: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return self._file.count

    def __iter__(self) -> Iterator[Record]:
        return (record for _, record in good_rows(self, ExpectedColumns({})))

    def __repr__(self) -> str:
        return f"<cbr.DataFile of {len(self):,} rows>"

    def check(self, schema: SchemaSource, *, progress: Progress | None = None) -> int:
        """Check every row before any base exists. A later `add` to a new base reuses the work.

        Args:
            schema: The schema that the rows must fit.
            progress: Called now and then with the stage, the rows done, and the total.

        Returns:
            How many rows are good.

        Raises:
            InputError: A row is bad, or the file has none of the schema's features.
        """
        loaded = Schema.load(schema)
        spool = self._spool(loaded, None, progress)
        self._stack.callback(spool.close)
        self._checked = (loaded.digest, None), spool
        return spool.count

    def close(self) -> None:
        """Let go of the file, and of any rows that were set aside."""
        self._closed = True
        self._checked = None
        self._stack.close()

    def _placed(self, expected: ExpectedColumns) -> Iterator[LocatedRecord]:
        if self._closed:
            raise InputError("This DataFile is closed. Use it inside its `with`.")
        names = respelled(self._constants, [*expected.wants, *self._file.names])
        constants = {names[name]: value for name, value in self._constants.items()}
        for place, record in self._file.placed(expected):
            if constants and not isinstance(record, InputError):
                self._note_overwritten(record, constants, place)
                record = record | constants
            yield place, record

    def _note_overwritten(self, record: Record, constants: Record, place: str) -> None:
        for name in constants.keys() & record.keys() - self._overwritten:
            old, new = record[name], constants[name]
            if old not in (None, new) and show(old).strip('"') != show(new).strip('"'):
                self._overwritten.add(name)
                warn(
                    f"{place}: {printable(name)} is {show(old)}, and is replaced by {show(new)}, "
                    "as in every row. To keep the column, leave it out of --set or the constants."
                )

    def _typed_for(self, roles: Roles) -> tuple[Roles, Iterable[tuple[str, Any]]]:
        known = [*self._file.names, *self._constants]

        def as_columns(*names: str | None) -> list[str]:
            return list(respelled(filter(None, names), known).values())

        def listed(names: list[str]) -> list[str]:
            """A name that no column has may be several, with commas between."""
            parts: list[str] = []
            for name in names:
                parts += [name] if name in known else values.items(name)
            return as_columns(*parts)

        solution = roles.solution
        id, outcome, time = (
            next(iter(as_columns(name)), None) for name in (roles.id, roles.outcome, roles.time)
        )
        if isinstance(solution, str):
            names = listed([solution])
            solution = tuple(names) if len(names) > 1 else next(iter(names), None)
        elif solution:
            solution = tuple(as_columns(*solution))
        roles = Roles(solution, listed(roles.identity), id, listed(roles.ignore), outcome, time)
        wants = dict.fromkeys(roles.ignore, ColumnType.UNSCORED)
        wants |= dict.fromkeys([*roles.identity, id or "id"], ColumnType.KEY)
        wants |= {time: ColumnType.TIMES} if time else {}
        return roles, good_rows(self, ExpectedColumns({x: wants[x] for x in wants if x in known}))

    def _numbered(self, schema: Schema) -> Iterator[LocatedRecord]:
        # Where only some rows lack an id, a bare number could be another row's.
        short = (
            self._short_ids and schema.id not in respelled(self._file.names, [schema.id]).values()
        )
        mark = "" if short else numbering.digest([self._file.digest, self._mark])
        count = len(self)
        for number, (place, record) in enumerate(self._placed(ExpectedColumns.of(schema)), 1):
            if isinstance(record, InputError):
                yield place, record
                continue
            if paths.value_at(record, schema.id) in (None, ""):
                record[schema.id] = numbering.id_of(number, count, mark)
            yield place, record

    def _check_columns(self, schema: Schema) -> None:
        names = self._file.names
        known = [*schema.fields, *schema.holders]
        present = set(respelled([*names, *self._constants], known).values())
        present |= {x for x in schema.paths if present.intersection(paths.prefixes(x))}
        if names and not present.intersection(schema.scored):
            raise InputError(
                f"The file has none of the schema's features. Its columns are: {listing(names)}. "
                "Check the schema, and the file's header."
            )
        if absent := [x for x in (*schema.scored, *schema.solution_fields) if x not in present]:
            warn(f"The file has no column for: {listing(absent)}.")

    def _spool(self, schema: Schema, dimension: int | None, progress: Progress | None) -> Spool:
        checked, self._checked = self._checked, None
        if checked and checked[0] == (schema.digest, dimension):
            return checked[1]
        if len(self):
            self._check_columns(schema)
        placed = self._numbered(schema)
        entries = checking.checked(
            checking.Checker(schema), placed, dimension, self._on_invalid, distinct=True
        )
        return Spool(writing.with_progress(batches(entries), "Checking", len(self), progress))


def good_rows(file: DataFile, expected: ExpectedColumns) -> Iterator[tuple[str, Record]]:
    """Each row with its place. Bad rows raise, unless the file skips them."""
    for place, record in file._placed(expected):
        if not isinstance(record, InputError):
            yield place, record
        elif file._on_invalid is None:
            raise record
