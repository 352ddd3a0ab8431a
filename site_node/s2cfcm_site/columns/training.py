"""A site's part in fitting the joint model to the sample."""

from dataclasses import dataclass

import numpy as np

from s2cfcm_common.arrays import Flags, Floats, Integers
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.mixture.predictor import Predictor, softmax
from s2cfcm_common.mixture.priors import USUAL_FORM, Form
from s2cfcm_common.protocol.columns import FOLDS, Hits, Rows
from s2cfcm_site.columns import blending
from s2cfcm_site.columns.blending import Blend, View
from s2cfcm_site.columns.calibration import stacking_weights
from s2cfcm_site.columns.fitting import Fit, Regression, affine, held_out
from s2cfcm_site.columns.joint import JointModel
from s2cfcm_site.columns.objects import folds_of
from s2cfcm_site.columns.own_model import own_model
from s2cfcm_site.columns.perturbation import Perturbation
from s2cfcm_site.columns.readability import Readers
from s2cfcm_site.columns.variables import Scale, filled, presence
from s2cfcm_site.model import SiteModel


@dataclass(frozen=True)
class Sample:
    """The objects that models are fitted to, in the order of their lots."""

    objects: Integers  # their rows in the table
    rows: Rows  # and in a sum
    tiles: Tiles
    labels: Integers
    counted: Flags
    shared: Flags  # whether another site holds it too


def means_of(tiles: Tiles) -> Floats:
    means: Floats = tiles.rows(np.arange(tiles.objects)).sum(0) / np.maximum(presence(tiles).sum(0), 1)
    return means


def alone(tiles: Tiles, scale: Scale, labels: Integers, classes: int) -> tuple[Floats, Flags]:
    """What the site makes of the classes from the labels alone: memberships, and which held-out labels it gets right.

    With fewer than two classes all objects are of one, so that readability is a share of a column's whole variance.
    """
    if len(np.unique(labels[labels >= 0])) < 2:
        return np.ones((len(labels), 1)), labels >= 0
    folds = folds_of(labels, np.zeros(len(labels), np.uint64), np.ones(len(labels), bool), FOLDS)
    known = (labels[:, None] == np.arange(classes)).astype(np.float64)
    targets = np.array([known, *(known * (folds != fold)[:, None] for fold in range(1, FOLDS + 1))])
    model = own_model(tiles, scale.variables, USUAL_FORM, targets, folds, labels)
    fuzziness = model.mixture.fuzziness
    if not all(variable.is_number for variable in scale.variables):
        fuzziness = max(fuzziness, 1.0)  # or a flag that parts a few labels by chance would pass for the class
    memberships = softmax(held_out(model.log_likelihoods, folds) / fuzziness + model.mixture.log_weights)
    return np.where((labels >= 0)[:, None], known, memberships), memberships.argmax(1) == labels


def readers_of(tiles: Tiles, means: Floats, memberships: Floats) -> Readers:
    return Readers(filled(tiles, np.arange(tiles.objects), means), memberships)


@dataclass(frozen=True)
class Calibrated:
    joint: JointModel
    estimates: Floats | None  # the blend's for the sample, where label spreading is exact
    hits: Hits


def calibrate(
    run: str,
    classes: tuple[str, ...],
    sample: Sample,
    perturbation: Perturbation,
    fit: Fit,
    evidence: Floats,
    regression: tuple[Regression, Floats] | None,
    right_alone: Flags,
) -> Calibrated:
    """`evidence` is the last sum over all sites, and `regression` comes with the last sum of its scores."""
    scale, settings = perturbation.scale, fit.settings
    targets = fit.memberships * fit.weights[:, :, None]
    own = own_model(
        sample.tiles, scale.variables, Form(settings.metric, settings.shrinkage), targets, fit.folds, fit.labels
    )
    peers, scores = evidence - fit.evidence(), _own_view_of_scores(sample, perturbation, fit, regression)
    view = View(*(held_out(values, fit.folds) for values in (peers, own.log_likelihoods, scores)))
    blend, estimates = None, None
    if regression:
        views = map(View, peers, own.log_likelihoods, scores)
        blends = [Blend.fit(each, fit.gain, known) for each, known in zip(views, fit.known(fit.clusters), strict=True)]
        blend, estimates = blends[0][0], held_out(np.array([found for _, found in blends]), fit.folds)

    # An object that no other site holds is left to the own model, so it must not sway these weights.
    tested = (fit.folds > 0) & sample.shared
    terms = np.stack(blending.terms(view, estimates), -1)[tested]
    offsets = np.log(fit.shares) * (0.0 if blend else 1.0)  # the blend has the shares in it
    weights = stacking_weights(terms, offsets, fit.labels[tested], blending.usual_weights(fit.gain, bool(blend)))
    joint = JointModel(
        run,
        SiteModel.of_mixture(scale.features, scale.variables, classes, Predictor(own.mixture)),
        perturbation,
        fit.gain * fit.coefficients[0],
        regression[0].coefficients[0] if regression else fit.coefficients[0, :, :0],
        fit.gain,
        weights,
        offsets,
        blend,
    )

    def right(log_odds: Floats) -> int:
        return int(np.count_nonzero((log_odds.argmax(1) == fit.labels)[tested]))

    hits = Hits(
        tested=int(tested.sum()),
        commonest=int(np.bincount(fit.labels[tested], minlength=1).max()),
        alone=int(right_alone[tested].sum()),
        together=right(joint.log_odds(view, estimates)),
        added=right(held_out(evidence, fit.folds) + np.log(fit.shares)) - right(view.peers + np.log(fit.shares)),
    )
    return Calibrated(joint, estimates, hits)


def _own_view_of_scores(
    sample: Sample, perturbation: Perturbation, fit: Fit, regression: tuple[Regression, Floats] | None
) -> Floats:
    """(replicas, objects, clusters), with this site's exact cells in place of their noisy copy."""
    if not regression:
        return np.empty((*fit.shown.shape, 0))
    model, scores = regression
    exact = filled(sample.tiles, np.arange(len(fit.labels)), perturbation.means)
    return scores - model.scores() + affine(exact, model.coefficients)
