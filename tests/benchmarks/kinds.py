"""Seeded, simulated cases for each kind of feature. It is also the `--plugin` with `ratio`."""

import itertools
import random
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

FEATURES = ["a", "b", "c", "d"]
MOVES = ["rush", "flank", "turtle", "tech"]
LABELS = [f"unit{at}" for at in range(12)]
WORDS = ["".join(x) for x in itertools.product("bdfgklmnprt", "aeiou", "bdgkmnpt", "aiou")]
random.Random(0).shuffle(WORDS)
ZIPF = list(itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


def ratio(query, column):
    return (1 + np.minimum(query, column)) / (1 + np.maximum(query, column))


# Each of these draws a value that follows `level`, from 0 to 1, on which the solution depends.


def number(rng, level):
    return round(100 * level, 2)


def number_or_never(rng, level):
    return -1 if level > 0.8 else number(rng, level)


def label(rng, level):
    return LABELS[int(np.clip(rng.gauss(level, 0.1), 0, 0.999) * len(LABELS))]


def labels(rng, level):
    return [label(rng, level) for _ in range(rng.randint(3, 10))]


def tags(rng, level):
    return sorted({*labels(rng, level), rng.choice(WORDS[:50])})


def bag(rng, level):
    return {name: rng.randint(1, 9) for name in labels(rng, level)}


def title(rng, level, words=4):
    return " ".join([label(rng, level), *rng.choices(WORDS, cum_weights=ZIPF, k=words)])


def series(rng, level):
    steps = (rng.gauss(level, 1) for _ in range(rng.randint(10, 20)))
    return [round(x, 1) for x in itertools.accumulate(steps)]


def position(rng, level):
    return [number(rng, level), number(rng, rng.random())]


def grid(rng, level):
    return [[int(rng.random() < level) for _ in range(6)] for _ in range(6)]


def objects(rng, level):
    count = rng.randint(2, 6)
    return [{"kind": label(rng, level), "at": position(rng, level)} for _ in range(count)]


class Kind(NamedTuple):
    feature: dict
    draw: Callable
    with_text: bool = False

    def schema(self):
        roles = {"solution": "move", "outcome": "won", "time": "turn"}
        search = {"search": {"fields": ["notes"], "bm25": "english"}} if self.with_text else {}
        return {"features": dict.fromkeys(FEATURES, self.feature)} | roles | search

    def problem(self, rng):
        """A query, and the move that suits it."""
        levels = {name: rng.random() for name in FEATURES}
        query = {name: self.draw(rng, level) for name, level in levels.items()}
        if self.with_text:
            query["notes"] = title(rng, levels["a"], words=20)
        return query, MOVES[2 * (levels["a"] > 0.5) + (levels["b"] > 0.5)]

    def case(self, rng, turn):
        query, best = self.problem(rng)
        move = best if rng.random() < 0.7 else rng.choice(MOVES)
        won = int(rng.random() < (0.8 if move == best else 0.3))
        return query | {"move": move, "won": won, "turn": turn}


LINEAR = {"type": "numeric", "range": [0, 100]}
CATEGORY = {"type": "categorical"}
POSITION = {"type": "position", "reach": 100}
KNOTS = {"type": "numeric", "knots": [0, 10, 40, 100]}
NEIGHBOURS = {one: {other: 0.5} for one, other in itertools.pairwise(LABELS)}
FAMILIES = {f"family{at}": LABELS[at : at + 3] for at in range(0, len(LABELS), 3)}
KINDS = {
    "linear": Kind(LINEAR, number),
    **{
        curve: Kind(LINEAR | {"measure": curve, "reach": 30}, number)
        for curve in ("exponential", "gaussian", "sigmoid", "step")
    },
    "cyclic": Kind({"type": "numeric", "period": 100}, number),
    "scale": Kind(KNOTS | {"places": [0, 0.3, 0.7, 1], "smooth": 0.5}, number),
    "quantile": Kind(KNOTS, number),
    "never": Kind(LINEAR | {"never": [-1]}, number_or_never),
    "equal": Kind(CATEGORY, label),
    "table": Kind(CATEGORY | {"table": NEIGHBOURS}, label),
    "ordinal": Kind(CATEGORY | {"levels": LABELS}, label),
    "taxonomy": Kind(CATEGORY | {"taxonomy": FAMILIES}, label),
    "fuzzy": Kind({"type": "text", "measure": "fuzzy"}, title),
    "words": Kind({"type": "text", "measure": "words"}, title),
    "tags": Kind({"type": "tags"}, tags),
    "bag": Kind({"type": "bag"}, bag),
    "sequence": Kind({"type": "sequence"}, labels),
    "series": Kind({"type": "series", "reach": 200}, series),
    "position": Kind(POSITION, position),
    "grid": Kind({"type": "grid"}, grid),
    "objects": Kind({"type": "objects", "features": {"kind": CATEGORY, "at": POSITION}}, objects),
    "function": Kind({"type": "numeric", "measure": "ratio"}, number),
    "bm25": Kind(LINEAR, number, with_text=True),
}
