"""The collaborate stage: β, and each site's view of the centres, from one noisy release of the sites' own prototypes.

Views differ from the pooled centres by shifts δ, in each cluster's whitened units. View i costs site j
F_ij = Σ_c (½ m_jc |δ_ic|² − δ_ic · z_jc) more than the pooled centres do, where m and z are the site's mass and
summed residuals for each of its objects. The responsibilities stay fixed, so the stage needs no further exchange.
"""

from dataclasses import dataclass, replace

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.mixture import gaussian
from s2cfcm_common.mixture.em import Mixture
from s2cfcm_common.queries.algorithms import Result, Steps, together
from s2cfcm_coordinator.collaboration import DISTRUST, Collaboration, Stage
from s2cfcm_coordinator.plan import Census
from s2cfcm_coordinator.rows.cohort import SCALARS_SHARE, STEP_SHARE, Cohort
from s2cfcm_coordinator.rows.families import find_families
from s2cfcm_coordinator.rows.pooling import Candidate, descend

_SELECTIVITY = 4.0  # δ times the coordinates, so that β follows the loss for each coordinate


@dataclass(frozen=True)
class Views:
    collaboration: Collaboration
    mixtures: list[Mixture]  # each site's
    converged: bool
    families: list[Integers]  # the sites of each, if they fall into families


def converge(cohort: Cohort, census: Census, chosen: Candidate, stage: str) -> Steps[tuple[Cohort, Candidate, Views]]:
    """Finish the chosen candidate's EM, on the whole tables if they are larger than the sample, and then learn β."""
    everyone = replace(cohort, sizes=census.mass, objects="all")
    growth = everyone.total / cohort.total
    if growth > 1:
        prior = chosen.prior.scaled(growth) if chosen.supervision else chosen.prior
        chosen = Candidate(chosen.mixture, prior, chosen.form, chosen.effects, chosen.pull, chosen.supervision * growth)
        cohort = everyone
    rounds = 1 if cohort.budgeted else cohort.plan.method.max_rounds
    refined, prototypes = yield from together(
        descend(cohort, [chosen], stage, rounds, STEP_SHARE), site_prototypes(cohort, chosen)
    )
    views = yield from collaborate(cohort, refined[0], prototypes)
    return cohort, refined[0], views


def site_prototypes(cohort: Cohort, candidate: Candidate) -> Steps[Result | None]:
    if cohort.sites == 1:
        return None
    return (
        yield from cohort.e_step(
            candidate.mixture, candidate.effects, ("site_mass", "site_first"), SCALARS_SHARE, candidate.pull
        )
    )


def collaborate(cohort: Cohort, candidate: Candidate, prototypes: Result | None) -> Steps[Views]:
    plan = cohort.plan
    mixture = candidate.mixture
    selectivity = plan.method.model.selectivity
    if selectivity is None:
        selectivity = _SELECTIVITY / max(mixture.prototypes.shape[1], 1)
    weights = cohort.sizes * np.where(cohort.included, 1, DISTRUST)
    collaboration = Collaboration.pooled(plan, weights / weights.sum(), selectivity)
    mixtures = candidate.effects.mixtures(mixture, cohort.sites)
    if prototypes is None:
        return Views(collaboration, mixtures, True, [])

    families = find_families(prototypes) if selectivity else []
    collaboration = collaboration.within(families)
    graph = collaboration.graph
    sizes = np.maximum(cohort.sizes, 1)
    noise = prototypes.noise["site_first"]
    mass = np.maximum(prototypes["site_mass"], 0)
    first = np.where((mass >= max(cohort.min_support, 2 * noise) / 2)[..., None], prototypes["site_first"], 0)
    # Residuals are taken from their pooled mean, so the sites' noise cancels in a view that weighs them by size.
    pooled = first[cohort.included].sum(0) / np.maximum(mass[cohort.included].sum(0), 1)[:, None]
    first = (first - mass[..., None] * pooled) / sizes[:, None, None]
    mass = mass / sizes[:, None]
    ties = (1 + noise) ** 2 / sizes  # a prior that holds each view near the pooled centres

    def best_views(mixing: Collaboration) -> tuple[Floats, Floats]:
        shifts = mixing.for_views(first) / (mixing.for_views(mass) + ties[:, None])[..., None]
        fits = graph.products((shifts**2).sum(2) / 2, mass)
        return shifts, fits - graph.products(shifts.reshape(cohort.sites, -1), first.reshape(cohort.sites, -1))

    # β starts from how much better each site's own view suits it. A site that was set aside pays for that too.
    distrust = np.where(cohort.included, 0, np.log(DISTRUST)) / (selectivity or 1)
    collaboration = collaboration.begin_learning(distrust)
    collaboration = collaboration.begin_learning(best_views(collaboration)[1][graph.own] + distrust)
    collaboration = collaboration.learn(best_views(collaboration)[1])
    stage = Stage("collaborate")
    while not stage.over:
        shifts, fits = best_views(collaboration)
        collaboration = collaboration.learn(fits)
        terms = collaboration.terms(fits, np.zeros(cohort.sites), ties * (shifts**2).sum((1, 2)) / 2)
        terms = {name: term + candidate.terms[name] for name, term in terms.items()}
        stage, step = stage.after(terms, graph.influence(collaboration.beta), plan.method)
        yield step
    roots = gaussian.roots_of(mixture.whitening)
    moves = (gaussian.apply(roots, own) for own in collaboration.for_sites(shifts))
    views = [replace(own, centres=own.centres + move) for own, move in zip(mixtures, moves, strict=True)]
    return Views(collaboration, views, stage.converged, families)
