"""The commands that measure and improve a base."""

from pathlib import Path
from typing import Any

import numpy as np

from cbr import values
from cbr.base import CaseBase
from cbr.cli import command, reports, sources, terminal, words
from cbr.cli.command import TABLES, Arguments, Command, flag
from cbr.cli.terminal import Page
from cbr.errors import InputError, unknown
from cbr.files import reading
from cbr.files.columns import Want
from cbr.files.fields import Expectation
from cbr.files.options import Options
from cbr.learning import evaluation, examples, judging, tuning
from cbr.records import Record, respelled
from cbr.schema.writing import to_toml
from cbr.storage import keys

_HELD_OUT_FOLDS = 5


def _rows(path: str, expected: Expectation) -> list[tuple[str, Record]]:
    rows = []
    with reading.opened(path, Options(), terminal.warn) as file:
        for place, record in file.placed(expected):
            if isinstance(record, InputError):
                raise record
            rows.append((place, record))
    return rows


def _queries(arguments: Arguments, base: CaseBase) -> dict[str, Record]:
    schema = base.schema
    fixed = words.fields(arguments.fields, schema, arguments.any)
    if not arguments.queries:
        cases = base.cases(dict.fromkeys(schema.identity, keys.ANY) | fixed)
        return {values.key(case[schema.id]): case | fixed for case in cases}
    found = {}
    for place, record in _rows(arguments.queries, Expectation.of(schema)):
        id = next((record[x] for x in (schema.id, "id", "_id") if record.get(x) is not None), None)
        if id is None:
            raise InputError(f"{place} has no id. Give each query one, as the judgments name it.")
        if "text" not in schema.fields and record.get("text") and schema.search.fields:
            record[schema.search.fields[0]] = record["text"]
        found[values.spelling(id)] = record | fixed | {schema.id: id}
    return found


def _variants(arguments: Arguments, base: CaseBase) -> dict[str, dict[str, Any]]:
    """The ranking keywords to try, by label. The first is what the others are compared with."""

    def changed(*changes: tuple[str, str]) -> dict[str, Any]:
        named = [(name.replace("-", "_"), text) for name, text in changes]
        given = {name: [text] if name in TABLES else text for name, text in named}
        return words.ranking(arguments, base.schema) | words.ranking_of(given, base.schema)

    variants = {"as given": changed()}
    if arguments.against:
        variants[" ".join(arguments.against)] = changed(*words.pairs(arguments.against))
    for name, listed in words.pairs(arguments.sweep):
        variants |= {f"{name}={text}": changed((name, text)) for text in values.items(listed)}
    return variants


def _judged(arguments: Arguments, base: CaseBase) -> dict[str, dict[str, Any]]:
    grades = judging.grades_of(_rows(arguments.judgments, Expectation({}, Want.EXACT)))
    queries, report, first = _queries(arguments, base), {}, None
    for label, ranking in _variants(arguments, base).items():
        run = judging.run(base, queries, grades, ranking, stored=not arguments.queries)
        report[label] = {"queries": len(grades), **run.means}
        report[label] |= {"p": run.p_values(first)} if first else {}  # type: ignore[dict-item]
        first = first or run
    return report


def _cases(arguments: Arguments, base: CaseBase) -> list[Record]:
    given = words.fields(arguments.fields, base.schema)
    keys.named_scope(base.schema, given, complete=False)
    return base.cases(dict.fromkeys(base.schema.identity, keys.ANY) | given)


def _predicted(arguments: Arguments, base: CaseBase) -> dict[str, dict[str, Any]]:
    schema, cases = base.schema, _cases(arguments, base)
    known = respelled(words.names(arguments.only), schema.fields).values()
    for name in set(known) - {*schema.features, *schema.search.names}:
        raise unknown("feature", name, schema.features, "--only")
    return {
        label: evaluation.evaluate(
            cases,
            schema,
            folds=arguments.folds,
            group=arguments.group,
            query=(lambda case: {name: case.get(name) for name in known}) if known else None,
            tune=arguments.tune,
            seed=arguments.seed or 0,
            **ranking,
        ).to_dict()
        for label, ranking in _variants(arguments, base).items()
    }


def evaluate(arguments: Arguments) -> None:
    """Measure how well solutions are predicted, or how well judged queries are answered.

    cbr eval loans.csv --solution approved --folds 5 --sweep k=1,5,15
    cbr eval saves/papers --queries queries.jsonl --judgments qrels.tsv --against fusion=dbsf
    cbr eval bugs.csv --judgments duplicates.csv --sweep vector_weight=0.3,0.6,0.9
    """
    if arguments.queries and not arguments.judgments:
        raise InputError("--queries needs --judgments, to say which cases answer them.")
    with sources.open_source(arguments) as base:
        report = (_judged if arguments.judgments else _predicted)(arguments, base)
    (_, first), *others = report.items()
    if arguments.json:
        terminal.print_json(first | ({"others": dict(others)} if others else {}))
        return

    def cell(figures: dict[str, Any], name: str) -> str:
        text = f"{figures[name]:.4f}" if isinstance(figures[name], float) else str(figures[name])
        return text + (f" (p={figures['p'][name]:.2g})" if name in figures.get("p", ()) else "")

    rows = [[label, *(cell(each, name) for name in first)] for label, each in report.items()]
    Page(arguments).table(["ranking", *(name.replace("_", " ") for name in first)], rows)


def tune(arguments: Arguments) -> None:
    """Learn weights, measures and k from the cases, and print the schema.

    cbr tune loans.csv --solution approved > tuned.toml
    cbr tune saves/games --group match_id -o tuned.toml
    """
    with sources.open_source(arguments) as base:
        schema, seed = base.schema, arguments.seed or 0
        known = examples.gather(_cases(arguments, base), schema, arguments.group)
    tuned = tuning.from_examples(known, schema, {}, seed)
    folds = known.folds(_HELD_OUT_FOLDS, seed)
    # A few hundred unseen cases give a figure worth reading; a small set needs every fold.
    held = np.flatnonzero(np.cumsum(np.bincount(folds)) - np.bincount(folds) < 500).tolist()
    before, after = (
        evaluation.on_folds(known, folds, "held-out", tune=each, seed=seed, only=held)
        for each in (False, True)
    )
    name = "error" if known.numeric else "accuracy"
    summary = (
        f"On {before.cases:,} cases that the tuning did not see, {name} was "
        f"{getattr(before, name):.4g} before and {getattr(after, name):.4g} after "
        f"(baseline {before.baseline:.4g})."
    )
    terminal.tell(summary)
    text = to_toml(tuned, {"": f"Tuned on {known.table.size:,} cases.\n{summary}"})
    if arguments.output:
        arguments.output.write_text(text, encoding="utf-8")
    if arguments.json:
        terminal.print_json(
            {"before": before.to_dict(), "after": after.to_dict(), "schema": tuned.to_dict()}
        )
    elif not arguments.output:
        print(text, end="")


def audit(arguments: Arguments) -> None:
    """Report contradictions, duplicates, stale cases and doubtful cases. Changes nothing.

    cbr audit loans.csv --solution approved
    cbr audit saves/tactics tenant=acme --max-age 90 --json
    """
    with sources.open_source(arguments) as base:
        given = words.fields(arguments.fields, base.schema)
        keys.named_scope(base.schema, given, complete=False)
        report = base.audit(
            dict.fromkeys(base.schema.identity, keys.ANY) | given,
            threshold=arguments.threshold,
            max_age=arguments.max_age,
            now=arguments.now and words.number(arguments.now),
        )
    if arguments.json:
        terminal.print_json(report.to_dict())
    else:
        reports.audit(Page(arguments), report)


_SHARED = (command.SOURCE, command.IDENTITY, command.JSON, *command.OPENING)
_SPLIT = (
    flag("--group", metavar="FIELD", help="keep cases that share it in one fold"),
    command.SEED,
)
_EVAL = (
    flag("--folds", type=int, metavar="N", help="by default, leave one out"),
    flag("--tune", action="store_true", help="tune inside each fold"),
    flag("--only", action="append", default=[], metavar="FIELD,...", help="query with these alone"),
    flag("--judgments", metavar="FILE", help="rows of query id, case id and perhaps a grade"),
    flag("--queries", metavar="FILE", help="by default, the judgments name stored cases"),
    flag(
        "--any", action="append", default=[], metavar="FIELD", help="judged queries span its values"
    ),
    flag("--against", action="append", default=[], metavar="KEY=VALUE", help="a second ranking"),
    flag("--sweep", action="append", default=[], metavar="KEY=A,B,...", help="try each value"),
)
_AUDIT = (
    flag("--threshold", type=float, default=0.98, metavar="N", help="how alike twins are"),
    flag("--max-age", type=float, metavar="N", help="days or ticks after which a case is stale"),
    flag("--now", help="by default, the partition's latest time"),
)
_OUTPUT = flag("-o", "--output", type=Path, metavar="FILE", help="write the schema there")
COMMANDS = (
    Command("eval", evaluate, (*_SHARED, *_SPLIT, *_EVAL, command.MARKDOWN, command.ranking)),
    Command("tune", tune, (*_SHARED, *_SPLIT, _OUTPUT)),
    Command("audit", audit, (*_SHARED, *_AUDIT, command.MARKDOWN)),
)
