"""Writes to a base without end, and yields the number of each write that has returned.

Each flush starts a compaction, and each closing leaves columns beside the record.
"""

import itertools
import os
import shutil
from pathlib import Path

import cbr
from cbr.index import cache
from cbr_backends import compaction


def step(number):
    """In rounds of four: add two cases, give the first an outcome, delete the second."""
    return ("add", "add", "outcome", "delete")[number % 4], number - (0, 0, 2, 2)[number % 4]


def case(id):
    return {"id": id, "x": id % 10, "notes": f"word{id} " * 20, "v": [1, id % 1000] * 16}


def write(folder, start):
    cache.SNAPSHOT_FROM, compaction.Compaction.is_due = 1, lambda *_: True
    (base := cbr.open(folder)).warm()
    for number in itertools.count(start):
        action, id = step(number)
        if action == "add":
            base.add(case(id))
        elif action == "outcome":
            base.record_outcome(case(id), 1)
        else:
            base.delete(case(id))
        if number % 37 == 0:
            base.flush()
        if number % 29 == 28:
            base.close()
            (base := cbr.open(folder)).warm()
        yield number


def die_in_upkeep(folder, steps):
    """Adds a case, compacts and closes, but ends before the next change to a file after so many."""
    cache.SNAPSHOT_FROM, left = 1, iter(range(steps))

    def mortal(call):
        return lambda *a, **k: os._exit(9) if next(left, None) is None else call(*a, **k)

    base = cbr.open(folder)
    base.retrieve({"x": 1})
    base.add({"id": steps, "x": 1})
    for owner, names in ((Path, "rename replace unlink mkdir"), (shutil, "rmtree disk_usage")):
        for name in names.split():
            setattr(owner, name, mortal(getattr(owner, name)))
    base.compact()
    base.close()


def churn_and_die(folder):
    base = cbr.open(folder)
    base.add({"tenant": "gone", "x": 1, "v": [at + 1.5] * 1024} for at in range(500))
    base.drop({"tenant": "gone"})
    os._exit(0)
