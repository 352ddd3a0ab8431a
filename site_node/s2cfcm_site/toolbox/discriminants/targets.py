"""A classifier's training targets: each object's share in each class."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.clustering.objects import UnsuitableError
from s2cfcm_common.errors import InputError
from s2cfcm_site.model import SiteModel
from s2cfcm_site.tables import Table
from s2cfcm_site.toolbox.labelled import required_labels

MAX_CELLS = 250_000_000


@dataclass(frozen=True, eq=False)
class Targets:
    classes: tuple[str, ...]
    objects: Integers  # the rows of the table to learn from
    shares: Floats  # (objects, classes), each row summing to 1

    @classmethod
    def of_labels(cls, table: Table) -> Self:
        labels = required_labels(table)
        objects = np.flatnonzero(labels.codes >= 0)
        present, codes = np.unique(labels.codes[objects], return_inverse=True)
        check_size(table, len(objects), len(present), "classes")
        return cls(tuple(labels.levels[code] for code in present), objects, np.eye(len(present))[codes])

    @classmethod
    def of_memberships(cls, table: Table, memberships: Floats, classes: Sequence[str] | None = None) -> Self:
        """Return targets from (objects, classes) shares, scaled to sum to 1. A row of zeros leaves its object out."""
        shape = memberships.shape
        if len(shape) != 2 or shape[0] != table.rows or (classes is not None and len(classes) != shape[1]):
            raise InputError(
                f"{table.source}: has {table.rows:,} objects, but the memberships have shape {shape}. "
                "Give one row for each object, and one column for each class."
            )
        if not (np.isfinite(memberships) & (memberships >= 0)).all():
            raise InputError(f"{table.source}: some memberships are negative or not finite. Give shares from 0 to 1.")
        objects = np.flatnonzero(memberships.any(1))
        shares = memberships[objects].astype(np.float64)
        if not len(objects) or len(np.unique(shares.argmax(1))) < 2:
            raise UnsuitableError(
                f"{table.source}: the memberships favour only one class, so there is nothing to tell apart. "
                "Train on objects of at least two classes."
            )
        names = tuple(map(str, range(shape[1]) if classes is None else classes))
        return cls(names, objects, shares / shares.sum(1, keepdims=True))

    @classmethod
    def of_run(cls, table: Table, model: SiteModel, memberships: Floats | None = None) -> Self:
        """Return a finished run's classes, or its clusters if it had no labels. By default the model predicts them."""
        memberships = model.place(table) if memberships is None else memberships
        if not model.clusters.class_names:
            return cls.of_memberships(table, memberships)
        return cls.of_memberships(table, model.class_memberships(memberships), model.class_names)


def check_size(table: Table, objects: int, columns: int, what: str) -> None:
    if objects * columns > MAX_CELLS:
        raise InputError(
            f"{table.source}: {objects:,} objects × {columns:,} {what} pass the limit of {MAX_CELLS:,} cells "
            "for training. Train on a sample."
        )
