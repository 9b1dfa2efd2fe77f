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
from cbr.core import compiled
from tests.samples import BATTLES, ROOT


@pytest.mark.parametrize("compiler", [{}, {"CC": "no-such-compiler"}], ids=["compiled", "plain"])
@pytest.mark.slow
def test_the_wheel_runs_outside_the_checkout(tmp_path, compiler):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        env=os.environ | compiler,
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
    assert len(list(site.glob("cbr/_native.*"))) == 1 + (
        hasattr(compiled, "native") and not compiler
    )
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
