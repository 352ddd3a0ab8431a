"""What the tools that learn from a site's labels share."""

import numpy as np

from s2cfcm_common.arrays import Integers
from s2cfcm_common.clustering.objects import Progress, UnsuitableError
from s2cfcm_site.tables import Coded, Table


def stage(progress: Progress, start: float, end: float) -> Progress:
    """Return the progress callback for a part of the work that lies between these shares of the whole."""
    return lambda done: progress(start + done * (end - start))


def required_labels(table: Table) -> Coded:
    """Return the table's labels, if they show at least two classes."""
    if table.labels is None or not len(present := np.unique(table.labels.codes[table.labels.codes >= 0])):
        raise UnsuitableError(
            f"{table.source}: has no labels, and this tool learns from them. "
            "Label some objects of each class, or name their column under schema.label."
        )
    if len(present) == 1:
        raise UnsuitableError(
            f"{table.source}: its labels show only one class, so there is nothing to tell apart. "
            "Label objects of at least two classes."
        )
    return table.labels


def stratified_folds(labels: Integers, count: int, rng: np.random.Generator) -> Integers:
    """Return each object's fold, with every class spread evenly over the folds."""
    folds = np.empty(len(labels), np.int64)
    folds[np.lexsort((rng.random(len(labels)), labels))] = np.arange(len(labels)) % count
    return folds


def all_alike(table: Table) -> UnsuitableError:
    return UnsuitableError(
        f"{table.source}: the objects to learn from are all equal, so no feature tells their classes apart. "
        "Add features that vary, or check schema.ignore."
    )
