"""Which sites to set aside: those whose objects or labels the pooled model fits far worse than the others'."""

import math
from dataclasses import dataclass

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.mixture import priors
from s2cfcm_common.queries.classes import HoldOut, Validate
from s2cfcm_coordinator.aggregation import Result, Steps, ask, finished, together
from s2cfcm_coordinator.rows.cohort import Cohort
from s2cfcm_coordinator.rows.pooling import Candidate

_PRIOR_LOG_ODDS = 3.0  # that a site is sound
_ACCURACY_SPREAD = 0.12  # between sound sites
_SURPRISE_SPREAD = 0.15  # likewise, in bits
_FAULTY_SURPRISE = 1.0  # bits: objects twice as far, in squared distance


@dataclass(frozen=True)
class Suspicion:
    site: int
    reason: str


def screen(cohort: Cohort, candidate: Candidate, labelled: Integers, share: float) -> Steps[list[Suspicion]]:
    """The suspect sites, who must be a minority. `labelled` counts each site's labels, if they are to be tested."""
    if cohort.sites < 3 or cohort.plan.method.model.selectivity == 0:
        return []
    wanted = "mass", "surprise", "site_mass", "site_surprise"
    fit, tests = yield from together(
        cohort.e_step(candidate.mixture, candidate.effects, wanted, share / 2),
        _test_labels(cohort, candidate, share / 2) if np.count_nonzero(labelled) > 2 else finished(None),
    )
    excess, by_objects = _objects_evidence(cohort, fit, candidate.mixture.numbers)
    by_labels = np.zeros(cohort.sites) if tests is None else _labels_evidence(tests, labelled, len(cohort.classes))
    # Either fault is enough, so the larger ratio decides.
    log_odds = np.logaddexp(by_objects, by_labels) - _PRIOR_LOG_ODDS
    worst = np.argsort(-log_odds, kind="stable")[: min((cohort.sites - 1) // 2, int((log_odds > 0).sum()))]
    suspicions = []
    for site in worst.tolist():
        if by_objects[site] > min(by_labels[site], _PRIOR_LOG_ODDS):
            reason = (
                f"Its objects lie {2 ** (excess[site] / 2):.1f} times as far from their clusters as the other sites' do, "
                "so its peers set it aside. Check its columns' order, names and units."
            )
        else:
            reason = (
                "Its labels contradict the other sites', though its objects are like theirs, so its peers set it aside. "
                "Check how it codes its classes."
            )
        suspicions.append(Suspicion(site, reason))
    return suspicions


def hold_out(candidate: Candidate, inverse_root: Floats | None = None) -> HoldOut:
    leverages = priors.leverages(candidate.mass, candidate.prior, candidate.supervision)
    if not candidate.form.shared:
        # An object also widens its cluster's own covariance towards itself, which shortens its distance as much.
        objects = candidate.mass + candidate.prior.numbers.covariance_strength
        leverages = np.minimum(leverages + (candidate.mixture.whitening.shape[-1] / 2 + 1) / objects, 1)
    return HoldOut(leverages, np.empty((0, 0)) if inverse_root is None else inverse_root)


def _test_labels(cohort: Cohort, candidate: Candidate, share: float) -> Steps[Result]:
    # A site's own mixing weights lean towards its own labels, right or wrong, so the federation's are used.
    effects = type(candidate.effects)(offsets=candidate.effects.offsets)
    held, none = hold_out(candidate), np.empty(0)
    queries = [Validate(own, (), held, none, none, none) for own in effects.mixtures(candidate.mixture, cohort.sites)]
    return (yield from ask(queries, share, cohort.classes))


def _objects_evidence(cohort: Cohort, fit: Result, numbers: int) -> tuple[Floats, Floats]:
    """How much further each site's objects lie than is usual in their clusters, in bits; and the log ratio for a fault."""
    usual = fit["surprise"] / np.maximum(fit["mass"], 1 + fit.noise["mass"])
    mass = np.maximum(fit["site_mass"], 0) + 1e-9 * np.maximum(fit["mass"], 1)
    sizes = np.maximum(cohort.sizes, 1)
    excess = fit["site_surprise"] / sizes - mass @ usual / mass.sum(1)
    excess = np.where(cohort.sizes > 0, excess - np.median(excess[cohort.sizes > 0]), 0)
    variances = _SURPRISE_SPREAD**2 + 1 / sizes + (fit.noise["site_surprise"] / sizes) ** 2
    return excess, _log_ratio(excess, 0, variances, _FAULTY_SURPRISE, variances + (_FAULTY_SURPRISE / 2) ** 2)


def _labels_evidence(tests: Result, labelled: Integers, classes: int) -> Floats:
    """The log ratio for wrong labels, from how many each site got right beside the others."""
    tested = np.maximum(labelled, 1)
    accuracy = np.clip(tests["site_right"] / tested, 0, 1)
    noise = (tests.noise["site_right"] / tested) ** 2
    # No site outvotes the rest by its size.
    say = np.minimum(labelled, np.median(labelled[labelled > 0]))
    usual = (say @ accuracy - say * accuracy + 1) / (say.sum() - say + 2)
    wrong = np.minimum((1 - usual) / (classes - 1), usual)
    sound_variance = usual * (1 - usual) * (1 / tested + 1 / (say.sum() - say + 2)) + noise + _ACCURACY_SPREAD**2
    wrong_variance = wrong * (1 - wrong) / tested + noise + _ACCURACY_SPREAD**2
    return np.where(labelled > 0, _log_ratio(accuracy, usual, sound_variance, wrong, wrong_variance), -math.inf)


def _log_ratio(
    value: Floats, sound: Floats | float, sound_variance: Floats, faulty: Floats | float, faulty_variance: Floats
) -> Floats:
    """Of two normal densities. A value beyond the sound mean, away from the faulty one, counts as that mean."""
    value = np.where((value - sound) * (faulty - sound) < 0, sound, value)
    squares = (value - sound) ** 2 / sound_variance - (value - faulty) ** 2 / faulty_variance
    ratio: Floats = (squares + np.log(sound_variance / faulty_variance)) / 2
    return ratio
