"""Keeping every centre that leaves a site worth at least `min_support` objects."""

from dataclasses import replace

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.kernels import passes
from s2cfcm_common.kernels.tiles import Tiles

_LIGHTER = 0.8
_NEGLIGIBLE = 0.01  # of one object


def safe_weights(tiles: Tiles, model: passes.Softmax, min_support: float) -> Floats:
    """Lighten labels that would dominate a centre, and withhold the objects of thin clusters."""
    weights, needed = tiles.weights[: tiles.objects].astype(np.float64), min_support + 1
    if not min_support or passes.sums(tiles, model).support.min() >= needed:
        return weights
    memberships = passes.memberships(tiles, model)
    best = memberships.argmax(1)
    for cluster in np.unique(best):
        inside, shares = best == cluster, memberships[:, cluster].astype(np.float64)
        rest, own, shares = (shares * weights)[~inside], weights[inside], shares[inside]
        mass, squares = rest.sum(), rest @ rest
        while own.any() and (mass + own @ shares) ** 2 < needed * (squares + own**2 @ shares**2):
            own = np.maximum(1, own * _LIGHTER) if own.max() > 1 else np.zeros_like(own)
        weights[inside] = own
    return weights if weights.sum() ** 2 >= min_support * (weights @ weights) else np.zeros_like(weights)


def open_sums(tiles: Tiles, model: passes.Softmax, min_support: float) -> tuple[Integers, passes.Sums]:
    """The pass over the model's clusters, less those that must be closed; and which are left."""
    left = np.arange(len(model.bias))
    while True:
        classes = None if model.classes is None else model.classes[left]
        part = replace(model, coefficients=model.coefficients[left], bias=model.bias[left], classes=classes)
        sums = passes.sums(tiles, part)
        thin = sums.support < min_support
        if not thin.any() or len(left) == 1:
            return left, sums
        # Closing a cluster feeds the others, so those with any weight go one at a time.
        closing = thin & (sums.mass < _NEGLIGIBLE)
        closing[np.where(thin, sums.support, np.inf).argmin()] = True
        left = left[~closing]
