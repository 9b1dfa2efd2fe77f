"""Which other sites' pages may call the service, by the browser's rules (CORS)."""

import re
from collections.abc import Iterable

from fastapi import FastAPI
from starlette.middleware.cors import CORSMiddleware

from cbr import InputError
from cbr.frontend import show

ANY = "*"
_ORIGIN = re.compile(
    r"(?P<scheme>[a-z][a-z0-9+.-]*)://(?P<host>[a-z0-9_.-]+|\[[0-9a-f:]+\])(:(?P<port>[0-9]{1,5}))?/?"
)
_USUAL_PORTS = {"http": 80, "https": 443}
# A page can read only the response headers that are listed, beside a few such as the length.
_EXPOSED = ("cbr-warning", "retry-after", "www-authenticate")


def _as_browsers_send(origin: str) -> str:
    """
    >>> _as_browsers_send("HTTPS://Game.example:443/"), _as_browsers_send("http://[::1]:8060")
    ('https://game.example', 'http://[::1]:8060')
    """
    if origin == "null" or origin.startswith("file:"):
        raise InputError(
            f"The origin {show(origin)} cannot be allowed, for any site can pass for a local file. "
            "Serve the page over HTTP, and allow that address."
        )
    parts = _ORIGIN.fullmatch(origin.lower())
    if not parts or int(parts["port"] or 0) > 65535:
        raise InputError(
            f"{show(origin)} is not an origin. Give a scheme, a host in ASCII and any port, with "
            "no path or wildcard, such as https://game.example or http://localhost:8060."
        )
    site = f"{parts['scheme']}://{parts['host']}"
    if parts["port"] and int(parts["port"]) != _USUAL_PORTS.get(parts["scheme"]):
        return f"{site}:{int(parts['port'])}"
    return site


def checked(origins: str | Iterable[str], *, has_tokens: bool) -> tuple[str, ...]:
    listed = [origins] if isinstance(origins, str) else list(origins)
    if ANY in listed and not has_tokens:
        raise InputError(
            'Allowing the origin "*" needs a JWT key, or any site that you visit could read and '
            "change the base. Give --jwt-key, or name your page's origin."
        )
    return tuple(ANY if origin == ANY else _as_browsers_send(origin) for origin in listed)


def allow(app: FastAPI, origins: tuple[str, ...]) -> None:
    """A preflight carries no token, so it is answered before any route. Cookies are not allowed."""
    app.add_middleware(
        CORSMiddleware,
        allow_origins=origins,
        allow_methods=("GET", "POST"),
        allow_headers=("*",),  # Game engines add headers of their own.
        expose_headers=_EXPOSED,
    )
