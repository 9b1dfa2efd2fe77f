"""The commands that give advice, and that talk it over."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from cbr import ANY, Advice, InputError, Schema
from cbr.cli import command, parsing, reports, sources, terminal
from cbr.cli.command import Arguments, Command, flag
from cbr.cli.commands import queries
from cbr.cli.names import Names, name_field
from cbr.cli.terminal import Page
from cbr.frontend import write_records

_MOST_WARNINGS = 10


def _among(arguments: Arguments) -> list[Any] | None:
    return parsing.options(arguments.among, "--among") if arguments.among else None


def _advice_keywords(arguments: Arguments) -> dict[str, Any]:
    """The keywords that `recommend` and `what_if` both take."""
    done = parsing.options(arguments.done, "--done") if arguments.done else None
    return {"among": _among(arguments), "done": done, "costs": parsing.costs(arguments.costs)}


def _row(query: dict[str, Any], advice: Advice, shown: Iterable[str]) -> dict[str, Any]:
    """The query's `shown` fields, then the advice, whose columns get "cbr_" if a name is taken."""
    columns = {
        "advice": advice.solution,
        "confidence": advice.confidence,
        "novelty": advice.novelty,
    }
    if advice.interval:
        columns["low"], columns["high"] = advice.interval
    columns["reason"] = advice.reason
    if advice.key:
        *_, columns["decision"] = advice.key.values()
    row = {name: query.get(name) for name in shown}
    for name, value in columns.items():
        row[f"cbr_{name}" if name in row else name] = value
    return row


def _warn(answers: list[Advice]) -> None:
    """Print the first few distinct warnings, each with the first query that raised it."""
    first_query: dict[str, int] = {}
    for number, advice in enumerate(answers, 1):
        for warning in advice.warnings:
            first_query.setdefault(warning, number)
    messages = [f"Query {number}: {warning}" for warning, number in first_query.items()]
    terminal.warn(*messages[:_MOST_WARNINGS])
    if (more := len(messages) - _MOST_WARNINGS) > 0:
        terminal.warn(f"There are {more:,} more warnings. --json has them all.")


def _report_many(
    arguments: Arguments, asked: list[dict[str, Any]], answers: list[Advice], schema: Schema
) -> None:
    """Write or print the advice for each row of --queries."""
    _warn(answers)
    fields = list({name: None for query in asked for name in query if query[name] is not ANY})
    pairs = list(zip(asked, answers, strict=True))
    if arguments.output:
        write_records([_row(query, advice, fields) for query, advice in pairs], arguments.output)
    if arguments.json or arguments.brief:
        results = [advice.to_dict(brief=arguments.brief) for advice in answers]
        terminal.print_json({"results": results})
    elif not arguments.output:
        shown = [name for name in (schema.id, name_field(asked, schema)) if name in fields]
        rows = [_row(query, advice, shown) for query, advice in pairs]
        Page(arguments).records([{"#": number} | row for number, row in enumerate(rows, 1)])


def recommend(arguments: Arguments) -> None:
    """Recommend a solution, with the cases behind it.

    cbr recommend cars.csv --solution price year=2015 miles=90000
    cbr recommend saves/tactics army_size=40 --among rush,flank --explore 0.2 --seed 7
    cbr recommend saves/builds enemy.race=zerg --done pylon,gateway
    cbr recommend saves/loans --queries new.csv --costs bad:good=5 --max-novelty 0.99 -o advice.csv
    """
    if arguments.output and not arguments.queries:
        raise InputError("-o writes a row for each of --queries. Give that file too.")
    if arguments.output:
        sources.need_writable(arguments.output, arguments.source, arguments.queries)
    if arguments.log:  # A file is read into a base that does not last.
        opened = sources.open_to_learn(arguments)
    else:
        opened = sources.open_source(arguments, scores=True)
    with opened as base:
        asked, keywords = queries.question(arguments, base)
        names = ("explore", "sample", "seed", "min_confidence", "max_novelty", "log")
        keywords |= {name: getattr(arguments, name) for name in names}
        keywords |= _advice_keywords(arguments)
        if not arguments.queries:
            advice = base.recommend(asked, **keywords)
            terminal.warn(*advice.warnings)
            if arguments.json or arguments.brief:
                terminal.print_json(advice.to_dict(brief=arguments.brief))
            else:
                reports.advice(Page(arguments), advice, Names(base, asked))
            return
        many = queries.from_file(arguments, base, asked)
        answers = base.recommend_many(many, **keywords)
    _report_many(arguments, many, answers, base.schema)


def next_question(arguments: Arguments) -> None:
    """Say which feature to find out next, to tell the remaining cases apart.

    cbr next-question loans.csv --solution approved
    cbr next-question loans.csv --solution approved income=32000 savings=
    """
    unknown = [word for word in arguments.fields if word.rstrip().endswith("=")]
    arguments.fields = [word for word in arguments.fields if word not in unknown]
    with sources.open_source(arguments, scores=True) as base:
        asked, keywords = queries.question(arguments, base)
        asked |= {name: None for name, _ in parsing.pairs(unknown, base.schema.fields)}
        questions = base.next_question(asked, among=_among(arguments), **keywords)
    if arguments.json:
        terminal.print_json({"questions": [question.to_dict() for question in questions]})
    else:
        reports.questions(Page(arguments), questions)


def what_if(arguments: Arguments) -> None:
    """Find the smallest changes to a query that change its advice.

    cbr what-if loans.csv --solution approved --like 17 --want yes --mutable amount,months
    cbr what-if cars.csv --solution price year=2015 miles=90000 --want 12000..
    """
    with sources.open_source(arguments, scores=True) as base:
        asked, keywords = queries.question(arguments, base)
        keywords |= _advice_keywords(arguments)
        keywords["min_confidence"] = arguments.min_confidence
        wanted = arguments.want
        # Only numeric advice has an interval. Otherwise ".." is part of a label.
        if ".." in wanted and base.recommend(asked, **keywords).interval:
            wanted = parsing.number_or_interval(wanted)
        if base.schema.has_plans:
            wanted = parsing.options([wanted], "--want")
        elif isinstance(wanted, str):
            wanted = parsing.structure(wanted, "--want")
        mutable = parsing.names(arguments.mutable) if arguments.mutable else None
        edits = base.what_if(asked, wanted, mutable=mutable, **keywords)
        names = Names(base, asked)
    terminal.warn(*edits.warnings)
    if arguments.json:
        terminal.print_json(edits.to_dict())
    else:
        reports.edits(Page(arguments), edits, asked, names)


_AMONG = flag("--among", action="append", metavar="A,B,...", help="the legal options; or JSON")
_DONE = flag(
    "--done", action="append", metavar="A,B,...", help="the steps of a plan that are taken"
)
_ADVICE = (_AMONG, _DONE, command.COSTS, command.MIN_CONFIDENCE)
_RECOMMEND = (
    flag(
        "--explore", type=float, default=0, metavar="N", help="the chance of trying the uncertain"
    ),
    flag("--sample", action="store_true", help="draw a solution in proportion to its support"),
    command.SEED,
    command.MAX_NOVELTY,
    flag("--log", action="store_true", help="store the decision in the base, for `cbr feedback`"),
    queries.QUERIES,
    queries.BRIEF,
    flag("-o", "--output", type=Path, metavar="FILE", help="write a row for each query there"),
)
_WHAT_IF = (
    flag("--want", required=True, metavar="SOLUTION", help="the advice, a number or LOW..HIGH"),
    flag("--mutable", action="append", metavar="FIELD,...", help="what may change; by default all"),
)
COMMANDS = (
    Command("recommend", recommend, (*queries.FLAGS, *_ADVICE, *_RECOMMEND)),
    Command("next-question", next_question, (*queries.FLAGS, _AMONG)),
    Command("what-if", what_if, (*queries.FLAGS, *_ADVICE, *_WHAT_IF)),
)
