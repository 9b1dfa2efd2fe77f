"""Compiles the package as it is built. If that fails, it is built from its source alone."""

import compileall
import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

sys.path.insert(0, str(Path(__file__).parent))
from native import compilers, compiling, wheels

# Zig is a whole C compiler. On a platform for which it has no wheel, asking would stop the install.
_ZIG = (
    "ziglang>=0.17,<0.18; sys_platform in 'linux darwin win32' "
    "and platform_machine in 'x86_64 AMD64 aarch64 arm64 ARM64'"
)


class CompileHook(BuildHookInterface):
    def dependencies(self) -> list[str]:
        return [] if compilers.system_compiler() else [_ZIG]

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        if wheels.BUILD_DATA in os.environ:  # `python -m native.wheels` has compiled it already.
            build_data.update(json.loads(os.environ[wheels.BUILD_DATA]))
            return
        folder, target = Path(self._scratch.name), compilers.this_python()
        if version == "editable":
            compiling.remove_in_place(target.suffix)
        try:
            built = compiling.build(target, folder, compiling.sources())
        except compiling.CompileError as error:
            self.app.display_warning(f"cbr could not be compiled, and will be slow.\n{error}")
            return
        if version == "editable":
            compiling.put_in_place(folder, built)
            compileall.compile_dir(Path(self.root, "cbr"), quiet=1)  # As for any other install.
        else:
            build_data["force_include"] |= {str(folder / x): x.as_posix() for x in built}
            build_data.update(pure_python=False, infer_tag=True)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
