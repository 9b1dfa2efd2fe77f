"""The service's replies, cut down to what an agent needs to read."""

from collections.abc import Callable
from typing import Any

Reply = dict[str, Any]
MOST_ITEMS, _MOST_EVIDENCE, _MOST_POINTS, _LONGEST_TEXT = 50, 5, 12, 500


def _figure(value: Any) -> Any:
    """For what the engine worked out. A case's own values are never rounded."""
    if not isinstance(value, float):
        return value
    return round(value, 4) if abs(value) >= 0.01 else float(f"{value:.3g}")


def _said(reply: Reply, *names: str) -> Reply:
    return {name: _figure(reply[name]) for name in names if reply.get(name) not in (None, [])}


def _cut(reply: Reply, *names: str) -> Reply:
    """Long lists end early, and the reply says by how much."""
    kept = dict(reply)
    for name in names:
        if (more := len(reply.get(name) or ()) - MOST_ITEMS) > 0:
            kept |= {name: reply[name][:MOST_ITEMS], f"more_{name}": more}
    return kept


def _case(value: Any) -> Any:
    """With its long texts cut short."""
    if isinstance(value, dict):
        return {name: _case(inner) for name, inner in value.items()}
    if isinstance(value, str) and (more := len(value) - _LONGEST_TEXT) > 0:
        return f"{value[:_LONGEST_TEXT]}… ({more:,} more characters; get has them all)"
    return value


def _doubts(reply: Reply) -> Reply:
    return _said(reply, "warnings") | ({} if reply.get("exact", True) else {"exact": False})


def _match(match: Reply) -> Reply:
    found = _said(match, "id", "score")
    found |= _said(match, "similarity") if match["similarity"] != match["score"] else {}
    found |= _said(match, "count") if match["count"] > 1 else {}
    why: dict[str, float] = {}
    for row in match["breakdown"]:
        name = row["name"] if row["source"] == "feature" else f"{row['source']} {row['name']}"
        why[name] = _figure(row["value"])
    return found | {"case": _case(match["case"]), "why": why}


def _result(result: Reply) -> Reply:
    tied = {"tied": result["tied"]} if result["tied"] else {}
    return (
        _cut({"matches": list(map(_match, result["matches"]))}, "matches") | tied | _doubts(result)
    )


def _option(option: Reply) -> Reply:
    figures = _said(option, "probability", "expected_reward", "expected_cost", "cases")
    evidence = [_said(match, "id", "score") for match in option["evidence"][:_MOST_EVIDENCE]]
    return {"solution": option["solution"]} | figures | {"evidence": evidence}


def _advice(advice: Reply) -> Reply:
    found = {"solution": advice["solution"]}
    found |= _said(advice, "confidence", "novelty", "interval", "reason", "steps")
    found["options"] = list(map(_option, advice["options"]))
    return _cut(found, "options") | _doubts(advice)


def _each(shorten: Callable[[Reply], Reply]) -> Callable[[Reply], Reply]:
    return lambda reply: reply | {"results": list(map(shorten, reply["results"]))}


def _comparison(reply: Reply) -> Reply:
    sides = {side: _said(reply[side], "id", "score") for side in "ab"}
    rows = [
        {name: row[name] for name in ("name", "query", "a", "b")} | _said(row, "difference")
        for row in reply["rows"]
    ]
    return sides | _said(reply, "difference") | {"rows": rows} | _doubts(reply)


def _cases(reply: Reply) -> Reply:
    return _cut(reply | {"cases": list(map(_case, reply["cases"]))}, "cases")


def _curve(curve: Reply) -> Reply:
    """With the points that most cases have."""
    points = curve["points"]
    kept = sorted(sorted(range(len(points)), key=lambda x: -points[x]["cases"])[:_MOST_POINTS])
    shown = [_case(points[at]) | _said(points[at], "similarity") for at in kept]
    others = curve["others"] + sum(x["cases"] for x in points) - sum(x["cases"] for x in shown)
    return curve | {"points": shown, "others": others}


def _curves(reply: Reply) -> Reply:
    return _cut({"curves": list(map(_curve, reply["curves"]))}, "curves")


def _audit(reply: Reply) -> Reply:
    counted = reply | {"cases": len(reply["cases"])}
    return _cut(counted, "contradictions", "duplicates", "stale")


def _without(*names: str) -> Callable[[Reply], Reply]:
    return lambda reply: {x: y for x, y in _cut(reply, "partitions").items() if x not in names}


_SHORTENERS: dict[str, Callable[[Reply], Reply]] = {
    "retrieve": _result,
    "retrieve_many": _each(_result),
    "recommend": _advice,
    "recommend_many": _each(_advice),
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
