"""How the sites' means differ, before any model is fitted."""

from dataclasses import dataclass

import numpy as np

from s2cfcm_common.arrays import Flags, Floats

BEYOND_CHANCE = 3.0  # standard errors
_MAX_SCATTER = 1.5  # times what sampling explains: correlated columns let the means of like sites scatter so far


@dataclass(frozen=True)
class SiteMeans:
    means: Floats  # (sites, numbers), on the variables' scale
    counts: Floats  # of the cells behind them; 0 where there are too few

    def offsets(self, among: Flags) -> Floats | None:
        """Each site's means less those of the sites `among`, shrunk by their sampling error. None if all are alike."""
        counts = self.counts[among]
        centre = (counts * self.means[among]).sum(0) / np.maximum(counts.sum(0), 1)
        deviations = np.where(self.counts > 0, self.means - centre, 0)
        freedom = np.maximum(np.count_nonzero(counts, axis=0) - 1, 0)
        scatter = (counts * deviations[among] ** 2).sum(0)
        chance = freedom.sum() + BEYOND_CHANCE * np.sqrt(2 * freedom.sum())
        if scatter.sum() <= max(chance, _MAX_SCATTER * freedom.sum()) + 1e-9:
            return None
        between = np.maximum(scatter - freedom, 0) / np.maximum(counts.sum(0), 1)
        offsets: Floats = deviations * between * self.counts / (between * self.counts + 1)
        return offsets

    def distances(self) -> Floats:
        """(sites, numbers): each mean less the median site's, with what sampling explains taken out."""
        known = np.count_nonzero(self.counts, axis=0)
        ranked = np.sort(np.where(self.counts > 0, self.means, np.inf), 0)
        medians = np.take_along_axis(ranked, np.array([(known - 1) // 2, known // 2]), 0).mean(0)
        deviations = np.where(self.counts > 0, self.means - medians, 0)
        distances: Floats = np.sqrt(np.maximum(deviations**2 - 4 / np.maximum(self.counts, 1), 0))
        return distances
