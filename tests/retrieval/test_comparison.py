import pytest

import cbr
from tests.samples import REPORTS, REPORTS_SCHEMA, TOY, memory

TEXT = REPORTS[0]["notes"]
OTHERS = {"where": {"id": {"ne": 0}}}


@pytest.mark.parametrize("budget", [1, 10**9])
@pytest.mark.parametrize("fusion", ["rrf", "dbsf", "convex"])
@pytest.mark.parametrize("keys", [OTHERS, {"min_score": 0.1}, OTHERS | {"min_similarity": 0.1}])
def test_a_comparison_has_the_scores_of_the_same_retrieval(fusion, keys, budget):
    base = memory(REPORTS_SCHEMA, REPORTS, memory_budget=budget, **TOY)
    keys = keys | {"text": TEXT, "fusion": fusion}
    _, a, b, *_ = base.retrieve({"x": 3}, **keys)
    found = base.compare({"x": 3}, a.case, b.case, **keys)
    assert (found.a.score, found.b.score) == pytest.approx((a.score, b.score))
    assert found.warnings == []


def test_a_case_that_where_leaves_out_cannot_be_compared():
    base = memory(REPORTS_SCHEMA, REPORTS, **TOY)
    with pytest.raises(cbr.NotFound, match='"0"} does not pass where'):
        base.compare({"x": 3}, REPORTS[1], REPORTS[0], **OTHERS)


def test_under_dbsf_each_leg_has_its_own_similarity():
    base = memory(REPORTS_SCHEMA, REPORTS, **TOY)
    keys = {"text": "disk quota", "k": 40}
    fused = base.retrieve(strategy="hybrid", fusion="dbsf", **keys)
    for leg, strategy in (("dense", "semantic"), ("bm25", "lexical")):
        own = {x.id: row.similarity for x in fused for row in x.breakdown if row.name == leg}
        falling = [round(own[x.id], 5) for x in base.retrieve(strategy=strategy, **keys)[:12]]
        assert falling == sorted(falling, reverse=True)
    for match in fused:
        assert sum(row.value for row in match.breakdown) == pytest.approx(match.score)
