"""The commands that keep cases in use, or take them out: for now, or for good."""

from cbr import InputError, NotFound
from cbr.cli import command, parsing, sources, terminal
from cbr.cli.command import Arguments, Command, flag
from cbr.cli.names import Names
from cbr.cli.terminal import Page, counted
from cbr.frontend import listing, number_or_text, show

_LISTED = 20


def confirm(arguments: Arguments) -> None:
    """Record that a case was used, or is still true. Its age then counts from that time.

    cbr confirm saves/battles 17 tenant=acme
    """
    with sources.open_base(arguments) as base:
        key = parsing.key(arguments, base.schema)
        at = base.confirm(key, at=arguments.at and number_or_text(arguments.at))
    if arguments.json:
        terminal.print_json({"at": at})
    else:
        Page(arguments).line(
            f"Case {key[base.schema.id]} stands confirmed as of {terminal.brief(at)}."
        )


def correct(arguments: Arguments) -> None:
    """Change some fields of one case. An empty value removes its field.

    cbr correct saves/battles 17 tenant=acme --changes army_size=40 --expected army_size=400
    """
    with sources.open_base(arguments) as base:
        key = parsing.key(arguments, base.schema)
        changes, expected = (
            dict.fromkeys(name for name, _ in parsing.pairs(words, base.schema.fields))
            | parsing.record(words, base.schema)
            for words in (arguments.changes, arguments.expected)
        )
        case = base.correct(key, changes, expected=expected)
    if arguments.json:
        terminal.print_json({"case": case})
    else:
        Page(arguments).line(f"Corrected case {key[base.schema.id]}.")


def supersede(arguments: Arguments) -> None:
    """Take a case out of retrieval and advice, and keep it readable.

    cbr supersede saves/battles 17 tenant=acme --by 204 --reason "patch 1.2"
    """
    with sources.open_base(arguments) as base:
        key = parsing.key(arguments, base.schema)
        base.supersede(key, arguments.by, arguments.reason)
    Page(arguments).line(f"Superseded case {key[base.schema.id]}.")


def reinstate(arguments: Arguments) -> None:
    """Put a superseded case back into use.

    cbr reinstate saves/battles 17 tenant=acme
    """
    with sources.open_base(arguments) as base:
        key = parsing.key(arguments, base.schema)
        changed = base.reinstate(key)
    id = key[base.schema.id]
    Page(arguments).line(f"Reinstated case {id}." if changed else f"Case {id} was in use already.")


def delete(arguments: Arguments) -> None:
    """Delete cases, or a whole partition, with their outcomes.

    cbr delete saves/battles 17 18 tenant=acme
    cbr delete saves/battles tenant=acme id=17
    cbr delete saves/battles tenant=acme --all
    """
    with sources.open_base(arguments) as base:
        identity, ids = parsing.ids(arguments, base.schema)
        if bool(ids) == arguments.all:
            raise InputError("Give the ids of the cases to delete, or else --all for a partition.")
        keys = {id: identity | {base.schema.id: id} for id in ids}
        if absent := [show(id) for id, key in keys.items() if base.get(key) is None]:
            raise NotFound(f"There is no case {listing(absent)} there. Nothing was deleted.")
        count = base.drop(identity) if arguments.all else sum(map(base.delete, keys.values()))
    print(f"Deleted {counted(count)}.")


def purge(arguments: Arguments) -> None:
    """Delete the cases that meet a condition or are past an age, or first list them.

    cbr purge saves/battles tenant=acme --where 'patch<3' --dry-run
    cbr purge saves/battles --any tenant --max-age 365
    """
    kinds = arguments.superseded or arguments.decisions
    if not arguments.where and arguments.max_age is None and not kinds:
        raise InputError(
            "Give --where, --max-age or --superseded. For a partition, use `cbr delete --all`."
        )
    with sources.open_base(arguments) as base:
        identity = parsing.fields(arguments.fields, base.schema, arguments.any)
        purged = base.purge(
            identity,
            where=parsing.where(arguments.where, base.schema),
            max_age=arguments.max_age,
            now=arguments.now and number_or_text(arguments.now),
            superseded=arguments.superseded,
            decisions=arguments.decisions,
            dry_run=arguments.dry_run,
        )
        keys = purged.cases[:_LISTED] if arguments.dry_run else []
        listed = list(map(Names(base, identity).row, keys)) if keys else []
    if arguments.json:
        terminal.print_json(purged.to_dict())
    elif arguments.dry_run:
        more = f" These are the first {_LISTED}; --json has all." if purged > _LISTED else ""
        Page(arguments).line(f"Would delete {counted(purged)}.{more}")
        Page(arguments).records(listed)
    else:
        print(f"Deleted {counted(purged)}.")
    if purged.decisions and not arguments.json:
        verb = "erase" if arguments.max_age is None and not arguments.decisions else "delete"
        verb = f"Would {verb}" if arguments.dry_run else f"{verb.capitalize()}d"
        print(f"{verb} {counted(purged.decisions, 'logged decision')}.")


def compact(arguments: Arguments) -> None:
    """Give the disk back the space of deleted cases.

    cbr compact saves/tactics
    """
    with sources.open_base(arguments) as base:
        freed = base.compact()
    if arguments.json:
        terminal.print_json({"freed": freed})
    else:
        print(f"Freed {freed / 2**20:,.1f} MiB.")


_CORRECT = (
    flag("--changes", nargs="+", required=True, metavar="FIELD=VALUE", help="the new values"),
    flag(
        "--expected",
        nargs="+",
        default=[],
        metavar="FIELD=VALUE",
        help="refuse unless it has these",
    ),
)
_SUPERSEDE = (
    flag("--by", metavar="ID", help="the case in its partition that takes its place"),
    flag("--reason", metavar="TEXT", help="why"),
)
_DELETE = (
    flag("fields", nargs="*", metavar="ID|FIELD=VALUE", help="ids, and the identity values"),
    flag("--all", action="store_true", help="delete the whole partition"),
    flag(
        "--any", action="append", default=[], metavar="FIELD", help="with --all, every value of it"
    ),
)
_PURGE = (
    flag("fields", nargs="*", metavar="FIELD=VALUE", help="a value for every identity field"),
    command.ANY,
    command.WHERE,
    flag("--max-age", type=float, metavar="N", help="those older than so many days or ticks"),
    flag("--now", help="by default, the partition's latest time"),
    flag("--superseded", action="store_true", help="only those that are superseded"),
    flag("--decisions", action="store_true", help="only logged decisions"),
    flag("--dry-run", action="store_true", help="list them, and delete nothing"),
)
COMMANDS = (
    Command("confirm", confirm, (*command.STORED, command.KEY, command.AT, command.JSON)),
    Command("correct", correct, (*command.STORED, command.KEY, *_CORRECT, command.JSON)),
    Command("supersede", supersede, (*command.STORED, command.KEY, *_SUPERSEDE)),
    Command("reinstate", reinstate, (*command.STORED, command.KEY)),
    Command("delete", delete, (*command.STORED, *_DELETE)),
    Command("purge", purge, (*command.STORED, *_PURGE, command.JSON)),
    Command("compact", compact, (*command.STORED, command.JSON)),
)
