"""The E-step of a mixture, one tile of objects at a time. `mixture.em` calls it.

A tile's first coordinates are numbers, which are Gaussian with heavy tails. The rest are indicators of categories.
Scores are in bits.
"""

import math
from typing import NamedTuple

import numpy as np

from s2cfcm_common.arrays import Floats
from s2cfcm_common.kernels.compiler import kernel, lean, step
from s2cfcm_common.kernels.conditionals import Incomplete, carry_marks, correct_moments, correct_scores
from s2cfcm_common.kernels.products import add_moments, aligned_zeros, carry, linear_scores, running_sums, take
from s2cfcm_common.kernels.shares import softmax, squared_norms
from s2cfcm_common.kernels.tiles import TILE
from s2cfcm_common.kernels.vectors import (
    WIDE,
    cells_at,
    filled_like,
    folded,
    lanes_of,
    load,
    load_wide,
    log2,
    maximum,
    minimum,
    multiply_add,
    prefetch,
    store,
)

COST, FIRST, SECOND, MEMBERSHIPS, SCORES = range(5)  # how far a pass goes, or what it writes
MAX_SURPRISE = 3.0  # bits
_TILES_BETWEEN_CARRIES = 32
_ROWS_AT_ONCE = 24
_LINES_AHEAD = 8  # of the next tile, that are fetched for each wide vector of scores


class Components(NamedTuple):
    """Arrays have the tiles' precision."""

    whitening: Floats  # W, (1 or clusters, numbers, numbers or 1)
    shifts: Floats  # −W·v, (clusters, numbers)
    log_rates: Floats  # (clusters, indicators)
    constants: Floats  # (clusters,)
    pull: float  # what a labelled object pays in the clusters of other classes
    gain: float  # bits for each unit of squared distance
    squared_radius: float
    min_cost: float  # of one object
    max_cost: float


class EStepSums(NamedTuple):
    """In float64. u is an object's weight times its responsibility, and s is u clipped for far objects."""

    scalars: Floats  # (clusters, 4): Σ u, Σ s, Σ u·log₂((1 + d²) / (1 + numbers)), and in the first row the cost
    counts: Floats  # Σ u·indicators, (clusters, indicators)
    first: Floats  # Σ s·x, (clusters, numbers)
    second: Floats  # Σ s·x·xᵀ once made symmetric, or its diagonal: (1 or clusters, numbers, numbers or 1)


class _EStepBuffers(NamedTuple):
    rows: Floats  # (5, TILE): one to spare, 1, |W·x|², and what the softmax gives
    distances: Floats  # (clusters, TILE), as are the next two
    logs: Floats
    shares: Floats
    mapped: Floats  # (numbers, TILE)
    doubled: Floats  # −2W·v, (clusters, numbers)
    norms: Floats  # |W·v|², (clusters,)
    zeros: Floats  # (numbers,)
    scalars: Floats  # this and the rest are the sums, lane by lane
    counts: Floats
    first: Floats
    second: Floats


@lean
def _diagonal_distances(x: Floats, scales: Floats, shifts: Floats, distances: Floats) -> None:
    """Two clusters at a time, so that each cell is loaded half as often."""
    clusters, numbers = shifts.shape
    for start in range(0, TILE, WIDE * lanes_of(x)):
        for c in range(0, clusters, 2):
            d = min(c + 1, clusters - 1)
            sums = filled_like(load_wide(distances, (0, 0)), 0)
            for f in range(numbers):
                at = c * numbers + f, d * numbers + f
                z = multiply_add(load_wide(x, f * TILE + start), cells_at(scales, at), cells_at(shifts, at))
                sums = multiply_add(z, z, sums)
            store(distances, (c * TILE + start, d * TILE + start), sums)


@lean
def _squared_distances(x: Floats, model: Components, work: _EStepBuffers) -> None:
    """Under a shared covariance they lack |W·x|², which is left in its own row."""
    whitening, whitened, nothing = model.whitening, work.mapped, work.zeros[:0]
    shared, diagonal = len(whitening) == 1, whitening.shape[2] == 1
    if diagonal and not shared:
        _diagonal_distances(x, whitening, model.shifts, work.distances)
        return
    for c in range(len(whitening)):
        if diagonal:
            for at in range(0, x.size, WIDE * lanes_of(x)):
                store(whitened, at, load_wide(x, at) * cells_at(whitening, at // TILE))
        else:
            linear_scores(x, whitening[c], work.zeros if shared else model.shifts[c], nothing, whitened, 0)
        squared_norms(whitened, work.rows[2] if shared else work.distances[c])
    if shared:
        linear_scores(whitened, work.doubled, work.norms, nothing, work.distances, len(x))


@lean
def _add_gaussian_scores(tile: Floats, model: Components, work: _EStepBuffers, scored: bool) -> None:
    """Past the radius, the cost grows with the logarithm of the distance. Unless `scored`, the scores are yet unset."""
    limit, log_limit, wide = model.squared_radius, np.log2(model.squared_radius), WIDE * lanes_of(tile)
    ahead, line = tile.size, 64 // tile.itemsize
    for c in range(len(work.shares)):
        for start in range(0, TILE, wide):
            for _ in range(_LINES_AHEAD if ahead < 2 * tile.size else 0):
                prefetch(tile, ahead)
                ahead += line
            at = c * TILE + start
            distance = maximum(load_wide(work.distances, at) + load_wide(work.rows, 2 * TILE + start), 0) + 1
            log = log2(distance)
            cost = multiply_add(maximum(log - log_limit, 0), limit * math.log(2), minimum(distance, limit))
            score = load_wide(work.shares, at) if scored else filled_like(cost, model.constants[c])
            store(work.shares, at, multiply_add(cost, -model.gain, score))
            store(work.distances, at, distance)
            store(work.logs, at, log)


@lean
def _pull_to_labels(labels: Floats, pull: float, scores: Floats) -> None:
    for c in range(len(scores)):
        for lane in range(TILE):
            if (labels[lane] >= 0) & (labels[lane] != c):
                scores[c, lane] -= pull


@lean
def _weigh(factor: Floats, costs: Floats, weights: Floats, model: Components, work: _EStepBuffers) -> None:
    """Shares become u, and distances s. `costs` are the objects', negated."""
    lanes, usual = lanes_of(factor), np.log2(1 + len(work.mapped))
    middle = (model.min_cost + model.max_cost) / 2
    for start in range(0, TILE, WIDE * lanes):
        weight = load_wide(weights, start)
        cost = weight * (minimum(maximum(0 - load_wide(costs, start), model.min_cost), model.max_cost) - middle)
        store(work.scalars, 3 * lanes, load(work.scalars, 3 * lanes) + folded(cost))
        scale = weight * load_wide(factor, start)
        for c in range(len(work.shares)):
            at, to = c * TILE + start, c * work.scalars.shape[1] * lanes
            u = load_wide(work.shares, at) * scale
            s = u * minimum(model.squared_radius / load_wide(work.distances, at), 1)
            surprise = u * maximum(minimum(load_wide(work.logs, at) - usual, MAX_SURPRISE), -MAX_SURPRISE)
            store(work.shares, at, u)
            store(work.distances, at, s)
            for term in (u, s, surprise):
                store(work.scalars, to, load(work.scalars, to) + folded(term))
                to += lanes


@lean
def _add_second(x: Floats, shared: bool, diagonal: bool, work: _EStepBuffers) -> None:
    numbers, clipped, wide = len(x), work.distances, WIDE * lanes_of(x)
    weights = work.rows[:1] if shared else clipped
    for start in range(0, TILE if shared else 0, wide):
        total = load_wide(clipped, start)
        for c in range(1, len(clipped)):
            total = total + load_wide(clipped, c * TILE + start)
        store(weights, start, total)
    if diagonal:
        for at in range(0, x.size, wide):
            cells = load_wide(x, at)
            store(work.mapped, at, cells * cells)
        add_moments(weights, work.mapped, work.second, 0, numbers, False)
        return
    for c in range(len(weights)):
        for top in range(0, numbers, _ROWS_AT_ONCE):  # the lower triangle is enough
            end = min(top + _ROWS_AT_ONCE, numbers)
            for start in range(0, TILE, wide):
                weight = load_wide(weights, c * TILE + start)
                for f in range(top, end):
                    store(work.mapped, (f - top) * TILE + start, load_wide(x, f * TILE + start) * weight)
            running = work.second[c * numbers + top : c * numbers + end]
            add_moments(work.mapped[: end - top], x[:end], running, 0, top, False)


@lean
def _carry(work: _EStepBuffers, sums: EStepSums) -> None:
    carry(work.scalars, sums.scalars)
    carry(work.counts, sums.counts)
    carry(work.first, sums.first)
    covariances, numbers, width = sums.second.shape
    for c in range(covariances):
        for f in range(numbers):
            if width == 1:
                sums.second[c, f, 0] += take(work.second, c, f)
                continue
            for g in range(f + 1):
                sums.second[c, f, g] += take(work.second, c * numbers + f, g) * (2 if g < f else 1)


@lean
def _write(work: _EStepBuffers, factor: Floats, out: Floats, distances: Floats) -> None:
    """An object's memberships, and its squared distance from the cluster with the largest."""
    for c in range(len(work.shares)):
        for lane in range(len(out)):
            out[lane, c] = min(work.shares[c, lane] * factor[lane], 1)
    for c in range(len(work.shares) - 1, -1, -1):
        for lane in range(len(distances)):
            distances[lane] = work.distances[c, lane] - 1 if work.shares[c, lane] == 1 else distances[lane]


@step
def _buffers(values: Floats, model: Components, sums: EStepSums) -> _EStepBuffers:
    (clusters, numbers), (covariances, _, width) = sums.first.shape, sums.second.shape
    doubled, norms = np.zeros((clusters, numbers), values.dtype), np.zeros(clusters, values.dtype)
    for c in range(clusters):
        for f in range(numbers):
            doubled[c, f] = 2 * model.shifts[c, f]
            norms[c] += model.shifts[c, f] * model.shifts[c, f]
    rows = aligned_zeros((5 + 3 * clusters + numbers) * TILE, values).reshape(-1, TILE)
    for lane in range(TILE):
        rows[1, lane] = 1
    return _EStepBuffers(
        rows[:5],
        rows[5 : 5 + clusters],
        rows[5 + clusters : 5 + 2 * clusters],
        rows[5 + 2 * clusters : 5 + 3 * clusters],
        rows[5 + 3 * clusters :],
        doubled,
        norms,
        np.zeros(numbers, values.dtype),
        running_sums(clusters, sums.scalars.shape[1], values),
        running_sums(clusters, sums.counts.shape[1], values),
        running_sums(clusters, numbers, values),
        running_sums(covariances * width, numbers, values),
    )


@kernel
def e_step_pass(
    table: tuple[Floats, Floats, Floats],
    model: Components,
    incomplete: Incomplete | None,
    goal: int,
    sums: EStepSums,
    outputs: tuple[Floats, Floats],
) -> None:
    """Add tiles to `sums`, or write their memberships or scores. No bounds are checked.

    table: the tiles' values, weights and labels. The last may be empty.
    outputs: (objects, clusters), and (objects,) or empty for the distances.
    """
    values, weights, labels = table
    out, distances = outputs
    numbers, (covariances, _, width) = sums.first.shape[1], sums.second.shape
    work = _buffers(values, model, sums)
    ones, factor, costs, nothing = work.rows[1], work.rows[3], work.rows[4], work.zeros[:0]
    scored = values.shape[1] > numbers or incomplete is not None
    for tile in range(len(values)):
        x, indicators, start = values[tile, :numbers], values[tile, numbers:], tile * TILE
        _squared_distances(x, model, work)
        if scored:
            linear_scores(indicators, model.log_rates, model.constants, nothing, work.shares, len(indicators))
        if incomplete is not None:  # numba compiles this only for tables that have missing cells
            correct_scores(x, tile, incomplete, model.gain, work.distances, work.shares)
        _add_gaussian_scores(values[tile], model, work, scored)
        if len(labels):
            _pull_to_labels(labels[start : start + TILE], model.pull, work.shares)
        if goal == SCORES:
            for lane in range(min(TILE, len(out) - start)):
                for c in range(len(work.shares)):
                    out[start + lane, c] = work.shares[c, lane]
            continue
        softmax(work.shares, ones, factor, costs)
        if goal == MEMBERSHIPS:
            _write(work, factor, out[start : start + TILE], distances[start : start + TILE])
            continue
        _weigh(factor, costs, weights[start : start + TILE], model, work)
        if goal >= FIRST:
            add_moments(work.shares, indicators, work.counts, 0, len(indicators), False)
            add_moments(work.distances, x, work.first, 0, numbers, False)
        if incomplete is not None and goal >= FIRST:
            correct_moments(x, tile, incomplete, (work.shares, work.distances), sums.first, sums.second)
        if goal == SECOND:
            _add_second(x, covariances == 1, width == 1, work)
        if (tile + 1) % _TILES_BETWEEN_CARRIES == 0 or tile + 1 == len(values):
            _carry(work, sums)
            if incomplete is not None:
                carry_marks(incomplete, sums.first, sums.second)
