"""Checksums of a closed shard's files, and of the small JSON files beside them."""

import errno
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import xxhash

_KEY = "checksum"
_BLOCK = 128 << 10
_ZEROS = xxhash.xxh3_64_digest(bytes(_BLOCK))


def _of_fields(fields: Mapping[str, Any]) -> str:
    """A header's format is left out, so that a newer one is refused as newer and not as damage."""
    covered = {name: value for name, value in fields.items() if name not in (_KEY, "format")}
    return xxhash.xxh3_64_hexdigest(json.dumps(covered).encode())


def signed(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {**fields, _KEY: _of_fields(fields)}


def is_signed(fields: Mapping[str, Any]) -> bool:
    return _KEY in fields


def is_altered(fields: Mapping[str, Any]) -> bool:
    return is_signed(fields) and fields[_KEY] != _of_fields(fields)


def _blocks_in_use(handle: int, size: int) -> Iterator[int]:
    """Where each block starts, but for those that the file system knows to be holes."""
    start = 0
    while start < size:
        if hasattr(os, "SEEK_DATA"):
            try:
                start = os.lseek(handle, start, os.SEEK_DATA) // _BLOCK * _BLOCK
            except OSError as error:
                if error.errno == errno.ENXIO:  # Only a hole is left.
                    return
        yield start
        start += _BLOCK


def of_file(path: Path) -> str:
    """Qdrant's files are mostly holes, which a copy may fill in. So blocks of zeros are skipped."""
    block = memoryview(bytearray(_BLOCK))
    with path.open("rb", buffering=0) as file:
        size = os.fstat(file.fileno()).st_size
        digest = xxhash.xxh3_64(size.to_bytes(8))
        for start in _blocks_in_use(file.fileno(), size):
            file.seek(start)
            count = file.readinto(block)
            block[count:] = bytes(_BLOCK - count)
            if (part := xxhash.xxh3_64_digest(block)) != _ZEROS:
                digest.update(start.to_bytes(8) + part)
    return digest.hexdigest()
