"""Chiu's subtractive mountain method. Its peaks are records, so they never leave a site as they are."""

from collections.abc import Iterator

import numpy as np

from s2cfcm_common.arrays import Floats
from s2cfcm_common.kernels.potentials import potentials
from s2cfcm_common.kernels.tiles import Tiles

SQUASH = 1.25  # the subtraction radius, as a multiple of the radius


def peaks(points: Floats, radius: float) -> Iterator[int]:
    """The highest point, again and again, with the mountain around each taken away."""
    decay = 4 / radius**2
    height = potentials(Tiles.of(points), points, decay)
    while height[top := int(height.argmax())] > 0:
        yield top
        squared = ((points - points[top]) ** 2).sum(1)
        height = np.maximum(height - height[top] * np.exp(-decay / SQUASH**2 * squared), 0)
