"""A site's own columns as typed variables. Their kinds and scales never leave it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from s2cfcm_common import kinds
from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.features import Feature, Variable, unit, width
from s2cfcm_common.kernels.scaling import CLIP
from s2cfcm_common.kernels.tiles import TILE, Tiles
from s2cfcm_common.names import caseless, fold
from s2cfcm_site.model import stored_features
from s2cfcm_site.preparing.describing import describe_features, describe_shapes
from s2cfcm_site.preparing.encoding import transformed
from s2cfcm_site.scorers import stored_variables
from s2cfcm_site.tables import Coded, Table


@dataclass(frozen=True)
class SiteScale:
    features: tuple[Feature, ...]  # in the table's order and units
    variables: tuple[Variable, ...]  # numbers first

    @classmethod
    def of(cls, table: Table, sample: Integers) -> Self:
        """Kinds are judged on the `sample` of rows."""
        features = describe_features(table, 0, exact=True)
        some = some_rows(table, sample)
        numbers = {name: cells for name, cells in some.columns.items() if not isinstance(cells, Coded)}
        shapes = {shape.name: shape for shape in describe_shapes(some, 0)}
        variables = []
        for feature in features:
            # Excess zeros are not modelled apart, so that a column's readability is that of one variable.
            shape = shapes.get(feature.name)
            described = [kinds.Described("", replace(shape, zeros=0.0), feature)] if shape else []
            (variable,) = kinds.typed(feature, described, "auto")
            if variable.is_number and variable.variance:
                variable = _least_skewed(
                    [variable, *kinds.logarithms(variable, described, "auto")], numbers[feature.name]
                )
            variables.append(replace(variable, floor=max(variable.floor, kinds.MIN_FLOOR)))
        return cls(features, tuple(sorted(variables, key=lambda variable: not variable.is_number)))

    @classmethod
    def stored(cls, saved: Mapping[str, Any]) -> Self:
        """From the JSON that `asdict` gave."""
        return cls(stored_features(saved["features"]), stored_variables(saved["variables"]))

    @property
    def coordinates(self) -> int:
        return sum(map(width, self.variables))

    def selected(self, offered: Table, chosen: Table) -> tuple[Self, Floats]:
        """The scale of the chosen columns, whose levels may be joined, and the matrix that gives their coordinates."""
        before = {caseless(name): cells for name, cells in offered.columns.items()}
        after = {caseless(name): cells for name, cells in chosen.columns.items()}
        variables: dict[str, Variable] = {}
        targets: list[int] = []  # for each coordinate here: the one that it adds to, or −1
        for variable in self.variables:
            name = caseless(variable.name)
            first = max(targets, default=-1) + 1
            if name not in after:
                targets += [-1] * width(variable)
            elif isinstance(old := before[name], Coded) and isinstance(new := after[name], Coded):
                joined = _joined_levels(variable.categories, old, new)
                levels = tuple(dict.fromkeys(joined))
                variables[name] = replace(variable, categories=levels)
                targets += [first + levels.index(level) for level in joined]
            else:
                variables[name] = variable
                targets += range(first, first + width(variable))
        features = tuple(
            replace(feature, categories=variables[caseless(feature.name)].categories)
            for feature in self.features
            if caseless(feature.name) in after
        )
        scale = type(self)(features, tuple(variables.values()))
        return scale, (np.array(targets)[:, None] == np.arange(scale.coordinates)).astype(np.float64)


def level_names(variables: Sequence[Variable]) -> list[tuple[str, str]]:
    """Each coordinate's column and level, in the form in which names are compared."""

    def levels(variable: Variable) -> Sequence[str]:
        if variable.categorical:
            return variable.categories
        return ("low", "high") if variable.binary else ("",)

    return [(caseless(variable.name), fold(level)) for variable in variables for level in levels(variable)]


def some_rows(table: Table, rows: Integers) -> Table:
    """Return a table of these rows, with only their features."""
    columns: dict[str, Floats | Coded] = {
        name: Coded(cells.levels, cells.codes[rows]) if isinstance(cells, Coded) else cells[rows]
        for name, cells in table.columns.items()
    }
    return Table(table.source, len(rows), columns)


def filled(tiles: Tiles, objects: slice, means: Floats) -> Floats:
    """(objects, coordinates), measured from the means, and so with missing cells at 0. They start at a tile."""
    rows: Floats = _by_object(tiles.values, objects) - means
    if tiles.missing is not None:
        rows[_by_object(tiles.missing, objects)] = 0
    return rows


def presence(tiles: Tiles) -> Floats:
    """(objects, coordinates): 1 where a cell is there, and 0 where it is missing."""
    if tiles.missing is None:
        return np.ones((tiles.objects, tiles.features))
    return np.where(_by_object(tiles.missing, slice(0, tiles.objects)), 0.0, 1.0)


def means_of(tiles: Tiles) -> Floats:
    means: Floats = tiles.rows(np.arange(tiles.objects)).sum(0) / np.maximum(presence(tiles).sum(0), 1)
    return means


def _by_object(tiled: NDArray[Any], objects: slice) -> NDArray[Any]:
    some = tiled[objects.start // TILE : math.ceil(objects.stop / TILE)]
    return some.transpose(0, 2, 1).reshape(-1, tiled.shape[1])[: objects.stop - objects.start]


def _joined_levels(levels: tuple[str, ...], before: Coded, after: Coded) -> list[str]:
    """What each level is called after a run has joined some."""
    if after is before:
        return list(levels)
    codes = np.full(len(before.levels) + 1, -1)
    codes[before.codes] = after.codes
    names = {fold(old): after.levels[code] for old, code in zip(before.levels, codes[:-1], strict=True) if code >= 0}
    return [names.get(fold(level), level) for level in levels]


def _least_skewed(trials: list[Variable], cells: Floats) -> Variable:
    cells = cells[~np.isnan(cells)].astype(np.float64)
    if len(trials) == 1 or not len(cells):
        return trials[0]
    scaled = np.array([(transformed(cells, own) - own.mean) / unit(own) for own in trials]).clip(-CLIP, CLIP)
    means = scaled.mean(1)
    variances = scaled.var(1) + 1e-12
    best = kinds.least_skewed(((scaled - means[:, None]) ** 3).mean(1) / variances**1.5, "auto")
    if not best:
        return trials[0]
    logged = trials[best]
    mean = logged.mean + unit(logged) * float(means[best])
    return kinds.with_stretched_step(
        replace(logged, mean=mean, variance=logged.variance * float(variances[best])), trials[0]
    )
