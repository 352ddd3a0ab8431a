"""Stacking: the weights under which several scores best predict labels that none of them was fitted to."""

import numpy as np
import scipy  # which loads its slower parts when they are first used

from s2cfcm_common.arrays import Floats, Integers

_DEVIATION = 1.0  # of the logarithm of a weight, under the prior
_MAX_LOG = 6.0


def stacking_weights(scores: Floats, offsets: Floats, labels: Integers, usual: Floats) -> Floats:
    """The most probable w, if probabilities ∝ exp(scores · w + offsets) and ln w is normal about ln `usual`.

    scores: (objects, clusters, terms).
    """
    if not len(labels):
        return usual
    objects = np.arange(len(labels))

    def cost(logs: Floats) -> tuple[float, Floats]:
        weights = usual * np.exp(logs)
        log_shares = scipy.special.log_softmax(scores @ weights + offsets, axis=1)
        errors = np.exp(log_shares)
        errors[objects, labels] -= 1
        gradient = np.tensordot(errors, scores, 2) * weights + logs / _DEVIATION**2
        return float(logs @ logs / (2 * _DEVIATION**2) - log_shares[objects, labels].sum()), gradient

    bounds = [(-_MAX_LOG, _MAX_LOG)] * len(usual)
    found = scipy.optimize.minimize(cost, np.zeros(len(usual)), jac=True, method="L-BFGS-B", bounds=bounds)
    weights: Floats = usual * np.exp(found.x)
    return weights
