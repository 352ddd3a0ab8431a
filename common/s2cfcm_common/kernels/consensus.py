"""The coordinator's pass in the columns layout: every site's partition from all sites' memberships.

Objects arrive in the order of their keyed hashes. So that no result depends on the key, each
object's contribution is rounded to a grid on which float64 sums are exact in any order.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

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
    """Partition i ∝ exp(bias[i] − Σ gain × codes[heard]) over i's links, times exp(pull) on an object's own class."""

    starts: Integers  # (partitions + 1,): where each one's links begin
    heard: Integers  # (links,)
    gains: Floats  # (links,)
    bias: Floats  # (partitions, clusters)
    classes: Floats  # (clusters,)
    pull: float


class _Blends(NamedTuple):
    """A matrix in compressed rows."""

    starts: Integers
    partitions: Integers
    weights: Floats


@dataclass(frozen=True)
class PartitionSums:
    mass: Floats  # Σ w·u, (partitions, clusters)
    codes: Floats  # Σ w·u·code / 255, (links,)
    entropy: Floats  # Σ w·u·ln u, (partitions,)
    agreed: Floats  # Σ w·u of labelled objects in their own class, (partitions,)


@step
def _partition(tile: Floats, labels: Floats, rule: Partitions, i: int, u: Floats, entropy: Floats) -> None:
    clusters = tile.shape[1]
    best = filled_like(load_wide(labels, 0), -np.inf)
    for c in range(clusters):
        score = where_equal(load_wide(labels, 0), rule.classes[c], rule.pull / _LN2) + rule.bias[i, c] / _LN2
        for link in range(rule.starts[i], rule.starts[i + 1]):
            code = load_wide(tile, (rule.heard[link] * clusters + c) * _LANES)
            score = multiply_add(code, rule.gains[link] * (-1 / _LN2), score)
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


@step
def _add_sums(tile: Floats, label: Floats, weight: Floats, rule: Partitions, i: int, u: Floats, sums: Floats) -> None:
    """Partition i's mass and agreement, and how far it lies from each site that it hears."""
    clusters, w = len(u), load_wide(weight, 0)
    agreed = filled_like(w, 0)
    for c in range(clusters):
        share = load_wide(u, c * _LANES) * w
        _add_exactly(sums, i * (clusters + 2) + c, share)
        agreed = agreed + where_equal(load_wide(label, 0), rule.classes[c], share)
    _add_exactly(sums, i * (clusters + 2) + clusters, agreed)
    for link in range(rule.starts[i], rule.starts[i + 1]):
        heard = filled_like(w, 0)
        for c in range(clusters):
            code = load_wide(tile, (rule.heard[link] * clusters + c) * _LANES)
            heard = multiply_add(load_wide(u, c * _LANES), code, heard)
        _add_exactly(sums, len(rule.bias) * (clusters + 2) + link, heard * w * (1 / 255))


@step
def _write_blends(u: Floats, blends: _Blends, first: int, mixed: Floats, out: Floats) -> None:
    clusters = u.shape[1]
    for row in range(len(out)):
        for c in range(clusters):
            total = filled_like(load_wide(u, 0), 0)
            for at in range(blends.starts[row], blends.starts[row + 1]):
                share = load_wide(u, (blends.partitions[at] * clusters + c) * _LANES)
                total = multiply_add(share, blends.weights[at], total)
            store(mixed, c * _LANES, total)
        for k in range(min(_LANES, out.shape[1] - first)):
            for c in range(clusters):
                out[row, first + k, c] = mixed[c, k]


@kernel
def _consensus(
    codes: Integers, labels: Integers, weights: Floats, rule: Partitions, blends: _Blends, out: Floats, start: int
) -> Floats:
    """Write `out` if it has rows. Else return each partition's masses, agreement and entropy, then each link's sum."""
    (sites, objects, clusters), partitions = codes.shape, len(rule.bias)
    tile, u = np.zeros((sites, clusters, _LANES)), np.zeros((partitions, clusters, _LANES))
    label, weight, entropy, mixed = np.zeros(_LANES), np.zeros(_LANES), np.zeros(_LANES), np.zeros((clusters, _LANES))
    sums = np.zeros((partitions * (clusters + 2) + len(rule.heard), _LANES))
    for first in range(start, min(start + _SPAN, objects), _LANES):
        count = min(_LANES, objects - first)
        for k in range(_LANES):
            label[k] = labels[first + k] if k < count else -1
            weight[k] = weights[first + k] if k < count and len(weights) else 0.0
        for j in range(sites):
            for k in range(count):
                for c in range(clusters):
                    tile[j, c, k] = codes[j, first + k, c]
        for i in range(partitions):
            _partition(tile, label, rule, i, u[i], entropy)
            if not len(out):
                _add_sums(tile, label, weight, rule, i, u[i], sums)
                _add_exactly(sums, (i + 1) * (clusters + 2) - 1, load_wide(entropy, 0) * load_wide(weight, 0))
        _write_blends(u, blends, first, mixed, out)
    return sums


def partition_sums(codes: Integers, labels: Integers, weights: Floats, rule: Partitions) -> PartitionSums:
    """codes: (sites, objects, clusters) bytes. The objects' weights sum to at most 1."""
    totals = _run(codes, labels, weights, rule, csr_array((0, len(rule.bias))))[0]
    own, links = np.split(totals, [len(totals) - len(rule.heard)])
    own = own.reshape(len(rule.bias), -1)
    return PartitionSums(mass=own[:, :-2], codes=links, entropy=own[:, -1], agreed=own[:, -2])


def blended(codes: Integers, labels: Integers, rule: Partitions, blends: Any) -> Floats:
    """(blends, objects, clusters) in float32. Each row of `blends`, dense or sparse, weighs the partitions."""
    return _run(codes, labels, np.empty(0), rule, csr_array(blends))[1]


def _run(codes: Integers, labels: Integers, weights: Floats, rule: Partitions, matrix: Any) -> tuple[Floats, Floats]:
    out = np.empty((matrix.shape[0], *codes.shape[1:]), np.float32)
    blends = _Blends(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data.astype(np.float64))
    labels = labels.astype(np.int32, copy=False)
    parts = in_parallel(
        lambda start: _consensus(codes, labels, weights, rule, blends, out, start).sum(1), range(0, len(labels), _SPAN)
    )
    return np.sum(parts, axis=0), out
