"""When to flush a shard, so that no write has to wait long for it.

Edge holds the interpreter while it flushes. That time has three parts:

- the disk's time to take the changed pages. A thread can have it do that beforehand, for `fsync`
  lets go of the interpreter;
- Edge's own work for each changed point, which only flushing more often keeps small;
- some sixty syncs of small files, however little has changed. Where those are slow, flushing often
  would bring more pauses and hardly shorter ones, so the interval follows the last one's time.
"""

import contextlib
import os
import sys
import threading
import time
from pathlib import Path

import qdrant_edge as edge

from cbr_backends import shards
from cbr_backends.folder import files_in

MOST_BYTES = 16 << 20
"""A write that leaves more than this unflushed waits for a flush. It bounds the log."""
_SYNC_FROM_BYTES = 4 << 20
_FIRST_INTERVAL = 800  # In writes. It holds until a flush has been timed.
_SECONDS_A_WRITE = 15e-6  # What flushing may add to the average write.
_LONG_SECONDS = 0.08
_MOST_BYTES_IF_SLOW = 64 << 20
"""Once a flush of small writes has taken long, the disk is at fault. The next waits for so many."""


def sync_files(folder: Path) -> None:
    """Have the disk take what has changed. A failure is left for Edge's flush to report."""
    # The largest go last, because writes meanwhile change them the most.
    for name, _ in sorted(files_in(folder), key=lambda file: file[1].st_blocks):
        with contextlib.suppress(OSError), Path(f"{folder}{name}").open("rb", buffering=0) as file:
            os.fsync(file.fileno())


class Flusher:
    """Counts the writes to the shard in a folder, and flushes it when that is due."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._bytes = self._writes = 0
        self._interval: float = _FIRST_INTERVAL
        self._syncing: threading.Thread | None = None
        self._is_slow = False

    def _start_syncing(self) -> threading.Thread:
        thread = threading.Thread(target=sync_files, args=[self._folder], name="cbr-sync")
        # On Windows, a file that is open here could not be renamed or removed by Edge.
        if sys.platform != "win32":
            with contextlib.suppress(RuntimeError):  # No thread starts while Python exits.
                thread.start()
        return thread

    def wrote(self, shard: edge.EdgeShard, size: int) -> None:
        self._bytes += size
        self._writes += 1
        if self._bytes > (_MOST_BYTES_IF_SLOW if self._is_slow else MOST_BYTES):
            self.flush(shard)
            return
        if self._is_slow:
            return
        if not self._syncing and (self._writes >= self._interval or self._bytes > _SYNC_FROM_BYTES):
            self._syncing = self._start_syncing()
        if self._syncing and not self._syncing.is_alive():
            start, were_small = time.perf_counter(), self._writes >= _FIRST_INTERVAL / 2
            self.flush(shard)
            took = time.perf_counter() - start
            self._is_slow = were_small and took > _LONG_SECONDS
            self._interval = took / _SECONDS_A_WRITE

    def flush(self, shard: edge.EdgeShard) -> None:
        if self._writes:
            shards.flush(shard, self._folder)
        self.reset()

    def reset(self) -> None:
        """Count anew. When this returns, no thread has a file of the shard open."""
        if self._syncing and self._syncing.is_alive():
            self._syncing.join()
        self._syncing = None
        self._is_slow = False
        self._bytes = self._writes = 0
