"""A site's fitted model: all it needs to place new objects, and its file format."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.kernels import passes
from s2cfcm_common.kernels.marginal import marginalise
from s2cfcm_common.kernels.partitions import winners
from s2cfcm_common.names import fold
from s2cfcm_common.objective.scale import means_and_units, width
from s2cfcm_common.protocol.messages import Clusters, Feature
from s2cfcm_common.scratch import blocks, zeros
from s2cfcm_common.settings.schema import Schema
from s2cfcm_common.storage import Archive
from s2cfcm_site.preparing.encoding import Encoded, encode
from s2cfcm_site.tables import Coded, Table, read_table
from s2cfcm_site.toolbox.scales import on_scales

ARCHIVE = Archive("model", format=1, remedy="Name a model.npz from a run's results.")
_ARRAYS = ("centres", "coefficients", "bias", "precision")


@dataclass(frozen=True)
class SiteModel:
    """Memberships ∝ exp(x · coefficients + bias), for x on the scale of `features`."""

    features: tuple[Feature, ...]
    clusters: Clusters
    centres: Floats  # (clusters, features)
    coefficients: Floats  # (clusters, features)
    bias: Floats  # (clusters,)
    precision: Floats  # (features, features): what lets missing cells be left out

    @property
    def class_names(self) -> tuple[str, ...]:
        """The labelled classes, then a name for each group that nobody labelled."""
        named = self.clusters.class_names
        spare = range(1, int(self.clusters.classes.max()) + 2 - len(named))
        return named + tuple(f"unlabelled group {number}" for number in spare)

    def memberships(self, encoded: Encoded, pull: float = 0.0) -> Floats:
        """(objects, clusters). Missing cells add nothing to an object's distance."""
        model = passes.Softmax(self.coefficients, self.bias, self.clusters.classes, pull)
        found = passes.memberships(encoded.tiles, model)
        if encoded.missing is not None:
            marginalise(encoded.tiles, encoded.missing, model, self.precision, found)
        return found

    def place(self, table: Table, precision: str = "float64") -> Floats:
        """The memberships of new objects."""
        return self.memberships(encode(table, self.features, precision))

    def class_memberships(self, memberships: Floats) -> Floats:
        """(objects, classes): the sum over each class's clusters."""
        classes: Integers = np.arange(len(self.class_names))
        summed: Floats = memberships @ (self.clusters.classes[:, None] == classes).astype(memberships.dtype)
        return summed

    def predicted(self, memberships: Floats, stored: bool = False) -> Coded | None:
        """Each object's class, if any site had labels."""
        if not self.clusters.class_names:
            return None
        codes = zeros((len(memberships),), np.int32, stored)
        for block in blocks(len(memberships)):
            codes[block] = winners(self.class_memberships(memberships[block]))
        return Coded(self.class_names, codes)

    def centres_in_own_units(self) -> Floats:
        """(clusters, features), with a category's share in each of its indicators."""
        means, units = means_and_units(self.features)
        return self.centres * units + means

    def read(self, path: Path, schema: Schema, reader: Callable[..., Table] = read_table) -> Table:
        """Read new objects, taking each feature to be of the kind that it was in training, and on the same scale."""
        table = reader(path, schema, kinds(self.features))
        return on_scales(table, schema.scales)

    def save(self, path: Path, schema: Schema) -> None:
        about = {
            "features": [asdict(feature) for feature in self.features],
            "class_names": self.clusters.class_names,
            "schema": schema.model_dump(mode="json", exclude_defaults=True),
        }
        arrays = {name: getattr(self, name) for name in _ARRAYS}
        ARCHIVE.write(path, about=json.dumps(about), classes=self.clusters.classes, **arrays)

    @classmethod
    def load(cls, path: Path) -> tuple[Self, Schema]:
        """A saved model, and the schema that its table was read with."""
        with ARCHIVE.reading(path) as saved:
            about = json.loads(str(saved["about"]))
            clusters = Clusters(tuple(about["class_names"]), saved["classes"])
            model = cls(stored_features(about["features"]), clusters, **{name: saved[name] for name in _ARRAYS})
            model._check_shapes()
            return model, Schema.model_validate(about["schema"])

    def _check_shapes(self) -> None:
        clusters, features = len(self.clusters.classes), sum(map(width, self.features))
        found = (self.centres.shape, self.coefficients.shape, self.bias.shape, self.precision.shape)
        if found != ((clusters, features), (clusters, features), (clusters,), (features, features)):
            raise ValueError("the arrays do not fit together")
        if any(np.isnan(getattr(self, name)).any() for name in _ARRAYS):
            raise ValueError("the arrays are not numbers")


def stored_features(entries: Sequence[dict[str, Any]]) -> tuple[Feature, ...]:
    """Features from the JSON that `asdict` gave."""
    features = (Feature(**entry) for entry in entries)
    return tuple(replace(feature, categories=tuple(feature.categories)) for feature in features)


def kinds(features: Sequence[Feature]) -> dict[str, bool]:
    """Whether each feature is categorical, as a table's reader wants to be told."""
    return {fold(feature.name): feature.categorical for feature in features}
