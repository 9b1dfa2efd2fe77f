"""Compiles each module of cbr/ that imports `cython`. The same files also run as they are."""

import ast
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from native import declarations
from native.compilers import Target

ROOT = Path(__file__).parents[1]

_SAID = 5000  # Characters of a compiler's complaint.
_DIRECTIVES = "language_level=3,infer_types=True,cdivision=True,auto_pickle=False"


class CompileError(Exception):
    pass


def sources() -> list[Path]:
    """Relative to the repository."""
    every = sorted(ROOT.glob("cbr/**/*.py"))
    return [x.relative_to(ROOT) for x in every if "\nimport cython\n" in x.read_text("utf-8")]


def _stage(folder: Path) -> None:
    """Lay out the sources for Cython, each beside its declarations."""
    texts = {path: (ROOT / path).read_text("utf-8") for path in sources()}
    names = {path: ".".join(path.with_suffix("").parts) for path in texts}
    modules = {names[path]: ast.parse(text) for path, text in texts.items()}
    for path, text in texts.items():
        staged = folder / path
        staged.parent.mkdir(parents=True, exist_ok=True)
        for package in path.parents[:-1]:
            (folder / package / "__init__.py").touch()
        staged.write_text(declarations.without_attributes(text), "utf-8")
        declared = declarations.declarations(names[path], modules)
        staged.with_suffix(".pxd").write_text(declared, "utf-8")


def _run_each(commands: dict[Path, list[str]], folder: Path, jobs: int | None) -> None:
    """Run a command for each source, `jobs` at a time or one for each core."""
    # Zig would otherwise leave a cache in the user's home.
    environment = {"ZIG_GLOBAL_CACHE_DIR": str(folder / "zig"), **os.environ}

    def run(path: Path) -> None:
        done = subprocess.run(commands[path], cwd=folder, env=environment, capture_output=True)
        if done.returncode:
            said = (done.stdout + done.stderr).decode(errors="replace")
            raise CompileError(f"{path}: {said[:_SAID]}")

    with ThreadPoolExecutor(jobs or os.cpu_count()) as pool:
        list(pool.map(run, commands))  # After a failure, it starts no more.


def translate(folder: Path, paths: list[Path], jobs: int | None = None) -> None:
    """Turn some sources into C, in an empty folder. The C suits every platform and Python."""
    _stage(folder)
    cython = [sys.executable, "-m", "cython", "-X", _DIRECTIVES, "-I", str(ROOT / "native")]
    _run_each({path: [*cython, str(path)] for path in paths}, folder, jobs)


def compile_c(
    target: Target, folder: Path, paths: list[Path], jobs: int | None = None
) -> list[Path]:
    """Compile what `translate` wrote. Gives the extension modules, relative to the folder."""
    built = {path: path.with_suffix(target.suffix) for path in paths}
    commands = {path: target.command(path.with_suffix(".c"), built[path]) for path in paths}
    _run_each(commands, folder, jobs)
    return list(built.values())


def build(target: Target, folder: Path, paths: list[Path]) -> list[Path]:
    """Both steps, in an empty folder."""
    translate(folder, paths)
    return compile_c(target, folder, paths)


def put_in_place(folder: Path, built: list[Path]) -> None:
    """Put the modules beside their sources, where Python prefers them."""
    for path in built:
        (ROOT / path).unlink(missing_ok=True)  # A running program keeps the file that it has.
        shutil.copy(folder / path, ROOT / path)


def in_place(suffix: str) -> list[Path]:
    return sorted(ROOT.glob(f"cbr/**/*{suffix}"))


def remove_in_place(suffix: str) -> None:
    """Python would go on preferring them, even to a source that is no longer compiled."""
    for path in in_place(suffix):
        path.unlink()


def stale(suffix: str) -> list[Path]:
    """The modules in place whose sources have changed since, or are gone."""
    pairs = ((x, x.with_name(x.name.removesuffix(suffix) + ".py")) for x in in_place(suffix))
    return [
        built.relative_to(ROOT)
        for built, source in pairs
        if not source.exists() or built.stat().st_mtime < source.stat().st_mtime
    ]
