"""Tests of whether clusters differ, and of whether sites agree on how."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import chdtrc, fdtrc, ndtri

from s2cfcm_common.analysis.records import Heterogeneity, HypothesisTest
from s2cfcm_common.arrays import Flags, Floats

Z95 = float(ndtri(0.975))
_SIMULATED_CELLS = 1 << 19


@dataclass(frozen=True)
class Contrasts:
    """Estimates for the clusters of which only the differences count."""

    estimates: Floats  # (clusters,)
    precision: Floats  # (clusters, clusters), with rows that add up to 0; all 0 for a cluster with no estimate

    @classmethod
    def independent(cls, estimates: Floats, variances: Floats, known: Flags) -> Self:
        known = known & (variances > 0)
        weights = np.divide(1, variances, out=np.zeros(len(known)), where=known)
        precision = np.diag(weights) - np.outer(weights, weights) / max(weights.sum(), 1e-300)
        return cls(np.where(known, estimates, 0), precision if known.sum() > 1 else np.zeros_like(precision))

    @classmethod
    def pooled(cls, parts: Sequence[Self]) -> Self:
        precision = np.sum([part.precision for part in parts], 0)
        weighted = np.sum([part.precision @ part.estimates for part in parts], 0)
        return cls(np.linalg.pinv(precision, 1e-10, hermitian=True) @ weighted, precision)

    @property
    def freedom(self) -> int:
        return int(np.linalg.matrix_rank(self.precision, hermitian=True, rtol=1e-10))

    def distance(self, other: Floats | float = 0.0) -> float:
        gaps = self.estimates - other
        gaps = gaps - gaps.mean()
        return max(float(gaps @ self.precision @ gaps), 0.0)

    def wald(self, name: str) -> HypothesisTest | None:
        return chi_squared(name, self.distance(), self.freedom)


def chi_squared(name: str, statistic: float, freedom: int) -> HypothesisTest | None:
    if freedom < 1 or not np.isfinite(statistic):
        return None
    return HypothesisTest(name=name, statistic=statistic, df=freedom, p=float(chdtrc(freedom, statistic)))


def heterogeneity(sites: Sequence[Contrasts]) -> Heterogeneity | None:
    """Cochran's Q over all the contrasts together, with Higgins and Thompson's I²."""
    pooled = Contrasts.pooled(sites)
    statistic = sum(site.distance(pooled.estimates) for site in sites)
    test = chi_squared("Cochran's Q", statistic, sum(site.freedom for site in sites) - pooled.freedom)
    return Heterogeneity(**vars(test), i2=max(1 - test.df / max(statistic, 1e-300), 0)) if test else None


def score_test(name: str, score: Floats, covariance: Floats, noise: Floats, kept: Flags) -> HypothesisTest | None:
    """The score test, for scores that would add up to 0 without noise. `noise` is the covariance of the noise."""
    basis = contrast_basis(kept)
    variances, axes = np.linalg.eigh(basis.T @ (covariance + covariance.T) @ basis / 2)
    informative = variances > 1e-6
    axes = basis @ axes[:, informative]
    projected = score @ axes
    total = np.diag(variances[informative]) + axes.T @ noise @ axes
    return chi_squared(name, float(projected @ np.linalg.solve(total, projected)), len(projected))


def welch(means: Floats, sampling: Floats, noise: Floats, counts: Floats) -> HypothesisTest | None:
    """Welch's analysis of variance. A mean's variance is its `sampling` plus its `noise`, which is known."""
    groups = len(means)
    variances = sampling + noise
    if groups < 2 or not (variances > 0).all():
        return None
    weights = 1 / variances
    shares = weights / weights.sum()
    doubt = float(((1 - shares) ** 2 * (sampling / variances) ** 2 / (counts - 1)).sum())
    between = float(weights @ (means - shares @ means) ** 2) / (groups - 1)
    statistic = between / (1 + 2 * (groups - 2) / (groups**2 - 1) * doubt)
    p = float(fdtrc(groups - 1, (groups**2 - 1) / (3 * max(doubt, 1e-9)), statistic))
    return HypothesisTest(name="Welch's ANOVA", statistic=statistic, df=groups - 1, p=p)


def contrast_basis(kept: Flags) -> Floats:
    """(clusters, kept − 1): orthonormal differences among these clusters."""
    count = int(kept.sum())
    basis = np.zeros((len(kept), max(count - 1, 0)))
    if count:
        basis[kept] = np.linalg.eigh(np.eye(count) - 1 / count)[1][:, 1:]
    return basis


def noise_in(statistic: Callable[[Floats], Floats], cells: Floats, noise: float) -> Floats:
    """(draws, ...): how far noise in the cells moves a statistic, by simulation. Its squares add up to the variance."""
    if not noise:
        return np.zeros_like(statistic(cells[None]))
    draws = int(np.clip(_SIMULATED_CELLS // cells.size, 20, 400))
    moved = statistic(cells + noise * np.random.default_rng(0).standard_normal((draws, *cells.shape)))
    deviations: Floats = (moved - moved.mean(0)) / np.sqrt(draws - 1)
    return deviations


def coarsened(test: HypothesisTest | None) -> HypothesisTest | None:
    """Round a test to one digit, so that a suppressed count cannot be solved for."""
    figures = {name: float(f"{getattr(test, name):.1g}") for name in ("statistic", "p")} if test else {}
    return test and test.model_copy(update=figures)
