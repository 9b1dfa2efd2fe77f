"""The command that serves a base over HTTP."""

import functools
import os
from pathlib import Path

import attrs

import cbr_backends
from cbr import InputError, Unavailable
from cbr.cli import command, sources, terminal
from cbr.cli.command import Arguments, Command, flag
from cbr.frontend import is_address


def serve(arguments: Arguments) -> None:
    """Serve cases over HTTP, with a page to explore them.

    cbr serve cars.csv --solution price
    cbr serve saves/tactics --host 0.0.0.0 --jwt-key public.pem
    """
    try:
        from cbr.service import access, app, forwarding, server
    except ModuleNotFoundError as error:
        raise Unavailable(f'{error}. Install cbr with its extra "serve".') from None

    key = (
        arguments.jwt_key.read_text("utf-8-sig", "replace")
        if arguments.jwt_key
        else os.environ.get("CBR_JWT_KEY")
    )
    verifier = None if key is None else access.Verifier.of(key, arguments.jwt_audience)
    backend = None
    if arguments.forward_token:
        if not verifier or not is_address(arguments.source):
            raise InputError("--forward-token needs a JWT key, and a Qdrant server as the source.")
        if not (api_key := os.environ.get("QDRANT_API_KEY", "").strip()):
            raise InputError("--forward-token needs QDRANT_API_KEY too, to open the base.")
        forwarder = forwarding.Forwarder(arguments.collection or "cbr", api_key)
        verifier = attrs.evolve(verifier, admit=forwarder.admit)
        backend = functools.partial(
            cbr_backends.QdrantBackend,
            arguments.source,
            forwarder.collection,
            token=forwarder.token,
        )
    with (
        server.listen(arguments.host, arguments.port, guarded=verifier is not None) as socket,
        sources.open_base(arguments, scores=True, backend=backend)
        if backend
        else sources.open_source(arguments, scores=True) as base,
    ):
        if not sources.is_base(arguments.source):
            terminal.warn("A file is served from memory: what clients write is lost at exit.")
        if not base.schema.identity:
            try:
                base.warm()
            except Unavailable as error:
                terminal.warn(str(error))
        service = app.create(base, verifier, arguments.max_body)
        server.run(service, socket, lambda url: terminal.tell(f"Serving at {url}"))


_FLAGS = (
    flag("--host", default="127.0.0.1", help="any but a loopback address needs a JWT key"),
    flag("--port", type=int, default=8000, help="0 picks a free one"),
    flag("--jwt-key", type=Path, metavar="FILE", help="a public key or a secret; or CBR_JWT_KEY"),
    flag("--jwt-audience", metavar="NAME", help="the aud claim that tokens must have"),
    flag("--forward-token", action="store_true", help="pass each caller's token on to Qdrant"),
    flag("--max-body", type=int, default=8_000_000, metavar="BYTES", help="the largest request"),
)
COMMANDS = (Command("serve", serve, (command.SOURCE, *_FLAGS, *command.OPENING)),)
