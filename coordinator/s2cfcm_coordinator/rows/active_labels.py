"""Labels that were chosen for being uncertain, as from "To label next". Unweighted, they misstate the accuracy."""

import numpy as np
import scipy  # which loads its slower parts when they are first used

from s2cfcm_common.arrays import Floats
from s2cfcm_common.queries.algorithms import Steps, ask
from s2cfcm_common.queries.classes import Margins, Strata
from s2cfcm_coordinator.rows.cohort import Cohort
from s2cfcm_coordinator.rows.differences import BEYOND_CHANCE
from s2cfcm_coordinator.rows.pooling import Candidate

_CUTS = 2.0 ** np.arange(-2, 6)  # octaves of log odds, from near doubt to certainty


def label_strata(cohort: Cohort, candidate: Candidate) -> Steps[list[Strata] | None]:
    """Each site's weights, if the labels crowd the boundaries between classes more than the objects do."""
    if cohort.budgeted:
        return None
    queries = [Margins(own, _CUTS) for own in candidate.effects.mixtures(candidate.mixture, cohort.sites)]
    counts = yield from ask(queries, 0, cohort.classes, cohort.included)
    objects, labels = np.maximum(counts["objects"], 0), counts["labels"]
    if not _are_crowded(labels, objects / max(objects.sum(), 1), counts.noise["labels"]):
        return None
    # The share that is labelled can only fall as the margin grows.
    shares = np.maximum(labels, 0) / (objects + 1)
    shares = scipy.optimize.isotonic_regression(shares, weights=objects + 1, increasing=False).x
    shares = np.maximum(shares, 1 / np.cumsum(objects + 1)[-1] + shares[np.cumsum(objects) >= objects.sum() / 2][0] / 2)
    return [Strata(own, shares.min() / shares) for own in queries]


def _are_crowded(labels: Floats, shares: Floats, noise: float) -> bool:
    """Whether more labels lie below some cut than a random sample of the objects would put there."""
    total, below = max(labels.sum(), 1), np.cumsum(shares).clip(0, 1)
    variances = total * below * (1 - below) + noise**2 * np.arange(1, len(labels) + 1) + 1
    return bool(((np.cumsum(labels) - total * below) / np.sqrt(variances)).max() > BEYOND_CHANCE)
