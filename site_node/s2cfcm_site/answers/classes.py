"""Answers about a site's labels."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from s2cfcm_common.arrays import Flags, Floats
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.mixture import predictor
from s2cfcm_common.mixture.em import Mixture
from s2cfcm_common.mixture.predictor import Blend, RidgeDiscriminant, blended, softmax
from s2cfcm_common.names import fold
from s2cfcm_common.privacy.streams import Stream, subkey
from s2cfcm_common.protocol.forms import MalformedError
from s2cfcm_common.queries import classes as queries
from s2cfcm_common.queries.classes import BUCKETS, HASHES, HoldOut
from s2cfcm_common.scratch import blocks
from s2cfcm_site.answers.fitting import require_sound
from s2cfcm_site.answers.workspace import Labelled, Workspace
from s2cfcm_site.preparing.describing import level_counts

_MAX_MULTIPLE = 1 << 20


def class_counts(workspace: Workspace, query: queries.ClassCounts, _: tuple[str, ...]) -> dict[str, ArrayLike]:
    counts = np.zeros(HASHES * BUCKETS)
    for name, count in _unnamed(workspace, query.named):
        counts[_buckets(workspace, fold(name), BUCKETS)] += min(count, math.ceil(workspace.rules.min_support))
    return {"counts": counts}


def class_names(workspace: Workspace, query: queries.ClassNames, _: tuple[str, ...]) -> dict[str, ArrayLike]:
    _hashes, size, width = query.statistics()["slots"].shape
    slots = np.zeros((HASHES * size, width))
    for name, _count in _unnamed(workspace, query.named):
        content = queries.sealed(name)
        if content and np.isin(_buckets(workspace, fold(name), BUCKETS), query.full).all():
            # The multiple is skewed over many sizes, so that a sum of them does not tell how many sites gave one.
            draw = Stream(subkey(workspace.rules.table_key, b"multiple", content)).uniform(1)[0]
            slots[_buckets(workspace, name, size)] += round(_MAX_MULTIPLE**draw) * np.array([1, *content])
    return {"slots": slots}


def _unnamed(workspace: Workspace, named: tuple[str, ...]) -> Iterator[tuple[str, int]]:
    labels, known = workspace.table.labels, set(map(fold, named))
    pairs = zip(labels.levels, level_counts(labels), strict=True) if labels else ()
    return ((name, count) for name, count in pairs if count and fold(name) not in known)


def _buckets(workspace: Workspace, name: str, size: int) -> list[int]:
    """One in each of the hashes' runs of `size`."""
    words = Stream(subkey(workspace.sketch_key, name.encode())).words(HASHES).tolist()
    return [row * size + word % size for row, word in enumerate(words)]


def basis_moments(workspace: Workspace, query: queries.BasisMoments, classes: tuple[str, ...]) -> dict[str, ArrayLike]:
    second = np.zeros((query.basis.size, query.basis.size))
    for rows, weights, _ in _in_blocks(workspace.tiles(classes, "sample")[0]):
        terms = _clipped(query.basis.terms(rows), query.squared_radius)
        second += terms.T @ (weights * terms)
    return {"second": second}


def residuals(workspace: Workspace, query: queries.Residuals, classes: tuple[str, ...]) -> dict[str, ArrayLike]:
    _require_fit(query.discriminant, query.whitening, classes)
    gradient = np.zeros((len(query.whitening), len(classes)))
    for rows, weights, labels in _in_blocks(workspace.tiles(classes, "labelled")[0]):
        terms = query.discriminant.basis.terms(rows)
        errors = (labels[:, None] == np.arange(len(classes))) - query.discriminant.scores(terms)
        whitened = _clipped(terms @ query.whitening.T, query.squared_radius)
        gradient += whitened.T @ (weights * _clipped(errors, queries.MAX_RESIDUAL**2))
    return {"gradient": gradient}


def validate(workspace: Workspace, query: queries.Validate, classes: tuple[str, ...]) -> dict[str, ArrayLike]:
    require_sound(workspace, query.mixture, classes)
    points = workspace.points(classes)
    shape = len(query.sharpnesses), len(query.gains), len(query.weights)
    likelihoods, scores = _held_out(points, query.mixture, query.blends, query.hold_out)
    # Class by class in memory, since NumPy is slow along short rows.
    likelihoods = np.asfortranarray(likelihoods)
    targets = np.asfortranarray(points.labels[:, None] == np.arange(query.mixture.clusters))
    probabilities = [
        softmax(gain * np.asfortranarray(own) + blend.bias)
        for blend, own in zip(query.blends, scores, strict=True)
        for gain in query.gains
    ]
    weights, brier = points.labelled.weights[: len(targets)], np.zeros(shape)
    for i, sharpness in enumerate(query.sharpnesses):
        memberships = softmax(sharpness * likelihoods + query.mixture.log_weights)
        errors = memberships - targets
        brier[i] = (weights @ errors**2).sum()
        for j, own in enumerate(probabilities):
            change = blended(memberships, own, 1.0) - memberships
            # The score is quadratic in the blend's weight.
            linear, quadratic = (weights @ (2 * errors * change)).sum(), (weights @ change**2).sum()
            brier[i, j] += query.weights * (linear + query.weights * quadratic)
    return {"brier": brier}


def held_out_hits(points: Labelled, mixture: Mixture, blends: tuple[Blend, ...], hold_out: HoldOut) -> Flags:
    """Which of the site's labels a predictor gets right when each is held out."""
    hits: Flags = held_out_memberships(points, mixture, blends, hold_out).argmax(1) == points.labels
    return hits


def held_out_memberships(points: Labelled, mixture: Mixture, blends: tuple[Blend, ...], hold_out: HoldOut) -> Floats:
    """(labelled objects, clusters), each as if it had no label."""
    likelihoods, scores = _held_out(points, mixture, blends, hold_out)
    memberships = softmax(likelihoods / mixture.fuzziness + mixture.log_weights)
    for blend, own in zip(blends, scores, strict=True):
        memberships = blended(memberships, softmax(blend.gain * own + blend.bias), blend.weight)
    return memberships


def _held_out(
    points: Labelled, mixture: Mixture, blends: tuple[Blend, ...], hold_out: HoldOut
) -> tuple[Floats, list[Floats]]:
    if len(hold_out.leverages) != mixture.clusters or len(blends) > 1:
        raise MalformedError("a hold-out does not fit its mixture")
    for blend in blends:
        _require_fit(blend.discriminant, hold_out.inverse_root, points.classes)
        if len(blend.bias) != len(points.classes):
            raise MalformedError("a blend does not fit the classes")
    tiles, labels = points.labelled, points.labels
    rows = tiles.rows(np.arange(tiles.objects))
    scores = [predictor.held_out_scores(rows, labels, blend.discriminant, hold_out.inverse_root) for blend in blends]
    return predictor.held_out_likelihoods(tiles, labels, mixture, hold_out.leverages), scores


def _require_fit(discriminant: RidgeDiscriminant, matrix: Floats, classes: tuple[str, ...]) -> None:
    """Whatever the table holds: an error that only some objects caused would tell of them."""
    basis = discriminant.basis
    basis.terms(basis.offsets[None])
    if discriminant.coefficients.shape != (basis.size, len(classes)) or matrix.shape[1] != basis.size:
        raise MalformedError("a discriminant does not fit its basis or the classes")


def _in_blocks(tiles: Tiles) -> Iterator[tuple[Floats, Floats, Floats]]:
    """Rows, their weights as a column, and any labels."""
    for block in blocks(tiles.objects, predictor.BLOCK):
        yield tiles.rows(np.arange(block.start, block.stop)), tiles.weights[block, None], tiles.labels[block]


def _clipped(rows: Floats, squared_radius: float) -> Floats:
    factors = np.sqrt(squared_radius / np.maximum(np.vecdot(rows, rows), squared_radius))
    clipped: Floats = rows * factors[:, None]
    return clipped
