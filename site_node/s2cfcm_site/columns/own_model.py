"""The mixture of a site's own columns, without noise. It never leaves the site."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.features import Variable, indicator_columns
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.mixture import categorical, em, priors
from s2cfcm_common.mixture.em import Mixture
from s2cfcm_common.mixture.predictor import softmax
from s2cfcm_common.protocol.columns import FOLDS
from s2cfcm_site.columns.fitting import from_best, held_out
from s2cfcm_site.columns.objects import folds_of
from s2cfcm_site.columns.stacking import best_weights
from s2cfcm_site.columns.variables import presence

_NEGLIGIBLE = 1e-4  # as a membership
_TYPICAL_OBJECTS = 2.0  # that smooth each cluster's rates


@dataclass(frozen=True)
class OwnModel:
    mixture: Mixture  # with its fuzziness calibrated
    log_likelihoods: Floats  # (replicas, objects, clusters)


def own_model(
    tiles: Tiles,
    variables: Sequence[Variable],
    form: priors.Form,
    targets: Floats,
    folds: Integers,
    labels: Integers,
) -> OwnModel:
    """targets: (replicas, objects, clusters), weighted memberships. `folds` are as in `SiteMixture`."""
    rows = tiles.rows(np.arange(tiles.objects))
    present = presence(tiles)
    mixtures = [_m_step(rows, present, variables, form, own) for own in targets]
    logs = from_best(np.array([em.log_likelihoods(tiles, mixture) for mixture in mixtures], np.float64))
    tested = folds > 0
    terms = held_out(logs, folds)[tested, :, None]
    (sharpness,) = best_weights(terms, labels[tested], np.ones(1), mixtures[0].log_weights)
    return OwnModel(replace(mixtures[0], fuzziness=float(1 / sharpness)), logs)


def from_labels_alone(tiles: Tiles, variables: Sequence[Variable], labels: Integers, classes: int) -> Floats:
    """(objects, classes): memberships by the site's own columns and the labels, each label being held out in turn."""
    folds = folds_of(labels, np.zeros(len(labels), np.uint64), np.ones(len(labels), bool), FOLDS)
    known = (labels[:, None] == np.arange(classes)).astype(np.float64)
    targets = np.array([known, *(np.where((folds != fold)[:, None], known, 0) for fold in range(1, FOLDS + 1))])
    model = own_model(tiles, variables, priors.USUAL_FORM, targets, folds, labels)
    fuzziness = model.mixture.fuzziness
    if not all(variable.is_number for variable in variables):
        fuzziness = max(fuzziness, 1.0)  # or a flag that parts a few labels by chance would pass for the class
    return softmax(held_out(model.log_likelihoods, folds) / fuzziness + model.mixture.log_weights)


def _m_step(
    rows: Floats, present: Floats, variables: Sequence[Variable], form: priors.Form, targets: Floats
) -> Mixture:
    """The M-step. A missing cell adds to no sum, and the weights are scaled to their effective sample size."""
    start = priors.overall(variables)
    numbers = start.numbers
    targets = targets * targets.sum() / max((targets.sum(1) ** 2).sum(), 1e-300)
    weights = targets.sum(1)
    sums = targets.T @ rows
    counts = targets.T @ present
    centres = sums[:, :numbers] / (counts[:, :numbers] + 1e-3)

    cells = rows[:, :numbers]
    seen = present[:, :numbers]
    scatter = np.zeros((numbers, numbers))
    for own, centre in zip(targets.T, centres, strict=True):
        members = own > _NEGLIGIBLE * weights
        residuals = (cells[members] - centre) * seen[members]
        scatter += (residuals.T * own[members]) @ residuals
    # Scaled so that each variance is that of the cells that are there, and the matrix stays positive.
    roots = np.sqrt(weights @ seen + 1e-3)
    within = scatter / np.outer(roots, roots)

    columns = indicator_columns(variables)
    typical = categorical.rates(rows[:, numbers:].sum(0, keepdims=True) + 1, columns)
    log_rates = categorical.m_step(sums[:, numbers:], categorical.DirichletPrior(columns, _TYPICAL_OBJECTS * typical))
    mixture = replace(start, log_weights=em.log_shares(targets.sum(0) + 1), centres=centres, log_rates=log_rates)
    if not numbers:
        return mixture
    return priors.with_form(mixture, (within + np.diag(start.floor))[None], form, float(weights.sum()))[0]
