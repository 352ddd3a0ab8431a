"""Keeping every centre that leaves a site worth at least `min_support` objects."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.kernels import passes
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.objective import gaussian
from s2cfcm_common.protocol.messages import Weigh
from s2cfcm_site.rounds.labels import Labels

_NEGLIGIBLE = 0.01  # of one object


@dataclass(frozen=True)
class Weighing:
    """A site's objects under one supervision α. They weigh nothing if the site only listens."""

    tiles: Tiles
    grouped: Tiles  # those whose means were offered
    total: float
    labelled: float  # their share of the total

    @classmethod
    def each(cls, tiles: Tiles, labels: Labels, request: Weigh, min_support: float) -> list[Self]:
        taught, boost = labels.taught()
        plain = _plain_weights(tiles, taught, boost, labels.grouped, request, min_support)
        tiles = tiles.labelled(taught) if len(labels.tested) else tiles
        weighings = []
        for supervision in request.supervisions:
            weighted = tiles.weighted(plain + supervision * boost if plain.any() else plain)
            weights = weighted.weights[: tiles.objects]
            total, labelled = (float(own.sum(dtype=np.float64)) for own in (weights, weights[taught >= 0]))
            weighings.append(cls(weighted, weighted.some(labels.grouped), total, labelled / (total or 1)))
        return weighings

    def open_sums(self, model: passes.Softmax, min_support: float) -> tuple[Integers, passes.Sums]:
        """The pass over the model's clusters, less those that must be closed; and which are left."""
        left, classes = np.arange(len(model.bias)), model.classes
        assert classes is not None
        several = min_support and self.grouped.objects and len(set(classes)) < len(classes)
        while True:
            part = replace(model, coefficients=model.coefficients[left], bias=model.bias[left], classes=classes[left])
            sums = passes.sums(self.tiles, part)
            worth = sums.support
            if several:  # small clusters: nor may a centre, less the groups already offered, be a record
                offered = passes.sums(self.grouped, part)
                rest = replace(sums, mass=sums.mass - offered.mass, squares=sums.squares - offered.squares)
                worth = np.where(rest.mass < _NEGLIGIBLE, worth, np.minimum(worth, rest.support))
            thin = np.flatnonzero(worth < min_support - 1e-6)
            if not len(thin) or len(left) == 1:
                return left, sums
            # Closing a cluster feeds the others, so only the thinner half goes at a time.
            thin = thin[np.argsort(worth[thin].round(6), kind="stable")]
            closing = np.union1d(thin[: (len(thin) + 1) // 2], thin[sums.mass[thin] < _NEGLIGIBLE])
            left = np.delete(left, closing if len(closing) < len(left) else closing[closing != sums.mass.argmax()])


def _plain_weights(
    tiles: Tiles, labels: Integers, boost: Floats, grouped: Integers, request: Weigh, least: float
) -> Floats:
    """1, but 0 for objects that a cluster's sum, less its labels and groups, would leave nearly alone."""
    weights = np.ones(tiles.objects, np.float32)
    if not least:
        return weights
    start = request.starts[0]
    nearest = passes.nearest(tiles, gaussian.linear_scores(start.centres, np.eye(tiles.features)))
    classes, rest = np.where(labels >= 0, labels, start.classes[nearest]), boost == 0
    rest[grouped] = False
    weights[rest & (np.bincount(classes[rest], minlength=classes.max() + 1)[classes] < least)] = 0
    return weights if tiles.objects >= 2 * least and weights.sum() >= least else np.zeros_like(weights)
