"""A site's estimate of each object's class where boundaries curve: kernel ridge regression plus label spreading.

An object is a point with three sets of coordinates: all sites' evidence, the ridge regression's scores, and the site's
own principal components. The site's own columns enter each without noise.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy  # which loads its slower parts when they are first used

from s2cfcm_common.arrays import Floats, Integers, evenly
from s2cfcm_common.clustering.classical import squared_distances
from s2cfcm_common.kernels.compiler import in_parallel
from s2cfcm_common.scratch import blocks
from s2cfcm_site.columns.fitting import RIDGE, affine

NEIGHBOURS = 10  # 6 and 20 are a little less accurate
SPREAD = 0.99  # of a label at each step, so that it reaches across a whole group
SPREAD_STEPS = 30
KERNEL_RIDGE = 0.1
_VARIANCES = 0.075, 0.075, 0.15  # of the three sets; the kernel is wide, since labels are few
_MAX_COMPONENTS = 10  # more add time and no accuracy
_MAX_LANDMARKS = 400  # scoring an object takes an exponential for each
_CHUNK = 512  # objects whose distances stay in the cache


@dataclass(frozen=True)
class Inputs:
    """What one site knows of some objects."""

    cells: Floats  # (objects, coordinates): its own, measured from their means
    own_evidence: Floats  # (objects, clusters), as are the rest: its own model's log-likelihoods, times its gain
    peer_evidence: Floats
    peer_scores: Floats  # the other sites' parts of the regression; no columns if there is none


@dataclass(frozen=True)
class KernelClassifier:
    """The kernel is 1 + exp(−squared distance)."""

    evidence_scale: Floats  # ()
    projection: Floats  # (coordinates + classes + 1, classes + components): from cells and peers' scores to the rest
    landmarks: Floats  # (landmarks, 2 × classes + components)
    coefficients: Floats  # (landmarks, classes)

    @classmethod
    def unfitted(cls, inputs: Inputs, targets: Floats, weights: Floats) -> Self:
        """Choose the coordinates. The regression's scores are refitted to these memberships, from the exact cells."""
        scale = 1 / (inputs.peer_scores.std() + 1e-6)  # so that the penalty treats them as it does the cells
        terms = np.column_stack([inputs.cells, scale * inputs.peer_scores, np.ones(len(weights))])
        weighted = terms.T * weights
        scores = np.linalg.solve(weighted @ terms + RIDGE * np.eye(len(weighted)), weighted @ targets)

        coordinates = inputs.cells.shape[1]
        axes = np.linalg.eigh(inputs.cells.T @ inputs.cells)[1][:, -_MAX_COMPONENTS:]
        components = np.pad(axes, ((0, len(scores) - coordinates), (0, 0)))

        sets = _centred_evidence(inputs), terms @ scores, terms @ components
        scales = np.sqrt(np.divide(_VARIANCES, [own.var(0).sum() + 1e-12 for own in sets]))
        projection = np.hstack([scales[1] * scores, scales[2] * components])
        projection[coordinates:-1] *= scale
        return cls(scales[0], projection, np.empty(0), np.empty(0))

    def points(self, inputs: Inputs) -> Floats:
        linear = affine(np.hstack([inputs.cells, inputs.peer_scores]), self.projection)
        return np.hstack([self.evidence_scale * _centred_evidence(inputs), linear], dtype=np.float32)

    def fitted(self, inputs: Inputs, known: Floats, extended: bool) -> tuple[Self, Floats]:
        """known: (objects, classes), 1 at each label. Also returns these objects' estimates.

        Label spreading reaches these objects alone. If `extended`, a second regression carries it to others.
        """
        points = self.points(inputs)
        labelled = known.any(1)
        chosen = evenly(np.flatnonzero(labelled), _MAX_LANDMARKS)
        if extended:
            chosen = np.concatenate([chosen, evenly(np.flatnonzero(~labelled), _MAX_LANDMARKS - len(chosen))])
        kernel = 1 + np.exp(-squared_distances(points.astype(np.float64), points[chosen].astype(np.float64)))
        penalty = KERNEL_RIDGE * kernel[chosen] + 1e-4 * np.eye(len(chosen))

        def ridge(terms: Floats, targets: Floats) -> Floats:
            return np.linalg.solve(terms.T @ terms + penalty, terms.T @ targets)

        coefficients = ridge(kernel[labelled], known[labelled])
        spread = _spread_labels(points, known)
        estimates = kernel @ coefficients + spread
        if extended:
            coefficients += ridge(kernel, spread)
        return replace(self, landmarks=points[chosen], coefficients=coefficients), estimates

    def estimates(self, inputs: Inputs) -> Floats:
        points = self.points(inputs)
        marks = self.landmarks
        coefficients = self.coefficients.astype(np.float32)
        # One product gives the exponent: 2·x·v − |x|² − |v|².
        left = np.column_stack([points, np.vecdot(points, points), np.ones(len(points), np.float32)])
        right = np.column_stack([2 * marks, -np.ones(len(marks), np.float32), -np.vecdot(marks, marks)]).T.copy()
        found = np.concatenate([np.exp(left[part] @ right) @ coefficients for part in blocks(len(left), _CHUNK)])
        estimates: Floats = found + self.coefficients.sum(0)
        return estimates


def _centred_evidence(inputs: Inputs) -> Floats:
    evidence = inputs.peer_evidence + inputs.own_evidence
    evidence -= (evidence @ np.full(evidence.shape[1], 1 / evidence.shape[1]))[:, None]  # faster than mean()
    return evidence


def _spread_labels(points: Floats, known: Floats) -> Floats:
    """Label spreading on the graph of nearest neighbours, after Zhou et al. (2004)."""
    count = len(points)
    neighbours = min(NEIGHBOURS, count - 1)
    if not neighbours:
        return known
    halved_squares = np.vecdot(points, points) / 2

    def nearest_to(part: slice) -> Integers:
        distances = halved_squares - points[part] @ points.T  # in the order of the true ones
        np.fill_diagonal(distances[:, part], np.inf)
        return np.argpartition(distances, neighbours - 1)[:, :neighbours].flatten()

    nearest = np.concatenate(in_parallel(nearest_to, blocks(count, _CHUNK)))
    starts = np.arange(count + 1) * neighbours
    graph = scipy.sparse.csr_array((np.ones(len(nearest)), nearest, starts), (count, count))
    graph = graph + graph.T
    scale = scipy.sparse.diags_array(graph.sum(1) ** -0.5)
    graph = SPREAD * scale @ graph @ scale
    belief = known
    for _ in range(SPREAD_STEPS):
        belief = graph @ belief + known
    shares: Floats = belief / (belief.sum(1, keepdims=True) + 1e-12)
    return shares
