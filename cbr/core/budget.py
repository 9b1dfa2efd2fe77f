"""How much one call may cost, for a front end whose callers must not crowd each other out."""

import contextlib
import contextvars
from collections.abc import Iterator

import attrs

from cbr.errors import Error

_SAMPLED = 50  # A batch is judged by its pace once it has done 1/50 of the work allowed.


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
    """How many of the call's queries have started."""
    first_cost: int = 0
    """The steps of the first query, which also prepared what later ones reuse."""

    def need(self, steps: float) -> None:
        if steps > self.work:
            raise TooCostly(
                f"This could take {steps:,.0f} steps of work, past the limit of {self.work:,.0f}. "
                "Ask with shorter values, in fewer queries, or of fewer cases."
            )

    def begin(self) -> None:
        """Start one more of the call's queries. Refuse a batch whose pace would pass the limit."""
        if self.begun == 1:
            self.first_cost = self.spent
        self.begun += 1
        later_cost = self.spent - self.first_cost
        if later_cost * _SAMPLED > self.work and self.begun > 2:
            cost_per_query = later_cost / (self.begun - 2)
            self.need(self.first_cost + cost_per_query * (self.calls - 1))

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
    """Charge steps to the current budget, if there is one. Call it before doing the work."""
    if budget := current():
        budget.spent += int(steps)
        budget.need(budget.spent)


def pause() -> None:
    """Long compiled loops call this. Only in Python code do other threads and Ctrl-C get a turn."""


def hold(size: int) -> None:
    if budget := current():
        budget.hold(size)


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
    if work is None:
        work = outer.work
    if memory is None:
        memory = outer.memory
    token = _current.set(Budget(work, memory, max(calls, 1)))
    try:
        yield
    finally:
        _current.reset(token)
