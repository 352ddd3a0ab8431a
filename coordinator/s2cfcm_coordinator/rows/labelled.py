"""Classes from a few labels: EM from the classes' means, a discriminant beside it, and a blend on held-out labels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy  # which loads its slower parts when they are first used

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.features import indicator_columns
from s2cfcm_common.mixture import categorical, em, gaussian, priors
from s2cfcm_common.mixture.em import Mixture
from s2cfcm_common.mixture.predictor import Blend, Predictor, softmax
from s2cfcm_common.mixture.priors import Form, LabelSums
from s2cfcm_common.objective.classical import squared_distances
from s2cfcm_common.objective.grouping import means
from s2cfcm_common.queries.classes import Validate
from s2cfcm_common.queries.fitting import Objects
from s2cfcm_coordinator.aggregation import Result, Steps, ask, finished, together
from s2cfcm_coordinator.plan import unsupported
from s2cfcm_coordinator.rows import discriminant
from s2cfcm_coordinator.rows.cells import MAX_CELLS, Cells, fine_mixture
from s2cfcm_coordinator.rows.cohort import FIRST_MOMENTS, Cohort, SiteEffects
from s2cfcm_coordinator.rows.discriminant import Regression
from s2cfcm_coordinator.rows.pooling import Candidate, descend, with_own_weights
from s2cfcm_coordinator.rows.screening import Suspicion, hold_out, screen
from s2cfcm_coordinator.rows.unlabelled import MAX_FOUND, partitions
from s2cfcm_coordinator.supervision import label_noise

# A form, a multiple of the usual α, and the held-out Brier score by which it must beat the first.
_DESIGNS = (
    (priors.USUAL_FORM, 1.0, 0.0),  # classes are clusters
    (Form("mahalanobis", 0.3), 1.0, 0.5),  # too few objects to learn a full covariance
    (Form("mahalanobis", 0.01), 5.0, 0.5),  # classes are not clusters, so unlabelled objects mislead
    (Form("cluster_mahalanobis", 0.1), 1.0, 1.0),  # classes differ in their spread
)
_TRIAL_ROUNDS = 1
_SHARPNESSES = np.array([1, 0.5, 0.25, 0.1], float)
_GAINS = np.array([2, 4, 6, 9], float)
_WEIGHTS = np.array([0, 0.25, 0.5, 0.75, 1])
_SHARE_WEIGHT = 1.0
_GAP = 6.0  # standard deviations within a cell
_BLEND_PENALTY = 1.0
_SOFTENING_PENALTY = 0.3
_DOUBT = 0.7


@dataclass(frozen=True)
class Calibration:
    sharpness: float = 1.0
    gain: float = 0.0
    weight: float = 0.0


@dataclass(frozen=True)
class Classified:
    cohort: Cohort  # without any sites that were set aside
    suspicions: list[Suspicion]
    candidates: list[Candidate]
    margins: list[float]
    regression: Regression | None
    label_shares: Floats

    def predictors(
        self, mixtures: Sequence[Mixture], offsets: Floats | None, pooled: Mixture, calibration: Calibration
    ) -> list[Predictor]:
        """For sites with these mixtures and offsets. `pooled` is the federation's."""
        mixtures = [replace(own, fuzziness=own.fuzziness / calibration.sharpness) for own in mixtures]
        if not (self.regression and calibration.weight):
            return list(map(Predictor, mixtures))
        classes = len(self.label_shares)
        discriminants = discriminant.at_sites(self.regression.discriminant, offsets, len(mixtures))
        biases = [(own.log_weights - pooled.log_weights)[:classes] for own in mixtures]
        blends = [
            Blend(own, calibration.gain, bias, calibration.weight)
            for own, bias in zip(discriminants, biases, strict=True)
        ]
        return [Predictor(mixture, (blend,)) for mixture, blend in zip(mixtures, blends, strict=True)]


def classify(cohort: Cohort, overall: Mixture) -> Steps[Classified]:
    method, classes = cohort.plan.method, len(cohort.classes)
    spare = 0 if method.clusters == "auto" else method.clusters - classes
    blending = method.model.prototypes != 1 and not cohort.budgeted and method.model.supervision != 0
    most = min(MAX_CELLS, classes * (method.model.prototypes or MAX_CELLS))
    fine = fine_mixture(cohort, overall, None, 3 * (classes + spare) if spare else 2, most, 3, 0.15)
    cells, (trial, labels, suspicions) = yield from together(
        fine if spare or not cohort.budgeted else finished(None), _trial(cohort, overall)
    )
    cohort = cohort.without(own.site for own in suspicions)
    extra = yield from _spare_prototypes(cohort, cells, labels, spare)

    # The labels are summed again: on the clusters' own scale, which is finer, and without offsets or suspect sites.
    offsets = None if cohort.offsets is None else trial.effects.offsets
    count = max(float(labels.counts.sum()), 1.0)
    labels, shape = yield from together(
        sum_labels(cohort, trial.mixture, offsets, by_site=not cohort.alike and not cohort.budgeted),
        discriminant.curvature(cohort, cells, offsets, count) if blending else finished(None),
    )
    shares = (labels.counts + 1) / (labels.counts + 1).sum()
    designs = _designs(cohort, labels)
    candidates = [_start(cohort, overall, labels, extra, form, supervision, offsets) for form, supervision in designs]
    if cells and not len(extra):
        candidates.append(_from_cells(cohort, cells, labels, candidates[0]))
    candidates, regression = yield from together(
        descend(cohort, candidates, "refit" if suspicions else "pool", discriminant.STEPS, 0.22),
        discriminant.regress(cohort, shape, offsets, shares, count) if shape else finished(None),
    )
    # Of two starts of one design, J decides.
    by_objective = sorted(candidates, key=lambda own: -own.objective)
    candidates = list({(own.form, own.supervision): own for own in by_objective}.values())
    margins = [designs[candidate.form, candidate.supervision] for candidate in candidates]
    return Classified(cohort, suspicions, candidates, margins, regression, shares)


def calibrate(found: Classified) -> Steps[tuple[Candidate, Calibration]]:
    """The candidate and the blend that do best on held-out labels."""
    cohort, model = found.cohort, found.cohort.plan.method.model
    if cohort.budgeted:
        return found.candidates[0], Calibration()
    sharpnesses = _SHARPNESSES[:1] if model.fuzziness else _SHARPNESSES
    grid = (sharpnesses, _GAINS, _WEIGHTS) if found.regression else (sharpnesses, _GAINS[:1], _WEIGHTS[:1])
    results: list[Result] = yield from together(*(_validate(found, own, grid) for own in found.candidates))
    losses = np.array([result["brier"] for result in results])
    losses += np.array(found.margins)[:, None, None, None]
    losses += _BLEND_PENALTY * grid[2] + _SOFTENING_PENALTY * -np.log(sharpnesses)[:, None, None]
    # Few labels and noisy scores leave the best cell uncertain, so near-best ones are averaged.
    beliefs = softmax(-losses.ravel() / _DOUBT).reshape(losses.shape)
    best = int(beliefs.sum((1, 2, 3)).argmax())
    belief = beliefs[best] / beliefs[best].sum()
    sharpness = math.exp(belief.sum((1, 2)) @ np.log(sharpnesses))
    gain, weight = float(belief.sum((0, 2)) @ grid[1]), float(belief.sum((0, 1)) @ grid[2])
    return found.candidates[best], Calibration(sharpness, gain, weight if weight > 0.05 else 0.0)


def sum_labels(
    cohort: Cohort, mixture: Mixture, offsets: Floats | None = None, by_site: bool = False
) -> Steps[LabelSums]:
    wanted = (*FIRST_MOMENTS, "site_mass") if by_site else FIRST_MOMENTS
    result = yield from cohort.e_step(mixture, SiteEffects(offsets=offsets), wanted, 0.12, priors.CERTAIN, "labelled")
    # A class is named only if enough objects hold it, so a lower count is noise.
    mass = np.maximum(result["mass"], cohort.min_support)
    moments = gaussian.Moments(mass, result["weight"], result["first"], mixture.whitening)
    sums = LabelSums.of(mixture, em.Statistics(moments, result["counts"]), result.noise["first"])
    return replace(sums, by_site=result.values.get("site_mass"))


def _trial(cohort: Cohort, overall: Mixture) -> Steps[tuple[Candidate, LabelSums, list[Suspicion]]]:
    """A few rounds of the usual design, with and without offsets, which show the sites to set aside."""
    labels = yield from sum_labels(cohort, priors.repeated(overall, len(cohort.classes)))
    form, supervision = next(iter(_designs(cohort, labels)))
    variants = [None] if cohort.offsets is None else [None, cohort.offsets]
    extra = overall.prototypes[:0]
    candidates = [_start(cohort, overall, labels, extra, form, supervision, offsets) for offsets in variants]
    candidates = yield from descend(cohort, candidates, "pool", _TRIAL_ROUNDS, 0.04)
    candidates, suspicions = yield from together(
        descend(cohort, candidates, "pool", 1, 0.04), screen(cohort, candidates[0], 0.02)
    )
    return candidates[0], labels, suspicions


def _designs(cohort: Cohort, labels: LabelSums) -> dict[tuple[Form, float], float]:
    """Each form and α to try, with its margin. Whatever the settings fix is the same in all."""
    model, designs = cohort.plan.method.model, dict[tuple[Form, float], float]()
    usual = priors.usual_supervision(cohort.total, float(labels.counts.sum()))
    numbers = sum(variable.is_number for variable in cohort.variables)
    for form, multiple, margin in _DESIGNS[:1] if cohort.budgeted else _DESIGNS:
        if form.shared or len(cohort.classes) * form.parameters(numbers) < 2 * cohort.total:
            chosen = Form(model.metric or form.metric, form.shrinkage if model.shrinkage is None else model.shrinkage)
            designs.setdefault((chosen, multiple * usual if model.supervision is None else model.supervision), margin)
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
    """From the classes' means, and the `extra` prototypes of groups that nobody labelled."""
    method, numbers = cohort.plan.method, overall.numbers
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
        expected = np.pad(_site_shares(cohort, labels) * cohort.labelled[:, None], [(0, 0), (0, len(extra))])
        pooled = softmax(mixture.log_weights) * mixture.clusters
        effects = replace(effects, prior_weights=pooled + _SHARE_WEIGHT * supervision * expected)
        effects = replace(effects, log_weights=em.log_shares(effects.prior_weights))
    return Candidate(mixture, prior, form, effects, pull, supervision)


def _from_cells(cohort: Cohort, cells: Cells, labels: LabelSums, candidate: Candidate) -> Candidate:
    """The same design from the cells' own groups, each given to the class whose mean is nearest.

    A few noisy or wrong labels give poor means, but enough to tell which group is which.
    """
    mixture = candidate.mixture
    ways = partitions(cohort, cells, mixture.clusters, thorough=False)
    if not ways:
        return candidate
    centres = means(cells.centres, cells.mass, ways[0])
    distances = squared_distances(class_prototypes(cohort, labels) * cells.scales, centres * cells.scales)
    centres = centres[scipy.optimize.linear_sum_assignment(labels.worth[:, None] * distances)[1]]
    return replace(candidate, mixture=replace(mixture, centres=centres[:, : mixture.numbers]))


def _site_shares(cohort: Cohort, labels: LabelSums) -> Floats:
    """Each site's shares of the classes by its labels, pooled as far as the sites agree (a beta-binomial model)."""
    assert labels.by_site is not None
    pooled, totals = labels.counts / labels.counts.sum(), np.maximum(cohort.labelled, 1)[:, None]
    hidden = labels.by_site < max(cohort.min_support - labels.noise, 1e-9)
    counts = np.where(hidden, 0, labels.by_site)
    rest = np.maximum(totals - counts.sum(1, keepdims=True), 0)
    counts += rest * hidden * pooled / np.maximum(hidden @ pooled, 1e-9)[:, None]
    counts *= totals / counts.sum(1, keepdims=True)
    judged = cohort.included & (cohort.labelled > 0)
    pearson = ((counts - totals * pooled) ** 2 - labels.noise**2 * ~hidden) / (totals * pooled)
    freedom = max(judged.sum() - 1, 1) * (len(pooled) - 1)
    correlation = (pearson[judged].sum() / freedom - 1) / max(float(totals[judged].sum()) / max(judged.sum(), 1) - 1, 1)
    strength = 1 / np.clip(correlation, 1e-3, 0.9) - 1
    shares: Floats = (counts + strength * pooled) / (totals + strength)
    return shares


def _validate(found: Classified, candidate: Candidate, grid: tuple[Floats, Floats, Floats]) -> Steps[Result]:
    cohort, effects = found.cohort, candidate.effects
    mixtures = effects.mixtures(candidate.mixture, cohort.sites)
    held = hold_out(candidate, found.regression.inverse_root if found.regression else None)
    predictors = found.predictors(mixtures, effects.offsets, candidate.mixture, Calibration(weight=1.0))
    queries = [Validate(own.mixture, own.blends, held, *grid) for own in predictors]
    return (yield from ask(queries, 0, cohort.classes, cohort.included))


def _spare_prototypes(cohort: Cohort, cells: Cells | None, labels: LabelSums, spare: int) -> Steps[Floats]:
    """Starts for the clusters beyond the classes: as many as asked for, or any that stand apart with no labels."""
    if cells is None:
        return np.empty((0, labels.centres.shape[1] + labels.levels.shape[1]))
    if cohort.plan.method.clusters == "auto":
        return (yield from _unlabelled_groups(cohort, cells, float(labels.counts.sum())))
    return beside_classes(cohort, cells, labels, spare)


def beside_classes(cohort: Cohort, cells: Cells, labels: LabelSums, spare: int) -> Floats:
    """What is left of the cells' groups when each class has claimed one."""
    if not spare:
        return cells.centres[:0]
    count = len(labels.counts) + spare
    if not (ways := partitions(cohort, cells, count, thorough=True)):
        raise unsupported(count)
    centres = means(cells.centres, cells.mass, ways[0])
    distances = squared_distances(class_prototypes(cohort, labels) * cells.scales, centres * cells.scales)
    return np.delete(centres, scipy.optimize.linear_sum_assignment(distances)[1], axis=0)


def class_prototypes(cohort: Cohort, labels: LabelSums) -> Floats:
    return np.hstack([labels.centres, categorical.rates(labels.levels + 0.1, indicator_columns(cohort.variables))])


def _unlabelled_groups(cohort: Cohort, cells: Cells, labels: float) -> Steps[Floats]:
    """Groups of cells that stand well apart from the rest, and are too large to have escaped labelling by chance."""
    points = cells.centres * cells.scales
    doubt = points.shape[1] / cells.mass  # a small cell's centre is uncertain, the more so in many dimensions
    near = squared_distances(points, points) < _GAP**2 + doubt + doubt[:, None]
    count, groups = scipy.sparse.csgraph.connected_components(near)
    mass = np.bincount(groups, cells.mass)
    expected = mass * labels / np.maximum(mass.sum() - mass, 1)
    suspected = (expected > math.log(5 * count) + 2 * cohort.noise) & (count > 1)
    if not suspected.any():
        return cells.centres[:0]
    result, every = yield from together(*(_nearest(cohort, cells, groups, own) for own in ("labelled", cohort.objects)))
    # The cells moved after they were counted, and a group may have lost its objects to a neighbour.
    expected *= np.clip(every["mass"] / mass, 0, 1)
    suspected &= expected > math.log(5 * count) + 2 * cohort.noise
    empty = suspected & (result["mass"] < np.minimum(expected / 5, 0.5 + 2 * result.noise["mass"]))
    centres: Floats = means(cells.centres, cells.mass, groups)[empty][:MAX_FOUND]
    return centres


def _nearest(cohort: Cohort, cells: Cells, groups: Integers, objects: Objects) -> Steps[Result]:
    """How many of these objects lie nearest to each group."""
    nearest = priors.spherical(means(cells.centres, cells.mass, groups), cells.scales, 1.0)
    return (yield from cohort.e_step(replace(nearest, fuzziness=0.05), SiteEffects(), ("mass",), 0.01, objects=objects))
