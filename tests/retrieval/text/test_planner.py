import pytest

import cbr
from cbr.ingest import encoders
from cbr.retrieval.text import planner
from cbr.retrieval.text.fusion import min_max
from tests.samples import HYBRID, memory, toy


@pytest.mark.parametrize(
    ("text", "strategy", "kind"),
    [
        ("HDFS-1234", "lexical", "navigational"),
        ("“disk full” NullPointerException", "lexical", "navigational"),
        ("outages in 2023", "cascading", "open"),
        ("how to rotate the logs", "hybrid", "procedural"),
        ("login fails with ERR-504", "hybrid", "troubleshooting"),
        ("zerg vs terran", "hybrid", "comparative"),
        ("who won the final", "hybrid", "factual"),
    ],
)
def test_routes(text, strategy, kind):
    route = planner.plan(text, "auto", {"dense", "bm25"})
    assert (route.strategy, route.kind) == (strategy, kind)


def test_a_forced_strategy_needs_its_leg():
    assert planner.plan("cat", "auto", {"bm25"}).strategy == "lexical"
    with pytest.raises(cbr.InputError, match=r"search\.dense"):
        planner.plan("cat", "semantic", {"bm25"})


@pytest.mark.parametrize("flat", [[3], [5, 5], [-100, -100], [0, 0]])
def test_min_max_gives_equal_scores_1(flat):
    assert list(min_max(dict(enumerate(flat))).values()) == [1] * len(flat)


def test_encoders_get_the_original_text_and_their_cache_is_bounded():
    seen = []
    base = memory(HYBRID, encoders={"toy": lambda texts: seen.extend(texts) or toy(texts)})
    for text in (
        ["The  “Cat”"] * 2 + [f"word w{at}" for at in range(encoders.QUERY_CACHE)] + ["The  “Cat”"]
    ):
        base.retrieve({"tenant": "a"}, text=text)
    assert seen.count("The  “Cat”") == 2


def test_an_excerpt_is_a_window_on_the_best_field():
    schema = {"search": {"fields": ["title", "body"], "bm25": "english"}}
    base = memory(
        schema, {"title": "A disk", "body": "lorem " * 90 + "the disks filled " + "ipsum " * 90}
    )
    excerpt = base.retrieve(text="the disk fills")[0].excerpt
    assert (excerpt.field, excerpt.text[0], excerpt.text[-1]) == ("body", "…", "…")
    assert [excerpt.text[start:end] for start, end in excerpt.highlights] == ["disks", "filled"]
    assert abs(excerpt.highlights[0][0] - len(excerpt.text) / 2) < 12


def test_a_querys_own_vector_is_not_dropped_for_a_code():
    assert planner.plan("HDFS-12", "auto", {"dense", "bm25"}, vector=True).legs == ("dense", "bm25")
