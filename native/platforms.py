"""The platforms for which wheels are built, and what each tool calls them."""

from pathlib import Path
from typing import NamedTuple

from native.compilers import ZIG, Target


class Platform(NamedTuple):
    """`python` is always a version such as "3.11"."""

    system: str
    """As `sys.platform` names it."""
    conda: str
    zig: str
    """It names the oldest glibc or macOS that the modules load on, and so must `wheel`."""
    wheel: str
    suffix: str
    """Of an extension module, with a place for the digits of Python's version."""

    def tag(self, python: str) -> str:
        interpreter = f"cp{python.replace('.', '')}"
        return f"{interpreter}-{interpreter}-{self.wheel}"

    def target(self, python: str, prefix: Path) -> Target:
        """This platform's own Python is under `prefix`."""
        include = prefix / ("include" if self.system == "win32" else f"include/python{python}")
        suffix = self.suffix.format(python.replace(".", ""))
        return Target([*ZIG, "-target", self.zig], self.system, include, suffix)


PLATFORMS = {
    "linux": Platform(
        system="linux",
        conda="linux-64",
        zig="x86_64-linux-gnu.2.28",
        wheel="manylinux_2_28_x86_64",
        suffix=".cpython-{}-x86_64-linux-gnu.so",
    ),
    "windows": Platform(
        system="win32",
        conda="win-64",
        zig="x86_64-windows-gnu",
        wheel="win_amd64",
        suffix=".cp{}-win_amd64.pyd",
    ),
    "macos-arm": Platform(
        system="darwin",
        conda="osx-arm64",
        zig="aarch64-macos.13.0",
        wheel="macosx_13_0_arm64",
        suffix=".cpython-{}-darwin.so",
    ),
    "macos-intel": Platform(
        system="darwin",
        conda="osx-64",
        zig="x86_64-macos.13.0",
        wheel="macosx_13_0_x86_64",
        suffix=".cpython-{}-darwin.so",
    ),
}
