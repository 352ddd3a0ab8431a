"""A site's answers in the columns layout, in the order in which they are asked for."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from s2cfcm_common.arrays import Integers
from s2cfcm_common.errors import InputError, RunError
from s2cfcm_common.privacy.streams import subkey
from s2cfcm_common.protocol import columns, messages
from s2cfcm_common.settings.policy import Policy
from s2cfcm_site import description
from s2cfcm_site.columns import voting
from s2cfcm_site.columns.calibration import calibrate
from s2cfcm_site.columns.counts import shown_count
from s2cfcm_site.columns.joint import JointModel
from s2cfcm_site.columns.keys import id_digests
from s2cfcm_site.columns.limiting import Limiter
from s2cfcm_site.columns.objects import Alignment, Decoded, SiteObjects, noise_seeds, points, ranked, reordered
from s2cfcm_site.columns.releases import Releases
from s2cfcm_site.columns.scoring import Learned, Scoring
from s2cfcm_site.columns.sums import BlindSums
from s2cfcm_site.columns.training import NO_PART, SampledObjects, Training
from s2cfcm_site.own_tables import own_tables
from s2cfcm_site.preparing.encoding import recode
from s2cfcm_site.results import SiteResult
from s2cfcm_site.tables import Table

Value = TypeVar("Value")

_MAX_JUDGED = 3000  # objects on which the columns' kinds, and an applied model's readability, are judged

# Each request, with the set-up requests that it may follow.
_FITTING: dict[type, tuple[type, ...]] = {
    columns.ListIds: (messages.Describe,),
    columns.Align: (columns.ListIds,),
    columns.Sample: (columns.Align,),
    columns.Prepare: (columns.Sample,),
    columns.Embed: (columns.Prepare,),
    columns.Group: (columns.Embed, columns.Group),
    columns.Maximise: (columns.Prepare, columns.Group, columns.Expect),
    columns.Expect: (columns.Maximise,),
    columns.Regress: (columns.Expect, columns.Regress),
    columns.Calibrate: (columns.Expect, columns.Regress),
    columns.Score: (columns.Calibrate,),
    columns.ColumnsFinish: (columns.Calibrate,),
}
_APPLYING: dict[type, tuple[type, ...]] = {
    columns.Align: (columns.ListIds,),
    columns.Score: (columns.Align,),
    columns.ColumnsFinish: (columns.Align,),
}


@dataclass(frozen=True)
class Finished:
    result: SiteResult
    receipt: columns.FinalStatistics


@dataclass(frozen=True)
class _Drawn:
    labels: Integers  # of all objects, by the sites' majority
    objects: Integers  # the sample's rows in the table, in the order of their lots
    ranks: Integers  # of their pseudonyms in the sample


class ColumnsSite:
    """`table` has the run's columns, and `offered` has all that any run may choose.

    If `recording`, the result holds every sum that the site decoded.
    """

    def __init__(
        self,
        table: Table,
        request: messages.Describe,
        policy: Policy,
        sums: BlindSums,
        releases: Releases,
        saved_model: Callable[[str], JointModel],
        recording: bool,
        offered: Table,
    ) -> None:
        self._table = table
        self._offered = offered
        self._precision = request.precision
        self._min_support = max(policy.min_support, request.min_support)
        self._noise = max(policy.noise, request.noise)
        self._sums = sums
        self._saved_model = saved_model
        self._ids = id_digests(table)
        self._lots = sums.keys.lots(self._ids)
        self._limiter = Limiter(table, offered, releases, policy.max_readable)
        self._decoded = Decoded(table.rows, recording)
        self._last: type = messages.Describe
        self._classes: tuple[str, ...] = ()
        self._applied: JointModel | None = None
        self._objects: SiteObjects | None = None
        self._alignment: Alignment | None = None
        self._drawn: _Drawn | None = None
        self._training: Training | None = None
        self._scoring: Scoring | None = None

    def describe(self) -> messages.Description:
        member = self._sums.member()
        described = description.for_columns(self._table, self._min_support)
        return replace(described, fingerprint=member.key.hex(), version=member.key, member=member)

    def answer(self, request: columns.ColumnsRequest) -> messages.Reply | Finished:
        if self._last not in (_APPLYING if self._applied else _FITTING).get(type(request), ()):
            raise RunError(f"The coordinator sent {type(request).__name__} out of turn.")
        handlers: dict[type, Callable[[Any], messages.Reply | Finished]] = {
            columns.ListIds: self._list_ids,
            columns.Align: self._align,
            columns.Sample: self._sample,
            columns.Prepare: self._prepare,
            columns.Embed: lambda own: _ready(self._training).embed(own),
            columns.Group: lambda own: _ready(self._training).group(own),
            columns.Maximise: lambda own: _ready(self._training).maximise(own),
            columns.Expect: lambda own: _ready(self._training).expect(own),
            columns.Regress: lambda own: _ready(self._training).regress(own),
            columns.Calibrate: self._calibrate,
            columns.Score: lambda own: _ready(self._scoring).part(own),
            columns.ColumnsFinish: self._finish,
        }
        with self._sums.answering(request):
            reply = handlers[type(request)](request)
        if messages.is_set_up(request):
            self._last = type(request)
        return reply

    def _list_ids(self, request: columns.ListIds) -> columns.Pseudonyms:
        self._classes = request.classes
        judged = np.argsort(self._lots)[:_MAX_JUDGED]
        if request.model:
            self._applied = self._saved_model(request.model)
            copy = self._applied.perturbation
            table = copy.with_joined_levels(self._table)
            measured = copy.release.scale
            scale = copy.scale
        else:
            table = self._table
            measured, scale = self._limiter.scales(judged)
        tiles, notes = points(table, scale, self._precision, self._min_support)
        if self._applied:
            self._limiter.admit(self._applied, tiles.some(judged))
        pseudonyms, ranks = ranked(self._sums.keys.pseudonyms(self._ids))
        self._objects = SiteObjects(tiles, noise_seeds(self._ids, self._offered, measured), ranks)
        return columns.Pseudonyms(pseudonyms, notes)

    def _align(self, request: columns.Align) -> columns.Part:
        objects = _ready(self._objects)
        self._sums.join(request.ring)
        alignment = Alignment.of(request, objects.ranks)
        self._alignment = alignment
        if self._applied:
            self._scoring = Scoring(self._applied, objects, alignment, self._sums)
        labels = recode(None if self._applied else self._table.labels, self._classes, self._table.rows)
        ballots = voting.ballots(labels, len(self._classes), request.voters)
        return self._sums.part(ballots, alignment.rows, request.digests)

    def _sample(self, request: columns.Sample) -> columns.Sampled:
        alignment = _ready(self._alignment)
        votes = self._sums.open(request.votes, alignment.rows)
        labels, disputed = voting.majority(votes, len(self._classes), alignment.voters)
        self._decoded.record("labels", labels)
        labelled = labels >= 0
        chosen = self._lots / 2.0**64 <= np.where(labelled, request.labelled_share, request.unlabelled_share)
        objects = np.flatnonzero(chosen)
        if not len(objects):
            raise InputError("This site holds too few of the objects for any to be in the sample. Leave it out.")
        objects = objects[np.argsort(self._lots[objects])]
        # The sample favours labelled objects, so it has pseudonyms of its own.
        pseudonyms, ranks = ranked(self._sums.keys.pseudonyms(self._ids[objects], b"sample"))
        self._drawn = _Drawn(labels, objects, ranks)
        return columns.Sampled(
            pseudonyms,
            labelled=shown_count(labelled[alignment.counted], self._min_support),
            labelled_chosen=shown_count(labelled[alignment.counted & chosen], self._min_support),
            disputed=shown_count(disputed[alignment.counted], self._min_support),
        )

    def _prepare(self, request: columns.Prepare) -> columns.Part:
        drawn = _ready(self._drawn)
        everyone = _ready(self._objects)
        sample = SampledObjects(
            drawn.objects,
            reordered(request.rows, drawn.ranks),
            everyone.tiles.some(drawn.objects),
            everyone.seeds[drawn.objects],
            self._lots[drawn.objects],
            drawn.labels[drawn.objects],
            _ready(self._alignment).holders[drawn.objects],
        )
        sums = self._sums
        copy = self._limiter.copy(sample.objects, sample.labels, len(self._classes), sums.sites, sums.keys.salt)
        self._training = Training(request, self._classes, sample, copy, sums, self._decoded, self._min_support)
        return NO_PART

    def _calibrate(self, request: columns.Calibrate) -> columns.Hits:
        training = _ready(self._training)
        drawn = _ready(self._drawn)
        calibrated = calibrate(training, request.scores, self._sums.keys, self._min_support)
        learned = Learned(drawn.labels, training.mixture.settings.pull, drawn.objects, calibrated.estimates)
        self._scoring = Scoring(calibrated.joint, _ready(self._objects), _ready(self._alignment), self._sums, learned)
        self._training = None
        return calibrated.hits

    def _finish(self, request: columns.ColumnsFinish) -> Finished:
        scoring = _ready(self._scoring)
        memberships = scoring.memberships(request.total, self._decoded)
        result = SiteResult(
            self._table,
            scoring.joint.own,
            memberships,
            _ready(self._objects).tiles,
            joint=scoring.joint,
            readability=self._limiter.report,
            transcript=self._decoded.arrays,
        )
        statistics = scoring.statistics(memberships, self._min_support)
        key = subkey(self._sums.keys.own, self._sums.keys.salt)
        tables = own_tables(
            self._table, memberships, statistics.sizes, request.commission, self._noise, self._min_support, key
        )
        return Finished(result, replace(statistics, tables=tables))


def _ready(value: Value | None) -> Value:
    """Return state that an earlier request has set, as the order of requests guarantees."""
    assert value is not None
    return value
