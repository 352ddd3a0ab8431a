"""A table as the clustering tools take it, and their centres back in the table's units."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from s2cfcm_common.arrays import Floats
from s2cfcm_common.clustering.objects import UnsuitableError
from s2cfcm_common.features import coordinate_names, means_and_units
from s2cfcm_common.kernels.scaling import CLIP
from s2cfcm_site.preparing.describing import describe_features
from s2cfcm_site.preparing.encoding import MAX_FEATURES
from s2cfcm_site.tables import Coded, Table

MAX_CELLS = 10**9


@dataclass(frozen=True)
class FeatureMatrix:
    """A table as numbers. A category is an indicator, and a missing cell is NaN."""

    rows: Floats  # (objects, coordinates): (value − mean) / unit
    names: list[str]
    means: Floats
    units: Floats

    @classmethod
    def of(cls, table: Table, standardise: bool) -> Self:
        features = describe_features(table, min_support=0)
        names = coordinate_names(features)
        if not 0 < len(names) <= MAX_FEATURES or table.rows * len(names) > MAX_CELLS:
            raise UnsuitableError(
                f"{table.source}: has {table.rows:,} objects × {len(names):,} features, counting each category; the "
                f"limits are {MAX_FEATURES:,} features and {MAX_CELLS:,} cells. Choose columns with schema.ignore."
            )
        rows = np.column_stack([_numbers(column) for column in table.columns.values()]).astype(np.float64, copy=False)
        if not standardise:
            return cls(rows, names, np.zeros(len(names)), np.ones(len(names)))
        means, units = means_and_units(features)
        rows -= means
        rows /= units
        return cls(rows.clip(-CLIP, CLIP, out=rows), names, means, units)

    def inward(self, points: Floats) -> Floats:
        """Return points that are in the table's units on the scale of `rows`."""
        return (points - self.means) / self.units

    def outward(self, centres: Floats) -> list[list[float]]:
        """Return the centres in the table's units, without the last digits, which scaling has disturbed."""
        return [[float(f"{value:.14g}") for value in centre] for centre in centres * self.units + self.means]


def _numbers(column: Floats | Coded) -> Floats:
    if not isinstance(column, Coded):
        return column
    codes = column.codes[:, None]
    return np.where(codes < 0, np.nan, codes == np.arange(len(column.levels)))
