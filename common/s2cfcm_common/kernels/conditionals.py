"""An E-step's exact corrections for one object with missing cells, which its tile holds as 0.

With precision P and missing cells m, let g = (P·(v − x))_m. The cells' expectation in the cluster is P_mm⁻¹g, their
covariance is P_mm⁻¹, and the squared distance falls by gᵀP_mm⁻¹g.
"""

from typing import NamedTuple

import numpy as np

from s2cfcm_common.arrays import Flags, Floats, Integers
from s2cfcm_common.kernels.compiler import lean, step


class Gaussians(NamedTuple):
    """In float64. A width of 1 means diagonal matrices, and one covariance means that the clusters share it."""

    precisions: Floats  # P, (covariances, numbers, width)
    pulled: Floats  # P·v, (clusters, numbers)
    floor: Floats  # (numbers,): the jitter that a missing cell is spared


class Conditional(NamedTuple):
    """Room for one object. Only as many entries are used as it has missing cells."""

    x: Floats  # (numbers,)
    holes: Integers  # (numbers,)
    known: Floats  # (P·x)_m
    expected: Floats
    covariance: Floats  # P_mm⁻¹


@step
def room_for(numbers: int, missing: Flags, diagonal: bool) -> Conditional:
    most = 0
    for tile in range(0 if diagonal else len(missing)):
        for lane in range(missing.shape[2]):
            count = 0
            for f in range(numbers):
                count += missing[tile, f, lane]
            most = max(most, count)
    return Conditional(
        np.zeros(numbers), np.zeros(numbers, np.int64), np.zeros(numbers), np.zeros(numbers), np.zeros((most, most))
    )


@lean
def _find_holes(x: Floats, missing: Flags, lane: int, room: Conditional) -> int:
    count = 0
    for f in range(len(room.x)):
        room.x[f] = x[f, lane]
        room.holes[count] = f
        count += missing[f, lane]
    return count


@lean
def _condition(precision: Floats, count: int, room: Conditional) -> float:
    """Find P_mm⁻¹ by sweeping, and (P·x)_m. Returns ln det P_mm."""
    holes, inverse, log_determinant = room.holes, room.covariance, 0.0
    if precision.shape[1] == 1:
        for i in range(count):
            log_determinant += np.log(precision[holes[i], 0])
        return log_determinant
    for i in range(count):
        known = 0.0
        for f in range(len(room.x)):
            known += precision[holes[i], f] * room.x[f]
        room.known[i] = known
        for j in range(count):
            inverse[i, j] = precision[holes[i], holes[j]]
    for k in range(count):
        pivot = inverse[k, k]
        log_determinant += np.log(pivot)
        inverse[k, k] = 1
        for j in range(count):
            inverse[k, j] /= pivot
        for i in range(count):
            if i != k:
                factor = inverse[i, k]
                inverse[i, k] = 0
                for j in range(count):
                    inverse[i, j] -= factor * inverse[k, j]
    return log_determinant


@lean
def _expect(precision: Floats, pulled: Floats, count: int, room: Conditional) -> float:
    """Find the missing cells' expectation in one cluster. Returns the fall in the squared distance."""
    holes, fall = room.holes, 0.0
    for i in range(count):
        if precision.shape[1] == 1:
            expected = pulled[holes[i]] / precision[holes[i], 0]
        else:
            expected = 0.0
            for j in range(count):
                expected += room.covariance[i, j] * (pulled[holes[j]] - room.known[j])
        room.expected[i] = expected
        fall += expected * (pulled[holes[i]] - room.known[i])
    return fall


@lean
def correct_scores(
    x: Floats, missing: Flags, model: Gaussians, gain: float, room: Conditional, distances: Floats, scores: Floats
) -> None:
    """Make a tile's squared distances their expectations, and add `gain` × the missing cells' entropy to its scores."""
    covariances = len(model.precisions)
    for lane in range(x.shape[1]):
        count = _find_holes(x, missing, lane, room)
        log_determinant = 0.0
        for c in range(len(distances) if count else 0):
            precision = model.precisions[c % covariances]
            if c < covariances:
                log_determinant = _condition(precision, count, room)
            distances[c, lane] += count - _expect(precision, model.pulled[c], count, room)
            scores[c, lane] += gain * (count - log_determinant)
            for hole in room.holes[:count]:
                scores[c, lane] += gain * model.floor[hole] * precision[hole, hole % precision.shape[1]]


@lean
def correct_moments(
    x: Floats,
    missing: Flags,
    model: Gaussians,
    room: Conditional,
    shares: tuple[Floats, Floats],
    first: Floats,
    second: Floats,
) -> None:
    """Add what a tile's missing cells are expected to give. `shares` are its responsibilities, and those clipped."""
    responsibilities, clipped = shares
    covariances, holes = len(model.precisions), room.holes
    for lane in range(x.shape[1]):
        count = _find_holes(x, missing, lane, room)
        for c in range(len(first) if count else 0):
            precision, moment = model.precisions[c % covariances], second[c % len(second)]
            u, s = responsibilities[c, lane], clipped[c, lane]
            if c < covariances:
                _condition(precision, count, room)
            _expect(precision, model.pulled[c], count, room)
            for i in range(count):
                hole, part = holes[i], s * room.expected[i]
                first[c, hole] += part
                moment[hole, hole % precision.shape[1]] -= u * model.floor[hole]  # which the M-step adds for all
                if precision.shape[1] == 1:
                    moment[hole, 0] += part * room.expected[i] + u / precision[hole, 0]
                    continue
                for f in range(len(room.x)):
                    moment[hole, f] += 2 * part * room.x[f]  # the caller makes the moment symmetric
                for j in range(count):
                    moment[hole, holes[j]] += part * room.expected[j] + u * room.covariance[i, j]
