"""The columns layout's block updates at the coordinator: the partitions, their shares, then β."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from s2cfcm_common.arrays import Flags, Floats, Integers
from s2cfcm_common.kernels import consensus
from s2cfcm_common.objective import gaussian
from s2cfcm_common.protocol.messages import (
    Clusters,
    ColumnsRound,
    Memberships,
    Pull,
)
from s2cfcm_common.settings.method import Metric
from s2cfcm_coordinator.collaboration import Collaboration
from s2cfcm_coordinator.columns.population import Population
from s2cfcm_coordinator.plan import Census


@dataclass(frozen=True)
class Problem:
    """What stays fixed through the rounds."""

    census: Census
    population: Population
    clusters: Clusters
    supervision: float
    pull: Pull
    fuzziness: float
    shrinkage: float
    metric: Metric

    @property
    def weights(self) -> Floats:
        labelled = self.population.labels >= 0
        weights: Floats = (1 + self.supervision * labelled) / (len(labelled) + self.supervision * labelled.sum())
        return weights

    def request(self, site: int, targets: Floats, heard: float, anchor: float) -> ColumnsRound:
        held = self.population.held[site]
        return ColumnsRound(targets[held], self.weights[held], heard, anchor, self.shrinkage, self.metric, 1)


@dataclass(frozen=True)
class Heard:
    """Each site's latest memberships, side by side."""

    codes: Integers  # (sites, objects, clusters)
    step: Floats  # (sites,), as are the rest
    coarse: Flags
    nearest_cost: Floats
    shrinkage_cost: Floats
    anchor: Floats

    @classmethod
    def of(cls, population: Population, replies: Sequence[Memberships]) -> Self:
        scalars = ("step", "coarse", "nearest_cost", "shrinkage_cost", "anchor")
        codes = population.side_by_side([reply.codes for reply in replies])
        return cls(codes, *(np.array([getattr(reply, name) for reply in replies]) for name in scalars))

    def reply(self, population: Population, site: int) -> Memberships:
        codes, *scalars = (values[site] for values in vars(self).values())
        return Memberships(codes[population.held[site]], *scalars)

    def free_energy(self, weights: Floats) -> Floats:
        """Each site's −Σ w·ln Σ exp(−d)."""
        totals = (
            np.exp(-step * np.arange(256))[codes].sum(1) for codes, step in zip(self.codes, self.step, strict=True)
        )
        energy: Floats = self.nearest_cost - np.array([np.sort(weights * np.log(total)).sum() for total in totals])
        return energy


@dataclass(frozen=True)
class Agreement:
    """The state after a round. The partitions u are not stored: `rule` gives them again from what was heard."""

    problem: Problem
    collaboration: Collaboration
    heard: Heard
    rule: consensus.Partitions
    shares: Floats  # π, (sites, clusters)

    @classmethod
    def reach(
        cls, problem: Problem, collaboration: Collaboration, heard: Heard, shares: Floats
    ) -> tuple[Self, dict[str, float]]:
        """The minimisers of J given what was heard, and J's terms."""
        labels, weights, pulls = problem.population.labels, problem.weights, problem.pull
        gains, pull = collaboration.mixing * heard.step / problem.fuzziness, pulls.own - pulls.other
        rule = consensus.Partitions(gains, np.log(shares), problem.clusters.classes.astype(np.float64), pull)
        sums = consensus.partition_sums(heard.codes, labels, weights, rule)
        shares = gaussian.best_shares(sums.mass, len(labels))
        label_cost = -pull * sums.agreed - pulls.other * float(weights[labels >= 0].sum())
        own = sums.entropy + label_cost + gaussian.shares_cost(sums.mass, shares, len(labels))
        fit = sums.codes * 255 * heard.step + heard.nearest_cost + problem.fuzziness * own[:, None]
        collaboration = collaboration.learn(fit)
        terms = collaboration.terms(fit, problem.fuzziness * label_cost, heard.shrinkage_cost)
        return cls(problem, collaboration, heard, rule, shares), terms

    def partitions(self, blend: Floats) -> Floats:
        """(blends, objects, clusters): each row of `blend` weighs the sites' partitions."""
        return consensus.blended(self.heard.codes, self.problem.population.labels, self.rule, blend)
