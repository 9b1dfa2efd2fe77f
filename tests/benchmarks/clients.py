"""The JavaScript client: what it earns beside the engine in simulated games, and its time.

python tests/benchmarks/clients.py [three] [twelve] [switching] [long] [browser]
"""

import functools
import http.server
import shutil
import sys
import tempfile
import threading
from pathlib import Path

import bandits
import numpy as np
from bench import ROOT
from shipping import adult, filled
from speed import by_range

sys.path.insert(0, str(ROOT))
from tests.export import play, runtimes
from tests.export.vectors import exported

SEEDS = range(10, 18)
TIME_QUESTIONS = """async ({ model, about, queries }) => {
  const ort = await import("/node_modules/onnxruntime-web/dist/ort.wasm.min.mjs");
  const { CaseBase } = await import("/cbr.js");
  ort.env.wasm.numThreads = 1;
  const bytes = Uint8Array.from(atob(model), (x) => x.charCodeAt(0));
  const base = await CaseBase.open(ort, bytes, about);
  const means = [];
  for (let round = 0; round < 11; round++) {
    const start = performance.now(); // The browser's clock is too coarse for one question.
    for (const query of queries) await base.ask(query);
    means.push((performance.now() - start) / queries.length);
  }
  return means.slice(1);
}"""


def in_javascript(games, **keywords):
    with tempfile.TemporaryDirectory() as folder:
        return play.by_javascript(games, Path(folder), **keywords)


def compare(label, games):
    played = zip(games, in_javascript(games), strict=True)
    client = np.array([game.earnings(result["chosen"]) for game, result in played])
    engine = np.array([game.earnings(play.by_the_engine(game)) for game in games])
    chances = np.array([[each["chances"] for each in game.rounds] for game in games])
    gaps = client - engine
    print(
        f"{label}, {len(games)} seeds of {chances.shape[1]:,} rounds: "
        f"JavaScript {client.mean():.3f}, Python {engine.mean():.3f}, "
        f"difference {gaps.mean():+.3f} ± {gaps.std(ddof=1) / len(gaps) ** 0.5:.3f}; "
        f"at random {chances.mean():.3f}, at best {chances.max(axis=2).mean():.3f}",
        flush=True,
    )


def three():
    compare("Three options", [play.three_options(seed, 1000) for seed in SEEDS])


def twelve():
    games = []
    for seed in SEEDS[:4]:
        states, chances = bandits.linear_problem((12, 3, 13), seed)
        games.append(play.Game.of(states.to_numpy(), chances, seed))
    compare("12 options, 3 useful features of 13", games)


def switching():
    compare("An opponent who switches", [play.switching(seed, 1000) for seed in SEEDS])


def long():
    """A round is a question that explores, and a lesson."""
    states = np.random.default_rng(0).random((10_000, 13))
    game = play.Game.of(states, np.tile([0.6, 0.7, 0.9], (len(states), 1)), 0)
    (result,) = in_javascript([game])
    print(
        f"After 10,000 experiences of 13 features: {np.median(result['milliseconds'][-500:]):.2f} "
        f"ms a round, and a save of {result['saveBytes'] / 1e6:.2f} MB; "
        f"it earned {game.earnings(result['chosen']):.3f}"
    )


class Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def browser():
    from playwright.sync_api import sync_playwright

    frame = adult()
    incomes = frame.pop("column_15")
    part, queries = frame[:1000], frame[1000:1100].to_dict("records")
    cases = part.assign(income=incomes).to_dict("records")
    base = filled(by_range(part) | {"solution": "income"}, cases)
    models = {"default advice": {}, "a vote of 10": {"k": 10}, "learning": {"learning": True}}
    handler = functools.partial(Quiet, directory=runtimes.CLIENTS / "javascript")
    with (
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server,
        sync_playwright() as playwright,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = chromium.new_page()
        page.goto(f"http://127.0.0.1:{server.server_port}/")
        for name, keywords in models.items():
            means = page.evaluate(TIME_QUESTIONS, exported(base, **keywords) | {"queries": queries})
            print(f"Chromium {chromium.version}, 1,000 cases, {name}: {np.median(means):.2f} ms")
        server.shutdown()


if __name__ == "__main__":
    parts = {part.__name__: part for part in (three, twelve, switching, long, browser)}
    for name in sys.argv[1:] or parts:
        parts[name]()
