"""What real nodes were seen to do after a fault, played by three stand-ins."""

import pytest

import cbr
from cbr.core.backend import Address, Selection
from cbr.storage import journal, store
from cbr_backends import QdrantBackend, collection
from tests.backends import history, stand_in
from tests.retention.player import SCHEMA, stored
from tests.samples import ids

STEP = {"x": 1, "move": "u", "won": 1}


@pytest.fixture
def nodes(monkeypatch):
    monkeypatch.setattr(collection.Terms, "page", 7)
    monkeypatch.setattr(journal, "_READ_BACK_WAITS", (0, 0))
    with stand_in.cluster() as nodes:
        yield nodes


def opened(nodes, schema=SCHEMA, settings=(), **keywords):
    urls = [node.url for node in nodes]
    return cbr.open(
        QdrantBackend(urls, replicas=3, backoff=0.001, **dict(settings)), schema, **keywords
    )


def upserts(node, start=0):
    return [x for x in node.requests[start:] if (x["method"], x["route"]) == ("PUT", "/points")]


def test_a_replicated_collection_gets_the_settings_that_passed(nodes, run):
    opened(nodes).add(STEP)
    assert nodes[0].replica.settings["cbr"]["write_consistency_factor"] == 2
    assert upserts(nodes[0])[0]["query"] == {"wait": "true", "ordering": "medium", "timeout": "10"}
    nodes[0].down = True
    assert len(cbr.open([node.url for node in nodes])) == 1
    assert '"cases": 1' in run("info", ",".join(node.url for node in nodes), "--json")


@pytest.mark.parametrize("down", range(3))
def test_a_node_that_is_down_is_tried_once_and_calls_go_on(nodes, down):
    base = opened(nodes)
    nodes[down].down, before = True, len(nodes[down].requests)
    for _ in range(3):
        base.record_outcome(base.retain(STEP), 0)
    assert stored(base) == {("u", "count"): 3, ("u", "outcomes"): 6, ("u", "rewards"): 3}
    assert len(nodes[down].requests) - before <= 1


def test_one_node_of_three_is_not_believed(nodes):
    base = opened(nodes)
    nodes[1].down = nodes[2].down = True
    with pytest.raises(cbr.Unavailable, match="Just one node answers"):
        base.cases()
    assert opened(nodes[:2]).cases() == []


@pytest.mark.parametrize("third_is_down", [False, True])
@pytest.mark.parametrize("stale", range(2))
def test_a_replica_that_is_behind_hides_no_write_and_brings_none_back(nodes, stale, third_is_down):
    writer = opened(nodes[::-1])
    writer.add({"id": id, "x": 0} for id in range(20))
    nodes[stale].behind = True
    writer.add({"id": id, "x": 1} for id in range(10, 40))
    writer.delete({"id": 0})
    writer.supersede({"id": 1})
    assert len(cbr.open(nodes[stale].url).cases()) == 20
    nodes[2].down = third_is_down
    reader, right = opened(nodes), [{"id": id, "x": int(id >= 10)} for id in range(2, 40)]
    assert sorted(reader.cases(), key=lambda case: case["id"]) == right
    assert (len(reader), len(reader.retrieve({"x": 1}, k=99))) == (38, 38)
    assert [reader.get({"id": id}) for id in (0, 10, 39)] == [None, right[8], right[-1]]


def test_a_load_that_fails_over_midway_to_a_stale_node_is_whole(nodes):
    base = opened(nodes)
    nodes[1].behind = True
    base.add({"id": id, "x": 1} for id in range(30))
    pages = (backend := opened(nodes)._store.backend).scroll(Selection(("case",)))
    backend._call.nodes[2].failed = float("inf")  # So that the stale one stays second.
    first, nodes[0].down = next(pages), True
    assert len(first) + sum(map(len, pages)) == 30


@pytest.mark.parametrize("consistency", ["quorum", "all", 2])
def test_a_read_consistency_ends_no_load_early(nodes, consistency):
    base = opened(nodes[:1], settings={"read_consistency": consistency})
    base.add({"id": id, "x": 0} for id in range(30))
    nodes[1].behind = True
    base.add({"id": id, "x": 1} for id in range(0, 30, 3))
    assert (len(base.cases()), base.get({"id": 3})) == (30, {"id": 3, "x": 1})


def test_requests_that_a_paused_node_held_undo_nothing_when_it_wakes(nodes):
    base, start = opened(nodes), len(nodes[0].requests)
    base.add({"id": id, "x": 1} for id in "ab")
    base.retain(STEP, event_id="e")
    assert base.drop({}) == 3
    held = [x for x in nodes[0].requests[start:] if stand_in.writes(x["method"], x["route"])]
    base.add({"id": "a", "x": 2})
    for request in held:
        for node in nodes:
            node.replica.perform(request["method"], "cbr", request["route"], request["body"])
        assert base.cases() == [{"id": "a", "x": 2}]
    assert base.get(base.retain(STEP, event_id="e"))


def test_an_add_outranks_a_clock_that_is_ahead_and_a_change_that_overtook_it(nodes, monkeypatch):
    base, other, clock = opened(nodes), opened(nodes), store.clock
    with monkeypatch.context() as patch:
        patch.setattr(store, "clock", lambda: clock() + 3_000_000)
        other.add({"id": 1, "x": 1})
    backend = base._store.backend
    replace = backend.replace

    def held_up(points, stamps):
        backend.replace = replace
        other.delete({"id": 1})
        other.add({"id": 1, "x": 2})
        replace(points, stamps)

    backend.replace = held_up
    base.add({"id": 1, "x": 3})
    assert other.cases() == [{"id": 1, "x": 3}]


def test_a_node_that_once_failed_still_settles_a_tie_and_one_without_the_base_is_passed(nodes):
    base = opened(nodes)
    base.add({"id": id, "x": 1} for id in range(6))
    for status, node in zip((404, 503), nodes[:2], strict=True):
        node.refusal = status
        assert len(base) == 6
        node.refusal = None
    nodes[2].behind = True
    assert (base.drop({}), len(base), base.cases()) == (6, 0, [])


def test_text_search_avoids_a_node_that_was_found_behind(nodes):
    writer = opened(nodes[::-1], {"search": {"fields": ["notes"], "bm25": "english"}})
    nodes[0].behind = True
    writer.add({"id": "new", "notes": "cat"})
    assert ids(opened(nodes, None).retrieve(text="cat")) == ["new"]


def test_a_commit_that_a_stale_replica_denies_is_not_made_again(nodes):
    (base := opened(nodes[:1])).retain(STEP)
    nodes[0].behind = True
    with pytest.raises(cbr.Unavailable, match="unknown whether it was stored"):
        base.retain(STEP)
    nodes[0].recover()
    assert stored(opened(nodes))["u", "count"] == 2


def cut_short(nodes, reached, step):
    """A retain whose journal reaches just one replica, as when the leader dies in its midst."""
    base = opened(nodes)
    backend = base._store.backend
    replace = backend.replace

    def partly(points, stamps):
        for node in nodes:
            node.behind = node is not reached
        replace(points, stamps)
        for node in nodes:
            node.behind = False
        raise cbr.Unavailable("The leader died.")

    backend.replace = partly

    def attempt():
        with pytest.raises(cbr.Unavailable, match="The leader died"):
            base.retain(step)

    return attempt


def test_a_change_on_one_replica_is_carried_out_only_once_the_others_hold_it(nodes):
    (helper := opened(nodes)).retain(STEP)
    rival, nodes[2].down = opened(nodes[1:2]), True
    cut_short(nodes, nodes[0], STEP)()
    replace = helper._store.backend.replace

    def with_a_rival_in_between(points, stamps):
        replace(points, stamps)
        if points[0].kind != "journal":
            helper._store.backend.replace = replace
            rival.retain(STEP)

    helper._store.backend.replace = with_a_rival_in_between
    helper._store.finish_changes(())
    assert stored(opened(nodes))["u", "count"] == 3


@pytest.mark.parametrize("later", [True, False])
def test_of_two_rival_changes_the_one_on_most_replicas_stands_on_all(nodes, later):
    (winner := opened(nodes[:2])).retain(STEP)
    lose = cut_short(nodes, nodes[2], STEP | {"x": 9})
    commit = winner._store._contender.commit
    if later:
        lose()
    else:  # The loser's stamp is then the later one.
        winner._store._contender.commit = lambda *values: (lose(), commit(*values))[1]
    winner.retain(STEP)
    winner._store._contender.commit = commit
    nodes[0].down = True
    base = opened(nodes[::-1])
    assert stored(base)["u", "count"] == 2
    nodes[0].recover()
    base.retain(STEP)
    wanted = [Address("journal", (), "")]
    assert len({opened([x])._store.backend.fetch(wanted)[0].body for x in nodes}) == 1
    assert (len(ids(base.retrieve({"x": 1}))), stored(base)["u", "count"]) == (1, 3)


def test_writers_lose_nothing_while_a_node_goes_down_and_comes_back_stale(nodes, monkeypatch):
    monkeypatch.setattr(collection.Terms, "page", 1000)

    def handle(number, **keywords):
        return opened(nodes[number % 3 :] + nodes[: number % 3], history.SCHEMA, **keywords)

    writers = history.History(handle, seed=0, writers=2, stock=3)
    with writers.running():
        nodes[0].down = True
        writers.go_on()
        nodes[0].behind, nodes[0].down = True, False
        writers.go_on()
        nodes[0].recover()
    writers.check()
