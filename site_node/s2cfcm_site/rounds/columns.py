"""A site's half of the columns layout: it fits prototypes to given targets and returns memberships."""

import hashlib
import zlib
from dataclasses import dataclass, replace

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.errors import InputError, RunError
from s2cfcm_common.kernels import passes
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.objective import gaussian
from s2cfcm_common.objective.grouping import means
from s2cfcm_common.objective.scale import shared_scale
from s2cfcm_common.protocol import messages
from s2cfcm_common.scratch import blocks
from s2cfcm_site.model import SiteModel
from s2cfcm_site.preparing.describing import describe_features
from s2cfcm_site.preparing.encoding import Encoded, encode, recode
from s2cfcm_site.preparing.filling import fill
from s2cfcm_site.preparing.sampling import positions, sample
from s2cfcm_site.results import SiteResult
from s2cfcm_site.rounds import offers
from s2cfcm_site.rounds.coding import code, log_gaps
from s2cfcm_site.rounds.receipt import Finished, finished
from s2cfcm_site.tables import Table

_MOST_COARSE = 4  # the start, each stage, and the round of detail


@dataclass(frozen=True)
class _Enlisted:
    """Tiles keep the table's order, so that sums do not depend on the secret. Messages go by hash."""

    features: tuple[messages.Feature, ...]
    encoded: Encoded
    sampled: Floats
    rows: Integers  # the table's row for each place in a message
    places: Integers  # the reverse


@dataclass(frozen=True)
class _Fit:
    centres: Floats
    precision: Floats
    anchor: float
    shared_cost: float
    shrinkage_cost: float


class ColumnsHalf:
    def __init__(self, table: Table, precision: str, min_support: float, secret: bytes) -> None:
        if not table.has_ids:
            raise InputError(
                f"{table.source}: the columns layout matches objects by id, but there is no column 'id'. "
                "Add one, or name it under schema.id."
            )
        self._table, self._precision, self._guarded = table, precision, min_support > 0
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
                return finished(self._finish(finish, site))
        raise RunError(f"The coordinator sent {type(request).__name__} out of turn.")

    def _enlist(self, request: messages.Enlist) -> messages.Roster:
        features, notes = shared_scale({"own": describe_features(self._table, 0)})
        encoded = encode(self._table, features, self._precision)
        self._table = replace(self._table, columns={})  # the tiles are now the only copy
        if encoded.missing is not None:
            fill(encoded.tiles, encoded.missing)
        rows = np.argsort(self._hashes)
        self._enlisted = _Enlisted(features, encoded, encoded.tiles.rows(sample(encoded.tiles)), rows, np.argsort(rows))
        labels = recode(self._table.labels, request.classes, self._table.rows)
        return messages.Roster(self._hashes[rows], labels[rows], (*notes, *encoded.notes))

    def _group(self, request: messages.Group, site: _Enlisted) -> messages.Memberships:
        groups = offers.peak_groups(site.sampled, request.groups, 1, request.init, request.seed)
        centres = means(site.sampled, np.ones(len(groups)), groups)
        variance = offers.nearest_variance(site.sampled, centres) + gaussian.VARIANCE_FLOOR
        model = gaussian.linear_scores(centres, np.eye(centres.shape[1]) / variance)
        return self._coded(log_gaps(site.encoded.tiles, model)[0], site)

    def _round(self, request: messages.ColumnsRound, site: _Enlisted) -> messages.Memberships:
        fit, weights = self._fit(request, site), request.weights[site.places]
        model, tiles = (
            gaussian.linear_scores(fit.centres, fit.precision),
            site.encoded.tiles.weighted(weights),
        )
        gaps, best = log_gaps(tiles, model)
        nearest = fit.shared_cost - passes.sums(tiles, model).cost - float(weights @ np.log(best))
        reply = self._coded(gaps, site)
        return replace(reply, nearest_cost=nearest, shrinkage_cost=fit.shrinkage_cost, anchor=fit.anchor)

    def _finish(self, request: messages.ColumnsFinish, site: _Enlisted) -> SiteResult:
        fit = self._fit(request.result, site)
        own = gaussian.linear_scores(fit.centres, fit.precision)
        bias = own.bias + np.log(request.shares)
        model = SiteModel(site.features, request.clusters, fit.centres, own.coefficients, bias, fit.precision)
        memberships = request.result.targets[site.places].astype(self._precision)
        memberships /= memberships.sum(1, keepdims=True)
        return SiteResult(self._table, model, memberships, site.encoded.tiles)

    def _coded(self, gaps: Floats, site: _Enlisted) -> messages.Memberships:
        coarse = self._guarded and site.encoded.tiles.features <= gaps.shape[1]
        codes, step = code(gaps, coarse)
        if coarse:
            self._coarse_sent.add(zlib.crc32(codes.data))
            if len(self._coarse_sent) > _MOST_COARSE:
                raise RunError(
                    f"This site has so few features that it sends {_MOST_COARSE} sets of memberships at most."
                )
        return messages.Memberships(codes[site.rows], step, coarse, 0.0, 0.0, 0.0)

    def _fit(self, request: messages.ColumnsRound, site: _Enlisted) -> _Fit:
        """The centres and spread that minimise J, given the targets."""
        weights, targets = request.weights[site.places], request.targets[site.places]
        tiles = site.encoded.tiles.weighted(weights)
        if request.parts > 1:
            targets = _dealt(tiles, targets, request.parts)
        sums = passes.given_sums(tiles, targets)
        centres = sums.centres(np.zeros(1))
        anchor = request.anchor or offers.nearest_variance(site.sampled, centres) + gaussian.VARIANCE_FLOOR
        if not np.array_equal(self._moment[0], weights):
            self._moment = weights, passes.second_moment(tiles)
        second = fitted = self._moment[1]
        total, counted = float(weights.sum()), targets @ np.ones(targets.shape[1], targets.dtype) > 0.5
        if not counted.all():  # a start gives targets to some objects only
            fitted = passes.second_moment(tiles.weighted(weights * counted))
        within = request.heard * gaussian.scatter(centres, sums.mass, sums.first, fitted)
        weight, surplus = request.heard * float(sums.mass.sum()), tiles.features / max(1, int(counted.sum()))
        precision = np.linalg.inv(
            gaussian.best_spread(within, weight, request.shrinkage + surplus, anchor, request.metric)
        )
        shrinkage = gaussian.shrinkage_cost(precision, request.shrinkage + tiles.features / tiles.objects, anchor)
        return _Fit(
            centres,
            precision,
            anchor,
            total * float(gaussian.shared_cost(second / total, precision)),
            float(shrinkage),
        )


def _dealt(tiles: Tiles, targets: Floats, parts: int) -> Floats:
    """Each target shared at random among several prototypes, which then differ along the class's own spread."""
    given = np.flatnonzero(targets.any(1))
    given = given[np.lexsort((targets[given].argmax(1), positions(tiles, given)))]
    shares = np.exp(3 * np.random.default_rng(0).normal(size=(len(given), 1, parts)))
    dealt = np.zeros((*targets.shape, parts), tiles.values.dtype)  # as the pass takes them, so that it makes no copy
    dealt[given] = (targets[given, :, None] * shares / shares.sum(2, keepdims=True)).astype(np.float32)
    return dealt.reshape(len(targets), -1)


def keyed_hashes(ids: list[str], secret: bytes) -> Integers:
    """64 bits of BLAKE2b for each id, which only a holder of the secret can compute."""
    keyed = hashlib.blake2b(key=hashlib.blake2b(secret).digest(), digest_size=8)
    digests = bytearray()
    for name in ids:
        one = keyed.copy()
        one.update(name.encode())
        digests += one.digest()
    return np.frombuffer(digests, "<u8")
