"""Compile the package again after a change, or try it for another platform."""

import argparse
import sys
import tempfile
from pathlib import Path

from native import compilers, compiling

parser = argparse.ArgumentParser("python -m native", description=__doc__)
parser.add_argument("files", nargs="*", type=Path, help="only these, if no class's members changed")
parser.add_argument("--target", help="Zig's name for another platform, such as aarch64-macos")
parser.add_argument("--python", type=Path, help="the folder of that platform's Python")
arguments = parser.parse_args()
if bool(arguments.target) != bool(arguments.python):
    parser.error("--target and --python go together")

with tempfile.TemporaryDirectory() as folder:
    if arguments.target:
        target = compilers.other_python(arguments.target, arguments.python.resolve())
    else:
        target = compilers.this_python()
    try:
        built = compiling.build(target, Path(folder), arguments.files or compiling.sources())
    except compiling.CompileError as error:
        sys.exit(str(error))
    if not arguments.target:
        if not arguments.files:
            compiling.remove_in_place(target.suffix)
        compiling.put_in_place(Path(folder), built)
    print(f"Compiled {len(built)} modules for {target.system}.")
