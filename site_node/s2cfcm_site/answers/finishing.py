"""The end of a rows run at a site: the result that stays, and the few sums about it that leave."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from s2cfcm_common.arrays import Flags, Floats
from s2cfcm_common.kernels import estep
from s2cfcm_common.kernels.partitions import winners
from s2cfcm_common.mixture import em, priors
from s2cfcm_common.mixture.predictor import Predictor, held_out_likelihoods
from s2cfcm_common.objective.validity import validity_sums
from s2cfcm_common.queries.fitting import Finish
from s2cfcm_common.scratch import blocks
from s2cfcm_site.answers.classes import held_out_hits
from s2cfcm_site.answers.fitting import require_sound
from s2cfcm_site.answers.workspace import Labelled, Workspace
from s2cfcm_site.model import SiteModel
from s2cfcm_site.results import SiteResult

_ROUNDS_ALONE = 5
_MIN_LABELS_ALONE = 10
_OWN_MODEL_MARGIN = 3.0  # standard errors, in a sign test; a small site's held-out labels flatter its own model


def finish(workspace: Workspace, query: Finish, classes: tuple[str, ...]) -> dict[str, ArrayLike]:
    predictor, values = query.predictor, dict[str, ArrayLike]()
    require_sound(workspace, predictor.mixture, classes)
    used = workspace
    for hold_out in query.hold_outs[:1]:
        together = held_out_hits(workspace.points(classes), predictor.mixture, predictor.blends, hold_out)
        values = {"site_right": together.sum(), "labelled": len(together)}
        if query.detailed:
            by_itself = workspace.on_own_scale or workspace
            own, alone = _alone(by_itself, by_itself.points(classes), predictor.mixture, query.pull)
            if kept := keeps_own_model(alone, together, query.suspect):
                used, predictor = by_itself, Predictor(own)
            values |= {"site_right_alone": alone.sum(), "site_kept_own": kept}
    memberships = predictor.memberships(used.points(classes).all, query.pull if classes else 0.0)
    return values | keep_result(workspace, classes, predictor, memberships, query.detailed, used)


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
    clusters = memberships.shape[1]
    sizes = [np.bincount(winners(memberships[rows]), tiles.weights[rows], clusters) for rows in blocks(tiles.objects)]
    values: dict[str, ArrayLike] = {"site_sizes": np.sum(sizes, 0)}
    return values | vars(validity_sums(tiles, memberships, predictor.mixture.prototypes)) if detailed else values


def _alone(workspace: Workspace, points: Labelled, shared: em.Mixture, pull: float) -> tuple[em.Mixture, Flags]:
    """The mixture that the site would fit by itself, and which held-out labels it gets right. It never leaves."""
    if not len(points.labels):
        return shared, np.zeros(0, np.bool_)
    variables, tiles = workspace.encoding.variables, points.sample
    overall = priors.overall(variables)
    overall = em.m_step(overall, em.e_step(tiles, overall), priors.overall_prior(overall, variables))
    repeated = priors.repeated(overall, shared.clusters)
    labels = priors.LabelSums.of(repeated, em.e_step(points.labelled, repeated, priors.CERTAIN, estep.FIRST))
    supervision = priors.usual_supervision(tiles.objects, len(points.labels))
    mixture, prior = priors.from_labels(overall, variables, labels, supervision, priors.USUAL_FORM, tiles.objects)
    unknown = np.where(labels.counts > 0, 0, -priors.CERTAIN / 2)  # classes with no label here take no object
    for _ in range(_ROUNDS_ALONE):
        mixture = replace(mixture, log_weights=mixture.log_weights + unknown)
        statistics = em.e_step(tiles, mixture, pull)
        mixture = em.m_step(mixture, statistics, prior)
    mixture = replace(mixture, log_weights=mixture.log_weights + unknown)
    leverages = priors.leverages(statistics.moments.mass, prior, supervision)
    scores = held_out_likelihoods(points.labelled, points.labels, mixture, leverages) + mixture.log_weights
    others = np.bincount(points.labels)[points.labels] > 1  # a class's only label leaves nothing when it is held out
    return mixture, (scores.argmax(1) == points.labels) & others
