"""How stable the clusters are: Hennig's (2007) bootstrap, and refits without each site, at no cost in privacy.

Neither asks the sites anything. Stand-ins for the objects are drawn from the cells that the fit began with, which show
the data's shape whatever the model made of it. Those are resampled and clustered again.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from s2cfcm_common.analysis.records import Finding, Resampling, SiteAgreement
from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.clustering.grouping import lloyd, random_seeds
from s2cfcm_common.features import indicator_columns
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.mixture import gaussian
from s2cfcm_common.mixture.em import Mixture
from s2cfcm_common.mixture.predictor import softmax
from s2cfcm_common.scratch import blocks
from s2cfcm_coordinator.plan import Outcome
from s2cfcm_coordinator.rows.cells import Microclusters
from s2cfcm_coordinator.rows.finishing import Ending
from s2cfcm_coordinator.rows.refits import Refits

MAX_CLUSTERS = 50
MAX_SITES = 100  # that are each left out
DOUBTFUL = 0.6  # Hennig's bound, below which a cluster should not be trusted
_POINTS = 400
_POINTS_A_CLUSTER = 30
_REFITS_WITHOUT_SITES = 24  # in all
_MIN_FULL = 8  # numbers that a refit with full covariances keeps
_MAX_FULL = 12
_MAX_NUMBERS = 32
_MAX_INDICATORS = 128
# In nats an object. A partition fits its own stand-ins a little better by construction, so it starts with a handicap.
# But cells blur what the objects themselves show, so it gets back its lead over every other number of clusters.
_HANDICAP = 0.03
_LLOYD_STEPS = 2
_POWER_STEPS = 4  # towards the principal axes
_CELLS_AT_ONCE = 1 << 16  # fits × clusters × points, which then stay in the cache


@dataclass(frozen=True)
class StandIns:
    refits: Refits
    clusters: Integers  # (points,): under the run's model
    spaces: list[Floats]  # each (points, any), in which k-means finds a fresh start
    worth: float  # the objects for which each stands. At most 1, so a large table is judged as a smaller one
    handicap: float  # of the run's own partition, as a start

    @classmethod
    def of(cls, ending: Ending, cells: Microclusters, rng: np.random.Generator) -> Self:
        mixture = ending.predictor.mixture
        form = ending.chosen.form
        pairs = max(_POINTS, _POINTS_A_CLUSTER * mixture.clusters) // 2
        drawn = np.searchsorted(cells.mass.cumsum() / cells.mass.sum(), (np.arange(pairs) + 0.5) / pairs)
        centres = cells.centres[drawn]
        spread = _within_cells(cells, mixture, ending.predictor.memberships(Tiles.of(centres)).argmax(1), rng)
        # In opposite pairs, which keep each cell's centre.
        numbers: Floats = np.vstack([centres[:, : mixture.numbers] + sign * spread for sign in (1, -1)])
        if not gaussian.is_diagonal(mixture.whitening):
            numbers = _no_wider_than(mixture, numbers)
        rates = np.vstack([centres[:, mixture.numbers :]] * 2)
        indicators = _levels(rates, indicator_columns(ending.cohort.variables), rng)
        points = np.hstack([numbers, indicators])
        clusters = ending.predictor.memberships(Tiles.of(points)).argmax(1)

        axes = _axes(mixture, numbers, form.full, rng)
        varied = np.argsort(-rates.var(0), kind="stable")[:_MAX_INDICATORS]
        scaled = points * cells.scales
        if scaled.shape[1] > _MAX_NUMBERS:
            scaled = scaled @ _principal_axes(scaled, _MAX_NUMBERS, rng).T
        kept = numbers @ axes.T
        # A full covariance favours no direction, so nor should all its starts.
        seedings = scaled, _whitened(np.hstack([kept, indicators[:, varied]])) if form.full else scaled
        refits = Refits(kept, indicators[:, varied], axes**2 @ mixture.floor, form, mixture.clusters)
        spaces = [space.astype(np.float32) for space in seedings]
        return cls(refits, clusters, spaces, min(ending.cohort.total / len(points), 1), _handicap(ending))

    def crossed(self, weights: Floats, rng: np.random.Generator) -> Floats:
        """(fits, the run's clusters, the refit's): the points in both, for each row of weights."""
        count = self.refits.clusters
        parts = blocks(len(weights), max(_CELLS_AT_ONCE // (count * len(self.clusters)), 1))
        groups = np.vstack([self._refitted(weights[part].astype(np.float32), rng) for part in parts])
        cells = (np.arange(len(groups))[:, None] * count + self.clusters) * count + groups
        return np.bincount(cells.ravel(), minlength=len(groups) * count**2).reshape(-1, count, count).astype(np.float64)

    def _refitted(self, weights: Floats, rng: np.random.Generator) -> Integers:
        starts = [np.broadcast_to(self.clusters, weights.shape)]
        for space in self.spaces:
            starts.append(lloyd(space, weights, random_seeds(space, weights, self.refits.clusters, rng), _LLOYD_STEPS))
        handicaps = np.append(self.handicap, np.zeros(len(self.spaces)))
        return self.refits.fitted(weights, np.array(starts, np.int16), handicaps)


def with_stability(outcome: Outcome, ending: Ending) -> Outcome:
    plan = ending.cohort.plan
    count = ending.predictor.clusters
    resamples = plan.method.stability
    if not (resamples and ending.cells and 1 < count <= MAX_CLUSTERS):
        return outcome
    rng = np.random.default_rng(plan.method.seed)
    stand_ins = StandIns.of(ending, ending.cells, rng)
    both = stand_ins.crossed(rng.poisson(stand_ins.worth, (resamples, len(stand_ins.clusters))) + 1e-9, rng)
    either = both.sum(1, keepdims=True) + both.sum(2, keepdims=True) - both
    jaccard = (both / np.maximum(either, 1)).max(2).mean(0).round(3)

    without_site = []
    if 1 < len(plan.sites) <= MAX_SITES:
        included = ending.cohort.included
        agreements = _without_each(stand_ins, np.where(included[:, None], outcome.sizes, 0), rng).round(3).tolist()
        without_site = [
            SiteAgreement(site=site, agreement=agreement if counted else None)
            for site, agreement, counted in zip(plan.sites, agreements, included, strict=True)
        ]
    return replace(
        outcome,
        stability=tuple(jaccard.tolist()),
        resampling=Resampling(resamples=resamples, without_site=without_site),
        tables=outcome.tables.with_findings(_on_stability(jaccard)),
    )


def _without_each(stand_ins: StandIns, sizes: Integers, rng: np.random.Generator) -> Floats:
    """(sites,): the adjusted Rand index of refits that lack the site's share of each cluster."""
    draws = math.ceil(_REFITS_WITHOUT_SITES / len(sizes))
    kept = np.clip(1 - sizes / np.maximum(sizes.sum(0), 1), 1e-3, 1 - 1e-3)
    kept = np.repeat(kept[:, stand_ins.clusters], draws, 0)
    # The mean and variance of what is left of a point's objects, when each stays with that chance.
    weights = rng.gamma(stand_ins.worth * kept / (1 - kept)) * (1 - kept)
    both = stand_ins.crossed(weights + 1e-9, rng)

    def pairs(counts: Floats) -> Floats:
        found: Floats = (counts * (counts - 1) / 2).reshape(len(counts), -1).sum(1)
        return found

    ours = pairs(both.sum(2))
    theirs = pairs(both.sum(1))
    by_chance = ours * theirs / pairs(both.sum((1, 2)))
    indices = (pairs(both) - by_chance) / np.maximum((ours + theirs) / 2 - by_chance, 1e-9)
    means: Floats = indices.reshape(-1, draws).mean(1)
    return means


def _on_stability(jaccard: Floats) -> list[Finding]:
    doubtful = np.flatnonzero(jaccard < DOUBTFUL)
    if not len(doubtful):
        return []
    which = f"Cluster {doubtful[0]} does" if len(doubtful) == 1 else f"Clusters {', '.join(map(str, doubtful))} do"
    text = f"{which} not recur in resamples (mean Jaccard index below {DOUBTFUL}), and may be no real group."
    return [Finding(kind="stability", severity="warning", text=text)]


def _handicap(ending: Ending) -> float:
    count = ending.predictor.clusters
    evidence = ending.evidence
    others = [bic for clusters, bic in evidence.items() if clusters != count]
    lead = (min(others) - evidence[count]) / 2 / ending.cohort.total if others and count in evidence else 0.0
    return _HANDICAP - max(lead, 0)


def _whitened(points: Floats) -> Floats:
    directions, lengths, _ = np.linalg.svd(points - points.mean(0), full_matrices=False)
    whitened: Floats = directions[:, lengths > 1e-6 * lengths[0]] * len(points) ** 0.5
    return whitened


def _within_cells(cells: Microclusters, mixture: Mixture, clusters: Integers, rng: np.random.Generator) -> Floats:
    """A draw for each of these cells' numbers. The cells share one covariance, so each takes its cluster's shape."""
    within = cells.numbers_within(mixture.numbers)
    spread = gaussian.apply(gaussian.cholesky(within), rng.normal(size=(len(clusters), mixture.numbers)))
    if len(mixture.whitening) > 1:
        spread = gaussian.apply(gaussian.whitening_of(mixture.mean_covariance()), spread)
        for cluster, root in enumerate(gaussian.roots_of(mixture.whitening)):
            spread[clusters == cluster] = gaussian.apply(root[None], spread[clusters == cluster])
    return spread


def _no_wider_than(mixture: Mixture, numbers: Floats) -> Floats:
    """Shrink the points to the mixture's variance in each direction. In thin ones the cells' noise exceeds it."""
    weights = softmax(mixture.log_weights)
    mean = weights @ mixture.centres
    between = (mixture.centres - mean).T * weights @ (mixture.centres - mean)
    root = np.linalg.cholesky(mixture.mean_covariance()[0] + between)
    whitened = np.linalg.solve(root, (numbers - numbers.mean(0)).T).T
    variances, axes = np.linalg.eigh(whitened.T @ whitened / len(numbers))
    narrowed: Floats = mean + whitened @ (axes / np.sqrt(np.maximum(variances, 1))) @ (root @ axes).T
    return narrowed


def _levels(rates: Floats, columns: Integers, rng: np.random.Generator) -> Floats:
    """Indicators of a level drawn for each column, as the one with the largest Gumbel draw."""
    if not len(columns):
        return rates
    keys = np.log(np.maximum(rates, 1e-6)) + rng.gumbel(size=rates.shape)
    starts = np.flatnonzero(np.diff(columns, prepend=-1))
    indicators: Floats = (keys == np.maximum.reduceat(keys, starts, axis=1)[:, columns]).astype(np.float64)
    return indicators


def _axes(mixture: Mixture, numbers: Floats, full: bool, rng: np.random.Generator) -> Floats:
    """(kept, numbers): if there are many, the directions that part the clusters, then those that vary most."""
    most = int(np.clip(mixture.clusters + 2, _MIN_FULL, _MAX_FULL)) if full else _MAX_NUMBERS
    if mixture.numbers <= most:
        return np.eye(mixture.numbers)
    pulled = gaussian.apply(gaussian.inverse(mixture.mean_covariance()), mixture.centres)
    parting = _principal_axes(pulled, min(mixture.clusters - 1, most - 2), rng)
    return np.vstack([parting, _principal_axes(numbers - numbers @ parting.T @ parting, most - len(parting), rng)])


def _principal_axes(points: Floats, count: int, rng: np.random.Generator) -> Floats:
    """(count, coordinates), roughly, by subspace iteration."""
    centred = points - points.mean(0)
    axes: Floats = rng.normal(size=(points.shape[1], count))
    for _ in range(_POWER_STEPS):
        axes = np.linalg.qr(centred.T @ (centred @ axes)).Q
    return axes.T
