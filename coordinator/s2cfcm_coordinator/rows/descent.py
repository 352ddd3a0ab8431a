"""The rows layout's stages: pool, then collaborate, then refit.

The refit tries every design side by side for a few rounds, and goes on with the one that held-out
labels choose. While several run, J is the mean of theirs.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from s2cfcm_common.arrays import Flags
from s2cfcm_common.protocol.messages import RowsReply, RowsRound, Validate, Validation
from s2cfcm_coordinator import merging
from s2cfcm_coordinator.collaboration import DISTRUST, Collaboration
from s2cfcm_coordinator.plan import Phase, Plan, Step
from s2cfcm_coordinator.rows.ending import Finishing
from s2cfcm_coordinator.rows.fits import Fit, Heard, Models, Problem
from s2cfcm_coordinator.stages import Stage

_LEAST_OBJECTS = 0.5  # a cluster that holds fewer is empty


@dataclass(frozen=True)
class Descending:
    problem: Problem
    collaboration: Collaboration
    stage: Stage
    fits: tuple[Fit, ...]
    last_stage: bool
    reseeded: int = 0

    @classmethod
    def begin(cls, problem: Problem, collaboration: Collaboration) -> Self:
        alone = len(collaboration.size) == 1
        recipes = range(len(problem.recipes) if alone else 1)
        fits = tuple(Fit.start(problem, recipe, problem.trusted, collaboration.size > 0, alone) for recipe in recipes)
        return cls(problem, collaboration, Stage("pool"), fits, last_stage=alone)

    @cached_property
    def _models(self) -> dict[int, Models]:
        """For each fit that is still running, by its place."""
        hearers, recipes, chosen = self.collaboration.hearers(), self.problem.recipes, len(self.fits) == 1
        return {
            place: fit.models(self.problem, hearers)
            for place, fit in enumerate(self.fits)
            if chosen or self.stage.rounds < recipes[fit.recipe].trial_rounds
        }

    def requests(self, plan: Plan) -> list[RowsRound | None]:
        running = [(self.fits[place], models) for place, models in self._models.items()]
        return [
            RowsRound(
                tuple(
                    fit.scoring(self.problem, models, site, np.flatnonzero(fit.heard.open[site]))
                    for fit, models in running
                )
            )
            if size
            else None
            for site, size in enumerate(self.collaboration.size)
        ]

    def advance(self, plan: Plan, replies: Sequence[RowsReply | None]) -> tuple[Phase, Step]:
        problem, collaboration, fits, terms = self.problem, self.collaboration, list(self.fits), []
        for turn, (place, asked) in enumerate(self._models.items()):
            heard = Heard.of([reply.sums[turn] if reply else None for reply in replies], asked.coefficients.shape)
            fits[place] = fits[place].updated(problem, asked, heard, collaboration.mixing)
        for fit in fits:
            collaboration = collaboration.learn(misfit := fit.misfit(problem))
            terms.append(fit.terms(problem, collaboration, misfit))
        closings = any((old.heard.open != new.heard.open).any() for old, new in zip(self.fits, fits, strict=True))
        mean = {name: sum(own[name] for own in terms) / len(terms) for name in terms[0]}
        stage, step = self.stage.after(mean, collaboration.beta, plan.method, comparable=not closings)
        return replace(self, collaboration=collaboration, stage=stage, fits=tuple(fits))._following(plan), step

    def _following(self, plan: Plan) -> Phase:
        problem, stage, fit, speaking = self.problem, self.stage, self.fits[0], self.collaboration.size > 0
        if len(self.fits) > 1:
            return Validating(self) if stage.over or not self._models else self
        if not stage.over:
            return self
        held = problem.census.objects @ fit.heard.mass
        empty = (held < _LEAST_OBJECTS) & (fit.design.classes >= len(problem.census.classes))
        if (
            empty.any()
            and stage.rounds < plan.method.max_rounds
            and (plan.method.clusters != "auto" or not self.reseeded)
        ):
            return self._reseeded(int(empty.argmax()), int(held.argmax()))
        if self.last_stage:
            return Finishing(problem, self.collaboration, fit, stage.converged)
        if stage.name == "pool":
            distrust = np.where(problem.trusted, 0, np.log(DISTRUST)) / (self.collaboration.selectivity or 1)
            collaboration = self.collaboration.begin_learning(
                np.tile(np.diag(fit.misfit(problem)) + distrust, (len(speaking), 1))
            )
            return replace(
                self, collaboration=collaboration, stage=stage.then("collaborate"), fits=(fit.reopened(speaking),)
            )
        # Starting again forgets what distrusted sites did to the pool stage.
        fits = tuple(
            Fit.start(problem, recipe, self.heeded, speaking, last_stage=True) for recipe in range(len(problem.recipes))
        )
        return replace(
            self, collaboration=self.collaboration.settled(), stage=stage.then("refit"), fits=fits, last_stage=True
        )

    @property
    def heeded(self) -> Flags:
        return ~self.problem.suspect(self.collaboration)

    def _reseeded(self, empty: int, largest: int) -> Self:
        """Split the largest cluster along the spread's longest axis, and give one half to the empty one."""
        fit, size, founding = self.fits[0], self.collaboration.size, self.problem.founding
        if self.reseeded >= 2 * len(fit.design.classes):
            raise merging.unsupported(len(fit.design.classes))
        centres, mass, start = fit.centres.copy(), fit.heard.mass.copy(), fit.design.start.copy()
        precisions, axes = np.linalg.eigh(fit.precision.mean(0))
        reach = axes[:, 0] / np.sqrt(precisions[0])
        centres[:, empty], mass[:, empty] = centres[:, largest] + reach, mass[:, largest]
        centres[:, largest] -= reach
        spare = slice(len(start) - len(founding.spare), None)
        start[spare] = np.tensordot(size, centres[:, spare], 1)
        fit = replace(
            fit, design=replace(fit.design, start=start), centres=centres, heard=replace(fit.heard, mass=mass)
        )
        return replace(
            self,
            problem=replace(self.problem, founding=replace(founding, spare=start[spare])),
            fits=(fit.reopened(size > 0),),
            stage=self.stage.resumed(),
            reseeded=self.reseeded + 1,
        )


@dataclass(frozen=True)
class Validating:
    """Each heeded site scores every design on its own held-out labels, and returns only sums."""

    tried: Descending

    def requests(self, plan: Plan) -> list[Validate | None]:
        tried, problem = self.tried, self.tried.problem
        trials = zip(*(fit.trials(problem, tried.collaboration) for fit in tried.fits), strict=True)
        asked = tried.heeded & problem.census.labelled.any(1)
        return [Validate(own) if ask else None for own, ask in zip(trials, asked, strict=True)]

    def advance(self, plan: Plan, replies: Sequence[Validation | None]) -> tuple[Phase, None]:
        given, best = list(filter(None, replies)), 0
        if (count := sum(reply.tested for reply in given)) > 2:
            mean, squares = (
                np.sum([getattr(reply, name) for reply in given], axis=0) / count for name in ("gaps", "squares")
            )
            margins = np.array([recipe.margin for recipe in self.tried.problem.recipes])
            best = int((mean + margins * np.sqrt((squares - mean**2).clip(0) / (count - 1))).round(9).argmin())
        stage = self.tried.stage
        chosen = replace(self.tried, fits=(self.tried.fits[best],))
        if stage.rounds >= plan.method.max_rounds:
            return chosen._following(plan), None
        return replace(chosen, stage=stage.resumed()), None
