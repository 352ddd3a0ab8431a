"""Keeping every centre that leaves a site worth at least `min_support` objects."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.kernels import passes
from s2cfcm_common.kernels.compiler import in_parallel
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.objective import gaussian
from s2cfcm_common.protocol.messages import Weigh
from s2cfcm_common.scratch import blocks
from s2cfcm_site.rounds.labels import Labels

_NEGLIGIBLE = 0.01  # of one object


def may_speak(objects: int, min_support: float) -> bool:
    """A smaller site only listens: its whole mean, less any one centre, would be nearly a record."""
    return objects >= 2 * min_support


@dataclass(frozen=True)
class Weighing:
    """A site's objects under one supervision α. They weigh nothing if the site only listens."""

    tiles: Tiles
    grouped: Tiles  # those whose means were offered
    total: float
    labelled: float  # their share of the total
    elsewhere: passes.Elsewhere | None = None  # where passes run, if not here

    @classmethod
    def each(cls, tiles: Tiles, labels: Labels, request: Weigh, min_support: float) -> list[Self]:
        taught, boost = labels.taught(tiles)
        plain = _plain_weights(tiles, taught, boost, labels.grouped, request, min_support)
        tiles = tiles.labelled(taught) if len(labels.tested) else tiles
        weighings, speaks, parts = [], plain.any(), blocks(tiles.objects)
        for supervision in request.supervisions:
            weights, total, labelled = tiles.new(tiles.weights.shape, tiles.weights.dtype), 0.0, 0.0
            for block in parts if speaks else ():
                weights[block] = own = plain[block] + supervision * boost[block]
                total += float(own.sum(dtype=np.float64))
                labelled += float(own[taught[block] >= 0].sum(dtype=np.float64))
            weighted = replace(tiles, weights=weights)
            weighings.append(cls(weighted, weighted.some(labels.grouped), total, labelled / (total or 1)))
        return weighings

    @cached_property
    def second(self) -> Floats:
        """The weighted mean of x·xᵀ."""
        return passes.second_moment(self.tiles) / (self.total or 1)

    def open_sums(self, model: passes.Softmax, min_support: float) -> tuple[Integers, passes.Softmax, passes.Sums]:
        """Which of the model's clusters need not be closed, the model of those alone, and the pass over them."""
        left, classes, part = np.arange(len(model.bias)), model.classes, model
        assert classes is not None
        several = min_support and self.grouped.objects and len(set(classes.tolist())) < len(classes)
        while True:
            sums = passes.sums(self.tiles, part, self.elsewhere)
            worth = sums.support
            if several:  # small clusters: nor may a centre, less the groups already offered, be a record
                offered = passes.sums(self.grouped, part)
                rest = replace(sums, mass=sums.mass - offered.mass, squares=sums.squares - offered.squares)
                worth = np.where(rest.mass < _NEGLIGIBLE, worth, np.minimum(worth, rest.support))
            thin = (worth < min_support - 1e-6).nonzero()[0]
            if not len(thin) or len(left) == 1:
                return left, part, sums
            # Closing a cluster feeds the others, so only the thinner half goes at a time.
            thin = thin[np.argsort(worth[thin].round(6), kind="stable")]
            closing = np.union1d(thin[: (len(thin) + 1) // 2], thin[sums.mass[thin] < _NEGLIGIBLE])
            left = np.delete(left, closing if len(closing) < len(left) else closing[closing != sums.mass.argmax()])
            part = passes.Softmax(model.coefficients[left], model.bias[left], classes[left], model.pull)


def _plain_weights(
    tiles: Tiles, labels: Integers, boost: Floats, grouped: Integers, request: Weigh, least: float
) -> Floats:
    """1, but 0 for objects that a cluster's sum, less its labels and groups, would leave nearly alone."""
    weights = tiles.new((tiles.objects,), np.float32)
    weights[:] = 1
    if not least:
        return weights
    start = request.starts[0]
    nearest = passes.nearest(tiles, gaussian.linear_scores(start.centres, np.eye(tiles.features)))
    rest, count = boost == 0, max(int(labels.max()), int(start.classes.max())) + 1
    rest[grouped] = False

    def classes(block: slice) -> Integers:
        return np.where(labels[block] >= 0, labels[block], start.classes[nearest[block]])

    parts = blocks(tiles.objects)
    counts = np.sum(in_parallel(lambda block: np.bincount(classes(block)[rest[block]], minlength=count), parts), 0)
    for block in parts if ((counts > 0) & (counts < least)).any() else ():
        weights[block][rest[block] & (counts[classes(block)] < least)] = 0
    if not may_speak(tiles.objects, least) or weights.sum() < least:
        weights[:] = 0
    return weights
