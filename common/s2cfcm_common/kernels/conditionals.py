"""An E-step's exact corrections for missing cells, which a tile holds as 0.

With precision P and missing cells m, let g = (P·(v − x))_m. The cells' expectation in the cluster is P_mm⁻¹g, their
covariance is P_mm⁻¹, and the squared distance falls by gᵀP_mm⁻¹g. Under a diagonal P the corrections are linear in
the marks of the missing cells, and a whole tile gets them at once. Otherwise each object is conditioned by itself.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from s2cfcm_common.arrays import Flags, Floats, Integers
from s2cfcm_common.kernels.compiler import inlined, kernel, lean
from s2cfcm_common.kernels.products import add_moments, aligned_zeros, linear_scores, running_sums, take
from s2cfcm_common.kernels.tiles import TILE

_NEGLIGIBLE = 1e-18  # a responsibility that no sum would show
_SMALL = 1e-100  # a product of pivots stays far from overflow


class Gaussians(NamedTuple):
    """In float64, but for `linear`. One covariance means that the clusters share it."""

    precisions: Floats  # P, (covariances, numbers, width), as wide as the second moments
    pulled: Floats  # P·v, (numbers, clusters), as are the next two
    variances: Floats  # 1 ÷ the diagonal of P
    credits: Floats  # what a missing cell adds to a score, apart from ln det P_mm of a full P
    floor: Floats  # (numbers,): the jitter that a missing cell is spared
    linear: Floats  # (2 × clusters, numbers): what a missing cell adds to distances, then scores. Empty if P is full


class Conditional(NamedTuple):
    """Room for one object, in which only as many entries are used as it has missing cells; and for one tile."""

    x: Floats  # (numbers,)
    holes: Integers  # (numbers,)
    known: Floats  # (P·x)_m
    expected: Floats
    parts: Floats  # Σ s × expected, over the clusters of one covariance
    falls: Floats  # (clusters,), as is the next
    credits: Floats
    covariance: Floats  # P_mm⁻¹
    marks: Floats  # (numbers, TILE): 1 where a cell is missing. This and the rest have the tiles' precision
    zeros: Floats  # (2 × clusters,)
    corrections: Floats  # (2 × clusters, TILE)
    running: Floats  # Σ u·marks for each cluster, then Σ s·marks, lane by lane


Incomplete: TypeAlias = tuple[Flags, Gaussians, Conditional]
"""The tiles' missing cells, and what is needed to correct for them."""


@kernel
def room_for(model: Gaussians, missing: Flags) -> Conditional:
    (numbers, clusters), like = model.pulled.shape, model.linear
    most, counts = 0, np.zeros(TILE, np.int64)
    for tile in range(0 if model.precisions.shape[2] == 1 else len(missing)):
        for f in range(numbers):
            for lane in range(TILE):
                counts[lane] += missing[tile, f, lane]
        for lane in range(TILE):
            most = max(most, counts[lane])
            counts[lane] = 0
    return Conditional(
        np.zeros(numbers),
        np.zeros(numbers, np.int64),
        np.zeros(numbers),
        np.zeros(numbers),
        np.zeros(numbers),
        np.zeros(clusters),
        np.zeros(clusters),
        np.zeros((most, most)),
        aligned_zeros(numbers * TILE, like).reshape(numbers, TILE),
        np.zeros(2 * clusters, like.dtype),
        aligned_zeros(2 * clusters * TILE, like).reshape(2 * clusters, TILE),
        running_sums(2 * clusters, numbers, like),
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
            if i != k and inverse[i, k]:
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
    x: Floats, tile: int, incomplete: Incomplete, gain: float, distances: Floats, scores: Floats
) -> None:
    """Make a tile's squared distances their expectations, and add `gain` × the missing cells' entropy to its scores."""
    missing, model, room = incomplete
    if not len(model.linear):
        _condition_scores(x, missing[tile], model, gain, room, distances, scores)
        return
    for f in range(len(x)):
        for lane in range(TILE):
            room.marks[f, lane] = missing[tile, f, lane]
    linear_scores(room.marks, model.linear, room.zeros, room.zeros[:0], room.corrections, len(x))
    for c in range(len(scores)):
        for lane in range(TILE):
            distances[c, lane] += room.corrections[c, lane]
            scores[c, lane] += gain * room.corrections[len(scores) + c, lane]


@lean
def _condition_scores(
    x: Floats, missing: Flags, model: Gaussians, gain: float, room: Conditional, distances: Floats, scores: Floats
) -> None:
    covariances = len(model.precisions)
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
        for block in range(np.uint64(covariances)):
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
    x: Floats, tile: int, incomplete: Incomplete, shares: tuple[Floats, Floats], first: Floats, second: Floats
) -> None:
    """Add what a tile's missing cells are expected to give. `shares` are its responsibilities, and those clipped.

    Diagonal moments wait in the room for `carry_marks`.
    """
    missing, model, room = incomplete
    responsibilities, clipped = shares
    covariances, _, width = model.precisions.shape
    if width == 1:
        add_moments(responsibilities, room.marks, room.running, 0, len(x), False)
        add_moments(clipped, room.marks, room.running[len(first) :], 0, len(x), False)
        return
    sharing = len(first) // covariances
    for lane in range(x.shape[1]):
        count = _find_holes(x, missing[tile], lane, room)
        for block in range(covariances if count else 0):
            mass = 0.0
            for c in range(block * sharing, (block + 1) * sharing):
                u, s = responsibilities[c, lane], clipped[c, lane]
                if abs(u) < _NEGLIGIBLE:  # a decoy may have a negative weight
                    continue
                if not mass:
                    _condition(model.precisions[block], count, room)
                    for i in range(count):
                        room.parts[i] = 0
                mass += u
                _add_expected(model.pulled, c, s, count, room, first, second[block])
            if mass:
                _add_shared(model.floor, mass, count, room, second[block])


@lean
def carry_marks(incomplete: Incomplete, first: Floats, second: Floats) -> None:
    """Under a diagonal covariance, a missing cell is expected at the cluster's centre."""
    _, model, room = incomplete
    clusters, numbers = first.shape
    for c in range(clusters):
        for f in range(numbers):
            u, s = take(room.running, c, f), take(room.running, clusters + c, f)
            variance = model.variances[f, c]
            centre = model.pulled[f, c] * variance
            first[c, f] += s * centre
            second[c % len(second), f, 0] += s * centre**2 + u * (variance - model.floor[f])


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
