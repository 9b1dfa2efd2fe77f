"""Draw docs/curves.png: each numeric measure, by asking the engine."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import cbr

CURVES = {
    name: {"measure": name, "reach": 4}
    for name in ("linear", "exponential", "gaussian", "sigmoid", "step")
} | {
    "a reach a side": {"reach": {"below": "inf", "above": 2}},
    "cyclic, period 10": {"period": 10},
    "quantile": {"knots": [0, 2.5, 3, 3.5, 10]},
}

if __name__ == "__main__":
    figure = Figure((9, 4), layout="constrained")
    grid = figure.subplots(2, 4, sharex=True, sharey=True).flat
    for axes, (name, keys) in zip(grid, CURVES.items(), strict=True):
        with cbr.open(":memory:", {"features": {"x": {"type": "numeric", **keys}}}) as base:
            base.add({"x": x} for x in np.linspace(0, 10, 201))
            points = sorted((each.case["x"], each.score) for each in base.retrieve({"x": 3}, k=201))
        axes.plot(*zip(*points, strict=True))
        axes.set_title(name, fontsize=10)
    figure.supxlabel("the case's value, for a query of 3", fontsize=10)
    figure.supylabel("similarity", fontsize=10)
    figure.savefig(Path(__file__).parents[1] / "curves.png", dpi=100)
