"""The rows layout's stages: pool, then collaborate, then refit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from s2cfcm_common.arrays import Flags, Floats
from s2cfcm_common.objective import gaussian
from s2cfcm_common.protocol.messages import Judge, Judgement, Receipt, RowsFinish, RowsReply, RowsRound
from s2cfcm_coordinator import merging
from s2cfcm_coordinator.collaboration import Collaboration
from s2cfcm_coordinator.plan import Outcome, Phase, Plan, Step
from s2cfcm_coordinator.rows.views import Heard, Problem, Views
from s2cfcm_coordinator.stages import Stage

_LABEL_SELECTIVITY = 3.0
_LEAST_OBJECTS = 0.5  # a cluster that holds fewer is empty


@dataclass(frozen=True)
class Descending:
    problem: Problem
    collaboration: Collaboration
    stage: Stage
    views: Views
    open: Flags  # (sites, clusters)
    reseeded: int = 0

    @classmethod
    def begin(cls, problem: Problem, collaboration: Collaboration) -> Self:
        views = Views.start(problem)
        return cls(problem, collaboration, Stage("pool"), views, np.ones(views.shares.shape, bool))._reopened()

    def requests(self, plan: Plan) -> list[RowsRound | None]:
        models = self.views.merged(self.collaboration.hearers(), self.problem.start.fuzziness)
        return [
            RowsRound(np.flatnonzero(kept), coefficients[kept], bias[kept]) if kept.any() else None
            for kept, coefficients, bias in zip(self.open, *models, strict=True)
        ]

    def advance(self, plan: Plan, replies: Sequence[RowsReply | None]) -> tuple[Phase, Step]:
        problem, heard = self.problem, Heard.of(replies, self.views.centres.shape)
        views = self.views.updated(problem, heard, self.collaboration.mixing)
        fit = views.fit(problem, heard)
        collaboration = self.collaboration.learn(fit)
        shrinkage = gaussian.shrinkage_cost(views.precision, problem.whole_shrinkage, problem.anchor)
        terms = collaboration.terms(fit, problem.start.fuzziness * heard.label_cost, shrinkage)
        stage, step = self.stage.after(
            terms, collaboration.beta, plan.method, comparable=np.array_equal(heard.open, self.open)
        )
        state = replace(self, collaboration=collaboration, stage=stage, views=views, open=heard.open)

        if not stage.over:
            return state, step
        held = problem.census.objects @ heard.mass
        empty = (held < _LEAST_OBJECTS) & (problem.start.clusters.classes >= len(problem.census.classes))
        if empty.any() and stage.rounds < plan.method.max_rounds:
            return state._reseeded(int(empty.argmax()), int(held.argmax())), step
        if stage.name == "pool" and len(plan.sites) > 1:
            offered = (heard.first + 1e-4 * views.centres) / (heard.mass[..., None] + 1e-4)
            return Judging(state, offered, np.diag(fit)), step
        if stage.name == "collaborate":  # forget what distrusted sites did to the pool stage
            return replace(state, stage=stage.then("refit"), views=Views.start(problem))._reopened(), step
        return Finishing(state), step

    def collaborating(self, baseline: Floats) -> Self:
        collaboration = self.collaboration.begin_learning(baseline)
        return replace(self, collaboration=collaboration, stage=self.stage.then("collaborate"))._reopened()

    def _reopened(self) -> Self:
        return replace(self, open=np.ones_like(self.open) & (self.collaboration.size > 0)[:, None])

    def _reseeded(self, empty: int, largest: int) -> Self:
        """Split the largest cluster along the spread's longest axis, and give one half to the empty one."""
        if self.reseeded >= 2 * self.open.shape[1]:
            raise merging.unsupported(self.open.shape[1])
        centres, shares = self.views.centres.copy(), self.views.shares.copy()
        precisions, axes = np.linalg.eigh(self.views.precision.mean(0))
        reach = axes[:, 0] / np.sqrt(precisions[0])
        centres[:, empty], shares[:, empty] = centres[:, largest] + reach, shares[:, largest]
        centres[:, largest] -= reach
        start = replace(self.problem.start, centres=np.tensordot(self.collaboration.size, centres, 1))
        return replace(
            self,
            problem=replace(self.problem, start=start),
            views=replace(self.views, centres=centres, shares=shares),
            stage=self.stage.resumed(),
            reseeded=self.reseeded + 1,
        )._reopened()


@dataclass(frozen=True)
class Judging:
    """Between pool and collaborate: each site scores its peers' prototypes on its own labels."""

    pooled: Descending
    offered: Floats  # (sites, clusters, features)
    own_fit: Floats  # (sites,)

    def requests(self, plan: Plan) -> list[Judge | None]:
        collaboration, census = self.pooled.collaboration, self.pooled.problem.census
        return [
            Judge(self.offered[prior > 0], precision) if labelled.any() and collaboration.selectivity else None
            for prior, precision, labelled in zip(
                collaboration.prior, self.pooled.views.precision, census.labelled, strict=True
            )
        ]

    def advance(self, plan: Plan, replies: Sequence[Judgement | None]) -> tuple[Phase, None]:
        collaboration, baseline = self.pooled.collaboration, np.tile(self.own_fit, (len(replies), 1))
        for row, prior, reply in zip(baseline, collaboration.prior, replies, strict=True):
            if reply:
                row[prior > 0] -= reply.surprise * _LABEL_SELECTIVITY / collaboration.selectivity
        return self.pooled.collaborating(baseline), None


@dataclass(frozen=True)
class Finishing:
    last: Descending

    def requests(self, plan: Plan) -> list[RowsFinish]:
        views, hearers, fuzziness = (
            self.last.views,
            self.last.collaboration.hearers(),
            self.last.problem.start.fuzziness,
        )
        precision = np.tensordot(hearers, views.precision, 1) / fuzziness
        models = zip(views.centres, *views.merged(hearers, fuzziness), precision, strict=True)
        return [RowsFinish(*model) for model in models]

    def advance(self, plan: Plan, replies: Sequence[Receipt]) -> tuple[Outcome, None]:
        problem, collaboration = self.last.problem, self.last.collaboration
        outcome = Outcome(
            census=problem.census,
            clusters=problem.start.clusters,
            converged=self.last.stage.converged,
            beta=collaboration.beta,
            prior=collaboration.prior,
            sizes=np.array([reply.sizes for reply in replies]),
            centres=np.tensordot(collaboration.size, self.last.views.centres, 1),
            chosen={
                "supervision": problem.start.supervision.weight,
                "fuzziness": problem.start.fuzziness,
                "selectivity": collaboration.selectivity,
                "shrinkage": problem.shrinkage,
                "metric": problem.metric,
            },
        )
        return outcome, None
