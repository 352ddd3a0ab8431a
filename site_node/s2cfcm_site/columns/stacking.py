"""Stacking: the weights under which several scores best predict labels that none of them was fitted to."""

import numpy as np
import scipy  # which loads its slower parts when they are first used

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.mixture.predictor import softmax
from s2cfcm_site.columns.kernel_classifier import Inputs

_DEVIATION = 1.2  # of the logarithm of a weight, under the prior; 0.7 and 2 do about as well
_WORTH = 2.0  # nats for a unit of the Brier score, at which it curves as the log loss does at even odds
_MAX_LOG = 6.0
_MIN_ESTIMATE = 0.05  # a regression's estimates can be negative, and its smallest say little


def terms(inputs: Inputs, log_shares: Floats, estimates: Floats | None) -> list[Floats]:
    """What is stacked: the peers' evidence, the site's own, the shares, and the classifier's estimates if any."""
    linear = [inputs.peer_evidence, inputs.own_evidence, log_shares]
    return linear if estimates is None else [*linear, np.log(np.maximum(estimates, 0) + _MIN_ESTIMATE)]


def usual_weights(with_classifier: bool) -> Floats:
    """Of those terms, before any label has been tested. The classifier has already seen the other three."""
    return np.array([0.05, 0.05, 0.1, 1.2]) if with_classifier else np.ones(3)


def best_weights(scores: Floats, labels: Integers, usual: Floats, offsets: Floats | float = 0.0) -> Floats:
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
