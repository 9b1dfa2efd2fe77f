"""Reading points so that no returned write is missed, though one replica may be behind.

A node that was paused, cut off or restarted answers from its own old copy until it learns that it
is out of date. Qdrant's `consistency` does not help: it drops each point on which replicas differ,
and then takes the short page for the last. So two nodes are asked here, the second for stamps
alone. A write has reached two of three, so where these agree they are up to date. Where they
differ, a third settles it, or failing that, the later stamp.
"""

import collections
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from qdrant_client import QdrantClient, models

from cbr.errors import Unavailable
from cbr_backends.collection import Collection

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
        self._collection, self._call, self._consistency = collection, collection.call, consistency

    @property
    def _voting(self) -> bool:
        return self._collection.terms.replicated and self._call.places > 1

    def _ask(self, ask: Ask[_T], asked: list[int], **keywords: Any) -> _T:
        """Of a node that is not among those `asked`, which it joins."""
        keywords["timeout"] = self._collection.terms.timeout
        answer, place = self._call.ask(lambda client: ask(client, keywords), asked)
        asked.append(place)
        return answer

    def _spare(self, ask: Ask[_T], asked: list[int]) -> list[_T]:
        keywords = {"timeout": min(_SPARE_SECONDS, self._collection.terms.timeout)}
        found = self._call.ask_if_well(lambda client: ask(client, keywords), asked)
        asked += found[1:] if found else ()
        return [found[0]] if found else []

    def _second(self, ask: Ask[_T], asked: list[int]) -> list[_T]:
        """A second opinion, if there is one to be had."""
        if not self._voting:
            return [self._ask(ask, [], consistency=self._consistency)] if self._consistency else []
        if self._call.places == 2:
            return self._spare(ask, asked)
        try:
            return [self._ask(ask, asked)]
        except Unavailable as error:
            raise Unavailable(f"{error} Just one node answers, and it may be behind.") from None

    def _retrieving(self, ids: list[Any], payload: Any, vectors: bool = False) -> Ask[Records]:
        name = self._collection.name
        return lambda client, keywords: _by_id(
            client.retrieve(name, ids, with_payload=payload, with_vectors=vectors, **keywords)
        )

    def _vote(self, ids: list[Any], payload: Any, vectors: bool) -> Records:
        ask, asked = self._retrieving(ids, payload, vectors), list[int]()
        opinions = [self._ask(ask, asked), *self._second(ask, asked)]
        if self._voting and _differing(opinions[0], opinions[-1]):
            opinions += self._spare(ask, asked)
        return _by_id(filter(None, (_settled([x.get(id) for x in opinions]) for id in ids)))

    def _corrected(self, found: Records, other: Records, payload: Any, vectors: bool) -> Records:
        """Replace those of the points found that the other opinion disputes. Gives the new ones."""
        settled: Records = {}
        disputed, step = _differing(found, other), self._collection.terms.page
        for ids in (disputed[at : at + step] for at in range(0, len(disputed), step)):
            settled |= self._vote(ids, payload, vectors)
        for id in disputed:
            found.pop(id, None)
        return settled

    def retrieve(self, ids: list[Any], payload: Any, vectors: bool = False) -> list[models.Record]:
        found = self._ask(self._retrieving(ids, payload, vectors), asked := list[int]())
        for other in self._second(self._retrieving(ids, STAMP), asked):
            found |= self._corrected(found, other, payload, vectors)
        return list(found.values())

    def page(
        self, wanted: models.Filter, fits: Callable[[Any], bool], payload: Any, offset: Any
    ) -> tuple[list[models.Record], Any]:
        """`fits` is the filter, for a record that was read by its id."""
        name, limit = self._collection.name, self._collection.terms.page

        def scrolling(payload: Any) -> Ask[tuple[list[models.Record], Any]]:
            return lambda client, keywords: client.scroll(
                name, wanted, limit, offset=offset, with_payload=payload, **keywords
            )

        found, end = self._ask(scrolling(payload), asked := list[int]())
        for listed, other_end in self._second(scrolling(STAMP), asked):
            end = min(filter(None, (end, other_end)), default=None)
            one, other = (
                _by_id(x for x in each if end is None or str(x.id) < end)
                for each in (found, listed)
            )
            settled = self._corrected(one, other, payload, False)
            found = [*one.values(), *filter(fits, settled.values())]
        return found, end

    def count(self, wanted: models.Filter) -> int:
        name = self._collection.name

        def counting(client: QdrantClient, keywords: dict[str, Any]) -> int:
            return client.count(name, wanted, exact=True, **keywords).count

        def consistently(client: QdrantClient, keywords: dict[str, Any]) -> int:
            try:
                rest: Any = client.http.points_api  # The client's own `count` takes no consistency.
            except NotImplementedError:  # Its local mode has no replicas.
                return counting(client, keywords)
            request = models.CountRequest(filter=wanted, exact=True)
            answer = rest.count_points(name, self._consistency, count_request=request, **keywords)
            return int(answer.result.count)

        if not self._voting:
            return self._ask(consistently if self._consistency else counting, [])
        counts = [self._ask(counting, asked := list[int]()), *self._second(counting, asked)]
        if counts[0] != counts[-1]:
            counts += self._spare(counting, asked)
        return sorted(counts)[len(counts) // 2]
