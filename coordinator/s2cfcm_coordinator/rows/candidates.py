"""Candidate mixtures without labels, made at the coordinator from the cells, at no cost in privacy."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from s2cfcm_common.arrays import Integers
from s2cfcm_common.clustering.grouping import k_means, means
from s2cfcm_common.clustering.starts import peak_groups
from s2cfcm_common.kernels import estep
from s2cfcm_common.mixture import categorical, em, gaussian, priors
from s2cfcm_common.mixture.em import Mixture
from s2cfcm_common.mixture.predictor import softmax
from s2cfcm_common.mixture.priors import Form
from s2cfcm_common.settings.method import Metric
from s2cfcm_coordinator.rows.cells import Microclusters
from s2cfcm_coordinator.rows.cohort import Cohort, SiteEffects
from s2cfcm_coordinator.rows.pooling import Candidate, with_own_weights

MAX_FOUND = 40  # clusters, when their number is not given
_METRICS: tuple[Metric, ...] = "euclidean", "mahalanobis", "cluster_diagonal", "cluster_mahalanobis"
_RIDGE = 0.1  # any more would distort the likelihood of correlated numbers, and so the evidence
COUNTS_PAST_BEST = 4  # the cells hide overlap, so the true count may be this much higher than theirs
_RESTARTS = 5  # of k-means on the cells
_ROUNDS = 3  # of EM on the cells


def partitions(cohort: Cohort, cells: Microclusters, count: int, thorough: bool) -> list[Integers]:
    """Distinct ways to group the cells. If `thorough`, by k-means twice, and from the settings' start."""
    method = cohort.plan.method
    if cells.distinct < count:
        return []
    if count == 1:
        return [np.zeros(len(cells.mass), np.intp)]
    rng = np.random.default_rng([method.seed, count])
    points = cells.points
    found = [k_means(points, cells.mass, count, rng, restarts=_RESTARTS)]
    if thorough and count < len(points):
        found.append(k_means(points, cells.mass, count, rng, restarts=_RESTARTS))
        found.append(peak_groups(points, count, 1, method.init, method.seed))
    distinct = {groups.tobytes(): groups for groups in map(_canonical, found)}
    return [groups for groups in distinct.values() if groups.max() + 1 == count]


def from_cells(cohort: Cohort, overall: Mixture, cells: Microclusters) -> Iterator[Candidate]:
    method = cohort.plan.method
    metrics = _METRICS if overall.numbers else _METRICS[:1]
    if method.model.metric:
        metrics = (method.model.metric,)
    forms = [Form(metric, method.model.shrinkage or 0.0, _RIDGE) for metric in metrics]
    if method.clusters == "auto":
        best = likely_count(cohort, overall, cells)
        counts = list(range(1, min(best + COUNTS_PAST_BEST, MAX_FOUND, len(cells.mass)) + 1))
    else:
        best = method.clusters
        counts = sorted({*range(1, min(best + 2, MAX_FOUND) + 1), best})
    groupings = {count: partitions(cohort, cells, count, thorough=count == best) for count in counts}
    # A single cluster is tried under every shared form, so that a poor form does not make it lose.
    alone = [form for form in forms if form.shared and form.is_affordable(overall.numbers, 1, cohort.total)] or forms
    if groupings[best] and len(forms) > 1:
        forms = _likely_forms(cohort, overall, cells, groupings[best][0], forms)
    for count, ways in groupings.items():
        if not ways:
            continue
        for form in alone if count == 1 else forms:
            fits = [_on_cells(cohort, overall, cells, groups, form) for groups in ways]
            yield from fits if count == method.clusters else [min(fits, key=lambda own: own.bic)]


def _likely_forms(
    cohort: Cohort, overall: Mixture, cells: Microclusters, groups: Integers, forms: list[Form]
) -> list[Form]:
    """Return the best shared form of covariance for these groups, and the best form with one for each cluster."""
    affordable = [form for form in forms if form.is_affordable(overall.numbers, 2, cohort.total)]
    bics = {form: _on_cells(cohort, overall, cells, groups, form, rounds=1).bic for form in affordable}
    shared = [form for form in affordable if form.shared]
    own = [form for form in affordable if not form.shared]
    return [min(shared, key=bics.__getitem__), min(own, key=bics.__getitem__)]


def likely_count(cohort: Cohort, overall: Mixture, cells: Microclusters) -> int:
    """Return the number of clusters with the best BIC along Ward's merging of the cells. It may be a little low."""
    from scipy.cluster.hierarchy import fcluster, ward

    if len(cells.mass) < 3:
        return 1
    counts = np.unique(np.geomspace(1, min(MAX_FOUND, len(cells.mass)), MAX_FOUND // 2).round().astype(int))
    tree = ward(cells.points)
    cuts = [fcluster(tree, count, "maxclust") - 1 for count in counts]
    # With many numbers a full covariance is slow, and hardly changes the count.
    form = Form("mahalanobis" if overall.numbers < len(cells.mass) else "diagonal", 0.0, _RIDGE)
    return int(counts[np.argmin([_on_cells(cohort, overall, cells, groups, form, 1).bic for groups in cuts])])


def _on_cells(
    cohort: Cohort, overall: Mixture, cells: Microclusters, groups: Integers, form: Form, rounds: int = _ROUNDS
) -> Candidate:
    """EM in which each cell's objects move together. Its BIC is an upper bound on what the objects would give."""
    numbers = overall.numbers
    within = cells.numbers_within(overall.numbers)
    within = within if form.full else gaussian.diagonals(within)[..., None]
    centres = means(cells.centres, cells.mass, groups)
    mass = np.bincount(groups, cells.mass).astype(np.float64)
    residuals = (cells.centres - centres[groups])[:, :numbers]
    between = gaussian.outer(residuals * cells.mass[:, None], residuals, within) / mass.sum()
    start = replace(overall, log_weights=em.log_shares(mass), centres=centres[:, :numbers])
    start = replace(start, fuzziness=cohort.plan.method.model.fuzziness or 1.0)
    start, numbers_prior = priors.with_form(
        start, within + between + gaussian.from_diagonals(overall.floor, within), form, cohort.total
    )
    prior = priors.without_labels(numbers_prior, overall, cohort.variables)
    mixture = replace(start, log_rates=categorical.m_step(centres[:, numbers:] * mass[:, None], prior.categories))

    hidden = gaussian.as_like(within, mixture.whitening)
    cost = math.inf
    for done in range(1, rounds + 1):
        statistics = em.e_step(cells.tiles, mixture, goal=estep.SECOND if done < rounds else estep.COST)
        moments = statistics.moments
        objects = moments.mass if len(mixture.whitening) > 1 else moments.mass.sum(keepdims=True)
        unseen = objects[:, None, None] * gaussian.sandwich(mixture.whitening, hidden)
        cost = statistics.cost + gaussian.diagonals(unseen).sum() / 2
        if done < rounds:
            moments = replace(moments, second=moments.second + unseen)
            mixture = em.m_step(mixture, replace(statistics, moments=moments), prior)
    candidate = Candidate(mixture, prior, form, SiteEffects(offsets=cells.offsets))
    return replace(candidate, bic=2 * cost + candidate.penalty(cohort))


def mergers(cohort: Cohort, overall: Mixture, leader: Candidate) -> Iterator[Candidate]:
    """Yield the leader with one cluster fewer each time, merging by Ward's criterion."""
    mixture = leader.mixture
    offsets = leader.effects.offsets
    mass = cohort.total * softmax(mixture.log_weights)
    within = gaussian.positive(mixture.mean_covariance() - gaussian.from_diagonals(mixture.floor, mixture.whitening), 0)
    cells = Microclusters(mixture.prototypes, mass, within, np.ones(0), offsets)
    groups: Integers = np.arange(mixture.clusters)
    joined = mixture
    for _ in range(min(mixture.clusters - 1, 2 * COUNTS_PAST_BEST)):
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


def _canonical(groups: Integers) -> Integers:
    """Renumber the groups in the order in which they first occur."""
    numbers: dict[int, int] = {}
    return np.array([numbers.setdefault(group, len(numbers)) for group in groups.tolist()])
