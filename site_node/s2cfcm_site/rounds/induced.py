"""A site's half of the `induced` method: its own centres, nudged by the memberships that peers' centres induce."""

from collections.abc import Iterator

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.kernels import passes
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.objective import gaussian
from s2cfcm_common.protocol.messages import Feature, InducedReply, InducedRound
from s2cfcm_site.model import SiteModel
from s2cfcm_site.rounds.offers import prototypes
from s2cfcm_site.rounds.support import may_speak


def _log(shares: Floats) -> Floats:
    return np.log(np.maximum(shares, 1e-30))


def _induced(tiles: Tiles, request: InducedRound) -> Iterator[Floats]:
    """ln u* under each peer's centres."""
    return (_log(passes.memberships(tiles, passes.Power(centres))) for centres in request.peers)


def _targets(labels: Integers, request: InducedRound) -> Floats:
    classes, noise = request.clusters.classes, request.label_noise
    return np.where(labels[:, None] == classes, 1 - noise, noise / max(1, int(classes.max())))


def memberships(tiles: Tiles, labels: Integers, request: InducedRound) -> Floats:
    known, own = (labels >= 0)[:, None], gaussian.linear_scores(request.centres, 2 * np.eye(tiles.features))
    scores = (own.coefficients @ tiles.values).transpose(0, 2, 1).reshape(-1, len(own.bias))[: tiles.objects] + own.bias
    scores += request.supervision * known * np.log(_targets(labels, request))
    for beta, induced in zip(request.beta, _induced(tiles, request), strict=True):
        scores += beta * ~known * induced
    scores /= request.fuzziness + np.where(known, request.supervision, request.beta.sum())
    shares = np.exp(scores - scores.max(1, keepdims=True))
    found: Floats = shares / shares.sum(1, keepdims=True)
    return found.astype(tiles.values.dtype)


def reply(tiles: Tiles, labels: Integers, request: InducedRound, min_support: float) -> InducedReply:
    u, known, targets = memberships(tiles, labels, request), (labels >= 0)[:, None], _targets(labels, request)
    belief, sums, count = np.where(known, targets, u), passes.given_sums(tiles, u), tiles.objects
    certainty = (belief * _log(belief)).sum()
    squares = np.einsum("tfk,tfk->", tiles.values, tiles.values, dtype=np.float64)
    distance = squares - 2 * (sums.first * request.centres).sum() + sums.mass @ (request.centres**2).sum(1)
    sent = (sums.support >= max(min_support, 1e-9)) & may_speak(count, min_support)
    return InducedReply(
        prototypes(np.arange(u.shape[1]), sums, count, sent),
        np.array([(certainty - (belief * induced).sum()) / count for induced in _induced(tiles, request)], np.float64),
        unsupervised=float(distance + request.fuzziness * (u * _log(u)).sum()) / count,
        label_cost=request.supervision * float((known * u * (_log(u) - np.log(targets))).sum()) / count,
    )


def model(features: tuple[Feature, ...], request: InducedRound) -> SiteModel:
    """New objects are placed by the site's own centres."""
    precision = 2 / request.fuzziness * np.eye(request.centres.shape[1])
    scores = gaussian.linear_scores(request.centres, precision)
    return SiteModel(features, request.clusters, request.centres, scores.coefficients, scores.bias, precision)
