"""The noisy measurements that a site has made of its table, and its record of them.

A measurement covers every feature that the site offers, whichever of them a run chooses. An object's noise is fixed by
the site's secret, its id and its cells. So more rounds, more runs and other settings show a peer nothing that the one
measurement does not.
"""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from s2cfcm_common.arrays import Floats
from s2cfcm_common.errors import InputError, RunError
from s2cfcm_common.features import Variable, unit, width
from s2cfcm_common.names import caseless, listed
from s2cfcm_common.protocol.contents import digest
from s2cfcm_common.storage import Archive
from s2cfcm_site.columns.readability import Readers
from s2cfcm_site.columns.variables import SiteScale, level_names
from s2cfcm_site.tables import Coded, Table

FILE = "releases.npz"
ARCHIVE = Archive("record of releases", format=1, remedy="Restore it, or peers could average new noise with the old.")
READABILITY_FORMAT = 1
_EXACT = 1e8  # the information in a cell that has no noise
_SPENT = 0.75  # of the limit; what is left beyond it would give a copy that is nearly all noise
# With three sites or more, a peer also sees other sites' copies of related columns. This much information is left to
# them, for each unit of the site's own.
LEFT_TO_OTHERS = 0.33


@dataclass(frozen=True)
class Measurement:
    """A measurement of each object's x, from `means`, with normal noise whose covariance is `information`⁻¹."""

    scale: SiteScale
    limit: float
    name: str  # keys the noise
    means: Floats  # (coordinates,)
    information: Floats  # (coordinates, coordinates): 0 for a coordinate that is not measured

    @classmethod
    def design(
        cls, scale: SiteScale, means: Floats, readers: Readers, limit: float, sites: int, earlier: Floats, salt: bytes
    ) -> Self:
        """Design the most useful measurement that, with the `earlier` information, keeps to the limit."""
        if limit >= 1:
            return cls(scale, limit, "", means, _EXACT * np.eye(len(means)))
        own_limit = _with_margin(limit, sites, readers.objects)
        shown = _by_column(scale, readers, earlier) if earlier.any() else {}
        if spent := [name for name, figure in shown.items() if figure > _SPENT * own_limit]:
            raise InputError(
                f"Earlier runs, on other columns or with another limit, have shown as much of {listed(spent)} as this "
                f"site's policy.max_readable of {limit:g} allows. Choose only the `features` that the site offered "
                f"then, under that limit, or raise the limit. Only if the table now holds other objects, remove {FILE}."
            )
        information = readers.information_within(own_limit, earlier)
        # Other matrices get other noise, or two measurements could be solved for the cells.
        columns = repr([(own.name, own.categories, f"{own.mean:.6g} {own.variance:.6g}") for own in scale.variables])
        name = digest((salt, columns, limit, information.astype(np.float32).round(3) + 0.0)).hex()
        return cls(scale, limit, name, means, information)

    def arrays(self, prefix: str) -> dict[str, Any]:
        about = json.dumps({"limit": self.limit, "name": self.name} | asdict(self.scale))
        return {f"{prefix}about": about, f"{prefix}means": self.means, f"{prefix}information": self.information}

    @classmethod
    def of(cls, saved: Mapping[str, Any], prefix: str) -> Self:
        about = json.loads(str(saved[f"{prefix}about"]))
        scale = SiteScale.stored(about)
        means = saved[f"{prefix}means"]
        information = saved[f"{prefix}information"]
        if means.shape != (scale.coordinates,) or information.shape != means.shape * 2:
            raise ValueError("the arrays do not fit together")
        return cls(scale, about["limit"], about["name"], means, information)


class Releases:
    """The measurements that a site has made, kept in a file if it has a `folder`."""

    def __init__(self, folder: Path | None) -> None:
        self._path = folder / FILE if folder else None
        self._made: list[Measurement] = []
        if self._path and self._path.exists():
            with ARCHIVE.reading(self._path) as saved:
                self._made = [Measurement.of(saved, f"{number}_") for number in range(int(saved["count"]))]

    def find(self, chosen: Table, offered: Table, limit: float) -> Measurement | None:
        """Find one with the same limit that covers the chosen columns. Its columns key it, so all must remain."""

        def kinds(table: Table) -> set[tuple[str, bool]]:
            return {(caseless(name), isinstance(cells, Coded)) for name, cells in table.columns.items()}

        for release in reversed(self._made):
            covered = {(caseless(feature.name), feature.categorical) for feature in release.scale.features}
            if release.limit == limit < 1 and kinds(chosen) <= covered <= kinds(offered):
                return release
        return None

    def information(self, variables: Sequence[Variable], except_for: Measurement | None = None) -> Floats:
        """Return the information in all the measurements together about these variables' coordinates."""
        names = level_names(variables)
        places = {name: place for place, name in enumerate(names)}
        total = np.zeros((len(names), len(names)))
        for release in self._made:
            if except_for and _same(release, except_for):
                continue
            theirs = level_names(release.scale.variables)
            common = [place for place, name in enumerate(theirs) if name in places]
            own = [places[theirs[place]] for place in common]
            ratios = _units(variables)[own] / _units(release.scale.variables)[common]
            total[np.ix_(own, own)] += release.information[np.ix_(common, common)] * np.outer(ratios, ratios)
        return total

    def merge(self, other: Self) -> None:
        """Add those that the site made while it had another folder."""
        for release in other._made:
            self.add(release)

    def add(self, release: Measurement) -> None:
        """Record a measurement. It is on the disk when this returns."""
        if any(_same(own, release) for own in self._made):
            return
        made = [*self._made, release]
        if self._path:
            arrays = {key: array for number, own in enumerate(made) for key, array in own.arrays(f"{number}_").items()}
            try:
                ARCHIVE.write(self._path, count=len(made), **arrays)
            except (InputError, RunError) as error:  # they name a path, and errors reach the coordinator
                raise RunError(f"This site cannot write its {FILE}, so it sends nothing. Free some space.") from error
        self._made = made


def readability_report(scale: SiteScale, readers: Readers, information: Floats, limit: float) -> dict[str, Any]:
    """`readability.json`, which stays at the site."""
    return {"format": READABILITY_FORMAT, "max_readable": limit, "columns": _by_column(scale, readers, information)}


def _with_margin(limit: float, sites: int, objects: int) -> float:
    """The limit less the larger of two margins: the standard error of an R², and what is left to other sites."""
    error = min(2 * (1 - limit) * math.sqrt(limit / objects), limit / 2)
    return min(limit - error, limit / (1 + LEFT_TO_OTHERS * (1 - limit)) if sites > 2 else limit)


def _same(one: Measurement, other: Measurement) -> bool:
    return one.name == other.name and one.scale == other.scale


def _by_column(scale: SiteScale, readers: Readers, information: Floats) -> dict[str, float]:
    """A categorical column's figure is that of its most readable level."""
    parts = np.split(readers.readability(information), np.cumsum([width(own) for own in scale.variables])[:-1])
    figures = {own.name: round(float(part.max(initial=0)), 3) for own, part in zip(scale.variables, parts, strict=True)}
    return {feature.name: figures[feature.name] for feature in scale.features}


def _units(variables: Sequence[Variable]) -> Floats:
    """Each coordinate's size in its column's own units."""

    def size(variable: Variable) -> float:
        slope = np.exp(variable.mean) if variable.logarithmic else 1.0
        return float(slope * unit(variable)) if variable.is_number else 1.0

    return np.array([size(variable) for variable in variables for _ in range(width(variable))])
