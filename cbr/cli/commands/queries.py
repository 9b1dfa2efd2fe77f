"""The commands that find and compare cases."""

from typing import Any

import cbr
from cbr import CaseBase, InputError, NotFound
from cbr.cli import command, parsing, reports, sources, terminal
from cbr.cli.command import Arguments, Command, flag
from cbr.cli.names import Names
from cbr.cli.terminal import Page
from cbr.frontend import listing, number_or_text, show, unknown, value_at


def _case(base: CaseBase, query: dict[str, Any], id: str) -> dict[str, Any]:
    """The case with this id among the query's partitions. Leading zeros may be left out."""
    schema = base.schema
    identity = {name: query[name] for name in schema.identity if name in query}
    one_partition = all(isinstance(value, str) for value in identity.values())
    case = base.get(identity | {schema.id: id}) if one_partition else None
    if case:
        return case
    cases = base.cases(identity)
    matching = [case for case in cases if str(value_at(case, schema.id)) == id]
    if not matching and id.isdigit():
        matching = [case for case in cases if str(value_at(case, schema.id)).lstrip("0") == id]
    if len(matching) > 1:
        raise InputError(f"Several partitions have a case {show(id)}. Name just one partition.")
    if not matching:
        raise NotFound(f"There is no case {show(id)} in the query's partition. Check the id.")
    return matching[0]


def question(arguments: Arguments, base: CaseBase) -> tuple[dict[str, Any], dict[str, Any]]:
    """The query that the command gives, and the keywords to ask it with."""
    schema = base.schema
    bare = [word for word in arguments.fields if "=" not in word]
    if bare and schema.search.fields:
        words = show(" ".join(bare))
        raise InputError(f"{words} is not FIELD=VALUE. To search for words, give --text {words}.")
    query = parsing.fields(arguments.fields, schema, arguments.any)
    ignored = [name for name in query if name in schema.ignore and name not in schema.rule_fields]
    if ignored and not getattr(arguments, "log", False):  # A logged decision keeps them.
        terminal.warn(
            f"The schema ignores {listing(ignored)}, so the cases are not compared on that. "
            "To keep to the cases with a value, use --where; to start from one case, --like."
        )
    if arguments.like:
        # Beside a whole case, an unknown name would pass unseen.
        if unknown_names := query.keys() - parsing.known_fields(schema):
            raise unknown("feature", next(iter(unknown_names)), [*schema.scored, *schema.identity])
        query = _case(base, query, arguments.like) | query
    keywords = {
        "text": arguments.text,
        "vector": arguments.vector,
        **parsing.ranking(arguments, schema),
    }
    keywords["now"] = arguments.now and number_or_text(arguments.now)
    keywords["as_of"] = arguments.as_of and number_or_text(arguments.as_of)
    if where := parsing.where(arguments.where, schema):
        keywords["where"] = where
    return query, keywords


def from_file(arguments: Arguments, base: CaseBase, shared: dict[str, Any]) -> list[dict[str, Any]]:
    """The rows of --queries, each with the fields that the command gives."""
    rows = cbr.read(arguments.queries, schema=base.schema)
    known = set(parsing.known_fields(base.schema))
    if others := {name: None for row in rows for name in row if name not in known}:
        terminal.warn(f"The schema does not know the queries' columns {listing(others)}.")
    return [{name: row[name] for name in row if name in known} | shared for row in rows]


def query(arguments: Arguments) -> None:
    """Find the most similar cases, and say why.

    cbr query cars.csv price=5000..9000 fuel=diesel -k 3
    cbr query cars.csv year=2015 --where 'price<=9000' --weights year=2 --json
    cbr query saves/incidents --any team --text "disk full after deploy"
    cbr query saves/cars --queries wanted.csv -k 3
    """
    with sources.open_source(arguments, scores=True) as base:
        asked, keywords = question(arguments, base)
        if arguments.queries:
            results = base.retrieve_many(from_file(arguments, base, asked), **keywords)
        else:
            results = [base.retrieve(asked, **keywords)]
        names = Names(base, asked)
    terminal.warn(*dict.fromkeys(warning for result in results for warning in result.warnings))
    if arguments.json or arguments.brief:
        dicts = [result.to_dict(brief=arguments.brief) for result in results]
        terminal.print_json({"results": dicts} if arguments.queries else dicts[0])
        return
    for number, result in enumerate(results, 1):
        if arguments.queries:
            Page(arguments).line(f"Query {number}:")
        reports.result(Page(arguments), result, names)


def compare(arguments: Arguments) -> None:
    """Show why one case scores above another.

    cbr compare cars.csv 017 254 price=7000 fuel=diesel
    """
    ids = [word for word in arguments.fields if "=" not in word]
    if len(ids) != 2:
        raise InputError(f"Give the ids of two cases, not {len(ids)}. See `cbr compare --help`.")
    arguments.fields = [word for word in arguments.fields if "=" in word]
    with sources.open_source(arguments, scores=True) as base:
        asked, keywords = question(arguments, base)
        comparison = base.compare(
            asked, _case(base, asked, ids[0]), _case(base, asked, ids[1]), **keywords
        )
        names = Names(base, asked)
    terminal.warn(*comparison.warnings)
    if arguments.json:
        terminal.print_json(comparison.to_dict())
    else:
        reports.comparison(Page(arguments), comparison, names)


def novelty(arguments: Arguments) -> None:
    """Say how unlike the cases a query is, from 0 to 1. From 0.99, no case is close.

    cbr novelty saves/incidents --text "disk full after deploy"
    """
    with sources.open_source(arguments, scores=True) as base:
        asked, keywords = question(arguments, base)
        found = base.novelty(asked, **keywords)
    if arguments.json:
        terminal.print_json({"novelty": found})
    elif found is None:
        print("The query has nothing with a weight to measure its novelty on.")
    else:
        print(f"Novelty {found:.2f}: {found:.0%} of the cases have a closer neighbour than it has.")


def curves(arguments: Arguments) -> None:
    """Show each feature's similarity over the values that the cases have.

    cbr curves cars.csv price=7000 fuel=diesel
    cbr curves saves/cars --schema draft.toml --json
    """
    with sources.open_source(arguments, scores=True) as base:
        feature_curves = base.curves(parsing.fields(arguments.fields, base.schema, arguments.any))
    if arguments.json:
        terminal.print_json({"curves": [curve.to_dict() for curve in feature_curves]})
    else:
        reports.curves(Page(arguments), feature_curves)


FLAGS = (
    command.SOURCE,
    command.question,
    command.JSON,
    command.MARKDOWN,
    command.ranking,
    *command.OPENING,
)
QUERIES = flag("--queries", metavar="FILE", help="ask once for each of its rows")
BRIEF = flag("--brief", action="store_true", help="print JSON with little but ids and scores")
_CURVE_FIELDS = flag(
    "fields", nargs="*", metavar="FIELD=VALUE", help="identity values, and what to compare with"
)
_CURVES = (
    command.SOURCE,
    _CURVE_FIELDS,
    command.ANY,
    command.JSON,
    command.MARKDOWN,
    *command.OPENING,
)
COMMANDS = (
    Command("query", query, (*FLAGS, QUERIES, BRIEF)),
    Command("compare", compare, FLAGS),
    Command("novelty", novelty, FLAGS),
    Command("curves", curves, _CURVES),
)
