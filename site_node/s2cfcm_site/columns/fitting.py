"""A site's block of the joint model, fitted to the noisy copy of its sample: EM, then ridge regression.

Arrays have a first axis of *replicas*. The first is the model. Each of the others is fitted without one fold of the
labels, so that it scores those as it would score unlabelled objects.
"""

import numpy as np
from scipy.special import entr, logsumexp

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.clustering.starts import nearest_variance
from s2cfcm_common.kinds import MIN_FLOOR
from s2cfcm_common.mixture import em, gaussian
from s2cfcm_common.mixture.predictor import softmax
from s2cfcm_common.protocol.columns import Costs, Prepare
from s2cfcm_site.columns.sums import BOUND

SCORE_UNIT = BOUND / 4  # scores lie near 0 to 1, and are sent in finer steps than evidence
RIDGE = 2.0  # in labels: enough to settle columns that few labels cannot tell apart


class SiteMixture:
    """A Gaussian mixture with one covariance, whose memberships all sites share.

    rows: (objects, coordinates). `folds` names the replica that lacks each object's label, or 0 if it has none.
    `holders` counts the sites that hold each object. They give its mixing weights between them, in equal parts, so
    that the coordinator never sees a class's mass.
    """

    def __init__(self, rows: Floats, labels: Integers, folds: Integers, holders: Integers, settings: Prepare) -> None:
        self.rows = rows
        self.labels = labels
        self.folds = folds
        self.settings = settings
        replicas = np.arange(settings.folds + 1)[:, None]
        self.shown = (labels >= 0) & ((folds != replicas) | (replicas == 0))
        self.weights = np.where(self.shown, 1 + settings.supervision, 1) / settings.total_weight
        self.gain = 0.0
        self.known: Floats = np.empty(0)  # (replicas, objects, clusters): 1 at each label that is shown
        self.memberships: Floats = np.empty(0)  # of the same shape
        self.log_shares: Floats = np.empty(0)  # (replicas, 1, clusters)
        self.coefficients: Floats = np.empty(0)  # (replicas, coordinates + 1, clusters), with a bias last
        self._parts = 1 / holders
        self._shares_prior: Floats = np.empty(0)
        self._prior: gaussian.GaussianPrior | None = None
        self._first_baseline: float | None = None
        self._shared_cost = 0.0
        self._shrinkage_cost = 0.0

    @property
    def clusters(self) -> int:
        return int(self.memberships.shape[2])

    def start(self, groups: Integers, decoys: Floats) -> None:
        """Set the first memberships from the labels, and from the other objects' `groups` where those are not −1.

        `decoys` has a secret number of made-up labels for each cluster. They smooth its share, and keep J from telling
        how few real ones it has.
        """
        clusters = np.arange(len(decoys))
        self.known = (self.shown[:, :, None] & (self.labels[:, None] == clusters)).astype(np.float64)
        self.memberships = np.where(self.shown[:, :, None], self.known, groups[:, None] == clusters)
        objects = 1 + (1 + self.settings.supervision) * decoys
        self._shares_prior = objects * self._parts.mean() / self.settings.total_weight

    def m_step(self, influence: float, gain: float) -> Floats:
        """Minimise J over the centres, covariance and shares. Returns this site's part of the objects' log odds."""
        targets = self.memberships * self.weights[:, :, None]
        prior = self._prior or self._covariance_prior(targets[0])
        self._prior = prior
        fits = [tied_m_step(self.rows, influence * own, prior) for own in targets]
        self.coefficients = np.array([_linear_coefficients(*fit) for fit in fits])
        self.log_shares = em.log_shares(self._parts @ targets + self._shares_prior)[:, None]
        self.gain = gain

        _, whitening = fits[0]
        squares = (gaussian.apply(whitening, self.rows) ** 2).sum(1)
        (volume,) = gaussian.constant_costs(whitening, np.zeros(self.rows.shape[1]))
        self._shared_cost = float(self.weights[0] @ (squares / 2 + volume))
        self._shrinkage_cost = prior.covariance_cost(whitening)
        return self._own_log_odds()

    def e_step(self, log_odds: Floats) -> Costs:
        """`log_odds` is the sum of all sites' parts."""
        self.memberships = softmax(log_odds + self.settings.pull * self.known)
        memberships = self.memberships[0]
        weights = self.weights[0]
        log_shares = self.log_shares[0, 0]
        scores = affine(self.rows, self.coefficients[0])
        # An object that a site lacks counts as its average one would, so that abstaining is not disagreeing.
        lacking = max(1 / weights.sum() - 1, 0)
        free_energy = logsumexp(scores, axis=1) + lacking * entr(softmax(scores)).sum(1)
        divergences = -entr(memberships).sum(1) - memberships @ log_shares
        baseline = self._shared_cost - float(weights @ free_energy)
        # β needs only differences, and the level would tell of the columns' spread, and so of outliers.
        if self._first_baseline is None:
            self._first_baseline = baseline
        return Costs(
            fit=self._shared_cost - float(weights @ np.vecdot(memberships, scores)) - self._first_baseline,
            baseline=baseline - self._first_baseline,
            shrinkage=self._shrinkage_cost,
            partition=float(weights * self._parts @ divergences - self._shares_prior @ log_shares),
            agreement=float(weights * self._parts @ np.vecdot(memberships, self.known[0])),
        )

    def memberships_given(self, evidence: Floats) -> Floats:
        """Return the responsibilities for this evidence, with this site's mixing weights and the labels' pull."""
        return softmax(evidence + self.log_shares + self.settings.pull * self.known)

    def peer_evidence(self, log_odds: Floats) -> Floats:
        """The other sites' log-likelihoods in a sum, taking their shares to be this site's."""
        return from_best(log_odds - self._own_log_odds() - (1 - self._parts[:, None]) * self.log_shares)

    def _own_log_odds(self) -> Floats:
        return from_best(self.gain * affine(self.rows, self.coefficients) + self._parts[:, None] * self.log_shares)

    def _covariance_prior(self, targets: Floats) -> gaussian.GaussianPrior:
        """A sphere as wide as the first clusters. It is stronger by one object for each coordinate."""
        objects, coordinates = self.rows.shape
        centres = targets.T @ self.rows / np.maximum(targets.sum(0), 1e-12)[:, None]
        variances = np.full((1, coordinates), nearest_variance(self.rows, centres) + MIN_FLOOR)
        shape = np.empty((1, 0, coordinates if self.settings.metric == "mahalanobis" else 1))
        return gaussian.GaussianPrior(
            centres,
            strengths=np.zeros(len(centres)),
            covariance=gaussian.from_diagonals(variances, shape),
            covariance_strength=self.settings.shrinkage + coordinates / objects,
            spherical=self.settings.metric == "euclidean",
        )


class BlockRidge:
    """One site's block of a ridge regression of EM's memberships on all sites' columns.

    It undoes the double counting of what the sites' columns share. Columns and memberships are centred, so there is
    no intercept that an absent site could take with it.
    """

    def __init__(self, mixture: SiteMixture, sites: int) -> None:
        self._rows = mixture.rows
        self._weights = regression_weights(mixture)[:, :, None]
        self._targets = mixture.memberships - np.exp(mixture.log_shares)
        penalty = RIDGE * np.eye(self._rows.shape[1])
        hessians = np.array([(self._rows * own).T @ self._rows + penalty for own in self._weights])
        self._steps = np.linalg.inv(hessians) / sites  # the sites' blocks together overshoot by no more than this
        self.coefficients = np.zeros_like(mixture.coefficients[:, :-1])
        self._last = self.coefficients

    def step(self, scores: Floats | None, momentum: float) -> Floats:
        """`scores` are all sites' at the present coefficients, which start at 0. Returns this site's at the next."""
        errors = self._targets if scores is None else self._targets - scores
        gradient = self._rows.T @ (self._weights * errors) - RIDGE * self.coefficients
        moved = self.coefficients + self._steps @ gradient
        self.coefficients = moved + momentum * (moved - self._last)
        self._last = moved
        return self.scores()

    def scores(self) -> Floats:
        return self._rows @ self.coefficients


def regression_weights(mixture: SiteMixture) -> Floats:
    """(replicas, objects): 1 for a label. By default all the other objects weigh about as much as the labels."""
    return np.where(mixture.shown, 1.0, 1 / max(mixture.settings.supervision, 1.0))


def tied_m_step(rows: Floats, targets: Floats, prior: gaussian.GaussianPrior) -> tuple[Floats, Floats]:
    """The centres and whitening for these weighted memberships, from moments about the origin."""
    identity = gaussian.from_diagonals(np.ones((1, rows.shape[1])), prior.covariance)
    second = gaussian.outer(rows * targets.sum(1, keepdims=True), rows, identity)
    mass = targets.sum(0)
    moments = gaussian.Moments(mass, mass, targets.T @ rows, second)
    return gaussian.m_step(np.zeros_like(prior.centres), identity, np.zeros(rows.shape[1]), moments, prior)


def held_out(values: Floats, folds: Integers) -> Floats:
    """From (replicas, objects, any), each object's values under the replica that did not see its label."""
    return values[folds, np.arange(len(folds))]


def affine(rows: Floats, coefficients: Floats) -> Floats:
    """Return rows @ slopes + bias, where the bias is the last row of the coefficients."""
    return rows @ coefficients[..., :-1, :] + coefficients[..., -1:, :]


def from_best(log_likelihoods: Floats) -> Floats:
    """Subtract each object's largest value, which leaves its memberships unchanged, and clip to what can be sent."""
    gaps: Floats = log_likelihoods - log_likelihoods.max(-1, keepdims=True)
    return np.maximum(gaps, -BOUND, out=gaps)


def _linear_coefficients(centres: Floats, whitening: Floats) -> Floats:
    """The log-likelihoods as an affine function of a row, less the part that is the same for all clusters."""
    slopes = gaussian.apply(gaussian.precisions_of(whitening), centres)
    return np.vstack([slopes.T, np.vecdot(slopes, centres) / -2])
