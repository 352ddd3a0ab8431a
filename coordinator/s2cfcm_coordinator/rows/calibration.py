"""Calibrated classes: the design, its sharpness and its blend with the discriminant, chosen on held-out labels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from s2cfcm_common.arrays import Floats
from s2cfcm_common.mixture import em
from s2cfcm_common.mixture.em import Mixture
from s2cfcm_common.mixture.predictor import Blend, Predictor, softmax
from s2cfcm_common.queries.algorithms import Result, Steps, ask, for_each, together
from s2cfcm_common.queries.classes import Validate
from s2cfcm_coordinator.rows import discriminant
from s2cfcm_coordinator.rows.labelled import Classified
from s2cfcm_coordinator.rows.pooling import Candidate
from s2cfcm_coordinator.rows.screening import hold_out

# The grid that held-out labels choose from.
_SHARPNESSES = 0.5 ** np.arange(4)
_GAINS = np.linspace(2, 8, 4)
_WEIGHTS = np.linspace(0, 1, 5)
_MIN_WEIGHT = 0.05  # below which a discriminant is not worth its time
# In summed Brier score. With a dozen labels it decides, in favour of the mixture as it stands.
_BLEND_PENALTY = 2.0


@dataclass(frozen=True)
class Calibration:
    sharpness: float = 1.0  # multiplies the mixture's log-likelihoods
    gain: float = 0.0  # multiplies the discriminant's scores
    weight: float = 0.0  # of the discriminant
    prevalence: Floats | None = None  # the classes' shares among the objects, if they are not the labels'


def calibrate(found: Classified) -> Steps[tuple[Candidate, Calibration]]:
    """The candidate and the blend that do best on held-out labels."""
    cohort = found.cohort
    model = found.cohort.plan.method.model
    if cohort.budgeted:
        return found.candidates[0], Calibration()
    sharpnesses = _SHARPNESSES[:1] if model.fuzziness else _SHARPNESSES
    grid = (sharpnesses, _GAINS, _WEIGHTS) if found.regression else (sharpnesses, _GAINS[:1], _WEIGHTS[:1])
    results: list[Result] = yield from together(*(_validate(found, own, grid) for own in found.candidates))
    losses = np.array([result["brier"] for result in results])
    losses += np.array(found.margins)[:, None, None, None]
    losses += _BLEND_PENALTY * grid[2]
    # Few labels and noisy scores leave the best cell uncertain, so near-best ones are averaged.
    beliefs = softmax(-losses.ravel()).reshape(losses.shape)
    best = int(beliefs.sum((1, 2, 3)).argmax())
    belief = beliefs[best] / beliefs[best].sum()
    sharpness = math.exp(belief.sum((1, 2)) @ np.log(sharpnesses))
    gain = float(belief.sum((0, 2)) @ grid[1])
    weight = float(belief.sum((0, 1)) @ grid[2])
    return found.candidates[best], Calibration(sharpness, gain, weight if weight > _MIN_WEIGHT else 0.0)


def predictors(
    found: Classified, chosen: Candidate, mixtures: Sequence[Mixture], offsets: Floats | None, calibration: Calibration
) -> list[Predictor]:
    """Return a calibrated predictor for each site, from its mixture and offsets."""
    if offsets is None and len(mixtures) > 1 and all(own is mixtures[0] for own in mixtures):
        return predictors(found, chosen, mixtures[:1], None, calibration) * len(mixtures)
    classes = len(found.cohort.classes)
    pooled = chosen.mixture.log_weights
    biases = [(own.log_weights - pooled)[:classes] for own in mixtures]
    mixtures = [replace(own, fuzziness=own.fuzziness / calibration.sharpness) for own in mixtures]
    if calibration.prevalence is not None:
        shift = np.zeros(len(pooled))
        shift[:classes] = np.log(calibration.prevalence / softmax(pooled[:classes]))
        mixtures = [replace(own, log_weights=em.log_shares(np.exp(own.log_weights + shift))) for own in mixtures]
        biases = [own + np.log(calibration.prevalence / found.labels.shares) for own in biases]
    if not (found.regression and calibration.weight):
        return list(map(Predictor, mixtures))
    discriminants = discriminant.at_sites(found.regression.discriminant, offsets, len(mixtures))
    return [
        Predictor(mixture, (Blend(own, calibration.gain, bias, calibration.weight),))
        for mixture, own, bias in zip(mixtures, discriminants, biases, strict=True)
    ]


def _validate(found: Classified, candidate: Candidate, grid: tuple[Floats, Floats, Floats]) -> Steps[Result]:
    cohort = found.cohort
    effects = candidate.effects
    mixtures = effects.mixtures(candidate.mixture, cohort.sites)
    held = hold_out(candidate, found.regression.inverse_root if found.regression else None)
    each = predictors(found, candidate, mixtures, effects.offsets, Calibration(weight=1.0))
    queries = for_each(lambda own: Validate(own.mixture, own.blends, held, *grid), each)
    return (yield from ask(queries, 0, cohort.classes, cohort.included))


def brier_score(found: Classified, candidate: Candidate, calibration: Calibration) -> Steps[float]:
    """Return the Brier score, summed over the cohort's held-out labels."""
    grid = np.array([calibration.sharpness]), np.array([calibration.gain]), np.array([calibration.weight])
    return float((yield from _validate(found, candidate, grid))["brier"].sum())
