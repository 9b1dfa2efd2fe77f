import math

import attrs
import numpy as np
import pytest

import cbr
from tests.samples import ids, memory, scores
from tests.service.clients import client

SEARCH = {"fields": ["notes"], "bm25": "english"}
SCHEMA = {"features": {"x": {"type": "boolean"}}, "search": SEARCH | {"cross_encoder": "judge"}}
CASES = [{"id": at, "x": True, "notes": "cat" + " dog" * at} for at in range(6)]
BOTH = {"relevance": 1, "cross_encoder": 3}


def longer(pairs):
    return [len(text.split()) / 10 for _, text in pairs]


@pytest.mark.parametrize("budget", [1, 1 << 30])
def test_the_cross_encoder_is_one_more_row_for_the_leading_cases(budget):
    base = memory(SCHEMA, CASES, encoders={"judge": longer}, memory_budget=budget)
    first = base.retrieve(text="cat", k=6)
    assert (ids(first), len(first[0].breakdown)) == (list("012345"), 1)
    result = base.retrieve(text="cat", k=4, rerank=BOTH, rerank_depth=3)
    assert (ids(result), result.exact) == (list("2103"), False)
    expected = [
        first[at].score / 4 + 0.75 * level for at, level in [(2, 0.3), (1, 0.2), (0, 0.1), (3, 0)]
    ]
    assert scores(result) == pytest.approx(expected)
    row = result[0].breakdown[-1]
    assert (row.name, row.similarity, row.weight) == ("cross_encoder", 0.3, 0.75)
    assert math.fsum(x.value for x in result[0].breakdown) == pytest.approx(result[0].score)
    assert result[0].similarity == first[2].similarity
    alone = base.retrieve(text="cat", rerank={"cross_encoder": 1}, min_score=0.55)
    assert (ids(alone), alone.exact) == (["5"], True)
    # The least score is of the final one, which a case may reach only by the second stage.
    late = {"temporal": 1, "cross_encoder": 1}
    assert ids(base.retrieve(text="cat", rerank=late, half_life=1, min_score=0.28)) == ["5"]


@pytest.mark.parametrize("judge", [lambda pairs: 1 / 0, lambda pairs: np.full(len(pairs), 7.0)])
def test_the_first_stage_answers_if_the_second_cannot(judge):
    base = memory(SCHEMA, CASES, encoders={"judge": judge})
    result = base.retrieve(text="cat", rerank=BOTH)
    assert (scores(result), result.exact) == (scores(base.retrieve(text="cat")), False)
    assert "cross_encoder leg failed" in result.warnings[0]
    result = base.retrieve({"x": True}, rerank=BOTH)
    assert (result[0].score, "no text" in result.warnings[0]) == (1, True)


def test_a_stored_base_takes_a_cross_encoder_but_not_from_a_caller():
    base = memory(SCHEMA | {"search": SEARCH}, CASES, encoders={"judge": longer})
    with pytest.raises(cbr.InputError, match="needs a model"):
        base.retrieve(text="cat", rerank=BOTH)
    reply = client(base).post("/v1/schema/set", json={"schema": SCHEMA})
    assert (reply.status_code, base.schema.search.cross_encoder) == (400, None)
    base.set_schema(attrs.evolve(base.schema, search=SCHEMA["search"]))
    assert base.retrieve(text="cat", rerank=BOTH)[0].id == "5"
