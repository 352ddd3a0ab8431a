"""One pass over a column for its histogram and moments in each group."""

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.kernels.compiler import inlined, kernel

_SINGLE_PRECISION = 2e-7


@inlined
def _digit_kind(cell: float, kinds: int) -> int:
    if cell in (0.0, 1.0, 2.0):
        return int(cell)
    scaled = cell
    for kind in range(3, kinds - 1):
        if abs(scaled - np.rint(scaled)) <= min(_SINGLE_PRECISION * abs(scaled), 0.01):
            return kind
        scaled *= 10
    return kinds - 1


@kernel
def tabulate_column(
    cells: Floats,
    groups: Integers,
    weights: Floats,
    edges: Floats,
    scales: Floats,
    clip: float,
    bins: Floats,
    sums: Floats,
    digits: Floats,
) -> None:
    """Add to `bins` (groups, bins), to `sums` (groups, 4: present, missing, first, second), and to any `digits`.

    edges: (groups, bins + 1). scales: (groups, 2: centre, 1 / spread). A cell beyond the edges goes to the outermost
    bin that has a width.
    """
    count = bins.shape[1]
    tops = np.nextafter(edges[:, count], -np.inf)
    for n in range(len(cells)):
        cell, group, weight = cells[n], groups[n], weights[n]
        if cell != cell:
            sums[group, 1] += weight
            continue
        standard = min(max((cell - scales[group, 0]) * scales[group, 1], -clip), clip)
        sums[group, 0] += weight
        sums[group, 2] += weight * standard
        sums[group, 3] += weight * standard * standard
        if len(digits):
            digits[_digit_kind(cell, len(digits))] += weight

        inside = min(max(cell, edges[group, 0]), tops[group])
        low, width = np.uint64(0), np.uint64(count)
        while width > 1:  # a binary search with no branch to mispredict
            half = width >> np.uint64(1)
            low += half * np.uint64(edges[group, low + half] <= inside)
            width -= half
        bins[group, low] += weight
