"""The formulas of docs/scoring.md in plain loops. It shares no code with the engine."""

import math

CURVES = {
    "linear": lambda r: max(0, 1 - r),
    "exponential": lambda r: 0.25**r,
    "gaussian": lambda r: 0.5 ** (4 * r * r),
    "sigmoid": lambda r: 1 / (1 + math.exp(min(700, 12 * (r - 0.5)))),
    "step": lambda r: float(r <= 1 + 1e-12),
}


def place(keys, number):
    knots, places = keys["knots"], keys["places"]
    for at in range(len(knots) - 1):
        if knots[at] <= number <= knots[at + 1]:
            share = (number - knots[at]) / (knots[at + 1] - knots[at])
            return places[at] + share * (places[at + 1] - places[at])
    end = 0 if number < knots[0] else -1
    return places[end] + (number - knots[end]) / (knots[-1] - knots[0])


def rank(knots, number):
    for at in range(len(knots) - 1):
        if number <= knots[at + 1]:
            return (at + max(0, number - knots[at]) / (knots[at + 1] - knots[at])) / (
                len(knots) - 1
            )
    return 1.0


def path(groups, label):
    for name, members in groups.items() if isinstance(groups, dict) else [(x, []) for x in groups]:
        below = [] if name == label else path(members, label)
        if name == label or below:
            return [name, *below]
    return []


def edits(asked, stored):
    row = list(range(len(stored) + 1))
    for step in asked:
        above, row = row, [row[0] + 1]
        for at, other in enumerate(stored):
            row.append(min(row[at] + 1, above[at + 1] + 1, above[at] + (step != other)))
    return row[-1]


def local(keys, asked, stored):
    if keys["type"] == "position":
        return CURVES[keys.get("measure", "linear")](math.dist(asked, stored) / keys["reach"])
    if keys["type"] == "sequence":
        stored = stored[: len(asked)] if keys.get("prefix") else stored
        return 1 - edits(asked, stored) / max(len(asked), len(stored))
    if "table" in keys:
        return keys["table"].get(asked, {}).get(stored, float(asked == stored))
    if "taxonomy" in keys and asked != stored:
        one, other = path(keys["taxonomy"], asked), path(keys["taxonomy"], stored)
        return 2 * len(set(one) & set(other)) / (len(one) + len(other) or 1)
    if keys["type"] == "tags":
        return len(set(asked) & set(stored)) / len(set(asked) | set(stored))
    if keys["type"] != "numeric":
        asked, stored = asked.strip().casefold(), stored.strip().casefold()
        if asked in keys.get("levels", ()) and stored in keys["levels"]:
            apart = abs(keys["levels"].index(asked) - keys["levels"].index(stored))
            return 1 - apart / (len(keys["levels"]) - 1)
        return float(asked == stored)
    if "places" in keys:
        apart = min(1, abs(place(keys, asked) - place(keys, stored)))
        return 1 - (1 - keys["smooth"]) * apart - keys["smooth"] * apart**2
    if "knots" in keys:
        return 1 - abs(rank(keys["knots"], asked) - rank(keys["knots"], stored))
    if "period" in keys:
        apart = abs(asked - stored) % keys["period"]
        return 1 - min(apart, keys["period"] - apart) / (keys["period"] / 2)
    low, high = keys["range"]
    if never := keys.get("never"):
        if asked in never and stored in never:
            return 1.0
        later = max(high, stored if asked in never else asked) + (high - low) / 10
        asked, stored = (later if each in never else each for each in (asked, stored))
    if isinstance(asked, dict):
        asked = min(max(stored, asked.get("min", -math.inf)), asked.get("max", math.inf))
    reach = keys.get("reach", high - low)
    if isinstance(reach, dict):
        reach = float(reach["below" if stored < asked else "above"])
    if not reach:
        return float(asked == stored)
    return CURVES[keys.get("measure", "linear")](abs(asked - stored) / reach)


def feature_score(schema, query, case, weights=None):
    gained = total = 0
    for name, keys in schema["features"].items():
        weight = (weights or {}).get(name, keys.get("weight", 1))
        if query.get(name) is None:
            continue
        if case.get(name) is not None:
            similarity = local(keys, query[name], case[name])
        elif (similarity := keys.get("missing", 0)) == "ignore":
            continue
        gained, total = gained + weight * similarity, total + weight
    return gained / total if total else 0.0


def top(scored, k):
    """From pairs of an id and a score."""
    return sorted(scored, key=lambda pair: (-round(pair[1], 12), pair[0]))[:k]


def cosine(a, b):
    return sum(x * y for x, y in zip(a, b, strict=True)) / math.hypot(*a) / math.hypot(*b)


def bm25(query, texts):
    """For lower-case words that neither stem nor stop. Qdrant takes 256 as the mean length."""
    words, found = {id: text.split() for id, text in texts.items()}, {}
    for term in set(query.split()):
        holders = [id for id in words if term in words[id]]
        rarity = math.log(1 + (len(words) - len(holders) + 0.5) / (len(holders) + 0.5))
        for id in holders:
            count = words[id].count(term)
            found[id] = found.get(id, 0) + rarity * count * 2.2 / (
                count + 1.2 * (0.25 + 0.75 * len(words[id]) / 256)
            )
    return found


def fuse(method, legs, weights):
    """Each leg is its pairs of an id and a score, best first."""
    sums = {}
    for leg, weight in zip(legs, weights, strict=True):
        values = [score for _, score in leg]
        mean = sum(values) / len(values)
        deviation = math.sqrt(sum((x - mean) ** 2 for x in values) / (len(values) - 1))
        for rank, (id, score) in enumerate(leg, 1):
            sums[id] = (
                sums.get(id, 0)
                + {
                    "rrf": 1 / (60 + rank) / (len(legs) / 61),
                    "dbsf": 0.5 + (score - mean) / (6 * deviation),
                    "convex": weight
                    / sum(weights)
                    * (score - values[-1])
                    / (values[0] - values[-1]),
                }[method]
            )
    whole = max(len(legs), *sums.values()) if method == "dbsf" else 1
    return {id: max(0, each / whole) for id, each in sums.items()}
