"""The E-step of a mixture, one tile of objects at a time. `mixture.em` calls it.

A tile's first coordinates are numbers, which are Gaussian with heavy tails. The rest are indicators of categories.
Scores are in bits.
"""

import math
from typing import NamedTuple

import numpy as np

from s2cfcm_common.arrays import Floats
from s2cfcm_common.kernels.compiler import kernel, lean
from s2cfcm_common.kernels.conditionals import Incomplete, correct_moments, correct_scores
from s2cfcm_common.kernels.fused import aligned_zeros
from s2cfcm_common.kernels.products import add_moments, linear_scores
from s2cfcm_common.kernels.shares import softmax, squared_norms
from s2cfcm_common.kernels.tiles import TILE
from s2cfcm_common.kernels.vectors import WIDE, folded, lanes_of, load, load_wide, log2, maximum, minimum, store

DIAGONAL, TIED, FULL = range(3)
COST, FIRST, SECOND, MEMBERSHIPS, SCORES = range(5)  # how far a pass goes, or what it writes
MASS, WEIGHT, SURPRISE = range(3)  # the columns of `Sums.scalars`
MAX_SURPRISE = 3.0  # bits
_TILES_BETWEEN_CARRIES = 32
_ROWS_AT_ONCE = 12


class Components(NamedTuple):
    """Arrays have the tiles' precision."""

    form: int
    maps: Floats  # (covariances, numbers, numbers): the whitening, unless DIAGONAL
    shifts: Floats  # (covariances, numbers): added after it
    vectors: Floats  # (clusters, any): with `offsets`, the linear part of the squared distances, unless FULL
    offsets: Floats  # (clusters,)
    log_rates: Floats  # (clusters, indicators)
    constants: Floats  # (clusters,)
    classes: Floats  # (clusters,)
    pull: float  # what a labelled object pays in the clusters of other classes
    gain: float  # bits for each unit of squared distance
    squared_radius: float
    cost_range: tuple[float, float]  # of one object


class EStepSums(NamedTuple):
    """In float64. u is an object's weight times its responsibility, and s is u clipped for far objects."""

    cost: Floats  # (1,)
    scalars: Floats  # (clusters, 3): Σ u, Σ s, and Σ u·log₂((1 + d²) / (1 + numbers))
    counts: Floats  # Σ u·indicators, (clusters, indicators)
    first: Floats  # Σ s·x, (clusters, numbers)
    second: Floats  # Σ s·x·xᵀ once made symmetric, (1 or clusters, numbers, numbers), or (clusters, numbers, 1)


class _EStepBuffers(NamedTuple):
    rows: Floats  # (4, TILE)
    distances: Floats  # (clusters, TILE), as are the next two
    logs: Floats
    shares: Floats
    expanded: Floats  # (2 × numbers, TILE)
    scalars: Floats  # this and the rest are the sums, lane by lane
    counts: Floats
    first: Floats
    second: Floats


@lean
def _squared_distances(x: Floats, model: Components, work: _EStepBuffers) -> None:
    numbers, nothing, norms = len(x), work.rows[0, :0], work.rows[0]
    if model.form == DIAGONAL:
        for at in range(0, x.size, lanes_of(x)):
            cells = load(x, at)
            store(work.expanded, at, cells)
            store(work.expanded, x.size + at, cells * cells)
        linear_scores(work.expanded, model.vectors, model.offsets, nothing, work.distances)
        return
    whitened = work.expanded[:numbers]
    for c in range(len(model.maps)):
        linear_scores(x, model.maps[c], model.shifts[c], nothing, whitened)
        squared_norms(whitened, norms if model.form == TIED else work.distances[c])
    if model.form == TIED:
        linear_scores(whitened, model.vectors, model.offsets, nothing, work.distances)
        for c in range(len(work.distances)):
            for lane in range(0, TILE, lanes_of(x)):
                store(work.distances, c * TILE + lane, load(work.distances, c * TILE + lane) + load(norms, lane))


@lean
def _add_gaussian_scores(model: Components, work: _EStepBuffers) -> None:
    """Past the radius, the cost grows with the logarithm of the distance. Leaves the clipping factors in its place."""
    limit, log_limit = model.squared_radius, np.log2(model.squared_radius)
    for at in range(0, work.shares.size, WIDE * lanes_of(work.shares)):
        distance = maximum(load_wide(work.distances, at), 0) + 1
        log = log2(distance)
        cost = minimum(distance, limit) + maximum(log - log_limit, 0) * (limit * math.log(2))
        store(work.shares, at, load_wide(work.shares, at) - cost * model.gain)
        store(work.distances, at, minimum(limit / distance, 1))
        store(work.logs, at, log)


@lean
def _pull_to_labels(labels: Floats, model: Components, scores: Floats) -> None:
    for c in range(len(model.classes)):
        for lane in range(TILE):
            if (labels[lane] >= 0) & (labels[lane] != model.classes[c]):
                scores[c, lane] -= model.pull


@lean
def _weigh(factor: Floats, weights: Floats, numbers: int, work: _EStepBuffers) -> None:
    """Shares become u, and the clipping factors s."""
    lanes, usual = lanes_of(factor), np.log2(1 + numbers)
    for c in range(len(work.shares)):
        for start in range(0, TILE, WIDE * lanes):
            at, to = c * TILE + start, c * work.scalars.shape[1] * lanes
            u = load_wide(work.shares, at) * load_wide(factor, start) * load_wide(weights, start)
            s = u * load_wide(work.distances, at)
            surprise = u * maximum(minimum(load_wide(work.logs, at) - usual, MAX_SURPRISE), -MAX_SURPRISE)
            store(work.shares, at, u)
            store(work.distances, at, s)
            for term in (u, s, surprise):
                store(work.scalars, to, load(work.scalars, to) + folded(term))
                to += lanes


@lean
def _add_second(x: Floats, form: int, work: _EStepBuffers) -> None:
    numbers, clipped, total = len(x), work.distances, work.rows[0]
    if form == DIAGONAL:
        add_moments(clipped, work.expanded[numbers:], work.second, 0)
        return
    if form == TIED:
        for lane in range(0, TILE, lanes_of(x)):
            summed = load(clipped, lane)
            for c in range(1, len(clipped)):
                summed = summed + load(clipped, c * TILE + lane)
            store(total, lane, summed)
    for c in range(len(work.second) // numbers):
        weight = total if form == TIED else clipped[c]
        for f in range(numbers):
            for lane in range(0, TILE, lanes_of(x)):
                store(work.expanded, f * TILE + lane, load(x, f * TILE + lane) * load(weight, lane))
        for top in range(0, numbers, _ROWS_AT_ONCE):  # the lower triangle is enough
            end = min(top + _ROWS_AT_ONCE, numbers)
            add_moments(work.expanded[top:end], x[:end], work.second[c * numbers + top : c * numbers + end], 0)


@lean
def _take(running: Floats, row: int, column: int) -> float:
    total = 0.0
    for lane in range(running.shape[2]):
        total += running[row, column, lane]
        running[row, column, lane] = 0
    return total


@lean
def _carry(form: int, work: _EStepBuffers, sums: EStepSums) -> None:
    """Move the lanes' sums into float64 before they grow large enough to lose digits."""
    for running, totals in ((work.scalars, sums.scalars), (work.counts, sums.counts), (work.first, sums.first)):
        for c in range(len(totals)):
            for column in range(totals.shape[1]):
                totals[c, column] += _take(running, c, column)
    numbers = sums.second.shape[1]
    for c in range(len(sums.second)):
        for f in range(numbers):
            if form == DIAGONAL:
                sums.second[c, f, 0] += _take(work.second, c, f)
                continue
            for g in range(f + 1):
                sums.second[c, f, g] += _take(work.second, c * numbers + f, g) * (2 if g < f else 1)


@lean
def _write(work: _EStepBuffers, factor: Floats, out: Floats, distances: Floats) -> None:
    """An object's memberships, and its squared distance from the cluster with the largest."""
    for lane in range(len(out)):
        best = 0
        for c in range(len(work.shares)):
            out[lane, c] = min(work.shares[c, lane] * factor[lane], 1)
            best = c if work.shares[c, lane] > work.shares[best, lane] else best
        if len(distances):
            distances[lane] = 2.0 ** work.logs[best, lane] - 1


@lean
def _each_tile(
    table: tuple[Floats, Floats, Floats],
    model: Components,
    incomplete: Incomplete | None,
    goal: int,
    work: _EStepBuffers,
    sums: EStepSums,
    outputs: tuple[Floats, Floats],
) -> None:
    values, weights, labels = table
    out, distances = outputs
    numbers, (low, high) = sums.first.shape[1], model.cost_range
    ones, factor, logs = work.rows[1], work.rows[2], work.rows[3]
    for tile in range(len(values)):
        x, indicators, start = values[tile, :numbers], values[tile, numbers:], tile * TILE
        weight = weights[start : start + TILE]
        _squared_distances(x, model, work)
        linear_scores(indicators, model.log_rates, model.constants, ones[:0], work.shares)
        if incomplete is not None:  # numba compiles this only for tables that have missing cells
            missing, gaussians, room = incomplete
            correct_scores(x, missing[tile], gaussians, model.gain, room, work.distances, work.shares)
        _add_gaussian_scores(model, work)
        if len(labels):
            _pull_to_labels(labels[start : start + TILE], model, work.shares)
        if goal == SCORES:
            for lane in range(min(TILE, len(out) - start)):
                for c in range(len(work.shares)):
                    out[start + lane, c] = work.shares[c, lane]
            continue
        softmax(work.shares, ones, factor, logs)
        if goal == MEMBERSHIPS:
            _write(work, factor, out[start : start + TILE], distances[start : start + TILE])
            continue
        cost = 0.0
        for lane in range(TILE):
            cost += weight[lane] * (min(max(-logs[lane], low), high) - (low + high) / 2)
        sums.cost[0] += cost
        _weigh(factor, weight, numbers, work)
        if goal >= FIRST:
            add_moments(work.shares, indicators, work.counts, 0)
            add_moments(work.distances, x, work.first, 0)
        if goal == SECOND and numbers:
            _add_second(x, model.form, work)
        if incomplete is not None and goal >= FIRST:
            missing, gaussians, room = incomplete
            correct_moments(x, missing[tile], gaussians, room, (work.shares, work.distances), sums.first, sums.second)
        if (tile + 1) % _TILES_BETWEEN_CARRIES == 0 or tile + 1 == len(values):
            _carry(model.form, work, sums)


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
    values, (clusters, numbers) = table[0], sums.first.shape
    lanes, indicators = lanes_of(values), values.shape[1] - numbers
    rows = aligned_zeros((4 + 3 * clusters + 2 * numbers) * TILE, values).reshape(-1, TILE)
    rows[1] = 1
    moments = clusters if model.form == DIAGONAL else len(sums.second) * numbers
    work = _EStepBuffers(
        rows[:4],
        rows[4 : 4 + clusters],
        rows[4 + clusters : 4 + 2 * clusters],
        rows[4 + 2 * clusters : 4 + 3 * clusters],
        rows[4 + 3 * clusters :],
        aligned_zeros(clusters * 3 * lanes, values).reshape(clusters, 3, lanes),
        aligned_zeros(clusters * (indicators + 3) * lanes, values).reshape(clusters, indicators + 3, lanes),
        aligned_zeros(clusters * (numbers + 3) * lanes, values).reshape(clusters, numbers + 3, lanes),
        aligned_zeros(moments * (numbers + 3) * lanes, values).reshape(moments, numbers + 3, lanes),
    )
    _each_tile(table, model, incomplete, goal, work, sums, outputs)
