"""Which C compiler to use, and how it makes an extension module for one platform."""

import os
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import NamedTuple

ZIG = [sys.executable, "-m", "ziglang", "cc"]

# Fusing a product and a sum would change the last digit of a score. No code reads errno or the
# processor's flags for floating point, and saying so lets the compiler vectorise.
_FLAGS = ["-O3", "-ffp-contract=off", "-fno-trapping-math", "-fno-math-errno", "-fwrapv"]
_FLAGS += ["-shared", "-fPIC", "-fvisibility=hidden", "-g0", "-w", "-DNDEBUG"]
# Cython leaves out a cast in `a = self.b = c`, which newer compilers would refuse.
_FLAGS += ["-Wno-incompatible-pointer-types"]


class Target(NamedTuple):
    """A Python to compile for."""

    compiler: list[str]
    system: str
    """As `sys.platform` names it."""
    include: Path
    """The folder of Python.h."""
    suffix: str

    def command(self, source: Path, output: Path) -> list[str]:
        linking = ["-lm"]
        if self.system == "darwin":
            linking = ["-undefined", "dynamic_lookup"]
        elif self.system == "win32":
            libraries = self.include.parent / "libs"
            linking = ["-DMS_WIN64", *map(str, libraries.glob("python3?*.lib"))]
        folders = [f"-I{self.include}", f"-I{Path(__file__).parent}"]
        return [*self.compiler, *_FLAGS, *folders, str(source), *linking, "-o", str(output)]


def system_compiler() -> list[str] | None:
    """None unless it works. On Windows it would be MSVC, which cannot read the scan."""
    if sys.platform == "win32":
        return None
    compiler = shlex.split(os.environ.get("CC") or "cc")
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "trial.c")
        source.write_text("#include <stdlib.h>\nint main(void) { return 0; }\n")
        try:
            command = [*compiler, source, "-o", source.with_suffix("")]
            subprocess.run(command, check=True, capture_output=True)
        except (OSError, subprocess.CalledProcessError):
            return None
    return compiler


def this_python() -> Target:
    compiler = system_compiler() or [*ZIG, "-mcpu=baseline"]
    include = Path(sysconfig.get_path("include"))
    return Target(compiler, sys.platform, include, sysconfig.get_config_var("EXT_SUFFIX"))
