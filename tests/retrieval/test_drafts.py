import attrs
import pytest

import cbr
from tests.export.worlds import KINDS, World
from tests.samples import HYBRID, PLAIN, TOY, WORD, X, memory

NUMBERS = ("whole", "tenths", "sided", "gaussian", "step", "never", "quantile", "scale", "hour")


def answers(base, query, case, **keywords):
    found = [base.retrieve(query, **keywords), base.recommend(query, **keywords)]
    found += [*base.retrieve_many([query], **keywords), *base.recommend_many([query], **keywords)]
    found += [*base.next_question(query, **keywords), *base.curves(query, **keywords)]
    found += [base.compare(query, case, case, **keywords)]
    found += [base.what_if(query, case["move"], mutable=list(query)[:1], **keywords)]
    return [each.to_dict() | {"timings": None} for each in found]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("budget", [2**30, 0])
@pytest.mark.parametrize(("seed", "advises"), [*enumerate(["support", "reward", "estimate"] * 2)])
def test_a_draft_answers_as_a_stored_schema_would_and_leaves_no_trace(seed, advises, budget):
    world = World(seed, advises, ["tenths", "word", "tags", "day"], size=30)
    rng, stored = world.rng, world.base.schema
    features = stored.to_dict()["features"] | {"tenths": KINDS[rng.choice(NUMBERS)][0]}
    features |= {"word": WORD | {"case_sensitive": True}, "tags": KINDS["overlap"][0]}
    reuse = stored.reuse | {"method": rng.choice(["vote", "kriging"]), "reward_range": [0.5, 3]}
    draft = attrs.evolve(stored, features=dict(reversed(features.items())), reuse=reuse)
    cases, query = world.base.cases(history=True), world.query(0)
    tried, other = (memory(stored, cases, memory_budget=budget) for _ in range(2))
    other.set_schema(draft)
    before, case = answers(tried, query, world.cases[0]), world.cases[0]
    assert answers(tried, query, case, schema=draft) == answers(other, query, case) != before
    assert (answers(tried, query, case), tried.schema) == (before, stored)


def test_a_draft_sees_text_new_fields_and_later_writes(make):
    base = make(HYBRID, {"tenant": "a", "id": 1, "y": 4, "notes": "red fox"}, **TOY)
    draft, query = HYBRID | {"features": {"y": X}}, {"tenant": "a", "y": 0}
    assert base.retrieve(query, text="fox", schema=draft)[0].score == pytest.approx(0.8)
    base.add({"tenant": "a", "id": 2, "y": 1, "x": 1})
    assert base.retrieve(query, schema=draft)[0].score == pytest.approx(0.9)


def test_an_audits_votes_lapse_under_a_draft_that_poses_another_problem():
    base = memory(PLAIN | {"solution": "move"}, [{"x": 1, "colour": "red", "move": "a"}] * 3)
    base.record_audit()
    draft, trust = {"solution": "move", "features": {"x": X}}, {"rerank": {"confidence": 1}}
    assert base.retrieve({"x": 1}, **trust)[0].score == (2 + 0.5) / (2 + 1)
    assert base.retrieve({"x": 1}, schema=draft, **trust)[0].score == 0.5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"identity": ["tenant"]}, r'schema.identity is \["tenant"\]'),
        ({"solution": "move"}, "only in features, ranking, reuse and rules"),
        ({"features": {"x": X | {"measure": "mine"}}}, "not built in|has no effect"),
    ],
)
def test_a_draft_that_does_more_than_score_is_refused(change, message):
    with pytest.raises(cbr.InputError, match=message):
        memory(PLAIN).retrieve({"x": 1}, schema=PLAIN | change)


def test_a_draft_that_is_asked_again_sees_writes_and_its_own_changes():
    draft = {"features": {"x": {"type": "numeric", "range": [0, 100]}}}
    base = memory({"features": {"x": {"type": "numeric", "range": [0, 10]}}}, [{"x": 5}])

    def best():
        return base.retrieve({"x": 0}, schema=draft)[0].score

    assert [best(), best()] == [0.95, 0.95]
    base.add({"x": 1})
    assert best() == 0.99
    draft["features"]["x"]["range"] = [0, 2]
    assert best() == 0.5
