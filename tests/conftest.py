import contextlib
import functools
import gc
import os
import shutil
import ssl
import subprocess
import sys
import sysconfig
import uuid

import pytest
from hypothesis import HealthCheck, is_hypothesis_test, settings
from qdrant_client import QdrantClient

import cbr
from cbr import cli
from cbr.retrieval.scoring import scan, search
from cbr_backends import QdrantBackend
from native import compiling
from tests.backends import real
from tests.samples import DATA
from tests.systems import STOPPABLE

pytest.register_assert_rewrite("tests.export.host")
# Tests start hundreds of processes, and without bytecode each would compile the package anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# Each HTTP client would read all the certificates again, which takes longer than most tests.
ssl.create_default_context = functools.cache(ssl.create_default_context)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=12,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("thorough", settings.get_profile("seeded"), max_examples=24)


def is_slow_run(config):
    return config.option.markexpr == "slow"


def pytest_configure(config):
    stale = compiling.stale(sysconfig.get_config_var("EXT_SUFFIX"))
    if stale:
        raise pytest.UsageError(f"{stale[0]} is older than its source. Run python -m native.")
    settings.load_profile("thorough" if is_slow_run(config) else "seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Under `-m slow`, the property tests run again with more examples."""
    for item in items:
        if is_slow_run(config) and is_hypothesis_test(getattr(item, "obj", None)):
            item.add_marker(pytest.mark.slow)


def pytest_collection_finish():
    """Each full collection would otherwise go through all that the libraries have loaded."""
    gc.freeze()


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    with real.Servers(tmp_path_factory.mktemp("qdrant")) as servers:
        yield servers


@pytest.fixture(params=["memory", "edge", "client", *real.SETUPS])
def make(request, tmp_path, servers):
    """Makes a new base on each backend in turn; with a real server at hand, on that too."""

    def location(schema, keywords):
        if request.param in real.SETUPS:
            return stack.enter_context(servers.backend(request.param, schema, **keywords))
        if request.param == "client":
            return QdrantBackend(QdrantClient(":memory:"))
        return ":memory:" if request.param == "memory" else tmp_path / uuid.uuid4().hex

    def make(schema, cases=(), **keywords):
        base = stack.enter_context(cbr.open(location(schema, keywords), schema, **keywords))
        base.add(cases)
        return base

    with contextlib.ExitStack() as stack:
        yield make


# The slowest first, so that the fastest stays in use. Uncompiled, there is one without a name.
SCANNERS = [x for x in ("plain", "neon", "avx2", "avx512") if scan.use_scanner(x)] or [""]


@pytest.fixture(params=SCANNERS)
def scanned(request, monkeypatch):
    """Sends even small partitions through each first pass that this processor can run."""
    monkeypatch.setattr(search, "SCAN_FROM_CELLS", 0)
    scan.use_scanner(request.param)
    yield
    scan.use_scanner()


@pytest.fixture
def data():
    if not DATA.is_dir():
        pytest.skip("the public data sets are absent; CBR_DATA names their folder")
    return DATA


@pytest.fixture
def run(capsys):
    """Runs a command. Gives its output, or if it must fail, its message."""

    def run(*words, fails=False):
        status = cli.main([str(word) for word in words])
        out, run.err = capsys.readouterr()
        assert status == (2 if fails else 0), run.err
        return run.err if fails else out

    return run


@pytest.fixture
def file(tmp_path):
    def file(content, name="cases.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return file


@pytest.fixture
def server():
    """Where Qdrant's OpenAPI file is at hand, every request that a test sends must fit it."""
    from tests.backends import openapi, stand_in

    with stand_in.StandIn() as server:
        yield server
    for request in server.requests if openapi.FILE.exists() else ():
        openapi.validate(request)


@pytest.fixture(scope="module")
def serve():
    """Starts `cbr serve` on a free port, and gives the process with its `url`."""
    with contextlib.ExitStack() as stack:

        def serve(*words):
            command = [sys.executable, "-m", "cbr", "serve", *map(str, words), "--port", "0"]
            process = stack.enter_context(
                subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **STOPPABLE)
            )
            stack.callback(process.terminate)
            process.url = next(line for line in process.stderr if "Serving at" in line).split()[-1]
            return process

        yield serve


# Playwright 1.66 sends Firefox 157 a command that it lacks, so the constraints keep to 1.64.
BROWSERS = {
    "chromium": (None, "chromium", "chromium-browser", "google-chrome"),
    "firefox": ("moz-firefox", "firefox", "firefox-esr"),
}


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    """Chromium; or with CBR_TEST_BROWSER=firefox, the system's own Firefox."""
    from playwright.sync_api import sync_playwright

    name = os.environ.get("CBR_TEST_BROWSER", "chromium")
    channel, *programs = BROWSERS[name]
    found = filter(None, map(shutil.which, programs))
    path = next(found, None) or pytest.skip(f"{name} is not on the PATH")
    with sync_playwright() as playwright:
        launch, folder = getattr(playwright, name).launch, tmp_path_factory.mktemp("downloads")
        browser = launch(executable_path=path, channel=channel, downloads_path=folder)
        browser.downloads = folder  # Playwright does not report those of Firefox.
        yield browser
