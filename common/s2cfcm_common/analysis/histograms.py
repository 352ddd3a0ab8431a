"""Noisy histograms: where to put their bins, and what they say of quantiles."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from s2cfcm_common.arrays import Flags, Floats, Integers
from s2cfcm_common.features import Feature
from s2cfcm_common.queries.describing import Grid

_TAILS = np.array([3, 4.5, 8, 32, 1024])  # standard deviations
_EXACT_TAILS = 3 * 2.0 ** np.arange(0, 40, 2)
_OCTAVES = 2.0 ** np.arange(-20, 41)
_WIDE = 2.0  # spreads: noise in so wide a bin would pass for far objects
_SIGNIFICANT = 4.0  # standard deviations of noise
_QUARTILES = np.array([0.25, 0.5, 0.75])
_TINY = 1e-9


def first_grid(features: Sequence[Feature], groups: int, bins: int, exact: bool) -> Grid:
    """Bins at the quantiles of a normal and of a log-normal with each number's mean and variance, then in the tails."""
    means = np.array([feature.mean for feature in features])[:, None]
    deviations = np.array([feature.variance**0.5 or abs(feature.mean) / 100 or 1.0 for feature in features])[:, None]
    scores = ndtri((np.arange(bins) + 0.5) / bins)
    normal = means + deviations * scores
    log_variances = np.log1p((deviations / np.where(means > 0, means, deviations)) ** 2)
    skewed = np.where(means > 0, means * np.exp(np.sqrt(log_variances) * scores - log_variances / 2), normal)
    tails = deviations * (_EXACT_TAILS if exact else _TAILS)
    edges = np.sort(np.hstack([normal[:, ::2], skewed[:, 1::2], means - tails, means + tails]))
    return Grid(np.repeat(edges[:, None], groups, 1), np.repeat(means, groups, 1), np.repeat(deviations, groups, 1))


def octaves(numbers: int) -> Grid:
    """A grid with a bin for each power of two, in one group, for numbers whose scale is unknown."""
    edges = np.tile(np.concatenate([-_OCTAVES[::-1], _OCTAVES]), (numbers, 1, 1))
    return Grid(edges, np.zeros((numbers, 1)), np.full((numbers, 1), _OCTAVES[0] / 4))


@dataclass(frozen=True)
class Histograms:
    edges: Floats  # (numbers, groups, bins + 1)
    below: Floats  # likewise: the objects below each edge

    @classmethod
    def of(cls, edges: Floats, counts: Floats, totals: Floats) -> Self:
        """`totals` have less noise than the bins' sums, so the bins share out the difference."""
        usable = np.diff(edges) > 0
        counts = np.where(usable, counts, 0)
        shortfall = (totals - counts.sum(-1))[..., None] / np.maximum(usable.sum(-1, keepdims=True), 1)
        counts += np.where(usable, shortfall, 0)
        return cls._rising(edges, counts)

    @classmethod
    def of_survey(cls, grid: Grid, counts: Floats, noise: float) -> Self:
        widths = np.diff(grid.edges)
        doubtful = (widths > _WIDE * grid.spreads[..., None]) & (counts < _SIGNIFICANT * noise)
        return cls._rising(grid.edges, np.where(doubtful | (widths == 0), 0, counts))

    @classmethod
    def _rising(cls, edges: Floats, counts: Floats) -> Self:
        below = np.concatenate([np.zeros((*counts.shape[:-1], 1)), counts.cumsum(-1)], -1)
        return cls(edges, np.clip(rising(below), 0, np.maximum(below[..., -1:], 0)))

    @property
    def totals(self) -> Floats:
        return self.below[..., -1]

    def moments(self) -> tuple[Floats, Floats]:
        """Each histogram's mean and variance."""
        shares = np.diff(self.below) / np.maximum(self.totals, _TINY)[..., None]
        widths = np.diff(self.edges)
        middles = self.edges[..., :-1] + widths / 2
        means = np.vecdot(shares, middles)
        return means, np.vecdot(shares, (middles - means[..., None]) ** 2 + widths**2 / 12)

    def quantiles(self, shares: Floats) -> Floats:
        """The values below which these shares lie, (numbers, groups, any), with each bin's objects spread evenly."""
        width = self.edges.shape[-1]
        rows = np.arange(self.totals.size).reshape(*self.totals.shape, 1)
        below = self.below / np.maximum(self.totals, _TINY)[..., None]
        shares = np.clip(shares, _TINY, 1 - _TINY)
        # One search serves all the histograms, once each is lifted above the one before.
        upper = np.searchsorted((below + 2 * rows).ravel(), shares + 2 * rows)
        upper = np.clip(upper, rows * width + 1, rows * width + width - 1)
        below = below.ravel()
        edges = self.edges.ravel()
        part = (shares - below[upper - 1]) / np.maximum(below[upper] - below[upper - 1], _TINY)
        values: Floats = edges[upper - 1] + np.clip(part, 0, 1) * (edges[upper] - edges[upper - 1])
        return values

    def quartiles(self, steps: Floats) -> Floats:
        """(numbers, groups, 3), between order statistics as in R and pandas. `steps` are the numbers' last digits."""
        totals = np.maximum(np.rint(self.totals), 1)[..., None]
        places = (totals - 1) * _QUARTILES
        lower = np.floor(places)
        values = self.quantiles((np.concatenate([lower, lower + 1], -1) + 0.5) / totals)
        values = _rounded(values, steps)
        quartiles: Floats = values[..., :3] + (places - lower) * (values[..., 3:] - values[..., :3])
        return quartiles

    def merged(self, kept: Flags | None = None) -> Self:
        """All groups as one, or those `kept` for each number."""
        below = self.below if kept is None else np.where(kept[..., None], self.below, 0)
        edges = np.sort(self.edges.reshape(len(below), 1, -1))
        totals = np.zeros(edges.shape)
        for number, group in np.ndindex(self.totals.shape):
            totals[number, 0] += np.interp(edges[number, 0], self.edges[number, group], below[number, group])
        return type(self)(edges, totals)

    def scales(self, trimmed: float) -> tuple[Floats, Floats]:
        """Each median, and the SD of a normal with as long a tail, ignoring `trimmed` objects at each end."""
        tail = np.clip(trimmed / np.maximum(self.totals, _TINY), _TINY, 0.25)
        low, median, high = np.moveaxis(self.quantiles(np.stack([tail, np.full(tail.shape, 0.5), 1 - tail], -1)), -1, 0)
        return median, np.maximum(high - median, median - low) / -ndtri(tail)

    def even_edges(self, bins: Integers, steps: Floats) -> Floats:
        """Edges for `bins` bins of about equal counts in each histogram. Tied values stay in one bin."""
        places = np.arange(bins.max() + 1)
        edges = self.quantiles(np.minimum(places / bins[..., None], 1))
        sides = np.where((places % 2 == 0) & (places < bins[..., None]), -0.5, 0.5)
        edges = _rounded(edges, steps) + sides * steps[:, None, None]
        return np.sort(edges)


def rising(values: Floats) -> Floats:
    """Make the last axis non-decreasing: take the midpoint of the nearest such sequences above and below."""
    from_left = np.maximum.accumulate(values, -1)
    from_right = np.minimum.accumulate(values[..., ::-1], -1)[..., ::-1]
    midway: Floats = (from_left + from_right) / 2
    return midway


def _rounded(values: Floats, steps: Floats) -> Floats:
    """Round to each number's step, if it has one."""
    inverses = np.rint(1 / np.where(steps > 0, steps, 1))[:, None, None]
    return np.where(steps[:, None, None] > 0, np.rint(values * inverses) / inverses, values) + 0.0
