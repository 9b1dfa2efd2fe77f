"""Writes to a base without end, and prints the number of each write that has returned.

Each flush starts a compaction, and each closing leaves columns beside the record.
"""

import itertools
import sys

import cbr
from cbr.index import cache
from cbr_backends import compaction


def step(number):
    """In rounds of four: add two cases, give the first an outcome, delete the second."""
    return ("add", "add", "outcome", "delete")[number % 4], number - (0, 0, 2, 2)[number % 4]


def case(id):
    return {"id": id, "x": id % 10, "notes": f"word{id} " * 20, "v": [1, id % 1000] * 16}


if __name__ == "__main__":
    cache.SHELVED_FROM, compaction.Compaction.is_due = 1, lambda *_: True
    (base := cbr.open(sys.argv[1])).warm()
    for number in itertools.count(int(sys.argv[2])):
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
            (base := cbr.open(sys.argv[1])).warm()
        sys.stdout.write(f"{number}\n")
        sys.stdout.flush()
