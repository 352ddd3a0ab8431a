"""The designs that held-out labels choose among."""

from dataclasses import dataclass, replace

import numpy as np

from s2cfcm_common.arrays import Flags, Floats, Integers
from s2cfcm_common.objective import views
from s2cfcm_common.protocol.messages import Design
from s2cfcm_common.settings.method import MOST_CLUSTERS, Method, Metric
from s2cfcm_coordinator.plan import Census
from s2cfcm_coordinator.rows.offers import LabelGroups

_DAMPING = 30  # labels; a handful must not outweigh a whole table


@dataclass(frozen=True)
class Recipe:
    prototypes: int = 1  # the most for each class
    supervision: float = 1.0  # α, here as a multiple of the usual
    shrinkage: float = 0.02
    metric: Metric = "mahalanobis"
    tie: float = 3.0  # each centre is tied to its start by this many objects
    width: float = 1.0  # the spread shrinks towards this many times the start's variance
    trial_rounds: int = 4  # before held-out labels judge it
    margin: float = 1.0  # standard errors by which it must beat the usual recipe


_WITHOUT_LABELS = (Recipe(supervision=0, shrinkage=0.01, tie=0),)
_WITH_LABELS = (
    Recipe(),  # classes are clusters
    Recipe(shrinkage=0.3),  # too few objects to learn a full spread
    Recipe(metric="diagonal", margin=2.5),  # features are independent; chosen by chance, it is costly
    Recipe(supervision=5, shrinkage=0.005),  # classes are not clusters, so unlabelled objects mislead
    # A class is many clusters.
    Recipe(prototypes=16, supervision=0, shrinkage=0.2, tie=30, width=2, trial_rounds=2, margin=1.5),
)


def usual_supervision(method: Method, census: Census) -> float:
    if not (labels := int(census.labelled.sum())):
        return 0.0
    given = method.model.supervision
    return int(census.objects.sum()) / (labels + _DAMPING) if given is None else given


def recipes(method: Method, census: Census, labelled: bool) -> tuple[Recipe, ...]:
    """The usual one first. Whatever the settings fix is the same in all."""
    fixed = method.model.model_dump(include={"prototypes", "supervision", "shrinkage", "metric"}, exclude_none=True)
    most = max(1, MOST_CLUSTERS // 2 // max(1, len(census.classes))) if method.clusters == "auto" else 1
    usual, found = usual_supervision(method, census), []
    for recipe in _WITH_LABELS if labelled else _WITHOUT_LABELS:
        recipe = replace(replace(recipe, supervision=recipe.supervision * usual), **fixed)
        found.append(replace(recipe, prototypes=min(recipe.prototypes, most)))
    return tuple(dict.fromkeys(found))


@dataclass(frozen=True)
class Founding:
    """What the clusters start from."""

    groups: LabelGroups
    spare: Floats  # (clusters, features), for groups that nobody labelled

    def design(self, recipe: Recipe, census: Census, heard: Flags, variance: float = 1.0) -> tuple[Design, Integers]:
        """The recipe made concrete from the `heard` sites' groups; and the cluster that each group founds."""
        groups, usable, named = self.groups, self.groups.usable(heard), len(census.classes)
        founded = np.full(len(usable), -1)
        founded[usable], classes = views.found(
            groups.centres[usable], groups.classes[usable], np.full(named, recipe.prototypes)
        )
        spare = Design(
            classes=named + np.arange(len(self.spare)),
            start=self.spare,
            founders=np.ones(len(self.spare)),
            class_shares=np.zeros(len(self.spare)),
            objects=int(census.objects.sum()),
            tie=recipe.tie,
            shrinkage=recipe.shrinkage,
            anchor=recipe.width * variance,
            width=recipe.width,
            metric=recipe.metric,
        )
        own = views.founded_by(spare, groups.centres, founded, classes)
        whole = {
            name: np.concatenate([getattr(own, name), getattr(spare, name)])
            for name in ("classes", "start", "founders", "class_shares")
        }
        return replace(spare, **whole), founded  # type: ignore[arg-type]
