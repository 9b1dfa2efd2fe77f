"""The commands that give advice, and that talk it over."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from cbr import ANY, Advice, InputError
from cbr.cli import command, parsing, reports, sources, terminal
from cbr.cli.command import Arguments, Command, flag
from cbr.cli.commands import queries
from cbr.cli.terminal import Page
from cbr.frontend import write_records


def _among(arguments: Arguments) -> list[Any] | None:
    return parsing.options(arguments.among, "--among") if arguments.among else None


def _judging(arguments: Arguments) -> dict[str, Any]:
    done = parsing.options(arguments.done, "--done") if arguments.done else None
    return {"among": _among(arguments), "done": done, "costs": parsing.costs(arguments.costs)}


def _row(query: dict[str, Any], advice: Advice, shown: Iterable[str]) -> dict[str, Any]:
    """Some of the query's fields, and then the advice. A name that the query has stays its own."""
    found = {"advice": advice.solution, "confidence": advice.confidence, "novelty": advice.novelty}
    found |= dict(zip(("low", "high"), advice.interval or (), strict=False))
    row = {name: query.get(name) for name in shown}
    for name, value in (found | {"reason": advice.reason}).items():
        row[f"cbr_{name}" if name in row else name] = value
    return row


def _warn(given: list[Advice]) -> None:
    """A few rows' warnings stand for the rest."""
    first: dict[str, int] = {}
    for number, advice in enumerate(given, 1):
        for warning in advice.warnings:
            first.setdefault(warning, number)
    terminal.warn(*[f"Query {number}: {warning}" for warning, number in first.items()][:10])
    if len(first) > 10:
        terminal.warn(f"There are {len(first) - 10:,} more warnings. --json has them all.")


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
    with sources.open_source(arguments, scores=True) as base:
        asked, keywords = queries.question(arguments, base)
        names = ("explore", "sample", "seed", "min_confidence", "max_novelty")
        keywords |= {name: getattr(arguments, name) for name in names}
        keywords |= _judging(arguments)
        if not arguments.queries:
            advice = base.recommend(asked, **keywords)
            terminal.warn(*advice.warnings)
            if arguments.json or arguments.brief:
                terminal.print_json(advice.to_dict(brief=arguments.brief))
            else:
                reports.advice(Page(arguments), advice)
            return
        many = queries.from_file(arguments, base, asked)
        given = base.recommend_many(many, **keywords)
    _warn(given)
    fields = list({name: None for query in many for name in query if query[name] is not ANY})
    pairs = list(zip(many, given, strict=True))
    if arguments.output:
        write_records([_row(*pair, fields) for pair in pairs], arguments.output)
    if arguments.json or arguments.brief:
        terminal.print_json({"results": [x.to_dict(brief=arguments.brief) for x in given]})
    elif not arguments.output:
        shown = [name for name in fields if name == base.schema.id]
        Page(arguments).records([{"#": at} | _row(*x, shown) for at, x in enumerate(pairs, 1)])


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
        found = base.next_question(asked, among=_among(arguments), **keywords)
    if arguments.json:
        terminal.print_json({"questions": [question.to_dict() for question in found]})
    else:
        reports.questions(Page(arguments), found)


def what_if(arguments: Arguments) -> None:
    """Find the smallest changes to a query that change its advice.

    cbr what-if loans.csv --solution approved --like 17 --want yes --mutable amount,months
    cbr what-if cars.csv --solution price year=2015 miles=90000 --want 12000..
    """
    with sources.open_source(arguments, scores=True) as base:
        asked, keywords = queries.question(arguments, base)
        keywords |= _judging(arguments)
        keywords["min_confidence"] = arguments.min_confidence
        numeric = ".." in arguments.want and base.recommend(asked, **keywords).interval
        wanted = parsing.amount(arguments.want) if numeric else arguments.want
        wanted = parsing.options([wanted], "--want") if base.schema.has_plans else wanted
        wanted = parsing.structure(wanted, "--want") if isinstance(wanted, str) else wanted
        mutable = parsing.names(arguments.mutable) if arguments.mutable else None
        edits = base.what_if(asked, wanted, mutable=mutable, **keywords)
    terminal.warn(*edits.warnings)
    if arguments.json:
        terminal.print_json(edits.to_dict())
    else:
        reports.edits(Page(arguments), edits, asked, base.schema)


_AMONG = flag("--among", action="append", metavar="A,B,...", help="the legal options; or JSON")
_DONE = flag(
    "--done", action="append", metavar="A,B,...", help="the steps of a plan that are taken"
)
_JUDGING = (_AMONG, _DONE, command.COSTS, command.MIN_CONFIDENCE)
_RECOMMEND = (
    flag(
        "--explore", type=float, default=0, metavar="N", help="the chance of trying the uncertain"
    ),
    flag("--sample", action="store_true", help="draw a solution in proportion to its support"),
    command.SEED,
    command.MAX_NOVELTY,
    queries.QUERIES,
    queries.BRIEF,
    flag("-o", "--output", type=Path, metavar="FILE", help="write a row for each query there"),
)
_WHAT_IF = (
    flag("--want", required=True, metavar="SOLUTION", help="the advice, a number or LOW..HIGH"),
    flag("--mutable", action="append", metavar="FIELD,...", help="what may change; by default all"),
)
COMMANDS = (
    Command("recommend", recommend, (*queries.FLAGS, *_JUDGING, *_RECOMMEND)),
    Command("next-question", next_question, (*queries.FLAGS, _AMONG)),
    Command("what-if", what_if, (*queries.FLAGS, *_JUDGING, *_WHAT_IF)),
)
