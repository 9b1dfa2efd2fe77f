"""The command that serves a base over HTTP."""

import functools
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs

import cbr_backends
from cbr import CaseBase, Error, InputError, Unavailable
from cbr.cli import command, sources, terminal
from cbr.cli.command import Arguments, Command, flag
from cbr.frontend import is_address, need_extra, warnings_to
from cbr.service.limits import DEFAULT

if TYPE_CHECKING:
    from cbr.service.access import Verifier
    from cbr.service.workers import WorkerContext

_POSITIVE = ("workers", "max_body", "max_work", "max_memory")


class _Setup:
    """What the flags ask for. Each worker makes its own."""

    def __init__(self, arguments: Arguments, key: str | None) -> None:
        from cbr.service import access, origins

        self._arguments = arguments
        self._read_warnings: list[str] | None = None
        self._backend: Callable[[], Any] | None = None
        audience, issuer = arguments.jwt_audience, arguments.jwt_issuer
        if key is None and (audience or issuer):
            raise InputError("--jwt-audience and --jwt-issuer need a key. Give --jwt-key.")
        self.verifier = None if key is None else access.Verifier.of(key, audience, issuer)
        self._origins = origins.checked(arguments.allow_origin, has_tokens=key is not None)
        if arguments.forward_token:
            self.verifier = self._forwarding(self.verifier)

    def _forwarding(self, verifier: "Verifier | None") -> "Verifier":
        from cbr.service import forwarding

        source = self._arguments.source
        collection = self._arguments.collection or "cbr"
        if not verifier or not is_address(source):
            raise InputError("--forward-token needs a JWT key, and a Qdrant server as the source.")
        if not (api_key := os.environ.get("QDRANT_API_KEY", "").strip()):
            raise InputError("--forward-token needs QDRANT_API_KEY too, to open the base.")
        forwarder = forwarding.Forwarder(collection, api_key)
        self._backend = functools.partial(
            cbr_backends.QdrantBackend, source, collection, token=forwarder.token
        )
        return attrs.evolve(verifier, admit=forwarder.admit)

    def open(self, **changed: Any) -> CaseBase:
        arguments = Arguments(**vars(self._arguments) | changed)
        if not sources.is_base(arguments.source):
            self._read_warnings = []
            try:
                with warnings_to(self._read_warnings.append):
                    base = sources.open_source(arguments, scores=True)
            finally:
                terminal.warn(*self._read_warnings)
            terminal.warn("A file is served from memory: what clients write is lost at exit.")
            return base
        given = {name: getattr(arguments, name) for name in ("memory_budget", "max_staleness")}
        keywords = {name: value for name, value in given.items() if value is not None}
        return sources.open_base(arguments, scores=True, backend=self._backend, **keywords)

    def run(self, socket: Any, ready: Callable[[], None], siblings: Any = None) -> None:
        from cbr.service import app, server

        service = app.create(
            self.open(),
            self.verifier,
            max_body=self._arguments.max_body,
            max_work=self._arguments.max_work,
            max_memory=self._arguments.max_memory,
            siblings=siblings,
            read_warnings=self._read_warnings,
            allow_origins=self._origins,
        )
        dispatcher = service.state.dispatcher  # Its handle changes with another worker's schema.
        try:
            _warm(dispatcher.base)
            server.run(service, socket, ready)
        finally:
            dispatcher.base.close()


def _warm(base: CaseBase) -> None:
    if not base.schema.identity:
        try:
            base.warm()
        except Unavailable as error:
            terminal.warn(str(error))


def _run_worker(arguments: Arguments, key: str | None, context: "WorkerContext") -> None:
    from cbr.service import server, workers

    setup = _Setup(arguments, key)
    open_with_stored_schema = functools.partial(setup.open, schema=None, solution=None, ignore=[])
    siblings = workers.Siblings(context, open_with_stored_schema)
    try:
        with warnings_to(terminal.warn):
            setup.run(server.as_tcp(context.socket), context.ready, siblings)
    except Error as error:
        terminal.tell(f"error: {error}")
        sys.exit(2)


def serve(arguments: Arguments) -> None:
    """Serve cases over HTTP, with a page to explore them.

    cbr serve cars.csv --solution price
    cbr serve saves/new --schema skirmish.toml
    cbr serve saves/tactics --host 0.0.0.0 --jwt-key public.pem
    cbr serve http://localhost:6333 --collection tactics --workers 4
    """
    for module in ("app", "server", "workers"):
        need_extra("serve", f"cbr.service.{module}")
    from cbr.service import server, workers

    for name in _POSITIVE:
        if not getattr(arguments, name) > 0:
            raise InputError(f"--{name.replace('_', '-')} must be above 0.")
    if arguments.workers > 1 and not is_address(arguments.source):
        raise InputError(
            "--workers needs a Qdrant server as the source, for one process holds a folder or a "
            "file. Copy the base to a server with `cbr migrate`."
        )
    if arguments.workers > 1 and sys.platform == "win32":
        raise InputError(
            "--workers is not available on Windows, where Python's event loop cannot share a "
            "socket among processes. Start one `cbr serve` for each port, behind a proxy."
        )
    key = arguments.jwt_key or os.environ.get("CBR_JWT_KEY")
    if arguments.jwt_key is not None and not is_address(key):
        key = Path(arguments.jwt_key).expanduser().read_text("utf-8-sig", "replace")
    setup = _Setup(arguments, key)
    with server.listen(arguments.host, arguments.port, guarded=key is not None) as socket:
        sources.create_if_absent(arguments)
        if arguments.workers == 1:
            setup.run(socket, lambda: terminal.tell(f"Serving at {server.address(socket)}"))
            return
        setup.open().close()  # So that an error is printed once, and not by every worker.
        work = functools.partial(_run_worker, arguments, key)
        workers.supervise(work, socket, arguments.workers, terminal.tell)


_FLAGS = (
    flag("--host", default="127.0.0.1", help="any but a loopback address needs a JWT key"),
    flag("--port", type=int, default=8000, help="0 picks a free one"),
    flag("--workers", type=int, default=1, metavar="N", help="processes, on a Qdrant server"),
    flag(
        "--jwt-key",
        metavar="FILE|URL",
        help="public keys, a secret, or a key set's address; or CBR_JWT_KEY",
    ),
    flag("--jwt-issuer", metavar="NAME", help="the iss claim that tokens must have"),
    flag("--jwt-audience", metavar="NAME", help="the aud claim that tokens must have"),
    flag(
        "--allow-origin",
        action="append",
        default=[],
        metavar="ORIGIN",
        help="a site whose pages may call, such as https://game.example; repeatable",
    ),
    flag("--forward-token", action="store_true", help="pass each caller's token on to Qdrant"),
    flag("--max-body", type=int, default=DEFAULT.body, metavar="BYTES", help="the largest request"),
    flag("--max-work", type=float, default=DEFAULT.work, metavar="STEPS", help="for one request"),
    flag(
        "--max-memory", type=float, default=DEFAULT.memory, metavar="BYTES", help="for one request"
    ),
    flag("--memory-budget", type=float, metavar="BYTES", help="a worker's cached cases; 2 GiB"),
    flag("--max-staleness", type=float, metavar="SECONDS", help="until others' writes show; 1"),
)
COMMANDS = (Command("serve", serve, (command.SOURCE, *_FLAGS, *command.OPENING)),)
