"""Parts of a query that cannot count as the asker expects get a warning."""

import pytest

from tests.samples import X, memory


@pytest.mark.parametrize(("year", "end"), [(2026, 2015), (1990, 2000), (2015, None)])
def test_an_estimate_says_that_a_rank_ends_at_the_outer_knots(year, end):
    feature = {"type": "numeric", "knots": [2000, 2010, 2015]}
    cars = [{"year": 2000 + age, "price": 1000.5 + 100 * age} for age in range(16)]
    base = memory({"solution": "price", "features": {"year": feature}}, cars)
    warnings = " ".join(base.recommend({"year": year}).warnings)
    assert f"its knots end at {end}" in warnings if end else "knots" not in warnings


def test_a_threshold_on_a_blank_text_is_named():
    schema = {"features": {"x": X}, "search": {"fields": ["title"], "bm25": "english"}}
    base = memory(schema, [{"x": 1, "title": "disk full"}])
    for query, is_warned in (({"title": " "}, True), ({"title": "disk"}, False), ({}, False)):
        warnings = base.retrieve(query | {"x": 1}, min_similarity=0.5).warnings
        assert any("text is blank" in each for each in warnings) == is_warned
