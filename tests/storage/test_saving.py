import base64
import io
import json
import lzma
import os

import pytest

import cbr
from cbr.core import limits
from cbr.retention.capacity import RECALLED
from cbr.storage.saving import MAGIC, PREFACE
from tests.retention import player
from tests.samples import HYBRID, PLAIN, TOY, memory
from tests.service.clients import client

A = {"tenant": "a"}


def saved(base, *identity):
    base.save(file := io.BytesIO(), *identity)
    return file.getvalue()


def load(content, **keywords):
    return cbr.load(io.BytesIO(content), **keywords)


def forged(contents, size=None, format=2):
    return PREFACE.pack(MAGIC, format, size or len(contents)) + lzma.compress(contents, preset=0)


def played(base, calls=600):
    keys = [base.retain(player.record(number), threshold=1) for number in range(12)]
    for number in range(12, calls):
        base.retain(player.record(number), capacity=8)
    return keys


def answers(base):
    advice = [base.recommend({"x": x}, half_life=50, explore=0.5, seed=1) for x in range(10)]
    outcomes = [base.outcomes(case) for case in base.cases()]
    replies = [each.to_dict() | {"timings": None} for each in advice]
    return base.schema, base.cases(), outcomes, replies, base.audit().to_dict(), base.info()


def test_a_loaded_base_answers_as_the_saved_one_and_goes_on_as_it_would(make, tmp_path):
    keys = played(base := make(player.SCHEMA), 450)
    base.save(tmp_path / "slot")
    loaded = cbr.load(tmp_path / "slot")
    assert answers(loaded) == answers(base)
    for each in (base, loaded):
        for key in keys:
            each.record_outcome(key, 1, event_id="late")
        player.play([each], 3, 20)
    assert answers(loaded) == answers(base)


def test_an_export_and_a_migration_keep_counts_and_sums():
    played(base := memory(player.SCHEMA))
    base.export(file := io.BytesIO())
    with pytest.warns(UserWarning, match="repeats the id"):
        exported = memory(player.SCHEMA, list(map(json.loads, file.getvalue().splitlines())) * 2)
    base.migrate(migrated := memory(player.SCHEMA))
    assert answers(exported) == answers(migrated) == answers(base)


def test_vectors_come_back_without_encoding(make):
    cases = [{"tenant": t, "id": x, "notes": x} for t in "ab" for x in ("disk full", "slow login")]
    base = make(HYBRID, cases, **TOY)
    loaded = load(saved(base, A), **TOY)
    found = [x.retrieve(A, text="full disk", fusion="convex") for x in (base, loaded)]
    rows = [[row.value for match in each for row in match.breakdown] for each in found]
    assert (len(loaded), rows[1]) == (2, pytest.approx(rows[0], abs=1e-6))


def test_a_hundred_cases_save_small_however_long_they_have_played():
    base, sizes = memory(player.SCHEMA), []
    for number in range(4000):
        base.retain(player.record(number) | {"id": f"game-{number}"}, capacity=100)
        if number % 2000 == 1999:
            sizes.append(len(saved(base)))
    assert sizes[1] < min(50_000, 1.3 * sizes[0])


def test_a_file_that_is_cut_off_or_changed_anywhere_is_refused(tmp_path):
    content = saved(memory(PLAIN, {"id": 1, "x": 1}))
    for at in range(1, len(content)):
        (path := tmp_path / "slot.cbr").write_bytes(content[:at])
        with pytest.raises(cbr.InputError, match=r"slot\.cbr is damaged: it is cut off"):
            cbr.load(path)
    for at in range(len(content)):
        with pytest.raises(cbr.InputError, match="is damaged"):
            load(content[:at] + bytes([content[at] ^ 0x55]) + content[at + 1 :])


HEADER = json.dumps({"format": 2, "schema": PLAIN, "dimension": None, "fingerprints": {}}).encode()
CASE = HEADER + b'\n["case",[],"1","",1,{"id":1,"x":1}]\n'


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"id,x\n1,2\n", "not a saved case base"),
        (b"\x80\x04\x95cos\nsystem\n", "not a saved case base"),
        (forged(CASE).replace(b"\r\n", b"\n", 1), "copied as text"),
        (forged(CASE, format=99), "has format 99.*Upgrade"),
        (forged(CASE, size=limits.SAVED_BYTES + 1), "past the limit of 1,073,741,824"),
        (forged(CASE + b" " * 20_000_000, size=limits.SAVED_BYTES), "past the limit for a line"),
        (forged(CASE * 9, size=len(CASE)), "its stated size"),
        (forged(b"[]\n"), "header cannot be read"),
        (forged(CASE + b'["case",["a"],"2","",1,{}]\n'), "out of place"),
        (forged(CASE + b'["journal",[],"","",1,{}]\n'), "out of place"),
        (forged(CASE + b'["case",[],"2","",1,[]]\n'), "malformed"),
        (forged(CASE + b'["case",[],"2","",1,{},{"dense":[null,"AAAAAA=="]}]\n'), "vector"),
        (forged(CASE + b'["outcome",[],"1"," ",2,{"count":-1}]\n'), "count is -1"),
        (forged(CASE + b'["outcome",[],"1","e",2,{"reward":"x","at":null}]\n'), "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_foreign_newer_or_forged_file_is_refused_by_name(content, message):
    assert load(forged(CASE)).cases() == [{"id": 1, "x": 1}]
    with pytest.raises(cbr.InputError, match=message):
        load(content)


@pytest.mark.parametrize("cause", ["disk", "size"])
def test_a_failed_save_leaves_the_old_file_whole(tmp_path, monkeypatch, cause):
    def full(_):
        raise OSError(28, "No space left on device")

    base = memory(PLAIN, {"id": 1, "x": 1})
    base.save(path := tmp_path / "slot")
    base.add({"id": 2, "x": 2})
    monkeypatch.setattr(*((os, "fsync", full) if cause == "disk" else (limits, "SAVED_BYTES", 99)))
    with pytest.raises(cbr.InputError, match=r"No space|past the limit"):
        base.save(path)
    assert (len(cbr.load(path)), list(tmp_path.iterdir())) == (1, [path])


def test_commands_read_a_save_and_restore_it(tmp_path, run, file):
    base, slot, copy = (tmp_path / name for name in ("base", "slot.cbr", "copy"))
    cbr.open(base, player.SCHEMA).close()
    steps = file("x;move;won\n1;u;\n1;u;\n1;u;\n9;v;0,5\n")
    assert "4 steps" in run("episode", base, steps, "--set", "colour=red")
    run("save", base, "-o", slot)
    assert "Loaded 3 cases" in run("load", slot, copy)
    tables = [run("query", source, "x=1") for source in (base, slot, copy)]
    assert tables[0] == tables[1] == tables[2]
    assert "count" in tables[0]
    assert "has cases in it already" in run("load", slot, copy, fails=True)
    for words in (("retain", slot, "x=1"), ("add", copy, slot), ("add", slot, steps)):
        assert "cbr load FILE BASE" in run(*words, fails=True)


def test_the_service_saves_and_loads():
    played(base := memory(player.SCHEMA), 50)
    body = {"file": base64.b64encode(client(base).post("/v1/save").content).decode()}
    service = client(copy := memory(player.SCHEMA))
    assert service.post("/v1/load", json=body).json() == {"loaded": 8}
    assert "already" in service.post("/v1/load", json=body).json()["error"]
    assert "not Base64" in service.post("/v1/load", json={"file": "é"}).json()["error"]
    assert answers(copy) == answers(base)


@pytest.mark.parametrize("tail", [b"END", b"\0" * 4, b"more" * 9000])
def test_a_save_inside_a_larger_file_leaves_the_rest_to_be_read(tail):
    file = io.BytesIO(b"GAME" + saved(memory(PLAIN, [{"x": 1}])) + tail)
    assert (file.read(4), len(cbr.load(file)), file.read()) == (b"GAME", 1, tail)


def test_a_file_that_is_closed_or_open_the_wrong_way_is_refused(tmp_path):
    base, path = memory(PLAIN), tmp_path / "slot"
    with path.open("wb") as to_write, path.open("rb") as to_read:
        for call, file in ((cbr.load, to_write), (base.save, to_read)):
            for wrong in (file, file, "a\0b"):
                with pytest.raises(cbr.InputError, match=r"is open with|not a file's path"):
                    call(wrong)
                file.close()


@pytest.mark.parametrize("capacity", [None, 5])
def test_copies_of_one_case_from_two_times_count_nothing_twice(make, monkeypatch, capacity):
    monkeypatch.setitem(RECALLED, "other", 2)
    base, early, copy = memory(player.SCHEMA), memory(player.SCHEMA), make(player.SCHEMA)
    for won, target in ((1, early), (0, copy)):
        for _ in range(50):
            base.retain({"x": 1, "move": "u", "won": won}, capacity=capacity)
        base.migrate(copy), base.migrate(target)
    early.migrate(copy)
    assert player.stored(copy) == {
        ("u", "count"): 100,
        ("u", "outcomes"): 100,
        ("u", "rewards"): 50,
    }


def test_a_copy_onto_cases_that_have_since_been_condensed_counts_them_once():
    base = memory(player.SCHEMA, [{"x": x, "move": "u"} for x in (0, 1, 9)])
    base.migrate(copy := memory(player.SCHEMA))
    base.retain({"x": 9, "move": "v"}, capacity=3)
    base.migrate(copy)
    assert player.stored(copy) == player.stored(base) == {("u", "count"): 3, ("v", "count"): 1}


def test_an_imported_sum_must_fit_the_reward_range():
    with pytest.raises(cbr.InputError, match=r"sums\[0\], its mean reward, is 250"):
        memory(player.SCHEMA, [{"x": 1, "_cbr": {"outcomes": [], "sums": [[None, 2, 500]]}}])
