"""The fused pass: scores, memberships and weighted sums, one tile of objects at a time.

`shares` is the only objects × clusters storage, and it holds one tile: first the scores, then
the memberships, then the memberships times the weights. Callers use `passes`.
"""

from typing import NamedTuple

import numpy as np

from s2cfcm_common.arrays import Floats
from s2cfcm_common.kernels.compiler import kernel, lean
from s2cfcm_common.kernels.products import add_moments, aligned_zeros, carry, linear_scores, running_sums
from s2cfcm_common.kernels.shares import exact_closeness, power, pull_to_labels, softmax, squared_norms
from s2cfcm_common.kernels.tiles import TILE
from s2cfcm_common.kernels.vectors import (
    WIDE,
    cells_at,
    filled_like,
    folded,
    lanes_of,
    load,
    load_wide,
    minimum,
    multiply_add,
    store,
    where_equal,
)

# Where memberships come from: a softmax, FCM's power law, the caller, or the features themselves.
SOFTMAX, POWER, GIVEN, FEATURES = range(4)
# The columns of the totals, before one for each feature.
MASS, SQUARES, COST, AGREED, FIRST = range(5)
TILES_BETWEEN_CARRIES = 256
_MIN_EXPANDED = 8  # features


class Rule(NamedTuple):
    """How to find memberships. Arrays have the tiles' precision."""

    form: int
    vectors: Floats  # (clusters, features): base-2 score coefficients, or centres
    bias: Floats  # (clusters,)
    classes: Floats  # (clusters,): the label that pulls an object to each cluster
    parameter: float  # the pull of a label, or the fuzzifier m


class _Table(NamedTuple):
    values: Floats
    weights: Floats
    labels: Floats
    incomplete: bool


class _PassBuffers(NamedTuple):
    ones: Floats  # (TILE,), as are the next three
    factor: Floats
    cost: Floats
    own: Floats  # |x|²
    shares: Floats  # (clusters, TILE)
    split: Floats  # (2 × features, TILE), if cells are missing
    running: Floats  # the totals, lane by lane
    doubled: Floats  # −2v, if distances are expanded
    norms: Floats  # |v|²


@lean
def _add_masses(shares: Floats, factor: Floats, weights: Floats, cost: Floats, running: Floats) -> None:
    """Multiply the shares by their factors, and add up these, their squares and the costs.

    Given `weights`, each product is first squared and weighted, and squares are not added up.
    """
    columns, lanes = running.shape[1], lanes_of(running)
    for c in range(len(shares)):
        mass = squares = filled_like(load_wide(shares, 0), 0)
        for start in range(0, TILE, WIDE * lanes):
            share = load_wide(shares, c * TILE + start) * load_wide(factor, start)
            if len(weights):
                share = share * share * load_wide(weights, start)
            else:
                squares = multiply_add(share, share, squares)
            store(shares, c * TILE + start, share)
            mass = mass + share
        at = c * columns * lanes
        store(running, at + MASS * lanes, load(running, at + MASS * lanes) + folded(mass))
        store(running, at + SQUARES * lanes, load(running, at + SQUARES * lanes) + folded(squares))
    total = load(cost, 0)
    for start in range(lanes, TILE, lanes):
        total = total + load(cost, start)
    store(running, COST * lanes, load(running, COST * lanes) + total)


@lean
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


@lean
def _write_memberships(shares: Floats, factor: Floats, out: Floats) -> None:
    for c in range(len(shares)):
        for start in range(0, TILE, lanes_of(shares)):
            store(shares, c * TILE + start, minimum(load(shares, c * TILE + start) * load(factor, start), 1))
    for k in range(len(out)):
        for c in range(len(shares)):
            out[k, c] = cells_at(shares, c * TILE + k)


@lean
def _split_missing(x: Floats, split: Floats) -> None:
    """The cells with 0 for missing, then as many rows that are 1 where a cell is present."""
    for at in range(0, x.size, lanes_of(x)):
        cells = load(x, at)
        store(split, at, where_equal(cells, cells, cells))
        store(split, x.size + at, where_equal(cells, cells, 1))


@lean
def _each_tile(
    table: _Table, rule: Rule, work: _PassBuffers, memberships: Floats, totals: Floats, span: tuple[int, int]
) -> None:
    shares, factor, cost, own, nothing = work.shares, work.factor, work.cost, work.own, work.own[:0]
    writing, credit = totals.size == 0, 0
    expanding, squaring = len(work.doubled) > 0, rule.form == POWER and rule.parameter == 2
    for tile in range(span[0], span[1]):
        x, start = table.values[tile], tile * TILE
        weight = work.ones if writing else table.weights[start : start + TILE]
        labels, present = table.labels[start : start + TILE], min(TILE, len(memberships) - start)
        if rule.form == SOFTMAX:
            linear_scores(x, rule.vectors, rule.bias, nothing, shares, len(x))
            if len(labels):
                pull_to_labels(labels, rule.classes, rule.parameter, shares)
            softmax(shares, weight, factor, cost)
        elif rule.form == POWER:
            expanded = expanding
            if expanded:  # |x|² − 2x·v + |v|² is half the work, but may cancel too much
                squared_norms(x, own)
                linear_scores(x, work.doubled, work.norms, own, shares, len(x))
                expanded = power(shares, weight, rule.parameter, writing, own, factor, cost)
            if not expanded:
                exact_closeness(x, rule.vectors, table.incomplete, shares)
                power(shares, weight, rule.parameter, writing, own, factor, cost)
            credit += 1 if expanded else -2
            expanding &= credit > -8  # tight clusters would have every tile done twice
        else:
            for c in range(len(shares)):
                for k in range(present if rule.form == GIVEN else TILE):
                    shares[c, k] = memberships[start + k, c] if rule.form == GIVEN else x[c, k]

        if writing:
            _write_memberships(shares, factor, memberships[start : start + present])
            continue
        if table.incomplete:
            _split_missing(x, work.split)
        scaling = factor if rule.form <= POWER else weight
        _add_masses(shares, scaling, weight if squaring else nothing, cost, work.running)
        if rule.form == SOFTMAX and len(labels):
            _add_agreement(shares, labels, rule.classes, work.running)
        cells = work.split if table.incomplete else x
        add_moments(shares, cells, work.running, FIRST, len(cells), True)
        if (tile + 1) % TILES_BETWEEN_CARRIES == 0 or tile + 1 == span[1]:
            carry(work.running, totals)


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
    features, clusters = values.shape[1], len(rule.bias)
    expanding = rule.form == POWER and features >= _MIN_EXPANDED and not incomplete and totals.size > 0
    doubled, norms = np.zeros((clusters * expanding, features), values.dtype), np.zeros(clusters, values.dtype)
    for c in range(len(doubled)):
        for f in range(features):
            doubled[c, f] = -2 * rule.vectors[c, f]
            norms[c] += rule.vectors[c, f] ** 2
    rows = aligned_zeros((4 + clusters + 2 * features * incomplete) * TILE, values).reshape(-1, TILE)
    rows[0] = 1
    running = running_sums(len(totals), totals.shape[1], values)
    shares, split = rows[4 : 4 + clusters], rows[4 + clusters :]
    work = _PassBuffers(rows[0], rows[1], rows[2], rows[3], shares, split, running, doubled, norms)
    _each_tile(_Table(values, weights, labels, incomplete), rule, work, memberships, totals, span)
