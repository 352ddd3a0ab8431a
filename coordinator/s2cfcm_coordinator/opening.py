"""The first exchange of every run: what do the sites hold, and can it be clustered as asked?"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from s2cfcm_common.arrays import Floats
from s2cfcm_common.codings import compare_codings
from s2cfcm_common.errors import InputError
from s2cfcm_common.names import fold
from s2cfcm_common.objective.scale import listed, shared_scale, union
from s2cfcm_common.protocol.messages import Describe, Description
from s2cfcm_common.settings.method import MOST_CLUSTERS
from s2cfcm_coordinator.columns.setup import Enlisting
from s2cfcm_coordinator.graph import Graph
from s2cfcm_coordinator.plan import Census, Phase, Plan, site_notes
from s2cfcm_coordinator.rows.setup import Preparing


@dataclass(frozen=True)
class Opening:
    run: str
    notes: tuple[str, ...] = ()

    def requests(self, plan: Plan) -> list[Describe]:
        Graph.of(plan)  # a mistake in `peers` should cost no site any work
        method = plan.method
        return [Describe(self.run, method.layout, method.precision, method.model.min_support)] * len(plan.sites)

    def advance(self, plan: Plan, replies: Sequence[Description]) -> tuple[Phase, None]:
        classes = union(name for reply in replies for name in reply.classes)
        places = {fold(name): place for place, name in enumerate(classes)}
        labelled = np.zeros((len(replies), len(classes)), np.int64)
        for counts, reply in zip(labelled, replies, strict=True):
            counts[[places[fold(name)] for name in reply.classes]] = reply.labelled
        features, notes = shared_scale({site: r.features for site, r in zip(plan.sites, replies, strict=True)})
        notes += compare_codings(
            {
                site: (reply.classes, {feature.name: feature.categories for feature in reply.features})
                for site, reply in zip(plan.sites, replies, strict=True)
            }
        )
        objects = np.array([reply.objects for reply in replies])
        _require_possible(plan, classes, int(objects.sum() if plan.method.layout == "rows" else objects.max()))
        census = Census(
            objects,
            labelled,
            classes,
            features,
            _moments(replies),
            (*self.notes, *site_notes(plan, [r.notes for r in replies]), *notes),
        )
        return (Preparing(census) if plan.method.layout == "rows" else Enlisting(census)), None


def _moments(replies: Sequence[Description]) -> Floats:
    by_name = (sorted(reply.features, key=lambda feature: fold(feature.name)) for reply in replies)
    moments = np.array([[(f.support, f.mean, f.variance) for f in features] for features in by_name], np.float64)
    return moments.reshape(len(replies), -1, 3).transpose(2, 0, 1).copy()


def _require_possible(plan: Plan, classes: Sequence[str], objects: int) -> None:
    clusters = plan.method.clusters
    if len(classes) > MOST_CLUSTERS:
        raise InputError(
            f"The labels name {len(classes):,} classes; at most {MOST_CLUSTERS:,} are supported. "
            "Check that schema.label names the right column."
        )
    if clusters != "auto" and clusters > objects:
        raise InputError(f"{clusters} clusters were asked for, but there are only {objects} objects. Ask for fewer.")
    if clusters != "auto" and clusters < len(classes):
        raise InputError(
            f"{clusters} clusters were asked for, but the labels name {len(classes)} classes: {listed(classes)}. "
            f"Ask for at least {len(classes)}, or for auto."
        )
