"""The noisy copy of a site's columns, from which comes all that it adds to any sum.

An object's noise is fixed by the site's secret, its id and its cells, and a site remembers each copy that it has used.
So more rounds, more runs and other settings show a peer nothing that the one copy does not.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.errors import InputError, RunError
from s2cfcm_common.features import Variable, unit, width
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.names import caseless, fold
from s2cfcm_common.objective.scale import listed
from s2cfcm_common.privacy.streams import subkey
from s2cfcm_common.protocol.contents import digest
from s2cfcm_common.storage import Archive
from s2cfcm_site.columns.keys import Keys, normal_draws
from s2cfcm_site.columns.readability import Readers, matrix_function
from s2cfcm_site.columns.variables import Scale, filled
from s2cfcm_site.model import stored_features
from s2cfcm_site.scorers import stored_variables
from s2cfcm_site.tables import Coded, Table

FILE = "releases.npz"
ARCHIVE = Archive("record of releases", format=1, remedy="Restore it, or peers could average new noise with the old.")
READABILITY_FORMAT = 1
_EXACT = 1e8  # the information in a cell that has no noise
_NEARLY = 0.8  # of the limit


@dataclass(frozen=True)
class Perturbation:
    """The copy of x, measured from `means`, is x · kept + e · noise: its linear estimate from a measurement."""

    scale: Scale
    limit: float
    name: str  # keys the draws e
    means: Floats  # (coordinates,)
    information: Floats  # (coordinates, coordinates), as are the rest
    kept: Floats
    noise: Floats

    @classmethod
    def design(cls, scale: Scale, means: Floats, readers: Readers, limit: float, earlier: Floats, salt: bytes) -> Self:
        identity = np.eye(len(means))
        if limit >= 1:
            return cls(scale, limit, "", means, _EXACT * identity, identity, 0 * identity)
        # A coordinate that does not vary in the sample cannot be measured, so it is left out.
        information, kept, noise = np.zeros((3, *identity.shape))
        varying = np.ix_(readers.varying, readers.varying)
        if readers.varying.any():
            found = readers.information_within(limit, earlier[varying])
            if found is None:
                raise _spent(scale, readers, earlier, limit)
            factor = matrix_function(found, np.sqrt)
            gain = np.linalg.solve(factor @ readers.total @ factor + np.eye(len(factor)), factor @ readers.total)
            information[varying], kept[varying], noise[varying] = found, factor @ gain, gain
        # Other matrices get other draws, or two copies could be solved for the cells.
        columns = repr([(own.name, own.categories, f"{own.mean:.6g} {own.variance:.6g}") for own in scale.variables])
        name = digest((salt, columns, limit, information.astype(np.float32).round(3) + 0.0)).hex()
        return cls(scale, limit, name, means, information, kept, noise)

    def times(self, tiles: Tiles, objects: Integers, seeds: Integers, keys: Keys, weights: Floats) -> Floats:
        """These objects' noisy copies, times a matrix. `seeds` are those of all the tiles' objects."""
        product = filled(tiles, objects, self.means) @ (self.kept @ weights)
        if self.limit < 1:
            key = subkey(keys.own, b"columns noise", self.name.encode())
            product += normal_draws(key, seeds[objects], len(self.noise)) @ (self.noise @ weights)
        return product

    def arrays(self, prefix: str) -> dict[str, Any]:
        about = {"limit": self.limit, "name": self.name} | asdict(self.scale)
        return {f"{prefix}about": json.dumps(about)} | {prefix + name: getattr(self, name) for name in _ARRAYS}

    @classmethod
    def of(cls, saved: Mapping[str, Any], prefix: str) -> Self:
        about = json.loads(str(saved[f"{prefix}about"]))
        variables = stored_variables(about["variables"])
        arrays, size = [saved[prefix + name] for name in _ARRAYS], sum(map(width, variables))
        if [array.shape for array in arrays] != [(size,), *[(size, size)] * 3]:
            raise ValueError("the arrays do not fit together")
        return cls(Scale(stored_features(about["features"]), variables), about["limit"], about["name"], *arrays)


_ARRAYS = "means", "information", "kept", "noise"


class Releases:
    """The copies that a site has used, in a file if it has a `folder`."""

    def __init__(self, folder: Path | None) -> None:
        self._path = folder / FILE if folder else None
        self._copies: list[Perturbation] = []
        if self._path and self._path.exists():
            with ARCHIVE.reading(self._path) as saved:
                self._copies = [Perturbation.of(saved, f"{number}_") for number in range(int(saved["count"]))]

    def find(self, table: Table, limit: float) -> Perturbation | None:
        """The copy that was made of the same columns under the same limit. With no noise, nothing need be kept."""
        columns = {(caseless(name), isinstance(cells, Coded)) for name, cells in table.columns.items()}
        for copy in reversed(self._copies) if limit < 1 else ():
            if copy.limit == limit and {(caseless(f.name), f.categorical) for f in copy.scale.features} == columns:
                return copy
        return None

    def information(self, variables: Sequence[Variable]) -> Floats:
        """In all copies together, about these variables' coordinates."""
        names, units = _coordinates(variables)
        places = {name: place for place, name in enumerate(names)}
        total = np.zeros((len(names), len(names)))
        for copy in self._copies:
            theirs, their_units = _coordinates(copy.scale.variables)
            common = [place for place, name in enumerate(theirs) if name in places]
            own = [places[theirs[place]] for place in common]
            ratios = units[own] / their_units[common]
            total[np.ix_(own, own)] += copy.information[np.ix_(common, common)] * np.outer(ratios, ratios)
        return total

    def add(self, copy: Perturbation) -> None:
        """It is on the disk when this returns."""
        if any(own.name == copy.name and own.scale == copy.scale for own in self._copies):
            return
        copies = [*self._copies, copy]
        if self._path:
            arrays = {
                key: array for number, own in enumerate(copies) for key, array in own.arrays(f"{number}_").items()
            }
            try:
                ARCHIVE.write(self._path, count=len(copies), **arrays)
            except (InputError, RunError) as error:  # they name a path, and errors reach the coordinator
                raise RunError(f"This site cannot write its {FILE}, so it sends nothing. Free some space.") from error
        self._copies = copies


def readability_report(scale: Scale, readers: Readers, information: Floats, limit: float) -> dict[str, Any]:
    """`readability.json`, which stays at the site."""
    return {"format": READABILITY_FORMAT, "max_readable": limit, "columns": _by_column(scale, readers, information)}


def _by_column(scale: Scale, readers: Readers, information: Floats) -> dict[str, float]:
    """A categorical column's figure is that of its most readable level."""
    found = np.zeros(len(information))
    if readers.varying.any():
        found[readers.varying] = readers.readability(information[np.ix_(readers.varying, readers.varying)])
    parts = np.split(found, np.cumsum([width(variable) for variable in scale.variables])[:-1])
    figures = {own.name: round(float(part.max(initial=0)), 3) for own, part in zip(scale.variables, parts, strict=True)}
    return {feature.name: figures[feature.name] for feature in scale.features}


def _spent(scale: Scale, readers: Readers, earlier: Floats, limit: float) -> InputError:
    names = [name for name, figure in _by_column(scale, readers, earlier).items() if figure > _NEARLY * limit]
    return InputError(
        f"Earlier runs, with other columns or another limit, have shown as much of {listed(names)} as this site's "
        f"policy.max_readable of {limit:g} allows. At the site, restore those columns and that limit, or raise the "
        f"limit. Only if the table now holds other objects, remove {FILE}."
    )


def _coordinates(variables: Sequence[Variable]) -> tuple[list[tuple[str, str]], Floats]:
    """Each coordinate's column and level, and its size in the column's own units."""

    def levels(variable: Variable) -> Sequence[str]:
        return variable.categories if variable.categorical else ("low", "high") if variable.binary else ("",)

    def size(variable: Variable) -> float:
        slope = np.exp(variable.mean) if variable.logarithmic else 1.0
        return float(slope * unit(variable)) if variable.is_number else 1.0

    names = [(caseless(variable.name), fold(level)) for variable in variables for level in levels(variable)]
    return names, np.array([size(variable) for variable in variables for _ in levels(variable)])
