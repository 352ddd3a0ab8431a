"""The fused pass: scores, memberships and weighted sums, one tile of objects at a time.

`shares` is the only objects × clusters storage, and it holds one tile: first the scores, then
the memberships, then the memberships times the weights. Callers use `passes`.
"""

from typing import NamedTuple

import numpy as np

from s2cfcm_common.arrays import Floats
from s2cfcm_common.kernels.compiler import kernel, step
from s2cfcm_common.kernels.tiles import TILE
from s2cfcm_common.kernels.vectors import (
    WIDE,
    exp2,
    filled_like,
    lanes_of,
    load,
    load_wide,
    log2,
    maximum,
    minimum,
    multiply_add,
    prefetch,
    store,
    where_equal,
)

# Where memberships come from: a softmax, FCM's power law, the caller, or the features themselves.
SOFTMAX, POWER, GIVEN, FEATURES = range(4)
# The columns of the totals, before one for each feature.
MASS, SQUARES, COST, AGREED, FIRST = range(5)
_TILES_BETWEEN_CARRIES = 256
_MOST_CANCELLED = 2.0**-9  # an expanded square may lose nine bits
_LEAST_EXPANDED = 8  # features


class Rule(NamedTuple):
    """How to find memberships. Arrays have the tiles' precision."""

    form: int
    vectors: Floats  # (clusters, features): base-2 score coefficients, or centres
    bias: Floats  # (clusters,)
    classes: Floats  # (clusters,): the label that pulls an object to each cluster
    parameter: float  # the pull of a label, or the fuzzifier m


@step
def linear_scores(x: Floats, vectors: Floats, bias: Floats, shares: Floats) -> None:
    clusters, features = vectors.shape
    for start in range(0, TILE, WIDE * lanes_of(x)):
        for c in range(0, clusters, 2):
            d = min(c + 1, clusters - 1)
            one, two = filled_like(load_wide(x, 0), bias[c]), filled_like(load_wide(x, 0), bias[d])
            for f in range(features):
                cells = load_wide(x, f * TILE + start)
                one = multiply_add(cells, vectors[c, f], one)
                two = multiply_add(cells, vectors[d, f], two)
            store(shares, c * TILE + start, one)
            store(shares, d * TILE + start, two)


@step
def _squared_distances(x: Floats, centres: Floats, incomplete: bool, shares: Floats) -> None:
    clusters, features = centres.shape
    for start in range(0, TILE, WIDE * lanes_of(x)):
        for c in range(0, clusters, 2):
            d = min(c + 1, clusters - 1)
            one = two = filled_like(load_wide(x, 0), 0)
            if incomplete:
                for f in range(features):
                    cells = load_wide(x, f * TILE + start)
                    to_one = where_equal(cells, cells, cells - centres[c, f])
                    one = multiply_add(to_one, to_one, one)
                    to_two = where_equal(cells, cells, cells - centres[d, f])
                    two = multiply_add(to_two, to_two, two)
            else:
                for f in range(features):
                    cells = load_wide(x, f * TILE + start)
                    to_one, to_two = cells - centres[c, f], cells - centres[d, f]
                    one, two = multiply_add(to_one, to_one, one), multiply_add(to_two, to_two, two)
            store(shares, c * TILE + start, one)
            store(shares, d * TILE + start, two)


@step
def _expanded_distances(x: Floats, doubled: Floats, norms: Floats, slack: Floats, shares: Floats) -> bool:
    """|x|² − 2x·v + |v|², which is half the work. False if it cancels too much for some object."""
    linear_scores(x, doubled, norms, shares)
    least = filled_like(load_wide(x, 0), np.inf)
    for start in range(0, TILE, WIDE * lanes_of(x)):
        own = filled_like(least, 0)
        for f in range(len(x)):
            cells = load_wide(x, f * TILE + start)
            own = multiply_add(cells, cells, own)
        nearest = filled_like(least, np.inf)
        for c in range(len(norms)):
            squared = load_wide(shares, c * TILE + start) + own
            store(shares, c * TILE + start, squared)
            nearest = minimum(nearest, squared)
        least = minimum(least, multiply_add(own, -_MOST_CANCELLED, nearest))
    store(slack, 0, least)
    doubtful = 0
    for lane in range(WIDE * lanes_of(x)):
        doubtful += not slack[lane] > 0
    return doubtful == 0


@step
def _pull_to_labels(labels: Floats, classes: Floats, pull: float, shares: Floats) -> None:
    for c in range(len(classes)):
        for start in range(0, TILE, WIDE * lanes_of(shares)):
            at = c * TILE + start
            store(shares, at, load_wide(shares, at) + where_equal(load_wide(labels, start), classes[c], pull))


@step
def _softmax(shares: Floats, weights: Floats, factor: Floats, cost: Floats) -> None:
    """Scores become shares, with w·u = share × factor. An object costs w·log₂ Σ 2^score."""
    for start in range(0, TILE, WIDE * lanes_of(shares)):
        best = load_wide(shares, start)
        for c in range(1, len(shares)):
            best = maximum(best, load_wide(shares, c * TILE + start))
        total = filled_like(best, 0)
        for c in range(len(shares)):
            share = exp2(load_wide(shares, c * TILE + start) - best)
            store(shares, c * TILE + start, share)
            total = total + share
        weight = load_wide(weights, start)
        store(factor, start, weight / total)
        store(cost, start, weight * (best + log2(total)))


@step
def _power(shares: Floats, weights: Floats, m: float, plain: bool, factor: Floats, cost: Floats) -> None:
    """Distances become shares, with w·uᵐ (w·u if `plain`) = share × factor. The cost is w Σ uᵐd²."""
    tiny = np.finfo(shares.dtype).tiny
    for start in range(0, TILE, WIDE * lanes_of(shares)):
        nearest = load_wide(shares, start)
        for c in range(1, len(shares)):
            nearest = minimum(nearest, load_wide(shares, c * TILE + start))
        # Ratios to the nearest centre lie in [0, 1], so no power of them overflows.
        floor, total = maximum(nearest, tiny), filled_like(nearest, 0)
        if m == 2 and not plain:
            for c in range(len(shares)):
                ratio = floor / maximum(load_wide(shares, c * TILE + start), tiny)
                store(shares, c * TILE + start, ratio * ratio)
                total = total + ratio
        else:
            for c in range(len(shares)):
                ratio = floor / maximum(load_wide(shares, c * TILE + start), tiny)
                share = ratio if m == 2 else exp2(log2(maximum(ratio, tiny)) * (1 / (m - 1)))
                store(shares, c * TILE + start, share if plain else share * ratio)
                total = total + share
        weight, inverse = load_wide(weights, start), 1 / total
        softened = weight * (inverse if m == 2 else exp2(log2(total) * (1 - m)))
        store(factor, start, (weight if plain else softened) * inverse)
        store(cost, start, softened * nearest)


@step
def _add_masses(shares: Floats, factor: Floats, cost: Floats, running: Floats) -> None:
    """Multiply the shares by their factors, and add up these, their squares and the costs."""
    columns, lanes = running.shape[1], lanes_of(running)
    for c in range(len(shares)):
        mass = squares = filled_like(load(shares, 0), 0)
        for start in range(0, TILE, lanes):
            share = load(shares, c * TILE + start) * load(factor, start)
            store(shares, c * TILE + start, share)
            mass, squares = mass + share, multiply_add(share, share, squares)
        at = c * columns * lanes
        store(running, at + MASS * lanes, load(running, at + MASS * lanes) + mass)
        store(running, at + SQUARES * lanes, load(running, at + SQUARES * lanes) + squares)
    total = load(cost, 0)
    for start in range(lanes, TILE, lanes):
        total = total + load(cost, start)
    store(running, COST * lanes, load(running, COST * lanes) + total)


@step
def _add_agreement(shares: Floats, labels: Floats, classes: Floats, running: Floats) -> None:
    """Add up the shares that labelled objects have in clusters of their own class."""
    lanes = lanes_of(shares)
    agreed = filled_like(load(shares, 0), 0)
    for c in range(len(classes)):
        part = filled_like(agreed, 0)
        for start in range(0, TILE, lanes):
            part = part + where_equal(load(labels, start), classes[c], load(shares, c * TILE + start))
        agreed = agreed + part
    store(running, AGREED * lanes, load(running, AGREED * lanes) + agreed)


@step
def _add_moments(shares: Floats, x: Floats, running: Floats) -> None:
    """Add shares · xᵀ, two clusters by four features at a time. `running` is padded for the overhang."""
    lanes, columns, last = lanes_of(x), running.shape[1], len(x) - 1
    for f in range(0, len(x), 4):
        f0, f1, f2, f3 = f * TILE, min(f + 1, last) * TILE, min(f + 2, last) * TILE, min(f + 3, last) * TILE
        for c in range(0, len(shares), 2):
            one, two = c * TILE, min(c + 1, len(shares) - 1) * TILE
            ahead = x.size + (f + c // 2 % 4) * TILE  # the next tile arrives while this one is summed
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = filled_like(load(x, 0), 0)
            for k in range(0, TILE, lanes):
                prefetch(x, ahead + k)
                a, b = load(shares, one + k), load(shares, two + k)
                x0, x1, x2, x3 = load(x, f0 + k), load(x, f1 + k), load(x, f2 + k), load(x, f3 + k)
                a0, b0 = multiply_add(a, x0, a0), multiply_add(b, x0, b0)
                a1, b1 = multiply_add(a, x1, a1), multiply_add(b, x1, b1)
                a2, b2 = multiply_add(a, x2, a2), multiply_add(b, x2, b2)
                a3, b3 = multiply_add(a, x3, a3), multiply_add(b, x3, b3)
            at = (c * columns + FIRST + f) * lanes
            for row in ((a0, a1, a2, a3), (b0, b1, b2, b3)):
                for k in range(4):
                    store(running, at + k * lanes, load(running, at + k * lanes) + row[k])
                at += columns * lanes


@step
def _split_missing(x: Floats, split: Floats) -> None:
    """The cells with 0 for missing, then as many rows that are 1 where a cell is present."""
    for at in range(0, x.size, lanes_of(x)):
        cells = load(x, at)
        store(split, at, where_equal(cells, cells, cells))
        store(split, x.size + at, where_equal(cells, cells, 1))


@step
def _carry(running: Floats, totals: Floats) -> None:
    """Move the lanes' sums into float64 before they grow large enough to lose digits."""
    for c in range(totals.shape[0]):
        for column in range(totals.shape[1]):
            total = 0.0
            for lane in range(running.shape[2]):
                total += running[c, column, lane]
                running[c, column, lane] = 0
            totals[c, column] += total


@kernel
def fused_pass(
    values: Floats,
    weights: Floats,
    labels: Floats,
    incomplete: bool,
    rule: Rule,
    memberships: Floats,
    totals: Floats,
    span: tuple[int, int],
) -> None:
    """Add a span of tiles to `totals`, or write `memberships` if `totals` is empty.

    memberships: (objects, clusters), read in the GIVEN form.
    totals: (clusters, FIRST + features), with the features twice over if `incomplete`.
    """
    dtype, features, clusters = values.dtype, values.shape[1], len(rule.bias)
    writing = totals.size == 0
    shares, split = np.zeros((clusters, TILE), dtype), np.zeros((2 * features * incomplete, TILE), dtype)
    factor, cost, ones = np.zeros(TILE, dtype), np.zeros(TILE, dtype), np.ones(TILE, dtype)
    running = np.zeros((len(totals) + 1, totals.shape[1] + 3, lanes_of(values)), dtype)
    expanding = rule.form == POWER and features >= _LEAST_EXPANDED and not (incomplete or writing)
    doubled, norms, credit = np.zeros((clusters * expanding, features), dtype), np.zeros(clusters, dtype), 0
    for c in range(len(doubled)):
        for f in range(features):
            doubled[c, f] = -2 * rule.vectors[c, f]
            norms[c] += rule.vectors[c, f] ** 2
    for tile in range(span[0], span[1]):
        x, start = values[tile], tile * TILE
        weight = ones if writing else weights[start : start + TILE]
        present = min(TILE, len(memberships) - start)
        if rule.form == SOFTMAX:
            linear_scores(x, rule.vectors, rule.bias, shares)
            if len(labels):
                _pull_to_labels(labels[start : start + TILE], rule.classes, rule.parameter, shares)
            _softmax(shares, weight, factor, cost)
        elif rule.form == POWER:
            expanded = expanding and _expanded_distances(x, doubled, norms, cost, shares)
            if not expanded:
                _squared_distances(x, rule.vectors, incomplete, shares)
            credit += 1 if expanded else -2
            expanding &= credit > -8  # tight clusters would have every tile done twice
            _power(shares, weight, rule.parameter, writing, factor, cost)
        else:
            for c in range(clusters):
                for k in range(present if rule.form == GIVEN else TILE):
                    shares[c, k] = memberships[start + k, c] if rule.form == GIVEN else x[c, k]

        if writing:
            for k in range(present):
                for c in range(clusters):
                    memberships[start + k, c] = min(shares[c, k] * factor[k], 1)
            continue
        if incomplete:
            _split_missing(x, split)
        _add_masses(shares, factor if rule.form <= POWER else weight, cost, running)
        if rule.form == SOFTMAX and len(labels):
            _add_agreement(shares, labels[start : start + TILE], rule.classes, running)
        _add_moments(shares, split if incomplete else x, running)
        if (tile + 1) % _TILES_BETWEEN_CARRIES == 0 or tile + 1 == span[1]:
            _carry(running, totals)
