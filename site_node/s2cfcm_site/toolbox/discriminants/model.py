"""A trained classifier: its linear functions, each scheme's way of deciding from them, and its file."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias, get_args

import numpy as np

from s2cfcm_common.arrays import Flags, Floats, Integers
from s2cfcm_common.clustering.objects import Progress
from s2cfcm_common.errors import InputError
from s2cfcm_common.features import Feature, means_and_units, width
from s2cfcm_common.kernels.tiles import TILE
from s2cfcm_common.settings.schema import Schema
from s2cfcm_common.storage import Archive
from s2cfcm_site.model import kinds, stored_features
from s2cfcm_site.preparing.encoding import encode
from s2cfcm_site.tables import Coded, Table, read_table
from s2cfcm_site.toolbox.scales import on_scales

Scheme: TypeAlias = Literal["threshold", "one-against-rest", "pairwise", "maximum", "piecewise"]

ARCHIVE = Archive("classifier", format=1, remedy="Name a file that training saved.")
UNDECIDED = -1
_CELLS_AT_ONCE = 1 << 19
_NEVER_CLIPPED = 2.0**100  # a unit so large that no input is clipped; a power of two, so it cancels exactly


@dataclass(frozen=True, eq=False)
class Decisions:
    classes: tuple[str, ...]
    scores: Floats  # (objects, classes): the highest is the class that was, or came nearest to being, chosen
    margins: Floats  # (objects,): how far the decision is from changing; negative or 0 where there is none
    decided: Flags  # (objects,)
    notes: tuple[str, ...] = ()

    @property
    def predicted(self) -> Coded:
        """Each object's class, or `UNDECIDED`."""
        return Coded(self.classes, np.where(self.decided, self.nearest, UNDECIDED).astype(np.int32))

    @property
    def nearest(self) -> Integers:
        """Each object's best class, decided or not. A tie goes to the later, as a unit fires on its threshold."""
        best: Integers = len(self.classes) - 1 - self.scores[:, ::-1].argmax(1)
        return best


@dataclass(frozen=True, eq=False)
class Discriminant:
    """Functions g(x) = w·[1, x], for x on the scale of `features`."""

    scheme: Scheme
    features: tuple[Feature, ...]
    classes: tuple[str, ...]
    weights: Floats  # (functions, 1 + features)
    owners: Integers  # (functions,): each one's class; pairs come in the order of `triu_indices`
    margin: float = 0.0
    separable: bool | None = None  # for a learned threshold unit: whether some plane separates the classes
    class_values: tuple[str | float, ...] = ()  # the classes as a Python caller gave them
    notes: tuple[str, ...] = ()
    scales: dict[str, Any] | None = None  # those that it was trained on, which it applies to new objects

    def classify(self, table: Table, margin: float | None = None, progress: Progress | None = None) -> Decisions:
        """Decide every object that the scheme can, by at least `margin`."""
        margin = self.margin if margin is None else margin
        if not 0 <= margin < math.inf:
            raise InputError(f"margin is {margin!r}. Give a number that is 0 or more.")
        encoded = encode(on_scales(table, self.scales), self.features, "float64")
        tiles = encoded.tiles.values
        margins = np.empty(len(tiles) * TILE)
        scores = np.empty((len(self.classes), len(margins)))
        decided = np.empty(len(margins), np.bool_)
        at_once = max(1, _CELLS_AT_ONCE // (TILE * len(self.weights)))
        for first in range(0, len(tiles), at_once):
            if progress:
                progress(first / len(tiles))
            products = self.weights[:, 1:] @ tiles[first : first + at_once]
            values = np.hstack(list(products)) + self.weights[:, :1]
            span = slice(first * TILE, (first + at_once) * TILE)
            scores[:, span] = class_scores(self.scheme, values, self.owners, len(self.classes))
            margins[span], decided[span] = _margins(self.scheme, scores[:, span])
        if progress:
            progress(1.0)
        decided &= margins >= margin
        rows = table.rows
        return Decisions(self.classes, scores[:, :rows].T, margins[:rows], decided[:rows], encoded.notes())

    def in_own_units(self) -> tuple[Floats, Floats]:
        """Return (functions, features) coefficients and the intercepts for unscaled features, one for each category."""
        means, units = means_and_units(self.features)
        coefficients = self.weights[:, 1:] / units
        return coefficients, self.weights[:, 0] - coefficients @ means

    def read(self, path: Path, schema: Schema) -> Table:
        """Read new objects, taking each feature to be of the kind that it was in training."""
        return read_table(path, schema, kinds(self.features))

    def save(self, path: Path) -> None:
        about = asdict(self)
        weights = about.pop("weights")
        owners = about.pop("owners")
        ARCHIVE.write(path, about=json.dumps(about), weights=weights, owners=owners)

    @classmethod
    def load(cls, path: Path) -> Self:
        with ARCHIVE.reading(path) as saved:
            about = json.loads(str(saved["about"]))
            about["features"] = stored_features(about["features"])
            for name in ("classes", "class_values", "notes"):
                about[name] = tuple(about[name])
            model = cls(weights=saved["weights"].astype(np.float64), owners=saved["owners"], **about)
            model._check_parts()
            return model

    def _check_parts(self) -> None:
        classes = len(self.classes)
        if self.scheme == "piecewise":
            owned = np.array_equal(np.unique(self.owners), np.arange(classes))
        else:
            owned = np.array_equal(self.owners, function_owners(self.scheme, classes))
        shaped = self.weights.shape == (len(self.owners), 1 + sum(map(width, self.features)))
        if not (self.scheme in get_args(Scheme) and classes > 1 and owned and shaped):
            raise ValueError("the arrays do not fit together")
        if not np.isfinite(self.weights).all():
            raise ValueError("the weights are not finite")


def threshold_unit(
    weights: Sequence[float], threshold: float, names: Sequence[str] | None = None, margin: float = 0.0
) -> Discriminant:
    """Return a unit set by hand. It gives class "1" where the weighted sum reaches the threshold, else "0"."""
    try:
        function = np.array([[-threshold, *weights]], np.float64)
    except (TypeError, ValueError):
        function = np.full((1, 1), np.nan)
    count = function.shape[1] - 1
    if not count or not np.isfinite(function).all() or (names is not None and len(names) != count):
        raise InputError("A threshold unit needs a finite threshold, and one finite weight for each input it names.")
    function[:, 1:] *= _NEVER_CLIPPED
    names = [f"x{index}" for index in range(count)] if names is None else names
    features = tuple(Feature(name, variance=_NEVER_CLIPPED**2) for name in names)
    return Discriminant("threshold", features, ("0", "1"), function, function_owners("threshold", 2), margin)


def function_owners(scheme: Scheme, classes: int) -> Integers:
    """Return each function's class, when each class has one part."""
    if scheme == "pairwise":
        return np.triu_indices(classes, 1)[0]
    return np.arange(1 if scheme == "threshold" else 0, classes)


def class_scores(scheme: Scheme, values: Floats, owners: Integers, classes: int) -> Floats:
    """Return (classes, objects) scores from (functions, objects): a class's worst pair, or its best part."""
    if scheme == "threshold":
        return np.vstack([-values, values])
    if scheme == "pairwise":
        others = np.triu_indices(classes, 1)[1]
        return np.array([np.vstack([values[owners == c], -values[others == c]]).min(0) for c in range(classes)])
    return np.array([values[owners == c].max(0) for c in range(classes)])


def _margins(scheme: Scheme, scores: Floats) -> tuple[Floats, Flags | bool]:
    """Return how far each decision is from changing, and whether the scheme gives one at all."""
    best = scores[0]
    second = np.full(scores.shape[1], -np.inf)
    for row in scores[1:]:
        second = np.maximum(second, np.minimum(best, row))
        best = np.maximum(best, row)
    if scheme == "one-against-rest":
        return np.minimum(best, -second), (best > 0) & (second <= 0)
    if scheme == "pairwise":
        return best, best > 0
    return (best if scheme == "threshold" else best - second), True
