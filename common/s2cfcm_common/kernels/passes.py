"""One pass over a table, in each of the forms that the methods need."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.kernels import fused
from s2cfcm_common.kernels.compiler import in_parallel
from s2cfcm_common.kernels.partitions import winners
from s2cfcm_common.kernels.tiles import TILE, Tiles
from s2cfcm_common.scratch import blocks

_SHARES_AT_ONCE = 1 << 18  # stay in the cache
_BITS_PER_NAT = 1 / math.log(2)


@dataclass(frozen=True)
class Softmax:
    """Memberships ∝ exp(x · coefficients + bias), times exp(pull) on clusters of an object's label."""

    coefficients: Floats  # (clusters, features)
    bias: Floats  # (clusters,)
    classes: Integers | None = None  # (clusters,)
    pull: float = 0.0


@dataclass(frozen=True)
class Power:
    """Classical FCM memberships, ∝ distance^(−2 / (m − 1)). Missing cells add no distance."""

    centres: Floats  # (clusters, features)
    m: float = 2.0


@dataclass(frozen=True)
class Sums:
    """Sums over objects of s = w·u (w·uᵐ for `Power`), in float64."""

    mass: Floats  # Σ s, (clusters,)
    squares: Floats  # Σ s², (clusters,); not for `Power`
    first: Floats  # Σ s·x, (clusters, features)
    present: Floats  # Σ s over the cells that are not missing; broadcasts against `first`
    cost: float  # Σ w·ln Σ exp(score) for `Softmax`; the FCM objective for `Power`
    agreed: float  # Σ s of labelled objects in clusters of their own class

    @cached_property
    def support(self) -> Floats:
        """How many equal objects each centre is worth."""
        return np.divide(self.mass**2, self.squares, out=np.zeros(len(self.mass)), where=self.squares > 0)

    def centres(self, otherwise: Floats | float = 0.0) -> Floats:
        """The weighted means, and `otherwise` where nothing was summed."""
        fallback = np.full(self.first.shape, otherwise, np.float64)
        return np.divide(self.first, self.present, out=fallback, where=self.present > 0)


class Elsewhere(Protocol):
    """Holds a copy of some tiles, and calls `span_totals` where that copy is."""

    def __call__(self, rule: fused.Rule, spans: list[tuple[int, int]], /) -> list[Floats]: ...


def sums(tiles: Tiles, model: Softmax | Power, elsewhere: Elsewhere | None = None) -> Sums:
    """Find memberships and add them up, without ever storing them."""
    rule = _rule(tiles, model)
    if elsewhere is None:
        return _add_up(tiles, rule)
    first, *others = elsewhere(rule, _spans(tiles, rule))
    return _as_sums(tiles, rule, sum(others, first))


def span_totals(tiles: Tiles, rule: fused.Rule, span: tuple[int, int]) -> Floats:
    """What one span adds to `sums`."""
    return _span(tiles, rule, np.empty((0, 0), tiles.values.dtype), _totals_shape(tiles, rule), span)


def given_sums(tiles: Tiles, given: Floats, places: Integers | None = None) -> Sums:
    """Add up (objects, clusters) memberships that were found elsewhere. Object n's are row `places[n]`, or n."""
    if len(given) != tiles.objects:
        raise ValueError(f"{len(given)} rows of memberships were given for {tiles.objects} objects")
    rule = _bare_rule(tiles, fused.GIVEN, given.shape[1])

    def add(span: tuple[int, int]) -> Floats:
        part, objects = tiles.part(*span), slice(span[0] * TILE, span[1] * TILE)
        own = given[objects] if places is None else given.take(places[objects], axis=0)
        own = np.require(own, tiles.values.dtype, ["C", "W"])
        return _span(part, rule, own, _totals_shape(tiles, rule), (0, len(part.values)))

    first, *others = in_parallel(add, _spans(tiles, rule))
    return _as_sums(tiles, rule, sum(others, first))


def second_moment(tiles: Tiles) -> Floats:
    """Σ w·x·xᵀ, (features, features)."""
    moment = _add_up(tiles, _bare_rule(tiles, fused.FEATURES, tiles.features)).first
    return (moment + moment.T) / 2


def memberships(tiles: Tiles, model: Softmax | Power) -> Floats:
    """(objects, clusters) memberships, in the tiles' precision."""
    rule = _rule(tiles, model)
    shape, dtype = (tiles.objects, len(rule.bias)), tiles.values.dtype
    found = tiles.new(shape, dtype) if tiles.stored else np.empty(shape, dtype)
    _run(tiles, rule, found, (0, 0))
    return found


def each_block(tiles: Tiles, model: Softmax | Power, use: Callable[[slice, Floats], None]) -> None:
    """Hand the memberships of each run of objects to `use`, on all cores, while they are still in the cache."""
    rule = _rule(tiles, model)

    def find(block: slice) -> None:
        part = tiles.part(block.start // TILE, -(-block.stop // TILE))
        shares = np.empty((part.objects, len(rule.bias)), part.values.dtype)
        _span(part, rule, shares, (0, 0), (0, len(part.values)))
        use(block, shares)

    in_parallel(find, blocks(tiles.objects, TILE * -(-_SHARES_AT_ONCE // (TILE * max(2, len(rule.bias))))))


def nearest(tiles: Tiles, model: Softmax | Power) -> Integers:
    """Each object's best cluster."""
    found = tiles.new((tiles.objects,), np.int16)
    each_block(tiles, model, lambda block, shares: found.__setitem__(block, winners(shares)))
    return found


def _bare_rule(tiles: Tiles, form: int, clusters: int) -> fused.Rule:
    unused = np.zeros(clusters, tiles.values.dtype)
    return fused.Rule(form, np.empty((0, 0), unused.dtype), unused, unused, 0.0)


def _rule(tiles: Tiles, model: Softmax | Power) -> fused.Rule:
    dtype = tiles.values.dtype
    vectors = model.centres if isinstance(model, Power) else model.coefficients * _BITS_PER_NAT
    if not len(vectors) or vectors.shape[1] != tiles.features:  # the kernel checks no bounds
        raise ValueError(f"a model of shape {vectors.shape} does not fit {tiles.features} features")
    vectors, unused = np.array(vectors, dtype, order="C"), np.zeros(len(vectors), dtype)
    if isinstance(model, Power):
        return fused.Rule(fused.POWER, vectors, unused, unused, float(model.m))
    bias = (model.bias * _BITS_PER_NAT).astype(dtype).reshape(len(vectors))
    classes = unused[:0] if model.classes is None else model.classes.astype(dtype).reshape(len(vectors))
    return fused.Rule(fused.SOFTMAX, vectors, bias, classes, model.pull * _BITS_PER_NAT)


def _add_up(tiles: Tiles, rule: fused.Rule) -> Sums:
    return _as_sums(tiles, rule, _run(tiles, rule, np.empty((0, 0), tiles.values.dtype), _totals_shape(tiles, rule)))


def _totals_shape(tiles: Tiles, rule: fused.Rule) -> tuple[int, int]:
    return len(rule.bias), fused.FIRST + tiles.features * (1 + tiles.incomplete)


def _as_sums(tiles: Tiles, rule: fused.Rule, totals: Floats) -> Sums:
    end = fused.FIRST + tiles.features
    mass, cost = totals[:, fused.MASS], float(totals[0, fused.COST])
    return Sums(
        mass=mass,
        squares=totals[:, fused.SQUARES],
        first=totals[:, fused.FIRST : end],
        present=totals[:, end:] if tiles.incomplete else mass[:, None],
        cost=cost / _BITS_PER_NAT if rule.form == fused.SOFTMAX else cost,
        agreed=float(totals[0, fused.AGREED]),
    )


def _run(tiles: Tiles, rule: fused.Rule, shares: Floats, shape: tuple[int, int]) -> Floats:
    first, *others = in_parallel(lambda span: _span(tiles, rule, shares, shape, span), _spans(tiles, rule))
    return sum(others, first)


def _spans(tiles: Tiles, rule: fused.Rule) -> list[tuple[int, int]]:
    return tiles.spans(-(-len(rule.bias) // 16))


def _span(tiles: Tiles, rule: fused.Rule, shares: Floats, shape: tuple[int, int], span: tuple[int, int]) -> Floats:
    totals = np.zeros(shape)
    fused.fused_pass(tiles.values, tiles.weights, tiles.labels, tiles.incomplete, rule, shares, totals, span)
    return totals
