"""The commands that ask a question of cases."""

from typing import Any

import cbr
from cbr import CaseBase, InputError, NotFound
from cbr.cli import command, parsing, reports, sources, terminal
from cbr.cli.command import Arguments, Command, flag
from cbr.cli.terminal import Page
from cbr.frontend import listing, number_or_text, show, unknown


def _case(base: CaseBase, query: dict[str, Any], id: str) -> dict[str, Any]:
    """The case with this id among the query's partitions. A row's number needs no zeros."""
    schema = base.schema
    identity = {name: query[name] for name in schema.identity if name in query}
    if all(isinstance(value, str) for value in identity.values()) and (
        case := base.get(identity | {schema.id: id})
    ):
        return case
    cases = base.cases(identity)
    found = [case for case in cases if str(case[schema.id]) == id]
    found = found or [c for c in cases if id.isdigit() and str(c[schema.id]).lstrip("0") == id]
    if len(found) > 1:
        raise InputError(f"Several partitions have a case {show(id)}. Name just one partition.")
    if not found:
        raise NotFound(f"There is no case {show(id)} in the query's partition. Check the id.")
    return found[0]


def _question(arguments: Arguments, base: CaseBase) -> tuple[dict[str, Any], dict[str, Any]]:
    schema = base.schema
    query = parsing.fields(arguments.fields, schema, arguments.any)
    if arguments.like:
        for name in query.keys() - schema.fields:  # Beside a whole case, it would pass unseen.
            raise unknown("feature", name, [*schema.scored, *schema.identity])
        query = _case(base, query, arguments.like) | query
    keywords = {
        "text": arguments.text,
        "vector": arguments.vector,
        **parsing.ranking(arguments, schema),
    }
    keywords["now"] = arguments.now and number_or_text(arguments.now)
    if where := parsing.where(arguments.where, schema):
        keywords["where"] = where
    return query, keywords


def query(arguments: Arguments) -> None:
    """Find the most similar cases, and say why.

    cbr query cars.csv price=5000..9000 fuel=diesel -k 3
    cbr query cars.csv year=2015 --where 'price<=9000' --weights year=2 --json
    cbr query saves/incidents --any team --text "disk full after deploy"
    cbr query saves/cars --queries wanted.csv -k 3
    """
    with sources.open_source(arguments, scores=True) as base:
        asked, keywords = _question(arguments, base)
        if arguments.queries:
            rows = cbr.read(arguments.queries, schema=base.schema)
            if others := {x: None for row in rows for x in row if x not in base.schema.fields}:
                terminal.warn(f"The schema does not know the queries' columns {listing(others)}.")
            results = base.retrieve_many([row | asked for row in rows], **keywords)
        else:
            results = [base.retrieve(asked, **keywords)]
    terminal.warn(*dict.fromkeys(warning for result in results for warning in result.warnings))
    if arguments.json:
        spelled = [result.to_dict() for result in results]
        terminal.print_json({"results": spelled} if arguments.queries else spelled[0])
        return
    for number, result in enumerate(results, 1):
        if arguments.queries:
            Page(arguments).line(f"Query {number}:")
        reports.result(Page(arguments), result, base.schema)


def recommend(arguments: Arguments) -> None:
    """Recommend a solution, with the cases behind it.

    cbr recommend cars.csv --solution price year=2015 miles=90000
    cbr recommend saves/tactics army_size=40 --among rush,flank --explore 0.2 --seed 7
    """
    with sources.open_source(arguments, scores=True) as base:
        asked, keywords = _question(arguments, base)
        among = parsing.names(arguments.among) if arguments.among else None
        choice = {name: getattr(arguments, name) for name in ("explore", "sample", "seed")}
        advice = base.recommend(asked, among=among, **choice, **keywords)
    terminal.warn(*advice.warnings)
    if arguments.json:
        terminal.print_json(advice.to_dict())
    else:
        reports.advice(Page(arguments), advice)


def compare(arguments: Arguments) -> None:
    """Show why one case scores above another.

    cbr compare cars.csv 017 254 price=7000 fuel=diesel
    """
    ids = [word for word in arguments.fields if "=" not in word]
    if len(ids) != 2:
        raise InputError(f"Give the ids of two cases, not {len(ids)}. See `cbr compare --help`.")
    if arguments.where:
        raise InputError("--where does not apply to two named cases. Leave it out.")
    arguments.fields = [word for word in arguments.fields if "=" in word]
    with sources.open_source(arguments, scores=True) as base:
        asked, keywords = _question(arguments, base)
        comparison = base.compare(
            asked, _case(base, asked, ids[0]), _case(base, asked, ids[1]), **keywords
        )
    terminal.warn(*comparison.warnings)
    if arguments.json:
        terminal.print_json(comparison.to_dict())
    else:
        reports.comparison(Page(arguments), comparison)


_OUTPUT = (command.JSON, command.MARKDOWN)
_FLAGS = (command.SOURCE, command.question, *_OUTPUT, command.ranking, *command.OPENING)
_CHOICE = (
    flag("--among", action="append", metavar="A,B,...", help="the legal options"),
    flag(
        "--explore", type=float, default=0, metavar="N", help="the chance of trying the uncertain"
    ),
    flag("--sample", action="store_true", help="draw a solution in proportion to its support"),
    command.SEED,
)
_QUERIES = flag("--queries", metavar="FILE", help="ask once for each of its rows")
COMMANDS = (
    Command("query", query, (*_FLAGS, _QUERIES)),
    Command("recommend", recommend, (*_FLAGS, *_CHOICE)),
    Command("compare", compare, _FLAGS),
)
