"""What is noted beside a case to say how far it still holds: a confirmation, an audit's votes."""

import functools
from collections.abc import Mapping

from cbr import shapes, values
from cbr.claims import Use
from cbr.index.cache import tables
from cbr.protocols import Address, Key, scope_of
from cbr.retention import outcomes
from cbr.retrieval import signals
from cbr.retrieval.pipeline import Engine
from cbr.storage import events
from cbr.storage.events import LEDGER, Ledger
from cbr.storage.store import Planned, Store

_BATCH = 256


def _ledgers(store: Store, keys: list[Key]) -> dict[Key, Ledger]:
    """Of those of the cases that are stored."""
    stored = store.backend.fetch([Address("case", *key) for key in keys])
    held = store.backend.fetch([Address("outcome", *key, LEDGER) for key in keys])
    ledgers = {point.key: Ledger.of(point) for point in held}
    return {case.key: ledgers.get(case.key, Ledger()) for case in stored}


def _time(engine: Engine, key: Key, given: str | float | None) -> str | float:
    """On the partition's clock, for the case itself may have no time."""
    view = engine.cache.view(scope_of(key[0]))
    samples = (table.derived(signals.sample_time) for table in tables(view))
    sample = next((each for each in samples if each is not None), None)
    if given is not None:
        signals.need_same_clock("at", given, sample)
        return given
    return outcomes.clock() if sample is None or values.is_date(sample) else outcomes.tick(view)


def confirm(engine: Engine, key: Key, at: object) -> str | float:
    store = engine.store
    given = None if at is None else shapes.read(events.time_of, at, "at")

    def plan() -> Planned[str | float | None]:
        host = outcomes.standing_for(engine, key) or key
        if (ledger := _ledgers(store, [host]).get(host)) is None:
            return [], None
        when = _time(engine, host, given)
        return [ledger.at_least(when, when).point(host)], when

    if (when := store.change(key[0], plan)) is None:
        raise outcomes.absent(store.schema, key)
    return when


def record_votes(store: Store, votes: Mapping[Key, tuple[float, float]]) -> None:
    """The cases are of one partition. Any that was deleted meanwhile is passed over."""

    def plan(keys: list[Key]) -> Planned[None]:
        ledgers = _ledgers(store, keys).items()
        changed = ((key, x) for key, x in ledgers if (x.votes or (0, 0)) != votes[key])
        return [ledger._replace(votes=votes[key]).point(key) for key, ledger in changed], None

    keys = list(votes)
    for batch in (keys[at : at + _BATCH] for at in range(0, len(keys), _BATCH)):
        with store.lock(Use.WRITE, (scope_of(batch[0][0]),)):
            store.change(batch[0][0], functools.partial(plan, batch))
