"""How well a site's columns can be read from noisy measurements of them, and the measurements that keep to a limit.

A site measures each object once, as x · Lᵀ + e with standard normal e. The *information* in that is LᵀL, and the
information in independent measurements adds up. A coordinate's *readability* is the share of its variance within the
classes that the best of three readers explains, each of whom knows the object's class and all the other rows.
"""

from collections.abc import Callable

import numpy as np
import scipy  # which loads its slower parts when they are first used

from s2cfcm_common.arrays import Flags, Floats, Integers, even_ranks
from s2cfcm_common.mixture.predictor import softmax

_DRAWS = 4000  # measurements that the readers are tried on
_DRAWS_FOR_BAYES = 600  # that reader compares each with every known row
_MAX_KNOWN = 1500
_MIN_VARIANCE = 1e-4  # within the classes, as a share of the whole
_MAX_GAIN = 0.97  # no direction is free of noise, or a few flags could be solved for from one number
_MIN_GAIN = 1e-4
_UNDIRECTED = 0.01  # the worth of a direction in which the classes do not seem to differ, beside the mean
_MAX_SHAPED = 300  # coordinates; more get noise like their own covariance, which needs no search
_PRICE_STEPS = 10
_MAX_SHAPINGS = 6
_MAX_DAMPINGS = 30
_AIM = 0.97  # of the limit
_CLOSE = 0.9  # of the limit: near enough to stop searching


class Readers:
    """rows: (objects, coordinates), from their means. memberships: (objects, classes), as sure as the site can be."""

    def __init__(self, rows: Floats, memberships: Floats) -> None:
        self._varying: Flags = np.ptp(rows, axis=0) > 0
        rows = rows[:, self._varying]
        self._rows = rows
        self._memberships = memberships
        count = len(rows)
        self.objects = count
        means = memberships.T @ rows / np.maximum(memberships.sum(0), 1e-12)[:, None]
        self._between = (means.T * memberships.mean(0)) @ means
        total = rows.T @ rows / count
        self._within = total - self._between + np.diag(_MIN_VARIANCE * total.diagonal())

        rng = np.random.default_rng(0)
        self._drawn = rng.permutation(np.arange(_DRAWS) % count)
        self._classes: Integers = (memberships[self._drawn].cumsum(1)[:, :-1] < rng.random((_DRAWS, 1))).sum(1)
        self._means = means[self._classes]
        self._noise = rng.normal(size=(_DRAWS, rows.shape[1]))

    def readability(self, information: Floats) -> Floats:
        """(coordinates,): 0 for one that does not vary."""
        found = np.zeros(len(information))
        if self._varying.any():
            found[self._varying] = self._readability(information[np.ix_(self._varying, self._varying)])
        return found

    def information_within(self, limit: float, earlier: Floats) -> Floats:
        """The information that tells most of the classes while it and `earlier` keep to the limit.

        A coordinate that does not vary in these rows cannot be judged, so it gets none.
        """
        information = np.zeros_like(earlier)
        if self._varying.any():
            varying = np.ix_(self._varying, self._varying)
            information[varying] = self._information_within(limit, earlier[varying])
        return information

    def _readability(self, information: Floats) -> Floats:
        factor = matrix_function(information, np.sqrt)
        truth = self._rows[self._drawn]
        measured = truth @ factor + self._noise
        spread = factor @ self._within
        gain = np.linalg.solve(spread @ factor + np.eye(len(factor)), spread)
        linear = (gain * spread).sum(0) / self._within.diagonal()

        guesses = self._means + (measured - self._means @ factor) @ gain
        monotone = self._explained(_monotone(guesses, truth))
        bayes = self._explained(self._posterior_means(measured[:_DRAWS_FOR_BAYES], factor))
        best: Floats = np.max([linear, monotone, bayes], 0).clip(0, 1)
        return best

    def _information_within(self, limit: float, earlier: Floats) -> Floats:
        root = matrix_function(self._within, np.sqrt)
        whitening = np.linalg.inv(root)
        worth = matrix_function(whitening @ self._between @ whitening, lambda ratios: ratios / (1 + ratios))
        if self._memberships.shape[1] == 1:  # with no classes, groups show in the directions that vary most
            worth = self._within / np.outer(*[np.sqrt(self._within.diagonal())] * 2)
        worth = worth + np.eye(len(root)) * (_UNDIRECTED * worth.diagonal().mean() + 1e-9)

        allowed = np.full(len(root), _AIM * limit)
        prices = 1 / self._within.diagonal()
        for _ in range(_MAX_SHAPINGS):
            gains, prices = _gains(root, worth, allowed, prices)
            information: Floats = whitening @ matrix_function(gains, lambda gain: gain / (1 - gain)) @ whitening
            found = self._readability(information + earlier)
            if _CLOSE * limit < found.max() <= limit:
                break
            # Only the linear reader has a formula, so it is allowed less where another does better.
            linear = (root @ gains * root).sum(1) / self._within.diagonal()
            odds = _odds(linear) * _odds(np.array(_AIM * limit)) / _odds(found)
            allowed = np.minimum(odds / (1 + odds), _AIM * limit)
        for _ in range(_MAX_DAMPINGS):
            if found.max() <= limit:
                return information
            information = information * max(float(_odds(np.array(_AIM * limit)) / _odds(found.max())), 0.5)
            found = self._readability(information + earlier)
        return np.zeros_like(earlier)

    def _explained(self, guesses: Floats) -> Floats:
        truth = self._rows[self._drawn[: len(guesses)]]
        means = self._means[: len(guesses)]
        gained = ((truth - means) ** 2 - (truth - guesses) ** 2).mean(0)
        shares: Floats = gained / np.maximum(((truth - means) ** 2).mean(0), self._within.diagonal())
        return shares

    def _posterior_means(self, measured: Floats, factor: Floats) -> Floats:
        """The Bayes reader, whose prior is the class's other rows. It is the best where rows repeat, as with flags."""
        known = even_ranks(len(self._rows), _MAX_KNOWN)
        points = self._rows[known] @ factor
        logs = measured @ points.T - np.vecdot(points, points) / 2
        logs += np.log(self._memberships[known].T + 1e-300)[self._classes[: len(measured)]]
        logs[self._drawn[: len(measured), None] == known] = -1e300
        return softmax(logs) @ self._rows[known]


def matrix_function(matrix: Floats, function: Callable[[Floats], Floats]) -> Floats:
    """Apply a function to the eigenvalues of a positive semi-definite matrix."""
    values, vectors = np.linalg.eigh(matrix)
    result: Floats = (vectors * function(np.maximum(values, 0))) @ vectors.T
    return result


def _gains(root: Floats, worth: Floats, allowed: Floats, prices: Floats) -> tuple[Floats, Floats]:
    """The share G of the whitened variance that gets through, by dual ascent on each coordinate's price.

    It minimises tr(worth · G⁻¹), the noise in the directions that part the classes, while a linear reader explains
    no more of a coordinate than is `allowed`.
    """
    if len(root) > _MAX_SHAPED:
        return np.eye(len(root)) * min(float(np.median(allowed)), _MAX_GAIN), prices
    variances = (root * root).sum(1)
    for _ in range(_PRICE_STEPS):
        half = matrix_function((root * prices) @ root, lambda values: np.sqrt(values + 1e-12 * values.max()))
        inverse = np.linalg.inv(half)
        gains = inverse @ matrix_function(half @ worth @ half, np.sqrt) @ inverse
        gains = matrix_function(gains, lambda values: values.clip(_MIN_GAIN, _MAX_GAIN))
        explained = (root @ gains * root).sum(1) / variances
        prices = (prices * variances * (explained / np.maximum(allowed, _MIN_GAIN)) ** 2).clip(1e-5, 1e5) / variances
    return gains, prices


def _monotone(guesses: Floats, truth: Floats) -> Floats:
    """The best rising function of each linear guess. It reads rare flags and skewed numbers far better."""
    fitted = np.empty_like(guesses)
    for column, order in enumerate(np.argsort(guesses.T)):
        fitted[order, column] = scipy.optimize.isotonic_regression(truth[order, column]).x
    return fitted


def _odds(shares: Floats) -> Floats:
    return np.maximum(shares, 1e-9) / np.maximum(1 - shares, 1e-9)
