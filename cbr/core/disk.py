"""Making what was written safe against a power cut, on each system."""

import errno
import os
import sys
from pathlib import Path


def sync(handle: int) -> None:
    """On macOS, `fsync` leaves the data in the drive's cache, and `F_FULLFSYNC` empties that."""
    if sys.platform == "darwin":
        import fcntl

        try:
            fcntl.fcntl(handle, fcntl.F_FULLFSYNC)
            return
        except OSError as error:
            # Only some file systems have it. A network share, for one, does not.
            if error.errno not in (errno.ENOTSUP, errno.ENOTTY, errno.EINVAL):
                raise
    os.fsync(handle)


def sync_folder(path: Path) -> None:
    """A new name is safe only once its folder is. Windows has no way to ask for that."""
    if sys.platform != "win32":
        handle = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
        try:
            sync(handle)
        finally:
            os.close(handle)
