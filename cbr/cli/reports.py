"""What the library returns, as tables."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from cbr import Advice, Audit, Comparison, Evaluation, Info, Match, Result, Schema
from cbr.cli.names import Names, name_field
from cbr.cli.terminal import Page, brief, counted, signed
from cbr.frontend import NOT_COMPILED, figure, laid_out, leading, listing, value_at
from cbr.types import Curve, Edits, Pair, Question, Record

_MOST_DIFFERENCES = 2
_MOST_ROWS = 20
_MOST_COLUMNS = 10
_MOST_ADJUSTMENTS = 4
_CURVE_ROWS = 12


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
        for row in sorted(rows, key=lambda row: row.value - row.weight)[:_MOST_DIFFERENCES]
    ]


def _match_table(page: Page, matches: Result, names: Names) -> None:
    query, schema = matches.plan.query, names.schema
    varying = [name for name in schema.identity if not isinstance(query[name], str)]
    fields = [*varying, *schema.solution_fields]
    merged = any(match.count > 1 for match in matches)
    with_similarity = bool(matches.plan.reason or matches.plan.ranking["rerank"])
    optional: dict[str, list[Any]] = {
        "count": [f"{match.count:,}" if merged else "" for match in matches],
        "why": [_why(match) for match in matches],
        "differs most": [_differences(match, query) for match in matches],
        "excerpt": [match.excerpt.text if match.excerpt else "" for match in matches],
    }
    optional = {name: cells for name, cells in optional.items() if any(cells)}
    rows = []
    for at, match in enumerate(matches):
        row = [str(at + 1), match.id, *names.cells(match.case), f"{match.score:.4f}"]
        if with_similarity:
            row.append(f"{match.similarity:.4f}")
        row += [brief(value_at(match.case, name)) for name in fields]
        row += [cells[at] for cells in optional.values()]
        rows.append(row)
    scores = ["score", "similarity"] if with_similarity else ["score"]
    page.table(["#", "id", *names.heading, *scores, *fields, *optional], rows)


def result(page: Page, matches: Result, names: Names) -> None:
    plan = matches.plan
    if not matches:
        least = plan.ranking["min_similarity"]
        limit = f" with a similarity of {figure(least, 6)} or more" if least else ""
        page.line(f"No cases match{limit}.")
        return
    _match_table(page, matches, names)
    if matches.tied:
        page.line(
            f"{matches.tied:,} cases tie at {matches[-1].score:.4f}, and their ids decided which "
            "are listed. Ask with more features, or raise -k."
        )
    if plan.reason:
        page.line(f"Searched as {plan.strategy}: {plan.reason}.")
    if named := [*plan.entities, *plan.times]:
        page.line(f"Recognised in the text: {listing(named)}.")


def advice(page: Page, given: Advice, names: Names) -> None:
    if given.interval:
        estimate, low, high = (figure(x, 5) for x in (given.solution, *given.interval))
        page.line(f"Recommended: {estimate} (90% interval {low} to {high})")
    elif given.solution is not None:
        page.line(f"Recommended: {brief(given.solution)} (confidence {given.confidence:.2f})")
    page.line(given.reason)
    if given.novelty is not None and given.options:
        page.line(f"Novelty {given.novelty:.2f}, where 0 is a known case and 1 is unlike them all.")
    if given.key:
        *_, id = given.key.values()
        page.line(f"Logged as decision {id}.")
    if given.steps:
        steps = []
        for step in given.steps:
            cited = listing([*map(names.by_id, step.precedents[:3]), *step.precedents[3:]], 3)
            steps.append([brief(step.step), step.action, f"{step.support:.0%}", step.reason, cited])
        page.table(["step", "action", "support", "why", "precedents"], steps)
        return
    if given.interval:
        _comparables(page, given, names)
    elif given.options:
        _option_table(page, given, names)
        _contributions(page, given, names)
        _outlook(page, given, names)


def _option_table(page: Page, given: Advice, names: Names) -> None:
    columns = {
        "support": [f"{x.support:.0%}" for x in given.options],
        "probability": [f"{x.probability:.0%}" for x in given.options],
        "expected reward": [_optional(x.expected_reward) for x in given.options],
        "expected cost": [_optional(x.expected_cost) for x in given.options],
        "cases": [str(x.cases) for x in given.options],
        "evidence": [
            listing((f"{names.label(m.id, m.case)} ({m.score:.2f})" for m in x.evidence), 3)
            for x in given.options
        ],
    }
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    rows = zip((brief(x.solution) for x in given.options), *columns.values(), strict=True)
    page.table(["option", *columns], rows)


def _contributions(page: Page, given: Advice, names: Names) -> None:
    if terms := leading(given.contributions):
        first = given.options[0]
        what = "support" if first.expected_reward is None else "expected reward"
        page.line(f"The {what} of {brief(first.solution)} is the sum of:")
        parts = ["weight", "reward", "followed"] * any(x.weight is not None for x in terms)
        rows = []
        for term in terms:
            name = names.by_id(term.name) if term.source == "case" else term.name
            figures = [_optional(getattr(term, part)) for part in parts]
            rows.append([term.source, name, *figures, signed(term.value, 3)])
        page.table(["source", "name", *parts, "adds"], rows)


def _outlook(page: Page, given: Advice, names: Names) -> None:
    rows = []
    for move in given.outlook:
        state = " ".join(f"{name}={brief(value)}" for name, value in (move.next or {}).items())
        case = names.label(move.id, move.case)
        rows.append([brief(move.solution), figure(move.reward), state or "the end", case])
    if rows:
        page.line("The game would likely go on like this:")
        page.table(["option", "reward", "leads to", "as in case"], rows)


def _unshown(case: Record, adjustments: Mapping[str, Any], given: Advice) -> str:
    """How a comparable differs from the query in the features that show no adjustment."""
    query, found = given.plan.query, []
    for name in given.weights:
        own = brief(value_at(case, name), 16)
        if adjustments.get(f"± {name}") is None and own.lower() != brief(query[name], 16).lower():
            found.append(f"{name} {own}")
    return listing(found, _MOST_ADJUSTMENTS)


def _comparables(page: Page, given: Advice, names: Names) -> None:
    """Each case's values that differ from the query's, beside what they change."""
    rows, query = given.comparables, given.plan.query
    table = laid_out(rows, _MOST_ADJUSTMENTS)
    if not table:
        return
    features = [name.removeprefix("± ") for name in table[0] if name.startswith("± ")]
    asked = [brief(query[name], 16) if name in query else "" for name in features]
    lines = [["(query)", *names.cells(None), "", *asked, figure(given.solution), ""]]
    for row, cells in zip(rows, table, strict=True):
        moves = []
        for name in features:
            move = cells[f"± {name}"]
            own = f"{brief(value_at(row.case, name), 16)}: " if name in query else ""
            moves.append("" if move is None else f"{own}{signed(move)}")
        figures = [figure(row.value), *moves, figure(row.adjusted), f"{row.weight:.0%}"]
        lines.append([row.id, *names.cells(row.case), *figures])
    head = ["case", *names.heading, "value", *features, "adjusted", "weight"]
    unshown = [_unshown(row.case, cells, given) for row, cells in zip(rows, table, strict=True)]
    if any(unshown):
        head.append("also differs in")
        lines = [[*line, each] for line, each in zip(lines, ["", *unshown], strict=True)]
    page.table(head, lines)
    page.line(
        "Each case's value is adjusted for how it differs. Their weighted mean is the estimate."
    )


def _optional(number: float | None) -> str:
    return "" if number is None else f"{number:.2f}"


def _curve_rows(curve: Curve) -> Iterable[list[str]]:
    """Neighbouring points are joined, to make a dozen rows at most."""
    size = math.ceil(len(curve.points) / _CURVE_ROWS) or 1
    for at in range(0, len(curve.points), size):
        part = curve.points[at : at + size]
        values = dict.fromkeys(brief(point["value"], 30) for point in (part[0], part[-1]))
        similarities = [point["similarity"] for point in part]
        ends = dict.fromkeys(f"{each:.2f}" for each in (min(similarities), max(similarities)))
        yield [" to ".join(values), f"{sum(x['cases'] for x in part):,}", " to ".join(ends)]


def curves(page: Page, feature_curves: list[Curve]) -> None:
    for curve in feature_curves:
        rest = {"other values": curve.others, "never": curve.never, "missing": curve.missing}
        rows = list(_curve_rows(curve))
        rows += [[f"({name})", f"{count:,}", ""] for name, count in rest.items() if count]
        heading = "similarity" if curve.at is None else f"similarity to {_asked(curve.at)}"
        page.table([curve.feature, "cases", heading], rows)


def questions(page: Page, ranked: list[Question]) -> None:
    rows = [[x.feature, f"{x.gain:.3f}", listing(map(brief, x.values), 5)] for x in ranked]
    if rows:
        page.table(["feature", "gain", "likely values"], rows[:_MOST_ROWS])
    else:
        page.line("The query names every feature, so nothing is left to ask.")


def edits(page: Page, proposed: Edits, query: Mapping[str, Any], names: Names) -> None:
    page.line(proposed.reason)
    rows: list[list[str | list[str]]] = []
    for edit in proposed:
        changes = [
            f"{name}: {_asked(value_at(query, name))} to {brief(value)}"
            for name, value in edit.changes.items()
        ]
        case = names.label(brief(value_at(edit.case, names.schema.id)), edit.case)
        solution = figure(edit.solution) if type(edit.solution) is float else brief(edit.solution)
        confidence = f"{edit.confidence:.2f}" if edit.has_precedent else "no precedent"
        rows.append([changes, case, solution, confidence])
    if rows:
        page.table(["changes", "as in case", "advice", "confidence"], rows)


def main_figures(page: Page, report: Evaluation) -> None:
    """What an evaluation found, in sentences. `variants` has every figure."""
    reward, error, earned = report.reward, report.reward_error, report.baseline_reward
    if reward is not None and error is not None and earned is not None:
        page.line(
            f"Following the advice would earn {figure(reward, 3)} ± {figure(2 * error, 2)} on "
            f"average. What was really done earned {figure(earned, 3)}."
        )
    if report.cost is not None and report.baseline_cost is not None:
        page.line(
            f"The advice's mistakes cost {figure(report.cost, 3)} a case. "
            f"Always giving the one cheapest advice costs {figure(report.baseline_cost, 3)}."
        )
    if report.error is not None:
        page.line(
            f"The estimates are off by {figure(report.error)} on average. "
            f"Always guessing the mean is off by {figure(report.baseline)}."
        )
    elif report.accuracy is not None:
        page.line(
            f"The advice is the case's own solution {report.accuracy:.1%} of the time. "
            f"Always advising the commonest one gives {report.baseline:.1%}."
        )


def variants(page: Page, by_label: Mapping[str, Mapping[str, Any]]) -> None:
    """A row of single figures for each ranking that was evaluated."""

    def cell(figures: Mapping[str, Any], name: str) -> str:
        value = figures.get(name, "")
        text = str(value)
        if isinstance(value, float):
            text = f"{value:.4f}" if abs(value) < 10 else figure(value)
        p = figures.get("p", {}).get(name)
        if p is None:
            return text
        return f"{text} (p<0.0001)" if p < 0.0001 else f"{text} (p={figure(p, 2)})"

    first = next(iter(by_label.values()))
    names = [name for name, value in first.items() if not isinstance(value, list | dict)]
    names = [name for name in names if name != "separation"]
    rows = [[label, *(cell(each, name) for name in names)] for label, each in by_label.items()]
    page.table(["ranking", *(name.replace("_", " ") for name in names)], rows)


def _confusion_table(page: Page, report: Evaluation) -> None:
    confusion = report.confusion or {}
    recall = report.recall or {}
    precision = report.precision or {}
    classes = list(dict.fromkeys([*confusion, *(x for row in confusion.values() for x in row)]))
    shown = classes if len(classes) <= _MOST_COLUMNS else []
    rows = [
        [
            brief(truth),
            *(f"{row.get(advised, 0):,}" for advised in shown),
            f"{recall[truth]:.2f}",
            _optional(precision[truth]),
        ]
        for truth, row in confusion.items()
    ]
    if rows:
        page.line("By truth and advice:" if shown else f"By class, of {len(rows):,}:")
        page.table(["truth", *map(brief, shown), "recall", "precision"], rows[:_MOST_ROWS])


def _error_row(error: Mapping[str, Any], names: Names) -> dict[str, Any]:
    row = {"id": names.label(error["id"], error["case"])}
    row |= {name: error[name] for name in ("truth", "advice", "confidence")}
    precedents = []
    for cited in error["precedents"]:
        case = names.case(cited.get("identity", {}) | {names.schema.id: cited["id"]})
        precedents.append(f"{names.label(cited['id'], case)} ({brief(cited['solution'], 20)})")
    return row | {"precedents": ", ".join(precedents)}


def evaluation(page: Page, report: Evaluation, names: Names) -> None:
    """The tables of an evaluation. `variants` prints its single figures."""
    if report.periods:
        page.line("By period:")
        page.records(report.periods)
    _confusion_table(page, report)
    if report.answered:
        page.line("If only the surest advice is given:")
        page.records(report.answered)
    if report.worst:
        page.line("The worst errors:")
        page.records([_error_row(error, names) for error in report.worst])


def _separation(figures: Mapping[str, Any]) -> str:
    found = figures["separation"]
    low, high = found["interval"]
    auc = f"The AUC is {found['auc']:.2f} (95% interval {low:.2f} to {high:.2f})."
    if figures["threshold"] is None:
        return f"No min_similarity tells the known answers from other matches. {auc}"
    doubt = " That could be chance, so do not rely on the threshold." if low <= 0.5 else ""
    return (
        f"A min_similarity of {figure(found['threshold'], 3)} keeps {found['kept']:.0%} of the "
        f"known answers, and raises a false alarm for {found['false_alarms']:.0%} of queries "
        f"with none. {auc}{doubt}"
    )


def separations(page: Page, by_label: Mapping[str, Mapping[str, Any]]) -> None:
    for label, figures in by_label.items():
        if figures.get("separation"):
            page.line((f"{label}: " if len(by_label) > 1 else "") + _separation(figures))


def comparison(page: Page, compared: Comparison, names: Names) -> None:
    def side(source: str, value: Any, similarity: float | None) -> str:
        alike = "not counted" if similarity is None else f"{similarity:.2f}"
        return f"{brief(value, 30)} ({alike})" if source == "feature" else alike

    a, b = compared.a, compared.b
    first, second = names.label(a.id, a.case), names.label(b.id, b.case)
    page.line(f"Case {first} scores {a.score:.4f}, and case {second} scores {b.score:.4f}.")
    rows = [
        [
            row.name,
            _asked(row.query) if row.source == "feature" else row.source,
            side(row.source, row.a, row.similarity_a),
            side(row.source, row.b, row.similarity_b),
            f"{row.difference:+.4f}",
        ]
        for row in compared.rows
    ]
    page.table(["feature", "query", a.id, b.id, "difference"], rows)


def audit(page: Page, report: Audit, names: Names) -> None:
    solved_by = names.schema.solution_fields

    def section(title: str, head: list[str], found: Sequence[Any], row: Callable[..., Any]) -> None:
        more = f" (the first {_MOST_ROWS}; --json has all)" if len(found) > _MOST_ROWS else ""
        page.line(f"{title}: {len(found):,}{more}")
        if found:
            page.table(head, map(row, found[:_MOST_ROWS]))

    def pair_row(pair: Pair) -> list[str]:
        solutions = " / ".join(map(brief, pair.solutions))
        return [names.by_key(pair.a), names.by_key(pair.b), f"{pair.similarity:.4f}", solutions]

    def case_row(key: Mapping[str, str], finding: str) -> list[str]:
        case = names.case(key) or {}
        solution = [brief(value_at(case, name), 30) for name in solved_by]
        return ["/".join(key.values()), *names.cells(case), *solution, finding]

    head = ["case", "other case", "similarity", "solutions"]
    section("Contradictions", head, report.contradictions, pair_row)
    section("Duplicates", head, report.duplicates, pair_row)
    if report.contradictions:
        page.line("To settle a contradiction: cbr supersede BASE WRONG_ID --by RIGHT_ID")
    head = ["case", *names.heading, *solved_by]
    section("Stale cases", [*head, "age"], report.stale, lambda x: case_row(x.key, f"{x.age:.1f}"))
    unsure = sorted((x for x in report.cases if x.confidence < 0.5), key=lambda x: x.confidence)
    title = f"Of {len(report.cases):,} cases, those with a confidence under 0.5"
    section(title, [*head, "confidence"], unsure, lambda x: case_row(x.key, f"{x.confidence:.2f}"))


def info(page: Page, summary: Info) -> None:
    more = f" and {summary.superseded:,} superseded" if summary.superseded else ""
    outcomes = f"{summary.outcomes:,} later outcomes"
    logged = f", {counted(summary.decisions, 'logged decision')}" if summary.decisions else ""
    page.line(f"{counted(summary.cases)}{more}, {outcomes}{logged}, format {summary.format}")
    if not summary.compiled:
        page.line(NOT_COMPILED)
    if identity := summary.schema.identity:
        count = len(summary.partitions)
        largest = f", the largest {_MOST_ROWS} of them:" if count > _MOST_ROWS else ""
        page.line(f"Partitions: {count:,}{largest}")
        partitions = summary.partitions[:_MOST_ROWS]
        rows = [[*each.identity.values(), f"{each.cases:,}"] for each in partitions]
        page.table([*identity, "cases"], rows)


def cases(page: Page, records: list[Record], count: int, schema: Schema) -> None:
    keys = (schema.id, name_field(records, schema), *schema.identity)
    roles = (*keys, *schema.solution_fields, schema.outcome, *schema.scored)
    names = list(dict.fromkeys(filter(None, roles)))[:_MOST_COLUMNS]
    if records:
        page.table(names, [[brief(value_at(case, name), 30) for name in names] for case in records])
    page.line(f"{len(records):,} of {counted(count)}. --json has every field.")


def case(page: Page, record: Record, outcomes: list[Record], supersession: Record | None) -> None:
    if supersession:
        by = f" by case {'/'.join(supersession['by'].values())}" if supersession["by"] else ""
        page.line(
            f"Superseded{by}" + (f": {supersession['reason']}" if supersession["reason"] else ".")
        )
    page.table(["field", "value"], [[name, brief(value)] for name, value in record.items()])
    page.line(f"Outcomes: {len(outcomes):,}")
    if outcomes:
        rows = []
        for (id, reward, at, *repeat), same in itertools.groupby(
            outcomes, lambda x: tuple(x.values())
        ):
            name = f"{id or 'that'} of the repeat {repeat[0]}" if repeat else id or "(its own)"
            if id is None:
                name = f"(the mean of {len(list(same)):,})"
            rows.append([name, brief(reward), brief(at)])
        page.table(["event", "reward", "at"], rows)
