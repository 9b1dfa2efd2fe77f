import pytest

import cbr
from cbr.retrieval.text import routing
from cbr.retrieval.text.fusion import min_max
from cbr.storage import encoders
from tests.samples import HYBRID, TOY, ids, memory, toy

A = {"tenant": "a"}


@pytest.mark.parametrize(
    ("text", "kind", "entities", "times"),
    [
        ("HDFS-1234", "navigational", ["HDFS-1234"], []),
        ("“disk full” OutOfMemory", "navigational", ["disk full", "OutOfMemory"], []),
        ("outages in 2023 or 2024-03-01", "open", [], ["2023", "2024-03-01"]),
        ("how to rotate the logs today", "procedural", [], ["today"]),
        ("login fails with ERR-504", "troubleshooting", ["ERR-504"], []),
        ("2024年升级后ERR-504「磁盘已满」", "open", ["磁盘已满", "ERR-504"], ["2024"]),
        ("zerg vs terran", "comparative", [], []),
        ("who won the final", "factual", [], []),
    ],
)
def test_auto_runs_every_leg_and_lists_what_it_found(text, kind, entities, times):
    plan = memory(HYBRID, **TOY).retrieve(A, text=text).to_dict()["plan"]
    found = [plan[name] for name in ("strategy", "kind", "entities", "times")]
    assert found == ["hybrid", kind, entities, times]


@pytest.mark.parametrize("fusion", ["rrf", "dbsf"])
@pytest.mark.parametrize(
    ("text", "holder", "rival"),
    [
        ('"disk full"', "since noon the DISK: full, and more besides", "full disk"),
        ("HDFS-12", "see hdfs-12 for all the many details", "12 HDFS"),
        ("「磁盘已满」", "今天 服务器磁盘已满 无法写入", "已满 盘已 磁盘"),
        ("outage 2024-03", "an outage of the pod", "outage"),
    ],
)
def test_what_a_text_names_raises_a_case_and_excludes_none(text, holder, rival, fusion):
    notes = {"holder": holder, "rival": rival, "other": "raise the memory limit"}
    dates = {"holder": "2024-03-31T23:00", "rival": "2024-04-01", "other": None}
    cases = [A | {"id": id, "notes": notes[id], "at": dates[id]} for id in notes]
    far = {
        "encoders": {
            "toy": lambda texts: [[1, 0.1 * (x == holder) + (x == notes["other"])] for x in texts]
        }
    }
    base = memory(HYBRID | {"time": "at"}, cases, **far)
    auto, hybrid = (
        base.retrieve(A, text=text, fusion=fusion, strategy=x) for x in ("auto", "hybrid")
    )
    assert (ids(auto), ids(hybrid)) == (list(notes), ["rival", "holder", "other"])
    assert [x.breakdown[-1].similarity for x in auto] == [1, 0, 0]
    for match in auto:
        assert sum(row.value for row in match.breakdown) == pytest.approx(match.score)
        assert sum(row.weight for row in match.breakdown) == pytest.approx(1)


def test_keywords_alone_are_helped_only_with_what_they_cannot_see():
    cases = [{"id": x, "notes": x} for x in ("full disk", "e5 disk full at noon", "e5")]
    base = memory({"search": {"fields": ["notes"], "bm25": "english"}}, cases)
    assert ids(base.retrieve(text='"disk full"')) == ["e5 disk full at noon", "full disk"]
    assert [row.name for row in base.retrieve(text="e5")[0].breakdown] == ["bm25"]
    assert ids(base.retrieve(text='"disk full"', min_score=0.999)) == ["full disk"]


def test_a_lone_leg_stays_exact_past_its_depth_beside_mentions():
    notes = ["disk full", "full disk now", "full disk at noon today", "full disk at noon on node 7"]
    cases = [A | {"id": at, "notes": text, "x": 10 * (at == 3)} for at, text in enumerate(notes)]
    base = memory(HYBRID | {"search": {"fields": ["notes"], "bm25": "english"}}, cases)
    ask = {"text": '"disk full"', "k": 1, "vector_weight": 0.6}
    shallow, deep = (base.retrieve(A | {"x": 10}, depth=x, **ask)[0] for x in (1, 9))
    assert (
        (shallow.id, shallow.score) == (deep.id, deep.score) == ("3", pytest.approx(0.7, abs=0.01))
    )


def test_a_forced_strategy_needs_its_leg():
    assert routing.choose("cat", "auto", {"bm25"}).strategy == "lexical"
    with pytest.raises(cbr.InputError, match=r"search\.dense"):
        routing.choose("cat", "semantic", {"bm25"})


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
