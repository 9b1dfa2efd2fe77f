"""The commands that show the cases of a base, and learn from them."""

import cbr
from cbr import InputError, NotFound
from cbr.cli import command, parsing, reports, sources, terminal
from cbr.cli.command import Arguments, Command, flag
from cbr.cli.terminal import Page, counted
from cbr.frontend import number_or_text, show, stamped
from cbr.types import ReadKeywords


def info(arguments: Arguments) -> None:
    """Describe a base: its size, partitions and schema.

    cbr info saves/cars
    cbr info saves/cars --print-schema > cars.toml
    """
    with sources.open_source(arguments) as base:
        summary = base.info(parsing.identity(arguments.fields, base.schema))
    if arguments.json:
        terminal.print_json(summary.to_dict())
        return
    if not arguments.print_schema:
        reports.info(Page(arguments), summary)
        print()
    print(summary.schema.to_toml(), end="")


def cases(arguments: Arguments) -> None:
    """List the cases of a base, or of some partitions.

    cbr cases saves/battles tenant=acme --limit 10
    """
    with sources.open_source(arguments) as base:
        identity = parsing.identity(arguments.fields, base.schema)
        records = base.cases(
            identity,
            limit=arguments.limit,
            history=arguments.history,
            superseded=arguments.superseded,
        )
        count = base.info(identity).superseded if arguments.superseded else base.count(identity)
    if arguments.json:
        terminal.print_json({"count": count, "cases": records})
    else:
        reports.cases(Page(arguments), records, count, base.schema)


def browse(arguments: Arguments) -> None:
    """Go through the cases a page at a time, or find those that hold some words.

    cbr browse saves/battles tenant=acme --search "lost mesa" --where won=1 --offset 20
    """
    with sources.open_source(arguments) as base:
        listed = base.browse(
            parsing.identity(arguments.fields, base.schema),
            search=arguments.search,
            where=parsing.where(arguments.where, base.schema),
            offset=arguments.offset,
            limit=arguments.limit,
            superseded=arguments.superseded,
        )
    if arguments.json:
        terminal.print_json(listed.to_dict())
    else:
        reports.cases(Page(arguments), listed.cases, listed.count, base.schema)


def get(arguments: Arguments) -> None:
    """Show one case, and its outcomes.

    cbr get saves/battles 17 tenant=acme
    cbr get cars.csv 017
    """
    with sources.open_source(arguments) as base:
        key = parsing.key(arguments, base.schema)
        outcomes = base.outcomes(key)
        supersession = base.supersession(key)
        case = base.get(key, history=arguments.history)
    if arguments.json:
        reply = {"case": case, "outcomes": outcomes}
        terminal.print_json(reply | ({"superseded": supersession} if supersession else {}))
    else:
        reports.case(Page(arguments), case or {}, outcomes, supersession)


def retain(arguments: Arguments) -> None:
    """Learn from one experience.

    cbr retain saves/battles tenant=acme army_size=40 tactic=rush won=1 --capacity 500
    cbr retain saves/maze row=2 column=0 move=up reward=-1 --next row=1 column=0
    """
    with sources.open_to_learn(arguments) as base:
        record = parsing.record(arguments.fields, base.schema)
        with stamped(base, [record]) as (timed,):
            key = base.retain(
                timed,
                next=parsing.next_state(arguments.next, base.schema),
                discount=arguments.discount,
                threshold=arguments.threshold,
                capacity=arguments.capacity,
                event_id=arguments.event_id,
            )
    if arguments.json:
        terminal.print_json({"key": key})
    else:
        Page(arguments).line(f"Retained as case {key[base.schema.id]}.")


def episode(arguments: Arguments) -> None:
    """Learn from a whole game: retain each row of a file with what followed it.

    cbr episode saves/battles game-204.csv --set tenant=acme --discount 0.95 --capacity 500
    """
    if arguments.skip_invalid:
        raise InputError("--skip-invalid would change the other steps' returns. Leave it out.")
    sources.need_no_save(arguments.file)
    with sources.open_to_learn(arguments) as base:
        options = {name: getattr(arguments, name) for name in ReadKeywords.__annotations__}
        constants = parsing.record(arguments.set, base.schema)
        rows = cbr.read(arguments.file, schema=base.schema, **options)
        for name, value in constants.items():
            if any(row.get(name) not in (None, value) and str(row[name]) != value for row in rows):
                terminal.warn(f"--set replaces the file's own values of {show(name)}.")
        with stamped(base, [row | constants for row in rows]) as steps:
            keys = base.retain_episode(
                steps,
                discount=arguments.discount,
                final=arguments.final and parsing.record(arguments.final, base.schema),
                threshold=arguments.threshold,
                capacity=arguments.capacity,
                event_id=arguments.event_id,
            )
    if arguments.json:
        terminal.print_json({"keys": keys})
    else:
        Page(arguments).line(f"Retained {counted(len(keys), 'step')}.")


def outcome(arguments: Arguments) -> None:
    """Record one more outcome of a case.

    cbr outcome saves/battles 17 tenant=acme --reward 1 --event-id match-204
    """
    with sources.open_base(arguments) as base:
        at = arguments.at and number_or_text(arguments.at)
        key = parsing.key(arguments, base.schema)
        event_id = base.record_outcome(key, arguments.reward, at=at, event_id=arguments.event_id)
    if arguments.json:
        terminal.print_json({"event_id": event_id})
    else:
        Page(arguments).line(f"Recorded as event {event_id}.")


def delete_outcome(arguments: Arguments) -> None:
    """Take back one outcome that was a mistake.

    cbr delete-outcome saves/battles 17 tenant=acme --event-id match-204
    """
    with sources.open_base(arguments) as base:
        key = parsing.key(arguments, base.schema)
        if not base.delete_outcome(key, arguments.event_id):
            raise NotFound(f"The case has no outcome {show(arguments.event_id)}. See `cbr get`.")
    print("Deleted the outcome.")


_LISTING = (command.SOURCE, command.IDENTITY, command.JSON, *command.OPENING)
_PRINT_SCHEMA = flag("--print-schema", action="store_true", help="print the schema alone")
_LIMIT = flag("--limit", type=int, metavar="N", help="read no more than this many")
_RETAINING = (
    command.DISCOUNT,
    *command.MERGING,
    flag("--event-id", metavar="ID", help="giving it again stores nothing more"),
    flag("--schema", metavar="FILE", help="by default the base's own; a new base is made with it"),
)
_RETAIN = (
    flag("fields", nargs="+", metavar="FIELD=VALUE", help="the record"),
    command.NEXT,
    *_RETAINING,
)
_EPISODE = (
    command.FILE,
    flag("--final", nargs="+", metavar="FIELD=VALUE", help="the state at which it was cut off"),
    *_RETAINING,
    command.SET,
    command.reading,
)
_OUTCOME = (
    flag("--reward", required=True, metavar="N", help="from 0 to 1, or in reward_range"),
    command.AT,
    flag("--event-id", metavar="ID", help="giving it again replaces the reward"),
)
_EVENT_ID = flag("--event-id", required=True, metavar="ID", help="'' for the record's own")
_SUPERSEDED = flag("--superseded", action="store_true", help="list those that are superseded")
_HISTORY = flag("--history", action="store_true", help="with --json, add counts and outcomes")
_BROWSE = (
    flag("--search", default="", metavar="WORDS", help="all must stand among a case's values"),
    command.WHERE,
    flag("--offset", type=int, default=0, metavar="N", help="how many cases to pass over"),
    flag("--limit", type=int, default=20, metavar="N", help="the most to list; 20"),
)
_GET = (command.SOURCE, command.KEY, _HISTORY, command.JSON, command.MARKDOWN)
COMMANDS = (
    Command("info", info, (*_LISTING, _PRINT_SCHEMA)),
    Command("cases", cases, (*_LISTING, _LIMIT, _HISTORY, _SUPERSEDED, command.MARKDOWN)),
    Command("browse", browse, (*_LISTING, *_BROWSE, _SUPERSEDED, command.MARKDOWN)),
    Command("get", get, (*_GET, *command.OPENING)),
    Command("retain", retain, (*command.STORED, *_RETAIN, command.JSON)),
    Command("episode", episode, (*command.STORED, *_EPISODE, command.JSON)),
    Command("outcome", outcome, (*command.STORED, command.KEY, *_OUTCOME, command.JSON)),
    Command("delete-outcome", delete_outcome, (*command.STORED, command.KEY, _EVENT_ID)),
)
