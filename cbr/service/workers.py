"""Several processes behind one port, each with its own handle on a server."""

import contextlib
import functools
import multiprocessing
import os
import signal
import socket
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import attrs

from cbr import CaseBase, Unavailable
from cbr.service import server

_SPAWN = multiprocessing.get_context("spawn")  # A handle cannot cross a fork.
_RESTART_SECONDS = 1
_TICK = 0.1


@attrs.frozen
class WorkerContext:
    """What a worker is given."""

    socket: socket.socket
    schemas: Any
    """Shared by all: how many schemas have been stored through the service."""
    serving: Any
    """A shared flag, which the worker raises."""

    def ready(self) -> None:
        self.serving.value = True


class Siblings:
    """Keeps a worker up with the schemas that the others store."""

    def __init__(self, context: WorkerContext, reopen: Callable[[], CaseBase]) -> None:
        self._schemas = context.schemas
        self._open = reopen
        self._seen = 0
        self._base: CaseBase | None = None

    @property
    def ahead(self) -> bool:
        return bool(self._schemas.get_obj().value != self._seen)

    def reopen(self) -> CaseBase:
        """Calls under way keep the old handle, which goes with the last of them."""
        if self._base is None or self.ahead:
            seen = self._schemas.get_obj().value
            self._base = self._open()
            self._seen = seen
        return self._base

    def note_schema(self) -> None:
        with self._schemas.get_lock():
            self._schemas.value += 1


def _port_sharing_socket(place: Any, family: socket.AddressFamily) -> socket.socket:
    """One of several sockets on a port. It gets connections only while its worker listens."""
    sharing = socket.socket(family)
    for option in (socket.SO_REUSEADDR, socket.SO_REUSEPORT):
        sharing.setsockopt(socket.SOL_SOCKET, option, 1)
    sharing.bind(place)
    return sharing


class _Worker(NamedTuple):
    process: Any
    serving: Any
    """The flag in its `WorkerContext`."""


class _Launcher(contextlib.ExitStack):
    def __init__(self, work: Callable[[WorkerContext], None], bound: socket.socket) -> None:
        super().__init__()
        self._work = work
        self._schemas = _SPAWN.Value("q")
        self._socket: Callable[[], socket.socket] = bound.dup
        if sys.platform == "linux":  # It deals connections out evenly.
            self._socket = functools.partial(
                _port_sharing_socket, bound.getsockname(), bound.family
            )
            bound.close()
            self.enter_context(self._socket())  # Keeps the port.

    def start(self) -> _Worker:
        """Until the worker serves it ignores Ctrl-C, which is meant for this process."""
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            with self._socket() as worker_socket:
                context = WorkerContext(worker_socket, self._schemas, _SPAWN.RawValue("b"))
                process = _SPAWN.Process(target=self._work, args=(context,))
                process.start()
        finally:
            signal.signal(signal.SIGINT, handler)
        return _Worker(process, context.serving)


def supervise(
    work: Callable[[WorkerContext], None],
    bound: socket.socket,
    count: int,
    tell: Callable[[str], None],
) -> None:
    """Keep `count` workers running until a signal comes, and then wait for them to finish."""
    stop: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda number, _: stop.append(number))
    url = server.address(bound)
    announced = False
    with (
        _Launcher(work, bound) as launcher,
        tempfile.TemporaryDirectory(prefix="cbr-metrics-") as metrics_folder,
    ):
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = metrics_folder
        running = [launcher.start() for _ in range(count)]
        try:
            while not stop:
                if not announced and all(worker.serving.value for worker in running):
                    announced = True
                    tell(f"Serving at {url}")
                time.sleep(_TICK)
                for at, worker in enumerate(running):
                    if worker.process.is_alive() or stop:
                        continue
                    if not announced:
                        raise Unavailable("A worker could not start.")
                    tell(f"A worker ended with status {worker.process.exitcode}. Starting another.")
                    time.sleep(_RESTART_SECONDS)
                    running[at] = launcher.start()
        finally:
            for worker in running:
                worker.process.terminate()
            for worker in running:
                worker.process.join()
