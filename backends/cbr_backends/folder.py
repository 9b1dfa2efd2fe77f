"""The folder of an embedded base: its header, its lock and the place of its shard."""

import contextlib
import errno
import os
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import filelock

from cbr.errors import InputError, Unavailable, printable

_HEADER, _LOCK, _HOLDER, _SHARD = "cbr.json", "cbr.lock", "cbr.holder", "shard"
_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini", ".gitkeep", "lost+found"}
_SCRATCH = {_LOCK, _HOLDER, f"{_HEADER}.new", f"{_SHARD}.new"}
_REFUSALS = {errno.ENOSPC, errno.EDQUOT, errno.EACCES, errno.EPERM, errno.EROFS, errno.EMFILE}
# Qdrant maps sparse files into memory, where a full disk kills the process instead of failing.
_SPARE_BYTES = 64 << 20


class Folder:
    def __init__(self, path: Path, wait: float) -> None:
        self.path = path.absolute()
        self.shard = self.path / _SHARD
        self.draft = self.path / f"{_SHARD}.new"
        self._wait = wait
        self._lock: filelock.BaseFileLock | None = None

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._unusable(error) from None

    def _unusable(self, error: OSError) -> Unavailable:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            return Unavailable(f"The disk that holds {self.path} is full. Free some space.")
        return Unavailable(
            f"Cannot use {self.path}: {error.strerror}. An embedded base needs a folder that "
            "it can write to, even for reading. Fix that, or copy the folder elsewhere."
        )

    def system_fault(self, failure: BaseException) -> Unavailable | None:
        """Edge gives the system's refusals as text alone. They are no sign of damage."""
        found = re.search(r"\(os error (\d+)\)", str(failure))
        if found and (code := int(found[1])) in _REFUSALS:
            return self._unusable(OSError(code, os.strerror(code)))
        return None

    def damaged(self, cause: object) -> Unavailable:
        return Unavailable(
            f"The case base at {self.path} is damaged: {cause}. Restore it from a backup."
        )

    def holds_base(self) -> bool:
        with self._explained():
            if not self.path.exists():
                return False
            if not self.path.is_dir():
                raise InputError(f"{self.path} is a file. A case base is a folder.")
            names = {entry.name for entry in self.path.iterdir()} - _LITTER - _SCRATCH
        if _HEADER in names or not names:
            return bool(names)
        if (self.shard / "segments").exists():
            raise self.damaged(f"{_HEADER} is missing")
        raise InputError(
            f"{self.path} is not a case base, and it holds other files ({printable(min(names))}). "
            "Choose a new or empty folder."
        )

    def lock(self) -> None:
        if self._lock:
            return
        holder = self.path / _HOLDER
        with self._explained():
            self.path.mkdir(parents=True, exist_ok=True)
            lock = filelock.FileLock(self.path / _LOCK, thread_local=False)
            try:
                lock.acquire(timeout=self._wait)
            except filelock.Timeout:
                who = holder.read_text(errors="replace") if holder.exists() else "another process"
                raise Unavailable(
                    f"{self.path} is held by {printable(who)}. A folder takes one handle at a "
                    "time: close that one, or share the base with `cbr serve` or a Qdrant server."
                ) from None
            self._lock = lock
            program = Path(sys.argv[0]).name if sys.argv and sys.argv[0] else "python"
            holder.write_text(f"process {os.getpid()} ({program})", errors="replace")

    def unlock(self) -> None:
        if self._lock:
            self._lock.release()
            self._lock = None

    def read_header(self) -> str:
        with self._explained():
            return (self.path / _HEADER).read_text("utf-8", errors="replace")

    def write_header(self, header: str) -> None:
        draft = self.path / f"{_HEADER}.new"
        with self._explained():
            with draft.open("w", encoding="utf-8") as file:
                file.write(header)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self.path / _HEADER)

    def start_draft(self) -> None:
        """A shard is built aside, so that a crash leaves either no base or a whole one."""
        with self._explained():
            shutil.rmtree(self.draft, ignore_errors=True)
            self.draft.mkdir()

    def finish_draft(self) -> None:
        with self._explained():
            if self.draft.exists() and not self.shard.exists():
                self.draft.rename(self.shard)
        # Edge would take a shard without these for a new and empty one.
        for part in ("segments/*/segment.json", "wal/*", "edge_config.json"):
            if not any(self.shard.glob(part)):
                raise self.damaged(f"{_SHARD}/{part} is missing")

    def need_room(self, size: int) -> None:
        try:
            free = shutil.disk_usage(self.path).free
        except OSError as error:
            raise self._unusable(error) from None
        if free < (wanted := _SPARE_BYTES + 4 * size):
            raise Unavailable(
                f"The disk that holds {self.path} is full: {free >> 20} MiB are free, and a "
                f"write needs {wanted >> 20}. Free some space; what was stored is safe."
            )
