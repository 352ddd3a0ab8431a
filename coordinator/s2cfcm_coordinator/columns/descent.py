"""The columns layout's stages: pool, then collaborate."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from s2cfcm_common.arrays import Flags, Floats, Integers
from s2cfcm_common.kernels import consensus
from s2cfcm_common.objective import gaussian
from s2cfcm_common.protocol.messages import (
    Clusters,
    ColumnsFinish,
    ColumnsRound,
    Memberships,
    Receipt,
    Supervision,
)
from s2cfcm_coordinator.collaboration import Collaboration
from s2cfcm_coordinator.columns.population import Population
from s2cfcm_coordinator.plan import Census, Outcome, Phase, Plan, Step
from s2cfcm_coordinator.stages import Stage
from s2cfcm_coordinator.supervision import supervision


@dataclass(frozen=True)
class Problem:
    """What stays fixed through the rounds."""

    census: Census
    population: Population
    clusters: Clusters
    supervision: Supervision
    fuzziness: float
    shrinkage: float
    metric: str

    @property
    def weights(self) -> Floats:
        labelled = self.population.labels >= 0
        return (1 + self.supervision.weight * labelled) / (len(labelled) + self.supervision.weight * labelled.sum())

    def request(self, site: int, targets: Floats, collaboration: Collaboration, anchor: float) -> ColumnsRound:
        held, heard = self.population.held[site], float(collaboration.mixing[:, site].sum())
        return ColumnsRound(targets[held], self.weights[held], heard, anchor, self.shrinkage, self.metric)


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
        return self.nearest_cost - np.array([np.sort(weights * np.log(total)).sum() for total in totals])


@dataclass(frozen=True)
class Starting:
    problem: Problem
    collaboration: Collaboration
    start: Integers  # each object's first cluster, or −1

    @classmethod
    def of(cls, plan: Plan, census: Census, population: Population, start: Integers, count: int) -> Self:
        model, sites, labelled = plan.method.model, len(plan.sites), int((population.labels >= 0).sum())
        clusters, weight = (
            Clusters(census.classes, np.arange(count)),
            len(start) / labelled if labelled else 0.0,
        )
        problem = Problem(
            census,
            population,
            clusters,
            supervision(weight if model.supervision is None else model.supervision, model.label_noise, clusters),
            fuzziness=model.fuzziness or sites**-0.5,
            shrinkage=0.05 if model.shrinkage is None else model.shrinkage,
            metric=model.metric or "mahalanobis",
        )
        selectivity = 2.0 if model.selectivity is None else model.selectivity
        return cls(problem, Collaboration.pooled(plan, np.full(sites, 1 / sites), selectivity), start)

    def requests(self, plan: Plan) -> list[ColumnsRound]:
        targets = (self.start[:, None] == self.problem.clusters.classes).astype(np.float32)
        return [self.problem.request(site, targets, self.collaboration, 0.0) for site in range(len(plan.sites))]

    def advance(self, plan: Plan, replies: Sequence[Memberships]) -> tuple[Phase, Step]:
        heard = Heard.of(self.problem.population, replies)
        shares = np.full((len(replies), heard.codes.shape[2]), 1 / heard.codes.shape[2])
        return _descend(plan, self.problem, self.collaboration, Stage("pool"), heard, shares)


@dataclass(frozen=True)
class Descending:
    """The partitions u are not stored: `rule` gives them again from what was heard."""

    problem: Problem
    collaboration: Collaboration
    stage: Stage
    heard: Heard
    rule: consensus.Partitions
    shares: Floats  # π, (sites, clusters)

    def partitions(self, blend: Floats) -> Floats:
        return consensus.blended(self.heard.codes, self.problem.population.labels, self.rule, blend)

    def rounds(self, asked: Flags) -> list[ColumnsRound | None]:
        targets = iter(self.partitions(self.collaboration.hearers()[asked]))
        return [
            self.problem.request(site, next(targets), self.collaboration, float(anchor)) if asked[site] else None
            for site, anchor in enumerate(self.heard.anchor)
        ]

    def requests(self, plan: Plan) -> list[ColumnsRound | None]:
        return self.rounds(~self.heard.coarse)

    def advance(self, plan: Plan, replies: Sequence[Memberships | None]) -> tuple[Phase, Step]:
        population = self.problem.population
        heard = Heard.of(population, [reply or self.heard.reply(population, k) for k, reply in enumerate(replies)])
        return _descend(plan, self.problem, self.collaboration, self.stage, heard, self.shares)


def _descend(
    plan: Plan, problem: Problem, collaboration: Collaboration, stage: Stage, heard: Heard, shares: Floats
) -> tuple[Phase, Step]:
    """The coordinator's half of a round: the partitions, their shares, then β."""
    labels, weights, pulls = problem.population.labels, problem.weights, problem.supervision
    gains, pull = collaboration.mixing * heard.step / problem.fuzziness, pulls.own - pulls.other
    rule = consensus.Partitions(gains, np.log(shares), problem.clusters.classes.astype(np.float64), pull)
    sums = consensus.partition_sums(heard.codes, labels, weights, rule)
    shares = gaussian.best_shares(sums.mass, len(labels))
    label_cost = -pull * sums.agreed - pulls.other * float(weights[labels >= 0].sum())
    own = sums.entropy + label_cost + gaussian.shares_cost(sums.mass, shares, len(labels))
    fit = sums.codes * 255 * heard.step + heard.nearest_cost + problem.fuzziness * own[:, None]
    collaboration = collaboration.learn(fit)
    stage, step = stage.after(
        collaboration.terms(fit, problem.fuzziness * label_cost, heard.shrinkage_cost), collaboration.beta, plan.method
    )

    if stage.over and stage.name == "pool" and len(plan.sites) > 1:
        baseline = np.tile(heard.free_energy(weights), (len(plan.sites), 1))
        collaboration, stage = collaboration.begin_learning(baseline), stage.then("collaborate")
    state = Descending(problem, collaboration, stage, heard, rule, shares)
    return Finishing(state) if stage.over else state, step


@dataclass(frozen=True)
class Finishing:
    last: Descending

    def requests(self, plan: Plan) -> list[ColumnsFinish]:
        last, sites = self.last, len(plan.sites)
        parts = (
            last.rounds(np.ones(sites, bool)),
            last.partitions(np.eye(sites)),
            last.problem.population.held,
            last.shares,
        )
        return [
            ColumnsFinish(last.problem.clusters, round_, partition[held], shares)
            for round_, partition, held, shares in zip(*parts, strict=True)
            if round_
        ]

    def advance(self, plan: Plan, replies: Sequence[Receipt]) -> tuple[Outcome, None]:
        problem = self.last.problem
        outcome = Outcome(
            census=problem.census,
            clusters=problem.clusters,
            converged=self.last.stage.converged,
            beta=self.last.collaboration.beta,
            prior=self.last.collaboration.prior,
            sizes=np.array([reply.sizes for reply in replies]),
            centres=np.empty((len(problem.clusters.classes), 0)),
            chosen={
                "supervision": problem.supervision.weight,
                "fuzziness": problem.fuzziness,
                "selectivity": self.last.collaboration.selectivity,
                "shrinkage": problem.shrinkage,
                "metric": problem.metric,
            },
        )
        return outcome, None
