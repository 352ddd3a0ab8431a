"""The mixture, and the one EM that every caller uses.

An object costs −λ ln Σ_c π_c exp(−cost_c / λ), where cost_c is its negative log-likelihood in cluster c and λ is the
fuzziness. The E-step's statistics add up over objects, so they add up over sites.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Self, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.kernels import estep
from s2cfcm_common.kernels.compiler import in_parallel
from s2cfcm_common.kernels.conditionals import Gaussians, room_for
from s2cfcm_common.kernels.tiles import TILE, Tiles
from s2cfcm_common.mixture import categorical, gaussian
from s2cfcm_common.protocol.forms import Is, MalformedError

_BITS = 1 / math.log(2)  # in a nat
_UNBOUNDED = 1e4  # nats: no object costs as much, since the tails are heavy


@dataclass(frozen=True)
class Mixture:
    """Cluster c is labelled class c, for as many as there are classes."""

    log_weights: Annotated[Floats, Is("clusters", -1e3, 1)]
    centres: Annotated[Floats, Is("clusters numbers", -1e3, 1e3)]
    whitening: Annotated[Floats, Is("covariances numbers width", -1e4, 1e4)]
    floor: Annotated[Floats, Is("numbers", 0, 1e3)]  # of each number's variance
    log_rates: Annotated[Floats, Is("clusters indicators", -1e3, 1)]
    fuzziness: Annotated[float, Is(least=1e-6, most=1e6)] = 1.0

    @property
    def clusters(self) -> int:
        return len(self.centres)

    @property
    def numbers(self) -> int:
        return int(self.centres.shape[1])

    @property
    def prototypes(self) -> Floats:
        """(clusters, coordinates): the centres, then the categories' rates."""
        return np.hstack([self.centres, np.exp(self.log_rates)])

    @cached_property
    def constant_costs(self) -> Floats:
        return gaussian.constant_costs(self.whitening, self.floor)

    @cached_property
    def in_bits(self) -> tuple[Floats, Floats, Floats, Floats]:
        """The arrays of the kernel's `Components`."""
        if not gaussian.is_whitening(self.whitening):
            raise MalformedError("a mixture's whitening is not a lower triangle with a positive diagonal")
        scale = _BITS / self.fuzziness
        return (
            np.array(self.whitening, order="C"),
            np.negative(gaussian.apply(self.whitening, self.centres), order="C"),
            np.multiply(self.log_rates, scale, order="C"),
            self.log_weights * _BITS - self.constant_costs * scale,
        )

    def require_fit(self, coordinates: int) -> None:
        covariances, numbers, width = self.whitening.shape
        shaped = covariances in (1, self.clusters) and width in (1, numbers) and width > 0 and self.clusters > 0
        if not shaped or numbers + self.log_rates.shape[1] != coordinates:
            raise MalformedError(f"a mixture does not fit {coordinates} coordinates")

    def cluster_costs(self) -> Floats:
        """(clusters,): the cost of a typical object of each cluster."""
        entropy = -(np.exp(self.log_rates) * self.log_rates).sum(1)
        costs: Floats = self.constant_costs + (1 + self.numbers) / 2 + entropy - self.fuzziness * self.log_weights
        return costs

    def separations(self) -> Floats:
        """(clusters, clusters): squared Mahalanobis distances, plus the like for categories; infinite to itself."""
        pulled = gaussian.apply(gaussian.inverse(self.mean_covariance()), self.centres)
        products = self.centres @ pulled.T + np.exp(self.log_rates) @ self.log_rates.T
        divergences: Floats = products.diagonal() + products.diagonal()[:, None] - products - products.T
        np.fill_diagonal(divergences, np.inf)
        return divergences

    def mean_covariance(self) -> Floats:
        """The clusters' covariances averaged by their weights, (1, numbers, width)."""
        covariances = gaussian.covariances_of(self.whitening)
        if len(covariances) == 1:
            return covariances
        weights = np.exp(self.log_weights - self.log_weights.max())
        mean: Floats = weights @ covariances.reshape(len(weights), -1) / weights.sum()
        return mean.reshape(1, *covariances.shape[1:])

    def reordered(self, order: Integers) -> Self:
        whitening = self.whitening[order] if len(self.whitening) > 1 else self.whitening
        arrays = {name: getattr(self, name)[order] for name in ("log_weights", "centres", "log_rates")}
        return replace(self, whitening=whitening, **arrays)

    def at_site(self, log_weights: Floats, offsets: Floats) -> Self:
        return replace(self, log_weights=log_weights, centres=self.centres + offsets)


@dataclass(frozen=True)
class Statistics:
    """The sufficient statistics of some objects under a mixture."""

    moments: gaussian.Moments
    counts: Floats  # (clusters, indicators)
    cost: float = 0.0  # in nats, measured from the middle of the cost's range
    surprise: Floats | None = None  # (clusters,): Σ u·log₂ of an object's squared distance over the usual one


@dataclass(frozen=True)
class Prior:
    numbers: gaussian.GaussianPrior
    categories: categorical.DirichletPrior
    weights: Floats  # (clusters,): a Dirichlet prior on the mixing weights, in objects

    def scaled(self, factor: float) -> Self:
        """As strong beside this many times the objects."""
        numbers = replace(
            self.numbers,
            strengths=factor * self.numbers.strengths,
            covariance_strength=factor * self.numbers.covariance_strength,
            tying=factor * self.numbers.tying,
        )
        categories = replace(self.categories, counts=factor * self.categories.counts)
        return type(self)(numbers, categories, factor * self.weights)

    def label_cost(self, mixture: Mixture) -> float:
        """The part of the prior's cost that labels give."""
        return self.numbers.centre_cost(mixture.centres, mixture.whitening) + self.categories.cost(mixture.log_rates)

    def shrinkage_cost(self, mixture: Mixture) -> float:
        return self.numbers.covariance_cost(mixture.whitening)


def weights_cost(prior: Floats, log_weights: Floats) -> float:
    """Of mixing weights under a Dirichlet prior, in objects. Both may be stacked."""
    return float((prior * (log_shares(prior) - log_weights)).sum())


def log_shares(mass: Floats) -> Floats:
    logs: Floats = np.log(mass / mass.sum(-1, keepdims=True))
    return logs


def m_step(mixture: Mixture, statistics: Statistics, prior: Prior, noise: float = 0.0) -> Mixture:
    """The mixture that minimises the expected cost plus the prior's. `noise` is that of a second moment's cell."""
    centres, whitening = gaussian.m_step(
        mixture.centres, mixture.whitening, mixture.floor, statistics.moments, prior.numbers, noise
    )
    return replace(
        mixture,
        log_weights=log_shares(statistics.moments.mass + prior.weights),
        centres=centres,
        whitening=whitening,
        log_rates=categorical.m_step(statistics.counts, prior.categories),
    )


@dataclass(frozen=True)
class Pass:
    """A mixture made ready for the kernel. It can be called on any run of tiles, wherever those are held."""

    components: estep.Components
    second: tuple[int, ...]  # the shape of the second moments
    gaussians: Gaussians | None  # for tiles with missing cells
    goal: int

    def __call__(self, tiles: Tiles, out: Floats | None = None, distances: Floats | None = None) -> estep.EStepSums:
        components = self.components
        sums = estep.EStepSums(
            np.zeros((len(components.constants), 4)),
            np.zeros(components.log_rates.shape),
            np.zeros(components.shifts.shape),
            np.zeros(self.second),
        )
        incomplete = None
        if tiles.missing is not None and self.gaussians:
            incomplete = tiles.missing, self.gaussians, room_for(self.gaussians, tiles.missing)
        nothing = tiles.labels[:0]
        table = tiles.values, tiles.weights, tiles.labels if components.pull else nothing
        outputs = nothing[None] if out is None else out, nothing if distances is None else distances
        estep.e_step_pass(table, components, incomplete, self.goal, sums, outputs)
        return sums


Elsewhere: TypeAlias = Callable[[Pass], list[estep.EStepSums]]
"""Holds a copy of some tiles, and makes a pass over each of their spans there."""


def e_step(
    tiles: Tiles,
    mixture: Mixture,
    pull: float = 0.0,
    goal: int = estep.SECOND,
    cost_range: tuple[float, float] = (-_UNBOUNDED, _UNBOUNDED),
    elsewhere: Elsewhere | None = None,
    products: bool = False,
) -> Statistics:
    """The objects' sufficient statistics. A labelled object pays `pull` nats outside its own class's cluster.

    With `products`, the second moments are full matrices even if the whitening is diagonal.
    """
    one_pass = _prepare(tiles, mixture, pull, goal, cost_range, products)
    parts = elsewhere(one_pass) if elsewhere else in_parallel(one_pass, tiles.parts)
    sums = parts[0] if len(parts) == 1 else estep.EStepSums(*(sum(arrays[1:], arrays[0]) for arrays in zip(*parts)))  # noqa: B905

    centres, whitening = mixture.centres, mixture.whitening
    mass, weight, surprise, cost = sums.scalars.T
    first, second = sums.first, sums.second
    if goal >= estep.FIRST:
        residuals = sums.first - weight[:, None] * centres
        first = gaussian.apply(whitening, residuals)
    if goal == estep.SECOND:
        # Σ s·(x − v)(x − v)ᵀ is the symmetric part of Σ s·x·xᵀ − (Σ s·x + Σ s·(x − v))·vᵀ.
        second = second - gaussian.outer(sums.first + residuals, centres, second)
        second = gaussian.sandwich(whitening, second if gaussian.is_diagonal(second) else (second + second.mT) / 2)
    moments = gaussian.Moments(mass, weight, first, second)
    return Statistics(moments, sums.counts, float(cost[0]) * mixture.fuzziness / _BITS, surprise)


def responsibilities(tiles: Tiles, mixture: Mixture, pull: float = 0.0, distances: Floats | None = None) -> Floats:
    """(objects, clusters). `distances` receives each object's squared distance from its likeliest cluster."""
    return _written(tiles, _prepare(tiles, mixture, pull, estep.MEMBERSHIPS), distances)


def log_likelihoods(tiles: Tiles, mixture: Mixture) -> Floats:
    """(objects, clusters), without the mixing weights and up to a constant."""
    unweighted = replace(mixture, log_weights=np.zeros(mixture.clusters), fuzziness=1.0)
    return _written(tiles, _prepare(tiles, unweighted, 0.0, estep.SCORES)) / _BITS


def _written(tiles: Tiles, one_pass: Pass, distances: Floats | None = None) -> Floats:
    out: Floats = tiles.new((tiles.objects, len(one_pass.components.constants)), tiles.values.dtype)

    def write(span: tuple[int, int]) -> None:
        objects = slice(span[0] * TILE, span[1] * TILE)
        one_pass(tiles.part(*span), out[objects], None if distances is None else distances[objects])

    in_parallel(write, tiles.spans())
    return out


def _prepare(
    tiles: Tiles,
    mixture: Mixture,
    pull: float,
    goal: int,
    cost_range: tuple[float, float] = (0, 0),
    products: bool = False,
) -> Pass:
    mixture.require_fit(tiles.features)
    dtype, scale = tiles.values.dtype, _BITS / mixture.fuzziness
    whitening, shifts, log_rates, constants = (array.astype(dtype, copy=False) for array in mixture.in_bits)
    components = estep.Components(
        whitening,
        shifts,
        log_rates,
        constants,
        pull=float(pull * _BITS),
        gain=scale / 2,
        squared_radius=gaussian.squared_radius(mixture.numbers),
        min_cost=float(cost_range[0] * scale),
        max_cost=float(cost_range[1] * scale),
    )
    covariances, numbers, width = mixture.whitening.shape
    second = covariances, numbers, (max(numbers, 1) if products else width) if goal == estep.SECOND else 1
    gaussians = None if tiles.missing is None else _for_missing_cells(mixture, max(second[2], width), dtype)
    return Pass(components, second if gaussians is None else gaussians.precisions.shape, gaussians, goal)


def _for_missing_cells(mixture: Mixture, width: int, dtype: DTypeLike) -> Gaussians:
    precisions = gaussian.precisions_of(mixture.whitening)
    pulled = gaussian.apply(precisions, mixture.centres)
    floor = gaussian.floor_within(mixture.whitening, mixture.floor)
    diagonals = np.broadcast_to(gaussian.diagonals(precisions), pulled.shape)
    credits, linear = 1 + floor * diagonals, pulled[:0]
    if gaussian.is_diagonal(precisions):
        credits -= np.log(diagonals)
        linear = np.vstack([1 - pulled * mixture.centres, credits])
        precisions = gaussian.from_diagonals(gaussian.diagonals(precisions), np.empty(width))
    arrays = precisions, pulled.T, 1 / diagonals.T, credits.T, floor, linear.astype(dtype)
    return Gaussians(*(np.array(array, order="C") for array in arrays))
