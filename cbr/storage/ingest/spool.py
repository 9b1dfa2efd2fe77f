"""Checked records in batches, set aside until all have passed."""

import contextlib
import pickle
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO

from cbr.core.backend import Key, Partition
from cbr.errors import Unavailable
from cbr.storage.ingest.checking import Entry

_BATCH, _BATCH_BYTES = 1024, 8 << 20
_HELD_BYTES = 96 << 20
_ENTRY_BYTES, _VECTOR_BYTES = 400, 8000  # Roughly.


def _size(entry: Entry) -> int:
    return _ENTRY_BYTES + len(entry.body) + len(entry.text) + _VECTOR_BYTES * len(entry.vectors)


def batches(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    batch: list[Entry] = []
    size = 0
    for entry in entries:
        batch.append(entry)
        size += len(entry.body)
        if len(batch) == _BATCH or size > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


class Spool:
    """Takes in every batch before giving any out. Past a size, they wait in a temporary file."""

    def __init__(self, source: Iterable[list[Entry]]) -> None:
        self.count = 0
        self.partitions: set[Partition] = set()
        self.numbered: set[Key] = set()
        """The keys with a "~". A replaced case is kept under such a key, and must avoid these."""
        self.arriving: set[Key] = set()
        """Every key, if any record has a history."""
        self._held: list[list[Entry]] = []
        self._file: IO[bytes] | None = None
        self._batches_in_file = 0
        size, has_histories = 0, False
        try:
            for batch in source:
                has_histories = has_histories or any([entry.history for entry in batch])  # noqa: C419
                while size > _HELD_BYTES and self._held:
                    self._set_aside(self._held.pop(0))
                self._held.append(batch)
                self.count += len(batch)
                self.partitions.update([entry.key[0] for entry in batch])
                self.numbered.update([entry.key for entry in batch if "~" in entry.key[1]])
                size += sum(map(_size, batch))
            if has_histories:
                self.arriving = {entry.key for entry in self.entries()}
        except BaseException:
            self.close()
            raise

    def _set_aside(self, batch: list[Entry]) -> None:
        try:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            pickle.dump(batch, self._file)
            self._file.flush()
        except OSError as error:
            raise Unavailable(
                f"Cannot write a temporary file: {error.strerror}. Nothing was stored. Free some "
                "space, or point TMPDIR at another folder."
            ) from None
        self._batches_in_file += 1

    def __iter__(self) -> Iterator[list[Entry]]:
        if self._file:
            self._file.seek(0)
            for _ in range(self._batches_in_file):
                yield pickle.load(self._file)
        yield from self._held

    def entries(self) -> Iterator[Entry]:
        for batch in self:
            yield from batch

    def close(self) -> None:
        self._held = []
        if self._file:
            with contextlib.suppress(OSError):
                self._file.close()
