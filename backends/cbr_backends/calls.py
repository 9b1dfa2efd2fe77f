"""Calls to a Qdrant server: what is tried again, and how a failure is told."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import attrs
import tenacity
from qdrant_client import models
from qdrant_client.common.client_exceptions import ResourceExhaustedResponse
from qdrant_client.http.exceptions import ResponseHandlingException, UnexpectedResponse

from cbr.errors import Unavailable, printable

_T = TypeVar("_T")
_LONGEST_WAIT = 10.0


class _Unconfirmed(Exception):
    """The server took a write, and stopped waiting for it to apply."""


_FAILURES = (ResponseHandlingException, UnexpectedResponse, ResourceExhaustedResponse, _Unconfirmed)


def _status(error: BaseException) -> int | None:
    return (
        429 if isinstance(error, ResourceExhaustedResponse) else getattr(error, "status_code", None)
    )


def _may_pass(error: BaseException) -> bool:
    status = _status(error)
    return isinstance(error, _FAILURES) and (
        status is None or status in (408, 429) or status >= 500
    )


@attrs.frozen
class Caller:
    """Every write names its points, so sending one twice changes nothing."""

    name: str
    retries: int
    backoff: float
    secrets: Callable[[], Iterable[str]] = attrs.field(repr=False)

    def __call__(self, request: Callable[..., _T], *args: Any, **kwargs: Any) -> _T:
        def attempt() -> _T:
            answer = request(*args, **kwargs)
            if isinstance(answer, models.UpdateResult) and answer.status != "completed":
                raise _Unconfirmed(f"a write came back as {answer.status}")
            return answer

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(_may_pass),
            stop=tenacity.stop_after_attempt(self.retries + 1),
            wait=self._wait,
            reraise=True,
        )
        try:
            return retrying(attempt)
        except _FAILURES as error:
            # The cause is left off: its text could hold a secret.
            raise Unavailable(self._redacted(self._explain(error))) from None

    def _wait(self, state: tenacity.RetryCallState) -> float:
        asked = getattr(state.outcome and state.outcome.exception(), "retry_after_s", 0)
        growing = tenacity.wait_exponential(self.backoff) + tenacity.wait_random(0, self.backoff)
        return min(max(float(asked), growing(state)), _LONGEST_WAIT)

    def _explain(self, error: Exception) -> str:
        status, server = _status(error), f"The Qdrant server at {self.name}"
        if status == 401:
            return (
                f"{server} refused the credentials (401 Unauthorized). Check the API key or token."
            )
        if status == 403:
            return (
                f"{server} denied access (403 Forbidden). Check what the API key or token allows."
            )
        tries = f" after {self.retries + 1} tries" if _may_pass(error) else ""
        if isinstance(error, ResponseHandlingException):
            return f"{server} is unreachable{tries}: {error.source}. Check the address."
        said = (
            error.content.decode(errors="replace")
            if isinstance(error, UnexpectedResponse)
            else error
        )
        return f"{server} failed{f' with {status}' if status else ''}{tries}: {said}"

    def _redacted(self, message: str) -> str:
        for secret in filter(None, self.secrets()):
            message = message.replace(secret.strip() or secret, "***")
        return printable(message[:600])
