"""A site's part in the counts behind sensitivity, specificity and AUC."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from s2cfcm_common.protocol.forms import MalformedError
from s2cfcm_common.queries.fitting import HeldOutCounts
from s2cfcm_site.answers.classes import held_out_memberships
from s2cfcm_site.answers.fitting import require_sound
from s2cfcm_site.answers.workspace import Workspace


def held_out_counts(workspace: Workspace, query: HeldOutCounts, classes: tuple[str, ...]) -> dict[str, ArrayLike]:
    mixture, count = query.predictor.mixture, len(classes)
    require_sound(workspace, mixture, classes)
    if query.classes != count or len(query.cuts) > count:
        raise MalformedError("a count of held-out labels does not fit the classes")
    # These are sums by class, so they need the decoys that hide a class's lone member.
    among_decoys, _ = workspace.tiles(classes, "labelled")
    points = replace(workspace.points(classes), all=among_decoys, sampled=None)
    memberships = held_out_memberships(points, mixture, query.predictor.blends, query.hold_out)
    labels, called = points.labels, memberships.argmax(1)
    weights = points.labelled.weights[: len(labels)]

    right = called == labels
    calls = [
        np.bincount(labels[right], weights[right], count),
        np.bincount(labels[~right], weights[~right], count),
        np.bincount(called[~right], weights[~right], count)[:count],  # later clusters are groups that nobody labelled
    ]
    bins = query.cuts.shape[1] + 1
    histograms = [
        np.bincount(np.where(labels == code, bins, 0) + np.searchsorted(cuts, memberships[:, code]), weights, 2 * bins)
        for code, cuts in enumerate(np.sort(query.cuts))
    ]
    return {"calls": calls, "histograms": histograms}
