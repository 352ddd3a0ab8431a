"""A new site's offsets and mixing weights, by EM on its objects under a frozen mixture."""

import math
from dataclasses import dataclass, replace

import numpy as np

from s2cfcm_common.arrays import Floats
from s2cfcm_common.kernels import estep
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.mixture import em, gaussian
from s2cfcm_common.mixture.em import Mixture
from s2cfcm_common.mixture.predictor import Predictor, softmax

_MAX_STEPS = 50
_TOLERANCE = 0.01  # nats, over all the objects


@dataclass(frozen=True)
class Adaptation:
    offsets: Floats  # (numbers,)
    log_weights: Floats  # (clusters,)
    cost: float  # in nats, with the priors'

    def applied(self, predictor: Predictor) -> Predictor:
        """Return the predictor with these offsets and mixing weights."""
        mixture = predictor.mixture
        change = self.log_weights - np.log(softmax(mixture.log_weights))
        blends = []
        for blend in predictor.blends:
            basis = blend.discriminant.basis
            offsets = basis.offsets + np.pad(self.offsets, (0, len(basis.offsets) - len(self.offsets)))
            discriminant = replace(blend.discriminant, basis=replace(basis, offsets=offsets))
            blends.append(replace(blend, discriminant=discriminant, bias=blend.bias + change[: len(blend.bias)]))
        return Predictor(mixture.at_site(self.log_weights, self.offsets), tuple(blends))


def adapt(tiles: Tiles, mixture: Mixture) -> Adaptation:
    """Fit offsets and mixing weights from two starts, and return the better.

    One start assumes that the site has no offsets, and the other that it has the model's mix of clusters.
    """
    numbers = mixture.numbers
    present = np.broadcast_to(tiles.weights.reshape(len(tiles.values), 1, -1), tiles.values.shape)[:, :numbers]
    if tiles.missing is not None:
        present = np.where(tiles.missing[:, :numbers], 0, present)
    deviations = tiles.values[:, :numbers] - (softmax(mixture.log_weights) @ mixture.centres)[:, None]
    means = (present * deviations).sum((0, 2)) / (present.sum((0, 2)) + 1)
    return min((_run_em(tiles, mixture, start) for start in (np.zeros(numbers), means)), key=lambda fit: fit.cost)


def without_offsets(tiles: Tiles, mixture: Mixture) -> Adaptation:
    """Fit the mixing weights alone."""
    return _run_em(tiles, mixture, np.zeros(mixture.numbers), fit_offsets=False)


def _run_em(tiles: Tiles, mixture: Mixture, offsets: Floats, fit_offsets: bool = True) -> Adaptation:
    """Offsets have a standard normal prior. The weights' prior is at the model's, and worth one object a cluster."""
    prior = mixture.clusters * softmax(mixture.log_weights) + 1e-9
    log_weights = em.log_shares(prior)
    whitening = mixture.whitening
    precisions = gaussian.precisions_of(whitening)
    identity = gaussian.from_diagonals(np.ones((1, mixture.numbers)), precisions)
    best = Adaptation(offsets, log_weights, math.inf)
    for _ in range(_MAX_STEPS):
        statistics = em.e_step(tiles, mixture.at_site(log_weights, offsets), goal=estep.FIRST)
        cost = statistics.cost + em.weights_cost(prior, log_weights) + float(offsets @ offsets) / 2
        if cost > best.cost - _TOLERANCE:
            break
        best = Adaptation(offsets, log_weights, cost)
        moments = statistics.moments
        log_weights = em.log_shares(moments.mass + prior)
        if fit_offsets and mixture.numbers:  # a Newton step
            gradient = gaussian.apply(gaussian.transposed(whitening), moments.first).sum(0) - offsets
            weight = moments.weight if len(precisions) > 1 else moments.weight.sum(keepdims=True)
            hessian = np.tensordot(weight, precisions, 1)[None] + identity
            offsets = offsets + gaussian.apply(gaussian.inverse(hessian), gradient[None])[0]
    return best
