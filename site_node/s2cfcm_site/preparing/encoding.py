"""A table's columns on a given scale, as tiles: numbers standardised, categories as indicators."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from s2cfcm_common.arrays import Flags, Integers
from s2cfcm_common.errors import InputError
from s2cfcm_common.kernels.compiler import in_parallel
from s2cfcm_common.kernels.scaling import CLIP, standardise
from s2cfcm_common.kernels.tiles import TILE, Tiles
from s2cfcm_common.names import fold
from s2cfcm_common.objective.scale import listed, unit, width
from s2cfcm_common.protocol.messages import Feature
from s2cfcm_site.tables import Coded, Table

MOST_FEATURES = 4000  # a view's spread holds their square


@dataclass(frozen=True)
class Encoded:
    tiles: Tiles  # with 0, the scale's centre, in missing cells
    missing: Flags | None  # shaped as the tiles' values
    notes: tuple[str, ...]


def recode(column: Coded | None, levels: Sequence[str], objects: int) -> Integers:
    """Each object's place among `levels`; −1 if it is missing or not among them."""
    if column is None:
        return np.full(objects, -1, np.int32)
    places = {fold(level): place for place, level in enumerate(levels)}
    codes: Integers = np.array([places.get(fold(level), -1) for level in column.levels] + [-1], np.int32)[column.codes]
    return codes


def encode(table: Table, features: Sequence[Feature], precision: str) -> Encoded:
    columns = {fold(name): column for name, column in table.columns.items()}
    if lacking := [feature.name for feature in features if fold(feature.name) not in columns]:
        raise InputError(f"{table.source}: lacks the features {listed(lacking)}. Add them, empty if unknown.")
    starts = np.cumsum([0, *map(width, features)])
    if not 0 < starts[-1] <= MOST_FEATURES:
        raise InputError(
            f"{table.source}: has {starts[-1]:,} usable features, counting each category as one; "
            f"from 1 to {MOST_FEATURES:,} are supported. Choose columns with schema.ignore."
        )
    tiles = Tiles.zeros(table.rows, int(starts[-1]), precision)
    missing = np.zeros(tiles.values.shape, np.bool_)  # takes no memory until written

    def put(place: int) -> tuple[int, int]:
        feature, start = features[place], int(starts[place])
        column = columns[fold(feature.name)]
        if not feature.categorical and not isinstance(column, Coded):
            return standardise(column, feature.mean, unit(feature), tiles, missing, start)
        if not feature.categorical or not (isinstance(column, Coded) or np.isnan(column).all()):
            raise InputError(
                f"{table.source}: column {feature.name!r} should hold {'text' if feature.categorical else 'numbers'}. "
                "Code it as elsewhere, or name it under schema.categorical."
            )
        codes = recode(column if isinstance(column, Coded) else None, feature.categories, table.rows)
        known, unknown = np.flatnonzero(codes >= 0), np.flatnonzero(codes < 0)
        tiles.values[known // TILE, start + codes[known], known % TILE] = 1
        missing[unknown // TILE, start : start + width(feature), unknown % TILE] = True
        return len(unknown), 0

    places = range(len(features))
    counts = in_parallel(put, places) if len(tiles.spans()) > 1 else [put(place) for place in places]
    absent, clipped = np.array(counts).T
    return Encoded(tiles, missing if absent.any() else None, _notes(features, absent, clipped, table.rows))


def _notes(features: Sequence[Feature], absent: Integers, clipped: Integers, objects: int) -> tuple[str, ...]:
    def named(chosen: Flags) -> str:
        return listed([feature.name for feature in compress(features, chosen)])

    notes = []
    if (empty := absent == objects).any():
        notes.append(f"No values in {named(empty)}.")
    if (gaps := absent * ~empty).any():
        notes.append(f"Missing cells: {gaps.sum():,}, in {named(gaps > 0)}.")
    if clipped.any():
        notes.append(f"Wild cells clipped at {CLIP:g} standard deviations: {clipped.sum():,}, in {named(clipped > 0)}.")
    return tuple(notes)
