"""An E-step's exact corrections for one object with missing cells, which its tile holds as 0.

With precision P and missing cells m, let g = (P·(v − x))_m. The cells' expectation in the cluster is P_mm⁻¹g, their
covariance is P_mm⁻¹, and the squared distance falls by gᵀP_mm⁻¹g.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from s2cfcm_common.arrays import Flags, Floats, Integers
from s2cfcm_common.kernels.compiler import inlined, kernel, lean

_NEGLIGIBLE = 1e-18  # a responsibility that no sum would show
_SMALL = 1e-100  # a product of pivots stays far from overflow


class Gaussians(NamedTuple):
    """In float64. A width of 1 means diagonal matrices, and one covariance means that the clusters share it."""

    precisions: Floats  # P, (covariances, numbers, width)
    pulled: Floats  # P·v, (numbers, clusters), as are the next two
    variances: Floats  # 1 ÷ the diagonal of P
    credits: Floats  # what a missing cell adds to a score, apart from ln det P_mm of a full P
    floor: Floats  # (numbers,): the jitter that a missing cell is spared


class Conditional(NamedTuple):
    """Room for one object. Only as many entries are used as it has missing cells."""

    x: Floats  # (numbers,)
    holes: Integers  # (numbers,)
    known: Floats  # (P·x)_m
    expected: Floats
    parts: Floats  # Σ s × expected, over the clusters of one covariance
    falls: Floats  # (clusters,), as is the next
    credits: Floats
    covariance: Floats  # P_mm⁻¹


Incomplete: TypeAlias = tuple[Flags, Gaussians, Conditional]
"""The tiles' missing cells, and what is needed to correct for them."""


@kernel
def room_for(numbers: int, clusters: int, missing: Flags, diagonal: bool) -> Conditional:
    most = 0
    for tile in range(0 if diagonal else len(missing)):
        for lane in range(missing.shape[2]):
            count = 0
            for f in range(numbers):
                count += missing[tile, f, lane]
            most = max(most, count)
    return Conditional(
        np.zeros(numbers),
        np.zeros(numbers, np.int64),
        np.zeros(numbers),
        np.zeros(numbers),
        np.zeros(numbers),
        np.zeros(clusters),
        np.zeros(clusters),
        np.zeros((most, most)),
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
    holes, inverse = room.holes, room.covariance
    for i in range(count):
        known = 0.0
        for f in range(len(room.x)):
            known += precision[holes[i], f] * room.x[f]
        room.known[i] = known
        for j in range(count):
            inverse[i, j] = precision[holes[i], holes[j]]
    determinant = 1.0
    log_determinant = 0.0
    for k in range(count):
        determinant *= inverse[k, k]
        if k == count - 1 or not _SMALL < determinant < 1 / _SMALL:  # a logarithm for each pivot would be slow
            log_determinant += np.log(determinant)
            determinant = 1.0
        reciprocal = 1 / inverse[k, k]
        inverse[k, k] = 1
        for j in range(count):
            inverse[k, j] *= reciprocal
        for i in range(count):
            if i != k:
                factor = inverse[i, k]
                inverse[i, k] = 0
                for j in range(count):
                    inverse[i, j] -= factor * inverse[k, j]
    return log_determinant


@inlined
def _add_falls(pulled: Floats, clusters: range, count: int, room: Conditional) -> None:
    """gᵀP_mm⁻¹g, for clusters that share the covariance which `room` was conditioned on."""
    for i in range(count):
        for j in range(i + 1):
            weight = room.covariance[i, j] * (2 if j < i else 1)
            left, right = pulled[room.holes[i]], pulled[room.holes[j]]
            left_known, right_known = room.known[i], room.known[j]
            for c in clusters:
                room.falls[c] += weight * (left[c] - left_known) * (right[c] - right_known)


@lean
def correct_scores(
    x: Floats, missing: Flags, model: Gaussians, gain: float, room: Conditional, distances: Floats, scores: Floats
) -> None:
    """Make a tile's squared distances their expectations, and add `gain` × the missing cells' entropy to its scores."""
    covariances, _, width = model.precisions.shape
    clusters = range(np.uint64(len(distances)))  # unsigned, so that loops over them need no check and are vectorised
    sharing = np.uint64(len(distances) // covariances)
    for lane in range(x.shape[1]):
        count = _find_holes(x, missing, lane, room)
        if not count:
            continue
        for c in clusters:
            room.falls[c] = 0
            room.credits[c] = 0
        for hole in room.holes[:count]:
            for c in clusters:
                room.credits[c] += model.credits[hole, c]
            if width == 1:
                for c in clusters:
                    room.falls[c] += model.pulled[hole, c] ** 2 * model.variances[hole, c]
        for block in range(np.uint64(0 if width == 1 else covariances)):
            sharers = range(block * sharing, block * sharing + sharing)
            log_determinant = _condition(model.precisions[block], count, room)
            _add_falls(model.pulled, sharers, count, room)
            for c in sharers:
                room.credits[c] -= log_determinant
        for c in clusters:
            distances[c, lane] += count - room.falls[c]
            scores[c, lane] += gain * room.credits[c]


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
    covariances, _, width = model.precisions.shape
    sharing = len(first) // covariances
    for lane in range(x.shape[1]):
        count = _find_holes(x, missing, lane, room)
        for block in range(covariances if count else 0):
            mass = 0.0
            for c in range(block * sharing, (block + 1) * sharing):
                u, s = responsibilities[c, lane], clipped[c, lane]
                if abs(u) < _NEGLIGIBLE:  # a decoy may have a negative weight
                    continue
                if width == 1:
                    _add_independent(model, c, (u, s), count, room, first, second)
                    continue
                if not mass:
                    _condition(model.precisions[block], count, room)
                    for i in range(count):
                        room.parts[i] = 0
                mass += u
                _add_expected(model.pulled, c, s, count, room, first, second[block])
            if mass:
                _add_shared(model.floor, mass, count, room, second[block])


@inlined
def _add_independent(
    model: Gaussians, c: int, shares: tuple[float, float], count: int, room: Conditional, first: Floats, second: Floats
) -> None:
    """Under a diagonal covariance, a missing cell is expected at the cluster's centre."""
    u, s = shares
    for hole in room.holes[:count]:
        variance = model.variances[hole, c]
        centre = model.pulled[hole, c] * variance
        first[c, hole] += s * centre
        second[c, hole, 0] += s * centre**2 + u * (variance - model.floor[hole])


@inlined
def _add_expected(
    pulled: Floats, c: int, s: float, count: int, room: Conditional, first: Floats, moment: Floats
) -> None:
    """The missing cells' expectation in one cluster, and their products with each other."""
    holes = room.holes
    for i in range(count):
        expected = 0.0
        for j in range(count):
            expected += room.covariance[i, j] * (pulled[holes[j], c] - room.known[j])
        room.expected[i] = expected
    for i in range(count):
        part = s * room.expected[i]
        room.parts[i] += part
        first[c, holes[i]] += part
        for j in range(count):
            moment[holes[i], holes[j]] += part * room.expected[j]


@inlined
def _add_shared(floor: Floats, mass: float, count: int, room: Conditional, moment: Floats) -> None:
    """For all clusters of one covariance at once: products with the observed cells, and the conditional covariance."""
    holes = room.holes
    for i in range(count):
        row, part = moment[holes[i]], 2 * room.parts[i]  # the caller makes the moment symmetric
        for f in range(len(room.x)):
            row[f] += part * room.x[f]
        for j in range(count):
            row[holes[j]] += mass * room.covariance[i, j]
        row[holes[i]] -= mass * floor[holes[i]]  # which the M-step adds for all
