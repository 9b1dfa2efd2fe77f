"""Simulated bases with every measure that a model can hold, and values that often tie."""

import datetime as dt
import random

from tests.samples import memory

MOVES = ["Rush", "flank", "turtle", "raid"]
TREE = {"ground": {"foot": ["Marine", "medic"], "wheels": ["tank"]}, "air": ["wraith"]}
TABLE = {"Forest": {"hills": 0.5, "Forest": 0.9}, "plains": {"hills": 0.25, "swamp": 0.3}}


def _one_of(*values):
    return lambda rng: rng.choice(values)


def _tenths(rng):
    return rng.randrange(-10, 110, 3) / 10


def _or_never(rng):
    return rng.choice([-1, -2, _tenths(rng) + 3, _tenths(rng) + 3])


def _day(rng):
    return str(dt.date(2025, 1, 1) + dt.timedelta(rng.randrange(40)))


def _place(rng):
    return [rng.randrange(8) for _ in range(rng.choice([2, 2, 3]))]


def _tags(rng):
    return rng.sample(["fog", "Night", "rain", "siege"], rng.randrange(4))


def _bag(rng):
    return {x: rng.choice([0, 1, 2, 2.5, None]) for x in _tags(rng)}


def _board(rng):
    return ["".join(rng.choices("xXo.?", k=3)) for _ in range(rng.choice([2, 2, 2, 1]))]


def _cells(rng):
    return [[rng.choice([1, 2, None]) for _ in range(2)] for _ in range(2)]


def _number(**keys):
    return {"type": "numeric", "range": [0, 10]} | keys


def _word(**keys):
    return {"type": "categorical"} | keys


_SCALE = {"type": "numeric", "knots": [0, 1, 4, 9], "places": [0, 0.3, 0.4, 0.8]}
KINDS = {
    "whole": (_number(), lambda rng: rng.randrange(11)),
    "tenths": (_number(reach=6), _tenths),
    "sided": (_number(reach={"below": 2, "above": "inf"}), _tenths),
    "strict": (_number(reach={"below": 0, "above": 5}), _tenths),
    "flat": (_number(range=[5, 5]), _one_of(5, 5.1)),
    "exponential": (_number(measure="exponential", reach=3), _tenths),
    "gaussian": (_number(measure="gaussian", reach=6), _tenths),
    "sigmoid": (_number(measure="sigmoid", steepness=8), _tenths),
    "step": (_number(measure="step", reach=0.6), _tenths),
    "never": (_number(never=[-1, -2]), _or_never),
    "late": (_number(never=[-1], measure="exponential"), _or_never),
    "quantile": (_number(knots=[0, 0, 1, 3, 10]), _tenths),
    "scale": (_SCALE, _tenths),
    "smooth": (_SCALE | {"smooth": 0.5, "knots": [0, 8], "places": [0.1, 1]}, _tenths),
    "scaled_never": (_SCALE | {"never": [-1], "smooth": 1}, _or_never),
    "hour": ({"type": "numeric", "period": 24, "reach": 8}, lambda rng: rng.randrange(-5, 30)),
    "day": ({"type": "date", "range": ["2025-01-01", "2025-02-01"]}, _day),
    "word": (_word(), _one_of("Zerg", "zerg ", "terran", "Straße", 7, "yes")),
    "cased": (_word(case_sensitive=True), _one_of("K", "k", "q")),
    "title": ({"type": "text"}, _one_of("Lost Temple", "no", "false")),
    "truth": ({"type": "boolean"}, _one_of(True, False, "yes", 0)),
    "table": (_word(table=TABLE, symmetric=False), _one_of("forest", "hills", "plains", "ice")),
    "tree": (_word(taxonomy=TREE), _one_of("marine", "medic", "foot", "tank", "wraith", "probe")),
    "level": (_word(levels=["Low", "mid", "high", "top"]), _one_of("low", "mid", "high", "odd")),
    "wind": (_word(levels=list("nesw"), measure="cyclic"), _one_of(*"nesw")),
    "me.at": ({"type": "position", "reach": 9}, _place),
    "near": ({"type": "position", "reach": 5, "measure": "step"}, _place),
    "blurred": ({"type": "position", "reach": 9, "measure": "gaussian"}, _place),
    "tags": ({"type": "tags"}, _tags),
    "overlap": ({"type": "tags", "measure": "overlap"}, _tags),
    "bag": ({"type": "bag"}, _bag),
    "board": ({"type": "grid", "letters": True, "unseen": "?"}, _board),
    "cells": ({"type": "grid", "shape": [2, 2]}, _cells),
}


class World:
    """`advises` is "support", "reward" or "estimate". `method` is the schema's."""

    def __init__(self, seed, advises, names=None, size=None, method="vote"):
        self.rng = rng = random.Random(f"{seed} {advises}")
        self.advises, self.missing_share = advises, rng.choice([0, 0.2])
        self.names = names or rng.sample(sorted(KINDS), rng.choice([1, 2, 3, 6]))
        features = {
            name: KINDS[name][0]
            | {"weight": rng.choice([1, 1, 2, 0.3]), "missing": rng.choice([0, 0.5, "ignore"])}
            for name in self.names
        }
        ranking = {"k": rng.choice([1, 2, 4, 9])} | rng.choice([{}, {}, {"min_score": 0.5}])
        reuse = {"sharpness": rng.choice([1, 1, 0, 0.5, 6])}
        if method != "vote":
            reuse = self._kriging(method)
        if method == "auto" and rng.random() < 0.7:
            for feature in features.values():
                del feature["weight"]
        self.schema = {"features": features, "solution": "move", "ranking": ranking, "reuse": reuse}
        if advises == "reward" or (advises == "estimate" and rng.random() < 0.3):
            self.schema["outcome"], reuse["reward_range"] = "won", rng.choice([[0, 1], [-1, 3]])
        if advises == "estimate":
            reuse["type"] = "numeric"
            reuse |= rng.choice([{}, {}, {"log_offset": 0.5}]) if method != "vote" else {}
        count = size or rng.choice([3, 20, 90])
        self.cases = [self.case() | {"id": id} for id in rng.sample(range(10**6), count)]
        self.cases[0]["move"] = self.cases[0].get("move") or self._move({})
        self.base = memory(self.schema, self.cases)
        for case in rng.choices(self.cases, k=rng.choice([0, count // 2])):
            self.base.retain({x: case[x] for x in case if x != "id"}, threshold=1)
        if "outcome" in self.schema:
            self.base.record_outcome(self.cases[0], True)

    def _kriging(self, method):
        if method == "auto":
            return {}
        tuned = {"decay": 7, "noise": 0.05, "blend": 0.3, "temperature": 0.5, "spread": 1.2}
        tuned |= {"trend": True, "balance": 0.5, "neighbours": 12}
        return {"method": method} | {x: y for x, y in tuned.items() if self.rng.random() < 0.5}

    def _move(self, case):
        if self.advises != "estimate":
            return self.rng.choice(MOVES)
        numbers = [x for x in case.values() if type(x) in (int, float)]
        return round(sum(numbers) / 4 + self.rng.gauss(1, 0.3), 2)

    def query(self, missing_share=0.25):
        return {x: KINDS[x][1](self.rng) for x in self.names if self.rng.random() >= missing_share}

    def case(self):
        case = self.query(self.missing_share) or self.query(0)
        case["move"] = self._move(case) if self.rng.random() < 0.9 else None
        if "outcome" in self.schema and self.rng.random() < 0.7:
            case["won"] = self.rng.choice([True, False, 0.25])
        return case
