"""Keyword queries, beside those of a base in memory."""

import pytest

import cbr
from tests.samples import ACME, BATTLES, SKIRMISH, ids, memory, scores


def agree_in_keywords(base):
    """`base` is empty, and has the schema SKIRMISH."""
    in_memory, cases = memory(SKIRMISH), cbr.read(BATTLES)
    for step in (
        lambda each: each.add(cases),
        lambda each: each.add(ACME | {"id": -at, "notes": "choke choke rare"} for at in range(9)),
        lambda each: [each.supersede(ACME | {"id": 1}), each.delete(ACME | {"id": 2})],
    ):
        step(base), step(in_memory)
        for text in ("choke rare", "the army held the ramp", cases[20]["notes"]):
            found, right = (x.retrieve(ACME, text=text, k=10) for x in (base, in_memory))
            assert (ids(found), scores(found)) == (
                ids(right),
                pytest.approx(scores(right), abs=1e-5),
            )
