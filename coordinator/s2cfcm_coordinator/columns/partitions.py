"""The columns layout's block updates at the coordinator: the partitions, their shares, then β."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import entr

from s2cfcm_common.arrays import Flags, Floats, Integers
from s2cfcm_common.kernels import consensus
from s2cfcm_common.objective import gaussian
from s2cfcm_common.protocol.messages import (
    Clusters,
    ColumnsRound,
    Memberships,
)
from s2cfcm_common.scratch import blocks
from s2cfcm_common.settings.method import Metric
from s2cfcm_coordinator.collaboration import MOST_TURNS, Collaboration
from s2cfcm_coordinator.columns.population import Population
from s2cfcm_coordinator.plan import Census
from s2cfcm_coordinator.supervision import Pull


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

    @cached_property
    def weights(self) -> Floats:
        labelled = self.population.labels >= 0
        weights: Floats = (1 + self.supervision * labelled) / (len(labelled) + self.supervision * labelled.sum())
        return weights

    def request(self, site: int, targets: Floats, heard: float, anchor: float) -> ColumnsRound:
        held = self.population.objects_at(site)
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
        return Memberships(codes[population.objects_at(site)], *scalars)

    def baseline(self, problem: Problem) -> Floats:
        """b: each site's free energy, −Σ w·ln Σ exp(−d).

        An object that a site lacks counts as its own average object would, so that abstaining is not disagreeing.
        """
        baseline = self.nearest_cost.copy()
        for site, (codes, step) in enumerate(zip(self.codes, self.step, strict=True)):
            held, odds = problem.population.objects_at(site), np.exp(-step * np.arange(256))
            codes, weights = codes[held], problem.weights[held]
            totals = _row_sums(odds, codes)
            baseline[site] -= _sum_in_any_order(weights * np.log(totals))
            if len(weights) < len(problem.weights):
                entropy = _sum_in_any_order(weights * (np.log(totals) + _row_sums(entr(odds), codes) / totals))
                baseline[site] -= entropy * (1 / _sum_in_any_order(weights) - 1)
        return baseline


def _row_sums(table: Floats, codes: Integers) -> Floats:
    return np.concatenate([table[codes[block]].sum(1) for block in blocks(len(codes))])


def _sum_in_any_order(addends: Floats) -> float:
    return float(np.sort(addends).sum())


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
        labels, weights, graph = problem.population.labels, problem.weights, collaboration.graph
        pull, classes = problem.pull.own - problem.pull.other, problem.clusters.classes.astype(np.float64)
        labelled, steps = float(weights[labels >= 0].sum()), heard.step[graph.heard]
        for _ in range(MOST_TURNS):
            gains = collaboration.mixing * steps / problem.fuzziness
            rule = consensus.Partitions(graph.starts, graph.heard, gains, np.log(shares), classes, pull)
            sums = consensus.partition_sums(heard.codes, labels, weights, rule)
            shares = gaussian.best_shares(sums.mass, len(labels))
            label_cost = -pull * sums.agreed - problem.pull.other * labelled
            own = sums.entropy + label_cost + gaussian.shares_cost(sums.mass, shares, len(labels))
            fit = sums.codes * 255 * steps + heard.nearest_cost[graph.heard] + problem.fuzziness * own[graph.hearer]
            before, collaboration = collaboration, collaboration.learn(fit)
            if not collaboration.moved_from(before):
                break
        terms = collaboration.terms(fit, problem.fuzziness * label_cost, heard.shrinkage_cost)
        return cls(problem, collaboration, heard, rule, shares), terms

    def partitions(self, blends: Any) -> Floats:
        """(blends, objects, clusters): each row of the matrix `blends` weighs the sites' partitions."""
        return consensus.blended(self.heard.codes, self.problem.population.labels, self.rule, blends)
