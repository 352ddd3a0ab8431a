"""The coordinator's pass in the columns layout: every site's partition from all sites' memberships.

Objects arrive in the order of their keyed hashes. So that no result depends on the key, each
object's contribution is rounded to a grid on which float64 sums are exact in any order.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.kernels.compiler import in_parallel, kernel, step
from s2cfcm_common.kernels.tiles import TILE
from s2cfcm_common.kernels.vectors import (
    REGISTER_BYTES,
    WIDE,
    exp2,
    filled_like,
    load_wide,
    log2,
    maximum,
    multiply_add,
    store,
    where_equal,
)

_LANES = WIDE * REGISTER_BYTES // 8
_ROUNDER = 48.0  # adding and subtracting it rounds to 2⁻⁴⁷, on which sums below 64 are exact
_SPAN = 64 * TILE
_LN2 = math.log(2)


class Partitions(NamedTuple):
    """Partition i ∝ exp(bias[i] − Σ_j gains[i, j] × codes[j]), times exp(pull) on an object's own class."""

    gains: Floats  # (partitions, sites)
    bias: Floats  # (partitions, clusters)
    classes: Floats  # (clusters,)
    pull: float


@dataclass(frozen=True)
class PartitionSums:
    mass: Floats  # Σ w·u, (partitions, clusters)
    codes: Floats  # Σ w·u·code / 255, (partitions, sites)
    entropy: Floats  # Σ w·u·ln u, (partitions,)
    agreed: Floats  # Σ w·u of labelled objects in their own class, (partitions,)


@step
def _partition(tile: Floats, labels: Floats, rule: Partitions, i: int, u: Floats, entropy: Floats) -> None:
    sites, clusters, _ = tile.shape
    best = filled_like(load_wide(labels, 0), -np.inf)
    for c in range(clusters):
        score = where_equal(load_wide(labels, 0), rule.classes[c], rule.pull / _LN2) + rule.bias[i, c] / _LN2
        for j in range(sites):
            score = multiply_add(load_wide(tile, (j * clusters + c) * _LANES), rule.gains[i, j] * (-1 / _LN2), score)
        store(u, c * _LANES, score)
        best = maximum(best, score)
    total = mean = filled_like(best, 0)
    for c in range(clusters):
        score = load_wide(u, c * _LANES) - best
        share = exp2(score)
        store(u, c * _LANES, share)
        total, mean = total + share, multiply_add(share, score, mean)
    inverse = 1 / total
    for c in range(clusters):
        store(u, c * _LANES, load_wide(u, c * _LANES) * inverse)
    store(entropy, 0, (mean * inverse - log2(total)) * _LN2)


@step
def _add_exactly(sums: Floats, at: int, addend: Floats) -> None:
    store(sums, at * _LANES, load_wide(sums, at * _LANES) + ((addend + _ROUNDER) - _ROUNDER))


@kernel
def _consensus(
    codes: Integers,
    labels: Integers,
    weights: Floats,
    rule: Partitions,
    blend: Floats,
    out: Floats,
    start: int,
) -> Floats:
    (sites, objects, clusters), partitions = codes.shape, len(rule.gains)
    tile, u = np.zeros((sites, clusters, _LANES)), np.zeros((partitions, clusters, _LANES))
    label, weight, entropy, mixed = np.zeros(_LANES), np.zeros(_LANES), np.zeros(_LANES), np.zeros(_LANES)
    columns = clusters + sites + 2
    sums = np.zeros((partitions, columns, _LANES))
    for first in range(start, min(start + _SPAN, objects), _LANES):
        count = min(_LANES, objects - first)
        for k in range(_LANES):
            label[k], weight[k] = (labels[first + k], weights[first + k]) if k < count else (-1, 0.0)
        for j in range(sites):
            for k in range(count):
                for c in range(clusters):
                    tile[j, c, k] = codes[j, first + k, c]
        w = load_wide(weight, 0)
        zero = filled_like(w, 0)
        for i in range(partitions):
            _partition(tile, label, rule, i, u[i], entropy)
            if len(out):
                continue
            agreed = zero
            for c in range(clusters):
                share = load_wide(u, (i * clusters + c) * _LANES) * w
                _add_exactly(sums, i * columns + c, share)
                agreed = agreed + where_equal(load_wide(label, 0), rule.classes[c], share)
            for j in range(sites):
                heard = zero
                for c in range(clusters):
                    code = load_wide(tile, (j * clusters + c) * _LANES)
                    heard = multiply_add(load_wide(u, (i * clusters + c) * _LANES), code, heard)
                _add_exactly(sums, i * columns + clusters + j, heard * w * (1 / 255))
            _add_exactly(sums, (i + 1) * columns - 2, load_wide(entropy, 0) * w)
            _add_exactly(sums, (i + 1) * columns - 1, agreed)
        for row in range(len(out)):
            for c in range(clusters):
                total = zero
                for i in range(partitions):
                    total = multiply_add(load_wide(u, (i * clusters + c) * _LANES), blend[row, i], total)
                store(mixed, 0, total)
                for k in range(count):
                    out[row, first + k, c] = mixed[k]
    return sums


def partition_sums(codes: Integers, labels: Integers, weights: Floats, rule: Partitions) -> PartitionSums:
    """codes: (sites, objects, clusters) bytes. The objects' weights sum to at most 1."""
    totals, clusters = _run(codes, labels, weights, rule, np.empty((0, 0)))[0], codes.shape[2]
    return PartitionSums(totals[:, :clusters], totals[:, clusters:-2], totals[:, -2], totals[:, -1])


def blended(codes: Integers, labels: Integers, rule: Partitions, blend: Floats) -> Floats:
    """(blends, objects, clusters) in float32: each row of `blend` weighs the partitions."""
    return _run(codes, labels, np.zeros(len(labels)), rule, blend)[1]


def _run(codes: Integers, labels: Integers, weights: Floats, rule: Partitions, blend: Floats) -> tuple[Floats, Floats]:
    out = np.empty((len(blend), *codes.shape[1:]), np.float32)
    gains, bias, classes, blend = (np.array(array, np.float64, order="C") for array in (*rule[:3], blend))
    rule, labels = Partitions(gains, bias, classes, float(rule.pull)), labels.astype(np.int32)
    parts = in_parallel(
        lambda start: _consensus(codes, labels, weights, rule, blend, out, start).sum(2),
        range(0, len(labels), _SPAN),
    )
    return np.sum(parts, axis=0), out
