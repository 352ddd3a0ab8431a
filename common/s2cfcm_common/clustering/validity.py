"""Validity indices: how good a fuzzy partition is. None builds an objects × objects array."""

from dataclasses import dataclass

import numpy as np

from s2cfcm_common.arrays import Floats
from s2cfcm_common.kernels.partitions import scatter
from s2cfcm_common.kernels.tiles import TILE, Tiles

_CELLS_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class ValiditySums:
    """Sums over objects, which add up across sites that number their clusters alike."""

    weight: float  # Σ w
    entropy: float  # −Σ w·u·ln u
    squares: Floats  # Σ w·u², (clusters,)
    scatter: Floats  # Σ w·u²·|x − v|², (clusters,)

    def __add__(self, other: "ValiditySums") -> "ValiditySums":
        return ValiditySums(
            self.weight + other.weight,
            self.entropy + other.entropy,
            self.squares + other.squares,
            self.scatter + other.scatter,
        )


@dataclass(frozen=True)
class Indices:
    """Those that compare centres are infinite where two coincide, and NaN for a single cluster."""

    xie_beni: float  # lower is better
    partition_coefficient: float  # from 1 / clusters to 1; higher is crisper
    modified_partition_coefficient: float  # the same, from 0 to 1
    partition_entropy: float  # in nats; lower is crisper
    davies_bouldin: float  # lower is better


def validity_sums(tiles: Tiles, memberships: Floats, centres: Floats) -> ValiditySums:
    """Return one site's sums, from (objects, clusters) memberships and centres in the tiles' coordinates."""
    squares, scatters, entropy = scatter(tiles, memberships, centres)
    return ValiditySums(float(tiles.weights.sum(dtype=np.float64)), float(entropy.sum()), squares, scatters)


def indices(sums: ValiditySums, centres: Floats) -> Indices:
    """Return the indices of all the objects behind `sums`."""
    count = len(centres)
    coefficient = float(sums.squares.sum() / sums.weight)
    entropy = sums.entropy / sums.weight
    if count < 2:
        return Indices(np.nan, coefficient, np.nan, entropy, np.nan)
    modified = (count * coefficient - 1) / (count - 1)
    distances = np.array([np.linalg.norm(centres - centre, axis=1) for centre in centres.astype(np.float64)])
    np.fill_diagonal(distances, np.inf)
    if not distances.all():
        return Indices(np.inf, coefficient, modified, entropy, np.inf)
    radii = np.sqrt(np.divide(sums.scatter, sums.squares, out=np.zeros(count), where=sums.squares > 0))
    xie_beni = sums.scatter.sum() / (sums.weight * distances.min() ** 2)
    davies_bouldin = ((radii[:, None] + radii) / distances).max(1).mean()
    return Indices(float(xie_beni), coefficient, modified, entropy, float(davies_bouldin))


def log_hypervolume(tiles: Tiles, memberships: Floats, centres: Floats, ridge: float = 0.0) -> float:
    """Return ln Σ √det F over the clusters' fuzzy covariances F; wide data would overflow the sum itself.

    `ridge` is added to each variance. A missing cell counts as lying on the centre.
    """
    features = tiles.features
    moments = np.zeros((len(centres), features, features))
    mass = np.zeros(len(centres))
    stride = max(_CELLS_AT_ONCE // (features * TILE), 1)
    for first in range(0, len(tiles.values), stride):
        shares = memberships[first * TILE : (first + stride) * TILE]
        shares = shares.T * tiles.weights[first * TILE :][: len(shares)]
        columns = np.hstack(list(tiles.values[first : first + stride]))[:, : shares.shape[1]]
        mass += shares.sum(1, dtype=np.float64)
        for c, centre in enumerate(centres.astype(np.float64)):
            offsets = columns - centre[:, None]
            if tiles.incomplete:
                np.nan_to_num(offsets, copy=False)
            moments[c] += (offsets * shares[c]) @ offsets.T
    signs, logs = np.linalg.slogdet(moments[mass > 0] / mass[mass > 0, None, None] + ridge * np.eye(features))
    return float(np.logaddexp.reduce(np.where(signs > 0, logs / 2, -np.inf)))
