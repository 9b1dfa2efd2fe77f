"""The linear algebra that tuning needs: loaded on first use, and kept to one thread."""

import contextlib
import functools
import threading
from collections.abc import Iterator
from typing import Any

_LOCK, _LIMITS = threading.Lock(), list[Any]()


@functools.cache
def _libraries() -> Any:
    """Load the linear algebra, which takes a few tenths of a second, and give its thread pools."""
    import scipy.linalg  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """These matrices are so small that threads only wait for each other; on a busy host, long.

    The setting is the process's, so the first caller in makes it and the last one out undoes it.
    """
    with _LOCK:
        _LIMITS.append(_LIMITS[0] if _LIMITS else _libraries().limit(limits=1))
    try:
        yield
    finally:
        with _LOCK:
            limit = _LIMITS.pop()
            if not _LIMITS:
                limit.restore_original_limits()
