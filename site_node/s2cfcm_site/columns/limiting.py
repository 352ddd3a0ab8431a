"""How a run keeps to a site's `max_readable`: it reuses or designs a release, and measures what all of them show."""

from dataclasses import replace
from typing import Any

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.errors import InputError
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.mixture import em
from s2cfcm_site.columns.joint import JointModel
from s2cfcm_site.columns.own_model import from_labels_alone
from s2cfcm_site.columns.perturbation import Perturbation
from s2cfcm_site.columns.readability import Readers
from s2cfcm_site.columns.releases import Measurement, Releases, readability_report
from s2cfcm_site.columns.variables import SiteScale, filled, means_of, some_rows
from s2cfcm_site.preparing.encoding import encode
from s2cfcm_site.tables import Table


class Limiter:
    """`table` has the run's columns, and `offered` has all that any run may choose."""

    def __init__(self, table: Table, offered: Table, releases: Releases, limit: float) -> None:
        self._table = table
        self._offered = offered if limit < 1 else table
        self._releases = releases
        self._limit = limit
        self._reused = releases.find(table, offered, limit)
        self._measured = SiteScale((), ())
        self._scale = self._measured
        self._selection: Floats = np.empty(0)
        self.report: dict[str, Any] = {}

    def scales(self, judged: Integers) -> tuple[SiteScale, SiteScale]:
        """Return the scale of the measured columns, and that of the run's. Kinds are judged on these rows."""
        self._measured = self._reused.scale if self._reused else SiteScale.of(self._offered, judged)
        self._scale, self._selection = self._measured.selected(self._offered, self._table)
        return self._measured, self._scale

    def copy(self, objects: Integers, labels: Integers, classes: int, sites: int, salt: bytes) -> Perturbation:
        """The run's noisy copy, judged on these rows and their labels. It is on record when this returns."""
        measured = self._measured
        encoded = encode(some_rows(self._offered, objects), measured.variables, "float64")
        tiles = replace(encoded.tiles, missing=encoded.missing)
        memberships: Floats = np.ones((len(labels), 1))  # without classes, the limit is on the whole variance
        if len(np.unique(labels[labels >= 0])) > 1:
            memberships = from_labels_alone(tiles, measured.variables, labels, classes)
            memberships[labels >= 0] = np.eye(classes)[labels[labels >= 0]]
        means = self._reused.means if self._reused else means_of(tiles)
        cells = filled(tiles, slice(0, tiles.objects), means)
        readers = Readers(cells, memberships)

        earlier = self._releases.information(measured.variables)
        release = self._reused or Measurement.design(measured, means, readers, self._limit, sites, earlier, salt)
        self._releases.add(release)
        self.report = readability_report(measured, readers, self._releases.information(measured.variables), self._limit)
        return Perturbation.within(release, self._scale, self._selection, cells.T @ cells / len(cells))

    def admit(self, joint: JointModel, tiles: Tiles) -> None:
        """Put a saved model's copy on record, and measure it on some of the new objects."""
        copy = joint.perturbation
        if copy.release.limit > self._limit:
            raise InputError(
                f"The model of run {joint.run} was fitted with max_readable {copy.release.limit:g}, but this site "
                f"allows {self._limit:g}. Fit it again, or raise the limit."
            )
        self._releases.add(copy.release)
        memberships: Floats = np.ones((tiles.objects, 1))
        if len(joint.own.clusters.class_names) > 1:
            memberships = em.responsibilities(tiles, joint.own_mixture).astype(np.float64)
        readers = Readers(filled(tiles, slice(0, tiles.objects), copy.means), memberships)
        information = copy.information + self._releases.information(copy.scale.variables, except_for=copy.release)
        self.report = readability_report(copy.scale, readers, information, self._limit)
