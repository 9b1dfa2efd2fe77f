"""The test vectors that every client must pass. All that they expect comes from the engine.

python -m tests.export.vectors vectors.json

docs/clients.md describes the file.
"""

import base64
import io
import json
import random
import sys
import warnings
from pathlib import Path

import cbr
from cbr.core.paths import value_at
from cbr.errors import ValidationError
from tests.export import tricky
from tests.export.worlds import KINDS, World
from tests.samples import ACME, BATTLES, SKIRMISH, WORD, X, memory

MOVES = {"features": {"x": X}, "solution": "move"}
REWARDS = MOVES | {"outcome": "won"}
AMONGS = [["FLANK", "raid", "rush"], ["turtle"], None, ["flank", "new", "Rush", "turtle"]]


def exported(base, **keywords):
    """The model in base64, and its metadata."""
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        about = base.to_onnx(file, **keywords)
    return {"model": base64.b64encode(file.getvalue()).decode(), "about": about}


class Suite:
    """One model, and steps to take with it. With `k` its cases vote; without, it is the default."""

    def __init__(self, name, base, k=None, **keywords):
        self.name, self.base, self.k = name, base, k
        self.files = exported(base, k=k, **keywords)
        self.about = self.files["about"]
        self.steps = [{"action": "open", "expected": {}}]

    def to_dict(self):
        return {"name": self.name, **self.files, "steps": self.steps}

    def step(self, action, expected=None, **given):
        self.steps.append({"action": action, **given, "expected": expected or {}})

    def encode(self, record):
        row = [None] * self.about["columns"]
        for feature in self.about["features"]:
            name, at = feature["name"], feature["at"]
            value = value_at(record, name)
            try:
                if value is not None:
                    parse = self.base.schema.features[name].measure.parse
                    row[at : at + feature["width"]] = _columns(feature, parse, parse(value))
            except ValidationError:
                return self.step("encode", {"error": f"{name} is "}, record=record)
        return self.step("encode", {"row": row}, record=record)

    def learn(self, id, record, solution, reward):
        """The base must have the case already."""
        self.step("learn", id=id, record=record, solution=solution, reward=reward)

    def ask(self, query, among=None):
        advice = self.base.recommend(query, among=among, k=self.k)
        expected = {
            "solution": _portable(advice.solution),
            "confidence": advice.confidence,
            "novelty": advice.novelty,
            "rule": _forcing_rule(advice, self.about),
            "matches": self._matches(query),
        }
        if self.about["advice"] != "estimate":
            expected["propensity"] = advice.propensity
        if self._estimates_novelty(query):
            del expected["novelty"]
        self.step("ask", expected, query=query, among=among)

    def _estimates_novelty(self, query):
        """Of many features, a model knows the cases' neighbours only under some sets."""
        names = {feature["name"] for feature in self.about["features"]}
        return len(names) > 6 and not names <= query.keys()

    def explore(self, query, among, explore, draws=40):
        """The draws are the model's own, but each option's chance is the engine's."""
        chances = {}
        for seed in range(400):
            advice = self.base.recommend(query, among=among, k=self.k, explore=explore, seed=seed)
            chances[advice.solution] = advice.propensity
        for at in range(draws):
            given = {"explore": explore, "random": (at + 0.5) / draws}
            self.step("ask", {"chances": chances}, query=query, among=among, **given)

    def refuse(self, error, query, among=None, **given):
        self.step("ask", {"error": error}, query=query, among=among, **given)

    def _matches(self, query):
        names = [feature["name"] for feature in self.about["features"]]
        return [
            {
                "id": match.id,
                "score": match.score,
                "contributions": dict.fromkeys(names, 0)
                | {x.name: x.value for x in match.breakdown},
            }
            for match in self.base.retrieve(query, k=self.about["k"])
        ]


def _portable(solution):
    """The metadata has a whole number as text, if JavaScript would round it."""
    return str(solution) if type(solution) is int and abs(solution) >= 2**53 else solution


def _forcing_rule(advice, about):
    numbers = [x.context["rule"] for x in advice.reasons if "force" in x.context]
    return about["rules"][numbers[0] - 1] if numbers else None


def _place(label, labels):
    return labels.index(label) if label in labels else -1


def _columns(feature, parse, read):
    """The columns of a value that the engine has read. None is NaN."""
    kind, categories = feature["type"], feature.get("categories")
    if kind in ("numeric", "date"):
        return [read]
    if kind == "position":
        return list(read)
    if kind in ("tags", "bag"):
        columns = [0] * feature["width"]
        for name, count in read if kind == "bag" else dict.fromkeys(read, 1).items():
            column = _place(name, categories) + 1
            if count is not None:
                columns[column] += count
            elif column:
                columns[column] = None
        return columns
    if kind == "grid":
        shape = _place(list(read.shape), feature["shapes"])
        cells = read.cells if shape >= 0 else ()
        places = [None if x in feature["unseen"] else _place(x, categories) for x in cells]
        return [shape, *places, *[None] * feature["width"]][: feature["width"]]
    return [_place(read, [parse(each) for each in categories])]


def encodings():
    """Each field has its feature, the values that the cases have, and the values to encode."""
    names = [["fog", "rain", "ᾳ", "1e-07", True]]
    grid = {"type": "grid"}
    fields = {
        "word": (WORD, tricky.STORED_WORDS, tricky.WORDS),
        "cased": (WORD | {"case_sensitive": True}, tricky.STORED_WORDS, tricky.WORDS),
        "title": ({"type": "text"}, tricky.STORED_WORDS, tricky.WORDS),
        "number": (X, [1], tricky.NUMBERS),
        "day": (KINDS["day"][0], ["2025-01-09"], tricky.DATES),
        "truth": ({"type": "boolean"}, [True], tricky.TRUTHS),
        "place": ({"type": "position", "reach": 9}, [[1, 2]], tricky.POSITIONS),
        "tags": ({"type": "tags"}, names, tricky.TAGS),
        "bag": ({"type": "bag"}, names, tricky.BAGS),
        "board": (KINDS["board"][0], [["xo", "🚀."], "xo", ["x", "o"]], tricky.BOARDS),
        "cells": (grid, [[[1, 2], [None, 1e-7]]], tricky.CELLS),
        "me.base.hp": (X, [1], []),
        "hand.1": (X, [1], []),
    }
    schema = {"features": {name: feature for name, (feature, _, _) in fields.items()}}
    cases = [{name: x} for name, (_, stored, _) in fields.items() for x in stored]
    suite = Suite("encodings", memory(schema, cases))
    for name, (_, _, values) in fields.items():
        for value in values:
            suite.encode({name: value})
    for record in tricky.PATHS:
        suite.encode(record)
    nothing = dict.fromkeys(["solution", "confidence", "novelty", "propensity", "rule"])
    suite.step("ask", nothing, query={"number": 1}, among=None)
    yield suite


def _ask_at_random(suite, world):
    for at in range(12):
        # Under a min_score, only `among` makes the engine try an option that has no case near.
        among = AMONGS[at % len(AMONGS)] or ["flank", "raid", "Rush", "turtle"]
        query = world.query(0.5 if at % 3 else 0) or world.query(0)
        suite.ask(query, None if world.advises == "estimate" else among)
    return suite


def votes():
    few = ["tenths", "scale", "word"]
    for advises, names in [("support", list(KINDS)), ("reward", list(KINDS)), ("estimate", few)]:
        world = World(2, advises, names, size=40)
        k = world.base.schema.ranking_settings.k
        yield _ask_at_random(Suite(f"a vote for {advises}", world.base, k), world)


def default_advice():
    battles = [x for x in cbr.read(BATTLES) if x["tenant"] == ACME["tenant"]]
    features = cbr.Schema.load(SKIRMISH).to_dict()["features"]
    for name, roles in {
        "support": {"solution": "tactic"},
        "reward": {"solution": "tactic", "outcome": "won"},
        "estimate": {"solution": "stakes", "reuse": {"type": "numeric"}},
    }.items():
        base = memory({"features": features} | roles, battles[12:])
        suite = Suite(f"default advice for {name}", base)
        for at, battle in enumerate(battles[:12]):
            among = None if name == "estimate" else AMONGS[at % len(AMONGS)]
            suite.ask({x: battle[x] for x in features}, among)
        yield suite


def options():
    pair = {"a": 2, "b": "X"}
    losses = [{"x": 1, "move": "rush 🚀", "won": 0}, {"x": 2, "move": pair, "won": 0.25}]
    suite = Suite("unknown options", memory(REWARDS, losses), 5)
    for among in (
        ["RUSH 🚀", "new"],
        ["new", "newer"],
        ["rush 🚀", "new", "new", pair],
        [{"B": "x", "a": 2.0, "c": None}, "rush 🚀"],
    ):
        suite.ask({"x": 1}, among)
    suite.refuse("none of the features x", {"X": 1})
    suite.refuse("An option is null", {"x": 1}, [None])
    suite.refuse("explore is 2", {"x": 1}, explore=2, random=0.5)
    suite.refuse("random ", {"x": 1}, explore=1, random=7)
    yield suite

    cases = [{"x": 1, "unit": "tank", "to": 3}, {"x": 9, "unit": "medic", "to": 4}]
    suite = Suite("several fields", memory(MOVES | {"solution": ["unit", "to"]}, cases), 1)
    suite.ask({"x": 2})
    suite.ask({"x": 8}, [{"unit": "tank", "to": 3}, {"to": 4, "unit": "Medic"}])
    given = {"query": {"x": 8}, "among": [["tank", 3], ["medic", 4]]}
    suite.step("ask", {"solution": ["medic", 4]}, **given)
    suite.refuse("not made of the solution's fields", {"x": 1}, ["tank"])
    yield suite

    cases = [{"x": 1, "move": "Ké4"}, {"x": 9, "move": "ké4"}]
    suite = Suite("letter case", memory(MOVES | {"reuse": {"case_sensitive": True}}, cases), 1)
    for x in (1, 9):
        suite.ask({"x": x}, ["KÉ4", " Ke\u03014", "ke\u03014 "])
    yield suite

    players = [76561198000000001, 76561198000000002]  # A double cannot tell them apart.
    schema = MOVES | {"features": {"x": WORD}, "reuse": {"type": "categorical"}}
    suite = Suite("long numbers", memory(schema, [{"x": x, "move": x} for x in players]), 1)
    for player in players:
        suite.ask({"x": str(player)}, [str(x) for x in players])
    yield suite

    suite = Suite("no options", memory(MOVES, [{"x": x, "move": x + 0.5} for x in range(30)]), 5)
    suite.refuse("cannot choose among", {"x": 1}, [1.5])
    suite.refuse("cannot choose among", {"x": 1}, explore=0.5, random=0.5)
    yield suite


def _plays(chances, count, seed=0):
    """Simulated: each move in turn, with its chance to win."""
    rng, moves = random.Random(seed), list(chances) * count
    return [
        {"id": f"{at:03}", "x": rng.randrange(11), "move": x, "won": int(rng.random() < chances[x])}
        for at, x in enumerate(moves)
    ]


def exploring():
    base = memory(REWARDS, _plays({"rush": 0.4, "flank": 0.5, "turtle": 0.7}, 8))
    for name, k in (("a vote", 5), ("default advice", None)):
        suite = Suite(f"exploring by {name}", base, k)
        suite.explore({"x": 4}, ["new", "rush", "turtle"], 0.6)
        yield suite


def rules():
    schema = REWARDS | {"ignore": ["hp", "weather"]}
    schema["rules"] = [
        {"name": "low hp", "when": {"hp": {"lt": 10}}, "force": "flee"},
        {"when": {"weather": "ᾳ", "x": {"gte": 5}}, "force": "rush"},
        {"when": {"weather": "storm"}, "forbid": ["turtle"]},
    ]
    base = memory(schema, _plays({"rush": 0.2, "flank": 0.3, "turtle": 0.4}, 8))
    situations = [{"hp": 5}, {"hp": "10"}, {"weather": "ΑΙ"}, {"weather": "Storm"}, {}]  # noqa: RUF001
    for name, k in (("a vote", 5), ("default advice", None)):
        suite = Suite(f"rules over {name}", base, k)
        for situation in situations:
            for among in (None, ["turtle"], ["flee", "rush", "turtle"]):
                suite.ask({"x": 6} | situation, among)
        suite.explore({"x": 6, "hp": 5}, None, 1, draws=2)
        suite.refuse("hp is ", {"x": 6, "hp": "low"})
        yield suite


def _learned(name, schema, cases, known):
    """The model starts with the first cases, and the client learns the rest."""
    suite = Suite(name, memory(schema, cases[:known]), 5, learning=True)
    suite.base = memory(schema, cases)
    for case in cases[known:]:
        suite.learn(case["id"], case, case["move"], case.get("won"))
    return suite


def learning():
    growing = ["tenths", "word", "table", "tags", "bag", "cells"]
    for advises, known in (("reward", 0), ("estimate", 2)):
        world = World(2, advises, growing, size=20)  # Of more, its novelty would be estimated.
        cases = [x | {"id": f"{at:03}"} for at, x in enumerate(world.cases)]
        for case in (case for case in cases if "won" in case):
            case["won"] = world.base.schema.rewards(case["won"])
        suite = _ask_at_random(_learned(f"learning {advises}", world.schema, cases, known), world)
        suite.step("open")
        yield _ask_at_random(suite, world)

    suite = _learned("nothing learned yet", REWARDS, [], 0)
    suite.ask({"x": 1})
    suite.ask({"x": 1}, ["new", "newer"])
    yield suite

    # Rush won long ago, and flank of late. Only fading makes flank the better.
    plays = _plays({"rush": 1, "flank": 0}, 3) + _plays({"rush": 0, "flank": 1}, 2)
    schema = REWARDS | {"time": "at", "ranking": {"half_life": 2}}
    for name, time in (("ticks", lambda at: at + 1), ("dates", lambda at: f"2025-03-{at + 10}")):
        cases = [x | {"id": f"{at:03}", "x": 5, "at": time(at)} for at, x in enumerate(plays)]
        suite = _learned(f"fading by {name}", schema, cases, 2)
        suite.ask({"x": 5})
        yield suite


def old_metadata():
    suite = Suite("old metadata", memory(MOVES, [{"x": 1, "move": "rush"}]))
    old = {name: value for name, value in suite.about.items() if name != "record"}
    suite.step("open", {"error": "Export it again"}, saved=old)
    suite.step("open", {"error": "format 1"}, saved=suite.about | {"format": 2})
    yield suite


def generate():
    parts = encodings, votes, default_advice, options, exploring, rules, learning, old_metadata
    return [suite.to_dict() for part in parts for suite in part()]


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps(generate()))
