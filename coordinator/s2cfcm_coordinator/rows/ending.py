"""The last exchange of the rows layout: each site gets its model, and says how it fared."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from s2cfcm_common.arrays import Flags, Integers
from s2cfcm_common.protocol.messages import Clusters, Receipt, RowsFinish
from s2cfcm_coordinator.collaboration import DISTRUST, Collaboration
from s2cfcm_coordinator.plan import Outcome, Plan, Standing, site_notes, validity
from s2cfcm_coordinator.rows.fits import Fit, Problem

_APART = (
    "Its objects form clusters of their own, while the other sites share theirs. Unless it holds other kinds of "
    "object, check its columns and units, and run again without it."
)


@dataclass(frozen=True)
class Finishing:
    problem: Problem
    collaboration: Collaboration
    fit: Fit
    converged: bool

    @property
    def clusters(self) -> Clusters:
        return Clusters(self.problem.census.classes, self.fit.design.classes)

    def requests(self, plan: Plan) -> list[RowsFinish]:
        problem, fit, collaboration = self.problem, self.fit, self.collaboration
        models = fit.models(problem, collaboration)
        precision = collaboration.for_sites(fit.precision) / problem.fuzziness
        compared = (problem.census.labelled.sum(1) > 0) & (len(plan.sites) > 1)
        suspect = problem.suspect(self.collaboration)
        return [
            RowsFinish(
                self.clusters,
                fit.centres[k],
                models[k, :, :-1],
                models[k, :, -1],
                precision[k],
                (trial,) * int(compared[k]),
                bool(suspect[k]),
            )
            for k, trial in enumerate(fit.trials(problem, self.collaboration))
        ]

    def advance(self, plan: Plan, replies: Sequence[Receipt]) -> tuple[Outcome, None]:
        problem, collaboration, recipe = self.problem, self.collaboration, self.problem.recipes[self.fit.recipe]
        centres = np.tensordot(collaboration.size, self.fit.centres, 1)
        precision = np.tensordot(collaboration.size, self.fit.precision, 1)
        suspect = problem.suspect(self.collaboration)
        standings = tuple(
            Standing(
                suspect=bool(doubted),
                tested=verdict.tested,
                accuracy_alone=verdict.right_alone / verdict.tested if verdict.tested else None,
                accuracy_together=verdict.right_together / verdict.tested if verdict.tested else None,
                contribution=contribution,
                kept_own_model=verdict.kept_own_model,
            )
            for verdict, doubted, contribution in zip(
                (reply.verdict for reply in replies),
                suspect,
                problem.founding.groups.contributions(precision, ~suspect),
                strict=True,
            )
        )
        size = collaboration.size / np.where(problem.trusted, 1, DISTRUST)
        sizes = np.array([reply.sizes for reply in replies])
        notes = site_notes(plan, [[_APART] * int(apart) for apart in _stand_apart(sizes) & ~suspect])
        outcome = Outcome(
            census=replace(problem.census, notes=problem.census.notes + notes),
            clusters=self.clusters,
            converged=self.converged,
            beta=collaboration.graph.dense(collaboration.beta),
            influence=collaboration.graph.influence(collaboration.beta),
            expected_influence=collaboration.graph.influence(Collaboration.pooled(plan, size / size.sum(), 0).prior),
            sizes=sizes,
            centres=centres,
            chosen={
                "supervision": recipe.supervision,
                "fuzziness": problem.fuzziness,
                "selectivity": collaboration.selectivity,
                "shrinkage": recipe.shrinkage,
                "metric": recipe.metric,
                "prototypes": recipe.prototypes,
            },
            standings=standings,
            validity=validity(replies, centres),
        )
        return outcome, None


def _stand_apart(sizes: Integers) -> Flags:
    """The few sites, if any, that hold nearly all of the clusters in which nearly all their objects lie."""
    own_clusters = sizes > 0.95 * sizes.sum(0)
    apart: Flags = (sizes * own_clusters).sum(1) > 0.95 * sizes.sum(1)
    return apart & bool(2 * apart.sum() < len(sizes))
