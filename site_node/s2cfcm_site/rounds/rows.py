"""A site's half of the rows layout: it scores its objects under one merged model and returns prototypes."""

from dataclasses import dataclass, replace

import numpy as np

from s2cfcm_common.arrays import Integers
from s2cfcm_common.errors import RunError
from s2cfcm_common.kernels import passes
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.objective import gaussian
from s2cfcm_common.protocol import messages
from s2cfcm_site.model import SiteModel
from s2cfcm_site.preparing.encoding import Encoded, encode, recode
from s2cfcm_site.preparing.filling import fill
from s2cfcm_site.preparing.sampling import sample
from s2cfcm_site.results import SiteResult
from s2cfcm_site.rounds import induced, offers, support
from s2cfcm_site.tables import Table


@dataclass(frozen=True)
class _Prepared:
    features: tuple[messages.Feature, ...]
    encoded: Encoded
    labels: Integers
    sampled: Integers


@dataclass(frozen=True)
class _Weighed:
    request: messages.Weigh
    tiles: Tiles
    total: float
    labelled: float  # the share of the total weight

    @property
    def pull(self) -> float:
        return self.request.supervision.own - self.request.supervision.other


class RowsHalf:
    def __init__(self, table: Table, precision: str, min_support: float) -> None:
        self._table, self._precision, self._min_support = table, precision, min_support
        self._prepared: _Prepared | None = None
        self._weighed: _Weighed | None = None

    def answer(self, request: messages.RowsRequest) -> messages.Reply | SiteResult:
        match request, self._prepared, self._weighed:
            case messages.Prepare() as prepare, None, None:
                return self._prepare(prepare)
            case messages.Weigh() as weigh, _Prepared() as prepared, None:
                return self._weigh(weigh, prepared)
            case messages.RowsRound() as round_, _, _Weighed() as weighed:
                return self._round(round_, weighed)
            case messages.Judge() as judge, _Prepared() as prepared, _Weighed() as weighed:
                return _judge(judge, prepared, weighed.request.clusters.classes)
            case messages.RowsFinish() as finish, _Prepared() as prepared, _Weighed() as weighed:
                arrays = finish.centres, finish.coefficients, finish.bias, finish.precision
                model = SiteModel(prepared.features, weighed.request.clusters, *arrays)
                return SiteResult(self._table, model, model.memberships(prepared.encoded, weighed.pull), weighed.tiles)
            case messages.InducedRound() as step, _Prepared() as prepared, _:
                return induced.reply(prepared.encoded.tiles, prepared.labels, step, self._min_support)
            case messages.InducedFinish(last), _Prepared() as prepared, _:
                found = induced.memberships(prepared.encoded.tiles, prepared.labels, last)
                return SiteResult(self._table, induced.model(prepared.features, last), found, prepared.encoded.tiles)
        raise RunError(f"The coordinator sent {type(request).__name__} out of turn.")

    def _prepare(self, request: messages.Prepare) -> messages.Offer:
        encoded = encode(self._table, request.features, self._precision)
        self._table = replace(self._table, columns={})  # the tiles are now the only copy
        if encoded.missing is not None:
            fill(encoded.tiles, encoded.missing)
        labels = recode(self._table.labels, request.classes, self._table.rows)
        tiles = encoded.tiles.labelled(labels) if (labels >= 0).any() else encoded.tiles
        sampled = sample(tiles)
        self._prepared = _Prepared(request.features, replace(encoded, tiles=tiles), labels, sampled)
        return messages.Offer(
            offers.class_means(tiles, labels, sampled, self._min_support),
            offers.refined_peaks(tiles, sampled, request.peaks, self._min_support),
            encoded.notes,
        )

    def _weigh(self, request: messages.Weigh, prepared: _Prepared) -> messages.Moment:
        tiles, supervision = prepared.encoded.tiles, request.supervision
        variance = offers.nearest_variance(tiles.rows(prepared.sampled), request.centres)
        sphere = np.eye(tiles.features) / (variance + gaussian.VARIANCE_FLOOR) / request.fuzziness
        start = gaussian.linear_scores(request.centres, sphere)
        start = replace(start, classes=request.clusters.classes, pull=supervision.own - supervision.other)
        wanted = tiles.weighted(1 + supervision.weight * (prepared.labels >= 0))
        weights = support.safe_weights(wanted, start, self._min_support)
        total, tiles = float(weights.sum()), tiles.weighted(weights)
        self._weighed = _Weighed(request, tiles, total, float(weights[prepared.labels >= 0].sum()) / (total or 1))
        if not total:
            return messages.Moment(0.0, np.zeros((tiles.features, tiles.features)), 0.0)
        return messages.Moment(total, passes.second_moment(tiles) / total, variance)

    def _round(self, request: messages.RowsRound, weighed: _Weighed) -> messages.RowsReply:
        if not weighed.total:
            raise RunError("The coordinator asked for prototypes from a site that only listens.")
        classes = weighed.request.clusters.classes[request.clusters]
        model = passes.Softmax(request.coefficients, request.bias, classes, weighed.pull)
        left, sums = support.open_sums(weighed.tiles, model, self._min_support)
        # ln u = score − ln Σ exp(score), and scores are linear in what the pass has summed.
        pulled = weighed.pull * sums.agreed
        scored = (model.coefficients[left] * sums.first).sum() + model.bias[left] @ sums.mass + pulled
        return messages.RowsReply(
            offers.prototypes(request.clusters[left], sums, weighed.total, sums.mass > 0),
            entropy=float(scored - sums.cost) / weighed.total,
            label_cost=-pulled / weighed.total - weighed.request.supervision.other * weighed.labelled,
        )


def _judge(request: messages.Judge, prepared: _Prepared, classes: Integers) -> messages.Judgement:
    """η for each peer: the surprise of this site's labels under that peer's centres."""
    known = np.flatnonzero(prepared.labels >= 0)
    if not len(known):
        return messages.Judgement(np.zeros(len(request.centres)))
    tiles, right = Tiles.of(prepared.encoded.tiles.rows(known)), prepared.labels[known, None] == classes
    beliefs = (passes.memberships(tiles, gaussian.linear_scores(v, request.precision)) for v in request.centres)
    # The 0.02 bounds what one wrong label can cost, and the 2 tempers a verdict from very few.
    return messages.Judgement(np.array([-np.log((u * right).sum(1) + 0.02).sum() / (len(known) + 2) for u in beliefs]))
