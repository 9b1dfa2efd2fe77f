"""A shard's write-ahead log, read straight from its files. Nothing is changed.

A file starts with four bytes and the seed of a chain of CRCs. Each entry is then a length, an
operation in CBOR, padding and a CRC. Edge takes the first entry that fails its CRC for the end.
"""

import contextlib
import mmap
import struct
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cbr.core.arrays import Singles
from cbr_backends import layout
from cbr_backends.shard_files import Fields

_LENGTH, _CRC = struct.Struct("<Q"), struct.Struct("<I")
_FILE_BYTES = 32 << 20  # Each file is made this large, or larger, before it is used.
_BLANK_SECTOR = bytes(512)


class _Entry(NamedTuple):
    number: int
    operation: bytes
    sound: bool
    """Whether it matches its CRC."""


class Change(NamedTuple):
    id: str
    payload: Fields | None = None
    """None if the point was removed."""
    dense: Singles | None = None


def _files(shard: Path) -> list[tuple[int | None, Path]]:
    """The oldest first: closed-N, whose first entry has the number N, and then open-N."""
    named = [(path.name.partition("-"), path) for path in shard.glob("wal/*-*")]
    ordered = sorted((state, int(n), path) for (state, _, n), path in named if n.isdigit())
    return [(n if state == "closed" else None, path) for state, n, path in ordered]


def _chain(data: mmap.mmap) -> Iterator[tuple[bytes, bool]]:
    """Each operation in a file, and whether it matches its CRC."""
    from google_crc32c import extend

    (crc,) = _CRC.unpack_from(data, 4)
    at = 8
    while at + _LENGTH.size < len(data):
        (length,) = _LENGTH.unpack_from(data, at)
        if not length:
            return
        end = at + _LENGTH.size + length + (4 - length) % 8
        if end + _CRC.size > len(data):
            return
        seed = int(f"{crc:032b}"[::-1], 2) ^ 0xFFFFFFFF
        entry = data[at:end]
        (crc,) = _CRC.unpack_from(data, end)
        yield entry[_LENGTH.size :][:length], extend(seed, entry) == crc
        at = end + _CRC.size


def _entries(shard: Path) -> Iterator[_Entry]:
    number = 0
    for first, path in _files(shard):
        number = number if first is None else first
        if path.stat().st_size < _LENGTH.size:
            continue
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            for operation, sound in _chain(data):
                yield _Entry(number, operation, sound)
                if sound:
                    number += 1


def fault(shard: Path, flushed: int) -> str | None:
    """A crash may tear the last entry, and a power cut may leave later sectors blank."""
    if any(0 < path.stat().st_size < _FILE_BYTES for _, path in _files(shard)):
        return "its log is cut short"
    last = -1
    torn = None
    for entry in _entries(shard):
        if not entry.sound:
            torn = torn or entry
        elif torn is None:
            last = entry.number
        elif _BLANK_SECTOR not in torn.operation:
            return "an entry of its log has changed"
    return "its log lacks entries" if last < flushed else None


def _operations(shard: Path, after: int) -> Iterator[Any]:
    import cbor2

    for entry in _entries(shard):
        if entry.number > after:
            with contextlib.suppress(cbor2.CBORError):
                yield cbor2.loads(entry.operation)


def changes(shard: Path, after: int = -1) -> Iterator[Change]:
    """The changes to single points in the entries that are numbered above `after`, in order."""
    for entry in _operations(shard, after):
        with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):
            for id in entry.get("delete_points", {}).get("ids", ()):
                yield Change(uuid.UUID(id).hex)
            for point in entry.get("upsert_points", {}).get("points", ()):
                if layout.is_intact(point["payload"]):
                    dense = point["vector"].get("dense")
                    vector = dense and np.array(dense, np.float32)
                    yield Change(point["id"].hex(), point["payload"], vector)
