"""Imputation, for the tools that need whole rows: a missing cell takes its expectation under the site's own mixture."""

from dataclasses import replace

import numpy as np

from s2cfcm_common.arrays import Flags
from s2cfcm_common.clustering.grouping import k_means
from s2cfcm_common.kernels.marginal import marginalise
from s2cfcm_common.kernels.passes import Softmax
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.kinds import MIN_FLOOR
from s2cfcm_common.mixture import gaussian
from s2cfcm_site.preparing.sampling import sample
from s2cfcm_site.preparing.tied_mixture import tied_mixture

_MAX_COMPONENTS = 12
_OBJECTS_PER_COMPONENT = 30


def impute(tiles: Tiles, missing: Flags) -> None:
    """Write expected values into the tiles' missing cells."""
    sampled = replace(tiles, missing=missing).some(sample(tiles))
    rows = sampled.rows(np.arange(sampled.objects))
    components = min(_MAX_COMPONENTS, 1 + len(rows) // _OBJECTS_PER_COMPONENT)
    groups = k_means(rows, np.ones(len(rows)), components, np.random.default_rng(0))
    mixture, _ = tied_mixture(sampled, groups, np.full(tiles.features, MIN_FLOOR))
    (precision,) = gaussian.as_like(gaussian.precisions_of(mixture.whitening), np.eye(tiles.features))
    coefficients = mixture.centres @ precision
    bias = mixture.log_weights - np.vecdot(coefficients, mixture.centres) / 2
    marginalise(tiles, missing, Softmax(coefficients, bias), precision)
