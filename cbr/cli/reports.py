"""What the library returns, as tables."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any

from cbr import Advice, Audit, Comparison, Evaluation, Info, Match, Result, Schema
from cbr.cli.terminal import Page, brief, counted, figure
from cbr.frontend import listing, value_at
from cbr.types import Curve, Edits, Question, Record

_DIFFERENCES, _LISTED, _COLUMNS, _TERMS, _STRETCHES = 2, 20, 10, 6, 12


def _asked(value: Any) -> str:
    if isinstance(value, Mapping) and value and value.keys() <= {"min", "max"}:
        return "..".join(brief(value[side]) if side in value else "" for side in ("min", "max"))
    return brief(value, 30)


def _why(match: Match) -> list[str]:
    return [
        reason.code.replace("_", " ")
        + (f": {listing(reason.context['fields'], 3)}" if reason.context else "")
        for reason in match.reasons
    ]


def _differences(match: Match, query: Mapping[str, Any]) -> list[str]:
    rows = [row for row in match.breakdown if row.source == "feature" and row.similarity < 1]
    return [
        f"{row.name} {brief(value_at(match.case, row.name), 30)} (asked {_asked(query[row.name])})"
        for row in sorted(rows, key=lambda row: row.value - row.weight)[:_DIFFERENCES]
    ]


def result(page: Page, found: Result, schema: Schema) -> None:
    if not found:
        least = found.plan.ranking["min_similarity"]
        page.line(f"No cases match{f' with a similarity of {least:g} or more' if least else ''}.")
        return
    query = found.plan.query
    varying = [name for name in schema.identity if not isinstance(query[name], str)]
    shown = [*varying, *schema.solution_fields]
    merged = any(match.count > 1 for match in found)
    relative = bool(found.plan.reason or found.plan.ranking["rerank"])
    columns: dict[str, list[Any]] = {
        "count": [f"{match.count:,}" if merged else "" for match in found],
        "why": [_why(match) for match in found],
        "differs most": [_differences(match, query) for match in found],
        "excerpt": [match.excerpt.text if match.excerpt else "" for match in found],
    }
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    rows = [
        [str(at + 1), match.id, f"{match.score:.4f}"]
        + [f"{match.similarity:.4f}"] * relative
        + [brief(value_at(match.case, name)) for name in shown]
        + [cells[at] for cells in columns.values()]
        for at, match in enumerate(found)
    ]
    page.table(["#", "id", "score", *["similarity"] * relative, *shown, *columns], rows)
    if found.tied:
        page.line(
            f"{found.tied:,} cases tie at {found[-1].score:.4f}, and their ids decided which are "
            "listed. Ask with more features, or raise -k."
        )
    if found.plan.reason:
        page.line(f"Searched as {found.plan.strategy}: {found.plan.reason}.")
    if named := [*found.plan.entities, *found.plan.times]:
        page.line(f"It names: {listing(named)}.")


def advice(page: Page, given: Advice) -> None:
    if given.interval:
        low, high = given.interval
        page.line(f"Recommended: {given.solution:.5g} (90% interval {low:.5g} to {high:.5g})")
    elif given.solution is not None:
        page.line(f"Recommended: {brief(given.solution)} (confidence {given.confidence:.2f})")
    page.line(given.reason)
    if given.novelty is not None and given.options:
        page.line(f"Novelty {given.novelty:.2f}, where 0 is a known case and 1 is unlike them all.")
    if given.steps:
        steps = [
            [brief(x.step), x.action, f"{x.support:.0%}", x.reason, listing(x.precedents, 3)]
            for x in given.steps
        ]
        page.table(["step", "action", "support", "why", "precedents"], steps)
        return
    columns = {
        "support": [f"{x.support:.0%}" for x in given.options],
        "probability": ["" if given.interval else f"{x.probability:.0%}" for x in given.options],
        "expected reward": [_optional(x.expected_reward) for x in given.options],
        "expected cost": [_optional(x.expected_cost) for x in given.options],
        "cases": [str(x.cases) for x in given.options],
        "evidence": [
            listing((f"{m.id} ({m.score:.2f})" for m in x.evidence), 3) for x in given.options
        ],
    }
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    rows = zip((brief(x.solution) for x in given.options), *columns.values(), strict=True)
    if given.options:
        page.table(["option", *columns], list(rows)[: _TERMS if given.interval else None])
    if given.interval:
        terms = sorted(given.contributions, key=lambda term: -abs(term.value))
        page.records([term.to_dict() for term in terms[:_TERMS]])
        if rest := terms[_TERMS:]:
            page.line(f"The other {len(rest):,} add {figure(sum(x.value for x in rest))}.")


def _optional(number: float | None) -> str:
    return "" if number is None else f"{number:.2f}"


def _stretches(curve: Curve) -> Iterable[list[str]]:
    """Neighbouring points are joined, to make a dozen rows at most."""
    size = -(-len(curve.points) // _STRETCHES) or 1
    for at in range(0, len(curve.points), size):
        part = curve.points[at : at + size]
        values = dict.fromkeys(brief(point["value"], 30) for point in (part[0], part[-1]))
        alike = [point["similarity"] for point in part]
        ends = dict.fromkeys(f"{each:.2f}" for each in (min(alike), max(alike)))
        yield [" to ".join(values), f"{sum(x['cases'] for x in part):,}", " to ".join(ends)]


def curves(page: Page, found: list[Curve]) -> None:
    for curve in found:
        rest = {"other values": curve.others, "never": curve.never, "missing": curve.missing}
        rows = [*_stretches(curve), *([f"({x})", f"{n:,}", ""] for x, n in rest.items() if n)]
        alike = "similarity" if curve.at is None else f"similarity to {_asked(curve.at)}"
        page.table([curve.feature, "cases", alike], rows)


def questions(page: Page, found: list[Question]) -> None:
    rows = [[x.feature, f"{x.gain:.3f}", listing(map(brief, x.values), 5)] for x in found]
    if rows:
        page.table(["feature", "gain", "likely values"], rows[:_LISTED])
    else:
        page.line("The query names every feature, so nothing is left to ask.")


def edits(page: Page, found: Edits, query: Mapping[str, Any], schema: Schema) -> None:
    page.line(found.reason)
    rows: list[list[str | list[str]]] = [
        [
            [
                f"{name}: {_asked(value_at(query, name))} to {brief(x)}"
                for name, x in edit.changes.items()
            ],
            brief(value_at(edit.case, schema.id)),
            figure(edit.solution) if type(edit.solution) is float else brief(edit.solution),
            f"{edit.confidence:.2f}",
        ]
        for edit in found
    ]
    if rows:
        page.table(["changes", "as in case", "advice", "confidence"], rows)


def evaluation(page: Page, found: Evaluation) -> None:
    """All but the single figures."""
    confusion, recall, precision = found.confusion or {}, found.recall or {}, found.precision or {}
    classes = list(dict.fromkeys([*confusion, *(x for row in confusion.values() for x in row)]))
    shown = classes if len(classes) <= _COLUMNS else []
    rows = [
        [
            brief(truth),
            *(f"{row.get(x, 0):,}" for x in shown),
            f"{recall[truth]:.2f}",
            _optional(precision[truth]),
        ]
        for truth, row in confusion.items()
    ]
    if rows:
        page.line("By truth and advice:" if shown else f"By class, of {len(rows):,}:")
        page.table(["truth", *map(brief, shown), "recall", "precision"], rows[:_LISTED])
    if found.answered:
        page.line("If only the surest advice is given:")
        page.records(found.answered)
    if found.worst:
        page.line("The worst errors:")
        page.records(
            [
                {name: error[name] for name in ("id", "truth", "advice", "confidence")}
                | {
                    "precedents": ", ".join(
                        f"{x['id']} ({brief(x['solution'], 20)})" for x in error["precedents"]
                    )
                }
                for error in found.worst
            ]
        )


def separation(page: Page, found: Mapping[str, Any]) -> None:
    low, high = found["interval"]
    page.line(
        f"A min_similarity of {found['threshold']:.3g} keeps {found['kept']:.0%} of the known "
        f"answers, and raises a false alarm for {found['false_alarms']:.0%} of queries with none. "
        f"The AUC is {found['auc']:.2f} (95% interval {low:.2f} to {high:.2f})."
    )


def comparison(page: Page, found: Comparison) -> None:
    def side(source: str, value: Any, similarity: float | None) -> str:
        alike = "not counted" if similarity is None else f"{similarity:.2f}"
        return f"{brief(value, 30)} ({alike})" if source == "feature" else alike

    a, b = found.a, found.b
    page.line(f"Case {a.id} scores {a.score:.4f}, and case {b.id} scores {b.score:.4f}.")
    rows = [
        [
            row.name,
            _asked(row.query) if row.source == "feature" else row.source,
            side(row.source, row.a, row.similarity_a),
            side(row.source, row.b, row.similarity_b),
            f"{row.difference:+.4f}",
        ]
        for row in found.rows
    ]
    page.table(["feature", "query", a.id, b.id, "difference"], rows)


def audit(page: Page, found: Audit) -> None:
    def named(key: Mapping[str, str]) -> str:
        return "/".join(key.values())

    def section(title: str, names: list[str], rows: Iterable[list[str]]) -> None:
        listed = list(rows)
        more = f" (the first {_LISTED}; --json has all)" * (len(listed) > _LISTED)
        page.line(f"{title}: {len(listed):,}{more}")
        if listed:
            page.table(names, listed[:_LISTED])

    for title, pairs in (
        ("Contradictions", found.contradictions),
        ("Duplicates", found.duplicates),
    ):
        rows = (
            [named(x.a), named(x.b), f"{x.similarity:.4f}", " / ".join(map(brief, x.solutions))]
            for x in pairs
        )
        section(title, ["case", "twin", "similarity", "solutions"], rows)
    if found.contradictions:
        page.line("To settle a contradiction: cbr supersede BASE WRONG_ID --by RIGHT_ID")
    section("Stale cases", ["case", "age"], ([named(x.key), f"{x.age:.1f}"] for x in found.stale))
    doubted = sorted((x for x in found.cases if x.confidence < 0.5), key=lambda x: x.confidence)
    title = f"Of {len(found.cases):,} cases, those with a confidence under 0.5"
    section(title, ["case", "confidence"], ([named(x.key), f"{x.confidence:.2f}"] for x in doubted))


def info(page: Page, found: Info) -> None:
    more = f" and {found.superseded:,} superseded" * bool(found.superseded)
    page.line(
        f"{counted(found.cases)}{more}, {found.outcomes:,} later outcomes, format {found.format}"
    )
    if identity := found.schema.identity:
        count = len(found.partitions)
        page.line(
            f"Partitions: {count:,}" + f", the largest {_LISTED} of them:" * (count > _LISTED)
        )
        rows = [[*each.identity.values(), f"{each.cases:,}"] for each in found.partitions[:_LISTED]]
        page.table([*identity, "cases"], rows)


def cases(page: Page, found: list[Record], count: int, schema: Schema) -> None:
    roles = (schema.id, *schema.identity, *schema.solution_fields, schema.outcome, *schema.scored)
    names = list(dict.fromkeys(filter(None, roles)))[:_COLUMNS]
    if found:
        page.table(names, [[brief(value_at(case, name), 30) for name in names] for case in found])
    page.line(f"{len(found):,} of {counted(count)}. --json has every field.")


def case(page: Page, found: Record, outcomes: list[Record], note: Record | None) -> None:
    if note:
        by = f" by case {'/'.join(note['by'].values())}" if note["by"] else ""
        page.line(f"Superseded{by}" + (f": {note['reason']}" if note["reason"] else "."))
    page.table(["field", "value"], [[name, brief(value)] for name, value in found.items()])
    page.line(f"Outcomes: {len(outcomes):,}")
    if outcomes:
        rows = []
        for (id, reward, at), same in itertools.groupby(outcomes, lambda x: tuple(x.values())):
            name = f"(the mean of {len(list(same)):,})" if id is None else id or "(its own)"
            rows.append([name, brief(reward), brief(at)])
        page.table(["event", "reward", "at"], rows)
