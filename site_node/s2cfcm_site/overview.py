"""`overview.json`: what a site's own report shows. It stays at the site, and does not grow with the objects."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from s2cfcm_common.arrays import Floats, Integers

FORMAT = 1
FILE = "overview.json"
READABILITY_FILE = "readability.json"
CLEAR = 0.9  # an object with this much membership of one group is clear-cut

_MAX_CELLS = 10_000
_MIN_FEATURES = 10
_MIN_CATEGORY_VARIANCE = 0.1  # keeps rare categories from ranking first


@dataclass(frozen=True)
class Profiles:
    """The clusters' centres in the features' own units."""

    features: list[str]
    centres: list[list[float]]  # (clusters, features)
    units: list[float]  # each number's standard deviation; 1 for a category
    sizes: list[int]
    classes: list[str | None]
    left_out: int = 0  # features that tell the clusters apart less than these

    def __post_init__(self) -> None:
        if {len(self.units), *map(len, self.centres)} != {len(self.features)} or min(self.units, default=1) <= 0:
            raise ValueError("the profiles do not fit the features")
        if not 0 < len(self.centres) == len(self.sizes) == len(self.classes):
            raise ValueError("the profiles do not fit the clusters")

    def is_category(self, feature: int) -> bool:
        """Return whether its centres are shares of one category. These are named `column = category`, and unscaled."""
        return self.units[feature] == 1 and " = " in self.features[feature]

    def column(self, feature: int) -> str:
        """Return the name of the table's column, which all of its categories share."""
        return self.features[feature].partition(" = ")[0] if self.is_category(feature) else self.features[feature]

    def overall(self) -> Floats:
        """Return each feature's mean over all objects."""
        mean: Floats = self._shares() @ np.array(self.centres)
        return mean

    def contrasts(self) -> Floats:
        """Return (clusters, features): how far each centre is from the overall mean, in standard deviations."""
        overall = self.overall()
        binomial = np.sqrt(np.maximum(overall * (1 - overall), _MIN_CATEGORY_VARIANCE))
        deviations = np.where([self.is_category(k) for k in range(len(overall))], binomial, self.units)
        contrasts: Floats = (np.array(self.centres) - overall) / deviations
        return contrasts

    def ranking(self) -> Integers:
        """Return the features, from the one that varies most between clusters."""
        return np.argsort(-(self._shares() @ self.contrasts() ** 2), kind="stable")

    def bounded(self) -> Self:
        """Keep as many of the highest-ranking features as a page can hold, in their own order."""
        kept = np.sort(self.ranking()[: max(_MIN_FEATURES, _MAX_CELLS // len(self.centres))])
        return replace(
            self,
            features=[self.features[k] for k in kept],
            centres=np.array(self.centres)[:, kept].tolist(),
            units=[self.units[k] for k in kept],
            left_out=self.left_out + len(self.features) - len(kept),
        )

    def _shares(self) -> Floats:
        sizes = np.array(self.sizes) + 1e-9
        shares: Floats = sizes / sizes.sum()
        return shares


@dataclass(frozen=True)
class Points:
    """A sample of the objects, projected on a plane."""

    x: list[float]
    y: list[float]
    groups: list[int]
    labelled: list[bool]

    def __post_init__(self) -> None:
        if not 0 < len(self.x) == len(self.y) == len(self.groups) == len(self.labelled):
            raise ValueError("the projection's columns differ in length")


@dataclass(frozen=True)
class Doubt:
    """An unlabelled object, and its two likeliest groups."""

    id: str
    groups: tuple[int, int]
    memberships: tuple[float, float]
    x: float
    y: float


@dataclass(frozen=True)
class Overview:
    """A *group* is a class if any site had labels, and otherwise a cluster."""

    objects: int
    unlabelled: int
    clear: int  # unlabelled objects that are clear-cut
    groups: list[str]
    profiles: Profiles
    points: Points
    flat: bool  # the objects lie on a line, and y only spreads them out
    doubts: list[Doubt]  # the least certain first; none is clear-cut
    by_row: bool = False  # the table has no ids, so a doubt's `id` is its row's number from 1
    format: int = FORMAT

    def __post_init__(self) -> None:
        used = {*self.points.groups, *(group for doubt in self.doubts for group in doubt.groups)}
        if not used <= set(range(len(self.groups))):
            raise ValueError("an object is in a group that has no name")

    @property
    def kind(self) -> str:
        """What a group is, in the users' words."""
        return "class" if any(name is not None for name in self.profiles.classes) else "cluster"

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), separators=(",", ":"), allow_nan=False) + "\n", encoding="utf-8")
