"""The noisy copy of the columns that a run chose. All that a site adds to any sum comes from it."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.names import caseless, fold
from s2cfcm_common.privacy.streams import subkey
from s2cfcm_site.columns.keys import Keys, normal_draws
from s2cfcm_site.columns.readability import matrix_function
from s2cfcm_site.columns.releases import Measurement
from s2cfcm_site.columns.variables import SiteScale, level_names
from s2cfcm_site.tables import Coded, Table

_ARRAYS = "selection", "means", "information", "kept", "noise"


@dataclass(frozen=True)
class Perturbation:
    """The copy of x is x · kept + e · noise: its linear estimate from the release, whose normal draws are e."""

    release: Measurement
    scale: SiteScale
    selection: Floats  # (the release's coordinates, coordinates): 1 where the first adds to the second
    means: Floats  # (coordinates,)
    information: Floats  # (coordinates, coordinates): in the copy
    kept: Floats  # (coordinates, coordinates)
    noise: Floats  # (the release's coordinates, coordinates)

    @classmethod
    def within(cls, release: Measurement, scale: SiteScale, selection: Floats, covariance: Floats) -> Self:
        """`covariance` is that of the release's coordinates."""
        means = release.means @ selection
        if release.limit >= 1:
            information = selection.T @ release.information @ selection
            return cls(release, scale, selection, means, information, np.eye(len(means)), np.zeros_like(selection))
        measured = release.information.diagonal() > 0
        errors = np.zeros_like(selection)  # the measurement of the chosen columns is x + e · errors
        root = matrix_function(release.information[np.ix_(measured, measured)], lambda values: values**-0.5)
        errors[measured] = root @ selection[measured]

        used = selection[measured].any(0)
        block = np.ix_(used, used)
        signal = (selection.T @ covariance @ selection)[block]
        noise = (errors.T @ errors)[block]
        information, kept = np.zeros((2, len(means), len(means)))
        information[block] = np.linalg.inv(noise)
        kept[block] = np.linalg.solve(signal + noise, signal)
        return cls(release, scale, selection, means, information, kept, errors @ kept)

    def times(self, cells: Floats, seeds: Integers, keys: Keys, weights: Floats) -> Floats:
        """These objects' noisy copies, times a matrix."""
        product = cells @ (self.kept @ weights)
        if self.release.limit < 1:
            key = subkey(keys.own, b"columns noise", self.release.name.encode())
            product += normal_draws(key, seeds, len(self.noise)) @ (self.noise @ weights)
        return product

    def with_joined_levels(self, table: Table) -> Table:
        """New objects, with their levels renamed as the run joined them."""
        before = level_names(self.release.scale.variables)
        after = level_names(self.scale.variables)
        joined = {before[old]: after[new][1] for old, new in np.argwhere(self.selection)}

        def renamed(name: str, cells: Floats | Coded) -> Floats | Coded:
            if not isinstance(cells, Coded):
                return cells
            return Coded(tuple(joined.get((caseless(name), fold(own)), own) for own in cells.levels), cells.codes)

        return replace(table, columns={name: renamed(name, cells) for name, cells in table.columns.items()})

    def arrays(self) -> dict[str, Any]:
        own = {f"copy_{name}": getattr(self, name) for name in _ARRAYS}
        return own | {"copy_scale": json.dumps(asdict(self.scale))} | self.release.arrays("release_")

    @classmethod
    def of(cls, saved: Mapping[str, Any]) -> Self:
        release = Measurement.of(saved, "release_")
        scale = SiteScale.stored(json.loads(str(saved["copy_scale"])))
        arrays = [saved[f"copy_{name}"] for name in _ARRAYS]
        size = scale.coordinates
        across = len(release.means), size
        if [array.shape for array in arrays] != [across, (size,), (size, size), (size, size), across]:
            raise ValueError("the arrays do not fit together")
        return cls(release, scale, *arrays)
