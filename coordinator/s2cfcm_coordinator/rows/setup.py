"""Before the rounds: the scale goes down, the start comes up, labels are judged, and weights are fixed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from s2cfcm_common.arrays import Flags, Floats
from s2cfcm_common.objective.gaussian import VARIANCE_FLOOR
from s2cfcm_common.objective.scale import listed
from s2cfcm_common.protocol.messages import Clusters, Judge, Judgement, Moments, Offer, Prepare, Start, Weigh
from s2cfcm_coordinator import merging
from s2cfcm_coordinator.collaboration import DISTRUST, Collaboration
from s2cfcm_coordinator.graph import Graph
from s2cfcm_coordinator.plan import Census, Phase, Plan, site_notes
from s2cfcm_coordinator.rows.descent import Descending
from s2cfcm_coordinator.rows.designs import Founding, Recipe, recipes, usual_supervision
from s2cfcm_coordinator.rows.fits import Problem
from s2cfcm_coordinator.rows.induced import Inducing
from s2cfcm_coordinator.rows.offers import LabelGroups
from s2cfcm_coordinator.supervision import label_pull

_PEAKS_IF_UNKNOWN, _PEAKS_BESIDE_LABELS = 64, 16
_JUDGED_AT_ONCE = 10  # one more site is set aside in an exchange for each so many


@dataclass(frozen=True)
class Preparing:
    census: Census

    def requests(self, plan: Plan) -> list[Prepare]:
        method, classes = plan.method, len(self.census.classes)
        if method.clusters != "auto":
            peaks = 2 * method.clusters * (method.clusters > classes)
        else:
            peaks = max(2 * classes, _PEAKS_BESIDE_LABELS) if classes > 1 else _PEAKS_IF_UNKNOWN
        return [Prepare(self.census.features, self.census.classes, peaks, method.init, method.seed)] * len(plan.sites)

    def advance(self, plan: Plan, replies: Sequence[Offer]) -> tuple[Phase, None]:
        groups, notes = LabelGroups.of(replies), site_notes(plan, [reply.notes for reply in replies])
        if lost := [name for label, name in enumerate(self.census.classes) if label not in groups.classes]:
            notes += (f"Not learned, because no site could describe it without giving a record away: {listed(lost)}.",)
        census, everyone = replace(self.census, notes=self.census.notes + notes), np.ones(len(replies), bool)
        classes = Founding(groups, groups.centres[:0]).design(Recipe(), census, everyone)[0].start
        spare, note = self._spare(plan, replies, groups, classes)
        founding = Founding(groups, spare)
        if note:
            census = replace(census, notes=(note, *census.notes))
        if plan.method.method == "induced":
            design = founding.design(Recipe(), census, everyone)[0]
            return Inducing.begin(plan, census, Clusters(census.classes, design.classes), design.start), None
        return _judging(plan, census, founding, everyone), None

    def _spare(self, plan: Plan, replies: Sequence[Offer], groups: LabelGroups, classes: Floats) -> tuple[Floats, str]:
        """Starting centres for clusters beyond the labelled classes, and any note on their number."""
        rng, count = np.random.default_rng(plan.method.seed), plan.method.clusters
        peaks = merging.Peaks.of(replies, rng)
        if count == "auto" and len(classes) > 1:
            unlabelled = 1 - self.census.labelled.sum() / self.census.objects.sum()
            return peaks.unlabelled_groups(groups.centres, unlabelled), ""
        if count == len(self.census.classes) and len(classes):
            return classes[:0], ""
        count, note = peaks.best_count(rng) if count == "auto" else (count, "")
        return peaks.spare(classes, count, rng), note


def _may_set_aside(founding: Founding, trusted: Flags) -> int:
    """How many more sites can be distrusted while those with labels keep a trusted majority."""
    return (len(np.unique(founding.groups.owners)) - 1) // 2 - int((~trusted).sum())


def _judging(plan: Plan, census: Census, founding: Founding, trusted: Flags) -> Phase:
    if plan.method.model.selectivity != 0 and _may_set_aside(founding, trusted) > 0:
        return Judging(census, founding, trusted)
    return Weighing.of(plan, census, founding, trusted)


@dataclass(frozen=True)
class Judging:
    """Sites whose labels the others contradict are set aside, worst first."""

    census: Census
    founding: Founding
    trusted: Flags

    def requests(self, plan: Plan) -> list[Judge | None]:
        return self.founding.groups.judge_requests(self.trusted, Graph.of(plan))

    def advance(self, plan: Plan, replies: Sequence[Judgement | None]) -> tuple[Phase, None]:
        most = min(_may_set_aside(self.founding, self.trusted), 1 + len(replies) // _JUDGED_AT_ONCE)
        worst = self.founding.groups.contradicted(self.trusted, replies)[:most]
        if not len(worst):
            return Weighing.of(plan, self.census, self.founding, self.trusted), None
        notes = (
            f"{plan.sites[site]}: Its labels contradict the other sites', so its peers set it aside." for site in worst
        )
        census = replace(self.census, notes=(*self.census.notes, *notes))
        return _judging(plan, census, self.founding, self.trusted & ~np.isin(np.arange(len(replies)), worst)), None


@dataclass(frozen=True)
class Weighing:
    census: Census
    founding: Founding
    trusted: Flags
    recipes: tuple[Recipe, ...]
    request: Weigh

    @classmethod
    def of(cls, plan: Plan, census: Census, founding: Founding, trusted: Flags) -> Self:
        tried = recipes(plan.method, census, labelled=len(founding.groups.classes) > 0)
        designs = [founding.design(recipe, census, trusted)[0] for recipe in tried]
        request = Weigh(
            supervisions=np.unique([float(recipe.supervision) for recipe in tried]),
            starts=tuple(Start(design.classes, design.start) for design in designs),
            pull=label_pull(plan.method, usual_supervision(plan.method, census), len(set(designs[0].classes))),
            fuzziness=plan.method.model.fuzziness or 1.0,
        )
        return cls(census, founding, trusted, tried, request)

    def requests(self, plan: Plan) -> list[Weigh]:
        return [self.request] * len(plan.sites)

    def advance(self, plan: Plan, replies: Sequence[Moments]) -> tuple[Phase, None]:
        request, tried, selectivity = self.request, self.recipes, plan.method.model.selectivity
        weighings = np.searchsorted(request.supervisions, [recipe.supervision for recipe in tried])
        weights = np.array([reply.weights[weighings[0]] for reply in replies])
        if not weights.any():
            raise merging.unsupported(len(request.starts[0].classes))
        notes = [["Too few objects to send any centre, so this site only listened."] * (not w) for w in weights]
        problem = Problem(
            census=replace(self.census, notes=self.census.notes + site_notes(plan, notes)),
            founding=self.founding,
            trusted=self.trusted,
            recipes=tried,
            weighings=weighings,
            variances=np.median([reply.variances for reply in replies if reply.weights.any()], axis=0) + VARIANCE_FLOOR,
            second=np.stack([reply.second for reply in replies], axis=1),
            fuzziness=request.fuzziness,
        )
        weights *= np.where(self.trusted, 1, DISTRUST)
        selectivity = 4 / problem.second.shape[-1] if selectivity is None else selectivity
        return Descending.begin(problem, Collaboration.pooled(plan, weights / weights.sum(), selectivity)), None
