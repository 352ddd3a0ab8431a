"""Names for the kinds of array that the code passes around, and an even sample of one."""

from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Integers: TypeAlias = NDArray[np.integer[Any]]
Flags: TypeAlias = NDArray[np.bool_]
Scalar = TypeVar("Scalar", bound=np.generic)


def even_ranks(count: int, size: int) -> Integers:
    """Up to `size` of the numbers below `count`, evenly spaced."""
    size = min(size, count)
    return (2 * np.arange(size) + 1) * count // max(1, 2 * size)


def evenly(items: NDArray[Scalar], size: int) -> NDArray[Scalar]:
    """Up to `size` of these, evenly spaced."""
    return items[even_ranks(len(items), size)]
