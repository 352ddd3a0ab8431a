"""Many fits of a mixture at once, each to its own weighting of the same few hundred points.

A fit's sufficient statistics are linear in each point's terms (1, its numbers, their products and its indicators), and
so are its scores. One matrix product therefore makes the E-step of all the fits, and another their sums.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.clustering.grouping import first_largest
from s2cfcm_common.mixture.priors import OWN_COVARIANCE, Form

_EM_STEPS = 5
_TOLERANCE = 1e-3  # nats an object, as in scikit-learn
_TINY = 1e-3


@dataclass(frozen=True)
class Refits:
    numbers: Floats  # (points, numbers)
    indicators: Floats  # (points, indicators)
    floor: Floats  # (numbers,): of each one's variance
    form: Form
    clusters: int

    def fitted(self, weights: Floats, starts: Integers, handicaps: Floats) -> Integers:
        """Return each point's cluster in each fit, from the best of that fit's starts.

        `weights` and the result are (fits, points), and `starts` is (starts, fits, points).
        A start must win by its handicap, in nats an object. EM stops early from one that could no longer win.
        """
        groups = starts.reshape(-1, weights.shape[1]).copy()
        weights = np.tile(weights, (len(starts), 1))
        objects = weights.sum(1)
        likelihoods = np.full(len(groups), -np.inf)
        running = np.arange(len(groups))
        one_hot = groups == np.arange(self.clusters, dtype=np.int16)[:, None, None]
        shares = one_hot * weights  # (clusters, running, points): the weighted responsibilities
        for left in reversed(range(_EM_STEPS)):
            shares = self._scores(shares)
            top = shares.max(0)
            shares -= top
            np.exp(shares.clip(-40, out=shares), out=shares)  # less would be subnormal, and slow
            totals = shares.sum(0)
            before = likelihoods[running]
            likelihoods[running] = np.vecdot(weights[running], top + np.log(totals)) / objects[running]
            gains = likelihoods[running] - before
            merits = likelihoods.reshape(len(starts), -1) - handicaps[:, None]
            lags = (merits.max(0) - merits).ravel()[running]
            going = (gains > _TOLERANCE) & (gains * left >= lags) if left else np.zeros(len(running), bool)
            groups[running[~going]] = first_largest(shares.compress(~going, 1))
            running = running[going]
            if not len(running):
                break
            shares = shares if going.all() else shares.compress(going, 1)
            shares *= weights[running] / totals[going]
        best: Integers = groups.reshape(starts.shape)[merits.argmax(0), np.arange(starts.shape[1])]
        return best

    def _scores(self, shares: Floats) -> Floats:
        """An M-step and the next E-step's scores, both (clusters, fits, points)."""
        sums = shares.reshape(-1, len(self._terms)) @ self._terms
        coefficients = self._m_step(sums.reshape(self.clusters, shares.shape[1], -1).astype(np.float64))
        scores: Floats = coefficients.reshape(sums.shape).astype(np.float32) @ self._terms.T
        return scores.reshape(shares.shape)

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
        count = self.numbers.shape[1]
        (rows, columns) = self._pairs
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
            precisions = np.linalg.inv(matrices)
            log_determinants = np.linalg.slogdet(matrices)[1]
            linear = np.matvec(precisions, centres)
            quadratic = precisions[..., rows, columns] * np.where(rows == columns, -0.5, -1)
        else:
            linear = centres / covariances
            quadratic = -0.5 / covariances
            log_determinants = np.log(covariances).sum(-1)
        constants = np.log(mass / mass.sum(0)) - (np.vecdot(linear, centres) + log_determinants)[..., None] / 2
        log_rates = np.log((levels + self.indicators.mean(0) + _TINY) / (mass + 1))
        return np.concatenate([constants, linear, np.broadcast_to(quadratic, second.shape), log_rates], -1)
