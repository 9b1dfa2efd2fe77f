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
