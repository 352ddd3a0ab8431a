"""Counts as they may leave a site: none from 1 to `min_support` − 1 shows, nor follows from another by subtraction."""

import numpy as np

from s2cfcm_common.arrays import Flags, Integers


def shown_count(flags: Flags, min_support: float) -> int:
    """A few show as none, and all but a few as all."""
    count = int(np.count_nonzero(flags))
    if count < min_support:
        return 0
    return len(flags) if len(flags) - count < min_support else count


def shown_sizes(groups: Integers, count: int, min_support: float) -> Integers:
    """Small groups show as empty. If they are still few together, the largest group takes them in."""
    sizes = np.bincount(groups, minlength=count)
    sizes[sizes < min_support] = 0
    hidden = len(groups) - sizes.sum()
    if hidden < min_support and sizes.any():
        sizes[sizes.argmax()] += hidden
    return sizes
