"""The last sum of a run, over all objects, and the memberships that a site finds from it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.clustering.validity import validity_sums
from s2cfcm_common.errors import RunError
from s2cfcm_common.kernels.compiler import in_parallel
from s2cfcm_common.kernels.partitions import winners
from s2cfcm_common.kernels.tiles import TILE
from s2cfcm_common.mixture import em
from s2cfcm_common.mixture.predictor import softmax
from s2cfcm_common.protocol.columns import FinalStatistics, Part, Rows, Score, Total
from s2cfcm_common.scratch import blocks
from s2cfcm_site.columns.counts import shown_sizes
from s2cfcm_site.columns.joint import JointModel
from s2cfcm_site.columns.objects import Alignment, Decoded, SiteObjects
from s2cfcm_site.columns.sums import BlindSums
from s2cfcm_site.columns.variables import filled

_BLOCK = 16 * TILE  # objects whose numbers stay in the cache


@dataclass(frozen=True)
class Learned:
    """What fitting knew of single objects. A saved model has none of it."""

    labels: Integers  # (objects,)
    pull: float
    sampled: Integers  # rows of the table
    estimates: Floats | None  # the classifier's for those, among which label spreading is exact


class Scoring:
    def __init__(
        self,
        joint: JointModel,
        objects: SiteObjects,
        alignment: Alignment,
        sums: BlindSums,
        learned: Learned | None = None,
    ) -> None:
        self.joint = joint
        self._objects = objects
        self._alignment = alignment
        self._sums = sums
        self._learned = learned

    def part(self, request: Score) -> Part:
        rows = self._alignment.rows
        if request.first + request.count > rows.count:
            raise RunError("The coordinator asked for more rows than a sum has.")
        inside = np.flatnonzero((rows.places >= request.first) & (rows.places < request.first + request.count))
        block = Rows(request.count, rows.places[inside] - request.first)
        return self._sums.part(self._addends.take(inside, 0), block, request.digests)

    def memberships(self, total: Total, decoded: Decoded) -> Floats:
        joint = self.joint
        tiles = self._objects.tiles
        learned = self._learned
        if total.words.shape != self._addends.shape:
            raise RunError("The coordinator's total does not fit this site's objects and model.")
        peers = self._sums.open(total, self._alignment.rows, tiles.new(self._addends.shape, np.uint64))
        if decoded.arrays is not None:
            decoded.arrays["decoded/total"] = self._sums.unpack(peers, joint.width)
            decoded.arrays["decoded/peers"] = self._sums.unpack(peers - self._addends, joint.width)
        peers -= self._addends

        mixture = joint.own_mixture
        held_alone = (self._alignment.holders == 1) & (self._sums.sites > 1)
        places = np.full(tiles.objects, -1, np.int32)  # in the sample
        if learned:
            places[learned.sampled] = np.arange(len(learned.sampled))
        found = em.log_likelihoods(tiles, mixture)  # each block of which becomes memberships

        def place(block: slice) -> None:
            own = found[block].astype(np.float64)
            alone = held_alone[block]
            cells = filled(tiles, block, joint.perturbation.means)
            inputs = joint.inputs(cells, own, self._sums.unpack(peers[block], joint.width))
            estimates = joint.classifier.estimates(inputs) if joint.classifier else None
            if learned and estimates is not None and learned.estimates is not None:
                sampled = places[block] >= 0
                estimates[sampled] = learned.estimates[places[block][sampled]]
            log_odds = joint.log_odds(inputs, estimates)
            log_odds[alone] = own[alone] / mixture.fuzziness + mixture.log_weights
            if learned:
                labelled = np.flatnonzero(learned.labels[block] >= 0)
                log_odds[labelled, learned.labels[block][labelled]] += learned.pull
            found[block] = softmax(log_odds)

        in_parallel(place, blocks(tiles.objects, _BLOCK))
        return found

    def statistics(self, memberships: Floats, min_support: float) -> FinalStatistics:
        best = np.concatenate([winners(memberships[block]) for block in blocks(len(memberships))])
        # The coordinator can subtract the counted objects from all, so each part must be fit to show.
        counted = shown_sizes(best[self._alignment.counted], self.joint.clusters, min_support)
        others = shown_sizes(best[~self._alignment.counted], self.joint.clusters, min_support)
        sums = validity_sums(self._objects.tiles, memberships, self.joint.own_mixture.prototypes)
        return FinalStatistics(counted + others, counted, sums.entropy, float(sums.squares.sum()))

    @cached_property
    def _addends(self) -> Integers:
        """What this site adds to the sum for each of its objects, packed into words."""
        joint = self.joint
        tiles = self._objects.tiles
        words = self._sums.pack(np.zeros((1, joint.width))).shape[1]
        addends = tiles.new((tiles.objects, words), np.uint64)

        def add(block: slice) -> None:
            cells = filled(tiles, block, joint.perturbation.means)
            addends[block] = self._sums.pack(joint.addends(cells, self._objects.seeds[block], self._sums.keys))

        in_parallel(add, blocks(tiles.objects, _BLOCK))
        return addends
