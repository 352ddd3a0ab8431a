"""The multi-scale table: each feature's nested scales, and the labelled objects coded on all of them.

A choice is one level a feature: 0 drops it, and its ladder's height is its finest scale.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.errors import InputError
from s2cfcm_common.names import fold, listed
from s2cfcm_common.settings.loading import validate
from s2cfcm_site.tables import Coded, Table
from s2cfcm_site.toolbox.labelled import all_alike, required_labels
from s2cfcm_site.toolbox.scales.choice import FeatureScale, Scales
from s2cfcm_site.toolbox.scales.settings import Grouping, Hierarchy, ScaleSettings

MAX_CELLS = 10**9  # labelled objects × scales, at two bytes each
MAX_VALUES = 65_535
MAX_STEPS = 20


@dataclass(frozen=True, eq=False)
class Ladders:
    scales: dict[str, list[FeatureScale]]  # coarsest first, without "dropped"
    heights: Integers  # (features,)
    offsets: Integers  # (features,): with a level added, the scale's row in `codes`
    codes: Integers  # (scales, labelled objects)
    sizes: Integers  # (scales,): the number of values on each
    labels: Integers  # (labelled objects,)

    @classmethod
    def of(cls, table: Table, settings: ScaleSettings, on_feature: Callable[[], None] = lambda: None) -> Self:
        """Bins are cut from all objects; only labelled ones are coded. `on_feature` is called for each feature."""
        labels = required_labels(table).codes
        labelled = np.flatnonzero(labels >= 0)
        known = {fold(name) for name in table.columns}
        if unknown := [name for name in settings.hierarchies if fold(name) not in known]:
            raise InputError(f"{table.source}: has no feature {listed(unknown)}. Correct the name under hierarchies.")
        hierarchies = {fold(name): steps for name, steps in settings.hierarchies.items()}
        scales = {}
        rows = []
        for name, column in table.columns.items():
            on_feature()
            where = f"{table.source}, column {name!r}"
            scales[name] = _ladder(column, hierarchies.get(fold(name), []), settings.bins, where)
            # Scales are applied to the column's distinct values alone, which is faster.
            cells: NDArray[Any] = column.codes if isinstance(column, Coded) else column
            values, places = np.unique(cells[labelled], return_inverse=True)
            distinct = Coded(column.levels, values.astype(np.int32)) if isinstance(column, Coded) else values
            rows += [_codes(scale.apply(distinct, where), where)[places] for scale in scales[name]]
            expected_cells = len(rows) * len(labelled) * len(table.columns) / len(scales)
            if expected_cells > MAX_CELLS:
                raise InputError(
                    f"{table.source}: {len(labelled):,} labelled objects on the scales of {len(table.columns):,} "
                    f"features pass the limit of {MAX_CELLS:,} cells. Lower bins, or search on a sample."
                )
        codes = np.array(rows)
        if not codes.any():
            raise all_alike(table)
        heights = np.array([len(ladder) for ladder in scales.values()])
        classes = np.unique(labels[labelled], return_inverse=True)[1]
        offsets = np.cumsum(heights) - heights - 1
        sizes = codes.max(1).astype(np.int64) + 1
        return cls(scales, heights, offsets, codes, sizes, classes)

    def chosen(self, levels: Integers) -> Integers:
        """Return the rows of `codes` that a choice uses."""
        rows: Integers = (self.offsets + levels)[levels > 0]
        return rows

    def granularity(self, levels: Integers) -> float:
        """Return the sum over features of the share of its scales in use."""
        return round(float((levels / self.heights).sum()), 9)  # so that equal sums tie

    def choice(self, levels: Integers) -> Scales:
        ladders = zip(self.scales.items(), levels, strict=True)
        return Scales(features={name: ladder[level - 1] for (name, ladder), level in ladders if level})


def _codes(column: Floats | Coded, where: str) -> Integers:
    """Return each cell's code. Missing cells count as one more value."""
    values, codes = np.unique(column.codes if isinstance(column, Coded) else column, return_inverse=True)
    if len(values) > MAX_VALUES:
        raise InputError(f"{where} has over {MAX_VALUES:,} different values, too many to keep as they are. Set bins.")
    return codes.astype(np.uint16)


def _ladder(column: Floats | Coded, hierarchy: Hierarchy, bins: int, where: str) -> list[FeatureScale]:
    if len(hierarchy) > MAX_STEPS:
        raise InputError(f"{where}: its hierarchy has over {MAX_STEPS} steps. Give fewer.")
    if hierarchy and isinstance(hierarchy[0], dict) != isinstance(column, Coded):
        raise InputError(
            f"{where}: a hierarchy gives groups for categories, and cuts for numbers. "
            "Change it, or list the column under schema.categorical or schema.numeric."
        )
    if isinstance(column, Coded):
        return _grouped(column, cast(list[Grouping], hierarchy), where)[::-1]
    values, counts = np.unique(column[~np.isnan(column)].astype(np.float64), return_counts=True)
    if hierarchy:
        return _cut(values, counts, cast(list[list[float]], hierarchy), where)[::-1]
    return _halved(values, counts, bins)


def _grouped(column: Coded, hierarchy: Sequence[Grouping], where: str) -> list[FeatureScale]:
    """Return scales, finest first. Each groups the categories, or the groups, that the step before left."""
    ladder = [FeatureScale()]
    for number, grouping in enumerate(hierarchy, 1):
        place = f"{where}, step {number} of its hierarchy"
        # A group that bears the name of an ungrouped category holds that category too.
        ungrouped = set(map(fold, column.levels)) - {fold(old) for olds in ladder[-1].groups.values() for old in olds}
        earlier = {
            fold(name): (name, [*members, name] if fold(name) in ungrouped else members)
            for name, members in ladder[-1].groups.items()
        }
        if len({fold(name) for name in grouping}) < len(grouping):
            raise InputError(f"{place} names a group twice (case and spacing do not count). Join the two.")
        groups: Grouping = {}
        for name, members in grouping.items():
            groups[name] = [old for member in members for old in earlier.pop(fold(member), ("", [member]))[1]]
        for name, kept in earlier.values():
            groups.setdefault(next((new for new in grouping if fold(new) == fold(name)), name), []).extend(kept)
        scale = validate({"groups": groups}, FeatureScale, place)
        before, after = (cast(Coded, step.apply(column, where)).levels for step in (ladder[-1], scale))
        if before == after:
            raise InputError(f"{place} changes nothing. Group some of {listed(before)}.")
        ladder.append(scale)
    return ladder


def _cut(values: Floats, counts: Integers, hierarchy: Sequence[Sequence[float]], where: str) -> list[FeatureScale]:
    if not all(hierarchy) or not all(set(coarse) < set(fine) for fine, coarse in pairwise(hierarchy)):
        raise InputError(f"{where}: its cuts are not nested. Make each list a smaller part of the one before it.")
    return [_binned(values, counts, sorted(set(cuts))) for cuts in hierarchy]


def _halved(values: Floats, counts: Integers, bins: int) -> list[FeatureScale]:
    """Return scales, coarsest first. Each splits every bin of the last at its median, keeping ties together."""
    below = np.concatenate([[0], np.cumsum(counts)])
    edges = {0, len(values)}
    ladder = list[FeatureScale]()
    while 2 ** len(ladder) < bins:
        for low, high in pairwise(sorted(edges)):
            if high - low > 1:
                edges.add(low + 1 + int(np.abs(below[low + 1 : high] - (below[low] + below[high]) / 2).argmin()))
        if len(edges) > len(values):
            break
        gaps = ((values[edge - 1], values[edge]) for edge in sorted(edges)[1:-1])
        cuts = [_rounded_within(low / 2 + high / 2, np.nextafter(low, high), high) for low, high in gaps]
        ladder.append(_binned(values, counts, cuts))
    # Many exact values would tell all objects apart, and so meet any criterion without predicting anything.
    return ladder if ladder and len(values) > bins else [*ladder, FeatureScale()]


def _binned(values: Floats, counts: Integers, cuts: Sequence[float]) -> FeatureScale:
    """Return a scale whose bins each stand for their objects' mean, or for one of its ends if it has none."""
    means = []
    ends: Iterable[float] = [cuts[0] - max(1.0, abs(cuts[0])), *cuts]
    for (low, high), end in zip(pairwise([0, *np.searchsorted(values, cuts), len(values)]), ends, strict=True):
        inside = values[low:high]
        weights = counts[low:high]
        means.append(_rounded_within(inside @ (weights / weights.sum()), inside[0], inside[-1]) if high > low else end)
    return FeatureScale(cuts=tuple(cuts), values=tuple(means))


def _rounded_within(value: float, low: float, high: float) -> float:
    """Return the value in few digits, moved by little beside its range and never out of it."""
    value = min(max(value, low), high)
    rounded = (float(f"{value:.{digits}g}") for digits in range(1, 18))
    return next(near for near in rounded if low <= near <= high and abs(near - value) <= high / 100 - low / 100)
