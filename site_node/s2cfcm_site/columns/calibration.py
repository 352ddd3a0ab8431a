"""Stacking: the weights under which several scores best predict labels that none of them was fitted to."""

import numpy as np
import scipy  # which loads its slower parts when they are first used

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.mixture.predictor import softmax

_DEVIATION = 1.2  # of the logarithm of a weight, under the prior
_WORTH = 2.0  # nats for a unit of the Brier score, at which it curves as the log loss does at even odds
_MAX_LOG = 6.0


def stacking_weights(scores: Floats, offsets: Floats, labels: Integers, usual: Floats) -> Floats:
    """The w of best Brier score, if probabilities ∝ exp(scores · w + offsets) and ln w is normal about ln `usual`.

    The log loss would be ruled by a few confident mistakes.
    scores: (objects, clusters, terms).
    """
    if not len(labels):
        return usual
    truth = labels[:, None] == np.arange(scores.shape[1])

    def cost(logs: Floats) -> tuple[float, Floats]:
        weights = usual * np.exp(logs)
        shares = softmax(scores @ weights + offsets)
        errors = shares - truth
        slopes = 2 * shares * (errors - np.vecdot(errors, shares)[:, None])
        gradient = _WORTH * np.tensordot(slopes, scores, 2) * weights + logs / _DEVIATION**2
        return float(_WORTH * (errors**2).sum() + logs @ logs / (2 * _DEVIATION**2)), gradient

    bounds = [(-_MAX_LOG, _MAX_LOG)] * len(usual)
    found = scipy.optimize.minimize(cost, np.zeros(len(usual)), jac=True, method="L-BFGS-B", bounds=bounds)
    weights: Floats = usual * np.exp(found.x)
    return weights
