"""Gaussian differential privacy, after Dong, Roth and Su (2022).

Noise of deviation σ on a sum that one object can move by Δ has the *loss* μ² = (Δ / σ)². Losses add up exactly, also
when each is chosen in the light of earlier answers and a budget ends the series (Smith and Thakurta, 2022).
Half of δ converts a loss to ε. The other half covers the naming of rare categories.
"""

import math
from collections.abc import Callable

from scipy.special import log_ndtr, ndtr, ndtri

DESCRIPTION_SHARE = 0.08  # of a run's loss: for a site's size, and the names of its categories and classes


def delta_of(loss: float, epsilon: float) -> float:
    """The exact δ at this ε (Balle and Wang, 2018)."""
    mu = math.sqrt(loss)
    return float(ndtr(mu / 2 - epsilon / mu) - math.exp(epsilon + log_ndtr(-mu / 2 - epsilon / mu)))


def epsilon_of(loss: float, delta: float) -> float:
    if loss in (0, math.inf):
        return loss
    return _boundary(lambda epsilon: delta_of(loss, epsilon) > delta / 2, loss / 2 + 40 * math.sqrt(loss))[1]


def loss_of(epsilon: float, delta: float) -> float:
    """The largest loss within a budget."""
    return _boundary(lambda loss: delta_of(loss, epsilon) <= delta / 2, 2 * epsilon + 1)[0]


def naming_threshold(deviation: float, chance: float) -> float:
    """The noisy count that a category of one object reaches with only this chance."""
    return 1 - deviation * float(ndtri(chance))


def _boundary(is_below: Callable[[float], bool], high: float) -> tuple[float, float]:
    """Bisect, and return both sides, so that each caller can round the safe way."""
    low = 0.0
    for _ in range(64):
        middle = (low + high) / 2
        low, high = (middle, high) if is_below(middle) else (low, middle)
    return low, high
