"""What can go wrong with a site's table."""

import numpy as np

from s2cfcm.experiments.federation import Column, compact, taken
from s2cfcm_common.arrays import Flags, Integers
from s2cfcm_common.settings.split import Fault
from s2cfcm_site.tables import Coded, Table


def damaged(
    columns: dict[str, Column], labels: Integers, fault: Fault, whole: Table, rng: np.random.Generator
) -> tuple[dict[str, Column], Integers]:
    """A site's columns and labels after a fault. `whole` gives the classes and each column's spread."""
    objects = len(labels)
    for_labels, for_headers, for_ids, for_noise, for_gaps = rng.spawn(5)
    if fault.wrong_labels and whole.labels:
        known = for_labels.permutation(np.flatnonzero(labels >= 0))
        wrong = known[: round(fault.wrong_labels * len(known))]
        labels = labels.copy()
        labels[wrong] = (labels[wrong] + 1) % len(whole.labels.levels)
    if fault.noise:
        columns = {
            name: column
            if isinstance(column, Coded)
            else column + fault.noise * _spread(whole.columns[name]) * for_noise.standard_normal(objects)
            for name, column in columns.items()
        }
    if fault.scrambled:
        columns = _scrambled(columns, fault.scrambled, for_headers)
    if fault.misjoined:
        rows = np.arange(objects)
        moved = _some(objects, fault.misjoined, for_ids)
        rows[moved] = np.roll(moved, 1)
        columns = {name: taken(column, rows) for name, column in columns.items()}
    if fault.missing:
        columns = {name: _emptied(own, for_gaps.random(objects) < fault.missing) for name, own in columns.items()}
    return columns, labels


def _some(count: int, share: float, rng: np.random.Generator) -> Integers:
    """Places to rotate, in random order: at least two, or nothing would move."""
    return rng.permutation(count)[: max(2, round(share * count))]


def _spread(column: Column) -> float:
    assert not isinstance(column, Coded)
    present = column[~np.isnan(column)]
    return float(present.std()) if len(present) else 0.0


def _scrambled(columns: dict[str, Column], share: float, rng: np.random.Generator) -> dict[str, Column]:
    """Chosen columns move to the next chosen header of their kind. Text under a number's would only be refused."""
    moved = dict(columns)
    for categorical in (False, True):
        alike = [name for name, column in columns.items() if isinstance(column, Coded) == categorical]
        chosen = [alike[place] for place in np.sort(_some(len(alike), share, rng))]
        moved |= {name: columns[chosen[place - 1]] for place, name in enumerate(chosen)}
    return moved


def _emptied(column: Column, gaps: Flags) -> Column:
    if isinstance(column, Coded):
        return compact(column.levels, np.where(gaps, -1, column.codes))
    return np.where(gaps, np.nan, column)
