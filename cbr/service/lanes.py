"""Threads for calls, shared out so that no tenant can take them all."""

import asyncio
import collections
import contextvars
import functools
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import attrs

from cbr.service.access import Refusal

_T = TypeVar("_T")
MOST_BYTES = 64_000_000
"""The most that the bodies in one lane may add up to."""


class Width(NamedTuple):
    """How many of one tenant's calls may run at once, and how many may wait."""

    running: int
    waiting: int


USUAL = Width(running=4, waiting=1024)
LONG = Width(running=2, waiting=16)
ONE = Width(running=1, waiting=100_000)


class _Job(NamedTuple):
    work: Callable[[], Any]
    size: int
    future: Future[Any]


@attrs.define
class _Lane:
    waiting: collections.deque[_Job] = attrs.field(factory=collections.deque)
    running: int = 0
    bytes: int = 0


class Lanes:
    """A thread pool in which each tenant has its own queue, a lane, of each width."""

    def __init__(self, threads: int) -> None:
        self._pool = ThreadPoolExecutor(threads, "cbr")
        self._lanes: dict[Hashable, _Lane] = {}
        self._mutex = threading.Lock()

    @property
    def busy(self) -> bool:
        return bool(self._lanes)

    async def run(self, tenant: Hashable, width: Width, size: int, work: Callable[[], _T]) -> _T:
        future: Future[_T] = Future()
        job = _Job(functools.partial(contextvars.copy_context().run, work), size, future)
        name = (tenant, width)
        with self._mutex:
            lane = self._lanes.setdefault(name, _Lane())
            full = len(lane.waiting) >= width.waiting or lane.bytes + size > MOST_BYTES
            if lane.running and full:
                raise Refusal(
                    429,
                    f"This tenant has {lane.running + len(lane.waiting):,} such calls under way, "
                    f"of {lane.bytes:,} bytes. Send this one again when some are answered.",
                )
            lane.bytes += size
            if lane.running < width.running:
                lane.running += 1
                self._pool.submit(self._perform, name, job)
            else:
                lane.waiting.append(job)
        return await asyncio.wrap_future(future)

    def _perform(self, name: Hashable, job: _Job) -> None:
        try:
            if job.future.set_running_or_notify_cancel():
                job.future.set_result(job.work())
        except BaseException as error:
            job.future.set_exception(error)
        with self._mutex:
            lane = self._lanes[name]
            lane.bytes -= job.size
            if lane.waiting:  # It goes behind other tenants' calls.
                self._pool.submit(self._perform, name, lane.waiting.popleft())
            elif lane.running == 1:
                del self._lanes[name]
            else:
                lane.running -= 1
