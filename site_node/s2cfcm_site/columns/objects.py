"""A site's objects during a columns run: where they lie in the sums, and their points."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from s2cfcm_common.arrays import Flags, Floats, Integers
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.objective.scale import shared_scale
from s2cfcm_common.protocol.columns import FOLDS, Align, Rows
from s2cfcm_common.protocol.forms import MalformedError
from s2cfcm_site.columns.variables import Scale
from s2cfcm_site.preparing.encoding import encode
from s2cfcm_site.tables import Table


@dataclass(frozen=True)
class Alignment:
    """Everything here is in the table's order, so that no result depends on the pseudonyms."""

    rows: Rows
    holders: Integers
    counted: Flags
    voters: int

    @classmethod
    def of(cls, request: Align, ranks: Integers) -> Self:
        """`ranks` are the objects' places in the order of their pseudonyms."""
        return cls(reordered(request.rows, ranks), request.holders[ranks], request.counted[ranks], request.voters)


def reordered(rows: Rows, ranks: Integers) -> Rows:
    places = rows.places
    if len(places) != len(ranks) or places.max(initial=-1) >= rows.count or np.bincount(places, minlength=1).max() > 1:
        raise MalformedError("the rows of a sum do not give each of this site's objects a place of its own")
    return Rows(rows.count, places[ranks])


def points(table: Table, scale: Scale, precision: str, min_support: float) -> tuple[Tiles, tuple[str, ...]]:
    """The objects with their missing cells, and notes that may leave."""
    encoded = encode(table, scale.variables, precision)
    notes = (*shared_scale({"own": scale.features})[1], *encoded.notes(min_support))
    return replace(encoded.tiles, missing=encoded.missing), notes


def folds_of(labels: Integers, lots: Integers, everywhere: Flags, count: int) -> Integers:
    """Each labelled object's fold, from 1, on which all sites that hold it agree. The objects are in order of lot.

    Those that every site holds are dealt to the folds in turn within each class, and the rest go by their lots.
    Only the first `count` folds are held out, and any other object has the fold 0.
    """
    folds = (lots % np.uint64(FOLDS)).astype(np.int64)
    dealt = np.flatnonzero(everywhere & (labels >= 0))
    folds[dealt[np.argsort(labels[dealt], kind="stable")]] = np.arange(len(dealt)) % FOLDS
    return np.where((labels >= 0) & (folds < count), folds + 1, 0)


def in_table_order(values: Floats, objects: Integers, count: int) -> Floats:
    """With NaN for the other objects."""
    full = np.full((count, *values.shape[1:]), np.nan)
    full[objects] = values
    return full
