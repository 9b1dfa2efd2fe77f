"""Schemas, cases and an encoder that many tests share."""

import os
import random
import tarfile
from pathlib import Path

import pytest

import cbr

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("CBR_DATA", ROOT.parent / "shared" / "data"))
BATTLES = ROOT / "docs" / "examples" / "skirmish.csv"
SKIRMISH = ROOT / "schemas" / "skirmish.toml"
ACME = {"tenant": "acme", "domain": "rts", "case_type": "battle"}

X = {"type": "numeric", "range": [0, 10]}
WORD = {"type": "categorical"}
PLAIN = {"features": {"x": X, "colour": WORD}}
TENANTS = PLAIN | {"identity": ["tenant"]}
HYBRID = TENANTS | {"search": {"fields": ["notes"], "bm25": "english", "dense": "toy"}}


def toy(texts):
    """A dense encoder: the sum of a fixed random vector for each word."""

    def vector(word):
        rng = random.Random(word)
        return [rng.gauss(0.2, 1) for _ in range(8)]

    return [
        [sum(axis) for axis in zip(*map(vector, text.lower().split()), strict=True)]
        for text in texts
    ]


TOY = {"encoders": {"toy": toy}}

# Simulated reports whose texts all differ, so a text's score depends on which cases take part.
_TERMS = "disk quota node lease token cache queue socket thread block shard index".split()  # noqa: SIM905
REPORTS = [
    {"id": at, "x": at % 10, "notes": " ".join(random.Random(at).sample(_TERMS, 3 + at % 4))}
    for at in range(40)
]
REPORTS_SCHEMA = {"features": {"x": X}, "search": HYBRID["search"]}

# From x = y = 2, a large step in x comes to cases of "b". A smaller one in y comes only near them.
TWO_ROADS = [
    {"id": f"{x} {y} {step}", "x": x + step / 10, "y": y, "move": move}
    for x, y, move in ((2, 2, "a"), (9, 2, "b"), (3, 5, "b"))
    for step in range(5)
]
TWO_ROADS_SCHEMA = {"solution": "move", "features": {"x": X, "y": X}, "ranking": {"k": 1}}
TWO_ROADS_SCHEMA |= {"reuse": {"method": "vote"}}


def memory(schema, cases=(), **keywords):
    base = cbr.open(":memory:", schema, **keywords)
    base.add(cases)
    return base


def unpack(format, folder):
    """Puts there what a release of that format stored."""
    with tarfile.open(ROOT / "tests" / "fixtures" / f"format-{format}.tar.gz") as archive:
        archive.extractall(folder, filter="data")


def ids(result):
    return [match.id for match in result]


def scores(result):
    return [match.score for match in result]


def slow(*values):
    """A test's parameters for which it runs only under `-m slow`."""
    return pytest.param(*values, marks=pytest.mark.slow)
