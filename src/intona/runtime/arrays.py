"""Names for the array types that cross module borders, and the rate of all decoded audio."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

RATE_HZ = 16_000

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Arrays = dict[str, NDArray[Any]]
