"""The categories' likelihood: within a cluster, each column takes its levels independently, at its own rates.

A column is a run of indicators, which are all 0 where its cell is missing.
"""

from dataclasses import dataclass

import numpy as np

from s2cfcm_common.arrays import Floats, Integers


@dataclass(frozen=True)
class DirichletPrior:
    """Pseudo-counts for each cluster's levels."""

    columns: Integers  # (indicators,): each one's column, rising from 0
    counts: Floats  # (clusters, indicators), in objects

    def cost(self, log_rates: Floats) -> float:
        """Return the Kullback–Leibler divergence of the rates from the prior's, weighted by its counts."""
        return float((self.counts * (np.log(rates(self.counts, self.columns)) - log_rates)).sum())


def rates(counts: Floats, columns: Integers) -> Floats:
    """Return (clusters, indicators) counts as shares of their column's total."""
    if not len(columns):
        return counts
    totals = np.add.reduceat(counts, np.flatnonzero(np.diff(columns, prepend=-1)), axis=-1)
    shares: Floats = counts / totals[..., columns]
    return shares


def m_step(counts: Floats, prior: DirichletPrior) -> Floats:
    """Return the (clusters, indicators) log rates that minimise the expected cost."""
    return np.log(rates(np.maximum(counts, 0) + prior.counts, prior.columns))
