import os
import subprocess
import sys
import zipfile

import cbr
from tests.samples import BATTLES, ROOT


def test_the_wheel_runs_outside_the_checkout(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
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


def test_the_engine_loads_no_heavy_library_until_it_is_needed():
    program = (
        "import cbr, sys; [getattr(cbr, name) for name in ('open', 'Schema')]; print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert not loaded & {"qdrant_client", "qdrant_edge", "onnxruntime", "rich", "numba", "scipy"}


def test_every_export_exists():
    assert all(getattr(cbr, name) for name in cbr.__all__)
