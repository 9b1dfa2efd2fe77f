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
from typing import Any

import attrs

from cbr import CaseBase, Unavailable
from cbr.service import server

_SPAWN = multiprocessing.get_context("spawn")  # A handle cannot cross a fork.
_RESTART_SECONDS, _TICK = 1, 0.1


@attrs.frozen
class Post:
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

    def __init__(self, post: Post, reopen: Callable[[], CaseBase]) -> None:
        self._schemas, self._open = post.schemas, reopen
        self._seen = 0
        self._base: CaseBase | None = None

    @property
    def ahead(self) -> bool:
        return bool(self._schemas.get_obj().value != self._seen)

    def reopen(self) -> CaseBase:
        """Calls under way keep the old handle, which goes with the last of them."""
        if self._base is None or self.ahead:
            seen = self._schemas.get_obj().value
            self._base, self._seen = self._open(), seen
        return self._base

    def note_schema(self) -> None:
        with self._schemas.get_lock():
            self._schemas.value += 1


def _beside(place: Any, family: socket.AddressFamily) -> socket.socket:
    """One of several sockets on a port. It gets connections only while its worker listens."""
    own = socket.socket(family)
    for option in (socket.SO_REUSEADDR, socket.SO_REUSEPORT):
        own.setsockopt(socket.SOL_SOCKET, option, 1)
    own.bind(place)
    return own


class _Crew(contextlib.ExitStack):
    def __init__(self, work: Callable[[Post], None], bound: socket.socket) -> None:
        super().__init__()
        self._work, self._schemas = work, _SPAWN.Value("q")
        self._socket: Callable[[], socket.socket] = bound.dup
        if sys.platform == "linux":  # It deals connections out evenly.
            self._socket = functools.partial(_beside, bound.getsockname(), bound.family)
            bound.close()
            self.enter_context(self._socket())  # Keeps the port.

    def start(self) -> tuple[Any, Any]:
        """A worker, and its flag. Until it serves it ignores Ctrl-C, which is for this process."""
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            with self._socket() as own:
                post = Post(own, self._schemas, _SPAWN.RawValue("b"))
                (process := _SPAWN.Process(target=self._work, args=(post,))).start()
        finally:
            signal.signal(signal.SIGINT, handler)
        return process, post.serving


def supervise(
    work: Callable[[Post], None], bound: socket.socket, count: int, tell: Callable[[str], None]
) -> None:
    """Keep so many workers running until a signal comes, and then until they have finished."""
    stop: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda number, _: stop.append(number))
    url, told = server.address(bound), False
    with _Crew(work, bound) as crew, tempfile.TemporaryDirectory(prefix="cbr-metrics-") as figures:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = figures
        running = [crew.start() for _ in range(count)]
        try:
            while not stop:
                if not told and (told := all(serving.value for _, serving in running)):
                    tell(f"Serving at {url}")
                time.sleep(_TICK)
                for at, (process, _) in enumerate(running):
                    if process.is_alive() or stop:
                        continue
                    if not told:
                        raise Unavailable("A worker could not start.")
                    tell(f"A worker ended with status {process.exitcode}. Starting another.")
                    time.sleep(_RESTART_SECONDS)
                    running[at] = crew.start()
        finally:
            for process, _ in running:
                process.terminate()
            for process, _ in running:
                process.join()
