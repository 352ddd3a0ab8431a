"""The terms of the log-rank test and of Cox's partial likelihood, from who was at risk when events happened."""

import numpy as np

from s2cfcm_common.arrays import Floats


def log_rank_terms(at_risk: Floats, events: Floats) -> tuple[Floats, Floats]:
    """Observed less expected events (..., groups), and their covariance. Both arguments are (..., times, groups).

    At a single time, these are the terms of the Cochran–Mantel–Haenszel test.
    """
    at_risk = np.maximum(at_risk, 0)
    objects = at_risk.sum(-1)
    total = events.sum(-1)
    shares = at_risk / np.maximum(objects, 1e-9)[..., None]
    score = (events - total[..., None] * shares) * (objects > 0)[..., None]
    ties = np.clip((objects - total) / np.maximum(objects - 1, 1e-9), 0, 1)
    return score.sum(-2), _multinomial_covariance(shares, total * ties)


def cox_terms(at_risk: Floats, events: Floats, hazards: Floats) -> tuple[Floats, Floats]:
    """The gradient in the groups' log hazards (..., groups), and the information. A hazard of 0 leaves a group out."""
    at_risk = np.maximum(at_risk, 0)
    kept = 1.0 * (hazards > 0)
    totals = at_risk @ hazards
    shares = at_risk * hazards / np.maximum(totals, 1e-300)[..., None]
    counted = 1.0 * (totals > 0)
    draws = events @ kept * counted
    return np.vecmat(counted, events) * kept - np.vecmat(draws, shares), _multinomial_covariance(shares, draws)


def _multinomial_covariance(shares: Floats, draws: Floats) -> Floats:
    covariance: Floats = np.vecmat(draws, shares)[..., None] * np.eye(shares.shape[-1])
    covariance -= (shares * draws[..., None]).mT @ shares
    return covariance
