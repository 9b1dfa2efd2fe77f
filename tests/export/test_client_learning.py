"""What the JavaScript and Java clients learn: its bounds, its times, and its way home."""

import datetime as dt
import json

import numpy as np
import pytest

import cbr
from tests.export import play, runtimes
from tests.export.vectors import REWARDS, exported
from tests.samples import WORD, X, memory

pytestmark = pytest.mark.slow
SAVE, REOPEN = {"action": "save"}, {"action": "open"}
TIMED = REWARDS | {"time": "at"}


@pytest.fixture(params=[runtimes.javascript, runtimes.java])
def take(request, tmp_path):
    """Exports a base as a model that learns, and gives the client's result for each step."""

    def take(base, steps, **keywords):
        suite = exported(base, **{"learning": True} | keywords) | {"steps": [REOPEN, *steps]}
        return request.param([suite], tmp_path)[0][1:]

    return take


def learn(id, record, solution="rush", reward=1, **more):
    given = {"id": id, "record": record, "solution": solution, "reward": reward}
    return {"action": "learn"} | given | more


def ask(query, among=None):
    return {"action": "ask", "query": query, "among": among}


def records(result):
    return [json.loads(line) for line in result["lines"].split("\n")[:-1]]


def test_past_its_capacity_it_drops_the_oldest_learned_case_and_keeps_the_shipped(take):
    base = memory(TIMED, [{"id": "shipped", "x": 0, "move": "rush", "won": 1, "at": 0}])
    lessons = [learn(f"new {x}", {"x": x}) for x in range(1, 8)]
    steps = [*lessons[:5], REOPEN, *lessons[5:], ask({"x": 1}), SAVE]
    *_, answer, result = take(base, steps, capacity=3)
    saved = json.loads(result["saved"])
    assert saved["ids"] == ["shipped", "new 5", "new 6", "new 7"]
    assert (saved["cases"], saved["times"]) == ([[0], [5], [6], [7]], [0, 5, 6, 7])
    assert len(saved["experience"]) == 4
    assert [x["id"] for x in records(result)] == saved["ids"][1:]
    scores = {x["id"]: x["score"] for x in answer["matches"]}
    assert scores == pytest.approx({"shipped": 0.9, "new 5": 0.6, "new 6": 0.5, "new 7": 0.4})


def test_a_lesson_that_is_refused_changes_nothing(take):
    features = {"race": WORD, "tags": {"type": "tags"}, "x": X}
    base = memory(TIMED | {"features": features, "propensity": "chance"})
    new = {"race": "zerg", "tags": ["fog"], "x": 1}
    refused = {
        "x is": learn("b", new | {"x": "many"}, "flank"),
        "no room for more": learn("b", new | {"tags": list(range(40))}, "flank"),
        "The reward is 2": learn("b", new, "flank", 2),
        "The propensity is 0": learn("b", new, "flank", propensity=0),
        "a date, and the cases have ticks": learn("b", new | {"at": "2025-03-31"}, "flank"),
        "at is": learn("b", new | {"at": "soon"}, "flank"),
        "is taken": learn("a", new, "flank"),
        "blank": learn(" ", new, "flank"),
    }
    steps = [learn("a", {"x": 1}), SAVE, *refused.values(), ask(new, ["raid"]), SAVE]
    _, before, *errors, _, after, _, last = take(base, [*steps, learn("b", new), SAVE])
    assert [x for x, result in zip(refused, errors, strict=True) if x not in result["error"]] == []
    assert after == before
    assert [x.get("categories") for x in json.loads(last["saved"])["features"]] == [
        ["zerg"],
        ["fog"],
        None,
    ]


def test_a_model_that_does_not_learn_says_so(take):
    base = memory(REWARDS, [{"x": 1, "move": "rush"}])
    results = take(base, [learn("a", {"x": 1}), SAVE], learning=False)
    assert ["--learning" in result["error"] for result in results] == [True, True]


def test_a_record_without_a_time_gets_the_next_tick(take):
    steps = [learn("a", {"x": 1}), learn("b", {"x": 1, "at": 40}), learn("c", {"x": 1, "at": 7})]
    *_, result = take(memory(TIMED), [*steps, learn("d", {"x": 1}), SAVE])
    assert [x["at"] for x in records(result)] == [1, 40, 7, 41]


@pytest.mark.parametrize("known_by", ["a case", "a feature"])
def test_where_times_are_dates_it_gets_the_clock(take, known_by):
    day = {"type": "date", "range": ["2025-01-01", "2035-01-01"]}
    base = memory(TIMED | {"features": {"x": X, "at": day}})
    if known_by == "a case":
        base = memory(TIMED, [{"x": 1, "move": "rush", "at": "2025-03-31"}])
    before = dt.datetime.now(dt.UTC)
    _, result = take(base, [learn("a", {"x": 1}), SAVE])
    assert before <= dt.datetime.fromisoformat(records(result)[0]["at"]) <= dt.datetime.now(dt.UTC)


def test_an_option_that_only_a_rule_named_is_open_to_all_once_it_has_a_case(take):
    schema = REWARDS | {"rules": [{"when": {"x": {"lt": 2}}, "force": "flee"}]}
    base = memory(schema, [{"x": 5, "move": "rush", "won": 0}])
    before, _, after = take(base, [ask({"x": 5}), learn("a", {"x": 4}, "flee"), ask({"x": 5})])
    assert (before["solution"], after["solution"]) == ("rush", "flee")


def test_a_reward_counts_and_is_kept_though_the_schema_has_no_outcome(take):
    base = memory({"features": {"x": X}, "solution": "move"})
    lessons = [learn(str(at), {"x": 1}, x, int(x == "a")) for at, x in enumerate("bbca")]
    *_, answer, result = take(base, [*lessons, ask({"x": 1}), SAVE])
    assert answer["solution"] == "a"
    assert [x["reward"] for x in records(result)] == [0, 0, 0, 1]


def test_the_json_lines_come_home_whole_through_cbr_add(take, run, tmp_path):
    schema = {
        "identity": ["tenant"],
        "id": "battle",
        "solution": ["unit", "to"],
        "outcome": "won",
        "time": "at",
        "propensity": "chance",
        "ignore": ["hp"],
        "features": {"race": WORD, "me.x": X, "army": {"type": "bag"}},
        "reuse": {"reward_range": [-1, 3]},
        "rules": [{"when": {"hp": {"lt": 10}}, "force": ["medic", 0]}],
    }
    acme, home = {"tenant": "acme"}, tmp_path / "home"
    shipped = {"battle": "old", "race": "zerg", "unit": "tank", "to": 1, "at": "2025-01-01"}
    first = {"race": 'Zerg "🚀"\n\u2028', "army": {"Tank": 2, "medic": None}, "at": "2025-03-31"}
    second = {"race": 1e-7, "hp": 5, "at": "2025-04-01T14:30+02:00", "chance": 0.5}
    steps = [
        learn("a", first | {"me": {"x": 0.1}, "unread": 1}, ["Tank", 2], -0.5, propensity=0.25),
        REOPEN,
        learn("b", second, {"unit": "medic", "to": 0}, None),
        SAVE,
    ]
    with cbr.open(home, schema) as base:
        base.add([acme | shipped])
        *_, result = take(base, steps, identity=acme)
    (path := tmp_path / "learned.jsonl").write_text(result["lines"], encoding="utf-8")

    run("add", home, path)
    assert "arning" not in run.err
    added = {"me.x": 0.1, "unit": "Tank", "to": 2, "won": -0.5, "chance": 0.25}
    with cbr.open(home) as base:
        assert len(base) == 3
        assert base.get(acme | {"battle": "a"}) == acme | {"battle": "a"} | first | added
        expected = acme | {"battle": "b", "unit": "medic", "to": 0} | second
        assert base.get(acme | {"battle": "b"}) == expected


def test_in_javascript_a_question_under_way_is_answered_from_the_cases_it_was_asked_of(tmp_path):
    model = exported(memory(REWARDS), learning=True, capacity=2)
    both = ask({"x": 1}) | learn("c", {"x": 9}) | {"action": "askWhileLearning"}
    steps = [REOPEN, learn("a", {"x": 1}), learn("b", {"x": 2}), ask({"x": 1}), both]
    [[*_, alone, meanwhile]] = runtimes.javascript([model | {"steps": steps}], tmp_path)
    assert [match["id"] for match in alone["matches"]] == ["a", "b"]
    assert meanwhile == alone


def test_javascript_and_java_read_each_others_saves(tmp_path):
    model = exported(memory(TIMED | {"features": {"x": X, "race": WORD}}), learning=True)
    steps = [REOPEN, learn("a", {"x": 1, "race": "zerg"}), learn("b", {"x": 2.5}, 7, 0), SAVE]
    clients = runtimes.javascript, runtimes.java
    saves = [json.loads(x([model | {"steps": steps}], tmp_path)[0][-1]["saved"]) for x in clients]
    assert saves[0] == saves[1]
    for client, saved in zip(clients, reversed(saves), strict=True):
        steps = [REOPEN | {"saved": saved}, ask({"race": "ZERG"})]
        [[_, answer]] = client([model | {"steps": steps}], tmp_path)
        assert (answer["solution"], answer["matches"][0]["id"]) == ("rush", "a")


@pytest.mark.parametrize(
    ("simulate", "rounds", "at_random"),
    [(play.three_options, 400, 0.73), (play.switching, 600, 0.47)],
)
def test_javascript_earns_about_what_the_engine_does(simulate, rounds, at_random, tmp_path):
    games = [simulate(seed, rounds) for seed in range(4)]
    played = zip(games, play.by_javascript(games, tmp_path), strict=True)
    earned = np.mean([game.earnings(result["chosen"]) for game, result in played])
    by_the_engine = np.mean([game.earnings(play.by_the_engine(game)) for game in games])
    assert by_the_engine > at_random + 0.1
    assert earned > by_the_engine - 0.03
