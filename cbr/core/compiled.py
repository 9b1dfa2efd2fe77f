"""The compiled module, if the package was built with it. NumPy gives the same answers without."""

import contextlib
import os

in_use = False
with contextlib.suppress(ImportError):
    import cbr._native as native

    in_use = os.environ.get("CBR_SCAN") != "numpy"

__all__ = ["in_use", "native"]
