"""A whole base as one file. docs/formats.md gives the layout."""

import lzma
import struct
from collections.abc import Iterator
from typing import Any

import attrs
import msgspec

from cbr.core import budget, limits
from cbr.core.backend import Scope
from cbr.core.warnings import warn
from cbr.errors import InputError
from cbr.io import writing
from cbr.storage import packing
from cbr.storage.header import FORMAT
from cbr.storage.store import LOG, Store, with_outcomes

MAGIC = b"\x89CBR\r\n\x1a\n"  # As in PNG, a transfer that treats it as text breaks this at once.
PREFACE = struct.Struct("<8sIQ")  # The magic, the format, and the size of the contents.
# A larger window saves a few per cent, and takes twice as long once it outgrows the CPU's cache.
_XZ = {"id": lzma.FILTER_LZMA2, "preset": 0, "mf": lzma.MF_HC4, "dict_size": 256 << 10}
_encode = msgspec.json.Encoder().encode


def _lines(store: Store, scope: Scope) -> Iterator[bytes]:
    header = attrs.evolve(store.refresh_header(), schema=store.schema)
    yield msgspec.json.format(header.dumps().encode(), indent=-1)
    for page in store.case_pages(vectors=bool(store.schema.search.names), scope=scope):
        points = with_outcomes(store.backend, scope, page)
        for point in sorted(points, key=lambda x: (x.key, x.address.kind, x.stamp)):
            yield _encode(packing.pack(point))
    for page in store.pages(scope, kinds=LOG):
        yield from (_encode(packing.pack(point)) for point in page)


def save(store: Store, scope: Scope, output: Any) -> None:
    packer = lzma.LZMACompressor(filters=[_XZ])
    parts = []
    size = 0
    before = store.turns(scope)
    for line in _lines(store, scope):
        size += len(line) + 1
        if size > limits.SAVED_BYTES:
            raise InputError(
                f"The base is past the limit of {limits.SAVED_BYTES:,} bytes for a saved file, "
                "before compression. Save its partitions one by one, or use export."
            )
        parts.append(packer.compress(line + b"\n"))
        budget.hold(2 * len(parts[-1]))
    content = b"".join([PREFACE.pack(MAGIC, FORMAT, size), *parts, packer.flush()])
    writing.write(output, lambda file: file.write(content))
    if store.turns(scope) != before:
        warn(
            "Another handle changed the base while it was being saved, so the file may count some "
            "experiences twice or not at all. Save again when no other handle writes."
        )
