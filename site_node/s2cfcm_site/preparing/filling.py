"""Missing cells take their expectation under a mixture that the site fits to its own table.

Filling once keeps the site's second moment fixed, as its privacy needs, and keeps rounds at full
speed. Final memberships do not use the filled values: they leave the missing cells out exactly.
"""

from dataclasses import replace

import numpy as np

from s2cfcm_common.arrays import Flags, Floats
from s2cfcm_common.kernels import passes
from s2cfcm_common.kernels.marginal import marginalise
from s2cfcm_common.kernels.tiles import TILE, Tiles
from s2cfcm_common.objective import classical, gaussian
from s2cfcm_site.preparing.sampling import sample

_MOST_COMPONENTS = 12
_OBJECTS_A_COMPONENT = 30
_ITERATIONS = 8
_SHRINKAGE = 0.05


def fill(tiles: Tiles, missing: Flags) -> None:
    """Write expected values into the tiles' missing cells."""
    chosen = sample(tiles)
    rows, holes = tiles.rows(chosen), missing[chosen // TILE, :, chosen % TILE]
    count, gappy = len(rows), Tiles.of(np.where(holes, np.nan, rows))
    components = min(_MOST_COMPONENTS, 1 + count // _OBJECTS_A_COMPONENT)
    rows = np.where(holes, passes.given_sums(gappy, np.ones((count, 1))).centres(), rows)
    seeds = classical.spread_seeds(rows, np.ones(count), components, np.random.default_rng(0))
    start = classical.descend(gappy, seeds, classical.NEARLY_CRISP, 10, 1e-2)

    local, gaps = Tiles.of(rows), np.isnan(gappy.values)
    anchor = start.sums.cost / max(1, int((~holes).sum())) + gaussian.VARIANCE_FLOOR
    centres, mass = start.centres, start.sums.mass
    precision: Floats = np.eye(tiles.features) / anchor
    for _ in range(_ITERATIONS):
        model = gaussian.linear_scores(centres, precision)
        model = replace(model, bias=model.bias + np.log(gaussian.best_shares(mass / count, count)))
        marginalise(local, gaps, model, precision)
        fitted = model, precision
        sums = passes.sums(local, model)
        centres, mass = sums.centres(centres), sums.mass
        within = gaussian.scatter(centres, sums.first, passes.second_moment(local)) / count
        # Filled cells lie too close to their expectation; this restores the variance they lack.
        within += np.diag(holes.mean(0) / np.diag(precision))
        spread = gaussian.best_spread(within, 1, _SHRINKAGE + tiles.features / count, anchor, "mahalanobis")
        precision = np.linalg.inv(spread)
    marginalise(tiles, missing, *fitted)
