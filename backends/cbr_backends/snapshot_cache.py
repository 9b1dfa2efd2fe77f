"""Snapshots of partitions, which lie beside a shard and can be read without opening it.

They are good only while the shard is as it was when they were made. So closing writes a *seal*: a
hash of the shard's listing, with sizes and times, and a hash of each snapshot. Any opening of the
shard, by whatever program, changes that listing.
"""

import collections
import contextlib
import io
import mmap
import os
import sys
from collections.abc import Iterable
from pathlib import Path

import msgspec
import xxhash

from cbr.core.backend import Partition
from cbr.errors import Unavailable
from cbr_backends.folder import Folder, files_in

_SEAL = "seal.json"
_COUNTED = 5000  # How many partitions are sure to have their writes counted.


class _Seal(msgspec.Struct):
    shard: str
    copies: dict[str, str]
    """By a file's name, the hash of its bytes."""


def _name(partition: Partition) -> str:
    return f"{xxhash.xxh3_128_hexdigest(msgspec.json.encode(partition))}.columns"


def _seal_in(columns: Path) -> _Seal | None:
    try:
        return msgspec.json.decode((columns / _SEAL).read_bytes(), type=_Seal)
    except (OSError, ValueError):
        return None


def _map(file: io.BufferedReader) -> mmap.mmap:
    if sys.platform != "win32":
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    # Windows neither removes nor replaces a file that is mapped, so it is read into memory.
    memory = mmap.mmap(-1, os.fstat(file.fileno()).st_size)
    file.readinto(memory)
    return memory


def _mapped(path: Path, expected: str) -> memoryview | None:
    """None unless the file has this hash."""
    with contextlib.suppress(OSError, ValueError), path.open("rb") as file:
        mapped = memoryview(_map(file))
        if xxhash.xxh3_128_hexdigest(mapped) == expected:
            return mapped
    return None


def sealed_copies(folder: Folder) -> list[memoryview]:
    """The snapshots that are unchanged since the folder was closed, whatever the shard's state."""
    seal = _seal_in(folder.columns)
    named = seal.copies.items() if seal else ()
    return list(filter(None, (_mapped(folder.columns / name, hash) for name, hash in named)))


class FolderSnapshots:
    """The `SnapshotCache` of an embedded base."""

    def __init__(self, folder: Folder) -> None:
        """Make one with the folder's lock held, and before the shard is loaded."""
        self._folder = folder
        self._path = folder.columns
        self._copies: dict[str, str] = {}
        self.sealed = False
        self.written: collections.Counter[Partition] = collections.Counter()
        with contextlib.suppress(OSError):
            seal = _seal_in(self._path)
            if seal and seal.shard == self._listing():
                self.sealed = True
                self._copies = seal.copies

    def _listing(self) -> str:
        files = sorted((name, x.st_size, x.st_mtime_ns) for name, x in files_in(self._folder.shard))
        return xxhash.xxh3_128_hexdigest(msgspec.json.encode(files))

    def unseal(self) -> None:
        """Call it before the shard is loaded. Not every system notes the time of a mapped write."""
        self.sealed = False
        with self._folder.explained():
            if self._path.is_dir():
                (self._path / _SEAL).unlink(missing_ok=True)

    def note_writes(self, partitions: Iterable[Partition]) -> None:
        for partition in partitions:
            if self._copies and partition not in self.written:
                self.drop(partition)
            self.written[partition] += 1
        if len(self.written) > 2 * _COUNTED:
            self.written = collections.Counter(dict(self.written.most_common(_COUNTED)))

    def has(self, partition: Partition) -> bool:
        return _name(partition) in self._copies

    def drop(self, partition: Partition) -> None:
        self._copies.pop(_name(partition), None)

    def clear(self) -> None:
        self._copies.clear()

    def take(self, partition: Partition) -> memoryview | None:
        name = _name(partition)
        if expected := self._copies.get(name):
            if mapped := _mapped(self._path / name, expected):
                return mapped
            self.drop(partition)
        return None

    def _write(self, path: Path, parts: Iterable[bytes | memoryview]) -> str:
        """Nothing is synced: what a power cut harms fails its hash. The old file may be mapped."""
        digest = xxhash.xxh3_128()
        temporary = path.with_suffix(".new")
        self._path.mkdir(exist_ok=True)
        with temporary.open("wb") as file:
            for part in parts:
                self._folder.need_room(len(part))
                digest.update(part)
                file.write(part)
        temporary.replace(path)
        return digest.hexdigest()

    def put(self, partition: Partition, parts: Iterable[bytes | memoryview]) -> None:
        self.written.pop(partition, None)
        with contextlib.suppress(OSError, Unavailable):
            self._copies[_name(partition)] = self._write(self._path / _name(partition), parts)

    def sweep(self) -> list[Path]:
        """Remove the files that are no good any more, for they may hold cases that were deleted.

        Gives those that could not be removed.
        """
        left = []
        for path in list(self._path.glob("*")):
            if path.name != _SEAL and path.name not in self._copies:
                try:
                    path.unlink()
                except OSError:
                    left.append(path)
        return left

    def seal(self) -> None:
        """Call it once the shard is closed."""
        with contextlib.suppress(OSError, Unavailable):
            if self._copies:
                seal = _Seal(self._listing(), self._copies)
                self._write(self._path / _SEAL, [msgspec.json.encode(seal)])
