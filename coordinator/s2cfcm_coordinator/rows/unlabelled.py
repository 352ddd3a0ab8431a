"""Clusters without labels: candidates are made on the cells, ranked by the sites' scores, and refined by EM."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from s2cfcm_common.arrays import Integers
from s2cfcm_common.clustering.starts import peak_groups
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.mixture import categorical, em, gaussian, priors
from s2cfcm_common.mixture.em import Mixture
from s2cfcm_common.mixture.predictor import softmax
from s2cfcm_common.mixture.priors import Form
from s2cfcm_common.objective.grouping import k_means, means
from s2cfcm_common.settings.method import Metric
from s2cfcm_coordinator.aggregation import Steps, finished, together
from s2cfcm_coordinator.plan import unsupported
from s2cfcm_coordinator.rows import budget
from s2cfcm_coordinator.rows.cells import MAX_CELLS, Cells, fine_mixture
from s2cfcm_coordinator.rows.cohort import Cohort, SiteEffects
from s2cfcm_coordinator.rows.pooling import MIN_RUNNING, Candidate, descend, with_own_weights
from s2cfcm_coordinator.rows.screening import Suspicion, screen

MAX_FOUND = 40  # clusters, when their number is not given
_METRICS: tuple[Metric, ...] = "euclidean", "mahalanobis", "cluster_diagonal", "cluster_mahalanobis"
_RIDGE = 0.1  # any more would distort the likelihood of correlated numbers, and so the evidence
_COUNTS_PAST_BEST = 4  # the cells hide overlap, so the true count may be this much higher than theirs
_OBJECTS_AT_BIC = 100  # the slope may raise the charge by the root of the objects over this
_SLOPES = 5  # the cells' candidates show about half of the slope that refined ones would
_RESTARTS = 5  # of k-means on the cells
_FINALISTS = 6  # for each kind of site effect
_ROUNDS = 3  # of EM on the cells, and in each of two heats among the finalists


@dataclass(frozen=True)
class Found:
    best: Candidate
    suspicions: list[Suspicion]
    evidence: dict[int, float]  # the lowest BIC of each number of clusters that was tried
    cells: Cells  # less the sites' offsets, if the best has any


def search(cohort: Cohort, overall: Mixture, stage: str) -> Steps[Found]:
    method = cohort.plan.method
    given = 0 if method.clusters == "auto" else method.clusters
    variants = [None] if cohort.offsets is None else [None, cohort.offsets]
    meshes: list[Cells] = yield from together(
        *(fine_mixture(cohort, overall, offsets, given, MAX_CELLS, budget.STAGE) for offsets in variants)
    )
    groups = [list(_candidates(cohort, overall, cells)) for cells in meshes]
    every = [candidate for group in groups for candidate in group]
    if not any(candidate.mixture.clusters == given for candidate in every) and given:
        raise unsupported(given)
    if not cohort.budgeted:  # which would buy too little of each score to tell them apart
        scored = iter((yield from together(*(_score(cohort, candidate) for candidate in every))))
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
    first = yield from descend(cohort, finalists, stage, _ROUNDS, budget.STAGE / 2, halving=True)
    leaders = first[: 1 if cohort.budgeted else MIN_RUNNING]
    # The cells show some counts poorly, and those get a second start from the leader.
    mergers = [] if given or cohort.budgeted else list(_mergers(cohort, overall, leaders[0]))
    second, suspicions = yield from together(
        descend(cohort, leaders + mergers, stage, _ROUNDS, budget.STAGE / 2 + budget.STEP, halving=True),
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
    return Found(refined[0], suspicions, evidence, meshes[0 if refined[0].effects.offsets is None else -1])


def partitions(cohort: Cohort, cells: Cells, count: int, thorough: bool) -> list[Integers]:
    """Distinct ways to group the cells. If `thorough`, also from the settings' start."""
    method = cohort.plan.method
    rng, points = np.random.default_rng([method.seed, count]), cells.centres * cells.scales
    if len(np.unique(points.round(3), axis=0)) < count:  # or rounding errors would tell equal cells apart
        return []
    found = [k_means(points, cells.mass, count, rng, restarts=_RESTARTS)]
    if thorough and 1 < count < len(points):
        found.append(peak_groups(points, count, 1, method.init, method.seed))
    distinct = {_canonical(groups).tobytes(): _canonical(groups) for groups in found}
    return [groups for groups in distinct.values() if groups.max() + 1 == count]


def _candidates(cohort: Cohort, overall: Mixture, cells: Cells) -> Iterator[Candidate]:
    method = cohort.plan.method
    metrics = [method.model.metric] if method.model.metric else _METRICS if overall.numbers else _METRICS[:1]
    forms = [Form(metric, method.model.shrinkage or 0.0, _RIDGE) for metric in metrics]
    forms = [form for form in forms if not form.full or overall.numbers <= priors.MAX_MATRIX] or forms
    if method.clusters == "auto":
        best = likely_count(cohort, overall, cells)
        counts = list(range(1, min(best + _COUNTS_PAST_BEST, MAX_FOUND, len(cells.mass)) + 1))
    else:
        best = method.clusters
        counts = sorted({*range(1, min(best + 2, MAX_FOUND) + 1), best})
    for count in counts:
        ways = partitions(cohort, cells, count, thorough=count == best)
        fits = [
            [_on_cells(cohort, overall, cells, groups, form) for groups in ways]
            for form in forms
            if ways and (count > 1 or form.shared or len(forms) == 1)
        ]
        if count == method.clusters:
            yield from (candidate for same_form in fits for candidate in same_form)
        else:
            yield from (min(same_form, key=lambda own: own.bic) for same_form in fits)


def likely_count(cohort: Cohort, overall: Mixture, cells: Cells) -> int:
    """By the cells alone, along Ward's merging of them. They hide overlap, so the true count may be a little higher."""
    from scipy.cluster.hierarchy import cut_tree, ward

    if len(cells.mass) < 3:
        return 1
    counts = np.arange(1, min(MAX_FOUND, len(cells.mass)) + 1)
    cuts = cut_tree(ward(cells.centres * cells.scales), counts[::-1]).T[::-1]
    form = Form("mahalanobis", 0.0, _RIDGE)
    return int(counts[np.argmin([_on_cells(cohort, overall, cells, groups, form, 1).bic for groups in cuts])])


def _on_cells(
    cohort: Cohort, overall: Mixture, cells: Cells, groups: Integers, form: Form, rounds: int = _ROUNDS
) -> Candidate:
    """EM in which each cell's objects move together. Its BIC is an upper bound on what the objects would give."""
    numbers, within = overall.numbers, cells.numbers_within(overall.numbers)
    centres, mass = means(cells.centres, cells.mass, groups), np.bincount(groups, cells.mass).astype(np.float64)
    residuals = (cells.centres - centres[groups])[:, :numbers]
    between = gaussian.outer(residuals * cells.mass[:, None], residuals, within) / mass.sum()
    start = replace(overall, log_weights=em.log_shares(mass), centres=centres[:, :numbers])
    start = replace(start, fuzziness=cohort.plan.method.model.fuzziness or 1.0)
    start, numbers_prior = priors.with_form(
        start, within + between + gaussian.from_diagonals(overall.floor, within), form, cohort.total
    )
    prior = priors.without_labels(numbers_prior, overall, cohort.variables)
    mixture = replace(start, log_rates=categorical.m_step(centres[:, numbers:] * mass[:, None], prior.categories))

    tiles = Tiles.of(cells.centres).weighted(cells.mass)
    hidden = gaussian.as_like(within, mixture.whitening)
    cost = math.inf
    for _ in range(rounds):
        statistics = em.e_step(tiles, mixture)
        moments = statistics.moments
        objects = moments.mass if len(mixture.whitening) > 1 else moments.mass.sum(keepdims=True)
        unseen = objects[:, None, None] * gaussian.sandwich(mixture.whitening, hidden)
        cost = statistics.cost + gaussian.diagonals(unseen).sum() / 2
        mixture = em.m_step(
            mixture, replace(statistics, moments=replace(moments, second=moments.second + unseen)), prior
        )
    candidate = Candidate(mixture, prior, form, SiteEffects(offsets=cells.offsets))
    return replace(candidate, bic=2 * cost + candidate.penalty(cohort))


def _mergers(cohort: Cohort, overall: Mixture, leader: Candidate) -> Iterator[Candidate]:
    """The leader with ever fewer clusters, as Ward's criterion joins them."""
    mixture, offsets = leader.mixture, leader.effects.offsets
    mass = cohort.total * softmax(mixture.log_weights)
    within = gaussian.positive(mixture.mean_covariance() - gaussian.from_diagonals(mixture.floor, mixture.whitening), 0)
    cells = Cells(mixture.prototypes, mass, within, np.ones(0), offsets)
    groups: Integers = np.arange(mixture.clusters)
    joined = mixture
    for _ in range(min(mixture.clusters - 1, _FINALISTS)):
        weights = np.bincount(groups, mass)
        costs = joined.separations() / (1 / weights + 1 / weights[:, None])
        kept, lost = np.unravel_index(costs.argmin(), costs.shape)
        groups = _canonical(np.where(groups == lost, kept, groups))
        merger = _on_cells(cohort, overall, cells, groups, leader.form, rounds=0)
        joined = merger.mixture
        if len(mixture.whitening) > 1:
            residuals = mixture.centres - joined.centres[groups]
            scatters = gaussian.covariances_of(mixture.whitening) + gaussian.outer(
                residuals, residuals, mixture.whitening
            )
            covariances = means(scatters.reshape(len(mass), -1), mass, groups).reshape(joined.whitening.shape)
            joined = replace(joined, whitening=gaussian.whitening_of(covariances))
        yield replace(merger, mixture=joined, effects=with_own_weights(cohort, joined, offsets))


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
    tail = [own for own in group if own.form == form][-_COUNTS_PAST_BEST:]
    if len(tail) < _COUNTS_PAST_BEST:
        return 1.0
    penalties = np.array([own.penalty(cohort) for own in tail])
    slope = -np.polyfit(penalties, [own.bic for own in tail] - penalties, 1)[0]
    return float(np.clip(_SLOPES * slope, 1, max(math.sqrt(cohort.total / _OBJECTS_AT_BIC), 1)))


def _finalists(candidates: Sequence[Candidate], cohort: Cohort) -> list[Candidate]:
    given = cohort.plan.method.clusters
    eligible = [own for own in candidates if given in ("auto", own.mixture.clusters)]
    return sorted(eligible, key=lambda own: own.bic)[: 1 if cohort.budgeted else _FINALISTS]


def _canonical(groups: Integers) -> Integers:
    """Numbered in the order in which they first occur."""
    _, firsts, places = np.unique(groups, return_index=True, return_inverse=True)
    numbered: Integers = np.argsort(np.argsort(firsts))[places]
    return numbered
