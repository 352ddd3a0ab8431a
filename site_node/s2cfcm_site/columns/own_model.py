"""The mixture of a site's own columns, without noise. It never leaves the site."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.features import Variable, indicator_columns
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.mixture import categorical, em, priors
from s2cfcm_common.mixture.em import Mixture
from s2cfcm_site.columns.calibration import stacking_weights
from s2cfcm_site.columns.variables import presence

_NEGLIGIBLE = 1e-4  # as a membership
_TYPICAL_OBJECTS = 2.0  # that smooth each cluster's rates


@dataclass(frozen=True)
class OwnModel:
    mixture: Mixture  # with its fuzziness calibrated
    held_out: Floats  # (objects, clusters): log-likelihoods, each under the replica that did not see the object's label


def own_model(
    tiles: Tiles,
    variables: Sequence[Variable],
    form: priors.Form,
    targets: Floats,
    replicas: Integers,
    labels: Integers,
) -> OwnModel:
    """targets: (replicas, objects, clusters), weighted memberships. `replicas` says which is to score each object."""
    rows, present = tiles.rows(np.arange(tiles.objects)), presence(tiles)
    mixtures = [_m_step(rows, present, variables, form, own) for own in targets]
    held_out = np.empty(targets.shape[1:])
    for replica, mixture in enumerate(mixtures):
        if len(objects := np.flatnonzero(replicas == replica)):
            held_out[objects] = em.log_likelihoods(tiles.some(objects), mixture)
    held_out -= held_out.max(1, keepdims=True)
    tested = replicas > 0
    (sharpness,) = stacking_weights(held_out[tested, :, None], mixtures[0].log_weights, labels[tested], np.ones(1))
    return OwnModel(replace(mixtures[0], fuzziness=float(1 / sharpness)), held_out)


def _m_step(
    rows: Floats, present: Floats, variables: Sequence[Variable], form: priors.Form, targets: Floats
) -> Mixture:
    """A missing cell adds to no sum. The weights count for as many objects as they are worth."""
    start, weights = priors.overall(variables), targets.sum(1)
    numbers, worth = start.numbers, weights.sum() / max(weights @ weights, 1e-300)
    targets, weights = targets * worth, weights * worth
    sums, counts = targets.T @ rows, targets.T @ present
    centres = sums[:, :numbers] / (counts[:, :numbers] + 1e-3)

    cells, seen = rows[:, :numbers], present[:, :numbers]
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
    log_rates = categorical.m_step(sums[:, numbers:], categorical.Prior(columns, _TYPICAL_OBJECTS * typical))
    mixture = replace(start, log_weights=em.log_shares(targets.sum(0) + 1), centres=centres, log_rates=log_rates)
    if not numbers:
        return mixture
    return priors.with_form(mixture, (within + np.diag(start.floor))[None], form, float(weights.sum()))[0]
