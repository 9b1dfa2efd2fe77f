"""From HTTP to the operations, and back."""

import importlib.resources
import time
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec
from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

import cbr
from cbr import CaseBase, Error, InputError, NotFound
from cbr.frontend import NESTING, json_schema, show, unknown
from cbr.service import access
from cbr.service.access import Grant, Refusal, Verifier
from cbr.service.metrics import Metrics
from cbr.service.operations import OPERATIONS, Body, Download, Operation

Endpoint = Callable[[Request], Awaitable[Response]]
_MEDIA = {"html": "text/html", "js": "text/javascript", "css": "text/css"}
_PAGE_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
}
_FAILURES = {
    400: "Bad input.",
    401: "No valid token.",
    403: "The token, or the calling site, does not allow this.",
    404: "No such case.",
    413: "The body is too large.",
    503: "The backend or a model is unavailable.",
}
_BRIEF_K = 20
_BRIEF_KEYS = {"query", "k", "weights", "min_score", "among", "explore", "sample", "seed"}
_ERROR = {"type": "object", "properties": {"error": {"type": "string"}}, "required": ["error"]}
_RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"description": text, "content": {"application/json": {"schema": _ERROR}}}
    for status, text in _FAILURES.items()
}


def _status(error: Error) -> int:
    if isinstance(error, Refusal):
        return error.status
    return 400 if isinstance(error, InputError) else 404 if isinstance(error, NotFound) else 503


async def _body(request: Request, most: int) -> Any:
    data, too_large = bytearray(), Refusal(413, f"The body is past the limit of {most:,} bytes.")
    if int(request.headers.get("content-length", 0)) > most:
        raise too_large
    try:
        async for chunk in request.stream():
            data += chunk
            if len(data) > most:
                raise too_large
        return msgspec.json.decode(data.removeprefix(b"\xef\xbb\xbf") or b"{}")
    except RecursionError:
        raise InputError(f"The body is nested past the limit of {NESTING} levels.") from None
    except (ValueError, ClientDisconnect) as error:
        raise InputError(f"The body is not valid JSON. {error}") from None


def _is_brief(base: CaseBase, operation: Operation, body: Body) -> bool:
    """Whether the call only scans columns at hand, and so is not worth handing to a thread."""
    k = body.get("k", base.schema.ranking.get("k", 5))
    plain = not operation.writes and not base.schema.search.names and body.keys() <= _BRIEF_KEYS
    if not plain or type(k) is not int or k > _BRIEF_K or not isinstance(body.get("query"), dict):
        return False
    try:
        return base.is_warm(body["query"])
    except InputError:
        return False


class _Service:
    def __init__(self, base: CaseBase, verifier: Verifier | None, max_body: int) -> None:
        self._base, self._verifier, self._max_body = base, verifier, max_body
        self.metrics = Metrics()
        self._long_calls = 0  # Those under way, which may hold the handle for a while.

    def _grant(self, request: Request) -> Grant:
        if self._verifier:
            return self._verifier.grant(self._base.schema, request.headers.get("authorization", ""))
        access.need_own_site(request.headers)
        return Grant(self._base.schema)

    def endpoint(self, route: str, answer: Callable[[Request], Awaitable[Any]]) -> Endpoint:
        async def respond(request: Request) -> Response:
            started, status = time.perf_counter(), 200
            try:
                content = await answer(request)
            except Error as error:
                content, status = {"error": str(error)}, _status(error)
            headers = {"www-authenticate": "Bearer"} if status == 401 else None
            if isinstance(content, Download):
                headers = {"cbr-warning": content.warning} if content.warning else None
                response, content = Response(content.content, 200, headers, content.media_type), {}
            else:
                encoded = msgspec.json.encode(content)
                response = Response(encoded, status, headers, "application/json")
            self.metrics.note(route, status, time.perf_counter() - started, content)
            return response

        return respond

    def performing(self, operation: Operation) -> Callable[[Request], Awaitable[Any]]:
        async def answer(request: Request) -> Any:
            grant = self._grant(request)
            if operation.writes and not grant.writes:
                raise Refusal(403, "The token allows reading, and this route writes.")
            body = operation.read(await _body(request, self._max_body))
            brief = _is_brief(self._base, operation, body)
            if brief and not self._long_calls:
                return operation.perform(self._base, grant, body)
            self._long_calls += not brief
            try:
                return await run_in_threadpool(operation.perform, self._base, grant, body)
            finally:
                self._long_calls -= not brief

        return answer

    async def schema(self, request: Request) -> Any:
        return self._grant(request).schema.to_dict()

    async def health(self, request: Request) -> Any:
        """Open to all, so it says nothing of the backend but that it is down."""
        try:
            await run_in_threadpool(self._base.ping)
        except Error:
            raise Refusal(503, "The case base is unavailable.") from None
        return {"status": "ok"}


async def _no_route(request: Request, error: Any) -> Response:
    path = request.scope["path"]
    routes = [f"/v1/{name}" for name in (*OPERATIONS, "schema")]
    if error.status_code == 404:
        message = str(unknown("route", path, routes))
    else:
        message = f"{show(path)} takes {error.headers['Allow']}, not {show(request.method)}."
    content = msgspec.json.encode({"error": message, "detail": error.detail})
    return Response(content, error.status_code, error.headers, "application/json")


def _file(name: str) -> Endpoint:
    content = (importlib.resources.files("cbr.service") / "page" / name).read_bytes()

    async def respond(request: Request) -> Response:
        return Response(content, 200, _PAGE_HEADERS, _MEDIA[name.rpartition(".")[2]])

    return respond


def create(base: CaseBase, verifier: Verifier | None = None, max_body: int = 8_000_000) -> FastAPI:
    # FastAPI's own documentation pages load scripts from another host.
    app = FastAPI(title="cbr", version=cbr.__version__, docs_url=None, redoc_url=None)
    for status in (404, 405):
        app.add_exception_handler(status, _no_route)
    service = _Service(base, verifier, max_body)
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

    for file in (importlib.resources.files("cbr.service") / "page").iterdir():
        app.add_route(
            "/" + file.name.removesuffix("index.html"), _file(file.name), include_in_schema=False
        )
    if verifier:
        scheme = {"type": "http", "scheme": "bearer", "bearerFormat": "JWT"}
        app.openapi().setdefault("components", {})["securitySchemes"] = {"token": scheme}
    return app
