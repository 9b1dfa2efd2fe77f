"""The folder of an embedded base: its header, its lock and the place of its shard."""

import contextlib
import errno
import json
import os
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import filelock

from cbr.core import disk
from cbr.errors import InputError, Unavailable, printable
from cbr_backends import checksums

_HEADER, _LOCK, _HOLDER, _SHARD = "cbr.json", "cbr.lock", "cbr.holder", "shard"
LITTER = {".DS_Store", "Thumbs.db", "desktop.ini", ".gitkeep", "lost+found", "@eaDir"}
_SCRATCH = {_LOCK, _HOLDER, f"{_HEADER}.new", f"{_SHARD}.new"}
_REFUSALS = {errno.ENOSPC, errno.EDQUOT, errno.EACCES, errno.EPERM, errno.EROFS, errno.EMFILE}
# Qdrant maps sparse files into memory, where a full disk kills the process instead of failing.
_SPARE_BYTES = 64 << 20
# On Windows a new shard takes the whole length of its files. This allows for a dense vector and a
# few identity fields.
_NEW_SHARD_BYTES_ON_WINDOWS = 256 << 20

# Rust gives Windows' own codes there, which are no errnos.
_ON_WINDOWS = {
    4: errno.EMFILE,
    5: errno.EACCES,
    19: errno.EROFS,
    32: errno.EACCES,
    33: errno.EACCES,
    39: errno.ENOSPC,
    112: errno.ENOSPC,
    1295: errno.EDQUOT,
}


def files_in(folder: Path) -> Iterator[tuple[str, os.stat_result]]:
    """Each file at any depth, by its path from there, such as "/wal/open-1" on every system."""
    for parent, _, names in os.walk(folder):
        for path in (f"{parent}/{name}" for name in names):
            with contextlib.suppress(FileNotFoundError):  # Edge's own threads may be at its log.
                status = os.stat(path)  # noqa: PTH116
                yield path.removeprefix(str(folder)).replace(os.sep, "/"), status


def bytes_in(folder: Path) -> int:
    """What its files take of the disk, which for a sparse one is less than its size.

    Windows tells only the sizes.
    """
    return sum(
        512 * x.st_blocks if hasattr(x, "st_blocks") else x.st_size for _, x in files_in(folder)
    )


def replace_file(path: Path, text: str) -> None:
    """After a crash or a power cut, the file has either its old text or the new."""
    temporary = path.with_name(f"{path.name}.new")
    with temporary.open("w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        disk.sync(file.fileno())
    temporary.replace(path)
    disk.sync_folder(path.parent)


class Folder:
    def __init__(self, path: Path, wait: float) -> None:
        self.path = path.absolute()
        self.header = self.path / _HEADER
        self.shard = self.path / _SHARD
        self.staging = self.path / f"{_SHARD}.new"
        """Where a new shard is built, before it takes the place of `shard`."""
        self.columns = self.path / "columns"
        self._former = self.path / f"{_SHARD}.old"
        self.left_open = False
        """Whether the shard may have a log to replay: it is open, or its last holder died."""
        self._wait = wait
        self._lock: filelock.BaseFileLock | None = None

    @contextlib.contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._unusable(error) from None

    def _unusable(self, error: OSError) -> Unavailable:
        if error.errno == errno.EIO:
            return self.damaged("the disk gave an input/output error")
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            return Unavailable(f"The disk that holds {self.path} is full. Free some space.")
        return Unavailable(
            f"Cannot use {self.path}: {error.strerror}. An embedded base needs a folder that "
            "it can write to, even for reading. Fix that, or copy the folder elsewhere."
        )

    def system_fault(self, failure: BaseException) -> Unavailable | None:
        """Edge gives the system's refusals as text alone. They are no sign of damage."""
        # Rust has two ways to spell one, and Edge's log uses the second.
        match = re.search(r"(?:\(os error |Os \{ code: )(\d+)", str(failure))
        code = int(match[1]) if match else 0
        if sys.platform == "win32":
            code = _ON_WINDOWS.get(code, 0)
        if code in _REFUSALS:
            return self._unusable(OSError(code, os.strerror(code)))
        return None

    def damaged(self, cause: object) -> Unavailable:
        return Unavailable(
            f"The case base at {self.path} is damaged: {printable(str(cause))}. Restore it from a "
            "backup, or copy what can still be read with `cbr rescue FOLDER -o NEW`."
        )

    def holds_base(self) -> bool:
        with self.explained():
            if not self.path.exists():
                return False
            if not self.path.is_dir():
                raise InputError(f"{self.path} is a file. A case base is a folder.")
            names = {entry.name for entry in self.path.iterdir()} - LITTER - _SCRATCH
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
        with self.explained():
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
            self.left_open = holder.exists()  # First, for `unlock` reads it once the lock is set.
            self._lock = lock
            program = Path(sys.argv[0]).name if sys.argv and sys.argv[0] else "python"
            holder.write_text(f"process {os.getpid()} ({program})", errors="replace")

    def unlock(self) -> None:
        if self._lock:
            if not self.left_open and self._lock.is_locked:
                with contextlib.suppress(OSError):
                    (self.path / _HOLDER).unlink()
            self._lock.release()
            self._lock = None

    def read_header(self) -> str:
        with self.explained():
            text = self.header.read_text("utf-8", errors="replace")
        with contextlib.suppress(ValueError, TypeError):
            if not checksums.is_altered(dict(json.loads(text))):
                return text
        raise self.damaged(f"{_HEADER} has changed")

    def write_header(self, header: str) -> None:
        with self.explained():
            replace_file(self.header, json.dumps(checksums.signed(json.loads(header)), indent=1))

    def sign_header(self) -> None:
        """Add a checksum to a header that was written without one."""
        header = self.read_header()
        if not checksums.is_signed(json.loads(header)):
            self.write_header(header)

    def start_staging(self) -> None:
        """A shard is built aside, so that a crash leaves either no base or a whole one."""
        with self.explained():
            self.drop_staging()
            self.staging.mkdir()

    def drop_staging(self) -> None:
        shutil.rmtree(self.staging, ignore_errors=True)

    def make_way(self) -> None:
        """Move the shard aside for a whole staged one, which `ready_shard` then puts in place."""
        with self.explained():
            self.shard.rename(self._former)

    def current_shard(self) -> Path:
        """Where the points are. A whole staged shard may not have been put in place yet."""
        return self.staging if self.staging.exists() and not self.shard.exists() else self.shard

    def ready_shard(self) -> None:
        """Put a whole staged shard in place, and clear away what a crash left."""
        with self.explained():
            if self.current_shard() == self.staging:
                self.staging.rename(self.shard)
                disk.sync_folder(self.path)
        self.drop_staging()
        shutil.rmtree(self._former, ignore_errors=True)

    def need_leftovers_gone(self, snapshots: list[Path]) -> None:
        """After a compaction, the former shard and stale snapshots still hold what was deleted."""
        if left := [path for path in (self._former, *snapshots) if path.exists()]:
            raise Unavailable(
                f"The base was compacted, but {left[0]} could not be removed, and may hold deleted "
                "cases. Close any program that has it open, and compact again."
            )

    def need_room_to_open(self) -> None:
        """Even a shard that was closed has a few pages written as it opens."""
        if self.left_open:
            self.need_room(bytes_in(self.shard / "wal") // 4, "recovering from a crash")
        else:
            self.need_room(0, "opening the base", spare=1 << 20)

    def need_room_for_shard(self, size: int, what: str) -> None:
        empty = _NEW_SHARD_BYTES_ON_WINDOWS if sys.platform == "win32" else 0
        self.need_room(size, what, spare=_SPARE_BYTES + empty)

    def need_room(self, size: int, what: str = "a write", spare: int = _SPARE_BYTES) -> None:
        try:
            free = shutil.disk_usage(self.path).free
        except OSError as error:
            raise self._unusable(error) from None
        wanted = spare + 4 * size
        if free < wanted:
            raise Unavailable(
                f"The disk that holds {self.path} is full: {free >> 20} MiB are free, and "
                f"{what} needs {wanted >> 20}. Free some space; what was stored is safe."
            )
