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
