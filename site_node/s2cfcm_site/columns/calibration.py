"""After the last sum over the sample, a site fits all that stays with it, now from its exact cells."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc

from s2cfcm_common.arrays import Flags, Floats
from s2cfcm_common.mixture.predictor import Predictor
from s2cfcm_common.mixture.priors import Form
from s2cfcm_common.protocol.columns import Hits, Total
from s2cfcm_site.columns import stacking
from s2cfcm_site.columns.fitting import held_out, regression_weights
from s2cfcm_site.columns.joint import JointModel
from s2cfcm_site.columns.kernel_classifier import Inputs, KernelClassifier
from s2cfcm_site.columns.keys import Keys
from s2cfcm_site.columns.own_model import OwnModel, from_labels_alone, own_model
from s2cfcm_site.columns.training import Training
from s2cfcm_site.model import SiteModel

_REFINEMENTS = 5  # steps of EM on the exact cells; more change little, and beside the classifier none pays
_SIGNIFICANCE = 1e-3
_CLIPPED = 0.05  # at each end, so that the test never rests on a few objects
_OBJECTS_AN_AXIS = 10  # with more axes, the test has little power


@dataclass(frozen=True)
class Calibrated:
    joint: JointModel
    estimates: Floats | None  # the classifier's, for the sample
    hits: Hits


def calibrate(training: Training, scores: Total, keys: Keys, min_support: float) -> Calibrated:
    """`scores` is the last sum of the regression, if there is one."""
    mixture = training.mixture
    ridge = training.ridge
    scale = training.perturbation.scale
    folds = mixture.folds
    labels = mixture.labels
    peer_evidence = mixture.peer_evidence(training.log_odds)
    own = _own_model(training, peer_evidence, 0 if ridge else _REFINEMENTS)
    peer_scores = training.scores(scores) - ridge.scores() if ridge else peer_evidence[:, :, :0]
    stacks = mixture.gain * own.log_likelihoods, peer_evidence, peer_scores
    inputs = Inputs(training.cells, *(held_out(stack, folds) for stack in stacks))
    classifier = None
    estimates = None
    if ridge:
        replicas = [Inputs(training.cells, *own) for own in zip(*stacks, strict=True)]
        classifier, estimates = _classify(training, replicas)

    # An object that no other site holds is left to the own model, so it must not sway these weights.
    tested = (folds > 0) & training.shared
    log_shares = held_out(np.broadcast_to(mixture.log_shares, peer_evidence.shape), folds)
    terms = np.stack(stacking.terms(inputs, log_shares, estimates), -1)
    weights = stacking.best_weights(terms[tested], labels[tested], stacking.usual_weights(bool(classifier)))
    joint = JointModel(
        keys.run,
        SiteModel.of_mixture(scale.features, scale.variables, training.classes, Predictor(own.mixture)),
        training.perturbation,
        evidence=mixture.gain * mixture.coefficients[0],
        regression=ridge.coefficients[0] if ridge else np.empty((training.cells.shape[1], 0)),
        gain=mixture.gain,
        weights=weights,
        log_shares=mixture.log_shares[0, 0],
        classifier=classifier,
    )
    hits = Hits()
    if np.count_nonzero(tested) >= max(min_support, 1):
        # A rare class is often all that is missed, so exact counts would tell how many labels it has.
        decoy = round(min_support * (keys.decoys(b"hits", 1).item() - 0.5))
        hits = _hits(training, tested, terms @ weights, inputs.peer_evidence + log_shares, decoy)
    related = are_related(inputs.cells[training.shared], inputs.peer_evidence[training.shared])
    return Calibrated(joint, estimates, replace(hits, unrelated=not related))


def are_related(cells: Floats, evidence: Floats) -> bool:
    """Whether Pillai's trace rejects their independence. It does not if a site's rows carry the wrong ids."""
    objects = len(cells)
    if objects < _OBJECTS_AN_AXIS:
        return False
    own = _principal_axes(cells, objects // _OBJECTS_AN_AXIS)
    peers = _principal_axes(evidence - evidence.mean(1, keepdims=True), objects // _OBJECTS_AN_AXIS)
    correlations = own.T @ peers
    return bool(correlations.size and chdtrc(correlations.size, objects * (correlations**2).sum()) < _SIGNIFICANCE)


def _principal_axes(values: Floats, count: int) -> Floats:
    """(objects, up to count): orthonormal, and without those that hold only rounding."""
    values = np.clip(values, *np.quantile(values, [_CLIPPED, 1 - _CLIPPED], axis=0))
    axes, strengths, _ = np.linalg.svd(values - values.mean(0), full_matrices=False)
    kept: Floats = axes[:, strengths > 0.01 * strengths[0]][:, :count]
    return kept


def _own_model(training: Training, peer_evidence: Floats, refinements: int) -> OwnModel:
    """Fitted to the shared memberships, which the noise has blurred, and then by EM with the peers' evidence fixed."""
    mixture = training.mixture
    tiles = training.sample.tiles
    variables = training.perturbation.scale.variables
    form = Form(mixture.settings.metric, mixture.settings.shrinkage)

    def m_step(memberships: Floats) -> OwnModel:
        targets = memberships * mixture.weights[:, :, None]
        return own_model(tiles, variables, form, targets, mixture.folds, mixture.labels)

    own = m_step(mixture.memberships)
    for _ in range(refinements):
        own = m_step(mixture.memberships_given(mixture.gain * own.log_likelihoods + peer_evidence))
    return own


def _classify(training: Training, replicas: list[Inputs]) -> tuple[KernelClassifier, Floats]:
    """The model's classifier, and each object's estimates under the replica that did not see its label."""
    mixture = training.mixture
    evidence = np.array([inputs.own_evidence + inputs.peer_evidence for inputs in replicas])
    targets = mixture.memberships_given(evidence) - np.exp(mixture.log_shares)
    weights = regression_weights(mixture)
    fits = [
        KernelClassifier.unfitted(inputs, targets[k], weights[k]).fitted(inputs, mixture.known[k], extended=k == 0)
        for k, inputs in enumerate(replicas)
    ]
    return fits[0][0], held_out(np.array([estimates for _, estimates in fits]), mixture.folds)


def _hits(training: Training, tested: Flags, together: Floats, without: Floats, decoy: int) -> Hits:
    """`together` and `without` are held-out log odds: the site's final ones, and its peers' evidence alone."""
    sample = training.sample
    count = int(np.count_nonzero(tested))

    def right(scores: Floats) -> int:
        return int(np.count_nonzero((scores.argmax(1) == sample.labels)[tested]))

    def shown(hits: int) -> int:
        return min(max(hits + decoy, 0), count)

    variables = training.perturbation.scale.variables
    alone = right(from_labels_alone(sample.tiles, variables, sample.labels, training.mixture.clusters))
    return Hits(
        tested=count,
        alone=shown(alone),
        together=shown(right(together)),
        added=right(held_out(training.log_odds, training.mixture.folds)) - right(without),
    )
