"""Warnings from calls that have no result to carry them."""

import contextlib
import contextvars
import sys
import warnings
from collections.abc import Callable, Iterator

_listener: contextvars.ContextVar[Callable[[str], object] | None] = contextvars.ContextVar(
    "listener", default=None
)


def warn(message: str) -> None:
    if listener := _listener.get():
        listener(message)
    else:
        warn_directly(message)


def warn_directly(message: str) -> None:
    """Tell a Python program, which may never read a result's warnings. Front ends do show those."""
    if _listener.get():
        return
    # Skip cbr's frames, so that the warning points at the caller's own line.
    level = 1
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("cbr."):
        level += 1
        frame = frame.f_back
    warnings.warn(message, stacklevel=level)


@contextlib.contextmanager
def warnings_to(listener: Callable[[str], object]) -> Iterator[None]:
    """Hand cbr's warnings to a function in place of Python's `warnings`, on this thread alone.

    Args:
        listener: Takes each message.

    Returns:
        A context manager.
    """
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
