"""From addresses and credentials to a client for each node of a server."""

import collections
import contextlib
import math
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any
from urllib.parse import urlsplit

import attrs
import httpx
from qdrant_client import QdrantClient

from cbr.errors import InputError, printable, show

Source = QdrantClient | str
_LOCAL_MODE = threading.RLock()  # The client's stand-in for a server is not made for threads.
_PROBE_SECONDS = 3
_IDLE_SECONDS = 4  # Qdrant closes an idle connection after five.


@attrs.define(eq=False)
class Node:
    name: str
    client: QdrantClient
    owned: bool = False
    """Whether cbr made the client, and so must close it."""
    rest: bool = True
    """Whether the client speaks REST, as opposed to gRPC."""
    turn: AbstractContextManager[object] = attrs.field(factory=contextlib.nullcontext)
    local: bool = False
    """Whether it is the client's own stand-in for a server."""
    failed: float = -math.inf
    """When it last gave an error, or an answer that the others overruled."""
    silent: float = -math.inf
    """When it last gave no answer at all, if it has given none since."""
    resting: float = -math.inf
    """Until this time it gets no optional requests."""


class Secrets:
    """The keys and tokens that were sent, so that no message repeats one."""

    def __init__(self) -> None:
        self._sent: collections.deque[str] = collections.deque(maxlen=1024)

    def checked(self, text: str) -> str:
        if not (text.isascii() and text.strip().isprintable()):
            raise InputError("The API key or token has characters that a header cannot carry.")
        if text not in tuple(self._sent):
            self._sent.append(text)
        return text.strip()

    def redacted(self, message: str) -> str:
        for secret in filter(None, tuple(self._sent)):
            message = message.replace(secret.strip() or secret, "***")
        return printable(message[:800])


def is_qdrant(url: str) -> bool:
    """Whether Qdrant answers at this address. No credentials are sent, in case it does not."""
    try:
        return "qdrant" in httpx.get(url, timeout=_PROBE_SECONDS).json()["title"]
    except (httpx.HTTPError, ValueError, LookupError, TypeError):
        return False


def _port(url: str) -> int:
    """Behind an ingress an https address has the usual port, and without one, Qdrant's own."""
    try:
        parts = urlsplit(url)
        plain = parts.hostname and not (parts.username or parts.password or parts.query)
        if not plain or parts.port == 0 or parts.scheme not in ("http", "https"):
            raise ValueError
    except ValueError:
        raise InputError(
            "A Qdrant address looks like http://localhost:6333, with no user, password or query; "
            "several have commas between them. Pass a key as api_key, or in the variable "
            "QDRANT_API_KEY."
        ) from None
    if parts.port or parts.scheme == "http":
        return parts.port or 6333
    ports = (x for x in (443, 6333) if is_qdrant(f"https://{parts.netloc}:{x}{parts.path}/"))
    return next(ports, 443)


def _client_options(url: str) -> dict[str, Any]:
    """On Windows, a connection to this machine must be made by IPv4, and then be kept.

    There "localhost" is tried by IPv6 first, on which Qdrant does not listen by default, and the
    refusal takes two seconds. The client would also connect anew for each request to this machine.
    """
    parts = urlsplit(url)
    if sys.platform != "win32" or parts.hostname not in ("localhost", "127.0.0.1"):
        return {"url": url}
    if parts.scheme == "http":  # With https, the certificate must match the name.
        url = parts._replace(netloc=parts.netloc.lower().replace("localhost", "127.0.0.1")).geturl()
    return {"url": url, "limits": httpx.Limits(keepalive_expiry=_IDLE_SECONDS)}


def _each(given: Source | Sequence[Source]) -> Iterator[Source]:
    for each in given if isinstance(given, list | tuple) else [given]:
        if isinstance(each, str):
            yield from filter(None, (url.strip().rstrip("/") for url in each.split(",")))
        elif hasattr(each, "upsert"):
            yield each  # type: ignore[misc]
        else:
            raise InputError(f"client is {show(each)}, not an address or a QdrantClient.")


def listed(given: Source | Sequence[Source]) -> list[Source]:
    sources = list(dict.fromkeys(_each(given)))
    if not sources:
        raise InputError("There is no address. Give one such as http://localhost:6333.")
    return sources


def _given(client: QdrantClient) -> Node:
    options = getattr(client, "init_options", {})
    if options.get("location") == ":memory:" or options.get("path"):
        return Node("the given client", client, rest=False, turn=_LOCAL_MODE, local=True)
    return Node("the given client", client, rest=not options.get("prefer_grpc"))


def connect(
    sources: Sequence[Source],
    api_key: str | None,
    token: Callable[[], str] | None,
    timeout: float,
    secrets: Secrets,
) -> list[Node]:
    if (api_key or token) and not all(isinstance(each, str) for each in sources):
        raise InputError("Give api_key or token to the QdrantClient that you pass.")
    if not isinstance(api_key, str | None) or not (token is None or callable(token)):
        raise InputError("api_key must be text, and token a function that returns text.")
    key = api_key or (None if token else os.environ.get("QDRANT_API_KEY"))

    def node(url: str) -> Node:
        client = QdrantClient(
            port=_port(url),
            api_key=secrets.checked(key) if key else None,
            auth_token_provider=(lambda: secrets.checked(token())) if token else None,
            timeout=math.ceil(timeout),
            check_compatibility=False,
            **_client_options(url),
        )
        return Node(url, client, owned=True)

    return [node(each) if isinstance(each, str) else _given(each) for each in sources]
