"""Whatever a base has been through, each way of copying it gives one that answers the same."""

import base64
import contextlib
import io
import random

import pytest

import cbr
from cbr.core.backend import Point
from cbr.io import writing
from cbr.retention.capacity import RECALLED
from tests.samples import WORD, X, memory, slow
from tests.service.clients import client

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
FORMATS = ["jsonl", "csv", "tsv", "xlsx"]
START = {
    "identity": ["tenant"],
    "solution": "move",
    "outcome": "won",
    "time": "at",
    "features": {"x": X, "size": WORD},
    "reuse": {"reward_range": [-5, 5]},
}
TYPES = [X, WORD, {"type": "boolean"}, {"type": "tags"}, {"type": "date", "reach": 9}]
SIZES = [1, 2.5, "3", "many", "$5", "N/A", "1,234", True, "2025-03-31", "31/03/2025", ["a"], None]


class Player:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.base = memory(START)
        self.moves = rng.choice([["u", "v", "w"], [0, 10, 20, 40], [0.5, 1.5, 7], ["007", "=1", 7]])
        self.time = rng.choice([int, "2025-03-{:02}".format])

    def record(self):
        rng = self.rng
        record = {"tenant": rng.choice("ab"), "x": rng.randrange(10), "size": rng.choice(SIZES)}
        record |= {"move": rng.choice(self.moves), "me": rng.choice([{"hp": 3}, 4, None])}
        optional = {"id": rng.randrange(12), "won": rng.randint(-5, 5), "at": self.at()}
        optional |= {"when": rng.choice([3, "2025-01-01", "soon"])}
        return record | {name: x for name, x in optional.items() if rng.random() < 0.7}

    def repeat(self):
        own = {name: x for name, x in self.record().items() if name in ("id", "won", "at")}
        case = self.rng.choice(self.base.cases() or [self.record()])
        return case | dict.fromkeys(("id", "won", "at")) | own

    def at(self):
        return self.time(self.rng.randint(1, 28))

    def key(self):
        return {"tenant": self.rng.choice("ab"), "id": self.rng.randrange(12)}

    def change_schema(self):
        rng, keys = self.rng, self.base.schema.to_dict()
        change = rng.choice(
            [
                {"features": keys["features"] | {"size": rng.choice(TYPES)}},
                {"features": keys["features"] | {"me.hp": X}},
                {"features": START["features"]},
                {"reuse": keys["reuse"] | {"reward_range": rng.choice([[0, 1], [-5, 5]])}},
                {"time": rng.choice(["at", "when"])},
            ]
        )
        self.base.set_schema(keys | change)

    def play(self, turns):
        base, rng = self.base, self.rng
        moves = [
            lambda: base.add([self.record() for _ in range(rng.randint(1, 3))]),
            lambda: base.retain(self.record(), threshold=rng.choice([0.5, 1])),
            lambda: base.retain(self.record(), capacity=6),
            lambda: base.retain(self.repeat()),
            lambda: base.record_outcome(self.key(), rng.randint(-5, 5), at=self.at()),
        ] * 4 + [
            lambda: base.supersede(self.key(), reason="why"),
            lambda: base.reinstate(self.key()),
            lambda: base.confirm(self.key(), at=self.at()),
            lambda: base.delete(self.key()),
            base.record_audit,
        ]
        for turn in range(turns):
            with contextlib.suppress(cbr.InputError, cbr.NotFound):
                rng.choice(moves + [self.change_schema] * 6 * (turn > 0.7 * turns))()


def answers(base):
    cases = base.cases() + base.cases(superseded=True)
    found = [cases, [(base.outcomes(x), base.supersession(x)) for x in cases], base.schema]
    for query in ({"tenant": tenant, "x": x} for tenant in "ab" for x in (0, 4, 9)):
        matches = base.retrieve(query, k=50, rerank={"relevance": 1, "confidence": 1})
        found.append([(match.id, match.count, round(match.score, 9)) for match in matches])
        for advice in (base.recommend(query), base.recommend(query, half_life=5)):
            options = [(x.solution, x.cases, round(x.probability, 9)) for x in advice.options]
            found.append((advice.reason, options))
    return found


def copies(base, folder):
    for format in FORMATS:
        base.export(path := folder / f"all.{format}")
        yield format, memory(base.schema, cbr.read(path))
        with cbr.DataFile(path) as file:
            yield f"{format} file", memory(base.schema, file)
    base.save(folder / "slot")
    yield "save", cbr.load(folder / "slot")
    base.migrate(target := memory(base.schema))
    yield "migrate", target
    body = {"file": base64.b64encode((folder / "slot").read_bytes()).decode()}
    client(served := memory(base.schema), body=10**7).post("/v1/load", json=body).raise_for_status()
    yield "service", served


@pytest.mark.parametrize("seed", [*range(8), *(slow(x) for x in range(8, 120))])
def test_random_writes_and_schema_changes(seed, tmp_path, monkeypatch):
    if seed % 2:
        monkeypatch.setattr(writing, "LONGEST_HISTORY", dict.fromkeys(FORMATS, 200))
    else:
        monkeypatch.setitem(RECALLED, "outcome", 1)
        monkeypatch.setitem(RECALLED, "retained", 2)
        monkeypatch.setattr("cbr.retention.capacity._SPARE", 1)
    (player := Player(seed)).play(150)
    right = answers(player.base)
    assert len(right[0]) > 5
    for way, copy in copies(player.base, tmp_path):
        assert answers(copy) == right, way


@pytest.mark.parametrize("count", [1500, slow(55_000)])
@pytest.mark.parametrize("format", FORMATS)
def test_any_number_of_outcomes_on_one_case_comes_back(tmp_path, format, count):
    outcomes = [{"event_id": f"🎮🎮🎮{at:032}", "reward": at % 2, "at": at} for at in range(count)]
    cases = [{"tenant": "a", "id": id, "x": 1, "_cbr": {"outcomes": outcomes}} for id in (1, 2)]
    memory(START, cases).export(path := tmp_path / f"all.{format}")
    copy = memory(START, records := cbr.read(path))
    assert (len(records), [copy.outcomes(case) for case in cases]) == (2, [outcomes] * 2)


def test_a_history_with_a_row_missing_is_refused(tmp_path, monkeypatch):
    monkeypatch.setitem(writing.LONGEST_HISTORY, "jsonl", 200)
    outcomes = [{"event_id": str(at), "reward": 1, "at": at} for at in range(9)]
    memory(START, {"tenant": "a", "x": 1, "_cbr": {"outcomes": outcomes}}).export(
        file := io.BytesIO()
    )
    lines = file.getvalue().splitlines(keepends=True)
    for at in range(len(lines)):
        (tmp_path / "cut.jsonl").write_bytes(b"".join(lines[:at] + lines[at + 1 :]))
        with pytest.raises(cbr.InputError, match="missing or out of order"):
            cbr.read(tmp_path / "cut.jsonl")


@pytest.mark.parametrize("format", FORMATS[:3])
def test_a_record_at_the_limit_comes_back_however_it_is_quoted(tmp_path, format):
    case = {"tenant": "a", "id": 1, "x": 1, "quotes": ['"' * 990_000] * 2}
    memory(START, case).export(path := tmp_path / f"all.{format}")
    assert memory(START, cbr.read(path)).cases() == [case]


def test_what_an_earlier_release_took_can_still_be_copied(tmp_path):
    base = memory(START, {"tenant": "a", "id": 1, "x": 1, "at": "2025-01-01"})
    body = '{"tenant":"a","id":9e16,"x":2,"at":17}'
    base._store.write([Point("case", ("a",), "90000000000000000", body=body)])
    assert all(copy.cases() == base.cases() for _, copy in copies(base, tmp_path))


def test_stored_cases_are_evaluated_and_tuned_though_their_schema_has_changed(run, tmp_path):
    cases = [
        {"tenant": "a", "x": at % 10, "move": "uv"[at % 10 > 4], "size": at} for at in range(30)
    ]
    cases[0] |= {"size": "many", "won": 5}
    with cbr.open(tmp_path / "base", START) as base:
        base.record_outcome({"tenant": "a", "id": base.add(cases)[1]}, -5)
        base.set_schema(START | {"features": {"x": X, "size": X | {"weight": 0.01}}, "reuse": {}})
        for stored in (base.cases(), base.cases(history=True)):
            assert cbr.evaluate(stored, base.schema, k=1).accuracy == 1
            assert cbr.tune(stored, base.schema).features["x"].weight > 0
        with pytest.raises(cbr.InputError, match='size is "many"'):
            base.add(cases[0])
    assert "30" in run("eval", tmp_path / "base")
