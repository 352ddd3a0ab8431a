"""One design's descent, round by round: what to ask the sites, and whether to keep what comes back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from s2cfcm_common.arrays import Floats
from s2cfcm_common.protocol.messages import Scoring, Summed
from s2cfcm_coordinator.collaboration import MOST_TURNS, Collaboration
from s2cfcm_coordinator.rows.fits import Fit, Heard, Problem
from s2cfcm_coordinator.rows.leaps import Trail


@dataclass(frozen=True)
class Course:
    fit: Fit
    asking: Floats  # the next round's models
    trail: Trail
    terms: dict[str, float]  # of J, after the last round
    closed: bool = False  # whether that round closed a cluster at some site
    undone: bool = False  # whether it was a leap that raised J, and was taken back

    @classmethod
    def begin(cls, problem: Problem, fit: Fit, collaboration: Collaboration) -> Self:
        return cls(fit.reopened(collaboration.size > 0), fit.models(problem, collaboration), Trail(), {})

    def scoring(self, problem: Problem, site: int) -> Scoring:
        return self.fit.scoring(problem, self.asking[site], self.fit.heard.open[site].nonzero()[0])

    def after(
        self, problem: Problem, collaboration: Collaboration, replies: Sequence[Summed | None]
    ) -> tuple[Self, Collaboration]:
        heard, learned = Heard.of(replies, self.asking.shape), collaboration
        for _ in range(MOST_TURNS):
            fit = self.fit.updated(problem, self.asking, heard, learned)
            misfit = fit.misfit(problem, learned.graph)
            before, learned = learned, learned.learn(misfit)
            if not learned.moved_from(before):
                break
        terms = fit.terms(problem, learned, misfit)
        if self.trail.leaping and not sum(terms.values()) <= sum(self.terms.values()):
            trail = self.trail.overshot()
            return replace(self, asking=self._next(trail), trail=trail, closed=False, undone=True), collaboration

        closed = not np.array_equal(heard.open, self.fit.heard.open)
        weighted = heard.sums * learned.audience[:, None, None]
        trail = (Trail() if closed else self.trail).after(self.asking, weighted, fit.models(problem, learned))
        return type(self)(fit, self._next(trail), trail, terms, closed), learned

    def _next(self, trail: Trail) -> Floats:
        return trail.next_models().reshape(self.asking.shape)
