"""What a site says about its columns: enough for a shared scale, and no cell's value."""

import math

import numpy as np

from s2cfcm_common.arrays import Floats
from s2cfcm_common.protocol.messages import Feature
from s2cfcm_site.tables import Coded, Table

_WINSORISED = 0.005  # at each end
_MOST_SORTED = 20_000


def describe_features(table: Table, min_support: float) -> tuple[Feature, ...]:
    return tuple(
        _categorical(name, column, min_support) if isinstance(column, Coded) else _numeric(name, column, min_support)
        for name, column in table.columns.items()
    )


def level_counts(column: Coded) -> list[int]:
    return [int(count) for count in np.bincount(column.codes + 1, minlength=len(column.levels) + 1)[1:]]


def _categorical(name: str, column: Coded, min_support: float) -> Feature:
    common = (level for level, count in zip(column.levels, level_counts(column), strict=True) if count >= min_support)
    return Feature(name, categorical=True, categories=tuple(common))


def _numeric(name: str, column: Floats, min_support: float) -> Feature:
    cells = np.sort(column)
    cells = cells[: np.searchsorted(cells, np.nan)]
    count = len(cells)
    if count < (min_support + 2 if min_support else 1):
        return Feature(name)
    tamed = max(1, int(_WINSORISED * count)) if count > 4 else 0
    quantiles = cells[:: -(-count // _MOST_SORTED)].astype(np.float64)
    quantiles = quantiles.clip(cells[tamed], cells[-1 - tamed])
    if quantiles[0] == quantiles[-1]:
        return Feature(name, support=count, mean=float(f"{quantiles[0]:.6g}"))
    variance = float(f"{quantiles.var():.2g}")
    step = 2.0 ** math.floor(math.log2(math.sqrt(variance) / 8)) if 0 < variance < math.inf else 1.0
    return Feature(name, support=count, mean=round(quantiles.mean() / step) * step, variance=variance)
