"""A site's objects during a rows run: first its table, then points on the federation's scale."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from s2cfcm_common.arrays import Flags, Floats, Integers
from s2cfcm_common.errors import RunError
from s2cfcm_common.features import Variable
from s2cfcm_common.kernels.tiles import TILE, Tiles
from s2cfcm_common.mixture.em import Elsewhere
from s2cfcm_common.names import caseless
from s2cfcm_common.privacy.streams import Stream, subkey
from s2cfcm_common.queries.fitting import Objects
from s2cfcm_common.queries.preparing import Encode
from s2cfcm_common.scratch import blocks, zeros
from s2cfcm_site.answers.decoys import DECOYS, decoys, joined
from s2cfcm_site.answers.workers import Workers
from s2cfcm_site.disclosure import Disclosure
from s2cfcm_site.fingerprints import digest_and_order
from s2cfcm_site.preparing.describing import describe_features
from s2cfcm_site.preparing.encoding import encode, recode
from s2cfcm_site.preparing.weighting import object_weights
from s2cfcm_site.results import SiteResult
from s2cfcm_site.subgroups import order_within
from s2cfcm_site.tables import Table

WEIGHT_SPREAD = 0.3  # costs 3% of the objects' worth; two objects still weigh less than three
REGROUPED_DECOYS = 2.5  # times the usual weight, since each subgroup has its own, and several can be averaged
_MAX_BESIDE_DECOYS = 100_000  # objects, which must be copied; a larger table has them in its sample
_MAX_CLIPPED = 0.05  # of the cells


@dataclass(frozen=True)
class Labelled:
    """The points with their labels among some classes."""

    classes: tuple[str, ...]
    all: Tiles
    sampled: Integers | None  # None for all

    @cached_property
    def sample(self) -> Tiles:
        return self.all if self.sampled is None else self.all.some(self.sampled)

    @cached_property
    def labelled(self) -> Tiles:
        return self.all.some(np.flatnonzero(self.all.labels >= 0))

    @property
    def labels(self) -> Integers:
        """Of the labelled objects."""
        return self.labelled.labels[: self.labelled.objects].astype(np.int64)


class Workspace:
    """`order` is that of the hashes of the whole table's objects, if it is known, and `kept` marks a subgroup's among
    them. `sketch_key` is the same at every site.
    """

    def __init__(
        self,
        table: Table,
        precision: str,
        rules: Disclosure,
        order: Integers | None,
        sketch_key: bytes,
        scheduler: str | None = None,
        kept: Flags | None = None,
    ) -> None:
        self.table, self.rules, self.sketch_key = table, rules, sketch_key
        self.observed = table  # with its cells as they were read, which `table` gives up once they are encoded
        self._precision, self._scheduler = precision, scheduler
        self._whole_order, self._kept = order, kept
        self._order = order if order is None or kept is None else order_within(order, kept)
        self.on_own_scale: Workspace | None = None  # the same objects, if the federation's scale clips much of them
        self._encoded: tuple[Encode, Labelled] | None = None
        self._copied: Integers | None = None  # the objects that decoys are made from
        self._sample_order: Integers | None = None  # the sample's places, in the order of their hashes
        self._summed: dict[tuple[Objects, int], Tiles] = {}  # by the number of classes too
        self._workers: Workers | None = None
        self._on_workers: Tiles | None = None
        self._notes: tuple[str, ...] = ()
        self._result: SiteResult | None = None

    @cached_property
    def weights(self) -> Floats:
        """Each object's weight in every sum. It is drawn again when the table changes, and at no other time.

        The noise of many answers averages out, but these weights do not. So however often sums are asked for before and
        after a withdrawal, their difference is blurred by the other objects. A budget's guarantee needs no such help.
        An object weighs the same in every subgroup and choice of features, or many jobs would average its weight away.
        """
        given = object_weights(self.table, self.rules.min_support, self.rules.noise, bool(self.rules.budget))
        if not self.rules.noise or self.rules.budget:
            return np.broadcast_to(1.0, self.table.rows) if given is None else given
        assert self._whole_order is not None
        key = subkey(self.rules.whole_table_key, b"weights")
        drawn = self._uniform(key, self._whole_order, 1 - WEIGHT_SPREAD, 1 + WEIGHT_SPREAD)
        if self._kept is not None:
            drawn = drawn[self._kept]
        if given is not None:
            drawn *= given
        return drawn

    @property
    def encoding(self) -> Encode:
        return self._require_encoded()[0]

    def unencoded_table(self) -> Table:
        if self._encoded:
            raise RunError("The coordinator asked about columns after it had fixed their scale.")
        return self.table

    def encode(self, query: Encode) -> None:
        table, order = self.unencoded_table(), self._whole_order
        clipped = self._encode(query)
        if table.labels and not self.rules.budget and clipped > _MAX_CLIPPED * table.rows * len(query.variables):
            self.on_own_scale = Workspace(table, self._precision, self.rules, order, self.sketch_key, kept=self._kept)
            self.on_own_scale._encode(_on_own_scale(query, table))

    def _encode(self, query: Encode) -> int:
        """Returns how many cells were clipped."""
        encoded = encode(self.unencoded_table(), query.variables, self._precision)
        tiles = replace(encoded.tiles, missing=encoded.missing)
        tiles.weights[: tiles.objects] = self.weights
        sampled = self._sampled(query.sample) if query.sample < 1 else None
        self._encoded = query, Labelled((), tiles, sampled)
        if self.rules.noise and not self.rules.budget and self._order is not None and tiles.objects:
            words = Stream(subkey(self.rules.table_key, b"copied")).words(DECOYS)
            self._copied = self._order[words % np.uint64(tiles.objects)]
            self._sample_order = self._order if sampled is None else _places_in(self._order, sampled)
        self._notes = encoded.notes(self.rules.min_support)
        self.table = replace(self.table, columns={})
        self._order = self._whole_order = None
        del self.weights
        return int(encoded.clipped.sum())

    def points(self, classes: tuple[str, ...]) -> Labelled:
        query, points = self._require_encoded()
        if points.classes != classes:
            self.close()
            labels = recode(self.table.labels, classes, self.table.rows, points.all.stored)
            points = Labelled(classes, points.all.labelled(labels), points.sampled)
            self._encoded, self._summed = (query, points), {}
        return points

    def tiles(self, classes: tuple[str, ...], objects: Objects) -> tuple[Tiles, Elsewhere | None]:
        """Some points among their decoys, and any cluster that holds a copy. With no classes, any labels will do."""
        points = self.points(classes) if classes or objects == "labelled" else self._require_encoded()[1]
        objects = "all" if objects == "sample" and points.sampled is None else objects
        # Decoys go by this question's classes. If earlier questions changed an answer, one mask could hide two values.
        if (objects, len(classes)) not in self._summed:
            self._summed[objects, len(classes)] = self._with_decoys(getattr(points, objects), points, len(classes))
        tiles = self._summed[objects, len(classes)]
        if self._scheduler and objects == "all":
            if tiles is not self._on_workers:
                self.close()
                self._workers, self._on_workers = Workers(self._scheduler, tiles), tiles
            return tiles, self._workers
        return tiles, None

    def displaced(self, sample: Tiles, deviations: Floats) -> Tiles:
        """The sample, with any decoys before it, and each number moved by its secret draw times its deviation.

        Crisp cells of a dozen objects, cut differently in many runs, would locate each one. The draws last as long as
        the table, so the cells locate only the displaced points.
        """
        if self._sample_order is None:
            return sample
        draws, values = self._displacements, sample.values.copy()
        numbers = draws.shape[1]
        values[len(values) - len(draws) :, :numbers] += draws * deviations[:numbers, None]
        if sample.missing is not None:
            values[sample.missing] = 0
        return replace(sample, values=values)

    @cached_property
    def _displacements(self) -> Floats:
        """Standard normal, as tiles. A column's are the same whichever others a job chooses."""
        assert self._sample_order is not None
        names = [caseless(variable.name) for variable in self.encoding.variables if variable.is_number]
        objects = len(self._sample_order)
        draws = np.zeros((len(names), -(-objects // TILE) * TILE))
        for own, name in zip(draws, names, strict=True):
            stream = Stream(subkey(self.rules.table_key, b"displacements", name.encode()))
            own[self._sample_order] = stream.normal(objects)
        return draws.reshape(len(names), draws.shape[1] // TILE, TILE).swapaxes(0, 1).copy()

    def keep(self, result: SiteResult) -> None:
        self._result = result

    def take_result(self) -> SiteResult | None:
        result, self._result = self._result, None
        return result

    def take_notes(self) -> tuple[str, ...]:
        notes, self._notes = self._notes, ()
        return notes

    def close(self) -> None:
        """Take the table off any cluster."""
        if self._workers:
            self._workers.close()
        self._workers = self._on_workers = None

    def _with_decoys(self, tiles: Tiles, points: Labelled, classes: int) -> Tiles:
        if self._copied is None or tiles.objects > _MAX_BESIDE_DECOYS:
            return tiles
        noise = self.rules.own_noise / math.sqrt(self.rules.sharing)
        if self.rules.regrouped:
            noise *= REGROUPED_DECOYS
        key = subkey(self.rules.table_key, b"decoys")
        made = decoys(points.all.some(self._copied), self.encoding.variables, classes, noise, key)
        return joined(tiles, made) if made else tiles

    def _require_encoded(self) -> tuple[Encode, Labelled]:
        if not self._encoded:
            raise RunError("The coordinator asked about points before it had fixed their scale.")
        return self._encoded

    def _sampled(self, share: float) -> Integers:
        if self._order is None:
            self._order = digest_and_order(replace(self.table, described={}))[1]
        return np.flatnonzero(self._uniform(subkey(self.rules.table_key, b"sample"), self._order, 0, 1) < share)

    def _uniform(self, key: bytes, order: Integers, low: float, high: float) -> Floats:
        """A secret draw for each object, whatever the order of the rows."""
        stream = Stream(key)
        draws = zeros((len(order),), np.float32, self.table.stored is not None)
        for block in blocks(len(order)):
            draws[order[block]] = low + (high - low) * stream.uniform(block.stop - block.start)
        return draws


def _places_in(order: Integers, sampled: Integers) -> Integers:
    """The places among `sampled`, which is sorted, of those objects in this order."""
    is_sampled = np.zeros(len(order), bool)
    is_sampled[sampled] = True
    places = [np.searchsorted(sampled, order[block][is_sampled[order[block]]]) for block in blocks(len(order))]
    return np.concatenate(places)


def _on_own_scale(query: Encode, table: Table) -> Encode:
    """The same columns, with each number's mean and variance as they are in this table."""
    own = {caseless(feature.name): feature for feature in describe_features(table, 0)}
    numbers = {variable.name: own[caseless(variable.name)] for variable in query.variables if variable.is_number}
    variables = tuple(
        Variable(**vars(numbers[variable.name]), floor=variable.floor) if variable.is_number else variable
        for variable in query.variables
    )
    features = tuple(numbers.get(feature.name, feature) for feature in query.features)
    return replace(query, variables=variables, features=features)
