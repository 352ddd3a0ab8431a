"""Counts of a site's held-out labels: the hits that screen it, and those behind sensitivity, specificity and AUC."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.kernels import estep
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.mixture import em
from s2cfcm_common.mixture.em import Mixture
from s2cfcm_common.mixture.priors import CERTAIN, LabelSums
from s2cfcm_common.protocol.forms import MalformedError
from s2cfcm_common.queries.classes import HoldOut, Margins, SiteHits
from s2cfcm_common.queries.fitting import HeldOutCounts
from s2cfcm_site.answers.classes import held_out_memberships
from s2cfcm_site.answers.fitting import require_sound
from s2cfcm_site.answers.workspace import Workspace


def site_hits(workspace: Workspace, query: SiteHits, classes: tuple[str, ...]) -> dict[str, ArrayLike]:
    require_sound(workspace, query.mixture, classes)
    points = workspace.points(classes)
    is_tested = np.array([name not in query.untested for name in classes])
    mixture = _without_site(points.labelled, query) if len(query.label_counts) else query.mixture
    hits = em.responsibilities(points.labelled, mixture).argmax(1) == points.labels
    hits = hits[is_tested[points.labels]]
    return {"site_hits": [hits.sum(), (~hits).sum()], "labelled": len(hits)}


def _without_site(labelled: Tiles, query: SiteHits) -> Mixture:
    """Each cluster moved as far as its labels' mean would be, were this site's labels left out."""
    mixture = query.mixture
    if len(query.label_counts) != mixture.clusters:
        raise MalformedError("the counts of labels do not fit the mixture")
    own = LabelSums.of(mixture, em.e_step(labelled, mixture, CERTAIN, estep.FIRST))
    # A site with most of a class's labels would move it too far on too little.
    others = np.maximum(query.label_counts - own.counts, own.counts + 1)[:, None]
    centres = mixture.centres + (mixture.centres - own.centres) * own.counts[:, None] / others
    rates = np.maximum(np.exp(mixture.log_rates), 1e-300)
    rates = np.maximum(rates + (rates * own.counts[:, None] - own.levels) / others, rates / 4)
    return replace(mixture, centres=centres, log_rates=np.log(rates))


def margins(workspace: Workspace, query: Margins, classes: tuple[str, ...]) -> dict[str, ArrayLike]:
    require_sound(workspace, query.mixture, classes)

    return {
        "objects": _by_margin(workspace.tiles(classes, "sample")[0], query),
        "labels": _by_margin(workspace.tiles(classes, "labelled")[0], query),
    }


def _by_margin(tiles: Tiles, query: Margins) -> ArrayLike:
    return np.bincount(_margin_bins(tiles, query), tiles.weights[: tiles.objects], len(query.cuts) + 1)


def stratum_weights(labelled: Tiles, hold_out: HoldOut) -> Floats:
    """(labelled objects,): 1, unless the labels were chosen for being uncertain."""
    if not hold_out.strata:
        return np.ones(labelled.objects)
    strata = hold_out.strata[0]
    if len(strata.weights) != len(strata.margins.cuts) + 1:
        raise MalformedError("a hold-out does not give each stratum a weight")
    return strata.weights[_margin_bins(labelled, strata.margins)]


def _margin_bins(tiles: Tiles, query: Margins) -> Integers:
    if query.mixture.clusters < 2:
        raise MalformedError("a margin needs two clusters")
    scores = np.sort(em.log_likelihoods(tiles, query.mixture) + query.mixture.log_weights, axis=1)
    return np.searchsorted(np.sort(query.cuts), scores[:, -1] - scores[:, -2])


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
    weights = points.labelled.weights[: len(labels)] * stratum_weights(points.labelled, query.hold_out)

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
    return {"calls": calls, "errors": weights[~right].sum(), "histograms": histograms}
