"""A site's answers in the columns layout, in the order in which they are asked for."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from s2cfcm_common.arrays import Flags, Floats, Integers
from s2cfcm_common.errors import InputError, RunError
from s2cfcm_common.kernels.compiler import in_parallel
from s2cfcm_common.kernels.partitions import winners
from s2cfcm_common.kernels.tiles import TILE, Tiles
from s2cfcm_common.mixture import em
from s2cfcm_common.mixture.predictor import softmax
from s2cfcm_common.objective.validity import validity_sums
from s2cfcm_common.privacy.streams import subkey
from s2cfcm_common.protocol import messages
from s2cfcm_common.protocol.columns import (
    Align,
    Calibrate,
    ColumnsFinish,
    ColumnsRequest,
    Costs,
    Embed,
    Expect,
    FinalStatistics,
    Group,
    Hits,
    ListIds,
    Maximise,
    Part,
    Prepare,
    Pseudonyms,
    Regress,
    Rows,
    Sample,
    Sampled,
    Score,
    Summed,
    Total,
    chained_digest,
)
from s2cfcm_common.scratch import blocks
from s2cfcm_common.settings.policy import Policy
from s2cfcm_site import description
from s2cfcm_site.columns import start, training, voting
from s2cfcm_site.columns.fitting import SCORE_UNIT, Fit, Regression
from s2cfcm_site.columns.joint import JointModel
from s2cfcm_site.columns.keys import id_digests
from s2cfcm_site.columns.objects import Alignment, folds_of, in_table_order, points, reordered
from s2cfcm_site.columns.perturbation import Perturbation, Releases, readability_report
from s2cfcm_site.columns.sums import BlindSums
from s2cfcm_site.columns.variables import Scale
from s2cfcm_site.fingerprints import feature_hashes
from s2cfcm_site.preparing.encoding import recode
from s2cfcm_site.results import SiteResult
from s2cfcm_site.scorers import MixtureScorer
from s2cfcm_site.tables import Table

Value = TypeVar("Value")

_BLOCK = 32 * TILE  # objects whose numbers stay in the cache
_MAX_JUDGED = 3000  # objects on which the columns' kinds, and an applied model's readability, are judged
_NO_PART = Part(np.empty(0, np.uint64), np.empty(0))


@dataclass(frozen=True)
class Finished:
    result: SiteResult
    receipt: FinalStatistics


@dataclass(frozen=True)
class _Enlisted:
    classes: tuple[str, ...]
    scale: Scale
    tiles: Tiles
    ranks: Integers  # of the objects' pseudonyms
    lots: Integers
    seeds: Integers  # (objects, 2): of their noise


@dataclass(frozen=True)
class _Prepared:
    sample: training.Sample
    perturbation: Perturbation
    fit: Fit
    right_alone: Flags


class ColumnsSite:
    """If `recording`, the result holds every sum that the site decoded."""

    def __init__(
        self,
        table: Table,
        request: messages.Describe,
        policy: Policy,
        sums: BlindSums,
        releases: Releases,
        saved_model: Callable[[str], JointModel],
        recording: bool,
    ) -> None:
        self._table, self._precision, self._ids = table, request.precision, id_digests(table)
        self._min_support, self._limit = max(policy.min_support, request.min_support), policy.max_readable
        self._sums, self._keys, self._releases, self._saved_model = sums, sums.keys, releases, saved_model
        self._transcript: dict[str, Floats] | None = {} if recording else None
        self._chain = self._digest = b""  # of the set-up so far, and with the request in hand
        self._last: type = messages.Describe
        self._labels: Integers = np.full(table.rows, -1, np.int32)
        self._chosen: Flags = np.empty(0, bool)
        self._readability: dict[str, Any] = {}
        self._reused: Perturbation | None = None
        self._enlisted: _Enlisted | None = None
        self._alignment: Alignment | None = None
        self._prepared: _Prepared | None = None
        self._evidence: Floats | None = None
        self._regression: Regression | None = None
        self._estimates: Floats | None = None
        self._joint: JointModel | None = None
        self._addends: Integers | None = None

    def describe(self) -> messages.Description:
        member = self._sums.member()
        described = description.for_columns(self._table, self._min_support)
        return replace(described, fingerprint=member.key.hex(), version=member.key, member=member)

    def answer(self, request: ColumnsRequest) -> messages.Reply | Finished:
        handlers: dict[type, tuple[Callable[[Any], messages.Reply | Finished], tuple[type, ...]]] = {
            # Each request, with those that it may follow.
            ListIds: (self._enlist, (messages.Describe,)),
            Align: (self._align, (ListIds,)),
            Sample: (self._sample, () if self._joint else (Align,)),
            Prepare: (self._prepare, (Sample,)),
            Embed: (self._embed, (Prepare,)),
            Group: (self._group, (Embed,)),
            Maximise: (self._maximise, (Prepare, Group, Expect)),
            Expect: (self._expect, (Maximise,)),
            Regress: (self._regress, (Expect, Regress)),
            Calibrate: (self._calibrate, (Expect, Regress)),
            Score: (self._score, (Align, Calibrate) if self._joint else ()),
            ColumnsFinish: (self._finish, (Align, Calibrate) if self._joint else ()),
        }
        handle, earlier = handlers[type(request)]
        if self._last not in earlier:
            raise RunError(f"The coordinator sent {type(request).__name__} out of turn.")
        if not isinstance(request, ColumnsFinish):  # which is large, and keys no mask
            self._digest = chained_digest(self._chain, request)
        reply = handle(request)
        if messages.is_set_up(request):
            self._chain, self._last = self._digest, type(request)
        return reply

    def _enlist(self, request: ListIds) -> Pseudonyms:
        table, lots = self._table, self._keys.lots(self._ids)
        self._reused = self._load(request.model) if request.model else self._releases.find(table, self._limit)
        judged = np.argsort(lots)[:_MAX_JUDGED]
        scale = self._reused.scale if self._reused else Scale.of(table, judged)
        tiles, notes = points(table, scale, self._precision, self._min_support)
        # An object whose cells have changed gets new noise, or the change could be read exactly.
        seeds = self._ids.copy()
        seeds[:, 0] ^= feature_hashes(table)
        self._table = replace(table, columns={})  # the tiles are now the only copy
        pseudonyms = self._keys.pseudonyms(self._ids)
        order = np.argsort(pseudonyms)
        ranks = np.empty(len(order), np.int32)
        ranks[order] = np.arange(len(order))
        self._enlisted = _Enlisted(request.classes, scale, tiles, ranks, lots, seeds)
        if self._joint:
            self._measure_applied(self._joint, tiles.some(judged))
        return Pseudonyms(pseudonyms[order], notes)

    def _load(self, run: str) -> Perturbation:
        self._joint = self._saved_model(run)
        if (fitted := self._joint.perturbation.limit) > self._limit:
            raise InputError(
                f"The model of run {run} was fitted with max_readable {fitted:g}, but this site allows "
                f"{self._limit:g}. Fit it again, or raise the limit."
            )
        return self._joint.perturbation

    def _measure_applied(self, joint: JointModel, tiles: Tiles) -> None:
        copy = joint.perturbation
        self._releases.add(copy)
        named = len(joint.own.clusters.class_names) > 1
        memberships = em.responsibilities(tiles, _mixture(joint)) if named else np.ones((tiles.objects, 1))
        readers = training.readers_of(tiles, copy.means, memberships.astype(np.float64))
        information = self._releases.information(copy.scale.variables)
        self._readability = readability_report(copy.scale, readers, information, self._limit)

    def _align(self, request: Align) -> Part:
        site = _ready(self._enlisted)
        self._sums.join(request.ring)
        self._alignment = Alignment.of(request, site.ranks)
        own = recode(None if self._joint else self._table.labels, site.classes, self._table.rows)
        ballots = voting.ballots(own, len(site.classes), request.voters)
        return self._sums.part(ballots, self._alignment.rows, self._digest, request.digests)

    def _sample(self, request: Sample) -> Sampled:
        site, alignment = _ready(self._enlisted), _ready(self._alignment)
        votes = self._sums.open(request.votes, alignment.rows)
        self._labels, disputed = voting.majority(votes, len(site.classes), alignment.voters)
        self._record("labels", self._labels.astype(np.float64))
        labelled = self._labels >= 0
        self._chosen = site.lots / 2.0**64 <= np.where(labelled, request.labelled_share, request.unlabelled_share)
        chosen = np.empty_like(self._chosen)
        chosen[site.ranks] = self._chosen
        counts = [
            np.count_nonzero(flags & alignment.counted) for flags in (labelled, labelled & self._chosen, disputed)
        ]
        return Sampled(chosen, *self._supported(np.array(counts)).tolist())

    def _prepare(self, request: Prepare) -> Part:
        site, alignment = _ready(self._enlisted), _ready(self._alignment)
        objects = np.flatnonzero(self._chosen)
        if not len(objects):
            raise InputError("This site holds too few of the objects for any to be in the sample. Leave it out.")
        objects = objects[np.argsort(site.lots[objects])]
        holders, labels = alignment.holders[objects], self._labels[objects]
        rows = reordered(request.rows, np.argsort(np.argsort(site.ranks[objects])))
        shared = (holders > 1) | (self._sums.sites == 1)
        sample = training.Sample(objects, rows, site.tiles.some(objects), labels, alignment.counted[objects], shared)

        memberships, right_alone = training.alone(sample.tiles, site.scale, labels, len(site.classes))
        means = self._reused.means if self._reused else training.means_of(sample.tiles)
        readers, variables = training.readers_of(sample.tiles, means, memberships), site.scale.variables
        earlier = self._releases.information(variables)
        copy = self._reused or Perturbation.design(site.scale, means, readers, self._limit, earlier, self._keys.salt)
        self._releases.add(copy)
        self._readability = readability_report(site.scale, readers, self._releases.information(variables), self._limit)

        noisy = copy.times(site.tiles, objects, site.seeds, self._keys, np.eye(len(means)))
        folds = folds_of(labels, site.lots[objects], holders == self._sums.sites, request.folds)
        self._prepared = _Prepared(sample, copy, Fit(noisy, labels, folds, request), right_alone)
        return _NO_PART

    def _embed(self, request: Embed) -> Part:
        rows = _ready(self._prepared).fit.rows
        matrix = start.projection(subkey(self._keys.own, b"projection", self._keys.salt), rows.shape[1])
        return self._part((rows @ matrix)[None], request)

    def _group(self, request: Group) -> Part:
        labels = _ready(self._prepared).sample.labels
        groups: Integers = np.zeros(len(labels), np.int64)
        bic: Floats = np.empty(0)
        if request.leads:
            (embedding,) = self._open("embedding", request.embedding, 1, start.WIDTH)
            groups, bic = start.first_clusters(embedding, labels, len(_ready(self._enlisted).classes), request)
            groups = groups + 1  # 0 is none
        rows = _ready(self._prepared).sample.rows
        return replace(self._sums.part(groups.astype(np.uint64)[:, None], rows, self._digest, request.digests), bic=bic)

    def _maximise(self, request: Maximise) -> Part:
        prepared = _ready(self._prepared)
        if self._last is Group:
            groups = self._sums.open(request.groups, prepared.sample.rows)[:, :1].astype(np.int64) - 1
            self._record("groups", groups.astype(np.float64), prepared.sample.objects)
            prepared.fit.start(request.clusters, (groups == np.arange(request.clusters)).astype(np.float64))
        elif self._last is Prepare:
            prepared.fit.start(request.clusters, None)
        return self._part(prepared.fit.m_step(request.heard, request.gain), request)

    def _expect(self, request: Expect) -> Costs:
        prepared = _ready(self._prepared)
        fit = prepared.fit
        self._evidence = self._open("evidence", request.evidence, len(fit.weights), fit.clusters)
        return fit.e_step(self._evidence, request.shares, prepared.sample.counted.astype(np.float64))

    def _regress(self, request: Regress) -> Part:
        scores = self._scores(request.scores) if self._regression else None
        self._regression = self._regression or Regression(_ready(self._prepared).fit, self._sums.sites)
        return self._part(SCORE_UNIT * self._regression.step(scores, request.momentum), request)

    def _calibrate(self, request: Calibrate) -> Hits:
        prepared = _ready(self._prepared)
        calibrated = training.calibrate(
            self._keys.run,
            _ready(self._enlisted).classes,
            prepared.sample,
            prepared.perturbation,
            prepared.fit,
            _ready(self._evidence),
            (self._regression, self._scores(request.scores)) if self._regression else None,
            prepared.right_alone,
        )
        self._joint, self._estimates = calibrated.joint, calibrated.estimates
        return calibrated.hits if calibrated.hits.tested >= self._min_support else Hits()

    def _score(self, request: Score) -> Part:
        rows = _ready(self._alignment).rows
        if request.first + request.count > rows.count:
            raise RunError("The coordinator asked for more rows than a sum has.")
        inside = np.flatnonzero((rows.places >= request.first) & (rows.places < request.first + request.count))
        block = Rows(request.count, rows.places[inside] - request.first)
        return self._sums.part(self._own_addends()[inside], block, self._digest, request.digests)

    def _finish(self, request: ColumnsFinish) -> Finished:
        joint, tiles, alignment = _ready(self._joint), _ready(self._enlisted).tiles, _ready(self._alignment)
        addends = self._own_addends()
        if request.total.words.shape != addends.shape:
            raise RunError("The coordinator's total does not fit this site's objects and model.")
        totals = self._sums.open(request.total, alignment.rows, tiles.new(addends.shape, np.uint64))
        if self._transcript is not None:
            self._transcript["decoded/total"] = self._sums.unpack(totals, joint.width)
            self._transcript["decoded/peers"] = self._sums.unpack(totals - addends, joint.width)
        totals -= addends
        memberships = self._memberships(joint, totals)
        result = SiteResult(
            self._table,
            joint.own,
            memberships,
            tiles,
            joint=joint,
            readability=self._readability,
            transcript=self._transcript,
        )
        best = np.concatenate([winners(memberships[block]) for block in blocks(tiles.objects)])
        sizes, counted = (
            self._supported(np.bincount(own, minlength=joint.clusters)) for own in (best, best[alignment.counted])
        )
        sums = validity_sums(tiles, memberships, _mixture(joint).prototypes)
        return Finished(result, FinalStatistics(sizes, counted, sums.entropy, sums.squares))

    def _memberships(self, joint: JointModel, peers: Integers) -> Floats:
        """`peers` is the packed sum of the other sites' addends."""
        tiles, mixture, prepared = _ready(self._enlisted).tiles, _mixture(joint), self._prepared
        alone = (_ready(self._alignment).holders == 1) & (self._sums.sites > 1)
        memberships = em.log_likelihoods(tiles, mixture)
        sampled = np.full(tiles.objects, -1, np.int32)
        if prepared and self._estimates is not None:
            sampled[prepared.sample.objects] = np.arange(len(self._estimates))

        def place(block: slice) -> None:
            objects, own = np.arange(block.start, block.stop), memberships[block].astype(np.float64)
            view = joint.view(tiles, objects, self._sums.unpack(peers[block], joint.width), own)
            estimates = joint.blend.estimates(view, joint.gain) if joint.blend else None
            if estimates is not None and self._estimates is not None:
                estimates[sampled[block] >= 0] = self._estimates[sampled[block][sampled[block] >= 0]]
            log_odds = joint.log_odds(view, estimates)
            log_odds[alone[block]] = own[alone[block]] / mixture.fuzziness + mixture.log_weights
            labelled = np.flatnonzero(self._labels[block] >= 0)
            log_odds[labelled, self._labels[block][labelled]] += prepared.fit.settings.pull if prepared else 0.0
            memberships[block] = softmax(log_odds)

        in_parallel(place, blocks(tiles.objects, _BLOCK))
        return memberships

    def _own_addends(self) -> Integers:
        """Packed, for all of this site's objects."""
        if self._addends is None:
            joint, site = _ready(self._joint), _ready(self._enlisted)
            words = self._sums.pack(np.zeros((1, joint.width))).shape[1]
            addends = site.tiles.new((site.tiles.objects, words), np.uint64)

            def add(block: slice) -> None:
                objects = np.arange(block.start, block.stop)
                addends[block] = self._sums.pack(joint.addends(site.tiles, objects, site.seeds, self._keys))

            in_parallel(add, blocks(site.tiles.objects, _BLOCK))
            self._addends = addends
        return self._addends

    def _part(self, values: Floats, request: Summed) -> Part:
        """values: (replicas, sampled objects, any)."""
        words = self._sums.pack(np.hstack(list(values)))
        return self._sums.part(words, _ready(self._prepared).sample.rows, self._digest, request.digests)

    def _open(self, name: str, total: Total, replicas: int, width: int) -> Floats:
        """(replicas, sampled objects, width)."""
        sample = _ready(self._prepared).sample
        values = self._sums.unpack(self._sums.open(total, sample.rows), replicas * width)
        self._record(name, values, sample.objects)
        return np.array(np.hsplit(values, replicas))

    def _scores(self, total: Total) -> Floats:
        fit = _ready(self._prepared).fit
        return self._open("scores", total, len(fit.weights), fit.clusters) / SCORE_UNIT

    def _record(self, name: str, values: Floats, objects: Integers | None = None) -> None:
        if self._transcript is not None:
            full = values if objects is None else in_table_order(values, objects, self._table.rows)
            self._transcript[f"decoded/{len(self._transcript):03}-{name}"] = full

    def _supported(self, counts: Integers) -> Integers:
        return np.where(counts < self._min_support, 0, counts)


def _ready(value: Value | None) -> Value:
    """Something that the order of requests guarantees."""
    assert value is not None
    return value


def _mixture(joint: JointModel) -> em.Mixture:
    assert isinstance(joint.own.scorer, MixtureScorer)
    return joint.own.scorer.predictor.mixture
