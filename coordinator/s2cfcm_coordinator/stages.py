"""When a stage has ended."""

import math
from dataclasses import dataclass, replace
from typing import Self

from s2cfcm_common.arrays import Floats
from s2cfcm_common.settings.method import Method
from s2cfcm_coordinator.plan import Step


@dataclass(frozen=True)
class Stage:
    name: str
    slack: float = 0.0  # a fall of J below this ends the stage, even if the tolerance is tighter
    rounds: int = 0
    objective: float = math.inf  # of the last round, if the next is comparable with it
    over: bool = False
    converged: bool = True  # false once any stage has run out of rounds

    def after(
        self, terms: dict[str, float], influence: Floats, method: Method, comparable: bool = True, undone: bool = False
    ) -> tuple[Self, Step]:
        """`undone` says that the round's leap was taken back, so that J stood still without having settled."""
        step = Step(self.name, terms, not comparable or self.objective == math.inf, influence)
        objective, rounds = step.objective, self.rounds + 1
        settled = not (step.restarted or undone) and self.objective - objective < max(method.tolerance, self.slack)
        exhausted = not settled and rounds >= method.max_rounds
        converged = self.converged and not exhausted
        return type(self)(self.name, self.slack, rounds, objective, settled or exhausted, converged), step

    def resumed(self) -> Self:
        """The same stage, going on from a changed state."""
        return replace(self, objective=math.inf, over=False)

    def then(self, name: str) -> Self:
        return type(self)(name, converged=self.converged)
