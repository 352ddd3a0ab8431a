"""For disclosure.py: two readers that use every E-step's sums at once."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import solve

from disclosure_runs import SITE_ROWS, Run

_NUDGE = 1e-5
_LEAST, _MIN_IF_CRISP = 0.02, 1.0  # how closely a sum is trusted, in objects, if it has no noise
_WEIGHT_DEVIATION = 0.17  # of the sites' secret weights
_REFERENCE = 500  # rows drawn from the published model


def _terms(run: Run, rows: np.ndarray, least: float, offsets: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """What each row would add, at the first site, to each cell of a run's sums; and those cells.

    Both are in units of their noise, or of `least` if that is more.
    """
    points, terms, cells = run.encode(rows), [], []
    for query in run.queries("EStep"):
        if not query.included.all() or (query.has_offsets and not offsets):
            continue
        # A row on the wrong side of a crisp boundary leaves a residual that no small step removes.
        floor = max(least, _MIN_IF_CRISP) if query.mixtures[0].fuzziness < 0.5 else least
        for name, part in query.parts(0, points).items():
            noise = np.hypot(query.noise[name], floor * (3 if name == "second" else 1))
            terms.append(part.reshape(len(points), -1) / noise)
            cells.append(query.answer[name].ravel() / noise)
    return np.hstack(terms), np.concatenate(cells)


def fitted_table(runs: Sequence[Run], rng: np.random.Generator, steps: int) -> np.ndarray:
    """The first site's table, by damped least squares on its sums in runs without labels. Its weights are fitted too.

    The sums are trusted more at each step, down to their noise, so that the coarse shape is fitted first.
    """
    sample = runs[0].draw(2000, rng)
    middle, units = sample.mean(0), sample.std(0) + 1e-9
    count, columns = SITE_ROWS, len(middle)
    noisy = bool(runs[0].fitted.summary["privacy"]["noise"])
    covariance = np.corrcoef(sample.T + 1e-9 * rng.normal(size=sample.T.shape)) + 0.01 * np.eye(columns)
    one_prior = np.zeros((columns + 1, columns + 1))
    one_prior[:-1, :-1] = np.linalg.inv(covariance)
    one_prior[-1, -1] = _WEIGHT_DEVIATION**-2 if noisy else 1e10
    prior = np.kron(np.eye(count), one_prior)

    def misfit(state: np.ndarray, least: float, slopes: bool) -> tuple[float, np.ndarray, np.ndarray]:
        """Half the squared residuals; with `slopes`, their gradient and curvature too."""
        nudges = np.vstack([np.zeros(columns), _NUDGE * np.eye(columns)])[: None if slopes else 1]
        rows = middle + units * (state[:, :-1] + nudges[:, None]).reshape(-1, columns)
        weights = 1 + state[:, -1]
        gradient, curvature = prior @ state.ravel(), prior.copy()
        loss = state.ravel() @ gradient / 2
        for run in runs:
            terms, cells = _terms(run, rows, least)
            terms = terms.reshape(len(nudges), count, -1)
            residuals = weights @ terms[0] - cells
            loss += residuals @ residuals / 2
            if slopes:
                changes = (terms[1:] - terms[0]) * (weights / _NUDGE)[:, None]
                jacobian = np.concatenate([changes, terms[:1]]).swapaxes(0, 1).reshape(len(prior), -1)
                gradient += jacobian @ residuals
                curvature += jacobian @ jacobian.T
        return loss, gradient, curvature

    state = np.hstack([(sample[:count] - middle) / units, np.zeros((count, 1))])
    damping = 10.0
    for least in np.geomspace(2 * np.sqrt(len(runs)), 0.3 if noisy else _LEAST, steps):
        loss, gradient, curvature = misfit(state, least, True)
        for _ in range(6):
            step = solve(curvature + damping * np.eye(len(prior)), gradient, assume_a="sym")
            tried = state - step.reshape(state.shape)
            if misfit(tried, least, False)[0] < loss:
                state, damping = tried, damping / 2
                break
            damping *= 4
    return middle + units * state[:, :-1]


def presence(runs: Sequence[Run], candidates: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each known row, the evidence that it is in the tables.

    That is its weight in the least change to the published model's own rows that would explain the sums.
    """
    sites = len(runs[0].fitted.sites)
    rows = np.vstack([candidates, runs[0].draw(_REFERENCE, rng)])
    usual = np.full(len(rows), sites * SITE_ROWS / len(rows))
    products, gradient = np.zeros((len(rows), len(rows))), np.zeros(len(rows))
    for run in runs:
        terms, cells = _terms(run, rows, _LEAST, offsets=False)
        products += terms @ terms.T
        gradient += terms @ (cells - usual @ terms)
    return solve(products + np.diag(1 / usual), gradient, assume_a="sym")[: len(candidates)]
