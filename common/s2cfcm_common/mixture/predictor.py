"""Memberships with labels: the mixture's, blended with a discriminant's where classes are not clusters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
import scipy  # which loads its slower parts when they are first used

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.clustering.classical import squared_distances
from s2cfcm_common.features import Feature, Variable, profiles
from s2cfcm_common.kernels.compiler import in_parallel
from s2cfcm_common.kernels.tiles import TILE, Tiles
from s2cfcm_common.mixture import em, gaussian
from s2cfcm_common.mixture.em import Mixture
from s2cfcm_common.protocol.forms import Is, MalformedError
from s2cfcm_common.scratch import blocks

BLOCK = 16 * TILE  # objects whose terms stay in the cache
_MAX_LEVERAGE = 0.9  # leaving out a class's only label would move its centre without limit


@dataclass(frozen=True)
class Basis:
    """Basis functions: a Gaussian radial one at each landmark, then any linear ones, then a constant."""

    offsets: Annotated[Floats, Is("features", -1e3, 1e3)]  # of the site
    scales: Annotated[Floats, Is("features", 0, 1e4)]  # distances are measured on x × scales
    landmarks: Annotated[Floats, Is("landmarks features", -1e7, 1e7)]  # on those scales
    origins: Annotated[Floats, Is("varying", -1e3, 1e3)]  # each term but the constant is (value − origin) × gain
    gains: Annotated[Floats, Is("varying", 0, 1e4)]

    @property
    def size(self) -> int:
        return len(self.gains) + 1

    def terms(self, rows: Floats) -> Floats:
        """Return the (objects, size) values of the functions at (objects, features) rows."""
        radial = len(self.landmarks)
        linear = len(self.gains) - radial
        if linear not in (0, rows.shape[1]):
            raise MalformedError("a basis does not fit its landmarks and features")
        rows = rows - self.offsets
        bumps = squared_distances(rows * self.scales, self.landmarks)
        np.exp(np.negative(bumps, out=bumps), out=bumps)
        terms = np.hstack([bumps, rows[:, :linear], np.ones((len(rows), 1))])
        terms -= np.append(self.origins, 0)
        terms *= np.append(self.gains, 1)
        return terms


@dataclass(frozen=True)
class RidgeDiscriminant:
    """Ridge regression of the classes' indicators on a basis."""

    basis: Basis
    coefficients: Annotated[Floats, Is("terms classes", -1e6, 1e6)]

    def scores(self, terms: Floats) -> Floats:
        """Return (objects, classes) scores from the basis's terms."""
        if self.coefficients.shape[0] != terms.shape[1]:
            raise MalformedError("a discriminant does not fit its basis")
        return terms @ self.coefficients


@dataclass(frozen=True)
class Blend:
    """A discriminant's part in the memberships: softmax(gain × its scores + bias), mixed in with this weight."""

    discriminant: RidgeDiscriminant
    gain: Annotated[float, Is(least=0, most=1e3)]
    bias: Annotated[Floats, Is("classes", -1e3, 1e3)]
    weight: Annotated[float, Is(least=0, most=1)]


@dataclass(frozen=True)
class Predictor:
    mixture: Mixture
    blends: tuple[Blend, ...] = ()  # one or none

    @property
    def clusters(self) -> int:
        return self.mixture.clusters

    def reordered(self, order: Integers) -> Self:
        """Return it with its clusters in this order. Any classes must keep their places."""
        return replace(self, mixture=self.mixture.reordered(order))

    def memberships(self, tiles: Tiles, pull: float = 0.0, distances: Floats | None = None) -> Floats:
        """Return (objects, clusters) memberships.

        With a `pull` towards their labels, labelled objects keep the mixture's responsibilities, unblended.
        """
        found = em.responsibilities(tiles, self.mixture, pull, distances)

        def blend_block(block: slice) -> None:
            objects = np.arange(block.start, block.stop)
            if pull and len(tiles.labels):
                objects = objects[tiles.labels[block] < 0]
            for blend in self.blends:
                scores = blend.discriminant.scores(blend.discriminant.basis.terms(tiles.rows(objects)))
                found[objects] = blended(found[objects], softmax(blend.gain * scores + blend.bias), blend.weight)

        in_parallel(blend_block, blocks(tiles.objects, BLOCK) if self.blends else [])
        return found


def softmax(scores: Floats) -> Floats:
    """Return the softmax along the last axis. SciPy's own default is over the whole array."""
    shares: Floats = scipy.special.softmax(scores, axis=-1)
    return shares


def blended(memberships: Floats, probabilities: Floats, weight: float) -> Floats:
    """Mix (objects, classes) probabilities into the labelled classes' memberships. Other clusters keep theirs."""
    classes = probabilities.shape[-1]
    held = memberships[:, :classes].sum(1, keepdims=True)
    mixed = memberships.copy("K")
    mixed[:, :classes] += weight * (held * probabilities - memberships[:, :classes])
    return mixed


def held_out_likelihoods(tiles: Tiles, labels: Integers, mixture: Mixture, leverages: Floats) -> Floats:
    """Return labelled objects' leave-one-out log-likelihoods, (objects, clusters).

    leverages: (clusters,), the share of a cluster's prototype that one labelled object gives.
    """
    objects = np.arange(len(labels))
    numbers = mixture.numbers
    rows = tiles.rows(objects)
    leverage = np.minimum(leverages[labels], _MAX_LEVERAGE)[:, None]
    likelihoods = em.log_likelihoods(tiles, mixture)

    # Moving the object away from its centre is the same as moving the centre away from it.
    moved = tiles.some(objects)
    step = (rows[:, :numbers] - mixture.centres[labels]) * leverage / (1 - leverage)
    moved.values[objects // TILE, :numbers, objects % TILE] += step
    if moved.missing is not None:
        moved.values[moved.missing] = 0
    rates = np.maximum(np.exp(mixture.log_rates[labels]), 1e-300)  # a rate of 0 would give NaN
    held_out_rates = np.maximum(rates - leverage, rates / 4) / (1 - leverage)
    categories = np.vecdot(rows[:, numbers:], np.log(held_out_rates / rates))
    likelihoods[objects, labels] = em.log_likelihoods(moved, mixture)[objects, labels] + categories
    return likelihoods


def held_out_scores(rows: Floats, labels: Integers, discriminant: RidgeDiscriminant, inverse_root: Floats) -> Floats:
    """Return labelled objects' leave-one-out scores, (objects, classes).

    inverse_root: (terms, terms), a matrix R for which RᵀR is the inverse of the regression's Hessian.
    """
    terms = discriminant.basis.terms(rows)
    scores = discriminant.scores(terms)
    targets = labels[:, None] == np.arange(scores.shape[1])
    odds = ((terms @ inverse_root.T) ** 2).sum(1, keepdims=True)  # h / (1 − h), for a leverage h
    held_out: Floats = scores - odds * (targets - scores)
    return held_out


def mixture_profiles(features: Sequence[Feature], variables: Sequence[Variable], mixture: Mixture) -> Floats:
    """Return the clusters' means on the features' scale."""
    variances = np.maximum(gaussian.diagonals(gaussian.covariances_of(mixture.whitening)) - mixture.floor, 0)
    return profiles(features, variables, mixture.prototypes, variances)
