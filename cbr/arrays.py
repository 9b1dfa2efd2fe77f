"""Names for the arrays that the engine passes around."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]
Codes = NDArray[np.uint8]
Costs = NDArray[np.uint16]
