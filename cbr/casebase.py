"""`open`, `load`, and the handle that they give. Each call is handed to the package that does it.

All but retrieval is imported by its first call, or by `warm`, to keep a program's start short.
"""

import datetime as dt
import importlib
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from types import EllipsisType, MappingProxyType
from typing import IO, Any, Literal, Self, TypeVar, Unpack

from cbr.core import limits, records, validation
from cbr.core.backend import Backend, Key, Scope, scope_of, sole_partition
from cbr.core.locks import Use
from cbr.core.progress import Progress, checked_progress
from cbr.core.records import Record
from cbr.decisions import monitoring, reading
from cbr.decisions.monitoring import Monitor
from cbr.engine import MEMORY_BUDGET, Engine, Plugins
from cbr.errors import InputError
from cbr.query.parser import Context
from cbr.query.query import Query
from cbr.retention import purging
from cbr.retention.add import add
from cbr.retention.purging import Purged
from cbr.retrieval import browsing, comparison, feature_curves, warming
from cbr.retrieval.browsing import Shortlist
from cbr.retrieval.comparison import Comparison
from cbr.retrieval.feature_curves import Curve
from cbr.retrieval.result import Result
from cbr.retrieval.retrieve import retrieve, retrieve_many
from cbr.retrieval.trace import Trace
from cbr.reuse.advice import Advice
from cbr.reuse.conversation import Edits, Question
from cbr.revision import locating
from cbr.revision.audit_report import Audit
from cbr.schema.ranking import RankingKeywords
from cbr.schema.schema import Schema, SchemaSource
from cbr.similarity.measure import Function
from cbr.storage import events, fetching, info, keys, locations
from cbr.storage.info import Info

Fields = Mapping[str, Any]
Costs = Mapping[Any, Mapping[Any, float]]
Time = dt.date | str | float
_T = TypeVar("_T")
_QUERY = Use.QUERY  # Looking up an enum's member is slow.


class CaseBase:
    """A handle on stored cases. Get one from `cbr.open`, and close it or use it in a `with`.

    Threads may share a handle, and their calls on different partitions run at the same time.
    Processes each open their own. `len(base)` counts the cases in use. Every call raises
    `Unavailable` if the handle is closed or the backend fails.

    A *key* is a mapping with the identity fields and the id, so a whole case is one. An *identity*
    gives each identity field a value, a list of values or `cbr.ANY`, and holds nothing else.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine, self._store = engine, engine.store

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<cbr.CaseBase {self._store.name}>"

    def __len__(self) -> int:
        return self.count()

    def __bool__(self) -> bool:
        return True

    @property
    def schema(self) -> Schema:
        """The schema that this handle scores with."""
        return self._store.schema

    @property
    def measures(self) -> Mapping[str, Function]:
        """Your own measures, as `cbr.open` was given them."""
        return MappingProxyType(self._engine.functions)

    @property
    def encoders(self) -> Mapping[str, Any]:
        """Your own encoders, as `cbr.open` was given them."""
        return MappingProxyType(self._engine.encoders.given)

    def _ask(
        self,
        query: Fields | None,
        context: Context,
        draft: SchemaSource | None,
        ranking: Mapping[str, Any],
        answer: Callable[[Engine, Query, Trace], _T],
    ) -> _T:
        """Parse a query, lock its partitions, and answer it."""
        lock = self._store.lock()  # So far it only keeps the schema from changing.
        with lock:
            trace = Trace()
            engine = self._engine if draft is None else self._engine.with_draft(draft)
            parsed = engine.parser.parse(query, engine.parser.ranking(ranking), context)
            lock.take(_QUERY, (parsed.scope,))
            return answer(engine, parsed, trace)

    def _ask_many(
        self,
        queries: Iterable[Fields],
        context: Context,
        draft: SchemaSource | None,
        ranking: Mapping[str, Any],
        answer: Callable[[Engine, list[Query]], _T],
    ) -> _T:
        """As `_ask`. All are parsed before any is answered."""
        lock = self._store.lock()
        with lock:
            engine = self._engine if draft is None else self._engine.with_draft(draft)
            parsed = engine.parser.parse_many(queries, engine.parser.ranking(ranking), context)
            lock.take(_QUERY, {query.scope for query in parsed})
            return answer(engine, parsed)

    def _lock(self, use: Use, scope: Scope) -> AbstractContextManager[object]:
        return self._store.lock(use, (scope,))

    def _lock_case(self, use: Use, key: Key) -> AbstractContextManager[object]:
        partition, _ = key
        return self._store.lock(use, (scope_of(partition),))

    def retrieve(
        self,
        query: Fields | None = None,
        *,
        text: str | None = None,
        vector: Any = None,
        where: Fields | None = None,
        now: Time | None = None,
        as_of: Time | None = None,
        schema: SchemaSource | None = None,
        **ranking: Unpack[RankingKeywords],
    ) -> Result:
        """Find the cases most like a query, each with the reasons for its score.

        Args:
            query: A value for every identity field, and for any of the features. A number or date
                may be an interval, `{"min": a, "max": b}`, and a category a list, for any of them.
                A whole case will do, nested or not.
            text: Free text to search for; by default the query's own search fields.
            vector: Your own vector for the dense leg; by default the query's own.
            where: Hard constraints by field, such as `{"price": {"lte": 9000}}`.
            now: The date or tick that ages count from; by default the partition's latest.
            as_of: Use only the experiences and outcomes up to this date or tick. It sets `now` too.
            schema: A draft to use for this call alone, with other `features`, `ranking`, `reuse`
                or `rules`. Nothing is stored. The first call with it is slower.
            **ranking: `k`, `weights` and the other `RankingKeywords`.

        Returns:
            The best `k` matches, best first.

        Raises:
            InputError: A name is unknown, a value does not fit, or there is nothing to score.
            Unavailable: Every text leg failed, and the query has no features.

        Examples:
            >>> import cbr
            >>> schema = {"features": {"hp": {"type": "numeric", "range": [0, 100]}}}
            >>> base = cbr.open(":memory:", schema)
            >>> base.add([{"id": "a", "hp": 10}, {"id": "b", "hp": 75}])
            ['a', 'b']
            >>> base.retrieve({"hp": 100}, k=1)[0]
            Match(id='b', score=0.7500)
        """
        return self._ask(query, Context(text, vector, where, now, as_of), schema, ranking, retrieve)

    def retrieve_many(
        self,
        queries: Iterable[Fields],
        *,
        text: str | None = None,
        vector: Any = None,
        where: Fields | None = None,
        now: Time | None = None,
        as_of: Time | None = None,
        schema: SchemaSource | None = None,
        **ranking: Unpack[RankingKeywords],
    ) -> list[Result]:
        """Answer several queries, with the same keywords for all.

        Args:
            queries: Queries as `retrieve` takes them, or a pandas or Polars frame of them.
            text: Free text to search for; by default each query's own search fields.
            vector: Your own vector for the dense leg; by default each query's own.
            where: Hard constraints by field.
            now: The date or tick that ages count from.
            as_of: Use only the experiences and outcomes up to this date or tick. It sets `now` too.
            schema: A draft, as for `retrieve`.
            **ranking: `k`, `weights` and the other `RankingKeywords`.

        Returns:
            A result for each query, in order.

        Raises:
            InputError: A query is wrong. The message gives its number, and none is answered.
        """
        context = Context(text, vector, where, now, as_of)
        return self._ask_many(queries, context, schema, ranking, retrieve_many)

    def recommend(
        self,
        query: Fields | None = None,
        *,
        among: Iterable[Any] | None = None,
        done: Iterable[Any] | None = None,
        explore: float = 0,
        sample: bool = False,
        seed: int | str | None = None,
        costs: Costs | None = None,
        min_confidence: float | None = None,
        max_novelty: float | None = None,
        log: bool = False,
        text: str | None = None,
        vector: Any = None,
        where: Fields | None = None,
        now: Time | None = None,
        as_of: Time | None = None,
        schema: SchemaSource | None = None,
        **ranking: Unpack[RankingKeywords],
    ) -> Advice:
        """Advise the solution that the nearest cases support, or with outcomes, that worked best.

        Args:
            query: The situation, as `retrieve` takes it. If it is empty, every case counts alike.
            among: The legal options, or of a plan, the steps that are allowed. By default all are.
            done: Of a plan, the steps that have been taken. Each uses up one occurrence.
            explore: The chance, from 0 to 1, of giving uncertain options a try. In a planned game,
                anything above 0 steers towards what is unknown, for as long as that may pay.
            sample: Draw a stored solution in proportion to its support: a mixed strategy.
            seed: Starts a repeatable sequence for exploration and sampling. Asking a handle the
                same again gives the next draw.
            costs: `costs[truth][advice]`, by default 1 when wrong and 0 when right. The least
                expected cost wins. `{}` turns off the schema's.
            min_confidence: Give no solution whose confidence is lower.
            max_novelty: Give no solution for a query whose novelty is higher.
            log: Also store the decision, with its evidence. The advice's `key` then names it.
            text: Free text to search for; by default the query's own search fields.
            vector: Your own vector for the dense leg.
            where: Hard constraints on the cases that are used.
            now: The date or tick that ages count from; by default the partition's latest.
            as_of: Use only the experiences and outcomes up to this date or tick. It sets `now` too.
            schema: A draft, as for `retrieve`.
            **ranking: The `RankingKeywords`. With `k`, so many cases vote in place of the default
                method. `half_life` fades old outcomes, and in kriging old cases too.

        Returns:
            The advice, with its evidence. Its `solution` is None if there is no precedent, if the
            schema's rules leave nothing legal, or outside the limits; its `reason` then says why.

        Raises:
            InputError: The schema has no solution field, or the query or a keyword is wrong.

        Examples:
            >>> import cbr
            >>> cases = [{"hp": 10, "move": "flee"}, {"hp": 90, "move": "fight"}]
            >>> base = cbr.open(":memory:", cbr.Schema.infer(cases, solution="move"))
            >>> _ = base.add(cases)
            >>> base.recommend({"hp": 30}).solution
            'flee'
        """
        from cbr.reuse.policy import Policy
        from cbr.reuse.recommend import recommend

        choice = {"among": among, "done": done, "explore": explore, "sample": sample, "seed": seed}
        choice |= {"costs": costs, "min_confidence": min_confidence, "max_novelty": max_novelty}
        context = Context(text, vector, where, now, as_of, may_be_empty=True)
        if log is not False and validation.check(log, validation.Flag, "log"):
            return self._decide([query], context, schema, ranking, choice, numbered=False)[0]

        def answer(engine: Engine, parsed: Query, trace: Trace) -> Advice:
            return recommend(engine, parsed, Policy.of(engine.store.schema, **choice), trace)

        return self._ask(query, context, schema, ranking, answer)

    def recommend_many(
        self,
        queries: Iterable[Fields],
        *,
        among: Iterable[Any] | None = None,
        done: Iterable[Any] | None = None,
        explore: float = 0,
        sample: bool = False,
        seed: int | str | None = None,
        costs: Costs | None = None,
        min_confidence: float | None = None,
        max_novelty: float | None = None,
        log: bool = False,
        text: str | None = None,
        vector: Any = None,
        where: Fields | None = None,
        now: Time | None = None,
        as_of: Time | None = None,
        schema: SchemaSource | None = None,
        **ranking: Unpack[RankingKeywords],
    ) -> list[Advice]:
        """Advise on several queries, with the same keywords for all.

        Args:
            queries: Queries as `recommend` takes them, or a pandas or Polars frame of them.
            among: The legal options, or steps.
            done: Of a plan, the steps that have been taken.
            explore: The chance of giving uncertain options a try.
            sample: Draw each solution in proportion to its support.
            seed: Makes exploration and sampling repeatable.
            costs: `costs[truth][advice]`. The least expected cost wins.
            min_confidence: Give no solution whose confidence is lower.
            max_novelty: Give no solution for a query whose novelty is higher.
            log: Also store the decision, with its evidence. The advice's `key` then names it.
            text: Free text to search for; by default each query's own search fields.
            vector: Your own vector for the dense leg; by default each query's own.
            where: Hard constraints on the cases that are used.
            now: The date or tick that ages count from.
            as_of: Use only the experiences and outcomes up to this date or tick. It sets `now` too.
            schema: A draft, as for `retrieve`.
            **ranking: `k`, `weights` and the other `RankingKeywords`.

        Returns:
            For each query in order, what `recommend` would give.

        Raises:
            InputError: A keyword or a query is wrong. The message gives the query's number.
        """
        from cbr.reuse.policy import Policy
        from cbr.reuse.recommend import recommend_many

        choice = {"among": among, "done": done, "explore": explore, "sample": sample, "seed": seed}
        choice |= {"costs": costs, "min_confidence": min_confidence, "max_novelty": max_novelty}
        context = Context(text, vector, where, now, as_of, may_be_empty=True)
        if validation.check(log, validation.Flag, "log"):
            listed = list(records.each(queries, self.schema.fields, self.schema._typed_fields))
            return self._decide(listed, context, schema, ranking, choice, numbered=True)

        def answer(engine: Engine, parsed: list[Query]) -> list[Advice]:
            return recommend_many(engine, parsed, Policy.of(engine.store.schema, **choice))

        return self._ask_many(queries, context, schema, ranking, answer)

    def _decide(
        self,
        queries: Sequence[Any],
        context: Context,
        draft: SchemaSource | None,
        ranking: Mapping[str, Any],
        choice: Mapping[str, Any],
        *,
        numbered: bool,
    ) -> list[Advice]:
        """Advise, and log the decisions. `numbered` has an error say which query is wrong."""
        from cbr.decisions import log

        lock = self._store.lock()
        with lock:
            engine = self._engine if draft is None else self._engine.with_draft(draft)
            parser, settings = engine.parser, engine.parser.ranking(ranking)
            if numbered:
                parsed = parser.parse_many(queries, settings, context)
            else:
                parsed = [parser.parse(queries[0], settings, context)]
            lock.take(Use.WRITE, {query.scope for query in parsed})
            return log.decide(self._engine, engine, queries, parsed, choice, ranking)

    def decisions(
        self,
        identity: Fields | None = None,
        *,
        id: str | None = None,
        since: Time | None = None,
        until: Time | None = None,
        limit: int | None = None,
    ) -> list[Record]:
        """Read the decisions that `recommend` logged, each as it was then.

        Args:
            identity: The partitions; by default the whole base.
            id: Only the decision with this id.
            since: Only those from this date or tick on.
            until: Only those up to this date or tick.
            limit: Only the latest so many.

        Returns:
            In the order of their logging, mappings of: `id` and `key`; `at`, its time; the `query`
            and the call's other `arguments`; the `schema`'s digest; the `advice`, as its `to_dict`
            gave it; the `solution` that was taken and its `reward`, which is None until there is
            feedback; and whether a purge has `erased` the query and the evidence.

        Raises:
            InputError: The identity or a keyword is wrong, or a time is of the wrong kind.
        """
        scope, span = keys.named_scope(self.schema, identity), reading.Span.of(since, until)
        limit = None if limit is None else validation.check(limit, validation.Count, "limit")
        with self._lock(Use.READ, scope):
            return reading.read(self._store, scope, span, id, limit)

    def feedback(
        self,
        key: Fields,
        reward: float | None = None,
        *,
        solution: Any = None,
        next: Fields | EllipsisType | None = ...,
        discount: float = 1,
        threshold: float = 1,
        capacity: int | None = None,
    ) -> Record:
        """Say how a logged decision went, and retain it as an experience, with its propensity.

        Args:
            key: The advice's `key`. Giving it again replaces the reward, so a retry is safe.
            reward: How well it went, as for `record_outcome`. Leave it out if the cases hold right
                answers, such as classes or prices, and you give this one's as `solution`.
            solution: What was really done, if that was not the advice; or the right answer.
            next: As for `retain`. It is needed in a game whose steps are retained one by one.
            discount: As for `retain`.
            threshold: As for `retain`.
            capacity: As for `retain`.

        Returns:
            What `retain` gives. The experience has the decision's id.

        Raises:
            InputError: The reward is out of range, the query is no valid case or was purged, or
                there was no advice and `solution` is not given.
            NotFound: There is no such decision.

        Examples:
            >>> import cbr
            >>> features = {"foe": {"type": "categorical"}}
            >>> base = cbr.open(":memory:", {"solution": "move", "features": features})
            >>> advice = base.recommend({"foe": "orc"}, among=["fight", "flee"], log=True)
            >>> _ = base.feedback(advice.key, 1)
            >>> [(each["solution"], each["reward"]) for each in base.decisions()], len(base)
            ([('fight', 1.0)], 1)
        """
        from cbr.decisions import feedback
        from cbr.retention import retain
        from cbr.retention.steps import Sequel

        if key is None:
            raise InputError("The key is None. Advice has a key if it is asked for with log=True.")
        decision, merging = keys.key(self.schema, key), retain.Merging.of(threshold, capacity)
        sequel = Sequel.of(next, discount)
        found = feedback.feedback(self._engine, decision, reward, solution, sequel, merging)
        return keys.to_mapping(self.schema, found)

    def monitor(self, identity: Fields | None = None, *, since: Time | None = None) -> Monitor:
        """Sum up the logged decisions by period, and say which features' queries have drifted.

        Args:
            identity: The partitions; by default the whole base.
            since: Only the decisions from this date or tick on.

        Returns:
            The figures of each period and of all together, and each feature's drift.

        Raises:
            InputError: The identity is wrong, or the time is of the wrong kind.
        """
        scope = keys.named_scope(self.schema, identity)
        with self._lock(Use.QUERY, scope):
            return monitoring.monitor(self._engine, scope, since)

    def next_question(
        self,
        query: Fields | None = None,
        *,
        among: Iterable[Any] | None = None,
        text: str | None = None,
        vector: Any = None,
        where: Fields | None = None,
        now: Time | None = None,
        as_of: Time | None = None,
        schema: SchemaSource | None = None,
        **ranking: Unpack[RankingKeywords],
    ) -> list[Question]:
        """Say which feature to find out next: the one that best separates the cases still in play.

        Args:
            query: What is known so far. A feature given as None has been asked, to no avail.
            among: The legal options.
            text: Free text to search for.
            vector: Your own vector for the dense leg.
            where: Hard constraints on the cases.
            now: The date or tick that ages count from.
            as_of: Use only the experiences and outcomes up to this date or tick. It sets `now` too.
            schema: A draft, as for `retrieve`.
            **ranking: `weights` and the other `RankingKeywords`.

        Returns:
            The features that the query does not name, best first.

        Raises:
            InputError: The schema has no solution field, or the query is wrong.

        Examples:
            >>> import cbr
            >>> cases = [{"id": n, "fog": n % 2, "hp": n // 4, "flee": n < 4} for n in range(8)]
            >>> base = cbr.open(":memory:", cbr.Schema.infer(cases, solution="flee"))
            >>> _ = base.add(cases)
            >>> [question.feature for question in base.next_question()]
            ['hp', 'fog']
        """
        from cbr.reuse import questions
        from cbr.reuse.policy import Policy

        def answer(engine: Engine, parsed: Query, trace: Trace) -> list[Question]:
            named = {} if query is None else keys.mapping(query, "The query")
            return questions.ranked(engine, parsed, named, Policy.of(parsed.schema, among=among))

        context = Context(text, vector, where, now, as_of, may_be_empty=True)
        return self._ask(query, context, schema, ranking, answer)

    def what_if(
        self,
        query: Fields | None,
        solution: Any,
        *,
        mutable: Iterable[str] | None = None,
        among: Iterable[Any] | None = None,
        done: Iterable[Any] | None = None,
        costs: Costs | None = None,
        min_confidence: float | None = None,
        text: str | None = None,
        vector: Any = None,
        where: Fields | None = None,
        now: Time | None = None,
        as_of: Time | None = None,
        schema: SchemaSource | None = None,
        **ranking: Unpack[RankingKeywords],
    ) -> Edits:
        """Find the smallest changes to a query under which `recommend` advises a given solution.

        Args:
            query: The situation, as `recommend` takes it.
            solution: The advice that is wanted. For a number, the estimate to reach or pass, or an
                interval, `{"min": a, "max": b}`. For a plan, a step or a list of steps to include.
            mutable: The features that may change; by default all that the query gives.
            among: The legal options, or steps.
            done: Of a plan, the steps that have been taken.
            costs: `costs[truth][advice]`, as for `recommend`.
            min_confidence: How sure the changed advice must be.
            text: Free text to search for.
            vector: Your own vector for the dense leg.
            where: Hard constraints on the cases that are used, and that values come from.
            now: The date or tick that ages count from.
            as_of: Use only the experiences and outcomes up to this date or tick. It sets `now` too.
            schema: A draft, as for `retrieve`.
            **ranking: `k`, `weights` and the other `RankingKeywords`.

        Returns:
            A list of up to five edits, the smallest first. Each has been tried. If the list is
            empty, its `reason` says why.

        Raises:
            InputError: The query is wrong, or the solution or a mutable feature is unknown.

        Examples:
            >>> import cbr
            >>> cases = [{"hp": hp, "move": "flee" if hp < 40 else "fight"} for hp in (9, 45, 90)]
            >>> base = cbr.open(":memory:", cbr.Schema.infer(cases, solution="move"))
            >>> _ = base.add(cases)
            >>> base.what_if({"hp": 10}, "fight", k=1)[0].changes
            {'hp': 45}
        """
        from cbr.reuse import counterfactuals
        from cbr.reuse.policy import Policy

        def answer(engine: Engine, parsed: Query, trace: Trace) -> Edits:
            policy = Policy.of(
                parsed.schema, among=among, done=done, costs=costs, min_confidence=min_confidence
            )
            return counterfactuals.search(engine, parsed, policy, solution, mutable)

        context = Context(text, vector, where, now, as_of, may_be_empty=True)
        return self._ask(query, context, schema, ranking, answer)

    def compare(
        self,
        query: Fields | None,
        key_a: Fields,
        key_b: Fields,
        *,
        text: str | None = None,
        vector: Any = None,
        where: Fields | None = None,
        now: Time | None = None,
        as_of: Time | None = None,
        schema: SchemaSource | None = None,
        **ranking: Unpack[RankingKeywords],
    ) -> Comparison:
        """Say why one case scores above another for a query.

        With the arguments that `retrieve` was given, the two scores are the ones that it gave.

        Args:
            query: The query, as `retrieve` takes it.
            key_a: The key of one case.
            key_b: The key of the other.
            text: Free text to search for.
            vector: Your own vector for the dense leg.
            where: Hard constraints on the cases. A text's score depends on which cases take part.
            now: The date or tick that ages count from.
            as_of: Use only the experiences and outcomes up to this date or tick. It sets `now` too.
            schema: A draft, as for `retrieve`.
            **ranking: `weights` and the other `RankingKeywords`.

        Returns:
            Both matches, and rows whose differences sum to that of the scores.

        Raises:
            InputError: The query or a key is wrong.
            NotFound: One of the cases is not in the query's partition, or does not pass `where`.
        """

        def answer(engine: Engine, parsed: Query, trace: Trace) -> Comparison:
            pair = keys.key(self.schema, key_a, "key_a"), keys.key(self.schema, key_b, "key_b")
            return comparison.compare(engine, parsed, pair, trace)

        return self._ask(query, Context(text, vector, where, now, as_of), schema, ranking, answer)

    def novelty(
        self,
        query: Fields | None = None,
        *,
        text: str | None = None,
        vector: Any = None,
        where: Fields | None = None,
        now: Time | None = None,
        as_of: Time | None = None,
        schema: SchemaSource | None = None,
        **ranking: Unpack[RankingKeywords],
    ) -> float | None:
        """Say how unlike the cases a query is. Advice has this figure too, but needs a solution.

        Args:
            query: The query, as `retrieve` takes it.
            text: Free text to search for.
            vector: Your own vector for the dense leg.
            where: Hard constraints on the cases.
            now: The date or tick that ages count from.
            as_of: Use only the experiences and outcomes up to this date or tick. It sets `now` too.
            schema: A draft, as for `retrieve`.
            **ranking: `weights` and the other `RankingKeywords`.

        Returns:
            From 0 to 1, the share of the cases that have a closer neighbour than the query has.
            None if the query has nothing with a weight to measure that on.

        Raises:
            InputError: The query is wrong.
        """
        from cbr.reuse.novelty import assessment

        context = Context(text, vector, where, now, as_of)
        return self._ask(query, context, schema, ranking, assessment.of_query)

    def curves(
        self, query: Fields | None = None, *, schema: SchemaSource | None = None
    ) -> list[Curve]:
        """Lay each feature's similarity over the values that the cases have, as for a plot.

        Args:
            query: A value for every identity field, and for any features the value to compare with.
            schema: A draft, as for `retrieve`.

        Returns:
            A curve for each feature, in the schema's order.

        Raises:
            InputError: The query or the draft is wrong.

        Examples:
            >>> import cbr
            >>> base = cbr.open(":memory:", {"features": {"hp": {"type": "numeric", "reach": 4}}})
            >>> _ = base.add([{"hp": 1}, {"hp": 1}, {"hp": 3}])
            >>> [tuple(point.values()) for point in base.curves({"hp": 3})[0].points]
            [(1, 0.5, 2), (2, 0.75, 0), (3, 1.0, 1)]
        """
        return self._ask(query, Context(may_be_empty=True), schema, {}, feature_curves.curves)

    def add(self, records: Any, *, progress: Progress | None = None) -> list[str]:
        """Store cases: all of them, or if one is bad, none.

        A case whose id is already in its partition is replaced, and keeps its outcomes. If the
        record has another solution, the old version is superseded with them instead, and a warning
        says so. A record with nothing that the schema scores is stored with a warning.

        Args:
            records: One mapping, an iterable of them, a pandas or Polars frame, a `DataFile`, or a
                database cursor that has run a query.
            progress: Called now and then with the stage, the records done, and the total.

        Returns:
            The ids, in order. A record without one is given one.

        Raises:
            InputError: A record lacks an identity field, or a value does not fit its feature.
                Or its time is a tick among dates, or a date among ticks.
            Unavailable: The backend or a model failed. The message says how many were stored.
        """
        return add(self._engine, records, progress)

    def correct(self, key: Fields, changes: Fields, *, expected: Fields | None = None) -> Record:
        """Change some fields of one case, and keep whatever others have written to the rest.

        The corrected record replaces the old one as it would in `add`.

        Args:
            key: The key of the case, or of one of its repeats.
            changes: The new values, by field or by a path such as "me.hp". None removes a field,
                except the outcome, which `delete_outcome` removes.
            expected: The values that you last read, with None for a missing one. If the case no
                longer has one of them, nothing is changed.

        Returns:
            The corrected record.

        Raises:
            Conflict: A value is not the expected one.
            InputError: A value does not fit its feature, the key would change, or the case is
                superseded.
            NotFound: There is no such case.
        """
        from cbr.retention import correcting

        return correcting.correct(self._engine, keys.key(self.schema, key), changes, expected)

    def retain(
        self,
        record: Fields,
        *,
        next: Fields | EllipsisType | None = ...,
        discount: float = 1,
        threshold: float = 1,
        capacity: int | None = None,
        event_id: str | int | None = None,
    ) -> Record:
        """Learn from one experience. By default nothing of it is lost.

        A record that equals a stored case but for its id, time and outcome is kept as a repeat of
        that case, in a few bytes. Any other is stored as a case.

        Args:
            record: The case, with its solution and, if it is known, its outcome. One with the id
                of a stored case replaces that case, as in `add`.
            next: For a step of a game, the state that followed, or None if the game ended. The
                outcome is then the immediate reward, and may lie outside `reward_range`.
            discount: From 0 to 1: how much the rewards from `next` on count.
            threshold: Below 1, a stored case that is this alike and has the same solution takes
                in the record's count and outcome, and its other fields are given up.
            capacity: The most cases that the partition keeps. Past it, one case is condensed into
                the nearest with its solution, which takes over its count and outcomes; and old
                outcomes are kept as sums.
            event_id: Names the experience within its partition. Given again, it stores nothing
                more, so a retry is safe. A full partition remembers it for at least a week.

        Returns:
            The record's key, for `record_outcome`; or if it was merged, that of its case.

        Raises:
            InputError: The record or `next` does not fit the schema, or the event id was another
                record's. Nothing is stored.
        """
        from cbr.retention import retain
        from cbr.retention.steps import Sequel

        merging = retain.Merging.of(threshold, capacity)
        key = retain.retain(self._engine, record, Sequel.of(next, discount), merging, event_id)
        return keys.to_mapping(self.schema, key)

    def retain_episode(
        self,
        steps: Any,
        *,
        discount: float = 1,
        final: Fields | None = None,
        threshold: float = 1,
        capacity: int | None = None,
        event_id: str | int | None = None,
    ) -> list[Record]:
        """Learn from a whole game: retain each step with the state and rewards that followed.

        Args:
            steps: Records in the order of play, or a frame of them. The outcome field holds the
                immediate reward, and counts as 0 where it is absent. It is stored as the return.
            discount: From 0 to 1: how much a reward counts for each step that it lies ahead.
            final: If the episode was cut off, as by a time limit, the state that it had reached.
            threshold: As for `retain`.
            capacity: As for `retain`.
            event_id: Names the episode. Given again, it retains only the steps that
                a failure left out, so a retry is safe.

        Returns:
            For each step, the key that `retain` would give.

        Raises:
            InputError: A step or `final` does not fit the schema, or the event id was another
                episode's. Nothing is stored.

        Examples:
            >>> import cbr
            >>> schema = {"outcome": "won", "features": {"turn": {"type": "categorical"}}}
            >>> base = cbr.open(":memory:", schema)
            >>> keys = base.retain_episode([{"turn": 1}, {"turn": 2, "won": 1}], discount=0.9)
            >>> [base.get(key)["won"] for key in keys]
            [0.9, 1.0]
        """
        from cbr.retention import episodes, retain

        rate = validation.check(discount, validation.Share, "discount")
        merging = retain.Merging.of(threshold, capacity)
        found = episodes.retain_episode(self._engine, steps, rate, final, merging, event_id)
        return [keys.to_mapping(self.schema, key) for key in found]

    def record_outcome(
        self,
        key: Fields,
        reward: float,
        *,
        at: Time | None = None,
        event_id: str | int | None = None,
    ) -> str:
        """Store one more outcome of an experience.

        Args:
            key: Its key. If it was merged or condensed, the absorbing case gets the outcome.
            reward: How well it went, from 0 to 1 or in the schema's `reward_range`. True and False
                count as the ends of that range.
            at: When; by default the clock, or with ticks, the partition's latest.
            event_id: Names the outcome. Giving it again replaces the reward, so a retry is safe.

        Returns:
            The event id, made up if none was given.

        Raises:
            InputError: The reward or the time is wrong.
            NotFound: There is no such case.
        """
        from cbr.revision import outcomes

        case = keys.key(self.schema, key)
        with self._lock_case(Use.WRITE, case):
            return outcomes.record_outcome(self._engine, case, reward, at, event_id)

    def delete_outcome(self, key: Fields, event_id: str | int) -> bool:
        """Take back one outcome that was a mistake.

        Args:
            key: The key that it was recorded under.
            event_id: As `outcomes` lists it. The empty one is the outcome in the record itself.

        Returns:
            Whether there was such an outcome.

        Raises:
            InputError: The key lacks a field.
            NotFound: There is no such case.
        """
        from cbr.revision import outcomes

        case = keys.key(self.schema, key)
        with self._lock_case(Use.WRITE, case):
            return outcomes.delete_outcome(self._engine, case, event_id)

    def confirm(self, key: Fields, *, at: Time | None = None) -> str | float:
        """Record that a case was used, or is still true. Its age then counts from that time.

        The temporal signal, the audit's stale cases and `purge` all go by that age.

        Args:
            key: The case's key. If it was merged or condensed, the absorbing case is confirmed.
            at: When; by default the clock, or with ticks, the partition's latest. A time before
                the last confirmation changes nothing.

        Returns:
            The time of its latest confirmation.

        Raises:
            InputError: The time is wrong.
            NotFound: There is no such case.
        """
        from cbr.revision import confirming

        case = keys.key(self.schema, key)
        with self._lock_case(Use.WRITE, case):
            return confirming.confirm(self._engine, case, at)

    def outcomes(self, key: Fields) -> list[Record]:
        """List a case's outcomes with those of its repeats, or a repeat's own.

        Args:
            key: The key of the case or the repeat.

        Returns:
            A mapping of `event_id`, `reward` and `at` for each, in the order of their writing. The
            outcome in the record itself comes first, with an empty `event_id`. One that was summed
            under a `capacity` has the `event_id` None, and the mean reward and time of its sum.
            Among a case's, those of a repeat also have its `id`.

        Raises:
            InputError: The key lacks a field.
            NotFound: There is no such case.
        """
        from cbr.revision import outcomes

        case = keys.key(self.schema, key)
        with self._lock_case(Use.QUERY, case):
            return outcomes.history(self._engine, case)

    def get(self, key: Fields, *, history: bool = False) -> Record | None:
        """Fetch one case or one of its repeats, even a superseded one.

        Args:
            key: The case's key.
            history: Add its count, repeats and later outcomes, if it has any, under `_cbr`.

        Returns:
            A copy of the stored record, or None if there is no such case.

        Raises:
            InputError: The key lacks a field.
        """
        case = keys.key(self.schema, key)
        history = validation.check(history, validation.Flag, "history")
        with self._lock_case(Use.READ, case):
            found = fetching.get(self._store, case, history=history)
        if found is not None:
            return found
        with self._lock_case(Use.QUERY, case):
            return locating.repeat(self._engine, case, history=history)

    def cases(
        self,
        identity: Fields | None = None,
        *,
        limit: int | None = None,
        history: bool = False,
        superseded: bool = False,
    ) -> list[Record]:
        """Fetch the cases of some partitions.

        Args:
            identity: The partitions; by default the whole base.
            limit: Read no more than this many. Which ones they are is up to the backend.
            history: Add each case's count and later outcomes, as an export does. `tune`,
                `evaluate` and `add` take them.
            superseded: List the superseded cases in place of those in use, each with its note
                under `_cbr`.

        Returns:
            Copies of the stored records, ordered by identity and id.

        Raises:
            InputError: The identity lacks an identity field, or has any other key.
        """
        limit = None if limit is None else validation.check(limit, validation.Count, "limit")
        scope = keys.named_scope(self.schema, identity)
        superseded = validation.check(superseded, validation.Flag, "superseded")
        history = validation.check(history, validation.Flag, "history")
        with self._lock(Use.READ, scope):
            return fetching.cases(self._store, scope, limit, history=history, superseded=superseded)

    def browse(
        self,
        identity: Fields | None = None,
        *,
        search: str = "",
        where: Fields | None = None,
        offset: int = 0,
        limit: int = 20,
        superseded: bool = False,
    ) -> Shortlist:
        """Go through cases a page at a time, by identity and id, with whole numbers by their size.

        Args:
            identity: The partitions; by default the whole base.
            search: Words that must all stand among a case's values, in any letter case. A part of
                a word will do.
            where: Conditions by field, as `retrieve` takes them.
            offset: How many cases to pass over.
            limit: The most to give.
            superseded: Go through the superseded cases in place of those in use.

        Returns:
            How many cases were found, and those of this page.

        Raises:
            InputError: The identity or a keyword is wrong.

        Examples:
            >>> import cbr
            >>> base = cbr.open(":memory:", {"features": {"map": {"type": "categorical"}}})
            >>> _ = base.add([{"id": n, "map": "Dunes" if n else "Mesa"} for n in (10, 9, 0)])
            >>> base.browse(search="dune", offset=1)
            Shortlist(count=2, cases=[{'id': 10, 'map': 'Dunes'}])
        """
        scope = keys.named_scope(self.schema, identity)
        with self._lock(Use.QUERY, scope):
            wanted = browsing.Filter.of(self.schema, search, where, superseded)
            offset = validation.check(offset, validation.integer(0, 2**61), "offset")
            limit = validation.check(limit, validation.Count, "limit")
            return browsing.browse(self._engine, scope, wanted, offset, limit)

    def count(self, identity: Fields | None = None) -> int:
        """Count cases without reading them.

        Args:
            identity: The partitions; by default the whole base.

        Returns:
            How many cases they hold, but for superseded ones.

        Raises:
            InputError: The identity lacks an identity field, or has any other key.
        """
        scope = keys.named_scope(self.schema, identity)
        with self._lock(Use.READ, scope):
            return self._store.count(scope)

    def info(self, identity: Fields | None = None) -> Info:
        """Describe the base. It lists every id and outcome, so `count` is quicker.

        Args:
            identity: The partitions to describe; by default all.

        Returns:
            The counts of cases and outcomes, each partition's size, the format and the schema.

        Raises:
            InputError: The identity lacks an identity field, or has any other key.
        """
        scope = keys.named_scope(self.schema, identity)
        with self._lock(Use.READ, scope):
            return info.describe(self._store, scope)

    def supersede(
        self, key: Fields, by: Fields | str | int | None = None, reason: str | None = None
    ) -> None:
        """Take a case out of retrieval, advice and tuning, and keep it readable by `get`.

        Args:
            key: The case's key, or that of one of its repeats. They all go with it.
            by: The case that takes its place: its key, or its id in the same partition.
            reason: Why, in words.

        Raises:
            InputError: A key lacks a field, or `by` is the case itself or superseded by it.
            NotFound: One of the two cases does not exist.

        Examples:
            >>> import cbr
            >>> base = cbr.open(":memory:", {"features": {"map": {"type": "categorical"}}})
            >>> _ = base.add([{"id": "old", "map": "dunes"}, {"id": "new", "map": "dunes"}])
            >>> base.supersede({"id": "old"}, by="new", reason="patch 1.2")
            >>> [match.id for match in base.retrieve({"map": "dunes"})]
            ['new']
        """
        from cbr.revision import superseding

        case = keys.key(self.schema, key)
        with self._lock_case(Use.WRITE, case):
            superseding.supersede(self._engine, case, by, reason)

    def reinstate(self, key: Fields) -> bool:
        """Put a superseded case back into use, with its count and outcomes.

        Args:
            key: The case's key.

        Returns:
            Whether it was superseded.

        Raises:
            InputError: The key lacks a field.
            NotFound: There is no such case.
            Unavailable: A model failed. The case's text is encoded anew.
        """
        from cbr.revision import superseding

        case = keys.key(self.schema, key)
        with self._lock_case(Use.WRITE, case):
            return superseding.reinstate(self._engine, case)

    def supersession(self, key: Fields) -> Record | None:
        """Tell whether a case is superseded, and why.

        Args:
            key: The case's key.

        Returns:
            The key that it is superseded `by` and the `reason`, either of which may be None. For a
            case in use, None.

        Raises:
            InputError: The key lacks a field.
            NotFound: There is no such case.
        """
        from cbr.revision import superseding

        case = keys.key(self.schema, key)
        with self._lock_case(Use.QUERY, case):
            return superseding.note_of(self._engine, case)

    def purge(
        self,
        identity: Fields,
        *,
        where: Fields | None = None,
        max_age: float | None = None,
        now: Time | None = None,
        superseded: bool = False,
        decisions: bool = False,
        dry_run: bool = False,
    ) -> Purged:
        """Delete the experiences that meet all the conditions, superseded or not.

        Their outcomes go too, and their values in logged queries and evidence. `max_age` also
        deletes the decisions that are older.

        Args:
            identity: The partitions.
            where: Conditions by field, as `retrieve` takes them.
            max_age: Keep those that happened, had an outcome or were confirmed within so many
                days or ticks, and those whose half-life is "never".
            now: The date or tick that ages count from; by default each partition's latest.
            superseded: Keep the cases that are in use.
            decisions: Keep the cases, and delete the logged decisions that meet the conditions.
            dry_run: Delete nothing, and say what would be.

        Returns:
            How many experiences. Its attribute `cases` has their keys.

        Raises:
            InputError: The identity or a condition is wrong, or there is no condition. Nothing is
                deleted.

        Examples:
            >>> import cbr
            >>> base = cbr.open(":memory:", {"features": {"map": {"type": "categorical"}}})
            >>> _ = base.add([{"id": n, "map": "dunes", "patch": n} for n in (1, 2, 3)])
            >>> base.purge({}, where={"patch": {"lt": 3}}, dry_run=True).cases
            [{'id': '1'}, {'id': '2'}]
            >>> base.purge({}, where={"patch": {"lt": 3}}), len(base)
            (2, 1)
        """
        scope = keys.named_scope(self.schema, keys.mapping(identity, "The identity"))
        dry_run = validation.check(dry_run, validation.Flag, "dry_run")
        with self._lock(Use.READ if dry_run else Use.WRITE, scope):
            rule = purging.Rule.of(self.schema, where, max_age, now, superseded, decisions)
            return purging.purge(self._engine, scope, rule, dry_run=dry_run)

    def delete(self, key: Fields) -> bool:
        """Remove one experience, with its outcomes and its values in the decision log.

        If it is a case with repeats, the first of those becomes the case.

        Args:
            key: Its key.

        Returns:
            Whether there was such an experience.

        Raises:
            InputError: The key lacks a field.
        """
        case = keys.key(self.schema, key)
        with self._lock_case(Use.WRITE, case):
            return purging.delete(self._engine, case)

    def drop(self, identity: Fields) -> int:
        """Remove whole partitions, with their outcomes and decisions. For one case, use `delete`.

        Args:
            identity: The partitions.

        Returns:
            How many cases they had.

        Raises:
            InputError: The identity lacks an identity field, or has any other key, such as the
                id. Nothing is removed.
        """
        scope = keys.named_scope(self.schema, keys.mapping(identity, "The identity"))
        with self._lock(Use.WRITE, scope):
            return self._store.drop(scope)

    def audit(
        self,
        identity: Fields | None = None,
        *,
        threshold: float = 0.98,
        max_age: float | None = None,
        now: Time | None = None,
        progress: Progress | None = None,
    ) -> Audit:
        """Look for contradictions, duplicates and stale cases. Nothing is changed.

        Args:
            identity: The partitions, each examined on its own; by default all.
            threshold: How alike two cases must be, from 0 to 1, to pose the same problem.
            max_age: The days or ticks after which a case with no newer outcome is stale.
            now: The date or tick that ages count from; by default each partition's latest.
            progress: Called now and then with the stage, the cases done, and the total.

        Returns:
            What was found, and a confidence for each case.

        Raises:
            InputError: The identity or a keyword is wrong.
        """
        from cbr.revision import audit

        return audit.audit(
            self._engine,
            keys.named_scope(self.schema, identity),
            validation.check(threshold, validation.Share, "threshold"),
            max_age=None
            if max_age is None
            else validation.check(max_age, validation.Weight, "max_age"),
            now=None if now is None else validation.read(events.time_of, now, "now"),
            progress=checked_progress(progress),
        )

    def record_audit(self, identity: Fields | None = None, *, threshold: float = 0.98) -> Audit:
        """Audit the cases, and store how far each one's neighbours agree with it.

        For a case with no `confidence` field, that signal is then the report's figure, and goes
        on to follow new outcomes. It lapses if the case's problem or solution is changed.

        Args:
            identity: The partitions, each examined on its own; by default all.
            threshold: As for `audit`.

        Returns:
            What `audit` gives.

        Raises:
            InputError: The identity or the threshold is wrong.
        """
        from cbr.revision import audit

        scope = keys.named_scope(self.schema, identity)
        least = validation.check(threshold, validation.Share, "threshold")
        return audit.audit(self._engine, scope, least, record=True)

    def export(
        self,
        output: str | os.PathLike[str] | IO[bytes],
        identity: Fields | None = None,
        *,
        format: Literal["jsonl", "csv", "tsv", "xlsx"] | None = None,
    ) -> None:
        """Write cases to a file. `add` restores them, with their counts and outcomes.

        Args:
            output: A path, or a file open for bytes. A failure leaves an earlier file as it was.
            identity: The partitions; by default the whole base.
            format: "jsonl", "csv", "tsv" or "xlsx"; by default the path's ending, or "jsonl".

        Raises:
            InputError: The format is unknown, the file cannot be written, or Excel cannot hold a
                value.
        """
        from cbr.storage import export

        scope = keys.named_scope(self.schema, identity)
        with self._lock(Use.READ, scope):
            export.export(self._store, scope, output, format)

    def save(
        self, path: str | os.PathLike[str] | IO[bytes], identity: Fields | None = None
    ) -> None:
        """Write the schema, cases, outcomes, vectors and decisions as one file, for `cbr.load`.

        Args:
            path: A path, or a file open for bytes. A failure leaves an earlier file as it was.
            identity: The partitions; by default the whole base.

        Raises:
            InputError: The file cannot be written, or would expand past 1 GiB.
        """
        from cbr.storage import saving

        scope = keys.named_scope(self.schema, identity)
        with self._lock(Use.READ, scope):
            saving.save(self._store, scope, path)

    def to_onnx(
        self,
        path: str | os.PathLike[str] | IO[bytes],
        identity: Fields | None = None,
        k: int | None = None,
        *,
        where: Fields | None = None,
        learning: bool = False,
        capacity: int | None = None,
        leave_out: bool = False,
    ) -> Record:
        """Write one partition as an ONNX model, which finds, explains and advises without Python.

        Args:
            path: A path, or a file open for bytes. Beside a path such as tactics.onnx, the
                metadata is written too, as tactics.onnx.json.
            identity: The partition. It may be left out if the base has just one.
            k: How many cases are returned; by default the schema's. As in `recommend`, giving it
                makes so many cases vote, unless the schema's method is "kriging".
            where: Export only the cases that pass these conditions, such as those of one patch.
            learning: Make the cases inputs of the model, so that its host can add to them.
            capacity: How many new experiences a model that learns keeps; 2,000 by default.
            leave_out: In place of refusing what plain operators cannot do, such as text search,
                do without it. A warning and the metadata name it.

        Returns:
            The metadata: the `features`, `ids` and `solutions` that the model's numbers stand for.

        Raises:
            InputError: The schema has something that the model cannot do, the identity gives
                several partitions or no cases, or the file cannot be written.
            Unavailable: The extra "onnx" is not installed.

        Examples:
            >>> import cbr, io
            >>> cases = [{"id": 1, "hp": 10, "move": "flee"}, {"id": 2, "hp": 90, "move": "fight"}]
            >>> base = cbr.open(":memory:", cbr.Schema.infer(cases, solution="move"))
            >>> _ = base.add(cases)
            >>> base.to_onnx(io.BytesIO(), k=1)["solutions"]
            ['fight', 'flee']
        """
        from cbr.export import exporting

        scope = keys.named_scope(self.schema, identity)
        learning = validation.check(learning, validation.Flag, "learning")
        leave_out = validation.check(leave_out, validation.Flag, "leave_out")
        with self._lock(Use.QUERY, scope):
            return exporting.to_onnx(
                self._engine,
                scope,
                path,
                k,
                conditions=where,
                learning=learning,
                capacity=capacity,
                leave_out=leave_out,
            )

    def migrate(
        self,
        target: "CaseBase",
        *,
        constants: Fields | None = None,
        progress: Progress | None = None,
    ) -> int:
        """Copy cases, outcomes and decisions to a base with another backend, identity or encoder.

        This base is left whole, and a copy that was cut short can be run again. Vectors are kept
        where the encoder is the same. The target stores its handle's schema.

        Args:
            target: The open base to copy to.
            constants: Values for the cases that lack them, such as a new identity field.
            progress: Called now and then with the stage, the records done, and the total.

        Returns:
            How many cases were copied.

        Raises:
            InputError: A case does not fit the target's schema, or two would share an id there.
        """
        from cbr.retention import migration

        if not isinstance(target, CaseBase) or target is self:
            raise validation.refuse("target", target, "another base. Give a handle from cbr.open")
        given = records.plain_record(constants or {}, "constants")
        count = migration.migrate(self._store, target._engine, given, progress)
        target.set_schema(target.schema._typed_like(self.schema))
        return count

    def set_schema(self, schema: SchemaSource | None = None) -> None:
        """Store a schema in the base. It applies at once to all stored cases.

        Args:
            schema: A `Schema`, a path or a mapping; by default this handle's.

        Raises:
            InputError: The schema is wrong, names a measure that the handle lacks, or changes
                the identity fields, the id field or `[search]`, which takes `migrate`.
        """
        from cbr.retention import regrouping

        with self._store.lock(Use.ALONE):
            loaded = self.schema if schema is None else Schema.load(schema)
            self._engine.plugins.check(loaded)
            regrouping.regroup(self._store, loaded)
            self._engine.set_schema(loaded)

    def warm(self, identity: Fields | None = None) -> None:
        """Load a partition and the models, so that no query or `retain` waits for them.

        Args:
            identity: The identity values as queries will give them; a whole query will do. By
                default, `cbr.ANY` for each.

        Raises:
            InputError: An identity field is lacking, or a measure that the schema names.
            Unavailable: A model cannot be loaded.
        """
        from cbr.retention import condensing
        from cbr.reuse.recommend import warm_up

        scope = keys.scope_in(self.schema, identity)
        with self._lock(Use.QUERY, scope):
            # With all that a turn needs.
            for module in ("retention.episodes", "decisions.feedback", "decisions.log"):
                importlib.import_module(f"cbr.{module}")
            table = warming.warm(self._engine, scope)
            if table is not None and self.schema.solution:
                warm_up(self._engine, table)
                if sole_partition(scope) is not None:  # It may be at its capacity.
                    condensing.look_ahead(self._engine, table, table.size)
            self._store.backend.flush()  # Or else an early write would wait for it.

    def is_warm(self, identity: Fields | None = None) -> bool:
        """Tell, without waiting, whether a query on features would be answered from memory.

        Args:
            identity: As for `warm`.

        Returns:
            False if the cases must be loaded first, or a server asked for others' writes.

        Raises:
            InputError: An identity field is lacking.
        """
        held = self._engine.cache.holds(keys.scope_in(self.schema, identity))
        return held and not self._store.backend.shared

    def ping(self) -> None:
        """Check that the base can be reached, without waiting for other calls.

        Raises:
            NotFound: The server no longer has the base.
            Unavailable: The server does not answer, or the handle is closed.
        """
        self._store.ping()

    def flush(self) -> None:
        """Make what was written so far safe against a power cut."""
        with self._store.lock():
            self._store.backend.flush()

    def compact(self) -> int:
        """Give the disk back what deleted and replaced cases still take, and be rid of their bytes.

        A folder does so by itself once most of it is waste, and a server always. No result changes.

        Returns:
            How many bytes were freed; 0 in memory and on a server.

        Raises:
            Unavailable: The disk has no room for a copy of the cases. Nothing is lost.
        """
        with self._store.lock():
            return self._store.backend.compact()

    def close(self) -> None:
        """Flush, and let go of the folder or the connection. Closing twice does no harm."""
        self._store.close()


def open(
    location: str | os.PathLike[str] | Sequence[str] | Backend,
    schema: SchemaSource | None = None,
    *,
    collection: str | None = None,
    api_key: str | None = None,
    encoders: Mapping[str, Any] | None = None,
    measures: Mapping[str, Function] | None = None,
    adapters: Mapping[str, Function] | None = None,
    check_measures: bool = True,
    max_staleness: float = 1.0,
    memory_budget: int = MEMORY_BUDGET,
) -> CaseBase:
    """Open a case base, or with a schema, create it if there is none.

    Args:
        location: ":memory:", a folder, the http(s):// address of a Qdrant server, or a backend
            from `cbr_backends`. For a cluster, list its addresses, or put commas between them.
        schema: A `Schema`, a path or a mapping. One that differs from the stored schema applies
            to this handle alone, until `set_schema` stores it.
        collection: The collection on a server; "cbr" by default.
        api_key: A server's key; by default the variable QDRANT_API_KEY.
        encoders: Your own text encoders, by the names that the schema gives them.
        measures: Your own similarity functions, by the names that the schema gives them.
        adapters: Your own functions of a query and its advice, which return the final solution,
            by the name that `adapt` under `[reuse]` gives.
        check_measures: Whether a schema that names a function absent from `measures` or
            `adapters` is refused at once. If not, only a call that uses it fails.
        max_staleness: On a server, the seconds within which other handles' writes are seen.
        memory_budget: The bytes of cases that the handle may keep in memory; 2 GiB by default.

    Returns:
        The handle. Close it, or use it in a `with`.

    Raises:
        InputError: The schema is wrong, or files the cases differently from the stored one; or
            the location holds something that is not a case base.
        NotFound: There is no base there and no schema was given, or there is no schema file.
        Unavailable: Another process holds the folder, the base is damaged or of a newer format,
            or the server cannot be reached.

    Examples:
        >>> with open(":memory:", {"features": {"map": {"type": "categorical"}}}) as base:
        ...     base.add({"id": "first", "map": "dunes"})
        ['first']
    """
    if max_staleness != float("inf"):
        max_staleness = validation.check(max_staleness, validation.Weight, "max_staleness")
    memory_budget = int(validation.check(memory_budget, validation.Weight, "memory_budget"))
    plugins = Plugins.of(encoders, measures, adapters, required=check_measures)
    engine = Engine.open(
        lambda: locations.open_backend(location, collection, api_key),
        None if schema is None else Schema.load(schema),
        plugins,
        memory_budget=memory_budget,
        max_staleness=max_staleness,
    )
    return CaseBase(engine)


def load(
    path: str | os.PathLike[str] | IO[bytes],
    *,
    encoders: Mapping[str, Any] | None = None,
    measures: Mapping[str, Function] | None = None,
    adapters: Mapping[str, Function] | None = None,
    check_measures: bool = True,
    max_bytes: int = limits.SAVED_BYTES,
) -> CaseBase:
    """Read a file that `CaseBase.save` wrote, into a base in memory. The file is not changed.

    Args:
        path: A path, or a file open for bytes.
        encoders: Your own text encoders, by the names that the schema gives them.
        measures: Your own similarity functions, by the names that the schema gives them.
        adapters: As for `open`.
        check_measures: As for `open`.
        max_bytes: The most that the file may expand to; 1 GiB by default.

    Returns:
        A handle that answers as the saved one did.

    Raises:
        InputError: The file is cut off, damaged, of another kind, of a newer format or too large.
        NotFound: There is no such file.

    Examples:
        >>> import io
        >>> base = open(":memory:", {"features": {"map": {"type": "categorical"}}})
        >>> _ = base.add({"id": "first", "map": "dunes"})
        >>> base.save(slot := io.BytesIO())
        >>> load(io.BytesIO(slot.getvalue())).cases()
        [{'id': 'first', 'map': 'dunes'}]
    """
    from cbr.storage import loading

    max_bytes = validation.check(max_bytes, validation.integer(1), "max_bytes")
    with loading.opened(path, max_bytes) as saved:
        plugins = Plugins.of(encoders, measures, adapters, required=check_measures)
        plugins.check(saved.header.schema)
        backend = locations.open_backend(":memory:", None, None)
        backend.write_header(saved.header.dumps())
        engine = Engine.open(
            lambda: backend, None, plugins, memory_budget=1 << 60, saved=saved.batches()
        )
    return CaseBase(engine)
