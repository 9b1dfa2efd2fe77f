"""Several processes behind one port, each with its own handle on a server."""

import contextlib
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


def _sockets(bound: socket.socket, count: int) -> list[socket.socket]:
    """Linux deals connections out among sockets. On one socket, a worker may take them all."""
    if sys.platform != "linux":
        return [bound] * count
    place, family = bound.getsockname(), bound.family
    bound.close()
    return [server.bind(place, family, shared=True) for _ in range(count)]


def _start(work: Callable[[Post], None], post: Post) -> Any:
    process = _SPAWN.Process(target=work, args=(post,))
    process.start()
    return process


def supervise(
    work: Callable[[Post], None], bound: socket.socket, count: int, tell: Callable[[str], None]
) -> None:
    """Keep so many workers running until a signal comes, and then until they have finished."""
    stop: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda number, _: stop.append(number))
    url, schemas, told = server.address(bound), _SPAWN.Value("q"), False
    with contextlib.ExitStack() as stack:
        figures = stack.enter_context(tempfile.TemporaryDirectory(prefix="cbr-metrics-"))
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = figures
        sockets = map(stack.enter_context, _sockets(bound, count))
        posts = [Post(each, schemas, _SPAWN.RawValue("b")) for each in sockets]
        running = [_start(work, post) for post in posts]
        try:
            while not stop:
                if not told and (told := all(post.serving.value for post in posts)):
                    tell(f"Serving at {url}")
                time.sleep(_TICK)
                for at, process in enumerate(running):
                    if process.is_alive() or stop:
                        continue
                    if not told:
                        raise Unavailable("A worker could not start.")
                    tell(f"A worker ended with status {process.exitcode}. Starting another.")
                    time.sleep(_RESTART_SECONDS)
                    running[at] = _start(work, posts[at])
        finally:
            for process, post in zip(running, posts, strict=True):
                process.terminate()
                post.socket.close()
            for process in running:
                process.join()
