import random

import numpy as np
import pytest
from dtaidistance import dtw

from tests.samples import memory


@pytest.mark.parametrize("length", [1, 2, 7, 40])
def test_series_of_many_lengths_agree_with_dtaidistance(length):
    rng = random.Random(length)
    query = [rng.uniform(-5, 5) for _ in range(length)]
    cases = [[rng.uniform(-5, 5) for _ in range(rng.randint(1, 50))] for _ in range(80)]
    base = memory({"features": {"f": {"type": "series", "reach": 1000}}}, ({"f": x} for x in cases))
    for match in base.retrieve({"f": query}, k=80):
        pair = np.array(query), np.array(match.case["f"])
        distance = dtw.distance_fast(*pair, inner_dist="euclidean", use_pruning=False)
        assert match.score == pytest.approx(1 - distance / 1000, abs=1e-12)


@pytest.mark.parametrize("reach", [15, 60, 1000])
@pytest.mark.parametrize("channels", [1, 3])
def test_giving_up_early_loses_none_of_the_best(reach, channels):
    rng = np.random.default_rng(reach)
    query, *cases = [rng.normal(size=(rng.integers(1, 25), channels)).cumsum(0) for _ in range(300)]
    base = memory(
        {"features": {"f": {"type": "series", "reach": reach}}}, ({"f": x} for x in cases)
    )
    distances = [dtw.distance(query, x, inner_dist="euclidean", use_ndim=True) for x in cases]
    expected = np.maximum(1 - np.sort(distances)[:4] / reach, 0)
    assert [x.score for x in base.retrieve({"f": query}, k=4)] == pytest.approx(expected, abs=1e-12)
