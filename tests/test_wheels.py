"""The wheels for each platform, and whether their dependencies can be installed there."""

import os
import re
import struct
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import parse_wheel_filename

from native import compiling, platforms, wheels
from tests.samples import ROOT
from tests.systems import needs_source

SYSTEMS = {
    "manylinux_2_28_x86_64": {"sys_platform": "linux", "platform_machine": "x86_64"},
    "win_amd64": {"sys_platform": "win32", "platform_machine": "AMD64"},
    "macosx_13_0_arm64": {"sys_platform": "darwin", "platform_machine": "arm64"},
    "macosx_13_0_x86_64": {"sys_platform": "darwin", "platform_machine": "x86_64"},
}


def check_linux(code, digits):
    assert (code[:4], code[18]) == (b"\x7fELF", 62)  # EM_X86_64
    assert all(int(minor) <= 28 for minor in re.findall(rb"GLIBC_2\.(\d+)", code))
    return f".cpython-{digits}-x86_64-linux-gnu.so"


def check_windows(code, digits):
    (header,) = struct.unpack_from("<I", code, 0x3C)
    assert code[header : header + 6] == b"PE\0\0\x64\x86"  # IMAGE_FILE_MACHINE_AMD64
    assert f"python{digits}.dll".encode() in code
    return f".cp{digits}-win_amd64.pyd"


def check_macos(code, digits, is_arm):
    magic, processor, _, _, count = struct.unpack_from("<5I", code)
    assert (magic, processor) == (0xFEEDFACF, 0x0100000C if is_arm else 0x01000007)
    commands, at = {}, 32
    for _ in range(count):
        kind, size = struct.unpack_from("<2I", code, at)
        commands[kind] = code[at : at + size]
        at += size
    assert struct.unpack_from("<I", commands[0x32], 12) == (13 << 16,)  # LC_BUILD_VERSION's minos
    assert 0x1D in commands or not is_arm  # LC_CODE_SIGNATURE, without which Arm loads nothing
    return f".cpython-{digits}-darwin.so"


@pytest.mark.parametrize("platform", SYSTEMS)
def test_a_wheel_holds_every_module_compiled_for_its_tag_and_no_other(platform):
    folder = os.environ.get("CBR_TEST_WHEELS") or pytest.skip("CBR_TEST_WHEELS names no folder")
    path = max(Path(folder).glob(f"*-{platform}.whl"))
    (tag,) = parse_wheel_filename(path.name)[3]
    digits = tag.abi.removeprefix("cp")
    with zipfile.ZipFile(path) as wheel:
        files = {name: wheel.read(name) for name in wheel.namelist()}
    (described,) = (files[name].decode() for name in files if name.endswith("/WHEEL"))
    assert {f"Tag: {tag}", "Root-Is-Purelib: false"} <= set(described.splitlines())
    compiled = {name: code for name, code in files.items() if name.endswith((".so", ".pyd"))}
    sources = []
    for name, code in compiled.items():
        if platform.startswith("macosx"):
            suffix = check_macos(code, digits, platform.endswith("arm64"))
        else:
            suffix = (check_windows if platform == "win_amd64" else check_linux)(code, digits)
        assert f"PyInit_{Path(name).name.removesuffix(suffix)}\0".encode() in code
        sources.append(Path(name.removesuffix(suffix) + ".py"))
    assert sorted(sources) == sorted(compiling.sources())


@needs_source
def test_if_one_platform_fails_to_compile_no_wheel_is_written(tmp_path, monkeypatch):
    compiler = """
import pathlib, sys
if "x86_64-windows-gnu" in sys.argv:
    sys.exit("no such type")
pathlib.Path(sys.argv[-1]).touch()
"""
    monkeypatch.setattr(platforms, "ZIG", [sys.executable, "-c", compiler])
    monkeypatch.setattr(wheels, "_fetch_python", lambda *_: None)
    monkeypatch.setattr(compiling, "sources", lambda: [Path("cbr/core/compiled.py")])
    with pytest.raises(SystemExit, match=r"No wheel was written.*compiled.py: no such type"):
        wheels.main(["-o", str(tmp_path)])
    assert not list(tmp_path.iterdir())
    wheels.main(["-o", str(tmp_path), "--platform", "macos-arm", "--python", "3.12"])
    assert [path.name.split("-", 2)[2] for path in tmp_path.iterdir()] == [
        "cp312-cp312-macosx_13_0_arm64.whl"
    ]


def applying(lines, system):
    """pip judges markers by the system that it runs on, whatever `--platform` says."""
    listed = [Requirement(line) for line in lines if line and not line.startswith("#")]
    wanted = [each for each in listed if not each.marker or each.marker.evaluate(system)]
    return [str(each).partition(";")[0] for each in wanted]


@pytest.mark.slow
@pytest.mark.parametrize("platform", list(SYSTEMS)[1:])
def test_the_readmes_install_finds_a_wheel_of_every_dependency(platform, tmp_path):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    needed = project["dependencies"] + project["optional-dependencies"]["serve"]
    needed = [x for x in applying(needed, SYSTEMS[platform]) if "liac-arff" not in x]  # No C.
    pins = applying((ROOT / "constraints.txt").read_text().splitlines(), SYSTEMS[platform])
    (tmp_path / "pins.txt").write_text("\n".join(pins))
    command = [sys.executable, "-m", "pip", "download", "-q", "-d", tmp_path, "--only-binary=:all:"]
    command += ["--platform", platform, "--python-version", "3.11", "-c", tmp_path / "pins.txt"]
    subprocess.run([*command, *needed], check=True)
    assert len(list(tmp_path.glob("*.whl"))) > len(needed)
