"""A site's part in fitting the joint model to the sample."""

from dataclasses import dataclass, replace

import numpy as np

from s2cfcm_common.arrays import Flags, Floats, Integers
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.mixture.predictor import Predictor, softmax
from s2cfcm_common.mixture.priors import USUAL_FORM, Form
from s2cfcm_common.protocol.messages import Hits, Rows
from s2cfcm_site.columns import blending
from s2cfcm_site.columns.blending import Blend, View
from s2cfcm_site.columns.calibration import stacking_weights
from s2cfcm_site.columns.fitting import Fit, Regression, affine, from_best
from s2cfcm_site.columns.joint import JointModel
from s2cfcm_site.columns.objects import folds_of
from s2cfcm_site.columns.own_model import OwnModel, own_model
from s2cfcm_site.columns.perturbation import Perturbation
from s2cfcm_site.columns.readability import Readers
from s2cfcm_site.columns.variables import Scale, filled, presence
from s2cfcm_site.model import SiteModel

_FOLDS_ALONE = 4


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
    folds = folds_of(labels, np.zeros(len(labels), np.uint64), np.ones(len(labels), bool), _FOLDS_ALONE)
    known = (labels[:, None] == np.arange(classes)).astype(np.float64)
    targets = np.array([known, *(known * (folds != fold)[:, None] for fold in range(1, _FOLDS_ALONE + 1))])
    model = own_model(tiles, scale.variables, USUAL_FORM, targets, folds, labels)
    memberships = softmax(model.held_out / model.mixture.fuzziness + model.mixture.log_weights)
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
    view = _held_out_view(sample, perturbation, fit, evidence, regression, own)
    blend, estimates = Blend.fit(view, fit.gain, fit.known(fit.clusters), fit.folds) if regression else (None, None)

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
        added=right(fit.held_out(evidence) + np.log(fit.shares)) - right(view.peers + np.log(fit.shares)),
    )
    return Calibrated(joint, estimates, hits)


def _held_out_view(
    sample: Sample,
    perturbation: Perturbation,
    fit: Fit,
    evidence: Floats,
    regression: tuple[Regression, Floats] | None,
    own: OwnModel,
) -> View:
    view = View(fit.held_out(evidence - fit.evidence()), from_best(own.held_out), np.empty((len(fit.labels), 0)))
    if not regression:
        return view
    model, scores = regression
    exact = affine(filled(sample.tiles, np.arange(len(fit.labels)), perturbation.means), model.coefficients)
    return replace(view, scores=fit.held_out(scores - model.scores() + exact))
