"""The service's replies, cut down to what an agent needs to read."""

from collections.abc import Callable
from typing import Any

Reply = dict[str, Any]
MOST_ITEMS = 50
_MOST_EVIDENCE = 5
_MOST_POINTS = 12
_LONGEST_TEXT = 500


def _rounded(value: Any) -> Any:
    """Round a number that the engine worked out. A case's own values are never rounded."""
    if not isinstance(value, float):
        return value
    return round(value, 4) if abs(value) >= 0.01 else float(f"{value:.3g}")


def _pick(reply: Reply, *names: str) -> Reply:
    """The named entries, rounded, without those that are None or an empty list."""
    return {name: _rounded(reply[name]) for name in names if reply.get(name) not in (None, [])}


def _cut(reply: Reply, *names: str) -> Reply:
    """Long lists end early, and the reply says by how much."""
    kept = dict(reply)
    for name in names:
        if (more := len(reply.get(name) or ()) - MOST_ITEMS) > 0:
            kept |= {name: reply[name][:MOST_ITEMS], f"more_{name}": more}
    return kept


def _short_texts(value: Any) -> Any:
    """A case, or one of its values, with its long texts cut short."""
    if isinstance(value, dict):
        return {name: _short_texts(inner) for name, inner in value.items()}
    if isinstance(value, str) and len(value) > _LONGEST_TEXT:
        more = len(value) - _LONGEST_TEXT
        return f"{value[:_LONGEST_TEXT]}… ({more:,} more characters; get has them all)"
    return value


def _warnings(reply: Reply) -> Reply:
    return _pick(reply, "warnings") | ({} if reply.get("exact", True) else {"exact": False})


def _match(match: Reply) -> Reply:
    short = _pick(match, "id", "score")
    if match["similarity"] != match["score"]:
        short |= _pick(match, "similarity")
    if match["count"] > 1:
        short |= _pick(match, "count")
    why: dict[str, float] = {}
    for row in match["breakdown"]:
        name = row["name"] if row["source"] == "feature" else f"{row['source']} {row['name']}"
        why[name] = _rounded(row["value"])
    return short | {"case": _short_texts(match["case"]), "why": why}


def _result(result: Reply) -> Reply:
    tied = {"tied": result["tied"]} if result["tied"] else {}
    matches = {"matches": list(map(_match, result["matches"]))}
    return _cut(matches, "matches") | tied | _warnings(result)


def _option(option: Reply) -> Reply:
    figures = _pick(option, "probability", "expected_reward", "expected_cost", "cases")
    evidence = [_pick(match, "id", "score") for match in option["evidence"][:_MOST_EVIDENCE]]
    return {"solution": option["solution"]} | figures | {"evidence": evidence}


def _advice(advice: Reply) -> Reply:
    short = {"solution": advice["solution"]}
    short |= _pick(advice, "confidence", "novelty", "interval", "reason", "steps", "key")
    if rows := advice["comparables"][:_MOST_EVIDENCE]:
        short["comparables"] = [_pick(x, "id", "value", "adjusted", "weight") for x in rows]
    short["options"] = list(map(_option, advice["options"]))
    return _cut(short, "options") | _warnings(advice)


def _decisions(reply: Reply) -> Reply:
    listed = [
        each | {"query": _short_texts(each["query"]), "advice": _advice(each["advice"])}
        for each in reply["decisions"][::-1]
    ]
    return _cut({"decisions": listed}, "decisions")


def _each(shorten: Callable[[Reply], Reply]) -> Callable[[Reply], Reply]:
    return lambda reply: reply | {"results": list(map(shorten, reply["results"]))}


def _comparison(reply: Reply) -> Reply:
    sides = {side: _pick(reply[side], "id", "score") for side in "ab"}
    rows = [
        {name: row[name] for name in ("name", "query", "a", "b")} | _pick(row, "difference")
        for row in reply["rows"]
    ]
    return sides | _pick(reply, "difference") | {"rows": rows} | _warnings(reply)


def _cases(reply: Reply) -> Reply:
    return _cut(reply | {"cases": list(map(_short_texts, reply["cases"]))}, "cases")


def _curve(curve: Reply) -> Reply:
    """The curve with only the points that have the most cases."""
    points = curve["points"]
    by_cases = sorted(range(len(points)), key=lambda at: -points[at]["cases"])
    kept = sorted(by_cases[:_MOST_POINTS])
    shown = [_short_texts(points[at]) | _pick(points[at], "similarity") for at in kept]
    others = curve["others"] + sum(x["cases"] for x in points) - sum(x["cases"] for x in shown)
    return curve | {"points": shown, "others": others}


def _curves(reply: Reply) -> Reply:
    return _cut({"curves": list(map(_curve, reply["curves"]))}, "curves")


def _audit(reply: Reply) -> Reply:
    counted = reply | {"cases": len(reply["cases"])}
    return _cut(counted, "contradictions", "duplicates", "stale")


def _without(*names: str) -> Callable[[Reply], Reply]:
    def shorten(reply: Reply) -> Reply:
        return {key: value for key, value in _cut(reply, "partitions").items() if key not in names}

    return shorten


_SHORTENERS: dict[str, Callable[[Reply], Reply]] = {
    "retrieve": _result,
    "retrieve_many": _each(_result),
    "recommend": _advice,
    "recommend_many": _each(_advice),
    "decisions": _decisions,
    "sample": _cases,
    "browse": _cases,
    "curves": _curves,
    "compare": _comparison,
    "audit": _audit,
    "record_audit": _audit,
    "purge": lambda reply: _cut(reply, "cases"),
    "get": lambda reply: _cut(reply | {"outcomes": reply["outcomes"][::-1]}, "outcomes"),
    "info": _without("format"),
    "evaluate": _without("worst", "answered", "calibration"),
    "tune": _without("toml"),
    "schema/infer": _without("toml"),
    "schema/preview": _without("schema"),
}


def compact(route: str, reply: Reply) -> Reply:
    return _SHORTENERS.get(route, dict)(reply)
