"""Listening, and stopping cleanly."""

import ipaddress
import signal
import socket
from collections.abc import Callable

import uvicorn
from starlette.types import ASGIApp

from cbr import InputError, Unavailable
from cbr.frontend import show


def listen(host: str, port: int, *, guarded: bool) -> socket.socket:
    if not 0 <= port <= 65535:
        raise InputError(f"--port is {port}. Give a number from 0 to 65535.")
    try:
        found = socket.getaddrinfo(
            host or None, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE
        )
        family, _, protocol, _, address = min(found)
        if not guarded and not ipaddress.ip_address(address[0]).is_loopback:
            raise InputError(
                f"--host {show(host)} is open to other machines, which needs authentication. "
                "Give --jwt-key, or keep to 127.0.0.1."
            )
        bound = socket.create_server(address, family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        raise Unavailable(f"Cannot listen on {show(host)}, port {port}: {error}.") from None
    # asyncio turns off Nagle's delay only on a socket that names its protocol.
    return socket.socket(family, socket.SOCK_STREAM, protocol, bound.detach())


def run(app: ASGIApp, bound: socket.socket, ready: Callable[[str], None]) -> None:
    """Return once a signal has come and the requests in flight are answered."""
    config = uvicorn.Config(
        app, log_level="warning", access_log=False, timeout_graceful_shutdown=10
    )
    server = uvicorn.Server(config)
    # uvicorn raises the signal again as it ends, which would skip the closing of the base.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, server.handle_exit)
    host, port = bound.getsockname()[:2]
    ready(f"http://{f'[{host}]' if ':' in host else host}:{port}")
    server.run([bound])
