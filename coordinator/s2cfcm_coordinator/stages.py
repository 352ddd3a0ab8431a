"""When a stage has ended."""

import math
from dataclasses import dataclass
from typing import Self

from s2cfcm_common.arrays import Floats
from s2cfcm_common.queries.algorithms import Step
from s2cfcm_common.settings.method import Method


@dataclass(frozen=True)
class Stage:
    name: str
    rounds: int = 0
    objective: float = math.inf  # of the last round, if the next is comparable with it
    over: bool = False
    converged: bool = True  # false once any stage has run out of rounds

    def after(self, terms: dict[str, float], influence: Floats, method: Method) -> tuple[Self, Step]:
        step = Step(self.name, terms, self.objective == math.inf, influence)
        objective, rounds = step.objective, self.rounds + 1
        settled = self.objective - objective < method.tolerance
        exhausted = not settled and rounds >= method.max_rounds
        converged = self.converged and not exhausted
        return type(self)(self.name, rounds, objective, settled or exhausted, converged), step

    def then(self, name: str) -> Self:
        return type(self)(name, converged=self.converged)
