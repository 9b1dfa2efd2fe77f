"""What a command is made of, and the flags that several share."""

import argparse
from collections.abc import Callable, Sequence
from typing import NoReturn

import attrs

from cbr import InputError
from cbr.frontend import RANKING_SHAPES, json_schema

Arguments = argparse.Namespace
Flags = Callable[[argparse.ArgumentParser], object]
TABLES = ("weights", "leg_weights", "rerank")
"""The ranking keys that take NAME=NUMBER."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


@attrs.frozen
class Command:
    """The docstring of `run` is the help: a summary, an empty line, and examples."""

    name: str
    run: Callable[[Arguments], None]
    flags: Sequence[Flags]

    @property
    def summary(self) -> str:
        return (self.run.__doc__ or "").partition("\n")[0]

    def parser(self) -> argparse.ArgumentParser:
        examples = [line.strip() for line in (self.run.__doc__ or "").strip().splitlines()[2:]]
        parser = _Parser(
            f"cbr {self.name}",
            description=self.summary,
            epilog="\n  ".join(["examples:", *examples]),
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        for add in self.flags:
            add(parser)
        return parser


def flag(*names: str, **settings: object) -> Flags:
    return lambda parser: parser.add_argument(*names, **settings)  # type: ignore[arg-type]


SOURCE = flag(
    "source", metavar="SOURCE", help="a data file, - for standard input, a base or a save"
)
BASE = flag("source", metavar="BASE", help="a folder, or the address of a Qdrant server")
FILE = flag("file", metavar="FILE", help="a data file, or - for standard input")
SCHEMA = flag("--schema", metavar="FILE", help="by default the base's own, or one inferred")
COLLECTION = flag("--collection", help="on a server; its key is read from QDRANT_API_KEY")
IDENTITY = flag("fields", nargs="*", metavar="FIELD=VALUE", help="identity values to keep to")
SET = flag(
    "--set", action="append", default=[], metavar="FIELD=VALUE", help="give every record this value"
)
NEXT = flag("--next", nargs="*", metavar="FIELD=VALUE", help="the next state; none if a game ended")
DISCOUNT = flag(
    "--discount", type=float, default=1, metavar="N", help="a reward's worth a step ahead; 1"
)
JSON = flag("--json", action="store_true", help="print JSON")
MARKDOWN = flag("--markdown", action="store_true", help="print Markdown")
THRESHOLD = flag(
    "--threshold", type=float, default=0.98, metavar="N", help="how alike near-duplicates are; 0.98"
)
MERGING = (
    flag("--threshold", type=float, default=1, metavar="N", help="below 1, merge cases this alike"),
    flag("--capacity", type=int, metavar="N", help="the most cases that the partition keeps"),
)
PLUGIN = flag(
    "--plugin",
    action="append",
    default=[],
    metavar="MODULE",
    help="a module or .py file with your own measures, adapters or encoders; repeatable",
)
KEY = flag("fields", nargs="*", metavar="ID|FIELD=VALUE", help="the id, and the identity values")
WHERE = flag(
    "--where",
    action="append",
    default=[],
    metavar="CONDITION",
    help="such as 'price<=9000', fuel=gas,diesel or JSON; repeatable",
)
ANY = flag(
    "--any", action="append", default=[], metavar="FIELD", help="every value of an identity field"
)
AT = flag("--at", metavar="TIME", help="a date or a tick; by default, now")
SEED = flag("--seed", type=int, help="makes the random choices repeatable: each run draws alike")
COSTS = flag(
    "--costs",
    action="append",
    metavar="TRUTH:ADVICE=N",
    help="what a wrong advice costs, 1 by default; repeatable, or JSON, or none",
)
MIN_CONFIDENCE = flag(
    "--min-confidence", type=float, metavar="N", help="no advice that is less sure"
)
MAX_NOVELTY = flag("--max-novelty", type=float, metavar="N", help="no advice on a more novel query")


def roles(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("roles; with a schema, only --solution and --ignore")
    group.add_argument("--id", metavar="FIELD", help="the field that names a case")
    group.add_argument(
        "--solution", metavar="FIELD", help="the field to recommend; or several, as a,b"
    )
    group.add_argument("--outcome", metavar="FIELD", help="the field that says how well it went")
    group.add_argument("--time", metavar="FIELD", help="the field with a case's date or tick")
    for name, text in (("identity", "partitions the cases"), ("ignore", "is never scored")):
        group.add_argument(
            f"--{name}",
            action="append",
            default=[],
            metavar="FIELD",
            help=f"a field that {text}; repeatable",
        )


def reading(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading a file, where it does not speak for itself")
    group.add_argument(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="whether it has names; if not, they are column_1 and so on",
    )
    group.add_argument("--sheet", help="a sheet's name, or its number from 1")
    group.add_argument("--encoding", help="such as cp1250")
    group.add_argument("--delimiter", help="one character, or tab")
    group.add_argument("--date-format", metavar="FORMAT", help="such as %%d/%%m/%%Y")
    group.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark")
    group.add_argument("--skip-invalid", action="store_true", help="list bad rows, and go on")


def ranking(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("ranking; the value none turns off what the schema sets")
    for name, shape in RANKING_SHAPES.items():
        described = json_schema(shape)
        names = ["-k", "--k"] if name == "k" else [f"--{name.replace('_', '-')}"]
        text = described["description"].rstrip(".")
        text = text[0].lower() + text[1:]
        if name in TABLES:
            group.add_argument(*names, action="append", metavar="NAME=N,...", help=text)
        else:
            group.add_argument(*names, metavar="|".join(described.get("enum", "N")), help=text)


def question(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "fields", nargs="*", metavar="FIELD=VALUE", help="the query; LOW..HIGH is an interval"
    )
    parser.add_argument("--text", help="free text to search for")
    parser.add_argument("--vector", metavar="N,N,...", help="your own vector")
    parser.add_argument("--like", metavar="ID", help="start from this stored case")
    ANY(parser)
    WHERE(parser)
    parser.add_argument("--now", help="the date or tick that ages are counted from")
    parser.add_argument("--as-of", metavar="TIME", help="use only what had happened by then")


STORED = (BASE, COLLECTION, PLUGIN)
"""The flags of a command that takes a base alone."""
OPENING = (SCHEMA, COLLECTION, PLUGIN, SET, roles, reading)
"""The flags of a command that takes a file or a base."""
