import pytest

import cbr
from cbr.core import values
from tests.samples import TENANTS, WORD, X, memory

SCHEMA = TENANTS | {"solution": "move", "outcome": "won", "time": "tick"}
A = {"tenant": "a"}


def rewards(base, key):
    return [event["reward"] for event in base.outcomes(key)]


def test_outcomes_are_events_that_outlive_a_replacement_and_not_a_deletion(make):
    base = make(SCHEMA, case := A | {"id": 1, "x": 1, "won": 1})
    for reward in (0.2, 0.4):
        base.record_outcome(case, reward, event_id="game")
    base.add(A | {"id": 1, "x": 2})
    assert rewards(base, case) == [1, 0.4]
    base.delete(case)
    with pytest.raises(cbr.NotFound):
        base.record_outcome(case, 1)
    base.add(case)
    assert rewards(base, case) == [1]
    with pytest.raises(cbr.InputError, match="from 0 to 1"):
        base.record_outcome(case, 2)


def test_a_threshold_merges_only_a_near_duplicate_with_the_same_solution(make):
    base = make(SCHEMA)
    first = base.retain(A | {"x": 5, "colour": "red", "move": "go", "won": 1})
    for _ in range(2):
        near = A | {"id": "game", "x": 5.1, "colour": "red", "move": "go", "won": 0}
        assert base.retain(near, threshold=0.98) == first
    assert rewards(base, first) == [1, 0]
    assert base.retrieve(A | {"x": 5})[0].to_dict()["count"] == 2
    for other in ({"move": "stay"}, {"x": 7}, {"colour": None}, {"tenant": "b"}):
        assert (
            base.retain(A | {"x": 5, "colour": "red", "move": "go"} | other, threshold=0.98)
            != first
        )
    assert len(base) == 5


def test_cases_that_differ_in_their_text_are_no_near_duplicates():
    base = memory(SCHEMA | {"search": {"fields": ["notes"], "bm25": "english"}})
    keys = [
        base.retain(A | {"x": 1, "notes": notes}, threshold=0.98)
        for notes in ("disk full", "login slow", "Disk  full")
    ]
    assert keys[0] == keys[2] != keys[1]


def test_an_id_that_was_merged_can_come_back_as_another_case():
    base = memory(SCHEMA)
    first = base.retain(A | {"id": "g1", "x": 1, "move": "a", "won": 1})
    base.retain(again := A | {"id": "g2", "x": 1.1, "move": "a", "won": 0}, threshold=0.98)
    with pytest.raises(cbr.NotFound, match=r"merged into .g1"):
        base.outcomes(again)
    base.record_outcome(again, 0.5)
    assert base.retain(again | {"x": 9, "move": "b", "won": 1})["id"] == "g2"
    base.record_outcome(again, 0.25)
    assert (sorted(rewards(base, first)), rewards(base, again)) == ([0, 0.5, 1], [1, 0.25])


def test_ninety_nine_merged_shots_outvote_one_misclick(make):
    base = make(SCHEMA)
    for move in ["shoot"] * 99 + ["misclick"]:
        base.retain(A | {"x": 5, "move": move}, threshold=0.98)
    assert base.recommend(A | {"x": 5}).options[0].support == pytest.approx(0.99)
    advice = base.recommend(A | {"x": 5}, k=5)
    assert [(x.solution, x.support) for x in advice.options] == [
        ("shoot", 0.99),
        ("misclick", 0.01),
    ]
    assert advice.confidence == pytest.approx((99 + 0.25) / (100 + 0.5))
    trust = {base.get(x.key)["move"]: x.confidence for x in base.audit().cases}
    assert trust == pytest.approx({"shoot": 98.5 / 100, "misclick": 0.5 / 100})


def test_an_estimate_weighs_counts():
    base = memory(SCHEMA)
    for amount in [10.5] * 3 + [50.5]:
        base.retain(A | {"x": 5, "move": amount}, threshold=0.98)
    assert base.recommend(A | {"x": 5}).solution == pytest.approx(20.5)


@pytest.mark.parametrize(("one", "other"), [(1, 2), (None, 1), ("1.2", "1.20"), ([1], [2])])
def test_records_that_differ_in_a_distinct_field_are_never_one(one, other):
    base = memory(SCHEMA | {"reuse": {"distinct": ["patch"]}})
    with pytest.warns(UserWarning, match="above its capacity of 1"):  # noqa: PT031
        for patch, won in ((one, 0), (other, 1), (other, 1)):
            base.retain(A | {"x": 5, "move": "go", "patch": patch, "won": won}, capacity=1)
    (match,) = base.retrieve(A | {"x": 5}, where={"patch": other})
    assert (len(base), match.count, rewards(base, match.case)) == (2, 2, [1, 1])
    report = base.audit()
    assert report.duplicates == report.contradictions == []


LONG = "For every order that was placed in the shop or by telephone in the last year, "
WORDED = [
    {"search": {"fields": ["notes"], "bm25": "english"}},
    {"features": {"notes": {"type": "text", "measure": "fuzzy"}}},
]


@pytest.mark.parametrize("solution", [{}, {"solution": "move"}])
@pytest.mark.parametrize("schema", WORDED)
@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("the refund limit is 500 dollars", "the refund limit is 900 dollars"),
        ("the customer is allergic", "the customer is not allergic"),
        ("a refund can be given", "a refund can\u2019t be given"),
        ("keep it at -5 degrees", "keep it at 5 degrees"),
        ("it costs 1.5 euros", "it costs 15 euros"),
        ("approve if age > 18", "approve if age < 18"),
        ("returns are allowed", "returns are disallowed"),
        ("wait five days", "wait nine days"),
        ("it is hepatitis A", "it is hepatitis B"),
        ("the limit is 500", "the limit is 500k"),
        ("he owes 5 dollars", "he owes 5 million dollars"),
        ("the grade is B", "the grade is B-"),
        ("the employer pays", "the employee pays"),
        ("A is not due and B is due", "A is due and B is not due"),
        ("可以退款", "不可以退款"),
    ],
)
def test_texts_that_say_different_things_stay_two_and_contradict(schema, solution, one, other):
    base = memory(schema | solution)
    for notes in (one, other):
        base.retain({"notes": LONG * 3 + notes, "move": "go"}, threshold=0.98)
    report = base.audit()
    assert (len(base), len(report.contradictions), report.duplicates) == (2, 1, [])


@pytest.mark.parametrize("schema", WORDED)
@pytest.mark.parametrize("other", ["Recieve the login.", "receive a login", "receive the log in"])
def test_a_typo_or_punctuation_makes_no_new_case(schema, other):
    base = memory(schema)
    keys = [
        base.retain({"notes": LONG * 3 + notes}, threshold=0.98)
        for notes in ("receive the login", other)
    ]
    assert keys[0] == keys[1]


@pytest.mark.parametrize("won", [None, 1])
def test_a_case_that_is_seen_again_is_recent_again(make, won):
    base = make(SCHEMA)
    for x, tick in ((1, 0), (9, 900), (1, 1000), (1, 500)):
        base.retain(A | {"x": x, "tick": tick, "won": won})
    found = base.retrieve(A | {"x": 1}, rerank={"temporal": 1}, half_life=100)
    assert [(match.case["x"], match.score) for match in found] == [(1, 1), (9, pytest.approx(0.5))]


@pytest.mark.parametrize(("own", "ranked", "cases"), [(0, 5, 2), (5, 0, 1)])
def test_near_duplicates_are_judged_by_the_weights_that_retrieve_uses(own, ranked, cases):
    features = {"x": X, "colour": WORD | {"weight": own}}
    schema = {"features": features, "ranking": {"weights": {"colour": ranked}}}
    records = [{"x": 1, "colour": colour} for colour in ("red", "blue")]
    base = memory(schema)
    for record in records:
        base.retain(record, threshold=0.98)
    assert len(base) == cases
    assert len(memory(schema, records).audit().duplicates) == 2 - cases


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("feature", "values"),
    [
        ({"type": "sequence", "prefix": True}, [list("abcdefgh"), ["a"]]),
        ({"type": "numeric", "reach": {"below": 1, "above": "inf"}}, [9, 1]),
        (WORD | {"table": {"a": {"b": 1}}, "symmetric": False}, ["b", "a"]),
    ],
)
def test_near_duplicates_are_alike_in_both_directions(feature, values, order):
    schema, records = {"features": {"f": feature}}, [{"f": x} for x in values[::order]]
    base = memory(schema)
    for record in records * 2:
        base.retain(record, threshold=0.98)
    assert [match.count for match in base.retrieve(records[0])] == [2, 2]
    cases = [record | {"id": at} for at, record in enumerate(records)]
    assert memory(schema, cases).audit().duplicates == []


def test_a_partition_past_the_memory_budget_retains_alike():
    def played(**keywords):
        base = memory(SCHEMA, **keywords)
        for at in range(40):
            named = {"id": at % 25} if at % 2 else {}
            record = A | named | {"x": at % 7, "move": at % 2, "won": at % 3 / 2, "tick": at}
            base.retain(record, threshold=0.98, capacity=8 if at > 30 else None)
        return [(x.case, x.count, base.outcomes(x.case)) for x in base.retrieve(A | {"x": 1}, k=99)]

    assert played(memory_budget=1) == played()


def test_an_outcome_does_the_same_work_after_a_thousand_others(monkeypatch):
    base, reads, instant = (
        memory(SCHEMA, case := A | {"id": 1, "x": 1, "tick": 0}),
        [],
        values.instant,
    )
    base.warm(A)
    monkeypatch.setattr(values, "instant", lambda at: reads.append(at) or instant(at))
    work = []
    for tick in range(1000):
        base.record_outcome(case, 1, at=tick, event_id=tick // 2)
        work.append(len(reads))
        reads.clear()
    assert work[-2:] == work[2:4]


@pytest.mark.parametrize("won", [None, 0])
def test_a_replacement_with_another_solution_takes_nothing_that_others_earned(make, won):
    base = make(SCHEMA | {"search": {"fields": ["notes"], "bm25": "english"}})
    step = A | {"x": 1, "notes": "storm"}
    for at in range(4):
        base.retain(step | {"id": at, "move": "good", "won": 1})
    key = base.retain(step | {"id": 0, "move": "bad", "won": won})
    base.record_outcome(A | {"id": 3}, 0.5)
    found = {
        x.case["move"]: (x.count, [each["reward"] for each in base.outcomes(x.case)])
        for x in base.retrieve(A, text="storm", strategy="lexical")
    }
    assert found == {"good": (4, [1, 1, 1, 1, 0.5]), "bad": (1, [] if won is None else [0])}
    assert base.get(key)["move"] == "bad"
