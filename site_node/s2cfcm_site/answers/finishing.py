"""The end of a rows run at a site: the result that stays, and the few sums about it that leave."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from s2cfcm_common.arrays import Flags, Floats
from s2cfcm_common.clustering.validity import validity_sums
from s2cfcm_common.features import Variable
from s2cfcm_common.kernels import estep
from s2cfcm_common.kernels.partitions import winners
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.mixture import em, priors
from s2cfcm_common.mixture.predictor import Predictor
from s2cfcm_common.queries.fitting import Finish
from s2cfcm_common.scratch import blocks
from s2cfcm_site.answers.classes import held_out_hits
from s2cfcm_site.answers.fitting import require_sound
from s2cfcm_site.answers.performance import stratum_weights
from s2cfcm_site.answers.workspace import Labelled, Workspace
from s2cfcm_site.model import SiteModel
from s2cfcm_site.results import SiteResult

_FOLDS = 4
_ROUNDS_ALONE = 2  # of EM in each fold, which is most of the time that this answer takes
_MIN_LABELS_ALONE = 10  # with fewer, a tie with the federation says nothing
_OWN_MODEL_MARGIN = 3.0  # standard errors, in a sign test


@dataclass(frozen=True)
class KeptModel:
    """The model that a site keeps."""

    predictor: Predictor
    scaled: Workspace  # holds the points on the predictor's scale
    hits_alone: Flags  # which held-out labels the site's own model gets right


def finish(workspace: Workspace, query: Finish, classes: tuple[str, ...]) -> dict[str, ArrayLike]:
    shared = query.predictor
    require_sound(workspace, shared.mixture, classes)
    values: dict[str, ArrayLike] = {}
    kept = KeptModel(shared, workspace, np.zeros(0, np.bool_))
    for hold_out in query.hold_outs[:1]:
        together = held_out_hits(workspace.points(classes), shared.mixture, shared.blends, hold_out)
        weights = stratum_weights(workspace.points(classes).labelled, hold_out)
        weights *= len(weights) / max(weights.sum(), 1e-300)
        values = {"site_right": weights @ together, "labelled": len(together)}
        if query.detailed:
            kept = choose_model(workspace, classes, shared, together, query.suspect)
            values |= {"site_right_alone": weights @ kept.hits_alone, "site_kept_own": kept.predictor is not shared}
    pull = query.pull if classes else 0.0
    memberships = kept.predictor.memberships(kept.scaled.points(classes).all, pull)
    values |= keep_result(workspace, classes, kept.predictor, memberships, query.detailed, kept.scaled)
    if kept.predictor is not shared and not query.suspect:  # as in Table 1, whose counts add up to these sizes
        tiles = workspace.points(classes).all
        values["site_sizes"] = _sizes(tiles, shared.memberships(tiles, pull))
    return values


def choose_model(
    workspace: Workspace, classes: tuple[str, ...], shared: Predictor, together: Flags, suspect: bool
) -> KeptModel:
    """`together` marks the held-out labels that the federation's model gets right."""
    by_itself = workspace.on_own_scale or workspace
    variables = by_itself.encoding.variables
    points = by_itself.points(classes)
    alone = _hits_alone(variables, points)
    # With labels of one class, its own model would be right on all of them, and of no use.
    if len(set(points.labels.tolist())) > 1 and keeps_own_model(alone, together, suspect):
        return KeptModel(Predictor(_alone(variables, points, points.labelled, shared.clusters)), by_itself, alone)
    return KeptModel(shared, workspace, alone)


def keeps_own_model(alone: Flags, together: Flags, suspect: bool) -> bool:
    """From which held-out labels each model gets right."""
    lead = int(alone.sum()) - int(together.sum())
    # A site that was set aside holds data of another kind, so then the federation must prove itself.
    if suspect and len(alone) >= _MIN_LABELS_ALONE:
        return lead >= 0
    return lead > _OWN_MODEL_MARGIN * math.sqrt(np.count_nonzero(alone != together))


def keep_result(
    workspace: Workspace,
    classes: tuple[str, ...],
    predictor: Predictor,
    memberships: Floats,
    detailed: bool,
    scaled: Workspace | None = None,
) -> dict[str, ArrayLike]:
    """Returns the clusters' sizes and, if `detailed`, the sums behind validity indices.

    `scaled` holds the points on the predictor's scale, if that is not the federation's.
    """
    scaled = scaled or workspace
    tiles, encoding = scaled.points(classes).all, scaled.encoding
    model = SiteModel.of_mixture(encoding.features, encoding.variables, classes, predictor)
    workspace.keep(SiteResult(workspace.table, model, memberships, tiles))
    values: dict[str, ArrayLike] = {"site_sizes": _sizes(tiles, memberships)}
    return values | vars(validity_sums(tiles, memberships, predictor.mixture.prototypes)) if detailed else values


def _sizes(tiles: Tiles, memberships: Floats) -> Floats:
    clusters = memberships.shape[1]
    parts = [np.bincount(winners(memberships[rows]), tiles.weights[rows], clusters) for rows in blocks(tiles.objects)]
    sizes: Floats = np.sum(parts, 0)
    return sizes


def _hits_alone(variables: tuple[Variable, ...], points: Labelled) -> Flags:
    """Which of its labels the site would get right by itself, by cross-validation."""
    labels, labelled = points.labels, points.labelled
    rows = labelled.rows(np.arange(len(labels)))
    # Each class is dealt to the folds in turn, in an order that owes nothing to the table's.
    folds = np.empty(len(labels), np.int64)
    folds[np.lexsort((rows @ np.cos(np.arange(rows.shape[1])), labels))] = np.arange(len(labels)) % _FOLDS
    hits = np.zeros(len(labels), np.bool_)
    for fold in range(min(_FOLDS, len(labels)) if len(labels) > 1 else 0):
        shown, hidden = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        mixture = _alone(variables, points, labelled.some(shown), len(points.classes))
        hits[hidden] = em.responsibilities(labelled.some(hidden), mixture).argmax(1) == labels[hidden]
    return hits


def _alone(variables: tuple[Variable, ...], points: Labelled, labelled: Tiles, clusters: int) -> em.Mixture:
    """The mixture that the site would fit by itself, from these labels. It never leaves."""
    overall = priors.overall(variables)
    repeated = priors.repeated(overall, clusters)
    labels = priors.LabelSums.of(repeated, em.e_step(labelled, repeated, priors.CERTAIN, estep.FIRST))
    objects = points.sample.objects
    supervision = priors.usual_supervision(objects, labelled.objects)
    mixture, prior = priors.from_labels(overall, variables, labels, supervision, priors.USUAL_FORM, objects)
    unknown = np.where(labels.counts > 0, 0, -priors.CERTAIN / 2)  # classes with no label here take no object
    for _ in range(_ROUNDS_ALONE):
        mixture = replace(mixture, log_weights=mixture.log_weights + unknown)
        mixture = em.m_step(mixture, em.e_step(points.sample, mixture), prior)
    return replace(mixture, log_weights=mixture.log_weights + unknown)
