"""A retain that is sent twice under one event id counts once."""

import pytest

import cbr
from cbr.storage import store
from cbr_backends import MemoryBackend
from tests.retention.player import SCHEMA, stored
from tests.samples import memory
from tests.service.clients import client

STEP = {"x": 1, "move": "u", "won": 1}
GAME = [{"x": x, "move": "u", "won": 0.25} for x in (1, 5, 9)]


def test_a_retain_counts_once_whether_it_was_stored_merged_or_since_condensed(make):
    base = make(SCHEMA)
    steps = {"stored": STEP, "merged": STEP, 7: STEP | {"x": 2}, "folds": STEP | {"x": 9}}
    keys = {id: base.retain(step, event_id=id, capacity=2) for id, step in steps.items()}
    before = stored(base)
    for id, step in steps.items():
        again = base.retain(dict(reversed(step.items())), event_id=str(id), capacity=2)
        assert again == keys[id] or base.get(keys[id]) is None
        assert base.get(again) is not None
    assert (stored(base), before["u", "count"]) == (before, 4)


def test_a_retry_does_not_bring_a_deleted_case_back_and_a_drop_forgets_the_event(make):
    base = make(SCHEMA)
    base.delete(base.retain(STEP, event_id="e"))
    assert (base.get(base.retain(STEP, event_id="e")), len(base)) == (None, 0)
    base.drop({})
    assert base.get(base.retain(STEP, event_id="e"))["move"] == "u"


def test_an_event_id_is_its_partitions_own():
    base = memory(SCHEMA | {"identity": ["tenant"]})
    for tenant in "abab":
        base.retain(STEP | {"tenant": tenant}, event_id="e")
    assert [x.count for x in base.retrieve({"tenant": cbr.ANY, "x": 1})] == [1, 1]


def test_an_event_id_for_something_else_is_refused():
    base = memory(SCHEMA)
    base.retain_episode(GAME, event_id="e")
    before = stored(base)
    for call in (
        lambda: base.retain(STEP, event_id="e"),
        lambda: base.retain_episode([*GAME, STEP | {"won": 0}], event_id="e"),
        lambda: base.retain_episode(GAME, discount=0.5, event_id="e"),
    ):
        with pytest.raises(cbr.InputError, match='event_id is "e", under which something else'):
            call()
    assert stored(base) == before


@pytest.mark.parametrize("writes", range(10))
def test_an_episode_that_failed_midway_is_completed_by_another_handle(writes):
    class Failing(MemoryBackend):
        left = writes

        def replace(self, points, stamps):
            super().replace(points, stamps)
            self.left -= 1
            if self.left == -1:
                raise cbr.Unavailable("The reply was lost.")

    (whole := memory(SCHEMA)).retain_episode(GAME)
    base = cbr.open(backend := Failing(), SCHEMA)
    if writes < 9:
        with pytest.raises(cbr.Unavailable):
            base.retain_episode(GAME, event_id="e")
    backend.left = -1
    other = cbr.open(backend)
    keys = other.retain_episode(GAME, event_id="e")
    assert (base.retain_episode(GAME, event_id="e"), stored(other)) == (keys, stored(whole))


def test_the_receipt_of_a_deleted_experience_outlasts_a_reopening_and_goes_after_a_week(
    tmp_path, monkeypatch
):
    clock, kept = store.clock, []
    for days, id in ((0, "old"), (6, "old"), (8, "later"), (8, "old")):
        monkeypatch.setattr(store, "clock", lambda days=days: clock() + days * 86_400 * 10**6)
        with cbr.open(tmp_path, SCHEMA) as base:
            kept.append(base.delete(base.retain(STEP, event_id=id)))
    assert kept == [True, False, True, True]


def test_the_command_line_and_http_take_it_too(run, tmp_path, file):
    cbr.open(tmp_path / "base", SCHEMA).close()
    for _ in range(2):
        run("retain", tmp_path / "base", "x=1", "move=u", "--event-id", "typed")
        run("episode", tmp_path / "base", file("x,move\n1,u\n"), "--event-id", "filed")
    with cbr.open(tmp_path / "base") as base:
        post, header = client(base).post, {"Idempotency-Key": "sent"}
        post("/v1/retain", json={"record": STEP}, headers=header).raise_for_status()
        post("/v1/retain", json={"record": STEP, "event_id": "sent"}).raise_for_status()
        for _ in range(2):
            post("/v1/retain_episode", json={"steps": [STEP], "event_id": 1}).raise_for_status()
        assert (
            post("/v1/retain", json={"record": STEP, "event_id": 2}, headers=header).status_code
            == 400
        )
        assert stored(base)["u", "count"] == 4
