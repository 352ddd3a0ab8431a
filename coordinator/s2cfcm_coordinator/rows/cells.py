"""A fine mixture: the objects in many small cells, by a few rounds of k-means that split cells from the top down.

The coordinator tries counts, covariances and restarts on the cells, at no further cost in privacy. Splitting keeps
the cells even, so that none holds one object alone.
"""

import heapq
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from s2cfcm_common.arrays import Floats
from s2cfcm_common.kernels.estep import MAX_SURPRISE
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.mixture import gaussian, priors
from s2cfcm_common.mixture.em import Mixture
from s2cfcm_common.queries.algorithms import Steps
from s2cfcm_coordinator.rows.cohort import Cohort, SiteEffects

MAX_CELLS = 128
_ROUNDS = 4  # all but the last multiply the cells by up to five, and that one replaces those that emptied
_MIN_CELLS = 3  # for each cluster
_CELL_SIZE = 12  # objects, for each unit of noise; fewer would drown in it
_DISPLACEMENT = 0.6  # in a cell's standard deviations; with less, many runs locate single objects
_MIN_VARIANCE = 0.2  # of the numbers within a cell, beside categories
CRISP = 0.05  # a fuzziness at which EM is nearly k-means


@dataclass(frozen=True)
class Microclusters:
    centres: Floats  # (cells, coordinates)
    mass: Floats  # (cells,)
    within: Floats  # (1, coordinates, width): the objects' covariance about their cells' centres
    scales: Floats  # (coordinates,): distances are measured on x × scales
    offsets: Floats | None  # (sites, numbers): what was taken off each site's numbers

    @cached_property
    def tiles(self) -> Tiles:
        return Tiles.of(self.centres).weighted(self.mass)

    @cached_property
    def points(self) -> Floats:
        """The centres, where distances are measured."""
        return self.centres * self.scales

    @cached_property
    def distinct(self) -> int:
        """How many cells differ by more than rounding errors."""
        return len({point.tobytes() for point in self.points.round(3) + 0.0})

    def numbers_within(self, numbers: int) -> Floats:
        """The block of `within` that concerns the numbers."""
        is_full = numbers > 1 and not gaussian.is_diagonal(self.within)
        width = numbers if is_full else 1
        return self.within[:, :numbers, :width]


def fine_mixture(
    cohort: Cohort, overall: Mixture, offsets: Floats | None, clusters: int, most: int, share: float
) -> Steps[Microclusters]:
    """Up to `most` cells, and enough for this many `clusters` if the objects allow."""
    # A deployed site repeats its answer to a repeated question, so with noise another seed asks nothing new here.
    seed = 0 if cohort.noise else cohort.plan.method.seed
    rng = np.random.default_rng(seed)
    numbers = overall.numbers
    centres = overall.prototypes
    mass = np.array([cohort.total])
    spreads = np.ones(1)
    coordinates = centres.shape[1]
    within = _first_covariance(overall)
    padded = None if offsets is None else np.pad(offsets, [(0, 0), (0, coordinates - numbers)])
    noise = cohort.noise
    least = _MIN_CELLS * max(clusters, 2)
    displacement = _DISPLACEMENT * min(noise, 1) if not cohort.budgeted else 0.0
    displaced = np.where(np.arange(coordinates) < numbers, displacement**2, 0)[None]
    for done in range(1, _ROUNDS + 1):
        wanted = np.clip(cohort.total / (_CELL_SIZE * max(noise, 0.5)), least, max(least, most))
        smallest = max(cohort.total / wanted / 2, cohort.min_support, 0.75)  # a lone object weighs a little under 1
        count = round(wanted ** min(done / (_ROUNDS - 1), 1))
        centres = _split(centres, mass, spreads, within, count, smallest, rng)
        scales = _scales(within, overall)
        mixture = replace(priors.spherical(centres, scales, 1.0), fuzziness=CRISP)
        mixture = replace(mixture, whitening=gaussian.from_diagonals(scales[None], within))
        wanted_statistics = "mass", "weight", "first", "second", "surprise"
        result = yield from cohort.e_step(
            mixture, SiteEffects(offsets=padded), wanted_statistics, share / _ROUNDS, displacement=displacement
        )

        moments = cohort.statistics(replace(result, values=result.values | {"counts": None}), mixture).moments
        added = moments.weight.sum() * gaussian.from_diagonals(displaced, within)
        moments = replace(moments, second=moments.second - added)
        prior = gaussian.GaussianPrior(centres, np.zeros(len(centres)), within, 1.0)
        centres, whitening = gaussian.m_step(
            centres, mixture.whitening, np.full(coordinates, 1e-6), moments, prior, result.noise["second"]
        )
        kept = moments.mass >= min(cohort.least_mass(result), moments.mass.max())
        centres = centres[kept]
        mass = np.maximum(moments.mass[kept], 0.5)
        within = gaussian.covariances_of(whitening)
        spreads = 2 ** np.clip(
            result["surprise"][kept] / (mass + result.noise["surprise"]), -MAX_SURPRISE, MAX_SURPRISE
        )
        noise = result.noise["mass"] if cohort.budgeted else noise
    centres[:, numbers:] = centres[:, numbers:].clip(0, 1)
    return Microclusters(centres, mass, within, _scales(within, overall), offsets)


def _first_covariance(overall: Mixture) -> Floats:
    rates = np.exp(overall.log_rates[0])
    numbers = overall.numbers
    covariance = gaussian.covariances_of(overall.whitening)
    variances = np.concatenate([gaussian.diagonals(covariance)[0], rates * (1 - rates) + 1e-3])
    if not 1 < len(variances) <= priors.MAX_MATRIX:
        return variances[None, :, None]
    whole = np.diag(variances)[None]
    if not gaussian.is_diagonal(covariance):
        whole[:, :numbers, :numbers] = covariance
    return whole


def _scales(within: Floats, overall: Mixture) -> Floats:
    """The numbers share one variance above their floors. Categories are scaled down beside them."""
    variance = float(gaussian.diagonals(within)[0, : overall.numbers].mean()) if overall.numbers else 0.0
    if overall.log_rates.size:  # or ever thinner slices of a few numbers would outweigh the categories
        variance = max(variance, _MIN_VARIANCE)
    floors = np.concatenate([overall.floor, np.ones(overall.log_rates.shape[1])])
    scales: Floats = (variance + floors) ** -0.5
    return scales


def _split(
    centres: Floats,
    mass: Floats,
    spreads: Floats,
    within: Floats,
    count: int,
    smallest: float,
    rng: np.random.Generator,
) -> Floats:
    """Up to `count` centres. The cell that would gain most gets each further one, while its parts stay large enough."""
    parts = np.ones(len(centres), np.int64)
    gains = [(-gain, cell) for cell, gain in enumerate((mass * spreads).tolist())]
    heapq.heapify(gains)
    while gains and parts.sum() < count:
        cell = heapq.heappop(gains)[1]
        if mass[cell] / (parts[cell] + 1) >= smallest:
            parts[cell] += 1
            heapq.heappush(gains, (-mass[cell] * spreads[cell] / parts[cell] ** 2, cell))
    parents = np.repeat(np.arange(len(centres)), parts)
    steps = gaussian.apply(gaussian.cholesky(within), rng.normal(size=(len(parents), centres.shape[1])))
    steps -= (np.add.reduceat(steps, np.cumsum(parts) - parts) / parts[:, None])[parents]
    # Children at one distance from their parent take about equal shares of it.
    lengths = np.maximum(np.linalg.norm(steps, axis=1, keepdims=True), 1e-12)
    reach = np.sqrt(gaussian.diagonals(within).mean() * spreads)[parents, None]
    split: Floats = centres[parents] + reach * steps / lengths
    return split
