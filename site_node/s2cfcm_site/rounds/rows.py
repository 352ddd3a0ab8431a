"""A site's half of the rows layout: it scores its objects under one merged model and returns prototypes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from s2cfcm_common.arrays import Floats, evenly
from s2cfcm_common.errors import RunError
from s2cfcm_common.kernels import passes
from s2cfcm_common.protocol import messages
from s2cfcm_site.model import SiteModel
from s2cfcm_site.preparing.encoding import Encoded, encode, recode
from s2cfcm_site.preparing.filling import fill
from s2cfcm_site.preparing.sampling import SAMPLE, ordered
from s2cfcm_site.results import SiteResult
from s2cfcm_site.rounds import alone, induced, offers
from s2cfcm_site.rounds.folds import Folds, softmax_of
from s2cfcm_site.rounds.labels import Labels
from s2cfcm_site.rounds.receipt import Finished, finished
from s2cfcm_site.rounds.support import Weighing
from s2cfcm_site.rounds.workers import Workers
from s2cfcm_site.tables import Table


@dataclass(frozen=True)
class _Prepared:
    features: tuple[messages.Feature, ...]
    encoded: Encoded
    labels: Labels
    sampled: Floats


@dataclass(frozen=True)
class _Weighed:
    request: messages.Weigh
    weighings: list[Weighing]
    folds: Folds


class RowsHalf:
    def __init__(self, table: Table, precision: str, min_support: float, scheduler: str | None = None) -> None:
        self._table, self._precision, self._min_support = table, precision, min_support
        self._scheduler = scheduler
        self._prepared: _Prepared | None = None
        self._weighed: _Weighed | None = None

    def answer(self, request: messages.RowsRequest) -> messages.Reply | Finished:
        match request, self._prepared, self._weighed:
            case messages.Prepare() as prepare, None, None:
                return self._prepare(prepare)
            case messages.Judge() as judge, _Prepared() as site, _:
                return site.labels.judge(site.encoded.tiles, judge)
            case messages.Weigh() as weigh, _Prepared() as site, None:
                return self._weigh(weigh, site)
            case messages.RowsRound(scorings), _, _Weighed() as weighed:
                return messages.RowsReply(tuple(self._pass(scoring, weighed) for scoring in scorings))
            case messages.Validate(trials), _, _Weighed() as weighed:
                return _validation(trials, weighed)
            case messages.RowsFinish() as finish, _Prepared() as site, _Weighed() as weighed:
                return self._finish(finish, site, weighed)
            case messages.InducedRound() as step, _Prepared() as site, _:
                return induced.reply(site.encoded.tiles, site.labels.given, step, self._min_support)
            case messages.InducedFinish(last), _Prepared() as site, _:
                found = induced.memberships(site.encoded.tiles, site.labels.given, last)
                return finished(SiteResult(self._table, induced.model(site.features, last), found, site.encoded.tiles))
        raise RunError(f"The coordinator sent {type(request).__name__} out of turn.")

    def _prepare(self, request: messages.Prepare) -> messages.Offer:
        encoded = encode(self._table, request.features, self._precision)
        self._table, tiles = replace(self._table, columns={}), encoded.tiles  # the tiles are now the only copy
        if encoded.missing is not None:
            fill(tiles, encoded.missing)
        order = ordered(tiles)
        given = recode(self._table.labels, request.classes, tiles.objects, tiles.stored)
        labels, sampled = Labels.of(tiles, given, order, self._min_support), evenly(order, SAMPLE)
        self._prepared = _Prepared(request.features, encoded, labels, tiles.rows(sampled))
        # Peaks share no object with the groups, or the difference of two means could be a record.
        free = tiles.rows(sampled[~np.isin(sampled, labels.grouped)] if self._min_support else sampled)
        objects = tiles.objects * len(free) // len(sampled)
        count = request.peaks if tiles.objects >= 2 * self._min_support else 0
        peaks = offers.refined_peaks(free, objects, count, self._min_support, request.init, request.seed)
        return messages.Offer(labels.offers, *peaks, encoded.notes)

    def _weigh(self, request: messages.Weigh, site: _Prepared) -> messages.Moments:
        weighings = Weighing.each(site.encoded.tiles, site.labels, request, self._min_support)
        if self._scheduler and weighings[0].total:
            workers = Workers(self._scheduler, [weighing.tiles for weighing in weighings])
            weighings = [replace(own, elsewhere=partial(workers.totals, k)) for k, own in enumerate(weighings)]
        folds = Folds.of(site.labels, request.pull.own - request.pull.other, request.fuzziness)
        self._weighed = _Weighed(request, weighings, folds)
        speaks = weighings[0].total > 0
        return messages.Moments(
            np.array([weighing.total for weighing in weighings]),
            np.array([passes.second_moment(weighing.tiles) / (weighing.total or 1) for weighing in weighings]),
            np.array([speaks * offers.nearest_variance(site.sampled, start.centres) for start in request.starts]),
        )

    def _pass(self, scoring: messages.Scoring, weighed: _Weighed) -> messages.Summed:
        weighing, model = weighed.weighings[scoring.weighing], softmax_of(scoring, weighed.folds.pull)
        if not weighing.total:
            raise RunError("The coordinator asked for prototypes from a site that only listens.")
        left, sums = weighing.open_sums(model, self._min_support)
        # ln u = score − ln Σ exp(score), and scores are linear in what the pass has summed.
        pulled = weighed.folds.pull * sums.agreed
        scored = (model.coefficients[left] * sums.first).sum() + model.bias[left] @ sums.mass + pulled
        return messages.Summed(
            offers.prototypes(scoring.clusters[left], sums, weighing.total, sums.mass > 0),
            entropy=float(scored - sums.cost) / weighing.total,
            label_cost=-pulled / weighing.total - weighed.request.pull.other * weighing.labelled,
        )

    def _finish(self, request: messages.RowsFinish, site: _Prepared, weighed: _Weighed) -> Finished:
        arrays = request.centres, request.coefficients, request.bias, request.precision
        verdict = messages.Verdict()
        for trial in request.trial:
            weighing, folds = weighed.weighings[trial.scoring.weighing], weighed.folds
            if own := alone.fitted(
                weighing.tiles, site.labels, site.sampled, trial.design, folds.pull, folds.fuzziness
            ):
                right_alone, right_together = (
                    folds.test(weighing, one, site.sampled).right for one in (own.trial, trial)
                )
                verdict = alone.verdict(right_alone, right_together, request.suspect)
                if verdict.kept_own_model:
                    arrays = own.centres, own.trial.scoring.coefficients, own.trial.scoring.bias, own.precision
        model = SiteModel(site.features, request.clusters, *arrays)
        tiles = site.encoded.tiles.labelled(site.labels.given) if len(site.labels.tested) else site.encoded.tiles
        memberships = model.memberships(replace(site.encoded, tiles=tiles), weighed.folds.pull)
        return finished(SiteResult(self._table, model, memberships, tiles), verdict)


def _validation(trials: Sequence[messages.Trial], weighed: _Weighed) -> messages.Validation:
    losses = np.array([weighed.folds.test(weighed.weighings[trial.scoring.weighing], trial).loss for trial in trials])
    gaps = losses - losses[0]
    return messages.Validation(losses.shape[1], gaps.sum(1), (gaps**2).sum(1))
