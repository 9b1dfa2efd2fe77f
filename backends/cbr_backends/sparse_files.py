"""Giving back the disk that a closed shard's zeros take on Windows.

Qdrant makes its files at their full length, about 200 MiB for an empty shard. Most file systems
store no block that was never written. NTFS stores them all, unless the file is marked as sparse
and told which ranges to let go.
"""

import contextlib
import ctypes
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from cbr_backends.folder import files_in

BLOCK = 64 << 10
"""NTFS frees sixteen clusters at a time, which with the usual clusters is this much."""
SET_SPARSE, SET_ZERO_DATA = 0x900C4, 0x980C8  # The FSCTL codes of winioctl.h.
_ZEROS = bytes(BLOCK)


def _zero_ranges(file: IO[bytes]) -> Iterator[tuple[int, int]]:
    """The start and the end of each run of whole blocks that hold only zeros."""
    start = end = 0
    while block := file.read(BLOCK):
        if block != _ZEROS:
            if start < end:
                yield start, end
            start = end + len(block)
        end += len(block)
    if start < end:
        yield start, end


def _control(file: IO[bytes], code: int, given: bytes | None = None) -> None:
    """Send the file system a command about an open file."""
    if sys.platform == "win32":
        import msvcrt

        handle = ctypes.c_void_p(msvcrt.get_osfhandle(file.fileno()))
        returned = ctypes.byref(ctypes.c_ulong())
        send = ctypes.windll.kernel32.DeviceIoControl
        if not send(handle, code, given, len(given or b""), None, 0, returned, None):
            raise ctypes.WinError()


def release_zeros(shard: Path) -> None:
    """Every file reads as before. Where there are no sparse files, as on exFAT, nothing changes."""
    if sys.platform != "win32":
        return
    for name in [name for name, status in files_in(shard) if status.st_size >= BLOCK]:
        with contextlib.suppress(OSError), Path(f"{shard}{name}").open("r+b") as file:
            _control(file, SET_SPARSE)
            for start, end in list(_zero_ranges(file)):
                _control(file, SET_ZERO_DATA, struct.pack("<qq", start, end))
