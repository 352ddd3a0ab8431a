"""A site's fitted model: all it needs to place new objects, and its file format."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.features import Feature, Variable, means_and_units, width
from s2cfcm_common.kernels.partitions import winners
from s2cfcm_common.mixture.predictor import Predictor, mixture_profiles
from s2cfcm_common.names import fold
from s2cfcm_common.protocol.messages import Clusters
from s2cfcm_common.scratch import blocks, zeros
from s2cfcm_common.settings.schema import Schema
from s2cfcm_common.storage import Archive
from s2cfcm_site.preparing.encoding import Encoded, columns_of, encode
from s2cfcm_site.scorers import LinearScorer, MixtureScorer
from s2cfcm_site.tables import Coded, Table, read_table
from s2cfcm_site.toolbox.scales import on_scales

ARCHIVE = Archive("model", format=2, remedy="Name a model.npz from a run's results.")


@dataclass(frozen=True)
class SiteModel:
    """Assigns new objects to the clusters that a run found."""

    features: tuple[Feature, ...]  # the columns that it reads, and the scale of `centres`
    clusters: Clusters
    centres: Floats  # (clusters, features)
    scorer: LinearScorer | MixtureScorer

    @classmethod
    def of_mixture(
        cls, features: Sequence[Feature], variables: Sequence[Variable], classes: Sequence[str], predictor: Predictor
    ) -> Self:
        mixture = predictor.mixture
        clusters = Clusters(tuple(classes), np.arange(mixture.clusters))
        centres = mixture_profiles(features, variables, mixture)
        return cls(tuple(features), clusters, centres, MixtureScorer(tuple(variables), predictor))

    @property
    def class_names(self) -> tuple[str, ...]:
        """The labelled classes, then a name for each group that nobody labelled."""
        named = self.clusters.class_names
        numbers = range(1, int(self.clusters.classes.max()) + 2 - len(named))
        return named + tuple(f"unlabelled group {number}" for number in numbers)

    def encode(self, table: Table, precision: str = "float64") -> Encoded:
        columns_of(table, self.features)  # each must be there, even one that the scorer has no use for
        return encode(table, self.scorer.features, precision)

    def memberships(self, encoded: Encoded) -> Floats:
        """Return (objects, clusters) memberships. Missing cells add nothing to an object's distance."""
        return self.scorer.memberships(encoded)

    def place(self, table: Table, precision: str = "float64") -> Floats:
        """Return the (objects, clusters) memberships of a table of new objects."""
        return self.memberships(self.encode(table, precision))

    def class_memberships(self, memberships: Floats) -> Floats:
        """Return (objects, classes): the sum over each class's clusters."""
        classes: Integers = np.arange(len(self.class_names))
        summed: Floats = memberships @ (self.clusters.classes[:, None] == classes).astype(memberships.dtype)
        return summed

    def predicted(self, memberships: Floats, stored: bool = False) -> Coded | None:
        """Return each object's class, or None if no site had labels."""
        if not self.clusters.class_names:
            return None
        codes = zeros((len(memberships),), np.int32, stored)
        for block in blocks(len(memberships)):
            codes[block] = winners(self.class_memberships(memberships[block]))
        return Coded(self.class_names, codes)

    def centres_in_own_units(self) -> Floats:
        """Return (clusters, features) centres, with a category's share in each of its indicators."""
        means, units = means_and_units(self.features)
        return self.centres * units + means

    def read(self, path: Path, schema: Schema, reader: Callable[..., Table] = read_table) -> Table:
        """Read new objects, taking each feature to be of the kind that it was in training, and on the same scale."""
        table = reader(path, schema, kinds(self.features))
        return on_scales(table, schema.scales)

    def save(self, path: Path, schema: Schema) -> None:
        by_row = [f.name for f in self.scorer.features if isinstance(f, Variable) and f.by_row]
        if by_row and not schema.standardise_rows:  # the coordinator's schema may lack what the sites' schemas set
            schema = schema.model_copy(update={"standardise_rows": list(dict.fromkeys(by_row))})
        about = {
            "features": [asdict(feature) for feature in self.features],
            "class_names": self.clusters.class_names,
            "schema": schema.model_dump(mode="json", exclude_defaults=True),
        }
        # The format number also says which scorer the file holds.
        archive = replace(ARCHIVE, format=1) if isinstance(self.scorer, LinearScorer) else ARCHIVE
        arrays = {"classes": self.clusters.classes, "centres": self.centres} | self.scorer.arrays()
        archive.write(path, about=json.dumps(about), **arrays)

    @classmethod
    def load(cls, path: Path) -> tuple[Self, Schema]:
        """Return a saved model, and the schema that its table was read with."""
        with ARCHIVE.reading(path) as saved:
            about = json.loads(str(saved["about"]))
            features = stored_features(about["features"])
            centres = saved["centres"]
            clusters = Clusters(tuple(about["class_names"]), saved["classes"])
            scorer = LinearScorer.of(features, saved) if saved["format"] == 1 else MixtureScorer.of(saved)
            shape = (len(clusters.classes), sum(map(width, features)))
            if centres.shape != shape or len(scorer.prototypes) != len(centres) or np.isnan(centres).any():
                raise ValueError("the arrays do not fit together")
            return cls(features, clusters, centres, scorer), Schema.model_validate(about["schema"])


def stored_features(entries: Sequence[dict[str, Any]]) -> tuple[Feature, ...]:
    """Return features from the JSON that `asdict` gave."""
    features = (Feature(**entry) for entry in entries)
    return tuple(replace(feature, categories=tuple(feature.categories)) for feature in features)


def kinds(features: Sequence[Feature]) -> dict[str, bool]:
    """Return whether each feature is categorical, by folded name, as `read_table` takes it."""
    return {fold(feature.name): feature.categorical for feature in features}
