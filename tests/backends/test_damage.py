"""A harmed folder gives every case back as it was, or says that it is damaged."""

import itertools
import json
import os
import random
import shutil
import sys

import pytest

import cbr
from cbr.index import cache
from cbr_backends import checksums, edge, manifest
from tests import processes
from tests.samples import PLAIN, ids, slow, unpack

SCHEMA = PLAIN | {
    "identity": ["tenant"],
    "solution": "move",
    "outcome": "won",
    "search": {"fields": ["notes"], "bm25": "english", "vector": "v"},
}
A = {"tenant": "a"}


def case(at):
    rng = random.Random(at)
    vector = [round(rng.uniform(-1, 1), 4) for _ in range(32)]
    drawn = {"x": at % 10, "move": "uv"[at % 2], "notes": f"word{at} zerg", "v": vector}
    return {"tenant": "ab"[at % 7 == 0], "id": at} | drawn


def contents(base):
    return base.cases(history=True) + base.cases(history=True, superseded=True)


def answers(base):
    found = [base.retrieve(A, text="word3 zerg"), base.retrieve(A, vector=case(1)["v"])]
    return contents(base), [[(x.id, round(x.score, 5)) for x in each] for each in found]


def copy_file(source, target):
    size, block = os.path.getsize(source), checksums._BLOCK  # noqa: PTH202
    with open(source, "rb", buffering=0) as old, open(target, "wb") as new:  # noqa: PTH123
        for start in [*checksums._blocks_in_use(old.fileno(), size), max(size - 1, 0)]:
            old.seek(start)
            if (data := old.read(block)) != bytes(block):
                new.seek(start)
                new.write(data)
    shutil.copystat(source, target)


def copy(folder, to):
    """It keeps the holes and the times."""
    return shutil.copytree(folder, to, copy_function=copy_file)


def files(folder):
    found = (x for x in sorted(folder.rglob("*")) if x.is_file())
    return {path.relative_to(folder): checksums.of_file(path) for path in found}


def one(folder, pattern):
    (path,) = folder.glob(f"shard/segments/*/{pattern}")
    return path


def cut(path, rng=None):
    os.truncate(path, path.stat().st_size // 2)


def delete(path, rng=None):
    path.unlink()


def change(path, rng):
    """One of the bytes in use. The time stays, as when a disk decays."""
    status = path.stat()
    with path.open("r+b") as file:
        head = file.read(1 << 16)
        at = rng.choice([at for at, byte in enumerate(head) if byte] or [0])
        file.seek(at)
        file.write(bytes([(head[at] if head else 0) ^ 1 << rng.randrange(8)]))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def overwrite(path, old, new):
    with path.open("r+b") as file:
        file.seek(file.read(1 << 20).index(old))
        file.write(new)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """A base from three openings, and its answers."""
    folder = tmp_path_factory.mktemp("written") / "base"
    with cbr.open(folder, SCHEMA) as base:
        base.add(map(case, range(60)))
    with cbr.open(folder) as base:
        base.record_outcome(case(1), 1, at="2026-01-01")
        base.retain(case(2) | {"id": None, "won": 0})
        base.delete(case(3))
        base.supersede(case(4), by=5)
    with cbr.open(folder) as base:
        base.add([case(60), case(6) | {"x": 9.5}])
        return folder, answers(base)


@pytest.fixture
def folder(written, tmp_path):
    return copy(written[0], tmp_path / "base")


def try_each_file(written, tmp_path, harm, seed, share):
    (original, right), rng = written, random.Random(seed)
    names = list(files(original))
    assert len(names) > 50
    vital = [x for x in names if x.parts[0] != "shard" or "payload_storage" in x.parts]
    for at, name in enumerate(x for x in names if x in vital or rng.random() < share):
        harm((folder := copy(original, tmp_path / f"{at}")) / name, rng)
        before, new = files(folder), tmp_path / f"{at}-rescued"
        report = cbr.rescue(folder, new, schema=SCHEMA)
        with cbr.open(new) as rescued:
            kept = contents(rescued)
        bare = [{key: x[key] for key in x if key != "_cbr"} for x in right[0]]
        assert all({key: x[key] for key in x if key != "_cbr"} in bare for x in kept), name
        assert (report.cases, report.complete is False) == (len(kept), kept != right[0]), name
        if not {"payload_storage", "vectors"} & set(name.parts):
            assert kept == right[0], name
        try:
            with cbr.open(folder) as base:
                found = answers(base)
        except cbr.Unavailable as error:
            found = str(error)
        if found != right:
            assert "is damaged" in found, name
            assert files(folder) == before, name


def test_no_harm_to_a_file_goes_unnoticed_or_is_made_worse(written, tmp_path):
    try_each_file(written, tmp_path, change, seed=0, share=0.1)


@pytest.mark.slow
@pytest.mark.parametrize(("harm", "seed"), [(cut, 0), (delete, 0), (change, 1), (change, 2)])
def test_nor_does_any_harm_to_any_file(written, tmp_path, harm, seed):
    try_each_file(written, tmp_path, harm, seed, share=1)


def test_a_changed_header_is_damage(folder):
    overwrite(folder / "cbr.json", b"10", b"19")
    with pytest.raises(cbr.Unavailable, match=r"damaged: cbr\.json has changed"):
        cbr.open(folder)


def test_a_copy_without_holes_or_times_and_with_litter_is_not_damaged(written, folder):
    page = one(folder, "payload_storage/page_0.dat")
    page.write_bytes(page.read_bytes())
    (page.parent / "@eaDir").mkdir()
    for name in (".DS_Store", "@eaDir/page_0.dat"):
        (page.parent / name).write_text("x")
    with cbr.open(folder) as base:
        assert answers(base) == written[1]


@pytest.fixture
def large(tmp_path):
    """It has kept columns."""
    with cbr.open(folder := tmp_path / "large", PLAIN) as base:
        base.add({"id": at, "x": at % 10} for at in range(1200))
    with cbr.open(folder) as base:
        base.add({"id": "last", "x": 1})
        base.warm()
    return folder


def test_half_the_ids_gone_is_an_error_and_all_is_rescued(large, tmp_path, run):
    cut(one(large, "mutable_id_tracker.mappings"))
    before = files(large)
    for _ in range(2):
        with pytest.raises(cbr.Unavailable, match=r"damaged.*mappings has changed.*cbr rescue"):
            cbr.open(large)
    said = run("rescue", large, "-o", tmp_path / "new")
    assert ("Copied 1,201 cases" in said, "Nothing was lost" in said) == (True, True)
    assert files(large) == before
    assert "new or empty folder" in run("rescue", large, "-o", tmp_path / "new", fails=True)
    assert "no case base" in run("rescue", tmp_path / "typo", "-o", tmp_path / "x", fails=True)


def test_the_kept_columns_make_up_for_lost_records(large, tmp_path):
    delete(one(large, "payload_storage/page_0.dat"))
    report = cbr.rescue(large, tmp_path / "new")
    assert (report.cases, report.lost, report.complete) == (1201, 0, True)


def test_an_altered_record_is_named_and_left_out(folder, tmp_path, run):
    overwrite(one(folder, "payload_storage/page_0.dat"), b"word11", b"ward11")
    report = json.loads(run("rescue", folder, "-o", tmp_path / "new", "--json"))
    assert (report["cases"], report["lost"], report["complete"]) == (59, 1, False)
    assert report["lost_cases"] == [A | {"id": "11"}]
    with cbr.open(tmp_path / "new") as base:
        assert ids(base.retrieve(A, text="word12")) == ["12"]


@pytest.mark.parametrize("harm", [delete, lambda path: overwrite(path, b'"won"', b'"wom"')])
def test_a_lost_or_changed_schema_is_asked_for(folder, tmp_path, harm):
    harm(folder / "cbr.json")
    with pytest.raises(cbr.InputError, match="--schema"):
        cbr.rescue(folder, tmp_path / "new")
    with pytest.raises(cbr.InputError, match="the schema that the base was made with"):
        cbr.rescue(folder, tmp_path / "new", schema=PLAIN)


def write_and_die(folder):
    base = cbr.open(folder)
    base.add(case(99))
    base.delete(case(8))
    os._exit(0)


HARMS_WITHOUT_A_MANIFEST = {
    "ids": lambda folder: cut(one(folder, "mutable_id_tracker.mappings")),
    "page": lambda folder: delete(one(folder, "payload_storage/page_0.dat")),
}


@pytest.mark.parametrize("harm", HARMS_WITHOUT_A_MANIFEST)
def test_damage_after_a_crash_is_noticed_and_the_log_is_rescued(folder, tmp_path, harm):
    assert processes.status_of(write_and_die, folder) == 0
    HARMS_WITHOUT_A_MANIFEST[harm](folder)
    before = files(folder / "shard")
    with pytest.raises(cbr.Unavailable, match="damaged"):
        cbr.open(folder)
    assert files(folder / "shard") == before
    assert not cbr.rescue(folder, tmp_path / "new").complete
    with cbr.open(tmp_path / "new") as base:
        assert (base.get(case(99)), base.get(case(8)), len(base)) == (case(99), None, 59)


def write_flush_and_die(folder):
    base = cbr.open(folder)
    base.add(case(100))
    base.flush()
    for at in (101, 102, 103):
        base.add(case(at))
    os._exit(0)


def log(folder):
    return min(folder.glob("shard/wal/open-*"))


@pytest.mark.parametrize(
    "harm",
    [
        lambda folder: cut(one(folder, "mutable_id_tracker.versions")),
        lambda folder: os.truncate(one(folder, "payload_storage/tracker.dat"), 500),
        lambda folder: overwrite(log(folder), b"word100", b"ward100"),
        lambda folder: overwrite(log(folder), b"word101", b"ward101"),
        lambda folder: cut(log(folder)),
        lambda folder: delete(log(folder)),
    ],
)
def test_a_crash_explains_no_more_than_its_log_makes_up_for(folder, harm):
    assert processes.status_of(write_flush_and_die, folder) == 0
    harm(folder)
    with pytest.raises(cbr.Unavailable, match="damaged"):
        cbr.open(folder)


def test_a_torn_end_of_the_log_is_no_damage(folder, tmp_path):
    assert processes.status_of(write_flush_and_die, folder) == 0
    overwrite(log(folder), b"word103", bytes(2000))
    report = cbr.rescue(folder, tmp_path / "new")
    assert (report.cases, report.lost, report.damage) == (63, 0, [])
    with cbr.open(folder) as base:
        assert (base.get(case(102)), base.get(case(103))) == (case(102), None)


def zero_a_pointer(folder):
    with one(folder, "payload_storage/tracker.dat").open("r+b") as file:
        file.write(bytes(4 + 3 * 16))


@pytest.mark.parametrize(
    "harm",
    [
        *HARMS_WITHOUT_A_MANIFEST.values(),
        zero_a_pointer,
        lambda folder: cut(one(folder, "mutable_id_tracker.versions")),
    ],
)
def test_damage_to_a_folder_from_before_manifests_is_noticed(tmp_path, harm):
    unpack(5, tmp_path)
    harm(tmp_path / "base")
    with pytest.raises(cbr.Unavailable, match="damaged"):
        cbr.open(tmp_path / "base")


@pytest.mark.parametrize("format", [1, 2, 3, 4, 5])
def test_an_older_folder_is_rescued_whole_and_gains_a_manifest(tmp_path, format):
    unpack(format, tmp_path)
    assert cbr.rescue(tmp_path / "base", tmp_path / "new").lost == 0
    with cbr.open(tmp_path / "base") as base, cbr.open(tmp_path / "new") as rescued:
        assert contents(rescued) == contents(base) != []
    assert manifest.Manifest(tmp_path / "base" / "shard").exists


def test_a_folder_that_was_closed_with_checksums_still_passes_them(tmp_path):
    """Never make this archive anew."""
    unpack("5-checked", tmp_path)
    report = cbr.rescue(tmp_path / "base", tmp_path / "new")
    assert (report.cases, report.complete, report.damage) == (4, True, [])
    with cbr.open(tmp_path / "base") as base:
        assert ids(base.retrieve(A, text="word1")) == ["1"]
        assert (len(base), base.outcomes(A | {"id": 1})[0]["reward"]) == (3, 1)


def test_a_record_that_spans_two_pages_is_rescued(tmp_path):
    rng = random.Random(0)
    cases = [{"id": at, "x": 1, "blob": rng.randbytes(450_000).hex()} for at in range(10, 55)]
    with cbr.open(tmp_path / "base", PLAIN) as base:
        base.add(cases)
    assert one(tmp_path / "base", "payload_storage/page_1.dat")
    cbr.rescue(tmp_path / "base", tmp_path / "new")
    with cbr.open(tmp_path / "new") as base:
        assert base.cases() == cases


def interrupted(call, lines):
    """Press Ctrl-C at a line of the closing code. Tells whether the call got that far."""
    left = itertools.count(lines, -1)

    def trace(frame, event, _):
        if not frame.f_code.co_filename.endswith(("store.py", "edge.py", "folder.py")):
            return None
        if event == "line" and next(left) == 0:
            raise KeyboardInterrupt
        return trace

    sys.settrace(trace)
    try:
        call()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(None)
    return False


@pytest.mark.parametrize("step", [23, slow(1)])
def test_ctrl_c_during_close_lets_go_of_the_folder(tmp_path, monkeypatch, step):
    monkeypatch.setattr(cache, "SNAPSHOT_FROM", 1)
    monkeypatch.setattr("cbr_backends.snapshot_cache.FolderSnapshots._listing", lambda _: "")
    monkeypatch.setattr(manifest, "_names", lambda _: set())
    for count, lines in enumerate(itertools.count(0, step), 1):
        base = cbr.open(edge.EdgeBackend(tmp_path / "base", wait=0), PLAIN)
        base.add({"id": lines, "x": 1})
        assert len(base) == count
        if not interrupted(base.close, lines):
            break
        base.close()
    assert count > 5
