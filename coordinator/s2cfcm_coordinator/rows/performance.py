"""Accuracy, sensitivity, specificity and AUC on held-out labels, from secure sums of counts."""

import math
from collections.abc import Sequence

import numpy as np

from s2cfcm_common.arrays import Floats
from s2cfcm_common.mixture.predictor import Predictor
from s2cfcm_common.queries.algorithms import Result, Steps, ask
from s2cfcm_common.queries.classes import HoldOut
from s2cfcm_common.queries.fitting import HeldOutCounts
from s2cfcm_coordinator.rows.cohort import SCALARS_SHARE, Cohort
from s2cfcm_coordinator.summary import ClassPerformance, Performance

_MAX_NOISE = 0.15  # the noise's standard deviation in a rate: about the sampling error of ten labels
_MAX_AUC_NOISE = 0.1  # likewise, since a useful AUC lies only from ½ to 1
_MIN_BINS = 8  # cost a middling AUC about 0.01
_MAX_CELLS = 1024  # in the histograms of all classes
_CUT_SCALE = 1.5  # in log odds: half of the cuts lie this near a class's share


def measure(
    cohort: Cohort, sizes: Floats, site_predictors: Sequence[Predictor], hold_outs: Sequence[HoldOut]
) -> Steps[Performance | None]:
    """Score each included site's predictor on its own held-out labels. None if noise would swamp the result.

    `sizes` are the clusters', in any unit.
    """
    classes = len(cohort.classes)
    shares = sizes[:classes] / sizes[:classes].sum()
    # With two classes, the second's histogram would mirror the first's.
    cuts = _cuts(shares[:1] if classes == 2 else shares, _bins(cohort))
    queries = [HeldOutCounts(*own, cuts, classes) for own in zip(site_predictors, hold_outs, strict=True)]
    result = yield from ask(queries, SCALARS_SHARE, cohort.classes, cohort.included)
    return from_counts(result, cohort.classes, shares, cohort.min_support, len(sizes) == 2)


def _bins(cohort: Cohort) -> int:
    """Each bin brings its own noise, so fewer labels get fewer."""
    if cohort.budgeted:
        return _MIN_BINS
    classes = len(cohort.classes)
    labels = float(cohort.labelled[cohort.included].sum()) / classes
    wanted = math.cbrt(labels / cohort.noise) * 2 if cohort.noise else math.inf
    return max(2 * int(min(wanted, _MAX_CELLS / classes) / 2), _MIN_BINS)


def _cuts(shares: Floats, bins: int) -> Floats:
    """(classes, bins − 1) probabilities: close together for a weak predictor, yet reaching far for a sure one."""
    steps = _CUT_SCALE * np.tan(np.pi * (np.arange(1, bins) / bins - 0.5))
    odds = shares[:, None] * np.exp(steps)
    cuts: Floats = odds / (odds + (1 - shares[:, None]))
    return cuts


def from_counts(
    result: Result, names: Sequence[str], shares: Floats, min_support: float, two_clusters: bool
) -> Performance | None:
    found, missed, false = result["calls"]
    noise = result.noise["calls"]
    least = max(math.ceil(min_support), 1)
    tested = np.maximum(np.round(found + missed), 0)
    tested[tested < least] = 0
    others = tested.sum() - tested
    if two_clusters:  # each error is then counted twice, with separate noise
        missed = (missed + false[::-1]) / 2
    missed = missed + (result["errors"] - missed.sum()) / (len(missed) + 1)  # least squares, given their own total
    if two_clusters:
        false = missed[::-1]

    sensitivities = _rates(missed, tested, least, noise)
    specificities = _rates(false, others, least, noise)
    known = ~np.isnan(sensitivities)

    # Classes with too few labels or errors count as one in the accuracy. If they still have too few, it omits them.
    thin = (~known | (missed < least)) & (tested > 0)
    thin_noise = noise * math.sqrt(thin.sum())
    thin_rate = _rates(missed[thin].sum(keepdims=True), tested[thin].sum(keepdims=True), least, thin_noise)
    recalls = np.where(thin, thin_rate, sensitivities)
    counted = ~np.isnan(recalls)
    if counted.sum() < 2:
        return None
    weights = shares[counted] / shares[counted].sum()
    behind = np.where(thin, tested[thin].sum(), tested)[counted]
    stratum_weights = np.where(thin[counted], weights[thin[counted]].sum(), weights)
    if noise * np.linalg.norm(stratum_weights / behind) > _MAX_NOISE:
        return None

    def shown(rate: float, total: float) -> float | None:
        return None if math.isnan(rate) or noise > _MAX_NOISE * total else float(rate)

    areas = [_auc(rest, own, result.noise["histograms"]) for rest, own in result["histograms"]]
    areas = areas * 2 if len(names) == 2 else areas
    classes = [
        ClassPerformance(
            name=name,
            share=float(shares[code]),
            tested=int(tested[code]),
            sensitivity=shown(sensitivities[code], tested[code]),
            specificity=shown(specificities[code], others[code]),
            auc=areas[code] if known[code] else None,
        )
        for code, name in enumerate(names)
    ]
    accuracy = min(float(weights @ recalls[counted]), 1)
    return Performance(tested=int(tested.sum()), accuracy=accuracy, baseline=float(weights.max()), classes=classes)


def _rates(errors: Floats, totals: Floats, least: int, noise: float) -> Floats:
    """The shares that are right. NaN where there are too few to be shared out, or to stand out from the noise."""
    right = totals - _supported(errors, totals, least)
    return np.where(totals >= 2 * max(least, noise), right / np.maximum(totals, 1), np.nan)


def _supported(counts: Floats, totals: Floats, least: int) -> Floats:
    """The nearest whole numbers such that neither they nor the rest of their totals lie from 1 to `least` − 1."""
    inner = np.clip(np.round(counts), least, totals - least)
    return np.select([counts < least / 2, counts > totals - least / 2], [0, totals], inner)


def _auc(others: Floats, members: Floats, noise: float) -> float | None:
    """Mann and Whitney's statistic, with ties within a bin. Cells that noise made negative stay so, to avoid bias."""
    totals = np.array([others.sum(), members.sum()])
    if totals.min() < 0.5:
        return None
    # A cell moves the AUC by its rank among the other side's objects, less the AUC: at most ⅓ in mean square.
    deviation = noise * math.sqrt(len(members) / 3) * np.linalg.norm(1 / totals)
    if deviation > _MAX_AUC_NOISE:
        return None
    beaten = np.cumsum(others) - others / 2
    return float(np.clip(members @ beaten / totals.prod(), 0, 1))
