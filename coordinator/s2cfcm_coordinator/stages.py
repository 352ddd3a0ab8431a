"""When a stage has ended."""

import math
from dataclasses import dataclass, replace
from typing import Self

from s2cfcm_common.arrays import Floats
from s2cfcm_common.settings.method import Method
from s2cfcm_coordinator.plan import Step, influence


@dataclass(frozen=True)
class Stage:
    name: str
    rounds: int = 0
    objective: float = math.inf  # of the last round, if the next is comparable with it
    over: bool = False
    converged: bool = True  # false once any stage has run out of rounds

    def after(
        self, terms: dict[str, float], beta: Floats, method: Method, comparable: bool = True
    ) -> tuple[Self, Step]:
        step = Step(self.name, terms, not comparable or self.objective == math.inf, influence(beta))
        settled = not step.restarted and self.objective - step.objective < method.tolerance
        exhausted = not settled and self.rounds + 1 >= method.max_rounds
        converged = self.converged and not exhausted
        return type(self)(self.name, self.rounds + 1, step.objective, settled or exhausted, converged), step

    def resumed(self) -> Self:
        """The same stage, going on from a changed state."""
        return replace(self, objective=math.inf, over=False)

    def then(self, name: str) -> Self:
        return type(self)(name, converged=self.converged)
