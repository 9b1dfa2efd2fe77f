"""What the stages of a query have to report beside their results."""

import time

from cbr.retrieval.text.route import Route


class Trace:
    exact = True
    route: Route | None = None

    def __init__(self) -> None:
        self.timings: dict[str, float] = {}
        self.warnings: list[str] = []
        self._last = time.perf_counter()

    def lap(self, stage: str) -> None:
        """Note the milliseconds since the stage before."""
        before = self._last
        self._last = time.perf_counter()
        self.timings[stage] = (self._last - before) * 1000
