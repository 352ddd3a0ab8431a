"""A run in the columns layout: EM on the sum of the sites' evidence, then a ridge regression on all their columns.

Whatever concerns one object passes through here under a mask. The coordinator reads only the scalars behind J and β.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from s2cfcm_common.protocol.columns import (
    FOLDS,
    MAX_COUNT,
    PATIENCE,
    Calibrate,
    Costs,
    Embed,
    Expect,
    Group,
    Hits,
    ListIds,
    Maximise,
    Part,
    Prepare,
    Regress,
    Sample,
    Sampled,
    Total,
)
from s2cfcm_common.protocol.messages import Clusters, Description
from s2cfcm_common.settings.method import Method
from s2cfcm_coordinator.aggregation import nonsense
from s2cfcm_coordinator.collaboration import Collaboration, Stage
from s2cfcm_coordinator.columns.population import MatchedIds
from s2cfcm_coordinator.columns.scoring import align, score
from s2cfcm_coordinator.columns.sums import NO_TOTAL, BlindAggregator, rows_held
from s2cfcm_coordinator.driver import Algorithm
from s2cfcm_coordinator.plan import Census, Outcome, Plan, label_noise
from s2cfcm_coordinator.summary import SiteDiagnostics

MAX_SAMPLED = 3000  # labelled objects, and as many others
_OBJECTS_A_CLUSTER = 30  # if that calls for a larger sample
_ENOUGH_HELD_OUT = 400  # labels, for a handful of stacking weights; each fold costs one more replica
_REGRESSION_STEPS = 16  # 8 lose two points where sites share a strong factor; 32 gain nothing, even at 20 sites
_MAX_JUDGES = 8  # sites that judge the number of clusters; each repeats the search
_SHRINKAGE = 0.01
_SELECTIVITY = 2.0  # at 4, β also shuts out sound sites that know other things
_SELECTIVITY_WITHOUT_LABELS = 0.25  # with nothing to hold them, clusters would follow whichever site β favours
_ONE_SUM = "In columns all sites share one sum, so model.peers sets each site's weight in it and cuts no link."


@dataclass(frozen=True)
class _Pull:
    """α / (1 + α) times ln ū, on the cluster of a labelled object's own class and on each other."""

    own: float
    other: float


@dataclass(frozen=True)
class _Problem:
    """What stays fixed through the rounds."""

    sums: BlindAggregator
    sample: MatchedIds
    supervision: float
    labelled: int  # in the sample
    fuzziness: float
    selectivity: float

    @property
    def total_weight(self) -> float:
        return self.sample.count + self.supervision * self.labelled

    @property
    def labelled_weight(self) -> float:
        """The labelled objects' share of the total weight."""
        return (1 + self.supervision) * self.labelled / self.total_weight

    def deal(self, total: Total) -> list[Total]:
        return [rows_held(total, self.sample, site) for site in range(self.sums.sites)]


def columns(plan: Plan, census: Census, descriptions: Sequence[Description]) -> Algorithm[Outcome]:
    method = plan.method
    model = method.model
    classes = len(census.classes)
    sums = BlindAggregator(len(plan.sites))
    population, votes, notes = yield from align(plan, descriptions, sums, ListIds(census.classes))
    sampled = yield from _sample(plan, census, sums, population, votes)
    labels_suffice = classes == method.clusters or (method.clusters == "auto" and classes > 1)
    problem = _problem(plan, sums, sampled, labels_suffice)

    pull = _label_pull(method, problem.supervision, max(classes, 2) if method.clusters == "auto" else method.clusters)
    folds = 0
    if labels_suffice and classes > 1 and problem.supervision and problem.labelled:
        folds = min(math.ceil(FOLDS * _ENOUGH_HELD_OUT / problem.labelled), FOLDS)
    shrinkage = _SHRINKAGE if model.shrinkage is None else model.shrinkage
    metric = model.metric or "mahalanobis"
    constants = folds, problem.supervision, problem.total_weight, pull.own - pull.other, shrinkage, metric
    yield from sums.ask([Prepare(problem.sample.rows(site), *constants) for site in range(sums.sites)])

    groups = NO_TOTAL
    count = classes
    evidence: dict[int, float] = {}
    if not labels_suffice:
        groups, count, evidence = yield from _first_clusters(plan, problem, classes)
    collaboration, converged = yield from _descend(plan, problem, pull, groups, count)
    scores = (yield from _regress(problem)) if folds and model.prototypes != 1 else NO_TOTAL
    hits = yield from sums.ask(list(map(Calibrate, problem.deal(scores))))
    scored = yield from score(plan, sums, population, count, sum(own.labelled for own in sampled))

    if disputed := sum(own.disputed for own in sampled):
        notes += (
            f"Objects whose labels conflict between sites: {disputed:,}. The majority's label was used, "
            "and none in a tie.",
        )
    graph = collaboration.graph
    if len(graph.source) < graph.sites**2:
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
        standings=_diagnostics(hits) if sums.sites > 1 else (),
        validity=scored.validity,
        evidence=evidence,
        federation=scored.federation,
        tables=scored.tables,
    )


def _sample(
    plan: Plan, census: Census, sums: BlindAggregator, population: MatchedIds, votes: Total
) -> Algorithm[Sequence[Sampled]]:
    clusters = len(census.classes) if plan.method.clusters == "auto" else plan.method.clusters
    wanted = max(MAX_SAMPLED, _OBJECTS_A_CLUSTER * clusters)
    labelled = int(census.labelled.max())
    shares = (min(wanted / max(count, 1), 1.0) for count in (labelled, population.count - labelled))
    request = Sample(votes, *shares)
    return (
        yield from sums.ask([replace(request, votes=rows_held(votes, population, site)) for site in range(sums.sites)])
    )


def _problem(plan: Plan, sums: BlindAggregator, sampled: Sequence[Sampled], labels_suffice: bool) -> _Problem:
    model = plan.method.model
    sample = MatchedIds.match([own.ids for own in sampled])
    labelled = sum(own.labelled_chosen for own in sampled)
    if not sample.count or labelled > sample.count:
        raise nonsense("The sample is empty, or has more labels than objects")
    usual = sample.count / labelled if labelled else 0.0
    supervision = usual if model.supervision is None else model.supervision
    # At 1 / sites, evidence counts in full. Tempering allows for related columns, but merges unlabelled clusters.
    fuzziness = model.fuzziness or sums.sites ** (-0.75 if labels_suffice else -1)
    selectivity = model.selectivity
    if selectivity is None:
        selectivity = _SELECTIVITY if labels_suffice else _SELECTIVITY_WITHOUT_LABELS
    return _Problem(sums, sample, supervision, labelled, fuzziness, selectivity)


def _label_pull(method: Method, supervision: float, classes: int) -> _Pull:
    if classes < 2:
        return _Pull(0.0, 0.0)
    share = supervision / (1 + supervision)
    noise = label_noise(method)
    return _Pull(share * math.log1p(-noise), share * math.log(noise / (classes - 1)))


def _first_clusters(plan: Plan, problem: _Problem, classes: int) -> Algorithm[tuple[Total, int, dict[int, float]]]:
    """The fullest site clusters the sum of all sites' projections. Returns its groups, their count, and the BICs."""
    method = plan.method
    sums = problem.sums
    embedding, _ = yield from sums.add([Embed()] * sums.sites, problem.sample.count)
    fullest = np.argsort([-len(places) for places in problem.sample.places], kind="stable").tolist()

    def requests(leaders: Sequence[int], count: int) -> list[Group]:
        return [
            Group(own if site in leaders else NO_TOTAL, site in leaders, count, method.init, method.seed)
            for site, own in enumerate(problem.deal(embedding))
        ]

    evidence: dict[int, float] = {}
    if method.clusters == "auto":
        judges = fullest[:_MAX_JUDGES]
        parts: Sequence[Part] = yield from sums.ask(requests(judges, 0))
        if any(len(parts[site].bic) != MAX_COUNT for site in judges):
            raise nonsense("A site's evidence does not cover every number of clusters")
        bics = np.mean([parts[site].bic for site in judges], 0)
        best = int(bics.argmin()) + 1
        evidence = dict(enumerate(bics[: best + PATIENCE].tolist(), 1))
        count = max(best, classes)
    else:
        count = method.clusters
    groups, _ = yield from sums.add(requests(fullest[:1], count), problem.sample.count)
    return groups, count, evidence


def _descend(
    plan: Plan, problem: _Problem, pull: _Pull, groups: Total, count: int
) -> Algorithm[tuple[Collaboration, bool]]:
    """Each round minimises J over the sites' models and shares, the memberships and β, in turn."""
    sums = problem.sums
    sites = sums.sites
    collaboration = Collaboration.pooled(plan, np.full(sites, 1 / sites), problem.selectivity)
    graph = collaboration.graph
    stage = Stage("pool")
    while True:
        influences = graph.by_source(collaboration.mixing).tolist()
        requests = [
            Maximise(own, count, influence, influence / sites / problem.fuzziness)
            for own, influence in zip(problem.deal(groups), influences, strict=True)
        ]
        evidence, _ = yield from sums.add(requests, problem.sample.count)
        costs: Sequence[Costs] = yield from sums.ask(list(map(Expect, problem.deal(evidence))))
        groups = NO_TOTAL

        agreement = sum(own.agreement for own in costs)
        label_cost = (pull.other - pull.own) * agreement - pull.other * problem.labelled_weight
        partition_cost = sum(own.partition for own in costs) + label_cost
        fit = np.array([own.fit for own in costs])[graph.source] + problem.fuzziness * partition_cost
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
    for step in range(1 + _REGRESSION_STEPS):
        momentum = max(step - 1, 0) / (step + 2)
        requests = [Regress(own, momentum) for own in problem.deal(scores)]
        scores, _ = yield from problem.sums.add(requests, problem.sample.count)
    return scores


def _diagnostics(hits: Sequence[Hits]) -> tuple[SiteDiagnostics, ...]:
    """A site is suspect if its columns are unrelated to its peers' evidence, while most sites' are related.

    β does not tell: it measures agreement, and a sound site may know other things.
    """
    most_are_related = 2 * sum(own.unrelated for own in hits) < len(hits)
    diagnostics = []
    for own in hits:
        alone, together, added = (n / own.tested if own.tested else None for n in (own.alone, own.together, own.added))
        diagnostics.append(
            SiteDiagnostics(
                suspect=own.unrelated and most_are_related,
                tested=own.tested,
                accuracy_alone=alone,
                accuracy_together=together,
                contribution=added,
            )
        )
    return tuple(diagnostics)
