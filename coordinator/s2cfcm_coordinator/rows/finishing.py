"""The last exchange of the rows layout: each site gets its model, and says how it fared."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from s2cfcm_common.analysis.suppression import whole_counts
from s2cfcm_common.arrays import Flags, Floats, Integers
from s2cfcm_common.clustering.validity import ValiditySums
from s2cfcm_common.mixture.predictor import Predictor, mixture_profiles
from s2cfcm_common.mixture.priors import spherical
from s2cfcm_common.protocol.messages import Clusters, Description
from s2cfcm_common.queries.algorithms import Result, Steps, ask, finished, together
from s2cfcm_common.queries.classes import HoldOut
from s2cfcm_common.queries.fitting import Finish, InducedFinish
from s2cfcm_coordinator.collaboration import Collaboration
from s2cfcm_coordinator.plan import Census, Outcome, validity
from s2cfcm_coordinator.rows import contrasts, findings, induced, performance
from s2cfcm_coordinator.rows.cells import Microclusters
from s2cfcm_coordinator.rows.cohort import SCALARS_SHARE, Cohort
from s2cfcm_coordinator.rows.collaborating import Views
from s2cfcm_coordinator.rows.pooling import Candidate
from s2cfcm_coordinator.rows.screening import Suspicion
from s2cfcm_coordinator.summary import SiteDiagnostics


@dataclass(frozen=True)
class Ending:
    """A fitted model, before the last exchange gives it to the sites."""

    cohort: Cohort
    chosen: Candidate
    views: Views
    suspicions: list[Suspicion]
    predictor: Predictor  # the federation's
    site_predictors: list[Predictor]
    cells: Microclusters | None  # on which the chosen candidate was started
    hold_outs: Sequence[HoldOut] = ()  # each site's, with labels
    evidence: dict[int, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def finish(census: Census, descriptions: Sequence[Description], ending: Ending) -> Steps[Outcome]:
    cohort = ending.cohort
    chosen = ending.chosen
    collaboration = ending.views.collaboration
    tests = [(own,) for own in ending.hold_outs] if ending.hold_outs and cohort.sites > 1 else [()] * cohort.sites
    queries = [
        Finish(predictor, chosen.pull, hold_outs, not included, detailed=not cohort.budgeted)
        for predictor, hold_outs, included in zip(ending.site_predictors, tests, cohort.included.tolist(), strict=True)
    ]
    result, held_out = yield from together(
        ask(queries, SCALARS_SHARE, cohort.classes),
        performance.measure(cohort, _expected_sizes(ending), ending.site_predictors, ending.hold_outs)
        if ending.hold_outs
        else finished(None),
    )

    outcome = _outcome(cohort, census, descriptions, result, ending.predictor, chosen.effects.offsets)
    by_size = Collaboration.pooled(cohort.plan, cohort.sizes / cohort.sizes.sum(), 0)
    prototypes = 1
    if blends := ending.predictor.blends:
        prototypes = math.ceil(len(blends[0].discriminant.basis.landmarks) / len(cohort.classes))
    return replace(
        outcome,
        census=replace(census, notes=findings.notes(cohort, outcome, ending.suspicions, ending.evidence)),
        converged=(chosen.settled or cohort.budgeted) and ending.views.converged,
        beta=collaboration.graph.dense(collaboration.beta),
        influence=collaboration.graph.influence(collaboration.beta),
        expected_influence=collaboration.graph.influence(by_size.prior),
        chosen={
            "supervision": chosen.supervision,
            "fuzziness": ending.predictor.mixture.fuzziness,
            "selectivity": collaboration.selectivity,
            "shrinkage": chosen.form.shrinkage,
            "metric": chosen.form.metric,
            "prototypes": prototypes,
        },
        standings=_diagnostics(result, census.labelled, ~cohort.included),
        evidence=ending.evidence,
        performance=held_out,
    )


def _expected_sizes(ending: Ending) -> Floats:
    """The clusters' sizes. If labels were chosen by their margin, they bias the mixing weights, so use the mass."""
    if ending.hold_outs[0].strata:
        return ending.chosen.mass + 1
    return np.exp(ending.predictor.mixture.log_weights)


def finish_induced(
    cohort: Cohort, census: Census, descriptions: Sequence[Description], found: induced.Induced
) -> Steps[Outcome]:
    result = yield from ask(
        [InducedFinish(last, not cohort.budgeted) for last in found.last], SCALARS_SHARE, cohort.classes
    )
    weights = (np.maximum(result["site_sizes"], 0) + 1e-9)[..., None]
    centres = (np.array([last.centres for last in found.last]) * weights).sum(0) / weights.sum(0)
    constants = induced.constants(cohort.plan)
    graph = found.pooled.graph
    predictor = Predictor(spherical(centres, np.ones(centres.shape[1]), constants["fuzziness"] / 2))
    outcome = _outcome(cohort, census, descriptions, result, predictor)
    return replace(
        outcome,
        census=replace(census, notes=findings.notes(cohort, outcome, (), {})),
        converged=found.converged,
        beta=graph.dense(found.beta),
        influence=graph.influence(found.beta),
        expected_influence=graph.influence(found.pooled.prior),
        chosen=dict(constants),
    )


def _outcome(
    cohort: Cohort,
    census: Census,
    descriptions: Sequence[Description],
    result: Result,
    predictor: Predictor,
    offsets: Floats | None = None,
) -> Outcome:
    """Return the parts of the outcome that the `joint` and `induced` methods have in common."""
    mixture = predictor.mixture
    indices: dict[str, float | None] = {}
    if "entropy" in result.values:
        objects = float(census.mass.sum())
        squares = np.maximum(result["squares"], 0)
        squares *= min(1, objects / max(float(squares.sum()), 1e-9))
        sums = ValiditySums(objects, max(float(result["entropy"]), 0), squares, np.maximum(result["scatter"], 0))
        indices = validity(sums, mixture.prototypes)
    least = max(cohort.min_support, 2 * result.noise["site_sizes"] if cohort.budgeted else 0)
    by_site = zip(result["site_sizes"], census.objects, strict=True)
    sizes = np.array([_counts(own, total, least) for own, total in by_site])
    nmi = contrasts.site_nmi(sizes)
    return Outcome(
        census=census,
        clusters=Clusters(census.classes, np.arange(mixture.clusters)),
        converged=True,
        beta=np.empty(0),
        influence=np.empty(0),
        expected_influence=np.empty(0),
        sizes=sizes,
        centres=mixture_profiles(census.features, cohort.variables, mixture),
        chosen={},
        validity=indices,
        variables=cohort.variables,
        predictor=predictor,
        differences=tuple(contrasts.differences(cohort, census.features, descriptions, offsets, nmi)),
        site_nmi=nmi,
    )


def _counts(noisy: Floats, total: int, least: float) -> Integers:
    """Whole numbers that add up to the total, none from 1 to `least` − 1, so that none can be found by subtraction."""
    kept = np.maximum(noisy, 0)
    while kept.any():
        smallest = np.where(kept > 0, kept, np.inf).argmin()
        if kept[smallest] * total / kept.sum() >= np.ceil(least) - 1e-6:
            break
        kept[smallest] = 0
    return whole_counts(kept, np.array(total), noise=0)


def _diagnostics(result: Result, labelled: Integers, suspect: Flags) -> tuple[SiteDiagnostics, ...]:
    def accuracy(name: str, site: int) -> float | None:
        if name not in result.values or labelled[site] < max(2 * result.noise[name], 1):
            return None
        return float(np.clip(result[name][site] / labelled[site], 0, 1))

    return tuple(
        SiteDiagnostics(
            suspect=bool(suspect[site]),
            tested=0 if accuracy("site_right", site) is None else int(labelled[site]),
            accuracy_alone=accuracy("site_right_alone", site),
            accuracy_together=accuracy("site_right", site),
            kept_own_model="site_kept_own" in result.values and bool(result["site_kept_own"][site]),
        )
        for site in range(len(labelled))
    )
