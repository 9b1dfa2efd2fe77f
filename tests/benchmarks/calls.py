"""Every public call, with every kind of feature, at two sizes. The worst gaps are printed first.

python tests/benchmarks/calls.py
python tests/benchmarks/calls.py --calls retain audit --kinds fuzzy --sizes 1000 10000 --limit 20

A gap is a ratio of two times in one run:
  kind       over the same call with linear numbers
  growth     at the larger size over the smaller, and over the growth that the job needs
  interface  over Python's time, once the interface's fixed cost is taken off. A command runs in
             this process, and is compared with Python that also opens and closes the folder.
  option     over the plain call
A call that reaches the time limit is interrupted, and its gaps are lower bounds, marked ">".
"""

import argparse
import base64
import contextlib
import gc
import io
import itertools
import json
import random
import signal
import statistics
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import kinds
from bench import ROOT, timed

import cbr
from cbr.cli import program

sys.path.append(str(ROOT))
from tests.api import test_parity
from tests.service.clients import client

ROUTES = {call.__name__: route for call, (_, route) in test_parity.CALLS.items()}
MEASURES = {"measures": {"ratio": kinds.ratio}}
BATCH, MOST_RUNS = 20, 8
ENOUGH_SECONDS, LONG_SECONDS = 0.05, 0.2


class Trial:
    """A folder of simulated cases, and the inputs of the next call on it."""

    def __init__(self, kind, size, scratch):
        self.kind, self.size, self.scratch, self.rng = kind, size, scratch, random.Random(size)
        self.schema = cbr.Schema.load(kind.schema())
        heavier = {"a": kind.feature | {"weight": 2}}
        draft = kind.schema() | {"features": kind.schema()["features"] | heavier}
        self.draft = cbr.Schema.load(draft)
        self.cases = [kind.case(self.rng, at) | {"id": str(at)} for at in range(size)]
        self.judged = {str(at): {str(at + 1): 1} for at in range(BATCH)}
        self.folder, self.saved = scratch / "base", scratch / "saved.cbr"
        self.file = self.written("cases.jsonl", self.cases)
        (scratch / "schema.toml").write_text(self.schema.to_toml())
        (scratch / "draft.toml").write_text(self.draft.to_toml())
        (scratch / "judged.csv").write_text("".join(f"{x},{int(x) + 1},1\n" for x in self.judged))
        with cbr.open(self.folder, self.schema, **MEASURES) as base:
            base.add(self.cases)
            base.save(self.saved)
            asked = [kind.problem(self.rng)[0] for _ in range(BATCH)]
            self.logged = [advice.key["id"] for advice in base.recommend_many(asked, log=True)]
        self.names = itertools.count()

    def written(self, name, records):
        (self.scratch / name).write_text("".join(f"{json.dumps(x)}\n" for x in records))
        return self.scratch / name

    def draw(self, name, run):
        """Each interface gets the same inputs, but no base is asked the same twice."""
        self.rng.seed(f"{name} {run}")
        self.queries = [self.kind.problem(self.rng)[0] for _ in range(BATCH)]
        self.records = [self.kind.case(self.rng, self.size) for _ in range(BATCH)]
        self.query, self.record = self.queries[0], self.records[0]
        self.id, self.key, self.other = run, {"id": run}, {"id": run + MOST_RUNS}
        self.decision = self.logged[run]
        self.new = self.scratch / f"new{next(self.names)}"

    def words(self, command):
        def pairs(fields):
            return [f"{x}={y if isinstance(y, str) else json.dumps(y)}" for x, y in fields.items()]

        special = {
            "QUERY": pairs(self.query),
            "RECORD": pairs(self.record),
            "QUERIES": [str(self.written("queries.jsonl", self.queries))],
            "RECORDS": [str(self.written("records.jsonl", self.records))],
        }
        plain = [x.format(**vars(self)) for x in command.replace("BASE", "{folder}").split()]
        plugin = [] if plain[0] == "init" else ["--plugin", kinds.__file__]
        return [word for each in plain for word in special.get(each, [each])] + plugin


class Call(NamedTuple):
    growth: int
    """0 for a call on one case or a few, 1 for a call on all: the power of the size it needs."""
    command: str = ""
    keys: Callable = lambda t: {}
    """The keywords in Python, and the body in HTTP."""
    python: Callable | None = None
    """For a call that is no method, or that takes other arguments than its route does."""


def asking(command, **more):
    return Call(0, command, lambda t: {"query": t.query} | more)


def on_key(command, **more):
    return Call(0, command, lambda t: {"key": t.key} | more)


def migrate(base, t):
    with cbr.open(t.new, t.schema, **MEASURES) as target:
        base.migrate(target)


def with_options(name, command):
    flags = {
        "": ("", {}),
        " diversity": ("--diversity 0.5", {"diversity": 0.5}),
        " half_life": ("--half-life 500", {"half_life": 500}),
        " where": ("--where turn>=50", {"where": {"turn": {"gte": 50}}}),
        " as_of": ("--as-of 100", {"as_of": 100}),
    }
    calls = {name + x: asking(f"{command} {flag}", **keys) for x, (flag, keys) in flags.items()}
    drafted = f"{command} --schema {{scratch}}/draft.toml"
    draft = Call(0, drafted, lambda t: {"query": t.query, "schema": t.draft})
    return calls | {f"{name} schema": draft}


# In the order in which they run: those that change the base come last. A space sets off an option.
# fmt: off
CALLS = {
    **with_options("retrieve", "query BASE QUERY"),
    **with_options("recommend", "recommend BASE QUERY"),
    "retrieve_many": Call(0, "query BASE --queries QUERIES", lambda t: {"queries": t.queries}),
    "recommend_many": Call(0, "recommend BASE --queries QUERIES", lambda t: {"queries": t.queries}),
    "next_question": Call(1, "next-question BASE"),
    "what_if": asking("what-if BASE QUERY --want rush", solution="rush"),
    "compare": asking("compare BASE 1 2 QUERY", key_a={"id": 1}, key_b={"id": 2}),
    "novelty": asking("novelty BASE QUERY"),
    "curves": Call(1, "curves BASE"),
    "get": on_key("get BASE {id}"),
    "outcomes": on_key(""),
    "supersession": on_key(""),
    "cases": Call(1, "cases BASE", lambda t: {"limit": t.size}),
    "cases limit": Call(0, "cases BASE --limit 5", lambda t: {"limit": 5}),
    "browse": Call(1, "browse BASE"),
    "count": Call(0),
    "info": Call(1, "info BASE"),
    "warm": Call(1),
    "is_warm": Call(0),
    "ping": Call(0),
    "export": Call(1, "export BASE", python=lambda base, t: base.export(io.BytesIO())),
    "save": Call(1, "save BASE -o {new}", python=lambda base, t: base.save(t.new)),
    "to_onnx": Call(1, "export BASE -o {new}.onnx", python=lambda base, t: base.to_onnx(t.new)),
    "audit": Call(1, "audit BASE"),
    "evaluate": Call(1, "eval BASE --limit 100", lambda t: {"limit": 100},
        lambda base, t: cbr.evaluate(t.cases, t.schema, limit=100, **MEASURES)),
    "evaluate_retrieval": Call(0, "eval BASE --judgments {scratch}/judged.csv",
        lambda t: {"judgments": t.judged}, lambda base, t: cbr.evaluate_retrieval(base, t.judged)),
    "tune": Call(1, "tune BASE", python=lambda base, t: cbr.tune(t.cases, t.schema, **MEASURES)),
    "infer": Call(1, "init {file}", lambda t: {"records": t.cases},
        lambda base, t: cbr.Schema.infer(t.cases)),
    "read": Call(1, python=lambda base, t: cbr.read(t.file)),
    "migrate": Call(1, "migrate BASE {new}", python=migrate),
    "add": Call(0, "add BASE RECORDS", lambda t: {"records": t.records}),
    "retain": Call(0, "retain BASE RECORD", lambda t: {"record": t.record}),
    "retain_episode": Call(0, "episode BASE RECORDS --discount 0",
        lambda t: {"steps": t.records, "discount": 0}),
    "record_outcome": on_key("outcome BASE {id} --reward 1", reward=1),
    "delete_outcome": on_key("delete-outcome BASE {id} --event-id=", event_id=""),
    "recommend log": asking("recommend BASE QUERY --log", log=True),
    "feedback": Call(0, "feedback BASE {decision} --reward 1",
        lambda t: {"key": {"id": t.decision}, "reward": 1}),
    "decisions": Call(0, "decisions BASE --limit 5", lambda t: {"limit": 5}),
    "monitor": Call(1, "monitor BASE"),
    "correct": on_key("correct BASE {id} --changes turn=0", changes={"turn": 0}),
    "confirm": on_key("confirm BASE {id}"),
    "supersede": on_key("supersede BASE {id}"),
    "reinstate": on_key("reinstate BASE {id}"),
    "delete": on_key("delete BASE {id}"),
    "purge": Call(1, "purge BASE --where turn={other[id]}",
        lambda t: {"identity": {}, "where": {"turn": t.other["id"]}}),
    "retain capacity": Call(0, "retain BASE RECORD --capacity {held}",
        lambda t: {"record": t.record, "capacity": t.held}),
    "flush": Call(0),
    "record_audit": Call(1, "audit BASE --record"),
    "set_schema": Call(0, "migrate BASE --schema {scratch}/schema.toml",
        lambda t: {"schema": t.schema}),
    "compact": Call(1, "compact BASE"),
    "drop": Call(1, "delete BASE --all", lambda t: {"identity": {}}),
    "load": Call(1, "load {saved} {new}",
        lambda t: {"file": base64.b64encode(t.saved.read_bytes()).decode()},
        lambda base, t: cbr.load(t.saved, **MEASURES)),
}
# fmt: on
UNOPENED = {
    "open": lambda t: cbr.open(t.folder, **MEASURES).close(),  # It stands for `close` too.
    "rescue": lambda t: cbr.rescue(t.folder, t.new),
}
CALLS = {"open": Call(0), "rescue": Call(1, "rescue BASE -o {new}")} | CALLS
ONCE = {"drop", "load"}  # A second run would find the base emptied, or filled.
# These are only a part of another call's command and route, which are timed with that call.
ROUTES |= dict.fromkeys(["outcomes", "supersession", "count", "is_warm"], "no route")
assert ROUTES.keys() - CALLS.keys() == {"close"}


def in_python(base, name, t):
    call = CALLS[name]
    return call.python(base, t) if call.python else getattr(base, name.split()[0])(**call.keys(t))


# Each interface gives a function that makes a call ready to run, or gives None if it lacks it.


@contextlib.contextmanager
def python(t):
    with contextlib.ExitStack() as stack:
        opened = []

        def ready(name):
            if name in UNOPENED:
                return lambda: UNOPENED[name](t)
            if not opened:
                opened.append(stack.enter_context(cbr.open(t.folder, **MEASURES)))
                opened[0].warm()
            t.held = len(opened[0])
            return lambda: in_python(opened[0], name, t)

        yield ready, 0


def count_closed(name, t):
    if name == "retain capacity":
        with cbr.open(t.folder) as base:
            t.held = len(base)


@contextlib.contextmanager
def reopening(t):
    def run(name):
        if name in UNOPENED:
            return UNOPENED[name](t)
        with cbr.open(t.folder, **MEASURES) as base:
            return in_python(base, name, t)

    def ready(name):
        count_closed(name, t)
        return (lambda: run(name)) if CALLS[name].command else None

    yield ready, 0


@contextlib.contextmanager
def cli(t):
    def run(words):
        said, printed = io.StringIO(), io.TextIOWrapper(io.BytesIO())
        with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(said):
            if (status := program.main(words)) == 130:
                raise KeyboardInterrupt
        if status:
            raise cbr.Error(said.getvalue().strip())

    def ready(name):
        count_closed(name, t)
        words = CALLS[name].command and t.words(CALLS[name].command)
        return (lambda: run(words)) if words else None

    yield ready, min(timed(program.COMMANDS[0].parser) for _ in range(MOST_RUNS))


@contextlib.contextmanager
def http(t):
    with cbr.open(t.folder, **MEASURES) as base, client(base, body=1 << 30) as service:

        def post(route, body):
            if (reply := service.post(f"/v1/{route}", content=body)).is_error:
                raise cbr.Error(reply.text)

        def ready(name):
            t.held, route = len(base), ROUTES[name.split()[0]]
            body = json.dumps(CALLS[name].keys(t), default=cbr.Schema.to_dict)
            return None if " " in route else lambda: post(route, body)

        base.warm()
        yield ready, min(timed(post, "flush", "{}") for _ in range(MOST_RUNS))


class Took(NamedTuple):
    seconds: float
    cut_short: bool = False


def measured(t, ready, name, limit):
    """The median of a few runs. The first only warms up, unless it is too slow for another."""
    runs = []
    for at in range(1 if name in ONCE else MOST_RUNS):
        t.draw(name, at)
        if (run := ready(name)) is None:
            return None
        start = time.perf_counter()
        try:
            signal.setitimer(signal.ITIMER_REAL, limit)
            runs.append(timed(run))
        except KeyboardInterrupt:
            if signal.getitimer(signal.ITIMER_REAL)[0] or not limit:
                raise
            return Took(time.perf_counter() - start, cut_short=True)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
        if sum(runs[1:]) > ENOUGH_SECONDS or runs[0] > LONG_SECONDS:
            break
    return Took(statistics.median(runs[1:] or runs))


def time_all(cells, names, kind, interface, size, limit):
    with tempfile.TemporaryDirectory() as scratch:
        t = Trial(kinds.KINDS[kind], size, Path(scratch))
        with interface(t) as (ready, fixed):
            for name in names:
                earlier = [x for cell, x in cells.items() if cell[:3] == (name, kind, "python")]
                if any(x.cut_short for x in earlier) or not (earlier or interface is python):
                    continue  # It is too slow already, or Python has refused it.
                try:  # The service's threads cannot be interrupted.
                    took = measured(t, ready, name, 0 if interface is http else limit)
                except cbr.Error as error:
                    print(f"  {name} is refused: {str(error)[:100]}", file=sys.stderr)
                    continue
                if took:
                    seconds = max(took.seconds - fixed, 1e-7)
                    cells[name, kind, interface.__name__, size] = took._replace(seconds=seconds)


def gaps(cells, small):
    for cell, took in cells.items():
        name, kind, interface, size = cell
        peers = {"interface": (name, kind, "python" if interface == "http" else "reopening", size)}
        if interface == "python":
            peers = {
                "kind": (name, "linear", interface, size),
                "growth": (name, kind, interface, small),
                "option": (name.split()[0], kind, interface, size),
            }
        for sort, peer in peers.items():
            if peer != cell and peer in cells and not cells[peer].cut_short:
                needed = (size / small) ** CALLS[name].growth if sort == "growth" else 1
                yield took.seconds / cells[peer].seconds / needed, sort, cell, took, cells[peer]


def report(cells, given):
    worst = {}
    for gap, sort, cell, took, peer in sorted(gaps(cells, min(given.sizes)), reverse=True):
        name, kind, interface, size = cell
        worst.setdefault(
            (sort, cell if given.all else (name, interface)),
            f"{'>' if took.cut_short else ' '}{gap:8.1f}  {sort:9}  {name:19} {kind:11} "
            f"{interface:6} {size:7,} {1000 * took.seconds:9.2f} {1000 * peer.seconds:9.2f}",
        )
    print(f"{'gap':>9}  {'of':9}  {'call':19} {'kind':11} {'by':6}   cases        ms   against")
    print(*list(worst.values())[: given.top], sep="\n")
    cut = sorted({name for (name, *_), took in cells.items() if took.cut_short})
    print(f"At the time limit with some kind: {', '.join(cut) or 'nothing'}.")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--calls", nargs="+", choices=ROUTES, default=ROUTES, metavar="CALL")
    parser.add_argument("--kinds", nargs="+", choices=kinds.KINDS, default=kinds.KINDS)
    parser.add_argument(
        "--interfaces",
        nargs="+",
        choices=["python", "cli", "http"],
        help="by default Python for each kind, and all three for linear, objects and bm25",
    )
    parser.add_argument("--sizes", nargs="+", type=int, default=[200, 2000])
    parser.add_argument("--limit", type=float, default=0.8, help="seconds for one run of a call")
    parser.add_argument("--top", type=int, default=60, help="how many gaps to print")
    parser.add_argument("--all", action="store_true", help="not only a call's worst of each sort")
    given = parser.parse_args()
    names = [name for name in CALLS if name.split()[0] in given.calls]
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    warnings.simplefilter("ignore")

    # A first round, which does not count, imports what the calls need.
    cells = {}
    time_all(cells, names, "bm25", python, 50, 0)
    time_all(cells, [x for x in names if x == "retrieve"], "bm25", cli, 50, 0)
    gc.freeze()
    cells.clear()
    try:
        for kind, size in itertools.product(
            dict.fromkeys(["linear", *given.kinds]), sorted(given.sizes)
        ):
            asked = given.interfaces or ["cli", "http"] * (kind in ("linear", "objects", "bm25"))
            for each in [python, *[reopening, cli] * ("cli" in asked), *[http] * ("http" in asked)]:
                print(f"{kind}, {size:,} cases, {each.__name__}", file=sys.stderr)
                time_all(cells, names, kind, each, size, given.limit)
    finally:
        report(cells, given)


if __name__ == "__main__":
    main()
