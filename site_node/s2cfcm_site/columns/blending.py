"""From the sums about an object to its probabilities.

An object is a point whose coordinates are its evidence and its scores. The *blend* adds two estimates of its class:
kernel ridge regression on the labels, and label spreading over nearest neighbours. Stacking then weighs the blend
against the linear terms, on held-out labels.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from s2cfcm_common.arrays import Floats, Integers, evenly
from s2cfcm_common.kernels.compiler import in_parallel
from s2cfcm_common.objective.classical import squared_distances
from s2cfcm_common.scratch import blocks

_LANDMARKS = 400
_NEIGHBOURS, _SPREAD, _SPREAD_STEPS = 10, 0.95, 30
_DECAY, _RIDGE = 0.3, 0.1
_EVIDENCE_SPAN = 0.8  # beside that of the scores
_USUAL_EVIDENCE, _USUAL_SCORES, _USUAL_BLEND = 0.02, 0.2, 1.5
_MIN_ESTIMATE = 0.05
_CHUNK = 512


@dataclass(frozen=True)
class View:
    """What one site knows of some objects: (objects, clusters) each. Its own columns enter without noise."""

    peers: Floats  # the other sites' evidence
    own: Floats  # its own log-likelihoods
    scores: Floats  # the regression's, with no columns if there is none

    def points(self, gain: float, scales: Floats) -> Floats:
        evidence = self.peers + gain * self.own
        evidence -= (evidence @ np.full(evidence.shape[1], 1 / evidence.shape[1]))[:, None]
        return np.hstack([scales[0] * evidence, scales[1] * self.scores], dtype=np.float32)


@dataclass(frozen=True)
class Blend:
    scales: Floats  # (2,): of the evidence and the scores, so that the kernel is exp(−squared distance)
    landmarks: Floats  # (landmarks, 2 × classes)
    coefficients: Floats  # (landmarks, classes)

    @classmethod
    def fit(cls, view: View, gain: float, known: Floats) -> tuple[Self, Floats]:
        """known: (objects, classes), 1 at each label. Also returns these objects' estimates."""
        variances = view.points(gain, np.ones(2)).var(0, dtype=np.float64).reshape(2, -1).sum(1)
        spans = np.array([_EVIDENCE_SPAN, 1.0])
        scales = spans * np.sqrt(_DECAY / (spans @ spans) / (variances + 1e-12))
        points, labelled = view.points(gain, scales), known.any(1)
        chosen = evenly(np.flatnonzero(labelled), _LANDMARKS)
        landmarks = points[np.concatenate([chosen, evenly(np.flatnonzero(~labelled), _LANDMARKS - len(chosen))])]
        near = _kernel(points.astype(np.float64), landmarks)
        penalty = _RIDGE * _kernel(landmarks.astype(np.float64), landmarks) + 1e-4 * np.eye(len(landmarks))

        def ridge(objects: Integers | slice, targets: Floats) -> Floats:
            return np.linalg.solve(near[objects].T @ near[objects] + penalty, near[objects].T @ targets[objects])

        smooth, spread = ridge(np.flatnonzero(labelled), known), _spread(points, known)
        # A second regression carries the spread labels beyond the sample.
        return cls(scales, landmarks, smooth + ridge(slice(None), spread)), near @ smooth + spread

    def estimates(self, view: View, gain: float) -> Floats:
        points, coefficients = view.points(gain, self.scales), self.coefficients.astype(np.float32)
        # One product gives the exponent: 2·x·v − |x|² − |v|².
        left = np.column_stack([points, np.vecdot(points, points), np.ones(len(points), np.float32)])
        marks = self.landmarks
        right = np.column_stack([2 * marks, -np.ones(len(marks), np.float32), -np.vecdot(marks, marks)]).T.copy()
        found = np.concatenate([np.exp(left[part] @ right) @ coefficients for part in blocks(len(left), _CHUNK)])
        estimates: Floats = found + self.coefficients.sum(0)
        return estimates


def terms(view: View, estimates: Floats | None) -> list[Floats]:
    """What stacking weighs."""
    if estimates is None:
        return [view.peers, view.own]
    return [view.peers, view.own, view.scores, np.log(np.maximum(estimates, 0) + _MIN_ESTIMATE)]


def usual_weights(gain: float, blended: bool) -> Floats:
    """The weights of the terms before any label has been tested."""
    if not blended:
        return np.array([1.0, gain])
    return np.array([_USUAL_EVIDENCE, _USUAL_EVIDENCE * gain, _USUAL_SCORES, _USUAL_BLEND])


def _kernel(points: Floats, landmarks: Floats) -> Floats:
    return 1 + np.exp(-squared_distances(points, landmarks.astype(points.dtype)))


def _spread(points: Floats, known: Floats) -> Floats:
    """Zhou's label spreading on the graph of nearest neighbours."""
    count, neighbours = len(points), min(_NEIGHBOURS, len(points) - 1)
    if not neighbours:
        return known

    def nearest_to(part: slice) -> Integers:
        distances = squared_distances(points[part], points)
        np.fill_diagonal(distances[:, part], np.inf)
        return np.argpartition(distances, neighbours - 1)[:, :neighbours].flatten()

    nearest = np.concatenate(in_parallel(nearest_to, blocks(count, _CHUNK)))
    graph = sparse.csr_array((np.ones(len(nearest)), nearest, np.arange(count + 1) * neighbours), (count, count))
    graph = graph + graph.T
    scale = sparse.diags_array(graph.sum(1) ** -0.5)
    graph = scale @ graph @ scale
    belief = known
    for _ in range(_SPREAD_STEPS):
        belief = _SPREAD * (graph @ belief) + known
    shares: Floats = belief / (belief.sum(1, keepdims=True) + 1e-12)
    return shares
