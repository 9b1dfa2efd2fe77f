"""Compile the package again after a change."""

import argparse
import sys
import tempfile
from pathlib import Path

from native import compilers, compiling

parser = argparse.ArgumentParser("python -m native", description=__doc__)
parser.add_argument("files", nargs="*", type=Path, help="only these, if no class's members changed")
arguments = parser.parse_args()

with tempfile.TemporaryDirectory() as folder:
    target = compilers.this_python()
    try:
        built = compiling.build(target, Path(folder), arguments.files or compiling.sources())
    except compiling.CompileError as error:
        sys.exit(str(error))
    if not arguments.files:
        compiling.remove_in_place(target.suffix)
    compiling.put_in_place(Path(folder), built)
    print(f"Compiled {len(built)} modules for {target.system}.")
