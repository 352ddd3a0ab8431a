"""A statistic's disclosure rule, and its form on the wire."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

UNBOUNDED = math.inf
_STEPS_IN_NOISE = 4096
_FINEST_STEP = 2.0**-24


@dataclass(frozen=True)
class Statistic:
    """An array in an answer. Each cell gets Gaussian noise of `unit` times the query's noise."""

    shape: tuple[int, ...]
    bound: float  # the most that adding one object can move it, as a Euclidean norm. Under a budget it must be finite
    unit: float = 1.0  # the usual size of one object's part in a cell
    summed: bool = True  # over sites, under masks. Otherwise the coordinator reads each site's own
    support: str = ""  # of a site's own: the counts of the objects behind its rows, if those are not all its objects
    exact: bool = False  # whole numbers that get no noise

    @property
    def size(self) -> int:
        return math.prod(self.shape)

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
