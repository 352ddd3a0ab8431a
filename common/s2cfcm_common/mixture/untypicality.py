"""How untypical an object is: the share of its likeliest cluster that fits it better, by the cells that it has.

An object's deviance is twice the log-likelihood that it lacks beside the cluster's most typical object: its squared
distance, plus 2 ln(p of the commonest level / p of its own) for each category. For numbers alone that is χ². Otherwise
it is taken to be a gamma with the same mean and variance (Satterthwaite, 1946). Both add up over the cells present.
"""

from collections.abc import Sequence

import numpy as np
import scipy  # which loads its slower parts when they are first used

from s2cfcm_common.arrays import Flags, Floats, Integers
from s2cfcm_common.features import Variable, indicator_columns
from s2cfcm_common.kernels.partitions import winners
from s2cfcm_common.kernels.tiles import TILE, Tiles
from s2cfcm_common.mixture import em, gaussian
from s2cfcm_common.mixture.em import Mixture
from s2cfcm_common.scratch import blocks

_CELLS_AT_ONCE = 1 << 22
_MIN_SCATTER = 0.05  # of a number's variance: a cluster that holds one value of it would otherwise expect no distance
_TINY = 1e-9


def untypicality(tiles: Tiles, mixture: Mixture, variables: Sequence[Variable]) -> Floats:
    """Return (objects,) scores from 0 to 1. Labels are ignored, so an object scores the same in training and later."""
    found: Floats = tiles.new((tiles.objects,), tiles.values.dtype)
    tiles_at_once = max(_CELLS_AT_ONCE // (TILE * (tiles.features + mixture.clusters)), 1)
    for block in blocks(len(tiles.values), tiles_at_once):
        part = tiles.part(block.start, block.stop)
        deviance, mean, variance = _deviances(part, mixture, variables)
        scale = np.maximum(variance, _TINY) / np.maximum(mean, _TINY)
        shares = scipy.special.gammainc(mean / scale, deviance / scale)
        # An object whose cells are all missing or constant is not untypical.
        found[block.start * TILE : block.stop * TILE] = np.where(mean > _TINY, shares, 0)
    return found


def _deviances(tiles: Tiles, mixture: Mixture, variables: Sequence[Variable]) -> Floats:
    """Return (3, objects): each one's deviance, and the deviance's mean and variance in its cluster for those cells."""
    numbers = mixture.numbers
    distances = np.zeros(tiles.objects, tiles.values.dtype)
    clusters = winners(em.responsibilities(tiles, mixture, distances=distances))

    # The floor widens a covariance beyond the objects' own scatter, which shortens their distances.
    floor_shares = gaussian.diagonals(gaussian.precisions_of(mixture.whitening)) * mixture.floor
    scatter = np.broadcast_to(np.maximum(1 - floor_shares, _MIN_SCATTER), mixture.centres.shape)
    of_numbers = np.stack([np.ones_like(scatter), scatter, 2 * scatter**2])
    found = np.stack([distances, *of_numbers[1:].sum(2)[:, clusters]])
    if tiles.missing is not None:
        # The kernel adds 1 to the distance for each missing number, which is its expectation.
        found -= _sums(of_numbers, tiles.missing[:, :numbers], clusters)
    if mixture.log_rates.size:
        of_levels = _level_deviances(mixture.log_rates, indicator_columns(variables))
        found += _sums(of_levels, tiles.values[:, numbers:] != 0, clusters)
    return np.maximum(found, 0)


def _level_deviances(log_rates: Floats, columns: Integers) -> Floats:
    """Return (3, clusters, indicators): each level's deviance, and the mean and variance of its column's."""
    starts = np.flatnonzero(np.diff(columns, prepend=-1))
    rates = np.exp(log_rates)
    deviances = 2 * (np.maximum.reduceat(log_rates, starts, axis=1)[:, columns] - log_rates)
    means = np.add.reduceat(rates * deviances, starts, axis=1)[:, columns]
    variances = np.add.reduceat(rates * (deviances - means) ** 2, starts, axis=1)[:, columns]
    return np.stack([deviances, means, variances])


def _sums(terms: Floats, cells: Flags, clusters: Integers) -> Floats:
    """Return (3, objects): the terms of each object's own cluster, summed over its cells that are true.

    terms: (3, clusters, coordinates). cells: (tiles, coordinates, TILE).
    """
    objects = np.arange(len(clusters))
    rows = cells[objects // TILE, :, objects % TILE]
    return np.stack([np.einsum("oc,oc->o", term[clusters], rows) for term in terms])
