"""Where EM starts, and the priors that labels and shrinkage put on it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import erf

from s2cfcm_common.arrays import Flags, Floats
from s2cfcm_common.features import Variable, indicator_columns
from s2cfcm_common.mixture import categorical, em, gaussian
from s2cfcm_common.mixture.em import Mixture, Prior
from s2cfcm_common.settings.method import Metric

CERTAIN = 1e3  # nats: a pull towards a label that outweighs any distance, since the tails are heavy
MAX_MATRIX = 512  # numbers; with more, a full covariance would make every message too large
_DAMPING = 80  # labels; a handful must not outweigh a whole table
_INDEPENDENT = 0.4  # the largest weight of an unlabelled object in a label's leverage
_OVERLAP_POWER = 12  # how fast that falls as clusters overlap
OWN_COVARIANCE = 3.0  # objects for each number, by which a cluster's own covariance is tied to the shared one
_MIN_WITHIN = 0.1  # of the total variance, however far apart noisy class means seem to lie


@dataclass(frozen=True)
class Form:
    """A form of covariance, and how strongly it is shrunk towards a spherical one."""

    metric: Metric
    shrinkage: float  # the prior's strength, as a share of the objects
    ridge: float = 1.0  # for a full covariance, its further strength in objects for each number

    @property
    def shared(self) -> bool:
        return not self.metric.startswith("cluster_")

    @property
    def full(self) -> bool:
        return self.metric.endswith("mahalanobis")

    def is_affordable(self, numbers: int, clusters: int, objects: float) -> bool:
        """Return whether it is worth trying: clusters' own covariances need an object for every two parameters."""
        if self.full and numbers > MAX_MATRIX:
            return False
        return self.shared or not self.full or clusters * self.parameters(numbers) < 2 * objects

    def parameters(self, numbers: int) -> float:
        """Return the number of free parameters in one covariance."""
        if self.full:
            return numbers * (numbers + 1) / 2
        return min(numbers, 1) if self.metric == "euclidean" else numbers


# For fits with labels. Without shrinkage, noise in the class means would dominate the directions of low variance.
USUAL_FORM = Form("mahalanobis", 0.02)


@dataclass(frozen=True)
class LabelSums:
    """The sufficient statistics of each class's labelled objects."""

    counts: Floats  # (clusters,)
    centres: Floats  # (clusters, numbers)
    levels: Floats  # (clusters, indicators): each category's count
    noise: float = 0.0
    by_site: Floats | None = None  # (sites, clusters): the counts, with 0 for any too small for a site to send

    @classmethod
    def of(cls, mixture: Mixture, statistics: em.Statistics, noise: float = 0.0) -> Self:
        """Return them from an E-step in which each labelled object belongs wholly to its class."""
        moments = statistics.moments
        counts = np.where(moments.mass > 1e-6, moments.mass, 0)
        # Both carry noise, and clipping takes little from most objects, so their mean is the better divisor.
        weights = np.maximum((counts + moments.weight) / 2, 2 * noise) if noise else np.maximum(moments.weight, 1e-6)
        steps = gaussian.apply(gaussian.roots_of(mixture.whitening), moments.first / weights[:, None])
        return cls(counts, mixture.centres + steps, np.maximum(statistics.counts, 0), noise)

    def of_classes(self, kept: Flags) -> Self:
        by_site = None if self.by_site is None else self.by_site[:, kept]
        return type(self)(self.counts[kept], self.centres[kept], self.levels[kept], self.noise, by_site)

    @property
    def shares(self) -> Floats:
        """The classes' proportions among the labels, smoothed by one label each."""
        return (self.counts + 1) / float((self.counts + 1).sum())

    @property
    def worth(self) -> Floats:
        """Each class's effective sample size: how many labels without noise would give as precise a mean."""
        worth: Floats = self.counts**2 / np.maximum(self.counts + self.noise**2, 1e-9)
        return worth


def usual_supervision(objects: float, labels: float) -> float:
    """Return the α at which the labels weigh about as much as all the other objects."""
    return objects / (labels + _DAMPING)


def overall(variables: Sequence[Variable]) -> Mixture:
    """Return a mixture of one cluster, at the scale's centre."""
    floor = np.array([variable.floor for variable in variables if variable.is_number])
    columns = indicator_columns(variables)
    variances = (1 + floor)[None]
    like = np.empty((1, 0, len(floor) if 1 < len(floor) <= MAX_MATRIX else 1))
    whitening = gaussian.whitening_of(gaussian.from_diagonals(variances, like))
    log_rates = np.log(categorical.rates(np.ones((1, len(columns))), columns))
    return Mixture(np.zeros(1), np.zeros((1, len(floor))), whitening, floor, log_rates)


def overall_prior(start: Mixture, variables: Sequence[Variable]) -> Prior:
    """Return a prior of one object's strength, at a mixture of one cluster."""
    numbers = gaussian.GaussianPrior(start.centres, np.zeros(1), gaussian.covariances_of(start.whitening), 1.0)
    return Prior(numbers, categorical.DirichletPrior(indicator_columns(variables), np.exp(start.log_rates)), np.ones(1))


def repeated(one: Mixture, clusters: int) -> Mixture:
    """Return a mixture of equal copies of one cluster."""
    centres = np.repeat(one.centres, clusters, 0)
    log_rates = np.repeat(one.log_rates, clusters, 0)
    return replace(one, log_weights=np.full(clusters, -np.log(clusters)), centres=centres, log_rates=log_rates)


def spherical(points: Floats, scales: Floats, variance: float) -> Mixture:
    """Return equal spherical clusters at these points, as in k-means. Distances are measured on x × scales."""
    whitening = (scales / np.sqrt(variance))[None, :, None]
    return Mixture(np.zeros(len(points)), points, whitening, np.zeros(len(scales)), np.empty((len(points), 0)))


def with_form(start: Mixture, within: Floats, form: Form, objects: float) -> tuple[Mixture, gaussian.GaussianPrior]:
    """Return the start with a covariance of this form, and a prior that uses no labels.

    within: (1, numbers, numbers) or, for a diagonal one, (1, numbers, 1): the pooled covariance within the clusters.
    """
    clusters, numbers = start.centres.shape
    full = form.full and 1 < numbers <= MAX_MATRIX
    variances = gaussian.diagonals(within)
    like = np.empty((1, 0, numbers if full else 1))
    sphere = np.maximum(np.mean(variances - start.floor) if numbers else 0.0, 0) + start.floor
    target = gaussian.from_diagonals(sphere[None], like)
    if form.metric == "euclidean":
        within = target
    within = gaussian.as_like(within, like)
    strength = form.shrinkage * objects + (form.ridge * numbers if full else 1)
    covariance = (objects * within + strength * target) / (objects + strength)
    tying = 0.0
    if not form.shared:
        tying = form.shrinkage * objects / clusters + (OWN_COVARIANCE * numbers + 2 if full else 2)
    whitening = np.repeat(gaussian.whitening_of(covariance), 1 if form.shared else clusters, 0)
    prior = gaussian.GaussianPrior(
        start.centres, np.zeros(clusters), target, strength, form.metric == "euclidean", tying
    )
    return replace(start, whitening=whitening), prior


def without_labels(numbers: gaussian.GaussianPrior, overall: Mixture, variables: Sequence[Variable]) -> Prior:
    """Return a prior that smooths each cluster's rates and mixing weight by one typical object."""
    clusters = len(numbers.strengths)
    counts = np.repeat(np.exp(overall.log_rates), clusters, 0)
    return Prior(numbers, categorical.DirichletPrior(indicator_columns(variables), counts), np.ones(clusters))


def with_labels(prior: Prior, labels: LabelSums, supervision: float) -> Prior:
    """Return the prior centred on the class means, with `supervision` objects of strength for each label."""
    strengths = supervision * labels.worth
    # The labels' own rates are smoothed first, or their chance zeros would count as many objects.
    typical = prior.categories.counts
    rates = categorical.rates(labels.levels + 2 * (1 + labels.noise) * typical, prior.categories.columns)
    return Prior(
        replace(prior.numbers, centres=labels.centres, strengths=strengths),
        replace(prior.categories, counts=typical + strengths[:, None] * rates),
        prior.weights + strengths,
    )


def from_labels(
    overall: Mixture, variables: Sequence[Variable], labels: LabelSums, supervision: float, form: Form, objects: float
) -> tuple[Mixture, Prior]:
    """Return a start at the classes' means, with spherical clusters, and its prior."""
    shares = labels.shares
    total = gaussian.covariances_of(overall.whitening)
    variances = np.maximum(gaussian.diagonals(total) - overall.floor, 0)
    between = shares @ (labels.centres - overall.centres) ** 2
    variance = max((variances - between).sum(), _MIN_WITHIN * variances.sum()) / max(overall.numbers, 1)
    within = (variance + overall.floor)[None, :, None]
    log_rates = categorical.m_step(
        labels.levels, replace(overall_prior(overall, variables).categories, counts=2 * np.exp(overall.log_rates))
    )
    start = replace(overall, log_weights=np.log(shares), centres=labels.centres, log_rates=log_rates)
    start, numbers = with_form(start, within, form, objects)
    return start, with_labels(without_labels(numbers, overall, variables), labels, supervision)


def leverages(mixture: Mixture, mass: Floats, prior: Prior, supervision: float) -> Floats:
    """Return (clusters,) leverages: the share of each cluster's prototype that one labelled object gives.

    A label also draws unlabelled objects to its cluster, so those count for less than their number, and for almost
    nothing where clusters overlap.
    """
    # From 0 to 1: how far above chance each cluster is told from its nearest neighbour.
    separability = erf(np.sqrt(np.maximum(mixture.separations().min(1), 0) / 8))
    independent = np.maximum(_INDEPENDENT * separability**_OVERLAP_POWER, 1e-3)
    total_weight = independent * mass + prior.numbers.strengths
    shares: Floats = np.minimum((independent + supervision) / np.maximum(total_weight, 1e-9), 1)
    return shares
