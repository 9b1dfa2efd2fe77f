"""The commands that measure and improve a base."""

import contextlib
import math
import re
from pathlib import Path
from typing import Any

import cbr
from cbr import CaseBase, DataFile, Evaluation, InputError
from cbr.cli import command, parsing, reports, sources, terminal
from cbr.cli.command import TABLES, Arguments, Command, flag
from cbr.cli.names import Names
from cbr.cli.terminal import Page
from cbr.frontend import figure, number_or_text, split_list, value_at

# A few hundred unseen cases give a figure worth reading; a small set needs every fold.
_FOLDS = 5
_ENOUGH_TESTED = 500
_LARGEST_FOLD = 2000
_BASELINES = {
    "reward": "baseline_reward",
    "cost": "baseline_cost",
    "accuracy": "baseline",
    "error": "baseline",
}
_EARLIER_HEADING = re.compile(
    r"^# Tuned on .*\n# On .* cases that the tuning did not see.*\n", re.M
)


def _variants(arguments: Arguments, base: CaseBase) -> dict[str, dict[str, Any]]:
    """The ranking keywords to try, by label. The first is what the others are compared with."""

    def changed(*changes: tuple[str, str]) -> dict[str, Any]:
        named = [(name.replace("-", "_"), text) for name, text in changes]
        given = {name: [text] if name in TABLES else text for name, text in named}
        return parsing.ranking(arguments, base.schema) | parsing.ranking_of(given, base.schema)

    variants = {"as given": changed()}
    if arguments.against:
        variants[" ".join(arguments.against)] = changed(*parsing.pairs(arguments.against))
    for name, listed in parsing.pairs(arguments.sweep):
        variants |= {f"{name}={text}": changed((name, text)) for text in split_list(listed)}
    return variants


def _evaluate_retrieval(arguments: Arguments, base: CaseBase) -> dict[str, dict[str, Any]]:
    """The figures of each ranking variant, with p-values against the first."""
    constants = parsing.fields(arguments.fields, base.schema, arguments.any)
    with (
        DataFile(arguments.judgments) as judgments,
        DataFile(arguments.queries) if arguments.queries else contextlib.nullcontext() as queries,
    ):
        runs = {
            label: cbr.evaluate_retrieval(base, judgments, queries, constants=constants, **ranking)
            for label, ranking in _variants(arguments, base).items()
        }
    first = next(iter(runs.values()))
    return {
        label: run.to_dict() | ({} if run is first else {"p": run.p_values(first)})
        for label, run in runs.items()
    }


def _cases(arguments: Arguments, base: CaseBase) -> list[dict[str, Any]]:
    return base.cases(parsing.identity(arguments.fields, base.schema), history=True)


def _shared_keywords(arguments: Arguments, base: CaseBase) -> dict[str, Any]:
    """The keywords that `tune` and `evaluate` both take."""
    given = {"group": arguments.group, "by": arguments.by, "seed": arguments.seed or 0}
    given |= {"split": arguments.split, "as_given": arguments.as_given}
    given |= {"encoders": base.encoders, "measures": base.measures}
    return given | {"costs": parsing.costs(arguments.costs)}


def _evaluate_predictions(arguments: Arguments, base: CaseBase) -> dict[str, Evaluation]:
    cases = _cases(arguments, base)
    names = ("folds", "tune", "limit", "min_confidence", "max_novelty")
    keywords = _shared_keywords(arguments, base) | {
        name: getattr(arguments, name) for name in names
    }
    keywords["only"] = parsing.names(arguments.only) or None
    with terminal.progress() as progress:
        return {
            label: cbr.evaluate(cases, base.schema, progress=progress, **keywords, **ranking)
            for label, ranking in _variants(arguments, base).items()
        }


def evaluate(arguments: Arguments) -> None:
    """Measure how well solutions are predicted, or how well judged queries are answered.

    cbr eval loans.csv --solution approved --folds 5 --sweep k=1,5,15
    cbr eval saves/games --split time --by reward
    cbr eval loans.csv --solution approved --costs no:yes=5 --predictions rows.csv
    cbr eval saves/papers --queries queries.jsonl --judgments qrels.tsv --against fusion=dbsf
    cbr eval bugs.csv --judgments duplicates.csv --sweep vector_weight=0.3,0.6,0.9
    """
    if arguments.queries and not arguments.judgments:
        raise InputError("--queries needs --judgments, to say which cases answer them.")
    if arguments.predictions and arguments.judgments:
        raise InputError("--predictions are of solutions, which --judgments does not test.")
    if arguments.predictions:
        sources.need_writable(arguments.predictions, arguments.source)
    with sources.open_source(arguments, scores=True) as base:
        if arguments.judgments:
            runs = {}
            figures = _evaluate_retrieval(arguments, base)
        else:
            runs = _evaluate_predictions(arguments, base)
            figures = {label: run.to_dict() for label, run in runs.items()}
        if arguments.predictions:
            runs["as given"].export(arguments.predictions)
        _report_evaluation(arguments, base, runs, figures)


def _report_evaluation(
    arguments: Arguments,
    base: CaseBase,
    runs: dict[str, Evaluation],
    figures: dict[str, dict[str, Any]],
) -> None:
    (_, first), *others = figures.items()
    if arguments.json:
        terminal.print_json(first | ({"others": dict(others)} if others else {}))
        return
    page = Page(arguments)
    for warning in dict.fromkeys(x for run in runs.values() for x in run.warnings):
        page.line(f"Warning: {warning}")
    if runs:
        reports.main_figures(page, runs["as given"])
    reports.variants(page, figures)
    if len(runs) == 1:
        names = Names(base, parsing.identity(arguments.fields, base.schema))
        reports.evaluation(page, runs["as given"], names)
    reports.separations(page, figures)


def _with_heading(toml: str, heading: str) -> str:
    """The heading replaces that of an earlier tuning. An editor's directive stays first."""
    toml = _EARLIER_HEADING.sub("", toml)
    start = toml.index("\n") + 1 if toml.startswith("#:") else 0
    return toml[:start] + heading + toml[start:]


def _tuning_summary(before: Evaluation, after: Evaluation) -> str:
    """Compare the two on the first figure in `_BASELINES` that both have."""
    name = next(x for x in _BASELINES if None not in (getattr(before, x), getattr(after, x)))
    old, new = getattr(before, name), getattr(after, name)
    is_worse = new > old if name in ("cost", "error") else new < old
    verdict = ""
    if is_worse:
        verdict = " Tuning made it worse, so keep the schema that you had."
    elif math.isclose(old, new, rel_tol=0.01):
        verdict = " That is a gain of under 1%, so either schema will do."
    return (
        f"On {before.cases:,} cases that the tuning did not see, {name} was {figure(old)} before "
        f"and {figure(new)} after (baseline {figure(getattr(before, _BASELINES[name]))})." + verdict
    )


def tune(arguments: Arguments) -> None:
    """Learn weights, measures and the method from the cases, and print the schema.

    cbr tune loans.csv --solution approved > tuned.toml
    cbr tune saves/games --group match_id -o tuned.toml
    """
    if arguments.output:
        sources.need_apart(arguments.output, arguments.source)
    with sources.open_source(arguments, scores=True) as base:
        schema = base.schema
        cases = _cases(arguments, base)
    with terminal.progress() as progress:
        shared: dict[str, Any] = {**_shared_keywords(arguments, base), "progress": progress}
        tuned = cbr.tune(cases, schema, **shared)
        # A fold is tested whole, so a large set gets more of them, unless groups might be too few.
        distinct = len({repr([value_at(case, name) for name in schema.scored]) for case in cases})
        needed = 0 if arguments.group else distinct // _LARGEST_FOLD
        is_by_time = schema.time and arguments.split != "random"
        shared |= {"folds": None if is_by_time else max(_FOLDS, needed), "limit": _ENOUGH_TESTED}
        before = cbr.evaluate(cases, schema, tune=False, **shared)
        after = cbr.evaluate(cases, schema, tune=True, **shared)
    summary = _tuning_summary(before, after)
    terminal.tell(summary)
    solved = sum(value_at(case, schema.solution) is not None for case in cases)
    text = _with_heading(tuned.to_toml(), f"# Tuned on {solved:,} cases.\n# {summary}\n")
    if arguments.output:
        arguments.output.write_text(text, encoding="utf-8")
    if arguments.json:
        terminal.print_json(
            {"before": before.to_dict(), "after": after.to_dict(), "schema": tuned.to_dict()}
        )
    elif not arguments.output:
        print(text, end="")


def audit(arguments: Arguments) -> None:
    """Report contradictions, duplicates, stale cases and doubtful cases.

    cbr audit loans.csv --solution approved
    cbr audit saves/tactics tenant=acme --max-age 90 --json
    cbr audit saves/tactics tenant=acme --record
    """
    if arguments.record and (arguments.max_age is not None or arguments.now):
        raise InputError(
            "--max-age and --now play no part in what --record stores. Leave them out."
        )
    if arguments.record and not sources.is_base(arguments.source):
        raise InputError(
            "--record stores in a base's folder or server, and the source is neither. "
            "Check the location, or create a base with `cbr add`."
        )
    with sources.open_source(arguments, scores=True) as base:
        identity = parsing.identity(arguments.fields, base.schema)
        threshold = arguments.threshold
        if arguments.record:
            report = base.record_audit(identity, threshold=threshold)
        else:
            now = arguments.now and number_or_text(arguments.now)
            with terminal.progress() as progress:
                report = base.audit(
                    identity,
                    threshold=threshold,
                    max_age=arguments.max_age,
                    now=now,
                    progress=progress,
                )
        if arguments.json:
            terminal.print_json(report.to_dict())
        else:
            reports.audit(Page(arguments), report, Names(base, identity))


_SHARED = (command.SOURCE, command.IDENTITY, command.JSON, *command.OPENING)
_SPLIT = (
    flag("--split", choices=["time", "random"], help="by time if the schema has one"),
    flag("--as-given", action="store_true", help="warn of leaks, but do not correct for them"),
    flag("--group", metavar="FIELD", help="keep cases that share it in one fold"),
    flag(
        "--by", choices=["solution", "reward"], help="imitate the cases, or follow their outcomes"
    ),
    command.COSTS,
    command.SEED,
)
_EVAL = (
    flag("--folds", type=int, metavar="N", help="at random; by default, leave one out"),
    flag("--tune", action="store_true", help="tune inside each fold"),
    flag("--only", action="append", default=[], metavar="FIELD,...", help="query with these alone"),
    flag("--limit", type=int, metavar="N", help="test no further fold after this many cases"),
    command.MIN_CONFIDENCE,
    command.MAX_NOVELTY,
    flag("--predictions", type=Path, metavar="FILE", help="write a row for each tested case there"),
    flag("--judgments", metavar="FILE", help="rows of query id, case id and perhaps a grade"),
    flag("--queries", metavar="FILE", help="by default, the judgments name stored cases"),
    flag(
        "--any", action="append", default=[], metavar="FIELD", help="judged queries span its values"
    ),
    flag("--against", action="append", default=[], metavar="KEY=VALUE", help="a second ranking"),
    flag("--sweep", action="append", default=[], metavar="KEY=A,B,...", help="try each value"),
)
_AUDIT = (
    command.THRESHOLD,
    flag("--max-age", type=float, metavar="N", help="days or ticks after which a case is stale"),
    flag("--now", help="by default, the partition's latest time"),
    flag("--record", action="store_true", help="store the votes, for the confidence signal"),
)
_OUTPUT = flag("-o", "--output", type=Path, metavar="FILE", help="write the schema there")
COMMANDS = (
    Command("eval", evaluate, (*_SHARED, *_SPLIT, *_EVAL, command.MARKDOWN, command.ranking)),
    Command("tune", tune, (*_SHARED, *_SPLIT, _OUTPUT)),
    Command("audit", audit, (*_SHARED, *_AUDIT, command.MARKDOWN)),
)
