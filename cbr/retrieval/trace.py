"""What the stages of a query have to report beside their results."""

from time import perf_counter

import cython

from cbr.retrieval.text.route import Route


@cython.final
@cython.cclass
class Trace:
    exact: cython.bint
    route: Route | None
    timings: dict[str, float]
    warnings: list[str]
    _last: float

    def __init__(self) -> None:
        self.exact = True
        self.route = None
        self.timings = {}
        self.warnings = []
        self._last = perf_counter()

    @cython.ccall
    def lap(self, stage: object) -> None:
        """Note the milliseconds since the stage before."""
        before = self._last
        self._last = perf_counter()
        self.timings[str(stage)] = (self._last - before) * 1000
