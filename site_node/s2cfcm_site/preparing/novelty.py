"""How a table of new objects differs from those that a model was fitted to."""

import math

import numpy as np

from s2cfcm_common.arrays import Floats, evenly
from s2cfcm_common.features import Feature, unit, width
from s2cfcm_common.names import fold, listed
from s2cfcm_site.model import SiteModel
from s2cfcm_site.preparing.describing import level_counts
from s2cfcm_site.preparing.encoding import columns_of
from s2cfcm_site.tables import Coded, Table

_SAMPLE = 20_000
_FAR = 3.0  # standard deviations from every cluster's mean
_MIN_RATIO = 2.0  # a ratio of deviations; inches to centimetres and pounds to kilograms both pass it
_MIN_CELLS = 20  # cells, to judge their deviation


def unlike_training(table: Table, model: SiteModel) -> list[str]:
    """Return notes on unknown categories and other units. They may quote cells, so they must stay at the site."""
    centres = model.centres_in_own_units()
    notes = []
    start = 0
    for feature, column in zip(model.features, columns_of(table, model.features), strict=True):
        if isinstance(column, Coded):
            notes += _unknown_categories(feature, column)
        elif feature.variance:
            notes += _other_units(feature, column, centres[:, start])
        start += width(feature)
    return notes


def _unknown_categories(feature: Feature, column: Coded) -> list[str]:
    known = set(map(fold, feature.categories))
    counts = {level: count for level, count in zip(column.levels, level_counts(column), strict=True) if count}
    if not (unknown := [level for level in counts if fold(level) not in known]):
        return []
    cells = sum(counts[level] for level in unknown)
    return [
        f"{feature.name!r} holds {listed(unknown)}, which the model does not know, so {cells:,} of its cells count as "
        f"missing. It knows {listed(feature.categories) or 'none'}; join any that mean the same under "
        "schema.categories."
    ]


def _other_units(feature: Feature, column: Floats, centres: Floats) -> list[str]:
    cells = evenly(column, _SAMPLE)
    cells = cells[~np.isnan(cells)]
    if not len(cells):
        return []
    low, median, high = np.quantile(cells, [0.05, 0.5, 0.95]).tolist()
    far = np.abs(median - centres).min() > _FAR * unit(feature)
    winsorised = np.clip(cells, low, high)
    deviation_ratio = float(winsorised.std()) / unit(feature)
    # New objects may all be of one cluster, so a narrow spread counts only in cells far smaller than any cluster's.
    size = math.sqrt(np.mean(winsorised**2))
    larger = deviation_ratio > _MIN_RATIO and size > _MIN_RATIO * math.hypot(feature.mean, unit(feature))
    smaller = deviation_ratio < 1 / _MIN_RATIO**2 and size < np.abs(centres).min() / _MIN_RATIO**2
    scaled = len(cells) >= _MIN_CELLS and (larger or smaller)
    if not (far or scaled):
        return []
    return [
        f"{feature.name!r} seems to be in other units: its median here is {median:.3g}, but the model was fitted to "
        f"{feature.mean:.3g} ± {unit(feature):.2g}. Convert it, or these memberships may be wrong."
    ]
