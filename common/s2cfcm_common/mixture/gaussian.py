"""The numbers' likelihood: Gaussian within a radius of the centre, with a power-law tail beyond it.

The tail clips a far object's part in the sufficient statistics. That bounds what any object can add to a sum, and
keeps outliers from claiming a cluster.

Stacks of matrices have the shape (covariances, numbers, width). One covariance is shared by all clusters, and a width
of 1 means diagonal. A *whitening* W is the inverse of a covariance's Cholesky factor, so W·(x − v) has unit variance.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import scipy  # which loads its slower parts when they are first used

from s2cfcm_common.arrays import Flags, Floats


def squared_radius(numbers: int) -> float:
    """Where the tail begins: three standard deviations above the mean of χ², with a margin for few numbers."""
    return numbers + 3 * math.sqrt(2 * numbers) + 4


def is_diagonal(matrices: Floats) -> bool:
    return bool(matrices.shape[-1] == 1)


def is_whitening(matrices: Floats) -> bool:
    """The kernel reads only the lower triangle, so any other cell would let an object past its bounds."""
    upper = not is_diagonal(matrices) and np.count_nonzero(matrices * _above_diagonal(matrices.shape[-1]))
    return not upper and diagonals(matrices).min(initial=1) > 0


@lru_cache(8)
def _above_diagonal(width: int) -> Flags:
    return ~np.tri(width, dtype=bool)


def diagonals(matrices: Floats) -> Floats:
    """(covariances, numbers)."""
    return matrices[..., 0] if is_diagonal(matrices) else matrices.diagonal(0, -2, -1)


def from_diagonals(entries: Floats, like: Floats) -> Floats:
    """Diagonal matrices of the same width as `like`."""
    return entries[..., None] if is_diagonal(like) else entries[..., None] * np.eye(like.shape[-1])


def as_like(matrices: Floats, like: Floats) -> Floats:
    """The matrices, or their diagonals if `like` is diagonal or they are."""
    return from_diagonals(diagonals(matrices), like) if is_diagonal(matrices) or is_diagonal(like) else matrices


def apply(matrices: Floats, vectors: Floats) -> Floats:
    """Each cluster's vector under its own matrix, or the shared one: (clusters, numbers)."""
    if is_diagonal(matrices):
        return vectors * matrices[..., 0]
    applied: Floats = vectors @ matrices[0].T if len(matrices) == 1 else np.matvec(matrices, vectors)
    return applied


def sandwich(matrices: Floats, inner: Floats) -> Floats:
    """A·S·Aᵀ."""
    if not is_diagonal(matrices):
        return matrices @ inner @ matrices.mT
    return matrices * inner * (matrices if is_diagonal(inner) else matrices.mT)


def outer(left: Floats, right: Floats, like: Floats) -> Floats:
    """Each cluster's outer product, in the shape of `like`: summed over clusters if that has one covariance."""
    if is_diagonal(like):
        products = (left * right)[..., None]
        return products if len(like) > 1 else products.sum(0, keepdims=True)
    return left[:, :, None] * right[:, None, :] if len(like) > 1 else (left.T @ right)[None]


def transposed(matrices: Floats) -> Floats:
    return matrices if is_diagonal(matrices) else matrices.mT


def inverse(matrices: Floats) -> Floats:
    return 1 / matrices if is_diagonal(matrices) else np.linalg.inv(matrices)


def cholesky(covariances: Floats) -> Floats:
    return np.sqrt(covariances) if is_diagonal(covariances) else np.linalg.cholesky(covariances)


def whitening_of(covariances: Floats) -> Floats:
    return covariances**-0.5 if is_diagonal(covariances) else _inverse_of_lower(cholesky(covariances))


def roots_of(whitening: Floats) -> Floats:
    """The covariances' Cholesky factors."""
    return 1 / whitening if is_diagonal(whitening) else _inverse_of_lower(whitening)


def _inverse_of_lower(triangles: Floats) -> Floats:
    """A sixth of the work of a general inverse."""
    return np.array([scipy.linalg.lapack.dtrtri(triangle.T, lower=False)[0].T for triangle in triangles])


def precisions_of(whitening: Floats) -> Floats:
    return whitening**2 if is_diagonal(whitening) else whitening.mT @ whitening


def mean_precision(whitening: Floats) -> Floats:
    mean: Floats = precisions_of(whitening).mean(0, keepdims=True)
    return mean


def covariances_of(whitening: Floats) -> Floats:
    roots = roots_of(whitening)
    return roots**2 if is_diagonal(roots) else roots @ roots.mT


def constant_costs(whitening: Floats, floor: Floats) -> Floats:
    """½ ln det Σ + ½ tr(Σ⁻¹·floor), (covariances,). The floor acts as jitter, so stepped scales form no spikes."""
    precisions = whitening[..., 0] ** 2 if is_diagonal(whitening) else (whitening**2).sum(1)
    costs: Floats = precisions @ floor / 2 - np.log(diagonals(whitening)).sum(1)
    return costs


def floor_within(whitening: Floats, floor: Floats) -> Floats:
    """The floor, scaled down if it exceeds any of the covariances, so that an object's part stays within its bound."""
    whitened = sandwich(whitening, from_diagonals(floor, whitening))
    excess = whitened if is_diagonal(whitened) else np.linalg.eigvalsh(whitened)
    return floor / float(excess.max(initial=1))


def positive(matrices: Floats, least: float) -> Floats:
    """The nearest symmetric matrices with no eigenvalue below `least`. Noise can make a scatter indefinite."""
    if is_diagonal(matrices):
        return np.maximum(matrices, least)
    symmetric: Floats = (matrices + matrices.mT) / 2
    try:
        np.linalg.cholesky(symmetric - least * np.eye(symmetric.shape[-1]))
    except np.linalg.LinAlgError:
        values, axes = np.linalg.eigh(symmetric)
        symmetric = (axes * np.maximum(values, least)[:, None]) @ axes.mT
    return symmetric


@dataclass(frozen=True)
class GaussianPrior:
    """A conjugate prior. Strengths are in objects."""

    centres: Floats  # (clusters, numbers)
    strengths: Floats  # (clusters,)
    covariance: Floats  # (1, numbers, width)
    covariance_strength: float
    spherical: bool = False  # whether all numbers share one variance
    tying: float = 0.0  # draws each cluster's own covariance towards the one that they would share

    def centre_cost(self, centres: Floats, whitening: Floats) -> float:
        return float(self.strengths @ (apply(whitening, self.centres - centres) ** 2).sum(1)) / 2

    def covariance_cost(self, whitening: Floats) -> float:
        shared = whitening if len(whitening) == 1 else whitening_of(inverse(mean_precision(whitening)))
        return self.covariance_strength * _divergence(self.covariance, shared) + self.tying_cost(whitening)

    def tying_cost(self, whitening: Floats) -> float:
        """For the clusters' own covariances to differ from their harmonic mean, which is nearest to them all."""
        if len(whitening) == 1:
            return 0.0
        return self.tying * _divergence(inverse(mean_precision(whitening)), whitening)


def _divergence(covariance: Floats, whitening: Floats) -> float:
    """Kullback–Leibler's, summed over the whitenings."""
    scaled = whitening * covariance if is_diagonal(whitening) else whitening @ covariance
    traces = np.vdot(scaled, whitening)
    log_ratios = np.log(diagonals(whitening) * diagonals(cholesky(covariance))).sum()
    return float((traces - diagonals(whitening).size) / 2 - log_ratios)


@dataclass(frozen=True)
class Moments:
    """Sums over objects of whitened residuals z = W·(x − v). s is a responsibility u, clipped for far objects."""

    mass: Floats  # Σ u, (clusters,)
    weight: Floats  # Σ s, (clusters,)
    first: Floats  # Σ s·z, (clusters, numbers)
    second: Floats  # Σ s·z·zᵀ, shaped as the whitening


def denoised(second: Floats, expected: Floats, noise: float) -> Floats:
    """Noisy second moments, drawn towards what was expected by as much as the noise explains (James–Stein)."""
    numbers, width = second.shape[1:]
    surprise = (second if is_diagonal(second) else (second + second.mT) / 2) - expected
    squares = np.maximum((surprise**2).sum((1, 2), keepdims=True), 1e-300)
    drawn: Floats = expected + surprise * np.maximum(1 - noise**2 * numbers * (width + 1) / 2 / squares, 0)
    return drawn


def m_step(
    centres: Floats, whitening: Floats, floor: Floats, moments: Moments, prior: GaussianPrior, noise: float = 0.0
) -> tuple[Floats, Floats]:
    """The centres and whitening that minimise the expected cost. `noise` is that of a cell of the second moment.

    Clusters' own covariances only nearly do, since they are tied to the pooled one and not to their harmonic mean.
    """
    pull = apply(whitening, prior.centres - centres)
    pulled = prior.strengths[:, None] * pull
    first = moments.first + pulled
    shift = first / np.maximum(moments.weight + prior.strengths, 1e-9)[:, None]
    scatter: Floats = moments.second + outer(pulled, pull, whitening) - outer(first, shift, whitening)

    mass = (moments.mass if len(whitening) > 1 else moments.mass.sum(keepdims=True))[:, None, None]
    floors = mass * from_diagonals(floor, whitening)
    if noise:
        unchanged = mass * from_diagonals(np.ones(len(floor)), whitening) - sandwich(whitening, floors)
        scatter = denoised(scatter, unchanged, noise)
    roots = roots_of(whitening)
    # A variance that the noise could hide falls only by steps, so that the noise, which follows it, never vanishes.
    least = min(noise * math.sqrt(whitening.shape[-1]), float(mass.min()) / 2)
    scatter = sandwich(roots, positive(scatter, least)) + floors
    pooled = scatter.sum(0, keepdims=True) + prior.covariance_strength * prior.covariance
    covariances = pooled / (mass.sum() + prior.covariance_strength)
    if len(whitening) > 1:
        covariances = (scatter + prior.tying * covariances) / (mass + prior.tying)
    if prior.spherical and covariances.size:
        covariances[:] = np.maximum(covariances.mean(1, keepdims=True), floor[:, None])
    return centres + apply(roots, shift), whitening_of(covariances)
