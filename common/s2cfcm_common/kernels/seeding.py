"""Greedy k-means++, and a local search that mends the seeds it got wrong.

Points are stored feature by feature, so that distances vectorise. Every draw is made by
cumulative weight, which makes a point of weight 2 the same as two neighbouring copies of it.
"""

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.kernels.compiler import kernel, step

_CLEARLY = 1e-9  # a gain smaller than this share is rounding
_LLOYD_STEPS = 2


@step
def _measure(columns: Floats, centre: Floats, squared: Floats) -> None:
    squared[:] = 0
    for f in range(len(columns)):
        cells, place = columns[f], centre[f]
        for n in range(len(squared)):
            squared[n] += (cells[n] - place) * (cells[n] - place)


@step
def _copy(source: Floats, target: Floats) -> None:
    for k in range(len(target)):  # slice assignment takes seconds to compile
        target[k] = source[k]


@step
def _accumulate(weights: Floats, nearest: Floats, need: Floats) -> float:
    total = 0.0
    for n in range(len(need)):
        total += weights[n] * nearest[n]
        need[n] = total
    return total


@step
def _draw(columns: Floats, need: Floats, chance: float, point: Floats) -> None:
    low, high, target = 0, len(need) - 1, chance * need[-1]
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if need[middle] > target else (middle + 1, high)
    for f in range(len(point)):
        point[f] = columns[f, low]


@step
def _rank(squared: Floats, owner: Integers, nearest: Floats, second: Floats) -> None:
    nearest[:], second[:] = np.inf, np.inf
    for c in range(len(squared)):
        row = squared[c]
        for n in range(len(owner)):
            distance, least = row[n], nearest[n]
            owner[n] = c if distance < least else owner[n]
            second[n], nearest[n] = min(second[n], max(distance, least)), min(distance, least)


@step
def _recentre(columns: Floats, weights: Floats, owner: Integers, seeds: Floats, squared: Floats) -> None:
    mass, first = np.zeros(len(seeds)), np.zeros(seeds.shape)
    for n in range(len(owner)):
        c, weight = owner[n], weights[n]
        mass[c] += weight
        for f in range(len(columns)):
            first[c, f] += weight * columns[f, n]
    for c in range(len(seeds)):
        if mass[c] > 0:
            for f in range(len(columns)):
                seeds[c, f] = first[c, f] / mass[c]
        _measure(columns, seeds[c], squared[c])


@kernel
def greedy_seeds(columns: Floats, weights: Floats, chances: Floats) -> Floats:
    """One seed for each row of (seeds, trials) uniform `chances`, or fewer if the points run out."""
    count, size = len(chances), len(weights)
    seeds, point = np.zeros((count, len(columns))), np.zeros(len(columns))
    nearest, need, trial, kept = np.ones(size), np.zeros(size), np.zeros(size), np.zeros(size)
    for c in range(count):
        if not _accumulate(weights, nearest, need) > 0:
            return seeds[:c]
        if c == 0:
            nearest[:] = np.inf
        least = np.inf
        for chance in chances[c, : chances.shape[1] if c else 1]:
            _draw(columns, need, chance, point)
            _measure(columns, point, trial)
            left = 0.0
            for n in range(size):
                trial[n] = min(trial[n], nearest[n])
                left += weights[n] * trial[n]
            if left < least * (1 - _CLEARLY):
                least, kept, trial = left, trial, kept
                _copy(point, seeds[c])
        nearest, kept = kept, nearest
    return seeds


@kernel
def mend_seeds(columns: Floats, weights: Floats, seeds: Floats, chances: Floats) -> None:
    """For each row of `chances`, try moving the least useful seed to badly served points; then take k-means steps."""
    count, size = len(seeds), len(weights)
    squared, owner, loss = np.zeros((count, size)), np.zeros(size, np.intp), np.zeros(count)
    nearest, second, need, trial = np.zeros(size), np.zeros(size), np.zeros(size), np.zeros(size)
    point = np.zeros(len(columns))
    for c in range(count):
        _measure(columns, seeds[c], squared[c])
    _rank(squared, owner, nearest, second)
    for sweep in range(len(chances) + 1):
        for _ in range(_LLOYD_STEPS):
            _recentre(columns, weights, owner, seeds, squared)
            _rank(squared, owner, nearest, second)
        if sweep == len(chances) or count == 1:
            return
        total, moved = _accumulate(weights, nearest, need), False
        for chance in chances[sweep]:
            _draw(columns, need, chance, point)
            _measure(columns, point, trial)
            left, spare = 0.0, 0
            loss[:] = 0
            for n in range(size):
                served = min(trial[n], nearest[n])
                left += weights[n] * served
                loss[owner[n]] += weights[n] * (min(trial[n], second[n]) - served)
            for c in range(count):
                spare = c if loss[c] < loss[spare] else spare
            if left + loss[spare] < total * (1 - _CLEARLY):
                _copy(point, seeds[spare])
                _copy(trial, squared[spare])
                _rank(squared, owner, nearest, second)
                total, moved = _accumulate(weights, nearest, need), True
        if not moved:
            return
