"""Finds the page that lists a name, in 8 bytes a name. A dictionary would take over a hundred."""

import struct
from collections.abc import Hashable, Iterator

_ENTRY = struct.Struct("<II")
_BUCKETS = 1024


class NameIndex:
    """Holds hashes alone, so a number that it gives may be that of another name's page."""

    def __init__(self) -> None:
        self._buckets: dict[int, bytearray] = {}

    def _place(self, name: Hashable, number: int) -> tuple[bytearray, bytes]:
        rest, bucket = divmod(hash(name), _BUCKETS)
        if bucket not in self._buckets:
            self._buckets[bucket] = bytearray()
        return self._buckets[bucket], _ENTRY.pack(rest & 0xFFFFFFFF, number)

    @staticmethod
    def _offsets(bucket: bytearray, wanted: bytes) -> Iterator[int]:
        at = bucket.find(wanted)
        while at >= 0:
            if at % _ENTRY.size == 0:
                yield at
            at = bucket.find(wanted, at + 1)

    def add(self, name: Hashable, number: int) -> None:
        bucket, entry = self._place(name, number)
        bucket += entry

    def remove(self, name: Hashable, number: int) -> None:
        bucket, entry = self._place(name, number)
        at = next(self._offsets(bucket, entry))
        del bucket[at : at + _ENTRY.size]

    def numbers(self, name: Hashable) -> list[int]:
        bucket, entry = self._place(name, 0)
        return [_ENTRY.unpack_from(bucket, at)[1] for at in self._offsets(bucket, entry[:4])]
