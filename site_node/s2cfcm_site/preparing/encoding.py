"""A table's columns on a given scale, as tiles: numbers standardised, categories as indicators."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from s2cfcm_common.arrays import Flags, Floats, Integers
from s2cfcm_common.errors import InputError
from s2cfcm_common.features import Feature, Variable, unit, width
from s2cfcm_common.kernels.compiler import in_parallel
from s2cfcm_common.kernels.scaling import CLIP, standardise
from s2cfcm_common.kernels.tiles import TILE, Tiles
from s2cfcm_common.names import caseless, fold, listed
from s2cfcm_common.scratch import blocks, zeros
from s2cfcm_site.tables import Coded, Table

MAX_FEATURES = 4000  # a covariance matrix has their square
_MAX_NAMED = 2


@dataclass(frozen=True)
class Encoded:
    """A table on a model's scale, and what was missing or clipped on the way."""

    tiles: Tiles  # with 0, the scale's centre, in missing cells
    missing: Flags | None  # shaped as the tiles' values
    features: Sequence[Feature]
    absent: Integers  # (features,): how many cells are missing, or of an unknown category
    clipped: Integers  # (features,)
    blank: Flags  # (features,): false if the column holds any category, known or not

    def notes(self, min_support: float = 0.0) -> tuple[str, ...]:
        """Return notes on missing and clipped cells.

        With a `min_support` they may leave the site: they give no counts, and omit features with fewer such cells.
        """

        def where(cells: Integers) -> str:
            worst = [self.features[k].name for k in np.argsort(-cells, kind="stable")[:_MAX_NAMED] if cells[k]]
            count = np.count_nonzero(cells)
            names = f"{count} features, most in {listed(worst)}" if count > len(worst) else listed(worst)
            return f" in {names}" if min_support else f": {cells.sum():,}, in {names}"

        empty = self.absent == self.tiles.objects
        gaps = np.where(empty | (self.absent < min_support), 0, self.absent)
        clipped = np.where(self.clipped < min_support, 0, self.clipped)
        notes = []
        if (blank := empty & self.blank).any():
            notes.append(f"No values in {listed([feature.name for feature in compress(self.features, blank)])}.")
        if gaps.any():
            notes.append(f"Missing cells{where(gaps)}.")
        if clipped.any():
            notes.append(f"Extreme values were limited to {CLIP:g} standard deviations for clustering{where(clipped)}.")
        return tuple(notes)


def recode(column: Coded | None, levels: Sequence[str], objects: int, stored: bool = False) -> Integers:
    """Return each object's place among `levels`; −1 if it is missing or not among them."""
    codes = zeros((objects,), np.int32, stored)
    if column is None:
        codes[:] = -1
        return codes
    places = _places(column, levels)
    for block in blocks(objects):
        codes[block] = places[column.codes[block]]
    return codes


def _places(column: Coded, levels: Sequence[str]) -> Integers:
    places = {fold(level): place for place, level in enumerate(levels)}
    return np.array([places.get(fold(level), -1) for level in column.levels] + [-1], np.int32)


def columns_of(table: Table, features: Sequence[Feature]) -> list[Floats | Coded]:
    """Return the table's column for each feature. Raise if one is absent or of the wrong kind."""
    columns = {caseless(name): column for name, column in table.columns.items()}
    if lacking := [feature.name for feature in features if caseless(feature.name) not in columns]:
        raise InputError(f"{table.source}: lacks the features {listed(lacking)}. Add them, empty if unknown.")
    return [_of_its_kind(columns[caseless(feature.name)], feature, table.source) for feature in features]


def transformed(cells: Floats, feature: Feature) -> Floats:
    """Return a number's cells before standardising: NaN for its special values, and any logarithm taken."""
    if isinstance(feature, Variable) and feature.special:
        cells = np.where(_is_special(cells, feature), np.nan, cells)
    if isinstance(feature, Variable) and feature.logarithmic:
        logs: Floats = np.log(np.maximum(cells + np.float64(feature.shift), np.finfo(np.float64).tiny))
        return logs
    return cells


def _is_special(cells: Floats, variable: Variable) -> Flags:
    return np.isin(cells, np.array(variable.special, cells.dtype))


def level_codes(column: Floats | Coded, feature: Feature, rows: slice) -> Integers:
    """Return these rows' places among the levels of a category or a binary number; −1 where missing or unknown."""
    if isinstance(column, Coded):
        return _places(column, feature.categories)[column.codes[rows]]
    if isinstance(feature, Variable) and feature.special:
        return np.where(np.isnan(column[rows]), -1, ~_is_special(column[rows], feature))
    return np.where(np.isnan(column[rows]), -1, column[rows] > feature.mean + unit(feature) / 2)


def encode(table: Table, features: Sequence[Feature], precision: str) -> Encoded:
    """Return the table as tiles of (objects, coordinates), with one coordinate for each number and each category."""
    used = columns_of(table, features)
    starts = np.cumsum([0, *map(width, features)]).tolist()
    if not 0 < starts[-1] <= MAX_FEATURES + sum(isinstance(f, Variable) and f.binary for f in features):
        raise InputError(
            f"{table.source}: has {starts[-1]:,} usable features, counting each category as one; "
            f"from 1 to {MAX_FEATURES:,} are supported. Choose columns with schema.ignore."
        )
    tiles = Tiles.zeros(table.rows, starts[-1], precision, table.stored is not None)
    missing = tiles.new(tiles.values.shape, np.bool_)  # takes no memory until written

    def put(span: tuple[int, int]) -> list[tuple[int, int]]:
        """Encode a span of tiles, and return each feature's counts of missing and clipped cells.

        All features are written together, so that tiles on disk are written once.
        """
        first, last = span
        part = tiles.part(first, last)
        gaps = missing[first:last]
        rows = slice(first * TILE, last * TILE)
        counts = []
        for feature, column, start in zip(features, used, starts, strict=False):
            if isinstance(column, Coded) or width(feature) == 2:
                counts.append(_write_indicators(level_codes(column, feature, rows), part, gaps, start, feature))
            else:
                cells = transformed(column[rows], feature)
                counts.append(standardise(cells, feature.mean, unit(feature), part, gaps, start))
        return counts

    absent, clipped = np.sum(in_parallel(put, tiles.spans()), 0).T
    blank = np.array([not (isinstance(column, Coded) and column.levels) for column in used])
    incomplete = absent.any()
    # A zero-inflated number leaves its zeros to a binary variable, which counts the cells that are truly missing.
    zero_inflated = {feature.name for feature in features if isinstance(feature, Variable) and feature.marks_zeros}
    absent[[feature.name in zero_inflated and width(feature) == 1 for feature in features]] = 0
    return Encoded(tiles, missing if incomplete else None, features, absent, clipped, blank)


def _of_its_kind(column: Floats | Coded, feature: Feature, source: str) -> Floats | Coded:
    if feature.categorical == isinstance(column, Coded):
        return column
    if isinstance(column, Coded) or not np.isnan(column).all():
        raise InputError(
            f"{source}: column {feature.name!r} should hold {'text' if feature.categorical else 'numbers'}. "
            "Code it as elsewhere, or name it under schema.categorical."
        )
    return Coded((), np.broadcast_to(np.int32(-1), len(column)))


def _write_indicators(codes: Integers, tiles: Tiles, missing: Flags, start: int, feature: Feature) -> tuple[int, int]:
    """Write a categorical feature into the tiles. Like `standardise`, count its missing and clipped cells."""
    weight = feature.weight if isinstance(feature, Variable) else 1.0  # which multiplies its log-likelihood
    known = np.flatnonzero(codes >= 0)
    unknown = np.flatnonzero(codes < 0)
    tiles.values[known // TILE, start + codes[known], known % TILE] = weight
    missing[unknown // TILE, start : start + width(feature), unknown % TILE] = True
    return len(unknown), 0
