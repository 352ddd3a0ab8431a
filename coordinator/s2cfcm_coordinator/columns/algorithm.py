"""A run in the columns layout: match the objects, pool for one round, collaborate, and blend."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from s2cfcm_common.arrays import Integers
from s2cfcm_common.protocol.messages import Clusters, ColumnsRound, Enlist, Roster
from s2cfcm_coordinator.collaboration import Collaboration
from s2cfcm_coordinator.columns.ending import finish
from s2cfcm_coordinator.columns.partitions import Agreement, Heard, Problem
from s2cfcm_coordinator.columns.population import Population
from s2cfcm_coordinator.columns.start import first_clusters
from s2cfcm_coordinator.driver import Algorithm, Exchange
from s2cfcm_coordinator.plan import Census, Outcome, Plan, site_notes
from s2cfcm_coordinator.stages import Stage
from s2cfcm_coordinator.supervision import label_pull


def columns(plan: Plan, census: Census) -> Algorithm[Outcome]:
    rosters: Sequence[Roster] = yield Exchange([Enlist(census.classes)] * len(plan.sites))
    population, notes = Population.match(plan.sites, rosters)
    census = replace(census, notes=(*census.notes, *site_notes(plan, [own.notes for own in rosters]), *notes))
    del rosters
    start, count = yield from first_clusters(plan, population, len(census.classes))
    agreement, converged = yield from _descend(plan, _problem(plan, census, population, count), start)
    return (yield from finish(plan, agreement, converged))


def _problem(plan: Plan, census: Census, population: Population, count: int) -> Problem:
    model, labelled = plan.method.model, int((population.labels >= 0).sum())
    usual = len(population.labels) / labelled if labelled else 0.0
    supervision = usual if model.supervision is None else model.supervision
    return Problem(
        census,
        population,
        Clusters(census.classes, np.arange(count)),
        supervision=supervision,
        pull=label_pull(plan.method, supervision, count),
        fuzziness=model.fuzziness or len(plan.sites) ** -0.5,
        shrinkage=0.05 if model.shrinkage is None else model.shrinkage,
        metric=model.metric or "mahalanobis",
    )


def _descend(plan: Plan, problem: Problem, start: Integers) -> Algorithm[tuple[Agreement, bool]]:
    sites, selectivity, population = len(plan.sites), plan.method.model.selectivity, problem.population
    collaboration = Collaboration.pooled(plan, np.full(sites, 1 / sites), 4.0 if selectivity is None else selectivity)
    heard = Heard.of(population, (yield Exchange(_first_requests(problem, collaboration, start))))
    stage, shares = Stage("pool"), np.full((sites, heard.codes.shape[2]), 1 / heard.codes.shape[2])
    while True:
        if stage.name == "collaborate" and not stage.rounds:
            collaboration = collaboration.begin_learning(heard.baseline(problem))
        agreement, terms = Agreement.reach(problem, collaboration, heard, shares)
        collaboration, shares = agreement.collaboration, agreement.shares
        stage, step = stage.after(terms, collaboration.graph.influence(collaboration.beta), plan.method)
        yield step
        if stage.name == "pool" and sites > 1:  # one round is enough to give every object targets
            stage = stage.then("collaborate")
        if stage.over:
            return agreement, stage.converged
        replies = yield Exchange(_requests(agreement, first=not stage.rounds))
        heard = Heard.of(population, [reply or heard.reply(population, k) for k, reply in enumerate(replies)])
        del replies


def _first_requests(problem: Problem, collaboration: Collaboration, start: Integers) -> list[ColumnsRound]:
    targets = (start[:, None] == problem.clusters.classes).astype(np.float32)
    weights = collaboration.graph.by_heard(collaboration.mixing).tolist()
    return [problem.request(site, targets, weight, 0.0) for site, weight in enumerate(weights)]


def _requests(agreement: Agreement, first: bool) -> list[ColumnsRound | None]:
    problem, collaboration, heard = agreement.problem, agreement.collaboration, agreement.heard
    asked = ~heard.coarse | first  # coarse memberships are sent once a stage
    graph = collaboration.graph
    targets = iter(agreement.partitions(graph.matrix(collaboration.says).T[asked]))
    weights = graph.by_heard(collaboration.mixing)
    return [
        problem.request(site, next(targets), float(weights[site]), float(anchor)) if asked[site] else None
        for site, anchor in enumerate(heard.anchor)
    ]
