import os
import subprocess
import sys
import tomllib
import zipfile

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

import cbr
import hatch_build
from tests.samples import BATTLES, ROOT
from tests.systems import not_on_windows

LARGE_QUERIES = """
import cbr
base = cbr.open(":memory:", {"features": {"x": {"type": "numeric", "range": [0, 9]}}})
base.add({"x": at} for at in range(10_000))
print([len(base.retrieve({"x": 1}).warnings) for _ in range(2)])
"""


@pytest.mark.slow
def test_a_wheel_whose_compiling_failed_runs_and_says_so(tmp_path):
    """.ci/run tries the builds that succeed."""
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        env=os.environ | {"CC": "cc -DPy_ssize_t=!"},
        check=True,
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site := tmp_path / "site")
    assert {path.parent.name for path in site.glob("*/py.typed")} == {
        "cbr",
        "cbr_backends",
        "cbr_models",
    }
    assert (site / "cbr" / "service" / "page" / "index.html").exists()
    assert not list(site.rglob("*.so"))
    program = (
        "import cbr.cli, cbr_backends, cbr_models, sys; "
        "print(cbr_models.__file__); cbr.cli.main(sys.argv[1:])"
    )
    command = [sys.executable, "-c", program, "add", "base", BATTLES]
    said = subprocess.check_output(
        command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)}, text=True
    )
    assert said.startswith(str(site))
    assert "Added 160 cases" in said
    command[-3:] = "query", "base", "army_size=41"
    said = subprocess.check_output(
        command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)}, text=True
    )
    assert "army_size 40 (asked 41)" in said

    def run(*words):
        environment = os.environ | {"PYTHONPATH": str(site)}
        done = subprocess.run(
            [sys.executable, *words], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        return done.stdout + done.stderr

    assert "not compiled" in run("-m", "cbr", "info", "base")
    assert '"compiled": false' in run("-m", "cbr", "info", "base", "--json")
    assert "not compiled" not in run("-m", "cbr", "query", "base", "army_size=41")
    (tmp_path / "many.csv").write_text("x\n" + "".join(f"{at}\n" for at in range(10_000)))
    assert run("-m", "cbr", "query", "many.csv", "x=5").count("not compiled") == 1
    said = run("-W", "always", "-c", LARGE_QUERIES)
    assert said.startswith("[1, 0]")
    assert said.count("UserWarning: cbr is not compiled") == 1


@not_on_windows("Zig is always asked for there")
def test_zig_is_asked_for_only_where_no_compiler_works(monkeypatch):
    hook = hatch_build.CompileHook(str(ROOT), {}, None, None, "", "wheel")
    monkeypatch.setenv("CC", "true")
    assert hook.dependencies() == []
    for broken in ("no-such-compiler", "false"):
        monkeypatch.setenv("CC", broken)
        (asked,) = map(Requirement, hook.dependencies())
        assert asked.name == "ziglang"
        assert asked.marker.evaluate({"sys_platform": "win32", "platform_machine": "AMD64"})
        assert not asked.marker.evaluate({"sys_platform": "freebsd14"})


def test_the_only_c_is_the_scan_and_it_is_short():
    sources = list(ROOT.glob("native/*.[ch]"))
    assert 0 < sum(len(path.read_text().splitlines()) for path in sources) <= 400


def test_the_engine_loads_no_heavy_library_until_it_is_needed():
    program = (
        "import cbr, sys; [getattr(cbr, name) for name in ('open', 'Schema')]; print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert not loaded & {"qdrant_client", "qdrant_edge", "onnxruntime", "rich", "scipy"}
    assert not loaded & {"arro3", "tomlkit", "cbr.reuse.recommend", "cbr.retention.retain"}


def test_every_export_exists():
    assert all(getattr(cbr, name) for name in cbr.__all__)


def test_the_lowest_versions_that_ci_tests_are_those_that_are_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    lines = (ROOT / "constraints-lowest.txt").read_text().splitlines()
    pins = [line.split("==") for line in lines if not line.startswith("#")]
    tested = {canonicalize_name(name): Version(version) for name, version in pins}
    # The MCP SDK's bound is the version of CI.
    optional = [x for extra in ("onnx", "pandas", "serve", "sklearn") for x in extras[extra]]
    for each in map(Requirement, project["dependencies"] + optional):
        (lowest,) = (Version(x.version) for x in each.specifier if x.operator == ">=")
        assert tested[canonicalize_name(each.name)] == lowest, each.name
