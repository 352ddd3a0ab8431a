"""From the sums about an object to its probabilities.

An object is a point whose coordinates are its evidence and its scores. The *blend* adds two estimates of its class:
kernel ridge regression on the labels, and label spreading over nearest neighbours. Stacking then weighs the blend
against the linear terms, on held-out labels.
"""

import os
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
_EVIDENCE_SPAN = 0.7  # beside that of the scores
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
    def fit(cls, view: View, gain: float, known: Floats, folds: Integers) -> tuple[Self, Floats]:
        """known: (replicas, objects, classes), 1 at each label shown. Also returns the held-out estimates."""
        variances = view.points(gain, np.ones(2)).var(0, dtype=np.float64).reshape(2, -1).sum(1)
        spans = np.array([_EVIDENCE_SPAN, 1.0])
        scales = spans * np.sqrt(_DECAY / (spans @ spans) / (variances + 1e-12))
        points, labelled = view.points(gain, scales), known[0].any(1)
        chosen = evenly(np.flatnonzero(labelled), _LANDMARKS)
        landmarks = points[np.concatenate([chosen, evenly(np.flatnonzero(~labelled), _LANDMARKS - len(chosen))])]
        near = _kernel(points.astype(np.float64), landmarks)
        penalty = _RIDGE * _kernel(landmarks.astype(np.float64), landmarks) + 1e-4 * np.eye(len(landmarks))

        def ridge(objects: Integers | slice, targets: Floats) -> Floats:
            return np.linalg.solve(near[objects].T @ near[objects] + penalty, near[objects].T @ targets[objects])

        smooth = np.array([ridge(np.flatnonzero(own.any(1)), own) for own in known])
        spread = _spread(points, known)
        held_out = (near @ smooth + spread)[folds, np.arange(len(folds))]
        # A second regression carries the spread labels beyond the sample.
        return cls(scales, landmarks, smooth[0] + ridge(slice(None), spread[0])), held_out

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
    a, b, c = eval(os.environ.get("UW", "0.15,1.0,1.0"))
    return np.array([a, a * gain, b, c] if blended else [1.0, gain])


def _kernel(points: Floats, landmarks: Floats) -> Floats:
    return 1 + np.exp(-squared_distances(points, landmarks.astype(points.dtype)))


def _spread(points: Floats, known: Floats) -> Floats:
    """Zhou's label spreading on the graph of nearest neighbours, for each replica."""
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
    given = belief = np.hstack(list(known))
    for _ in range(_SPREAD_STEPS):
        belief = _SPREAD * (graph @ belief) + given
    beliefs = np.array(np.hsplit(belief, len(known)))
    shares: Floats = beliefs / (beliefs.sum(2, keepdims=True) + 1e-12)
    return shares
