"""A decision is logged, read as it was, and fed back."""

import base64
import collections
import io
import json
import pickle

import pytest

import cbr
from cbr.core import budget
from tests.samples import ACME, BATTLES, SKIRMISH, TENANTS, X, memory
from tests.service.clients import client

SCHEMA = TENANTS | {"solution": "move", "outcome": "won", "time": "tick"}
A = {"tenant": "a"}
CASES = [A | {"id": n, "x": n, "move": "uv"[n % 2], "won": n < 3, "tick": n} for n in range(6)]
QUERY = A | {"x": 2, "colour": "red"}


def as_json(advice):
    return json.loads(json.dumps(advice.to_dict()))


@pytest.mark.parametrize(
    "keywords",
    [{}, {"text": "choke"}, {"rerank": {"relevance": 1, "outcome": 1}}, {"min_confidence": 1}],
)
def test_a_decision_reads_as_it_was_after_its_cases_and_schema_have_changed(make, keywords):
    base = make(SKIRMISH, cbr.read(BATTLES))
    query = ACME | {"army_size": 40, "map": "mesa"}
    advice = base.recommend(query, log=True, k=7, **keywords)
    then, digest = as_json(advice), base.schema.digest
    base.add(match.case | {"army_size": 1} for match in advice.options[0].evidence)
    base.set_schema(base.schema.to_dict() | {"features": {"army_size": X}})
    (logged,) = base.decisions(ACME)
    assert (logged["advice"], logged["schema"], logged["reward"]) == (then, digest, None)
    assert (logged["query"], logged["arguments"]) == (query, {"k": 7} | keywords)
    assert ACME | {base.schema.id: logged["id"]} == logged["key"] == advice.key


@pytest.mark.parametrize("solutions", [[1.5, 2.5, 9.25], [["a", "b"], ["a"], ["b", "c"]]])
def test_numbers_and_plans_are_logged_and_fed_back(solutions):
    reuse = {"type": "plan"} if isinstance(solutions[0], list) else {}
    cases = [A | {"x": x, "move": move} for x, move in enumerate(solutions)]
    base = memory(TENANTS | {"solution": "move", "reuse": reuse}, cases)
    advice = base.recommend(QUERY, log=True)
    assert (base.decisions()[0]["advice"], advice.propensity) == (as_json(advice), 1)
    for reward in (0, 1):
        base.feedback(advice.key, reward)
    assert base.get(advice.key)["move"] == advice.solution
    assert [x["reward"] for x in base.outcomes(advice.key)] == [1]


def test_decisions_are_chosen_by_partition_id_time_and_number():
    base = memory(SCHEMA, CASES)
    logged = base.recommend_many([QUERY | {"tick": tick} for tick in (7, 8, 9)], log=True)
    other = base.recommend({"tenant": "b", "x": 1}, log=True, now=8)

    def chosen(identity=A, **keywords):
        return [each["key"] for each in base.decisions(identity, **keywords)]

    keys = [advice.key for advice in logged]
    assert (chosen(), chosen(None), base.info().decisions) == (keys, [*keys, other.key], 4)
    assert chosen(since=8) == chosen(limit=2) == keys[1:]
    assert (chosen(until=7), chosen(None, id=other.key["id"])) == (keys[:1], [other.key])
    assert (chosen(id=other.key["id"]), base.recommend(QUERY).key) == ([], None)
    with pytest.raises(cbr.InputError, match=r'since is "2025-01-01", which is a date'):
        chosen(since="2025-01-01")
    with pytest.raises(cbr.InputError, match="which is a date"):
        base.recommend(QUERY | {"tick": "2025-01-01"}, log=True)
    with pytest.raises(cbr.InputError, match="one partition"):
        base.recommend(QUERY | {"tenant": cbr.ANY}, log=True)
    base.drop(A)
    assert chosen(None) == [other.key]


def test_feedback_retains_the_decision_once_with_its_propensity(make):
    base = make(SCHEMA, CASES)
    asked = [base.recommend(QUERY, among=iter("uv"), explore=0.5, log=True) for _ in range(2)]
    for advice in asked:
        for reward in (0.25, 0.75):
            assert base.feedback(advice.key, reward) == advice.key
        stored = base.get(advice.key, history=True)
        assert stored.pop("_cbr")["propensities"][0] == [advice.propensity, None]
        assert stored == QUERY | advice.key | {"move": advice.solution, "won": 0.75, "tick": 5}
    base.feedback(advice.key, 0, solution="w")
    base.feedback(advice.key, 1)
    assert base.get(advice.key, history=True) == stored | {"move": "w", "won": 1}
    last = base.decisions()[-1]
    assert (last["solution"], last["reward"], last["arguments"]["among"]) == ("w", 1, ["u", "v"])
    assert sum(match.count for match in base.retrieve(QUERY, k=99)) == len(CASES) + 2


def test_bad_feedback_names_its_cause_and_stores_nothing():
    base = memory(SCHEMA, CASES)
    good, withheld = (base.recommend(QUERY, log=True, min_confidence=x) for x in (0, 1))
    vague = base.recommend(A | {"x": {"min": 1}}, log=True)
    with pytest.raises(cbr.NotFound, match='no decision "1"'):
        base.feedback(CASES[1], 1)
    for key, reward, cause in (
        (good.key, 7, "reward is 7"),
        (withheld.key, 1, "gave no advice"),
        (vague.key, 1, "The decision: x is"),
        (None, 1, "log=True"),
    ):
        with pytest.raises(cbr.InputError, match=cause):
            base.feedback(key, reward)
    assert (len(base), {x["reward"] for x in base.decisions()}) == (len(CASES), {None})
    assert withheld.propensity is None


@pytest.mark.parametrize(
    "keywords", [{"explore": 0.6}, {"sample": True}, {"explore": 0.5, "sample": True}]
)
@pytest.mark.parametrize("outcome", ["won", None])
def test_a_propensity_is_how_often_its_solution_is_chosen(keywords, outcome):
    base = memory(SCHEMA | {"outcome": outcome}, CASES)
    drawn = [base.recommend(QUERY, among=[*"uvw"], seed=1, **keywords) for _ in range(2000)]
    shares = collections.Counter(advice.solution for advice in drawn)
    stated = {advice.solution: advice.propensity for advice in drawn[:200]}
    assert stated == pytest.approx({x: count / 2000 for x, count in shares.items()}, abs=0.03)
    assert sum(stated.values()) == pytest.approx(1, abs=0.005)
    assert pickle.loads(pickle.dumps(drawn[-1])).propensity == drawn[-1].propensity


def test_the_log_outlives_a_save_a_migration_a_rescue_and_a_load_over_http(tmp_path):
    with cbr.open(tmp_path / "base", SCHEMA) as base:
        base.add(CASES)
        base.feedback(base.recommend(QUERY, log=True).key, 1)
        pending = base.recommend(QUERY, log=True)
        logged = base.decisions()
        base.save(slot := io.BytesIO())
        base.migrate(migrated := memory(SCHEMA))
    cbr.rescue(tmp_path / "base", tmp_path / "rescued")
    body = {"file": base64.b64encode(slot.getvalue()).decode()}
    client(served := memory(SCHEMA)).post("/v1/load", json=body).raise_for_status()
    with cbr.open(tmp_path / "rescued") as rescued:
        for copy in (cbr.load(io.BytesIO(slot.getvalue())), migrated, rescued, served):
            assert copy.decisions() == logged
            assert copy.get(copy.feedback(pending.key, 0))["won"] == 0


def test_a_decisions_life_on_the_command_line(run, tmp_path, file):
    with cbr.open(folder := tmp_path / "base", SCHEMA) as base:
        base.add(CASES)
    id = run("recommend", folder, "tenant=a", "x=2", "--log").split("decision ")[1][:25]
    assert id in run("feedback", folder, id, "tenant=a", "--reward", 1, "--solution", "w")
    assert json.loads(run("get", folder, id, "tenant=a", "--json"))["case"]["move"] == "w"
    assert id in run("decisions", folder)
    assert "best expected reward" in run("decisions", folder, "--id", id)
    assert "abstentions" in run("monitor", folder, "tenant=a")
    assert (
        run("delete-outcome", folder, id, "tenant=a", "--event-id", "") == "Deleted the outcome.\n"
    )
    assert "Deleted 1 logged decision." in run("purge", folder, "tenant=a", "--decisions")
    assert "no decision" in run("decisions", folder, "--id", id, fails=True)
    assert "base" in run("recommend", file("x,move\n1,u\n"), "x=1", "--log", fails=True)


def test_the_services_metrics_count_abstentions_novelty_and_reward():
    service = client(memory(SCHEMA, CASES))
    advice = service.post("/v1/recommend", json={"query": QUERY, "log": True, "brief": True}).json()
    service.post("/v1/recommend_many", json={"queries": [QUERY] * 2, "min_confidence": 1})
    service.post("/v1/feedback", json={"key": advice["key"], "reward": 0.25}).raise_for_status()
    lines = set(service.get("/metrics").text.splitlines())
    assert lines >= {"cbr_advice_total 3.0", "cbr_abstentions_total 2.0", "cbr_novelty_count 3.0"}
    assert lines >= {"cbr_reward_count 1.0", "cbr_reward_sum 0.25"}


@pytest.mark.parametrize("merging", [{"capacity": 2}, {"threshold": 0.9}])
def test_a_correction_takes_nothing_that_was_merged_into_its_experience(merging):
    base = memory(SCHEMA, A | {"x": 9, "move": "u", "won": 1})
    key = base.recommend(A | {"x": 1}, log=True).key
    base.feedback(key, 1, **merging)
    for _ in range(5):
        base.retain(A | {"x": 1.1, "move": "u", "won": 1}, **merging)
    base.feedback(key, 0, solution="z", **merging)
    counts = collections.Counter()
    for match in base.retrieve(QUERY):
        counts[match.case["move"]] += match.count
    assert counts == {"u": 6, "z": 1}


def test_feedback_counts_as_a_win_for_where_and_stays_superseded_on_a_retry():
    base = memory(SCHEMA, CASES)
    key = base.feedback(base.recommend(QUERY, log=True).key, True)
    assert base.browse(A, where={"won": True}).count == base.browse(A, where={"won": 1}).count == 4
    base.supersede(key, reason="why")
    base.feedback(key, False)
    assert (base.supersession(key)["reason"], base.get(key)["won"]) == ("why", 0)


def test_only_the_decisions_that_are_asked_for_count_against_the_memory_limit():
    base = memory(SCHEMA, CASES)
    logged = base.recommend_many([QUERY | {"tick": n} for n in range(200)], log=True)
    with budget.allowing(memory=150_000):
        assert [each["key"] for each in base.decisions(limit=2)] == [x.key for x in logged[-2:]]
        assert [each["at"] for each in base.decisions(until=50, limit=2)] == [49, 50]
        assert [each["at"] for each in base.decisions(since=198)] == [198, 199]
        with pytest.raises(budget.TooCostly):
            base.decisions()
