"""One pass over a column for its histogram and moments in each group."""

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.kernels.compiler import inlined, kernel

_SINGLE_PRECISION = 2e-7
_RUN = 256  # cells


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
    flat_edges, flat_bins = edges.ravel(), bins.ravel()
    inside, places = np.empty(_RUN), np.empty(_RUN, np.uint64)
    for start in range(0, len(cells), _RUN):
        run, run_groups = cells[start : start + _RUN], groups[start : start + _RUN]
        for n in range(len(run)):
            inside[n] = min(max(run[n], edges[run_groups[n], 0]), tops[run_groups[n]])
            places[n] = run_groups[n] * (count + 1)
        # The binary searches go side by side, since one alone would wait on every comparison.
        width = count
        while width > 1:
            half = np.uint64(width // 2)
            for n in range(len(run)):
                places[n] += half * np.uint64(flat_edges[places[n] + half] <= inside[n])
            width -= width // 2

        for n in range(len(run)):
            cell, group, weight = run[n], np.uint64(run_groups[n]), weights[start + n]
            if cell != cell:
                sums[group, 1] += weight
                continue
            standard = min(max((cell - scales[group, 0]) * scales[group, 1], -clip), clip)
            sums[group, 0] += weight
            sums[group, 2] += weight * standard
            sums[group, 3] += weight * standard * standard
            flat_bins[places[n] - group] += weight
            if len(digits):
                digits[_digit_kind(cell, len(digits))] += weight
