"""A site's objects during a columns run: their points, and where they lie in the sums."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from s2cfcm_common.arrays import Flags, Floats, Integers
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.names import caseless
from s2cfcm_common.protocol.columns import FOLDS, Align, Rows
from s2cfcm_common.protocol.forms import MalformedError
from s2cfcm_common.shared_scale import shared_scale
from s2cfcm_site.columns.variables import SiteScale
from s2cfcm_site.fingerprints import feature_hashes
from s2cfcm_site.preparing.encoding import encode
from s2cfcm_site.tables import Table


@dataclass(frozen=True)
class SiteObjects:
    """Everything here is in the table's order, so that no result depends on the pseudonyms."""

    tiles: Tiles  # the run's columns, with their missing cells
    seeds: Integers  # (objects, 2): of their noise
    ranks: Integers  # of their pseudonyms


@dataclass(frozen=True)
class Alignment:
    """In the table's order."""

    rows: Rows
    holders: Integers
    counted: Flags
    voters: int

    @classmethod
    def of(cls, request: Align, ranks: Integers) -> Self:
        """`ranks` are the objects' places in the order of their pseudonyms."""
        return cls(reordered(request.rows, ranks), request.holders[ranks], request.counted[ranks], request.voters)


def ranked(pseudonyms: Integers) -> tuple[Integers, Integers]:
    """The pseudonyms in rising order, and each one's place there."""
    order = np.argsort(pseudonyms)
    ranks = np.empty(len(order), np.int32)
    ranks[order] = np.arange(len(order))
    return pseudonyms[order], ranks


def reordered(rows: Rows, ranks: Integers) -> Rows:
    places = rows.places
    if len(places) != len(ranks) or places.max(initial=-1) >= rows.count or np.bincount(places, minlength=1).max() > 1:
        raise MalformedError("the rows of a sum do not give each of this site's objects a place of its own")
    return Rows(rows.count, places[ranks])


def points(table: Table, scale: SiteScale, precision: str, min_support: float) -> tuple[Tiles, tuple[str, ...]]:
    """The objects with their missing cells, and notes that may leave."""
    encoded = encode(table, scale.variables, precision)
    notes = (*shared_scale({"own": scale.features})[1], *encoded.notes(min_support))
    return replace(encoded.tiles, missing=encoded.missing), notes


def noise_seeds(ids: Integers, offered: Table, measured: SiteScale) -> Integers:
    """An object whose measured cells have changed gets new noise, or the change could be read exactly."""
    names = {caseless(feature.name) for feature in measured.features}
    columns = {name: cells for name, cells in offered.columns.items() if caseless(name) in names}
    seeds = ids.copy()
    seeds[:, 0] ^= feature_hashes(replace(offered, columns=columns))
    return seeds


def folds_of(labels: Integers, lots: Integers, everywhere: Flags, count: int) -> Integers:
    """Each labelled object's fold, from 1, on which all sites that hold it agree. The objects are in order of lot.

    Those that every site holds are dealt to the folds in turn within each class, and the rest go by their lots.
    Only the first `count` folds are held out, and any other object has the fold 0.
    """
    folds = (lots % np.uint64(FOLDS)).astype(np.int64)
    dealt = np.flatnonzero(everywhere & (labels >= 0))
    folds[dealt[np.argsort(labels[dealt], kind="stable")]] = np.arange(len(dealt)) % FOLDS
    return np.where((labels >= 0) & (folds < count), folds + 1, 0)


class Decoded:
    """If `recording`, every sum that the site decoded, with a row for each of its objects."""

    def __init__(self, objects: int, recording: bool) -> None:
        self._objects = objects
        self.arrays: dict[str, Floats] | None = {} if recording else None

    def record(self, name: str, values: Floats | Integers, objects: Integers | slice = slice(None)) -> None:
        if self.arrays is not None:
            full = np.full((self._objects, *values.shape[1:]), np.nan)
            full[objects] = values
            self.arrays[f"decoded/{len(self.arrays):03}-{name}"] = full
