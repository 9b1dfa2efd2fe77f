"""Reading points so that no returned write is missed, though one replica may be behind.

A node that was paused, cut off or restarted answers from its own old copy until it learns that it
is out of date. Qdrant's `consistency` does not help: it drops each point on which replicas differ,
and then takes the short page for the last. So two nodes are asked here, the second for stamps
alone. A write has reached two of three, so where these agree they are up to date. Where they
differ, a third settles it, or failing that, the later stamp.
"""

import collections
import operator
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, TypeVar

from qdrant_client import QdrantClient, models

from cbr.errors import Unavailable
from cbr_backends.collection import Collection
from cbr_backends.failures import Rejected
from cbr_backends.nodes import Node

_T = TypeVar("_T")
Ask = Callable[[QdrantClient, dict[str, Any]], _T]
"""Takes a client, and the keywords for its request."""
Records = dict[Any, models.Record]
STAMP = ["stamp"]
_SPARE_SECONDS = 2  # For an answer that can be done without.


def _stamp(record: Any) -> int | None:
    return record.payload["stamp"] if record else None


def _lateness(record: Any) -> tuple[int, bool]:
    """A journal's stamp turns negative when its change is finished."""
    return abs(record.payload["stamp"]), record.payload["stamp"] < 0


def _by_id(records: Iterable[models.Record]) -> Records:
    return {record.id: record for record in records}


def _differing(one: Records, other: Records) -> list[Any]:
    return [id for id in one.keys() | other.keys() if _stamp(one.get(id)) != _stamp(other.get(id))]


def _settled(versions: Sequence[models.Record | None]) -> models.Record | None:
    stamp, votes = collections.Counter(map(_stamp, versions)).most_common(1)[0]
    if votes > 1:
        return next(each for each in versions if _stamp(each) == stamp)
    return max(filter(None, versions), key=_lateness, default=None)


class Reader:
    def __init__(self, collection: Collection, consistency: Any) -> None:
        self._collection = collection
        self._call = collection.call
        self._consistency = consistency

    @property
    def _voting(self) -> bool:
        return self._collection.terms.replicated and len(self._call.nodes) > 1

    def _ask(self, ask: Ask[_T], *without: Node, **keywords: Any) -> tuple[_T, Node]:
        keywords["timeout"] = self._collection.terms.timeout
        return self._call.ask(lambda client: ask(client, keywords), without)

    def _spare(self, ask: Ask[_T], *without: Node) -> list[tuple[_T, Node]]:
        """An optional request, with a short time-out: one answer or none."""
        keywords = {"timeout": min(_SPARE_SECONDS, self._collection.terms.timeout)}
        return self._call.try_once(lambda client: ask(client, keywords), without)

    def _second(self, ask: Ask[_T], first: Node) -> list[tuple[_T, Node]]:
        """A second opinion, if there is one to be had."""
        if not self._voting:
            return [self._ask(ask, consistency=self._consistency)] if self._consistency else []
        if len(self._call.nodes) == 2:
            return self._spare(ask, first)
        try:
            return [self._ask(ask, first)]
        except Rejected:
            raise
        except Unavailable as error:
            raise Unavailable(f"{error} Just one node answers, and it may be behind.") from None

    def _in_turn(self, ask: Ask[_T], check: Ask[_T]) -> tuple[_T, list[tuple[_T, Node]]]:
        """The answer to `ask`, and then another node's answer to `check`, if there is one."""
        answer, node = self._ask(ask)
        return answer, self._second(check, node)

    def _at_once(self, ask: Ask[_T], check: Ask[_T]) -> tuple[_T, list[tuple[_T, Node]]]:
        """As `_in_turn` but in parallel, for requests slow enough to be worth a thread."""
        with ThreadPoolExecutor(1) as pool:
            coming = pool.submit(copy_context().run, self._second, check, self._call.first)
            answer, node = self._ask(ask)
            second_opinions = coming.result()
        same = any(
            other is node for _, other in second_opinions
        )  # The first has failed over to it.
        return answer, self._second(check, node) if same else second_opinions

    def _opinions(self, ask: Ask[_T], differ: Callable[[_T, _T], object]) -> list[tuple[_T, Node]]:
        """The answers of up to two nodes, and of a third if those differ."""
        answer, node = self._ask(ask)
        opinions = [(answer, node), *self._second(ask, node)]
        last_answer, _ = opinions[-1]
        if self._voting and differ(answer, last_answer):
            opinions += self._spare(ask, *(node for _, node in opinions))
        return opinions

    def _retrieving(self, ids: list[Any], payload: Any, vectors: bool = False) -> Ask[Records]:
        name = self._collection.name
        return lambda client, keywords: _by_id(
            client.retrieve(name, ids, with_payload=payload, with_vectors=vectors, **keywords)
        )

    def _vote(self, ids: list[Any], payload: Any, vectors: bool) -> Records:
        opinions = self._opinions(self._retrieving(ids, payload, vectors), _differing)
        winners = (_settled([answer.get(id) for answer, _ in opinions]) for id in ids)
        settled = _by_id(filter(None, winners))
        for answer, node in opinions:
            if _differing(answer, settled):  # So that searches, which ask one node, avoid it.
                node.failed = time.monotonic()
        return settled

    def _corrected(self, found: Records, other: Records, payload: Any, vectors: bool) -> Records:
        """Take the disputed points out of those found, and give them as they are settled."""
        settled: Records = {}
        disputed = _differing(found, other)
        step = self._collection.terms.page
        for start in range(0, len(disputed), step):
            settled |= self._vote(disputed[start : start + step], payload, vectors)
        for id in disputed:
            found.pop(id, None)
        return settled

    def retrieve(self, ids: list[Any], payload: Any, vectors: bool = False) -> list[models.Record]:
        found, second_opinions = self._in_turn(
            self._retrieving(ids, payload, vectors), self._retrieving(ids, STAMP)
        )
        for other, _ in second_opinions:
            found |= self._corrected(found, other, payload, vectors)
        return list(found.values())

    def page(
        self,
        wanted: models.Filter,
        fits: Callable[[Any], bool],
        payload: Any,
        offset: Any,
        most: int | None,
    ) -> tuple[list[models.Record], Any]:
        """`fits` is the filter, for a record that was read by its id."""
        name = self._collection.name
        limit = min(self._collection.terms.page, most or sys.maxsize)

        def scrolling(payload: Any) -> Ask[tuple[list[models.Record], Any]]:
            return lambda client, keywords: client.scroll(
                name, wanted, limit, offset=offset, with_payload=payload, **keywords
            )

        both = self._at_once if offset and self._voting else self._in_turn
        (found, end), second_opinions = both(scrolling(payload), scrolling(STAMP))
        for (listed, other_end), _ in second_opinions:
            end = min(filter(None, (end, other_end)), default=None)
            one = _by_id(record for record in found if end is None or str(record.id) < end)
            other = _by_id(record for record in listed if end is None or str(record.id) < end)
            settled = self._corrected(one, other, payload, False)
            found = [*one.values(), *filter(fits, settled.values())]
        return found, end

    def count(self, wanted: models.Filter) -> int | None:
        """None where only a listing can tell."""
        name = self._collection.name
        request = models.CountRequest(filter=wanted, exact=True)

        def counting(client: Any, keywords: dict[str, Any]) -> int:
            if "consistency" not in keywords:  # The client's own `count` does not take it.
                return int(client.count(name, wanted, exact=True, **keywords).count)
            answer = client.http.points_api.count_points(name, count_request=request, **keywords)
            return int(answer.result.count)

        if not self._collection.terms.exact:
            return None
        if self._consistency and not self._voting:
            rest = all(node.rest for node in self._call.nodes)
            return self._ask(counting, consistency=self._consistency)[0] if rest else None
        counts = sorted(count for count, _ in self._opinions(counting, operator.ne))
        return counts[len(counts) // 2]
