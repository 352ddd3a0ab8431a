"""What a site says about its columns: enough for a shared scale, and no cell's value."""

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

_LARGEST = 1e140
_WINSORISED = 0.005  # at each end
_MAX_NEAR_ZERO = 0.05  # of the other cells; a density that is level down to zero puts 8% there
_MAX_SORTED = 20_000
_GUESSING_SAMPLE = 2000
_GUESSED_TAIL = 0.015  # of that sample: enough to hold the winsorised cells nearly always


def describe_features(table: Table, min_support: float, exact: bool = False) -> tuple[Feature, ...]:
    """Means and variances are winsorised and, unless `exact`, rounded."""

    def describe(name: str) -> Feature:
        column = table.columns[name]
        if isinstance(column, Coded):
            return _categorical(name, column, min_support)
        feature = _numeric(name, column, min_support)
        return feature if exact else rounded(feature)

    names = list(table.columns)
    return tuple(in_parallel(describe, names) if table.rows > _MAX_SORTED else map(describe, names))


def level_counts(column: Coded) -> list[int]:
    return [int(count) for count in code_counts(column.codes, len(column.levels))]


def code_counts(codes: Integers, levels: int) -> Integers:
    """How often each code from 0 occurs."""
    counts = (np.bincount(codes[block] + 1, minlength=levels + 1)[1:] for block in blocks(len(codes)))
    return sum(counts, np.zeros(levels, np.intp))


def _categorical(name: str, column: Coded, min_support: float) -> Feature:
    common = (level for level, count in zip(column.levels, level_counts(column), strict=True) if count >= min_support)
    return Feature(name, categorical=True, categories=tuple(common))


def _numeric(name: str, column: Floats, min_support: float) -> Feature:
    count, low, high = _bounds(column, min_support)
    if not _is_enough(count, min_support):
        return Feature(name)
    if max(-low, high) > _LARGEST:
        raise InputError(f"Column {name!r} holds numbers beyond {_LARGEST:g}, whose squares overflow. Rescale it.")
    if low == high:
        return Feature(name, support=count, mean=float(f"{low:.6g}"))
    origin = low / 2 + high / 2
    parts = (clipped_moments(plain_cells(column[block]), low, high, origin) for block in blocks(len(column)))
    first, second = (sum(sums) / count for sums in zip(*parts, strict=True))
    return Feature(name, support=count, mean=origin + first, variance=max(second - first * first, 0.0))


def rounded(feature: Feature) -> Feature:
    if not feature.variance:
        return feature
    variance = float(f"{feature.variance:.2g}")
    step = 2.0 ** math.floor(math.log2(math.sqrt(variance) / 8))
    return replace(feature, mean=round(feature.mean / step) * step, variance=variance)


def describe_shapes(table: Table, min_support: float) -> tuple[Shape, ...]:
    """For each numeric column."""
    columns = {name: column for name, column in table.columns.items() if not isinstance(column, Coded)}
    return tuple(_shape(name, column, min_support) for name, column in columns.items())


def _shape(name: str, column: Floats, min_support: float) -> Shape:
    cells = _sorted(column[:: -(-len(column) // _MAX_SORTED)])
    if not _is_enough(len(cells), min_support):
        return Shape(name, ties=0.0, sign=1, two_valued=True, values=())
    tamed = _tamed(len(cells), min_support)
    repeated, counts = _runs(cells, max(math.ceil(min_support), 2))
    ties = int(counts @ (counts - 1)) / max(1, len(cells) * (len(cells) - 1))
    # Cells that winsorising moves are too few to speak of, so they make no third value.
    ends = cells[[tamed, ~tamed] if min_support else [0, -1]]
    starts, stops = cells.searchsorted(ends).tolist(), cells.searchsorted(ends, "right").tolist()
    two_valued = stops[0] >= starts[1]
    named = {end for end, start, stop in zip(ends.tolist(), starts, stops, strict=True) if stop - start >= min_support}
    values = tuple(float(f"{value:.6g}") for value in sorted(named)) if two_valued else ()
    sign = int(np.sign(cells[tamed]))
    if not ties:
        return Shape(name, 0.0, sign, two_valued, values)
    others, zeros = counts[repeated != 0], int(counts[repeated == 0].sum())
    other_ties = others @ (others - 1) / max(1, (len(cells) - zeros) * (len(cells) - zeros - 1))
    excess = zeros / len(cells) if zeros and _has_gap_at_zero(cells) else 0.0
    ties, excess, other_ties = (float(f"{share:.1g}") for share in (ties, excess, other_ties))
    return Shape(name, ties, sign, two_valued, values, excess, other_ties)


def _runs(cells: Floats, least: int) -> tuple[Floats, Integers]:
    """The values that so many of these sorted cells hold, and how many hold each."""
    ends = cells[least - 1 :]
    values = ends[ends == cells[: len(ends)]]
    values = np.unique(values) if len(values) else values
    return values, cells.searchsorted(values, "right") - cells.searchsorted(values)


def _has_gap_at_zero(cells: Floats) -> bool:
    """Whether zeros stand apart from the other values, and are not just the end of their range."""
    sizes = np.sort(np.abs(cells[cells != 0]))
    steps = np.diff(np.unique(sizes))
    if not len(steps):
        return False
    near = max(sizes[len(sizes) // 4] / 3, 1.5 * steps.min())
    return bool((sizes <= near).mean() < _MAX_NEAR_ZERO)


def _is_enough(count: int, min_support: float) -> bool:
    """Whether `min_support` cells are left when the extremes are set aside."""
    return count > 0 and count - 2 * _tamed(count, min_support) >= min_support


def _tamed(count: int, min_support: float) -> int:
    """How many cells winsorising moves at each end: enough that no rarer value shows."""
    return max(math.ceil(min_support) - 1, max(1, int(_WINSORISED * count)) if count > 4 else 0)


def _bounds(column: Floats, min_support: float) -> tuple[int, float, float]:
    """How many cells are present, and the two that winsorising moves the extremes to.

    A sample guesses where the tails end, so that only they are sorted. The result is exact whatever the guess.
    """
    stride = max(len(column) // _GUESSING_SAMPLE, 1)
    cells = _sorted(column[::stride])
    if stride > 1 and len(cells):
        guess = int(_GUESSED_TAIL * len(cells))
        low, high = float(cells[guess]), float(cells[-1 - guess])
        counts, parts = zip(*(tails(plain_cells(column[rows]), low, high) for rows in blocks(len(column))), strict=True)
        (count, at_low, at_high), beyond = np.sum(counts, 0).tolist(), np.sort(np.concatenate(parts))
        tamed, below = _tamed(count, min_support), int(np.searchsorted(beyond, low))
        above = len(beyond) - below
        if tamed < min(below + at_low, above + at_high):
            return (
                count,
                float(beyond[tamed] if tamed < below else low),
                float(beyond[~tamed] if tamed < above else high),
            )
    if stride > 1:
        cells = _sorted(np.concatenate([column[rows][~np.isnan(column[rows])] for rows in blocks(len(column))]))
    tamed = _tamed(len(cells), min_support)
    return (len(cells), float(cells[tamed]), float(cells[~tamed])) if len(cells) > tamed else (0, 0.0, 0.0)


def _sorted(column: Floats) -> Floats:
    cells = np.sort(column)
    return cells[: cells.searchsorted(np.nan)]
