"""Classes from a few labels: EM from the classes' means, and a discriminant beside it.

EM runs under a few *designs*. Each is a choice of hyperparameters: a form of covariance, and the labels' weight α.
"""

import math
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import scipy  # which loads its slower parts when they are first used

from s2cfcm_common.arrays import Flags, Floats
from s2cfcm_common.clustering.grouping import means
from s2cfcm_common.mixture import em, gaussian, priors
from s2cfcm_common.mixture.em import Mixture
from s2cfcm_common.mixture.predictor import softmax
from s2cfcm_common.mixture.priors import Form, LabelSums
from s2cfcm_common.queries.algorithms import Steps, finished, together
from s2cfcm_common.settings.method import Metric
from s2cfcm_coordinator.plan import label_noise
from s2cfcm_coordinator.rows import discriminant
from s2cfcm_coordinator.rows.candidates import partitions
from s2cfcm_coordinator.rows.cells import MAX_CELLS, Microclusters, fine_mixture
from s2cfcm_coordinator.rows.cohort import FIRST_MOMENTS, STAGE_SHARE, STEP_SHARE, Cohort, SiteEffects
from s2cfcm_coordinator.rows.discriminant import Regression
from s2cfcm_coordinator.rows.pooling import Candidate, descend, with_own_weights
from s2cfcm_coordinator.rows.screening import Suspicion, screen
from s2cfcm_coordinator.rows.shares import site_shares
from s2cfcm_coordinator.rows.spare import class_distances, spare_prototypes

# Each design's metric, and its multiple of the usual α.
_DESIGNS: tuple[tuple[Metric, float], ...] = (
    ("mahalanobis", 1),  # classes are clusters
    ("mahalanobis", 5),  # classes are not clusters, so unlabelled objects mislead
    ("cluster_mahalanobis", 1),  # classes differ in their spread
)
_MARGIN = 0.5  # in summed Brier score, by which another design must beat the first, since few labels choose badly


@dataclass(frozen=True)
class Classified:
    cohort: Cohort  # without any sites that were set aside
    suspicions: list[Suspicion]
    candidates: list[Candidate]
    margins: list[float]  # by which each must beat the usual design
    regression: Regression | None
    labels: LabelSums
    cells: Microclusters | None


def classify(cohort: Cohort, overall: Mixture, pooled: Candidate | None = None) -> Steps[Classified]:
    """Fit the candidates and the discriminant. `pooled` is the federation's model, if the cohort is one family."""
    method = cohort.plan.method
    classes = len(cohort.classes)
    spare = 0 if method.clusters == "auto" else method.clusters - classes
    most = min(MAX_CELLS, classes * (method.model.prototypes or MAX_CELLS))
    fine = fine_mixture(cohort, overall, None, classes + spare if spare else 0, most, STAGE_SHARE / 2)
    cells, (trial, everyones, suspicions) = yield from together(
        fine if spare or not cohort.budgeted else finished(None), _trial(cohort, overall, pooled)
    )
    cohort = cohort.without(own.site for own in suspicions)
    start = trial.mixture
    offsets = None if cohort.offsets is None else trial.effects.offsets

    # The labels are summed again: on the clusters' own scale, which is finer, and without offsets or suspect sites.
    blending = method.model.prototypes != 1 and not cohort.budgeted and method.model.supervision != 0
    count = max(float(everyones.counts.sum()), 1.0)
    labels, shape = yield from together(
        sum_labels(cohort, start, offsets, by_site=not cohort.alike and not cohort.budgeted),
        discriminant.curvature(cohort, cells, offsets, count) if blending and cells else finished(None),
    )
    if suspicions:
        kept = _still_labelled(cohort, everyones, labels)
        if 1 < kept.sum() < len(kept):
            cohort = replace(cohort, classes=tuple(compress(cohort.classes, kept)))
            labels = labels.of_classes(kept)
    extra = overall.prototypes[:0] if pooled else (yield from spare_prototypes(cohort, cells, labels))

    designs = _designs(cohort, labels)
    candidates = [_start(cohort, overall, labels, extra, form, supervision, offsets) for form, supervision in designs]
    if cells and not len(extra):
        candidates.append(_from_cells(cohort, cells, labels, candidates[0]))
    if pooled:
        candidates.append(replace(candidates[0], mixture=replace(candidates[0].mixture, centres=start.centres)))
    candidates, regression = yield from together(
        descend(cohort, candidates, "refit" if suspicions else "pool", discriminant.STEPS, STAGE_SHARE),
        discriminant.regress(cohort, shape, offsets, labels.shares, count) if shape else finished(None),
    )
    # Among the starts of one design, J decides.
    by_objective = sorted(candidates, key=lambda own: -own.objective)
    candidates = list({(own.form, own.supervision): own for own in by_objective}.values())
    margins = [designs[candidate.form, candidate.supervision] for candidate in candidates]
    return Classified(cohort, suspicions, candidates, margins, regression, labels, cells)


def sum_labels(
    cohort: Cohort, mixture: Mixture, offsets: Floats | None = None, by_site: bool = False
) -> Steps[LabelSums]:
    wanted = (*FIRST_MOMENTS, "site_mass") if by_site else FIRST_MOMENTS
    effects = SiteEffects(offsets=offsets)
    result = yield from cohort.e_step(mixture, effects, wanted, 2 * STEP_SHARE, priors.CERTAIN, "labelled")
    # A class is named only if enough objects hold it, so a lower count is noise.
    mass = np.maximum(result["mass"], cohort.min_support)
    moments = gaussian.Moments(mass, result["weight"], result["first"], mixture.whitening)
    sums = LabelSums.of(mixture, em.Statistics(moments, result["counts"]), result.noise["first"])
    return replace(sums, by_site=result.values.get("site_mass"))


def _still_labelled(cohort: Cohort, everyones: LabelSums, labels: LabelSums) -> Flags:
    """(classes,): all but those that only sites which were set aside hold."""
    if everyones.by_site is None:
        return np.ones(len(labels.counts), np.bool_)
    least = max(cohort.min_support, 0.5) + labels.noise
    kept: Flags = (labels.counts > least) | (everyones.by_site[~cohort.included].max(0) < least + labels.noise)
    return kept


def _trial(
    cohort: Cohort, overall: Mixture, pooled: Candidate | None
) -> Steps[tuple[Candidate, LabelSums, list[Suspicion]]]:
    """Two rounds of the usual design, with and without offsets, which show the sites to set aside."""
    start = priors.repeated(overall, len(cohort.classes))
    labels = yield from sum_labels(cohort, start, by_site=not (cohort.budgeted or pooled))
    sums = replace(labels, by_site=None)
    form, supervision = next(iter(_designs(cohort, labels)))
    variants = [None] if cohort.offsets is None else [None, cohort.offsets]
    extra = overall.prototypes[:0]
    candidates = [_start(cohort, overall, sums, extra, form, supervision, offsets) for offsets in variants]
    if pooled:  # a family's few labels may miss a class, which the pooled model knows roughly
        candidates = [replace(own, mixture=replace(own.mixture, centres=pooled.mixture.centres)) for own in candidates]
    candidates = yield from descend(cohort, candidates, "pool", 1, STEP_SHARE / 2)
    candidates, suspicions = yield from together(
        descend(cohort, candidates, "pool", 1, STEP_SHARE),
        finished([]) if pooled else screen(cohort, candidates[0], labels),
    )
    return candidates[0], labels, suspicions


def _designs(cohort: Cohort, labels: LabelSums) -> dict[tuple[Form, float], float]:
    """Each form and α to try, with its margin. Whatever the settings fix is the same in all."""
    model = cohort.plan.method.model
    usual = priors.usual_supervision(cohort.total, float(labels.counts.sum()))
    numbers = sum(variable.is_number for variable in cohort.variables)
    shrinkage = priors.USUAL_FORM.shrinkage if model.shrinkage is None else model.shrinkage
    designs: dict[tuple[Form, float], float] = {}
    for metric, multiple in _DESIGNS[:1] if cohort.budgeted else _DESIGNS:
        form = Form(model.metric or metric, shrinkage)
        supervision = multiple * usual if model.supervision is None else model.supervision
        if form.shared or not designs or form.is_affordable(numbers, len(cohort.classes), cohort.total):
            designs.setdefault((form, supervision), _MARGIN if designs else 0.0)
    return designs


def _start(
    cohort: Cohort,
    overall: Mixture,
    labels: LabelSums,
    extra: Floats,
    form: Form,
    supervision: float,
    offsets: Floats | None,
) -> Candidate:
    """Start a candidate from the classes' means, and the `extra` prototypes of groups that nobody labelled."""
    method = cohort.plan.method
    numbers = overall.numbers
    padded = LabelSums(
        np.concatenate([labels.counts, np.zeros(len(extra))]),
        np.vstack([labels.centres, extra[:, :numbers]]),
        np.vstack([labels.levels, labels.counts.mean() * extra[:, numbers:]]),
        labels.noise,
    )
    mixture, prior = priors.from_labels(overall, cohort.variables, padded, supervision, form, cohort.total)
    mixture = replace(mixture, fuzziness=method.model.fuzziness or 1.0)
    noise = label_noise(method)
    pull = math.log((1 - noise) * (len(cohort.classes) - 1) / noise) if supervision else 0.0
    effects = with_own_weights(cohort, mixture, offsets)
    if labels.by_site is not None:
        expected = np.pad(site_shares(cohort, labels) * cohort.labelled[:, None], [(0, 0), (0, len(extra))])
        pooled = softmax(mixture.log_weights) * mixture.clusters
        weights = pooled + supervision * expected
        effects = replace(effects, prior_weights=weights, log_weights=em.log_shares(weights))
    return Candidate(mixture, prior, form, effects, pull, supervision)


def _from_cells(cohort: Cohort, cells: Microclusters, labels: LabelSums, candidate: Candidate) -> Candidate:
    """The same design from the cells' own groups, each given to the class whose mean is nearest.

    A few noisy or wrong labels give poor means, but enough to tell which group is which.
    """
    mixture = candidate.mixture
    ways = partitions(cohort, cells, mixture.clusters, thorough=False)
    if not ways:
        return candidate
    centres = means(cells.centres, cells.mass, ways[0])
    distances = class_distances(cohort, cells, labels, centres)
    centres = centres[scipy.optimize.linear_sum_assignment(labels.worth[:, None] * distances)[1]]
    return replace(candidate, mixture=replace(mixture, centres=centres[:, : mixture.numbers]))
