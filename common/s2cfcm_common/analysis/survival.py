"""Time to an event: curves, log-rank tests, and a Cox model with a baseline hazard for each site.

Each site finds its own terms at its exact times, and Newton's method runs on their sum. Those terms have no bound, so
under a budget they are found from the sites' life tables instead.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from s2cfcm_common.analysis import life_tables
from s2cfcm_common.analysis.comparisons import Z95, Contrasts, contrast_basis, heterogeneity, noise_in, score_test
from s2cfcm_common.analysis.context import Context
from s2cfcm_common.analysis.events import EVENT, Definition, event_counts, sites_own_test, without_small_counts
from s2cfcm_common.analysis.hazards import cox_terms, log_rank_terms
from s2cfcm_common.analysis.life_tables import TimeGrid
from s2cfcm_common.analysis.records import ClusterEstimate, HypothesisTest, OutcomeResult, SiteEstimates
from s2cfcm_common.analysis.suppression import Counts, min_count, site_counts
from s2cfcm_common.analysis.tabulation import Subject
from s2cfcm_common.arrays import Flags, Floats, Integers
from s2cfcm_common.queries.algorithms import Result, Steps, ask
from s2cfcm_common.queries.describing import CoxScores, EventCounts, Partition

_COUNTING = 0.25  # of an outcome's share of a budget
_MAX_STEPS = 8
_MAX_NOISY_STEPS = 2  # each draws new noise, and the start is already within about a standard error
_MAX_STEP = 1.5  # in a log hazard
_TOLERANCE = 1e-4  # of a step; the error after it is about its square
_MAX_ERROR = 3.0  # of a log hazard ratio: with more, nothing is known of it


@dataclass(frozen=True)
class CoxFit:
    kept: Flags  # the clusters with enough events
    log_hazards: Floats
    covariance: Floats  # of their differences
    moved: float = math.inf  # by the last step

    @classmethod
    def start(cls, kept: Flags, log_hazards: Floats | None = None) -> Self:
        return cls(kept, np.zeros(len(kept)) if log_hazards is None else log_hazards, np.zeros((len(kept),) * 2))

    @classmethod
    def on_tables(cls, tables: Floats, kept: Flags, noise: float) -> Self:
        """From life tables, (strata, clusters, intervals, 3)."""

        def terms(tables: Floats) -> tuple[Floats, Floats]:
            score, information = cox_terms(*life_tables.exposures(tables), fit.hazards)
            return score.sum(-2), information.sum(-3)

        fit = cls.start(kept)
        for _ in range(_MAX_STEPS):
            fit = fit.stepped(*terms(tables), np.zeros((len(kept),) * 2), 1.0)
            if fit.moved < _TOLERANCE:
                break
        moved = noise_in(lambda drawn: terms(drawn)[0], tables, noise)
        return fit.stepped(*terms(tables), moved.T @ moved, 1.0)

    @property
    def hazards(self) -> Floats:
        return np.where(self.kept, np.exp(self.log_hazards), 0)

    @property
    def contrasts(self) -> Contrasts:
        basis = contrast_basis(self.kept)
        variances, axes = np.linalg.eigh(basis.T @ self.covariance @ basis)
        known = (variances > 0) & (variances < _MAX_ERROR**2)
        axes = basis @ axes[:, known]
        return Contrasts(self.log_hazards, axes / variances[known] @ axes.T)

    def stepped(self, score: Floats, information: Floats, noise: Floats, design_effect: float) -> Self:
        """After a step of Newton's method. `noise` is the covariance of that in the score."""
        basis = contrast_basis(self.kept)
        strengths, axes = np.linalg.eigh(basis.T @ (information + information.T) @ basis / 2)
        axes = basis @ axes
        inverse = axes / np.maximum(strengths, 1e-4) @ axes.T
        step = inverse @ score
        moved = float(np.abs(step).max())
        log_hazards = np.clip(self.log_hazards + step * _MAX_STEP / max(moved, _MAX_STEP), -30, 30)
        return type(self)(self.kept, log_hazards, design_effect * inverse + inverse @ noise @ inverse, moved)

    def ratio(self, cluster: int, reference: int) -> dict[str, float]:
        if not (self.kept[cluster] and self.kept[reference]):
            return {}
        if cluster == reference:
            return {"estimate": 1.0}
        contrast = np.eye(len(self.kept))[cluster] - np.eye(len(self.kept))[reference]
        log_ratio = float(contrast @ self.log_hazards)
        error = math.sqrt(contrast @ self.covariance @ contrast)
        if error > _MAX_ERROR:
            return {}
        reach = Z95 * error
        return {
            "estimate": math.exp(log_ratio),
            "low": math.exp(log_ratio - reach),
            "high": math.exp(log_ratio + reach),
        }


@dataclass(frozen=True)
class Survival:
    definition: Definition
    grid: TimeGrid
    result: Result
    fit: CoxFit
    site_fits: list[CoxFit]

    def outcome(self, context: Context, sizes: Integers) -> OutcomeResult:
        """sizes: (sites, clusters)."""
        result = self.result
        counts = event_counts(context, self.result, sizes)
        reference = int(sizes.sum(0).argmax())
        clusters = [
            ClusterEstimate(
                cluster=cluster,
                n=counts.n(cluster),
                events=counts.count(cluster, EVENT),
                **self.fit.ratio(cluster, reference),
            )
            for cluster in range(context.clusters)
        ]
        curves = [
            life_tables.kaplan_meier(context, cluster, table, self.grid, result.noise["table"], counts.n(cluster))
            for cluster, table in enumerate(result["table"])
            if counts.shows(cluster, EVENT) and (self.fit.kept[cluster] or not counts.levels[cluster, EVENT])
        ]
        if context.by_site or context.budgeted:
            test = _log_rank("log-rank", context, result["table"][None], result.noise["table"], counts)
        else:
            test = sites_own_test("log-rank", context, result, counts)
        found = OutcomeResult(
            outcome=self.definition.name,
            kind="survival",
            time=self.definition.endpoint.time,
            level=self.definition.level,
            reference=reference,
            clusters=clusters,
            overall=ClusterEstimate(cluster="all", n=counts.n(-1), events=counts.count(-1, EVENT)),
            test=test,
            curves=curves,
        )
        if context.by_site:
            found = found.model_copy(update=self._by_site(context, counts, sizes, reference))
        return without_small_counts(found, counts)

    def _by_site(self, context: Context, overall: Counts, sizes: Integers, reference: int) -> dict[str, object]:
        result = self.result
        cells = result["site_cells"]
        noise = result.noise["site_cells"]
        counts, shown = site_counts(cells, sizes, overall, noise, context.min_support)

        def estimate(site: int, cluster: int) -> ClusterEstimate:
            own = counts[site, cluster]
            counted = {"n": int(own.sum()), "events": int(own[EVENT])} if shown[site, cluster] else {}
            ratio = self.site_fits[site].ratio(cluster, reference)
            return ClusterEstimate.model_validate({"cluster": cluster} | counted | ratio)

        name = "log-rank, stratified by site"
        return {
            "by_site": [
                SiteEstimates(site=site, clusters=[estimate(place, cluster) for cluster in range(context.clusters)])
                for place, site in enumerate(context.sites)
            ],
            "adjusted_test": _log_rank(name, context, result["site_table"], result.noise["site_table"], overall)
            if context.budgeted
            else sites_own_test(name, context, result, overall),
            "heterogeneity": heterogeneity([fit.contrasts for fit in self.site_fits]),
        }


def follow_up(context: Context, definition: Definition, time: Subject, share: float) -> Steps[Survival]:
    """The events are counted first, so that the times of a few are never asked for."""
    wanted: tuple[str, ...] = ("cells", "site_cells") if context.by_site else ("cells",)
    query = EventCounts(Partition(), definition.endpoint, np.empty(0), wanted)
    counted = yield from context.ask(query, share * _COUNTING)
    kept = counted["cells"][:, EVENT] >= min_count(context.min_support, counted.noise["cells"])

    wanted = ("table", "score", "variance")
    if context.budgeted:
        wanted = ("table", "site_table") if context.by_site else ("table",)
    grid = TimeGrid.of(context, time)
    query = EventCounts(Partition(), definition.endpoint, grid.times, wanted, tuple(np.flatnonzero(~kept).tolist()))
    timed = yield from context.ask(query, share * (1 - _COUNTING))
    result = Result(timed.kind, counted.values | timed.values, counted.noise | timed.noise)
    site_kept = np.empty((0, len(kept)), np.bool_)
    if context.by_site:
        cells = result["site_cells"]
        noise = result.noise["site_cells"]
        site_kept = kept & (cells[..., EVENT] >= min_count(context.min_support, 2 * noise))
    if context.budgeted and context.by_site:
        tables = result["site_table"]
        noise = result.noise["site_table"]
        site_fits = [CoxFit.on_tables(own[None], has, noise) for own, has in zip(tables, site_kept, strict=True)]
        return Survival(definition, grid, result, CoxFit.on_tables(tables, kept, noise), site_fits)
    fit = CoxFit.on_tables(result["table"][None], kept, result.noise["table"] if context.budgeted else 0.0)
    found = Survival(definition, grid, result, fit, [CoxFit.start(has, fit.log_hazards) for has in site_kept])
    return found if context.budgeted or kept.sum() < 2 else (yield from _newton(context, found))


def _newton(context: Context, found: Survival) -> Steps[Survival]:
    """Fit the federation's Cox model and each site's own by Newton's method, in the same exchanges."""
    fit = found.fit
    site_fits = found.site_fits

    def stepped(fit: CoxFit, score: Floats, information: Floats, noise: float) -> CoxFit:
        return fit.stepped(score, information, noise**2 * np.eye(len(score)), context.design_effect)

    for _ in range(_MAX_STEPS if context.exact else _MAX_NOISY_STEPS):
        queries = [
            CoxScores(partition, found.definition.endpoint, fit.hazards, own.hazards, context.by_site)
            for partition, own in zip(context.partitions, site_fits or [fit], strict=True)
        ]
        result = yield from ask(queries, 0, context.classes)
        fit = stepped(fit, result["score"], result["information"], result.noise["score"])
        site_fits = [
            stepped(own, result["site_score"][site], result["site_information"][site], result.noise["site_score"])
            for site, own in enumerate(site_fits)
        ]
        if max(own.moved for own in (fit, *site_fits)) < _TOLERANCE:
            break
    return replace(found, fit=fit, site_fits=site_fits)


def _log_rank(name: str, context: Context, tables: Floats, noise: float, counts: Counts) -> HypothesisTest | None:
    """From life tables, (strata, clusters, intervals, 3)."""

    def terms(tables: Floats) -> tuple[Floats, Floats]:
        score, covariance = log_rank_terms(*life_tables.risk_sets(tables))
        return score.sum(-2), covariance.sum(-3)

    score, covariance = terms(tables)
    moved = noise_in(lambda drawn: terms(drawn)[0], tables, noise)
    return score_test(name, score, context.design_effect * covariance, moved.T @ moved, counts.observed[:-1] > 0)
