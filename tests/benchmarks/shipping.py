"""An exported model: its time beside FAISS, its size, and how often it answers as the engine does.

python tests/benchmarks/shipping.py [speed] [agreement] [planning]
"""

import collections
import random
import sys
import warnings

import attrs
import numpy as np
import pandas as pd
import sets
from bench import ROOT, read, times
from speed import by_range

import cbr

sys.path.insert(0, str(ROOT))
from tests.export import host

K, ROUNDS, QUERIES = 10, 15, 200
EPISODES = {"CliffWalking": 10, "Taxi": 100, "MountainCar": 30, "Acrobot": 15, "FrozenLake": 200}


def adult():
    return pd.DataFrame(read("decisions/adult-train.csv", header=False))


def filled(schema, cases):
    base = cbr.open(":memory:", schema)
    base.add([case | {"id": at} for at, case in enumerate(cases)])
    return base


def race(label, base, frame, queries, **keywords):
    """One thread each. The two take turns, so that a busy moment slows them alike."""
    import faiss
    from speed import flat_index

    faiss.omp_set_num_threads(1)
    model = host.Host(base, **keywords)
    feeds = [model.feed([query]) for query in queries.to_dict("records")]
    index, rows = flat_index(frame, queries, by_range(frame))
    own, peer = [], []
    for _ in range(ROUNDS):
        own += list(times(lambda feed: model.session.run(None, feed), feeds))
        peer += list(times(lambda row: index.search(row[None], K), rows))
    own, peer = np.median(own), np.median(peer)
    print(
        f"{label}: {len(model.model) / 1000:,.0f} KB, {own:.3f} ms; FAISS {peer:.3f} ms; "
        f"{own / peer:.2f} times its time"
    )


def speed():
    """The census records' 14 features, under the schema that is inferred from them."""
    frame = adult()
    income, hours = frame.pop("column_15"), frame["column_13"]
    rng = random.Random(0)
    simulated = {
        "class": {"solution": income},
        "number": {"solution": [x + 0.1 * rng.random() for x in hours]},
        "rewards": {
            "solution": [rng.choice("abc") for _ in income],
            "won": [(">" in x) != (rng.random() < 0.2) for x in income],
        },
    }
    queries = frame[-60:]
    for size in (1000, len(frame) - len(queries)):
        part, bases = frame[:size], {}
        schema = cbr.Schema.infer(part.to_dict("records"))
        for name, fields in simulated.items():
            cases = frame.assign(**fields)[:size].to_dict("records")
            roles = {"solution": "solution", "outcome": "won" if "won" in fields else None}
            bases[name] = filled(attrs.evolve(schema, **roles), cases)
        race(
            f"{size:,}, matches alone", filled(schema, part.to_dict("records")), part, queries, k=K
        )
        race(f"{size:,}, a vote", bases["class"], part, queries, k=K)
        for name, base in bases.items():
            race(f"{size:,}, default advice, {name}", base, part, queries)
        if size == 1000:
            race(f"{size:,}, learning from rewards", bases["rewards"], part, queries, learning=True)


def compared(base, queries, deviation):
    """A row for each query. An estimate's distance from the engine's is in standard deviations."""
    model = host.Host(base)
    for query in queries:
        (answer,), advice = model.run([query]), base.recommend(query)
        if deviation:
            off = abs(answer["solution"] - advice.solution) / deviation
        else:
            off = answer["solution"] != advice.solution
        ids = [model.about["ids"][row] for row in answer["rows"]]
        yield {
            "advice": float(off),
            "matches": ids != [match.id for match in base.retrieve(query)],
            "confidence": abs(answer["confidence"] - advice.confidence),
            "novelty": abs(answer["novelty"] - advice.novelty),
        }


def agreement():
    rng, found = random.Random(0), collections.defaultdict(list)
    for name, ((cases, tests), *_) in (*sets.small(0), *sets.large(0)):
        *_, target = max(cases, key=len)
        inferred = cbr.Schema.infer(cases, target)
        voting = attrs.evolve(inferred, reuse={**inferred.reuse, "method": "vote"})
        whole = [{x: y for x, y in case.items() if x != target and y is not None} for case in tests]
        whole = list(filter(None, whole))[:QUERIES]
        parts = [dict(rng.sample(sorted(x.items()), rng.randint(1, len(x)))) for x in whole]
        for how, schema, queries in (
            ("default", inferred, whole),
            ("tuned", cbr.tune(cases[:1000], inferred), whole),
            ("vote", voting, whole),
            ("default, some features", inferred, parts),
        ):
            base = filled(schema, cases)
            is_number = base.schema.reuse_settings.type == "numeric" or name in sets.AMOUNTS
            deviation = np.std([case[target] for case in cases]) if is_number else None
            rows = list(compared(base, queries, deviation))
            found["numbers" if is_number else "classes", how] += rows
            print(name, how, f"{max(row['advice'] for row in rows):.2g}", flush=True)
    for (kind, how), rows in sorted(found.items()):
        frame = pd.DataFrame(rows)
        print(
            f"{kind}, {how}: {len(frame):,} queries; other matches {frame.matches.sum()}; "
            f"advice off by over 1% {(frame.advice > 0.01).sum()}, at most "
            f"{frame.advice.max():.2g}; "
            f"confidence by over 0.01 {(frame.confidence > 0.01).sum()}; novelty by "
            f"{frame.novelty.mean():.2g} on average, at most {frame.novelty.max():.2g}"
        )


def planning():
    """The model plays each game from the base's steps, and the engine is asked at each turn."""
    import agents
    import games

    for name, episodes in EPISODES.items():
        game = getattr(games, name)()
        agent = agents.Cases(game, seed=0)
        for episode in range(episodes):
            agent.learn(
                game.play(lambda state, legal, x=agent: x.choose(state, legal, True), episode)
            )
        model, turns = host.Host(agent.base), []

        def choose(state, legal, agent=agent, model=model, turns=turns):
            query = agent._named(state)
            (answer,), feed = model.run([query], [legal]), model.feed([query], [legal])
            taken = min(times(lambda feed: model.session.run(None, feed), [feed]))
            turns.append((answer["solution"] == agent.choose(state, legal, False), taken))
            return answer["solution"]

        game.tests = min(game.tests, 20)
        own = game.score(choose, 0)
        engine = game.score(lambda state, legal, x=agent: x.choose(state, legal, False), 0)
        same, taken = zip(*turns, strict=True)
        print(
            f"{name}, {len(agent):,} cases: the same choice in {sum(same):,} of {len(same):,} "
            f"states; return {own:.4g}, the engine's {engine:.4g}; {np.median(taken):.2f} ms",
            flush=True,
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name in sys.argv[1:] or ("speed", "agreement", "planning"):
        globals()[name]()
