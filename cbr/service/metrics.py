"""What Prometheus is told. No label holds anything that a caller chose."""

import functools
import os
from typing import Any

import prometheus_client as prometheus
from prometheus_client import multiprocess

from cbr.frontend import LEG_FAILED

_BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10)
_NOVELTIES = (0, 0.25, 0.5, 0.75, 0.9, 0.99, 1)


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
        self._advice = prometheus.Counter("cbr_advice", "Requests for advice.", registry=registry)
        self._abstentions = prometheus.Counter(
            "cbr_abstentions", "Those of them that got no solution.", registry=registry
        )
        self._novelty = prometheus.Histogram(
            "cbr_novelty", "Their queries' novelty.", registry=registry, buckets=_NOVELTIES
        )
        self._reward = prometheus.Summary(
            "cbr_reward", "The rewards that feedback brought.", registry=registry
        )

    def note(self, route: str, status: int, seconds: float, answer: Any) -> None:
        self._request(route, status).observe(seconds)
        if "reward" in answer:
            self._reward.observe(answer["reward"])
        for result in answer.get("results", (answer,)):
            if "novelty" in result and "solution" in result:
                self._advice.inc()
                self._abstentions.inc(result["solution"] is None)
                if result["novelty"] is not None:
                    self._novelty.observe(result["novelty"])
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
