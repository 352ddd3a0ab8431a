"""A site's own columns as typed variables. Their kinds and scales never leave it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.features import Feature, Variable, unit
from s2cfcm_common.kernels.scaling import CLIP
from s2cfcm_common.kernels.tiles import TILE, Tiles
from s2cfcm_common.objective import kinds
from s2cfcm_site.preparing.describing import describe_features, describe_shapes
from s2cfcm_site.preparing.encoding import transformed
from s2cfcm_site.tables import Coded, Table


@dataclass(frozen=True)
class Scale:
    features: tuple[Feature, ...]  # in the table's order and units
    variables: tuple[Variable, ...]  # numbers first

    @classmethod
    def of(cls, table: Table, sample: Integers) -> Self:
        """Kinds are judged on the `sample` of rows."""
        features = describe_features(table, 0, exact=True)
        numbers = {name: cells[sample] for name, cells in table.columns.items() if not isinstance(cells, Coded)}
        shapes = {shape.name: shape for shape in describe_shapes(Table(table.source, len(sample), dict(numbers)), 0)}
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


def filled(tiles: Tiles, objects: Integers, means: Floats) -> Floats:
    """(objects, coordinates), measured from the means, and so with missing cells at 0."""
    rows = tiles.rows(objects) - means
    if tiles.missing is not None:
        rows[tiles.missing[objects // TILE, :, objects % TILE]] = 0
    return rows


def presence(tiles: Tiles) -> Floats:
    """(objects, coordinates): 1 where a cell is there, and 0 where it is missing."""
    objects = np.arange(tiles.objects)
    if tiles.missing is None:
        return np.ones((tiles.objects, tiles.features))
    present: Floats = 1.0 - tiles.missing[objects // TILE, :, objects % TILE]
    return present


def _least_skewed(trials: list[Variable], cells: Floats) -> Variable:
    cells = cells[~np.isnan(cells)].astype(np.float64)
    if len(trials) == 1 or not len(cells):
        return trials[0]
    scaled = np.array([(transformed(cells, own) - own.mean) / unit(own) for own in trials]).clip(-CLIP, CLIP)
    means, variances = scaled.mean(1), scaled.var(1) + 1e-12
    best = kinds.least_skewed(((scaled - means[:, None]) ** 3).mean(1) / variances**1.5, "auto")
    if not best:
        return trials[0]
    logged = trials[best]
    mean = logged.mean + unit(logged) * float(means[best])
    return kinds.with_stretched_step(
        replace(logged, mean=mean, variance=logged.variance * float(variances[best])), trials[0]
    )
