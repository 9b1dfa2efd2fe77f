"""How much one call may cost, for a front end whose callers must not crowd each other out."""

import contextlib
import contextvars
from collections.abc import Iterator

import attrs

from cbr.errors import Error

_SAMPLED = 50  # A batch is judged by its pace once it has done this part of the work allowed.


class TooCostly(Error):
    """A call was refused, and changed nothing, because it would pass what `allowing` set."""


@attrs.define
class Budget:
    work: float
    memory: float
    calls: int
    held: int = 0
    spent: int = 0
    begun: int = 0
    first: int = 0
    """The steps of the first query, which also did what later ones find ready."""

    def need(self, steps: float) -> None:
        if steps > self.work:
            raise TooCostly(
                f"This could take {steps:,.0f} steps of work, past the limit of {self.work:,.0f}. "
                "Ask with shorter values, in fewer queries, or of fewer cases."
            )

    def begin(self) -> None:
        """One more of the call's queries starts."""
        self.first, self.begun = self.spent if self.begun == 1 else self.first, self.begun + 1
        if (later := self.spent - self.first) * _SAMPLED > self.work and self.begun > 2:
            self.need(self.first + later / (self.begun - 2) * (self.calls - 1))

    def hold(self, size: int) -> None:
        self.held += size
        if self.held > self.memory:
            raise TooCostly(
                f"This would hold more than the limit of {self.memory:,.0f} bytes of cases and "
                "matches. Ask for a smaller k, in fewer queries, or of fewer cases."
            )


_current: contextvars.ContextVar[Budget | None] = contextvars.ContextVar("limit", default=None)
current = _current.get


def weight(text: str) -> int:
    """About the bytes that JSON takes as plain values, and as text again beside them."""
    return 3 * len(text) + 50 * text.count(",") + 80 * (text.count("[") + text.count("{"))


def spend(steps: float) -> None:
    """Call it before the work."""
    if allowed := current():
        allowed.spent += int(steps)
        allowed.need(allowed.spent)


def hold(size: int) -> None:
    if allowed := current():
        allowed.hold(size)


@contextlib.contextmanager
def allowing(
    work: float | None = None, memory: float | None = None, calls: int = 1
) -> Iterator[None]:
    """Have calls on this thread raise `TooCostly` in place of doing too much.

    Args:
        work: The most steps. One is a pair of items of two series, or 64 plain values. By
            default, as an enclosing `allowing` has it.
        memory: The most bytes that all the matches and cases which are read may take as plain
            values. By default likewise.
        calls: How many queries share the work, so that the first few can tell if it will do.

    Returns:
        A context manager.
    """
    outer = current() or Budget(float("inf"), float("inf"), 1)
    work, memory = outer.work if work is None else work, outer.memory if memory is None else memory
    token = _current.set(Budget(work, memory, max(calls, 1)))
    try:
        yield
    finally:
        _current.reset(token)
