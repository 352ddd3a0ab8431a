"""Many FCM passes over one table. Everything is set up once, so a small table pays only for its arithmetic."""

import numpy as np

from s2cfcm_common.arrays import Floats
from s2cfcm_common.kernels import fused
from s2cfcm_common.kernels.compiler import in_parallel, kernel
from s2cfcm_common.kernels.tiles import Tiles

_LONGEST_LEAP = 30.0
# The planes of a stepper's trail, and the cells of its notes.
_CENTRES, _MEANS, _LAST_CENTRES, _LAST_MEANS = range(4)
_LAST_COST, _LAST_LENGTH, _COST, _GAIN = range(4)


@kernel
def _advance(
    totals: Floats,
    columns: tuple[int, int, int, int],
    trail: Floats,
    notes: Floats,
    vectors: Floats,
    leap_above: float,
) -> float:
    """Move the centres by a pass's totals, and return the largest coordinate of the plain step."""
    cost_at, first_at, present_at, present_stride = columns
    centres, means = trail[_CENTRES], trail[_MEANS]
    last_centres, last_means = trail[_LAST_CENTRES], trail[_LAST_MEANS]
    cost, shift, gain, along, change = totals[0, cost_at], 0.0, 0.0, 0.0, 0.0
    for c in range(len(centres)):
        for f in range(centres.shape[1]):
            mass = totals[c, present_at + f * present_stride]
            means[c, f] = totals[c, first_at + f] / mass if mass > 0 else centres[c, f]
            move = means[c, f] - centres[c, f]
            slowing = last_means[c, f] - last_centres[c, f] - move
            shift, gain = max(shift, abs(move)), gain + mass * move * move
            along += mass * slowing * (centres[c, f] - last_centres[c, f])
            change += mass * slowing * slowing
    totals[:] = 0

    overshot = notes[_LAST_LENGTH] > 1 and not cost <= notes[_LAST_COST] * (1 + 4 * np.finfo(vectors.dtype).eps)
    length = 1.0
    if shift > leap_above and notes[_LAST_LENGTH] > 0:
        # Barzilai and Borwein's step length. Steps that grow are leaving a saddle, so hurry them.
        length = min(max(along / change, 1.0) if along > 0 else 2 * notes[_LAST_LENGTH], _LONGEST_LEAP)
    for c in range(len(centres)):
        for f in range(centres.shape[1]):
            if overshot:
                centres[c, f] = last_means[c, f]
            else:
                last_centres[c, f], last_means[c, f] = centres[c, f], means[c, f]
                centres[c, f] = means[c, f] + (length - 1) * (means[c, f] - centres[c, f])
            vectors[c, f] = centres[c, f]
    if overshot:
        notes[_LAST_LENGTH] = 1
        return np.inf
    notes[_LAST_COST], notes[_LAST_LENGTH], notes[_COST], notes[_GAIN] = cost, length, cost, gain
    return shift if cost < np.inf else np.nan


class Stepper:
    """Holds `clusters` centres and moves them, one pass of classical FCM at a time."""

    def __init__(self, tiles: Tiles, clusters: int, m: float) -> None:
        dtype, features = tiles.values.dtype, tiles.features
        unused, end = np.zeros(clusters, dtype), fused.FIRST + features
        self._vectors = np.zeros((clusters, features), dtype)
        rule = fused.Rule(fused.POWER, self._vectors, unused, unused, float(m))
        self._inputs = (tiles.values, tiles.weights, tiles.labels, tiles.incomplete, rule, np.empty((0, 0), dtype))
        self._totals = np.zeros((clusters, end + features * tiles.incomplete))
        self._columns = (fused.COST, fused.FIRST, *((end, 1) if tiles.incomplete else (fused.MASS, 0)))
        self._spans = tiles.spans(-(-clusters // 16))
        self._trail, self._notes = np.zeros((4, clusters, features)), np.zeros(4)

    @property
    def centres(self) -> Floats:
        return np.array(self._trail[_CENTRES])

    @property
    def cost(self) -> float:
        """The objective at the centres that the last step left."""
        return float(self._notes[_COST])

    @property
    def cost_after(self) -> float:
        """The objective of those centres' memberships about their own means."""
        return max(float(self._notes[_COST] - self._notes[_GAIN]), 0.0)

    def place(self, centres: Floats) -> None:
        if centres.shape != self._vectors.shape:
            raise ValueError(f"centres of shape {centres.shape} were given for {self._vectors.shape}")
        self._trail[_CENTRES] = self._vectors[:] = centres
        self._notes[_LAST_LENGTH] = 0

    def step(self, leap_above: float = np.inf) -> float:
        """Move to the memberships' means; return the largest move of a coordinate, or NaN on overflow.

        A move larger than `leap_above` is lengthened. If that raises the objective, the next step takes it back.
        """
        if len(self._spans) == 1:
            fused.fused_pass(*self._inputs, self._totals, self._spans[0])
        else:
            for part in in_parallel(self._add_span, self._spans):
                self._totals += part
        return _advance(self._totals, self._columns, self._trail, self._notes, self._vectors, leap_above)

    def _add_span(self, span: tuple[int, int]) -> Floats:
        totals = np.zeros_like(self._totals)
        fused.fused_pass(*self._inputs, totals, span)
        return totals
