"""A model gives the engine's default and tuned advice, with its confidence and its novelty."""

import pytest

from tests.export.host import Host, check
from tests.export.worlds import World

pytestmark = pytest.mark.filterwarnings("ignore:float32 is too coarse for day")


@pytest.mark.parametrize("method", ["auto", "kriging"])
@pytest.mark.parametrize("advises", ["support", "reward", "estimate"])
@pytest.mark.parametrize("seed", range(12))
def test_any_mix_of_measures_missing_values_counts_and_legal_moves(seed, advises, method):
    world = World(seed, advises, method=method)
    check(world, Host(world.base), [world.query() for _ in range(10)], k=None, tolerance=2e-3)
