"""Yager and Filev's mountain method, on the nodes of a lattice."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from s2cfcm_common.arrays import Floats
from s2cfcm_common.clustering.mountains import MAX_PEAKS, Peaks, box, require_count, sampled
from s2cfcm_common.clustering.objects import Progress, checked, require, unwatched
from s2cfcm_common.clustering.subtractive import SQUASH
from s2cfcm_common.errors import InputError
from s2cfcm_common.kernels.potentials import potentials
from s2cfcm_common.kernels.tiles import Tiles

MAX_NODES = 10**7
EXACT_PAIRS = 1 << 31  # of a node and an object; beyond this, objects are sampled
_MIN_SAMPLE = 2048
_USUAL_NODES = 50_000
_COARSEST = 10
_FINEST = 101
_SHARPNESS = 8.0  # the default α, with distances in root mean square distances from the mean
_PAIRS_AT_ONCE = 1 << 24


def lattice_peaks(
    rows: Floats,
    *,
    count: int | None = None,
    resolution: int | Sequence[int] | None = None,
    bounds: ArrayLike | None = None,
    alpha: float | None = None,
    beta: float | None = None,
    squared: bool = False,
    epsilon: float = 0.2,
    weights: Floats | None = None,
    seed: int | np.random.Generator | None = 0,
    progress: Progress | None = None,
) -> Peaks:
    """Take the highest node of M(g) = Σ w·exp(−α·d(g, x)), subtract M(g*)·exp(−β·d(g, g*)), and repeat.

    count: how many peaks; None stops at the first below `epsilon` times the highest.
    resolution: nodes along each feature, ends included. bounds: (features, 2), by default the data's own.
    alpha, beta: in the data's units; by default they follow its spread. squared: whether d is squared.
    """
    rows, weights = checked(rows, weights)
    require_count(count)
    for name, value in (("alpha", alpha), ("beta", beta)):
        require(value is None or 0 < value < math.inf, name, value, "above 0")
    require(0 < epsilon <= 1, "epsilon", epsilon, "above 0 and at most 1")
    progress = progress or unwatched
    low, high = box(rows, weights, bounds)
    shape = _shape(resolution, high > low)
    nodes = math.prod(shape)
    if count and count > nodes:
        raise InputError(f"{count} peaks are more than the lattice's {nodes} nodes. Raise the resolution.")
    size = max(EXACT_PAIRS // nodes, _MIN_SAMPLE)
    _, points, shares = sampled(rows, weights, size, seed)
    variance = float(shares @ ((points - shares @ points / shares.sum()) ** 2).sum(1) / shares.sum()) or 1.0
    alpha = alpha or _SHARPNESS / (variance if squared else math.sqrt(variance))
    # A cluster's peak is wider than one object's kernel, and much wider under plain distance.
    beta = beta or alpha / (SQUASH**2 if squared else 4)

    axes = [np.linspace(*axis) for axis in zip(low, high, shape, strict=True)]
    height = _heights(Tiles.of(points).weighted(shares), len(points), axes, alpha, squared, progress)
    tops: list[int] = []
    heights: list[float] = []
    while len(tops) < (count or nodes):
        progress(0.9 + 0.1 * len(tops) / (count or MAX_PEAKS))
        top = int(height.argmax())
        if count is None and tops and height[top] < epsilon * heights[0]:
            break
        if len(tops) == MAX_PEAKS:
            raise InputError(f"There are more than {MAX_PEAKS} peaks. Lower alpha and beta, or raise epsilon.")
        tops.append(top)
        heights.append(float(height[top]))
        offsets = [(axis - at) ** 2 for axis, at in zip(axes, _nodes(axes, [top])[0], strict=True)]
        distance = reduce(lambda total, offset: np.add.outer(total, offset).ravel(), offsets)
        # Heights may turn negative. Subtracting their size still keeps further peaks away from this one.
        height -= abs(heights[-1]) * np.exp(-beta * (distance if squared else np.sqrt(distance)))
        height[top] = -np.inf
    progress(1.0)
    return Peaks(_nodes(axes, tops), np.maximum(heights, 0), None, np.ones(len(axes)), len(rows) <= size)


def _heights(
    tiles: Tiles, objects: int, axes: Sequence[Floats], alpha: float, squared: bool, progress: Progress
) -> Floats:
    nodes = math.prod(map(len, axes))
    height = np.empty(nodes)
    stride = min(max(_PAIRS_AT_ONCE // objects, 64), 1 << 16)
    for start in range(0, nodes, stride):
        progress(0.9 * start / nodes)
        places = _nodes(axes, np.arange(start, min(start + stride, nodes)))
        height[start : start + stride] = potentials(tiles, places, alpha, squared)
    if not height.max() > 0:
        raise InputError("No node is near enough to an object. Lower alpha, raise the resolution or check the bounds.")
    return height


def _nodes(axes: Sequence[Floats], numbers: ArrayLike) -> Floats:
    """Return the places of nodes that are numbered with the last axis running fastest."""
    # np.unravel_index takes only 64 axes, and constant features may make more.
    left = np.asarray(numbers)
    columns = []
    for axis in reversed(axes):
        left, place = np.divmod(left, len(axis))
        columns.append(axis[place])
    return np.stack(columns[::-1], axis=1)


def _shape(resolution: int | Sequence[int] | None, varied: ArrayLike) -> list[int]:
    """Return the number of nodes along each feature; a constant one needs only one."""
    if resolution is None:
        dimensions = max(int(np.count_nonzero(varied)), 1)
        resolution = min(max(int(_USUAL_NODES ** (1 / dimensions)), _COARSEST), _FINEST)
    steps = np.asarray(resolution)
    fits = steps.shape in ((), np.shape(varied)) and steps.dtype.kind in "iu" and bool((steps >= 2).all())
    require(fits, "resolution", resolution, "a whole number from 2 up, or one such for each feature")
    shape: list[int] = np.where(varied, steps, 1).tolist()
    if math.prod(shape) > MAX_NODES:
        raise InputError(
            f"A lattice over these {len(shape)} features would have about 10^{sum(map(math.log10, shape)):.1f} nodes; "
            f"the limit is {MAX_NODES:,}. Use the subtractive method, which needs no lattice, or a lower resolution."
        )
    return shape
