"""Whether the features hide part of a continuous game's state, such as a speed.

A step then goes where the nearest steps do not foresee. Chance does that too, but what is hidden
lasts, and so misleads the next forecast in the same way.
"""

import heapq
from collections.abc import Sequence

import numpy as np
import xxhash

from cbr.reuse.bellman.graph import Graph

_SAMPLE, _FEWEST = 100, 40  # Pairs of steps.
_LEAST_SHARE, _BY_SPARSENESS = 0.03, 100  # Among n states, 100 / n may come of their being few.


def is_likely(graph: Graph) -> bool | None:
    """None if too few steps follow each other to tell."""
    share = _lasting_surprise(graph)
    return (
        None if share is None else share > max(_LEAST_SHARE, _BY_SPARSENESS / len(graph.by_point))
    )


def _lasting_surprise(graph: Graph) -> float | None:
    """The largest share of the steps' variance on any axis that two steps in a row both miss."""
    pairs: list[Sequence[object]] = []
    for origin in heapq.nsmallest(8 * _SAMPLE, graph.by_point, key=xxhash.xxh3_64_intdigest):
        step = min(graph.by_point[origin].own, key=lambda each: each.order)
        _, end, _ = step.order
        if (after := graph.by_point.get(end)) and end != origin and len(pairs) < _SAMPLE:
            surprises = graph.surprise(step), graph.surprise(min(after.own, key=lambda x: x.order))
            if all(surprises):
                pairs.append((graph.effect(step), *surprises))
    if len(pairs) < _FEWEST:
        return None
    effects, first, second = np.array(pairs).transpose(1, 0, 2)
    return float(((first * second).mean(0) / np.maximum((effects**2).mean(0), 1e-12)).max())
