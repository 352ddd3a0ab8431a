"""Clusters without labels: candidates are made on the cells, ranked by the sites' scores, and refined by EM."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from s2cfcm_common.mixture.em import Mixture
from s2cfcm_common.queries.algorithms import Steps, finished, together
from s2cfcm_coordinator.plan import unsupported
from s2cfcm_coordinator.rows import candidates
from s2cfcm_coordinator.rows.cells import MAX_CELLS, Microclusters, fine_mixture
from s2cfcm_coordinator.rows.cohort import STAGE_SHARE, STEP_SHARE, Cohort, SiteEffects
from s2cfcm_coordinator.rows.pooling import MIN_RUNNING, Candidate, descend, with_own_weights
from s2cfcm_coordinator.rows.screening import Suspicion, screen

_OBJECTS_AT_BIC = 100  # the slope may raise the charge by the root of the objects over this
_SLOPES = 5  # the cells' candidates show about half of the slope that refined ones would
_ROUNDS = 3  # of EM in each of two heats among the finalists


@dataclass(frozen=True)
class Found:
    best: Candidate
    suspicions: list[Suspicion]
    evidence: dict[int, float]  # the lowest BIC of each number of clusters that was tried
    cells: Microclusters  # less the sites' offsets, if the best has any


def search(cohort: Cohort, overall: Mixture, stage: str) -> Steps[Found]:
    method = cohort.plan.method
    given = 0 if method.clusters == "auto" else method.clusters
    variants = [None] if cohort.offsets is None else [None, cohort.offsets]
    cell_sets: list[Microclusters] = yield from together(
        *(fine_mixture(cohort, overall, offsets, given, MAX_CELLS, STAGE_SHARE) for offsets in variants)
    )
    groups = [list(candidates.from_cells(cohort, overall, cells)) for cells in cell_sets]
    every = [candidate for group in groups for candidate in group]
    if not any(candidate.mixture.clusters == given for candidate in every) and given:
        raise unsupported(given)
    if not cohort.budgeted:  # under a budget the scores would be too noisy to rank the candidates
        results = yield from together(*(_score(cohort, candidate) for candidate in every))
        scored = iter(results)
        groups = [[next(scored) for _ in group] for group in groups]

    strict = replace(cohort, strictness=1.0 if given else _strictness(cohort, groups), counting=not given)
    groups = [
        [replace(own, bic=own.bic + own.penalty(strict) - own.penalty(cohort)) for own in group] for group in groups
    ]
    cohort = strict
    if cohort.offsets is not None:  # where the sites' mixes differ too, offsets are better grown from nothing
        groups.append([replace(own, effects=SiteEffects(offsets=0 * cohort.offsets)) for own in groups[0]])

    finalists = [
        replace(candidate, effects=with_own_weights(cohort, candidate.mixture, candidate.effects.offsets))
        for group in groups
        for candidate in _finalists(group, cohort)
    ]
    first = yield from descend(cohort, finalists, stage, _ROUNDS, STAGE_SHARE / 2, halving=True)
    leaders = first[: 1 if cohort.budgeted else MIN_RUNNING]
    # The cells show some counts poorly, and those get a second start from the leader.
    mergers = [] if given or cohort.budgeted else list(candidates.mergers(cohort, overall, leaders[0]))
    second, suspicions = yield from together(
        descend(cohort, leaders + mergers, stage, _ROUNDS, STAGE_SHARE / 2 + STEP_SHARE, halving=True),
        screen(cohort, leaders[0]) if stage == "pool" else finished([]),
    )
    refined = second + first[len(leaders) :]
    evidence: dict[int, float] = {}
    # Under a budget the rounds' costs are too noisy to stand beside the cells'.
    measured = [] if cohort.budgeted else [own for own in refined if not own.thin]
    for candidate in [own for group in groups for own in group] + measured:
        count = candidate.mixture.clusters
        bic = candidate.bic + (candidate.overlap_cost(cohort) if given else 0)
        evidence[count] = min(evidence.get(count, math.inf), bic)
    return Found(refined[0], suspicions, evidence, cell_sets[0 if refined[0].effects.offsets is None else -1])


def _score(cohort: Cohort, candidate: Candidate) -> Steps[Candidate]:
    result = yield from cohort.e_step(candidate.mixture, candidate.effects, ("cost",), 0)
    return replace(candidate, bic=2 * float(result["cost"]) + candidate.penalty(cohort))


def _strictness(cohort: Cohort, groups: Sequence[Sequence[Candidate]]) -> float:
    """The slope heuristic of Birgé and Massart (2007).

    Groups that are not Gaussian reward every further cluster, the more so in a large table. What the last few counts
    gained measures that reward, and a cluster must then gain several times as much.
    """
    group = min(groups, key=lambda group: min(own.bic for own in group))
    form = min(group, key=lambda own: own.bic).form
    tail = [own for own in group if own.form == form][-candidates.COUNTS_PAST_BEST :]
    if len(tail) < candidates.COUNTS_PAST_BEST:
        return 1.0
    penalties = np.array([own.penalty(cohort) for own in tail])
    slope = -np.polyfit(penalties, [own.bic for own in tail] - penalties, 1)[0]
    return float(np.clip(_SLOPES * slope, 1, max(math.sqrt(cohort.total / _OBJECTS_AT_BIC), 1)))


def _finalists(group: Sequence[Candidate], cohort: Cohort) -> list[Candidate]:
    given = cohort.plan.method.clusters
    eligible = [own for own in group if given in ("auto", own.mixture.clusters)]
    return sorted(eligible, key=lambda own: own.bic)[: 1 if cohort.budgeted else MIN_RUNNING]
