"""What Prometheus is told. No label holds anything that a caller chose."""

import functools
import os
from typing import Any

import prometheus_client as prometheus
from prometheus_client import multiprocess

from cbr.frontend import LEG_FAILED

_BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10)


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = prometheus.CollectorRegistry()
        requests = prometheus.Histogram(
            "cbr_request_seconds",
            "Time to answer.",
            ["route", "status"],
            registry=registry,
            buckets=_BUCKETS,
        )
        stages = prometheus.Histogram(
            "cbr_stage_seconds",
            "Time in each stage of a query.",
            ["stage"],
            registry=registry,
            buckets=_BUCKETS,
        )
        self._request = functools.cache(requests.labels)
        self._stage = functools.cache(stages.labels)
        self._fallbacks = prometheus.Counter(
            "cbr_fallbacks", "Text legs that failed and were left out.", registry=registry
        )

    def note(self, route: str, status: int, seconds: float, answer: Any) -> None:
        self._request(route, status).observe(seconds)
        for result in answer.get("results", (answer,)):
            for stage, milliseconds in result.get("timings", {}).items():
                self._stage(stage).observe(milliseconds / 1000)
            for warning in result.get("warnings", ()):
                self._fallbacks.inc(LEG_FAILED in warning)

    def text(self) -> bytes:
        registry = self._registry
        if "PROMETHEUS_MULTIPROC_DIR" in os.environ:  # Where each worker keeps its figures.
            registry = prometheus.CollectorRegistry()
            multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
        return prometheus.generate_latest(registry)
