"""How much one call may cost, for a front end whose callers must not crowd each other out."""

import contextlib
import contextvars
from collections.abc import Iterator

import attrs

from cbr.errors import Error

RECORD_SWELL = 6
"""About how many times its text a record takes in memory, decoded and encoded again."""


class TooCostly(Error):
    """A call was refused before its work, because that would pass what `allowing` set."""


@attrs.define
class Allowance:
    work: float
    memory: float
    calls: int
    held: int = 0

    def need_work(self, steps: int) -> None:
        if (steps := steps * self.calls) > self.work:
            raise TooCostly(
                f"This could take {steps:,} steps of work, past the limit of {self.work:,.0f}. "
                "Ask with shorter values, in fewer queries, or of fewer cases."
            )

    def hold(self, size: int) -> None:
        self.held += size
        if self.held > self.memory:
            raise TooCostly(
                f"This would hold more than the limit of {self.memory:,.0f} bytes of cases and "
                "matches. Ask for a smaller k, in fewer queries, or of fewer cases."
            )


_current: contextvars.ContextVar[Allowance | None] = contextvars.ContextVar("limit", default=None)
current = _current.get


def hold(size: int) -> None:
    if allowed := current():
        allowed.hold(size)


@contextlib.contextmanager
def allowing(
    work: float | None = None, memory: float | None = None, calls: int = 1
) -> Iterator[None]:
    """Have calls on this thread raise `TooCostly` in place of doing too much.

    Args:
        work: The most steps. One is a pair of items of two series, or sixteen plain values. By
            default, as an enclosing `allowing` has it.
        memory: The most bytes that all the matches and cases which are read may take as plain
            values. By default likewise.
        calls: How many queries share the work. The first that passes its share is refused.

    Returns:
        A context manager.
    """
    outer = current() or Allowance(float("inf"), float("inf"), 1)
    work, memory = outer.work if work is None else work, outer.memory if memory is None else memory
    token = _current.set(Allowance(work, memory, max(calls, 1)))
    try:
        yield
    finally:
        _current.reset(token)
