"""A call on one case does no more work in a large base than in a small one."""

import random

import pytest

import cbr
from cbr.core.backend import Point
from cbr.index.table import Table
from cbr.retrieval.text.scores import TextScores
from cbr.storage import journal
from cbr_backends import EdgeBackend, QdrantBackend, layout, memory_search
from tests.samples import PLAIN, TENANTS

TEXTS = TENANTS | {"search": {"fields": ["notes"], "bm25": "english", "vector": "v"}}


def noted(monkeypatch, owner, name):
    """The arguments of each call from now on."""
    calls, real = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: calls.append(given) or real(*given))
    return calls


def text_case(rng, at):
    notes = " ".join(rng.choices(["cat", "dog", "owl", "elk"], k=2))
    return {"tenant": "ab"[at % 2], "id": at, "x": 1, "notes": notes, "v": [1, rng.randrange(3)]}


def test_a_few_cases_are_listed_without_reading_the_rest(make, monkeypatch):
    base = make(PLAIN, [{"id": at, "x": 1} for at in range(30)])
    read = noted(monkeypatch, layout, "_point")
    assert len(base.cases(limit=5)) == 5
    assert len(read) <= 5


def test_a_folder_counts_its_cases_without_a_filter(tmp_path, monkeypatch):
    with cbr.open(tmp_path, TENANTS) as base:
        base.add({"tenant": "ab"[at % 2], "id": at, "x": 1} for at in range(10))
        base.delete({"tenant": "a", "id": 0})
        base.supersede({"tenant": "a", "id": 2})
        base.record_outcome({"tenant": "a", "id": 4}, 1)
        assert base.count({"tenant": "a"}) == 3
        filters = noted(monkeypatch, layout.Dialect, "selecting")
        assert (len(base), filters) == (8, [])


def test_in_memory_a_write_indexes_its_own_vectors_alone(monkeypatch):
    rng = random.Random(0)
    base = cbr.open(":memory:", TEXTS)
    base.add(text_case(rng, at) for at in range(40))
    base.retrieve({"tenant": "a"}, text="cat")
    indexed = noted(monkeypatch, memory_search._Leg, "add")
    base.add(text_case(rng, 40))
    base.retrieve({"tenant": "a"}, text="cat")
    assert len(indexed) == 1


def test_in_memory_an_index_that_has_followed_writes_answers_as_a_new_one(monkeypatch):
    def answers(base):
        asked = ({"text": "cat owl"}, {"vector": [1, 1]})
        found = [base.retrieve({"tenant": x}, k=3, **y) for x in ("a", cbr.ANY) for y in asked]
        return [[(match.id, match.score) for match in result] for result in found]

    monkeypatch.setattr(memory_search, "_SPARE_ROWS", 4)
    rng, base = random.Random(0), cbr.open(":memory:", TEXTS)
    base.add(text_case(rng, at) for at in range(14))
    for _ in range(25):
        case = text_case(rng, rng.randrange(14))
        base.add(case)
        rng.choice([base.add, base.delete, base.supersede])(case)
        fresh = cbr.open(":memory:", TEXTS)
        fresh.add(base.cases())
        assert answers(base) == answers(fresh)
    legs = [leg for x in base._store.backend._indexes.values() for leg in x._legs.values()]
    assert max(len(leg._keys) for leg in legs) <= 2 * 14 + 4


@pytest.fixture
def alone(server):
    """A handle that has made the last few changes, and another."""
    base, other = (cbr.open(QdrantBackend(server.url), PLAIN, max_staleness=99) for _ in "ab")
    with base, other:
        for x in (1, 4):
            base.retain({"id": x, "x": x})
        yield base, other


def test_a_handle_that_writes_alone_makes_five_requests_for_a_change(server, alone):
    server.requests.clear()
    alone[0].retain({"x": 8})
    assert len(server.requests) == 5


def test_a_handle_that_wrote_alone_still_sees_what_another_has_retained(server, alone):
    base, other = alone
    other.retain({"id": "new", "x": 8})
    server.requests.clear()
    assert base.retain({"x": 8.1}, threshold=0.98) == {"id": "new"}
    assert sum(request["method"] == "PUT" for request in server.requests) == 3


def test_a_handle_that_wrote_alone_finds_a_record_that_another_has_merged(alone):
    base, other = alone
    assert other.retain({"id": "merged", "x": 4.1}, threshold=0.98) == {"id": "4"}
    base.record_outcome({"id": "merged"}, 1)
    assert [outcome["reward"] for outcome in other.outcomes({"id": 4})] == [1]


def test_a_handle_that_wrote_alone_pauses_when_it_is_asked_to(alone, monkeypatch):
    base, other = alone
    other._store._contender.request_pause(other._store.backend, (), 0.001)
    monkeypatch.setattr(journal, "_LONGEST_YIELD", 0.00123)
    pauses = noted(monkeypatch, journal.time, "sleep")
    base.retain({"x": 8})
    assert (0.00123,) in pauses


def test_a_handles_first_add_reads_few_cases_to_learn_their_kind_of_time(make, monkeypatch):
    base = make(PLAIN | {"time": "turn"}, [{"x": 1, "turn": at} for at in range(50)])
    base.set_schema()  # It forgets what it knew.
    read = noted(monkeypatch, layout, "_point")
    base.add({"x": 1, "turn": 50})
    assert len(read) < 40


@pytest.mark.parametrize(
    "call",
    [
        lambda base: base.migrate(cbr.open(":memory:", PLAIN)),
        lambda base: base.purge({}, where={"x": 2}),
    ],
    ids=["migrate", "purge"],
)
def test_a_call_on_all_cases_reads_each_once(tmp_path, monkeypatch, call):
    with cbr.open(tmp_path, PLAIN) as base:
        base.add([{"x": 1}] * 20)
        read = noted(monkeypatch, layout, "_point")
        call(base)
        assert len(read) <= 21


def test_a_command_loads_the_shard_once(tmp_path, monkeypatch, run):
    cbr.open(tmp_path, PLAIN).close()
    loads = noted(monkeypatch, EdgeBackend, "_load")
    run("cases", tmp_path)
    assert len(loads) == 1


def test_text_scores_enter_each_case_once_however_often_they_are_laid_out(monkeypatch):
    keys = [((), id) for id in "abcd"]
    table = Table.of(cbr.Schema.load(PLAIN), [Point("case", *key, body="{}") for key in keys])
    scores = TextScores(
        ["bm25"], {keys[0]: ((1.0, 1.0),)}, {}, 0.5, lambda _: {keys[1]: ((0.5, 1.0),)}
    )
    entered = noted(monkeypatch, TextScores, "_total")
    first, _, _ = scores.over(table)
    scores.settle(keys[1:3])
    totals, found, pending = (each.tolist() for each in scores.over(table))
    assert (first.tolist(), totals) == ([1, 0, 0, 0], [1, 0.5, 0, 0])
    assert (found, pending) == ([True, True, False, False], [False, False, False, True])
    assert len(entered) == 2
