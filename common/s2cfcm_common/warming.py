"""Compiling ahead of need, so that a site's first replies are not late."""

from dataclasses import replace

import numpy as np

from s2cfcm_common.clustering import classical
from s2cfcm_common.clustering.validity import validity_sums
from s2cfcm_common.kernels import partitions, passes, ranking
from s2cfcm_common.kernels.histograms import tabulate_column
from s2cfcm_common.kernels.marginal import marginalise
from s2cfcm_common.kernels.potentials import potentials
from s2cfcm_common.kernels.scaling import plain_cells, standardise
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.mixture import em, priors

_POINT = np.zeros((1, 1))


def warm_usual(precision: str) -> None:
    """Load the kernels that nearly every run uses, compiling any that the cache lacks."""
    cells = plain_cells(_POINT[0])
    ranking.clipped_moments(cells, 0.0, 0.0, 0.0)
    ranking.power_sums(cells, cells, 0.0, 1.0, 1.0)
    sums = np.zeros((1, 1)), np.zeros((1, 4)), np.zeros(0)
    tabulate_column(cells, np.zeros(1, np.intp), cells, np.zeros((1, 2)), np.ones((1, 2)), 1.0, *sums)
    classical.spread_seeds(_POINT, np.ones(1), 1, np.random.default_rng(0))
    potentials(Tiles.of(_POINT), _POINT, 1.0)
    for dtype in sorted({"float64", precision}):
        tiles = Tiles.zeros(1, 1, dtype)
        standardise(_POINT[0], 0, 1, tiles, np.isnan(tiles.values), 0)
        memberships = em.responsibilities(tiles, _mixture())
        validity_sums(tiles, memberships, _POINT)
        partitions.sizes(memberships)


def warm(precision: str) -> None:
    """Also load those for missing cells, large tables and classical starts, where a reply must not wait for them."""
    warm_usual(precision)
    ranking.tails(plain_cells(_POINT[0]), 0.0, 0.0)
    classical.spread_seeds(_POINT, np.ones(1), 1, np.random.default_rng(0), mend=True)
    model = passes.Softmax(_POINT, _POINT[0])
    for dtype in sorted({"float64", precision}):
        tiles = Tiles.zeros(1, 1, dtype)
        missing = np.isnan(tiles.values)
        em.e_step(replace(tiles, missing=missing), _mixture())
        marginalise(tiles, missing, model, _POINT + 1)
        classical.descend(tiles, _POINT, 2, 2, 0)
        ranking.order_along(tiles, np.ones(1))


def _mixture() -> em.Mixture:
    return priors.spherical(_POINT, np.ones(1), 1.0)
