"""Whether the sites are samples of one population.

If they are, the labels' own class shares hold at every site. Fixing the shares there matters where
classes overlap: left free, they drift towards whatever clusters the unlabelled objects form.
"""

import numpy as np
from scipy.special import chdtrc

from s2cfcm_common.arrays import Flags
from s2cfcm_coordinator.plan import Census

_MOST_SCATTER = 1.5  # of the sites' feature means, as a multiple of what sampling explains
_ROUNDING = 1e-3  # the variance that rounding adds to a mean, in the feature's own
_SIGNIFICANCE = 0.03


def sites_alike(census: Census, among: Flags) -> bool:
    """True unless their feature means or their mixes of labels differ by more than chance."""
    return _means_alike(census, among) and _labels_alike(census, among)


def _means_alike(census: Census, among: Flags) -> bool:
    counts, means, variances = census.moments[:, among]
    pooled = (counts * variances).sum(0) / counts.sum(0).clip(1)
    offsets = means - (counts * means).sum(0) / counts.sum(0).clip(1)
    used = (counts > 0) & (pooled > 0)
    scatter = offsets[used] ** 2 / (pooled * (1 / counts.clip(1) + _ROUNDING))[used]
    return bool(scatter.sum() <= _MOST_SCATTER * (used.sum() - used.any(0).sum()) + 1e-9)


def _labels_alike(census: Census, among: Flags) -> bool:
    """Pearson's test of independence between site and class."""
    counts = census.labelled[among & (census.labelled.sum(1) > 0)]
    counts = counts[:, counts.sum(0) > 0]
    if min(counts.shape) < 2:
        return True
    expected = np.outer(counts.sum(1), counts.sum(0)) / counts.sum()
    freedom = (counts.shape[0] - 1) * (counts.shape[1] - 1)
    return bool(chdtrc(freedom, ((counts - expected) ** 2 / expected).sum()) > _SIGNIFICANCE)
