"""A slow reply as lines: how far the call has come, again and again, and then its answer."""

import asyncio
import contextvars
from collections.abc import AsyncIterator, Coroutine
from typing import Any

import attrs
import msgspec
from starlette.responses import Response, StreamingResponse

from cbr.service.access import Refusal

MEDIA_TYPE = "application/x-ndjson"
BEAT_SECONDS = 0.5


@attrs.define
class _Watch:
    """One request's progress callback. It keeps the latest report, and ends an abandoned call."""

    latest: dict[str, Any] | None = None
    allowed: bool = False
    abandoned: bool = False

    def __call__(self, stage: str, done: int, total: int | None) -> None:
        if self.abandoned:
            raise Refusal(499, "The caller hung up.")  # The status that nginx logs for it.
        self.latest = {"stage": stage, "done": done, "total": total}


_current: contextvars.ContextVar[_Watch | None] = contextvars.ContextVar("watch", default=None)
current = _current.get
"""The request's callback. Only for a call that changes nothing, since it may end the call."""
_under_way: set[asyncio.Task[Response]] = set()  # The loop holds its tasks only weakly.


def allow() -> None:
    """Let progress lines begin. Call it once the request is read, if its reply is not a file."""
    if watch := current():
        watch.allowed = True


async def _lines(task: asyncio.Task[Response], watch: _Watch) -> AsyncIterator[bytes]:
    try:
        while not task.done():
            yield msgspec.json.encode({"progress": watch.latest}) + b"\n"
            await asyncio.wait([task], timeout=BEAT_SECONDS)
        response = task.result()
        yield b'{"status":%d,"reply":%b}\n' % (response.status_code, bytes(response.body))
    finally:
        watch.abandoned = True


async def watched(responding: Coroutine[Any, Any, Response]) -> Response:
    """A response that is ready within one beat is sent as it is."""
    context = contextvars.copy_context()
    watch = _Watch()
    context.run(_current.set, watch)
    task = asyncio.create_task(responding, context=context)
    _under_way.add(task)
    task.add_done_callback(_under_way.discard)
    while True:
        done, _ = await asyncio.wait([task], timeout=BEAT_SECONDS)
        if done:
            return task.result()
        if watch.allowed:
            unbuffered = {"x-accel-buffering": "no"}  # Or nginx would hold the lines back.
            return StreamingResponse(_lines(task, watch), 200, unbuffered, MEDIA_TYPE)
