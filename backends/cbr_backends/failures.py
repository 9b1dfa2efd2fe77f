"""What went wrong with a request, whether it went by REST or by gRPC."""

import contextlib
import email.utils
import json
import time
from typing import NamedTuple

import grpc
from qdrant_client.common.client_exceptions import QdrantException
from qdrant_client.http.exceptions import ResponseHandlingException, UnexpectedResponse

from cbr.errors import Unavailable

_STATUSES = {
    "INVALID_ARGUMENT": 400,
    "FAILED_PRECONDITION": 400,
    "OUT_OF_RANGE": 400,
    "UNAUTHENTICATED": 401,
    "PERMISSION_DENIED": 403,
    "NOT_FOUND": 404,
    "UNIMPLEMENTED": 404,
    "DEADLINE_EXCEEDED": 408,
    "ALREADY_EXISTS": 409,
    "RESOURCE_EXHAUSTED": 429,
    "UNAVAILABLE": None,
}
_FULL = 507
_FULL_BY_GRPC = "qdrant-insufficient-storage"  # It shares its code with too many requests.


class Unconfirmed(Exception):
    """The server took a write, and stopped waiting for it to apply."""


class Denied(Unavailable):
    """The credentials are good, and do not allow this."""


class Rejected(Unavailable):
    """The server found fault with the request."""


ERRORS = (
    ResponseHandlingException,
    UnexpectedResponse,
    QdrantException,
    grpc.RpcError,
    Unconfirmed,
    json.JSONDecodeError,
)


class Failure(NamedTuple):
    status: int | None
    """As HTTP has it; None where nothing answered."""
    detail: str
    retry_after: float = 0

    @property
    def may_pass(self) -> bool:
        """Whether the failure may be temporary, so that a retry is worth it."""
        if self.status == _FULL:  # It lasts until someone frees space.
            return False
        return self.status is None or self.status in (408, 429) or self.status >= 500

    @property
    def error(self) -> type[Unavailable]:
        return {400: Rejected, 403: Denied}.get(self.status or 0, Unavailable)

    def explained(self, address: str, tries: int) -> str:
        server = f"The Qdrant server at {address}"
        after = f" after {tries} tries" if self.may_pass else ""
        if self.status == 401:
            return (
                f"{server} refused the credentials (401 Unauthorized). Check the API key or token."
            )
        if self.status == 403:
            fix = "Check what the API key or token allows."
            return f"{server} denied access (403 Forbidden): {self.detail}. {fix}"
        if self.status == _FULL:
            fix = "Free some disk or memory there, or raise its quota."
            return f"{server} is full (507 Insufficient Storage): {self.detail}. {fix}"
        if self.status is None:
            return f"{server} is unreachable{after}: {self.detail}. Check the address."
        return f"{server} failed with {self.status}{after}: {self.detail}."


def _seconds(retry_after: str) -> float:
    """The header holds seconds, or a date."""
    with contextlib.suppress(ValueError):
        return float(retry_after)
    with contextlib.suppress(ValueError):
        return email.utils.parsedate_to_datetime(retry_after).timestamp() - time.time()
    return 0


def _detail(content: bytes) -> str:
    try:
        return str(json.loads(content)["status"]["error"])
    except (ValueError, LookupError, TypeError):
        return content.decode(errors="replace")


def _read(error: Exception) -> Failure:
    if isinstance(error, UnexpectedResponse):
        wait = _seconds(error.headers.get("retry-after", ""))
        return Failure(error.status_code, _detail(error.content), wait)
    if isinstance(error, ResponseHandlingException):
        return Failure(None, str(error.source) or type(error.source).__name__)
    if isinstance(error, grpc.RpcError):
        is_full = any(key == _FULL_BY_GRPC for key, _ in error.trailing_metadata() or ())
        status = _FULL if is_full else _STATUSES.get(error.code().name, 500)
        return Failure(status, error.details() or "")
    if isinstance(error, QdrantException):
        if (seconds := getattr(error, "retry_after_s", None)) is not None:
            return Failure(429, str(error), seconds)
        # The client takes the header for a whole number, and quotes any other in its complaint.
        return Failure(429, "too many requests", _seconds(str(error).partition(": ")[2]))
    if isinstance(error, json.JSONDecodeError):
        return Failure(None, "something answers there, and not in JSON")
    return Failure(504, str(error))


def of(error: Exception) -> Failure:
    failure = _read(error)
    return failure._replace(detail=failure.detail.strip().removeprefix("Forbidden: ").rstrip("."))
