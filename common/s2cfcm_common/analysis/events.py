"""An outcome that happens or does not: each cluster's rate, and what rates and survival share."""

import math
from dataclasses import dataclass

import numpy as np

from s2cfcm_common.analysis.comparisons import Z95, Contrasts, coarsened, heterogeneity, noise_in, score_test
from s2cfcm_common.analysis.context import Context
from s2cfcm_common.analysis.hazards import log_rank_terms
from s2cfcm_common.analysis.records import ClusterEstimate, Group, HypothesisTest, OutcomeResult, SiteEstimates
from s2cfcm_common.analysis.suppression import VISIBLE, Counts, min_count, site_counts
from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.queries.algorithms import Result, Steps
from s2cfcm_common.queries.describing import Endpoint, EventCounts, Partition

EVENT = 1  # the place of the events among the cells


@dataclass(frozen=True)
class Definition:
    """An event, as the sites count it and as results name it."""

    name: str
    endpoint: Endpoint

    @property
    def level(self) -> str:
        return f"not {self.endpoint.level}" if self.endpoint.negated else self.endpoint.level


@dataclass(frozen=True)
class Rates:
    definition: Definition
    result: Result

    def outcome(self, context: Context, sizes: Integers) -> OutcomeResult:
        """sizes: (sites, clusters)."""
        cells = self.result["cells"]
        noise = self.result.noise["cells"]
        counts = event_counts(context, self.result, sizes)
        clusters = [_rate(context, cells[cluster], noise, counts, cluster) for cluster in range(context.clusters)]
        visible = np.where(counts.levels[:-1] > 0, cells[:, :2], 0).sum(0)
        found = OutcomeResult(
            outcome=self.definition.name,
            kind="rate",
            level=self.definition.level,
            clusters=clusters,
            overall=_rate(context, visible, noise * math.sqrt(context.clusters), counts, "all"),
            test=_pearson(context, cells, noise, counts),
        )
        if context.by_site:
            found = found.model_copy(update=self._by_site(context, counts, sizes))
        return without_small_counts(found, counts)

    def _by_site(self, context: Context, overall: Counts, sizes: Integers) -> dict[str, object]:
        cells = self.result["site_cells"]
        noise = self.result.noise["site_cells"]
        counts, shown = site_counts(cells, sizes, overall, noise, context.min_support)

        def estimate(site: int, cluster: int) -> ClusterEstimate:
            if not shown[site, cluster]:
                return ClusterEstimate(cluster=cluster)
            n = int(counts[site, cluster].sum())
            events = int(counts[site, cluster, EVENT])
            low, high = _wilson(context, events / n, float(cells[site, cluster, :2].sum()), noise)
            return ClusterEstimate(cluster=cluster, n=n, events=events, estimate=events / n, low=low, high=high)

        by_site = [
            SiteEstimates(site=name, clusters=[estimate(site, cluster) for cluster in range(context.clusters)])
            for site, name in enumerate(context.sites)
        ]
        known = cells[..., :2].min(2) >= min_count(context.min_support, noise)
        sides = np.maximum(cells[..., :2], 0.5)
        log_odds = np.log(sides[..., EVENT] / sides[..., 0])
        variances = (context.design_effect / sides + (noise / sides) ** 2).sum(2)
        name = "Cochran–Mantel–Haenszel, stratified by site"
        return {
            "by_site": by_site,
            "adjusted_test": _mantel_haenszel(name, cells, noise, overall)
            if context.budgeted
            else sites_own_test(name, context, self.result, overall),
            "heterogeneity": heterogeneity(list(map(Contrasts.independent, log_odds, variances, known))),
        }


def count_events(context: Context, definition: Definition, share: float) -> Steps[Rates]:
    wanted: tuple[str, ...] = ("cells",)
    if context.by_site:
        wanted += ("site_cells",) if context.budgeted else ("site_cells", "score", "variance")
    result = yield from context.ask(EventCounts(Partition(), definition.endpoint, np.empty(0), wanted), share)
    return Rates(definition, result)


def event_counts(context: Context, result: Result, sizes: Integers) -> Counts:
    cells = result["cells"]
    return Counts.of(cells[:, :2], cells[:, 2], sizes.sum(0), result.noise["cells"], context.min_support)


def sites_own_test(name: str, context: Context, result: Result, counts: Counts) -> HypothesisTest | None:
    """A stratified score test, from the sum of the sites' own scores and variances."""
    noise = result.noise["score"] ** 2 * np.eye(context.clusters)
    covariance = context.design_effect * result["variance"]
    return score_test(name, result["score"], covariance, noise, counts.observed[:-1] > 0)


def without_small_counts(outcome: OutcomeResult, counts: Counts) -> OutcomeResult:
    if not counts.levels_hidden.any():
        return outcome
    tests = {name: coarsened(getattr(outcome, name)) for name in ("test", "adjusted_test")}
    return outcome.model_copy(update=tests)


def _rate(context: Context, cells: Floats, noise: float, counts: Counts, cluster: Group) -> ClusterEstimate:
    row = -1 if cluster == "all" else cluster
    n = counts.n(row)
    if not counts.observed[row] or counts.levels_hidden[row].any():
        return ClusterEstimate(cluster=cluster, n=n)
    objects = float(np.maximum(cells[:2], 0).sum())
    rate = counts.levels[row, EVENT] / counts.observed[row]
    if not counts.levels_lost[row].any():
        low, high = _wilson(context, rate, objects, noise)
        return ClusterEstimate(cluster=cluster, n=n, events=counts.count(row, EVENT), estimate=rate, low=low, high=high)
    # Too few on one side to tell from none, which still bounds the rate.
    bound = _wilson(context, min(VISIBLE * noise / objects, 1), objects, noise)[1]
    low, high = (1 - bound, 1.0) if rate else (0.0, bound)
    return ClusterEstimate(cluster=cluster, n=n, low=low, high=high)


def _wilson(context: Context, rate: float, objects: float, noise: float) -> tuple[float, float]:
    """Wilson's 95% interval, with the noise's variance added to the sampling variance."""
    sampling = Z95**2 * context.design_effect / objects
    added = (Z95 * noise / objects) ** 2 * (rate**2 + (1 - rate) ** 2)
    middle = (rate + sampling / 2) / (1 + sampling)
    reach = math.sqrt(max(middle**2 - (rate**2 - added) / (1 + sampling), 0))
    return max(middle - reach, 0.0), min(middle + reach, 1.0)


def _pearson(context: Context, cells: Floats, noise: float, counts: Counts) -> HypothesisTest | None:
    kept = counts.observed[:-1] > 0
    objects = np.maximum(cells[:, :2].sum(1), 1e-9)
    if not counts.levels[-1].all():
        return None
    rate = float(np.clip(cells[kept, EVENT].sum() / objects[kept].sum(), 0, 1))
    variances = context.design_effect * rate * (1 - rate) / objects
    variances += (noise / objects) ** 2 * (rate**2 + (1 - rate) ** 2)
    return Contrasts.independent(cells[:, EVENT] / objects, variances, kept).wald("chi-squared")


def _mantel_haenszel(name: str, cells: Floats, noise: float, counts: Counts) -> HypothesisTest | None:
    """The Cochran–Mantel–Haenszel test, from the sites' own counts, shape (sites, clusters, 3)."""

    def terms(cells: Floats) -> tuple[Floats, Floats]:
        return log_rank_terms(cells[..., :2].sum(-1), cells[..., EVENT])

    moved = noise_in(lambda drawn: terms(drawn)[0], cells, noise)
    return score_test(name, *terms(cells), moved.T @ moved, counts.observed[:-1] > 0)
