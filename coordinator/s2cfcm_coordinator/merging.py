"""Many weighted points into a few centres."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from s2cfcm_common.arrays import Floats
from s2cfcm_common.errors import InputError
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.objective import classical

_RESTARTS = 10


def unsupported(clusters: int) -> InputError:
    return InputError(
        f"The data cannot support {clusters} clusters: it has too few distinct objects, or too few "
        "at any one site for a centre to be sent (model.min_support). Ask for fewer clusters."
    )


def merge(points: Floats, mass: Floats, count: int, rng: np.random.Generator) -> Floats:
    """The best of several weighted k-means runs."""
    if len(np.unique(points, axis=0)) < count:
        raise unsupported(count)
    tiles = Tiles.of(points).weighted(mass)
    seeds = (classical.spread_seeds(points, mass, count, rng) for _ in range(_RESTARTS))
    runs = (classical.descend(tiles, centres, classical.NEARLY_CRISP, 30, 1e-4) for centres in seeds)
    return min(runs, key=lambda run: run.sums.cost).centres


def unmatched(candidates: Floats, taken: Floats) -> Floats:
    """The candidates that are left when each of the `taken` centres has claimed one."""
    _, claimed = linear_sum_assignment(classical.squared_distances(taken, candidates))
    return np.delete(candidates, claimed, axis=0)
