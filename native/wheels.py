"""Build compiled wheels for Linux, Windows and macOS. It needs micromamba on the PATH."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from native import compiling
from native.platforms import PLATFORMS, Platform

BUILD_DATA = "CBR_BUILD_DATA"
"""The variable that hands hatch_build.py the compiled modules and the wheel's tag, as JSON."""


def _fetch_python(platform: Platform, python: str, prefix: Path) -> None:
    """Only its headers are used, and on Windows its import library."""
    where = ["--prefix", str(prefix), "--platform", platform.conda]
    what = ["--no-deps", "--override-channels", "--channel", "conda-forge"]
    # From 3.13 on, conda-forge also has free-threaded builds, whose headers differ.
    build = "*_cpython" if python in ("3.11", "3.12") else f"*_cp{python.replace('.', '')}"
    command = ["micromamba", "create", "--yes", *where, *what, f"python={python}.*={build}"]
    # micromamba cannot see the version of another system, which a package may ask for.
    environment = os.environ | {"CONDA_OVERRIDE_OSX": "13.0", "CONDA_OVERRIDE_GLIBC": "2.28"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise compiling.CompileError(f"No Python {python} for {platform.conda}: {done.stderr}")


def _pack(folder: Path, modules: list[Path], tag: str, output: Path) -> None:
    included = {str(folder / path): path.as_posix() for path in modules}
    build_data = {"force_include": included, "pure_python": False, "tag": tag}
    command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", str(output)]
    environment = os.environ | {BUILD_DATA: json.dumps(build_data)}
    subprocess.run(command, cwd=compiling.ROOT, env=environment, check=True)


def build(platforms: list[Platform], pythons: list[str], output: Path, jobs: int | None) -> None:
    """The wheels reach `output` only once all of them are built."""
    sources = compiling.sources()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        wanted = [(platform, python) for platform in platforms for python in pythons]
        for platform, python in wanted:
            _fetch_python(platform, python, scratch / platform.tag(python))
        compiling.translate(scratch / "c", sources, jobs)
        for platform, python in wanted:
            tag = platform.tag(python)
            print(f"Compiling {len(sources)} modules for {tag}", file=sys.stderr)
            target = platform.target(python, scratch / tag)
            modules = compiling.compile_c(target, scratch / "c", sources, jobs)
            _pack(scratch / "c", modules, tag, scratch / "wheels")
        shutil.copytree(scratch / "wheels", output, dirs_exist_ok=True)


def _version(text: str) -> str:
    if not re.fullmatch(r"3\.(1[1-9]|[2-9]\d)", text):
        raise argparse.ArgumentTypeError(f"{text} is not a version such as 3.11, or is older")
    return text


def main(words: list[str]) -> None:
    parser = argparse.ArgumentParser("python -m native.wheels", description=__doc__)
    parser.add_argument("--platform", nargs="+", choices=PLATFORMS, default=list(PLATFORMS))
    parser.add_argument(
        "--python",
        nargs="+",
        type=_version,
        default=[sysconfig.get_python_version()],
        help="versions such as 3.12; by default this Python's",
    )
    parser.add_argument("-o", "--output", type=Path, default=Path("dist"), help="by default dist")
    parser.add_argument("--jobs", type=int, help="compilers at a time; by default one a core")
    arguments = parser.parse_args(words)
    platforms = [PLATFORMS[name] for name in arguments.platform]
    try:
        build(platforms, arguments.python, arguments.output, arguments.jobs)
    except (compiling.CompileError, subprocess.CalledProcessError, OSError) as error:
        sys.exit(f"No wheel was written. {error}")
    print(f"The wheels are in {arguments.output}.")


if __name__ == "__main__":
    main(sys.argv[1:])
