"""Counts that may be shown: whole, adding up to the clusters' sizes, and with none small or found so by subtraction."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from s2cfcm_common.arrays import Flags, Floats, Integers

VISIBLE = 2.5  # standard deviations of noise, below which a count cannot be told from none
_SOME_MISSING = 4.0  # the same for a column's missing cells, since most columns have none


def min_count(min_support: float, noise: float) -> float:
    """The fewest objects that an estimate may rest on."""
    return max(min_support, VISIBLE * noise, 0.5)


def whole_counts(noisy: Floats, totals: Integers, noise: float) -> Integers:
    """Whole numbers that add up to the totals along the last axis. Those lost in the noise are 0."""
    kept = np.where(noisy > max(VISIBLE * noise, 1e-6), noisy, 0)
    sums = kept.sum(-1, keepdims=True)
    scaled = kept * totals[..., None] / np.maximum(sums, 1e-300)
    counts = np.floor(scaled + 1e-6).astype(np.int64)
    short = np.where(sums > 0, totals[..., None] - counts.sum(-1, keepdims=True), 0)
    ranks = np.argsort(np.argsort(np.where(kept > 0, counts - scaled, 1), -1, kind="stable"), -1, kind="stable")
    rounded: Integers = counts + (ranks < short)
    return rounded


def hidden_cells(counts: Integers, min_support: float) -> Flags:
    """(clusters, cells): the small counts, and as many more in their clusters as keep subtraction from finding them."""
    hidden: Flags = (counts > 0) & (counts < min_support)
    for cluster in np.flatnonzero(hidden.any(1)):
        for cell in np.argsort(counts[cluster], kind="stable"):
            if counts[cluster, hidden[cluster]].sum() >= min_support and hidden[cluster].sum() > 1:
                break
            hidden[cluster, cell] |= counts[cluster, cell] > 0
    return hidden


@dataclass(frozen=True)
class Counts:
    """One column's cells. The last row of each array is for all clusters together."""

    observed: Integers  # (clusters + 1,)
    missing: Integers
    observed_hidden: Flags  # covers the missing cells too, and any count that would add up to them
    levels: Integers  # (clusters + 1, levels)
    levels_hidden: Flags
    levels_lost: Flags  # in the noise

    @classmethod
    def of(cls, levels: Floats, missing: Floats, sizes: Integers, noise: float, min_support: float) -> Self:
        """From noisy (clusters, levels) and (clusters,) counts. A total is hidden whenever one of its parts is."""
        return cls.of_each(levels[None], missing[None], sizes, noise, min_support)[0]

    @classmethod
    def of_each(cls, levels: Floats, missing: Floats, sizes: Integers, noise: float, min_support: float) -> list[Self]:
        """The same for several columns, along a first axis."""
        seen = np.maximum(missing.max(1), missing.sum(1) / math.sqrt(missing.shape[1])) >= _SOME_MISSING * noise
        visible = np.where(levels > VISIBLE * noise, levels, 0).sum(2)
        cells = whole_counts(np.dstack([visible, np.where(seen[:, None], missing, 0)]), sizes, noise)
        cells_hidden = hidden_cells(cells.reshape(-1, 2), min_support).reshape(cells.shape).any(2)
        counts = whole_counts(levels, cells[..., 0], noise)
        hidden = hidden_cells(counts.reshape(-1, counts.shape[2]), min_support).reshape(counts.shape)
        counts, cells, hidden, cells_hidden = map(_with_totals, (counts, cells, hidden, cells_hidden))
        cells_hidden |= cells.sum(2) == 0
        return list(map(cls, cells[..., 0], cells[..., 1], cells_hidden, counts, hidden, (counts == 0) & bool(noise)))

    def n(self, row: int) -> int | None:
        return None if self.observed_hidden[row] else int(self.observed[row])

    def n_missing(self, row: int) -> int | None:
        return None if self.observed_hidden[row] else int(self.missing[row])

    def shows(self, row: int, level: int) -> bool:
        """Whether the level's share may be given."""
        return bool(self.observed[row]) and not (self.levels_hidden[row, level] or self.levels_lost[row, level])

    def count(self, row: int, level: int) -> int | None:
        return int(self.levels[row, level]) if self.shows(row, level) and not self.observed_hidden[row] else None


def _with_totals(cells: Any) -> Any:
    """Append the sum over the clusters. For flags, that is whether any is set."""
    return np.concatenate([cells, cells.sum(1, cells.dtype, keepdims=True)], 1)


def site_counts(
    noisy: Floats, sizes: Integers, overall: Counts, noise: float, min_support: float
) -> tuple[Integers, Flags]:
    """From (sites, clusters, levels + 1) cells, the missing last: the levels' counts, and which sites may show them.

    A site sends a thin count as 0. Further sites are hidden until the rest of the cluster has no small count either.
    """
    counts = whole_counts(noisy, sizes, noise) if noise else np.rint(noisy).astype(np.int64)
    levels = counts[..., :-1]
    shown: Flags = (levels.sum(2) > 0) & (sizes > 0)
    if noise or min_support > 1:
        shown &= (levels >= max(min_support, 1)).all(2)
    missing = sizes - levels.sum(2)
    shown &= (missing <= 0) | (missing >= min_support)
    shown &= ~(overall.observed_hidden | overall.levels_hidden.any(1))[:-1]

    cells = np.dstack([levels, missing])
    totals = np.column_stack([overall.levels, overall.missing])
    for cluster in np.flatnonzero(~shown.all(0)):
        for site in np.argsort(sizes[:, cluster], kind="stable"):
            rest = totals[cluster] - cells[shown[:, cluster], cluster].sum(0)
            if not ((rest > 0) & (rest < min_support)).any():
                break
            shown[site, cluster] = False
    return levels, shown
