"""A site's block of the joint model, fitted to the noisy copy of its sample: EM, then ridge regression.

Arrays have a first axis of *replicas*. The first is the model. Each of the others is fitted without one fold of the
labels, so that it scores those as it would score unlabelled objects.
"""

import numpy as np
from scipy.special import entr, logsumexp

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.clustering.starts import nearest_variance
from s2cfcm_common.mixture.predictor import softmax
from s2cfcm_common.objective import gaussian
from s2cfcm_common.protocol.columns import Costs, Prepare
from s2cfcm_site.columns.sums import BOUND

SCORE_UNIT = BOUND / 4  # scores lie near 0 to 1, and are sent in finer steps than evidence
_RIDGE = 2.0  # in labels
_UNLABELLED_WORTH = 1.0  # of all unlabelled objects in the regression, beside all the labels


class Fit:
    """rows: (objects, coordinates). `folds` names the replica that lacks each object's label, or 0 if it has none."""

    def __init__(self, rows: Floats, labels: Integers, folds: Integers, settings: Prepare) -> None:
        self.rows, self.labels, self.folds, self.settings = rows, labels, folds, settings
        replicas = np.arange(settings.folds + 1)[:, None]
        self.shown = (labels >= 0) & ((folds != replicas) | (replicas == 0))
        self.weights = (1 + settings.supervision * self.shown) / settings.total_weight
        self.memberships = np.zeros((*self.shown.shape, 0))
        self.shares: Floats = np.empty(0)
        self.gain = 0.0
        self.coefficients = np.zeros((len(replicas), rows.shape[1] + 1, 0))  # of the log-likelihoods; then a bias
        self._anchor = 0.0
        self._shared_cost = self._shrinkage_cost = 0.0

    @property
    def clusters(self) -> int:
        return int(self.memberships.shape[2])

    def known(self, clusters: int) -> Floats:
        """(replicas, objects, clusters): 1 at each label that is shown."""
        known: Floats = (self.shown[:, :, None] & (self.labels[:, None] == np.arange(clusters))).astype(np.float64)
        return known

    def start(self, clusters: int, groups: Floats | None) -> None:
        """From the labels, and from first clusters where there are any."""
        self.memberships = self.known(clusters)
        if groups is not None:
            self.memberships += groups * ~self.shown[:, :, None]

    def m_step(self, heard: float, gain: float) -> Floats:
        """The centres and covariance that minimise J. Returns the objects' evidence under them."""
        rows, settings = self.rows, self.settings
        targets = self.memberships * self.weights[:, :, None]
        first, mass, weights = targets.mT @ rows, targets.sum(1), targets.sum(2)
        centres = first / np.maximum(mass, 1e-12)[:, :, None]
        self._anchor = self._anchor or nearest_variance(rows, centres[0]) + gaussian.VARIANCE_FLOOR
        within = gaussian.scatter(centres, first, np.array([(rows.T * own) @ rows for own in weights]))
        shrinkage = settings.shrinkage + rows.shape[1] / max(1, np.count_nonzero(weights[0]))
        spreads = [
            gaussian.best_spread(heard * own, heard * weight, shrinkage, self._anchor, settings.metric)
            for own, weight in zip(within, mass.sum(1).tolist(), strict=True)
        ]
        precisions = np.linalg.inv(np.array(spreads))
        scores = gaussian.linear_scores(centres, precisions)
        self.coefficients = np.concatenate([scores.coefficients.mT, scores.bias[:, None]], 1)
        self.gain = gain

        volume, total = gaussian.half_log_determinant(precisions[0]), float(self.weights[0].sum())
        second = (rows.T * self.weights[0]) @ rows / total
        self._shared_cost = total * float(gaussian.shared_cost(second, precisions[0], volume))
        shrinkage = settings.shrinkage + rows.shape[1] / len(rows)
        self._shrinkage_cost = float(gaussian.shrinkage_cost(precisions[0], volume, shrinkage, self._anchor))
        return self.evidence()

    def evidence(self) -> Floats:
        return from_best(self.gain * affine(self.rows, self.coefficients))

    def e_step(self, evidence: Floats, shares: Floats, counted: Floats) -> Costs:
        """`evidence` is all sites'. `counted` is 1 for the objects that this site counts for the federation."""
        known, weights = self.known(self.clusters), self.weights[0]
        self.memberships = softmax(evidence + np.log(shares) + self.settings.pull * known)
        self.shares = shares
        memberships, scores = self.memberships[0], affine(self.rows, self.coefficients[0])
        # An object that a site lacks counts as its average one would, so that abstaining is not disagreeing.
        lacking = max(1 / weights.sum() - 1, 0)
        free_energy = logsumexp(scores, axis=1) + lacking * entr(softmax(scores)).sum(1)
        return Costs(
            fit=self._shared_cost - float(weights @ np.vecdot(memberships, scores)),
            baseline=self._shared_cost - float(weights @ free_energy),
            shrinkage=self._shrinkage_cost,
            entropy=-float(weights * counted @ entr(memberships).sum(1)),
            agreement=float(weights * counted @ np.vecdot(memberships, known[0])),
            mass=weights * counted @ memberships,
        )


class Regression:
    """Of EM's memberships on all sites' columns. It undoes the double counting of what the sites' columns share."""

    def __init__(self, fit: Fit, sites: int) -> None:
        # The ratio of labels to objects is the federation's, so an object weighs the same at every site.
        unlabelled = _UNLABELLED_WORTH / max(fit.settings.supervision, 1.0)
        self._weights = np.where(fit.shown, 1.0, unlabelled)[:, :, None]
        self._targets = fit.memberships - fit.shares
        self._terms = np.column_stack([fit.rows, np.ones(len(fit.rows))])
        self._penalty = _RIDGE * np.eye(self._terms.shape[1])
        hessians = np.array([(self._terms * own).T @ self._terms + self._penalty for own in self._weights])
        self._steps = np.linalg.inv(hessians) / sites  # the sites' blocks together overshoot by no more than this
        self.coefficients = self._last = np.zeros_like(fit.coefficients)

    def step(self, scores: Floats | None, momentum: float) -> Floats:
        """`scores` are all sites' at the present coefficients, which start at 0. Returns this site's at the next."""
        errors = self._targets if scores is None else self._targets - scores
        gradient = self._terms.T @ (self._weights * errors) - self._penalty @ self.coefficients
        moved = self.coefficients + self._steps @ gradient
        self.coefficients, self._last = moved + momentum * (moved - self._last), moved
        return self.scores()

    def scores(self) -> Floats:
        return self._terms @ self.coefficients


def held_out(values: Floats, folds: Integers) -> Floats:
    """From (replicas, objects, any), each object's values under the replica that did not see its label."""
    return values[folds, np.arange(len(folds))]


def affine(rows: Floats, coefficients: Floats) -> Floats:
    """The last row of the coefficients is a bias."""
    return rows @ coefficients[..., :-1, :] + coefficients[..., -1:, :]


def from_best(log_likelihoods: Floats) -> Floats:
    """Measured from each object's best, which is all that memberships depend on, and no lower than can be sent."""
    gaps: Floats = log_likelihoods - log_likelihoods.max(-1, keepdims=True)
    return np.maximum(gaps, -BOUND)
