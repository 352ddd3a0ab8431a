"""Which sites to set aside: those whose objects or labels the pooled model fits far worse than the others'."""

import math
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from s2cfcm_common.arrays import Flags, Floats
from s2cfcm_common.mixture import priors
from s2cfcm_common.mixture.priors import LabelSums
from s2cfcm_common.names import listed
from s2cfcm_common.queries.algorithms import Result, Steps, ask, finished, together
from s2cfcm_common.queries.classes import HoldOut, SiteHits
from s2cfcm_coordinator.rows.cohort import SCALARS_SHARE, Cohort, SiteEffects
from s2cfcm_coordinator.rows.pooling import Candidate

_PRIOR_LOG_ODDS = 3.0  # that a site is sound
_SPREAD = 0.12  # between sound sites: in their accuracy, and in bits until the sites themselves show more
_FAULTY_SURPRISE = 1.0  # bits: objects twice as far, in squared distance
_FAR = 4.0  # times the usual site's mean squared distance from the centre; a site of one class alone stays below it
_MAX_SUSPECT_SHARE = 0.8  # of the objects
_SET_ASIDE = "so its peers set it aside"


@dataclass(frozen=True)
class Suspicion:
    site: int
    reason: str
    of_labels: bool = False  # its objects are like the others'


def far_sites(cohort: Cohort) -> list[Suspicion]:
    """Find the sites whose means lie so far from the rest that no model need be fitted to tell."""
    if not (cohort.site_means and _room(cohort)):
        return []
    distances = cohort.site_means.distances()
    squares = 1 + (distances**2).mean(1)
    suspicions = []
    for site in _worst(cohort, np.log(squares / np.median(squares) / _FAR)):
        furthest = [cohort.variables[place].name for place in np.argsort(-distances[site], kind="stable")[:3]]
        reason = (
            f"Its means lie {math.sqrt(squares[site] - 1):.1f} standard deviations from the other sites', most in "
            f"{listed(furthest)}, {_SET_ASIDE}. Check its columns' order, names and units."
        )
        suspicions.append(Suspicion(site, reason))
    return suspicions


def screen(cohort: Cohort, candidate: Candidate, labels: LabelSums | None = None) -> Steps[list[Suspicion]]:
    """Find the sites whose objects or labels the candidate fits badly."""
    if not _room(cohort):
        return []
    wanted = "mass", "surprise", "site_mass", "site_surprise"
    fit, by_labels = yield from together(
        cohort.e_step(candidate.mixture, candidate.effects, wanted, SCALARS_SHARE / 2),
        _test_labels(cohort, candidate, labels) if labels else finished(-math.inf),
    )
    excess, by_objects = _objects_evidence(cohort, fit)
    # The objects may be faulty, or the labels, or both.
    log_odds = np.logaddexp(np.logaddexp(by_objects, by_labels), by_objects + by_labels) - _PRIOR_LOG_ODDS
    suspicions = []
    for site in _worst(cohort, log_odds):
        if by_objects[site] > 0:
            reason = (
                f"Its objects lie {2 ** (excess[site] / 2):.1f} times as far from their clusters as the other "
                f"sites' do, {_SET_ASIDE}. Check its columns' order, names and units."
            )
        else:
            reason = (
                f"Its labels contradict the other sites', though its objects are like theirs, {_SET_ASIDE}. "
                "Check how it codes its classes."
            )
        suspicions.append(Suspicion(site, reason, of_labels=by_objects[site] <= 0))
    return suspicions


def _room(cohort: Cohort) -> int:
    """How many more sites can be set aside, while those that remain are a majority."""
    if cohort.plan.method.model.selectivity == 0:
        return 0
    return (cohort.sites - 1) // 2 - int((~cohort.included).sum())


def _worst(cohort: Cohort, log_odds: Floats) -> list[int]:
    """The sites that are likelier faulty than not, worst first. One that holds most of the objects never is."""
    doubted = cohort.included & (log_odds > 0) & (cohort.sizes < _MAX_SUSPECT_SHARE * cohort.total)
    return [site for site in np.argsort(-log_odds, kind="stable").tolist() if doubted[site]][: _room(cohort)]


def hold_out(candidate: Candidate, inverse_root: Floats | None = None) -> HoldOut:
    leverages = priors.leverages(candidate.mixture, candidate.mass, candidate.prior, candidate.supervision)
    if not candidate.form.shared:
        # An object also widens its cluster's own covariance towards itself, which shortens its distance as much.
        objects = candidate.mass + candidate.prior.numbers.tying
        leverages = np.minimum(leverages + (candidate.mixture.whitening.shape[-1] / 2 + 1) / objects, 1)
    return HoldOut(leverages, np.empty((0, 0)) if inverse_root is None else inverse_root)


def _test_labels(cohort: Cohort, candidate: Candidate, labels: LabelSums) -> Steps[Floats | float]:
    """Return the log likelihood ratio that each site's labels are wrong."""
    sole = _sole_holders(cohort, labels)
    tested = sole.sum(0) == 0  # labels of a class that one site holds can agree with nothing but themselves
    labelled = np.where(cohort.included, cohort.labelled, 0.0)
    if tested.sum() < 2 or np.count_nonzero(labelled) < 2:
        return -math.inf
    # A site's own mixing weights lean towards its own labels, right or wrong, so the federation's are used.
    mixture = replace(candidate.mixture, log_weights=np.where(tested, candidate.mixture.log_weights, -priors.CERTAIN))
    mixtures = SiteEffects(offsets=candidate.effects.offsets).mixtures(mixture, cohort.sites)
    # Sites that differ may each know a part of a class, so only half of their own labels' pull is taken out.
    counts = labels.counts if cohort.alike else 2 * labels.counts
    if cohort.budgeted:  # which needs so many labels that one site's hardly flatter it
        counts = counts[:0]
    queries = [SiteHits(own, tuple(compress(cohort.classes, ~tested)), counts) for own in mixtures]
    hits = yield from ask(queries, SCALARS_SHARE / 2, cohort.classes)
    if not tested.all():
        labelled = np.clip(hits["site_hits"].sum(1), 0, labelled)
    # Among like sites, a class of its own is itself a sign of another coding.
    odd = np.where(sole.any(1) & cohort.alike, _PRIOR_LOG_ODDS / 2, 0)
    return _labels_evidence(hits, labelled, int(tested.sum())) + odd


def _sole_holders(cohort: Cohort, labels: LabelSums) -> Flags:
    """(sites, classes): whether a site holds nearly all of a class's labels."""
    if labels.by_site is None:
        return np.zeros((cohort.sites, len(labels.counts)), np.bool_)
    # Each estimate of the others' labels is noisy, so their mean is used.
    others = (labels.counts + labels.by_site.sum(0)) / 2 - labels.by_site
    least = max(cohort.min_support, 1)
    sole: Flags = (labels.by_site > least) & (others < np.minimum(least, labels.by_site / 4))
    return sole


def _objects_evidence(cohort: Cohort, fit: Result) -> tuple[Floats, Floats]:
    """How much further each site's objects lie than is usual in their clusters, in bits; and a fault's log ratio."""
    usual = fit["surprise"] / np.maximum(fit["mass"], 1 + fit.noise["mass"])
    mass = np.maximum(fit["site_mass"], 0) + 1e-9 * np.maximum(fit["mass"], 1)
    sizes = np.maximum(cohort.sizes, 1)
    judged = cohort.included & (cohort.sizes > 0)
    excess = fit["site_surprise"] / sizes - mass @ usual / mass.sum(1)
    excess = np.where(judged, excess - np.median(excess[judged]), 0)
    sampling = 1 / sizes + (fit.noise["site_surprise"] / sizes) ** 2
    # Sound sites differ too, and each is judged by how much the others do.
    squares = np.where(judged, np.clip(excess**2 - sampling, 0, _FAULTY_SURPRISE**2 / 4), 0)
    variances = sampling + (2 * _SPREAD**2 + squares.sum() - squares) / (1 + judged.sum())
    return excess, _log_ratio(excess, 0, variances, _FAULTY_SURPRISE, variances + (_FAULTY_SURPRISE / 2) ** 2)


def _labels_evidence(tests: Result, labelled: Floats, classes: int) -> Floats:
    """The log ratio for wrong labels, from how many each site got right beside the others."""
    right, wrong = tests["site_hits"].T
    tested = np.maximum(labelled, 1)
    accuracy = np.clip((1 + (right - wrong) / tested) / 2, 0, 1)
    noise = (tests.noise["site_hits"] / tested) ** 2 / 2
    if np.count_nonzero(labelled) < 2:
        return np.full(len(labelled), -math.inf)
    # No site outvotes the rest by its size.
    votes = np.minimum(labelled, np.median(labelled[labelled > 0]))
    usual = (votes @ accuracy - votes * accuracy + 1) / (votes.sum() - votes + 2)
    faulty = np.minimum((1 - usual) / (classes - 1), usual)
    sound_variance = usual * (1 - usual) * (1 / tested + 1 / (votes.sum() - votes + 2)) + noise + _SPREAD**2
    faulty_variance = faulty * (1 - faulty) / tested + noise + _SPREAD**2
    return np.where(labelled > 0, _log_ratio(accuracy, usual, sound_variance, faulty, faulty_variance), -math.inf)


def _log_ratio(
    value: Floats, sound: Floats | float, sound_variance: Floats, faulty: Floats | float, faulty_variance: Floats
) -> Floats:
    """The log ratio of two normal densities, faulty over sound. A value on the far side of `sound` counts as it."""
    value = np.where((value - sound) * (faulty - sound) < 0, sound, value)
    squares = (value - sound) ** 2 / sound_variance - (value - faulty) ** 2 / faulty_variance
    ratio: Floats = (squares + np.log(sound_variance / faulty_variance)) / 2
    return ratio
