"""Chiu's subtractive mountain method. Its peaks are records, so they never leave a site as they are."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from s2cfcm_common.arrays import Flags, Floats
from s2cfcm_common.clustering.mountains import MAX_PEAKS, Peaks, box, require_count, sampled
from s2cfcm_common.clustering.objects import Progress, checked, require, unwatched
from s2cfcm_common.errors import InputError
from s2cfcm_common.kernels.potentials import own_potentials, potentials
from s2cfcm_common.kernels.tiles import Tiles

SQUASH = 1.25  # the subtraction radius, as a multiple of the radius
EXACT_OBJECTS = 30_000
_DOUBLE_PRECISION_OBJECTS = 4096
_SINGLE_PRECISION_ERROR = 1e-4  # relative to the highest potential
_MAX_NEAR_TIES = 32  # how many near-ties are measured again


class _Mountain:
    """The potentials at some points, less what has been taken away."""

    def __init__(self, points: Floats, weights: Floats, radius: float, squash: float, progress: Progress) -> None:
        self._points = points
        self._decay = 4 / radius**2
        self._squash = squash
        self._heaviest = float(weights.max())
        self._tiles = Tiles.of(points).weighted(weights / self._heaviest)
        # Many points are ranked in single precision; those that might be the top are then measured in double.
        self._rough: Flags = np.full(len(points), len(points) > _DOUBLE_PRECISION_OBJECTS)
        if self._rough[0]:
            rough = Tiles.of((points - points.mean(0)).astype(np.float32)).weighted(weights / self._heaviest)
            self._initial = own_potentials(rough, self._decay, progress) * self._heaviest
        else:
            self._initial = potentials(self._tiles, points, self._decay) * self._heaviest
        self.height = self._initial.copy()
        self._error = _SINGLE_PRECISION_ERROR * self._initial.max()
        self.nearest = np.full(len(points), np.inf)  # squared distance to a peak

    def top(self, among: Flags) -> int:
        """Return the highest of these points. The first wins a tie."""
        height = np.where(among, self.height, -np.inf)
        near_ties = np.flatnonzero(height >= height.max() - self._error)
        near_ties = near_ties[np.argsort(-height[near_ties], kind="stable")[:_MAX_NEAR_TIES]]
        if len(rough := near_ties[self._rough[near_ties]]):
            exact = potentials(self._tiles, self._points[rough], self._decay) * self._heaviest
            self.height[rough] += exact - self._initial[rough]
            self._rough[rough] = False
        return int(near_ties[self.height[near_ties] == self.height[near_ties].max()].min())

    def take(self, top: int) -> None:
        """Subtract the potential around a peak."""
        offsets = self._points - self._points[top]
        squared = np.einsum("nf,nf->n", offsets, offsets)
        self.nearest = np.minimum(self.nearest, squared)
        self.height = np.maximum(self.height - self.height[top] * np.exp(-self._decay / self._squash**2 * squared), 0)
        self.height[squared == 0] = 0


def peaks(points: Floats, radius: float) -> Iterator[int]:
    """Yield the highest point again and again, subtracting the potential around each."""
    mountain = _Mountain(points, np.ones(len(points)), radius, SQUASH, unwatched)
    while (remaining := mountain.height > 0).any():
        top = mountain.top(remaining)
        yield top
        mountain.take(top)


def subtractive_peaks(
    rows: Floats,
    *,
    count: int | None = None,
    radius: float | None = None,
    squash: float = SQUASH,
    accept: float = 0.5,
    reject: float = 0.15,
    bounds: ArrayLike | None = None,
    exact_up_to: int = EXACT_OBJECTS,
    weights: Floats | None = None,
    seed: int | np.random.Generator | None = 0,
    progress: Progress | None = None,
) -> Peaks:
    """Return the objects at the peaks of Σ w·exp(−4·d² / radius²), with features scaled to the unit box.

    count: how many peaks. With None, those above `accept` times the first are taken, those below
        `reject` are not, and those between only if they are far enough from the others.
    radius: None is 0.5, or more for wide data. bounds: (features, 2), the box; by default the data's own.
    exact_up_to: a larger table is represented by a sample of this size.
    """
    rows, weights = checked(rows, weights)
    require_count(count)
    require(radius is None or 1e-6 <= radius <= 1e6, "radius", radius, "from 1e-6 to 1e6")
    require(1e-3 <= squash <= 1e3, "squash", squash, "from 0.001 to 1000")
    require(0 < reject <= accept <= 1, "reject and accept", (reject, accept), "in this order, above 0 and at most 1")
    require(exact_up_to >= 2, "exact_up_to", exact_up_to, "at least 2")
    progress = progress or unwatched
    low, high = box(rows, weights, bounds)
    kept, values, shares = sampled(rows, weights, exact_up_to, seed)
    scale = np.where(high > low, high - low, 1)
    points = (values - low) / scale
    radius = radius or _usual_radius(points, shares)
    mountain = _Mountain(points, shares, radius, squash, lambda share: progress(0.9 * share))

    tops: list[int] = []
    heights: list[float] = []
    while len(tops) != count:
        progress(0.9 + 0.1 * len(tops) / (count or MAX_PEAKS))
        eligible = mountain.height > 0
        if tops and count is None:
            # A candidate that fails now fails for ever, so Chiu's one-by-one rejections are made at once.
            ratio = mountain.height / heights[0]
            eligible = (ratio > accept) | ((ratio >= reject) & (np.sqrt(mountain.nearest) / radius + ratio >= 1))
        if eligible.any():
            top = mountain.top(eligible)
        elif count is None:
            break
        else:  # no potential is left, so take the object furthest from the peaks, by weight
            top = int((mountain.nearest * shares).argmax())
            if not mountain.nearest[top]:
                raise InputError(
                    f"Only {len(tops)} distinct objects were found, too few for {count} peaks. Ask for fewer."
                )
        if len(tops) == MAX_PEAKS:
            raise InputError(f"A radius of {radius:.3g} gives more than {MAX_PEAKS} peaks. Raise it, or give a count.")
        tops.append(top)
        heights.append(float(mountain.height[top]))
        mountain.take(top)
    progress(1.0)
    return Peaks(values[tops], np.array(heights), kept[tops], scale, len(rows) <= exact_up_to)


def _usual_radius(points: Floats, weights: Floats) -> float:
    """Return Chiu's 0.5, unless wide data lies so thinly in its box that every object would be a peak."""
    shares = weights / weights.sum()
    variance = float(shares @ ((points - shares @ points) ** 2).sum(1))
    return 0.5 if points.shape[1] <= 6 else max(0.5, 1.5 * math.sqrt(variance))
