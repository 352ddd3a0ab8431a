"""The noisy copy of the columns that a run chose. All that a site adds to any sum comes from it."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.privacy.streams import subkey
from s2cfcm_site.columns.keys import Keys, normal_draws
from s2cfcm_site.columns.readability import matrix_function
from s2cfcm_site.columns.releases import ARCHIVE as ARCHIVE
from s2cfcm_site.columns.releases import Release
from s2cfcm_site.columns.releases import Releases as Releases
from s2cfcm_site.columns.variables import SiteScale

_ARRAYS = "means", "information", "kept", "noise"


@dataclass(frozen=True)
class Perturbation:
    """The copy of x is x · kept + e · noise: its linear estimate from the release, whose normal draws are e."""

    release: Release
    scale: SiteScale
    means: Floats  # (coordinates,)
    information: Floats  # (coordinates, coordinates): in the copy
    kept: Floats  # (coordinates, coordinates)
    noise: Floats  # (the release's coordinates, coordinates)

    @classmethod
    def within(cls, release: Release, scale: SiteScale, selection: Floats, covariance: Floats) -> Self:
        """`selection` takes the release's coordinates to those of the run's `scale`. `covariance` is the former's."""
        means = release.means @ selection
        if release.limit >= 1:
            information = selection.T @ release.information @ selection
            return cls(release, scale, means, information, np.eye(len(means)), np.zeros_like(selection))
        measured = release.information.diagonal() > 0
        errors = np.zeros_like(selection)  # the measurement of the chosen columns is x + e · errors
        root = matrix_function(release.information[np.ix_(measured, measured)], lambda values: values**-0.5)
        errors[measured] = root @ selection[measured]

        used = selection[measured].any(0)
        block = np.ix_(used, used)
        signal, noise = (selection.T @ covariance @ selection)[block], (errors.T @ errors)[block]
        information, kept = np.zeros((2, len(means), len(means)))
        information[block] = np.linalg.inv(noise)
        kept[block] = np.linalg.solve(signal + noise, signal)
        return cls(release, scale, means, information, kept, errors @ kept)

    def times(self, cells: Floats, seeds: Integers, keys: Keys, weights: Floats) -> Floats:
        """These objects' noisy copies, times a matrix."""
        product = cells @ (self.kept @ weights)
        if self.release.limit < 1:
            key = subkey(keys.own, b"columns noise", self.release.name.encode())
            product += normal_draws(key, seeds, len(self.noise)) @ (self.noise @ weights)
        return product

    def arrays(self) -> dict[str, Any]:
        own = {f"copy_{name}": getattr(self, name) for name in _ARRAYS}
        return own | {"copy_scale": json.dumps(asdict(self.scale))} | self.release.arrays("release_")

    @classmethod
    def of(cls, saved: Mapping[str, Any]) -> Self:
        release = Release.of(saved, "release_")
        scale = SiteScale.stored(json.loads(str(saved["copy_scale"])))
        arrays, size = [saved[f"copy_{name}"] for name in _ARRAYS], scale.coordinates
        if [array.shape for array in arrays] != [(size,), (size, size), (size, size), (len(release.means), size)]:
            raise ValueError("the arrays do not fit together")
        return cls(release, scale, *arrays)
