"""Random schemas, records and queries for the tests of advice and of condensing."""

from tests.samples import WORD, X

ONE_SIDED = X | {"reach": {"below": 12, "above": 4}}
MEASURES = [X, X | {"reach": 6}, X | {"measure": "gaussian", "reach": 8}, ONE_SIDED]
COLOURS = ["red", "green", "blue"]
MOVES = ["attack", "build", "retreat"]


def some_of(rng, **choices):
    """For each key one of its values. None leaves the key out, so that its default is tested."""
    chosen = {key: rng.choice(values) for key, values in choices.items()}
    return {key: value for key, value in chosen.items() if value is not None}


def schema(rng, **reuse):
    features = {
        "x": X | some_of(rng, weight=[None, 3]),
        "y": rng.choice(MEASURES) | some_of(rng, missing=[None, 0.3, "ignore"]),
        "colour": WORD | some_of(rng, weight=[None, 0.5]),
    }
    if reuse.get("method") == "auto" and rng.random() < 0.8:  # The weights are then learned.
        features = {
            x: {k: v for k, v in keys.items() if k != "weight"} for x, keys in features.items()
        }
    roles = {"solution": "move", "outcome": "won", "time": "at"}
    return roles | {"features": features, "reuse": {"type": "categorical"} | reuse}


def problem(rng, coarse=False):
    """Coarse values make scores tie and problems repeat."""
    if coarse:
        x, y = rng.choice([2.5, 5, 7.5]), rng.choice([2.5, 5])
    else:
        x, y = rng.uniform(0, 10), rng.uniform(0, 10)
    return {"x": x, "y": y, "colour": rng.choice(COLOURS)}


def partial(rng, query):
    return {name: query[name] for name in rng.sample(sorted(query), rng.choice([1, 2]))}


def records(rng, size, coarse=False):
    """Records whose move mostly follows x. Some lack y, and some stand for several experiences."""
    found = []
    for number in rng.sample(range(1000), size):
        record = problem(rng, coarse) | {"id": f"c{number:03}", "at": rng.randint(0, 40)}
        record["move"] = MOVES[int(record["x"] * 0.3)] if rng.random() < 0.6 else rng.choice(MOVES)
        record["patch"] = 1 + len(found) % 2
        if rng.random() < 0.1:
            del record["y"]
        if rng.random() < 0.3:
            record["_cbr"] = {"count": rng.randint(2, 6), "outcomes": []}
        found.append(record)
    return found


def add_outcomes(rng, schema, records, share=1.0):
    """Give that share of the records an outcome of their own, later ones, or both."""
    worst, best = schema["reuse"].get("reward_range", [0, 1])

    def reward():
        return worst + (best - worst) * rng.choice([0, 0, 0.25, 0.5, 1, 1])

    for record in records:
        if rng.random() >= share:
            continue
        later = [
            {"event_id": f"e{number}", "reward": reward(), "at": record["at"] + rng.randint(0, 20)}
            for number in range(rng.choice([0, 0, 1, 4]))
        ]
        if later:
            record.setdefault("_cbr", {})["outcomes"] = later
        if not later or rng.random() < 0.7:
            record["won"] = reward()


def add_half_lives(rng, schema, records):
    schema["half_life"] = "lasts"
    for record in records:
        record.update(some_of(rng, lasts=[None, 4, 30, "never"]))


def make_numeric(rng, schema, records, slope, noise):
    """Replace the moves with numbers that rise with x."""
    schema["reuse"]["type"] = "numeric"
    for record in records:
        trend = slope * (record["x"] + 2 * (record["colour"] == "red"))
        record["move"] = 20 + trend + rng.gauss(0, noise)
