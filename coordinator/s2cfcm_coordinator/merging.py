"""The sites' mountain peaks, merged into starting centres where labels give none."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy  # which loads its slower parts when they are first used

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.errors import InputError
from s2cfcm_common.objective.classical import squared_distances
from s2cfcm_common.objective.grouping import k_means, means
from s2cfcm_common.protocol.messages import Offer

MOST_FOUND = 40  # clusters, when the number is not given
_MOST_PEAKS = 1500
_WELL_SEPARATED = 0.5  # a silhouette
_SHRINKAGE = 0.2
_ALLOWANCE = 0.2  # nats added to each gain, so that the silhouette decides among small ones
_RIDGE = 0.1  # added to each variance, or a feature with few values would pay for any split
_GAP = 6.0  # standard deviations within a peak


def unsupported(clusters: int) -> InputError:
    return InputError(
        f"The data cannot support {clusters} clusters: it has too few distinct objects, or too few "
        "at any one site for a centre to be sent (model.min_support). Ask for fewer clusters."
    )


@dataclass(frozen=True)
class Peaks:
    centres: Floats  # (peaks, features)
    mass: Floats  # (peaks,), in objects
    within: Floats  # (features, features): the objects' spread about their peaks

    @classmethod
    def of(cls, offers: Sequence[Offer], rng: np.random.Generator) -> Self:
        centres, mass = np.vstack([o.peaks.centres for o in offers]), np.concatenate([o.peaks.mass for o in offers])
        within = np.sum([offer.within * offer.peaks.mass.sum() for offer in offers], axis=0) / (mass.sum() or 1)
        if len(centres) > _MOST_PEAKS:
            groups = k_means(centres, mass, _MOST_PEAKS, rng)
            centres, mass = means(centres, mass, groups), np.bincount(groups, mass)
        return cls(centres, mass, within)

    def best_count(self, rng: np.random.Generator) -> tuple[int, str]:
        """The number of clusters with the best silhouette × √(gain for each cluster), and a note on the choice.

        The silhouette alone favours two halves, or a cluster for every peak; the gain alone, ever more clusters.
        """
        scores, gains = {}, {}
        for count in range(2, min(MOST_FOUND, self._distinct, max(2, int(self.mass.sum()) // 5)) + 1):
            groups = k_means(self.centres, self.mass, count, rng, 5)
            gains[count] = self._gain(groups)
            scores[count] = self._silhouette(groups) * np.sqrt((max(gains[count], 0) + _ALLOWANCE) / count)
        if max(gains.values(), default=0) <= 0:
            return min(scores, default=1), "No number of clusters fits better than one, so they may not be distinct."
        ranked = sorted(scores, key=lambda count: -scores[count])
        others = ", ".join(map(str, ranked[1:4]))
        return ranked[0], f"The next best numbers of clusters: {others}. To try one, set `clusters`." if others else ""

    def merge(self, count: int, rng: np.random.Generator) -> Floats:
        """Centres of the peaks that many k-means runs keep together, so that no one run's luck decides."""
        if self._distinct < count:
            raise unsupported(count)
        groups = k_means(self.centres, self.mass, count, rng, restarts=20)
        if count > 1 and self._silhouette(groups) < _WELL_SEPARATED:  # else a vote would only split large groups
            votes = [
                k_means(points, self.mass, k, rng)[:, None] == np.arange(min(k, len(points)))
                for points in (self.centres, self.centres @ self._whitening())
                for k in (count, 3 * count // 2, 2 * count, 3 * count) * 10
            ]
            votes_by_peak = np.hstack(votes).astype(np.float64)
            strengths, axes = np.linalg.eigh(votes_by_peak @ votes_by_peak.T)  # the same distances, in fewer columns
            groups = k_means(axes * np.sqrt(strengths.clip(0)), self.mass, count, rng, restarts=20)
        if groups.max() + 1 < count:
            raise unsupported(count)
        return means(self.centres, self.mass, groups)

    def spare(self, taken: Floats, count: int, rng: np.random.Generator) -> Floats:
        """What is left of `count` merged centres when each of the `taken` has claimed one."""
        merged = self.merge(count, rng)
        return np.delete(merged, scipy.optimize.linear_sum_assignment(squared_distances(taken, merged))[1], axis=0)

    def unlabelled_groups(self, labelled: Floats, unlabelled_share: float) -> Floats:
        """Centres of groups that stand well apart from all `labelled` points, and are too large to do so by chance."""
        if not len(self.centres):
            return self.centres
        whitening = self._whitening()
        peaks, labelled = self.centres @ whitening, labelled @ whitening
        # A small peak's centre is uncertain, the more so the more features there are.
        noise = peaks.shape[1] / self.mass
        count, groups = scipy.sparse.csgraph.connected_components(
            squared_distances(peaks, peaks) < _GAP**2 + noise + noise[:, None]
        )
        touched = np.isin(np.arange(count), groups[squared_distances(labelled, peaks).argmin(1)])
        mass = np.bincount(groups, self.mass)
        expected = mass * unlabelled_share * len(labelled) / mass[touched].sum()
        centres: Floats = means(self.centres, self.mass, groups)[~touched & (expected > np.log(5 * count))][:MOST_FOUND]
        return centres

    @property
    def _distinct(self) -> int:
        return len(np.unique(self.centres, axis=0))

    def _whitening(self) -> Floats:
        variances, axes = np.linalg.eigh(self.within)
        whitening: Floats = axes / np.sqrt(variances.clip(0) + _SHRINKAGE * variances.mean() + 1e-9)
        return whitening

    def _gain(self, groups: Integers) -> float:
        """How much better than one Gaussian these groups fit, in nats an object, less Akaike's charge for them."""
        objects = self.mass.sum()
        share = self.mass / objects

        def variances(groups: Integers) -> Floats:
            offsets = self.centres - means(self.centres, self.mass, groups)[groups]
            return np.linalg.eigvalsh(self.within + (offsets.T * share) @ offsets).clip(0)

        whole, sizes = variances(np.zeros_like(groups)), np.bincount(groups, share)
        tighter = np.log((whole + _RIDGE) / (variances(groups) + _RIDGE)).sum() / 2
        parameters = (len(sizes) - 1) * (1 + (whole / (whole + _RIDGE)).sum())
        return float(tighter + sizes @ np.log(sizes) - parameters / objects)

    def _silhouette(self, groups: Integers) -> float:
        """The objects' mean silhouette, estimated from the peaks, in units of the groups' own spread."""
        if not groups.any():
            return -1.0
        inner, share = np.diag(self.within), self.mass / self.mass.sum()
        unit = inner + share @ (self.centres - means(self.centres, self.mass, groups)[groups]) ** 2
        # Without the constant, a feature with few values would split every group along them.
        unit += 0.05 * unit.mean() + 0.1
        scaled, member = self.centres / np.sqrt(unit), groups[:, None] == np.unique(groups)
        distances = np.sqrt(squared_distances(scaled, scaled) + 2 * (inner / unit).sum())
        reach = distances @ (member * share[:, None]) / (share @ member)
        return float(share @ (1 - reach[member] / np.where(member, np.inf, reach).min(1).clip(1e-12)))
