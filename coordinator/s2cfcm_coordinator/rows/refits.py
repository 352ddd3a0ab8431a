"""Many fits of a mixture at once, each to its own weighting of the same few hundred points.

A fit's sufficient statistics are linear in each point's terms (1, its numbers, their products and its indicators), and
so are its scores. One matrix product therefore makes the E-step of all the fits, and another their sums.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.mixture.priors import OWN_COVARIANCE, Form

_LLOYD_STEPS = 3
_EM_STEPS = 5
_TINY = 1e-3


@dataclass(frozen=True)
class Refits:
    numbers: Floats  # (points, numbers)
    indicators: Floats  # (points, indicators)
    floor: Floats  # (numbers,): of each one's variance
    seedings: tuple[Floats, ...]  # each (points, any): a space in which k-means finds a fresh start
    form: Form
    clusters: int

    def fitted(self, weights: Floats, known: Integers, handicap: float, rng: np.random.Generator) -> Integers:
        """Each fit's clusters, (fits, points) as the weights are, from the best of fresh starts and a `known` one.

        The known start must win by the `handicap`, in nats an object.
        """
        weights = weights.astype(np.float32)
        starts = [np.broadcast_to(known, weights.shape), *(self._k_means(own, weights, rng) for own in self.seedings)]
        groups, likelihoods = map(np.array, zip(*(self._descend(weights, start) for start in starts), strict=True))
        likelihoods[0] -= handicap * weights.sum(1)
        best: Integers = groups[likelihoods.argmax(0), np.arange(len(weights))]
        return best

    def _descend(self, weights: Floats, groups: Integers) -> tuple[Integers, Floats]:
        """EM from these groups. Returns the last ones, and each fit's log-likelihood."""
        shares = (groups == np.arange(self.clusters)[:, None, None]) * weights  # (clusters, fits, points)
        for _ in range(_EM_STEPS):
            sums = shares.reshape(-1, len(self._terms)) @ self._terms
            coefficients = self._m_step(sums.reshape(self.clusters, len(weights), -1).astype(np.float64))
            scores = (coefficients.reshape(sums.shape).astype(np.float32) @ self._terms.T).reshape(shares.shape)
            top = scores.max(0)
            shares = np.exp(np.maximum(scores - top, -40))  # less would be subnormal, and slow
            totals = shares.sum(0)
            shares *= weights / totals
        return scores.argmax(0), np.vecdot(weights, top + np.log(totals))

    @cached_property
    def _pairs(self) -> tuple[Integers, ...]:
        """The numbers in each product."""
        count = self.numbers.shape[1]
        return np.triu_indices(count) if self.form.full else np.diag_indices(count)

    @cached_property
    def _terms(self) -> Floats:
        products = self.numbers[:, self._pairs[0]] * self.numbers[:, self._pairs[1]]
        return np.hstack([np.ones((len(products), 1)), self.numbers, products, self.indicators]).astype(np.float32)

    def _m_step(self, sums: Floats) -> Floats:
        """From the sums of the terms to their coefficients in the scores, both (clusters, fits, terms)."""
        count, (rows, columns) = self.numbers.shape[1], self._pairs
        mass, first, second, levels = np.split(sums, np.cumsum([1, count, len(rows)]), -1)
        mass = mass + _TINY
        centres = first / mass
        scatter = second - first[..., rows] * centres[..., columns]
        covariances = scatter.sum(0, keepdims=True) / mass.sum(0)
        if self.form.metric == "euclidean" and count:
            covariances = covariances.mean(-1, keepdims=True)
        if not self.form.shared:
            tying = OWN_COVARIANCE * (count if self.form.full else 1)
            covariances = (scatter + tying * covariances) / (mass + tying)
        covariances = covariances + np.where(rows == columns, self.floor[rows] + _TINY, 0)

        if self.form.full:
            matrices = np.empty((*covariances.shape[:2], count, count))
            matrices[..., rows, columns] = matrices[..., columns, rows] = covariances
            precisions, log_determinants = np.linalg.inv(matrices), np.linalg.slogdet(matrices)[1]
            linear = np.matvec(precisions, centres)
            quadratic = precisions[..., rows, columns] * np.where(rows == columns, -0.5, -1)
        else:
            linear = centres / covariances
            quadratic = -0.5 / covariances
            log_determinants = np.log(covariances).sum(-1)
        constants = np.log(mass / mass.sum(0)) - (np.vecdot(linear, centres) + log_determinants)[..., None] / 2
        log_rates = np.log((levels + self.indicators.mean(0) + _TINY) / (mass + 1))
        return np.concatenate([constants, linear, np.broadcast_to(quadratic, second.shape), log_rates], -1)

    def _k_means(self, seeding: Floats, weights: Floats, rng: np.random.Generator) -> Integers:
        """A few of Lloyd's steps for each fit, from its own k-means++ seeds."""
        points, fits = seeding.astype(np.float32), len(weights)
        lengths = np.vecdot(points, points)
        centres = np.empty((self.clusters, fits, points.shape[1]), np.float32)
        nearest = np.ones(weights.shape, np.float32)
        for cluster in range(self.clusters):
            chances = (weights * nearest).cumsum(1)
            drawn = (chances[:, :-1] < rng.random((fits, 1)) * chances[:, -1:]).sum(1)
            centres[cluster] = points[drawn]
            distances = np.maximum(lengths + lengths[drawn, None] - 2 * centres[cluster] @ points.T, 0)
            nearest = np.minimum(nearest, distances) if cluster else distances
        for _ in range(_LLOYD_STEPS):
            scores = centres @ points.T - np.vecdot(centres, centres)[..., None] / 2
            members = (scores == scores.max(0)) * weights
            centres = members @ points / (members.sum(-1, keepdims=True) + _TINY)
        groups: Integers = scores.argmax(0)
        return groups
