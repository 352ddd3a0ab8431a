"""Compiling ahead of need, so that a site's first replies are not late."""

import numpy as np
from numba.core.registry import cpu_target

from s2cfcm_common.kernels import partitions, passes, ranking
from s2cfcm_common.kernels.marginal import marginalise
from s2cfcm_common.kernels.potentials import potentials
from s2cfcm_common.kernels.scaling import plain_cells, standardise
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.mixture import em, priors
from s2cfcm_common.objective import classical
from s2cfcm_common.objective.validity import validity_sums


def prepare_compiler() -> None:
    """Most of what the first call of any kernel costs."""
    cpu_target.target_context.refresh()


def warm(precision: str) -> None:
    """Load the kernels that every run uses, compiling any that the cache lacks."""
    point = np.zeros((1, 1))
    potentials(Tiles.of(point), point, 1.0)
    classical.spread_seeds(point, np.ones(1), 1, np.random.default_rng(0), mend=True)
    cells = plain_cells(point[0])
    ranking.tails(cells, 0.0, 0.0)
    ranking.clipped_moments(cells, 0.0, 0.0, 0.0)
    ranking.power_sums(cells, cells, 0.0, 1.0, 1.0)
    for dtype in {"float64", precision}:
        tiles, model = Tiles.zeros(1, 1, dtype), passes.Softmax(point, point[0])
        missing = np.isnan(tiles.values)
        standardise(point[0], 0, 1, tiles, missing, 0)
        passes.sums(tiles, model)
        em.e_step(tiles, priors.spherical(point, point[0] + 1, 1.0))
        marginalise(tiles, missing, model, point + 1)
        classical.descend(tiles, point, 2, 2, 0)
        memberships = passes.memberships(tiles, model)
        validity_sums(tiles, memberships, point)
        ranking.order_along(tiles, np.ones(1))
        partitions.sizes(memberships)
