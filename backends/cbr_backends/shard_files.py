"""A shard's points, read straight from its files.

Edge changes a shard as it opens it, and stops at the first file that it dislikes. Reading here
changes nothing, and gets past damage. The layout is that of Edge 0.9, to which cbr is pinned.
"""

import contextlib
import functools
import json
import mmap
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import lz4.block
import msgspec
import numpy as np

from cbr.core import limits
from cbr.core.arrays import Singles
from cbr_backends import layout

Fields = dict[str, Any]
_PAGE_BYTES, _BLOCK_BYTES = 32 << 20, 128
_POINTER = struct.Struct("<4I")  # Whether it is set; and a payload's page, block and length.
_ADDED_BYTES, _REMOVED_BYTES, _VERSION_BYTES = 21, 17, 8  # Entries of the id tracker.
_LONGEST_PAYLOAD = 64 * limits.RECORD_BYTES  # A journal may hold several records.
_decode = msgspec.json.Decoder(dict[str, Any]).decode


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _fields(text: bytes) -> Fields:
    try:
        return _decode(text)
    except ValueError:
        return {}


class Segment:
    """Use it in a `with`. A point's *place* is its number within the segment."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._stack = contextlib.ExitStack()
        self._mapped: dict[str, mmap.mmap | bytes] = {}
        self._page = functools.cache(lambda page: self._file(f"payload_storage/page_{page}.dat"))

    def __enter__(self) -> "Segment":
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _file(self, name: str) -> mmap.mmap | bytes:
        if name not in self._mapped:
            self._mapped[name] = b""
            if _size(self._path / name):
                with (self._path / name).open("rb") as file:
                    mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
                self._mapped[name] = self._stack.enter_context(mapped)
        return self._mapped[name]

    def _text(self, page: int, block: int, length: int) -> bytes:
        """A payload's JSON, or nothing if it cannot be unpacked."""
        start = block * _BLOCK_BYTES
        packed = self._page(page)[start : start + length]
        while start + length > _PAGE_BYTES and len(packed) < length <= _LONGEST_PAYLOAD:
            page += 1  # The payload goes on in the next page.
            start -= _PAGE_BYTES
            packed += self._page(page)[: length - len(packed)]
        if int.from_bytes(packed[:4], "little") > _LONGEST_PAYLOAD:
            return b""
        try:
            text: bytes = lz4.block.decompress(packed)
        except (ValueError, lz4.block.LZ4BlockError):
            return b""
        return text

    def _texts(self) -> Iterator[tuple[int, bytes]]:
        pointers = self._file("payload_storage/tracker.dat")[4:]
        whole = pointers[: len(pointers) - len(pointers) % _POINTER.size]
        for place, (in_use, page, block, length) in enumerate(_POINTER.iter_unpack(whole)):
            if in_use:
                yield place, self._text(page, block, length)

    def payloads(self) -> Iterator[tuple[int, Fields]]:
        """Each place in use as of the last flush, with its payload, which may be harmed."""
        return ((place, _fields(text)) for place, text in self._texts())

    def dense(self, place: int) -> Singles | None:
        folder = "vector_storage-dense/vectors"
        try:
            config = json.loads(self._file(f"{folder}/config.json")[:])
            chunk, at = divmod(place, config["chunk_size_vectors"])
            size = 4 * config["dim"]
            data = self._file(f"{folder}/chunk_{chunk}.mmap")[at * size : (at + 1) * size]
            return np.frombuffer(data, "<f4", config["dim"])
        except (ValueError, LookupError, TypeError, ZeroDivisionError):
            return None

    @property
    def version(self) -> int:
        """The number of the log's last entry that was flushed, or -1."""
        version = _fields(self._file("segment.json")[:]).get("version")
        return version if type(version) is int else -1

    def fault(self, changes_after: Callable[[int], int]) -> str | None:
        """What can be told without a manifest: whether the files agree with each other.

        A flush writes the ids, then the payloads, then the versions. After a crash the later ones
        may lag behind, by no more than the changes that the log has to make up for that.
        """
        places = stored = 0
        for place, text in self._texts():
            if not layout.bears_its_checksum(text) and not layout.is_intact(_fields(text)):
                return "a stored record cannot be read"
            places = place + 1
            stored += 1
        added = _size(self._path / "mutable_id_tracker.versions") // _VERSION_BYTES
        removals = _size(self._path / "mutable_id_tracker.mappings") - added * _ADDED_BYTES
        if removals < 0:
            return "its list of ids is cut short"
        lag = max(places - added, added - removals // _REMOVED_BYTES - stored)
        if lag > 0 and lag > changes_after(self.version):
            return "its ids and its records do not agree"
        return None


def segments(shard: Path) -> Iterator[Segment]:
    for path in sorted(shard.glob("segments/*/")):
        with Segment(path) as segment:
            yield segment
