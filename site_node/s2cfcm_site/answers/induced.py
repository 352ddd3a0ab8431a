"""A site's half of the `induced` method: its own centres, nudged by the memberships that peers' centres induce."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.kernels import passes
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.mixture.predictor import Predictor, softmax
from s2cfcm_common.mixture.priors import spherical
from s2cfcm_common.queries.fitting import MAX_DIVERGENCE, InducedFinish, InducedStep
from s2cfcm_site.answers.finishing import keep_result
from s2cfcm_site.answers.workspace import Workspace


def step(workspace: Workspace, query: InducedStep, classes: tuple[str, ...]) -> dict[str, ArrayLike]:
    tiles = workspace.points(classes).all
    labels, weights = _labels(tiles), tiles.weights[: tiles.objects]
    distances = _squared_distances(tiles, query.centres)
    u, known, targets = _memberships(tiles, distances, query), (labels >= 0)[:, None], _targets(labels, query)
    sums = passes.given_sums(tiles, u * np.minimum(1, query.squared_radius / np.maximum(distances, 1e-30)))
    belief = np.where(known, targets, u)
    certainty = np.vecdot(belief, _log(belief))
    divergences = (certainty - np.vecdot(belief, induced) for induced in _induced(tiles, query))
    costs = np.vecdot(u, distances + query.fuzziness * _log(u))
    return {
        "site_mass": weights @ u,
        "site_weight": sums.mass,
        "site_first": sums.first - sums.mass[:, None] * query.centres,
        "site_disagreement": [weights @ np.clip(own, 0, MAX_DIVERGENCE) for own in divergences],
        "cost": weights @ np.clip(costs, -query.squared_radius, query.squared_radius),
        "label_cost": weights @ np.clip(np.vecdot(known * u, _log(u) - np.log(targets)), -1, MAX_DIVERGENCE),
    }


def finish(workspace: Workspace, query: InducedFinish, classes: tuple[str, ...]) -> dict[str, ArrayLike]:
    """New objects are placed by the site's own centres."""
    tiles, last = workspace.points(classes).all, query.last
    memberships = _memberships(tiles, _squared_distances(tiles, last.centres), last).astype(tiles.values.dtype)
    mixture = spherical(last.centres, np.ones(tiles.features), last.fuzziness / 2)
    return keep_result(workspace, classes, Predictor(mixture), memberships, query.detailed)


def _memberships(tiles: Tiles, distances: Floats, query: InducedStep) -> Floats:
    labels = _labels(tiles)
    known = (labels >= 0)[:, None]
    scores = np.where(known, query.supervision * np.log(_targets(labels, query)), 0) - distances
    for beta, induced in zip(query.beta, _induced(tiles, query), strict=True):
        scores += np.where(known, 0, beta * induced)
    return softmax(scores / (query.fuzziness + np.where(known, query.supervision, query.beta.sum())))


def _squared_distances(tiles: Tiles, centres: Floats) -> Floats:
    """(objects, clusters)."""
    norms = np.einsum("tfk,tfk->tk", tiles.values, tiles.values, dtype=np.float64)
    expanded = norms[:, None] - 2 * centres @ tiles.values + np.vecdot(centres, centres)[:, None]
    distances: Floats = expanded.transpose(0, 2, 1).reshape(-1, len(centres))[: tiles.objects]
    return distances


def _labels(tiles: Tiles) -> Integers:
    return tiles.labels[: tiles.objects].astype(np.int64) if len(tiles.labels) else np.full(tiles.objects, -1)


def _log(shares: Floats) -> Floats:
    return np.log(np.maximum(shares, 1e-30))


def _induced(tiles: Tiles, query: InducedStep) -> Iterator[Floats]:
    """ln u* under each peer's centres."""
    return (_log(passes.memberships(tiles, passes.Power(centres))) for centres in query.peers)


def _targets(labels: Integers, query: InducedStep) -> Floats:
    clusters, noise = len(query.centres), query.label_noise
    return np.where(labels[:, None] == np.arange(clusters), 1 - noise, noise / max(1, clusters - 1))
