"""Listening, and stopping cleanly."""

import gc
import ipaddress
import multiprocessing
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable

import uvicorn
from fastapi import FastAPI

from cbr import InputError, Unavailable
from cbr.frontend import show
from cbr.service.lanes import Lanes

KEEP_ALIVE_SECONDS = 900  # Some game engines do not notice that an idle connection was closed.
_BACKLOG = 2048
_YOUNG_OBJECTS = 20_000  # At Python's 700, a large body sets off one full collection after another.
_LAST_SECONDS = 10  # How long clients get to finish after a signal, once no call is running.
_TICK = 0.25
_SLICE_SECONDS = 0.001  # A short call needs the GIL several times, and waits this long for each.


def as_tcp(bound: socket.socket) -> socket.socket:
    """asyncio turns off Nagle's delay only on a socket that names its protocol."""
    return socket.socket(bound.family, socket.SOCK_STREAM, socket.IPPROTO_TCP, bound.detach())


def listen(host: str, port: int, *, guarded: bool) -> socket.socket:
    if not 0 <= port <= 65535:
        raise InputError(f"--port is {port}. Give a number from 0 to 65535.")
    try:
        addresses = socket.getaddrinfo(
            host or None, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE
        )
        family, _, _, _, place = min(addresses)
        if not guarded and not ipaddress.ip_address(place[0]).is_loopback:
            raise InputError(
                f"--host {show(host)} is open to other machines, which needs authentication. "
                "Give --jwt-key, or keep to 127.0.0.1."
            )
        return as_tcp(socket.create_server(place, family=family, backlog=_BACKLOG))
    except (OSError, UnicodeError) as error:
        raise Unavailable(f"Cannot listen on {show(host)}, port {port}: {error}.") from None


def address(bound: socket.socket) -> str:
    host, port = bound.getsockname()[:2]
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


def _watch_shutdown(server: uvicorn.Server, lanes: Lanes) -> None:
    """Stop if the parent dies. Then wait for a call however long, but not for a stalled client."""
    parent = multiprocessing.parent_process()
    idle = 0.0
    while idle < _LAST_SECONDS:
        time.sleep(_TICK)
        if parent and not parent.is_alive():
            server.should_exit = True
        idle = idle + _TICK if server.should_exit and not lanes.busy else 0
    server.force_exit = True


def run(app: FastAPI, bound: socket.socket, ready: Callable[[], object]) -> None:
    """Return once a signal has come and the requests in flight are answered."""
    config = uvicorn.Config(
        app, log_level="warning", access_log=False, timeout_keep_alive=KEEP_ALIVE_SECONDS
    )
    server = uvicorn.Server(config)
    # uvicorn raises the signal again as it ends, which would skip the closing of the base.
    for number in uvicorn.server.HANDLED_SIGNALS:  # On Windows, Ctrl-Break is among them.
        signal.signal(number, server.handle_exit)
    threading.Thread(
        target=_watch_shutdown, args=(server, app.state.dispatcher.lanes), daemon=True
    ).start()
    sys.setswitchinterval(_SLICE_SECONDS)
    gc.set_threshold(_YOUNG_OBJECTS)
    bound.listen(_BACKLOG)
    ready()
    server.run([bound])
