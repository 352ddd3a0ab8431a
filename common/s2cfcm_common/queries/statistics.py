"""A statistic's disclosure rule, and its form on the wire."""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from s2cfcm_common.arrays import Floats, Integers

UNBOUNDED = math.inf
_STEPS_IN_NOISE = 4096
_FINEST_STEP = 2.0**-24


class Statistic(NamedTuple):
    """An array in an answer. Each cell that is sent gets Gaussian noise of `unit` times the query's noise."""

    shape: tuple[int, ...]
    bound: float  # the most that adding one object can move it, as a Euclidean norm. Under a budget it must be finite
    unit: float = 1.0  # the usual size of one object's part in a cell
    summed: bool = True  # over sites, under masks. Otherwise the coordinator reads each site's own
    support: str = ""  # of a site's own: the counts of the objects behind its rows, if those are not all its objects
    exact: bool = False  # whole numbers that get no noise
    symmetric: bool = False  # in its last two axes, so that only a triangle is sent

    @property
    def size(self) -> int:
        """How many cells are sent."""
        cells = math.prod(self.shape)
        return (cells + math.prod(self.shape[:-1])) // 2 if self.symmetric else cells

    def packed(self, value: ArrayLike) -> Floats:
        """The cells that are sent. One that stands for two counts √2 times, which keeps the norm and so the bound."""
        cells = np.asarray(value, np.float64)
        if not self.symmetric:
            return cells.reshape(self.size)
        triangle = _triangle(self.shape[-1])
        return (cells.reshape(-1, len(triangle.places)).take(triangle.cells, 1) * triangle.factors).ravel()

    def unpacked(self, cells: Floats) -> Floats:
        if self.symmetric:
            triangle = _triangle(self.shape[-1])
            cells = (cells.reshape(-1, len(triangle.cells)) / triangle.factors).take(triangle.places, 1)
        return cells.reshape(self.shape)

    def step(self, noise: float) -> float:
        """What it is rounded to, after the noise: too coarse to show floating-point traces of the sum beneath."""
        return 1.0 if self.exact else self.unit * max(noise / _STEPS_IN_NOISE, _FINEST_STEP)


Statistics: TypeAlias = Mapping[str, Statistic]


def loss(statistics: Statistics, noise: float) -> float:
    """The privacy loss of the bounded statistics, as in `privacy.accounting`."""
    bounded = (part for part in statistics.values() if part.size and part.bound != UNBOUNDED)
    sensitivity = sum((part.bound / part.unit) ** 2 for part in bounded)
    if not sensitivity:
        return 0.0
    return sensitivity / noise**2 if noise else math.inf


class _Triangle(NamedTuple):
    cells: Integers  # the lower ones' places in the flat matrix
    factors: Floats
    places: Integers  # for each cell of the matrix, its own or its mirror's among those


@lru_cache(8)
def _triangle(width: int) -> _Triangle:
    rows, columns = np.tril_indices(width)
    places = np.empty((width, width), np.intp)
    places[rows, columns] = places[columns, rows] = np.arange(len(rows))
    return _Triangle(rows * width + columns, np.where(rows == columns, 1, math.sqrt(2)), places.ravel())
