"""An outcome that is a number: each cluster's mean."""

from collections.abc import Iterator

import numpy as np
from scipy.special import stdtrit

from s2cfcm_common.analysis.comparisons import Contrasts, heterogeneity, welch
from s2cfcm_common.analysis.context import Context
from s2cfcm_common.analysis.records import ClusterEstimate, Group, OutcomeResult, SiteEstimates
from s2cfcm_common.analysis.suppression import Counts, min_count, site_counts
from s2cfcm_common.analysis.tabulation import SampleMoments, Surveyed
from s2cfcm_common.arrays import Flags, Floats, Integers
from s2cfcm_common.queries.algorithms import Result

_MIN_OBJECTS = 2  # for a variance


def wanted(context: Context) -> tuple[str, ...]:
    summed = "cells", "first", "second"
    return (*summed, *(f"site_{name}" for name in summed)) if context.by_site else summed


def mean_outcomes(context: Context, surveyed: Surveyed, result: Result, sizes: Integers) -> Iterator[OutcomeResult]:
    """sizes: (sites, clusters)."""
    every = SampleMoments.of(result, surveyed.grid)
    noise = result.noise["cells"]
    for place, subject in enumerate(surveyed.numbers):
        moments = every[place]
        cells = result["cells"][place]
        counts = Counts.of(cells[:, :1], cells[:, 1], sizes.sum(0), noise, context.min_support)
        kept = _enough(context, moments, noise) & (counts.observed[:-1] > 0)
        clusters = [
            _estimate(context, moments[cluster], cluster, counts.n(cluster), shown)
            for cluster, shown in enumerate(kept.tolist())
        ]
        pooled = moments.pooled(kept[None].astype(np.float64))[0]
        overall = _estimate(context, pooled, "all", counts.n(-1), bool(kept.any()))
        sampling = _sampling_variance(context, moments)
        test = welch(moments.mean[kept], sampling[kept], moments.mean_noise[kept] ** 2, moments.n[kept])
        found = OutcomeResult(outcome=subject.name, kind="mean", clusters=clusters, overall=overall, test=test)
        if context.by_site:
            found = found.model_copy(update=_by_site(context, surveyed, result, place, counts, sizes))
        yield found


def _by_site(
    context: Context, surveyed: Surveyed, result: Result, place: int, overall: Counts, sizes: Integers
) -> dict[str, object]:
    moments = SampleMoments.of(result, surveyed.grid, "site_")[:, place]
    noise = result.noise["site_cells"]
    counts, shown = site_counts(result["site_cells"][:, place], sizes, overall, noise, context.min_support)
    known = _enough(context, moments, noise)
    by_site = [
        SiteEstimates(
            site=name,
            clusters=[
                _estimate(context, moments[site][cluster], cluster, int(counts[site, cluster, 0]), known[site, cluster])
                if shown[site, cluster]
                else ClusterEstimate(cluster=cluster)
                for cluster in range(context.clusters)
            ],
        )
        for site, name in enumerate(context.sites)
    ]
    # A few objects give a poor variance of their own, so each cluster's is pooled over the sites.
    freedom = np.where(known, moments.n - 1, 0)
    pooled = (freedom * moments.variance).sum(0) / np.maximum(freedom.sum(0), 1e-9)
    variances = context.design_effect * pooled / np.maximum(moments.n, 1e-9) + moments.mean_noise**2
    contrasts = list(map(Contrasts.independent, moments.mean, variances, known))
    return {
        "by_site": by_site,
        "adjusted_test": Contrasts.pooled(contrasts).wald("Wald, within sites"),
        "heterogeneity": heterogeneity(contrasts),
    }


def _enough(context: Context, moments: SampleMoments, noise: float) -> Flags:
    return moments.n >= max(min_count(context.min_support, 2 * noise), _MIN_OBJECTS) - 1e-6


def _sampling_variance(context: Context, moments: SampleMoments) -> Floats:
    return context.design_effect * np.maximum(moments.variance, moments.variance_noise) / np.maximum(moments.n, 1e-9)


def _estimate(context: Context, moments: SampleMoments, cluster: Group, n: int | None, shown: bool) -> ClusterEstimate:
    """Student's interval. The noise's variance is known, so the degrees of freedom are Satterthwaite's."""
    if not shown:
        return ClusterEstimate(cluster=cluster, n=n)
    sampling = float(_sampling_variance(context, moments))
    variance = sampling + float(moments.mean_noise) ** 2
    mean = float(moments.mean)
    freedom = (moments.n - 1) * (variance / sampling) ** 2 if sampling else 1e9
    reach = float(stdtrit(freedom, 0.975)) * variance**0.5
    return ClusterEstimate(cluster=cluster, n=n, estimate=mean, low=mean - reach, high=mean + reach)
