import math

import pytest

from tests.similarity.test_measures import TREE, N, similarity

sim = pytest.importorskip("cbrkit", reason="cbrkit needs Python 3.13 and the extra bench").sim


@pytest.mark.parametrize("stored", [0, 1.5, 4, 9, 30])
def test_curves(stored):
    peers = {
        "linear": sim.numbers.linear(10),
        "step": sim.numbers.threshold(10),
        "exponential": sim.numbers.exponential(math.log(4) / 10),
        "sigmoid": sim.numbers.sigmoid(alpha=10 / 12, theta=5),
    }
    for name, peer in peers.items():
        assert similarity(N | {"measure": name}, 1.5, stored) == pytest.approx(peer(stored, 1.5))


@pytest.mark.parametrize("stored", ["audi", "bmw", "renault", "kia", "german"])
def test_wu_palmer(stored):
    def node(name, below):
        children = [node(*each) for each in below.items()] if isinstance(below, dict) else below
        return {"name": name, "children": children}

    peer = sim.taxonomy.build(
        sim.taxonomy.SerializedTaxonomyNode.model_validate(node("root", TREE["taxonomy"])),
        sim.taxonomy.wu_palmer(),
    )
    assert similarity(TREE, "audi", stored) == pytest.approx(peer(stored, "audi"))


def test_tables_tags_and_spelling():
    table = sim.generic.table([("van", "bus", 0.8)], symmetric=True, default=0.0)
    assert similarity(
        {"type": "categorical", "table": {"van": {"bus": 0.8}}}, "bus", "van"
    ) == table("van", "bus")
    jaccard, ratio = sim.collections.jaccard(), sim.strings.levenshtein()
    assert similarity({"type": "tags"}, ["a", "b"], ["b", "c"]) == pytest.approx(
        2 - 1 / jaccard(["b", "c"], ["a", "b"])  # cbrkit turns a distance d into 1 / (1 + d).
    )
    assert similarity({"type": "text", "measure": "fuzzy"}, "kitten", "sitting") == pytest.approx(
        ratio("sitting", "kitten")
    )


def test_time_warping():
    asked, stored = [1, 2, 5, 3], [1, 1, 2, 4, 7]
    distance = 1 / sim.collections.dtw()(stored, asked).value - 1
    assert similarity({"type": "series", "reach": 20}, asked, stored) == pytest.approx(
        1 - distance / 20
    )


@pytest.mark.parametrize("stored", [[1, 4], [9, 2, 5], [0, 3, 3, 8, 10]])
def test_objects(stored):
    asked, keys = [2, 3, 7], {"type": "objects", "features": {"x": N}}
    gained = sim.collections.mapping(sim.numbers.linear(10))(stored, asked) * len(asked)
    ours = similarity(keys, *([{"x": x} for x in each] for each in (asked, stored)))
    assert ours == pytest.approx(gained / max(len(asked), len(stored)))  # cbrkit: over the query's.


def test_grids():
    peer = sim.collections.sequence_mapping(lambda a, b: float(a == b), exact=True)
    asked, stored = list("xo.x."), list("xxo..")
    assert similarity({"type": "grid"}, asked, stored) == peer(stored, asked).value


def test_several_channels():
    asked, stored = [[1, 0], [2, 5], [3, 3]], [[1, 1], [1, 2], [4, 7], [3, 2]]
    distance = 1 / sim.collections.dtw(math.dist)(stored, asked).value - 1
    assert similarity({"type": "series", "reach": 20}, asked, stored) == pytest.approx(
        1 - distance / 20
    )
