"""Whether the package was compiled as it was installed. If not, the same source runs slowly."""

import cython

IS_COMPILED: bool = cython.compiled
NOT_COMPILED = (
    "cbr was installed without being compiled, so queries take about a hundred times as long. To "
    "see why, install it again with pip install -v --force-reinstall --no-deps --no-cache-dir."
)
