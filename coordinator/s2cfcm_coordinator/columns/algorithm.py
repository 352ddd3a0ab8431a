"""A run in the columns layout: EM on the sum of the sites' evidence, then a ridge regression on all their columns.

Whatever concerns one object passes through here under a mask. The coordinator reads only the scalars behind J and β.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from s2cfcm_common.objective import gaussian
from s2cfcm_common.protocol.columns import (
    FOLDS,
    Calibrate,
    Costs,
    Embed,
    Expect,
    Group,
    Hits,
    ListIds,
    Maximise,
    Prepare,
    Regress,
    Sample,
    Sampled,
    Total,
)
from s2cfcm_common.protocol.messages import Clusters, Description
from s2cfcm_coordinator.aggregation import nonsense
from s2cfcm_coordinator.collaboration import Collaboration
from s2cfcm_coordinator.columns.population import Population
from s2cfcm_coordinator.columns.scoring import align, score
from s2cfcm_coordinator.columns.sums import NO_TOTAL, BlindAggregator, rows_held
from s2cfcm_coordinator.driver import Algorithm
from s2cfcm_coordinator.plan import Census, Outcome, Plan, Standing
from s2cfcm_coordinator.stages import Stage
from s2cfcm_coordinator.supervision import Pull, label_pull

MAX_SAMPLED = 3000  # labelled objects, and as many others
_OBJECTS_A_CLUSTER = 30  # if that calls for a larger sample
_ENOUGH_HELD_OUT = 400
_REGRESSION_STEPS = 8  # times √sites, since the step is 1 / sites and momentum takes its root
_MAX_REGRESSION_STEPS = 48
_BETTER_THAN_CHANCE = 0.1
_ONE_SUM = "In columns all sites hear one sum, so model.peers sets each site's weight in it and cuts no link."


@dataclass(frozen=True)
class _Problem:
    """What stays fixed through the rounds."""

    sums: BlindAggregator
    sample: Population
    supervision: float
    labelled: int  # in the sample
    fuzziness: float

    @property
    def total_weight(self) -> float:
        return self.sample.count + self.supervision * self.labelled

    @property
    def labelled_weight(self) -> float:
        """The labelled objects' share of it."""
        return (1 + self.supervision) * self.labelled / self.total_weight

    def deal(self, total: Total) -> list[Total]:
        return [rows_held(total, self.sample, site) for site in range(self.sums.sites)]


def columns(plan: Plan, census: Census, descriptions: Sequence[Description]) -> Algorithm[Outcome]:
    method, model, classes = plan.method, plan.method.model, len(census.classes)
    sums = BlindAggregator(len(plan.sites))
    population, votes, notes = yield from align(plan, descriptions, sums, ListIds(census.classes))
    sampled = yield from _sample(plan, census, sums, population, votes)
    problem = _problem(plan, sums, population, sampled)

    labels_suffice = classes == method.clusters or (method.clusters == "auto" and classes > 1)
    pull = label_pull(method, problem.supervision, max(classes, 2) if method.clusters == "auto" else method.clusters)
    folds = 0
    if labels_suffice and classes > 1 and problem.supervision and problem.labelled:
        folds = min(math.ceil(FOLDS * _ENOUGH_HELD_OUT / problem.labelled), FOLDS)
    shrinkage = 0.01 if model.shrinkage is None else model.shrinkage
    metric = model.metric or "mahalanobis"
    constants = folds, problem.supervision, problem.total_weight, pull.own - pull.other, shrinkage, metric
    yield from sums.ask([Prepare(problem.sample.rows(site), *constants) for site in range(sums.sites)])

    groups, count, evidence = NO_TOTAL, classes, dict[int, float]()
    if not labels_suffice:
        groups, count, evidence = yield from _first_clusters(plan, problem, classes)
    collaboration, converged = yield from _descend(plan, problem, pull, groups, count)
    scores = (yield from _regress(problem)) if folds and model.prototypes != 1 else NO_TOTAL
    hits = yield from sums.ask(list(map(Calibrate, problem.deal(scores))))
    scored = yield from score(sums, population, count, sum(own.labelled for own in sampled))

    if disputed := sum(own.disputed for own in sampled):
        notes += (
            f"Objects whose labels conflict between sites: {disputed:,}. The majority's label was used, "
            "and none in a tie.",
        )
    graph = collaboration.graph
    if len(graph.heard) < graph.sites**2:
        notes += (_ONE_SUM,)
    return Outcome(
        census=replace(census, notes=(*census.notes, *notes)),
        clusters=Clusters(census.classes, np.arange(count)),
        converged=converged,
        beta=graph.dense(collaboration.beta),
        influence=graph.influence(collaboration.beta),
        expected_influence=graph.influence(collaboration.prior),
        sizes=scored.sizes,
        centres=np.empty((count, 0)),
        chosen={
            "supervision": problem.supervision,
            "fuzziness": problem.fuzziness,
            "selectivity": collaboration.selectivity,
            "shrinkage": shrinkage,
            "metric": metric,
        },
        standings=tuple(map(_standing, hits, collaboration.ignored())) if sums.sites > 1 else (),
        validity=scored.validity,
        evidence=evidence,
        federation=scored.federation,
    )


def _sample(
    plan: Plan, census: Census, sums: BlindAggregator, population: Population, votes: Total
) -> Algorithm[Sequence[Sampled]]:
    clusters = len(census.classes) if plan.method.clusters == "auto" else plan.method.clusters
    wanted, labelled = max(MAX_SAMPLED, _OBJECTS_A_CLUSTER * clusters), int(census.labelled.max())
    shares = (min(wanted / max(count, 1), 1.0) for count in (labelled, population.count - labelled))
    request = Sample(votes, *shares)
    return (
        yield from sums.ask([replace(request, votes=rows_held(votes, population, site)) for site in range(sums.sites)])
    )


def _problem(plan: Plan, sums: BlindAggregator, population: Population, sampled: Sequence[Sampled]) -> _Problem:
    model, sample = plan.method.model, population.among([own.chosen for own in sampled])
    labelled = sum(own.labelled_chosen for own in sampled)
    if not sample.count or labelled > sample.count:
        raise nonsense("The sample is empty, or has more labels than objects")
    usual = sample.count / labelled if labelled else 0.0
    supervision = usual if model.supervision is None else model.supervision
    return _Problem(sums, sample, supervision, labelled, model.fuzziness or sums.sites**-0.5)


def _first_clusters(plan: Plan, problem: _Problem, classes: int) -> Algorithm[tuple[Total, int, dict[int, float]]]:
    """The fullest site clusters the sum of all sites' projections. Returns its groups, their count, and the BICs."""
    method, sums, rows = plan.method, problem.sums, problem.sample.count
    embedding, _ = yield from sums.add([Embed()] * sums.sites, rows)
    leader = int(np.argmax([len(places) for places in problem.sample.places]))
    given = 0 if method.clusters == "auto" else method.clusters
    requests = [
        Group(own if site == leader else NO_TOTAL, site == leader, given, method.init, method.seed)
        for site, own in enumerate(problem.deal(embedding))
    ]
    groups, parts = yield from sums.add(requests, rows)
    evidence = dict(enumerate(parts[leader].bic.tolist(), 1))
    if not (given or evidence):
        raise nonsense("No evidence came for any number of clusters")
    return groups, given or max(min(evidence, key=evidence.__getitem__), classes), evidence


def _descend(
    plan: Plan, problem: _Problem, pull: Pull, groups: Total, count: int
) -> Algorithm[tuple[Collaboration, bool]]:
    """Each round minimises J over the sites' models, the memberships, the clusters' shares and β, in turn."""
    sums, selectivity, objects = problem.sums, plan.method.model.selectivity, problem.sample.count
    sites, shares, stage = sums.sites, np.full(count, 1 / count), Stage("pool")
    collaboration = Collaboration.pooled(plan, np.full(sites, 1 / sites), 4.0 if selectivity is None else selectivity)
    graph = collaboration.graph
    while True:
        heard = graph.by_heard(collaboration.mixing).tolist()
        requests = [
            Maximise(own, count, weight, weight / sites / problem.fuzziness)
            for own, weight in zip(problem.deal(groups), heard, strict=True)
        ]
        evidence, _ = yield from sums.add(requests, objects)
        costs: Sequence[Costs] = yield from sums.ask([Expect(own, shares) for own in problem.deal(evidence)])
        groups = NO_TOTAL

        mass = np.sum([own.mass for own in costs], 0)
        shares = gaussian.best_shares(mass / max(mass.sum(), 1e-300), objects)
        label_cost = (pull.other - pull.own) * sum(
            own.agreement for own in costs
        ) - pull.other * problem.labelled_weight
        partition_cost = sum(own.entropy for own in costs) + label_cost + gaussian.shares_cost(mass, shares, objects)
        fit = np.array([own.fit for own in costs])[graph.heard] + problem.fuzziness * partition_cost
        if stage.name == "collaborate" and not stage.rounds:
            collaboration = collaboration.begin_learning(np.array([own.baseline for own in costs]))
        collaboration = collaboration.learn(fit)
        shrinkage = np.array([own.shrinkage for own in costs])
        terms = collaboration.terms(fit, np.full(sites, problem.fuzziness * label_cost), shrinkage)
        stage, step = stage.after(terms, graph.influence(collaboration.beta), plan.method)
        yield step
        if stage.name == "pool" and sites > 1:  # one round is enough to give every object memberships
            stage = stage.then("collaborate")
        if stage.over:
            return collaboration, stage.converged


def _regress(problem: _Problem) -> Algorithm[Total]:
    """Nesterov's method, in which each site solves for its own columns. The sites hold all of its state."""
    scores = NO_TOTAL
    for step in range(1 + min(math.ceil(_REGRESSION_STEPS * math.sqrt(problem.sums.sites)), _MAX_REGRESSION_STEPS)):
        momentum = max(step - 1, 0) / (step + 2)
        requests = [Regress(own, momentum) for own in problem.deal(scores)]
        scores, _ = yield from problem.sums.add(requests, problem.sample.count)
    return scores


def _standing(hits: Hits, ignored: bool) -> Standing:
    if not hits.tested:
        return Standing()
    # β alone is no verdict here: it measures agreement, and a sound site may know other things.
    guesses = hits.alone < hits.commonest + _BETTER_THAN_CHANCE * hits.tested
    shares = (count / hits.tested for count in (hits.alone, hits.together, hits.added))
    alone, together, added = shares
    return Standing(bool(ignored and guesses), hits.tested, alone, together, added)
