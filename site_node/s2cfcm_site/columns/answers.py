"""A site's answers in the columns layout: it fits prototypes to given targets and returns memberships."""

import hashlib
import zlib
from dataclasses import dataclass, replace

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.clustering.starts import nearest_variance, peak_groups
from s2cfcm_common.errors import InputError, RunError
from s2cfcm_common.features import Feature
from s2cfcm_common.kernels import partitions, passes
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.objective import gaussian
from s2cfcm_common.objective.grouping import means
from s2cfcm_common.objective.scale import shared_scale
from s2cfcm_common.objective.validity import validity_sums
from s2cfcm_common.protocol import messages
from s2cfcm_common.scratch import blocks
from s2cfcm_site.columns.coding import coded
from s2cfcm_site.model import SiteModel
from s2cfcm_site.preparing.describing import describe_features
from s2cfcm_site.preparing.encoding import Encoded, encode, recode
from s2cfcm_site.preparing.filling import fill
from s2cfcm_site.preparing.sampling import positions, sample
from s2cfcm_site.results import SiteResult
from s2cfcm_site.scorers import LinearScorer
from s2cfcm_site.tables import Table

_MOST_COARSE = 4  # the start, each stage, and the round of detail


@dataclass(frozen=True)
class Finished:
    result: SiteResult
    receipt: messages.Receipt


@dataclass(frozen=True)
class _Enlisted:
    """Tiles keep the table's order, so that sums do not depend on the secret. Messages go by hash."""

    features: tuple[Feature, ...]
    encoded: Encoded
    sampled: Floats
    places: Integers  # each object's row in a message


@dataclass(frozen=True)
class _Fit:
    centres: Floats
    precision: Floats
    anchor: float
    shared_cost: float
    shrinkage_cost: float


class ColumnsSite:
    def __init__(self, table: Table, precision: str, min_support: float, secret: bytes) -> None:
        if not table.has_ids:
            raise InputError(
                f"{table.source}: the columns layout matches objects by id, but there is no column 'id'. "
                "Add one, or name it under schema.id."
            )
        self._table, self._precision, self._min_support = table, precision, min_support
        ids = (table.ids_of(rows) for rows in blocks(table.rows))
        self._hashes = np.concatenate([keyed_hashes(some.to_list(), secret) for some in ids if some is not None])
        self._enlisted: _Enlisted | None = None
        self._coarse_sent: set[int] = set()  # many coarse messages would add up to a fine one
        self._moment: tuple[Floats, Floats] = np.empty(0), np.empty(0)

    def answer(self, request: messages.ColumnsRequest) -> messages.Reply | Finished:
        match request, self._enlisted:
            case messages.Enlist() as enlist, None:
                return self._enlist(enlist)
            case messages.Group() as group, _Enlisted() as site:
                return self._group(group, site)
            case messages.ColumnsRound() as round_, _Enlisted() as site:
                return self._round(round_, site)
            case messages.ColumnsFinish() as finish, _Enlisted() as site:
                return _with_receipt(self._finish(finish, site))
        raise RunError(f"The coordinator sent {type(request).__name__} out of turn.")

    def _enlist(self, request: messages.Enlist) -> messages.Roster:
        features, notes = shared_scale({"own": describe_features(self._table, 0)})
        encoded = encode(self._table, features, self._precision)
        self._table = replace(self._table, columns={})  # the tiles are now the only copy
        if encoded.missing is not None:
            fill(encoded.tiles, encoded.missing)
        rows = np.argsort(self._hashes)
        self._enlisted = _Enlisted(features, encoded, encoded.tiles.rows(sample(encoded.tiles)), np.argsort(rows))
        labels = recode(self._table.labels, request.classes, self._table.rows)
        return messages.Roster(self._hashes[rows], labels[rows], (*notes, *encoded.notes(self._min_support)))

    def _group(self, request: messages.Group, site: _Enlisted) -> messages.Memberships:
        groups = peak_groups(site.sampled, request.groups, 1, request.init, request.seed)
        centres = means(site.sampled, np.ones(len(groups)), groups)
        variance = nearest_variance(site.sampled, centres) + gaussian.VARIANCE_FLOOR
        model = gaussian.linear_scores(centres, np.eye(centres.shape[1]) / variance)
        return self._coded(site.encoded.tiles, model, site)[0]

    def _round(self, request: messages.ColumnsRound, site: _Enlisted) -> messages.Memberships:
        tiles = site.encoded.tiles.weighted(request.weights[site.places])
        fit = self._fit(tiles, request, site)
        reply, best_scores = self._coded(tiles, gaussian.linear_scores(fit.centres, fit.precision), site)
        nearest = fit.shared_cost - best_scores
        return replace(reply, nearest_cost=nearest, shrinkage_cost=fit.shrinkage_cost, anchor=fit.anchor)

    def _finish(self, request: messages.ColumnsFinish, site: _Enlisted) -> SiteResult:
        tiles = site.encoded.tiles
        fit = self._fit(tiles.weighted(request.result.weights[site.places]), request.result, site)
        own = gaussian.linear_scores(fit.centres, fit.precision)
        bias = own.bias + np.log(request.shares)
        scorer = LinearScorer(site.features, fit.centres, own.coefficients, bias, fit.precision)
        model = SiteModel(site.features, request.clusters, fit.centres, scorer)
        memberships = tiles.new(request.result.targets.shape, self._precision)
        for block in blocks(tiles.objects):
            memberships[block] = request.result.targets[site.places[block]]
            memberships[block] /= memberships[block].sum(1, keepdims=True)
        return SiteResult(self._table, model, memberships, tiles)

    def _coded(self, tiles: Tiles, model: passes.Softmax, site: _Enlisted) -> tuple[messages.Memberships, float]:
        """The reply, as yet without costs; and the weighted sum of the objects' best scores."""
        coarse = self._min_support > 0 and tiles.features <= len(model.bias)
        (codes, best_scores, _), step = coded(tiles, model, coarse, site.places)
        if coarse:
            self._coarse_sent.add(zlib.crc32(codes.data))
            if len(self._coarse_sent) > _MOST_COARSE:
                raise RunError(
                    f"This site has so few features that it sends {_MOST_COARSE} sets of memberships at most."
                )
        return messages.Memberships(codes, step, coarse, 0.0, 0.0, 0.0), best_scores

    def _fit(self, tiles: Tiles, request: messages.ColumnsRound, site: _Enlisted) -> _Fit:
        """The centres and spread that minimise J, given the targets and the tiles' weights."""
        targets = request.targets
        counted = (targets @ np.ones(targets.shape[1], targets.dtype) > 0.5)[site.places]
        if request.parts > 1:
            objects = np.flatnonzero(counted)
            sums = _dealt_sums(tiles, objects, targets[site.places[objects]], request.parts)
        else:
            sums = passes.given_sums(tiles, targets, site.places)
        centres = sums.centres()
        anchor = request.anchor or nearest_variance(site.sampled, centres) + gaussian.VARIANCE_FLOOR
        if not np.array_equal(self._moment[0], tiles.weights):
            self._moment = tiles.weights, passes.second_moment(tiles)
        second = fitted = self._moment[1]
        total = float(tiles.weights.sum(dtype=np.float64))
        if not counted.all():  # a start gives targets to some objects only
            fitted = passes.second_moment(tiles.weighted(tiles.weights[: tiles.objects] * counted))
        within = request.heard * gaussian.scatter(centres, sums.first, fitted)
        weight, surplus = request.heard * float(sums.mass.sum()), tiles.features / max(1, int(counted.sum()))
        precision = np.linalg.inv(
            gaussian.best_spread(within, weight, request.shrinkage + surplus, anchor, request.metric)
        )
        volume, shrinkage = gaussian.half_log_determinant(precision), request.shrinkage + tiles.features / tiles.objects
        shared_cost = total * float(gaussian.shared_cost(second / total, precision, volume))
        return _Fit(
            centres,
            precision,
            anchor,
            shared_cost,
            float(gaussian.shrinkage_cost(precision, volume, shrinkage, anchor)),
        )


def _with_receipt(result: SiteResult) -> Finished:
    sums = validity_sums(result.tiles, result.memberships, result.model.centres)
    return Finished(
        result, messages.Receipt(partitions.sizes(result.memberships), sums.entropy, sums.squares, sums.scatter)
    )


def _dealt_sums(tiles: Tiles, objects: Integers, targets: Floats, parts: int) -> passes.Sums:
    """With each target shared at random among several prototypes, which then differ along the class's own spread."""
    order = np.lexsort((targets.argmax(1), positions(tiles, objects)))
    shares = np.exp(3 * np.random.default_rng(0).normal(size=(len(objects), 1, parts)))
    dealt = targets[order, :, None] * (shares / shares.sum(2, keepdims=True)).astype(np.float32)
    return passes.given_sums(tiles.some(objects[order]), dealt.reshape(len(objects), targets.shape[1] * parts))


def keyed_hashes(ids: list[str], secret: bytes) -> Integers:
    """64 bits of BLAKE2b for each id, which only a holder of the secret can compute."""
    keyed = hashlib.blake2b(key=hashlib.blake2b(secret).digest(), digest_size=8)
    digests = bytearray()
    for name in ids:
        one = keyed.copy()
        one.update(name.encode())
        digests += one.digest()
    return np.frombuffer(digests, "<u8")
