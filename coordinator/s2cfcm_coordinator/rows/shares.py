"""The classes' shares at each site, and corrections for labels that are no random sample of the objects."""

from collections.abc import Sequence

import numpy as np
import scipy  # which loads its slower parts when they are first used
from scipy.special import chdtrc

from s2cfcm_common.arrays import Floats
from s2cfcm_common.errors import InputError
from s2cfcm_common.mixture import gaussian
from s2cfcm_common.mixture.em import Mixture
from s2cfcm_common.mixture.priors import LabelSums
from s2cfcm_common.names import fold, listed
from s2cfcm_common.queries.algorithms import Steps, ask
from s2cfcm_common.queries.classes import Margins, Strata
from s2cfcm_coordinator.rows.cohort import Cohort
from s2cfcm_coordinator.rows.differences import BEYOND_CHANCE
from s2cfcm_coordinator.rows.pooling import Candidate

_SIGNIFICANCE_IF_EVEN = 0.1  # a random sample seldom has as many labels of each class, so less evidence will do
_MIN_SHARE = 0.05  # of a class's share among the labels; a noisy estimate must not abolish a class
_CUTS = 2.0 ** np.arange(-2, 6)  # octaves of log odds, from near doubt to certainty


def site_shares(cohort: Cohort, labels: LabelSums) -> Floats:
    """Each site's shares of the classes by its labels, pooled as far as the sites agree (a beta-binomial model)."""
    assert labels.by_site is not None
    pooled = labels.counts / labels.counts.sum()
    totals = np.maximum(cohort.labelled, 1)[:, None]
    hidden = labels.by_site < max(cohort.min_support - labels.noise, 1e-9)
    counts = np.where(hidden, 0, labels.by_site)
    rest = np.maximum(totals - counts.sum(1, keepdims=True), 0)
    counts += np.where(hidden, rest * pooled, 0) / np.maximum(hidden @ pooled, 1e-9)[:, None]
    counts *= totals / counts.sum(1, keepdims=True)
    judged = cohort.included & (cohort.labelled > 0)
    pearson = ((counts - totals * pooled) ** 2 - np.where(hidden, 0, labels.noise**2)) / (totals * pooled)
    freedom = max(judged.sum() - 1, 1) * (len(pooled) - 1)
    correlation = (pearson[judged].sum() / freedom - 1) / max(float(totals[judged].sum()) / max(judged.sum(), 1) - 1, 1)
    strength = 1 / np.clip(correlation, 1e-3, 0.9) - 1
    shares: Floats = (counts + strength * pooled) / (totals + strength)
    return shares


def stated_prevalence(cohort: Cohort, classes: Sequence[str]) -> Floats | None:
    """These classes' shares, if the settings give the cohort's. One class may be left to take the rest."""
    stated = {fold(name): share for name, share in (cohort.plan.method.model.prevalence or {}).items()}
    if not stated:
        return None
    keys = list(map(fold, cohort.classes))
    rest = 1 - sum(stated.values())
    unstated = len(keys) - len(stated)
    if stated.keys() - set(keys) or unstated > 1 or (rest <= 0 if unstated else abs(rest) > 0.01):
        raise InputError(
            f"model.prevalence should give shares that add up to 1 for the classes {listed(cohort.classes) or '(none)'}"
            ", or for all of them but one. Correct its names and numbers."
        )
    return _normalised(np.array([stated.get(fold(name), rest) for name in classes]))


def estimated_prevalence(labels: LabelSums, overall: Mixture, mean: Floats) -> Floats | None:
    """The shares at which the classes' means make the objects' `mean`, unless the labels' own shares do so.

    This is the method of moments for a shift in the labels (Lipton, Wang and Smola, 2018).
    """
    shares = labels.shares
    worth = np.maximum(labels.worth, 1)
    centres = gaussian.apply(overall.whitening, labels.centres - mean)
    classes, numbers = centres.shape
    # Each mean's own sampling error lengthens it, and would pass for a gap.
    gram = centres @ centres.T - np.diag(numbers / worth)
    contrasts = np.eye(classes)[:-1] - np.eye(classes)[-1]
    strengths, axes = np.linalg.eigh(contrasts @ gram @ contrasts.T)
    errors = np.einsum("ca,cd,da->a", axes, contrasts / worth @ contrasts.T, axes) * numbers
    clear = strengths > errors / 2
    if not clear.any():
        return None
    strengths = strengths[clear]
    axes = axes[:, clear]
    errors = errors[clear]
    gaps = axes.T @ contrasts @ gram @ shares
    # Were the labels a random sample, their mean would miss the objects' by its sampling error alone.
    variances = (strengths + 2 * errors) * float(shares**2 @ (1 / worth))
    statistic = float((gaps**2 / variances).sum())
    significance = _SIGNIFICANCE_IF_EVEN if _are_even(labels) else chdtrc(1, BEYOND_CHANCE**2)
    if chdtrc(len(gaps), statistic) > significance:
        return None
    return _normalised(np.maximum(shares - contrasts.T @ axes @ (gaps / strengths), _MIN_SHARE * shares))


def label_strata(cohort: Cohort, candidate: Candidate) -> Steps[list[Strata] | None]:
    """Return weights for each site's labels, if those were chosen for being uncertain, as from "To label next".

    Such labels crowd the boundaries between classes. Unweighted, they misstate the accuracy.
    """
    if cohort.budgeted:
        return None
    queries = [Margins(own, _CUTS) for own in candidate.effects.mixtures(candidate.mixture, cohort.sites)]
    counts = yield from ask(queries, 0, cohort.classes, cohort.included)
    objects = np.maximum(counts["objects"], 0)
    labels = counts["labels"]
    if not _are_crowded(labels, objects / max(objects.sum(), 1), counts.noise["labels"]):
        return None
    # The share that is labelled can only fall as the margin grows.
    shares = np.maximum(labels, 0) / (objects + 1)
    shares = scipy.optimize.isotonic_regression(shares, weights=objects + 1, increasing=False).x
    shares = np.maximum(shares, 1 / np.cumsum(objects + 1)[-1] + shares[np.cumsum(objects) >= objects.sum() / 2][0] / 2)
    return [Strata(own, shares.min() / shares) for own in queries]


def _are_crowded(labels: Floats, shares: Floats, noise: float) -> bool:
    """Whether more labels lie below some cut than a random sample of the objects would put there."""
    total = max(labels.sum(), 1)
    below = np.cumsum(shares).clip(0, 1)
    variances = total * below * (1 - below) + noise**2 * np.arange(1, len(labels) + 1) + 1
    return bool(((np.cumsum(labels) - total * below) / np.sqrt(variances)).max() > BEYOND_CHANCE)


def _are_even(labels: LabelSums) -> bool:
    """Whether the classes' counts differ by no more than their noise, which sampling alone would seldom give."""
    return bool(labels.counts.std() <= max(2 * labels.noise, 0.5))


def _normalised(amounts: Floats) -> Floats:
    shares: Floats = amounts / amounts.sum()
    return shares
