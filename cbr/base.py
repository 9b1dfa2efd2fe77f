"""A handle on a case base: the public calls, each handed to the part that does the work."""

import datetime as dt
from collections.abc import Iterable, Mapping
from typing import Any, Self, Unpack

from cbr import records
from cbr.errors import InputError, NotFound, show
from cbr.records import Record, placed
from cbr.retrieval import warming
from cbr.retrieval.pipeline import Engine, Trace
from cbr.retrieval.query import Parser
from cbr.retrieval.result import Result
from cbr.reuse import auditing, comparing, recommending, retaining
from cbr.reuse.advice import Advice
from cbr.schema import rules
from cbr.schema.model import Schema, SchemaSource
from cbr.schema.ranking import RankingKeywords
from cbr.similarity.custom import need_functions
from cbr.storage import adding, events, keys

Fields = Mapping[str, Any]
Time = dt.date | str | float
_CAPACITY = rules.whole(1, 2**62)


class CaseBase:
    """Get one from `cbr.open`. Threads may share it; processes each open their own."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._store = engine, engine.store

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<cbr.CaseBase {self._store.backend.name}>"

    def __len__(self) -> int:
        with self._store as store:
            return store.count()

    def __bool__(self) -> bool:
        return True

    def close(self) -> None:
        self._store.close()

    def flush(self) -> None:
        """Make what was written so far safe against a power cut."""
        with self._store as store:
            store.backend.flush()

    @property
    def schema(self) -> Schema:
        return self._store.schema

    def set_schema(self, schema: SchemaSource | None = None) -> None:
        """Store a schema, by default this handle's. It applies at once to all stored cases."""
        with self._store as store:
            new = store.schema if schema is None else Schema.load(schema)
            need_functions([each.measure for each in new.features.values()], self._engine.functions)
            store.set_schema(new)
            self._engine.parser = Parser(new)

    def add(self, records: Any) -> list[str]:
        """Store a mapping, an iterable of them or a data frame, and return the ids.

        If any record is bad, none is stored. An id that is already there is replaced.
        """
        return adding.add(self._store, self._engine.encoders, placed(records, self.schema.fields))

    def get(self, key: Fields) -> Record | None:
        with self._store as store:
            return store.get(keys.key(store.schema, key))

    def delete(self, key: Fields) -> bool:
        """Remove a case and its outcomes. False if there was no such case."""
        with self._store as store:
            return store.delete(keys.key(store.schema, key))

    def cases(self, identity: Fields | None = None) -> list[Record]:
        """The cases of a partition, or of the whole base, by identity and id."""
        with self._store as store:
            pages = store.pages(keys.named_scope(store.schema, identity))
            found = sorted((point.key, point.body) for page in pages for point in page)
        return [records.decode(body) for _, body in found]

    def drop(self, identity: Fields) -> int:
        """Remove a whole partition, and return how many cases it had."""
        with self._store as store:
            return store.drop(
                keys.named_scope(store.schema, keys.mapping(identity, "The identity"))
            )

    def warm(self, identity: Fields | None = None) -> None:
        """Load a partition, the models and the compiled scan, so that no query waits for them."""
        with self._store as store:
            warming.warm(self._engine, keys.scope_in(store.schema, identity))

    def retrieve(
        self,
        query: Fields | None = None,
        *,
        text: str | None = None,
        vector: Any = None,
        where: Fields | None = None,
        now: Time | None = None,
        **ranking: Unpack[RankingKeywords],
    ) -> Result:
        """The k cases most like the query, best first, each with its reasons."""
        with self._store:
            trace, engine = Trace(), self._engine
            return engine.retrieve(engine.parse(query, (text, vector, where, now), ranking), trace)

    def retrieve_many(
        self,
        queries: Iterable[Fields],
        *,
        text: str | None = None,
        vector: Any = None,
        where: Fields | None = None,
        now: Time | None = None,
        **ranking: Unpack[RankingKeywords],
    ) -> list[Result]:
        """A result for each query. The keywords apply to all of them."""
        with self._store:
            engine, parsed = self._engine, []
            settings = engine.parser.ranking(ranking)
            for count, query in enumerate(records.each(queries, self.schema.fields), 1):
                try:
                    parsed.append(engine.parser.parse(query, settings, text, vector, where, now))
                except InputError as error:
                    raise InputError(f"Query {count}: {error}") from None
            return [engine.retrieve(query, Trace()) for query in parsed]

    def recommend(
        self,
        query: Fields | None = None,
        *,
        among: Iterable[Any] | None = None,
        explore: float = 0,
        seed: int | str | None = None,
        text: str | None = None,
        vector: Any = None,
        where: Fields | None = None,
        now: Time | None = None,
        **ranking: Unpack[RankingKeywords],
    ) -> Advice:
        """The solution that the nearest cases support, or with outcomes, that worked best.

        `among` lists the legal options. `explore` is the chance, from 0 to 1, of giving
        uncertain options a try; `seed` makes that repeatable.
        """
        with self._store:
            trace, engine = Trace(), self._engine
            parsed = engine.parse(query, (text, vector, where, now), ranking)
            choice = recommending.Choice.of(among, explore, seed)
            return recommending.recommend(engine, parsed, choice, trace)

    def compare(
        self,
        query: Fields | None,
        key_a: Fields,
        key_b: Fields,
        *,
        text: str | None = None,
        vector: Any = None,
        now: Time | None = None,
        **ranking: Unpack[RankingKeywords],
    ) -> comparing.Comparison:
        """Why one case scores above the other for this query, row by row."""
        with self._store as store:
            parsed = self._engine.parse(query, (text, vector, None, now), ranking)
            pair = keys.key(store.schema, key_a, "key_a"), keys.key(store.schema, key_b, "key_b")
            return comparing.compare(self._engine, parsed, pair)

    def record_outcome(
        self,
        key: Fields,
        reward: float,
        *,
        at: Time | None = None,
        event_id: str | int | None = None,
    ) -> str:
        """Store one more reward, from 0 to 1, and return its event id. A repeated id replaces."""
        with self._store as store:
            case = keys.key(store.schema, key)
            return retaining.record_outcome(self._engine, case, reward, at, event_id)

    def outcomes(self, key: Fields) -> list[Record]:
        """A case's outcomes in the order of their writing: `event_id`, `reward` and `at`."""
        with self._store as store:
            wanted = keys.key(store.schema, key)
            if (case := store.get(wanted)) is None:
                raise NotFound(f"There is no case {show(keys.spelled(store.schema, wanted))}.")
            history = events.history(store.schema, case, store.events(wanted))
        return [event.to_dict() for event in history if event.reward is not None]

    def retain(
        self, record: Fields, *, threshold: float = 0.98, capacity: int | None = None
    ) -> Record:
        """Store a case, or merge it into a near-duplicate with its solution. Returns the key.

        With a `capacity`, the partition's least useful cases are deleted to keep it that small.
        """
        least = rules.SHARE.read(threshold, "threshold")
        most = None if capacity is None else _CAPACITY.read(capacity, "capacity")
        with self._store as store:
            return keys.spelled(store.schema, retaining.retain(self._engine, record, least, most))

    def audit(
        self,
        identity: Fields | None = None,
        *,
        threshold: float = 0.98,
        max_age: float | None = None,
        now: Time | None = None,
    ) -> auditing.Audit:
        """Find contradictions, duplicates and cases not confirmed within `max_age`."""
        return auditing.audit(
            self._engine,
            keys.named_scope(self.schema, identity),
            rules.SHARE.read(threshold, "threshold"),
            None if max_age is None else rules.WEIGHT.read(max_age, "max_age"),
            None if now is None else events.TIME.read(now, "now"),
        )
