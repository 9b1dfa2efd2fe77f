"""Cases with their counts and outcomes, as an export lists them."""

from dataclasses import dataclass
from typing import NamedTuple


class Outcome(NamedTuple):
    reward: float
    """On the scale of 0 to 1, whatever the schema's `reward_range`."""
    time: float | None


@dataclass(frozen=True, eq=False)
class Case:
    id: str
    record: dict
    solution: object
    count: int
    """How many experiences the case stands for."""
    time: float | None
    outcomes: list[Outcome]
    score: float = 0.0
    """How like the query the case is, once there is a query."""

    @property
    def wins(self):
        return sum(outcome.reward for outcome in self.outcomes)


def reward_range(schema):
    return schema["reuse"].get("reward_range", [0, 1])


def read_case(schema, record):
    """A record's own outcome comes first. Its count and later outcomes are under `_cbr`."""
    worst, best = reward_range(schema)
    history = record.get("_cbr", {})
    time = record.get(schema.get("time"))
    own = {"reward": record.get(schema.get("outcome")), "at": time}
    outcomes = [
        Outcome((each["reward"] - worst) / (best - worst), each.get("at"))
        for each in [own, *history.get("outcomes", [])]
        if each.get("reward") is not None
    ]
    solution = record[schema["solution"]]
    return Case(record["id"], record, solution, history.get("count", 1), time, outcomes)
