"""Reading a saved file back, and refusing one that is not whole."""

import contextlib
import io
import lzma
import os
from collections.abc import Iterator
from typing import IO, Any

import msgspec
import numpy as np

from cbr.core import limits, own_vectors, records, validation
from cbr.core.backend import BM25, DENSE, SPLADE, Address, Point, Sparse, Vector
from cbr.errors import InputError, NotFound, Unavailable, ValidationError, printable
from cbr.schema.reuse import ANY_REWARD
from cbr.storage import decisions, events, history_fields, importing, packing, supersession
from cbr.storage.header import FORMAT, Header
from cbr.storage.saving import MAGIC, PREFACE
from cbr.storage.store import EVERY_CASE, LOG

_LONGEST_LINE = 4 * limits.RECORD_BYTES
_BATCH = 4096
_FIRST_FORMAT = 2
_decode = msgspec.json.Decoder(packing.Packed).decode
_FLAWS = (ValueError, LookupError, TypeError, RecursionError, ValidationError, lzma.LZMAError)


def is_saved(path: str | os.PathLike[str]) -> bool:
    """Tell a file that `save` wrote from a data file, by its first bytes.

    Args:
        path: Any path.

    Returns:
        Whether it is a plain file that starts as a saved base does.
    """
    with contextlib.suppress(OSError, ValueError, InputError):
        place = validation.path(path)
        if place.is_file():
            with place.open("rb") as file:
                return file.read(4) == MAGIC[:4]
    return False


class _Unpacking(io.RawIOBase):
    """One XZ stream. `lzma.LZMAFile` would take whatever follows it for another."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._xz = lzma.LZMADecompressor(lzma.FORMAT_XZ)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        xz = self._xz
        data = b""
        while not data and not xz.eof:
            packed = self._file.read(io.DEFAULT_BUFFER_SIZE) if xz.needs_input else b""
            if xz.needs_input and not packed:
                raise EOFError
            data = xz.decompress(packed, len(buffer))
            if xz.unused_data and isinstance(self._file, io.IOBase) and self._file.seekable():
                self._file.seek(-len(xz.unused_data), os.SEEK_CUR)
        buffer[: len(data)] = data
        return len(data)


class Saved:
    """An open saved file. Nothing in it is trusted."""

    def __init__(self, file: IO[bytes], name: str, most: int) -> None:
        self._name = name
        preface = file.read(PREFACE.size)
        if not preface or not preface.startswith(MAGIC[: min(4, len(preface))]):
            raise InputError(
                f"{name} is {'not a saved case base' if preface else 'empty'}. `load` reads what "
                "`save` wrote; for a data file or an export, use `add`. If `save` did write it, "
                "it is damaged."
            )
        if len(preface) < PREFACE.size:
            raise self._damaged("it is cut off")
        magic, format, self._left = PREFACE.unpack(preface)
        if magic != MAGIC:
            raise self._damaged("it was copied as text, and not as bytes")
        if format < _FIRST_FORMAT:
            raise self._damaged(f"no saved file has format {format}")
        if format > FORMAT:
            raise InputError(
                f"{name} has format {format}, which is newer than this release reads (up to "
                f"{FORMAT}). Upgrade cbr-engine. If no newer release wrote it, it is damaged."
            )
        if self._left > most:
            raise InputError(
                f"{name} expands to {self._left:,} bytes, past the limit of {most:,}. If the base "
                "was not that large, the file is damaged."
            )
        self._contents = io.BufferedReader(_Unpacking(file))
        with self._reading():
            try:
                self.header = Header.loads(self._line().decode(), name)
            except Unavailable:
                raise ValueError("its header cannot be read") from None

    def _damaged(self, cause: object) -> InputError:
        cause = printable(str(cause)[:200].rstrip("."))
        return InputError(f"{self._name} is damaged: {cause}. Use another copy.")

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except EOFError:
            raise self._damaged("it is cut off") from None
        except _FLAWS as error:
            raise self._damaged(error) from None

    def _line(self) -> bytes:
        line = self._contents.readline(min(self._left + 1, _LONGEST_LINE))
        self._left -= len(line)
        complete = line.endswith(b"\n") if line else self._left == 0
        if self._left < 0 or not complete:
            raise ValueError("it expands past the limit for a line, or not to its stated size")
        return line

    def _is_valid_vector(self, leg: str, vector: Vector) -> bool:
        if isinstance(vector, Sparse):
            fits = leg in (BM25, SPLADE) and len(vector.values) == len(vector.indices)
            return fits and bool(np.isfinite(vector.values).all())
        fits = leg == DENSE and len(vector) == self.header.dimension
        return fits and bool(np.isfinite(vector).all())

    def _check(self, point: Point, case: Address | None) -> None:
        """`case` is the address of the case that was read last, to which an outcome must belong."""
        schema = self.header.schema
        body = records.decode(point.body)
        thin = point.body.startswith(own_vectors.THIN)
        is_page = point.kind == "outcome" and type(body) is list
        if not (is_page or type(body) is dict) or thin or point.was or not 0 < point.stamp < 2**53:
            raise ValueError("a point is malformed")
        if point.kind in EVERY_CASE and len(point.partition) == len(schema.identity):
            if point.kind == "superseded":
                validation.check(supersession.split(point)[1], supersession.SHAPE, "a note")
            for leg, vector in (point.vectors or {}).items():
                if point.kind != "case" or not self._is_valid_vector(leg, vector):
                    raise ValueError("a vector is malformed")
        elif point.kind in LOG and len(point.partition) == len(schema.identity):
            decisions.check(point)
        elif point.kind != "outcome" or case != Address("case", *point.key):
            raise ValueError("a point is out of place")
        elif is_page:
            importing.history(
                history_fields.to_dict(events.decode(point.body)), "a page", ANY_REWARD
            )
        else:
            importing.history(history_fields.of_old([point]), "an outcome", ANY_REWARD)

    def batches(self) -> Iterator[list[Point]]:
        batch: list[Point] = []
        case = None
        with self._reading():
            while line := self._line():
                point = packing.unpack(_decode(line))
                self._check(point, case)
                case = Address("case", *point.key)
                batch.append(point)
                if len(batch) == _BATCH:
                    yield batch
                    batch = []
        yield batch


@contextlib.contextmanager
def opened(source: Any, most: int) -> Iterator[Saved]:
    if not isinstance(source, str | os.PathLike):
        if not validation.is_open(source, "read"):
            raise InputError('The source is neither a path nor a file that is open with "rb".')
        name = getattr(source, "name", None)
        yield Saved(source, printable(name) if isinstance(name, str) else "The file", most)
        return
    name = printable(str(source))
    try:
        with validation.path(source).open("rb") as file:
            yield Saved(file, name, most)
    except FileNotFoundError:
        raise NotFound(f"There is no saved case base at {name}. Check the path.") from None
    except IsADirectoryError:
        raise InputError(f"{name} is a folder, not a saved file. Use cbr.open for it.") from None
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}.") from None
