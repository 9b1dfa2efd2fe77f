"""Each Python under Wine runs this as it starts. allocation.c says why."""

import ctypes
from pathlib import Path

_HERE = Path(__file__).parent
_edge = ctypes.WinDLL(str(_HERE / "qdrant_edge" / "qdrant_edge.pyd"))
ctypes.CDLL(str(_HERE / "allocation.dll")).stand_in(ctypes.c_void_p(_edge._handle))
