"""From HTTP to the operations, and back."""

import importlib.resources
import os
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from importlib.resources.abc import Traversable
from typing import Any, cast

import msgspec
from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse, StreamingResponse
from starlette.types import ASGIApp, Receive, Scope, Send

import cbr
from cbr import CaseBase, Conflict, Error, InputError, NotFound
from cbr.frontend import NESTING, TooCostly, json_schema, key_text, show, unknown
from cbr.service import access, origins, progress
from cbr.service.access import Grant, Refusal, Verifier
from cbr.service.dispatch import Dispatcher, Reply, Siblings
from cbr.service.limits import DEFAULT, MOST_CONTAINERS, Limits
from cbr.service.metrics import Metrics
from cbr.service.operations import OPERATIONS, Download, Operation

Endpoint = Callable[[Request], Awaitable[Response]]
Answer = Callable[[Request], Awaitable[Reply | Download]]
_MEDIA = {"html": "text/html", "js": "text/javascript", "css": "text/css"}
_PAGE_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache",  # Modules of two releases must not meet.
}
_FAILURES = {
    400: "Bad input.",
    401: "No valid token.",
    403: "The token, or the calling site, does not allow this.",
    404: "No such case or decision.",
    409: "The case no longer has a value that a correction expected.",
    413: "The body is too large, or the call would take too much work or memory.",
    429: "The tenant has too many calls under way.",
    503: "The backend or a model is unavailable.",
}
_STATUSES = ((Conflict, 409), (InputError, 400), (NotFound, 404), (TooCostly, 413))
_HEADERS = {401: {"www-authenticate": "Bearer"}, 429: {"retry-after": "1"}}
_ERROR = {"type": "object", "properties": {"error": {"type": "string"}}, "required": ["error"]}
_RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"description": text, "content": {"application/json": {"schema": _ERROR}}}
    for status, text in _FAILURES.items()
}


def _status(error: Error) -> int:
    if isinstance(error, Refusal):
        return error.status
    return next((status for kind, status in _STATUSES if isinstance(error, kind)), 503)


async def _body(request: Request, max_bytes: int) -> tuple[Any, int]:
    """The decoded JSON, and its size in bytes."""
    data = bytearray()
    too_large = Refusal(413, f"The body is past the limit of {max_bytes:,} bytes.")
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise too_large
    try:
        async for chunk in request.stream():
            data += chunk
            if len(data) > max_bytes:
                raise too_large
        if len(data) > MOST_CONTAINERS and data.count(b"[") + data.count(b"{") > MOST_CONTAINERS:
            raise Refusal(
                413, f"The body is past the limit of {MOST_CONTAINERS:,} lists and mappings."
            )
        return msgspec.json.decode(data.removeprefix(b"\xef\xbb\xbf") or b"{}"), len(data)
    except RecursionError:
        raise InputError(f"The body is nested past the limit of {NESTING} levels.") from None
    except (ValueError, ClientDisconnect) as error:
        raise InputError(f"The body is not valid JSON. {error}") from None


def _with_event_id(given: Any, header: str | None) -> Any:
    if header is None or not isinstance(given, dict):
        return given
    if given.get("event_id") is not None and key_text(given["event_id"], "event_id") != header:
        raise InputError("event_id and the header Idempotency-Key differ. Give one of the two.")
    return given | {"event_id": header}


def _streamed(download: Download) -> Response:
    def chunks() -> Iterator[bytes]:
        with download.file as file:
            file.seek(0)
            yield from iter(lambda: file.read(1 << 20), b"")

    headers = {"content-length": str(download.file.seek(0, os.SEEK_END))}
    if download.warning:  # It may quote a field's name, and a header holds ASCII alone.
        headers["cbr-warning"] = download.warning.encode("ascii", "backslashreplace").decode()
    return StreamingResponse(chunks(), 200, headers, download.media_type)


class _Service:
    def __init__(
        self, dispatcher: Dispatcher, verifier: Verifier | None, read_warnings: Sequence[str] | None
    ) -> None:
        self._dispatcher = dispatcher
        self._verifier = verifier
        self._read_warnings = read_warnings
        self.metrics = Metrics()

    async def _grant(self, request: Request) -> Grant:
        await self._dispatcher.keep_up()
        schema = self._dispatcher.base.schema
        if self._verifier:
            return await self._verifier.grant(schema, request.headers.get("authorization", ""))
        return Grant(schema)

    def endpoint(self, route: str, answer: Answer) -> Endpoint:
        async def respond(request: Request) -> Response:
            started = time.perf_counter()
            status = 200
            try:
                reply = await answer(request)
            except Error as error:
                reply = Reply.of({"error": str(error)})
                status = _status(error)
            if isinstance(reply, Download):
                response = _streamed(reply)
                content = {}
            else:
                response = Response(reply.json, status, _HEADERS.get(status), "application/json")
                content = reply.content
            self.metrics.note(route, status, time.perf_counter() - started, content)
            return response

        async def handle(request: Request) -> Response:
            if progress.MEDIA_TYPE in request.headers.get("accept", ""):
                return await progress.watched(respond(request))
            return await respond(request)

        return handle

    def performing(self, operation: Operation) -> Answer:
        async def answer(request: Request) -> Reply | Download:
            grant = await self._grant(request)
            if operation.writes:
                grant.need_writes("this route writes")
            given, size = await _body(request, self._dispatcher.limits.body)
            if "event_id" in operation.keys and operation.name != "delete_outcome":
                given = _with_event_id(given, request.headers.get("idempotency-key"))
            if not operation.may_give_file(given):
                progress.allow()
            reply = await self._dispatcher.perform(operation, grant, given, size)
            if self._read_warnings is None or operation is not OPERATIONS["info"]:
                return reply
            content = cast(Reply, reply).content | {"in_memory": True}
            # Warnings quote the file, which a caller who is pinned to some partitions may not see.
            if self._read_warnings and not grant.pins:
                content["warnings"] = list(self._read_warnings)
            return Reply.of(content)

        return answer

    async def schema(self, request: Request) -> Reply:
        return Reply.of((await self._grant(request)).schema.to_dict())

    async def health(self, request: Request) -> Reply:
        """Open to all, so it says nothing of the backend but that it is down."""
        try:
            await self._dispatcher.ping()
        except Error:
            raise Refusal(503, "The case base is unavailable.") from None
        return Reply.of({"status": "ok"})


def _own_site_only(app: ASGIApp, allowed: Sequence[str]) -> ASGIApp:
    """Without tokens, no route answers another site, unless its origin is allowed."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        answer = app
        try:
            if scope["type"] == "http":
                access.need_own_site(Headers(scope=scope), allowed)
        except Refusal as error:
            answer = JSONResponse({"error": str(error)}, error.status)
        await answer(scope, receive, send)

    return guarded


async def _no_route(request: Request, error: Any) -> Response:
    path = request.scope["path"]
    routes = [f"/v1/{name}" for name in (*OPERATIONS, "schema")]
    if error.status_code == 404:
        message = str(unknown("route", path, routes))
    else:
        message = f"{show(path)} takes {error.headers['Allow']}, not {show(request.method)}."
    content = msgspec.json.encode({"error": message, "detail": error.detail})
    return Response(content, error.status_code, error.headers, "application/json")


def _page_routes(folder: Traversable, path: str = "/") -> Iterator[tuple[str, Endpoint]]:
    def sending(content: bytes, media_type: str) -> Endpoint:
        async def respond(request: Request) -> Response:
            return Response(content, 200, _PAGE_HEADERS, media_type)

        return respond

    for file in folder.iterdir():
        if file.is_dir():
            yield from _page_routes(file, f"{path}{file.name}/")
        elif media_type := _MEDIA.get(file.name.rpartition(".")[2]):
            yield (
                path + file.name.removesuffix("index.html"),
                sending(file.read_bytes(), media_type),
            )


def create(
    base: CaseBase,
    verifier: Verifier | None = None,
    max_body: int = DEFAULT.body,
    max_work: float = DEFAULT.work,
    max_memory: float = DEFAULT.memory,
    siblings: Siblings | None = None,
    read_warnings: Sequence[str] | None = None,
    allow_origins: Sequence[str] = (),
) -> FastAPI:
    """`app.state.dispatcher` has the handle, and knows whether a call is under way.

    If a file is served, `read_warnings` are the warnings from reading it. /v1/info repeats them.
    Pages from `allow_origins`, such as "https://game.example", may call the service.
    """
    allowed = origins.checked(allow_origins, has_tokens=verifier is not None)
    # FastAPI's own documentation pages load scripts from another host.
    app = FastAPI(title="cbr", version=cbr.__version__, docs_url=None, redoc_url=None)
    for status in (404, 405):
        app.add_exception_handler(status, _no_route)
    dispatcher = Dispatcher(base, Limits(max_body, max_work, max_memory), siblings)
    app.state.dispatcher = dispatcher
    service = _Service(dispatcher, verifier, read_warnings)
    secured: dict[str, Any] = {"security": [{"token": []}]} if verifier else {}

    def route(method: str, path: str, answer: Any, summary: str, **extra: Any) -> None:
        app.add_api_route(
            path,
            service.endpoint(path, answer),
            methods=[method],
            summary=summary,
            operation_id=path.removeprefix("/v1").strip("/").replace("/", "_"),
            responses=_RESPONSES,
            openapi_extra=extra,
        )

    for name, operation in OPERATIONS.items():
        content = {"application/json": {"schema": json_schema(operation.shape)}}
        route(
            "POST",
            f"/v1/{name}",
            service.performing(operation),
            operation.call.__doc__ or "",
            requestBody={"required": True, "content": content},
            **secured,
        )
    route("GET", "/v1/schema", service.schema, "The schema.", **secured)
    route("GET", "/health", service.health, "Whether the base can be reached.")

    @app.get("/metrics", summary="Prometheus metrics.", response_class=Response)
    def metrics() -> Response:
        return Response(service.metrics.text(), media_type=CONTENT_TYPE_LATEST)

    for path, file in _page_routes(importlib.resources.files("cbr.service") / "page"):
        app.add_route(path, file, include_in_schema=False)
    if allowed:
        origins.allow(app, allowed)
    if verifier:
        scheme = {"type": "http", "scheme": "bearer", "bearerFormat": "JWT"}
        app.openapi().setdefault("components", {})["securitySchemes"] = {"token": scheme}
    else:
        app.add_middleware(_own_site_only, allowed=allowed)  # Added last, so it runs first.
    return app
