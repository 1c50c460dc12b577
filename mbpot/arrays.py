"""Names for the array types in annotations, and tables of rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating[Any]]
type Ints = NDArray[Any]  # of any width: NumPy's stubs would refuse their entries as indices
type Bools = NDArray[np.bool_]


def table(rows: Sequence[Any], columns: int, dtype: type = np.int32) -> np.ndarray:
    """A two-dimensional array, even if there are no rows."""
    return np.array(rows, dtype).reshape(-1, columns)
