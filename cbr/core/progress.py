"""How a long call tells its caller how far it has come."""

from collections.abc import Callable

from cbr.core import validation

Progress = Callable[[str, int, int | None], object]
"""Takes the stage, the count of records done, and the total if it is known."""


def checked_progress(progress: Progress | None) -> Progress | None:
    if progress is not None and not callable(progress):
        raise validation.refuse("progress", progress, "a function")
    return progress
