"""A site's part in fitting the joint model to the sample, from the first clusters to the last regression step."""

from dataclasses import dataclass, replace

import numpy as np

from s2cfcm_common.arrays import Flags, Floats, Integers
from s2cfcm_common.features import width
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.privacy.streams import subkey
from s2cfcm_common.protocol.columns import (
    Costs,
    Embed,
    Expect,
    Group,
    Maximise,
    Part,
    Prepare,
    Regress,
    Rows,
    Summed,
    Total,
)
from s2cfcm_site.columns import initialisation
from s2cfcm_site.columns.fitting import SCORE_UNIT, BlockRidge, SiteMixture
from s2cfcm_site.columns.objects import Decoded, folds_of
from s2cfcm_site.columns.perturbation import Perturbation
from s2cfcm_site.columns.sums import BlindSums
from s2cfcm_site.columns.variables import filled, presence

NO_PART = Part(np.empty(0, np.uint64), np.empty(0))


@dataclass(frozen=True)
class SampledObjects:
    """The objects that models are fitted to, in the order of their lots."""

    objects: Integers  # their rows in the table
    rows: Rows  # and in a sum
    tiles: Tiles
    seeds: Integers
    lots: Integers
    labels: Integers
    holders: Integers


class Training:
    def __init__(
        self,
        request: Prepare,
        classes: tuple[str, ...],
        sample: SampledObjects,
        perturbation: Perturbation,
        sums: BlindSums,
        decoded: Decoded,
        min_support: float,
    ) -> None:
        self.classes = classes
        self.sample = sample
        self.perturbation = perturbation
        self.cells = filled(sample.tiles, slice(0, sample.tiles.objects), perturbation.means)
        self.shared: Flags = (sample.holders > 1) | (sums.sites == 1)  # whether another site holds an object too
        noisy = perturbation.times(self.cells, sample.seeds, sums.keys, np.eye(self.cells.shape[1]))
        folds = folds_of(sample.labels, sample.lots, sample.holders == sums.sites, request.folds)
        self.mixture = SiteMixture(noisy, sample.labels, folds, sample.holders, request)
        self.log_odds: Floats = np.empty(0)  # the last sum of EM
        self.ridge: BlockRidge | None = None
        self._sums = sums
        self._decoded = decoded
        self._min_support = min_support
        self._grouped = False

    def embed(self, request: Embed) -> Part:
        return self._part(self._projected(self.mixture.rows)[None], request)

    def group(self, request: Group) -> Part:
        labels = self.sample.labels
        classes = len(self.classes)
        if not request.clusters:
            if not request.leads:
                return NO_PART
            return replace(NO_PART, bic=initialisation.count_evidence(self._sharpened(request), classes, request))
        self._grouped = True
        groups: Integers = np.full(len(labels), -1)
        if request.leads:
            groups = initialisation.first_clusters(self._embedding(request), labels, classes, request)
        return self._sums.part((groups + 1).astype(np.uint64)[:, None], self.sample.rows, request.digests)

    def maximise(self, request: Maximise) -> Part:
        if not self.mixture.memberships.size:
            groups = np.full(len(self.sample.labels), -1)
            if self._grouped:
                groups = self._sums.open(request.groups, self.sample.rows)[:, 0].astype(np.int64) - 1
                self._decoded.record("groups", groups[:, None], self.sample.objects)
            self.mixture.start(groups, self._min_support * self._sums.keys.decoys(b"labels", request.clusters))
        return self._part(self.mixture.m_step(request.influence, request.gain), request)

    def expect(self, request: Expect) -> Costs:
        self.log_odds = self._open("evidence", request.evidence, len(self.mixture.weights), self.mixture.clusters)
        return self.mixture.e_step(self.log_odds)

    def regress(self, request: Regress) -> Part:
        scores = self.scores(request.scores) if self.ridge else None
        self.ridge = self.ridge or BlockRidge(self.mixture, self._sums.sites)
        return self._part(SCORE_UNIT * self.ridge.step(scores, request.momentum), request)

    def scores(self, total: Total) -> Floats:
        return self._open("scores", total, len(self.mixture.weights), self.mixture.clusters) / SCORE_UNIT

    def _projected(self, rows: Floats) -> Floats:
        keys = self._sums.keys
        return rows @ initialisation.projection(subkey(keys.own, b"projection", keys.salt), rows.shape[1])

    def _embedding(self, request: Group) -> Floats:
        embedding: Floats = self._open("embedding", request.embedding, 1, initialisation.WIDTH)[0]
        return embedding

    def _sharpened(self, request: Group) -> Floats:
        """The embedding with this site's exact measurements in place of their noisy copy, for only the BICs leave.

        Levels, steps and filled cells keep their noise, or each value that repeats would pass for a cluster.
        """
        variables = self.perturbation.scale.variables
        measured = np.repeat([own.is_number and not own.ordinal for own in variables], list(map(width, variables)))
        exact = np.where(measured, presence(self.sample.tiles), 0)
        return self._embedding(request) + self._projected(exact * (self.cells - self.mixture.rows))

    def _part(self, values: Floats, request: Summed) -> Part:
        """values: (replicas, objects, any)."""
        words = self._sums.pack(values.transpose(1, 0, 2).reshape(values.shape[1], -1))
        return self._sums.part(words, self.sample.rows, request.digests)

    def _open(self, name: str, total: Total, replicas: int, each: int) -> Floats:
        """(replicas, objects, each)."""
        values = self._sums.unpack(self._sums.open(total, self.sample.rows), replicas * each)
        self._decoded.record(name, values, self.sample.objects)
        return np.ascontiguousarray(values.reshape(len(values), replicas, each).transpose(1, 0, 2))
