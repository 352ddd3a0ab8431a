"""Names for the kinds of array that the code passes around, and an even sample of one."""

from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Integers: TypeAlias = NDArray[np.integer[Any]]
Flags: TypeAlias = NDArray[np.bool_]
Scalar = TypeVar("Scalar", bound=np.generic)


def evenly(items: NDArray[Scalar], size: int) -> NDArray[Scalar]:
    """Up to `size` of these, evenly spaced."""
    size = min(size, len(items))
    return items[(2 * np.arange(size) + 1) * len(items) // max(1, 2 * size)]
