"""Local ridge slopes, which adapt the neighbours' numeric solutions to the query."""

import math
from statistics import fmean

from tests.contract import oracle
from tests.contract.advice_oracle import algebra, kriging

PENALTIES = (1e-6, 1, 5, 25)


def differences(question, cases):
    """By feature, each case's number less the query's, or its dissimilarity in a category.

    A missing value counts as the mean of the others.
    """
    columns = {}
    for name, asked in question.query.items():
        keys = question.schema["features"][name]
        known = {}
        for case in cases:
            stored = case.record.get(name)
            if stored is None:
                continue
            numeric = keys["type"] == "numeric"
            known[case] = stored - asked if numeric else 1 - oracle.local(keys, asked, stored)
        mean = fmean(known.values()) if known else 0.0
        columns[name] = [known.get(case, mean) for case in cases]
    return columns


def unit(keys, column):
    """The difference that counts as wholly unlike: a straight line's reach, or else the range."""
    if keys["type"] != "numeric":
        return 1
    reach = keys.get("reach", keys["range"][1] - keys["range"][0])
    if keys.get("measure", "linear") == "linear" and not isinstance(reach, dict):
        return reach
    width = max(column) - min(column)
    return width if width > 1e-12 else 1


def manhattan(a, b):
    return sum(abs(x - y) for x, y in zip(a, b, strict=True))


def held_out_votes(question, columns):
    """For each case, the weights with which its own k nearest among the others predict it."""
    weights = kriging.feature_weights(question, columns)
    scaled = []
    for name, column in columns.items():
        factor = weights[name] / sum(weights.values())
        factor /= unit(question.schema["features"][name], column)
        scaled.append([factor * value for value in column])
    points = list(zip(*scaled, strict=True))
    sharpness = min(question.reuse.get("sharpness", 1), 80)

    rows = []
    for i, point in enumerate(points):
        distances = [manhattan(point, other) for other in points]
        distances[i] = math.inf
        last = sorted(distances)[min(question.k, len(points) - 1) - 1]
        rows.append([max(1 - x, 0.001) ** sharpness if x <= last + 1e-12 else 0 for x in distances])
    return rows


def held_out_errors(values, votes):
    return [x - algebra.weighted_mean(values, row) for x, row in zip(values, votes, strict=True)]


def ridge(columns, solutions, penalty):
    """Ridge regression on standardised columns: the slopes by feature, and each case's leverage."""
    deviations, standard = {}, {}
    for name, column in columns.items():
        mean = fmean(column)
        deviation = math.sqrt(fmean((x - mean) ** 2 for x in column))
        if deviation > 1e-12:
            deviations[name] = deviation
            standard[name] = [(x - mean) / deviation for x in column]
    gram = [[algebra.dot(a, b) for b in standard.values()] for a in standard.values()]
    gram = algebra.plus_diagonal(gram, [penalty] * len(gram))
    mean = fmean(solutions)
    centred = [solution - mean for solution in solutions]
    fitted = algebra.solve(gram, [algebra.dot(column, centred) for column in standard.values()])
    slopes = {name: x / deviations[name] for name, x in zip(standard, fitted, strict=True)}

    leverages = []
    for i in range(len(solutions)):
        row = [column[i] for column in standard.values()]
        leverages.append(1 / len(solutions) + algebra.dot(row, algebra.solve(gram, row)))
    return slopes, leverages


def adapt(cases, columns, slopes):
    """Each case's solution, moved along the slopes to where the query is."""
    return [
        case.solution - sum(slope * columns[name][i] for name, slope in slopes.items())
        for i, case in enumerate(cases)
    ]


def fit(question, cases):
    """The best slopes and their held-out squared error. Slopes must cut that by a tenth."""
    columns = differences(question, cases)
    solutions = [case.solution for case in cases]
    votes = held_out_votes(question, columns)
    plain_error = fmean(error**2 for error in held_out_errors(solutions, votes))
    best_slopes, best_error = {}, plain_error
    if len(cases) < 5:
        return best_slopes, best_error
    for penalty in PENALTIES:
        slopes, leverages = ridge(columns, solutions, penalty)
        if fmean(leverages) >= 0.7:
            continue
        errors = held_out_errors(adapt(cases, columns, slopes), votes)
        # Dividing by 1 less the leverage undoes each case's own pull on the slopes.
        error = fmean((x / (1 - pull)) ** 2 for x, pull in zip(errors, leverages, strict=True))
        if error < min(best_error, 0.9 * plain_error):
            best_slopes, best_error = slopes, error
    return best_slopes, best_error
