"""What every part of the analysis knows: how the sites group their objects, and how their answers are protected."""

from dataclasses import dataclass, replace
from typing import Self

from s2cfcm_common.queries.algorithms import Result, Steps, ask
from s2cfcm_common.queries.describing import CoxScores, EventCounts, Partition, Tabulate

_SECRET_WEIGHTS = 1.03  # the variance of a weighted mean, over that of a plain one


@dataclass(frozen=True)
class Context:
    sites: tuple[str, ...]
    partitions: tuple[Partition, ...]  # each site's
    objects: int
    noise: float
    min_support: float
    budgeted: bool = False
    classes: tuple[str, ...] = ()
    secret_weights: bool = False

    @property
    def clusters(self) -> int:
        return self.partitions[0].groups

    @property
    def exact(self) -> bool:
        return not (self.noise or self.budgeted)

    @property
    def by_site(self) -> bool:
        return len(self.sites) > 1

    @property
    def design_effect(self) -> float:
        """The factor by which the secret weights raise sampling variances."""
        return _SECRET_WEIGHTS if self.secret_weights else 1.0

    def as_one_group(self) -> Self:
        return replace(self, partitions=(Partition(),) * len(self.sites))

    def ask(self, query: Tabulate | EventCounts | CoxScores, share: float) -> Steps[Result]:
        """Each site gets the query with its own partition."""
        distinct = {id(own): replace(query, partition=own) for own in self.partitions}
        return ask([distinct[id(own)] for own in self.partitions], share, self.classes)
