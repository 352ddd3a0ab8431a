"""An image's distinct colours, found in one pass."""

import numpy as np

from s2cfcm_common.arrays import Flags, Integers
from s2cfcm_common.kernels.compiler import kernel

MAX_BITS = 24


@kernel
def number_colours(pixels: Integers, shown: Flags) -> tuple[Integers, Integers, Integers]:
    """For (pixels, bands) unsigned values of at most `MAX_BITS` a pixel: each pixel's colour,
    or −1 if it is not shown; then for each colour, its first pixel and its count.
    """
    bits = 8 * pixels.itemsize
    known = np.zeros(1 << (bits * pixels.shape[1]), np.int32)  # a colour's number plus one
    most = min(len(known), len(pixels))
    numbers, firsts, counts = np.empty(len(pixels), np.int32), np.empty(most, np.int32), np.zeros(most, np.int32)
    found = 0
    for n in range(len(pixels)):
        if not shown[n]:
            numbers[n] = -1
            continue
        key = np.int64(0)
        for band in range(pixels.shape[1]):
            key = key << bits | np.int64(pixels[n, band])
        if not known[key]:
            firsts[found] = n
            found += 1
            known[key] = found
        numbers[n] = known[key] - 1
        counts[numbers[n]] += 1
    return numbers, firsts[:found], counts[:found]
