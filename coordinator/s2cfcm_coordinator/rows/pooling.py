"""The pool stage: EM on the sums of all sites, for a few candidate models side by side."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import rel_entr

from s2cfcm_common.arrays import Floats
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.mixture import em, gaussian, priors
from s2cfcm_common.mixture.em import Mixture, Prior
from s2cfcm_common.mixture.predictor import softmax
from s2cfcm_common.mixture.priors import Form
from s2cfcm_common.queries.algorithms import Result, Step, Steps, together
from s2cfcm_coordinator.rows.cohort import MOMENTS, STEP_SHARE, Cohort, SiteEffects
from s2cfcm_coordinator.rows.contrasts import HIGH_NMI, mutual_information, site_nmi

_POOLING = 2.0  # times a site's size: the strength of the prior on its mixing weights, beside offsets
MIN_RUNNING = 3  # candidates: those of each kind of site effect that start, and those that halving always spares
_BIMODAL = 4.0  # squared deviations: two equal Gaussians that lie nearer have a single mode
_OFFSET_PRECISION = 1.0  # of the prior on a site's offsets, on a scale where the numbers' variance is 1


@dataclass(frozen=True)
class Candidate:
    mixture: Mixture
    prior: Prior
    form: Form
    effects: SiteEffects = field(default_factory=SiteEffects)
    pull: float = 0.0  # the cost, in nats, of a labelled object in another class's cluster
    supervision: float = 0.0
    # The rest come from its last E-step.
    terms: dict[str, float] = field(default_factory=dict)  # of J
    bic: float = math.inf
    mass: Floats = field(default_factory=lambda: np.empty(0))
    thin: bool = False  # whether a cluster holds too few objects
    rounds: int = 0
    settled: bool = False
    leads: bool = False  # whether its J is the last that was reported
    before: "Candidate | None" = None  # as it was when J was measured

    @property
    def objective(self) -> float:
        return sum(self.terms.values()) if self.terms else math.inf

    @property
    def rank(self) -> tuple[bool, float]:
        return self.thin, self.bic

    def penalty(self, cohort: Cohort) -> float:
        """The BIC's penalty for the parameters."""
        clusters, numbers = self.mixture.centres.shape
        sites = int(cohort.included.sum())
        rates = self.mixture.log_rates.shape[1] - (len(cohort.variables) - numbers)
        parameters = clusters * (numbers + rates) + self.form.parameters(numbers)
        parameters += max(clusters - 2, 0) * (numbers + rates + 1) * (cohort.strictness - 1)
        parameters += (clusters - 1) * (1 if self.effects.log_weights is None else sites)
        if self.effects.offsets is not None:
            parameters += (sites - 1) * numbers
        penalty = float(parameters) * math.log(cohort.total)
        if cohort.counting:
            penalty += self.overlap_cost(cohort)
        if self.form.shared:
            return penalty
        # A cluster's own covariance is tied to the shared one, so it pays only for what its objects add to that.
        objects = cohort.total * np.exp(self.mixture.log_weights)
        prior = self.prior.numbers
        added = self.form.parameters(numbers) * np.log1p(objects / prior.tying).sum()
        return penalty + float(added) + 2 * prior.tying_cost(self.mixture.whitening)

    def overlap_cost(self, cohort: Cohort) -> float:
        """The ICL's entropy penalty (Biernacki et al., 2000), for clusters with no valley in density between them.

        Such clusters fit a group's skew or its heavy tails, and are no groups themselves.
        """
        weights = softmax(self.mixture.log_weights)
        joined = (self.mixture.separations() < _BIMODAL) @ weights + weights
        return -2 * cohort.total * float(rel_entr(weights, joined).sum())


def one_cluster(cohort: Cohort) -> Steps[Mixture]:
    """All the objects as one cluster."""
    start = priors.overall(cohort.variables)
    result = yield from cohort.e_step(start, SiteEffects(), MOMENTS, STEP_SHARE)
    prior = priors.overall_prior(start, cohort.variables)
    return em.m_step(start, cohort.statistics(result, start), prior, result.noise["second"])


def with_own_weights(cohort: Cohort, mixture: Mixture, offsets: Floats | None) -> SiteEffects:
    """Unless the sites seem alike, each has its own mixing weights.

    Beside offsets they are drawn towards the federation's, or clusters would take up what else sets a site apart.
    """
    if cohort.alike:
        return SiteEffects(None, offsets)
    prior: Floats | float = 1.0
    if offsets is not None:
        prior = 1 + _POOLING * cohort.sizes[:, None] * np.exp(mixture.log_weights)
    return SiteEffects(np.tile(mixture.log_weights, (cohort.sites, 1)), offsets, prior)


def descend(
    cohort: Cohort, candidates: Sequence[Candidate], stage: str, rounds: int, share: float, halving: bool = False
) -> Steps[list[Candidate]]:
    """Up to `rounds` of EM, best by BIC first. With `halving`, the worse half drops out after each."""
    running = list(enumerate(candidates))
    dropped: list[tuple[int, Candidate]] = []
    leader = 0 if candidates[0].leads else -1
    limit = cohort.plan.method.max_rounds

    def moves(candidate: Candidate) -> bool:
        return not candidate.settled and candidate.rounds < limit

    for done in range(rounds):
        moving = [candidate for _, candidate in running if moves(candidate)]
        if not moving:
            break
        stepped = yield from together(*(_step(cohort, own, share / rounds / len(moving)) for own in moving))
        moved = iter(stepped)
        running = [(number, next(moved) if moves(own) else own) for number, own in running]
        running.sort(key=lambda pair: pair[1].rank)
        yield Step(stage, running[0][1].terms, running[0][0] != leader, _pooled_influence(cohort))
        leader = running[0][0]
        if halving and (done or cohort.budgeted):  # the first round measures only the starts
            count = 1 if cohort.budgeted else max(math.ceil(len(running) / 2), MIN_RUNNING)
            dropped += running[count:]
            running = running[:count]
    return [replace(own, leads=number == leader) for number, own in running + dropped]


def _step(cohort: Cohort, candidate: Candidate, share: float) -> Steps[Candidate]:
    """One round of EM: an E-step at the sites, and the M-step here."""
    mixture = candidate.mixture
    effects = candidate.effects
    prior = candidate.prior
    wanted: tuple[str, ...] = ("cost", *MOMENTS)
    if effects.log_weights is not None or effects.offsets is not None:
        wanted += ("site_mass",) if effects.offsets is None else ("site_mass", "site_gradient")
    result = yield from cohort.e_step(mixture, effects, wanted, share, candidate.pull)
    statistics = cohort.statistics(result, mixture)
    cost = float(result["cost"])
    terms = {
        "unsupervised": cost / cohort.total,
        "semi_supervised": prior.label_cost(mixture) / cohort.total,
        "collaborative": 0.0,
        "beta_entropy": 0.0,
        "shrinkage": (prior.shrinkage_cost(mixture) + _effects_cost(candidate)) / cohort.total,
    }
    fall = candidate.objective - sum(terms.values())
    noise = result.noise["cost"] / cohort.total
    if fall < 0 and not noise and candidate.before:  # the sites' own steps are not exact, so one can overshoot
        return replace(candidate.before, settled=True)
    mass = statistics.moments.mass
    thin = bool((mass + prior.numbers.strengths < cohort.least_mass(result)).any())
    thin = thin or (not candidate.pull and _hides_a_cluster(mixture))
    if thin and candidate.before and not (candidate.before.thin or candidate.pull):  # stop before a cluster is lost
        return replace(candidate.before, settled=True)
    measured = replace(
        candidate,
        terms=terms,
        bic=2 * cost + candidate.penalty(cohort) + _site_credit(cohort, result),
        mass=mass,
        thin=thin,
        rounds=candidate.rounds + 1,
        before=None,
    )
    moved = em.m_step(mixture, statistics, prior, result.noise["second"])
    least_fall = cohort.plan.method.tolerance * cohort.total
    settled = fall * cohort.total < max(least_fall, _objective_noise(result, mixture))
    # J's noise hides a slow drift that the centres show.
    strengths = np.maximum(mass + prior.numbers.strengths, 1)
    steps = gaussian.apply(mixture.whitening, moved.centres - mixture.centres)
    noise_in_steps = mixture.numbers * result.noise["first"] ** 2 * (1 / strengths).sum()
    settled = settled and strengths @ np.vecdot(steps, steps) <= 2 * max(least_fall, noise_in_steps)
    settled = settled and not cohort.budgeted  # whose rounds are few, and paid for
    return replace(
        measured, mixture=moved, effects=_site_step(candidate, moved, result), settled=settled, before=measured
    )


def _site_credit(cohort: Cohort, result: Result) -> float:
    """The BIC that clusters gain from the sites' own mixing weights by coinciding with the sites. It is added back.

    Such clusters may only fit how each site's spread differs, which offsets do not remove.
    """
    if not (cohort.counting and "site_mass" in result.values):
        return 0.0
    sizes = np.maximum(result["site_mass"][cohort.included], 0)
    return 2 * cohort.total * mutual_information(sizes) if (site_nmi(sizes) or 0) > HIGH_NMI else 0.0


def _hides_a_cluster(mixture: Mixture) -> bool:
    """Whether another cluster is likelier even at some cluster's own prototype."""
    likeliest = em.responsibilities(Tiles.of(mixture.prototypes), mixture).argmax(1)
    return bool((likeliest != np.arange(mixture.clusters)).any())


def _objective_noise(result: Result, mixture: Mixture) -> float:
    """How far noise moves the summed cost between rounds: its own, and what the noise in the parameters costs."""
    mass = np.maximum(result["mass"], 1)
    coordinates = mixture.numbers + mixture.log_rates.shape[1]
    prototypes = coordinates * result.noise["first"] ** 2 * (1 / mass).sum() / 2
    behind = mass if len(mixture.whitening) > 1 else mass.sum()
    covariances = mixture.whitening[0].size * result.noise["second"] ** 2 * np.sum(1 / behind) / 8
    return float(2 * result.noise["cost"] + prototypes + covariances)


def _site_step(candidate: Candidate, moved: Mixture, result: Result) -> SiteEffects:
    """Each site's mixing weights, and a Newton step for its offsets from the centres' new places."""
    effects = candidate.effects
    old = candidate.mixture
    if "site_mass" not in result.values:
        return effects
    mass = np.maximum(result["site_mass"], 0)
    log_weights = None if effects.log_weights is None else em.log_shares(mass + effects.prior_weights)
    if effects.offsets is None:
        return replace(effects, log_weights=log_weights)
    precisions = gaussian.precisions_of(old.whitening)
    unwhitening = gaussian.cholesky(gaussian.mean_precision(old.whitening))
    gradients = gaussian.apply(unwhitening, result["site_gradient"]) - _OFFSET_PRECISION * effects.offsets
    gradients -= mass @ gaussian.apply(precisions, moved.centres - old.centres)
    mass = mass + 1  # so that a site whose counts were all too thin to send still takes a short step
    hessians = np.tensordot(mass if len(precisions) > 1 else mass.sum(1, keepdims=True), precisions, 1)
    hessians += gaussian.from_diagonals(np.full(old.numbers, _OFFSET_PRECISION), precisions)
    steps = gaussian.apply(gaussian.inverse(hessians), gradients)
    return replace(effects, log_weights=log_weights, offsets=effects.offsets + steps)


def _effects_cost(candidate: Candidate) -> float:
    """The negative log prior of the mixing weights and the sites' offsets."""
    effects = candidate.effects
    if effects.log_weights is None:
        cost = em.weights_cost(candidate.prior.weights, candidate.mixture.log_weights)
    else:
        cost = em.weights_cost(np.broadcast_to(effects.prior_weights, effects.log_weights.shape), effects.log_weights)
    cost *= candidate.mixture.fuzziness  # as the objects' own cost of the weights is
    return cost if effects.offsets is None else cost + _OFFSET_PRECISION * float((effects.offsets**2).sum()) / 2


def _pooled_influence(cohort: Cohort) -> Floats:
    """The mean β that each site would get from the others, if all weighed their peers by size."""
    sizes = np.where(cohort.included, cohort.sizes, 0)
    inverses = 1 / np.maximum(sizes.sum() - sizes, 1e-9)
    influence: Floats = np.minimum(sizes * (inverses.sum() - inverses) / max(cohort.sites - 1, 1), 1)
    return influence
