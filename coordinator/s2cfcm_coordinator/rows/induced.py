"""The `induced` method's stages: each site alone, then together. Peers move, so J need not fall."""

from dataclasses import dataclass

import numpy as np
import scipy  # which loads its slower parts when they are first used
from scipy.special import xlogy

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.clustering.classical import squared_distances
from s2cfcm_common.clustering.grouping import means
from s2cfcm_common.mixture import priors
from s2cfcm_common.mixture.em import Mixture
from s2cfcm_common.queries.algorithms import Step, Steps, ask, finished, together
from s2cfcm_common.queries.fitting import InducedStep
from s2cfcm_coordinator.collaboration import Collaboration, capped_softmax
from s2cfcm_coordinator.plan import Plan, label_noise, unsupported
from s2cfcm_coordinator.rows import candidates, labelled
from s2cfcm_coordinator.rows.cells import MAX_CELLS, fine_mixture
from s2cfcm_coordinator.rows.cohort import STAGE_SHARE, Cohort
from s2cfcm_coordinator.rows.spare import beside_classes, class_prototypes

_ROUNDS_UNDER_BUDGET = 3  # in each stage


@dataclass(frozen=True)
class Induced:
    pooled: Collaboration  # for its graph and prior
    beta: Floats
    last: list[InducedStep]
    converged: bool


def constants(plan: Plan) -> dict[str, float]:
    given = {name: getattr(plan.method.model, name) for name in ("supervision", "fuzziness", "selectivity")}
    return {name: 1.0 if value is None else value for name, value in given.items()}


def induce(cohort: Cohort, overall: Mixture) -> Steps[Induced]:
    plan = cohort.plan
    sites = cohort.sites
    fixed = constants(cohort.plan)
    pooled = Collaboration.pooled(plan, np.full(sites, 1 / sites), 1.0)
    graph = pooled.graph
    beta = pooled.prior
    sizes = np.maximum(cohort.sizes, 1)
    start = yield from _start(cohort, overall)
    centres = np.tile(start, (sites, 1, 1))
    links = [np.empty(0, np.int64)] * sites  # to the peers whose centres each site is sent
    matches = np.empty((0, centres.shape[1]), np.int64)  # for each link, the peer's cluster for each of the site's

    def queries() -> list[InducedStep]:
        arguments = fixed["supervision"], label_noise(plan.method), fixed["fuzziness"]
        return [
            InducedStep(own, centres[graph.source[peers, None], matches[peers]], beta[peers], *arguments)
            for own, peers in zip(centres, links, strict=True)
        ]

    converged = True
    rounds = min(plan.method.max_rounds, _ROUNDS_UNDER_BUDGET) if cohort.budgeted else plan.method.max_rounds
    for stage in ("local", "collaborate") if sites > 1 else ("local",):
        if stage == "collaborate":
            links = [np.flatnonzero((graph.target == site) & (pooled.prior > 0)) for site in range(sites)]
            matches = np.array(
                [_matched(centres[i], centres[j]) for i, j in zip(graph.target, graph.source, strict=True)]
            )
        for done in range(rounds):
            result = yield from ask(queries(), STAGE_SHARE / rounds, cohort.classes)
            noise = result.noise["site_first"]
            weights = result["site_weight"]
            # A centre that is too thin to send, or lost in the noise, stays where it was.
            moving = weights > max(cohort.min_support / 2, 2 * noise, 1e-9)
            divisors = np.where(moving, weights + noise, np.inf)[..., None]
            moves = result["site_first"] / divisors
            centres = centres + moves
            disagreement = np.zeros_like(beta)
            for peers, own, size in zip(links, result.values["site_disagreement"], sizes, strict=True):
                disagreement[peers] = own / size
            entropy = 0.0
            if stage == "collaborate":
                beta = capped_softmax(graph, -fixed["selectivity"] * disagreement, pooled.prior, 1e300)
                if fixed["selectivity"]:
                    entropy = float(xlogy(beta, beta).sum()) / sites / fixed["selectivity"]
            terms = {
                "unsupervised": float(result["cost"] / sizes.sum()),
                "semi_supervised": fixed["supervision"] * float(result["label_cost"] / sizes.sum()),
                "collaborative": float(beta @ disagreement / sites),
                "beta_entropy": entropy,
            }
            yield Step(stage, terms, stage == "collaborate" or not done, graph.influence(beta))
            by_noise = 3 * ((noise / divisors) ** 2).sum() * centres.shape[2]  # a step also undoes the last one's noise
            if (moves**2).sum(2).max() < plan.method.tolerance or (moves**2).sum() < by_noise:
                break
        else:
            converged = converged and cohort.budgeted
    return Induced(pooled, beta, queries(), converged)


def _matched(own: Floats, theirs: Floats) -> Integers:
    matches: Integers = scipy.optimize.linear_sum_assignment(squared_distances(own, theirs))[1]
    return matches


def _start(cohort: Cohort, overall: Mixture) -> Steps[Floats]:
    """The classes' means, and groups of cells for any further clusters."""
    count = cohort.plan.method.clusters
    classes = len(cohort.classes)
    spare = count != classes and (count != "auto" or classes < 2)
    given = 0 if count == "auto" else count
    labels, cells = yield from together(
        labelled.sum_labels(cohort, priors.repeated(overall, classes)) if classes else finished(None),
        fine_mixture(cohort, overall, None, given, MAX_CELLS, STAGE_SHARE) if spare else finished(None),
    )
    if not spare:
        return class_prototypes(cohort, labels)
    count = candidates.likely_count(cohort, overall, cells) if count == "auto" else count
    if classes:
        extra = beside_classes(cohort, cells, labels, count - classes)
        return np.vstack([class_prototypes(cohort, labels), extra])
    if not (ways := candidates.partitions(cohort, cells, count, thorough=True)):
        raise unsupported(count)
    return means(cells.centres, cells.mass, ways[-1])
