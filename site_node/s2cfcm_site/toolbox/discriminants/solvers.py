"""Fitting linear functions to soft targets. `rows` is (objects, 1 + features), and its first column is 1.

scikit-learn's logistic regression takes neither soft targets nor classes of several parts, and cannot
be cancelled. With hard labels, these losses are the same as its own at C = 1 / penalty.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.optimize import linprog, minimize
from scipy.special import expit

from s2cfcm_common.arrays import Flags, Floats, Integers
from s2cfcm_common.clustering.objects import Progress

Loss: TypeAlias = Callable[[Floats, slice], tuple[float, Floats]]
"""From the (objects, functions) values of a block of objects, to their loss and its gradient in those values."""

_MAX_STEPS = 500
_CELLS_AT_ONCE = 1 << 17
_CONSTRAINTS_AT_ONCE = 200


def logistic_loss(positive: Floats, negative: Floats) -> Loss:
    """Return the logistic loss of separate functions, given each object's weight on either side of each."""

    def loss(values: Floats, block: slice) -> tuple[float, Floats]:
        above = positive[block]
        either = positive[block] + negative[block]
        softplus = np.maximum(values, 0) + np.log1p(np.exp(-np.abs(values)))
        return float((either * softplus - above * values).sum()), either * expit(values) - above

    return loss


def softmax_loss(shares: Floats, owners: Integers) -> Loss:
    """Return the cross-entropy under a softmax over all functions, where a class has the sum of its parts."""
    parts = (owners[:, None] == np.arange(shares.shape[1])).astype(np.float64)

    def loss(values: Floats, block: slice) -> tuple[float, Floats]:
        probabilities = np.exp(np.maximum(values - values.max(1, keepdims=True), -600))
        probabilities /= probabilities.sum(1, keepdims=True)
        if len(owners) == shares.shape[1]:
            return -float((shares[block] * np.log(probabilities)).sum()), probabilities - shares[block]
        of_class = probabilities @ parts
        return -float((shares[block] * np.log(of_class)).sum()), probabilities * (
            1 - (shares[block] / of_class)[:, owners]
        )

    return loss


def minimise(
    rows: Floats, loss: Loss, start: Floats, penalty: float, progress: Progress, steps: int = _MAX_STEPS
) -> Floats:
    """Minimise the loss plus penalty / 2 × the squared weights, intercepts apart, by L-BFGS."""
    at_once = max(256, _CELLS_AT_ONCE // max(start.shape))
    calls = 0

    def objective(flat: Floats) -> tuple[float, Floats]:
        nonlocal calls
        calls += 1
        weights = flat.reshape(start.shape)
        gradient = penalty * weights
        gradient[:, 0] = 0
        total = float((gradient * weights).sum()) / 2
        for first in range(0, len(rows), at_once):
            progress(calls / (calls + 50))  # the number of steps is not known ahead
            block = slice(first, first + at_once)
            part, gradients = loss(rows[block] @ weights.T, block)
            total += part
            gradient += gradients.T @ rows[block]
        return total / len(rows), gradient.ravel() / len(rows)

    options = {"maxiter": steps, "gtol": 1e-5, "ftol": 1e-12}
    found: Floats = minimize(objective, start.ravel(), jac=True, method="L-BFGS-B", options=options).x
    return found.reshape(start.shape)


def separating_plane(rows: Floats, fires: Flags, guess: Floats, progress: Progress) -> Floats | None:
    """Return small weights with g ≥ 1 where the unit fires and g ≤ −1 elsewhere, or None if there are none.

    A linear programme decides this, where a perceptron could only give up. Its constraints are generated from the
    objects with the smallest margins, first under `guess`, so a long table makes it no larger.
    """
    signs = np.where(fires, 1.0, -1.0)
    count = rows.shape[1]
    costs = np.tile([0.0] + [1.0] * (count - 1), 2)
    margins = signs * (rows @ guess)
    active = np.zeros(len(rows), np.bool_)
    while True:
        progress(active.sum() / (active.sum() + 5 * _CONSTRAINTS_AT_ONCE))
        active[np.argsort(np.where(active, np.inf, margins))[: max(_CONSTRAINTS_AT_ONCE, count)]] = True
        signed = signs[active, None] * rows[active]
        answer = linprog(costs, np.hstack([-signed, signed]), -np.ones(len(signed)))
        if not answer.success:
            return None
        weights: Floats = answer.x[:count] - answer.x[count:]
        margins = signs * (rows @ weights)
        if (margins[~active] > 1 - 1e-6).all():
            return weights
