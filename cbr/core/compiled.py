"""Whether the package was compiled as it was installed. If not, the same source runs slowly."""

import cython

IS_COMPILED: bool = cython.compiled
NOT_COMPILED = (
    "cbr is not compiled, so queries take a hundred times as long. Its build failed, perhaps for "
    "want of Python's header files. To see why, install it again with pip -v --no-cache-dir."
)
