"""The clients in JavaScript, Java and C# get the same jobs, whose answers are the engine's."""

import functools
import http.server
import json
import shutil
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

import cbr
from cbr.schema.solution_labels import Label
from tests.export.host import Host, close
from tests.export.worlds import KINDS, World
from tests.samples import ACME, BATTLES, ROOT, SKIRMISH, WORD, X, memory

pytestmark = pytest.mark.filterwarnings("ignore:float32 is too coarse for day")
RUNNERS, CLIENTS = Path(__file__).with_name("runners"), ROOT / "clients"
WASM = CLIENTS / "javascript" / "node_modules" / "onnxruntime-web"
JARS = CLIENTS / "java" / "target" / "dependency"
JSON_NET = Path("/usr/lib/cli/Newtonsoft.Json-5.0/Newtonsoft.Json.dll")
AS_TYPED = [
    {"word": " STRASSE", "truth": "No", "day": "2025-01-09T18:00", "tenths": "2.5"},
    {"word": 7.0, "truth": 1, "day": "2025-01-09T02:00:00-04:00", "cased": "Q", "title": "FALSE"},
    {"word": "STRAẞE", "day": "2025-01-09T09:00+0300"},
    {"me": {"at": {"x": 1, "y": 2}}, "tags": ["FOG", "fog", "new", "newer"], "bag": ["fog"] * 3},
    {"bag": {"new": 2, "rain": None, "other": None}, "board": ["xo", "ox"], "tree": "ground"},
]
WRONG = [{"whole": "many"}, {"day": "soon"}, {"word": ["a"]}, {"near": [1]}, {"tags": 3}]
WRONG += [{"cells": [[1], [1, 2]]}, {"truth": "maybe"}, {"bag": {"fog": -1}}, {"near": {"x": 1}}]
WRONG += [{"tags": ["fog", None]}, {"day": "2025-02-30"}, {"day": "03/02/2025"}, {"whole": True}]
WRONG += [{"whole": "0x5"}, {"whole": "5f"}]
MISSPELT, AMOUNTS = {"X": 1}, [1.5]
ROCKET, PAIR = "rush 🚀", {"a": 2, "b": "X"}
LOSSES = [{"id": 1, "x": 1, "move": ROCKET, "won": 0}, {"id": 2, "x": 2, "move": PAIR, "won": 0.25}]
AMONGS = [[ROCKET, "new"], ["new"], [{"b": "x", "a": 2.0}, ROCKET]]
PLAYERS = [76561198000000001, 76561198000000002]  # A double cannot tell them apart.
PLAYED = [{"id": str(at), "x": 1, "move": x, "won": float(not at)} for at, x in enumerate("abcc")]


def need(*programs, path):
    if not (all(map(shutil.which, programs)) and path.exists()):
        pytest.skip(f"needs {', '.join(programs)} and {path.name}; see docs/shipping.md")


def output(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, timeout=100).stdout


def learned(world, known):
    """A base with the first cases, and the rest for the client to learn."""
    cases = [x | {"id": f"{at:03}"} for at, x in enumerate(world.cases)]
    for case in (case for case in cases if "won" in case):
        case["won"] = world.base.schema.rewards(case["won"])
    return memory(world.schema, cases[:known]), cases[known:], memory(world.schema, cases)


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    """A file of them, and each with the base that knows its answers."""
    folder, found = tmp_path_factory.mktemp("jobs"), []

    def job(start, learn, ask, base):
        """The model is one that learns if it starts empty or has cases to learn."""
        learning = bool(learn) or not len(start)
        start.to_onnx(path := folder / f"{len(found)}.onnx", learning=learning)
        found.append(({"model": str(path), "learn": learn, "ask": ask}, base))

    growing = ["tenths", "word", "table", "tags", "bag", "cells"]
    for advises, names, known in [
        ("support", list(KINDS), None),
        ("reward", list(KINDS), None),
        ("estimate", ["tenths", "scale", "word"], None),
        ("reward", growing, 0),
        ("estimate", growing, 2),
    ]:
        world = World(2, advises, names, size=40)
        start, rest, base = (world.base, [], world.base) if known is None else learned(world, known)
        queries = [world.query(0.5) or world.query(0) for _ in range(12)]
        queries += AS_TYPED + WRONG if len(names) == len(KINDS) else []
        amongs = [["FLANK", "raid", "rush"], ["turtle"], ["flank", "raid", "Rush", "turtle"]]
        ask = [
            {"query": query, "among": None if advises == "estimate" else amongs[at % 3]}
            for at, query in enumerate(queries)
        ]
        job(start, rest, ask, base)
    schema = {"features": {"x": X}, "solution": "move", "outcome": "won"}
    for cases in (LOSSES, []):
        base = memory(schema, cases)
        ask = [{"query": {"x": 1}, "among": x} for x in AMONGS] + [
            {"query": MISSPELT, "among": ["new"]}
        ]
        job(base, [], ask, base)

    # Rewards count though the schema names no field for them, and an id is learned once.
    plain, ask = (
        {"features": {"x": X}, "solution": "move"},
        [{"query": {"x": 1}, "among": [*"abc"]}],
    )
    job(memory(plain), [*PLAYED, PLAYED[1] | {"won": 1.0}], ask, memory(schema, PLAYED))
    base = memory(plain, [{"x": x, "move": x + 0.5} for x in range(30)])
    job(base, [], [{"query": {"x": 1}, "among": x} for x in (None, AMOUNTS)], base)
    cases, names = [{"x": x, "move": x} for x in PLAYERS], list(map(str, PLAYERS))
    base = memory(plain | {"features": {"x": WORD}, "reuse": {"type": "categorical"}}, cases)
    job(base, [], [{"query": {"x": x}, "among": names} for x in names], base)
    (path := folder / "jobs.json").write_text(json.dumps([each for each, _ in found]))
    return path, found


def each_answer(jobs, said):
    """But for the wrong queries, whose errors must name the feature."""
    for (job, base), answers in zip(jobs[1], json.loads(said), strict=True):
        for question, answer in zip(job["ask"], answers, strict=True):
            if question["query"] in WRONG:
                assert answer["error"].startswith(f"{next(iter(question['query']))} is ")
            else:
                yield job, base, question, answer


def check(jobs, said):
    for _, base, question, answer in each_answer(jobs, said):
        if question["query"] == MISSPELT:
            assert "none of the features" in answer["error"]
            continue
        if question["among"] == AMOUNTS:
            assert "cannot choose among" in answer["error"]
            continue
        matches = base.retrieve(question["query"])
        assert [x["id"] for x in answer["matches"]] == [x.id for x in matches], question
        for found, match in zip(answer["matches"], matches, strict=True):
            parts = dict.fromkeys(base.schema.features, 0) | {
                x.name: x.value for x in match.breakdown
            }
            assert (found["score"], found["contributions"]) == (close(match.score), close(parts))
        advice = base.recommend(**question, k=base.schema.ranking_settings.k)
        if question["among"]:
            assert Label()(answer["solution"] or "") == Label()(advice.solution or ""), question
        else:
            assert answer["solution"] == close(advice.solution)


@pytest.mark.slow
def test_javascript(jobs):
    need("node", path=WASM)
    check(jobs, output("node", RUNNERS / "run.mjs", jobs[0]))


@pytest.mark.slow
def test_java(jobs, tmp_path):
    need("javac", "java", path=JARS)
    sources = [*(CLIENTS / "java" / "cbr").glob("*.java"), RUNNERS / "Run.java"]
    output("javac", "-cp", f"{JARS}/*", "-d", tmp_path, *sources)
    check(jobs, output("java", "-cp", f"{tmp_path}:{JARS}/*", "Run", jobs[0]))


def test_the_csharp_encoder_makes_the_inputs_that_give_those_answers(jobs, tmp_path):
    need("mcs", "mono", path=JSON_NET)
    sources, program = (
        (CLIENTS / "csharp" / "CbrEncoder.cs", RUNNERS / "Run.cs"),
        tmp_path / "a.exe",
    )
    output("mcs", f"-r:{shutil.copy(JSON_NET, tmp_path)}", f"-out:{program}", *sources)
    hosts = functools.cache(lambda path: Host(model=Path(path).read_bytes()))
    for job, _, question, answer in each_answer(jobs, output("mono", program, jobs[0])):
        host, among = hosts(job["model"]), list(map(Label(), question["among"] or ()))
        expected = host.encode(question["query"])
        np.testing.assert_allclose(np.array(answer["query"], float), expected, rtol=1e-6)
        assert answer["legal"] == [Label()(x) in among for x in host.about["solutions"]]


@pytest.mark.slow
def test_the_browser_game_plays_shows_its_reasons_and_learns(browser, run, tmp_path):
    need("node", path=WASM)
    shutil.copytree(ROOT / "docs" / "examples" / "game", game := tmp_path / "docs/examples/game")
    (tmp_path / "clients").symlink_to(CLIENTS)
    words = "--schema", SKIRMISH, "tenant=acme", "--learning", "--leave-out"
    run("export", BATTLES, *words, "-o", game / "tactics.onnx")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with (
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server,
        browser.new_page() as page,
    ):
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        page.add_init_script("Math.random = () => 0.1")
        page.goto(f"http://127.0.0.1:{server.server_port}/docs/examples/game/")
        page.get_by_role("button", name="rush").click()
        expect(page.locator("#result")).to_contain_text("It remembers 122 battles")
        result, cells = page.inner_text("#result"), page.locator("#precedents td").all_inner_texts()
        page.get_by_role("button", name="rush").click()
        expect(page.locator("#precedents td").first).to_have_text("new 1 rush")
        server.shutdown()
    base = memory(SKIRMISH, cbr.read(BATTLES))
    battle = ACME | {"opponent_race": "zerg", "army_size": 24, "enemy_size": 24}
    battle |= {"terrain": "hills", "map": "Lost Mesa"}
    assert f"The general chose {base.recommend(battle, k=5).solution} " in result
    best = base.retrieve(battle)[0]
    assert (cells[0], cells[3], cells[4]) == (
        best.id,
        *(f"{x:.2f}" for x in (best.score, best.breakdown[0].value)),
    )
