"""What any release has stored opens whole, and is brought up to this release's format."""

import io
import json
import re

import msgspec
import numpy as np
import pytest
import qdrant_edge

import cbr
from cbr.core.backend import Point, Selection, Sparse
from cbr.retention import receipts
from cbr.storage import store
from cbr_backends import EdgeBackend, MemoryBackend, QdrantBackend
from tests.samples import HYBRID, ROOT, TENANTS, TOY, ids, scores, unpack

A = {"tenant": "a"}
NOTES = {"fr": "réseau 磁盘已满", "en": "red fox", "blank": ""}


def test_a_base_of_format_1_opens_whole(tmp_path):
    """The archive is never made anew: it stands for what users have stored."""
    unpack(1, tmp_path)
    first = {
        "tenant": "a",
        "id": "007",
        "x": 0.1,
        "move": "go",
        "won": 1,
        "notes": "café cat",
        "v": [1, 0],
    }
    with cbr.open(tmp_path / "base") as base:
        assert (len(base), base.get(first)) == (3, first)
        assert base.outcomes(first)[1:] == [
            {"event_id": "game", "reward": 0.25, "at": "2026-01-02"}
        ]
        assert scores(base.retrieve({"tenant": "a"}, vector=[1, 0])) == pytest.approx([1, 0.6])
        assert ids(base.retrieve({"tenant": "a"}, text="dogs")) == ["2"]
        assert base.recommend({"tenant": "a", "x": 0.1}, k=5).options[0].expected_reward == 1.75 / 3
        base.add(first | {"x": 5})
        assert (len(base), base.info().format) == (3, 6)
        assert {x.count for x in base.retrieve({"tenant": cbr.ANY, "x": 1})} == {1}
        base.retain(first | {"id": None, "x": 5, "won": 0})
    with cbr.open(tmp_path / "base") as base:
        assert (base.info().format, base.retrieve({"tenant": "a", "x": 5})[0].count) == (6, 2)
        assert [x["reward"] for x in base.outcomes(first)] == [1, 0.25, 0]


@pytest.mark.parametrize(("opener", "name"), [(cbr.open, "base"), (cbr.load, "slot.cbr")])
def test_a_base_of_format_2_opens_whole(tmp_path, opener, name):
    """The folder was cut off while condensing a case. Never make this archive anew, either."""
    unpack(2, tmp_path)
    a = {"tenant": "a"}
    with opener(tmp_path / name) as base:
        found = base.retrieve(a, vector=[1, 0])
        assert [(x.id, x.count, x.case["move"]) for x in found] == [
            ("007", 404, "Go"),
            ("2", 1, "go"),
        ]
        assert (len(base), scores(found)) == (3, pytest.approx([1, 0.6]))
        assert ids(base.retrieve(a, text="dogs")) == ["2"]
        base.record_outcome(a | {"id": "folded"}, 1, event_id="game")  # In place of 0.25.
        base.record_outcome(a | {"id": "twin"}, -1)
        outcomes = base.outcomes(a | {"id": "007"})
        assert (len(outcomes), sum(x["reward"] for x in outcomes)) == (405, pytest.approx(201))
        assert (outcomes[1]["event_id"], outcomes[1]["at"] < 100) == (None, True)


@pytest.mark.parametrize(("opener", "name"), [(cbr.open, "base"), (cbr.load, "slot.cbr")])
def test_a_base_of_format_3_opens_whole(tmp_path, opener, name):
    """Never make this archive anew, either."""
    unpack(3, tmp_path)
    old, query = {"tenant": "a", "id": "old"}, {"tenant": "a", "me": {"units": [{"hp": 1}]}}
    with opener(tmp_path / name) as base:
        assert (ids(base.retrieve(query, text="fox")), base.info().format) == (["new"], 6)
        assert base.supersession(old) == {"by": old | {"id": "new"}, "reason": "patch"}
        assert base.recommend(query).solution == ["gate", "core"]
        base.reinstate(old)
        assert [(x.id, x.count) for x in base.retrieve({"tenant": "a"}, text="red")] == [("old", 2)]
        assert [x["reward"] for x in base.outcomes(old)] == [1, 0]


@pytest.mark.parametrize(("opener", "name"), [(cbr.open, "base"), (cbr.load, "slot.cbr")])
def test_a_base_of_format_4_opens_whole(tmp_path, opener, name):
    """Never make this archive anew, either."""
    unpack(4, tmp_path)
    singles, tenths = np.float32(range(1, 41)) / np.float32(7), [n / 10 for n in range(-20, 20)]
    with opener(tmp_path / name) as base:
        found = base.retrieve({"tenant": "a", "x": 2})
        assert [match.case["v"] for match in found] == [singles.tolist(), tenths]
        assert ids(base.retrieve({"tenant": "a"}, vector=tenths)) == ["tenths", "singles"]
        assert base.info().format == 6


@pytest.mark.parametrize(("opener", "name"), [(cbr.open, "base"), (cbr.load, "slot.cbr")])
def test_a_base_of_format_5_opens_whole(tmp_path, opener, name):
    """Never make this archive anew, either."""
    unpack(5, tmp_path)
    a = {"tenant": "a"}
    with opener(tmp_path / name) as base:
        assert [ids(base.retrieve(a, text=x)) for x in ("reseau", "磁盘")] == [["fr"], ["zh"]]
        found = [
            base.retrieve(a | {"x": 1}, rerank={x: 1}, now=20) for x in ("temporal", "confidence")
        ]
        assert (list(map(scores, found)), base.info().format) == ([[1, 0.5], [0.75, 0.75]], 6)


@pytest.mark.parametrize(("opener", "name"), [(cbr.open, "base"), (cbr.load, "slot.cbr")])
def test_a_base_of_format_6_opens_whole(tmp_path, opener, name):
    """Never make this archive anew, either."""
    unpack(6, tmp_path)
    step = A | {"x": 1, "move": "go"}
    with opener(tmp_path / name) as base:
        counts = [[x.count for x in base.retrieve(A | {"x": 1}, as_of=at)] for at in (9, 500)]
        assert (counts, base.info().format) == ([[10], [72, 1]], 6)
        assert base.get(A | {"id": 69}) == step | {"id": 69, "tick": 69, "won": True}
        assert [x["reward"] for x in base.outcomes(A | {"id": 69})] == [1, 0.25]
        assert base.retain(step | {"id": 7, "tick": 7, "won": True}, event_id="e7")["id"] == "7"
        assert (len(base.outcomes(A | {"id": 0})), base.confirm(A | {"id": 0}, at=0)) == (73, 80)
        fed_back, pending = base.decisions()
        assert (fed_back["reward"], fed_back["advice"]["solution"]) == (0.5, "go")
        assert fed_back["advice"]["options"][0]["evidence"][0]["breakdown"][0]["similarity"] == 0.5
        assert base.get(base.feedback(pending["key"], 1))["x"] == 2
        assert base.count({"tenant": "full"}) == 1
        assert len(base.outcomes(*base.cases({"tenant": "full"}))) == 1100


def test_the_receipts_of_format_5_still_stop_a_retry():
    backend, schema = MemoryBackend(), TENANTS | {"outcome": "won"}
    records = [A | {"id": id, "x": 1, "won": 1} for id in ("kept", "deleted")]
    with cbr.open(backend, schema) as base:
        base.add(records[0])
        for record in records:
            (receipt,) = receipts.of([base._engine.checker.entry(record, "")], "id", record["id"])
            body = json.dumps([receipt.digest, record["id"]])
            backend.write([Point("receipt", ("a",), receipt.name, stamp=store.clock(), body=body)])
        backend.write_header(json.dumps(json.loads(backend.read_header()) | {"format": 5}))
    with cbr.open(backend) as base:
        for record in records:
            base.retain(record, event_id=record["id"])
            with pytest.raises(cbr.InputError, match="something else was retained"):
                base.retain(record | {"x": 2}, event_id=record["id"])
        assert base.cases() == records[:1]


def make_old(backend):
    """A base as format 4 had it: keywords by Qdrant's word tokenizer, on the text as it is."""
    model = qdrant_edge.Bm25(qdrant_edge.Bm25Config(language="english"))
    with cbr.open(backend(), HYBRID, **TOY) as base:
        base.add(A | {"id": id, "x": 1, "notes": notes} for id, notes in NOTES.items())
        stored = base._store.backend
        for case in points(base):
            if case.vectors:
                old = model.embed_document(NOTES[case.id])
                vectors = {**case.vectors, "bm25": Sparse(old.indices, old.values)}
                stored.write([msgspec.structs.replace(case, vectors=vectors)])
        assert [ids(keywords(base, text)) for text in ("reseau", "fox")] == [[], ["en"]]
        header = json.loads(stored.read_header())
        del header["tokenisation"]
        stored.write_header(json.dumps(header | {"format": 4}))
        return points(base)


def points(base):
    backend = base._store.backend
    listed = [point.address for page in backend.scroll(Selection(("case",))) for point in page]
    return sorted(backend.fetch(listed, vectors=True), key=lambda point: point.id)


def keywords(base, text):
    return base.retrieve(A, text=text, strategy="lexical")


@pytest.fixture(params=["memory", "edge", "server"])
def backend(request, tmp_path):
    """Connects to one place, again and again."""
    if request.param == "edge":
        return lambda: EdgeBackend(tmp_path / "base")
    if request.param == "server":
        url = request.getfixturevalue("server").url
        return lambda: QdrantBackend(url)
    shared = MemoryBackend()
    return lambda: shared


def test_old_keywords_are_encoded_anew_and_nothing_else_changes(backend):
    before = make_old(backend)
    with cbr.open(backend(), **TOY) as base:
        found = [ids(keywords(base, text)) for text in ("réseau", "reseau", "磁盘", "fox")]
        assert found == [["fr"], ["fr"], ["fr"], ["en"]]
        after = points(base)
        assert [(x.id, x.stamp, x.body) for x in after] == [(x.id, x.stamp, x.body) for x in before]
        for old, new in zip(before[1:], after[1:], strict=True):
            assert new.vectors["dense"] == pytest.approx(old.vectors["dense"], abs=1e-6)
        header = json.loads(base._store.backend.read_header())
        assert (header["format"], header["tokenisation"]) == (6, 2)


def test_an_upgrade_that_is_cut_short_is_done_at_the_next_opening(backend, monkeypatch):
    make_old(backend)

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(type(backend()), "replace", interrupt)
        with pytest.raises(KeyboardInterrupt):
            cbr.open(backend(), **TOY)
    with cbr.open(backend(), **TOY) as base:
        assert (ids(keywords(base, "reseau")), len(base)) == (["fr"], 3)


@pytest.mark.parametrize("backend", ["memory", "server"], indirect=True)
@pytest.mark.parametrize(
    ("rival", "newer", "count"),
    [
        (lambda base: base.add(A | {"id": "fr", "notes": "newer"}), ["fr"], 3),
        (lambda base: base.drop(A), [], 0),
    ],
    ids=["written", "dropped"],
)
def test_an_upgrade_gives_way_to_what_another_handle_does_meanwhile(
    backend, monkeypatch, rival, newer, count
):
    make_old(backend)

    def after_the_rival(self, *arguments, **keywords):
        monkeypatch.undo()
        rival(cbr.open(backend(), **TOY))
        self.replace(*arguments, **keywords)

    monkeypatch.setattr(type(backend()), "replace", after_the_rival)
    base = cbr.open(backend(), **TOY)
    assert [ids(keywords(base, text)) for text in ("newer", "reseau")] == [newer, []]
    assert len(base) == count


def test_the_keywords_reach_the_disk_before_the_header_says_so(tmp_path, monkeypatch):
    make_old(lambda: EdgeBackend(tmp_path / "base"))
    calls = []
    for name in ("replace", "flush", "write_header"):
        monkeypatch.setattr(EdgeBackend, name, lambda *_, name=name, **__: calls.append(name))
    with cbr.open(tmp_path / "base", **TOY):
        assert calls == ["replace", "flush", "write_header"]
        monkeypatch.undo()


def test_a_base_that_cannot_be_written_gives_every_case_and_warnings(backend, monkeypatch):
    make_old(backend)

    def refuse(*_, **__):
        raise cbr.Unavailable("No room, or no right.")

    with monkeypatch.context() as patch:
        patch.setattr(type(backend()), "replace", refuse)
        with pytest.warns(UserWarning, match="could not be upgraded. No room"):
            base = cbr.open(backend(), **TOY)
    with base:
        assert (len(base), base.info().format) == (3, 4)
        assert (ids(keywords(base, "fox")), keywords(base, "fox").warnings) == (["en"], [])
        assert "not upgraded yet" in keywords(base, "réseau").warnings[0]
        base.save(slot := io.BytesIO())
    assert ids(keywords(cbr.load(io.BytesIO(slot.getvalue()), **TOY), "reseau")) == ["fr"]


def test_the_changelogs_step_lets_a_file_replace_cases_whose_ids_had_a_point(tmp_path, file):
    names = {}
    exec(
        re.search(r"```python\n(.*?)```", (ROOT / "CHANGELOG.md").read_text("utf-8"), re.S)[1],
        names,
    )
    with cbr.open(tmp_path / "old", TENANTS) as old:
        old.add({"tenant": "7.0", "id": id, "x": 1} for id in ("155.0", "1.05"))
        old.record_outcome({"tenant": "7.0", "id": "155.0"}, 1)
        old.supersede({"tenant": "7.0", "id": "1.05"}, by="155.0")
        old.retain({"tenant": "7.0", "id": "9.0", "x": 1.1}, threshold=0.9)
    names["copy_without_points"](tmp_path / "old", tmp_path / "new")
    rows = cbr.DataFile(file("tenant,id,x,colour\n7.0,155.0,2,red\n"))
    with rows, cbr.open(tmp_path / "new") as new:
        new.add(rows)
        assert [(case["id"], case["x"]) for case in new.cases()] == [(155, 2)]
        assert [x["reward"] for x in new.outcomes({"tenant": 7, "id": 155})] == [1]
        assert [case["id"] for case in new.cases(superseded=True)] == ["1.05"]
        assert new.supersession({"tenant": 7, "id": "1.05"})["by"] == {"tenant": "7", "id": "155"}
        new.record_outcome({"tenant": 7, "id": 9}, 0)  # It was merged into 155.
        assert [x["reward"] for x in new.outcomes({"tenant": 7, "id": 155})] == [1, 0]
