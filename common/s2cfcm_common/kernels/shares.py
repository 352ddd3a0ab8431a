"""From a tile's scores or distances to its objects' shares in the clusters, in place."""

from s2cfcm_common.arrays import Floats
from s2cfcm_common.kernels.compiler import lean
from s2cfcm_common.kernels.products import least_distance
from s2cfcm_common.kernels.tiles import TILE
from s2cfcm_common.kernels.vectors import (
    WIDE,
    any_above,
    exp2,
    filled_like,
    lanes_of,
    load_wide,
    log2,
    maximum,
    multiply_add,
    places,
    store,
    where_equal,
)

_MAX_CANCELLED = 2.0**-9  # an expanded square may lose nine bits


@lean
def exact_closeness(x: Floats, centres: Floats, incomplete: bool, shares: Floats) -> None:
    """1 / |x − v|², over the cells that are present."""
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
            store(shares, c * TILE + start, 1 / maximum(one, least_distance(x)))
            store(shares, d * TILE + start, 1 / maximum(two, least_distance(x)))


@lean
def squared_norms(x: Floats, own: Floats) -> None:
    wide = WIDE * lanes_of(x)
    for start in range(0, TILE, 2 * wide):
        starts = start, start + wide
        sums = filled_like(load_wide(x, starts), 0)
        for f in range(len(x)):
            cells = load_wide(x, places(starts, 1, f * TILE))
            sums = multiply_add(cells, cells, sums)
        store(own, starts, sums)


@lean
def pull_to_labels(labels: Floats, classes: Floats, pull: float, shares: Floats) -> None:
    for c in range(len(classes)):
        for start in range(0, TILE, WIDE * lanes_of(shares)):
            at = c * TILE + start
            store(shares, at, load_wide(shares, at) + where_equal(load_wide(labels, start), classes[c], pull))


@lean
def softmax(shares: Floats, weights: Floats, factor: Floats, cost: Floats) -> None:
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


@lean
def power(shares: Floats, weights: Floats, m: float, plain: bool, own: Floats, factor: Floats, cost: Floats) -> bool:
    """Closenesses become shares, with w·uᵐ = share × factor; or w·u if `plain`. The cost is w Σ uᵐd².

    At m = 2 they stay as they are, and u = share × factor. False if a distance is too small beside `own` to be trusted.
    """
    least, doubt = least_distance(shares), filled_like(load_wide(shares, 0), 0)
    for start in range(0, TILE, WIDE * lanes_of(shares)):
        closest = total = load_wide(shares, start)
        for c in range(1, len(shares)):
            closeness = load_wide(shares, c * TILE + start)
            closest, total = maximum(closest, closeness), total + closeness
        doubt, weight = maximum(doubt, closest * load_wide(own, start)), load_wide(weights, start)
        if m == 2:
            inverse = 1 / total
            store(factor, start, inverse)
            store(cost, start, weight * maximum(inverse - least, 0))
            continue
        # Ratios to the nearest centre lie in [0, 1], so no power of them overflows.
        total = filled_like(total, 0)
        for c in range(len(shares)):
            ratio = load_wide(shares, c * TILE + start) / closest
            share = exp2(log2(maximum(ratio, least)) * (1 / (m - 1)))
            store(shares, c * TILE + start, share if plain else share * ratio)
            total = total + share
        softened = weight * exp2(log2(total) * (1 - m))
        store(factor, start, (weight if plain else softened) / total)
        store(cost, start, softened * (1 / closest - least))
    return not any_above(doubt, 1 / _MAX_CANCELLED)
