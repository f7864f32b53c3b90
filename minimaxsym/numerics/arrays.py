"""Array types."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]  # floats, unless the parameter's name says indices or a mask
type FloatArray = NDArray[np.float64]
