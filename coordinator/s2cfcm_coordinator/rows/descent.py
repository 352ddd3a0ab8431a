"""The rows layout's stages: pool, then collaborate, then refit if that showed a site to be suspect.

A stage that begins at the start tries every design side by side for a few rounds, and goes on with the
one that held-out labels choose. While several run, J is the mean of theirs.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from s2cfcm_common.arrays import Flags
from s2cfcm_common.objective import views
from s2cfcm_common.protocol.messages import RowsReply, RowsRound, Validate, Validation
from s2cfcm_coordinator import merging
from s2cfcm_coordinator.collaboration import DISTRUST, Collaboration
from s2cfcm_coordinator.plan import Phase, Plan, Step
from s2cfcm_coordinator.rows.courses import Course
from s2cfcm_coordinator.rows.ending import Finishing
from s2cfcm_coordinator.rows.fits import Fit, Problem
from s2cfcm_coordinator.stages import Stage

_ROUGHLY = 0.03  # nats: the pool stage only prepares the next, so it need not settle any further
_LEAST_OBJECTS = 0.5  # a cluster that holds fewer is empty


@dataclass(frozen=True)
class Descending:
    problem: Problem
    collaboration: Collaboration
    stage: Stage
    courses: tuple[Course, ...]
    reseeded: int = 0

    @classmethod
    def begin(cls, problem: Problem, collaboration: Collaboration) -> Self:
        rough = len(collaboration.size) > 1 and len(problem.recipes) == 1
        courses = _from_the_start(problem, collaboration, problem.trusted)
        return cls(problem, collaboration, Stage("pool", _ROUGHLY * rough), courses)

    @property
    def heeded(self) -> Flags:
        return ~self.problem.suspect(self.collaboration)

    def requests(self, plan: Plan) -> list[RowsRound | None]:
        running = [self.courses[place] for place in self._running()]
        return [
            RowsRound(tuple(course.scoring(self.problem, site) for course in running)) if size else None
            for site, size in enumerate(self.collaboration.size)
        ]

    def advance(self, plan: Plan, replies: Sequence[RowsReply | None]) -> tuple[Phase, Step]:
        collaboration, courses, running = self.collaboration, list(self.courses), self._running()
        for turn, place in enumerate(running):
            sums = [reply.sums[turn] if reply else None for reply in replies]
            courses[place], collaboration = courses[place].after(self.problem, collaboration, sums)
        stage, step = self.stage.after(
            {name: sum(course.terms[name] for course in courses) / len(courses) for name in courses[0].terms},
            collaboration.graph.influence(collaboration.beta),
            plan.method,
            comparable=not any(courses[place].closed for place in running),
            undone=any(courses[place].undone for place in running),
        )
        state = type(self)(self.problem, collaboration, stage, tuple(courses), self.reseeded)
        if len(courses) > 1:
            return Validating(state) if stage.over or not state._running() else state, step
        return state._following(plan) if stage.over else state, step

    def chosen(self, plan: Plan, place: int) -> Phase:
        """What follows once held-out labels have chosen this design."""
        state = replace(self, courses=(self.courses[place],))
        if self._pooling or self.stage.rounds >= plan.method.max_rounds:
            return state._following(plan)
        return replace(state, stage=self.stage.resumed())

    @property
    def _pooling(self) -> bool:
        return self.stage.name == "pool" and len(self.collaboration.size) > 1

    def _running(self) -> list[int]:
        if len(self.courses) == 1:
            return [0]
        return [place for place, recipe in enumerate(self.problem.recipes) if self.stage.rounds < recipe.trial_rounds]

    def _following(self, plan: Plan) -> Phase:
        """What follows a stage."""
        problem, collaboration, stage, fit = self.problem, self.collaboration, self.stage, self.courses[0].fit
        held = problem.census.objects @ fit.heard.mass
        empty = (held < _LEAST_OBJECTS) & (fit.design.classes >= len(problem.census.classes))
        may_reseed = stage.rounds < plan.method.max_rounds and (plan.method.clusters != "auto" or not self.reseeded)
        if empty.any() and may_reseed:
            return self._reseeded(int(empty.argmax()), int(held.argmax()))
        if self._pooling:
            collaboration = self._learning(fit)
            course = Course.begin(problem, fit, collaboration)
            return replace(self, collaboration=collaboration, stage=stage.then("collaborate"), courses=(course,))
        if stage.name == "collaborate" and (self.heeded != problem.trusted).any():
            # Starting again forgets what the suspect sites did to the pool stage.
            courses = _from_the_start(problem, collaboration.settled(), self.heeded)
            return replace(self, collaboration=collaboration.settled(), stage=stage.then("refit"), courses=courses)
        return Finishing(problem, collaboration, fit, stage.converged)

    def _learning(self, pooled: Fit) -> Collaboration:
        """The baseline is each site's fit to the pool. β starts from how much better its own view suits it.

        Views that hear an odd site bend towards it and so hear it more. From the prior, β could tip either way.
        """
        problem, collaboration, graph = self.problem, self.collaboration, self.collaboration.graph
        distrust = np.where(problem.trusted, 0, np.log(DISTRUST)) / (collaboration.selectivity or 1)
        baseline = pooled.misfit(problem, graph)[graph.own] + distrust
        apart = pooled.updated(problem, pooled.asked, pooled.heard, collaboration.begin_learning(baseline))
        misfit = apart.misfit(problem, graph)
        return replace(collaboration.begin_learning(misfit[graph.own] + distrust).learn(misfit), baseline=baseline)

    def _reseeded(self, empty: int, largest: int) -> Self:
        """Split the largest cluster along the spread's longest axis, and give one half to the empty one."""
        fit, founding = self.courses[0].fit, self.problem.founding
        if self.reseeded >= 2 * len(fit.design.classes):
            raise merging.unsupported(len(fit.design.classes))
        centres, mass, start = fit.centres.copy(), fit.heard.mass.copy(), fit.design.start.copy()
        precisions, axes = np.linalg.eigh(fit.precision.mean(0))
        reach = axes[:, 0] / np.sqrt(precisions[0])
        centres[:, empty] = centres[:, largest] + reach
        centres[:, largest] -= reach
        mass[:, empty] = mass[:, largest]
        spare = slice(len(start) - len(founding.spare), None)
        start[spare] = np.tensordot(self.collaboration.size, centres[:, spare], 1)
        log_shares = views.best_log_shares(fit.design, mass, self.problem.objects)
        fit = replace(fit, design=replace(fit.design, start=start), centres=centres, log_shares=log_shares)
        problem = replace(self.problem, founding=replace(founding, spare=start[spare]))
        course = Course.begin(problem, fit, self.collaboration)
        return type(self)(problem, self.collaboration, self.stage.resumed(), (course,), self.reseeded + 1)


def _from_the_start(problem: Problem, collaboration: Collaboration, founders: Flags) -> tuple[Course, ...]:
    fits = (Fit.start(problem, recipe, founders) for recipe in range(len(problem.recipes)))
    return tuple(Course.begin(problem, fit, collaboration) for fit in fits)


@dataclass(frozen=True)
class Validating:
    """Each heeded site scores every design on its own held-out labels, and returns only sums."""

    tried: Descending

    def requests(self, plan: Plan) -> list[Validate | None]:
        tried, problem = self.tried, self.tried.problem
        trials = zip(*(course.fit.trials(problem, tried.collaboration) for course in tried.courses), strict=True)
        asked = tried.heeded & problem.census.labelled.any(1)
        return [Validate(own) if ask else None for own, ask in zip(trials, asked, strict=True)]

    def advance(self, plan: Plan, replies: Sequence[Validation | None]) -> tuple[Phase, None]:
        given, best = list(filter(None, replies)), 0
        count = sum(reply.tested for reply in given)
        if count > 2:
            mean = np.sum([reply.gaps for reply in given], axis=0) / count
            variance = (np.sum([reply.squares for reply in given], axis=0) / count - mean**2).clip(0)
            margins = np.array([recipe.margin for recipe in self.tried.problem.recipes])
            best = int((mean + margins * np.sqrt(variance / (count - 1))).round(9).argmin())
        return self.tried.chosen(plan, best), None
