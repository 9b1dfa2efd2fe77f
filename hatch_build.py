"""Compiles native/ into cbr._native. Without a compiler, the package is built without it."""

import compileall
import shutil
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from setuptools import Distribution, Extension

# Fusing a product and a sum would change the last digit of a score. No code reads the processor's
# flags for floating point, and saying so lets the compiler vectorise its comparisons.
_FLAGS = ["-O3", "-ffp-contract=off", "-fno-trapping-math", "-fvisibility=hidden"]


def compile_into(folder: str, root: Path) -> Path | None:
    sources = sorted(map(str, root.glob("native/*.c")))
    extension = Extension("_native", sources, extra_compile_args=_FLAGS, optional=True)
    command = Distribution({"ext_modules": [extension]}).get_command_obj("build_ext")
    command.build_lib = command.build_temp = folder
    command.ensure_finalized()
    command.run()
    return next(Path(folder).glob("_native*"), None)


class NativeHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._folder = tempfile.TemporaryDirectory()
        if not (built := compile_into(self._folder.name, Path(self.root))):
            self.app.display_warning("The search could not be compiled, so cbr will use NumPy's.")
        elif version == "editable":
            (target := Path(self.root, "cbr", built.name)).unlink(missing_ok=True)
            shutil.copy(built, target)
            compileall.compile_dir(target.parent, quiet=1)  # As pip does for any other install.
        else:
            build_data["force_include"][str(built)] = f"cbr/{built.name}"
            build_data.update(pure_python=False, infer_tag=True)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._folder.cleanup()
