"""The last exchange of the rows layout: each site gets its model, and says how it fared."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from s2cfcm_common.protocol.messages import Clusters, Receipt, RowsFinish
from s2cfcm_coordinator.collaboration import DISTRUST, Collaboration
from s2cfcm_coordinator.plan import Outcome, Plan, Standing, influence, validity
from s2cfcm_coordinator.rows.fits import Fit, Problem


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
        problem, fit, hearers = self.problem, self.fit, self.collaboration.hearers()
        models, precision = fit.models(problem, hearers), np.tensordot(hearers, fit.precision, 1) / problem.fuzziness
        compared = (problem.census.labelled.sum(1) > 0) & (len(plan.sites) > 1)
        suspect = problem.suspect(self.collaboration)
        return [
            RowsFinish(
                self.clusters,
                fit.centres[k],
                models.coefficients[k],
                models.bias[k],
                precision[k],
                (trial,) * int(compared[k]),
                bool(suspect[k]),
            )
            for k, trial in enumerate(fit.trials(problem, self.collaboration))
        ]

    def advance(self, plan: Plan, replies: Sequence[Receipt]) -> tuple[Outcome, None]:
        problem, collaboration, recipe = self.problem, self.collaboration, self.problem.recipes[self.fit.recipe]
        centres, precision = (
            np.tensordot(collaboration.size, own, 1) for own in (self.fit.centres, self.fit.precision)
        )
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
        outcome = Outcome(
            census=problem.census,
            clusters=self.clusters,
            converged=self.converged,
            beta=collaboration.beta,
            expected_influence=influence(Collaboration.pooled(plan, size / size.sum(), 0).prior),
            sizes=np.array([reply.sizes for reply in replies]),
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
