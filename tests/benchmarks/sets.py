"""The data sets of the learning benchmarks, and how they are split."""

import random

from bench import DATA, read

TEN_MINUTES = 10 * 1440
ROWS, FOLDS = 1500, 5
LARGE = {
    "adult": ("decisions/adult-train.csv", {"header": False}),
    "cal.housing": ("amounts/cal.housing.arff", {}),
    "house8L": ("amounts/house8L.arff", {}),
}
AMOUNTS = {"autompg", *(path.stem for path in DATA.glob("amounts/*.arff"))}


def shuffled(cases, seed):
    distinct = list({tuple(case.items()): case for case in cases}.values())
    random.Random(seed).shuffle(distinct)
    return distinct


def at_ten_minutes(game):
    return {n: x if isinstance(x, str) or 0 <= x <= TEN_MINUTES else 0 for n, x in game.items()}


def small(seed):
    """By name, each set's folds as pairs of training and test cases."""
    for folder in ("decisions", "classes", "starcraft", "amounts"):
        for path in sorted(DATA.glob(f"{folder}/*.arff")):
            name, cases = path.stem, shuffled(read(path), seed)[:ROWS]
            if folder == "starcraft":
                name, cases = name[3:-4], [at_ten_minutes(game) for game in cases]
            folds = [cases[fold::FOLDS] for fold in range(FOLDS)]
            yield name, [([x for f in folds if f is not test for x in f], test) for test in folds]


def large(seed):
    for name, (path, options) in LARGE.items():
        cases = shuffled(read(path, **options), seed)
        yield name, [(cases[:14_000], cases[14_000:16_000])]
