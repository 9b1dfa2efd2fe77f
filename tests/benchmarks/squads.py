"""The top 10 of 10,000 simulated squads, beside loops over SciPy's assignment.

Run it alone on the machine.
"""

import random

import numpy as np
from bench import times
from scipy.optimize import linear_sum_assignment

import cbr
from cbr.similarity import assignment

UNIT = {
    "kind": {"type": "categorical"},
    "at": {"type": "position", "reach": 50},
    "hp": {"type": "numeric", "range": [0, 100]},
}
SIZE, QUERIES, KINDS = 10_000, 30, 6


def squad(rng, sizes):
    return [
        {
            "kind": rng.randrange(KINDS),
            "at": [rng.uniform(0, 100), rng.uniform(0, 100)],
            "hp": rng.uniform(0, 100),
        }
        for _ in range(rng.choice(sizes))
    ]


def arrays(units):
    return {name: np.array([unit[name] for unit in units]) for name in UNIT}


def matrix(a, b, names):
    apart = np.hypot(*(a["at"][:, None, x] - b["at"][:, x] for x in (0, 1)))
    total = (a["kind"][:, None] == b["kind"]) + np.maximum(0, 1 - apart / 50)
    if "hp" in names:
        total += 1 - np.abs(a["hp"][:, None] - b["hp"]) / 100
    return total / len(names)


def best(matrices):
    scores = [x[linear_sum_assignment(x, maximize=True)].sum() / max(x.shape) for x in matrices]
    return np.sort(scores)[:-11:-1]


def compare(names, sizes):
    rng = random.Random(0)
    squads, queries = ([squad(rng, sizes) for _ in range(n)] for n in (SIZE, QUERIES))
    units = {"type": "objects", "features": {name: UNIT[name] for name in names}}
    base = cbr.open(":memory:", {"features": {"units": units}})
    base.add({"units": each} for each in squads)
    base.warm()
    stored, joined = list(map(arrays, squads)), arrays([x for each in squads for x in each])
    ends = np.cumsum([0, *map(len, squads)]).tolist()

    def ours(query):
        return [match.score for match in base.retrieve({"units": query}, k=10)]

    def loop(query):
        asked = arrays(query)
        return best(matrix(asked, each, names) for each in stored)

    def bare_loop(query):
        """Every pair's similarity in one pass, so that the loop does nothing but assign."""
        whole = matrix(arrays(query), joined, names)
        return best(whole[:, ends[at] : ends[at + 1]] for at in range(SIZE))

    solve, solved = assignment.best_pairs, []
    assignment.best_pairs = lambda cells: solved.append(1) or solve(cells)
    assert all(np.allclose(ours(x), bare_loop(x), rtol=0, atol=1e-12) for x in queries)
    assignment.best_pairs = solve
    mine, plain, bare = (times(call, queries).mean() for call in (ours, loop, bare_loop))
    print(
        f"{', '.join(names)}; {sizes[0]} to {sizes[-1]} units: {mine:.2f} ms, "
        f"{plain / mine:.0f} times the loop, {bare / mine:.0f} times the bare loop; "
        f"{sum(solved) / QUERIES:.0f} full assignments a query"
    )


if __name__ == "__main__":
    compare(["kind", "at"], range(1, 13))
    compare(["kind", "at", "hp"], range(1, 13))
    compare(["kind", "at"], range(8, 13))
    compare(["kind", "at"], [12])
