"""The commands on logged decisions."""

from typing import Any

import attrs

from cbr import NotFound, Schema
from cbr.cli import command, parsing, sources, terminal
from cbr.cli.command import Arguments, Command, flag
from cbr.cli.names import Names
from cbr.cli.terminal import Page, brief
from cbr.frontend import listing, number_or_text, show
from cbr.types import Record

_NONE_LOGGED = "No decisions are logged there. `cbr recommend --log` logs one."


def _time(text: str | None) -> Any:
    return text and number_or_text(text)


def _row(decision: Record) -> Record:
    advice = decision["advice"]
    row: Record = decision["key"] | {"at": decision["at"], "advice": advice["solution"]}
    row |= {name: advice[name] for name in ("confidence", "propensity")}
    return row | {"reward": decision["reward"]}


def _show_one(page: Page, decision: Record, names: Names) -> None:
    advice = decision["advice"]
    page.records([_row(decision)])
    page.line(advice["reason"])
    asked = decision["query"] | decision["arguments"]
    page.table(["asked", "value"], [[name, brief(value)] for name, value in asked.items()])
    if decision["erased"]:
        page.line("A purge has erased its query and its evidence.")
    options = []
    for option in advice["options"]:
        cited = [
            f"{names.by_id(x['id']) if x['id'] else '(purged)'} ({x['score']:.2f})"
            for x in option["evidence"]
        ]
        figures = {name: option[name] for name in ("probability", "expected_reward", "cases")}
        options.append({"option": option["solution"], **figures, "evidence": listing(cited, 3)})
    page.records(options)


def decisions(arguments: Arguments) -> None:
    """List the logged decisions, or show one with its evidence as it was.

    cbr decisions saves/loans branch=north --since 2025-03-01
    cbr decisions saves/loans --id 3f9c02a1b7de-6c1f0e9a42b8
    """
    id = vars(arguments).pop("id")  # In other commands, this flag gives a field its role.
    with sources.open_to_read(arguments) as base:
        found = base.decisions(
            parsing.identity(arguments.fields, base.schema),
            id=id,
            since=_time(arguments.since),
            until=_time(arguments.until),
            limit=arguments.limit,
        )
        if id and not found:
            raise NotFound(f"There is no decision {show(id)} there. Check the id.")
        if id and not arguments.json:
            _show_one(Page(arguments), found[0], Names(base, found[0]["key"]))
            return
    if arguments.json:
        terminal.print_json({"decisions": found})
    elif found:
        Page(arguments).records(list(map(_row, found)))
    else:
        Page(arguments).line(_NONE_LOGGED)


def _solution(text: str, schema: Schema) -> Any:
    if schema.has_plans:
        return parsing.options([text], "--solution")
    if isinstance(schema.solution, str):
        return parsing.record([f"{schema.solution}={text}"], schema)[schema.solution]
    return parsing.structure(text, "--solution")


def feedback(arguments: Arguments) -> None:
    """Say how a logged decision went, and learn from it.

    cbr feedback saves/loans 3f9c02a1b7de-6c1f0e9a42b8 branch=north --reward 1
    cbr feedback saves/loans 3f9c02a1b7de-6c1f0e9a42b8 branch=north --reward 0 --solution refuse
    cbr feedback saves/houses 3f9c02a1b7de-6c1f0e9a42b8 --solution 315000
    """
    done = vars(arguments).pop("solution")  # In other commands, this flag gives a field its role.
    with sources.open_base(arguments) as base:
        schema = base.schema
        key = base.feedback(
            parsing.key(arguments, schema),
            arguments.reward,
            solution=None if done is None else _solution(done, schema),
            next=parsing.next_state(arguments.next, schema),
            discount=arguments.discount,
            threshold=arguments.threshold,
            capacity=arguments.capacity,
        )
    if arguments.json and arguments.reward is None:
        terminal.print_json({"key": key})
    elif arguments.json:
        terminal.print_json({"key": key, "reward": schema.rewards.any_reward(arguments.reward)})
    else:
        Page(arguments).line(f"Retained as case {key[schema.id]}.")


def monitor(arguments: Arguments) -> None:
    """Sum up the logged decisions by period, and say which features' queries have drifted.

    cbr monitor saves/loans branch=north --since 2025-03-01
    """
    with sources.open_to_read(arguments) as base:
        identity = parsing.identity(arguments.fields, base.schema)
        report = base.monitor(identity, since=_time(arguments.since))
    if arguments.json:
        terminal.print_json(report.to_dict())
        return
    page = Page(arguments)
    if not report.periods:
        page.line(_NONE_LOGGED)
        return
    rows = [*map(attrs.asdict, report.periods), attrs.asdict(report.total) | {"start": "all"}]
    page.records(rows)
    drifted = [f"{x.feature} ({x.distance:.2f})" for x in report.drift if x.drifted]
    if report.drift:
        page.line(f"Drifted from the cases: {listing(drifted) or 'no feature'}.")
    else:
        page.line("There are too few queries or cases to tell whether any feature has drifted.")


_SINCE = flag("--since", metavar="TIME", help="from this date or tick on")
_READING = (*command.STORED, command.IDENTITY, _SINCE, command.JSON, command.MARKDOWN)
_DECISIONS = (
    flag("--until", metavar="TIME", help="up to this date or tick"),
    flag("--id", help="show this one, with its evidence"),
    flag("--limit", type=int, default=20, metavar="N", help="the latest so many; 20"),
)
_SOLUTION = flag("--solution", help="what was really done; without --reward, the right answer")
_FEEDBACK = (
    command.KEY,
    flag("--reward", metavar="N", help="from 0 to 1, or in reward_range"),
    _SOLUTION,
    command.NEXT,
    command.DISCOUNT,
    *command.MERGING,
    command.JSON,
)
COMMANDS = (
    Command("decisions", decisions, (*_READING, *_DECISIONS)),
    Command("feedback", feedback, (*command.STORED, *_FEEDBACK)),
    Command("monitor", monitor, _READING),
)
