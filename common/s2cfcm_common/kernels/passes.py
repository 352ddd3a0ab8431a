"""One pass over a table, in each of the forms that the methods need."""

import math
from dataclasses import dataclass

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.kernels import fused
from s2cfcm_common.kernels.compiler import in_parallel
from s2cfcm_common.kernels.tiles import Tiles

_TILES_AT_ONCE = 1024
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
    squares: Floats  # Σ s², (clusters,)
    first: Floats  # Σ s·x, (clusters, features)
    present: Floats  # Σ s over the cells that are not missing; broadcasts against `first`
    cost: float  # Σ w·ln Σ exp(score) for `Softmax`; the FCM objective for `Power`
    agreed: float  # Σ s of labelled objects in clusters of their own class

    @property
    def support(self) -> Floats:
        """How many equal objects each centre is worth."""
        return np.divide(self.mass**2, self.squares, out=np.zeros_like(self.mass), where=self.squares > 0)

    def centres(self, otherwise: Floats) -> Floats:
        """The weighted means, and `otherwise` where nothing was summed."""
        fallback = np.array(np.broadcast_to(otherwise, self.first.shape), np.float64)
        return np.divide(self.first, self.present, out=fallback, where=self.present > 0)


def sums(tiles: Tiles, model: Softmax | Power) -> Sums:
    """Find memberships and add them up, without ever storing them."""
    return _add_up(tiles, _rule(tiles, model))


def given_sums(tiles: Tiles, given: Floats) -> Sums:
    """Add up (objects, clusters) memberships that were found elsewhere."""
    if len(given) != tiles.objects:
        raise ValueError(f"{len(given)} rows of memberships were given for {tiles.objects} objects")
    rule = _bare_rule(tiles, fused.GIVEN, given.shape[1])
    return _add_up(tiles, rule, np.require(given, tiles.values.dtype, ["C", "W"]))


def second_moment(tiles: Tiles) -> Floats:
    """Σ w·x·xᵀ, (features, features)."""
    moment = _add_up(tiles, _bare_rule(tiles, fused.FEATURES, tiles.features)).first
    return (moment + moment.T) / 2


def memberships(tiles: Tiles, model: Softmax | Power) -> Floats:
    """(objects, clusters) memberships, in the tiles' precision."""
    rule = _rule(tiles, model)
    found = np.empty((tiles.objects, len(rule.bias)), tiles.values.dtype)
    _run(tiles, rule, found, (0, 0))
    return found


def nearest(tiles: Tiles, model: Softmax | Power) -> Integers:
    """Each object's best cluster."""
    parts = (tiles.part(first, first + _TILES_AT_ONCE) for first in range(0, len(tiles.values), _TILES_AT_ONCE))
    return np.concatenate([memberships(part, model).argmax(1).astype(np.int16) for part in parts])


def _bare_rule(tiles: Tiles, form: int, clusters: int) -> fused.Rule:
    unused = np.zeros(clusters, tiles.values.dtype)
    return fused.Rule(form, np.empty((0, 0), unused.dtype), unused, unused, 0.0)


def _rule(tiles: Tiles, model: Softmax | Power) -> fused.Rule:
    dtype = tiles.values.dtype
    vectors = model.centres if isinstance(model, Power) else model.coefficients * _BITS_PER_NAT
    if not len(vectors) or vectors.shape[1] != tiles.features:  # the kernel checks no bounds
        raise ValueError(f"a model of shape {vectors.shape} does not fit {tiles.features} features")
    rule = _bare_rule(tiles, fused.POWER, len(vectors))._replace(vectors=np.array(vectors, dtype, order="C"))
    if isinstance(model, Power):
        return rule._replace(parameter=float(model.m))
    return rule._replace(
        form=fused.SOFTMAX,
        bias=(model.bias * _BITS_PER_NAT).astype(dtype).reshape(len(vectors)),
        classes=rule.classes[:0] if model.classes is None else model.classes.astype(dtype).reshape(len(vectors)),
        parameter=model.pull * _BITS_PER_NAT,
    )


def _add_up(tiles: Tiles, rule: fused.Rule, given: Floats | None = None) -> Sums:
    if given is None:
        given = np.empty((0, 0), tiles.values.dtype)
    end = fused.FIRST + tiles.features
    totals = _run(tiles, rule, given, (len(rule.bias), end + tiles.features * tiles.incomplete))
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
    def add_span(span: tuple[int, int]) -> Floats:
        totals = np.zeros(shape)
        fused.fused_pass(tiles.values, tiles.weights, tiles.labels, tiles.incomplete, rule, shares, totals, span)
        return totals

    first, *others = in_parallel(add_span, tiles.spans(-(-len(rule.bias) // 16)))
    return sum(others, first)
