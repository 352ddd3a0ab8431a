"""A site's half of the rows layout: it scores its objects under one merged model and returns prototypes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from s2cfcm_common.arrays import Floats, Integers, evenly
from s2cfcm_common.errors import RunError
from s2cfcm_common.protocol import messages
from s2cfcm_site.model import SiteModel
from s2cfcm_site.preparing.describing import own_scale
from s2cfcm_site.preparing.encoding import Encoded, encode, recode
from s2cfcm_site.preparing.filling import fill
from s2cfcm_site.preparing.sampling import SAMPLE, ordered
from s2cfcm_site.results import SiteResult
from s2cfcm_site.rounds import alone, induced, offers
from s2cfcm_site.rounds.folds import Folds, softmax_of
from s2cfcm_site.rounds.labels import Labels
from s2cfcm_site.rounds.receipt import Finished, finished
from s2cfcm_site.rounds.support import Weighing, may_speak
from s2cfcm_site.rounds.workers import Workers
from s2cfcm_site.tables import Table

_FOREIGN = 0.02  # a site with this share of its cells clipped is not served by the shared scale


@dataclass(frozen=True)
class _Prepared:
    request: messages.Prepare
    encoded: Encoded
    labels: Labels
    sample: Integers

    @classmethod
    def of(cls, table: Table, request: messages.Prepare, precision: str, min_support: float) -> Self:
        encoded = encode(table, request.features, precision)
        tiles = encoded.tiles
        if encoded.missing is not None:
            fill(tiles, encoded.missing)
        order, given = ordered(tiles), recode(table.labels, request.classes, tiles.objects, tiles.stored)
        return cls(request, encoded, Labels.of(tiles, given, order, min_support), evenly(order, SAMPLE))

    @cached_property
    def sampled(self) -> Floats:
        return self.encoded.tiles.rows(self.sample)


@dataclass(frozen=True)
class _Weighed:
    request: messages.Weigh
    weighings: list[Weighing]
    labels: Labels

    @property
    def pull(self) -> float:
        return self.request.pull.own - self.request.pull.other

    def folds(self, weighing: int) -> Folds:
        return Folds.of(self.weighings[weighing], self.labels, self.pull, self.request.fuzziness)


class RowsHalf:
    def __init__(self, table: Table, precision: str, min_support: float, scheduler: str | None = None) -> None:
        self._table, self._precision, self._min_support = table, precision, min_support
        self._scheduler = scheduler
        self._prepared: _Prepared | None = None
        self._weighed: _Weighed | None = None
        self._workers: Workers | None = None

    def close(self) -> None:
        """Take the table off any cluster."""
        if self._workers:
            self._workers.close()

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
                return finished(
                    SiteResult(self._table, induced.model(site.request.features, last), found, site.encoded.tiles)
                )
        raise RunError(f"The coordinator sent {type(request).__name__} out of turn.")

    def _prepare(self, request: messages.Prepare) -> messages.Offer:
        site = self._prepared = _Prepared.of(self._table, request, self._precision, self._min_support)
        tiles, labels, sampled = site.encoded.tiles, site.labels, site.sample
        if site.encoded.clipped < _FOREIGN * tiles.objects * tiles.features:
            self._table = replace(self._table, columns={})  # the tiles are now the only copy
        # Peaks share no object with the groups, or the difference of two means could be a record.
        free = tiles.rows(sampled[~np.isin(sampled, labels.grouped)] if self._min_support else sampled)
        objects = tiles.objects * len(free) // len(sampled)
        count = request.peaks if may_speak(tiles.objects, self._min_support) else 0
        peaks = offers.refined_peaks(free, objects, count, self._min_support, request.init, request.seed)
        return messages.Offer(labels.offers, *peaks, site.encoded.notes)

    def _weigh(self, request: messages.Weigh, site: _Prepared) -> messages.Moments:
        weighings = Weighing.each(site.encoded.tiles, site.labels, request, self._min_support)
        if self._scheduler and weighings[0].total:
            workers = self._workers = Workers(self._scheduler, [weighing.tiles for weighing in weighings])
            weighings = [replace(own, elsewhere=partial(workers.totals, k)) for k, own in enumerate(weighings)]
        self._weighed = _Weighed(request, weighings, site.labels)
        speaks = weighings[0].total > 0
        return messages.Moments(
            np.array([weighing.total for weighing in weighings]),
            np.array([weighing.second for weighing in weighings]),
            np.array([speaks * offers.nearest_variance(site.sampled, start.centres) for start in request.starts]),
        )

    def _pass(self, scoring: messages.Scoring, weighed: _Weighed) -> messages.Summed:
        weighing, model = weighed.weighings[scoring.weighing], softmax_of(scoring, weighed.pull)
        if not weighing.total:
            raise RunError("The coordinator asked for prototypes from a site that only listens.")
        left, model, sums = weighing.open_sums(model, self._min_support)
        # ln u = score − ln Σ exp(score), and scores are linear in what the pass has summed.
        pulled = weighed.pull * sums.agreed
        scored = (model.coefficients * sums.first).sum() + (model.bias * sums.mass).sum() + pulled
        return messages.Summed(
            offers.prototypes(scoring.clusters[left], sums, weighing.total, sums.mass > 0),
            entropy=float(scored - sums.cost) / weighing.total,
            label_cost=-pulled / weighing.total - weighed.request.pull.other * weighing.labelled,
        )

    def _finish(self, request: messages.RowsFinish, site: _Prepared, weighed: _Weighed) -> Finished:
        arrays = request.centres, request.coefficients, request.bias, request.precision
        verdict = messages.Verdict()
        for trial in request.trial:
            together = weighed.folds(trial.scoring.weighing).test(trial, site.sampled)
            apart, weighed_apart = self._apart(site, weighed)
            folds = weighed_apart.folds(trial.scoring.weighing)
            own = alone.fitted(folds, apart.labels, apart.sampled, trial.design)
            if own:
                verdict = alone.verdict(folds.test(own.trial, apart.sampled).right, together.right, request.suspect)
                if verdict.kept_own_model:
                    site = apart
                    arrays = own.centres, own.trial.scoring.coefficients, own.trial.scoring.bias, own.precision
        model = SiteModel(site.request.features, request.clusters, *arrays)
        tiles = site.encoded.tiles.labelled(site.labels.given) if len(site.labels.tested) else site.encoded.tiles
        memberships = model.memberships(replace(site.encoded, tiles=tiles), weighed.pull)
        return finished(SiteResult(self._table, model, memberships, tiles), verdict)

    def _apart(self, site: _Prepared, weighed: _Weighed) -> tuple[_Prepared, _Weighed]:
        """The table for a fit by itself: as it is, or on a scale of its own if the shared one clipped much of it."""
        if not self._table.columns:
            return site, weighed
        request = replace(site.request, features=own_scale(self._table, site.request.features))
        apart = _Prepared.of(self._table, request, self._precision, 0)
        labels = replace(apart.labels, tested=site.labels.tested)
        weighings = Weighing.each(apart.encoded.tiles, labels, weighed.request, 0)
        return replace(apart, labels=labels), _Weighed(weighed.request, weighings, labels)


def _validation(trials: Sequence[messages.Trial], weighed: _Weighed) -> messages.Validation:
    folds = {weighing: weighed.folds(weighing) for weighing in {trial.scoring.weighing for trial in trials}}
    losses = np.array([folds[trial.scoring.weighing].test(trial).loss for trial in trials])
    gaps = losses - losses[0]
    return messages.Validation(losses.shape[1], gaps.sum(1), (gaps**2).sum(1))
