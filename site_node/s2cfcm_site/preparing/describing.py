"""Summary statistics of a site's columns: enough for a shared scale, without showing any single cell."""

import math
from dataclasses import replace

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.errors import InputError
from s2cfcm_common.features import Feature
from s2cfcm_common.kernels.compiler import in_parallel
from s2cfcm_common.kernels.ranking import clipped_moments, tails
from s2cfcm_common.kernels.scaling import plain_cells
from s2cfcm_common.protocol.messages import Shape
from s2cfcm_common.scratch import blocks
from s2cfcm_site.tables import Coded, Table

_MAX_MAGNITUDE = 1e140
_WINSORISED = 0.005  # at each end
_MAX_NEAR_ZERO = 0.05  # of the other cells; a density that is level down to zero puts 8% there
_MAX_SORTED = 20_000
_GUESSING_SAMPLE = 2000
_GUESSED_TAIL = 0.015  # of that sample: enough to hold the winsorised cells nearly always


def describe_features(table: Table, min_support: float, exact: bool = False) -> tuple[Feature, ...]:
    """Return each column's common categories, or its winsorised mean and variance, rounded unless `exact`."""

    def describe(name: str) -> Feature:
        column = table.columns[name]
        if isinstance(column, Coded):
            return _categorical(name, column, min_support)
        feature = _numeric(name, column, min_support)
        return feature if exact else rounded(feature)

    names = list(table.columns)
    return tuple(in_parallel(describe, names) if table.rows > _MAX_SORTED else map(describe, names))


def level_counts(column: Coded) -> list[int]:
    """Return how many cells hold each level."""
    counts = np.zeros(1 + len(column.levels), np.intp)  # the first is of the missing cells
    for block in blocks(len(column.codes)):
        counts += np.bincount(column.codes[block] + 1, minlength=len(counts))
    return [int(count) for count in counts[1:]]


def _categorical(name: str, column: Coded, min_support: float) -> Feature:
    common = (level for level, count in zip(column.levels, level_counts(column), strict=True) if count >= min_support)
    return Feature(name, categorical=True, categories=tuple(common))


def _numeric(name: str, column: Floats, min_support: float) -> Feature:
    count, low, high = _bounds(column, min_support)
    if not _is_enough(count, min_support):
        return Feature(name)
    if max(-low, high) > _MAX_MAGNITUDE:
        raise InputError(
            f"Column {name!r} holds numbers beyond {_MAX_MAGNITUDE:g}, whose squares overflow. Rescale it."
        )
    if low == high:
        return Feature(name, support=count, mean=float(f"{low:.6g}"))
    origin = low / 2 + high / 2
    parts = (clipped_moments(plain_cells(column[block]), low, high, origin) for block in blocks(len(column)))
    first, second = (sum(sums) / count for sums in zip(*parts, strict=True))
    return Feature(name, support=count, mean=origin + first, variance=max(second - first * first, 0.0))


def rounded(feature: Feature) -> Feature:
    """Round the variance to two digits, and the mean to about an eighth of a standard deviation."""
    if not feature.variance:
        return feature
    variance = float(f"{feature.variance:.2g}")
    step = 2.0 ** math.floor(math.log2(math.sqrt(variance) / 8))
    return replace(feature, mean=round(feature.mean / step) * step, variance=variance)


def describe_shapes(table: Table, min_support: float) -> tuple[Shape, ...]:
    """Return each numeric column's ties, sign and excess zeros, from which its kind of variable is chosen."""
    columns = {name: column for name, column in table.columns.items() if not isinstance(column, Coded)}
    return tuple(_shape(name, column, min_support) for name, column in columns.items())


def _shape(name: str, column: Floats, min_support: float) -> Shape:
    cells = _sorted_present(column[:: math.ceil(len(column) / _MAX_SORTED)])
    if not _is_enough(len(cells), min_support):
        return Shape(name, ties=0.0, sign=1, two_valued=True, values=())
    moved = _winsorised_count(len(cells), min_support)
    repeated, counts = _repeated_values(cells, max(math.ceil(min_support), 2))
    ties = _chance_of_tie(counts, len(cells))
    # The cells that winsorising moves are too few to report, so they do not count as a third value.
    ends = cells[[moved, -1 - moved] if min_support else [0, -1]]
    starts = cells.searchsorted(ends).tolist()
    stops = cells.searchsorted(ends, "right").tolist()
    two_valued = stops[0] >= starts[1]
    named = {end for end, start, stop in zip(ends.tolist(), starts, stops, strict=True) if stop - start >= min_support}
    values = tuple(float(f"{value:.6g}") for value in sorted(named)) if two_valued else ()
    sign = int(np.sign(cells[moved]))
    if not ties:
        return Shape(name, 0.0, sign, two_valued, values)
    zeros = int(counts[repeated == 0].sum())
    other_ties = _chance_of_tie(counts[repeated != 0], len(cells) - zeros)
    excess = zeros / len(cells) if zeros and _has_gap_at_zero(cells) else 0.0
    ties, excess, other_ties = (float(f"{share:.1g}") for share in (ties, excess, other_ties))
    return Shape(name, ties, sign, two_valued, values, excess, other_ties)


def _chance_of_tie(counts: Integers, cells: int) -> float:
    """Return the chance that two of the cells are equal, from the counts of the values that repeat."""
    return int(counts @ (counts - 1)) / max(1, cells * (cells - 1))


def _repeated_values(cells: Floats, min_count: int) -> tuple[Floats, Integers]:
    """Return the values that at least `min_count` of these sorted cells hold, and how many hold each."""
    ends = cells[min_count - 1 :]
    values = ends[ends == cells[: len(ends)]]
    values = np.unique(values) if len(values) else values
    return values, cells.searchsorted(values, "right") - cells.searchsorted(values)


def _has_gap_at_zero(cells: Floats) -> bool:
    """Return whether zeros stand apart from the other values, and are not just the end of their range."""
    sizes = np.sort(np.abs(cells[cells != 0]))
    steps = np.diff(np.unique(sizes))
    if not len(steps):
        return False
    near = max(sizes[len(sizes) // 4] / 3, 1.5 * steps.min())
    return bool((sizes <= near).mean() < _MAX_NEAR_ZERO)


def _is_enough(count: int, min_support: float) -> bool:
    """Return whether `min_support` cells are left when the extremes are set aside."""
    return count > 0 and count - 2 * _winsorised_count(count, min_support) >= min_support


def _winsorised_count(count: int, min_support: float) -> int:
    """Return how many cells winsorising moves at each end, so that `min_support` cells share each extreme."""
    for_outliers = max(1, int(_WINSORISED * count)) if count > 4 else 0
    return max(math.ceil(min_support) - 1, for_outliers)


def _bounds(column: Floats, min_support: float) -> tuple[int, float, float]:
    """Return how many cells are present, and the lower and upper limits of winsorising."""
    if len(column) >= 2 * _GUESSING_SAMPLE:
        if found := _bounds_from_tails(column, min_support):
            return found
        column = np.concatenate([column[rows][~np.isnan(column[rows])] for rows in blocks(len(column))])
    cells = _sorted_present(column)
    moved = _winsorised_count(len(cells), min_support)
    if len(cells) <= moved:
        return 0, 0.0, 0.0
    return len(cells), float(cells[moved]), float(cells[-1 - moved])


def _bounds_from_tails(column: Floats, min_support: float) -> tuple[int, float, float] | None:
    """Return the same as `_bounds`, sorting only the tails. A sample guesses where they end; None if it errs."""
    sample = _sorted_present(column[:: len(column) // _GUESSING_SAMPLE])
    if not len(sample):
        return None
    guess = int(_GUESSED_TAIL * len(sample))
    low = float(sample[guess])
    high = float(sample[-1 - guess])
    counts, parts = zip(*(tails(plain_cells(column[rows]), low, high) for rows in blocks(len(column))), strict=True)
    count, at_low, at_high = np.sum(counts, 0).tolist()
    beyond = np.sort(np.concatenate(parts))
    below = int(np.searchsorted(beyond, low))
    above = len(beyond) - below
    moved = _winsorised_count(count, min_support)
    if moved >= min(below + at_low, above + at_high):
        return None
    if moved < below:
        low = float(beyond[moved])
    if moved < above:
        high = float(beyond[-1 - moved])
    return count, low, high


def _sorted_present(column: Floats) -> Floats:
    cells = np.sort(column)
    return cells[: cells.searchsorted(np.nan)]
