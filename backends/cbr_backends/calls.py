"""Calls to a Qdrant server: which node is asked, and what is tried again."""

import math
import time
from collections.abc import Callable, Collection
from typing import Any, TypeVar

import attrs
import tenacity
from qdrant_client import QdrantClient, models

from cbr_backends import failures
from cbr_backends.failures import Failure, Unconfirmed
from cbr_backends.nodes import Node, Secrets

_T = TypeVar("_T")
Request = Callable[[QdrantClient], _T]
_LONGEST_WAIT = 10.0
_REST_SECONDS = 5


class _Failed(Exception):
    def __init__(self, node: Node, failure: Failure) -> None:
        self.node = node
        self.failure = failure


def _unreliability(node: Node) -> tuple[float, float]:
    """A sort key: the nodes that were last silent, and then those that last failed, go last."""
    return node.silent, node.failed


@attrs.frozen
class Caller:
    """Every write names its points, so sending one twice, or to two nodes, changes nothing."""

    nodes: list[Node]
    retries: int
    backoff: float
    secrets: Secrets = attrs.field(repr=False)

    @property
    def first(self) -> Node:
        return min(self.nodes, key=_unreliability)

    def __call__(self, request: Request[_T]) -> _T:
        return self.ask(request, ())[0]

    def ask(self, request: Request[_T], without: Collection[Node]) -> tuple[_T, Node]:
        """The answer of any node that is not in `without`, and the node that gave it."""
        nodes = [node for node in self.nodes if node not in without]
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(
                lambda error: isinstance(error, _Failed) and error.failure.may_pass
            ),
            stop=tenacity.stop_after_attempt(self.retries + 1),
            wait=self._wait,
            reraise=True,
        )
        try:
            return retrying(self._round, request, nodes)
        except _Failed as failed:
            failure = failed.failure
            blamed = nodes if failure.may_pass else [failed.node]
            named = dict.fromkeys(node.name for node in blamed)
            message = self.secrets.redacted(failure.explained(", ".join(named), self.retries + 1))
        # Raised out here, for the cause's text could hold a secret.
        raise failure.error(message)

    def try_once(self, request: Request[_T], without: Collection[Node]) -> list[tuple[_T, Node]]:
        """As `ask` without retries: one answer or none. A silent node is then skipped a while."""
        now = time.monotonic()
        if nodes := [node for node in self.nodes if node not in without and node.resting < now]:
            try:
                return [self._round(request, nodes)]
            except _Failed:
                for node in nodes:
                    rest = _REST_SECONDS if node.silent >= now else 0
                    node.resting = time.monotonic() + rest
        return []

    def _round(self, request: Request[_T], nodes: list[Node]) -> tuple[_T, Node]:
        """Try each node once. Failed ones stay at the back, so a dead node costs only one wait."""
        to_report = None
        for node in sorted(nodes, key=_unreliability):
            try:
                with node.turn:
                    answer = request(node.client)
                if isinstance(answer, models.UpdateResult) and answer.status != "completed":
                    raise Unconfirmed(f"a write came back as {answer.status}")
                node.silent = node.resting = -math.inf
                return answer, node
            except failures.ERRORS as error:
                failure = failures.of(error)
            failed = _Failed(node, failure)
            # A node that was replaced lacks the collection at first.
            if failure.status == 429 or not (failure.may_pass or failure.status == 404):
                raise failed
            node.failed = time.monotonic()
            node.silent = node.failed if failure.status in (None, 408) else -math.inf
            if to_report is None or failure.status:  # An error status tells more than silence.
                to_report = failed
        assert to_report is not None, "there is a node to ask"
        raise to_report

    def _wait(self, state: tenacity.RetryCallState) -> float:
        failed: Any = state.outcome and state.outcome.exception()
        growing = tenacity.wait_exponential(self.backoff) + tenacity.wait_random(0, self.backoff)
        return float(min(max(growing(state), failed.failure.retry_after), _LONGEST_WAIT))
